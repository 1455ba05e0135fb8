//! Lazy Track-and-Stop (Jedra and Proutière, 2020): solve for the design only when the samples have doubled.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::design::{Accuracy, Oracle};
use crate::engine::sequential::exact::{Aim, Conversion, ExactTest};
use crate::engine::sequential::game::{Tracker, Tracking};
use crate::engine::sequential::{Choice, Context, Judgement, Needs, Rule, RuleTrace, View};
use crate::error::Result;
use crate::linalg::{Factor, Vector};
use crate::memory::remembers;

/// u of the original threshold.
const SLACK: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct LazyTas {
    aim: Aim,
    test: ExactTest,
    oracle: Oracle,
    tracker: Tracker,
    weights: Vector,
    next_solve: u64,
    /// c: the least eigenvalue of the basis's design.
    basis_eigenvalue: f64,
    /// The least eigenvalue of V_N, which only rises, is known to be above this.
    known_eigenvalue: f64,
    forced_pulls: usize,
    factor: Factor,
}

remembers!(LazyTas: oracle, tracker, weights, next_solve, known_eigenvalue, forced_pulls);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<LazyTas> {
        let (arms, dimension) = (&problem.arms, problem.dimension());
        let basis_eigenvalue = if arms.is_diagonal() {
            1.0
        } else {
            let basis = DMatrix::from_iterator(
                dimension,
                dimension,
                problem.basis()?.iter().flat_map(|&arm| arms.row(arm).to_vec()),
            );
            (&basis * basis.transpose()).symmetric_eigenvalues().min().max(1e-12)
        };
        Ok(LazyTas {
            aim: Aim::new(self.0, problem)?,
            test: ExactTest::new(problem),
            oracle: Oracle::new(problem),
            tracker: Tracker::new(Tracking::C, arms.len()),
            weights: Vector::uniform(arms.len()),
            next_solve: 0,
            basis_eigenvalue,
            known_eigenvalue: 0.0,
            forced_pulls: 0,
            factor: Factor::new(arms),
        })
    }
}

impl LazyTas {
    fn is_explored(&mut self, &View { problem, estimator, .. }: &View) -> bool {
        let needed = self.basis_eigenvalue * (estimator.total as f64 / problem.dimension() as f64).sqrt();
        // Equality, which the initial pulls of independent arms meet exactly, counts as explored.
        let needed = needed * (1.0 - 1e-9);
        for level in [1.2 * needed, needed] {
            if self.known_eigenvalue < needed {
                self.factor.build(&problem.arms, &estimator.counts, -level);
                self.known_eigenvalue = if self.factor.is_definite() { level } else { self.known_eigenvalue };
            }
        }
        self.known_eigenvalue >= needed
    }
}

impl Rule for LazyTas {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (problem, estimator) = (view.problem, view.estimator);
        if estimator.total >= self.next_solve {
            self.next_solve = (estimator.total + 1).next_power_of_two();
            let means = &estimator.answers().means;
            let design = match self.aim.is_eps_aware() {
                true => self.oracle.furthest(problem, means, Accuracy::PHASE)?.1,
                false => self.oracle.design(problem, &self.aim.goal, means, view.greedy, Accuracy::PHASE)?,
            };
            self.weights = design.map_or_else(|| Vector::uniform(problem.arms.len()), |design| design.weights.clone());
        }
        let tracked = self.tracker.track(estimator, &self.weights);
        if self.is_explored(view) {
            return Ok(Choice::Pull(tracked));
        }
        self.forced_pulls += 1;
        Ok(Choice::Pull(problem.basis()?[(self.forced_pulls - 1) % problem.dimension()]))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), None)
    }

    /// λ_min(V_N) ≥ c holds from the initial pulls on.
    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        let (problem, ridge) = (view.problem, SLACK * self.basis_eigenvalue);
        Ok(Judgement::Stop(self.test.verdict(view, &self.aim, || {
            self.factor.build(&problem.arms, &view.estimator.counts, ridge);
            (1.0 + SLACK)
                * ((self.factor.log_determinant() - problem.dimension() as f64 * ridge.ln()) / 2.0 - problem.delta.ln())
        })))
    }
}
