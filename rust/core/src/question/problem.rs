//! All that an engine is given: the arms and answers in working coordinates, the question, the noise and the risk.

use std::sync::Arc;

use super::{Claim, Goal, Pair, Question};
use crate::model::{Geometry, Noise};

#[derive(Debug)]
pub struct Problem {
    pub geometry: Geometry,
    pub goal: Goal,
    pub question: Arc<dyn Question>,
    pub noise: Arc<dyn Noise>,
    /// δ.
    pub delta: f64,
}

impl Problem {
    pub fn comparisons(&self, claim: &Claim) -> Vec<Pair> {
        self.question.comparisons(claim, self.answers.len())
    }
}

impl std::ops::Deref for Problem {
    type Target = Geometry;

    #[inline(always)]
    fn deref(&self) -> &Geometry {
        &self.geometry
    }
}
