//! A test of the linear model that holds at all times, under any sampling rule.
//!
//! It is a mixture of likelihood ratios, at the parameter that suits the model best. docs/guarantee.md derives it.

use spec_math::cephes64::{chdtrc, fdtrc};

use super::log_sum_exp;
use super::mixture::{FALSE_ALARM, least_of_convex, variance_ratios};
use super::noise_check::within_squares;
use crate::error::Result;
use crate::model::{Checked, Fit, Noise, Sample, Tails};

/// κ: a misfit has the prior N(0, σ²/κ).
const PRECISIONS: [f64; 4] = [0.05, 0.5, 4.0, 32.0];

/// The mixture for one κ, at the μ that suits the model best: its logarithm is `squares`/σ² + `cost`.
struct Misfit {
    squares: f64,
    cost: f64,
    /// The alternatives may have a noise variance down to this share of σ².
    least_variance: f64,
}

/// With an unknown σ, the alternatives may have `spare` times 1/κ less variance than the model.
fn misfits(&Checked { geometry, samples, .. }: &Checked, spare: f64) -> Result<Vec<Misfit>> {
    let misfit = |precision: f64| {
        let least_variance = (1.0 - spare / precision).max(0.0);
        let weight = |sample: &Sample| {
            sample.tally.size() * (1.0 - precision / (sample.tally.size() + least_variance * precision))
        };
        let residuals = Fit::weighted(geometry, samples, weight)?.residuals(geometry, samples);
        let squares: f64 =
            samples.iter().zip(residuals).map(|(sample, residual)| weight(sample) * residual * residual).sum();
        let cost: f64 = samples.iter().map(|sample| (sample.tally.size() / precision).ln_1p()).sum();
        Ok(Misfit { squares: squares / 2.0, cost: -cost / 2.0 - (PRECISIONS.len() as f64).ln(), least_variance })
    };
    PRECISIONS.into_iter().map(misfit).collect()
}

pub fn sub_gaussian_evidence(data: &Checked) -> Result<f64> {
    Ok(log_sum_exp(misfits(data, 0.0)?.iter().map(|misfit| misfit.squares + misfit.cost)))
}

/// The least evidence over all σ.
pub fn unscaled_evidence(data: &Checked, fit: &Fit) -> Result<f64> {
    let Some((squares, freedom)) = fit.residual_squares(data.geometry, data.samples) else { return Ok(0.0) };
    let (within, repeats) = (within_squares(data), freedom + fit.rank as f64 - data.samples.len() as f64);
    // Each term's logarithm is linear in 1/σ².
    let lines = misfits(data, 0.9)?.into_iter().flat_map(|Misfit { squares, cost, least_variance }| {
        let ratios = variance_ratios().filter(move |(ratio, _)| ratio * least_variance <= 1.0);
        ratios.map(move |(ratio, prior)| {
            (cost + prior + repeats * ratio.ln() / 2.0, squares - within * (ratio - 1.0) / 2.0)
        })
    });
    let lines: Vec<(f64, f64)> = lines.collect();
    let evidence = |precision: f64| log_sum_exp(lines.iter().map(|line| line.0 + line.1 * precision));
    Ok(least_of_convex(evidence, 1e3 * freedom / squares))
}

/// The p-value of the χ² or F test of fit. Bounded outcomes count only where an arm has enough of them to
/// average to a bell, and at the larger of their own and the common variance.
/// `pure` are the squares that are left with a mean for each arm, and `levels` are fitted beside the model.
pub fn classical_chance(tails: Tails, data: &Checked, pure: f64, levels: usize) -> Result<f64> {
    let geometry = data.geometry;
    let repeats = data.readings - (data.samples.len() + levels) as f64;
    let common = if tails == Tails::Gaussian { 1.0 } else { pure / repeats };
    let is_bounded = tails == Tails::SubGaussian;
    let samples: Vec<Sample> =
        data.samples.iter().filter(|it| !is_bounded || it.tally.size() * common >= 8.0).copied().collect();
    if !(common > 0.0 && common.is_finite()) || samples.is_empty() {
        return Ok(1.0);
    }
    let own = |it: &Sample| f64::from(is_bounded) * it.tally.variance() * geometry.inverse_scales[it.arm].powi(2);
    let weight = |it: &Sample| it.tally.size() / common.max(own(it));
    let fit = Fit::weighted(geometry, &samples, weight)?;
    let squares: f64 = samples
        .iter()
        .zip(fit.residuals(geometry, &samples))
        .map(|(it, residual)| weight(it) * residual * residual)
        .sum();
    // Levels that were fitted under the model have taken some of its misfit into the arms' spreads.
    let squares = squares + f64::from(!is_bounded) * (within_squares(data) - pure).max(0.0) / common;
    Ok(match (samples.len() - fit.rank) as f64 {
        0.0 => 1.0,
        freedom if tails == Tails::Gaussian => chdtrc(freedom, squares),
        freedom => fdtrc(freedom, repeats, squares / freedom),
    })
}

/// If the linear model is rejected: the worst-fitting arm, and its fitted mean in the user's units.
/// It `is_refuted` if another test has shown that.
pub fn lack_of_fit(noise: &dyn Noise, data: &Checked, is_refuted: bool) -> Result<Option<(Sample, f64)>> {
    let Checked { geometry, samples, .. } = *data;
    let fit = Fit::of(geometry, samples)?;
    if samples.len() <= fit.rank || !(is_refuted || noise.misfit(data, &fit)? > -FALSE_ALARM.ln()) {
        return Ok(None);
    }
    let residuals = fit.residuals(geometry, samples);
    let badness = |&at: &usize| residuals[at].powi(2) * samples[at].tally.size();
    let worst = (0..samples.len()).max_by(|left, right| badness(left).total_cmp(&badness(right)));
    Ok(worst.map(|at| (samples[at], samples[at].tally.mean - residuals[at] / geometry.inverse_scales[samples[at].arm])))
}
