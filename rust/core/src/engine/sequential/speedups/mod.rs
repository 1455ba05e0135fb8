//! Ways to do less in a round. None changes a decision.

mod prepared;
mod rough;
mod screen;
mod shortlist;

pub use prepared::PreparedStep;
pub use rough::RoughDesign;
pub use screen::{Round, Screen};
pub use shortlist::{Id, Outsiders, Shortlist};
