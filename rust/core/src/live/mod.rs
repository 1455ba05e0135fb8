//! A live experiment: an engine, with a ledger of what is out and a log of all that happened.
//!
//! Every change is an [`Event`]. It is checked, applied and logged by one function, which also replays a saved file.

mod bounded_misfit;
mod event;
mod file;
mod ledger;
mod misfit;
mod model_check;
mod replies;

use std::sync::Arc;

use event::{Ending, Event};
use ledger::Ledger;
use model_check::ModelCheck;
use rand::seq::SliceRandom;
pub use replies::Totals;

use crate::engine::{self, Engine, Origin, Outstanding, Request, size_of};
use crate::error::{Error, Result, require};
use crate::limits::{MAX_ENTRIES, MAX_SAMPLES};
use crate::problem::{Features, Noise, Problem, Sample, Tally};
use crate::random::{Stream, run_seed, stream};
use crate::report::{Report, Status, Step};
use crate::settings::{Settings, check_budget};

/// What is fixed when an experiment begins.
#[derive(Clone, Debug)]
pub struct Setup {
    pub features: Features,
    pub settings: Settings,
    pub model_check: bool,
    pub seed: u64,
    /// The models that the data were used with before this one. Each spent its own δ.
    pub earlier_models: u64,
    /// JSON that is saved for the caller and never read here.
    pub notes: String,
}

#[derive(Clone)]
pub struct Experiment {
    pub setup: Setup,
    problem: Arc<Problem>,
    engine: Box<dyn Engine>,
    check: Option<ModelCheck>,
    ledger: Ledger,
    budget: u64,
    /// Every measurement received.
    tallies: Vec<Tally>,
    received: u64,
    absorbed: u64,
    ending: Option<Ending>,
    log: Vec<Event>,
    trace: Vec<Step>,
}

/// Measurements to take.
#[derive(Clone, Debug)]
pub struct Batch {
    pub id: u64,
    pub requests: Vec<Request>,
}

impl Batch {
    /// An arm for each measurement, shuffled so that a drift in time does not favour any arm.
    pub fn order(&self, seed: u64) -> Result<Vec<i64>> {
        let size = size_of(&self.requests);
        require!(size <= 2 * MAX_ENTRIES as u64, "the batch has {size} measurements, too many to list; use its counts");
        let mut arms: Vec<i64> =
            self.requests.iter().flat_map(|&(arm, count)| std::iter::repeat_n(arm as i64, count as usize)).collect();
        arms.shuffle(&mut stream(run_seed(seed, self.id), Stream::Order));
        Ok(arms)
    }
}

impl Experiment {
    pub fn new(setup: Setup) -> Result<Self> {
        Self::replay(setup, Vec::new(), false)
    }

    /// Only the log's own endings count while it is replayed, so a certificate stands as it was issued.
    fn replay(setup: Setup, log: Vec<Event>, is_new_model: bool) -> Result<Self> {
        let problem = Arc::new(Problem::new(&setup.features, &setup.settings)?);
        let mut engine = engine::start(&problem, &setup.settings, None)?;
        engine.reseed(setup.seed);
        let mut experiment = Self {
            engine,
            check: setup.model_check.then(|| ModelCheck::new(&problem, setup.seed)).flatten(),
            ledger: Ledger::new(problem.arms.len()),
            budget: setup.settings.budget(),
            tallies: vec![Tally::default(); problem.arms.len()],
            received: 0,
            absorbed: 0,
            ending: None,
            log: Vec::with_capacity(log.len()),
            trace: Vec::new(),
            problem,
            setup,
        };
        for event in log {
            crate::interrupt::spend(experiment.problem.arms.work())?;
            if let Event::Ask { size, requests, .. } = &event {
                require!(size.is_none_or(|size| size >= size_of(requests)), "a batch is larger than its size");
                // The proposal only moves the algorithm's own state along; the logged batch is the one that counts.
                if experiment.propose(size.map(|_| size_of(requests))).is_err_and(|error| error == Error::Interrupted) {
                    return Err(Error::Interrupted);
                }
            }
            experiment.apply(event)?;
            experiment.advance(false)?;
        }
        experiment.conclude(is_new_model)?;
        Ok(experiment)
    }

    /// A copy that goes on with all the data under another model of the same arms.
    pub fn with_model(&self, features: Features, noise: Option<Noise>, notes: String) -> Result<Self> {
        let (found, expected) = (features.arms.len(), self.tallies.len());
        require!(
            found == expected,
            "arms has {found} rows, but the experiment has {expected} arms; give the same arms in the same order"
        );
        let settings =
            Settings { noise: noise.unwrap_or_else(|| self.problem.noise.clone()), ..self.setup.settings.clone() };
        let setup = Setup {
            features,
            settings,
            notes,
            earlier_models: self.setup.earlier_models.saturating_add(1),
            ..self.setup.clone()
        };
        Self::replay(setup, self.log.iter().filter(|event| !matches!(event, Event::End(_))).cloned().collect(), true)
    }

    pub fn status(&self) -> Status {
        match &self.ending {
            Some(Ending::Stopped { .. }) => Status::Stopped,
            Some(Ending::ModelRejected { .. }) => Status::ModelRejected,
            None if self.room() == 0 && self.ledger.is_idle() => Status::Budget,
            None => Status::Running,
        }
    }

    /// The measurements that may still be asked for.
    fn room(&self) -> u64 {
        let spent_batches = self.batches() >= self.engine.max_batches()
            && (self.engine.fixed_size().is_some() || self.ledger.unserved() == 0);
        if spent_batches { 0 } else { self.budget.saturating_sub(self.received + self.ledger.waiting) }
    }

    /// The pieces of one planned batch count once, unless the user fixed their size.
    fn batches(&self) -> u64 {
        if self.engine.fixed_size().is_some() { self.ledger.next_id } else { self.ledger.planned_batches }
    }

    /// The open batches, with what each still waits for.
    pub fn pending(&self) -> Vec<Batch> {
        self.ledger.open_batches().map(|(id, requests)| Batch { id, requests: requests.to_vec() }).collect()
    }

    pub fn ask(&mut self, size: Option<u64>) -> Result<Batch> {
        require!(
            size.is_none_or(|size| (1..=MAX_SAMPLES).contains(&size)),
            "size is {}; it must be between 1 and 1e15",
            size.unwrap_or(0)
        );
        require!(
            self.ending.is_none(),
            "the experiment has ended with status {:?}; see result()",
            self.status().text()
        );
        require!(
            self.room() > 0,
            "the budget is all asked for; answer or drop the open batches, or extend max_samples"
        );
        let (event, id) = (self.propose(size)?, self.ledger.next_id);
        let Event::Ask { requests, .. } = &event else { unreachable!("a proposal is an ask") };
        let batch = Batch { id, requests: requests.clone() };
        self.apply(event)?;
        Ok(batch)
    }

    /// The next batch: a piece of the planned batch that is being served, or of a new one.
    fn propose(&mut self, asked: Option<u64>) -> Result<Event> {
        let (room, batch) = (self.room(), self.ledger.next_id);
        require!(room > 0, "the budget is spent");
        let size = asked.or(self.engine.fixed_size()).map(|size| size.min(room));
        if self.ledger.unserved() > 0 {
            let requests = self.ledger.next_piece(size.unwrap_or(self.ledger.unserved().min(room)));
            return Ok(Event::Ask { batch, size: asked, requests, continues: true, plan: None });
        }
        let outstanding = Outstanding { counts: self.ledger.outstanding(), batches: self.batches() };
        let planned_size = match size {
            Some(size) if size >= self.engine.useful_size() => size,
            _ => {
                let unseen = self
                    .check
                    .as_ref()
                    .filter(|_| self.engine.fixed_size().is_none())
                    .map_or(0, |check| check.unseen(outstanding));
                self.engine.wanted(room, outstanding)?.max(unseen.min(room)).max(size.unwrap_or(0))
            }
        };
        let checks = self.check.as_ref().map_or_else(Vec::new, |check| check.pulls(planned_size, outstanding));
        let mut plan = Vec::new();
        if planned_size > size_of(&checks) {
            self.engine.plan(planned_size - size_of(&checks), outstanding, &mut plan)?;
        }
        ledger::merge(&mut plan, &checks);
        Ok(match size.filter(|&size| size < planned_size) {
            Some(size) => Event::Ask {
                batch,
                size: asked,
                requests: ledger::piece(&plan, &[], size),
                continues: false,
                plan: Some(plan),
            },
            None => Event::Ask { batch, size: asked, requests: plan, continues: false, plan: None },
        })
    }

    pub fn tell(&mut self, arms: &[i64], values: &[f64], batch: Option<u64>) -> Result<()> {
        let arms = replies::indexes(&self.setup.features.arms, arms)?;
        self.submit(Event::Tell { batch, arms, values: values.to_vec() })
    }

    pub fn tell_totals(&mut self, totals: Totals, batch: Option<u64>) -> Result<()> {
        self.submit(Event::Totals { batch, totals })
    }

    pub fn drop_arms(&mut self, arms: &[i64], batch: Option<u64>) -> Result<()> {
        self.submit(Event::Drop { batch, arms: replies::indexes(&self.setup.features.arms, arms)? })
    }

    pub fn add_batch(&mut self, arms: &[i64], values: &[f64], fixed_design: bool) -> Result<()> {
        let arms = replies::indexes(&self.setup.features.arms, arms)?;
        self.submit(Event::Add { arms, values: values.to_vec(), fixed_design })
    }

    pub fn extend(&mut self, max_samples: Option<u64>) -> Result<()> {
        self.submit(Event::Extend { max_samples })
    }

    fn submit(&mut self, event: Event) -> Result<()> {
        self.apply(event)?;
        self.advance(true)
    }

    /// Checks an event in full before any of it takes effect.
    fn apply(&mut self, event: Event) -> Result<()> {
        let (table, noise) = (&*self.setup.features.arms, &self.problem.noise);
        let received = match &event {
            Event::Ask { batch, requests, continues, plan, .. } => {
                let committed = size_of(plan.as_ref().unwrap_or(requests)).saturating_add(size_of(requests));
                require!(
                    committed <= 2 * MAX_SAMPLES && self.received + self.ledger.waiting <= MAX_SAMPLES,
                    "the samples pass 1e15"
                );
                self.ledger.serve(*batch, requests, *continues, plan.as_deref())?;
                self.check.iter_mut().for_each(|check| {
                    check.note_asked(if *continues { 0 } else { size_of(plan.as_ref().unwrap_or(requests)) })
                });
                Vec::new()
            }
            Event::Tell { batch, arms, values } => {
                let samples = replies::from_values(table, noise, arms, values)?;
                self.ledger.receive(table, *batch, &samples, false)?;
                samples
            }
            Event::Totals { batch, totals } => {
                let samples = totals.samples(table, noise)?;
                self.ledger.receive(table, *batch, &samples, totals.hides_spread(noise))?;
                samples
            }
            Event::Drop { batch, arms } => {
                self.ledger.cancel(table, *batch, &replies::counted(table, arms)?)?;
                Vec::new()
            }
            Event::Add { arms, values, fixed_design } => {
                let samples = replies::from_values(table, noise, arms, values)?;
                self.ledger.add(&samples, if *fixed_design { Origin::FixedDesign } else { Origin::Adaptive });
                samples
            }
            Event::Extend { max_samples } => {
                let budget = max_samples.unwrap_or(MAX_SAMPLES);
                check_budget(budget)?;
                require!(
                    budget >= self.budget,
                    "max_samples is {budget}; it is the new total, so it cannot be below the present {}",
                    self.budget
                );
                self.budget = budget;
                Vec::new()
            }
            Event::End(ending) => {
                require!(self.ending.is_none(), "the experiment ends twice");
                if let Ending::Stopped { answer, certified_eps } = ending {
                    require!(
                        *answer < self.problem.answer_of_row.len() && certified_eps.is_none_or(|eps| eps >= 0.0),
                        "the stop is malformed"
                    );
                }
                self.ending = Some(ending.clone());
                Vec::new()
            }
        };
        for Sample { arm, tally } in received {
            self.tallies[arm].add(tally);
            self.received += tally.count;
        }
        self.log.push(event);
        Ok(())
    }

    /// Turns each batch into evidence once it, and every batch before it, is complete.
    fn advance(&mut self, may_conclude: bool) -> Result<()> {
        while let Some(block) = self.ledger.take_complete(self.room() == 0) {
            self.engine.absorb(&block.samples, block.origin)?;
            self.absorbed += block.samples.iter().map(|sample| sample.tally.count).sum::<u64>();
            self.trace.extend(Step::of(&mut *self.engine, &self.problem, self.absorbed));
            let check_is_due = self.check.as_mut().is_some_and(|check| check.add(&block.samples, block.readings));
            if may_conclude {
                // The ε that is certified when the budget ends must have passed the check on all the data.
                self.conclude(check_is_due || self.status() == Status::Budget)?;
            }
        }
        Ok(())
    }

    fn conclude(&mut self, check_is_due: bool) -> Result<()> {
        let verdict = self.engine.verdict();
        if self.ending.is_some() || (verdict.is_none() && !check_is_due) {
            return Ok(());
        }
        if let Some(check) = &self.check {
            if let Some(reason) = check.rejection(&self.problem, &self.setup.features.arms)? {
                return self.apply(Event::End(Ending::ModelRejected { reason }));
            }
            if check.waiting_for(&self.setup.features.arms).is_some() {
                return Ok(());
            }
        }
        let Some(verdict) = verdict else { return Ok(()) };
        let report = Report { status: Status::Stopped, verdict: Some(verdict), ..self.report(false) };
        let certified_eps = Some(report.certified_eps()?).filter(|eps| eps.is_finite());
        self.apply(Event::End(Ending::Stopped { answer: report.answer()?, certified_eps }))
    }

    pub fn report(&self, with_trace: bool) -> Report {
        let check_note = self.check.as_ref().and_then(|check| check.waiting_for(&self.setup.features.arms));
        let (verdict, fixed_eps, note) = match &self.ending {
            Some(Ending::Stopped { answer, certified_eps }) => {
                (Some(self.problem.answer_of_row[*answer]), Some(certified_eps.unwrap_or(f64::INFINITY)), None)
            }
            Some(Ending::ModelRejected { reason }) => (None, Some(f64::INFINITY), Some(reason.clone())),
            None => (
                None,
                check_note.is_some().then_some(f64::INFINITY),
                self.ledger.delay().or(check_note).or_else(|| self.flatness()),
            ),
        };
        Report {
            status: self.status(),
            tallies: self.tallies.clone(),
            batches: self.batches(),
            seed: self.setup.seed,
            correct: None,
            note,
            trace: with_trace.then(|| self.trace.clone()),
            problem: Arc::clone(&self.problem),
            engine: self.engine.clone(),
            verdict,
            fixed_eps,
        }
    }

    /// Without any spread an unknown σ cannot be bounded, and no amount of data gives a stop.
    pub fn flatness(&self) -> Option<String> {
        let is_flat = self.problem.noise.lacks_sigma()
            && self.absorbed > 2 * self.tallies.len() as u64
            && self.tallies.iter().all(|tally| tally.spread == 0.0);
        is_flat.then(|| "No arm's values vary, so an unknown sigma cannot be bounded; declare Gaussian(sigma), Bounded or Bernoulli.".to_owned())
    }
}
