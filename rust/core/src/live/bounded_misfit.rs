//! Evidence against a linear model of bounded outcomes, from a mixture for each arm.
//!
//! The logarithm of each mixture is convex in the arm's true mean, so multipliers orthogonal to the arms bound its
//! minimum over the model from below. Weighted residuals are such multipliers, and nearly the best.

use spec_math::cephes64::lbeta;

use crate::error::Result;
use crate::problem::{Fit, Problem, Sample};

/// The bets on each side of a mean, as shares of the range.
const BETS: [f64; 9] = [-0.7, -0.5, -0.25, -0.1, 0.0, 0.1, 0.25, 0.5, 0.7];
/// The prior chance that a given arm fits.
const FITS: f64 = 0.5;

/// The best bound over a few lengths of the multipliers. `term` takes a sample, its multiplier and its residual as
/// a share of the range.
fn dual_bound(
    problem: &Problem,
    samples: &[Sample],
    weight: impl Fn(&Sample) -> f64,
    term: impl Fn(&Sample, f64, f64) -> f64,
) -> Result<f64> {
    let residuals = Fit::weighted(problem, samples, &weight)?.residuals(problem, samples);
    let terms =
        |step: f64| samples.iter().zip(&residuals).map(move |(sample, residual)| (sample, step, residual / 2.0));
    let bound = |step| {
        terms(step).map(|(sample, step, residual)| term(sample, step * weight(sample) * residual, residual)).sum()
    };
    Ok([0.06, 0.12, 0.25, 0.5, 1.0].into_iter().map(bound).fold(f64::NEG_INFINITY, f64::max))
}

/// Krichevsky and Trofimov's mixture, which is keenest for outcomes at the two ends.
pub fn two_point_evidence(problem: &Problem, samples: &[Sample], (low, high): (f64, f64)) -> Result<f64> {
    let share = |sample: &Sample| ((sample.tally.mean - low) / (high - low)).clamp(0.0, 1.0);
    let weight = |sample: &Sample| {
        let shrunk = (share(sample) * sample.tally.size() + 1.0) / (sample.tally.size() + 2.0);
        sample.tally.size() / (shrunk * (1.0 - shrunk))
    };
    dual_bound(problem, samples, weight, |sample, multiplier, residual| {
        let (size, hits) = (sample.tally.size(), sample.tally.size() * share(sample));
        // The rate that minimises multiplier·p less the log-likelihood is the lesser root of a quadratic.
        let (middle, misses) = (size + multiplier, size - hits);
        let root = (middle * middle - 4.0 * multiplier * hits).max(0.0).sqrt();
        let rate = if middle > 0.0 { 2.0 * hits / (middle + root) } else { (middle - root) / (2.0 * multiplier) };
        let log_likelihood = hits * rate.max(1e-300).ln() + misses * (1.0 - rate).max(1e-300).ln();
        lbeta(hits + 0.5, misses + 0.5) - std::f64::consts::PI.ln() - log_likelihood
            + multiplier * (rate - share(sample) + residual)
    })
}

/// Empirical-Bernstein bets, which gain from a spread well below the range. `surprises` holds, for each arm, the sum
/// of squared distances from guesses made beforehand, as shares of the range.
pub fn narrow_evidence(problem: &Problem, samples: &[Sample], surprises: &[f64]) -> Result<f64> {
    let costs = BETS.map(|bet| -(1.0 - bet.abs()).ln() - bet.abs());
    let priors = BETS.map(|bet| if bet == 0.0 { FITS } else { (1.0 - FITS) / (BETS.len() - 1) as f64 }.ln());
    let weight = |sample: &Sample| sample.tally.size().powi(2) / (2.0 * surprises[sample.arm] + 10.0);
    dual_bound(problem, samples, weight, |sample, multiplier, residual| {
        // The posterior at a total deviation gives a tangent: its mean bet is the slope.
        let tangent = |deviation: f64| {
            let logs: [f64; 9] =
                std::array::from_fn(|at| priors[at] + BETS[at] * deviation - costs[at] * surprises[sample.arm]);
            let most = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
            let masses = logs.map(|log| (log - most).exp());
            let total: f64 = masses.iter().sum();
            let slope = masses.iter().zip(BETS).map(|(mass, bet)| mass * bet).sum::<f64>() / total;
            (slope, most + total.ln() - slope * deviation)
        };
        // Two tangents whose slopes enclose the wanted one mix into a lower bound with exactly that slope.
        let slope = (multiplier / sample.tally.size()).abs();
        let (mut near, mut far) = (0.0, 40.0 + 2.0 * surprises[sample.arm]);
        let (mut below, mut above) = (tangent(near), tangent(far));
        if slope >= above.0 {
            return f64::NEG_INFINITY;
        }
        for _ in 0..8 {
            let (middle, found) = ((near + far) / 2.0, tangent((near + far) / 2.0));
            if found.0 <= slope { (near, below) = (middle, found) } else { (far, above) = (middle, found) }
        }
        multiplier * residual + below.1 + (above.1 - below.1) * (slope - below.0) / (above.0 - below.0)
    })
}
