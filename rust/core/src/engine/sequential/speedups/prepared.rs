//! The costly part of the estimator's next step, which a rule can get done in a pass over the arms that it makes anyway.

use crate::engine::sequential::{Estimator, Version};
use crate::linalg::{Beside, Rows, Vector};

/// A table of this many numbers fits a first-level cache in both of its layouts.
const CACHED_ENTRIES: usize = 2000;

#[derive(Clone, Debug)]
pub struct PreparedStep {
    /// The estimator's version, and the arm.
    step: Option<(Version, usize)>,
    row: Vector,
    solved: Vector,
    moved: Vector,
}

impl PreparedStep {
    /// `None` if the arms stay in the cache between passes.
    pub fn new(arms: &Rows) -> Option<Box<Self>> {
        let zeros = Vector::zeros(arms.dimension());
        (arms.work() > CACHED_ENTRIES)
            .then(|| Box::new(Self { step: None, row: zeros.clone(), solved: zeros, moved: Vector::zeros(arms.len()) }))
    }

    /// Prepares for a pull of `arm`, but for one projection on the arms, which the caller must make.
    pub fn begin(&mut self, estimator: &Estimator, arm: usize) -> Beside<'_> {
        estimator.arms.rows.copy_row(arm, 1.0, &mut self.row);
        estimator.inverse.apply(&self.row, &mut self.solved);
        self.step = Some((estimator.version, arm));
        Some((&self.solved, &mut self.moved))
    }

    /// If the step of this version on `arm` was prepared, hands over its V⁻¹a and the projection of that.
    #[inline(always)]
    pub fn deliver(&mut self, version: Version, arm: usize, solved: &mut Vector, moved: &mut Vector) -> bool {
        let is_prepared = self.step.take() == Some((version, arm));
        if is_prepared {
            std::mem::swap(&mut self.solved, solved);
            std::mem::swap(&mut self.moved, moved);
        }
        is_prepared
    }
}
