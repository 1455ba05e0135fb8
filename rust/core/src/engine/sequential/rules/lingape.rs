//! LinGapE (Xu, Honda and Sugiyama, 2018): pull what best separates the leader from its most hopeful rival.

use serde::{Deserialize, Serialize};

use crate::engine::sequential::exact::{Aim, Conversion};
use crate::engine::sequential::{Choice, Context, Id, Judgement, Needs, Rule, RuleTrace, Stopping, Variances, View};
use crate::error::{Result, require};
use crate::evidence::threshold::Measured;
use crate::linalg::Vector;
use crate::linalg::simd::*;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct LinGapE {
    aim: Aim,
    variances: Variances,
    influence: Vector,
    scratch: Vector,
    pair: (Id, Id),
}

remembers!(LinGapE: pair);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<LinGapE> {
        let aim = Aim::new(self.0, problem)?;
        require!(
            !aim.is_original() || !problem.goal.is_multiplicative() || problem.goal.eps() == 0.0,
            "optimality: LinGapE's original stopping rule is defined only for an additive eps"
        );
        let variances = Variances::new(problem.dimension(), problem.answers.len());
        Ok(LinGapE {
            aim,
            variances,
            influence: Vector::zeros(problem.arms.len()),
            scratch: Vector::zeros(problem.dimension()),
            pair: Default::default(),
        })
    }
}

impl LinGapE {
    /// The leader and its rival, and B: the upper limit on the rival's lead. `None` if the shortlist is too short.
    fn choose_pair(&mut self, view: &mut View) -> Option<((usize, usize), f64)> {
        let (estimator, goal, leader) = (view.estimator, &self.aim.goal, self.aim.leader(view));
        let means = &estimator.answers().means;
        let width = if self.aim.is_original() {
            // The initial pulls stand in for the ridge, and M = 1.
            (Measured::log_determinant(estimator) + 2.0 * ((means.len() as f64).powi(2) / view.problem.delta).ln())
                .sqrt()
                + 1.0
        } else {
            (2.0 * view.threshold.value(estimator)).sqrt()
        };
        let (rival, lower_margin) = vectorized!(simd => {
            self.variances.update_in(simd, estimator, goal, leader);
            let mut least = Least::new(simd);
            for (block, (others, variances)) in means.blocks.iter().zip(&self.variances.values.blocks).enumerate() {
                let margins = goal.margins(splat(simd, means[leader]), others.load(simd));
                let lower = variances.load(simd).sqrt().mul_add(-width, margins);
                least.offer(indexes(simd, block), lower, goal.rivals_in(simd, block, leader, means.len()));
            }
            least.finish(simd)
        });
        let is_short = estimator.outsiders(goal, leader, &mut self.scratch).is_some_and(|outsiders| {
            let norm = outsiders.common_norm + outsiders.radius / estimator.least_eigenvalue().sqrt();
            outsiders.least_margin - width * norm <= lower_margin
        });
        self.pair = (estimator.id(leader), estimator.id(rival));
        (!is_short).then_some(((leader, rival), -lower_margin))
    }
}

impl Rule for LinGapE {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let Some((pair, _)) = self.choose_pair(view) else { return Ok(Choice::LongerShortlist) };
        Ok(Choice::Pull(self.variances.best_pull(view.estimator, &self.aim.goal, pair, &mut self.influence)))
    }

    fn needs(&self) -> Needs {
        Needs {
            stopping: if self.aim.is_original() { Stopping::Original { exact: false } } else { Stopping::Glr },
            takes_shortlist: !self.aim.is_original(),
            ..Needs::default()
        }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (None, Some(self.pair))
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        Ok(Judgement::Stop(self.choose_pair(view).filter(|it| it.1 <= view.problem.goal.offset()).map(|_| view.greedy)))
    }
}
