//! ε-Track-and-Stop (Garivier and Kaufmann, 2021): track w_F of the estimate, with forced exploration.

use serde::{Deserialize, Serialize};

use super::{Context, Rule, View};
use crate::design::{Accuracy, Oracle};
use crate::engine::sequential::game::{Tracker, Tracking};
use crate::error::Result;
use crate::linalg::Vector;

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
    fn next(&mut self, view: &mut View) -> Result<usize> {
        let (_, design) = self.oracle.furthest(view.problem, &view.estimator.answers().means, Accuracy::ROUND)?;
        Ok(self.tracker.track_forced(view.estimator, design.map_or(&self.uniform, |design| &design.weights)))
    }

    fn targets(&self) -> Option<&[f64]> {
        Some(&self.tracker.targets)
    }
}
