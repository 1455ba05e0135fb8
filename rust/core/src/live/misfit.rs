//! Tests of the declared noise and of the linear model that hold at all times, under any sampling rule.
//!
//! Each is a mixture of likelihood ratios, at the parameter that suits the model best. docs/guarantee.md
//! derives them.

use spec_math::cephes64::lbeta;

use crate::error::Result;
use crate::problem::{Fit, Problem, Sample};

/// The chance that each of the two tests ever rejects a true model.
const FALSE_ALARM: f64 = 0.0045;
/// κ: a misfit has the prior N(0, σ²/κ).
const PRECISIONS: [f64; 2] = [0.5, 0.05];

fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if most.is_finite() { most + terms.map(|term| (term - most).exp()).sum::<f64>().ln() } else { most }
}

/// Ratios of variances above 1, with the logarithms of prior weights that sum to 1.
fn variance_ratios() -> impl Iterator<Item = (f64, f64)> + Clone {
    let weight = |power: i32| 1.0 / (4.0 + f64::from(power * power));
    let total: f64 = (-12..=8).map(weight).sum();
    (-12..=8).map(move |power| (1.0 + 2.0_f64.powi(power + 1), (weight(power) / total).ln()))
}

fn within_squares(problem: &Problem, samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.tally.spread * problem.inverse_scales[sample.arm].powi(2)).sum()
}

/// If the declared σ is rejected as too small: the observed standard deviation over it.
pub fn excess_noise(problem: &Problem, samples: &[Sample], readings: f64) -> Option<f64> {
    let squares = within_squares(problem, samples);
    let terms = variance_ratios()
        .map(|(ratio, prior)| prior + (squares * (1.0 - 1.0 / ratio) - readings * ratio.ln()) / 2.0);
    (problem.noise.has_sigma() && log_sum_exp(terms) > -FALSE_ALARM.ln())
        .then(|| (squares / (readings - samples.len() as f64)).sqrt())
}

/// If the linear model is rejected: the worst-fitting arm, and its fitted mean in the user's units.
pub fn lack_of_fit(problem: &Problem, samples: &[Sample]) -> Result<Option<(Sample, f64)>> {
    let fit = Fit::of(problem, samples)?;
    if samples.len() <= fit.rank {
        return Ok(None);
    }
    // For each κ: half the least weighted sum of squares, and the logarithm of the prior's cost.
    let mut misfits = Vec::new();
    for precision in PRECISIONS {
        let weight = |sample: &Sample| sample.tally.size() - precision;
        let residuals = Fit::weighted(problem, samples, weight)?.residuals(problem, samples);
        let squares: f64 = samples
            .iter()
            .zip(residuals)
            .map(|(sample, residual)| weight(sample) * residual * residual)
            .sum();
        let cost: f64 = samples.iter().map(|sample| (sample.tally.size() / precision).ln_1p()).sum();
        misfits.push((squares / 2.0, -cost / 2.0 - (PRECISIONS.len() as f64).ln()));
    }
    let at_scale =
        |precision: f64| log_sum_exp(misfits.iter().map(|(squares, cost)| squares * precision + cost));
    let evidence = match problem.noise.bounds() {
        Some(bounds) => {
            log_sum_exp([at_scale(1.0), bounded_evidence(problem, samples, bounds)?].into_iter())
                - 2.0_f64.ln()
        }
        None if problem.noise.has_sigma() => at_scale(1.0),
        None => fit.residual_squares(problem, samples).map_or(0.0, |(squares, freedom)| {
            let (within, repeats) =
                (within_squares(problem, samples), freedom + fit.rank as f64 - samples.len() as f64);
            let small_noise = |precision: f64| {
                log_sum_exp(variance_ratios().map(|(ratio, prior)| {
                    prior + (repeats * ratio.ln() - within * precision * (ratio - 1.0)) / 2.0
                }))
            };
            least_of_convex(|precision| at_scale(precision) + small_noise(precision), 1e3 * freedom / squares)
        }),
    };
    let residuals = fit.residuals(problem, samples);
    let badness = |&at: &usize| residuals[at].powi(2) * samples[at].tally.size();
    let worst = (0..samples.len())
        .max_by(|left, right| badness(left).total_cmp(&badness(right)))
        .filter(|_| evidence > -FALSE_ALARM.ln());
    Ok(worst.map(|at| {
        (samples[at], samples[at].tally.mean - residuals[at] / problem.inverse_scales[samples[at].arm])
    }))
}

/// The minimum over the positive numbers of a convex function; `high` is a guess at a point beyond it.
fn least_of_convex(function: impl Fn(f64) -> f64, mut high: f64) -> f64 {
    while function(high) < function(high / 2.0) && high < 1e250 {
        high *= 4.0;
    }
    let mut low = 0.0;
    for _ in 0..80 {
        let (left, right) = (low + 0.45 * (high - low), low + 0.55 * (high - low));
        if function(left) < function(right) { high = right } else { low = left }
    }
    function(high)
}

/// The Krichevsky-Trofimov mixture, which is far keener than the range alone when outcomes are rare.
/// Any multipliers orthogonal to the arms bound its minimum over the model from below; residuals serve.
fn bounded_evidence(problem: &Problem, samples: &[Sample], (low, high): (f64, f64)) -> Result<f64> {
    let share = |sample: &Sample| ((sample.tally.mean - low) / (high - low)).clamp(0.0, 1.0);
    let weight = |sample: &Sample| {
        let shrunk = (share(sample) * sample.tally.size() + 1.0) / (sample.tally.size() + 2.0);
        sample.tally.size() / (shrunk * (1.0 - shrunk))
    };
    let residuals = Fit::weighted(problem, samples, weight)?.residuals(problem, samples);
    let term = |sample: &Sample, residual: f64, step: f64| {
        let (size, residual) = (sample.tally.size(), residual / 2.0);
        let (hits, multiplier) = (size * share(sample), step * weight(sample) * residual);
        // The rate that minimises multiplier·p less the log-likelihood is the lesser root of a quadratic.
        let (middle, misses) = (size + multiplier, size - hits);
        let root = (middle * middle - 4.0 * multiplier * hits).max(0.0).sqrt();
        let rate =
            if middle > 0.0 { 2.0 * hits / (middle + root) } else { (middle - root) / (2.0 * multiplier) };
        let log_likelihood = hits * rate.max(1e-300).ln() + misses * (1.0 - rate).max(1e-300).ln();
        lbeta(hits + 0.5, misses + 0.5) - std::f64::consts::PI.ln() - log_likelihood
            + multiplier * (rate - share(sample) + residual)
    };
    let bound =
        |step| samples.iter().zip(&residuals).map(|(sample, &residual)| term(sample, residual, step)).sum();
    Ok([0.25, 0.5, 1.0].into_iter().map(bound).fold(f64::NEG_INFINITY, f64::max))
}
