//! Tracks w_F of the true μ: the yardstick that a simulation can offer and an experiment cannot.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::design::characteristic_time;
use crate::engine::sequential::game::{Tracker, Tracking};
use crate::engine::sequential::{Choice, Context, Needs, Rule, RuleTrace, View};
use crate::error::{Result, invalid};
use crate::linalg::Vector;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {}

#[derive(Clone)]
pub struct Fixed {
    weights: Arc<Vector>,
    tracker: Tracker,
}

impl Config {
    pub fn rule(&self, &Context { problem, true_means }: &Context) -> Result<Fixed> {
        let means = true_means
            .ok_or_else(|| invalid!("algorithm \"fixed\" needs the true mu, so it runs only in a simulation"))?;
        let weights = Arc::new(Vector::from_slice(&characteristic_time(problem, means, 1e-6)?.weights));
        Ok(Fixed { weights, tracker: Tracker::new(Tracking::C, problem.arms.len()) })
    }
}

impl Rule for Fixed {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        Ok(Choice::Pull(self.tracker.track(view.estimator, &self.weights)))
    }

    fn needs(&self) -> Needs {
        Needs { takes_shortlist: true, ..Needs::default() }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), None)
    }
}
