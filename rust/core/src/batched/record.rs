//! One finished batch, kept so that any comparison can be scored on it later.

use super::pool::Pool;
use super::stakes::Stakes;
use super::wealth::{Increment, Wealth};
use crate::error::Result;
use crate::linalg::Vector;
use crate::problem::{Fit, Problem, Sample};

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
    Bounded(Vec<ArmSpread>),
}

/// In units of half the range, about a centre m that was guessed from earlier batches.
#[derive(Debug)]
struct ArmSpread {
    arm: usize,
    precision: f64,
    /// m − low and high − m.
    room: (f64, f64),
    squares: f64,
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
        Self {
            direction: zeros.clone(),
            whitened: zeros.clone(),
            solved: zeros,
            per_arm: Vector::zeros(problem.arms.len()),
        }
    }
}

impl Record {
    /// `pool` must hold only earlier batches: its guesses have to be fixed before this one is seen.
    pub fn new(problem: &Problem, samples: &[Sample], pool: &Pool, stakes: Stakes) -> Result<Self> {
        let fit = Fit::weighted(problem, samples, |sample| sample.tally.size() * pool.precisions[sample.arm])?;
        let spread = if let Some((low, high)) = problem.noise.bounds() {
            let arm_spread = |&Sample { arm, tally }: &Sample| {
                let (centre, scale) = (pool.centres[arm], problem.inverse_scales[arm]);
                let room = ((centre - low) * scale, (high - centre) * scale);
                ArmSpread {
                    arm,
                    precision: pool.precisions[arm],
                    room,
                    squares: tally.spread_about(centre) * scale * scale,
                }
            };
            Spread::Bounded(samples.iter().map(arm_spread).collect())
        } else if problem.noise.has_sigma() {
            Spread::Known
        } else {
            fit.residual_squares(problem, samples)
                .map_or(Spread::Absent, |(squares, freedom)| Spread::Estimated { squares, freedom })
        };
        Ok(Self { fit, spread, stakes })
    }

    /// For the direction in `scratch`; `None` if the batch cannot measure it.
    pub fn contrast(&self, problem: &Problem, scratch: &mut Scratch) -> Option<Contrast> {
        let variance =
            self.fit.variance(&scratch.direction, &mut scratch.whitened).filter(|variance| variance.is_normal())?;
        let (value, information) = (self.fit.parameter.dot(&scratch.direction), 1.0 / variance);
        let (mut penalty, mut reach) = (information, 0.0_f64);
        match &self.spread {
            Spread::Absent => return None,
            Spread::Known | Spread::Estimated { .. } => {}
            Spread::Bounded(arms) => {
                self.fit.unwhiten(&scratch.whitened, &mut scratch.solved);
                problem.arms.project(&scratch.solved, &mut scratch.per_arm);
                penalty = 0.0;
                for arm in arms {
                    // kₐ: the weight of one measurement in the score.
                    let weight = information * scratch.per_arm[arm.arm] * arm.precision;
                    penalty += weight * weight * arm.squares;
                    reach = reach.max(weight * arm.room.0).max(-weight * arm.room.1);
                }
            }
        }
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
