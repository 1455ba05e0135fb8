//! A batch whose pulls the user's own rule chooses, one after another.

use super::event::Event;
use super::{Batch, Experiment};
use crate::algorithm::AnyEngine;
use crate::capacity::MAX_PLANNED_PULLS;
use crate::engine::{Field, Outside};
use crate::error::{Result, require};
use crate::linalg::Vector;
use crate::model::{Request, merge, requests, size_of};

/// A copy of the engine, which takes the pulls that are out, and those chosen so far, at their predicted values.
pub struct OwnAsk {
    outside: Outside,
    scratch: Vector,
    arms: usize,
    size: Option<u64>,
    /// The pulls that are still to be chosen.
    pub left: u64,
    chosen: Vec<Request>,
    /// The length of the log, which seeds the rule.
    pub mark: usize,
}

impl OwnAsk {
    pub fn write(&mut self, field: Field, out: &mut [f64]) {
        self.outside.write(field, out, &mut self.scratch);
    }

    pub fn choose(&mut self, arm: i64) -> Result<()> {
        require!(
            (0..self.arms as i64).contains(&arm),
            "pulls returned {arm}, which is not an arm: they run from 0 to {}",
            self.arms - 1
        );
        merge(&mut self.chosen, &[(arm as usize, 1)]);
        self.left = self.left.saturating_sub(1);
        self.outside.anticipate(std::iter::once((arm as usize, 1)))
    }
}

impl Experiment {
    /// `None` if the rule has no say in the next batch: the initial pulls are not in, or no batch can be asked for.
    pub fn begin_own_ask(&self, size: Option<u64>) -> Result<Option<OwnAsk>> {
        let AnyEngine::Sequential(engine) = &self.engine else { return Ok(None) };
        let mut outside = Outside::new((**engine).clone());
        if !outside.is_ready() || self.ending.is_some() || self.room() == 0 || self.ledger.unserved() > 0 {
            return Ok(None);
        }
        let (outstanding, mut chosen) = (self.outstanding(), Vec::new());
        let owed = self.check.as_ref().map_or(0, |check| check.owed(outstanding));
        let whole = size.unwrap_or(owed.max(1)).min(self.room());
        require!(
            whole <= MAX_PLANNED_PULLS,
            "size is {whole}; this algorithm plans at most {MAX_PLANNED_PULLS} pulls at once"
        );
        self.check.iter().for_each(|check| merge(&mut chosen, &check.pulls(whole, outstanding)));
        outside.anticipate(requests(outstanding.counts).into_iter())?;
        let (scratch, left) = (Vector::zeros(self.problem.user_dimension()), whole - size_of(&chosen));
        Ok(Some(OwnAsk { outside, scratch, arms: self.tallies.len(), size, left, chosen, mark: self.mark() }))
    }

    pub fn end_own_ask(&mut self, ask: &OwnAsk) -> Result<Batch> {
        let (size, requests) = (ask.size, ask.chosen.clone());
        require!(size_of(&requests) <= self.room(), "the budget was spent while the rule was choosing");
        self.open_batch(|it| Ok(Event::Ask { batch: it.ledger.next_id, size, requests, continues: false, plan: None }))
    }
}
