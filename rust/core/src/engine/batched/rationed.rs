//! Plans and stakes when the batches are few. Any choice made from earlier batches is valid.

use std::sync::Arc;

use super::Batched;
use super::finale::Finale;
use super::plan::Plan;
use super::planner::{least_size, probe};
use super::reserve::{Kind, Occasion};
use crate::design::{PairDesign, top_up};
use crate::error::Result;
use crate::evidence::betting::{Direction, Record, Round, Rounds, critical_score};
use crate::linalg::Vector;
use crate::model::{Request, Tails, merge, size_of};
use crate::question::{Pair, Problem};

/// Until an unknown σ has been seen, ε is taken for this share of it.
const USUAL_EPS: f64 = 0.1;
/// In a last batch an arm with a σ of its own gets at least this many, since the fewest count.
const STUDENTISED_COUNT: u64 = 12;

/// A last batch: its design, and whole counts that are sure to suffice.
#[derive(Clone, Debug)]
pub struct Ending {
    pub plan: Arc<Plan>,
    pub requests: Vec<Request>,
}

impl Ending {
    pub fn enlarged(&self, size: u64) -> Vec<Request> {
        let (mut requests, mut have) = (self.requests.clone(), vec![0; self.plan.weights.len()]);
        requests.iter().for_each(|&(arm, count)| have[arm] = count);
        merge(&mut requests, &top_up(&self.plan.weights, &have, size - size_of(&self.requests)));
        requests
    }
}

/// Rounding would spoil a smaller last batch.
pub fn least_ending(problem: &Problem) -> u64 {
    4 * least_size(problem)
}

impl Batched {
    fn leader(&self) -> usize {
        self.pool.candidates.first().map_or_else(|| self.problem.contenders().next().unwrap_or(0), |it| it.answer)
    }

    /// ε in the units of the standard errors, less an allowance for a noise that is only estimated.
    fn sure_margin(&self) -> f64 {
        let (problem, pool) = (&self.problem, &self.pool);
        let is_known = !pool.candidates.is_empty();
        if !is_known && (problem.noise.tails() == Tails::Unscaled || problem.goal.is_multiplicative()) {
            return USUAL_EPS;
        }
        let per_sigma = if problem.noise.least_count() > 1 { (problem.arms.len() as f64).sqrt() } else { 1.0 };
        let freedom = (pool.total as f64 - problem.dimension() as f64).max(1.0) / per_sigma;
        let allowance = match problem.noise.tails() {
            Tails::Gaussian => 1.0,
            Tails::SubGaussian if !is_known => 1.12,
            Tails::SubGaussian => 1.1 + 1.5 / freedom.sqrt(),
            Tails::Unscaled => 1.02 + 3.0 * (0.6 / freedom).sqrt(),
        };
        let margin = if problem.goal.is_multiplicative() { pool.least_margin() / 1.1 } else { pool.goal.offset() };
        (margin / allowance).max(1e-9)
    }

    pub(super) fn ending(&mut self, rounds: &Rounds) -> Result<Arc<Ending>> {
        if let Some(ending) = &self.ending {
            return Ok(Arc::clone(ending));
        }
        let ending = Arc::new(self.shaped_ending(rounds, true)?);
        Ok(Arc::clone(self.ending.insert(ending)))
    }

    /// Unless it `is_sized`, which takes as long again, it has only a design.
    pub(super) fn shaped_ending(&self, rounds: &Rounds, is_sized: bool) -> Result<Ending> {
        let (problem, margin) = (&*self.problem, self.sure_margin());
        let mut finale = Finale::new(problem, rounds, self.leader(), |_| true);
        let directions: Vec<_> = finale.pairs().iter().map(|&pair| problem.goal.margin_of(pair).terms).collect();
        let precisions = Vector::from_fn(problem.arms.len(), |arm| {
            f64::from(problem.is_offered[arm]) * self.pool.guesses.precisions[arm]
        });
        let mut design = PairDesign::new(problem, &directions, &precisions)?;
        finale.shape(&mut design)?;
        let mut plan = Plan {
            weights: design.weights.clone(),
            probe: probe(problem, finale.pairs().iter().copied()),
            need: 0.0,
            anchor: None,
        };
        let each = if problem.noise.least_count() > 1 { STUDENTISED_COUNT } else { 1 };
        let least = least_ending(problem).max(each * finale.contenders() as u64);
        let (mut size, mut requests) = (1.0, Vec::new());
        // The bills are checked on the whole counts, as they will be when the batch comes back.
        for attempt in 0..if is_sized { 20 } else { 0 } {
            let errors: Vec<f64> = design.variances.iter().map(|variance| variance.sqrt()).collect();
            let ratio = (finale.balance(&errors)? / margin).powi(2);
            if attempt > 0 && (ratio <= 1.0 - 1e-6 || size >= 1e15) {
                break;
            }
            size = (size * ratio * (1.0 + 1e-3 * f64::from(1 + attempt * attempt))).ceil().clamp(least as f64, 1e15);
            requests = plan.round(problem, size as u64, each, &[])?;
            design.weights.fill(0.0);
            requests.iter().for_each(|&(arm, count)| design.weights[arm] = count as f64);
            design.measure()?;
        }
        plan.need = size_of(&requests) as f64;
        Ok(Ending { plan: Arc::new(plan), requests })
    }

    /// The leader's design for a batch that others can follow.
    pub(super) fn leg(&mut self, rounds: &Rounds) -> Result<Arc<Plan>> {
        let (problem, pool, tuning, mut direction) =
            (&*self.problem, &self.pool, self.config.tuning, Direction::default());
        let (pairs, floor): (Vec<Pair>, _) = (rounds.open_pairs(self.leader()).collect(), pool.least_margin());
        let need = |&pair: &Pair| {
            let chance = (rounds.private(pair) + tuning.leg_share * rounds.reserves[pair.rival]).clamp(1e-300, 1.0);
            let score = if problem.noise.range().is_some() {
                (-2.0 * chance.ln()).sqrt()
            } else {
                critical_score(chance).max(0.0)
            };
            let margin = pool.margin(pair).max(0.0) + tuning.leg_hope * pool.error(problem, pair, &mut direction);
            ((score + tuning.leg_surplus) / margin.max(floor)).powi(2)
        };
        let needs: Option<Vec<f64>> =
            (!pool.candidates.is_empty() && !pairs.is_empty()).then(|| pairs.iter().map(need).collect());
        let plan = needs.map(|needs| self.planner.design(problem, pool, &pairs, &needs, f64::INFINITY)).transpose()?;
        Ok(plan.flatten().map_or_else(|| Arc::clone(&self.planner.opening), Arc::new))
    }

    /// The size of the next of `left` batches.
    pub(super) fn ration(&mut self, rounds: &Rounds, left: u64, room: u64) -> Result<f64> {
        let (tuning, done, least) = (
            self.config.tuning,
            self.pool.total as f64,
            (least_size(&self.problem) * self.problem.noise.least_count()) as f64,
        );
        if left == 1 {
            let is_sized = !self.pool.candidates.is_empty() || self.planner.opening.need.is_finite();
            return Ok(if is_sized || self.budget.is_none() { self.ending(rounds)?.plan.need } else { room as f64 });
        }
        if self.pool.candidates.is_empty() {
            let lone = (self.planner.lone_effort / self.sure_margin().powi(2)).min(room as f64).max(least);
            return Ok(done
                .max(least * (lone / least).powf(tuning.first_leg / (left as f64 + 4.5)))
                .min(room as f64 / 2.0));
        }
        let size = (tuning.leg_size * self.leg(rounds)?.need / (left as f64 - 1.0).powf(0.75))
            .min(tuning.leg_growth * done)
            .min(room as f64 / 2.0);
        if left > 2 {
            return Ok(size);
        }
        let last = self.ending(rounds)?.plan.need;
        Ok(if last < 1.3 * size { last } else { size.min(last / 3.0) })
    }

    /// The bets on a batch, from its counts and the earlier batches. `left` counts it too.
    pub(super) fn round(&self, rounds: &Rounds, record: &Arc<Record>, left: u64, occasion: Occasion) -> Result<Round> {
        let is_last = occasion.kind == Kind::Last;
        let (problem, pool, tuning, mut direction) =
            (&*self.problem, &self.pool, self.config.tuning, Direction::default());
        let (answers, mut scratch) = (problem.answers.len(), Direction::default());
        let (mut shares, mut slopes) = (vec![0.0; answers * answers], vec![tuning.steepest; answers * answers]);
        let mut error = |pair: Pair| {
            direction.set(problem, problem.goal.margin_of(pair).terms);
            record.contrast(&mut direction).map(|contrast| contrast.error())
        };
        if is_last || left == 2 {
            let mut errors = Vec::new();
            let mut finale = Finale::new(problem, rounds, self.leader(), |pair| errors.push_mut(error(pair)).is_some());
            let is_whole = !errors.contains(&None);
            let errors: Vec<f64> = errors.into_iter().flatten().collect();
            let (reach, is_blind) = (finale.balance(&errors)?, pool.candidates.is_empty());
            let is_sure = is_whole && !is_blind && self.aim.is_none() && reach <= self.sure_margin();
            if is_sure || is_last {
                for (pair, stake) in finale.stakes(&errors) {
                    let place = pair.answer * answers + pair.rival;
                    shares[place] = stake / rounds.reserves[pair.rival].max(1e-280);
                    slopes[place] = (-2.0 * (rounds.private(pair) + stake).clamp(1e-300, 0.5).ln()).sqrt();
                }
                return Ok(Round { record: Arc::clone(record), answers, shares, slopes, is_last: true });
            }
        }
        let (is_blind, floor) = (pool.candidates.is_empty(), pool.least_margin());
        let favour = |answer: usize| {
            let lag = ((pool.means[pool.greedy] - pool.means[answer]).abs() - floor / 2.0).max(0.0);
            if is_blind { 1.0 } else { (-(lag * lag / pool.gap_variances[answer].max(1e-300)).min(600.0)).exp() }
        };
        let reach = occasion.horizon.map_or(0.0, |horizon| horizon.margin);
        let (staked, steepest) = match reach > 0.0 {
            true => (tuning.short_share, tuning.short_steepest),
            false if is_blind || rounds.len() == 0 => (1.0 / left as f64, tuning.steepest),
            false => (tuning.leg_share, tuning.steepest),
        };
        for rival in problem.contenders().filter(|&rival| rounds.reserves[rival] < 1.0) {
            let pairs = problem
                .contenders()
                .filter(|&answer| problem.goal.is_rival(answer, rival))
                .map(|answer| Pair::new(answer, rival));
            let measured: Vec<(Pair, f64)> = pairs.filter_map(|pair| Some((pair, error(pair)?))).collect();
            let favours: f64 = measured.iter().map(|it| favour(it.0.answer)).sum();
            for &(pair, error) in &measured {
                let place = pair.answer * answers + rival;
                shares[place] = staked * (0.05 / measured.len() as f64 + 0.95 * favour(pair.answer) / favours);
                if !is_blind {
                    let margin = pool.margin(pair).max(floor) + pool.error(problem, pair, &mut scratch) / 2.0;
                    slopes[place] = (margin.max(reach) / error).clamp(0.01, steepest);
                } else if reach > 0.0 {
                    slopes[place] = (1.5 * reach / error).min(steepest);
                }
            }
        }
        Ok(Round { record: Arc::clone(record), answers, shares, slopes, is_last: false })
    }
}
