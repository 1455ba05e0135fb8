//! What the data prove, and whether they fit what the proofs assume. docs/guarantee.md has the proofs.

pub mod betting;
pub mod bounds;
pub mod checks;
pub mod inversion;
pub mod paired;
pub mod threshold;
