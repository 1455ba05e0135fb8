//! From complete batches to evidence, and from evidence to an ending.

use super::Experiment;
use super::event::{Ending, Event};
use crate::algorithm::AnyEngine;
use crate::capacity::MAX_SAMPLES;
use crate::error::{Result, invalid, require};
use crate::evidence::checks::Look;
use crate::model::{Observations, Origin, Tails, count_of};
use crate::question::Claim;
use crate::report::{Report, Status, Step};

/// The samples after which a loop that nobody watches gives up on values that never vary, or on an arm that never
/// comes, and after which it gives up on what may be a tie.
const PATIENCE: u64 = 10_000;
const LONG_PATIENCE: u64 = 10_000_000;

const ADVICE: &str = "If a value was mistyped, mend it with correct(). Otherwise go on with with_model().";
const NOT_POSITIVE: &str = "A multiplicative eps needs the best mean to be positive, and";

impl Experiment {
    pub fn status(&self) -> Status {
        match &self.ending {
            Some(Ending::Stopped { .. }) => Status::Stopped,
            Some(Ending::ModelRejected { .. }) => Status::ModelRejected,
            None if self.is_spent() => Status::Budget,
            None => Status::Running,
        }
    }

    /// What the logged stop named.
    pub(super) fn stopped_claim(&self) -> Option<Claim> {
        let Some(Ending::Stopped { answer, others, .. }) = &self.ending else { return None };
        Some(Claim(answer.iter().chain(others).map(|row| self.problem.answers_by_row()[row.0]).collect()))
    }

    /// Whether nothing is out, and no more can be asked for.
    fn is_spent(&self) -> bool {
        (self.room() == 0 || self.race().is_some_and(|race| race.is_exhausted())) && self.ledger.is_idle()
    }

    /// Turns each batch into evidence once it, and every batch before it, is complete.
    pub(super) fn advance(&mut self, may_conclude: bool) -> Result<()> {
        // A race uses each score as soon as those before it are in.
        if let AnyEngine::Race(race) = &mut self.engine
            && !matches!(self.log.last(), Some(Event::Ask { .. }))
        {
            race.review()?;
            if may_conclude {
                self.conclude(false)?;
            }
        }
        while let Some(batch) = self.ledger.take_complete(self.room() == 0) {
            let (before, check_is_due) = (self.absorbed, self.inspect(&batch)?);
            self.absorb(batch)?;
            if may_conclude {
                if let AnyEngine::Batched(engine) = &self.engine
                    && let Some(dismissal) =
                        engine.dismissal.filter(|it| before < it.samples && it.samples <= self.absorbed)
                {
                    self.apply(Event::Scouted(dismissal))?;
                }
                if let AnyEngine::Batched(engine) = &self.engine
                    && let Some(survey) = engine.survey()
                {
                    self.apply(Event::Surveyed(survey))?;
                }
                // The ε that is certified when the budget ends must have passed the check on all the data.
                self.conclude(check_is_due || self.status() == Status::Budget)?;
                let has_doubled = self.absorbed.leading_zeros() < before.leading_zeros();
                if has_doubled
                    && self.ending.is_none()
                    && self.problem.goal.is_multiplicative()
                    && self.snapshot().is_plainly_undefined()?
                {
                    let reason = format!(
                        "{NOT_POSITIVE} it is plainly not. Use an additive eps, or negate the values and set minimize."
                    );
                    self.apply(Event::End(Ending::ModelRejected { reason }))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn absorb(&mut self, batch: Observations) -> Result<()> {
        self.engine.absorb(&batch.samples, batch.origin)?;
        self.absorbed += count_of(&batch.samples);
        if batch.origin == Origin::Adaptive && matches!(self.engine, AnyEngine::Batched(_)) {
            self.guiding += count_of(&batch.samples);
        }
        self.trace.extend(Step::of(&mut *self.engine, &self.problem, self.absorbed));
        self.history.push(batch);
        Ok(())
    }

    /// Shows a batch to the checks; returns whether it is time to test the model.
    pub(super) fn inspect(&mut self, batch: &Observations) -> Result<bool> {
        if self.setup.model_check && batch.origin == Origin::Asked && self.race().is_none() {
            self.landings.add(batch, &self.problem.is_offered);
        }
        self.check.as_mut().map_or(Ok(false), |check| check.add(&self.problem, batch))
    }

    pub(super) fn conclude(&mut self, check_is_due: bool) -> Result<()> {
        let (verdict, table) = (self.engine.verdict().cloned(), &self.features.arms);
        if self.ending.is_some() || (verdict.is_none() && !check_is_due) {
            return Ok(());
        }
        if let Some(reason) = self.landings.breach(table).filter(|_| verdict.is_some()) {
            return self.apply(Event::End(Ending::ModelRejected { reason }));
        }
        if let Some(check) = &self.check {
            let otherwise = if self.is_spent() { Look::Budget(self.extensions) } else { Look::Routine };
            if let Some(fault) =
                check.rejection(&self.problem, table, verdict.as_ref().map_or(otherwise, |_| Look::Stop))?
            {
                return self.apply(Event::End(Ending::ModelRejected { reason: format!("{fault} {ADVICE}") }));
            }
            if check.waiting_for(table, !self.is_spent()).is_some() {
                return Ok(());
            }
        }
        let Some(verdict) = verdict else { return Ok(()) };
        let report = Report { status: Status::Stopped, verdict: Some(verdict), ..self.snapshot() };
        let certified_eps = Some(report.certified_eps()?).filter(|eps| eps.is_finite());
        let mut chosen = report.chosen()?.into_iter();
        self.apply(Event::End(Ending::Stopped { answer: chosen.next(), others: chosen.collect(), certified_eps }))
    }

    /// A report of the data alone.
    fn snapshot(&self) -> Report {
        Report {
            tallies: self.tallies.clone(),
            later: self.ledger.held(),
            attempts: self.attempts,
            ..Report::new(&self.problem, self.engine.clone(), self.status(), self.batches(), self.setup.seed)
        }
    }

    pub fn report(&self, with_trace: bool) -> Result<Report> {
        if with_trace && !self.has_whole_trace {
            return Self::replay_watched(self.setup.clone(), self.log.clone(), None, Some(&mut |_| Ok(())))?
                .report(true);
        }
        let (mut report, table) =
            (Report { trace: with_trace.then(|| self.trace.clone()), ..self.snapshot() }, &self.features.arms);
        match &self.ending {
            Some(Ending::Stopped { certified_eps, .. }) => {
                (report.verdict, report.fixed_eps) =
                    (self.stopped_claim(), Some(certified_eps.unwrap_or(f64::INFINITY)));
                report.note = self.problem.noise.remark(&report.estimates()?.tallies).map(str::to_owned);
            }
            Some(Ending::ModelRejected { reason }) => {
                (report.fixed_eps, report.note) = (Some(f64::INFINITY), Some(reason.clone()))
            }
            None => {
                let waiting = self.check.as_ref().and_then(|check| check.waiting_for(table, !self.is_spent()));
                let obstacle = self.landings.breach(table).or_else(|| self.flatness());
                report.fixed_eps = (waiting.is_some() || obstacle.is_some()).then_some(f64::INFINITY);
                let obstacle =
                    obstacle.or(report.seems_undefined()?.then(|| format!("{NOT_POSITIVE} so far it is not.")));
                report.is_held = obstacle.is_some() || self.engine.verdict().is_some();
                let guiding = (self.guiding > 0).then(|| format!(
                    "The {} added measurements only guide, and are not evidence; if their counts were fixed before their \
                     values were seen, add them with fixed_design=True.",
                    self.guiding
                ));
                let notes = [
                    obstacle,
                    self.ledger.delay().filter(|_| self.race().is_none()),
                    waiting,
                    self.engine.note(table),
                    guiding,
                ];
                report.note = notes.into_iter().flatten().reduce(|notes, note| notes + " " + &note);
            }
        }
        Ok(report)
    }

    /// Refuses to go on where a loop that nobody watches would never end.
    pub fn check_can_end(&self) -> Result<()> {
        if self.budget < MAX_SAMPLES || self.ending.is_some() || self.absorbed <= PATIENCE {
            return Ok(());
        }
        self.flatness().map_or(Ok(()), |reason| Err(invalid!("noise: {reason}")))?;
        if self.absorbed > LONG_PATIENCE {
            let lead = format!("no stop after {} samples; to go on, give max_samples.", self.absorbed);
            require!(
                !self.engine.terms().needs_unique_best,
                "eps: {lead} At eps = 0 a tie for best never ends, so give eps > 0"
            );
            require!(!self.snapshot().seems_undefined()?, "optimality: {lead} {NOT_POSITIVE} so far it is not");
        }
        Ok(())
    }

    /// Without any spread an unknown σ cannot be bounded, and no amount of data gives a stop.
    fn flatness(&self) -> Option<String> {
        let is_flat = |arm: usize| self.tallies[arm].spread == 0.0 && self.tallies[arm].count > 2;
        if self.problem.noise.tails() != Tails::Unscaled
            || self.race().is_some()
            || self.absorbed <= 2 * self.tallies.len() as u64
        {
            return None;
        }
        let advice = "so an unknown sigma cannot be bounded; declare Gaussian(sigma), Bounded or Bernoulli.";
        if self.tallies.iter().all(|tally| tally.spread == 0.0) {
            return Some(format!("No arm's values vary, {advice}"));
        }
        let weakest = self.engine.leading().filter(|_| !self.problem.is_exact)?.weakest;
        let [(leader, _), (rival, _)] = self.problem.goal.margin_of(weakest).terms;
        let labels = [leader, rival].map(|arm| self.features.arms.label(arm));
        (is_flat(leader) && is_flat(rival))
            .then(|| format!("The values of arms {} and {} never vary, {advice}", labels[0], labels[1]))
    }
}
