//! Batched: the arms of a batch are fixed before its values are seen, so one e-value per comparison suffices,
//! and the price of the proof does not grow with K or d. docs/guarantee.md has the proof.

mod plan;
mod planner;
pub mod pool;
pub mod stakes;

use std::sync::Arc;

use super::sequential::Recommend;
use super::{Details, Engine, Origin, Outstanding, Request, Standing, batches_in};
use crate::capacity::MAX_SAMPLES;
use crate::error::{Result, require};
use crate::evidence::betting::book::{Book, OpenClaim};
use crate::evidence::betting::record::Record;
use crate::evidence::inversion::Pick;
use crate::evidence::threshold::ThresholdName;
use crate::model::{Sample, Tally};
use crate::question::Problem;
use crate::settings::Settings;
use plan::Plan;
use planner::{Caution, Planner, least_size};
use pool::Pool;
use serde::{Deserialize, Serialize};
use stakes::Reserve;

/// A full trace has the stakes of the pairs among this many answers.
const TRACED_ANSWERS: usize = 32;
/// Open claims of former candidates are dropped once they hold this many open comparisons in all.
const SPARE_COMPARISONS: usize = 20_000;
/// A batch takes this share of the samples that seem to be needed, and at most this share of those so far.
const SHARE_OF_NEED: f64 = 0.3;
const MOST_GROWTH: f64 = 0.5;
/// A batch is at least this share of the evidence so far, which keeps the number of records logarithmic.
const LEAST_GROWTH: f64 = 0.003;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    max_batches: Option<u64>,
    batch_size: Option<u64>,
}

#[derive(Clone)]
pub struct Batched {
    problem: Arc<Problem>,
    options: Config,
    has_budget: bool,
    records: Vec<Arc<Record>>,
    /// The user's batches that have become records.
    batches: u64,
    reserve: Reserve,
    pool: Pool,
    /// Those of the pool's candidates first, in its order.
    claims: Vec<OpenClaim>,
    planner: Planner,
    /// Kept until the data change.
    plan: Option<(Caution, Arc<Plan>)>,
}

impl Batched {
    pub fn new(problem: &Arc<Problem>, options: &Config, settings: &Settings) -> Result<Self> {
        require!(
            settings.threshold == ThresholdName::Auto,
            "threshold cannot be set for Batched, which has its own test"
        );
        require!(settings.recommend == Recommend::InstantaneousFurthest, "recommend cannot be set for Batched");
        for (name, value) in [("max_batches", options.max_batches), ("batch_size", options.batch_size)] {
            require!(value.is_none_or(|value| (1..=MAX_SAMPLES).contains(&value)), "{name} must be between 1 and 1e15");
        }
        let mut engine = Self {
            options: *options,
            has_budget: settings.max_samples.is_some(),
            records: Vec::new(),
            batches: 0,
            reserve: Reserve { left: 1.0, played: 0 },
            pool: Pool::new(problem),
            claims: Vec::new(),
            planner: Planner::new(problem)?,
            plan: None,
            problem: Arc::clone(problem),
        };
        let is_sized =
            engine.has_budget || options.batch_size.is_some() || engine.plan_for(Caution::Last)?.need.is_finite();
        require!(
            options.max_batches != Some(1) || is_sized,
            "max_batches=1 needs batch_size or max_samples, unless an additive eps above 0 and the noise fix the size"
        );
        Ok(engine)
    }

    fn book(&self) -> Book<'_> {
        Book { problem: &self.problem, records: &self.records }
    }

    fn plan_for(&mut self, caution: Caution) -> Result<Arc<Plan>> {
        if let Some((_, plan)) = self.plan.as_ref().filter(|(kept, _)| *kept == caution) {
            return Ok(Arc::clone(plan));
        }
        let plan = self.planner.plan(&self.problem, &self.pool, &self.claims, self.reserve.left, caution)?;
        self.plan = Some((caution, Arc::clone(&plan)));
        Ok(plan)
    }

    fn least_step(&self) -> u64 {
        (LEAST_GROWTH * self.reserve.played as f64) as u64
    }

    fn batches_left(&self, outstanding: Outstanding) -> Option<u64> {
        self.options.max_batches.map(|most| most.saturating_sub(outstanding.batches).max(1))
    }

    /// The size that makes the best of `left` batches: equal steps, on a log scale, to where a last batch would end.
    fn rationed_size(&mut self, left: u64, room: u64) -> Result<f64> {
        let done = self.pool.total.max(least_size(&self.problem)) as f64;
        let need = match self.plan_for(if left == 1 { Caution::Last } else { Caution::Wary })?.need {
            need if need.is_finite() || self.has_budget => need.min(room as f64),
            _ => done * 1e3,
        };
        if left == 1 {
            return Ok(need);
        }
        // The last batch is dear, so with three or more the aim is to finish before it.
        let (end, steps) =
            (done + need, (left as f64 - 1.0).max(if self.pool.candidates.is_empty() { 2.0 } else { 1.3 }));
        Ok(done * (end / done).powf(1.0 / steps) - done)
    }

    /// Brings the candidates' claims up to date and to the front.
    fn review(&mut self) -> Result<()> {
        let mut former = std::mem::take(&mut self.claims);
        let kept = |it: &OpenClaim| self.pool.candidates.iter().any(|candidate| candidate.answer == it.answer);
        let mut room = SPARE_COMPARISONS;
        former.retain(|it| kept(it) || room.checked_sub(it.open.len() + 1).map(|left| room = left).is_some());
        for candidate in &self.pool.candidates {
            let open_claim = match former.iter().position(|open_claim| open_claim.answer == candidate.answer) {
                Some(at) => {
                    let mut open_claim = former.remove(at);
                    self.book().update(&mut open_claim).map(|()| open_claim)
                }
                None => self.book().open(candidate.answer),
            };
            self.claims.push(open_claim?);
        }
        self.claims.append(&mut former);
        Ok(())
    }
}

impl Engine for Batched {
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64> {
        let done = self.pool.total as f64;
        let least = least_size(&self.problem).max(self.least_step());
        let left = self.batches_left(outstanding);
        if let Some(size) = self.options.batch_size {
            return Ok((size * least.div_ceil(size).min(left.unwrap_or(u64::MAX))).min(room));
        }
        let need = self.plan_for(Caution::Hopeful)?.need;
        let mut size = (SHARE_OF_NEED * need).min(MOST_GROWTH * done);
        if let Some(left) = left {
            size = size.max(self.rationed_size(left, room)?);
        }
        Ok((size as u64).max(least).min(room))
    }

    fn useful_size(&self) -> u64 {
        (4 * least_size(&self.problem)).max(32).max(self.least_step())
    }

    fn fixed_size(&self) -> Option<u64> {
        self.options.batch_size
    }

    fn max_batches(&self) -> u64 {
        self.options.max_batches.unwrap_or(u64::MAX)
    }

    fn plan(&mut self, size: u64, outstanding: Outstanding, batch: &mut Vec<Request>) -> Result<()> {
        let caution = match self.batches_left(outstanding) {
            Some(1) => Caution::Last,
            Some(_) if size > 2 * self.pool.total => Caution::Wary,
            _ => Caution::Hopeful,
        };
        let earlier = if self.pool.total == 0 { outstanding.counts } else { &[] };
        *batch = self.plan_for(caution)?.round(&self.problem, size, earlier)?;
        Ok(())
    }

    fn absorb(&mut self, samples: &[Sample], origin: Origin) -> Result<()> {
        let size: u64 = samples.iter().map(|sample| sample.tally.count).sum();
        if origin == Origin::Asked {
            self.batches += batches_in(size, self.options.batch_size);
        }
        if size == 0 {
            return Ok(());
        }
        if origin != Origin::Adaptive {
            let stakes = self.reserve.stake(&self.problem, &self.pool, size, self.batches >= self.max_batches());
            self.records.push(Arc::new(Record::new(&self.problem, samples, &self.pool, stakes)?));
        }
        self.plan = None;
        self.pool.add(&self.problem, samples)?;
        self.review()
    }

    fn tallies(&self) -> &[Tally] {
        &self.pool.tallies
    }

    fn verdict(&self) -> Option<usize> {
        if self.problem.answers.len() == 1 {
            return Some(0);
        }
        let finished = self.claims.iter().find(|open_claim| open_claim.open.is_empty())?;
        (!self.problem.goal.is_undefined_at(self.pool.means[self.pool.greedy])).then_some(finished.answer)
    }

    fn standing(&self) -> Option<Standing> {
        let standing = |(candidate, open_claim): (&pool::Candidate, &OpenClaim)| {
            let (rival, evidence) = open_claim.weakest().unwrap_or((candidate.rival, -self.problem.delta.ln()));
            Standing { leader: open_claim.answer, rival, evidence }
        };
        let standings = self.pool.candidates.iter().zip(&self.claims).map(standing);
        standings.reduce(|best, other| if other.evidence > best.evidence { other } else { best })
    }

    fn boundary(&mut self) -> f64 {
        -self.problem.delta.ln()
    }

    fn test(&self) -> (&'static str, bool) {
        ("e-value", true)
    }

    fn needs_unique_best(&self) -> bool {
        self.problem.goal.eps == 0.0 && self.options.max_batches.is_none()
    }

    fn certified_eps(&self, pick: Pick) -> Result<f64> {
        if self.records.is_empty() || self.problem.goal.is_undefined_at(self.pool.means[self.pool.greedy]) {
            return Ok(f64::INFINITY);
        }
        self.book().certified_eps(pick)
    }

    fn limits(&self, means: &[f64]) -> Result<Vec<(f64, f64)>> {
        self.book().limits(means)
    }

    /// What was fixed before the last batch, and then what is guessed for the next.
    fn details(&self) -> Details {
        let stakes = &self.records.last().map(|record| record.stakes.clone()).unwrap_or_default();
        let answers = &self.problem.answer_of_row[..self.problem.answer_of_row.len().min(TRACED_ANSWERS)];
        vec![
            (
                "stakes",
                answers.iter().flat_map(|&answer| answers.iter().map(move |&rival| stakes.of(answer, rival))).collect(),
            ),
            ("focus", vec![stakes.focus.floor, stakes.focus.knee]),
            ("next_precisions", self.pool.precisions.to_vec()),
            ("next_centres", self.pool.centres.to_vec()),
        ]
    }

    fn forecast(&self) -> Result<Option<f64>> {
        if self.pool.candidates.is_empty() || self.verdict().is_some() {
            return Ok(None);
        }
        let plan =
            self.planner.clone().plan(&self.problem, &self.pool, &self.claims, self.reserve.left, Caution::Neutral)?;
        Ok(plan.need.is_finite().then_some(plan.need))
    }
}
