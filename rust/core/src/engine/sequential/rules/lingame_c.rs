//! LinGame-C (Degenne, Ménard, Shang and Valko, 2020): one learner over all pairs of an arm and an answer.

use serde::{Deserialize, Serialize};

use super::lingame::{optimistic_gain, original_threshold};
use crate::capacity::MAX_ENTRIES;
use crate::engine::sequential::exact::{Aim, Conversion, ExactTest};
use crate::engine::sequential::game::{AdaHedge, BestResponse, DESIGN_FLOOR, Weights};
use crate::engine::sequential::{Choice, Context, Judgement, Needs, Rule, RuleTrace, View};
use crate::error::{Result, require};
use crate::interrupt;
use crate::linalg::{Vector, entrywise};
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct ConvexGame {
    aim: Aim,
    test: ExactTest,
    response: BestResponse,
    /// These have a run of K entries for each answer.
    learner: AdaHedge,
    gains: Vector,
    credits: Vector,
    per_arm: Vector,
}

remembers!(ConvexGame: response, learner, credits);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<ConvexGame> {
        let (pairs, most) = (problem.arms.len() * problem.answers.len(), MAX_ENTRIES / 10);
        require!(pairs <= most, "algorithm: it learns on {pairs} pairs of an arm and an answer; the limit is {most}");
        Ok(ConvexGame {
            aim: Aim::new(self.0, problem)?,
            test: ExactTest::new(problem),
            response: BestResponse::new(problem, true),
            learner: AdaHedge::new(pairs),
            gains: Vector::zeros(pairs),
            credits: Vector::zeros(pairs),
            per_arm: Vector::zeros(problem.arms.len()),
        })
    }
}

impl Rule for ConvexGame {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (estimator, leader, arms) = (view.estimator, self.aim.leader(view), self.per_arm.len());
        interrupt::spend(10 * self.gains.len())?;
        self.credits.add_scaled(1.0 / self.learner.total, &self.learner.weights);
        let pair = self.credits.argmax();
        self.credits[pair] -= 1.0;
        // The leader's slice may have next to no mass.
        self.per_arm
            .iter_mut()
            .zip(&(*self.learner.weights)[leader * arms..])
            .for_each(|(own, weight)| *own = weight + 1e-200);
        self.per_arm.normalise();
        let design = Weights { weights: &self.per_arm, total: 1.0, floor: DESIGN_FLOOR / arms as f64 };
        let (reach, shifts) = self.response.respond(estimator, &self.aim.goal, leader, design);
        let (norms, log_round) = (&estimator.arms.norms, estimator.round().ln());
        // Any other answer's best response is μ̂ itself.
        for (scale, answers) in [(0.0, 0..self.gains.len() / arms), (reach, leader..leader + 1)] {
            entrywise!(self.per_arm, |_, shift = shifts, norm = norms| optimistic_gain(shift * scale, norm, log_round));
            answers.for_each(|answer| (*self.gains)[answer * arms..][..arms].copy_from_slice(&self.per_arm));
        }
        self.learner.feed(&self.gains);
        Ok(Choice::Pull(pair % arms))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (None, Some(self.response.pair))
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        Ok(Judgement::Stop(self.test.verdict(view, &self.aim, || original_threshold(view))))
    }
}
