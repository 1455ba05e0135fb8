//! From complete batches to evidence, and from evidence to an ending.

use std::sync::Arc;

use super::Experiment;
use super::event::{Ending, Event};
use crate::error::Result;
use crate::report::{Report, Status, Step};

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
            self.absorbed += block.samples.iter().map(|sample| sample.tally.count).sum::<u64>();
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
        let verdict = self.engine.verdict();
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
        self.apply(Event::End(Ending::Stopped { answer: report.answer()?, certified_eps }))
    }

    pub fn report(&self, with_trace: bool) -> Report {
        let check_note =
            self.check.as_ref().and_then(|check| check.waiting_for(&self.setup.features.arms, !self.is_spent()));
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
