//! A test of the linear model that holds at all times, under any sampling rule.
//!
//! It is a mixture of likelihood ratios, at the parameter that suits the model best. docs/guarantee.md derives it.

use super::bounded_misfit::{narrow_evidence, running_evidence, two_point_evidence};
use super::history::History;
use super::mixture::{FALSE_ALARM, least_of_convex, log_sum_exp, variance_ratios};
use super::noise_check::within_squares;
use crate::error::Result;
use crate::model::{Fit, Sample};
use crate::question::Problem;

/// κ: a misfit has the prior N(0, σ²/κ).
const PRECISIONS: [f64; 4] = [0.05, 0.5, 4.0, 32.0];

/// The mixture for one κ, at the μ that suits the model best: its logarithm is `squares`/σ² + `cost`.
struct Misfit {
    squares: f64,
    cost: f64,
    /// The alternatives may have a noise variance down to this share of σ².
    least_variance: f64,
}

impl Misfit {
    fn new(problem: &Problem, samples: &[Sample], precision: f64) -> Result<Self> {
        let least_variance = if problem.noise.lacks_sigma() { (1.0 - 0.9 / precision).max(0.0) } else { 1.0 };
        let weight = |sample: &Sample| {
            sample.tally.size() * (1.0 - precision / (sample.tally.size() + least_variance * precision))
        };
        let residuals = Fit::weighted(problem, samples, weight)?.residuals(problem, samples);
        let squares: f64 =
            samples.iter().zip(residuals).map(|(sample, residual)| weight(sample) * residual * residual).sum();
        let cost: f64 = samples.iter().map(|sample| (sample.tally.size() / precision).ln_1p()).sum();
        Ok(Self { squares: squares / 2.0, cost: -cost / 2.0 - (PRECISIONS.len() as f64).ln(), least_variance })
    }
}

/// If the linear model is rejected: the worst-fitting arm, and its fitted mean in the user's units.
pub fn lack_of_fit(problem: &Problem, samples: &[Sample], history: &History) -> Result<Option<(Sample, f64)>> {
    let fit = Fit::of(problem, samples)?;
    if samples.len() <= fit.rank {
        return Ok(None);
    }
    let misfits =
        PRECISIONS.map(|precision| Misfit::new(problem, samples, precision)).into_iter().collect::<Result<Vec<_>>>()?;
    let sub_gaussian = log_sum_exp(misfits.iter().map(|misfit| misfit.squares + misfit.cost));
    let evidence = match problem.noise.bounds() {
        Some(bounds) => {
            let tests = [
                sub_gaussian,
                two_point_evidence(problem, samples, bounds)?,
                narrow_evidence(problem, samples, history, bounds)?,
                running_evidence(problem, samples, history, bounds)?,
            ];
            // Bounded outcomes have no test of the noise, so these take its share of the false alarms too.
            log_sum_exp(tests.into_iter()) + (2.0 / tests.len() as f64).ln()
        }
        None if problem.noise.has_sigma() => sub_gaussian,
        None => fit.residual_squares(problem, samples).map_or(0.0, |(squares, freedom)| {
            let (within, repeats) =
                (within_squares(problem, samples), freedom + fit.rank as f64 - samples.len() as f64);
            // Each term's logarithm is linear in 1/σ².
            let lines = misfits.iter().flat_map(|misfit| {
                let ratios = variance_ratios().filter(|(ratio, _)| ratio * misfit.least_variance <= 1.0);
                ratios.map(move |(ratio, prior)| {
                    (misfit.cost + prior + repeats * ratio.ln() / 2.0, misfit.squares - within * (ratio - 1.0) / 2.0)
                })
            });
            let lines: Vec<(f64, f64)> = lines.collect();
            least_of_convex(
                |precision| log_sum_exp(lines.iter().map(|line| line.0 + line.1 * precision)),
                1e3 * freedom / squares,
            )
        }),
    };
    let residuals = fit.residuals(problem, samples);
    let badness = |&at: &usize| residuals[at].powi(2) * samples[at].tally.size();
    let worst = (0..samples.len())
        .max_by(|left, right| badness(left).total_cmp(&badness(right)))
        .filter(|_| evidence > -FALSE_ALARM.ln());
    Ok(worst.map(|at| (samples[at], samples[at].tally.mean - residuals[at] / problem.inverse_scales[samples[at].arm])))
}
