//! Tests of Gaussian noise that hold at all times, under any sampling rule. docs/guarantee.md derives them.

use spec_math::cephes64::ndtr;

use super::log_sum_exp;
use super::mixture::{FALSE_ALARM, least_of_convex, variance_ratios};
use crate::model::{Checked, Sample, Stage, Tally};

/// Under one unknown σ, an arm is rejected only once its variance is shown to pass this many times the others'.
const TOLERATED_RATIO: f64 = 4.0;

pub fn within_squares(&Checked { geometry, samples, .. }: &Checked) -> f64 {
    samples.iter().map(|sample| sample.tally.spread * geometry.inverse_scales[sample.arm].powi(2)).sum()
}

/// Evidence that a variance is above 1/`precision`, from `squares` about the fitted means of `readings` values.
fn evidence_of_more(squares: f64, readings: f64, precision: f64) -> f64 {
    let term =
        |(ratio, prior): (f64, f64)| prior + (squares * precision * (1.0 - 1.0 / ratio) - readings * ratio.ln()) / 2.0;
    log_sum_exp(variance_ratios().map(term))
}

/// Evidence that a variance is below 1/`precision`, from `squares` that are at least χ² on `freedom` in its units.
fn evidence_of_less(squares: f64, freedom: f64, precision: f64) -> f64 {
    let term = |(ratio, prior): (f64, f64)| prior + (freedom * ratio.ln() - squares * precision * (ratio - 1.0)) / 2.0;
    log_sum_exp(variance_ratios().map(term))
}

/// If the declared σ is rejected as too small: the observed standard deviation over it.
pub fn excess_noise(data: &Checked) -> Option<f64> {
    let (squares, readings) = (within_squares(data), data.readings);
    (evidence_of_more(squares, readings, 1.0) > -FALSE_ALARM.ln())
        .then(|| (squares / (readings - data.samples.len() as f64)).sqrt())
}

/// If one unknown σ is rejected: the arm that varies too much, and its standard deviation over that of the others.
pub fn unequal_noise(&Checked { samples, history, .. }: &Checked) -> Option<(usize, f64)> {
    let sum = |(squares, freedom), (more, extra)| (squares + more, freedom + extra);
    let within = |sample: &Sample| (sample.tally.spread, sample.tally.size() - 1.0);
    let (all_squares, all_freedom) = samples.iter().map(within).fold((0.0, 0.0), sum);
    let oddness =
        |sample: &&Sample| sample.tally.spread - 2.0 * all_squares / all_freedom * (sample.tally.size() - 1.0);
    let repeated = samples.iter().filter(|sample| sample.tally.count > 1);
    let &Sample { arm, tally } = repeated.max_by(|left, right| oddness(left).total_cmp(&oddness(right)))?;
    let others = || samples.iter().filter(|sample| sample.arm != arm);
    // Values are no nearer to a guess made beforehand than to their true mean.
    let surprise = |stage: &Stage| match stage.earlier.count {
        0 if stage.is_planned => (stage.tally.spread, stage.tally.size() - 1.0),
        0 => (0.0, 0.0),
        _ => (stage.tally.spread_about(stage.earlier.mean), stage.tally.size()),
    };
    let (squares, freedom) =
        others().flat_map(|sample| &history.stages[sample.arm]).map(surprise).fold((0.0, 0.0), sum);
    let (others_squares, others_freedom) = others().map(within).fold((0.0, 0.0), sum);
    let ratio = tally.spread / (tally.size() - 1.0) / (others_squares / others_freedom);
    let evidence = |precision: f64| {
        evidence_of_more(tally.spread, tally.size(), precision / TOLERATED_RATIO)
            + evidence_of_less(squares, freedom, precision)
    };
    let level = (history.tallies.len() as f64 / FALSE_ALARM).ln();
    (ratio > TOLERATED_RATIO && ratio.is_finite() && least_of_convex(evidence, freedom / squares) > level)
        .then(|| (arm, ratio.sqrt()))
}

/// An arm whose values are all equal, though the declared σ and their last digit make that all but impossible.
pub fn frozen_arm(data: &Checked) -> Option<usize> {
    let raw = data.raw?;
    let is_frozen = |&arm: &usize| {
        let Tally { count, mean, spread, .. } = raw[arm];
        // The values may have been rounded up to ten times as coarsely as they look, and 0 may be a floor.
        let is_multiple = |step: &f64| (mean / step - (mean / step).round()).abs() < 1e-6;
        let step = || {
            10.0 * (-12..=0)
                .rev()
                .map(|power| 10.0_f64.powf(mean.abs().log10().floor() + f64::from(power)))
                .find(is_multiple)
                .unwrap_or(0.0)
        };
        let chance = || 2.0 * ndtr(step() * data.geometry.inverse_scales[arm] / 2.0) - 1.0;
        count > 3 && spread == 0.0 && mean != 0.0 && chance().powf(count as f64 - 1.0) * (raw.len() as f64) < 1e-5
    };
    data.samples.iter().map(|sample| sample.arm).find(is_frozen)
}
