//! From complete batches to evidence, and from evidence to an ending.

use std::sync::Arc;

use super::Experiment;
use super::event::{Ending, Event};
use crate::capacity::MAX_SAMPLES;
use crate::error::{Result, invalid};
use crate::model::{Tails, count_of};
use crate::question::Claim;
use crate::report::{Report, Status, Step};

/// The samples after which values that never vary are taken to stay so.
const PATIENCE: u64 = 10_000;

impl Experiment {
    pub fn status(&self) -> Status {
        match &self.ending {
            Some(Ending::Stopped { .. }) => Status::Stopped,
            Some(Ending::ModelRejected { .. }) => Status::ModelRejected,
            None if self.is_spent() => Status::Budget,
            None => Status::Running,
        }
    }

    /// Whether nothing is out, and no more can be asked for.
    fn is_spent(&self) -> bool {
        self.room() == 0 && self.ledger.is_idle()
    }

    /// Turns each batch into evidence once it, and every batch before it, is complete.
    pub(super) fn advance(&mut self, may_conclude: bool) -> Result<()> {
        while let Some(block) = self.ledger.take_complete(self.room() == 0) {
            self.engine.absorb(&block.samples, block.origin)?;
            self.absorbed += count_of(&block.samples);
            self.trace.extend(Step::of(&mut *self.engine, &self.problem, self.absorbed));
            let check_is_due = self.check.as_mut().map_or(Ok(false), |check| check.add(&self.problem, &block))?;
            if may_conclude {
                // The ε that is certified when the budget ends must have passed the check on all the data.
                self.conclude(check_is_due || self.status() == Status::Budget)?;
            }
        }
        Ok(())
    }

    pub(super) fn conclude(&mut self, check_is_due: bool) -> Result<()> {
        let verdict = self.engine.verdict().cloned();
        if self.ending.is_some() || (verdict.is_none() && !check_is_due) {
            return Ok(());
        }
        if let Some(check) = &self.check {
            if let Some(reason) = check.rejection(&self.problem, &self.setup.features.arms)? {
                return self.apply(Event::End(Ending::ModelRejected { reason }));
            }
            if check.waiting_for(&self.setup.features.arms, !self.is_spent()).is_some() {
                return Ok(());
            }
        }
        let Some(verdict) = verdict else { return Ok(()) };
        let report = Report { status: Status::Stopped, verdict: Some(verdict), ..self.report(false) };
        let certified_eps = Some(report.certified_eps()?).filter(|eps| eps.is_finite());
        let mut others = report.chosen()?;
        self.apply(Event::End(Ending::Stopped { answer: others.remove(0), others, certified_eps }))
    }

    pub fn report(&self, with_trace: bool) -> Report {
        let check_note =
            self.check.as_ref().and_then(|check| check.waiting_for(&self.setup.features.arms, !self.is_spent()));
        let (verdict, fixed_eps, note) = match &self.ending {
            Some(Ending::Stopped { answer, others, certified_eps }) => {
                let chosen = [answer].into_iter().chain(others).map(|row| self.problem.answers_by_row()[row.0]);
                (Some(Claim(chosen.collect())), Some(certified_eps.unwrap_or(f64::INFINITY)), None)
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

    /// Refuses to go on where a loop that nobody watches would never end.
    pub fn check_can_end(&self) -> Result<()> {
        let reason = self.flatness().filter(|_| self.budget == MAX_SAMPLES && self.absorbed > PATIENCE);
        reason.map_or(Ok(()), |reason| Err(invalid!("noise: {reason}")))
    }

    /// Without any spread an unknown σ cannot be bounded, and no amount of data gives a stop.
    fn flatness(&self) -> Option<String> {
        let is_flat = self.problem.noise.tails() == Tails::Unscaled
            && self.absorbed > 2 * self.tallies.len() as u64
            && self.tallies.iter().all(|tally| tally.spread == 0.0);
        is_flat.then(|| "No arm's values vary, so an unknown sigma cannot be bounded; declare Gaussian(sigma), Bounded or Bernoulli.".to_owned())
    }
}
