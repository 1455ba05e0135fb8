//! The options of a run or an experiment. They arrive, and are saved, as JSON.

use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_MAGNITUDE, MAX_SAMPLES, MIN_DELTA};
use crate::engine::sequential::Recommend;
use crate::engine::sequential::rules::Algorithm;
use crate::error::{Result, invalid, require};
use crate::evidence::threshold::ThresholdName;
use crate::model::Noise;
use crate::question::Optimality;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub eps: f64,
    pub delta: f64,
    pub optimality: Optimality,
    pub minimize: bool,
    pub noise: Noise,
    pub algorithm: Algorithm,
    pub threshold: ThresholdName,
    pub recommend: Recommend,
    pub max_samples: Option<u64>,
}

impl Settings {
    pub fn from_json(text: &str) -> Result<Self> {
        from_json(text)
    }

    pub fn check(&self) -> Result<()> {
        let (eps, delta) = (self.eps, self.delta);
        require!((0.0..=MAX_MAGNITUDE).contains(&eps), "eps is {eps:?}; it must be at least 0, and at most 1e60");
        require!(
            self.optimality == Optimality::Additive || eps < 1.0,
            "eps is {eps}; a multiplicative eps must be below 1"
        );
        require!((MIN_DELTA..1.0).contains(&delta), "delta is {delta:?}; it must be in (0, 1), and at least 1e-200");
        check_budget(self.budget())
    }

    pub fn budget(&self) -> u64 {
        self.max_samples.unwrap_or(MAX_SAMPLES)
    }
}

pub fn check_budget(budget: u64) -> Result<()> {
    require!(budget <= MAX_SAMPLES, "max_samples is {budget}; the limit is {MAX_SAMPLES:e}");
    Ok(())
}

/// Parses JSON that the user never saw, so an error names the option and not a line and column.
pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let message = error.to_string();
        invalid!("{}", message.split(" at line ").next().unwrap_or(&message).replace("variant", "value"))
    })
}
