//! Sticky Track-and-Stop (Degenne and Koolen, 2019): track the design of the first plausible furthest answer.
//!
//! The exact search over the confidence region has no finite form. This tries μ̂ and the ends of 2d axes of
//! the region of radius ln t, and repeats the search on a geometric grid of times.

use serde::{Deserialize, Serialize};

use crate::design::{Accuracy, Oracle};
use crate::engine::sequential::game::{Tracker, Tracking};
use crate::engine::sequential::{Choice, Context, Grid, Id, Rule, RuleTrace, Schedule, Update, View};
use crate::error::Result;
use crate::linalg::{Factor, Vector};
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {}

#[derive(Clone)]
pub struct StickyTas {
    oracle: Oracle,
    tracker: Tracker,
    uniform: Vector,
    schedule: Schedule,
    leader: usize,
}

remembers!(StickyTas: oracle, tracker, schedule, leader);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<StickyTas> {
        let arms = problem.arms.len();
        Ok(StickyTas {
            oracle: Oracle::new(problem),
            tracker: Tracker::new(Tracking::C, arms),
            uniform: Vector::uniform(arms),
            schedule: Schedule::new(Update::Sticky, Grid::Geometric { start: 1, growth: 0.2 })?,
            leader: 0,
        })
    }
}

impl StickyTas {
    fn first_plausible(&mut self, &View { problem, estimator, .. }: &View) -> Result<usize> {
        let factor = Factor::of(&problem.arms, &estimator.counts, 0.0);
        let radius = (2.0 * estimator.round().ln()).sqrt();
        let mut first = self
            .oracle
            .furthest(problem, &estimator.answers().means, Accuracy::round(&problem.arms, &problem.answers))?
            .0;
        for (axis, side) in (0..problem.dimension()).flat_map(|axis| [(axis, radius), (axis, -radius)]) {
            let mut point = estimator.parameter.clone();
            point.add_scaled(side, &factor.axis(axis));
            let means = problem.answers.projected(&point);
            let greedy = problem.goal.greedy(&means);
            if (0..first).any(|earlier| problem.goal.is_good(&means, earlier, greedy)) {
                first = first
                    .min(self.oracle.furthest(problem, &means, Accuracy::round(&problem.arms, &problem.answers))?.0);
            }
        }
        Ok(first)
    }
}

impl Rule for StickyTas {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        if self.schedule.is_due(view.estimator.total, view.random) {
            self.leader = self.first_plausible(view)?;
        }
        let means = &view.estimator.answers().means;
        let design = self.oracle.design(
            view.problem,
            &view.problem.goal,
            means,
            self.leader,
            Accuracy::round(&view.problem.arms, &view.problem.answers),
        )?;
        Ok(Choice::Pull(
            self.tracker.track_forced(view.estimator, design.map_or(&self.uniform, |design| &design.weights)),
        ))
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), Some((Id(self.leader), Id(self.leader))))
    }
}
