//! The best design for one answer among independent arms, which has one unknown.
//!
//! Rival x has fₓ = αₓ/w + βₓ/wₓ, where w is the leader's weight. Every fₓ is 1 at the optimum, so wₓ = βₓ/(1 − αₓ/w),
//! and the total is least where Σ αₓβₓ/(w − αₓ)² = 1.

use super::{Design, Target};

/// Makes that the warm start, unless an arm that is needed cannot be measured. The `entries` are the target's rows.
pub fn start_at_optimum(target: &Target, entries: &[f64], leader: usize, design: &mut Design) {
    let precision = |arm: usize| target.precisions.map_or(1.0, |precisions| precisions[arm]);
    let own = target.centre[leader].powi(2) / precision(leader);
    let terms = |rival: usize| match target.scales[rival] {
        scale if scale > 0.0 => (scale * own, scale * (target.slope * entries[rival]).powi(2) / precision(rival)),
        _ => (0.0, 0.0),
    };
    // No term is above 1 at the optimum.
    let all = || (0..entries.len()).map(terms);
    let mut weight = all().map(|(alpha, beta)| alpha + (alpha * beta).sqrt()).fold(0.0, f64::max);
    // The sum to the power −½ is concave and nearly straight, so Newton's method rises to the root in a few steps.
    for _ in 0..30 {
        let (sum, slope) = all().fold((0.0, 0.0), |(sum, slope), (alpha, beta)| {
            let inverse = 1.0 / (weight - alpha);
            let term = alpha * beta * inverse * inverse;
            (sum + term, slope + term * inverse)
        });
        let step = sum * (sum.sqrt() - 1.0) / slope;
        if !step.is_finite() {
            return;
        }
        weight += step;
        if step < 1e-7 * weight {
            break;
        }
    }
    for (arm, (alpha, beta)) in all().enumerate() {
        let growth = weight / (weight - alpha);
        (design.weights[arm], design.duals[arm]) = (beta * growth, beta * growth * growth);
    }
    design.weights[leader] = weight;
    design.weights.normalise();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::Solver;
    use crate::linalg::{Rows, Vector};
    use crate::random::generic_weight;

    #[test]
    fn the_first_evaluation_closes_the_bracket() {
        for (len, slope) in [(2, 1.0), (9, 0.7), (400, 1.0)] {
            let (arms, entries) = (Rows::diagonal(Vector::filled(len, 1.0)), Vector::from_fn(len, generic_weight));
            let rows = Rows::diagonal(entries.clone());
            let scales = Vector::from_fn(len, |at| f64::from(at % 7 != 1) * generic_weight(at + len).powi(8));
            let precisions = Vector::from_fn(len, |at| 1.0 + (at % 3) as f64);
            let (centre, mut design) = (&rows.row(1), Design::cold(len, len));
            let target = Target { rows: &rows, centre, slope, scales: &scales, precisions: Some(&precisions) };
            start_at_optimum(&target, &entries, 1, &mut design);
            let mut solver = Solver::new(&arms);
            solver.start(&target, &mut design, 1e-12);
            solver.evaluate(&arms, &target, &mut design).unwrap();
            assert!(design.upper < (1.0 + 1e-6) * design.lower, "{} and {} with {len}", design.lower, design.upper);
        }
    }
}
