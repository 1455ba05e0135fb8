//! Ways to do less in a round. None changes a decision.

mod light;
mod prepared;
mod screen;
mod shortlist;

pub use light::LightArms;
pub use prepared::PreparedStep;
pub use screen::{Round, Screen};
pub use shortlist::{Outsiders, Shortlist};
