//! An e-value for each comparison, from bets on batches whose counts were fixed before their values.

mod book;
mod record;
mod stakes;
mod wealth;

pub use book::{Book, BookBounds, OpenClaim};
pub use record::{Direction, Record};
pub use stakes::Stakes;
pub use wealth::{Focus, Wealth, fan_curvature};
