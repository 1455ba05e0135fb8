//! ε-best-answer identification in transductive linear bandits. docs/architecture.md is the map.

mod batched;
pub mod design;
mod engine;
pub mod error;
pub mod interrupt;
mod inversion;
pub mod limits;
pub mod linalg;
pub mod live;
mod parts;
pub mod problem;
pub mod random;
mod ranking;
pub mod report;
mod rules;
mod sequential;
pub mod settings;
pub mod simulation;
