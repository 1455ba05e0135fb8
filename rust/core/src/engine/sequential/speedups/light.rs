//! Leaves the arms of little weight out of the factor of V_w, and puts them back into the one solve that needs them.
//!
//! With V_w = H + L, variances under H are upper bounds, and V_w⁻¹y is the sum of (−H⁻¹L)ⁿ·H⁻¹y. A term costs a light
//! arm O(d), where a place in the factor costs it O(d²).

use crate::engine::sequential::game::Weights;
use crate::linalg::{Factor, Rows, Vector};

/// The cut is steered so that this many terms after the first are enough.
const TERMS: usize = 2;
/// With a slower decay than this, the whole factor is cheaper.
const SLOWEST: f64 = 0.03;
/// The most that the cut can be, as a share of the mean weight.
const HIGHEST: f64 = 0.05;
/// The sum ends when the next term would be below this share of it: what rounding can do to a sum of 1,000 arms.
const ROUNDING: f64 = 1e-13;

#[derive(Clone, Debug)]
pub struct LightArms {
    /// The next cut as a share of the mean weight, and the one that the factor was built with.
    share: f64,
    cut: f64,
    term: Vector,
    applied: Vector,
}

impl LightArms {
    /// `None` if the terms would cost about as much as the factor.
    pub fn new(arms: &Rows) -> Option<Self> {
        let zeros = Vector::zeros(arms.dimension());
        let pays =
            arms.dimension() > 24 && arms.len() >= 3 * arms.dimension() && arms.work() * arms.dimension() > 600_000;
        pays.then(|| Self { share: 1e-4, cut: 0.0, term: zeros.clone(), applied: zeros })
    }

    pub fn build(&mut self, factor: &mut Factor, arms: &Rows, design: Weights) {
        self.cut = self.share * design.total / arms.len() as f64;
        factor.build_above(self.cut, arms, design.weights, design.floor);
    }

    /// Turns `solved` from H⁻¹y into V_w⁻¹y, and returns ‖y‖²_{V_w⁻¹}. `variance` is ‖y‖²_{H⁻¹}.
    pub fn correct(
        &mut self,
        factor: &mut Factor,
        arms: &Rows,
        design: Weights,
        direction: &Vector,
        variance: f64,
        solved: &mut Vector,
    ) -> f64 {
        self.term.blocks.copy_from_slice(&solved.blocks);
        // Sizes are norms under H, as shares of the first term's.
        let (mut size, mut decay, mut terms) = (1.0, 1.0, 0);
        while size * decay > ROUNDING {
            // The smaller the term, the more arms are too light to matter to the next.
            let negligible = ROUNDING * design.total / arms.len() as f64 / size;
            factor.apply_part((negligible, self.cut), arms, design.weights, &self.term, &mut self.applied);
            let next = (factor.solve(&self.applied, &mut self.term) / variance).sqrt();
            solved.add_scaled(if terms % 2 == 0 { -1.0 } else { 1.0 }, &self.term);
            (size, decay, terms) = (next, next / size, terms + 1);
            if decay.is_nan() || decay > SLOWEST {
                (self.share, self.cut) = (self.share / 1e3, 0.0);
                factor.build(arms, design.weights, design.floor);
                return factor.solve(direction, solved);
            }
        }
        self.share = (self.share * if terms <= TERMS { 1.05 } else { 0.8 }).clamp(f64::EPSILON, HIGHEST);
        direction.dot(solved)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::{Stream, stream};

    #[test]
    fn the_corrected_solve_is_that_of_the_whole_factor_at_any_cut() {
        let (random, count, dimension) = (&mut stream(4, Stream::Algorithm), 900, 30);
        let arms = Rows::from_fn(count, dimension, |_, row| row.fill_with(|| random.random_range(-0.057..0.057)));
        let weights = Vector::from_fn(count, |_| random.random_range(-35.0..0.0_f64).exp());
        let (design, direction) = (Weights { weights: &weights, total: weights.sum(), floor: 1e-6 }, arms.row(0));
        let (mut expected, mut solved) = (direction.clone(), direction.clone());
        let variance = Factor::of(&arms, &weights, design.floor).solve(&direction, &mut expected);
        for (share, falls_back) in [(1e-9, false), (1e-4, false), (1e-2, false), (10.0, true)] {
            let (mut light, mut factor) = (LightArms { share, ..LightArms::new(&arms).unwrap() }, Factor::new(&arms));
            light.build(&mut factor, &arms, design);
            let bound = factor.solve(&direction, &mut solved);
            let found = light.correct(&mut factor, &arms, design, &direction, bound, &mut solved);
            solved.add_scaled(-1.0, &expected);
            assert!(solved.dot(&solved) < 1e-24 * expected.dot(&expected), "at {share}");
            assert!((found / variance - 1.0).abs() < 1e-12 && bound > variance, "at {share}");
            assert_eq!(light.cut == 0.0, falls_back);
        }
    }
}
