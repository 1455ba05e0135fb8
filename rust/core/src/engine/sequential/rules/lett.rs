//! LεTT (Jourdan, 2024): a Top Two rule that splits each pair's pulls by the arms' share of its variance.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::sequential::{Choice, Context, Id, Needs, Rule, RuleTrace, Variances, View};
use crate::error::{Result, require};
use crate::linalg::{Vector, entrywise};
use crate::memory::remembers;
use crate::question::Goal;

/// The pairs' credits are forgotten when they hold this many numbers. Each is less than one pull.
const MEMORY: usize = 1 << 22;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// ε₀, the ε that sampling uses.
    slack: Option<f64>,
}

#[derive(Clone)]
pub struct LeTt {
    /// `None` when sampling shares the problem's ε.
    own_goal: Option<Goal>,
    /// At ε = 0 two tied answers could hold the rule for ever, so by default the slack is √(ln t)
    /// standard errors of the closest comparison: it fades, but slowly enough to let go.
    fading: bool,
    variances: Variances,
    credits: BTreeMap<(Id, Id), Vector>,
    influence: Vector,
    scratch: Vector,
    pair: (Id, Id),
}

remembers!(LeTt: credits, pair);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<LeTt> {
        let most = if problem.goal.is_multiplicative() { 1.0 } else { f64::INFINITY };
        require!(self.slack.is_none_or(|slack| slack > 0.0 && slack < most), "slack must be in (0, {most})");
        let fading = self.slack.is_none() && problem.goal.eps() == 0.0;
        Ok(LeTt {
            own_goal: self.slack.or(fading.then_some(0.0)).map(|slack| problem.goal.with_eps(slack)),
            fading,
            variances: Variances::new(problem.dimension(), problem.answers.len()),
            credits: BTreeMap::new(),
            influence: Vector::zeros(problem.arms.len()),
            scratch: Vector::zeros(problem.dimension()),
            pair: Default::default(),
        })
    }
}

impl Rule for LeTt {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (estimator, leader, arms) = (view.estimator, view.standing.leader, self.influence.len());
        let mut rival = view.standing.rival;
        if let Some(goal) = &mut self.own_goal {
            if self.fading {
                let variance = self.variances.update(estimator, goal, leader)[rival];
                *goal = goal.with_offset((variance * estimator.round().ln()).sqrt());
            }
            let cost;
            (rival, cost) = self.variances.cheapest(estimator, goal, leader);
            let outsiders = estimator.outsiders(goal, leader, &mut self.scratch);
            if outsiders.is_some_and(|it| it.eigenvalue_to_beat(cost) >= estimator.least_eigenvalue()) {
                return Ok(Choice::LongerShortlist);
            }
        }
        self.pair = (estimator.id(leader), estimator.id(rival));
        let (goal, means) = (self.own_goal.as_ref().unwrap_or(&view.problem.goal), &estimator.answers().means);
        let variance = self.variances.influence(estimator, goal, (leader, rival), &mut self.influence);
        let is_open = goal.margin(means[leader], means[rival]) > 0.0 && variance > 0.0;
        let (scale, even) = if is_open { (1.0 / variance, 0.0) } else { (0.0, 1.0 / arms as f64) };
        if self.credits.len() * arms > MEMORY {
            self.credits.clear();
        }
        let credits = self.credits.entry(self.pair).or_insert_with(|| Vector::zeros(arms));
        let (influences, counts) = (&self.influence, &estimator.counts);
        entrywise!(credits, |credit, pull = influences, count = counts| credit + (pull * pull * count).mul_add(scale, even));
        let arm = credits.argmax();
        credits[arm] -= 1.0;
        Ok(Choice::Pull(arm))
    }

    fn needs(&self) -> Needs {
        Needs { takes_shortlist: true, ..Needs::default() }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (None, Some(self.pair))
    }
}
