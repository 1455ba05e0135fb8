//! Chooses the shape and the size of the next batch. Any choice made from earlier batches is valid.

use std::sync::Arc;

use super::plan::Plan;
use super::pool::Pool;
use super::reserve::Reserve;
use super::tuning::Tuning;
use crate::design::{Accuracy, Design, Oracle, PairDesign, Solver, Target};
use crate::error::Result;
use crate::evidence::betting::{Direction, OpenClaim, Wealth, critical_score};
use crate::linalg::{Factor, Rows, Vector};
use crate::model::Tails;
use crate::question::{Claim, Margin, Pair, Problem};
use crate::random::generic_weight;

/// The standard errors taken off a margin for a last batch, which every rival could spoil.
const DOUBT: f64 = 3.0;

/// A new design starts from the counts so far, and this many times as much spread evenly. From even weights alone it
/// would spread over all arms that serve equally, and lose samples in rounding.
const EVEN_START: f64 = 0.1;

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
    /// About the size of a lone batch, times the squared margin.
    pub lone_effort: f64,
    /// The variance of the hardest comparison, for one sample of the opening design.
    pub widest: f64,
    oracle: Oracle,
    tuning: Tuning,
}

/// The smallest batch: rounding spoils a smaller one.
pub fn least_size(problem: &Problem) -> u64 {
    (3 * problem.dimension() as u64).div_ceil(2)
}

/// Fewer steps where the dimension makes each one dear. Any design is valid.
fn affordable(problem: &Problem, accuracy: Accuracy) -> Accuracy {
    let work = if problem.arms.is_diagonal() { 1 } else { problem.dimension().pow(3) };
    Accuracy { iterations: (1_500_000_000 / work).clamp(1, accuracy.iterations), ..accuracy }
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
        if problem.foregone_claim().is_none() {
            let target = Target {
                rows: answers,
                centre: &centre,
                slope: 1.0,
                scales: &scales,
                precisions: oracle.precisions.as_ref(),
            };
            Solver::new(arms).solve(arms, &target, &mut design, affordable(problem, Accuracy::ROUND))?;
        }
        // The worst case: the two answers furthest apart tie, and only ε separates them.
        let (factor, mut variances) = (Factor::of(arms, &design.weights, 1e-12), scales.clone());
        factor.norms(answers, &centre, 1.0, &mut variances);
        variances.multiply(&scales);
        let typical = 2.0 * variances.sum() / (contenders as f64 - 1.0).max(1.0);
        if problem.question.level().is_none() {
            factor.norms(answers, &answers.row(variances.argmax()), 1.0, &mut variances);
            variances.multiply(&scales);
        }
        let (widest, chance) = (variances.largest(), problem.equal_stake() * problem.delta);
        let lone_effort = typical * critical_score(chance).max(1.0).powi(2);
        let is_sized = problem.noise.tails() != Tails::Unscaled && problem.goal.offset() > 0.0;
        let need = if is_sized {
            widest * effort(-chance.ln(), Caution::Last) / problem.goal.offset().powi(2)
        } else {
            f64::INFINITY
        };
        let mut probe = Vector::from_fn(problem.dimension(), generic_weight);
        if contenders < answers.len() {
            answers.weighted_sum(&Vector::from_fn(answers.len(), |at| scales[at] * generic_weight(at)), &mut probe);
        }
        Ok(Self {
            opening: Arc::new(Plan { weights: design.weights, probe, need, anchor: None }),
            lone_effort,
            widest,
            oracle,
            tuning,
        })
    }

    pub fn forget(&mut self) {
        self.oracle.forget();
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
        let mut best: Option<(Plan, &OpenClaim)> = None;
        for open_claim in claims.iter().take(pool.candidates.len()) {
            let to_beat = best.as_ref().map_or(f64::INFINITY, |it| it.0.need);
            let plan = match open_claim.open.is_empty() {
                true => waits(problem, pool, &open_claim.claim).map(|(owed, _)| Plan::of_pulls(owed)),
                false => self.finish(problem, pool, &open_claim.open, reserve, caution, to_beat)?,
            };
            best = plan.filter(|plan| plan.need < to_beat).map(|plan| (plan, open_claim)).or(best);
        }
        let Some((plan, open_claim)) = best else {
            // Samples that are taken after all is settled go to the closest comparisons.
            let pairs = pool.candidates.first().map_or_else(Vec::new, |best| problem.doubtful_comparisons(&best.claim));
            let mut direction = Direction::default();
            let needs: Vec<f64> = pairs
                .iter()
                .map(|&pair| (pool.margin(pair).max(0.0) + pool.error(problem, pair, &mut direction)).powi(-2))
                .collect();
            let plan = if pairs.is_empty() || !pool.has_defined_goal() {
                None
            } else {
                self.design(problem, pool, &pairs, &needs, f64::INFINITY)?
            };
            return Ok(plan
                .map_or_else(|| Arc::clone(&self.opening), |plan| Arc::new(Plan { need: self.opening.need, ..plan })));
        };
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
        let (pairs, needs): (Vec<Pair>, _) =
            (open.iter().map(|it| it.0).collect(), self.needs(problem, pool, open, reserve, caution));
        self.design(problem, pool, &pairs, &needs, cutoff)
    }

    /// If `room` samples seem too few for a claim: about how much more margin they would need.
    pub fn within(&mut self, problem: &Problem, pool: &Pool, open_claim: &OpenClaim, room: f64) -> Result<Option<f64>> {
        let (pairs, mut direction): (Vec<Pair>, _) =
            (open_claim.open.iter().map(|it| it.0).collect(), Direction::default());
        let effort = -2.0 * (problem.delta * problem.equal_stake()).ln();
        // Margins that few data have shown are shrunk, since much is still to come.
        let doubt = self.tuning.reach_doubt * room / (room + pool.total as f64);
        let seen = pairs.iter().map(|&pair| (pool.margin(pair), pool.error(problem, pair, &mut direction)));
        let seen: Vec<(f64, f64)> = seen
            .map(|(margin, error)| ((margin - doubt * error).max(margin.min(pool.least_margin())).max(0.0), error))
            .collect();
        let mut plan_at = |extra: f64| {
            let need = |&(margin, error): &(f64, f64)| effort / (margin + extra).powi(2).max(1e-280) - error.powi(-2);
            let (lacking, needs): (Vec<Pair>, Vec<f64>) =
                pairs.iter().zip(seen.iter().map(need)).filter(|it| it.1 > 0.0).unzip();
            if lacking.is_empty() { Ok(None) } else { self.design(problem, pool, &lacking, &needs, f64::INFINITY) }
        };
        if plan_at(0.0)?.is_none_or(|plan| plan.need <= room) {
            return Ok(None);
        }
        let (mut low, mut high) =
            (0.0, seen.iter().map(|&(margin, error)| effort.sqrt() * error - margin).fold(0.0, f64::max));
        for _ in 0..4 {
            let middle = (low + high) / 2.0;
            *(if plan_at(middle)?.is_some_and(|plan| plan.need > room) { &mut low } else { &mut high }) = middle;
        }
        Ok(Some((low + high) / 2.0))
    }

    /// The design that soonest brings each of the `pairs` the information that it `needs`.
    pub fn design(
        &mut self,
        problem: &Problem,
        pool: &Pool,
        pairs: &[Pair],
        needs: &[f64],
        cutoff: f64,
    ) -> Result<Option<Plan>> {
        let unit = pool.guesses.precisions[pool.guesses.precisions.argmin()];
        self.oracle.precisions = offered_precisions(problem, &pool.guesses.precisions, unit);
        let (even, total) = (1.0 / pool.tallies.len() as f64, pool.total as f64);
        for (weight, tally) in self.oracle.first_weights.iter_mut().zip(&pool.tallies) {
            *weight = (tally.size() + EVEN_START * even * (total + 1.0)) / (total + EVEN_START * (total + 1.0));
        }
        let accuracy = Accuracy { tolerance: 0.005, iterations: 40, cutoff: cutoff * unit, ..Accuracy::ROUND };
        let accuracy = affordable(problem, accuracy);
        let leader = pairs[0].answer;
        let (weights, need, anchor) = if pairs.iter().all(|pair| pair.is_plain() && pair.answer == leader) {
            let mut by_rival = Vector::zeros(problem.answers.len());
            pairs.iter().zip(needs).for_each(|(pair, &need)| by_rival[pair.rival] = need);
            let Some(design) = self.oracle.allocate(problem, &problem.goal, leader, &by_rival, accuracy)? else {
                return Ok(None);
            };
            (design.weights.clone(), design.upper, leader)
        } else if !problem.answers.is_diagonal() {
            let fill =
                |at: usize, row: &mut Vector| problem.answers.combine(problem.goal.margin_of(pairs[at]).terms, row);
            let directions = Rows::from_fn(pairs.len(), problem.dimension(), fill);
            let design = self.oracle.allocate_among(problem, &directions, needs, accuracy)?;
            (design.weights, design.upper, leader)
        } else {
            let directions: Vec<_> = pairs.iter().map(|&pair| problem.goal.margin_of(pair).terms).collect();
            let precisions = self.oracle.precisions.clone().unwrap_or_else(|| Vector::filled(problem.arms.len(), 1.0));
            let mut design = PairDesign::new(problem, &directions, &precisions)?;
            let (need, heaviest) = (design.meet(needs)?, design.weights.argmax());
            (design.weights, need, heaviest)
        };
        let anchor = problem.answers.is_diagonal().then_some(anchor);
        Ok(need.is_normal().then(|| Plan {
            weights,
            probe: probe(problem, pairs.iter().copied()),
            need: need / unit,
            anchor,
        }))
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

pub fn probe(problem: &Problem, pairs: impl Iterator<Item = Pair>) -> Vector {
    let (mut probe, mut direction) = (Vector::zeros(problem.dimension()), Direction::default());
    for pair in pairs {
        direction.set(problem, problem.goal.margin_of(pair).terms);
        direction.add_to(
            &mut probe,
            generic_weight(pair.rival ^ pair.answer.rotate_left(32)) / direction.squared_length.sqrt().max(1e-150),
        );
    }
    probe
}
