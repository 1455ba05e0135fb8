//! Gaussian noise of one unknown σ, the same on every arm.

use crate::error::{Result, invalid};
use crate::evidence::checks::{unequal_noise, unscaled_evidence};
use crate::model::{
    Checked, Fit, Geometry, Guesses, Law, Noise, Risk, Sample, Shape, Spread, Tails, Tally, Total, Weighing,
};

#[derive(Debug)]
pub struct CommonSigma;

impl Noise for CommonSigma {
    fn scales(&self, arms: usize) -> Result<Vec<f64>> {
        Ok(vec![1.0; arms])
    }

    fn tails(&self) -> Tails {
        Tails::Unscaled
    }

    fn tally(&self, total: Total) -> std::result::Result<Tally, &'static str> {
        total.with_squares()?.tally(None)
    }

    fn spread(&self, geometry: &Geometry, samples: &[Sample], fit: &Fit, _: &Guesses) -> Box<dyn Spread> {
        Box::new(Residuals(fit.residual_squares(geometry, samples)))
    }

    fn is_checked(&self) -> bool {
        true
    }

    fn fault(&self, data: &Checked) -> Option<String> {
        let (arm, ratio) = unequal_noise(data)?;
        Some(format!(
            "The noise is unequal: arm {} varies {ratio:.1} times as much as the others. An exact model has one sigma: declare one for each arm, or Bounded noise, or leave out exact_model.",
            data.arms.label(arm)
        ))
    }

    fn misfit(&self, data: &Checked, fit: &Fit) -> Result<f64> {
        unscaled_evidence(data, fit)
    }

    fn law(&self, _: f64, _: f64, _: Option<Shape>) -> Result<Law> {
        Err(invalid!("noise: an instance needs its sigma; hide it with assume=Gaussian()"))
    }
}

/// The squares about the batch's own fit, and their degrees of freedom. A batch without any says nothing.
#[derive(Debug)]
struct Residuals(Option<(f64, f64)>);

impl Spread for Residuals {
    fn risk(&self, weighing: &mut dyn Weighing) -> Option<Risk> {
        self.0.map(|_| Risk { penalty: weighing.information(), reach: 0.0, studentised: self.0 })
    }
}
