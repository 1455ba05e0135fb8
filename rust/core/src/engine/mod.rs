//! The algorithms. Simulations and live experiments drive the same engines, through one contract.

mod batched;
mod contract;
mod sequential;

pub use batched::{Batched, BatchedConfig};
pub use contract::{Details, Engine, Estimates, Findings, Standing, Terms, Traced};
pub use sequential::{Recommend, RuleConfig, Sequential};
