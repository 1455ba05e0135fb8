//! What a driver may ask of an engine: to sample, to say what it found, and to show its state.

use crate::error::Result;
use crate::evidence::bounds::Bounds;
use crate::evidence::inversion::Pick;
use crate::linalg::Vector;
use crate::model::{Law, Origin, Outstanding, Request, Sample, Table, Tally};
use crate::question::{Claim, Pair};
use crate::random::Random;

/// The ask/tell loop.
pub trait Engine: Findings + Traced + Send + Sync {
    /// The size of the batch that the algorithm would like next, at most `room`.
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64>;

    /// Writes a batch of exactly `size` measurements.
    fn plan(&mut self, size: u64, outstanding: Outstanding, batch: &mut Vec<Request>) -> Result<()>;

    /// Takes a complete batch. Batches must come in the order in which they were asked for.
    fn absorb(&mut self, samples: &[Sample], origin: Origin) -> Result<()>;

    /// Plans, simulates and absorbs up to `most` batches of one, or until a verdict, if that spares it time. Returns how many.
    fn pull_singly(&mut self, _most: u64, _laws: &[Law], _random: &mut Random) -> Result<u64> {
        Ok(0)
    }

    /// The claim that the stopping test has passed, if there is one.
    fn verdict(&self) -> Option<&Claim>;
}

/// What a report is made from.
pub trait Findings {
    fn terms(&self) -> Terms;

    /// All that was absorbed, for each arm.
    fn tallies(&self) -> &[Tally];

    /// The leading claim and its weakest comparison; `None` until there are enough data for one.
    fn leading(&self) -> Option<Lead>;

    /// The least ε at which the evidence certifies the pick.
    fn certified_eps(&self, pick: &Pick) -> Result<f64>;

    /// Limits for a `family` of that many combinations of means; `None` while there are none.
    fn bounds(&self, family: f64) -> Option<Box<dyn Bounds + '_>>;

    /// The means from all that was absorbed and the `later` batches, unless they are those of plain least squares.
    fn estimates(&self, _later: &[Vec<Sample>]) -> Result<Option<Estimates>> {
        Ok(None)
    }

    /// What the user should know of where it stands.
    fn note(&self, _arms: &Table) -> Option<String> {
        None
    }

    /// A guess at the samples still needed.
    fn forecast(&self) -> Result<Option<Forecast>>;
}

#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    pub likely: f64,
    /// Meant to suffice in four runs out of five or more.
    pub high: Option<f64>,
}

pub struct Estimates {
    /// Each arm's values, at the average level of the batches.
    pub tallies: Vec<Tally>,
    /// The answers' means in working units, if a formula has a say in them.
    pub guided_means: Option<Vector>,
    pub is_drifting: bool,
}

/// An engine's inner state, by name, for a full trace. Answers are the user's rows.
pub type Details = Vec<(&'static str, Vec<f64>)>;

pub trait Traced {
    /// What the evidence must pass.
    fn boundary(&mut self) -> f64;

    fn details(&self) -> Details;
}

/// An engine's test, and what it needs of its batches.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub test: &'static str,
    pub is_proved: bool,
    /// Whether the test can only end on an answer that is better than all others.
    pub needs_unique_best: bool,
    /// The least size at which a batch stands on its own.
    pub useful_size: u64,
    /// The size of every batch that the user handles, if they fixed it. The algorithm's may be multiples.
    pub fixed_size: Option<u64>,
    /// That of the first alone.
    pub first_size: Option<u64>,
    pub max_batches: u64,
}

impl Terms {
    /// How many of the user's batches one of the algorithm's is.
    pub fn batches_in(&self, size: u64) -> u64 {
        self.fixed_size.map_or(1, |each| size.div_ceil(each))
    }
}

/// The leading claim.
#[derive(Clone, Debug)]
pub struct Lead {
    pub claim: Claim,
    /// Its comparison that is furthest from being settled, with the GLR or the logarithm of the e-value.
    pub weakest: Pair,
    pub evidence: f64,
}
