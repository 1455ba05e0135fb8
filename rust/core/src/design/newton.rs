//! Newton steps on the arms and directions that matter.
//!
//! Nothing here needs to be trusted: [`Solver::evaluate`] certifies each result over all arms and directions.

use nalgebra::{DMatrix, DVector};

use super::interior::Programme;
use super::solver::SUPPORT_SHARE;
use super::{Accuracy, Design, Solver, Target};
use crate::error::Result;
use crate::linalg::{Rows, Vector};
use crate::random::phase;
use crate::ranking::keep_highest;

/// Past these sizes a step would take too long.
const MAX_DIMENSION: usize = 700;
const MAX_ARMS: usize = 2500;
const MAX_DIRECTIONS: usize = 2000;
const MAX_ROUNDS: usize = 40;

/// Solves on working sets, and grows them by whatever the result violates.
pub fn refine(
    solver: &mut Solver,
    arms: &Rows,
    target: &Target,
    design: &mut Design,
    accuracy: Accuracy,
) -> Result<()> {
    if arms.dimension() > MAX_DIMENSION {
        return Ok(());
    }
    let (mut used_arms, mut used_directions, few) = (Vec::new(), Vec::new(), 20 + 3 * arms.dimension());
    let mut extremes = solver.evaluate(arms, target, design)?;
    // Many designs may be optimal, and the iterate then has weight on thousands of arms. A draw by leverage stands in
    // for them. The arms that are best by any score would be much alike.
    let mut leverages = Vector::zeros(arms.len());
    solver.factor.norms(arms, &Vector::zeros(arms.dimension()), 1.0, &mut leverages);
    leverages.multiply(&solver.excess);
    let is_drawn = solver.support() > 2 * few;
    let least = if is_drawn { 0.0 } else { SUPPORT_SHARE / arms.len() as f64 };
    grow(&mut used_arms, arms.len(), 2 * few, |arm| {
        (solver.excess[arm] > least).then(|| leverages[arm] / phase(0, arm))
    });
    for round in 1..=MAX_ROUNDS {
        // After a draw it also takes directions with room to spare, or the arms that only they need would starve.
        let (level, lot) = (extremes.mean * if round == 1 { 0.9 } else { 0.99 }, |at: usize| phase(round as u64, at));
        grow(&mut used_directions, target.rows.len(), few, |at| {
            let variance = solver.variances[at];
            (variance > if round == 1 && is_drawn { 0.0 } else { level }).then(|| variance / lot(at).powf(0.25))
        });
        // While a direction is far out, the gradients say little. No arm leaves: one without weight may pin the duals.
        let batch = if round > 1 && extremes.worst.1 > 1.5 { 0 } else { few.max(used_arms.len() / 8) };
        grow(&mut used_arms, arms.len(), batch, |arm| {
            let excess = solver.gradients[arm] - extremes.mean;
            (solver.gradients[arm] >= level).then(|| excess.max(excess / lot(arm)))
        });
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
        let rough = if is_drawn { 0.003 * (design.upper / design.lower - 1.0).min(0.03) } else { 0.0 };
        let Some((weights, duals)) = programme.solve(point, rough.max(0.3 * accuracy.tolerance))? else { break };

        solver.excess.fill(0.0);
        design.duals.fill(0.0);
        solver.floor = floor / weights.sum();
        used_arms.iter().zip(weights.iter()).for_each(|(&arm, weight)| solver.excess[arm] = weight / weights.sum());
        used_directions.iter().zip(duals.iter()).for_each(|(&index, &dual)| design.duals[index] = dual);
        extremes = solver.evaluate(arms, target, design)?;
        let settled = used_arms.contains(&extremes.best.0) && used_directions.contains(&extremes.worst.0);
        if accuracy.is_met(design) || (settled && rough < accuracy.tolerance) {
            break;
        }
    }
    Ok(())
}

/// Adds up to `batch` of the indexes below `len` that have a score, the highest first.
fn grow(used: &mut Vec<usize>, len: usize, batch: usize, score: impl Fn(usize) -> Option<f64>) {
    let mut scores: Vec<Option<f64>> = (0..len).map(score).collect();
    used.iter().for_each(|&index| scores[index] = None);
    let mut new = scores.into_iter().enumerate().filter_map(|(index, score)| Some((index, score?))).collect();
    keep_highest(&mut new, batch);
    used.extend(new.into_iter().map(|(index, _)| index));
}
