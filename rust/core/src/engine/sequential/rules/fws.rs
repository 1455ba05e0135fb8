//! FWS (Wang, Tzeng and Proutière, 2021): a Frank-Wolfe step on the least cost, against all rivals that are near it.

use serde::{Deserialize, Serialize};

use crate::engine::sequential::exact::{Aim, Conversion, ExactTest, loglog_threshold};
use crate::engine::sequential::{Choice, Context, Judgement, Needs, Rule, View};
use crate::error::Result;
use crate::linalg::{Factor, Vector};
use crate::memory::remembers;

/// The step's linear program is solved by this many rounds of a game.
const GAME_ROUNDS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct Fws {
    aim: Aim,
    test: ExactTest,
    weights: Vector,
    factor: Factor,
    variances: Vector,
    /// ⟨v,∇C⟩ − C at each corner v, for each near rival.
    payoffs: Vec<Vector>,
    direction: Vector,
    solved: Vector,
    step: Vector,
    scores: Vector,
}

remembers!(Fws: weights);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<Fws> {
        let (per_arm, zeros) = (Vector::zeros(problem.arms.len()), Vector::zeros(problem.dimension()));
        Ok(Fws {
            aim: Aim::new(self.0, problem)?,
            test: ExactTest::new(problem),
            weights: Vector::uniform(per_arm.len()),
            factor: Factor::new(&problem.arms),
            variances: Vector::zeros(problem.answers.len()),
            payoffs: Vec::new(),
            direction: zeros.clone(),
            solved: zeros,
            step: per_arm.clone(),
            scores: per_arm,
        })
    }
}

impl Fws {
    /// Fills `payoffs`, and returns how many rivals are near; none if the leader is tied.
    fn near_rivals(&mut self, view: &View) -> usize {
        let (problem, goal, leader, means) =
            (view.problem, &self.aim.goal, self.aim.leader(view), &view.estimator.answers().means);
        self.factor.build(&problem.arms, &self.weights, 0.0);
        problem.answers.copy_row(leader, goal.sign(), &mut self.direction);
        self.factor.norms(&problem.answers, &self.direction, goal.slope(), &mut self.variances);
        let (_, least) = goal.cheapest(leader, means, &self.variances);
        let (reach, mut near) = (least + view.estimator.round().powf(-0.9) / self.weights.len() as f64, 0);
        for rival in goal.rivals(leader, means.len()).filter(|_| least > 0.0) {
            let cost = goal.twice_cost(means[leader], means[rival], self.variances[rival]) / 2.0;
            if cost <= reach {
                self.payoffs.resize_with(self.payoffs.len().max(near + 1), || self.step.clone());
                goal.direction(&problem.answers, leader, rival, &mut self.direction);
                let variance = self.factor.solve(&self.direction, &mut self.solved);
                problem.arms.project(&self.solved, &mut self.payoffs[near]);
                self.payoffs[near].iter_mut().for_each(|it| *it = cost * (*it * *it / variance - 1.0));
                near += 1;
            }
        }
        near
    }

    /// v: the average of the best replies to rivals that are weighted by how little they have been paid.
    fn solve_step(&mut self, near: usize) {
        let (payoffs, rounds) = (&self.payoffs[..near], if near == 1 { 1 } else { GAME_ROUNDS });
        let (scale, mut paid) =
            (payoffs.iter().map(Vector::largest).fold(1e-300, f64::max), vec![0.0; if near == 1 { 0 } else { near }]);
        self.step.fill(0.0);
        for _ in 0..rounds {
            let least = paid.iter().copied().fold(f64::MAX, f64::min);
            self.scores.fill(0.0);
            for (at, payoff) in payoffs.iter().enumerate() {
                self.scores.add_scaled(paid.get(at).map_or(1.0, |own| (2.0 * (least - own) / scale).exp()), payoff);
            }
            let arm = self.scores.argmax();
            self.step[arm] += 1.0 / rounds as f64;
            paid.iter_mut().zip(payoffs).for_each(|(paid, payoff)| *paid += payoff[arm]);
        }
    }
}

impl Rule for Fws {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (round, arms) = (view.estimator.round(), self.weights.len() as u64);
        let laps = (view.estimator.total + 1) / arms;
        match if laps > 0 && laps.isqrt().pow(2) == laps { 0 } else { self.near_rivals(view) } {
            0 => self.step.fill(1.0 / arms as f64),
            near => self.solve_step(near),
        }
        self.weights.scale(1.0 - 1.0 / round);
        self.weights.add_scaled(1.0 / round, &self.step);
        let lags = self.weights.iter().zip(view.estimator.counts.iter()).map(|(weight, count)| weight / count.max(0.5));
        self.scores.iter_mut().zip(lags).for_each(|(score, lag)| *score = lag);
        Ok(Choice::Pull(self.scores.argmax()))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        Ok(Judgement::Stop(self.test.verdict(view, &self.aim, || loglog_threshold(view))))
    }
}
