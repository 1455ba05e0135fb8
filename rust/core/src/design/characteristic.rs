//! The characteristic time T_ε: no correct method beats T_ε·ln(1/δ) samples as δ → 0.

use super::{Accuracy, Oracle};
use crate::error::{Result, require};
use crate::linalg::{Factor, Vector};
use crate::question::Problem;

/// The multiply-adds of a step of the solver from which a close solve is worth avoiding.
const DEAR_STEP: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct CharacteristicTime {
    /// Reached by `weights`; infinite when the best answers tie at ε = 0.
    pub value: f64,
    /// Certified: `lower` ≤ T_ε ≤ `value`.
    pub lower: f64,
    pub weights: Vec<f64>,
    /// z_F, as a distinct answer.
    pub answer: usize,
    /// T(z*).
    pub greedy_value: f64,
}

pub fn characteristic_time(problem: &Problem, means: &Vector, tolerance: f64) -> Result<CharacteristicTime> {
    require!((1e-12..1.0).contains(&tolerance), "tolerance is {tolerance:?}; it must be in [1e-12, 1)");
    let (goal, arms, accuracy) = (&problem.goal, problem.arms.len(), Accuracy::certified(tolerance));
    let (greedy, uniform) = (goal.greedy(means), vec![1.0 / arms as f64; arms]);
    let unrivalled = |answer| goal.is_good(means, answer, greedy) && goal.rivals(answer, means.len()).next().is_none();
    let mut oracle = Oracle::new(problem);
    // A rough pass finds the answer to start with, so that the others are ruled out before they are solved closely.
    if Factor::work(&problem.arms, &problem.answers) > DEAR_STEP {
        oracle.furthest(problem, means, Accuracy { iterations: 100, ..Accuracy::ROUND })?;
    }
    let (answer, design) = oracle.furthest(problem, means, accuracy)?;
    let (value, weights) = design.map_or((f64::INFINITY, uniform), |design| (design.upper, design.weights.to_vec()));
    let lower = oracle.lower;
    let greedy_value = match answer == greedy {
        _ if unrivalled(greedy) => 0.0,
        true => value,
        false => oracle.design(problem, goal, means, greedy, accuracy)?.map_or(f64::INFINITY, |design| design.upper),
    };
    Ok(match (0..means.len().min(2)).find(|&answer| unrivalled(answer)) {
        Some(answer) => CharacteristicTime { value: 0.0, lower: 0.0, weights, answer, greedy_value },
        None => CharacteristicTime { value, lower, weights, answer, greedy_value },
    })
}
