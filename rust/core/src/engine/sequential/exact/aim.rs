//! How an algorithm for exact identification is put to work on an ε problem.

use serde::{Deserialize, Serialize};

use crate::engine::sequential::{Stopping, Variances, View};
use crate::error::{Result, require};
use crate::question::{Goal, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoppingName {
    /// The ε GLR rule.
    Modified,
    /// The algorithm's own rule.
    Original,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Conversion {
    pub stopping: StoppingName,
    /// Sampling follows the recommendation and the ε margins, not the greedy answer at ε = 0.
    pub eps_aware: bool,
}

/// The comparisons that sampling is aimed at.
#[derive(Clone, Debug)]
pub struct Aim {
    pub goal: Goal,
    conversion: Conversion,
}

impl Aim {
    pub fn new(conversion: Conversion, problem: &Problem) -> Result<Self> {
        let Conversion { stopping, eps_aware } = conversion;
        require!(
            !eps_aware || stopping == StoppingName::Modified,
            "eps_aware cannot be combined with stopping=\"original\""
        );
        Ok(Self { goal: problem.goal.with_eps(if eps_aware { problem.goal.eps() } else { 0.0 }), conversion })
    }

    #[inline]
    pub fn leader(&self, view: &View) -> usize {
        if self.conversion.eps_aware { view.standing.leader } else { view.greedy }
    }

    pub fn is_eps_aware(&self) -> bool {
        self.conversion.eps_aware
    }

    pub fn is_original(&self) -> bool {
        self.conversion.stopping == StoppingName::Original
    }

    pub fn stopping(&self) -> Stopping {
        if self.is_original() { Stopping::Original { exact: true } } else { Stopping::Glr }
    }
}

/// The test that most original rules share: the GLR of the greedy answer at ε = 0, against a rising threshold.
#[derive(Clone, Debug)]
pub struct ExactTest {
    variances: Variances,
    threshold_floor: f64,
}

impl ExactTest {
    pub fn new(problem: &Problem) -> Self {
        Self { variances: Variances::new(problem.dimension(), problem.answers.len()), threshold_floor: 0.0 }
    }

    pub fn verdict(&mut self, view: &View, aim: &Aim, threshold: impl FnOnce() -> f64) -> Option<usize> {
        let (_, evidence) = self.variances.cheapest(view.estimator, &aim.goal, view.greedy);
        if evidence > self.threshold_floor {
            self.threshold_floor = threshold();
        }
        (evidence > self.threshold_floor).then_some(view.greedy)
    }
}

/// ln((1 + ln t)/δ), which the authors' code of several rules stops on.
pub fn loglog_threshold(view: &View) -> f64 {
    (view.estimator.total as f64).ln().ln_1p() - view.problem.delta.ln()
}
