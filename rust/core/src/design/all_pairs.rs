//! The design that makes the largest variance among all pairs of some answers least, on few arms.

use super::{Accuracy, Design, Solver, Target};
use crate::error::Result;
use crate::interrupt;
use crate::linalg::{Factor, Rows, Vector};
use crate::question::{Goal, Problem};
use crate::ranking::keep_highest;

/// Smaller weights, as a share of an even one, are left out.
const LEAST_WEIGHT: f64 = 1e-3;
/// The variance that may be given up to a smaller support, or to a pair that was not looked at.
const LEEWAY: f64 = 1.02;

/// Each of `leaders` against each answer that has a 1 in `rivals`.
pub struct AllPairs<'a> {
    pub problem: &'a Problem,
    pub goal: &'a Goal,
    pub leaders: &'a [usize],
    pub rivals: &'a Vector,
}

impl AllPairs<'_> {
    /// Each leader's worst pair, for the worst of the leaders, in order; and the largest variance.
    fn worst(&self, weights: &Vector) -> Result<(Vec<(usize, usize)>, f64)> {
        let (problem, mut variances) = (self.problem, self.rivals.clone());
        let (factor, mut worst, mut rivals) = (Factor::of(&problem.arms, weights, 1e-12), Vec::new(), Vec::new());
        for (at, &leader) in self.leaders.iter().enumerate() {
            interrupt::spend(Factor::work(&problem.arms, &problem.answers))?;
            factor.norms(
                &problem.answers,
                &problem.answers.row(leader),
                self.goal.slope() / self.goal.sign(),
                &mut variances,
            );
            variances.multiply(self.rivals);
            variances[leader] = 0.0;
            rivals.push(variances.argmax());
            worst.push((at, variances[rivals[at]]));
        }
        keep_highest(&mut worst, 8 * problem.dimension());
        Ok((worst.iter().map(|&(at, _)| (self.leaders[at], rivals[at])).collect(), worst[0].1))
    }

    /// Solves on the pairs that have been the worst so far, with the arms that `allowed` has a 1 for.
    fn solve(&self, pairs: &mut Vec<(usize, usize)>, allowed: &Vector) -> Result<(Vector, f64)> {
        let (problem, centre) = (self.problem, Vector::zeros(self.problem.dimension()));
        loop {
            let rows = Rows::from_fn(pairs.len(), centre.len(), |at, row| {
                self.goal.direction(&problem.answers, pairs[at].0, pairs[at].1, row)
            });
            let (scales, mut design) = (Vector::filled(pairs.len(), 1.0), Design::cold(allowed.len(), pairs.len()));
            let target = Target {
                rows: &rows,
                centre: &centre,
                slope: 1.0,
                scales: &scales,
                precisions: allowed.contains(&0.0).then_some(allowed),
            };
            Solver::new(&problem.arms).solve(&problem.arms, &target, &mut design, Accuracy::PHASE)?;
            let least = LEAST_WEIGHT / allowed.len() as f64;
            let mut weights = Vector::from_fn(allowed.len(), |arm| allowed[arm] * design.weights[arm]);
            weights.normalise();
            let (mut worst, largest) = self.worst(&weights)?;
            worst.retain(|pair| !pairs.contains(pair));
            if worst.is_empty() || largest <= design.upper * (1.0 + LEEWAY) / 2.0 {
                weights.iter_mut().filter(|weight| **weight < least).for_each(|weight| *weight = 0.0);
                return Ok((weights, largest));
            }
            pairs.append(&mut worst);
        }
    }

    /// The weights and their largest variance ρ. Light arms are dropped while there are more than `enough(ρ)`.
    pub fn design(&self, enough: impl Fn(f64) -> usize) -> Result<(Vector, f64)> {
        let mut allowed = Vector::filled(self.problem.arms.len(), 1.0);
        let (mut pairs, _) = self.worst(&allowed)?;
        // The leaders' worst rivals are often all one answer, so a ring brings every leader in from the start.
        if (2..=8 * self.problem.dimension()).contains(&self.leaders.len()) {
            pairs.extend(self.leaders.iter().copied().zip(self.leaders.iter().copied().cycle().skip(1)));
        }
        let mut best = self.solve(&mut pairs, &allowed)?;
        let limit = LEEWAY * best.1;
        loop {
            let mut support: Vec<(usize, f64)> = best.0.iter().copied().enumerate().filter(|it| it.1 > 0.0).collect();
            let fewer = (support.len() / 3).max(enough(best.1)).max(self.problem.dimension());
            if fewer >= support.len() {
                return Ok(best);
            }
            keep_highest(&mut support, fewer);
            allowed.fill(0.0);
            support.iter().for_each(|&(arm, _)| allowed[arm] = 1.0);
            // Near twins share their weight, so a basis is kept however light it is.
            self.problem.basis()?.iter().for_each(|&arm| allowed[arm] = 1.0);
            match self.solve(&mut pairs, &allowed)? {
                next if next.1 <= limit
                    && next.0.iter().filter(|&&it| it > 0.0).count()
                        < best.0.iter().filter(|&&it| it > 0.0).count() =>
                {
                    best = next
                }
                _ => return Ok(best),
            }
        }
    }
}
