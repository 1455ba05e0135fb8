//! What is asked: the arms and answers in working coordinates, the goal, the noise and the risk.

mod goal;

pub use goal::{Goal, Optimality};

use crate::error::Result;
use crate::model::{Features, Geometry, Noise};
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
