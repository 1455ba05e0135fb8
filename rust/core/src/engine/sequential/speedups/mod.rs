//! Ways to do less in a round. None changes a decision.

mod foresight;
mod light;
mod screen;
mod shortlist;

pub use foresight::Foresight;
pub use light::LightArms;
pub use screen::{Round, Screen};
pub use shortlist::{Outsiders, Shortlist};
