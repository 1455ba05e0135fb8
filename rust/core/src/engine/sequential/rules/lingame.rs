//! LinGame (Degenne, Ménard, Shang and Valko, 2020): a learner for each answer against the best response.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::sequential::exact::{Aim, Conversion, ExactTest};
use crate::engine::sequential::game::{AdaHedge, BestResponse, DESIGN_FLOOR, Tracker, Tracking, Weights};
use crate::engine::sequential::{Choice, Context, Id, Judgement, Needs, Rule, RuleTrace, View};
use crate::error::Result;
use crate::linalg::simd::*;
use crate::memory::remembers;
use crate::question::Problem;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    #[serde(flatten)]
    conversion: Conversion,
    #[serde(default = "optimistic")]
    optimism: bool,
}

fn optimistic() -> bool {
    true
}

#[derive(Clone, Copy)]
pub enum Widths {
    /// ‖a‖²_{V_N⁻¹}.
    Linear,
    /// 1/Nₐ, as if the arms were unrelated.
    Independent,
    /// No optimism, and no cap on a gain.
    None,
}

#[derive(Clone)]
pub struct Game {
    aim: Aim,
    widths: Widths,
    test: ExactTest,
    learners: BTreeMap<Id, AdaHedge>,
    tracker: Tracker,
    response: BestResponse,
}

remembers!(Game: learners, tracker, response);

impl Config {
    pub fn rule(&self, context: &Context) -> Result<Game> {
        Game::new(self.conversion, context.problem, if self.optimism { Widths::Linear } else { Widths::None })
    }
}

impl Game {
    pub fn new(conversion: Conversion, problem: &Problem, widths: Widths) -> Result<Self> {
        Ok(Self {
            aim: Aim::new(conversion, problem)?,
            widths,
            test: ExactTest::new(problem),
            learners: BTreeMap::new(),
            tracker: Tracker::new(Tracking::C, problem.arms.len()),
            response: BestResponse::new(problem, true),
        })
    }
}

/// U, for an arm that the alternative moves by `shift`. ln t is both h and the cap, as in the authors' code.
#[inline(always)]
pub fn optimistic_gain<S: Simd, V: Lanes<S>>(shift: V, variance: V, log_round: f64) -> V {
    let optimistic = shift.abs() + (variance * (2.0 * log_round)).sqrt();
    (optimistic * optimistic * 0.5).min(log_round)
}

/// The paper's threshold with the ridge η = 1 and M = 1.
pub fn original_threshold(view: &View) -> f64 {
    let (problem, dimension) = (view.problem, view.problem.dimension() as f64);
    let volume = (view.estimator.total as f64 * problem.longest_arm.powi(2) / dimension).ln_1p();
    ((dimension / 2.0 * volume - problem.delta.ln()).sqrt() + 0.5_f64.sqrt()).powi(2)
}

impl Rule for Game {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (estimator, leader, arms) = (view.estimator, self.aim.leader(view), view.problem.arms.len());
        let learner = self.learners.entry(estimator.id(leader)).or_insert_with(|| AdaHedge::new(arms));
        Ok(specialized!(estimator.size, cpu => {
            let log_round = estimator.log_round(cpu);
            let design = Weights { weights: &learner.weights, total: learner.total, floor: learner.total * (DESIGN_FLOOR / arms as f64) };
            let arm = self.tracker.propose_in(cpu, estimator, &learner.weights, 1.0 / learner.total, 0.0);
            let next = view.prepared.as_deref_mut().map(|prepared| (arm, prepared));
            let Some((reach, shifts)) = self.response.respond_in(cpu, estimator, &self.aim.goal, leader, design, next) else {
                return Choice::LongerShortlist;
            };
            self.tracker.accept();
            let shifts = shifts.part(cpu);
            learner.feed_in(cpu, #[inline(always)] |block| {
                let variance = match self.widths {
                    Widths::Linear => estimator.arms.norms.blocks[block].load(cpu),
                    Widths::Independent => estimator.counts.blocks[block].load(cpu).max(1.0).recip(),
                    Widths::None => return (shifts[block].load(cpu) * reach) * (shifts[block].load(cpu) * (0.5 * reach)),
                };
                optimistic_gain(shifts[block].load(cpu) * reach, variance, log_round)
            });
            Choice::Pull(arm)
        }))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), takes_shortlist: !self.aim.is_original(), ..Needs::default() }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), Some(self.response.pair))
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        Ok(Judgement::Stop(self.test.verdict(view, &self.aim, || original_threshold(view))))
    }
}
