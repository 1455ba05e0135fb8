//! min over weights w of max over x of fₓ = scaleₓ·‖yₓ‖²_{V_w⁻¹}, with a certified bracket.
//!
//! For any duals q on the directions, and hₐ = Σ qₓ·scaleₓ·⟨a,V_w⁻¹yₓ⟩², the optimum lies between
//! (Σ qₓfₓ)²/max hₐ and max fₓ. Multiplicative updates close the bracket cheaply from a warm start;
//! Newton steps finish it when many digits are wanted.

use super::newton::refine;
use super::working_set::{advance, advance_on_few};
use crate::error::Result;
use crate::interrupt;
use crate::linalg::simd::*;
use crate::linalg::{Factor, Moment, Rows, Vector};
use crate::memory::remembers;

/// Progress is judged at this iteration, and then whenever the iterations have doubled.
const FIRST_CHECKPOINT: usize = 24;
/// The multiply-adds that a design may take in each round.
const ROUND_WORK: usize = 6_000_000;
const INERTIA: f64 = 0.95;
/// From this many multiply-adds an iteration, a working set is worth making.
const LARGE_WORK: usize = 500_000;

/// From here on, single precision pays for its conversions. Its rounding is far below any tolerance that is not certified.
const ROUGH_DIMENSION: usize = 25;
/// Of a rough design's variances, by an estimate that is generous.
const LARGEST_ROUNDING: f64 = 0.01;

/// A weight counts from this share of an even one.
pub(super) const SUPPORT_SHARE: f64 = 0.1;
/// About the arms that Newton steps need, however many have weight.
const NEWTON_ARMS: usize = 400;

/// A working set has up to twice this many arms for each dimension, and is kept for this many steps.
const FEW_PER_DIMENSION: usize = 6;
const FEW_STEPS: usize = 13;

/// The directions yₓ = centre − slope·row x. A scale of zero leaves a direction out; one must be positive.
pub struct Target<'a> {
    pub rows: &'a Rows,
    pub centre: &'a Vector,
    pub slope: f64,
    pub scales: &'a Vector,
    /// Per arm, 0 or at least 1, if the arms' noise is unequal. Not for [`Accuracy::certified`].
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
    /// Whether the tolerance must be met, by dearer moves than plain steps if need be.
    pub is_certified: bool,
}

impl Accuracy {
    /// For a rule that solves again, from a warm start, after each pull.
    pub const ROUND: Self = Self { tolerance: 1e-2, iterations: 60, cutoff: f64::INFINITY, is_certified: false };
    /// For a design that is kept for a whole phase.
    pub const PHASE: Self = Self { iterations: 300, ..Self::ROUND };

    /// [`Self::ROUND`], with fewer steps where they are dear. The warm start carries their work over to the next round.
    pub fn round(arms: &Rows, rows: &Rows) -> Self {
        Self { iterations: (ROUND_WORK / Factor::work(arms, rows)).clamp(6, Self::ROUND.iterations), ..Self::ROUND }
    }

    pub fn certified(tolerance: f64) -> Self {
        Self { tolerance, iterations: 200_000, cutoff: f64::INFINITY, is_certified: true }
    }

    pub(super) fn is_met(&self, design: &Design) -> bool {
        design.upper <= design.lower * (1.0 + self.tolerance) || design.lower >= self.cutoff
    }
}

/// A solution, and the warm start of the next solve.
#[derive(Clone, Debug, Default)]
pub struct Design {
    /// Positive, and summing to 1.
    pub weights: Vector,
    /// q; all zero for a cold start.
    pub duals: Vector,
    /// max fₓ at `weights`.
    pub upper: f64,
    pub lower: f64,
}

remembers!(Design: weights, duals, upper, lower);

impl Design {
    pub fn cold(arms: usize, directions: usize) -> Self {
        Self::starting_at(Vector::uniform(arms), directions)
    }

    pub fn starting_at(weights: Vector, directions: usize) -> Self {
        Self { weights, duals: Vector::zeros(directions), upper: f64::INFINITY, lower: 0.0 }
    }
}

#[derive(Clone, Debug)]
pub struct Solver {
    pub(super) factor: Factor,
    moment: Moment,
    /// The iterate's weights are `excess + floor`, so arms at the floor drop out of the design's sum.
    pub(super) excess: Vector,
    pub(super) floor: f64,
    /// f and h at the iterate.
    pub(super) variances: Vector,
    pub(super) gradients: Vector,
    /// A weight moves as if it were larger by this, so that light arms come and go quickly. Zero unless set.
    pub(super) boosts: Vector,
    /// The last step of ln w.
    momentum: Vector,
    scaled_duals: Vector,
    pub(super) roughness: Roughness,
}

/// What is taken in single precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Roughness {
    None,
    /// f and h.
    Forms,
    /// The design too, until it turns out to be ill-conditioned.
    All,
}

/// What an evaluation found: Σ qₓfₓ, and the worst direction and the best arm with their values over it.
pub(super) struct Extremes {
    pub mean: f64,
    pub worst: (usize, f64),
    pub best: (usize, f64),
}

/// How to move on from an evaluation.
enum Move {
    Step,
    Newton,
    WorkingSet,
}

impl Solver {
    pub fn new(arms: &Rows) -> Self {
        let per_arm = Vector::zeros(arms.len());
        Self {
            factor: Factor::new(arms),
            moment: Moment::new(arms),
            excess: per_arm.clone(),
            floor: 0.0,
            variances: Vector::default(),
            gradients: per_arm.clone(),
            boosts: per_arm.clone(),
            momentum: per_arm,
            scaled_duals: Vector::default(),
            roughness: Roughness::None,
        }
    }

    /// The arms must satisfy Σ aaᵀ = I.
    pub fn solve(&mut self, arms: &Rows, target: &Target, design: &mut Design, accuracy: Accuracy) -> Result<()> {
        // A coarse floor speeds the start; it is refined at the checkpoints.
        let mut share = 0.01 * accuracy.tolerance.max(1e-3);
        self.start(target, design, share);
        // A precision would multiply the rounding in h.
        let is_plain = !arms.is_diagonal() && !target.rows.is_diagonal() && target.precisions.is_none();
        let is_rough = is_plain && !accuracy.is_certified && arms.dimension() >= ROUGH_DIMENSION;
        self.roughness = if is_rough { Roughness::All } else { Roughness::None };
        let most = FEW_PER_DIMENSION * arms.dimension() + 100;
        if !accuracy.is_certified && !arms.is_diagonal() && arms.len().max(target.rows.len()) > 8 * most {
            return self.solve_on_few(arms, target, design, accuracy, most);
        }
        let (mut checkpoint, mut sidesteps, mut last_gap, mut bold) = (FIRST_CHECKPOINT, 0, f64::INFINITY, true);
        for iteration in 1..=accuracy.iterations {
            let extremes = self.evaluate(arms, target, design)?;
            if accuracy.is_met(design) {
                break;
            }
            let (gap, mut next) = (design.upper / design.lower - 1.0, Move::Step);
            if iteration == checkpoint {
                (checkpoint, bold, last_gap) = (2 * checkpoint, gap < 0.9 * last_gap, gap);
                if accuracy.is_certified {
                    share = share.min(0.01 * accuracy.tolerance.max(0.1 * gap));
                    next = self.next_move(arms, target, iteration + sidesteps, gap < 0.1 && (bold || sidesteps < 2000));
                }
            }
            match next {
                Move::Step => self.step(design, &extremes, share, target.rows, bold),
                Move::Newton => refine(self, arms, target, design, accuracy)?,
                Move::WorkingSet => {
                    let steps = (sidesteps / 2).max(100);
                    advance(self, arms, target, design, Accuracy { iterations: steps, ..accuracy })?;
                    (checkpoint, sidesteps) = (iteration + 1, sidesteps + steps);
                }
            }
        }
        Ok(())
    }

    /// Most of very many arms or directions do not matter, so all are looked at only now and then.
    fn solve_on_few(
        &mut self,
        arms: &Rows,
        target: &Target,
        design: &mut Design,
        accuracy: Accuracy,
        most: usize,
    ) -> Result<()> {
        for _ in 0..(accuracy.iterations / FEW_STEPS).clamp(1, 8) {
            self.evaluate(arms, target, design)?;
            if accuracy.is_met(design) {
                return Ok(());
            }
            advance_on_few(self, arms, target, design, Accuracy { iterations: FEW_STEPS, ..accuracy }, most)?;
        }
        self.evaluate(arms, target, design).map(drop)
    }

    /// Makes the design's weights the iterate, above a floor of `share` of an even weight.
    pub(super) fn start(&mut self, target: &Target, design: &mut Design, share: f64) {
        self.variances.resize(target.rows.len());
        self.scaled_duals.resize(target.rows.len());
        self.momentum.blocks.fill(Block::default());
        (design.upper, design.lower) = (f64::INFINITY, 0.0);
        self.floor = share / self.excess.len() as f64;
        self.excess.blocks.copy_from_slice(&design.weights.blocks);
        self.excess.iter_mut().for_each(|weight| *weight = (*weight - self.floor).max(0.0));
    }

    /// How many arms have a weight that counts.
    pub(super) fn support(&self) -> usize {
        self.excess.iter().filter(|&weight| weight * self.excess.len() as f64 > SUPPORT_SHARE).count()
    }

    /// Newton steps are tried once the iterations so far have cost as much as they would.
    fn next_move(&self, arms: &Rows, target: &Target, iterations: usize, is_closing: bool) -> Move {
        let support = self.support();
        let work = Factor::work(arms, target.rows);
        if iterations > 5000 || iterations as f64 * work as f64 > 100.0 * (support.min(NEWTON_ARMS) as f64).powi(3) {
            Move::Newton
        } else if work > LARGE_WORK && !arms.is_diagonal() && is_closing {
            Move::WorkingSet
        } else {
            Move::Step
        }
    }

    /// Computes f and h at the iterate, and tightens the bracket.
    pub(super) fn evaluate(&mut self, arms: &Rows, target: &Target, design: &mut Design) -> Result<Extremes> {
        interrupt::spend(Factor::work(arms, target.rows))?;
        let weighted = target.precisions.map_or(&self.excess, |precisions| {
            self.gradients.copy_from_slice(&self.excess);
            self.gradients.multiply(precisions);
            &self.gradients
        });
        if self.roughness == Roughness::All
            && !(self.factor.build_roughly(0.0, arms, weighted, self.floor) < LARGEST_ROUNDING
                && self.factor.is_definite())
        {
            self.roughness = Roughness::Forms;
        }
        if self.roughness != Roughness::All {
            self.factor.build(arms, weighted, self.floor);
        }
        if self.roughness == Roughness::Forms {
            self.factor.allow_rough_norms();
        }
        match self.roughness {
            Roughness::None => self.factor.norms(target.rows, target.centre, target.slope, &mut self.variances),
            _ => self.factor.rough_norms(target.rows, target.centre, target.slope, &mut self.variances),
        }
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
                let closeness = (variance / largest).powi(8);
                *dual = if closeness > 1e-3 || target.rows.is_diagonal() { closeness } else { 0.0 };
            }
            design.duals[worst] = 1.0;
            mass = design.duals.sum();
        }
        vectorized!(simd => for (block, scaled) in self.scaled_duals.blocks.iter_mut().enumerate() {
            let duals = design.duals.blocks[block].load(simd) * (1.0 / mass);
            design.duals.blocks[block].store(duals);
            scaled.store(duals * target.scales.blocks[block].load(simd));
        });
        let directions = (target.rows, target.centre, target.slope);
        let mean = self.moment.gradients(&self.factor, arms, directions, &self.scaled_duals, &mut self.gradients);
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
        Ok(Extremes { mean, worst: (worst, largest / mean), best: (best, self.gradients[best] * total / mean) })
    }

    /// About wₐ ∝ wₐ√hₐ and qₓ ∝ qₓ√fₓ. A `bold` step, taken while the bracket keeps closing, doubles the second
    /// exponent and lets each weight keep its momentum until its gradient turns. What falls below `share` of an even
    /// weight is dropped, and the worst direction and best arm are lifted, since products are slow to revive them.
    pub(super) fn step(&mut self, design: &mut Design, extremes: &Extremes, share: f64, rows: &Rows, bold: bool) {
        let (dimension, inertia) = (rows.dimension() as f64, if bold { INERTIA } else { 0.0 });
        let (floor, dual_floor) = (share / self.excess.len() as f64, 10.0 * share / dimension);
        let level = self.gradients[extremes.best.0] / extremes.best.1;
        vectorized!(simd => {
            let mut total = splat(simd, 0.0);
            for (block, (weights, momentum)) in self.excess.blocks.iter_mut().zip(&mut self.momentum.blocks).enumerate() {
                let gradients = self.gradients.blocks[block].load(simd).max(0.0);
                let (push, old) = ((gradients - level) / (gradients + level), momentum.load(simd));
                let step = (old * push).simd_gt(0.0).select(old.mul_add(inertia, push), push).clamp(-1.0, 1.0);
                momentum.store(step);
                let boosts = self.boosts.blocks[block].load(simd);
                let moved = ((weights.load(simd) + self.floor + boosts) * exp(simd, step) - boosts).max(0.0);
                weights.store(within(simd, block, self.gradients.len()).select(moved, splat(simd, 0.0)));
                total += weights.load(simd);
            }
            let scale = 1.0 / total.reduce_sum();
            for weights in &mut self.excess.blocks {
                weights.store(weights.load(simd).mul_add(scale, -floor).max(0.0));
            }
            for (duals, variances) in design.duals.blocks.iter_mut().zip(&self.variances.blocks) {
                let ratios = variances.load(simd) * (1.0 / extremes.mean);
                let next = duals.load(simd) * if bold { ratios } else { ratios.sqrt() };
                // Diagonal directions cost nothing to keep, and nearly all of them bind.
                let kept = (next.simd_gt(dual_floor) | ratios.simd_ge(1.0)).select(next, splat(simd, 0.0));
                duals.store(if rows.is_diagonal() { next.max(1e-30) } else { kept });
            }
        });
        self.floor = floor;
        if rows.is_diagonal() {
            return;
        }
        let lift = |value: &mut f64, ratio: f64| *value = value.max(0.1 * (ratio - 1.0).min(1.0) / dimension);
        lift(&mut design.duals[extremes.worst.0], extremes.worst.1);
        lift(&mut self.excess[extremes.best.0], extremes.best.1);
    }
}
