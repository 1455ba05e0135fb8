//! Builds the factor of V_w roughly, and refines the one solve that must be exact.
//!
//! The rough design H lacks the arms of little weight, and is summed in single precision. Variances under it are upper
//! bounds but for that rounding. A step of refinement costs an arm O(d), where a place in the factor costs it O(d²).

use crate::engine::sequential::game::Weights;
use crate::linalg::{Beside, Factor, Rows, Vector};

/// With a slower decay of the steps than this, or more rounding, the exact factor is cheaper.
const SLOWEST: f64 = 0.01;
/// It is then used for this many rounds.
const REST: u32 = 16;
/// Refinement passes over every arm, which pays only if the design has this many entries for each.
const FEWEST: usize = 3;
/// That changes slowly, so the exact factor is then used for longer.
const LONG_REST: u32 = 128;
/// The most that the cut can be, as a share of the mean weight.
const HIGHEST: f64 = 0.05;
/// Refinement ends when the next step would be below this share of the solution.
const TOLERANCE: f64 = 1e-11;

#[derive(Clone, Debug)]
pub struct RoughDesign {
    /// The cut, as a share of the mean weight. It is steered so that one step is enough.
    share: f64,
    /// The exact rounds that are left.
    rest: u32,
    step: Vector,
    residual: Vector,
}

impl RoughDesign {
    /// `None` if the steps would cost about as much as the factor.
    pub fn new(arms: &Rows) -> Option<Self> {
        let zeros = Vector::zeros(arms.dimension());
        let (dimension, count) = (arms.dimension(), arms.len());
        let pays = dimension > 12 && count >= 2 * dimension && arms.work() * dimension > 100_000;
        pays.then(|| Self { share: 1e-4, rest: 0, step: zeros.clone(), residual: zeros })
    }

    /// Returns what the factor's variances must be multiplied by to be upper bounds.
    pub fn build(&mut self, factor: &mut Factor, arms: &Rows, design: Weights) -> f64 {
        self.rest = self.rest.saturating_sub(1);
        if self.rest == 0 {
            let cut = self.share * design.total / arms.len() as f64;
            let rounding = factor.build_roughly(cut, arms, design.weights, design.floor);
            if !(factor.is_definite() && rounding < SLOWEST) {
                (self.share, self.rest) = (self.share / 10.0, REST);
            } else if factor.rough_arms() * arms.dimension() < FEWEST * arms.len() {
                self.rest = LONG_REST;
            } else {
                return 1.0 + rounding;
            }
        }
        factor.build(arms, design.weights, design.floor);
        1.0
    }

    /// Whether the last factor that was built is rough.
    pub fn is_in_use(&self) -> bool {
        self.rest == 0
    }

    /// Turns `solved` from H⁻¹y into V_w⁻¹y, projects that on the arms, and returns ‖y‖²_{V_w⁻¹}.
    pub fn refine(
        &mut self,
        factor: &mut Factor,
        (arms, design): (&Rows, Weights),
        direction: &Vector,
        (solved, projected): (&mut Vector, &mut Vector),
        mut beside: Beside,
    ) -> f64 {
        // Sizes are norms under H, as shares of the first solution's.
        let (variance, mut size, mut decay, mut steps) = (direction.dot(solved), 1.0, 1.0, 0);
        while size * decay > TOLERANCE {
            self.residual.copy_from_slice(direction);
            factor.project_and_deduct((arms, design.weights), (solved, projected), beside.take(), &mut self.residual);
            let next = (factor.solve(&self.residual, &mut self.step) / variance).sqrt();
            solved.add_scaled(1.0, &self.step);
            (size, decay, steps) = (next, next / size, steps + 1);
            if decay.is_nan() || decay > SLOWEST {
                (self.share, self.rest) = (self.share / 1e3, REST);
                factor.build(arms, design.weights, design.floor);
                let variance = factor.solve(direction, solved);
                arms.project(solved, projected);
                return variance;
            }
        }
        // The last step is below the root of the tolerance, so its rounding is well below the tolerance.
        factor.add_rough_projection(arms, &self.step, projected);
        self.share = (self.share * if steps == 1 { 1.01 } else { 0.8 }).clamp(TOLERANCE, HIGHEST);
        direction.dot(solved)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::{Stream, stream};

    #[test]
    fn the_refined_solve_is_that_of_the_whole_factor_at_any_cut() {
        let (random, count, dimension) = (&mut stream(4, Stream::Algorithm), 900, 30);
        let arms = Rows::from_fn(count, dimension, |_, row| row.fill_with(|| random.random_range(-0.057..0.057)));
        let weights = Vector::from_fn(count, |_| random.random_range(-35.0..0.0_f64).exp());
        let (design, direction) = (Weights { weights: &weights, total: weights.sum(), floor: 1e-6 }, arms.row(0));
        let (mut expected, mut solved) = (direction.clone(), direction.clone());
        let variance = Factor::of(&arms, &weights, design.floor).solve(&direction, &mut expected);
        for (share, falls_back) in [(1e-9, false), (1e-4, false), (1e-2, false), (0.5, true)] {
            let (mut rough, mut factor) =
                (RoughDesign { share, ..RoughDesign::new(&arms).unwrap() }, Factor::new(&arms));
            let rounding = rough.build(&mut factor, &arms, design);
            assert!(rough.is_in_use(), "at {share}");
            let bound = factor.solve(&direction, &mut solved);
            let (mut projected, exact) = (Vector::zeros(count), arms.projected(&expected));
            let found = rough.refine(&mut factor, (&arms, design), &direction, (&mut solved, &mut projected), None);
            projected.add_scaled(-1.0, &exact);
            assert!(projected.dot(&projected) < TOLERANCE * TOLERANCE * exact.dot(&exact), "at {share}");
            solved.add_scaled(-1.0, &expected);
            assert!(solved.dot(&solved) < TOLERANCE * TOLERANCE * expected.dot(&expected), "at {share}");
            assert!((found / variance - 1.0).abs() < 1e-12 && bound * rounding > variance, "at {share}");
            assert_eq!(rough.rest > 0, falls_back);
        }
        let mut few = RoughDesign { share: 2.0, ..RoughDesign::new(&arms).unwrap() };
        assert_eq!((few.build(&mut Factor::new(&arms), &arms, design), few.rest), (1.0, LONG_REST));
    }
}
