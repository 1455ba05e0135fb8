//! Evidence against a linear model of bounded outcomes, from bets on each arm.
//!
//! The logarithm of each e-value is a sum of one function of each arm's true mean, so multipliers orthogonal to the
//! arms bound its minimum over the model from below. Weighted residuals are such multipliers, and nearly the best.

use spec_math::cephes64::lbeta;

use crate::error::Result;
use crate::evidence::betting::fan_curvature;
use crate::linalg::simd::*;
use crate::model::{Checked, Fit, Sample, Stage};

/// The bets on each side of a mean, as shares of the range.
const BETS: [f64; 9] = [-0.7, -0.5, -0.25, -0.1, 0.0, 0.1, 0.25, 0.5, 0.7];
/// The prior chance that a given arm fits.
const FITS: f64 = 0.5;
/// A running bet takes an arm's earlier departure at half its size after this many pulls.
const PRIOR_PULLS: f64 = 16.0;
/// It is this share of the bet that would be best if that guess were right, and risks at most this share of its wealth.
const BOLDNESS: f64 = 0.5;
/// It depends on the true mean only through which of this many cells of the range that is in.
const CELLS: usize = 256;
const STEPS: [f64; 5] = [0.06, 0.12, 0.25, 0.5, 1.0];

/// The best bound over a few lengths of the multipliers. `terms` takes a sample, its multipliers and its residual as
/// a share of the range.
fn dual_bound(
    &Checked { geometry, samples, .. }: &Checked,
    weight: impl Fn(&Sample) -> f64,
    terms: impl Fn(&Sample, [f64; 5], f64) -> [f64; 5],
) -> Result<f64> {
    let (residuals, mut bounds) = (Fit::weighted(geometry, samples, &weight)?.residuals(geometry, samples), [0.0; 5]);
    for (sample, residual) in samples.iter().zip(residuals) {
        let multipliers = STEPS.map(|step| step * weight(sample) * residual / 2.0);
        bounds.iter_mut().zip(terms(sample, multipliers, residual / 2.0)).for_each(|(bound, term)| *bound += term);
    }
    Ok(bounds.into_iter().fold(f64::NEG_INFINITY, f64::max))
}

/// Krichevsky and Trofimov's mixture, which is keenest for outcomes at the two ends.
pub fn two_point_evidence(data: &Checked, (low, high): (f64, f64)) -> Result<f64> {
    let share = |sample: &Sample| ((sample.tally.mean - low) / (high - low)).clamp(0.0, 1.0);
    let weight = |sample: &Sample| {
        let shrunk = (share(sample) * sample.tally.size() + 1.0) / (sample.tally.size() + 2.0);
        sample.tally.size() / (shrunk * (1.0 - shrunk))
    };
    let term = |sample: &Sample, multiplier: f64, residual: f64| {
        let (size, hits) = (sample.tally.size(), sample.tally.size() * share(sample));
        // The rate that minimises multiplier·p less the log-likelihood is the lesser root of a quadratic.
        let (middle, misses) = (size + multiplier, size - hits);
        let root = (middle * middle - 4.0 * multiplier * hits).max(0.0).sqrt();
        let rate = if middle > 0.0 { 2.0 * hits / (middle + root) } else { (middle - root) / (2.0 * multiplier) };
        let log_likelihood = hits * rate.max(1e-300).ln() + misses * (1.0 - rate).max(1e-300).ln();
        lbeta(hits + 0.5, misses + 0.5) - std::f64::consts::PI.ln() - log_likelihood
            + multiplier * (rate - share(sample) + residual)
    };
    dual_bound(data, weight, |sample, multipliers, residual| multipliers.map(|it| term(sample, it, residual)))
}

/// A mixture of fixed empirical-Bernstein bets, which gain from a spread well below the range.
pub fn narrow_evidence(data: &Checked, (low, high): (f64, f64)) -> Result<f64> {
    let surprise = |&Stage { tally, earlier, .. }: &Stage| {
        let guess = (earlier.mean * earlier.size() + (low + high) / 2.0) / (earlier.size() + 1.0);
        tally.spread_about(guess) / (high - low).powi(2)
    };
    let surprises: Vec<f64> = data.history.stages.iter().map(|stages| stages.iter().map(surprise).sum()).collect();
    let costs = BETS.map(|bet| -(1.0 - bet.abs()).ln() - bet.abs());
    let priors = BETS.map(|bet| if bet == 0.0 { FITS } else { (1.0 - FITS) / (BETS.len() - 1) as f64 }.ln());
    let weight = |sample: &Sample| sample.tally.size().powi(2) / (2.0 * surprises[sample.arm] + 10.0);
    let term = |sample: &Sample, multiplier: f64, residual: f64| {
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
    };
    dual_bound(data, weight, |sample, multipliers, residual| multipliers.map(|it| term(sample, it, residual)))
}

/// Running bets that each arm goes on departing from its supposed mean as it has so far. They add up small misfits
/// over many arms, for which a mixture pays too much.
pub fn running_evidence(data: &Checked, (low, high): (f64, f64)) -> Result<f64> {
    let (range, width) = (high - low, 1.0 / CELLS as f64);
    let variance = |stage: &Stage| (stage.pooled.0 / (range * range) + 0.5) / (stage.pooled.1 + 2.0);
    let trust = |stage: &Stage| stage.earlier.size() / (stage.earlier.size() + PRIOR_PULLS);
    let weight = |sample: &Sample| {
        let curvature = |stage: &Stage| 2.0 * BOLDNESS * stage.tally.size() * trust(stage) / variance(stage);
        data.history.stages[sample.arm].iter().map(curvature).sum::<f64>().max(1e-3)
    };
    dual_bound(data, weight, |sample, multipliers, residual| {
        let fitted = (sample.tally.mean - low) / range - residual;
        vectorized!(simd => {
            let mut least = [splat(simd, f64::INFINITY); 5];
            for block in 0..CELLS / LANES {
                // At a true mean m in a cell, the logarithm of the wealth is `gain` − `slope`·(m − `middles`).
                let middles = (indexes(simd, block) + 0.5) * width;
                let (mut gain, mut slope) = (splat(simd, 0.0), splat(simd, 0.0));
                for stage in &data.history.stages[sample.arm][1..] {
                    let (size, mean) = (stage.tally.size(), splat(simd, (stage.tally.mean - low) / range));
                    let departure = (splat(simd, (stage.earlier.mean - low) / range) - middles) * trust(stage);
                    let guess = middles + departure;
                    let reach = departure.simd_gt(0.0).select(guess, splat(simd, 1.0) - guess);
                    let bet = departure / (departure.abs() * reach + variance(stage)) * BOLDNESS;
                    let squares = (mean - guess) * (mean - guess) * size + stage.tally.spread / (range * range);
                    gain += bet * ((mean - middles) * size - bet * fan_curvature(bet.abs() * reach) * squares);
                    slope += bet * size;
                }
                for (least, multiplier) in least.iter_mut().zip(multipliers) {
                    let at_middle = (middles - fitted).mul_add(multiplier, gain);
                    *least = least.min(at_middle - (slope - multiplier).abs() * (width / 2.0));
                }
            }
            let mut terms = [0.0; 5];
            for (term, least) in terms.iter_mut().zip(least) {
                *term = least.reduce_min();
            }
            terms
        })
    })
}
