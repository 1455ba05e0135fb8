//! A point of the log from which a sequential rule goes on, so that a load need not decide the earlier rounds again.
//!
//! The live experiment too goes on with a new engine there, so the two agree to the last bit.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::algorithm::AnyEngine;
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The length of the log.
    pub events: usize,
    seal: u64,
    memory: Vec<u64>,
}

impl Experiment {
    /// Follows each ask.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<()> {
        let AnyEngine::Sequential(engine) = &mut self.engine else { return Ok(()) };
        let Some(memory) = engine.memory_if_due() else { return Ok(()) };
        self.resume(Checkpoint { events: self.mark(), seal: self.seal(&memory), memory })
    }

    /// Whether it was made by this release, with these settings and data, and is undamaged.
    pub(super) fn fits(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.seal == self.seal(&checkpoint.memory)
    }

    pub(super) fn resume(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let mut next = AnyEngine::start(&self.problem, &self.settings, None)?;
        if let AnyEngine::Sequential(engine) = &mut next {
            engine.resume(self.engine.tallies(), &checkpoint.memory);
        }
        (self.engine, self.checkpoint) = (next, Some(checkpoint));
        Ok(())
    }

    fn seal(&self, memory: &[u64]) -> u64 {
        let (mut hasher, sizes) = (DefaultHasher::new(), (self.problem.dimension(), self.problem.answers.len()));
        (env!("CARGO_PKG_VERSION"), self.settings_json(), sizes, self.mark(), memory).hash(&mut hasher);
        self.engine.tallies().iter().for_each(|tally| (tally.count, tally.mean.to_bits()).hash(&mut hasher));
        hasher.finish()
    }
}
