//! Tracks given weights, or else w_F of the true μ: the yardstick that only a simulation can offer.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::design::characteristic_time;
use crate::engine::sequential::game::{Tracker, Tracking};
use crate::engine::sequential::{Choice, Context, Needs, Rule, RuleTrace, View};
use crate::error::{Result, invalid, require};
use crate::linalg::Vector;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    weights: Option<Vec<f64>>,
}

#[derive(Clone)]
pub struct Fixed {
    weights: Arc<Vector>,
    tracker: Tracker,
}

remembers!(Fixed: tracker);

impl Config {
    pub fn rule(&self, &Context { problem, true_means }: &Context) -> Result<Fixed> {
        let optimal = || {
            let means = true_means
                .ok_or_else(|| invalid!("algorithm \"fixed\" needs weights, or the true mu of a simulation"))?;
            Ok(characteristic_time(problem, means, 1e-6)?.weights.to_vec())
        };
        let (mut weights, arms) =
            (Vector::from_slice(&self.weights.clone().map_or_else(optimal, Ok)?), problem.arms.len());
        require!(weights.len() == arms, "weights has {} entries for {arms} arms", weights.len());
        require!(
            weights.iter().all(|&weight| weight >= 0.0) && weights.sum().is_normal(),
            "weights must be at least 0, and not all 0"
        );
        weights.normalise();
        Ok(Fixed { weights: Arc::new(weights), tracker: Tracker::new(Tracking::C, problem.arms.len()) })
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
