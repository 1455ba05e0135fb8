//! What the algorithms for exact identification share.

mod aim;
mod pairs;
mod phase;

pub use aim::{Aim, Conversion, ExactTest};
pub use pairs::{PairDesign, check_pair_count};
pub use phase::Phase;
