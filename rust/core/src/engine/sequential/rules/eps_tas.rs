//! ε-Track-and-Stop (Garivier and Kaufmann, 2021): track w_F of the estimate, with forced exploration.

use serde::{Deserialize, Serialize};

use crate::design::{Accuracy, Oracle};
use crate::engine::sequential::game::{Tracker, Tracking};
use crate::engine::sequential::{Choice, Context, Rule, RuleTrace, View};
use crate::error::Result;
use crate::linalg::Vector;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    tracking: Tracking,
}

#[derive(Clone)]
pub struct EpsTas {
    oracle: Oracle,
    tracker: Tracker,
    uniform: Vector,
}

remembers!(EpsTas: oracle, tracker);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<EpsTas> {
        let arms = problem.arms.len();
        Ok(EpsTas {
            oracle: Oracle::new(problem),
            tracker: Tracker::new(self.tracking, arms),
            uniform: Vector::uniform(arms),
        })
    }
}

impl Rule for EpsTas {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (_, design) = self.oracle.furthest(
            view.problem,
            &view.estimator.answers().means,
            Accuracy::round(&view.problem.arms, &view.problem.answers),
        )?;
        Ok(Choice::Pull(
            self.tracker.track_forced(view.estimator, design.map_or(&self.uniform, |design| &design.weights)),
        ))
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), None)
    }
}
