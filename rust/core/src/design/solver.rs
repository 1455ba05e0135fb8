//! min over weights w of max over x of fₓ = scaleₓ·‖yₓ‖²_{V_w⁻¹}, with a certified bracket.
//!
//! For any duals q on the directions, and hₐ = Σ qₓ·scaleₓ·⟨a,V_w⁻¹yₓ⟩², the optimum lies between
//! (Σ qₓfₓ)²/max hₐ and max fₓ. Multiplicative updates close the bracket cheaply from a warm start;
//! Newton steps finish it when many digits are wanted.

use super::newton;
use crate::error::Result;
use crate::interrupt;
use crate::linalg::simd::*;
use crate::linalg::{Factor, Rows, Symmetric, Vector};

/// The directions yₓ = centre − slope·row x. A scale of zero leaves a direction out; one must be positive.
pub struct Target<'a> {
    pub rows: &'a Rows,
    pub centre: &'a Vector,
    pub slope: f64,
    pub scales: &'a Vector,
    /// Per arm and at least 1, if the arms' noise is unequal. Only for a tolerance of 1e-3 or more.
    pub precisions: Option<&'a Vector>,
}

impl Target<'_> {
    pub(super) fn direction(&self, index: usize, out: &mut Vector) {
        self.rows.copy_row(index, -self.slope, out);
        out.add_scaled(1.0, self.centre);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Accuracy {
    /// The relative width of the bracket.
    pub tolerance: f64,
    pub iterations: usize,
    /// Give up once the optimum is known to be above this.
    pub cutoff: f64,
}

impl Accuracy {
    /// For a rule that solves again, from a warm start, after each pull.
    pub const ROUND: Self = Self { tolerance: 1e-2, iterations: 60, cutoff: f64::INFINITY };
    /// For a design that is kept for a whole phase.
    pub const PHASE: Self = Self { tolerance: 1e-2, iterations: 1000, cutoff: f64::INFINITY };

    pub fn certified(tolerance: f64) -> Self {
        Self { tolerance, iterations: 200_000, cutoff: f64::INFINITY }
    }

    pub(super) fn is_met(&self, design: &Design) -> bool {
        design.upper <= design.lower * (1.0 + self.tolerance) || design.lower >= self.cutoff
    }
}

/// A solution, and the warm start of the next solve.
#[derive(Clone, Debug)]
pub struct Design {
    /// Positive, and summing to 1.
    pub weights: Vector,
    /// q; all zero for a cold start.
    pub duals: Vector,
    /// max fₓ at `weights`.
    pub upper: f64,
    pub lower: f64,
}

impl Design {
    pub fn cold(arms: usize, directions: usize) -> Self {
        Self {
            weights: Vector::uniform(arms),
            duals: Vector::zeros(directions),
            upper: f64::INFINITY,
            lower: 0.0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Solver {
    factor: Factor,
    moment: Symmetric,
    /// The iterate's weights are `excess + floor`, so arms at the floor drop out of the design's sum.
    pub(super) excess: Vector,
    pub(super) floor: f64,
    /// f and h at the iterate.
    pub(super) variances: Vector,
    pub(super) gradients: Vector,
    direction: Vector,
    solved: Vector,
}

/// What an evaluation found: Σ qₓfₓ, and the worst direction and the best arm with their values over it.
pub(super) struct Extremes {
    pub mean: f64,
    pub worst: (usize, f64),
    pub best: (usize, f64),
}

impl Solver {
    pub fn new(arms: &Rows) -> Self {
        let (per_arm, zeros) = (Vector::zeros(arms.len()), Vector::zeros(arms.dimension()));
        Self {
            factor: Factor::new(arms),
            moment: Symmetric::new(arms),
            excess: per_arm.clone(),
            floor: 0.0,
            variances: Vector::default(),
            gradients: per_arm,
            direction: zeros.clone(),
            solved: zeros,
        }
    }

    /// The arms must satisfy Σ aaᵀ = I.
    pub fn solve(
        &mut self,
        arms: &Rows,
        target: &Target,
        design: &mut Design,
        accuracy: Accuracy,
    ) -> Result<()> {
        const FIRST_NEWTON: usize = 60;
        self.variances.resize(target.rows.len());
        (design.upper, design.lower) = (f64::INFINITY, 0.0);
        // Newton steps bring back whatever a coarse floor drops too early.
        let coarseness = accuracy.tolerance.max(1e-3);
        let mut next_newton = if accuracy.tolerance < 1e-3 { FIRST_NEWTON } else { usize::MAX };
        let mut share = 0.01 * coarseness;
        self.floor = share / arms.len() as f64;
        self.excess.blocks.copy_from_slice(&design.weights.blocks);
        self.excess.iter_mut().for_each(|weight| *weight = (*weight - self.floor).max(0.0));
        for iteration in 1..=accuracy.iterations {
            let extremes = self.evaluate(arms, target, design)?;
            if accuracy.is_met(design) {
                break;
            }
            if iteration == next_newton {
                newton::refine(self, arms, target, design, accuracy)?;
                if accuracy.is_met(design) {
                    break;
                }
                (next_newton, share) = (4 * next_newton, 0.01 * accuracy.tolerance);
                continue;
            }
            self.step(design, &extremes, share);
        }
        Ok(())
    }

    /// Computes f and h at the iterate, and tightens the bracket.
    pub(super) fn evaluate(&mut self, arms: &Rows, target: &Target, design: &mut Design) -> Result<Extremes> {
        interrupt::spend(Factor::work(arms, target.rows))?;
        let weighted = target.precisions.map_or(&self.excess, |precisions| {
            self.gradients.copy_from_slice(&self.excess);
            self.gradients.multiply(precisions);
            &self.gradients
        });
        self.factor.build(arms, weighted, self.floor);
        self.factor.norms(target.rows, target.centre, target.slope, &mut self.variances);
        let (worst, mut mass) = vectorized!(simd => {
            let mut mass = splat(simd, 0.0);
            for (block, scales) in target.scales.blocks.iter().enumerate() {
                let (variances, duals) = (&mut self.variances.blocks[block], &mut design.duals.blocks[block]);
                variances.store(variances.load(simd) * scales.load(simd));
                duals.store(variances.load(simd).simd_gt(0.0).select(duals.load(simd), splat(simd, 0.0)));
                mass += duals.load(simd);
            }
            (self.variances.argmax_in(simd, 1.0), mass.reduce_sum())
        });
        let largest = self.variances[worst];
        if mass == 0.0 {
            for (dual, variance) in design.duals.iter_mut().zip(self.variances.iter()) {
                let closeness = (variance / largest).powi(4);
                *dual = if closeness > 1e-3 { closeness } else { 0.0 };
            }
            design.duals[worst] = 1.0;
            mass = design.duals.sum();
        }
        self.moment.clear();
        let mut mean = 0.0;
        vectorized!(simd => for block in 0..design.duals.blocks.len() {
            let duals = design.duals.blocks[block].load(simd) * (1.0 / mass);
            design.duals.blocks[block].store(duals);
            for index in marked(block, duals.simd_gt(0.0)) {
                target.rows.combine_in(simd, [(index, -target.slope)], &mut self.direction);
                add_scaled(simd, &mut self.direction.blocks, 1.0, &target.centre.blocks);
                let weight = design.duals[index] * target.scales[index];
                mean += weight * self.factor.solve(&self.direction, &mut self.solved);
                self.moment.add_outer_in(simd, weight, &self.solved);
            }
        });
        self.moment.quadratic_forms(arms, &mut self.gradients);
        target.precisions.inspect(|precisions| self.gradients.multiply(precisions));
        let best = self.gradients.argmax();
        let total = self.excess.sum() + self.floor * arms.len() as f64;
        if largest * total < design.upper {
            design.upper = largest * total;
            for (weight, excess) in design.weights.iter_mut().zip(self.excess.iter()) {
                *weight = (excess + self.floor) / total;
            }
        }
        design.lower = design.lower.max(mean * (mean / self.gradients[best])).min(design.upper);
        Ok(Extremes {
            mean,
            worst: (worst, largest / mean),
            best: (best, self.gradients[best] * total / mean),
        })
    }

    /// wₐ ∝ wₐ√hₐ and qₓ ∝ qₓ√fₓ. What falls below `share` of an even weight is dropped, and the worst
    /// direction and the best arm are lifted, since a multiplicative update is slow to revive them.
    fn step(&mut self, design: &mut Design, extremes: &Extremes, share: f64) {
        let dimension = self.direction.len() as f64;
        let (floor, dual_floor) = (share / self.excess.len() as f64, 10.0 * share / dimension);
        vectorized!(simd => {
            let mut total = splat(simd, 0.0);
            for (weights, gradients) in self.excess.blocks.iter_mut().zip(&self.gradients.blocks) {
                weights.store((weights.load(simd) + self.floor) * gradients.load(simd).max(0.0).sqrt());
                total += weights.load(simd);
            }
            let scale = 1.0 / total.reduce_sum();
            for weights in &mut self.excess.blocks {
                weights.store(weights.load(simd).mul_add(scale, -floor).max(0.0));
            }
            for (duals, variances) in design.duals.blocks.iter_mut().zip(&self.variances.blocks) {
                let ratios = variances.load(simd) * (1.0 / extremes.mean);
                let next = duals.load(simd) * ratios.sqrt();
                duals.store((next.simd_gt(dual_floor) | ratios.simd_ge(1.0)).select(next, splat(simd, 0.0)));
            }
        });
        self.floor = floor;
        let lift = |value: &mut f64, ratio: f64| *value = value.max(0.1 * (ratio - 1.0).min(1.0) / dimension);
        lift(&mut design.duals[extremes.worst.0], extremes.worst.1);
        lift(&mut self.excess[extremes.best.0], extremes.best.1);
    }
}
