//! Iterates on the arms and directions that are near their constraints, which on a large problem are few.

use super::{Accuracy, Design, Solver, Target};
use crate::error::Result;
use crate::linalg::{Rows, Vector};
use crate::ranking::keep_highest;

/// Values this near to the optimum's are kept, as is anything with weight.
const NEARNESS: f64 = 0.99;
const BOOST: f64 = 0.4;

/// Moves the solver's iterate on by up to `accuracy.iterations` steps. The bracket is left to the next full evaluation.
pub fn advance(
    solver: &mut Solver,
    arms: &Rows,
    target: &Target,
    design: &mut Design,
    accuracy: Accuracy,
) -> Result<()> {
    let level = NEARNESS * design.lower;
    let near = |values: &Vector, weights: &Vector| -> Vec<u32> {
        (0..values.len()).filter(|&at| values[at] >= level || weights[at] > 0.0).map(|at| at as u32).collect()
    };
    let (used_arms, used_rows) = (near(&solver.gradients, &solver.excess), near(&solver.variances, &design.duals));
    iterate(solver, arms, target, design, accuracy, [&used_arms, &used_rows])
}

/// The same on the `most` arms and directions that have the highest values, and as many with the highest weights.
/// The others lose their weight.
pub fn advance_on_few(
    solver: &mut Solver,
    arms: &Rows,
    target: &Target,
    design: &mut Design,
    accuracy: Accuracy,
    most: usize,
) -> Result<()> {
    let few = |values: &Vector, weights: &mut Vector| {
        let mut used = Vec::new();
        for scores in [values, &*weights] {
            let mut ranked: Vec<(usize, f64)> = scores.iter().copied().enumerate().filter(|it| it.1 > 0.0).collect();
            keep_highest(&mut ranked, most);
            used.extend(ranked.into_iter().map(|it| it.0 as u32));
        }
        used.sort_unstable();
        used.dedup();
        let kept: Vec<f64> = used.iter().map(|&at| weights[at as usize]).collect();
        let total = kept.iter().sum::<f64>().max(1e-300);
        weights.fill(0.0);
        used.iter()
            .zip(kept)
            .for_each(|(&at, weight)| weights[at as usize] = 0.95 * weight / total + 0.05 / used.len() as f64);
        used
    };
    let used = [few(&solver.gradients, &mut solver.excess), few(&solver.variances, &mut design.duals)];
    iterate(solver, arms, target, design, accuracy, [&used[0], &used[1]])
}

fn iterate(
    solver: &mut Solver,
    arms: &Rows,
    target: &Target,
    design: &mut Design,
    accuracy: Accuracy,
    [used_arms, used_rows]: [&[u32]; 2],
) -> Result<()> {
    let pick = |values: &Vector, used: &[u32]| Vector::from_fn(used.len(), |at| values[used[at] as usize]);
    let (few_arms, rows, scales) =
        (arms.subset(used_arms), target.rows.subset(used_rows), pick(target.scales, used_rows));
    let mut few = Design { duals: pick(&design.duals, used_rows), ..Design::cold(used_arms.len(), 0) };
    few.weights = pick(&solver.excess, used_arms);
    let mut inner = Solver::new(&few_arms);
    inner.roughness = solver.roughness;
    // A boost is safe in proportion to 1/‖a‖²: together they add a fixed share to the design's leverage.
    solver.factor.norms(&few_arms, &Vector::zeros(arms.dimension()), 1.0, &mut inner.boosts);
    let leverage = BOOST * arms.dimension() as f64 / used_arms.len() as f64;
    inner.boosts.iter_mut().for_each(|boost| *boost = (leverage.min(0.1) / *boost).min(1.0));
    let precisions = target.precisions.map(|precisions| pick(precisions, used_arms));
    let target = Target { rows: &rows, scales: &scales, precisions: precisions.as_ref(), ..*target };
    // The floor stays that of the whole.
    let (share, aim) =
        (solver.floor * few_arms.len() as f64, Accuracy { tolerance: 0.8 * accuracy.tolerance, ..accuracy });
    inner.start(&target, &mut few, share);
    for _ in 0..accuracy.iterations {
        let extremes = inner.evaluate(&few_arms, &target, &mut few)?;
        if aim.is_met(&few) {
            break;
        }
        inner.step(&mut few, &extremes, share, &rows, true);
    }
    used_arms.iter().zip(inner.excess.iter()).for_each(|(&arm, &weight)| solver.excess[arm as usize] = weight);
    used_rows.iter().zip(few.duals.iter()).for_each(|(&row, &dual)| design.duals[row as usize] = dual);
    Ok(())
}
