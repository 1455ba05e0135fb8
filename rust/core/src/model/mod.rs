//! What can be measured and what was seen: the arms and answers, the noise, the observations and their fit.

mod fit;
mod geometry;
mod noise;
mod offsets;
mod table;
mod tally;
mod twins;

pub use fit::Fit;
pub use geometry::Geometry;
pub use noise::Noise;
pub use table::{Features, Table};
pub use tally::{Sample, Tally};
