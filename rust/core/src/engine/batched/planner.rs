//! Chooses the shape and the size of the next batch. Any choice made from earlier batches is valid.

use std::sync::Arc;

use super::plan::Plan;
use super::pool::Pool;
use super::reserve::Reserve;
use super::tuning::Tuning;
use crate::design::{Accuracy, Design, Oracle, PairDesign, Solver, Target};
use crate::error::Result;
use crate::evidence::betting::{Direction, OpenClaim, Wealth};
use crate::linalg::{Factor, Vector};
use crate::model::Tails;
use crate::question::{Claim, Margin, Pair, Problem};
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
    pub opening: Arc<Plan>,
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
        let (mut centre, scales) =
            (Vector::zeros(problem.dimension()), Vector::from_fn(answers.len(), |at| f64::from(problem.contends[at])));
        let (contenders, mut oracle) = (problem.contenders().count(), Oracle::new(problem));
        if problem.question.level().is_none() {
            answers.weighted_sum(&Vector::from_fn(answers.len(), |at| scales[at] / contenders as f64), &mut centre);
        }
        oracle.precisions = offered_precisions(problem, &Vector::filled(arms.len(), 1.0), 1.0);
        let mut design = Design::cold(arms.len(), answers.len());
        let mut need = f64::INFINITY;
        if problem.foregone_claim().is_none() {
            let target = Target {
                rows: answers,
                centre: &centre,
                slope: 1.0,
                scales: &scales,
                precisions: oracle.precisions.as_ref(),
            };
            Solver::new(arms).solve(arms, &target, &mut design, Accuracy::ROUND)?;
        }
        if problem.noise.tails() != Tails::Unscaled && problem.goal.offset() > 0.0 {
            // The worst case: the two answers furthest apart tie, and only ε separates them.
            let (factor, mut variances) = (Factor::of(arms, &design.weights, 0.0), scales.clone());
            factor.norms(answers, &centre, 1.0, &mut variances);
            variances.multiply(&scales);
            factor.norms(answers, &answers.row(variances.argmax()), 1.0, &mut variances);
            variances.multiply(&scales);
            let shortfall = -(problem.equal_stake() * problem.delta).ln() + 1.0;
            need = variances.largest() * effort(shortfall, Caution::Last) / problem.goal.offset().powi(2);
        }
        let mut probe = Vector::from_fn(problem.dimension(), generic_weight);
        if contenders < answers.len() {
            answers.weighted_sum(&Vector::from_fn(answers.len(), |at| scales[at] * generic_weight(at)), &mut probe);
        }
        Ok(Self { opening: Arc::new(Plan { weights: design.weights, probe, need, anchor: None }), oracle, tuning })
    }

    /// The plan for whichever candidate is cheapest to finish. `reserve` is the capital still to be staked.
    pub fn plan(
        &mut self,
        problem: &Problem,
        pool: &Pool,
        claims: &[OpenClaim],
        reserve: &Reserve,
        caution: Caution,
    ) -> Result<Arc<Plan>> {
        let precisions = &pool.guesses.precisions;
        let unit = precisions[precisions.argmin()];
        self.oracle.precisions = offered_precisions(problem, precisions, unit);
        let mut best: Option<(Plan, &OpenClaim)> = None;
        for open_claim in claims.iter().take(pool.candidates.len()) {
            let to_beat = best.as_ref().map_or(f64::INFINITY, |it| it.0.need);
            let plan = match open_claim.open.is_empty() {
                true => waits(problem, pool, &open_claim.claim).map(|(owed, _)| Plan::of_pulls(owed)),
                false => self.finish(problem, pool, &open_claim.open, reserve, caution, to_beat)?,
            };
            best = plan.filter(|plan| plan.need < to_beat).map(|plan| (plan, open_claim)).or(best);
        }
        let Some((plan, open_claim)) = best else { return Ok(Arc::clone(&self.opening)) };
        let near = self.doubted(problem, pool, &open_claim.open).filter(|_| caution == Caution::Hopeful);
        let first = near.map(|near| self.finish(problem, pool, &near, reserve, caution, f64::INFINITY)).transpose()?;
        Ok(Arc::new(first.flatten().unwrap_or(plan)))
    }

    /// The design that settles the `open` comparisons soonest. It may give up once that takes more than `cutoff`.
    fn finish(
        &mut self,
        problem: &Problem,
        pool: &Pool,
        open: &[(Pair, Wealth)],
        reserve: &Reserve,
        caution: Caution,
        cutoff: f64,
    ) -> Result<Option<Plan>> {
        let unit = pool.guesses.precisions[pool.guesses.precisions.argmin()];
        let accuracy = Accuracy { tolerance: 0.005, iterations: 40, cutoff: cutoff * unit, ..Accuracy::ROUND };
        let (needs, leader) = (self.needs(problem, pool, open, reserve, caution), open[0].0.answer);
        let (weights, need, anchor) = if open.iter().all(|(pair, _)| pair.is_plain() && pair.answer == leader) {
            let mut by_rival = Vector::zeros(problem.answers.len());
            open.iter().zip(needs).for_each(|((pair, _), need)| by_rival[pair.rival] = need);
            let Some(design) = self.oracle.allocate(problem, &problem.goal, leader, &by_rival, accuracy)? else {
                return Ok(None);
            };
            (design.weights.clone(), design.upper, leader)
        } else {
            let directions: Vec<_> = open.iter().map(|(pair, _)| problem.goal.margin_of(*pair).terms).collect();
            let precisions = self.oracle.precisions.clone().unwrap_or_else(|| Vector::filled(problem.arms.len(), 1.0));
            let mut design = PairDesign::new(problem, &directions, &precisions)?;
            let (need, heaviest) = (design.meet(&needs)?, design.weights.argmax());
            (design.weights, need, heaviest)
        };
        let anchor = problem.answers.is_diagonal().then_some(anchor);
        Ok(need.is_normal().then(|| Plan { weights, probe: probe(problem, open), need: need / unit, anchor }))
    }

    /// Under a guide: the comparisons with rivals that could yet be better. They come first, so that a small budget
    /// goes to finding the best, and not to confirming that the worst are bad.
    fn doubted(&self, problem: &Problem, pool: &Pool, open: &[(Pair, Wealth)]) -> Option<Vec<(Pair, Wealth)>> {
        let (reach, mut direction) = (problem.formula().map(|_| self.tuning.doubt)?, Direction::default());
        let is_near = |it: &&(Pair, Wealth)| pool.margin(it.0) <= reach * pool.error(problem, it.0, &mut direction);
        Some(open.iter().filter(is_near).cloned().collect::<Vec<_>>()).filter(|near| !near.is_empty())
    }

    /// The information that each of the `open` comparisons still lacks.
    fn needs(
        &self,
        problem: &Problem,
        pool: &Pool,
        open: &[(Pair, Wealth)],
        reserve: &Reserve,
        caution: Caution,
    ) -> Vec<f64> {
        let (mut needs, mut direction) = (Vec::with_capacity(open.len()), Direction::default());
        let hoped_share = if caution >= Caution::Wary { 0.1 } else { 0.5 };
        for &(pair, ref wealth) in open {
            let (margin, error) = (pool.margin(pair).max(0.0), pool.error(problem, pair, &mut direction));
            let margin = match caution {
                Caution::Hopeful => margin + self.tuning.hope * error,
                Caution::Neutral => margin.max(error),
                // The best answer, whichever it is, has at least the margin that ε gives.
                Caution::Wary => (margin - error).max(pool.least_margin()).max(0.4 * error),
                Caution::Last => (margin - DOUBT * error).max(pool.least_margin()).max(0.25 * error),
            };
            let shortfall = -(problem.delta
                * (wealth.total + hoped_share * problem.question.capital() * reserve.left).max(1e-12))
            .ln();
            needs.push(effort(shortfall.max(0.0) + self.tuning.regret, caution) / (margin * margin).max(1e-280));
        }
        needs
    }
}

/// Each arm's precision over `unit`, and 0 if it is retired; `None` if they are all 1.
fn offered_precisions(problem: &Problem, precisions: &Vector, unit: f64) -> Option<Vector> {
    let relative = Vector::from_fn(precisions.len(), |arm| f64::from(problem.is_offered[arm]) * precisions[arm] / unit);
    relative.iter().any(|&it| it != 1.0).then_some(relative)
}

/// What the noise makes a settled claim wait for: the pulls owed to each arm, and a rival with the reason.
pub fn waits(problem: &Problem, pool: &Pool, claim: &Claim) -> Option<(Vector, (usize, &'static str))> {
    problem.answers.diagonal_entries()?;
    let (goal, mut owed, mut first) = (&problem.goal, Vector::zeros(problem.arms.len()), None);
    for pair in problem.comparisons(claim) {
        let Margin { terms, offset } = goal.margin_of(pair);
        let terms = &terms[..1 + usize::from(terms[1].1 != 0.0)];
        let tallies: Vec<_> = terms.iter().map(|&(arm, multiple)| (&pool.levelled[arm], multiple)).collect();
        if let Some(wait) = problem.noise.wait(&tallies, offset * problem.unit, problem.delta) {
            for (&(arm, _), count) in terms.iter().zip(wait.counts) {
                owed[arm] = owed[arm].max(count - pool.tallies[arm].size()).max(2.0);
            }
            first.get_or_insert((terms[terms.len() - 1].0, wait.reason));
        }
    }
    Some((owed, first?))
}

fn probe(problem: &Problem, open: &[(Pair, Wealth)]) -> Vector {
    let (mut probe, mut direction) = (Vector::zeros(problem.dimension()), Direction::default());
    for &(pair, _) in open {
        direction.set(problem, problem.goal.margin_of(pair).terms);
        direction.add_to(
            &mut probe,
            generic_weight(pair.rival ^ pair.answer.rotate_left(32)) / direction.squared_length.sqrt().max(1e-150),
        );
    }
    probe
}
