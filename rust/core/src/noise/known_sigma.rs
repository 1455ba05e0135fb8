//! Gaussian noise of a declared σ.

use crate::capacity::MAX_MAGNITUDE;
use crate::error::{Result, require};
use crate::evidence::checks::{excess_noise, frozen_arm, sub_gaussian_evidence};
use crate::model::{
    Checked, Fit, Geometry, Guesses, Law, Noise, Risk, Sample, Shape, Spread, Tails, Tally, Total, Weighing,
};

/// One σ, or one for each arm.
#[derive(Debug)]
pub struct KnownSigma(pub Vec<f64>);

impl Noise for KnownSigma {
    fn scales(&self, arms: usize) -> Result<Vec<f64>> {
        let sigma = &self.0;
        require!([1, arms].contains(&sigma.len()), "noise: sigma has {} entries for {arms} arms", sigma.len());
        for value in sigma {
            require!(
                (1.0 / MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(value),
                "noise: sigma is {value:?}; it must be positive, between 1e-60 and 1e60"
            );
        }
        let (least, most) = sigma.iter().fold((f64::MAX, 0.0_f64), |(l, m), &s| (l.min(s), m.max(s)));
        require!(most <= 1e8 * least, "noise: sigma runs from {least:e} to {most:e}; the limit is a ratio of 1e8");
        Ok(sigma.iter().copied().cycle().take(arms).collect())
    }

    fn tails(&self) -> Tails {
        Tails::Gaussian
    }

    fn tally(&self, total: Total) -> std::result::Result<Tally, &'static str> {
        total.tally(None)
    }

    fn spread(&self, _: &Geometry, _: &[Sample], _: &Fit, _: &Guesses) -> Box<dyn Spread> {
        Box::new(Unit)
    }

    fn is_checked(&self) -> bool {
        true
    }

    fn fault(&self, data: &Checked) -> Option<String> {
        if let Some(arm) = frozen_arm(data) {
            return Some(format!(
                "The repeats of arm {} never vary, which the declared sigma rules out. If they come from a cache, measure afresh.",
                data.arms.label(arm)
            ));
        }
        let ratio = excess_noise(data)?;
        Some(format!(
            "The noise is understated: repeated measurements vary {ratio:.1} times as much as the declared sigma."
        ))
    }

    fn misfit(&self, data: &Checked, _: &Fit) -> Result<f64> {
        sub_gaussian_evidence(data)
    }

    fn law(&self, mean: f64, sigma: f64, _: Option<Shape>) -> Result<Law> {
        Ok(Law::Gaussian { mean, sigma })
    }
}

#[derive(Debug)]
struct Unit;

impl Spread for Unit {
    fn risk(&self, weighing: &mut dyn Weighing) -> Option<Risk> {
        Some(Risk { penalty: weighing.information(), ..Risk::default() })
    }
}
