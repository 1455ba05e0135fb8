//! What a formula suggests of arms that each have a mean of their own.
//!
//! An arm's mean is the formula's plus a misfit of variance τ². The estimate is the formula's fit plus the arm's
//! residual, shrunk by how much misfit the data show. It only guides, so it needs no proof.

use crate::error::Result;
use crate::evidence::inversion::first_passing;
use crate::interrupt;
use crate::linalg::{Factor, Vector};
use crate::model::{Fit, Geometry, Sample, Tails, count_of};
use crate::question::Problem;

#[derive(Clone, Debug, Default)]
pub struct Guide {
    /// τ², in the units of the noise.
    misfit: f64,
    spans: bool,
    /// The formula's last fit to the arms.
    fitted: Vector,
    /// Whether the formula has ever been seen not to fit.
    pub is_doubted: bool,
}

pub struct Guided {
    /// Each arm's estimate in units of its noise scale, and the precision of that in units of the noise.
    pub means: Vector,
    pub precisions: Vector,
    /// The squares that estimate the noise, and their degrees of freedom.
    pub residual: Option<(f64, f64)>,
}

impl Guide {
    /// `None` until the data span the formula.
    pub fn estimate(
        &mut self,
        problem: &Problem,
        formula: &Geometry,
        samples: &[Sample],
        precisions: &Vector,
    ) -> Result<Option<Guided>> {
        self.spans = self.spans
            || (samples.len() >= formula.dimension() && Fit::of(formula, samples)?.rank == formula.dimension());
        if !self.spans {
            return Ok(None);
        }
        let (arms, scales) = (&formula.arms, &formula.inverse_scales);
        let noise = |it: &Sample| 1.0 / (it.tally.size() * precisions[it.arm]);
        let (residuals, factor) = fit(formula, samples, |it| noise(it) + self.misfit, &mut self.fitted)?;
        let freedom = (samples.len() - formula.dimension()) as f64;
        let between =
            |misfit: f64| samples.iter().zip(&residuals).map(|(it, r)| r * r / (noise(it) + misfit)).sum::<f64>();

        // Until there are repeats, the noise is guessed from the residuals.
        let (lent, repeats) = (freedom.min(2.0), count_of(samples) as f64 - samples.len() as f64);
        let within: f64 = samples.iter().map(|it| it.tally.spread * scales[it.arm].powi(2)).sum();
        let squares = within + between(self.misfit) * lent / freedom.max(1.0);
        let residual = (squares > 0.0).then_some((squares, repeats + lent));
        let is_unscaled = problem.noise.tails() == Tails::Unscaled;
        let unit = if is_unscaled { squares / (repeats + lent) } else { 1.0 };
        if !unit.is_normal() {
            return Ok(None);
        }

        let chance = (2.0 / freedom + if is_unscaled { 2.0 / (repeats + lent) } else { 0.0 }).sqrt();
        self.is_doubted |= between(0.0) / unit > freedom * (1.0 + 3.0 * chance);
        // Paule and Mandel's τ² leaves as many squares as chance would. The variances allow for a larger one.
        let leaving = |share: f64| match unit * freedom * share {
            aim if freedom > 0.0 && between(0.0) > aim => {
                first_passing(0.0, self.misfit.max(1e-3), |misfit| Ok(aim - between(misfit)))
            }
            _ => Ok(0.0),
        };
        let (likely, possible) = (leaving(1.0)?.min(1e30), leaving((1.0 - chance).max(0.3))?.min(1e30));
        let (residuals, factor) = match std::mem::replace(&mut self.misfit, likely) == likely {
            true => (residuals, factor),
            false => fit(formula, samples, |it| noise(it) + likely, &mut self.fitted)?,
        };
        let (mut means, mut shared) = (self.fitted.clone(), Vector::zeros(arms.len()));
        factor.norms(arms, &Vector::zeros(arms.dimension()), 1.0, &mut shared);
        let mut variances = Vector::from_fn(arms.len(), |arm| shared[arm] + possible);
        // An arm that stands out beyond the largest of so many by chance has a misfit of its own.
        let outlier = (1.0 + (2.0 * (samples.len() as f64).ln()).sqrt()).powi(2);
        for (it, residual) in samples.iter().zip(residuals) {
            let own = (residual * residual / unit - outlier * noise(it)).max(0.0);
            let [kept, most] = [likely, possible].map(|misfit| misfit.max(own) / (misfit.max(own) + noise(it)));
            means[it.arm] += kept * residual;
            variances[it.arm] = most * noise(it) + (1.0 - most).powi(2) * shared[it.arm];
        }
        shared
            .iter_mut()
            .zip(variances.iter())
            .for_each(|(precision, variance)| *precision = 1.0 / variance.max(1e-30));
        Ok(Some(Guided { means, precisions: shared, residual }))
    }
}

/// Moves the arms' `fitted` means to weighted least squares. Returns each sample's residual, and the design.
fn fit(
    formula: &Geometry,
    samples: &[Sample],
    variance: impl Fn(&Sample) -> f64,
    fitted: &mut Vector,
) -> Result<(Vec<f64>, Factor)> {
    let arms = &formula.arms;
    interrupt::spend(Factor::work(arms, arms))?;
    let passes = if fitted.is_empty() { 3 } else { 1 };
    fitted.resize(arms.len());
    let [mut weights, mut moments] = [(); 2].map(|()| Vector::zeros(arms.len()));
    let [mut moment, mut step] = [(); 2].map(|()| Vector::zeros(arms.dimension()));
    samples.iter().for_each(|it| weights[it.arm] = 1.0 / variance(it));
    let factor = Factor::of(arms, &weights, 1e-13 * weights.largest());
    let residual = |it: &Sample, fitted: &Vector| it.tally.mean * formula.inverse_scales[it.arm] - fitted[it.arm];
    // Each pass solves for what the last left, so a large common offset does not swamp the rest.
    for _ in 0..passes {
        samples.iter().for_each(|it| moments[it.arm] = weights[it.arm] * residual(it, fitted));
        arms.weighted_sum(&moments, &mut moment);
        factor.solve(&moment, &mut step);
        fitted.add_scaled(1.0, &arms.projected(&step));
    }
    let residuals = samples.iter().map(|it| residual(it, fitted)).collect();
    Ok((residuals, factor))
}
