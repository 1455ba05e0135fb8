//! Limits on means, on their differences and on their ratios.

use crate::error::Result;

/// Σ multiple·mean, over two (answer, multiple) terms.
pub type Combination = [(usize, f64); 2];

/// Statements about a family of combinations, of a size given beforehand, that all hold at once with probability 1 − δ.
pub trait Bounds {
    /// A lower limit in working units. The search starts from `estimate`.
    fn lower(&mut self, terms: Combination, estimate: f64) -> Result<f64>;

    fn is_positive(&mut self, terms: Combination) -> Result<bool>;
}

/// The grid of ratios is 0.05% fine near 1, and reaches about 1,000 either way in this many steps.
const STEPS: i32 = 76;

/// A lower limit on the mean of `upper` over that of `lower`, or 0.
///
/// A test need not be monotone in the ratio, so a fixed grid is climbed until it fails. To pass the true ratio,
/// it must pass the one point of the grid that is next above it.
pub fn least_ratio(bounds: &mut dyn Bounds, upper: usize, lower: usize) -> Result<f64> {
    let mut passed = 0.0;
    for step in -STEPS..=STEPS {
        let ratio = (0.005 * f64::from(step.signum()) * (1.1_f64.powi(step.abs()) - 1.0)).exp();
        if !bounds.is_positive([(upper, 1.0), (lower, -ratio)])? {
            break;
        }
        passed = ratio;
    }
    Ok(passed)
}
