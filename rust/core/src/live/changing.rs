//! Second thoughts: fewer options, more of them, or another model. docs/guarantee.md says what each costs in risk.

use std::sync::Arc;

use super::Experiment;
use super::event::{Ending, Event, Retired};
use super::replies::refusal;
use crate::algorithm::{AnyEngine, Settings};
use crate::engine::Batched;
use crate::error::{Result, invalid, require};
use crate::evidence::checks::{Landings, ModelCheck};
use crate::evidence::threshold::ThresholdName;
use crate::model::{Features, Origin, Row, Tally, Total};
use crate::noise::NoiseConfig;
use crate::question::Problem;
use crate::random::run_seed;

impl Experiment {
    /// A copy that goes on after `event`. `notes` describe its features.
    fn after(&self, event: Event, notes: Option<String>) -> Result<Self> {
        let mut next = self.clone();
        next.apply(event)?;
        next.advance(true)?;
        next.conclude(true)?;
        next.earlier_notes = notes.map(|notes| (self.mark(), std::mem::replace(&mut next.setup.notes, notes)));
        Ok(next)
    }

    pub fn retiring(&self, arm: Option<usize>, answer: Option<Row>) -> Result<Self> {
        self.after(Event::Retire(Retired { arm, answer }), None)
    }

    /// `features` and `noise` have the new options after the old.
    pub fn with_options(&self, features: Features, noise: Option<NoiseConfig>, notes: String) -> Result<Self> {
        self.after(
            Event::AddOptions { features, noise: noise.unwrap_or_else(|| self.settings.noise.clone()) },
            Some(notes),
        )
    }

    pub fn with_model(
        &self,
        features: Features,
        noise: Option<NoiseConfig>,
        exact_model: Option<bool>,
        notes: String,
    ) -> Result<Self> {
        let (noise, exact_model) =
            (noise.unwrap_or_else(|| self.settings.noise.clone()), exact_model.unwrap_or(self.settings.exact_model));
        self.after(Event::Model { features, noise, exact_model }, Some(notes))
    }

    pub(super) fn narrow(&mut self, retired: Retired) -> Result<()> {
        let Retired { arm, answer } = retired;
        let is_known = arm.is_none_or(|arm| arm < self.tallies.len())
            && answer.is_none_or(|row| row.0 < self.features.answers().len());
        require!(is_known, "option is not one of the {} arms", self.tallies.len());
        let problem = Arc::new(without(&self.problem, &self.features, retired)?);
        require!(
            (&problem.contends, &problem.is_offered) != (&self.problem.contends, &self.problem.is_offered),
            "option is retired already"
        );
        // The batches that this completes were asked for with the option in play, and are bet on so.
        arm.map(|arm| self.ledger.withdraw(&self.features.arms, arm)).transpose()?;
        self.advance(false)?;
        match &mut self.engine {
            AnyEngine::Batched(engine) => engine.narrow_to(&problem)?,
            AnyEngine::Race(race) => race.narrow_to(&problem)?,
            AnyEngine::Sequential(_) => {
                return Err(invalid!("retire needs algorithm=\"batched\"; a sequential algorithm measures every arm"));
            }
        }
        // A certificate holds among fewer options too, unless it names the one that went.
        let is_out = |row: &Row| !problem.contends[problem.answers_by_row()[row.0]];
        self.ending.take_if(|ending| match ending {
            Ending::Stopped { answer, others, .. } => answer.iter().chain(&*others).any(is_out),
            Ending::ModelRejected { .. } => true,
        });
        self.attempts.retirements +=
            u64::from(self.ending.is_none() && self.received > 0 && problem.contends != self.problem.contends);
        self.retired.push(retired);
        (self.problem, self.is_pristine) = (problem, self.received == 0);
        self.recheck()
    }

    pub(super) fn widen(&mut self, features: &Features, noise: &NoiseConfig) -> Result<()> {
        let is_wider =
            features.arms.len() > self.tallies.len() && features.answers().len() > self.features.answers().len();
        require!(is_wider, "options has no new rows");
        require!(
            self.received == 0 || self.settings.items.is_none_or(|items| !items.population),
            "an option that comes after the scores may suit these items better than their source; race it on fresh items"
        );
        let old = self.adopt(features, Settings { noise: noise.clone(), ..self.settings.clone() })?;
        self.tallies.resize(features.arms.len(), Tally::default());
        self.ledger.grow(features.arms.len());
        self.attempts.additions += u64::from(self.received > 0);
        let keeps_bets = old.problem.answers.is_diagonal()
            && self.problem.answers.is_diagonal()
            && old.problem.is_exact == self.problem.is_exact;
        match (old.engine, &mut self.engine) {
            (AnyEngine::Batched(earlier), _) if keeps_bets => self.rebuild(Some(&earlier)),
            // The new options may have been chosen from the scores, so the order is drawn afresh.
            (AnyEngine::Race(earlier), AnyEngine::Race(race)) => {
                race.reseed(run_seed(self.setup.seed, features.arms.len() as u64));
                race.record(earlier.scores.all());
                Ok(())
            }
            _ => self.restart(),
        }
    }

    /// Old batches stay evidence only under a test that was fixed before they were seen.
    pub(super) fn remodel(&mut self, features: &Features, noise: &NoiseConfig, exact_model: bool) -> Result<()> {
        let (found, expected) = (features.arms.len(), self.tallies.len());
        require!(
            found == expected,
            "arms has {found} rows, but the experiment has {expected} arms; give the same arms in the same order"
        );
        let numbers =
            |features: &Features| (features.arms.values.clone(), features.answers.as_ref().map(|it| it.values.clone()));
        let ((old_arms, old_answers), (arms, answers)) = (numbers(&self.features), numbers(features));
        if features.answers().names != self.features.answers().names
            || features.answers().len() != self.features.answers().len()
        {
            require!(
                self.problem.question.reference().is_none(),
                "answers must keep their rows and names, since the question names one of them"
            );
            self.retired.iter_mut().for_each(|retired| retired.answer = None);
        }
        let is_sound = *noise == self.settings.noise && self.landings.breach(&features.arms).is_none();
        let old = self.adopt(features, Settings { noise: noise.clone(), exact_model, ..self.settings.clone() })?;
        self.check_old_values()?;
        // Without an exact model no bet rests on the features, so they stand under any, for the same answers.
        let keeps_bets = !old.problem.is_exact
            && self.problem.answers.is_diagonal()
            && old.problem.contends == self.problem.contends;
        self.attempts.earlier_models +=
            u64::from(self.received > 0 && !(is_sound && keeps_bets && old.ending.is_none()));
        let is_pairwise = |engine: &AnyEngine| engine.terms().test == ThresholdName::Pairwise.text();
        match &old.engine {
            AnyEngine::Batched(earlier) if is_sound && keeps_bets => self.rebuild(Some(earlier)),
            AnyEngine::Batched(_) if is_sound && self.is_pristine && (old_arms, old_answers) == (arms, answers) => {
                self.rebuild(None)
            }
            // A GLR's region holds for any answers, unless its threshold counts them.
            AnyEngine::Sequential(_)
                if is_sound
                    && self.features.arms.values == old.features.arms.values
                    && !is_pairwise(&old.engine)
                    && !is_pairwise(&self.engine) =>
            {
                self.rebuild(None)
            }
            _ => self.restart(),
        }
    }

    /// Sets up a new problem and an empty engine, and returns the experiment as it was.
    fn adopt(&mut self, features: &Features, settings: Settings) -> Result<Self> {
        let (old, problem) = (self.clone(), settings.problem(features, true)?);
        self.problem =
            Arc::new(self.retired.iter().try_fold(problem, |rest, &retired| without(&rest, features, retired))?);
        self.engine = AnyEngine::start(&self.problem, &settings, None)?;
        (self.features, self.settings, self.ending) = (features.clone(), settings, None);
        Ok(old)
    }

    /// Refuses a noise under which some old value or total is impossible.
    fn check_old_values(&self) -> Result<()> {
        for row in self.measurements() {
            let (noise, label) = (&*self.problem.noise, || self.features.arms.label(row.arm));
            if row.count == 1 {
                refusal(noise, row.value)
                    .map_or(Ok(()), |reason| Err(invalid!("noise: a value of arm {} {reason}", label())))?;
            } else {
                // A mean times its count is the sum but for rounding, which must not spoil a whole number.
                let sum = row.value * row.count as f64;
                let sum = if (sum - sum.round()).abs() <= 1e-15 * sum.abs() { sum.round() } else { sum };
                let total = Total { count: row.count, sum, squares: row.sum_of_squares, variance: f64::MAX };
                noise.tally(total).map_err(|reason| invalid!("noise: the totals of arm {} {reason}", label()))?;
            }
        }
        Ok(())
    }

    pub(super) fn restart(&mut self) -> Result<()> {
        self.history.iter_mut().for_each(|batch| batch.origin = Origin::Foreknown);
        self.ledger.mark_foreknown();
        self.rebuild(None)?;
        self.is_pristine = true;
        Ok(())
    }

    /// Feeds all complete batches to a new engine, which goes on with the bets of `earlier` if there is one.
    fn rebuild(&mut self, earlier: Option<&Batched>) -> Result<()> {
        self.engine = AnyEngine::start(&self.problem, &self.settings, None)?.seeded(self.setup.seed);
        (self.absorbed, self.guiding, self.trace) = (0, 0, Vec::new());
        for batch in std::mem::take(&mut self.history) {
            self.absorb(batch)?;
        }
        if let (AnyEngine::Batched(engine), Some(earlier)) = (&mut self.engine, earlier) {
            engine.take_bets_of(earlier)?;
            self.is_pristine = false;
        }
        self.recheck()
    }

    fn recheck(&mut self) -> Result<()> {
        self.check = self.setup.model_check.then(|| ModelCheck::new(&self.problem, self.setup.seed)).flatten();
        self.landings = Landings::default();
        let history = std::mem::take(&mut self.history);
        history.iter().try_for_each(|batch| self.inspect(batch).map(drop))?;
        self.history = history;
        Ok(())
    }
}

/// If the answers are the arms, retiring either retires both.
fn without(problem: &Problem, features: &Features, Retired { arm, answer }: Retired) -> Result<Problem> {
    let row = answer.or(arm.filter(|_| features.answers.is_none()).map(Row));
    problem.without(arm, row.map(|row| problem.answers_by_row()[row.0]))
}
