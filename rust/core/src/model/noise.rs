//! What the algorithm is told about the noise.

use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_MAGNITUDE, check_numbers};
use crate::error::{Result, require};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Noise {
    /// One σ, one per arm, or `None` for one that is unknown.
    Gaussian {
        sigma: Option<Vec<f64>>,
    },
    Bounded {
        low: f64,
        high: f64,
    },
    Bernoulli,
}

impl Noise {
    pub fn bounds(&self) -> Option<(f64, f64)> {
        match *self {
            Self::Gaussian { .. } => None,
            Self::Bounded { low, high } => Some((low, high)),
            Self::Bernoulli => Some((0.0, 1.0)),
        }
    }

    pub fn has_sigma(&self) -> bool {
        matches!(self, Self::Gaussian { sigma: Some(_) })
    }

    pub fn lacks_sigma(&self) -> bool {
        matches!(self, Self::Gaussian { sigma: None })
    }

    /// What each arm's values are divided by: σ, half the range, or 1 when nothing is known.
    pub fn scales(&self, arms: usize) -> Result<Vec<f64>> {
        if let Some((low, high)) = self.bounds() {
            check_numbers(&[low, high], |at| ["noise: low", "noise: high"][at].to_owned())?;
            require!(high - low >= 1.0 / MAX_MAGNITUDE, "noise: low ({low}) must be below high ({high})");
            return Ok(vec![(high - low) / 2.0; arms]);
        }
        let Self::Gaussian { sigma: Some(sigma) } = self else { return Ok(vec![1.0; arms]) };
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
}
