//! An e-value for each comparison, from bets on batches whose counts were fixed before their values.

pub mod book;
pub mod record;
pub mod wealth;
