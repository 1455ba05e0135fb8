//! The engine of every algorithm that decides one pull at a time and stops on the GLR.

mod confidence;
mod estimator;
mod recommend;
mod schedule;
mod threshold;
mod variances;

use std::sync::Arc;

pub use estimator::Estimator;
pub use recommend::Recommend;
use recommend::Recommender;
pub use schedule::{Grid, Schedule, Update};
pub use threshold::{Threshold, ThresholdName, kaufmann_koolen};
pub use variances::Variances;

use crate::design::top_up;
use crate::engine::{Details, Engine, Origin, Outstanding, Request, Standing, requests};
use crate::error::{Result, require};
use crate::interrupt;
use crate::limits::MAX_PLANNED_PULLS;
use crate::linalg::{Factor, Vector};
use crate::problem::{Problem, Sample, Tally};
use crate::random::{Random, Stream, stream};
use crate::rules::{Rule, Stopping, View};
use crate::settings::Settings;

#[derive(Clone)]
pub struct Sequential {
    problem: Arc<Problem>,
    /// N₀: 1 for each arm of the opening.
    initial: Arc<Vector>,
    ready: bool,
    estimator: Estimator,
    recommender: Recommender,
    threshold: Threshold,
    /// An earlier value of the threshold. A GLR below it needs no fresh one.
    threshold_floor: f64,
    schedule: Option<Schedule>,
    rule: Box<dyn Rule>,
    stopping: Stopping,
    random: Random,
    verdict: Option<usize>,
}

impl Sequential {
    pub fn new(problem: &Arc<Problem>, rule: Box<dyn Rule>, settings: &Settings) -> Result<Self> {
        require!(
            !problem.noise.lacks_sigma(),
            "noise: an algorithm that stops on the GLR needs sigma; give it, or use algorithm=\"batched\""
        );
        let (stopping, mut name) = (rule.stopping(), settings.threshold);
        match stopping {
            Stopping::Glr => {}
            Stopping::ConstrainedGlr => {
                require!(
                    name != ThresholdName::Pairwise,
                    "threshold \"pairwise\" is not valid under a graph constraint"
                );
                require!(
                    settings.recommend == Recommend::InstantaneousFurthest,
                    "recommend cannot be set for SpectralTaS"
                );
                name = if name == ThresholdName::Auto { ThresholdName::LogDet } else { name };
            }
            Stopping::Original { .. } => require!(
                name == ThresholdName::Auto && settings.recommend == Recommend::InstantaneousFurthest,
                "threshold and recommend cannot be set with stopping=\"original\", which has its own"
            ),
        }
        let mut initial = Vector::filled(problem.arms.len(), f64::from(!rule.opens_with_basis()));
        problem.basis.iter().for_each(|&arm| initial[arm] = 1.0);
        Ok(Self {
            threshold: Threshold::new(name, problem, &initial)?,
            threshold_floor: 0.0,
            initial: Arc::new(initial),
            ready: false,
            estimator: Estimator::new(problem),
            recommender: Recommender::new(problem, settings.recommend),
            schedule: rule.schedule(),
            rule,
            stopping,
            random: stream(0, Stream::Algorithm),
            verdict: (problem.answers.len() == 1).then_some(0),
            problem: Arc::clone(problem),
        })
    }

    /// The pulls of each arm, answered or out.
    fn committed(&self, outstanding: Outstanding) -> Vec<u64> {
        let out = |arm: usize| outstanding.counts.get(arm).copied().unwrap_or(0);
        self.estimator.tallies.iter().enumerate().map(|(arm, tally)| tally.count + out(arm)).collect()
    }

    /// Plans past pulls whose values are unknown, on a copy that takes them at their predicted values.
    fn plan_ahead(&mut self, size: u64, outstanding: Outstanding) -> Result<Vec<u64>> {
        require!(
            size <= MAX_PLANNED_PULLS,
            "size is {size}; this algorithm plans at most {MAX_PLANNED_PULLS} pulls at once"
        );
        let problem = &*self.problem;
        let (mut estimator, mut recommender) = (self.estimator.clone(), self.recommender.clone());
        let (mut counts, mut scratch) = (vec![0; problem.arms.len()], Vec::new());
        // The rule's caches follow versions, so the copy's must be ones that the original never has.
        estimator.version += 2;
        estimator.anticipate(problem, requests(outstanding.counts).into_iter(), &mut scratch);
        let planned = (0..size).try_for_each(|_| {
            interrupt::spend(Factor::work(&problem.arms, &problem.answers))?;
            recommender.update(problem, &estimator, self.schedule.is_some())?;
            let mut view = view(
                problem,
                &estimator,
                &recommender,
                &self.estimator.tallies,
                &mut self.threshold,
                &mut self.random,
            );
            let arm = self.rule.next(&mut view)?;
            counts[arm] += 1;
            estimator.anticipate(problem, std::iter::once((arm, 1)), &mut scratch);
            Ok(())
        });
        self.estimator.version = estimator.version + 2;
        planned.map(|()| counts)
    }

    #[inline]
    fn recommend(&mut self, keep: bool) -> Result<()> {
        self.recommender.update(&self.problem, &self.estimator, keep)?;
        if self.stopping == Stopping::ConstrainedGlr {
            self.recommender.standing = self.rule.constrained_standing(&self.problem, &self.estimator)?;
        }
        Ok(())
    }

    /// Repeats the test on a fresh solve, so that drift never issues a certificate.
    #[cold]
    fn confirm(&mut self) -> Result<bool> {
        self.threshold_floor = self.threshold.value(&self.estimator);
        if self.recommender.standing.evidence <= self.threshold_floor {
            return Ok(false);
        }
        self.estimator.refresh(&self.problem);
        self.recommend(true)?;
        Ok(self.recommender.standing.evidence > self.threshold.value(&self.estimator))
    }
}

#[inline(always)]
fn view<'a>(
    problem: &'a Problem,
    estimator: &'a Estimator,
    recommender: &Recommender,
    observed: &'a [Tally],
    threshold: &'a mut Threshold,
    random: &'a mut Random,
) -> View<'a> {
    View {
        problem,
        estimator,
        standing: recommender.standing,
        greedy: recommender.greedy,
        observed,
        threshold,
        random,
    }
}

impl Engine for Sequential {
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64> {
        if self.ready {
            return Ok(room.min(1));
        }
        let committed = self.committed(outstanding);
        let missing =
            committed.iter().zip(self.initial.iter()).filter(|&(&count, &due)| count == 0 && due > 0.0);
        Ok(room.min(missing.count().max(1) as u64))
    }

    fn plan(&mut self, size: u64, outstanding: Outstanding, batch: &mut Vec<Request>) -> Result<()> {
        batch.clear();
        if !self.ready {
            batch.extend(top_up(&self.initial, &self.committed(outstanding), size));
        } else if size == 1 && outstanding.counts.is_empty() {
            let Self { problem, estimator, recommender, threshold, random, .. } = self;
            batch.push((
                self.rule.next(&mut view(
                    problem,
                    estimator,
                    recommender,
                    &estimator.tallies,
                    threshold,
                    random,
                ))?,
                1,
            ));
        } else {
            batch.extend(requests(&self.plan_ahead(size, outstanding)?));
        }
        Ok(())
    }

    fn absorb(&mut self, samples: &[Sample], _: Origin) -> Result<()> {
        let opening = !self.ready;
        if opening {
            samples.iter().for_each(|sample| self.estimator.count(sample));
            self.ready =
                self.estimator.counts.iter().zip(self.initial.iter()).all(|(count, due)| count >= due);
            if !self.ready {
                return Ok(());
            }
            self.estimator.refresh(&self.problem);
        } else {
            self.estimator.observe(&self.problem, samples);
        }
        let (due, tested) = self.schedule.as_mut().map_or((true, true), |schedule| {
            let due = schedule.is_due(self.estimator.total, &mut self.random);
            (due, due || schedule.update == Update::Sticky)
        });
        self.recommend(!due && !opening)?;
        self.verdict = if let Stopping::Original { .. } = self.stopping {
            let Self { problem, estimator, recommender, threshold, random, .. } = self;
            self.rule.original_stop(&mut view(
                problem,
                estimator,
                recommender,
                &estimator.tallies,
                threshold,
                random,
            ))?
        } else {
            let passes =
                tested && self.recommender.standing.evidence > self.threshold_floor && self.confirm()?;
            passes.then_some(self.recommender.standing.leader)
        };
        Ok(())
    }

    fn verdict(&self) -> Option<usize> {
        self.verdict
    }

    fn standing(&self) -> Option<Standing> {
        self.ready.then_some(self.recommender.standing)
    }

    fn boundary(&mut self) -> f64 {
        if self.ready { self.threshold.value(&self.estimator) } else { f64::INFINITY }
    }

    fn test(&self) -> (&'static str, bool) {
        match self.stopping {
            Stopping::Original { .. } => ("original", false),
            _ => (self.threshold.name.text(), self.threshold.name.is_proved()),
        }
    }

    fn needs_unique_best(&self) -> bool {
        self.problem.goal.eps == 0.0 || self.stopping == Stopping::Original { exact: true }
    }

    fn certified_eps(&self, answer: usize) -> Result<f64> {
        self.confidence(self.threshold.clone())
            .map_or(Ok(f64::INFINITY), |mut region| region.certified_eps(answer))
    }

    fn limits(&self, _: &[f64]) -> Result<Vec<(f64, f64)>> {
        let unknown = || vec![(f64::NEG_INFINITY, f64::INFINITY); self.problem.answers.len()];
        Ok(self
            .confidence(Threshold::log_det(&self.problem, &self.initial))
            .map_or_else(unknown, |region| region.limits()))
    }

    fn forecast(&self) -> Result<Option<f64>> {
        let leader = self.recommender.standing.leader;
        self.confidence(self.threshold.clone()).map(|mut region| region.forecast(leader)).transpose()
    }

    fn details(&self) -> Details {
        let row = |answer: usize| self.problem.row_of_answer[answer] as f64;
        let mut details = vec![("estimate", self.problem.user_parameter(&self.estimator.parameter))];
        details.extend(self.rule.targets().map(|targets| ("targets", targets.to_vec())));
        details.extend(self.rule.aim().map(|(leader, rival)| ("aim", vec![row(leader), row(rival)])));
        details
    }

    fn reseed(&mut self, seed: u64) {
        self.random = stream(seed, Stream::Algorithm);
    }
}
