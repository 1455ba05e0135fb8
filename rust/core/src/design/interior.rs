//! A primal-dual interior-point method for min Σw subject to 1/fₓ(w) ≥ 1.
//!
//! That constraint is concave and scales linearly with w, so the problem behaves almost like a linear programme.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use crate::error::Result;
use crate::interrupt;

const MAX_STEPS: usize = 60;
/// The columns of the system that are factorised at a time.
const PANEL: usize = 32;

type Point = (DVector<f64>, DVector<f64>);

/// An arm or a direction to a column.
pub struct Programme {
    pub arms: DMatrix<f64>,
    pub directions: DMatrix<f64>,
    pub ridge: f64,
}

impl Programme {
    /// The weights and duals with the narrowest bracket met; `None` if no step could be evaluated.
    pub fn solve(&self, (mut weights, mut prices): Point, tolerance: f64) -> Result<Option<Point>> {
        let (arms, directions) = (weights.len(), prices.len());
        let (mut slacks, mut surpluses) = (DVector::repeat(arms, 0.1), DVector::repeat(directions, 0.1));
        let (mut best, mut best_gap) = (None, f64::INFINITY);
        for _ in 0..MAX_STEPS {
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
            let (rows, scaled) = (whitened_arms.transpose(), scale_columns(&whitened_directions, &inverse_variances));
            let cross = &rows * &scaled;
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
            let pulled = scale_columns(&scaled, &prices) * scaled.transpose() * &whitened_arms * 2.0;
            let along = &stiffness - prices.component_div(&inverse_variances) * 2.0;
            let stretched = scale_columns(&jacobian, &along).transpose();
            let system = cholesky(arms, |start, width| {
                let below = rows.rows_range(start..);
                let mut panel = below * whitened_arms.columns(start, width);
                panel.component_mul_assign(&(below * pulled.columns(start, width)));
                panel.gemm(1.0, &jacobian.rows_range(start..), &stretched.columns(start, width), 1.0);
                for at in 0..width {
                    panel[(at, at)] = panel[(at, at)] * (1.0 + 1e-13) + slacks[start + at] / weights[start + at];
                }
                panel
            });
            let Some(system) = system? else { break };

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

/// Factorises a matrix whose `panel(start, width)` is so many columns, from row and column `start` on.
/// nalgebra's own takes a column at a time; this leaves nearly all the work to its blocked products.
fn cholesky(size: usize, panel: impl Fn(usize, usize) -> DMatrix<f64>) -> Result<Option<Cholesky<f64, Dyn>>> {
    let mut lower = DMatrix::zeros(size, size);
    for start in (0..size).step_by(PANEL) {
        interrupt::spend(size * size * PANEL)?;
        let width = PANEL.min(size - start);
        let (mut panel, done) = (panel(start, width), lower.view_range(start.., ..start));
        panel.gemm(-1.0, &done, &done.rows(0, width).transpose(), 1.0);
        for at in 0..width {
            let (done, mut column) = panel.columns_range_pair_mut(..at, at);
            column.gemv(-1.0, &done, &done.row(at).transpose(), 1.0);
            if !column[at].is_normal() || column[at] < 0.0 {
                return Ok(None);
            }
            column /= column[at].sqrt();
        }
        lower.view_range_mut(start.., start..start + width).copy_from(&panel);
    }
    Ok(Some(Cholesky::pack_dirty(lower)))
}
