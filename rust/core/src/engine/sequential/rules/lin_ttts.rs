//! L-T3C (Shang, 2021): top-two Thompson sampling, with the cheapest rival as the challenger.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::engine::sequential::exact::{Aim, Conversion, ExactTest, loglog_threshold};
use crate::engine::sequential::{Choice, Context, Id, Judgement, Needs, Rule, RuleTrace, Variances, View};
use crate::error::Result;
use crate::linalg::Vector;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct TopTwo {
    aim: Aim,
    test: ExactTest,
    variances: Variances,
    per_arm: Vector,
    per_answer: Vector,
    moment: Vector,
    draw: Vector,
    pair: (Id, Id),
}

remembers!(TopTwo: pair);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<TopTwo> {
        let zeros = Vector::zeros(problem.dimension());
        Ok(TopTwo {
            aim: Aim::new(self.0, problem)?,
            test: ExactTest::new(problem),
            variances: Variances::new(problem.dimension(), problem.answers.len()),
            per_arm: Vector::zeros(problem.arms.len()),
            per_answer: Vector::zeros(problem.answers.len()),
            moment: zeros.clone(),
            draw: zeros,
            pair: Default::default(),
        })
    }
}

impl Rule for TopTwo {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (problem, estimator, goal) = (view.problem, view.estimator, &self.aim.goal);
        // V⁻¹·Σ √Nₐ·ξₐ·a has the covariance V⁻¹, and needs no factorisation.
        for (noise, &count) in self.per_arm.iter_mut().zip(estimator.counts.iter()) {
            *noise = if count > 0.0 { count.sqrt() * view.random.sample::<f64, _>(StandardNormal) } else { 0.0 };
        }
        problem.arms.weighted_sum(&self.per_arm, &mut self.moment);
        estimator.inverse.apply(&self.moment, &mut self.draw);
        self.draw.add_scaled(1.0, &estimator.parameter);
        problem.answers.project(&self.draw, &mut self.per_answer);
        let (leader, means) = (goal.greedy(&self.per_answer), &estimator.answers().means);
        let variances = self.variances.update(estimator, goal, leader);
        // Rivals that seem better all cost nothing, so the margin keeps its sign.
        let score = |rival: usize| goal.margin(means[leader], means[rival]) / variances[rival].sqrt();
        let scores = goal.rivals(leader, means.len()).map(|rival| (rival, score(rival)));
        let rival = scores.min_by(|left, right| left.1.total_cmp(&right.1)).map_or(leader, |it| it.0);
        self.pair = (estimator.id(leader), estimator.id(rival));
        Ok(Choice::Pull(self.variances.best_pull(estimator, goal, (leader, rival), &mut self.per_arm)))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (None, Some(self.pair))
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        Ok(Judgement::Stop(self.test.verdict(view, &self.aim, || loglog_threshold(view))))
    }
}
