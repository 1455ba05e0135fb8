//! The contract of a noise model: all that the rest of the core may know of one. `noise/` has the models.

use std::fmt::Debug;

use super::{Fit, Geometry, History, Law, Sample, Shape, Table, Tally, Total};
use crate::error::Result;
use crate::linalg::Vector;

pub trait Noise: Debug + Send + Sync {
    /// What each arm's values are divided by: σ, half the range, or 1 when nothing is known.
    fn scales(&self, arms: usize) -> Result<Vec<f64>>;

    fn tails(&self) -> Tails;

    /// The least and the greatest outcome.
    fn range(&self) -> Option<(f64, f64)> {
        None
    }

    /// Why `value` is no possible outcome, if it is not.
    fn refusal(&self, _value: f64) -> Option<String> {
        None
    }

    /// A reported total as a tally, or what is wrong with it.
    fn tally(&self, total: Total) -> std::result::Result<Tally, &'static str>;

    /// The fewest values of an arm that let a batch say anything of it.
    fn least_count(&self) -> u64 {
        1
    }

    /// The size below which a batch of values like these would mislead the bets.
    fn least_batch(&self, _tallies: &[Tally]) -> u64 {
        0
    }

    /// Revises the guesses for the next batch. Any guess is valid.
    fn guess(&self, _pooled: &Pooled, _guesses: &mut Guesses) {}

    /// What a bet must know of one batch. `fit` is the batch's own, weighted by the `guesses` made before it.
    fn spread(&self, geometry: &Geometry, samples: &[Sample], fit: &Fit, guesses: &Guesses) -> Box<dyn Spread>;

    /// What a stop must still wait for, once the bets have settled the comparison Σ multiple·mean + `offset` ≥ 0.
    /// All is in the user's units. A wait only delays a stop, so it needs no proof.
    fn wait(&self, _terms: &[(&Tally, f64)], _offset: f64, _delta: f64) -> Option<Wait> {
        None
    }

    /// What a reader of the result should know of these values.
    fn remark(&self, _tallies: &[Tally]) -> Option<&'static str> {
        None
    }

    /// Whether it assumes anything that [`Self::fault`] could contradict.
    fn is_checked(&self) -> bool {
        false
    }

    /// Why the data contradict this noise, if they do.
    fn fault(&self, _data: &Checked) -> Option<String> {
        None
    }

    /// The logarithm of an e-value against the linear model.
    fn misfit(&self, data: &Checked, fit: &Fit) -> Result<f64>;

    /// What a simulation draws from, for an arm of this mean and scale.
    fn law(&self, mean: f64, scale: f64, shape: Option<Shape>) -> Result<Law>;
}

/// What is known of a scaled value's distance from its mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tails {
    Gaussian,
    SubGaussian,
    /// Its size is left to the data.
    Unscaled,
}

/// What is guessed of each arm before a batch.
#[derive(Clone, Debug)]
pub struct Guesses {
    /// One over its variance, in units of its noise scale.
    pub precisions: Vector,
    /// Its mean, in the user's units.
    pub centres: Vector,
    /// About how many values that rests on.
    pub support: Vector,
}

/// All the data so far, and their fit.
pub struct Pooled<'a> {
    pub geometry: &'a Geometry,
    pub tallies: &'a [Tally],
    pub total: u64,
    /// Each arm's fitted mean, in units of its noise scale.
    pub fitted: &'a Vector,
    /// The residual sum of squares, and its degrees of freedom.
    pub squares: f64,
    pub freedom: f64,
}

/// The values that each arm of a comparison should have before a stop, and why.
#[derive(Clone, Debug)]
pub struct Wait {
    pub counts: Vec<f64>,
    pub reason: &'static str,
}

/// What the model check has seen.
pub struct Checked<'a> {
    pub geometry: &'a Geometry,
    pub arms: &'a Table,
    pub samples: &'a [Sample],
    pub history: &'a History,
    /// Each arm's values before the batches' levels were taken out, if all their squares are known.
    pub raw: Option<&'a [Tally]>,
    /// See [`Observations::readings`].
    pub readings: f64,
}

/// The spread of one batch's values.
pub trait Spread: Debug + Send + Sync {
    /// The risk in the score iĝ of one comparison; `None` if the batch says nothing of it.
    fn risk(&self, weighing: &mut dyn Weighing) -> Option<Risk>;
}

/// How a batch's measurements make up a score.
pub trait Weighing {
    /// i: one over the variance of ĝ, were the guesses right.
    fn information(&self) -> f64;

    fn weights(&mut self) -> Weights<'_>;
}

/// kₐ, the weight of one measurement of each sample of a batch.
pub enum Weights<'a> {
    /// With independent arms: the samples that count, by their places in the batch.
    Few(&'a [(usize, f64)]),
    All(&'a Vector),
}

/// A bet λ is multiplied by exp(λ·score − λ²·penalty/2), if `reach` is 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Risk {
    pub penalty: f64,
    /// c, for bounded outcomes: the most that one measurement can lower the score, below its guess.
    pub reach: f64,
    /// The squares Q that the score is studentised by, and their degrees of freedom ν.
    pub studentised: Option<(f64, f64)>,
}
