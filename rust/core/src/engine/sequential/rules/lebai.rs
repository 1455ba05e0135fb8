//! LεBAI (Jourdan and Degenne, 2022, Algorithm 1).

use serde::{Deserialize, Serialize};

use crate::design::{Accuracy, Oracle};
use crate::engine::sequential::game::{AdaHedge, BestResponse, DESIGN_FLOOR, Raised, Tracker, Tracking, Weights};
use crate::engine::sequential::{AnyRule, Choice, Context, Grid, Needs, Rule, RuleTrace, Schedule, Update, View};
use crate::error::{Result, require};
use crate::evidence::threshold::kaufmann_koolen;
use crate::linalg::simd::*;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    tracking: Tracking,
    forced_exploration: bool,
    leader: Leader,
    bonus: Bonus,
    /// M ≥ ‖μ‖₂.
    mu_bound: Option<f64>,
    update: Update,
    grid: Option<Grid>,
    screening: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Leader {
    Recommended,
    Furthest,
}

/// f, the scale of the optimism.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Bonus {
    /// 2 ln t.
    Log,
    /// 2β(s, s^(−1/3)) at s = (t−1)², with Kaufmann and Koolen's β.
    Theorem,
    None,
}

#[derive(Clone)]
pub struct LeBai {
    options: Config,
    /// 4M²L².
    cap: f64,
    /// 1/K.
    even: f64,
    schedule: Option<Schedule>,
    oracle: Option<Box<Oracle>>,
    learner: AdaHedge,
    tracker: Tracker,
    response: BestResponse,
}

remembers!(LeBai: oracle, learner, tracker, response);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<LeBai> {
        let (arms, bound) = (problem.arms.len(), self.mu_bound.unwrap_or(f64::INFINITY));
        require!(bound > 0.0, "mu_bound is {bound}; it must be positive");
        let schedule = match (self.update, self.grid) {
            (Update::EveryRound, grid) => {
                require!(grid.is_none(), "grid needs update=\"lazy\" or update=\"sticky\"");
                None
            }
            (update, grid) => Some(Schedule::new(update, grid.unwrap_or(Grid::Constant { start: 10 }))?),
        };
        Ok(LeBai {
            options: self.clone(),
            cap: (2.0 * bound * problem.longest_arm).powi(2).min(f64::MAX),
            even: 1.0 / arms as f64,
            schedule,
            oracle: (self.leader == Leader::Furthest).then(|| Box::new(Oracle::new(problem))),
            learner: AdaHedge::new(arms),
            tracker: Tracker::new(self.tracking, arms),
            response: BestResponse::new(problem, self.screening),
        })
    }
}

fn theorem_bonus(round: f64, arms: f64) -> f64 {
    2.0 * kaufmann_koolen(arms, (round - 1.0).powi(2).max(arms), (round - 1.0).ln() * 2.0 / 3.0)
}

impl LeBai {
    /// One round of the game against the closest alternative to `leader`.
    #[inline(always)]
    fn play<C: Cpu>(&mut self, cpu: C, view: &mut View, leader: usize) -> Choice {
        let Some((arm, raised)) = self.begin(cpu, view, leader) else { return Choice::LongerShortlist };
        self.finish(cpu, raised);
        Choice::Pull(arm)
    }

    /// All of [`Self::play`] that needs the view. `None` if the shortlist is too short.
    #[inline(always)]
    pub fn begin<C: Cpu>(&mut self, cpu: C, view: &mut View, leader: usize) -> Option<(usize, Raised)> {
        let (problem, estimator) = (view.problem, view.estimator);
        let round = estimator.round();
        let optimism = match self.options.bonus {
            Bonus::Log => 2.0 * estimator.log_round(cpu),
            Bonus::Theorem => theorem_bonus(round, problem.arms.len() as f64),
            Bonus::None => 0.0,
        };
        // w = forced/K + (1 − forced)·w^L.
        let (forced, floor) = match self.options.forced_exploration {
            true => (1.0 / round, self.even / (round - 1.0)),
            false => (0.0, self.even * DESIGN_FLOOR),
        };
        let (weights, total) = (&self.learner.weights, self.learner.total);
        let design = Weights { weights, total, floor: floor * total };
        let arm = self.tracker.propose_in(cpu, estimator, weights, (1.0 - forced) * (1.0 / total), forced * self.even);
        let next = view.prepared.as_deref_mut().map(|prepared| (arm, prepared));
        let (reach, shifts) = self.response.respond_in(cpu, estimator, &problem.goal, leader, design, next)?;
        self.tracker.accept();
        let (shifts, norms, cap) = (shifts.part(cpu), estimator.arms.norms.part(cpu), self.cap);
        let raised = self.learner.raise_in(
            cpu,
            #[inline(always)]
            |block| {
                let bonus = (norms[block].load(cpu) * optimism).min(cap).sqrt();
                let optimistic = shifts[block].load(cpu).abs().mul_add(reach, bonus);
                optimistic * (optimistic * (1.0 - forced))
            },
        );
        Some((arm, raised))
    }

    #[inline(always)]
    pub fn finish<C: Cpu>(&mut self, cpu: C, raised: Raised) {
        self.learner.settle_in(cpu, raised);
    }

    #[inline(always)]
    fn play_against(&mut self, view: &mut View, leader: usize) -> Choice {
        specialized!(view.estimator.size, cpu => self.play(cpu, view, leader), self.play_larger(view, leader))
    }

    #[inline(never)]
    fn play_furthest(&mut self, view: &mut View) -> Result<Choice> {
        let (problem, oracle) = (view.problem, self.oracle.as_mut().expect("the caller has checked"));
        let accuracy = Accuracy::round(&problem.arms, &problem.answers);
        let leader = oracle.furthest(problem, &view.estimator.answers().means, accuracy)?.0;
        Ok(self.play_against(view, leader))
    }

    /// Up to twelve dimensions, the calls of the kernels would be a twentieth of a round.
    #[inline(never)]
    fn play_larger(&mut self, view: &mut View, leader: usize) -> Choice {
        with_depth!(view.estimator.size, cpu => self.play(cpu, view, leader); 2 3)
    }
}

impl Rule for LeBai {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        if self.oracle.is_some() {
            return self.play_furthest(view);
        }
        Ok(self.play_against(view, view.standing.leader))
    }

    fn boxed(self) -> AnyRule {
        if self.oracle.is_some() { AnyRule::Other(Box::new(self)) } else { AnyRule::LeBai(Box::new(self)) }
    }

    fn needs(&self) -> Needs {
        Needs {
            takes_shortlist: self.options.screening && self.oracle.is_none(),
            schedule: self.schedule.clone(),
            ..Needs::default()
        }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), Some(self.response.pair))
    }
}
