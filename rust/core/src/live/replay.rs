//! An experiment rebuilt from its setup and its log, through the code that handled it live.

use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::event::Event;
use super::items::Cells;
use super::ledger::Ledger;
use super::{Experiment, Setup};
use crate::algorithm::AnyEngine;
use crate::engine::Batched;
use crate::error::{Error, Result, require};
use crate::evidence::checks::{Landings, ModelCheck};
use crate::interrupt;
use crate::model::{Tally, size_of};
use crate::report::Attempts;

/// (samples, certified ε), whenever the samples have grown by an eighth.
pub type Progress = Vec<(u64, f64)>;

type Watch<'a> = &'a mut dyn FnMut(&Experiment) -> Result<()>;

impl Experiment {
    /// Only the log's own endings count while it is replayed, so a certificate stands as it was issued.
    pub(super) fn replay(setup: Setup, log: Vec<Event>, checkpoint: Option<Checkpoint>) -> Result<Self> {
        Self::replay_watched(setup, log, checkpoint, None)
    }

    /// The experiment after the first `mark` events, and how it got there.
    pub fn as_it_was(&self, mark: usize) -> Result<(Self, Progress)> {
        let (mut progress, mut next) = (Vec::new(), 1);
        let then = Self::replay_watched(
            self.setup.clone(),
            self.log.iter().take(mark).cloned().collect(),
            None,
            Some(&mut |it: &Self| {
                if it.received >= next && it.ending.is_none() && (it.absorbed >= next || it.race().is_some()) {
                    progress.push((it.received, it.report(false)?.certified_eps()?));
                    next = it.received + 1 + it.received / 8;
                }
                Ok(())
            }),
        )?;
        Ok((then, progress))
    }

    /// Unless it is watched, it hurries over the early batches, and leaves gaps in the trace.
    pub(super) fn replay_watched(
        setup: Setup,
        log: Vec<Event>,
        mut checkpoint: Option<Checkpoint>,
        mut watch: Option<Watch>,
    ) -> Result<Self> {
        let problem = Arc::new(setup.settings.problem(&setup.features, true)?);
        let corrections =
            log.iter().flat_map(|event| if let Event::Correct(values) = event { &values[..] } else { &[] });
        let last_correction = log.iter().rposition(|event| matches!(event, Event::Correct(_)));
        let mut experiment = Self {
            features: setup.features.clone(),
            settings: setup.settings.clone(),
            attempts: Attempts { earlier_models: setup.earlier_models, retirements: 0, additions: 0 },
            retired: Vec::new(),
            is_pristine: true,
            engine: AnyEngine::start(&problem, &setup.settings, None)?.seeded(setup.seed),
            check: setup.model_check.then(|| ModelCheck::new(&problem, setup.seed)).flatten(),
            landings: Landings::default(),
            ledger: Ledger::new(problem.arms.len()),
            cells: Cells::default(),
            budget: setup.settings.budget(),
            extensions: 0,
            tallies: vec![Tally::default(); problem.arms.len()],
            received: 0,
            history: Vec::new(),
            absorbed: 0,
            guiding: 0,
            ending: None,
            log: Vec::with_capacity(log.len()),
            checkpoint: None,
            owners: Vec::new(),
            corrections: corrections.copied().collect(),
            trace: Vec::new(),
            has_whole_trace: true,
            is_stale: false,
            earlier_notes: None,
            problem,
            setup,
        };
        if let AnyEngine::Batched(engine) = &mut experiment.engine {
            take_notes(engine, &log, last_correction);
        }
        let plans =
            log.iter().filter(|it| matches!(it, Event::Ask { continues: false, .. } | Event::AskShares { .. })).count()
                as u64;
        // Whatever takes an ending back also starts the plans anew.
        let last_ending = log.iter().rposition(|event| matches!(event, Event::End(_)));
        checkpoint.take_if(|it| !(1..=log.len()).contains(&it.events));
        let mut events = log.into_iter();
        while let Some(event) = events.next() {
            let number = experiment.mark();
            let is_forgotten = match &experiment.engine {
                AnyEngine::Sequential(_) => checkpoint.is_some(),
                AnyEngine::Race(_) => true,
                AnyEngine::Batched(engine) => {
                    experiment.ledger.planned_batches < engine.plans_forgotten(plans) || last_ending >= Some(number)
                }
            };
            interrupt::spend(experiment.problem.arms.work())?;
            experiment.hurry(is_forgotten && watch.is_none())?;
            if let Event::Ask { size: Some(size), requests, .. } = &event {
                require!(*size >= size_of(requests), "a batch is larger than its size");
            }
            // A proposal only moves the algorithm's own state along; the logged batch is the one that counts.
            let proposal = match &event {
                _ if is_forgotten => None,
                Event::Ask { size, requests, .. } => experiment.propose(size.map(|_| size_of(requests))).err(),
                Event::AskShares { least_share, .. } => experiment.propose_shares(*least_share).err(),
                _ => None,
            };
            proposal.filter(|error| *error == Error::Interrupted).map_or(Ok(()), Err)?;
            experiment.apply(event)?;
            match checkpoint.take_if(|it| it.events == experiment.mark()) {
                Some(it) if experiment.fits(&it) => experiment.resume(it)?,
                Some(_) => {
                    return Self::replay(experiment.setup, experiment.log.into_iter().chain(events).collect(), None);
                }
                None => experiment.checkpoint_if_due()?,
            }
            experiment.ending.take_if(|_| last_correction.is_some_and(|at| at >= experiment.log.len()));
            experiment.advance(false)?;
            watch.iter_mut().try_for_each(|watch| watch(&experiment))?;
        }
        experiment.hurry(false)?;
        experiment.conclude(false)?;
        Ok(experiment)
    }

    fn hurry(&mut self, is_hurried: bool) -> Result<()> {
        let stop = self.stopped_claim();
        match &mut self.engine {
            AnyEngine::Batched(engine) => engine.hurry(is_hurried, stop)?,
            AnyEngine::Sequential(engine) => engine.only_counts = is_hurried,
            AnyEngine::Race(_) => return Ok(()),
        }
        self.has_whole_trace &= !is_hurried;
        Ok(())
    }
}

/// Hands over what the log has noted to spare a replay work. A note is void once the data or the problem change.
fn take_notes(engine: &mut Batched, log: &[Event], last_correction: Option<usize>) {
    let is_change = |event: &&Event| matches!(event, Event::AddOptions { .. } | Event::Model { .. } | Event::Restart);
    for (number, event) in log.iter().take_while(|event| !is_change(event)).enumerate() {
        match *event {
            Event::Scouted(dismissal) if last_correction.is_none() => _ = engine.dismissal.get_or_insert(dismissal),
            Event::Surveyed(survey) if last_correction < Some(number) => engine.logged_surveys.push(survey),
            _ => {}
        }
    }
}
