//! A live experiment: an engine, with a ledger of what is out and a log of all that happened.
//!
//! Every change is an [`Event`]. It is checked, applied and logged by one function, which also replays a saved file.

mod asking;
mod changing;
#[cfg(test)]
mod check_tests;
mod checkpoint;
mod concluding;
mod event;
mod file;
mod items;
mod ledger;
mod measurements;
mod own_rule;
mod rehearsal;
mod replay;
mod replies;
mod telling;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use asking::Batch;
pub use measurements::Measurement;
pub use own_rule::OwnAsk;
pub use replay::Progress;
pub use replies::Totals;
pub use telling::Sheet;

use crate::algorithm::{AnyEngine, Settings, check_budget};
use crate::capacity::MAX_SAMPLES;
use crate::error::{Result, require};
use crate::evidence::checks::{Landings, ModelCheck};
use crate::model::{Features, Observations, Origin, Tally, size_of};
use crate::question::Problem;
use crate::report::{Attempts, Step};
use checkpoint::Checkpoint;
use event::{Ending, Event, Place, Retired};
use items::Cells;
use ledger::Ledger;
use replies::{Reply, counted, from_values, slots_of};

/// What is fixed when an experiment begins.
#[derive(Clone, Debug)]
pub struct Setup {
    pub features: Features,
    pub settings: Settings,
    pub model_check: bool,
    pub seed: u64,
    /// The models that the data were used with before the log began. Only format version 1 has any.
    pub earlier_models: u64,
    /// JSON that is saved for the caller and never read here. It describes the present features.
    pub notes: String,
}

#[derive(Clone)]
pub struct Experiment {
    pub setup: Setup,
    /// Those of the setup, as the log has changed them.
    pub features: Features,
    pub settings: Settings,
    pub attempts: Attempts,
    retired: Vec<Retired>,
    /// Whether nothing has been changed since the first batch that is evidence.
    is_pristine: bool,
    problem: Arc<Problem>,
    engine: AnyEngine,
    check: Option<ModelCheck>,
    landings: Landings,
    ledger: Ledger,
    cells: Cells,
    budget: u64,
    extensions: i32,
    /// Every measurement received.
    tallies: Vec<Tally>,
    received: u64,
    /// The complete batches, and their measurements in all and that only guide.
    history: Vec<Observations>,
    absorbed: u64,
    guiding: u64,
    ending: Option<Ending>,
    log: Vec<Event>,
    checkpoint: Option<Checkpoint>,
    /// The batch that each (event, arm) of a reply went to, in that order.
    owners: Vec<((usize, usize), u64)>,
    corrections: BTreeMap<Place, f64>,
    trace: Vec<Step>,
    has_whole_trace: bool,
    /// Whether a change was taken back, so that all but the log is out of date.
    is_stale: bool,
    /// The notes as they were at a length of the log, for a change of them to be taken back.
    earlier_notes: Option<(usize, String)>,
}

impl Experiment {
    pub fn new(setup: Setup) -> Result<Self> {
        let mut experiment = Self::replay(setup, Vec::new(), None)?;
        if let AnyEngine::Batched(engine) = &mut experiment.engine {
            engine.plan_lone_batch()?;
        }
        Ok(experiment)
    }

    /// The length of the log, to which [`Self::undo`] can return.
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Takes back all that came after `mark`. It returns at once, and leaves the work to [`Self::mend`].
    pub fn undo(&mut self, mark: usize) {
        self.log.truncate(mark);
        self.is_stale = true;
        if let Some((_, notes)) = self.earlier_notes.take_if(|(length, _)| *length >= mark) {
            self.setup.notes = notes;
        }
    }

    /// Must come before any use that may follow a failed change.
    pub fn mend(&mut self) -> Result<()> {
        if self.is_stale {
            *self = Self::replay(self.setup.clone(), self.log.clone(), self.checkpoint.clone())?;
        }
        Ok(())
    }

    pub fn extend(&mut self, max_samples: Option<u64>) -> Result<()> {
        self.submit([Event::Extend { max_samples }])
    }

    /// Applies all of the events or none.
    fn submit(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let mark = self.mark();
        let result = events.into_iter().try_for_each(|event| self.apply(event).and_then(|()| self.advance(true)));
        if result.is_err() && self.mark() > mark {
            self.undo(mark);
        }
        result
    }

    /// The values of event `number`, as corrected.
    fn corrected<'a>(&self, number: usize, values: &'a [f64]) -> Cow<'a, [f64]> {
        let mut values = Cow::Borrowed(values);
        for (&(_, at), &value) in self.corrections.range((number, 0)..(number, values.len())) {
            values.to_mut()[at] = value;
        }
        values
    }

    /// Checks an event in full before any of it takes effect. Those of changing.rs are applied to a copy.
    fn apply(&mut self, event: Event) -> Result<()> {
        let (table, noise, number) = (&*self.features.arms, &*self.problem.noise, self.log.len());
        let origin = |is_fixed: bool| if is_fixed { Origin::FixedDesign } else { Origin::Adaptive };
        let values = match &event {
            Event::Tell { values, .. } | Event::Add { values, .. } => self.corrected(number, values),
            _ => Cow::Borrowed(&[][..]),
        };
        let mut reply = match &event {
            Event::Tell { arms, .. } | Event::Add { arms, .. } => from_values(table, noise, arms, &values)?,
            Event::Totals { totals, .. } | Event::AddTotals { totals, .. } => {
                totals.reply(table, noise, &self.tallies)?
            }
            _ => Reply::default(),
        };
        let added = reply.samples.iter().fold(self.received, |sum, it| sum.saturating_add(it.tally.count));
        require!(added <= 4 * MAX_SAMPLES, "the samples pass 1e15");
        self.check_cells(&event)?;
        let has_slots = self.race().is_none();
        match &event {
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
            }
            Event::AskShares { batch, shares, .. } => self.ledger.serve_shares(*batch, shares)?,
            Event::Tell { batch, .. } | Event::Totals { batch, .. } => {
                if let Event::Tell { arms, slots, .. } = &event
                    && has_slots
                {
                    reply.slots = slots_of(arms, slots)?;
                }
                let owners = self.ledger.receive(table, *batch, &reply)?;
                self.owners.extend(reply.samples.iter().map(|it| (number, it.arm)).zip(owners));
            }
            Event::Drop { batch, arms, slots } => {
                let slots = if has_slots { slots_of(arms, slots)? } else { Vec::new() };
                self.ledger.cancel(table, *batch, &counted(table, arms)?, &slots)?
            }
            Event::Add { fixed_design, .. } | Event::AddTotals { fixed_design, .. } => {
                self.ledger.add(&reply, origin(*fixed_design))
            }
            // The replay has read these beforehand.
            Event::Correct(_) | Event::Scouted(_) | Event::Surveyed(_) => {}
            Event::Retire(retired) => self.narrow(*retired)?,
            Event::AddOptions { features, noise } => self.widen(features, noise)?,
            Event::Model { features, noise, exact_model } => self.remodel(features, noise, *exact_model)?,
            Event::Restart => self.restart()?,
            Event::Extend { max_samples } => {
                let budget = max_samples.unwrap_or(MAX_SAMPLES);
                check_budget(budget)?;
                require!(
                    budget >= self.budget,
                    "max_samples is {budget}; it is the new total, so it cannot be below the present {}",
                    self.budget
                );
                (self.budget, self.extensions) = (budget, self.extensions.saturating_add(1));
                self.settings.max_samples = *max_samples;
                if let AnyEngine::Batched(engine) = &mut self.engine {
                    engine.set_budget(*max_samples)?;
                }
            }
            Event::End(ending) => {
                require!(self.ending.is_none(), "the experiment ends twice");
                if let Ending::Stopped { answer, others, certified_eps } = ending {
                    let is_known = others.iter().chain(answer).all(|row| row.0 < self.problem.answers_by_row().len());
                    require!(is_known && certified_eps.is_none_or(|eps| eps >= 0.0), "the stop is malformed");
                }
                self.ending = Some(ending.clone());
            }
        }
        reply.samples.iter().for_each(|sample| self.tallies[sample.arm].add(sample.tally));
        self.received = added;
        self.apply_cells(&event, &values);
        // Batched forgets its warm starts now and then, so that a load need make only the last few plans again.
        let is_new_plan = matches!(event, Event::Ask { continues: false, .. } | Event::AskShares { .. });
        if let AnyEngine::Batched(engine) = &mut self.engine
            && is_new_plan
            && self.ledger.planned_batches.is_multiple_of(engine.plans_remembered())
        {
            engine.forget_plans();
        }
        self.log.push(event);
        Ok(())
    }
}
