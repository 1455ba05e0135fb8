//! ε-best-answer identification in transductive linear bandits. docs/architecture.md is the map.

mod algorithm;
mod capacity;
mod design;
mod engine;
mod error;
mod evidence;
mod interrupt;
mod json;
mod linalg;
mod live;
mod memory;
mod model;
mod noise;
mod question;
mod random;
mod ranking;
mod report;
mod simulation;

pub use algorithm::Settings;
pub use capacity::{MAX_ANSWERS, MAX_ENTRIES, MAX_FEATURES, MAX_FILE_BYTES};
pub use engine::Field;
pub use error::{Error, Result};
pub use interrupt::with_hook;
pub use json::from_json;
pub use linalg::simd::instruction_set;
pub use live::{Batch, Experiment, Measurement, OwnAsk, Progress, Setup, Sheet, Totals};
pub use model::{Features, Row, Table};
pub use noise::NoiseConfig;
pub use random::run_seed;
pub use report::{Report, Step};
pub use simulation::{Instance, Lockstep, RunSummary, Runs, Simulation, Study, Tracing, check_size, study};

/// For benches/kernels.rs.
#[doc(hidden)]
pub mod kernels {
    pub use crate::linalg::{Factor, Rows, Vector};
    pub use crate::random::generic_weight;
}
