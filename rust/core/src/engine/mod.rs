//! The algorithms. Simulations and live experiments drive the same engines, through one contract.

mod batched;
mod contract;
mod race;
mod sequential;

pub use batched::{Batched, BatchedConfig, Dismissal, Survey};
pub use contract::{Details, Engine, Estimates, Findings, Forecast, Lead, Terms, Traced};
pub use race::Race;
pub use sequential::{Field, Outside, Recommend, RuleConfig, Sequential, Start};
