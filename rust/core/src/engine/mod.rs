//! The ask/tell contract. Simulations and live experiments drive the same engines through it.

pub mod batched;
pub mod sequential;

use std::any::Any;
use std::sync::Arc;

use dyn_clone::DynClone;

use crate::error::Result;
use crate::evidence::inversion::Pick;
use crate::linalg::Vector;
use crate::model::{Sample, Tally};
use crate::question::Problem;
use crate::settings::Settings;
use batched::Batched;
use sequential::Sequential;
use sequential::rules::{Algorithm, Context};

/// (arm, number of measurements), with each arm at most once.
pub type Request = (usize, u64);

pub fn size_of(batch: &[Request]) -> u64 {
    batch.iter().fold(0, |size, request| size.saturating_add(request.1))
}

/// How many of the user's batches one of the algorithm's is, if they fixed their size.
pub fn batches_in(size: u64, fixed_size: Option<u64>) -> u64 {
    fixed_size.map_or(1, |each| size.div_ceil(each))
}

/// The requests of a vector of counts.
pub fn requests(counts: &[u64]) -> Vec<Request> {
    counts.iter().copied().enumerate().filter(|&(_, count)| count > 0).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Asked,
    /// Not asked for, but the counts were fixed before any of the values was seen.
    FixedDesign,
    /// The counts may have followed the values.
    Adaptive,
}

/// What has been asked for and has not yet become evidence.
#[derive(Clone, Copy, Default)]
pub struct Outstanding<'a> {
    /// Per arm; empty when nothing is out.
    pub counts: &'a [u64],
    /// The batches that the user has handled so far, answered or not.
    pub batches: u64,
}

/// Where the evidence stands. Answers are indexes of distinct answers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Standing {
    pub leader: usize,
    /// The comparison furthest from being settled.
    pub rival: usize,
    /// The GLR, or the logarithm of the e-value, of that comparison.
    pub evidence: f64,
}

/// An engine's inner state, by name, for a full trace. Answers are the user's rows.
pub type Details = Vec<(&'static str, Vec<f64>)>;

pub trait Engine: Any + DynClone + Send + Sync {
    /// The size of the batch that the algorithm would like next, at most `room`.
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64>;

    /// The least size at which a batch stands on its own.
    fn useful_size(&self) -> u64 {
        1
    }

    /// The size of every batch that the user handles, if they fixed it. The algorithm's may be multiples.
    fn fixed_size(&self) -> Option<u64> {
        None
    }

    /// The most batches that the user allows.
    fn max_batches(&self) -> u64 {
        u64::MAX
    }

    /// Writes a batch of exactly `size` measurements.
    fn plan(&mut self, size: u64, outstanding: Outstanding, batch: &mut Vec<Request>) -> Result<()>;

    /// Takes a complete batch. Batches must come in the order in which they were asked for.
    fn absorb(&mut self, samples: &[Sample], origin: Origin) -> Result<()>;

    /// All that was absorbed, for each arm.
    fn tallies(&self) -> &[Tally];

    /// The answer, if the stopping test passes on the evidence so far.
    fn verdict(&self) -> Option<usize>;

    /// `None` until there are enough data for one.
    fn standing(&self) -> Option<Standing>;

    /// What the evidence must pass.
    fn boundary(&mut self) -> f64;

    /// The name of the stopping test, and whether it is proved.
    fn test(&self) -> (&'static str, bool);

    /// Whether the test can only end on an answer that is better than all others.
    fn needs_unique_best(&self) -> bool;

    /// The least ε at which the evidence certifies the pick.
    fn certified_eps(&self, pick: Pick) -> Result<f64>;

    /// Limits, in working units, that hold for all the answers' means at once with probability 1 − δ.
    /// `means` are estimates of them.
    fn limits(&self, means: &[f64]) -> Result<Vec<(f64, f64)>>;

    /// A guess at the samples still needed.
    fn forecast(&self) -> Result<Option<f64>>;

    fn details(&self) -> Details;

    fn reseed(&mut self, _seed: u64) {}
}

dyn_clone::clone_trait_object!(Engine);

/// An engine before any data. `true_means` of the answers are known only in a simulation.
pub fn start(problem: &Arc<Problem>, settings: &Settings, true_means: Option<&Vector>) -> Result<Box<dyn Engine>> {
    Ok(match &settings.algorithm {
        Algorithm::Batched(options) => Box::new(Batched::new(problem, options, settings)?),
        algorithm => {
            let rule = algorithm.rule(&Context { problem, true_means })?;
            Box::new(Sequential::new(problem, rule, settings)?)
        }
    })
}
