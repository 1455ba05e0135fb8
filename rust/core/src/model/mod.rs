//! What can be measured and what was seen: the arms and answers, the noise, the observations and their fit.

mod batch;
mod fit;
mod geometry;
mod history;
mod law;
mod levels;
mod noise;
mod offsets;
mod scores;
mod table;
mod tally;
mod total;
mod twins;

pub use batch::{Observations, Origin, Outstanding, Request, count_of, merge, requested, requests, size_of};
pub use fit::Fit;
pub use geometry::{Geometry, Row};
pub use history::{History, Stage};
pub use law::{Law, Shape};
pub use levels::Levels;
pub use noise::{Checked, Guesses, Noise, Pooled, Risk, Spread, Tails, Wait, Weighing, Weights};
pub use scores::{Cell, Items, Scores};
pub use table::{Features, Table};
pub use tally::{Sample, Tally};
pub use total::Total;
