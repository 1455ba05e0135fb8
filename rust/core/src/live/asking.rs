//! What to measure next: the engine's plan, the model check's pulls, and the size that the user wants.

use rand::seq::SliceRandom;

use super::Experiment;
use super::event::Event;
use super::ledger::{merge, piece};
use crate::capacity::{MAX_ENTRIES, MAX_SAMPLES};
use crate::error::{Result, require};
use crate::model::{Outstanding, Request, size_of};
use crate::random::{Stream, run_seed, stream};

/// Measurements to take.
#[derive(Clone, Debug)]
pub struct Batch {
    pub id: u64,
    pub requests: Vec<Request>,
}

impl Batch {
    /// An arm for each measurement, shuffled so that a drift in time does not favour any arm.
    pub fn order(&self, seed: u64) -> Result<Vec<i64>> {
        let size = size_of(&self.requests);
        require!(size <= 2 * MAX_ENTRIES as u64, "the batch has {size} measurements, too many to list; use its counts");
        let mut arms: Vec<i64> =
            self.requests.iter().flat_map(|&(arm, count)| std::iter::repeat_n(arm as i64, count as usize)).collect();
        arms.shuffle(&mut stream(run_seed(seed, self.id), Stream::Order));
        Ok(arms)
    }
}

impl Experiment {
    /// The measurements that may still be asked for.
    pub(super) fn room(&self) -> u64 {
        if self.has_spent_batches() { 0 } else { self.budget.saturating_sub(self.received + self.ledger.waiting) }
    }

    fn has_spent_batches(&self) -> bool {
        self.batches() >= self.engine.terms().max_batches
            && (self.engine.terms().fixed_size.is_some() || self.ledger.unserved() == 0)
    }

    /// The pieces of one planned batch count once, unless the user fixed their size.
    pub(super) fn batches(&self) -> u64 {
        if self.engine.terms().fixed_size.is_some() { self.ledger.next_id } else { self.ledger.planned_batches }
    }

    /// The open batches, with what each still waits for.
    pub fn pending(&self) -> Vec<Batch> {
        self.ledger.open_batches().map(|(id, requests)| Batch { id, requests: requests.to_vec() }).collect()
    }

    pub fn ask(&mut self, size: Option<u64>) -> Result<Batch> {
        require!(
            size.is_none_or(|size| (1..=MAX_SAMPLES).contains(&size)),
            "size is {}; it must be between 1 and 1e15",
            size.unwrap_or(0)
        );
        require!(
            self.ending.is_none(),
            "the experiment has ended with status {:?}; see result()",
            self.status().text()
        );
        require!(
            !self.has_spent_batches(),
            "all {} batches of max_batches have been asked for; more data can still go in through add_batch",
            self.engine.terms().max_batches
        );
        require!(
            self.room() > 0,
            "the budget is all asked for; answer or drop the open batches, or extend max_samples"
        );
        let (event, id) = (self.propose(size)?, self.ledger.next_id);
        let Event::Ask { requests, .. } = &event else { unreachable!("a proposal is an ask") };
        let batch = Batch { id, requests: requests.clone() };
        self.apply(event)?;
        Ok(batch)
    }

    /// The next batch: a piece of the planned batch that is being served, or of a new one.
    pub(super) fn propose(&mut self, asked: Option<u64>) -> Result<Event> {
        let (room, batch) = (self.room(), self.ledger.next_id);
        require!(room > 0, "the budget is spent");
        let size = asked.or(self.engine.terms().fixed_size).map(|size| size.min(room));
        if self.ledger.unserved() > 0 {
            let requests = self.ledger.next_piece(size.unwrap_or(self.ledger.unserved().min(room)));
            return Ok(Event::Ask { batch, size: asked, requests, continues: true, plan: None });
        }
        let outstanding = Outstanding { counts: self.ledger.outstanding(), batches: self.batches() };
        let planned_size = match size {
            Some(size) if size >= self.engine.terms().useful_size => size,
            _ => {
                let owed = self
                    .check
                    .as_ref()
                    .filter(|_| self.engine.terms().fixed_size.is_none())
                    .map_or(0, |check| check.owed(outstanding));
                self.engine.wanted(room, outstanding)?.max(owed.min(room)).max(size.unwrap_or(0))
            }
        };
        let checks = self.check.as_ref().map_or_else(Vec::new, |check| check.pulls(planned_size, outstanding));
        let mut plan = Vec::new();
        if planned_size > size_of(&checks) {
            self.engine.plan(planned_size - size_of(&checks), outstanding, &mut plan)?;
        }
        merge(&mut plan, &checks);
        Ok(match size.filter(|&size| size < planned_size) {
            Some(size) => {
                Event::Ask { batch, size: asked, requests: piece(&plan, &[], size), continues: false, plan: Some(plan) }
            }
            None => Event::Ask { batch, size: asked, requests: plan, continues: false, plan: None },
        })
    }
}
