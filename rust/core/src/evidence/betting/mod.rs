//! An e-value for each comparison, from bets on batches whose counts were fixed before their values.

mod book;
mod claim;
mod limits;
mod payoff;
mod record;
mod rounds;
mod stakes;
mod wealth;

pub use book::Book;
pub use claim::OpenClaim;
pub use limits::BookBounds;
pub use payoff::{critical_score, upper_tail};
pub use record::{Direction, Record};
pub use rounds::{Round, Rounds};
pub use stakes::Stakes;
pub use wealth::{Focus, Wealth, fan_curvature};
