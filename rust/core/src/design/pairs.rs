//! Designs for any list of comparisons among a modest number of answers, by multiplicative steps.

use crate::error::Result;
use crate::interrupt;
use crate::linalg::{Factor, Vector, entrywise};
use crate::model::Geometry;

/// (answer, multiple) terms.
type Terms = [(usize, f64); 2];

pub struct PairDesign<'a> {
    geometry: &'a Geometry,
    directions: &'a [Terms],
    /// Each arm's precision; 0 if it may not be measured.
    precisions: &'a Vector,
    /// Summing to 1.
    pub weights: Vector,
    /// ‖y‖² under V_w⁻¹, for each direction.
    pub variances: Vec<f64>,
    /// The answers that occur. Unless they are independent, each has its ⟨a,V_w⁻¹z⟩ over the arms.
    members: Vec<usize>,
    influences: Vec<Vector>,
}

impl<'a> PairDesign<'a> {
    pub fn new(geometry: &'a Geometry, directions: &'a [Terms], precisions: &'a Vector) -> Result<Self> {
        let mut members: Vec<usize> = directions.iter().flatten().map(|term| term.0).collect();
        members.sort_unstable();
        members.dedup();
        let mut weights = Vector::from_fn(precisions.len(), |arm| f64::from(precisions[arm] > 0.0));
        weights.normalise();
        let influences = vec![Vector::default(); geometry.answers.len()];
        let mut design = Self { geometry, directions, precisions, weights, variances: Vec::new(), members, influences };
        design.measure().map(|()| design)
    }

    /// Brings the variances up to date with the weights, which may be counts.
    pub fn measure(&mut self) -> Result<()> {
        let (arms, answers, mut information) = (&self.geometry.arms, &self.geometry.answers, self.weights.clone());
        information.multiply(self.precisions);
        let ridge = 1e-12 * information.largest();
        self.variances.clear();
        if let Some(entries) = answers.diagonal_entries() {
            entrywise!(information, |information, entry = entries| entry * entry / (information + ridge));
            let part = |&(arm, multiple): &(usize, f64)| multiple * multiple * information.at(arm);
            self.variances.extend(self.directions.iter().map(|terms| terms.iter().map(part).sum::<f64>()));
            return interrupt::spend(4 * self.directions.len());
        }
        let (factor, mut solved) = (Factor::of(arms, &information, ridge), vec![Vector::default(); answers.len()]);
        let (mut rows, mut own) = (solved.clone(), vec![0.0; answers.len()]);
        for &answer in &self.members {
            interrupt::spend(arms.work())?;
            (rows[answer], solved[answer]) = (answers.row(answer), answers.row(answer));
            own[answer] = factor.solve(&rows[answer], &mut solved[answer]);
            self.influences[answer] = arms.projected(&solved[answer]);
        }
        self.variances.extend(self.directions.iter().map(|&[(z, p), (x, q)]| {
            let whole = p * p * own[z] + q * q * own[x];
            (whole + 2.0 * p * q * rows[z].dot(&solved[x])).max(1e-15 * whole)
        }));
        Ok(())
    }

    /// One step towards the least Σ price·variance: wₐ ∝ wₐ·√(Σ price·⟨a,V_w⁻¹y⟩²).
    pub fn improve(&mut self, prices: &[f64]) -> Result<()> {
        let (mut gains, priced) = (Vector::zeros(self.weights.len()), self.directions.iter().zip(prices));
        if let Some(entries) = self.geometry.answers.diagonal_entries() {
            let (sums, weights, precisions) = (&mut *gains, &self.weights, self.precisions);
            priced.for_each(|(terms, price)| terms.iter().for_each(|it| sums[it.0] += price * it.1 * it.1));
            entrywise!(gains, |sum, entry = entries, weight = weights, precision = precisions| {
                let influence = entry / (weight * precision).max(1e-100);
                sum * influence * influence
            });
        } else {
            let negligible = 1e-7 * prices.iter().sum::<f64>() / prices.len() as f64;
            for (&[(z, p), (x, q)], &price) in priced.filter(|it| *it.1 > negligible) {
                interrupt::spend(3 * gains.len())?;
                let (first, second) = (&self.influences[z], &self.influences[x]);
                entrywise!(gains, |sum, z = first, x = second| {
                    let influence = z.mul_add(p, x * q);
                    (influence * price).mul_add(influence, sum)
                });
            }
        }
        (0..gains.len()).for_each(|arm| gains[arm] = self.weights[arm] * (gains[arm] * self.precisions[arm]).sqrt());
        if gains.sum().is_normal() {
            gains.normalise();
            // No arm that may be measured dies out, or it could not come back.
            (0..gains.len())
                .for_each(|arm| self.weights[arm] = gains[arm] + 1e-9 * f64::from(self.precisions[arm] > 0.0));
        }
        self.measure()
    }

    /// Makes the largest need·variance least, and returns it: the samples that give each direction its information.
    pub fn meet(&mut self, needs: &[f64]) -> Result<f64> {
        let (mut duals, mut best) = (vec![1.0; needs.len()], (f64::INFINITY, self.weights.clone()));
        for _ in 0..40 {
            let costs: Vec<f64> = needs.iter().zip(&self.variances).map(|(need, variance)| need * variance).collect();
            let worst = costs.iter().copied().fold(0.0, f64::max);
            if worst < best.0 {
                best = (worst, self.weights.clone());
            }
            duals.iter_mut().zip(&costs).for_each(|(dual, cost)| *dual = (*dual * cost / worst).max(1e-30));
            let largest = duals.iter().zip(needs).map(|(dual, need)| dual * need).fold(0.0, f64::max);
            self.improve(&duals.iter().zip(needs).map(|(dual, need)| dual * need / largest).collect::<Vec<_>>())?;
        }
        self.weights = best.1;
        Ok(best.0)
    }
}
