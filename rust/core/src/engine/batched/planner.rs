//! Chooses the shape and the size of the next batch. Any choice made from earlier batches is valid.

use std::sync::Arc;

use super::plan::Plan;
use super::pool::{Candidate, Pool};
use crate::design::{Accuracy, Design, Oracle, Solver, Target};
use crate::error::Result;
use crate::evidence::betting::book::OpenClaim;
use crate::linalg::{Factor, Vector};
use crate::question::Problem;
use crate::random::generic_weight;

/// The standard errors added to a margin, so that a batch is not sized for an unlucky estimate.
const HOPE: f64 = 2.0;
/// Those taken off it for a last batch, which every rival could spoil.
const DOUBT: f64 = 3.0;
/// The nats that an e-value loses, from here on, by not knowing the margin.
const REGRET: f64 = 0.3;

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
    pub fn new(problem: &Problem) -> Result<Self> {
        let (arms, answers) = (&problem.arms, &problem.answers);
        let (mut centre, scales) = (Vector::zeros(problem.dimension()), Vector::filled(answers.len(), 1.0));
        answers.weighted_sum(&Vector::uniform(answers.len()), &mut centre);
        let mut design = Design::cold(arms.len(), answers.len());
        let mut need = f64::INFINITY;
        if answers.len() > 1 {
            let target = Target { rows: answers, centre: &centre, slope: 1.0, scales: &scales, precisions: None };
            Solver::new(arms).solve(arms, &target, &mut design, Accuracy::ROUND)?;
        }
        if !problem.noise.lacks_sigma() && problem.goal.offset > 0.0 {
            // The worst case: the two answers furthest apart tie, and only ε separates them.
            let (factor, mut variances) = (Factor::of(arms, &design.weights, 0.0), scales);
            factor.norms(answers, &centre, 1.0, &mut variances);
            factor.norms(answers, &answers.row(variances.argmax()), 1.0, &mut variances);
            let shortfall = (answers.len() as f64 / problem.delta).ln() + 1.0;
            need = variances.largest() * effort(shortfall, Caution::Last) / problem.goal.offset.powi(2);
        }
        let probe = Vector::from_fn(problem.dimension(), generic_weight);
        Ok(Self { opening: Arc::new(Plan { weights: design.weights, probe, need }), oracle: Oracle::new(problem) })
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
        let unit = pool.precisions[pool.precisions.argmin()];
        if problem.noise.bounds().is_some() {
            self.oracle.precisions = Some(Vector::from_fn(problem.arms.len(), |arm| pool.precisions[arm] / unit));
        }
        let mut best: Option<Plan> = None;
        for candidate in &pool.candidates {
            let Some(open_claim) = claims.iter().find(|open_claim| open_claim.answer == candidate.answer) else {
                continue;
            };
            let needs = needs(problem, pool, candidate, open_claim, reserve, caution);
            let to_beat = best.as_ref().map_or(f64::INFINITY, |plan| plan.need);
            let accuracy = Accuracy { tolerance: 0.005, iterations: 40, cutoff: to_beat * unit, ..Accuracy::ROUND };
            let Some(design) = self.oracle.allocate(problem, &problem.goal, candidate.answer, &needs, accuracy)? else {
                continue;
            };
            if design.upper / unit < to_beat {
                best = Some(Plan {
                    weights: design.weights.clone(),
                    probe: probe(problem, open_claim),
                    need: design.upper / unit,
                });
            }
        }
        Ok(best.map_or_else(|| Arc::clone(&self.opening), Arc::new))
    }
}

/// The information that each open comparison still lacks.
fn needs(
    problem: &Problem,
    pool: &Pool,
    candidate: &Candidate,
    open_claim: &OpenClaim,
    reserve: f64,
    caution: Caution,
) -> Vector {
    let mut needs = Vector::zeros(problem.answers.len());
    let hoped_share = if caution >= Caution::Wary { 0.1 } else { 0.5 };
    for (rival, wealth) in &open_claim.open {
        let (margin, error) = (pool.margin(candidate.answer, *rival).max(0.0), candidate.variances[*rival].sqrt());
        let margin = match caution {
            Caution::Hopeful => margin + HOPE * error,
            Caution::Neutral => margin.max(error),
            // The best answer, whichever it is, has at least the margin that ε gives.
            Caution::Wary => (margin - error).max(pool.least_margin()).max(0.4 * error),
            Caution::Last => (margin - DOUBT * error).max(pool.least_margin()).max(0.25 * error),
        };
        let shortfall = -(problem.delta * (wealth.total + hoped_share * reserve).max(1e-12)).ln();
        needs[*rival] = effort(shortfall.max(0.0) + REGRET, caution) / (margin * margin).max(1e-280);
    }
    needs
}

fn probe(problem: &Problem, open_claim: &OpenClaim) -> Vector {
    let (mut probe, mut direction) = (Vector::zeros(problem.dimension()), Vector::zeros(problem.dimension()));
    for &(rival, _) in &open_claim.open {
        problem.goal.direction(&problem.answers, open_claim.answer, rival, &mut direction);
        probe.add_scaled(generic_weight(rival) / direction.dot(&direction).sqrt().max(1e-150), &direction);
    }
    probe
}
