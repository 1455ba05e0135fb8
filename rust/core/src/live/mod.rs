//! A live experiment: an engine, with a ledger of what is out and a log of all that happened.
//!
//! Every change is an [`Event`]. It is checked, applied and logged by one function, which also replays a saved file.

mod asking;
mod concluding;
mod event;
mod file;
mod ledger;
mod replies;

use std::sync::Arc;

use crate::algorithm::{AnyEngine, Settings, check_budget};
use crate::capacity::MAX_SAMPLES;
use crate::error::{Error, Result, require};
use crate::evidence::checks::ModelCheck;
use crate::model::{Features, Origin, Sample, Tally, size_of};
use crate::noise::NoiseConfig;
use crate::question::Problem;
use crate::report::Step;
pub use asking::Batch;
use event::{Ending, Event};
use ledger::Ledger;
pub use replies::Totals;
use replies::{arm_indexes, counted, from_values};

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
    engine: AnyEngine,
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

impl Experiment {
    pub fn new(setup: Setup) -> Result<Self> {
        Self::replay(setup, Vec::new(), false)
    }

    /// Only the log's own endings count while it is replayed, so a certificate stands as it was issued.
    fn replay(setup: Setup, log: Vec<Event>, is_new_model: bool) -> Result<Self> {
        let problem = Arc::new(setup.settings.problem(&setup.features)?);
        let engine = AnyEngine::start(&problem, &setup.settings, None)?.seeded(setup.seed);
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
    pub fn with_model(&self, features: Features, noise: Option<NoiseConfig>, notes: String) -> Result<Self> {
        let (found, expected) = (features.arms.len(), self.tallies.len());
        require!(
            found == expected,
            "arms has {found} rows, but the experiment has {expected} arms; give the same arms in the same order"
        );
        let settings = Settings {
            noise: noise.unwrap_or_else(|| self.setup.settings.noise.clone()),
            ..self.setup.settings.clone()
        };
        let setup = Setup {
            features,
            settings,
            notes,
            earlier_models: self.setup.earlier_models.saturating_add(1),
            ..self.setup.clone()
        };
        Self::replay(setup, self.log.iter().filter(|event| !matches!(event, Event::End(_))).cloned().collect(), true)
    }

    pub fn tell(&mut self, arms: &[i64], values: &[f64], batch: Option<u64>) -> Result<()> {
        let arms = arm_indexes(&self.setup.features.arms, arms)?;
        self.submit(Event::Tell { batch, arms, values: values.to_vec() })
    }

    pub fn tell_totals(&mut self, totals: Totals, batch: Option<u64>) -> Result<()> {
        self.submit(Event::Totals { batch, totals })
    }

    pub fn drop_arms(&mut self, arms: &[i64], batch: Option<u64>) -> Result<()> {
        self.submit(Event::Drop { batch, arms: arm_indexes(&self.setup.features.arms, arms)? })
    }

    pub fn add_batch(&mut self, arms: &[i64], values: &[f64], fixed_design: bool) -> Result<()> {
        let arms = arm_indexes(&self.setup.features.arms, arms)?;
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
        let (table, noise) = (&*self.setup.features.arms, &*self.problem.noise);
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
                let samples = from_values(table, noise, arms, values)?;
                self.ledger.receive(table, *batch, &samples, false)?;
                samples
            }
            Event::Totals { batch, totals } => {
                let samples = totals.samples(table, noise, &self.tallies)?;
                self.ledger.receive(table, *batch, &samples, totals.sums_of_squares.is_none())?;
                samples
            }
            Event::Drop { batch, arms } => {
                self.ledger.cancel(table, *batch, &counted(table, arms)?)?;
                Vec::new()
            }
            Event::Add { arms, values, fixed_design } => {
                let samples = from_values(table, noise, arms, values)?;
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
                if let Ending::Stopped { answer, others, certified_eps } = ending {
                    require!(
                        others.iter().chain([answer]).all(|row| row.0 < self.problem.answers_by_row().len())
                            && certified_eps.is_none_or(|eps| eps >= 0.0),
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
}
