//! One finished batch, kept so that any comparison can be scored on it later.

use std::sync::Arc;

use super::wealth::{Increment, Wealth};
use crate::engine::batched::pool::Pool;
use crate::engine::batched::stakes::Stakes;
use crate::error::Result;
use crate::linalg::simd::*;
use crate::linalg::{Rows, Vector};
use crate::model::{Fit, Sample};
use crate::question::Problem;

#[derive(Debug)]
pub struct Record {
    fit: Fit,
    spread: Spread,
    pub stakes: Stakes,
}

#[derive(Debug)]
enum Spread {
    Known,
    /// The residual sum of squares Q about the batch's own fit, and its degrees of freedom.
    Estimated {
        squares: f64,
        freedom: f64,
    },
    /// No degree of freedom, or Q is zero to rounding: the batch says nothing.
    Absent,
    Bounded(Box<ArmSpreads>),
}

/// For each of `arms`, in units of half the range, about a centre m that was guessed from earlier batches.
#[derive(Debug)]
struct ArmSpreads {
    /// Those of the batch, or all if they are diagonal.
    arms: Arc<Rows>,
    /// 0 for an arm that is not in the batch.
    precisions: Vector,
    /// m − low; the room above is 2 less this.
    rooms: Vector,
    squares: Vector,
}

impl ArmSpreads {
    fn new(problem: &Problem, samples: &[Sample], pool: &Pool, low: f64) -> Self {
        let (ids, is_whole): (Vec<u32>, _) =
            (samples.iter().map(|it| it.arm as u32).collect(), problem.arms.is_diagonal());
        let arms = if is_whole { Arc::clone(&problem.arms) } else { Arc::new(problem.arms.subset(&ids)) };
        let [mut precisions, mut rooms, mut squares] = [(); 3].map(|()| Vector::zeros(arms.len()));
        for (at, &Sample { arm, tally }) in samples.iter().enumerate() {
            let (at, centre, scale) = (if is_whole { arm } else { at }, pool.centres[arm], problem.inverse_scales[arm]);
            (precisions[at], rooms[at]) = (pool.precisions[arm], (centre - low) * scale);
            squares[at] = tally.spread_about(centre) * scale * scale;
        }
        Self { arms, precisions, rooms, squares }
    }

    /// The penalty and the reach, for the direction whose V⁺y is in `scratch`.
    fn risks(&self, information: f64, scratch: &mut Scratch) -> (f64, f64) {
        scratch.per_arm.resize(self.arms.len());
        vectorized!(simd => {
            self.arms.project_in(simd, &scratch.solved, &mut scratch.per_arm);
            let (mut penalty, mut reach) = (splat(simd, 0.0), splat(simd, 0.0));
            for (block, influence) in scratch.per_arm.blocks.iter().enumerate() {
                // kₐ: the weight of one measurement in the score.
                let weights = influence.load(simd) * information * self.precisions.blocks[block].load(simd);
                let rooms = self.rooms.blocks[block].load(simd);
                penalty = (weights * weights).mul_add(self.squares.blocks[block].load(simd), penalty);
                reach = reach.max((weights * rooms).max(weights * (rooms - 2.0)));
            }
            (penalty.reduce_sum(), reach.reduce_max())
        })
    }
}

/// A batch's estimate of ⟨μ,y⟩.
#[derive(Clone, Copy, Debug)]
pub struct Contrast {
    value: f64,
    /// i_b.
    information: f64,
    penalty: f64,
    reach: f64,
}

pub struct Scratch {
    pub direction: Vector,
    whitened: Vector,
    solved: Vector,
    per_arm: Vector,
}

impl Scratch {
    pub fn new(problem: &Problem) -> Self {
        let zeros = Vector::zeros(problem.dimension());
        Self { direction: zeros.clone(), whitened: zeros.clone(), solved: zeros, per_arm: Vector::default() }
    }
}

impl Record {
    /// `pool` must hold only earlier batches: its guesses have to be fixed before this one is seen.
    pub fn new(problem: &Problem, samples: &[Sample], pool: &Pool, stakes: Stakes) -> Result<Self> {
        let fit = Fit::weighted(problem, samples, |sample| sample.tally.size() * pool.precisions[sample.arm])?;
        let spread = if let Some((low, _)) = problem.noise.bounds() {
            Spread::Bounded(Box::new(ArmSpreads::new(problem, samples, pool, low)))
        } else if problem.noise.has_sigma() {
            Spread::Known
        } else {
            fit.residual_squares(problem, samples)
                .map_or(Spread::Absent, |(squares, freedom)| Spread::Estimated { squares, freedom })
        };
        Ok(Self { fit, spread, stakes })
    }

    /// For the direction in `scratch`; `None` if the batch cannot measure it.
    pub fn contrast(&self, scratch: &mut Scratch) -> Option<Contrast> {
        let variance =
            self.fit.variance(&scratch.direction, &mut scratch.whitened).filter(|variance| variance.is_normal())?;
        let (value, information) = (self.fit.parameter.dot(&scratch.direction), 1.0 / variance);
        let (penalty, reach) = match &self.spread {
            Spread::Absent => return None,
            Spread::Known | Spread::Estimated { .. } => (information, 0.0),
            Spread::Bounded(spreads) => {
                self.fit.unwhiten(&scratch.whitened, &mut scratch.solved);
                spreads.risks(information, scratch)
            }
        };
        Some(Contrast { value, information, penalty, reach })
    }

    /// Settles `wealth` on the margin ⟨μ,y⟩ + `offset`.
    pub fn settle(&self, wealth: &mut Wealth, contrast: Contrast, offset: f64, level: f64) {
        let Contrast { value, information, penalty, reach } = contrast;
        let mut score = information * (value + offset);
        if let Spread::Estimated { squares, freedom } = self.spread {
            // Dividing by a spread that includes the estimate's own square leaves a sub-Gaussian score.
            score *= (freedom + 1.0).sqrt() / (information.sqrt() * (value + offset)).hypot(squares.sqrt());
        }
        wealth.grow(Increment { score, penalty, reach }, level);
    }
}
