//! Batched: the arms of a batch are fixed before its values are seen, so one e-value per comparison suffices,
//! and the price of the proof does not grow with K or d. docs/guarantee.md has the proof.

mod finale;
mod findings;
mod forecast;
mod guide;
mod horizon;
mod plan;
mod planner;
mod pool;
mod rationed;
mod reserve;
mod tuning;

use std::sync::Arc;

use super::{Engine, Findings};
use crate::capacity::MAX_SAMPLES;
use crate::design::top_up;
use crate::error::{Result, require};
use crate::evidence::betting::{Book, Direction, OpenClaim, Record, Rounds, Stakes};
use crate::model::{Origin, Outstanding, Request, Sample, count_of, merge, size_of};
use crate::question::{Claim, Pair, Problem};
use crate::random::generic_weight;
use horizon::Aim;
pub use horizon::Survey;
use plan::Plan;
use planner::{Caution, Planner, least_size, waits};
use pool::Pool;
use rationed::{Ending, least_ending};
use reserve::{Kind, Occasion, Reserve};
use serde::{Deserialize, Serialize};
use tuning::Tuning;

/// One of the scout's pulls in this many goes to an arm that was measured least, so that a misfit shows.
const PROBING_PERIOD: u64 = 8;
/// Open claims of former candidates are dropped once they hold this many open comparisons in all.
const SPARE_COMPARISONS: usize = 20_000;
/// So many comparisons of a claim are enough to plan by.
const WATCHED: usize = 200;
const WATCHED_PER_DIMENSION: usize = 20;
/// The test for few batches keeps a table of all pairs of answers.
const MAX_RATIONED_ANSWERS: usize = 600;
const FEW_BATCHES: u64 = 8;
/// It gives no certified ε under a multiplicative goal, so the usual bets then keep this share of δ.
const BOOK_SHARE: f64 = 0.1;
/// A batch is at least this share of the evidence so far, which keeps the number of records logarithmic.
const LEAST_GROWTH: f64 = 0.003;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BatchedConfig {
    pub(super) max_batches: Option<u64>,
    pub(super) batch_size: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) first_batch: Option<u64>,
    #[serde(default, skip_serializing)]
    tuning: Tuning,
}

impl BatchedConfig {
    pub(super) fn check(&self) -> Result<()> {
        for (name, value) in
            [("max_batches", self.max_batches), ("batch_size", self.batch_size), ("first_batch", self.first_batch)]
        {
            require!(value.is_none_or(|value| (1..=MAX_SAMPLES).contains(&value)), "{name} must be between 1 and 1e15");
        }
        require!(self.first_batch.is_none() || self.batch_size.is_none(), "first_batch cannot be set with batch_size");
        Ok(())
    }
}

/// After how many samples the scout was let go, and whether that was because its own test had stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dismissal {
    pub samples: u64,
    has_stopped: bool,
}

#[derive(Clone)]
pub struct Batched {
    problem: Arc<Problem>,
    config: BatchedConfig,
    budget: Option<u64>,
    book: Book,
    /// The test for few batches, if it is the one in use.
    rounds: Option<Rounds>,
    /// The user's batches that have become records.
    batches: u64,
    absorbed: u64,
    last_size: u64,
    reserve: Reserve,
    pool: Pool,
    /// Those of the pool's candidates first, in its order.
    claims: Vec<OpenClaim>,
    planner: Planner,
    /// A second planner, for what the stakes rest on. It keeps no design, so they follow from the data alone.
    surveyor: Option<Planner>,
    /// Kept until the data change.
    plan: Option<(Caution, Arc<Plan>)>,
    ending: Option<Arc<Ending>>,
    aim: Option<Aim>,
    verdict: Option<Claim>,
    /// Batched under the guide's formula. It plans until its own test stops, the formula is doubted, or its share of a
    /// budget is spent.
    scout: Option<Box<Batched>>,
    /// If this is known beforehand, the scout only waits for it.
    pub dismissal: Option<Dismissal>,
    /// While a log is replayed, the claims need not follow every batch.
    is_hurried: bool,
    /// A claim that a log shows to be settled. Neither it nor the candidates after it need be scored again.
    logged_stop: Option<Claim>,
    /// Those of a log that is replayed, in order. They hold until the problem changes.
    pub logged_surveys: Vec<Survey>,
}

/// The test for few batches, if it applies.
fn new_rounds(problem: &Arc<Problem>) -> Option<Rounds> {
    let risk = problem.delta * if problem.goal.is_multiplicative() { 1.0 - BOOK_SHARE } else { 1.0 };
    let applies =
        problem.question.is_best() && problem.goal.eps() > 0.0 && problem.answers.len() <= MAX_RATIONED_ANSWERS;
    applies.then(|| Rounds::new(problem, risk))
}

impl Batched {
    pub fn new(problem: &Arc<Problem>, config: &BatchedConfig, budget: Option<u64>) -> Result<Self> {
        config.check()?;
        let scouting = BatchedConfig { max_batches: None, batch_size: None, first_batch: None, ..*config };

        let mut engine = Self {
            config: *config,
            budget,
            rounds: new_rounds(problem).filter(|_| config.max_batches.is_some() && config.batch_size.is_none()),
            ending: None,
            aim: None,
            book: Book::new(problem),
            batches: 0,
            absorbed: 0,
            last_size: 0,
            reserve: Reserve::new(config.tuning),
            pool: Pool::new(problem),
            claims: Vec::new(),
            planner: Planner::new(problem, config.tuning)?,
            surveyor: None,
            plan: None,
            verdict: None,
            scout: problem.formula().map(|formula| Self::new(formula, &scouting, None).map(Box::new)).transpose()?,
            dismissal: None,
            is_hurried: false,
            logged_stop: None,
            logged_surveys: Vec::new(),
            problem: Arc::clone(problem),
        };
        engine.review()?;
        let is_sized =
            budget.or(config.batch_size).or(config.first_batch).is_some() || engine.planner.opening.need.is_finite();
        require!(
            config.max_batches != Some(1) || is_sized,
            "max_batches=1 needs batch_size or max_samples, unless an additive eps above 0 and the noise fix the size"
        );
        Ok(engine)
    }

    /// Plans a lone batch now, so that the copies of a study or of a rehearsal share the plan.
    pub fn plan_lone_batch(&mut self) -> Result<()> {
        let is_lone = self.config.max_batches == Some(1) && self.verdict.is_none();
        self.rounds.clone().filter(|_| is_lone).map_or(Ok(()), |rounds| self.ending(&rounds).map(drop))
    }

    /// How many plans in a row may start from the designs of those before. Few batches differ too much to gain by it.
    pub fn plans_remembered(&self) -> u64 {
        if self.config.max_batches.is_some_and(|most| most <= FEW_BATCHES) || self.rounds.is_some() { 1 } else { 4 }
    }

    /// How many of a log's `plans` a replay may hurry past. The test for few batches keeps no claim between them either.
    pub fn plans_forgotten(&self, plans: u64) -> u64 {
        if self.rounds.is_some() { u64::MAX } else { plans - plans % self.plans_remembered() }
    }

    /// Makes the plans from here on independent of those so far.
    pub fn forget_plans(&mut self) {
        self.planner.forget();
        (self.plan, self.ending) = (None, None);
        self.claims.truncate(self.pool.candidates.len());
        self.scout.iter_mut().for_each(|scout| scout.forget_plans());
    }

    /// Leaves the claims and the verdict out of date for as long as it is set, unless the stakes rest on them.
    /// `stop` is what the log has stopped on so far.
    pub fn hurry(&mut self, is_hurried: bool, stop: Option<Claim>) -> Result<()> {
        if !std::mem::replace(&mut self.is_hurried, is_hurried) || is_hurried {
            return Ok(());
        }
        self.logged_stop = stop;
        self.review()
    }

    pub fn set_budget(&mut self, budget: Option<u64>) -> Result<()> {
        self.budget = budget;
        self.review()
    }

    /// Goes on with the bets of `earlier`, whose answers are the first of this one's, on the same batches.
    pub fn take_bets_of(&mut self, earlier: &Self) -> Result<()> {
        let has_new_answers = self.problem.answers.len() > earlier.problem.answers.len();
        (self.book, self.reserve) = (earlier.book.moved_to(&self.problem, has_new_answers), earlier.reserve.clone());
        if has_new_answers {
            self.reserve.left = 1.0;
        }
        require!(
            earlier.rounds.is_none() || self.problem.answers.len() <= MAX_RATIONED_ANSWERS,
            "options: with few batches, their number cannot grow past {MAX_RATIONED_ANSWERS}"
        );
        self.rounds =
            earlier.rounds.as_ref().map(|rounds| rounds.moved_to(&self.problem, has_new_answers)).transpose()?;
        self.claims.clear();
        self.review()
    }

    /// Goes on with fewer arms or answers. The bets stand.
    pub fn narrow_to(&mut self, problem: &Arc<Problem>) -> Result<()> {
        (self.planner, self.book) = (Planner::new(problem, self.config.tuning)?, self.book.moved_to(problem, false));
        self.rounds = self.rounds.as_ref().map(|rounds| rounds.moved_to(problem, false)).transpose()?;
        (self.problem, self.claims, self.scout, self.surveyor) = (Arc::clone(problem), Vec::new(), None, None);
        (self.logged_stop, self.logged_surveys) = (None, Vec::new());
        self.pool.revise(problem)?;
        self.review()
    }

    /// The scout, unless the batches are too few to spend this one on it.
    fn scout(&mut self, outstanding: Outstanding) -> Option<&mut Self> {
        let spare = if self.pool.candidates.is_empty() { 1 } else { 2 };
        let has_time = self.batches_left(outstanding).is_none_or(|left| left > spare);
        self.scout.as_deref_mut().filter(|_| has_time)
    }

    /// The smallest batch for a plan. With a mean for each arm it need only cover those still in play.
    fn least_for(&self, plan: &Plan) -> u64 {
        let (problem, all) = (&self.problem, least_size(&self.problem) * self.problem.noise.least_count());
        let in_play = (3 * plan.support(problem).count() as u64).div_ceil(2) * self.problem.noise.least_count();
        (if problem.is_exact { all } else { in_play.max(self.pool.total / 20).min(all) }).max(self.least_step())
    }

    fn plan_for(&mut self, caution: Caution) -> Result<Arc<Plan>> {
        if let Some((_, plan)) = self.plan.as_ref().filter(|(kept, _)| *kept == caution) {
            return Ok(Arc::clone(plan));
        }
        let claims = self.aim.as_ref().map_or(&self.claims[..], |aim| std::slice::from_ref(&aim.claim));
        let plan = self.planner.plan(&self.problem, &self.pool, claims, &self.reserve, caution)?;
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
            need if need.is_finite() || self.budget.is_some() => need.min(room as f64),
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

    /// Independent answers need samples side by side, and a last batch must serve all, so neither can leave any out.
    fn updated(&self, mut open_claim: OpenClaim, book: &Book) -> Result<OpenClaim> {
        let (problem, pool, mut direction) = (&*self.problem, &self.pool, Direction::default());
        let follows_all = problem.answers.is_diagonal() || self.config.max_batches.is_some();
        let count = if follows_all { usize::MAX } else { WATCHED + WATCHED_PER_DIMENSION * problem.dimension() };
        open_claim.update(book, count, |pair| -pool.margin(pair) / pool.error(problem, pair, &mut direction))?;
        Ok(open_claim)
    }

    /// Brings the candidates' claims up to date and to the front.
    fn update_claims(&mut self) -> Result<()> {
        if let Some(rounds) = &self.rounds {
            // A sure ending may fall to an answer that the pooled data do not favour.
            let mut winners: Vec<usize> =
                self.problem.contenders().filter(|&it| rounds.open_pairs(it).next().is_none()).collect();
            winners.sort_by(|&left, &right| {
                self.pool.margin(Pair::new(right, left)).total_cmp(&self.pool.margin(Pair::new(left, right)))
            });
            let candidates = self.pool.candidates.iter().map(|it| it.answer);
            self.claims = candidates.chain(winners).map(|answer| rounds.open(answer)).collect();
            return Ok(());
        }
        let mut former = std::mem::take(&mut self.claims);
        let kept = |it: &OpenClaim| self.pool.candidates.iter().any(|candidate| candidate.claim == it.claim);
        let mut room = SPARE_COMPARISONS;
        former.retain(|it| kept(it) || room.checked_sub(it.open.len() + 1).map(|left| room = left).is_some());
        for candidate in &self.pool.candidates {
            if self.logged_stop.as_ref() == Some(&candidate.claim) {
                self.claims.push(OpenClaim::of(candidate.claim.clone(), std::iter::empty()));
                return Ok(());
            }
            let kept = former.iter().position(|open_claim| open_claim.claim == candidate.claim);
            let open_claim = match (kept, self.claims.last().or(former.first())) {
                (Some(at), _) => former.remove(at),
                (None, Some(other)) => other.handed_to(candidate.claim.clone(), &self.problem),
                (None, None) => OpenClaim::new(candidate.claim.clone()),
            };
            self.claims.push(self.updated(open_claim, &self.book)?);
        }
        self.claims.append(&mut former);
        Ok(())
    }

    fn bet(&mut self, samples: &[Sample], occasion: Occasion) -> Result<()> {
        // The test is chosen before any value that is evidence: a budget that ends within a few batches gets theirs.
        let plates = self.room().map(|room| room.div_ceil(occasion.size).max(1));
        if self.book.records.is_empty()
            && self.rounds.is_none()
            && occasion.horizon.is_some()
            && plates <= Some(FEW_BATCHES)
        {
            self.rounds = new_rounds(&self.problem);
        }
        let (problem, mut stakes) = (&*self.problem, self.reserve.stake(&self.problem, &self.pool, occasion));
        if self.rounds.is_some() {
            let share = f64::from(self.book.records.is_empty() && problem.goal.is_multiplicative()) * BOOK_SHARE;
            stakes = Stakes { everyone: share * problem.equal_stake(), shared: 0.0, ..stakes };
        }
        let record = self.book.add(Record::new(problem, samples, &self.pool.guesses, stakes)?);
        if let Some((aimed, mut rounds)) = self.aimed_rounds().zip(self.rounds.take()) {
            let allowed = self.config.max_batches.map(|most| most.saturating_sub(self.batches) + 1);
            let left = allowed.or(plates).unwrap_or(FEW_BATCHES);
            let round = self.round(&aimed, &record, left, occasion)?;
            rounds.add(Arc::new(round))?;
            self.rounds = Some(rounds);
        }
        Ok(())
    }

    /// Works out all that follows from the bets and the pool.
    fn review(&mut self) -> Result<()> {
        (self.plan, self.ending) = (None, None);
        if self.is_hurried && self.recall_aim()? {
            (self.claims, self.verdict) = (Vec::new(), None);
            return Ok(());
        }
        self.update_claims()?;
        self.take_aim()?;
        let (problem, pool) = (&self.problem, &self.pool);
        let mut settled = self.claims.iter().filter(|it| it.open.is_empty() && pool.has_defined_goal());
        self.verdict = problem
            .foregone_claim()
            .or_else(|| settled.find(|it| waits(problem, pool, &it.claim).is_none()).map(|it| it.claim.clone()));
        Ok(())
    }
}

impl Engine for Batched {
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64> {
        let (done, left, tuning) = (self.pool.total as f64, self.batches_left(outstanding), self.config.tuning);
        if let Some(size) = self.config.first_batch.filter(|_| outstanding.batches == 0) {
            return Ok(size.min(room));
        }
        if let Some((rounds, left)) = self.aimed_rounds().zip(left).filter(|_| self.config.batch_size.is_none()) {
            let least = least_size(&self.problem) * self.problem.noise.least_count();
            return Ok((self.ration(&rounds, left, room)? as u64).max(least).min(room));
        }
        let scouted = self.scout(outstanding).map(|scout| scout.wanted(room, outstanding)).transpose()?;
        let plan = if scouted.is_some() { Arc::clone(&self.planner.opening) } else { self.plan_for(Caution::Hopeful)? };
        let least = scouted.unwrap_or_else(|| self.least_for(&plan));
        if let Some(size) = self.config.batch_size {
            return Ok((size * least.div_ceil(size).min(left.unwrap_or(u64::MAX))).min(room));
        }
        let mut size =
            if scouted.is_some() { 0.0 } else { (tuning.share_of_need * plan.need).min(tuning.most_growth * done) };
        if self.problem.noise.least_count() > 1 && scouted.is_none() {
            // A batch that is studentised by a few values is biased by skew, and many such would add that up.
            size = size.max(plan.need.min(tuning.studentised_growth * done));
        }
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
        let (problem, asked) = (Arc::clone(&self.problem), self.pool.total + outstanding.counts.iter().sum::<u64>());
        let committed = |pool: &Pool| -> Vec<u64> {
            pool.tallies
                .iter()
                .enumerate()
                .map(|(arm, it)| it.count + outstanding.counts.get(arm).unwrap_or(&0))
                .collect()
        };
        if let Some(scout) = self.scout(outstanding) {
            let probes =
                if asked == 0 { 0 } else { (asked + size) / PROBING_PERIOD - asked / PROBING_PERIOD }.min(size - 1);
            scout.plan(size - probes, outstanding, batch)?;
            let weights: Vec<f64> =
                (0..problem.arms.len()).map(|arm| f64::from(problem.contends[arm]) * generic_weight(arm)).collect();
            merge(batch, &top_up(&weights, &committed(&self.pool), probes));
            return Ok(());
        }
        let left = self.batches_left(outstanding).filter(|_| self.config.batch_size.is_none());
        let plan = match self.aimed_rounds().zip(left.or(self.room().map(|room| room.div_ceil(size)))) {
            None => self.plan_for(caution)?,
            Some((rounds, left)) => {
                let is_last = left == 1 || self.room().is_some_and(|room| asked - self.pool.total + size >= room);
                let is_near_end = is_last || (left == 2 && !self.pool.candidates.is_empty() && self.aim.is_none());
                let may_end = is_near_end && size >= least_ending(&problem);
                match may_end.then(|| self.ending(&rounds)).transpose()? {
                    Some(ending) if size >= size_of(&ending.requests) => {
                        *batch = ending.enlarged(size);
                        return Ok(());
                    }
                    Some(ending) if is_last => Arc::clone(&ending.plan),
                    None if is_last => self.shaped_ending(&rounds, false)?.plan,
                    _ => self.leg(&rounds)?,
                }
            }
        };
        // Welch's statistic has the degrees of freedom of its thinner arm, so one that is measured at all gets several.
        let ample =
            if self.aim.is_some() { self.config.tuning.short_count } else { self.config.tuning.studentised_count }
                as u64;
        let is_studentised = problem.noise.least_count() > 1 && !self.pool.candidates.is_empty();
        let affordable = || size / (2 * plan.support(&problem).count() as u64).max(1);
        let each = problem.noise.least_count().max(if is_studentised { ample.min(affordable()) } else { 0 });
        let is_small = problem.has_levels && problem.answers.is_diagonal() && size >= 2 * each;
        *batch = if is_small && size < each * plan.support(&problem).count() as u64 {
            plan.round_small(&problem, size, each, &committed(&self.pool), asked)
        } else {
            plan.round(&problem, size, each, if self.pool.total == 0 { outstanding.counts } else { &[] })?
        };
        Ok(())
    }

    fn absorb(&mut self, samples: &[Sample], origin: Origin) -> Result<()> {
        let (size, terms) = (count_of(samples), Findings::terms(self));
        if origin == Origin::Asked {
            self.batches += terms.batches_in(size);
        }
        if size == 0 {
            return Ok(());
        }
        if origin.is_planned() {
            debug_assert!(
                self.pool.total == self.absorbed,
                "stakes must be fixed before the batch's values are pooled"
            );
            let is_last = self.batches >= terms.max_batches || self.room().is_some_and(|room| size >= room);
            let kind = match origin {
                _ if is_last => Kind::Last,
                Origin::FixedDesign if self.book.records.is_empty() && self.config.max_batches.is_none() => Kind::Table,
                Origin::Asked if self.scout.is_some() => Kind::Scouting,
                _ => Kind::Ordinary,
            };
            self.bet(samples, Occasion { size, kind, horizon: self.horizon() })?;
        }
        (self.absorbed, self.last_size) = (self.absorbed + size, size);
        self.pool.level(&self.problem, [samples])?;
        self.pool.revise(&self.problem)?;
        let (samples_done, done) = (self.pool.total, self.pool.total as f64);
        let is_late = self.room().is_some_and(|room| done >= self.config.tuning.scout_share * (done + room as f64));
        if let (Some(scout), None) = (&mut self.scout, self.dismissal) {
            scout.absorb(samples, origin)?;
            let has_stopped = scout.verdict.is_some();
            let is_over = has_stopped || self.pool.guide.is_doubted || is_late;
            self.dismissal = is_over.then_some(Dismissal { samples: samples_done, has_stopped });
        }
        self.scout.take_if(|_| self.dismissal.is_some_and(|it| it.samples <= samples_done));
        self.review()
    }

    fn verdict(&self) -> Option<&Claim> {
        self.verdict.as_ref()
    }
}
