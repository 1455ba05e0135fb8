//! What the sampling rules are assembled from.

mod aim;
mod learner;
mod light;
mod pairs;
mod phase;
mod response;
mod screen;
mod tracker;

pub use aim::{Aim, Conversion, ExactTest};
pub use learner::AdaHedge;
pub use pairs::{PairDesign, check_pair_count};
pub use phase::Phase;
pub use response::{BestResponse, Weights};
pub use tracker::{Tracker, Tracking};
