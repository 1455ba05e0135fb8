//! What the algorithms for exact identification share.

mod aim;
mod pairs;
mod phase;

pub use aim::{Aim, Conversion, ExactTest, loglog_threshold};
pub use pairs::GreedyPairs;
pub use phase::Phase;
