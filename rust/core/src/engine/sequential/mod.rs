//! The engine of every algorithm that decides one pull at a time and stops on the GLR.

mod confidence;
mod estimator;
mod exact;
mod game;
mod outside;
mod recommend;
mod resume;
mod round;
mod rule;
mod rules;
mod schedule;
mod speedups;
mod state;
mod variances;
mod version;

use std::sync::Arc;

use super::{Details, Engine, Findings, Forecast, Lead, Terms, Traced};
use crate::capacity::MAX_PLANNED_PULLS;
use crate::design::top_up;
use crate::error::{Result, require};
use crate::evidence::bounds::Bounds;
use crate::evidence::inversion::Pick;
use crate::evidence::threshold::{Threshold, ThresholdConfig, ThresholdName};
use crate::interrupt;
use crate::linalg::{Factor, Vector};
use crate::model::{Law, Origin, Outstanding, Request, Sample, Tails, Tally, requests};
use crate::question::{Claim, Pair, Problem};
use crate::random::{Random, Stream, stream};
pub use estimator::{Estimator, Tracked};
pub use outside::{Field, Outside};
pub use recommend::Recommend;
use resume::Planned;
pub use rule::{Choice, Context, Judgement, Needs, Rule, RuleTrace, Standing, Stopping, View};
pub use rules::{AnyRule, RuleConfig};
pub use schedule::{Grid, Schedule, Update};
pub use speedups::Id;
use speedups::PreparedStep;
use state::{State, Workspace};
pub use variances::Variances;
pub use version::{Change, Version};

/// The arms that are pulled once at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    All,
    Basis,
}

#[derive(Clone)]
pub struct Sequential {
    problem: Arc<Problem>,
    /// N₀: 1 for each arm of the opening.
    initial: Arc<Vector>,
    ready: bool,
    /// If so, it never becomes ready: another engine will resume from its tallies.
    pub only_counts: bool,
    planned: Planned,
    state: State,
    workspace: Workspace,
    /// An earlier value of the threshold. A GLR below it needs no fresh one.
    threshold_floor: f64,
    schedule: Option<Schedule>,
    rule: AnyRule,
    stopping: Stopping,
    verdict: Option<Claim>,
}

impl Sequential {
    pub fn new(
        problem: &Arc<Problem>,
        rule: AnyRule,
        start: Start,
        threshold: &ThresholdConfig,
        recommend: Recommend,
    ) -> Result<Self> {
        require!(
            problem.noise.tails() != Tails::Unscaled,
            "noise: an algorithm that stops on the GLR needs sigma; give it, or use algorithm=\"batched\""
        );
        let Needs { stopping, takes_shortlist, schedule } = rule.needs();
        let mut name = if let ThresholdConfig::Named(name) = *threshold { name } else { ThresholdName::Own };
        match stopping {
            Stopping::Glr => {}
            Stopping::ConstrainedGlr => {
                require!(
                    name != ThresholdName::Pairwise,
                    "threshold \"pairwise\" is not valid under a graph constraint"
                );
                require!(recommend == Recommend::InstantaneousFurthest, "recommend cannot be set for SpectralTaS");
                name = if name == ThresholdName::Auto { ThresholdName::LogDet } else { name };
            }
            Stopping::Original { .. } => require!(
                name == ThresholdName::Auto && recommend == Recommend::InstantaneousFurthest,
                "threshold and recommend cannot be set with stopping=\"original\", which has its own"
            ),
        }
        let mut initial = Vector::filled(problem.arms.len(), f64::from(start == Start::All));
        if start == Start::Basis {
            problem.basis()?.iter().for_each(|&arm| initial[arm] = 1.0);
        }
        Ok(Self {
            workspace: Workspace {
                threshold: match threshold {
                    ThresholdConfig::Named(_) => Threshold::new(name, problem, &initial)?,
                    ThresholdConfig::Table(points) => Threshold::of_table(points)?,
                },
                random: stream(0, Stream::Algorithm),
                prepared: PreparedStep::new(&problem.arms),
            },
            threshold_floor: 0.0,
            initial: Arc::new(initial),
            ready: false,
            only_counts: false,
            planned: Planned::default(),
            state: State::new(problem, recommend, takes_shortlist),
            schedule,
            rule,
            stopping,
            verdict: (problem.answers.len() == 1).then(|| Claim(vec![0])),
            problem: Arc::clone(problem),
        })
    }

    pub fn reseed(&mut self, seed: u64) {
        self.workspace.random = stream(seed, Stream::Algorithm);
    }

    /// Spares the work of a test whose verdict nobody heeds.
    pub fn never_stop(&mut self) {
        self.threshold_floor = f64::INFINITY;
    }

    /// The pulls of each arm, answered or out.
    fn committed(&self, outstanding: Outstanding) -> Vec<u64> {
        let out = |arm: usize| outstanding.counts.get(arm).copied().unwrap_or(0);
        self.state.estimator.tallies.iter().enumerate().map(|(arm, tally)| tally.count + out(arm)).collect()
    }

    /// How many arms of the opening have not been asked for.
    #[cold]
    fn unopened(&self, outstanding: Outstanding) -> u64 {
        let committed = self.committed(outstanding);
        committed.iter().zip(self.initial.iter()).filter(|&(&count, &due)| count == 0 && due > 0.0).count() as u64
    }

    /// Plans past pulls whose values are unknown, on a copy that takes them at their predicted values.
    fn plan_ahead(&mut self, size: u64, outstanding: Outstanding) -> Result<Vec<u64>> {
        require!(
            size <= MAX_PLANNED_PULLS,
            "size is {size}; this algorithm plans at most {MAX_PLANNED_PULLS} pulls at once"
        );
        let (problem, estimator) = (&*self.problem, &mut self.state.estimator);
        let mut ahead = State { estimator: estimator.fork(), recommender: self.state.recommender.clone() };
        // An interrupt must leave the rule as it was.
        let (mut rule, mut workspace) = (self.rule.clone(), self.workspace.clone());
        let (mut counts, mut scratch) = (vec![0; problem.arms.len()], Vec::new());
        ahead.estimator.anticipate(problem, requests(outstanding.counts).into_iter(), &mut scratch);
        for _ in 0..size {
            interrupt::spend(Factor::work(&problem.arms, &problem.answers))?;
            ahead.recommend(problem, self.schedule.is_some())?;
            let arm = ahead.decide(problem, &mut *rule, Some(&estimator.tallies), &mut workspace)?;
            counts[arm] += 1;
            ahead.estimator.anticipate(problem, std::iter::once((arm, 1)), &mut scratch);
        }
        estimator.pass(&ahead.estimator);
        (self.rule, self.workspace) = (rule, workspace);
        Ok(counts)
    }
}

impl Engine for Sequential {
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64> {
        Ok(room.min(if self.ready { 1 } else { self.unopened(outstanding).max(1) }))
    }

    fn plan(&mut self, size: u64, outstanding: Outstanding, batch: &mut Vec<Request>) -> Result<()> {
        batch.clear();
        if !self.ready {
            batch.extend(top_up(&self.initial, &self.committed(outstanding), size));
            return Ok(());
        }
        if size == 1 && outstanding.counts.is_empty() {
            batch.push((self.state.decide(&self.problem, &mut *self.rule, None, &mut self.workspace)?, 1));
        } else {
            batch.extend(requests(&self.plan_ahead(size, outstanding)?));
        }
        self.planned.pulls += size;
        Ok(())
    }

    fn absorb(&mut self, samples: &[Sample], origin: Origin) -> Result<()> {
        if origin == Origin::Foreknown {
            return Ok(());
        }
        if self.ready {
            return self.take(samples);
        }
        samples.iter().for_each(|sample| self.state.estimator.count(sample));
        self.ready = !self.only_counts
            && self.state.estimator.counts.iter().zip(self.initial.iter()).all(|(count, due)| count >= due);
        if !self.ready {
            return Ok(());
        }
        self.open()
    }

    fn pull_singly(&mut self, most: u64, laws: &[Law], random: &mut Random) -> Result<u64> {
        if self.ready { self.simulate(most, laws, random) } else { Ok(0) }
    }

    fn verdict(&self) -> Option<&Claim> {
        self.verdict.as_ref()
    }
}

impl Findings for Sequential {
    fn terms(&self) -> Terms {
        let (name, is_original) = (self.workspace.threshold.name, matches!(self.stopping, Stopping::Original { .. }));
        Terms {
            test: if is_original { "original" } else { name.text() },
            is_proved: !is_original && name.is_proved(),
            needs_unique_best: self.problem.goal.eps() == 0.0 || self.stopping == Stopping::Original { exact: true },
            useful_size: 1,
            fixed_size: None,
            first_size: None,
            max_batches: u64::MAX,
        }
    }

    fn tallies(&self) -> &[Tally] {
        &self.state.estimator.tallies
    }

    fn leading(&self) -> Option<Lead> {
        let Standing { leader: Id(leader), rival: Id(rival), evidence } = self.ready.then(|| self.state.standing())?;
        Some(Lead { claim: Claim(vec![leader]), weakest: Pair::new(leader, rival), evidence })
    }

    fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        self.confidence(self.workspace.threshold.clone()).map_or(Ok(f64::INFINITY), |region| region.certified_eps(pick))
    }

    /// The other thresholds ask only for sub-Gaussian noise, so their limits must not ask for more.
    fn bounds(&self, _: f64) -> Option<Box<dyn Bounds + '_>> {
        let is_log_det = self.workspace.threshold.name == ThresholdName::LogDet;
        let tails = if is_log_det { self.problem.noise.tails() } else { Tails::SubGaussian };
        Some(Box::new(self.confidence(Threshold::log_det(&self.problem, &self.initial, tails))?))
    }

    fn forecast(&self) -> Result<Option<Forecast>> {
        let Id(leader) = self.state.standing().leader;
        self.confidence(self.workspace.threshold.clone())
            .map(|mut region| Ok(Forecast { likely: region.forecast(leader)?, high: None }))
            .transpose()
    }
}

impl Traced for Sequential {
    fn boundary(&mut self) -> f64 {
        if self.ready { self.workspace.threshold.value(&self.state.estimator) } else { f64::INFINITY }
    }

    fn details(&self) -> Details {
        let (row, (targets, aim)) = (|Id(answer)| self.problem.row_of(answer).0 as f64, self.rule.trace());
        let mut details = vec![("estimate", self.problem.user_parameter(&self.state.estimator.parameter))];
        details.extend(targets.map(|targets| ("targets", targets.to_vec())));
        details.extend(aim.map(|(leader, rival)| ("aim", vec![row(leader), row(rival)])));
        details
    }
}
