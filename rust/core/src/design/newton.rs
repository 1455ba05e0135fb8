//! A primal-dual interior-point method on the arms and directions that matter.
//!
//! It solves min Σw subject to 1/fₓ(w) ≥ 1. That constraint is concave and scales linearly with w,
//! so the problem behaves almost like a linear programme. Nothing here needs to be trusted:
//! [`Solver::evaluate`] certifies each result over all arms and directions.

use nalgebra::{DMatrix, DVector};

use super::{Accuracy, Design, Solver, Target};
use crate::error::Result;
use crate::interrupt;
use crate::linalg::{Rows, Vector};

/// Past these sizes a step would take too long to interrupt.
const MAX_ARMS: usize = 700;
const MAX_DIRECTIONS: usize = 2000;
const MAX_STEPS: usize = 60;
const MAX_ROUNDS: usize = 12;

/// Solves on working sets, and grows them by whatever the result violates.
pub fn refine(
    solver: &mut Solver,
    arms: &Rows,
    target: &Target,
    design: &mut Design,
    accuracy: Accuracy,
) -> Result<()> {
    let (mut used_arms, mut used_directions) = (Vec::new(), Vec::new());
    let mut extremes = solver.evaluate(arms, target, design)?;
    for round in 0..MAX_ROUNDS {
        let nearness = if round == 0 { 0.9 } else { 0.99 };
        let needed = |arm: usize| round == 0 && solver.excess[arm] * arms.len() as f64 > 0.1;
        let batch = 20 + 10 * arms.dimension();
        grow(&mut used_arms, &solver.gradients, nearness * extremes.mean, batch, needed);
        grow(&mut used_directions, &solver.variances, nearness * extremes.mean, batch, |_| false);
        if used_arms.len() > MAX_ARMS || used_directions.len() > MAX_DIRECTIONS || used_directions.is_empty() {
            break;
        }
        let mut row = Vector::zeros(arms.dimension());
        let mut directions = DMatrix::zeros(row.len(), used_directions.len());
        for (mut column, &index) in directions.column_iter_mut().zip(&used_directions) {
            target.direction(index, &mut row);
            row.scale((target.scales[index] / extremes.mean).sqrt());
            column.copy_from_slice(&row);
        }
        let columns: Vec<_> = used_arms.iter().map(|&arm| DVector::from_column_slice(&arms.row(arm))).collect();
        let floor = 1e-3 * accuracy.tolerance / arms.len() as f64;
        let programme = Programme { arms: DMatrix::from_columns(&columns), directions, ridge: floor };
        let start = |values: &Vector, used: &[usize]| {
            DVector::from_iterator(used.len(), used.iter().map(|&index| values[index] + 0.1 / used.len() as f64))
        };
        let point = (start(&solver.excess, &used_arms), start(&design.duals, &used_directions));
        let Some((weights, duals)) = programme.solve(point, 0.3 * accuracy.tolerance)? else { break };

        solver.excess.fill(0.0);
        design.duals.fill(0.0);
        solver.floor = floor / weights.sum();
        used_arms.iter().zip(weights.iter()).for_each(|(&arm, weight)| solver.excess[arm] = weight / weights.sum());
        used_directions.iter().zip(duals.iter()).for_each(|(&index, &dual)| design.duals[index] = dual);
        extremes = solver.evaluate(arms, target, design)?;
        let settled = used_arms.contains(&extremes.best.0) && used_directions.contains(&extremes.worst.0);
        if accuracy.is_met(design) || settled {
            break;
        }
    }
    Ok(())
}

/// Adds the `needed` indexes, and up to `batch` of those with the highest values above `level`.
fn grow(used: &mut Vec<usize>, values: &[f64], level: f64, batch: usize, needed: impl Fn(usize) -> bool) {
    let mut new: Vec<usize> =
        (0..values.len()).filter(|&i| (values[i] >= level || needed(i)) && !used.contains(&i)).collect();
    new.sort_by(|&left, &right| values[right].total_cmp(&values[left]));
    used.extend(
        new.into_iter().enumerate().filter(|&(rank, index)| rank < batch || needed(index)).map(|(_, index)| index),
    );
}

type Point = (DVector<f64>, DVector<f64>);

struct Programme {
    arms: DMatrix<f64>,
    directions: DMatrix<f64>,
    ridge: f64,
}

impl Programme {
    /// The weights and duals with the narrowest bracket met; `None` if no step could be evaluated.
    fn solve(&self, (mut weights, mut prices): Point, tolerance: f64) -> Result<Option<Point>> {
        let (arms, directions) = (weights.len(), prices.len());
        let (mut slacks, mut surpluses) = (DVector::repeat(arms, 0.1), DVector::repeat(directions, 0.1));
        let (mut best, mut best_gap) = (None, f64::INFINITY);
        for _ in 0..MAX_STEPS {
            interrupt::spend(arms * arms * (arms + directions))?;
            let mut design = scale_columns(&self.arms, &weights) * self.arms.transpose();
            design.set_diagonal(&design.diagonal().add_scalar(self.ridge));
            let identity = DMatrix::identity(design.nrows(), design.nrows());
            let Some(whitening) = design.cholesky().and_then(|it| it.l().solve_lower_triangular(&identity)) else {
                break;
            };
            let (whitened_arms, whitened_directions) = (&whitening * &self.arms, &whitening * &self.directions);
            let inverse_variances =
                DVector::from_iterator(directions, whitened_directions.column_iter().map(|y| 1.0 / y.norm_squared()));
            // Entry (a, x) is ⟨a,V⁻¹yₓ⟩/fₓ, whose square is the derivative of 1/fₓ in wₐ.
            let cross = whitened_arms.transpose() * scale_columns(&whitened_directions, &inverse_variances);
            let jacobian = cross.component_mul(&cross);
            let gradients = &jacobian * &prices;

            let duals = prices.component_mul(&inverse_variances).component_mul(&inverse_variances);
            let lower = prices.dot(&inverse_variances).powi(2) / (gradients.max() * duals.sum());
            let gap = weights.sum() / inverse_variances.min() / lower - 1.0;
            if gap < best_gap {
                (best, best_gap) = (Some((weights.clone(), &duals / duals.sum())), gap);
            }
            let complementarity = weights.dot(&slacks) + prices.dot(&surpluses);
            if gap <= tolerance || gap.is_nan() || complementarity < 1e-3 * tolerance {
                break;
            }

            let stiffness = prices.component_div(&surpluses);
            let mut system = (whitened_arms.transpose() * &whitened_arms * 2.0)
                .component_mul(&(scale_columns(&cross, &prices) * cross.transpose()));
            let along = &stiffness - prices.component_div(&inverse_variances) * 2.0;
            system.gemm(1.0, &scale_columns(&jacobian, &along), &jacobian.transpose(), 1.0);
            system.set_diagonal(&(system.diagonal() * (1.0 + 1e-13) + slacks.component_div(&weights)));
            interrupt::spend(arms * arms * arms)?;
            let Some(system) = system.cholesky() else { break };

            // Mehrotra's predictor, then his corrector: `aims` are what each complementary pair should multiply to.
            let shortfall = inverse_variances.add_scalar(-1.0) - &surpluses;
            let newton_step = |aims: Point| {
                let new_slacks = aims.0.component_div(&weights);
                let new_prices = aims.1.component_div(&surpluses) - stiffness.component_mul(&shortfall);
                let weight_step = system.solve(&(new_slacks.add_scalar(-1.0) + &jacobian * &new_prices));
                let rise = jacobian.tr_mul(&weight_step);
                let slack_step = new_slacks - &slacks - slacks.component_mul(&weight_step).component_div(&weights);
                let price_step = new_prices - &prices - stiffness.component_mul(&rise);
                let steps = [weight_step, slack_step, price_step, rise + &shortfall];
                let pairs = [&weights, &slacks, &prices, &surpluses].into_iter().zip(&steps);
                let reach = 1.0 / pairs.map(|(value, step)| -step.component_div(value).min()).fold(1e-9, f64::max);
                (steps, reach)
            };
            let (guess, reach) = newton_step((DVector::zeros(arms), DVector::zeros(directions)));
            let reach = reach.min(1.0);
            let centre = complementarity / (arms + directions) as f64 * (1.0 - reach).powi(2).max(0.02);
            let aim =
                |left: &DVector<f64>, right: &DVector<f64>| (left.component_mul(right) * -reach).add_scalar(centre);
            let (steps, reach) = newton_step((aim(&guess[0], &guess[1]), aim(&guess[2], &guess[3])));
            for (value, step) in [&mut weights, &mut slacks, &mut prices, &mut surpluses].into_iter().zip(&steps) {
                value.axpy((0.95 * reach).min(1.0), step, 1.0);
            }
        }
        Ok(best)
    }
}

fn scale_columns(matrix: &DMatrix<f64>, scales: &DVector<f64>) -> DMatrix<f64> {
    let mut scaled = matrix.clone();
    scaled.column_iter_mut().zip(scales.iter()).for_each(|(mut column, &scale)| column *= scale);
    scaled
}
