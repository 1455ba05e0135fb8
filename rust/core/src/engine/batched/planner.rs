//! Chooses the shape and the size of the next batch. Any choice made from earlier batches is valid.

use std::sync::Arc;

use super::plan::Plan;
use super::pool::Pool;
use super::tuning::Tuning;
use crate::design::{Accuracy, Design, Oracle, Solver, Target};
use crate::error::Result;
use crate::evidence::betting::{Direction, OpenClaim, Wealth};
use crate::linalg::{Factor, Vector};
use crate::model::Tails;
use crate::question::{Pair, Problem};
use crate::random::generic_weight;

/// The standard errors taken off a margin for a last batch, which every rival could spoil.
const DOUBT: f64 = 3.0;

/// How the margins and the noise to come are guessed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Caution {
    /// For a batch that others can follow.
    Hopeful,
    Neutral,
    /// For a batch that few others can follow.
    Wary,
    /// For a last batch, which should nearly always suffice.
    Last,
}

#[derive(Clone, Debug)]
pub struct Planner {
    opening: Arc<Plan>,
    oracle: Oracle,
    tuning: Tuning,
}

/// The smallest batch: rounding spoils a smaller one.
pub fn least_size(problem: &Problem) -> u64 {
    (3 * problem.dimension() as u64).div_ceil(2)
}

/// The information that takes an e-value through `shortfall` nats, times the squared margin.
fn effort(shortfall: f64, caution: Caution) -> f64 {
    ((2.0 * shortfall).sqrt() + if caution >= Caution::Wary { 1.5 } else { 0.0 }).powi(2)
}

impl Planner {
    /// The opening design measures all the answers' differences about equally well.
    pub fn new(problem: &Problem, tuning: Tuning) -> Result<Self> {
        let (arms, answers) = (&problem.arms, &problem.answers);
        let (mut centre, scales) = (Vector::zeros(problem.dimension()), Vector::filled(answers.len(), 1.0));
        answers.weighted_sum(&Vector::uniform(answers.len()), &mut centre);
        let mut design = Design::cold(arms.len(), answers.len());
        let mut need = f64::INFINITY;
        if answers.len() > 1 {
            let target = Target { rows: answers, centre: &centre, slope: 1.0, scales: &scales, precisions: None };
            Solver::new(arms).solve(arms, &target, &mut design, Accuracy::ROUND)?;
        }
        if problem.noise.tails() != Tails::Unscaled && problem.goal.offset() > 0.0 {
            // The worst case: the two answers furthest apart tie, and only ε separates them.
            let (factor, mut variances) = (Factor::of(arms, &design.weights, 0.0), scales);
            factor.norms(answers, &centre, 1.0, &mut variances);
            factor.norms(answers, &answers.row(variances.argmax()), 1.0, &mut variances);
            let shortfall = (answers.len() as f64 / problem.delta).ln() + 1.0;
            need = variances.largest() * effort(shortfall, Caution::Last) / problem.goal.offset().powi(2);
        }
        let probe = Vector::from_fn(problem.dimension(), generic_weight);
        Ok(Self {
            opening: Arc::new(Plan { weights: design.weights, probe, need }),
            oracle: Oracle::new(problem),
            tuning,
        })
    }

    /// The plan for whichever candidate is cheapest to finish. `reserve` is the capital still to be staked.
    pub fn plan(
        &mut self,
        problem: &Problem,
        pool: &Pool,
        claims: &[OpenClaim],
        reserve: f64,
        caution: Caution,
    ) -> Result<Arc<Plan>> {
        let precisions = &pool.guesses.precisions;
        let unit = precisions[precisions.argmin()];
        self.oracle.precisions =
            (precisions.largest() > unit).then(|| Vector::from_fn(problem.arms.len(), |arm| precisions[arm] / unit));
        let mut best: Option<Plan> = None;
        for OpenClaim { open, .. } in &claims[..pool.candidates.len()] {
            let to_beat = best.as_ref().map_or(f64::INFINITY, |plan| plan.need);
            let accuracy = Accuracy { tolerance: 0.005, iterations: 40, cutoff: to_beat * unit, ..Accuracy::ROUND };
            // Each chosen answer gets its own design, and they are mixed by what they need.
            let (mut weights, mut need) = (Vector::zeros(problem.arms.len()), 0.0);
            for own in open.chunk_by(|left, right| left.0.answer == right.0.answer) {
                let needs = self.needs(problem, pool, own, reserve * problem.question.capital(), caution);
                if let Some(design) = self.oracle.allocate(problem, &problem.goal, own[0].0.answer, &needs, accuracy)? {
                    need += design.upper;
                    weights.scale(1.0 - design.upper / need);
                    weights.add_scaled(design.upper / need, &design.weights);
                }
            }
            if need > 0.0 && need / unit < to_beat {
                best = Some(Plan { weights, probe: probe(problem, open), need: need / unit });
            }
        }
        Ok(best.map_or_else(|| Arc::clone(&self.opening), Arc::new))
    }

    /// The information that each of one answer's `open` comparisons still lacks.
    fn needs(&self, problem: &Problem, pool: &Pool, open: &[(Pair, Wealth)], reserve: f64, caution: Caution) -> Vector {
        let (mut needs, variances) = (Vector::zeros(problem.answers.len()), pool.variances(problem, open[0].0.answer));
        let hoped_share = if caution >= Caution::Wary { 0.1 } else { 0.5 };
        for &(Pair { answer, rival }, ref wealth) in open {
            let (margin, error) = (pool.margin(answer, rival).max(0.0), variances[rival].sqrt());
            let margin = match caution {
                Caution::Hopeful => margin + self.tuning.hope * error,
                Caution::Neutral => margin.max(error),
                // The best answer, whichever it is, has at least the margin that ε gives.
                Caution::Wary => (margin - error).max(pool.least_margin()).max(0.4 * error),
                Caution::Last => (margin - DOUBT * error).max(pool.least_margin()).max(0.25 * error),
            };
            let shortfall = -(problem.delta * (wealth.total + hoped_share * reserve).max(1e-12)).ln();
            needs[rival] = effort(shortfall.max(0.0) + self.tuning.regret, caution) / (margin * margin).max(1e-280);
        }
        needs
    }
}

fn probe(problem: &Problem, open: &[(Pair, Wealth)]) -> Vector {
    let (mut probe, mut direction) = (Vector::zeros(problem.dimension()), Direction::default());
    for &(Pair { answer, rival }, _) in open {
        direction.set(problem, problem.goal.terms(answer, rival));
        direction.add_to(&mut probe, generic_weight(rival) / direction.squared_length.sqrt().max(1e-150));
    }
    probe
}
