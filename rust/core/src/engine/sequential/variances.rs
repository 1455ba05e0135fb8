//! The variances ‖y‖²_{V_N⁻¹} of one answer's comparisons with all others.

use super::{Change, Estimator, Version};
use crate::linalg::simd::*;
use crate::linalg::{CANCELLATION, Vector, entrywise};
use crate::question::Goal;

/// Follows the estimator's steps in O(Z) while the answer stays the same. Keep one for each goal.
#[derive(Clone, Debug)]
pub struct Variances {
    pub values: Vector,
    answer: usize,
    /// The last one that was found cheapest.
    rival: usize,
    version: Version,
    direction: Vector,
    solved: Vector,
}

impl Variances {
    pub fn new(dimension: usize, answers: usize) -> Self {
        let zeros = Vector::zeros(dimension);
        Self {
            values: Vector::zeros(answers),
            answer: usize::MAX,
            rival: 0,
            version: Version::default(),
            direction: zeros.clone(),
            solved: zeros,
        }
    }

    pub fn update(&mut self, estimator: &Estimator, goal: &Goal, answer: usize) -> &Vector {
        vectorized!(simd => self.update_in(simd, estimator, goal, answer));
        &self.values
    }

    #[inline(always)]
    pub fn update_in<C: Cpu>(&mut self, cpu: C, estimator: &Estimator, goal: &Goal, answer: usize) {
        let since = estimator.version.since(self.version);
        if answer != self.answer || since == Change::Other {
            self.compute(estimator, goal, answer);
        } else if since == Change::Step {
            let moved = &estimator.answers().moved;
            let own = goal.sign() * moved.at(answer);
            for (value, other) in self.values.part_mut(cpu).iter_mut().zip(moved.part(cpu)) {
                let change = other.load(cpu).mul_add(-goal.slope(), own);
                value.store((change * -estimator.gain).mul_add(change, value.load(cpu)).max(0.0));
            }
        }
        (self.answer, self.version) = (answer, estimator.version);
    }

    #[inline(never)]
    fn compute(&mut self, estimator: &Estimator, goal: &Goal, answer: usize) {
        let answers = estimator.answers();
        self.values.resize(answers.rows.len());
        vectorized!(simd => {
            answers.rows.combine_in(simd, [(answer, goal.sign())], &mut self.direction);
            estimator.inverse.apply_in(simd, &self.direction, &mut self.solved);
            answers.rows.project_in(simd, &self.solved, &mut self.values);
            for block in 0..self.values.blocks.len() {
                let apart = answers.norms.blocks[block].load(simd).mul_add(goal.slope() * goal.slope(), answers.norms[answer]);
                let values = self.values.blocks[block].load(simd).mul_add(-2.0 * goal.slope(), apart);
                self.values.blocks[block].store(values);
                let rivals = goal.rivals_in(simd, block, answer, answers.rows.len());
                for rival in marked(block, values.simd_lt(apart * CANCELLATION) & rivals) {
                    self.values[rival] = self.of_pair(estimator, goal, answer, rival);
                }
            }
        });
    }

    /// One variance, from the direction itself.
    pub fn of_pair(&mut self, estimator: &Estimator, goal: &Goal, answer: usize, rival: usize) -> f64 {
        vectorized!(simd => {
            estimator.answers().rows.combine_in(simd, goal.terms(answer, rival), &mut self.direction);
            estimator.inverse.apply_in(simd, &self.direction, &mut self.solved);
            dot(simd, &self.direction.blocks, &self.solved.blocks).max(0.0)
        })
    }

    /// The variance of one pair, and in `out` ⟨a,V_N⁻¹y⟩ for each arm.
    pub fn influence(&mut self, estimator: &Estimator, goal: &Goal, pair: (usize, usize), out: &mut Vector) -> f64 {
        let variance = self.of_pair(estimator, goal, pair.0, pair.1);
        estimator.arms.rows.project(&self.solved, out);
        variance
    }

    /// The pull that most lowers the variance of one pair. `gains` is room for a number per arm.
    pub fn best_pull(&mut self, estimator: &Estimator, goal: &Goal, pair: (usize, usize), gains: &mut Vector) -> usize {
        self.influence(estimator, goal, pair, gains);
        let norms = &estimator.arms.norms;
        entrywise!(gains, |gain, norm = norms| gain * gain / (norm + 1.0));
        gains.argmax()
    }

    /// The cheapest rival of `answer`, and its cost: the GLR.
    pub fn cheapest(&mut self, estimator: &Estimator, goal: &Goal, answer: usize) -> (usize, f64) {
        vectorized!(simd => self.cheapest_in(simd, estimator, goal, answer))
    }

    #[inline(always)]
    pub fn cheapest_in<C: Cpu>(&mut self, cpu: C, estimator: &Estimator, goal: &Goal, answer: usize) -> (usize, f64) {
        self.update_in(cpu, estimator, goal, answer);
        let cheapest = goal.cheapest_in(cpu, answer, self.rival, &estimator.answers().means, &self.values);
        self.rival = cheapest.0;
        cheapest
    }
}
