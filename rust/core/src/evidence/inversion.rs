//! Turns a test of "z is within ε of x" into the least ε that it certifies.

use crate::error::Result;
use crate::question::{Claim, Goal, Pair, Problem};

/// The ratio between neighbours on the grid of multiplicative ε.
const GRID_RATIO: f64 = 1.03;
const GRID_BOTTOM: f64 = 1e-6;
/// The top of the grid when minimising, where a relative gap can exceed 1.
const GRID_TOP: f64 = 100.0;

/// A claim whose certified ε is wanted.
pub struct Pick {
    pub claim: Claim,
    /// A guess at the comparison that needs the largest ε.
    pub hardest: Pair,
    /// An ε that is certified already.
    pub ceiling: f64,
}

impl Pick {
    /// The largest over the comparisons of `eps_of(pair, largest so far)`, or any value that reaches the ceiling.
    /// The hardest goes first, so that one test settles each of the others.
    pub fn hardest_eps(&self, problem: &Problem, mut eps_of: impl FnMut(Pair, f64) -> Result<f64>) -> Result<f64> {
        let mut pairs = problem.comparisons(&self.claim);
        pairs.sort_by_key(|&pair| pair != self.hardest);
        pairs.into_iter().try_fold(0.0, |most, pair| if most < self.ceiling { eps_of(pair, most) } else { Ok(most) })
    }
}

/// The least point above `low`, to nine digits, where a rising `excess` is not negative; infinite if there is none.
/// `step` is a guess at the distance. A test that only passes or fails gives ±∞.
pub fn first_passing(low: f64, step: f64, mut excess: impl FnMut(f64) -> Result<f64>) -> Result<f64> {
    let (mut step, mut growth) = (step.max(low.abs() * 1e-15).max(1e-150), 2.0);
    let mut ends = [(low, f64::NEG_INFINITY), (low + step, excess(low + step)?)];
    while ends[1].1 < 0.0 || ends[1].1.is_nan() {
        (step, growth) = (step * growth, growth * 2.0);
        if step > 1e150 {
            return Ok(f64::INFINITY);
        }
        ends = [ends[1], (low + step, excess(low + step)?)];
    }
    // Anderson and Björck's (1973) false position, which shrinks the value at an end that is kept twice running.
    let mut last_moved = None;
    for _ in 0..200 {
        let [(below, lack), (above, surplus)] = ends;
        let tolerance = 1e-9 * (above - low);
        let share = if (surplus - lack).is_normal() { lack / (lack - surplus) } else { 0.5 };
        let point = (below + share * (above - below)).max(below + tolerance / 2.0).min(above - tolerance / 2.0);
        if above - below <= tolerance || point <= below || point >= above {
            break;
        }
        let value = excess(point)?;
        let moved = usize::from(value >= 0.0);
        let progress = 1.0 - value / ends[moved].1;
        ends[moved] = (point, value);
        if last_moved.replace(moved) == Some(moved) {
            // Little progress is no guide to the slope, as on a plateau.
            ends[1 - moved].1 *= if progress > 0.5 { progress } else { 0.5 };
        }
    }
    Ok(ends[1].0)
}

/// The least ε, not below `floor`, at which `refuted` holds and goes on holding for every larger one
/// up to `ceiling`.
///
/// An additive test is monotone in ε. A multiplicative one need not be, so it is tried from the top of
/// a grid that is fixed before any data; docs/guarantee.md says why that is enough.
pub fn least_eps(
    goal: &Goal,
    (floor, ceiling): (f64, f64),
    step: f64,
    mut refuted: impl FnMut(&Goal) -> Result<bool>,
) -> Result<f64> {
    let mut passes = |eps| refuted(&goal.with_eps(eps));
    if !goal.is_multiplicative() {
        if floor.is_infinite() || passes(floor)? {
            return Ok(floor);
        }
        return first_passing(floor, step, |eps| Ok(if passes(eps)? { f64::INFINITY } else { f64::NEG_INFINITY }));
    }
    // The grid passes through the problem's own ε, where a stop has passed the test.
    let (top, anchor) =
        (if goal.sign() > 0.0 { 0.9999 } else { GRID_TOP }, if goal.eps() > 0.0 { goal.eps() } else { 1.0 });
    let (mut certified, mut step) = (
        f64::INFINITY,
        ((ceiling.min(top).max(GRID_BOTTOM.min(anchor)) / anchor).ln() / GRID_RATIO.ln()).floor() as i32,
    );
    while certified > floor {
        let eps = if certified > GRID_BOTTOM.min(anchor) { anchor * GRID_RATIO.powi(step) } else { 0.0 };
        if !passes(eps)? {
            break;
        }
        (certified, step) = (eps, step - 1);
    }
    Ok(certified)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::question::Optimality;

    #[test]
    fn the_additive_search_finds_the_edge_at_any_scale() {
        let goal = Goal::new(Optimality::Additive, false, 0.1);
        for edge in [0.0, 1e-12, 0.3, 1e30] {
            let found = least_eps(&goal, (0.0, f64::MAX), 1.0, |goal| Ok(goal.eps() >= edge)).unwrap();
            assert!(found >= edge && found <= edge * (1.0 + 1e-8));
        }
        assert_eq!(least_eps(&goal, (0.0, f64::MAX), 1.0, |_| Ok(false)).unwrap(), f64::INFINITY);
    }

    #[test]
    fn a_slope_shortens_the_search() {
        for step in [0.01, 0.33, 5.0] {
            let mut calls = 0;
            let found = first_passing(1.0, step, |x| (calls += 1, Ok((x - 1.0).powi(2) - 0.09)).1).unwrap();
            assert!((1.3..1.3 + 1e-9).contains(&found) && calls <= 20, "{found} after {calls} calls");
        }
    }

    #[test]
    fn the_multiplicative_search_stops_at_a_hole() {
        let goal = Goal::new(Optimality::Multiplicative, false, 0.1);
        let found = least_eps(&goal, (0.0, f64::MAX), 1.0, |goal| Ok(!(0.4..0.5).contains(&goal.eps()))).unwrap();
        assert!((0.5..0.5 * GRID_RATIO).contains(&found));
    }
}
