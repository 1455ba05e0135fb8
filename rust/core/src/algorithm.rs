//! The options of a run or an experiment, and the problem and the engine that they describe.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_MAGNITUDE, MAX_SAMPLES, MIN_DELTA};
use crate::engine::{Batched, BatchedConfig, Engine, Race, Recommend, RuleConfig, Sequential, Start};
use crate::error::{Result, invalid, require};
use crate::evidence::threshold::{ThresholdConfig, ThresholdName};
use crate::linalg::Vector;
use crate::model::{Features, Geometry, Items};
use crate::noise::NoiseConfig;
use crate::question::{Goal, Optimality, Problem, QuestionConfig};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub eps: f64,
    pub delta: f64,
    pub optimality: Optimality,
    pub minimize: bool,
    #[serde(default)]
    pub question: QuestionConfig,
    pub noise: NoiseConfig,
    pub algorithm: Algorithm,
    pub threshold: ThresholdConfig,
    pub recommend: Recommend,
    pub max_samples: Option<u64>,
    /// Whether a certificate may rest on the features. Format version 1 lacks this, and always assumed it.
    #[serde(default = "yes")]
    pub exact_model: bool,
    /// The list that all arms are scored on, if they share one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Items>,
    /// A simulation may spend its whole budget, whatever the test says.
    #[serde(default = "yes", skip_serializing)]
    pub stop: bool,
}

fn yes() -> bool {
    true
}

/// Saved as `{name: options}`. The options of every sequential rule may have a `start`.
#[derive(Clone, Debug)]
pub enum Algorithm {
    Batched(Box<BatchedConfig>),
    Sequential(RuleConfig, Start),
}

impl Serialize for Algorithm {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut named = match self {
            Self::Batched(config) => serde_json::json!({ "batched": config }),
            Self::Sequential(config, _) => serde_json::json!(config),
        };
        if let (Self::Sequential(_, start), Some(options)) = (self, options_of(&mut named)) {
            options.insert("start".to_owned(), serde_json::json!(start));
        }
        named.serialize(serializer)
    }
}

/// By hand, since an untagged enum would not say which option is wrong.
impl<'de> Deserialize<'de> for Algorithm {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let mut named = serde_json::Value::deserialize(deserializer)?;
        if let Some(config) = named.get("batched") {
            return serde_path_to_error::deserialize(config).map(Self::Batched).map_err(serde::de::Error::custom);
        }
        let start = options_of(&mut named)
            .and_then(|options| options.remove("start"))
            .map_or(Ok(Start::All), Start::deserialize);
        let start = start.map_err(|error| serde::de::Error::custom(format!("start: {error}")))?;
        serde_path_to_error::deserialize(&named)
            .map(|rule| Self::Sequential(rule, start))
            .map_err(serde::de::Error::custom)
    }
}

fn options_of(named: &mut serde_json::Value) -> Option<&mut serde_json::Map<String, serde_json::Value>> {
    named.as_object_mut()?.values_mut().next()?.as_object_mut()
}

impl Settings {
    pub fn problem(&self, features: &Features, may_drift: bool) -> Result<Problem> {
        features.check()?;
        let (eps, delta) = (self.eps, self.delta);
        require!((0.0..=MAX_MAGNITUDE).contains(&eps), "eps is {eps:?}; it must be at least 0, and at most 1e60");
        require!(
            self.optimality == Optimality::Additive || eps < 1.0,
            "eps is {eps}; a multiplicative eps must be below 1"
        );
        require!((MIN_DELTA..1.0).contains(&delta), "delta is {delta:?}; it must be in (0, 1), and at least 1e-200");
        check_budget(self.budget())?;
        let goal = Goal::new(self.optimality, self.minimize, eps);
        let scales = self.noise.model(true).scales(features.arms.len())?;
        let geometry =
            Geometry::new(features, scales.clone(), goal.is_multiplicative().then(|| goal.sign() / goal.slope()))?;
        let is_batched = matches!(self.algorithm, Algorithm::Batched(_));
        let on = |geometry: Geometry, is_exact: bool, guide: Option<Arc<Problem>>| {
            let mut contends = vec![false; geometry.answers.len()];
            geometry.answers_by_row().iter().for_each(|&answer| contends[answer] = true);
            let question = self.question.question(&geometry, &goal)?;
            Ok(Problem {
                goal: goal.clone().on(&geometry, question.level()),
                noise: self.noise.model(is_exact),
                delta,
                is_exact,
                guide,
                has_levels: is_batched && may_drift && question.level().is_none() && geometry.has_free_level(),
                question,
                contends,
                is_offered: vec![true; geometry.arms.len()],
                geometry,
            })
        };
        if let Some(items) = self.items {
            items.check()?;
            require!(is_batched && !self.exact_model, "items need algorithm=\"batched\", and no exact_model");
            require!(
                items.population || self.noise.model(false).range().is_some(),
                "items with Gaussian noise need population=True"
            );
            let arms = features
                .arm_of_each_answer()
                .ok_or_else(|| invalid!("answers: with items, every answer must be an arm"))?;
            // A declared σ is not that of the differences, which is left to the data.
            let noise = if let NoiseConfig::Gaussian { .. } = self.noise {
                &NoiseConfig::Gaussian { sigma: None }
            } else {
                &self.noise
            };
            let noise = noise.model(false);
            let problem = on(Geometry::independent(&noise.scales(scales.len())?, arms), false, None)?;
            return Ok(Problem { noise, has_levels: false, ..problem });
        }
        // Rows that have only their numbers to tell them apart are one answer, or a test at ε = 0 could never end.
        let has_twins =
            eps == 0.0 && features.answers().names.is_none() && geometry.answers.len() < features.answers().len();
        match (is_batched && !self.exact_model && !has_twins).then(|| features.arm_of_each_answer()).flatten() {
            None => on(geometry, true, None),
            Some(_) if geometry.answers.is_diagonal() => on(geometry, false, None),
            Some(arms) => on(Geometry::independent(&scales, arms), false, Some(Arc::new(on(geometry, true, None)?))),
        }
    }

    pub fn budget(&self) -> u64 {
        self.max_samples.unwrap_or(MAX_SAMPLES)
    }
}

pub fn check_budget(budget: u64) -> Result<()> {
    require!(budget <= MAX_SAMPLES, "max_samples is {budget}; the limit is {MAX_SAMPLES:e}");
    Ok(())
}

/// An engine of any kind. A driver that matches on it calls the engine directly: a small round is so short
/// that calls through the trait object would be a tenth of it.
#[derive(Clone)]
pub enum AnyEngine {
    Batched(Box<Batched>),
    Race(Box<Race>),
    Sequential(Box<Sequential>),
}

impl AnyEngine {
    /// An engine before any data. `true_means` of the answers are known only in a simulation.
    pub fn start(problem: &Arc<Problem>, settings: &Settings, true_means: Option<&Vector>) -> Result<Self> {
        let recommend = settings.recommend;
        Ok(match &settings.algorithm {
            Algorithm::Batched(config) => {
                require!(
                    settings.threshold == ThresholdConfig::Named(ThresholdName::Auto),
                    "threshold cannot be set for Batched, which has its own test"
                );
                require!(recommend == Recommend::InstantaneousFurthest, "recommend cannot be set for Batched");
                match settings.items {
                    Some(items) => Self::Race(Box::new(Race::new(problem, items, config)?)),
                    None => Self::Batched(Box::new(Batched::new(problem, config, settings.max_samples)?)),
                }
            }
            Algorithm::Sequential(config, start) => {
                require!(settings.question == QuestionConfig::Best, "question: only Batched can answer it");
                Self::Sequential(Box::new(Sequential::new(
                    problem,
                    config.rule(problem, true_means)?,
                    *start,
                    &settings.threshold,
                    recommend,
                )?))
            }
        })
    }

    pub fn seeded(mut self, seed: u64) -> Self {
        match &mut self {
            Self::Batched(_) => {}
            Self::Race(engine) => engine.reseed(seed),
            Self::Sequential(engine) => engine.reseed(seed),
        }
        self
    }
}

impl std::ops::Deref for AnyEngine {
    type Target = dyn Engine;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Batched(engine) => &**engine,
            Self::Race(engine) => &**engine,
            Self::Sequential(engine) => &**engine,
        }
    }
}

impl std::ops::DerefMut for AnyEngine {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Batched(engine) => &mut **engine,
            Self::Race(engine) => &mut **engine,
            Self::Sequential(engine) => &mut **engine,
        }
    }
}
