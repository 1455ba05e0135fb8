//! Batched: the arms of a batch are fixed before its values are seen, so one e-value per comparison suffices,
//! and the price of the proof does not grow with K or d. docs/guarantee.md has the proof.

mod plan;
mod planner;
mod pool;
mod reserve;
mod tuning;

use std::sync::Arc;

use super::{Details, Engine, Findings, Standing, Terms, Traced};
use crate::capacity::MAX_SAMPLES;
use crate::error::{Result, require};
use crate::evidence::betting::{Book, OpenClaim, Record};
use crate::evidence::inversion::Pick;
use crate::model::{Origin, Outstanding, Request, Sample, Tally, count_of};
use crate::question::{Claim, Pair, Problem};
use plan::Plan;
use planner::{Caution, Planner, least_size};
use pool::Pool;
use reserve::Reserve;
use serde::{Deserialize, Serialize};
use tuning::Tuning;

/// A full trace has the stakes of the pairs among this many answers.
const TRACED_ANSWERS: usize = 32;
/// Open claims of former candidates are dropped once they hold this many open comparisons in all.
const SPARE_COMPARISONS: usize = 20_000;
/// A batch is at least this share of the evidence so far, which keeps the number of records logarithmic.
const LEAST_GROWTH: f64 = 0.003;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BatchedConfig {
    max_batches: Option<u64>,
    batch_size: Option<u64>,
    #[serde(default, skip_serializing)]
    tuning: Tuning,
}

#[derive(Clone)]
pub struct Batched {
    problem: Arc<Problem>,
    config: BatchedConfig,
    has_budget: bool,
    book: Book,
    /// The user's batches that have become records.
    batches: u64,
    absorbed: u64,
    reserve: Reserve,
    pool: Pool,
    /// Those of the pool's candidates first, in its order.
    claims: Vec<OpenClaim>,
    planner: Planner,
    /// Kept until the data change.
    plan: Option<(Caution, Arc<Plan>)>,
}

impl Batched {
    pub fn new(problem: &Arc<Problem>, config: &BatchedConfig, has_budget: bool) -> Result<Self> {
        for (name, value) in [("max_batches", config.max_batches), ("batch_size", config.batch_size)] {
            require!(value.is_none_or(|value| (1..=MAX_SAMPLES).contains(&value)), "{name} must be between 1 and 1e15");
        }
        let mut engine = Self {
            config: *config,
            has_budget,
            book: Book::new(problem),
            batches: 0,
            absorbed: 0,
            reserve: Reserve::new(config.tuning),
            pool: Pool::new(problem),
            claims: Vec::new(),
            planner: Planner::new(problem, config.tuning)?,
            plan: None,
            problem: Arc::clone(problem),
        };
        if problem.answers.len() == 1 {
            engine.claims.push(engine.book.open(Claim(vec![0]))?);
        }
        let is_sized =
            engine.has_budget || config.batch_size.is_some() || engine.plan_for(Caution::Last)?.need.is_finite();
        require!(
            config.max_batches != Some(1) || is_sized,
            "max_batches=1 needs batch_size or max_samples, unless an additive eps above 0 and the noise fix the size"
        );
        Ok(engine)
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
        self.config.max_batches.map(|most| most.saturating_sub(outstanding.batches).max(1))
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
        let kept = |it: &OpenClaim| self.pool.candidates.iter().any(|candidate| candidate.claim == it.claim);
        let mut room = SPARE_COMPARISONS;
        former.retain(|it| kept(it) || room.checked_sub(it.open.len() + 1).map(|left| room = left).is_some());
        for candidate in &self.pool.candidates {
            let open_claim = match former.iter().position(|open_claim| open_claim.claim == candidate.claim) {
                Some(at) => {
                    let mut open_claim = former.remove(at);
                    self.book.update(&mut open_claim).map(|()| open_claim)
                }
                None => self.book.open(candidate.claim.clone()),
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
        if let Some(size) = self.config.batch_size {
            return Ok((size * least.div_ceil(size).min(left.unwrap_or(u64::MAX))).min(room));
        }
        let need = self.plan_for(Caution::Hopeful)?.need;
        let mut size = (self.config.tuning.share_of_need * need).min(self.config.tuning.most_growth * done);
        if let Some(left) = left {
            size = size.max(self.rationed_size(left, room)?);
        }
        Ok((size as u64).max(least).min(room))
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
        let (size, terms) = (count_of(samples), self.terms());
        if origin == Origin::Asked {
            self.batches += terms.batches_in(size);
        }
        if size == 0 {
            return Ok(());
        }
        if origin != Origin::Adaptive {
            debug_assert!(
                self.pool.total == self.absorbed,
                "stakes must be fixed before the batch's values are pooled"
            );
            let stakes = self.reserve.stake(&self.problem, &self.pool, size, self.batches >= terms.max_batches);
            self.book.add(Record::new(&self.problem, samples, &self.pool.guesses, stakes)?);
        }
        (self.plan, self.absorbed) = (None, self.absorbed + size);
        self.pool.add(&self.problem, samples)?;
        self.review()
    }

    fn verdict(&self) -> Option<&Claim> {
        let finished = self.claims.iter().find(|it| it.open.is_empty())?;
        (self.problem.answers.len() == 1 || self.pool.has_defined_goal()).then_some(&finished.claim)
    }
}

impl Findings for Batched {
    fn terms(&self) -> Terms {
        Terms {
            test: "e-value",
            is_proved: true,
            needs_unique_best: self.problem.goal.eps() == 0.0 && self.config.max_batches.is_none(),
            useful_size: (4 * least_size(&self.problem)).max(32).max(self.least_step()),
            fixed_size: self.config.batch_size,
            max_batches: self.config.max_batches.unwrap_or(u64::MAX),
        }
    }

    fn tallies(&self) -> &[Tally] {
        &self.pool.tallies
    }

    fn leading(&self) -> Option<(Claim, Standing)> {
        let standings = self.pool.candidates.iter().zip(&self.claims).map(|(candidate, open_claim)| {
            let settled = (Pair { answer: candidate.answer, rival: candidate.rival }, -self.problem.delta.ln());
            let (Pair { answer, rival }, evidence) = open_claim.weakest().unwrap_or(settled);
            (&candidate.claim, Standing { leader: answer, rival, evidence })
        });
        let (claim, standing) =
            standings.reduce(|best, other| if other.1.evidence > best.1.evidence { other } else { best })?;
        Some((claim.clone(), standing))
    }

    fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        if self.book.records.is_empty() || !self.pool.has_defined_goal() {
            return Ok(f64::INFINITY);
        }
        self.book.certified_eps(pick)
    }

    fn limits(&self, means: &[f64]) -> Result<Vec<(f64, f64)>> {
        self.book.limits(means)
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

impl Traced for Batched {
    fn boundary(&mut self) -> f64 {
        -self.problem.delta.ln()
    }

    /// What was fixed before the last batch, and then what is guessed for the next.
    fn details(&self) -> Details {
        let stakes = &self.book.records.last().map(|record| record.stakes.clone()).unwrap_or_default();
        let answers = &self.problem.answers_by_row()[..self.problem.answers_by_row().len().min(TRACED_ANSWERS)];
        vec![
            (
                "stakes",
                answers
                    .iter()
                    .flat_map(|&answer| answers.iter().map(move |&rival| stakes.of(Pair { answer, rival })))
                    .collect(),
            ),
            ("focus", vec![stakes.focus.floor, stakes.focus.knee]),
            ("next_precisions", self.pool.guesses.precisions.to_vec()),
            ("next_centres", self.pool.guesses.centres.to_vec()),
        ]
    }
}
