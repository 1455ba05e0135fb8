//! The noise models. A new one is a file that implements [`Noise`], and a variant of [`NoiseConfig`].

mod bounded;
mod common_sigma;
mod known_sigma;
mod own_sigmas;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::Noise;
use bounded::Bounded;
use common_sigma::CommonSigma;
use known_sigma::KnownSigma;
use own_sigmas::OwnSigmas;

/// What the user says of the noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum NoiseConfig {
    /// One σ, one per arm, or `None` if it is unknown.
    Gaussian {
        sigma: Option<Vec<f64>>,
    },
    Bounded {
        low: f64,
        high: f64,
    },
    Bernoulli,
}

impl NoiseConfig {
    /// One σ for all arms is part of an exact model.
    pub fn model(&self, is_exact: bool) -> Arc<dyn Noise> {
        match *self {
            Self::Gaussian { sigma: Some(ref sigma) } => Arc::new(KnownSigma(sigma.clone())),
            Self::Gaussian { sigma: None } if is_exact => Arc::new(CommonSigma),
            Self::Gaussian { sigma: None } => Arc::new(OwnSigmas),
            Self::Bounded { low, high } => Arc::new(Bounded { low, high, is_binary: false }),
            Self::Bernoulli => Arc::new(Bounded { low: 0.0, high: 1.0, is_binary: true }),
        }
    }
}
