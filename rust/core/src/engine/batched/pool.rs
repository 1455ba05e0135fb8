//! All the data so far, pooled. It guides the plans and the bets, and is never evidence itself.

use std::borrow::Cow;

use crate::error::Result;
use crate::linalg::{Factor, Vector};
use crate::model::{Fit, Guesses, Pooled, Sample, Tails, Tally};
use crate::question::{Claim, Goal, Problem};
use crate::ranking::keep_highest;

/// Of this many answers with the best means, the [`CANDIDATES`] with the highest GLR are followed.
const SCOUTED: usize = 6;
const CANDIDATES: usize = 3;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub answer: usize,
    pub claim: Claim,
    /// Its cheapest rival, and that cost.
    pub rival: usize,
    pub glr: f64,
    /// The pooled variance of each of its comparisons.
    pub variances: Vector,
}

#[derive(Clone, Debug)]
pub struct Pool {
    pub tallies: Vec<Tally>,
    pub total: u64,
    pub guesses: Guesses,
    /// The answers' means, in units of σ̂ when σ is unknown.
    pub means: Vector,
    /// The problem's goal, in the units of `means`.
    pub goal: Goal,
    pub greedy: usize,
    /// The best first. Empty until the data span the space and show some noise.
    pub candidates: Vec<Candidate>,
    /// The variances of the greedy answer's differences from the others.
    pub gap_variances: Vector,
    factor: Factor,
}

impl Pool {
    pub fn new(problem: &Problem) -> Self {
        let (arms, (low, high)) = (problem.arms.len(), problem.noise.range().unwrap_or_default());
        Self {
            tallies: vec![Tally::default(); arms],
            total: 0,
            guesses: Guesses {
                precisions: Vector::filled(arms, 1.0),
                centres: Vector::filled(arms, (low + high) / 2.0),
            },
            factor: Factor::new(&problem.arms),
            means: Vector::zeros(problem.answers.len()),
            goal: problem.goal.scaled(f64::from(problem.noise.tails() != Tails::Unscaled)),
            greedy: 0,
            candidates: Vec::new(),
            gap_variances: Vector::zeros(problem.answers.len()),
        }
    }

    /// The margin of a comparison, in the units of `means`.
    pub fn margin(&self, answer: usize, rival: usize) -> f64 {
        self.goal.margin(self.means[answer], self.means[rival])
    }

    /// The margin that ε alone gives the best answer, in the units of `means`; 0 while that is unknown.
    pub fn least_margin(&self) -> f64 {
        self.margin(self.greedy, self.greedy).max(0.0)
    }

    pub fn has_defined_goal(&self) -> bool {
        !self.goal.is_undefined_at(self.means[self.greedy])
    }

    /// The pooled variance of each comparison of `answer`.
    pub fn variances(&self, problem: &Problem, answer: usize) -> Cow<'_, Vector> {
        let known = self.candidates.iter().find(|it| it.answer == answer);
        known.map_or_else(|| Cow::Owned(self.solve_variances(problem, answer)), |it| Cow::Borrowed(&it.variances))
    }

    fn solve_variances(&self, problem: &Problem, answer: usize) -> Vector {
        let (mut variances, ratio) = (Vector::zeros(self.means.len()), self.goal.slope() / self.goal.sign());
        self.factor.norms(&problem.answers, &problem.answers.row(answer), ratio, &mut variances);
        variances
    }

    pub fn add(&mut self, problem: &Problem, samples: &[Sample]) -> Result<()> {
        for sample in samples {
            self.tallies[sample.arm].add(sample.tally);
            self.total += sample.tally.count;
        }
        let samples = Sample::all(&self.tallies);
        let fit = Fit::of(problem, &samples)?;
        let residual = fit.residual_squares(problem, &samples);
        let scale = match problem.noise.tails() == Tails::Unscaled {
            true => residual.map_or(0.0, |(squares, freedom)| (freedom / squares).sqrt()),
            false => 1.0,
        };
        self.goal = problem.goal.scaled(scale);
        if fit.rank < problem.dimension() || scale == 0.0 {
            return Ok(());
        }
        let squares = residual.map_or(0.0, |(squares, _)| squares);
        let pooled = Pooled { geometry: problem, tallies: &self.tallies, total: self.total, fit: &fit, squares };
        problem.noise.guess(&pooled, &mut self.guesses);
        problem.answers.project(&fit.parameter, &mut self.means);
        self.means.scale(scale);
        self.scout(problem);
        Ok(())
    }

    fn scout(&mut self, problem: &Problem) {
        let goal = &problem.goal;
        let weights =
            Vector::from_fn(self.tallies.len(), |arm| self.tallies[arm].size() * self.guesses.precisions[arm]);
        self.factor.build(&problem.arms, &weights, 0.0);
        let factor = &self.factor;
        self.greedy = goal.greedy(&self.means);
        factor.norms(&problem.answers, &problem.answers.row(self.greedy), 1.0, &mut self.gap_variances);

        let is_good = |&answer: &usize| answer == self.greedy || self.margin(answer, self.greedy) > 0.0;
        let good = (0..self.means.len()).filter(is_good);
        let mut ranked: Vec<(usize, f64)> = good.map(|answer| (answer, goal.sign() * self.means[answer])).collect();
        keep_highest(&mut ranked, SCOUTED);
        let scouted: Vec<usize> = ranked.into_iter().map(|(answer, _)| answer).collect();
        let old: Vec<usize> =
            self.candidates.iter().map(|it| it.answer).filter(|it| is_good(it) && !scouted.contains(it)).collect();
        let assess = |answer| {
            let variances = self.solve_variances(problem, answer);
            let (rival, glr) = self.goal.cheapest(answer, &self.means, &variances);
            Candidate { answer, claim: problem.question.claim(goal, &self.means, answer), rival, glr, variances }
        };
        self.candidates = scouted.into_iter().chain(old).map(assess).collect();
        self.candidates.sort_by(|left, right| right.glr.total_cmp(&left.glr));
        self.candidates.truncate(CANDIDATES);
    }
}
