//! The two players of the sampling game, and the tracking that turns their weights into pulls.

mod learner;
mod response;
mod tracker;

pub use learner::{AdaHedge, Raised};
pub use response::{BestResponse, Weights};
pub use tracker::{Tracker, Tracking};

/// Mixed into a learner's design so that V_w is never singular, as a share of an even weight.
pub const DESIGN_FLOOR: f64 = 1e-9;
