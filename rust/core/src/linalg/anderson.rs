//! Anderson's (1965) acceleration of an iteration towards a fixed point.

use nalgebra::{DMatrix, DVector};

const MEMORY: usize = 8;
/// Keeps the mixture sane when the errors are nearly dependent.
const RIDGE: f64 = 1e-9;

/// The latest iterates, each with the error that it mended.
#[derive(Default)]
pub struct Anderson(Vec<[DVector<f64>; 2]>);

impl Anderson {
    /// Replaces `point` by the mixture of the latest iterates whose errors most nearly cancel.
    pub fn leap(&mut self, point: &mut [f64], error: &[f64]) {
        self.0.drain(..self.0.len().saturating_sub(MEMORY - 1));
        self.0.push([point, error].map(DVector::from_column_slice));
        let (count, sizes) = (self.0.len(), |i: usize, j: usize| self.0[i][1].dot(&self.0[j][1]));
        let products = DMatrix::from_fn(count, count, |i, j| sizes(i, j) * if i == j { 1.0 + RIDGE } else { 1.0 });
        let Some(shares) = products.cholesky().map(|it| it.solve(&DVector::repeat(count, 1.0))) else { return };
        if shares.sum().is_normal() {
            let last = &self.0[count - 1][0];
            let steps =
                self.0.iter().zip(&shares).map(|([earlier, _], share)| (earlier - last) * (share / shares.sum()));
            point.copy_from_slice(steps.fold(last.clone(), |sum, step| sum + step).as_slice());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_contractions_take_few_steps() {
        let (mut mixer, mut point) = (Anderson::default(), [0.0; 3]);
        for _ in 0..10 {
            let errors: [f64; 3] = std::array::from_fn(|at| [0.01, 0.05, 0.5][at] * (1.0 - point[at]));
            point.iter_mut().zip(errors).for_each(|(value, error)| *value += error);
            mixer.leap(&mut point, &errors);
        }
        assert!(point.iter().all(|value| (value - 1.0).abs() < 1e-6), "{point:?}");
    }
}
