//! Least squares kept up to date by rank-one steps, and solved afresh now and then.

use std::sync::Arc;

use crate::linalg::simd::*;
use crate::linalg::{Factor, Rows, Symmetric, Vector};
use crate::problem::{Geometry, Sample, Tally};

/// A fresh solve comes when the samples have grown this many times, or after this many steps.
const REFRESH_GROWTH: u64 = 32;
const REFRESH_STEPS: u64 = 1 << 14;
/// A step that shrinks a variance by more than this would lose digits.
const LARGEST_SHRINK: f64 = 1e3;

/// What the estimator tracks for each row of a table.
#[derive(Clone, Debug)]
pub struct Tracked {
    pub rows: Arc<Rows>,
    /// ⟨μ̂,r⟩.
    pub means: Vector,
    /// ‖r‖²_{V_N⁻¹}.
    pub norms: Vector,
    /// ⟨r,V⁻¹a⟩ for the arm a of the last step, with V as it was before.
    pub moved: Vector,
}

impl Tracked {
    fn new(rows: Arc<Rows>) -> Self {
        let zeros = Vector::zeros(rows.len());
        Self { rows, means: zeros.clone(), norms: zeros.clone(), moved: zeros }
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, gain: f64, residual: f64) {
        for ((mean, norm), moved) in
            self.means.blocks.iter_mut().zip(&mut self.norms.blocks).zip(&self.moved.blocks)
        {
            let scaled = moved.load(simd) * gain;
            mean.store(scaled.mul_add(residual, mean.load(simd)));
            norm.store((-scaled).mul_add(moved.load(simd), norm.load(simd)).max(0.0));
        }
    }
}

#[derive(Clone, Debug)]
pub struct Estimator {
    pub tallies: Vec<Tally>,
    /// N.
    pub counts: Vector,
    /// t.
    pub total: u64,
    /// μ̂.
    pub parameter: Vector,
    /// V_N⁻¹.
    pub inverse: Symmetric,
    /// V_N as of the last fresh solve.
    pub factor: Factor,
    pub arms: Tracked,
    /// `None` when the answers are the arms.
    answers: Option<Tracked>,
    /// Rises by one with a step and by more with any other change, so that caches can follow the steps.
    pub version: u64,
    /// The last step took gain·vvᵀ off V⁻¹.
    pub gain: f64,
    refresh_at: u64,
    /// det V_N is exp(`log_determinant`) times `growth`, which spares a logarithm in each step.
    log_determinant: f64,
    growth: f64,
    row: Vector,
    solved: Vector,
}

impl Estimator {
    /// Nothing but the tallies and counts means anything until the first [`Self::refresh`].
    pub fn new(geometry: &Geometry) -> Self {
        let (arms, answers) = (&geometry.arms, &geometry.answers);
        let zeros = Vector::zeros(arms.dimension());
        Self {
            tallies: vec![Tally::default(); arms.len()],
            counts: Vector::zeros(arms.len()),
            total: 0,
            parameter: zeros.clone(),
            inverse: Symmetric::new(arms),
            factor: Factor::new(arms),
            arms: Tracked::new(Arc::clone(arms)),
            answers: (!Arc::ptr_eq(arms, answers)).then(|| Tracked::new(Arc::clone(answers))),
            version: 0,
            gain: 0.0,
            refresh_at: 0,
            log_determinant: 0.0,
            growth: 1.0,
            row: zeros.clone(),
            solved: zeros,
        }
    }

    #[inline(always)]
    pub fn answers(&self) -> &Tracked {
        self.answers.as_ref().unwrap_or(&self.arms)
    }

    /// The number of the round that is being decided.
    #[inline(always)]
    pub fn round(&self) -> f64 {
        (self.total + 1) as i64 as f64
    }

    /// ln det V_N.
    pub fn log_determinant(&self) -> f64 {
        self.log_determinant + self.growth.ln()
    }

    /// Counts a sample without updating the fit.
    #[inline(always)]
    pub fn count(&mut self, sample: &Sample) {
        let tally = &mut self.tallies[sample.arm];
        tally.add(sample.tally);
        self.total += sample.tally.count;
        // A whole block is written, because a block that is read just after one of its entries was stalls.
        let mut block = self.counts.blocks[sample.arm / LANES];
        block.0[sample.arm % LANES] = tally.size();
        self.counts.blocks[sample.arm / LANES] = block;
    }

    /// Takes new samples into a fit that already exists.
    #[inline]
    pub fn observe(&mut self, geometry: &Geometry, samples: &[Sample]) {
        let mut stale = samples.len() > 2 + geometry.dimension() / 2;
        for sample in samples {
            self.count(sample);
            stale |= self.total >= self.refresh_at
                || sample.tally.size() * self.arms.norms[sample.arm] > LARGEST_SHRINK;
            if !stale {
                self.step(
                    sample.arm,
                    sample.tally.size(),
                    sample.tally.mean * geometry.inverse_scales[sample.arm],
                );
            }
        }
        if stale {
            self.refresh(geometry);
        }
    }

    /// Acts as if measurements had come back at their predicted values: variances shrink, means stay.
    pub fn anticipate(
        &mut self,
        geometry: &Geometry,
        requests: impl Iterator<Item = (usize, u64)>,
        scratch: &mut Vec<Sample>,
    ) {
        scratch.clear();
        scratch.extend(requests.map(|(arm, count)| Sample {
            arm,
            tally: Tally { count, mean: self.arms.means[arm] / geometry.inverse_scales[arm], spread: 0.0 },
        }));
        self.observe(geometry, scratch);
    }

    /// The Sherman-Morrison step.
    fn step(&mut self, arm: usize, count: f64, value: f64) {
        let shrink = 1.0 + count * self.arms.norms[arm];
        let (gain, residual) = (count / shrink, value - self.arms.means[arm]);
        vectorized!(simd => {
            self.arms.rows.combine_in(simd, [(arm, 1.0)], &mut self.row);
            self.inverse.apply_in(simd, &self.row, &mut self.solved);
            self.arms.rows.project_in(simd, &self.solved, &mut self.arms.moved);
            self.arms.step(simd, gain, residual);
            if let Some(answers) = &mut self.answers {
                answers.rows.project_in(simd, &self.solved, &mut answers.moved);
                answers.step(simd, gain, residual);
            }
            self.inverse.add_outer_in(simd, -gain, &self.solved);
            add_scaled(simd, &mut self.parameter.blocks, gain * residual, &self.solved.blocks);
        });
        (self.gain, self.version) = (gain, self.version + 1);
        self.growth *= shrink;
        if self.growth > 1e200 {
            (self.log_determinant, self.growth) = (self.log_determinant(), 1.0);
        }
    }

    /// Solves from the tallies, which must span the space.
    pub fn refresh(&mut self, geometry: &Geometry) {
        self.factor.build(&self.arms.rows, &self.counts, 0.0);
        self.factor.invert_into(&mut self.inverse);
        (self.log_determinant, self.growth) = (self.factor.log_determinant(), 1.0);
        // Solving for the correction to the current μ̂, twice, is iterative refinement.
        for _ in 0..2 {
            self.arms.rows.project(&self.parameter, &mut self.arms.means);
            for (arm, (weighted, tally)) in self.arms.moved.iter_mut().zip(&self.tallies).enumerate() {
                *weighted = tally.size() * (tally.mean * geometry.inverse_scales[arm] - self.arms.means[arm]);
            }
            self.arms.rows.weighted_sum(&self.arms.moved, &mut self.row);
            self.factor.solve(&self.row, &mut self.solved);
            self.parameter.add_scaled(1.0, &self.solved);
        }
        self.row.fill(0.0);
        for tracked in std::iter::once(&mut self.arms).chain(&mut self.answers) {
            tracked.rows.project(&self.parameter, &mut tracked.means);
            self.factor.norms(&tracked.rows, &self.row, 1.0, &mut tracked.norms);
        }
        self.version += 2;
        self.refresh_at = (self.total * REFRESH_GROWTH).min(self.total + REFRESH_STEPS);
    }
}
