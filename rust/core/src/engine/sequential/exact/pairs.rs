//! The greedy step of the XY algorithms: the pull that most lowers the largest variance among many pairs.

use rand::RngExt;

use crate::capacity::MAX_ENTRIES;
use crate::engine::sequential::{Change, Estimator, Variances, Version};
use crate::error::{Result, require};
use crate::interrupt;
use crate::linalg::Vector;
use crate::linalg::simd::*;
use crate::memory::remembers;
use crate::question::{Goal, Problem};
use crate::random::Random;

const TIE: f64 = 1e-12;

#[derive(Clone, Debug)]
pub struct GreedyPairs {
    rows: Vec<Variances>,
    /// The pairs are each of `leaders` against each answer that has a 1 in `rivals`.
    leaders: Vec<usize>,
    rivals: Vector,
    /// For each leader, a bound on its largest variance. It holds while the estimator only steps on from `version`.
    ceilings: Vector,
    version: Version,
    /// The leader of the last worst pair.
    hint: usize,
    /// For each arm, a lower bound on the largest variance after pulling it.
    after: Vector,
    per_arm: Vector,
    per_answer: Vector,
    row: Vector,
    solved: Vector,
    /// The largest variance after the last pull: ρ.
    pub largest: f64,
}

remembers!(GreedyPairs: leaders, rivals, hint, largest);

impl GreedyPairs {
    pub fn new(problem: &Problem) -> Result<Self> {
        let (count, most) = (problem.answers.len(), MAX_ENTRIES.isqrt());
        require!(
            count <= most,
            "algorithm: it works on all pairs of answers, so the limit here is {most} answers, not {count}"
        );
        let (answers, per_arm, zeros) =
            (problem.answers.len(), Vector::zeros(problem.arms.len()), Vector::zeros(problem.dimension()));
        Ok(Self {
            rows: vec![Variances::new(problem.dimension(), answers); answers],
            leaders: (0..answers).collect(),
            rivals: Vector::filled(answers, 1.0),
            ceilings: Vector::filled(answers, f64::INFINITY),
            version: Version::default(),
            hint: 0,
            after: per_arm.clone(),
            per_arm,
            per_answer: Vector::zeros(answers),
            row: zeros.clone(),
            solved: zeros,
            largest: f64::INFINITY,
        })
    }

    /// Keeps the pairs of active answers; a lone one is paired with all the others.
    pub fn restrict(&mut self, active: &[bool]) {
        self.leaders.clear();
        self.leaders.extend((0..active.len()).filter(|&answer| active[answer]));
        self.ceilings.fill(f64::INFINITY);
        self.hint = self.leaders.first().copied().unwrap_or(0);
        let lone = self.leaders.len() == 1;
        self.rivals.iter_mut().zip(active).for_each(|(rival, &active)| *rival = f64::from(active || lone));
    }

    /// Only the pairs that decide the minimum are ever crossed with the arms: each candidate pull is
    /// checked against all pairs, and the pair that refutes it tightens the bounds of all arms.
    pub fn step(&mut self, estimator: &Estimator, goal: &Goal, random: &mut Random) -> Result<usize> {
        vectorized!(simd => for &leader in &self.leaders {
            self.rows[leader].update_in(simd, estimator, goal, leader);
        });
        if estimator.version.since(std::mem::replace(&mut self.version, estimator.version)) != Change::Step {
            self.ceilings.fill(f64::INFINITY);
        }
        self.after.fill(0.0);
        self.per_answer.fill(0.0);
        let (mut pair, mut variance) = self.worst_pair(goal, 0.0);
        loop {
            interrupt::spend(self.leaders.len() * self.rivals.len() + estimator.arms.rows.work())?;
            self.rows[pair.0].influence(estimator, goal, pair, &mut self.per_arm);
            let before = self.rows[pair.0].values[pair.1];
            for ((after, cross), norm) in
                self.after.iter_mut().zip(self.per_arm.iter()).zip(estimator.arms.norms.iter())
            {
                *after = after.max(before - cross * cross / (1.0 + norm));
            }
            let least = self.after[self.after.argmin()];
            let tied = || (0..self.after.len()).filter(|&arm| self.after[arm] <= least + TIE * least.abs());
            let arm = tied().nth(random.random_range(0..tied().count())).unwrap_or(0);

            estimator.arms.rows.copy_row(arm, 1.0, &mut self.row);
            estimator.inverse.apply(&self.row, &mut self.solved);
            estimator.answers().rows.project(&self.solved, &mut self.per_answer);
            let scale = variance;
            (pair, variance) = self.worst_pair(goal, 1.0 / (1.0 + estimator.arms.norms[arm]));
            if variance <= self.after[arm] + TIE * scale.max(before) {
                self.largest = variance;
                return Ok(arm);
            }
            // Rounding must not let the same arm fail the same way twice.
            self.after[arm] = variance;
        }
    }

    /// The pair with the largest variance after the step that `per_answer` and `gain` describe.
    fn worst_pair(&mut self, goal: &Goal, gain: f64) -> ((usize, usize), f64) {
        let mut worst = ((self.hint, 0), f64::NEG_INFINITY);
        vectorized!(simd => for leader in std::iter::once(self.hint).chain(self.leaders.iter().copied()) {
            if self.ceilings[leader] * (1.0 + TIE) < worst.1 {
                continue;
            }
            let (mut least, own) = (Least::new(simd), goal.sign() * self.per_answer[leader]);
            let mut ceiling = splat(simd, 0.0);
            for (block, before) in self.rows[leader].values.blocks.iter().enumerate() {
                let change = self.per_answer.blocks[block].load(simd).mul_add(-goal.slope(), own);
                let eligible = self.rivals.blocks[block].load(simd).simd_gt(0.0) & indexes(simd, block).simd_ne(leader as f64);
                least.offer(indexes(simd, block), change * change * gain - before.load(simd), eligible);
                ceiling = ceiling.max(eligible.select(before.load(simd), splat(simd, 0.0)));
            }
            self.ceilings[leader] = ceiling.reduce_max();
            let (rival, negated) = least.finish(simd);
            if -negated > worst.1 || (-negated == worst.1 && leader < worst.0.0) {
                worst = ((leader, rival), -negated);
            }
        });
        self.hint = worst.0.0;
        worst
    }
}
