//! What is asked: the arms and answers in working coordinates, the goal, the noise and the risk.

mod fit;
mod geometry;
mod goal;
mod noise;
mod offsets;
mod table;
mod tally;
mod twins;

pub use fit::Fit;
pub use geometry::Geometry;
pub use goal::{Goal, Optimality};
pub use noise::Noise;
pub use table::{Features, Table};
pub use tally::{Sample, Tally};

use crate::error::Result;
use crate::settings::Settings;

#[derive(Debug)]
pub struct Problem {
    pub geometry: Geometry,
    pub goal: Goal,
    pub noise: Noise,
    /// δ.
    pub delta: f64,
}

impl Problem {
    pub fn new(features: &Features, settings: &Settings) -> Result<Self> {
        features.check()?;
        settings.check()?;
        let scales = settings.noise.scales(features.arms.len())?;
        let goal = Goal::new(settings.optimality, settings.minimize, settings.eps);
        let geometry = Geometry::new(features, scales, &goal)?;
        let goal = goal.in_units_of(geometry.unit).skipping(geometry.void_rivals.clone());
        Ok(Self { geometry, goal, noise: settings.noise.clone(), delta: settings.delta })
    }
}

impl std::ops::Deref for Problem {
    type Target = Geometry;

    #[inline(always)]
    fn deref(&self) -> &Geometry {
        &self.geometry
    }
}
