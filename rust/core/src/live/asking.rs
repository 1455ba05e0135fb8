//! What to measure next: the engine's plan, the model check's pulls, and the size that the user wants.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use super::Experiment;
use super::event::Event;
use super::ledger::{Open, piece};
use crate::algorithm::AnyEngine;
use crate::capacity::{MAX_ENTRIES, MAX_SAMPLES};
use crate::engine::Engine;
use crate::error::{Result, require};
use crate::evidence::inversion::first_passing;
use crate::linalg::Vector;
use crate::model::{Cell, Outstanding, Request, merge, size_of};
use crate::random::{Stream, run_seed, stream};

/// A period of traffic is planned as a batch of this size, and of this many more for each arm.
const NOMINAL_SIZE: (u64, u64) = (10_000, 20);

/// Measurements to take.
#[derive(Clone, Debug)]
pub struct Batch {
    pub id: u64,
    open: Open,
    /// In a race: the cells, in their order.
    cells: Option<Vec<Cell>>,
}

impl Batch {
    pub fn requests(&self) -> &[Request] {
        &self.open.due
    }

    /// For a period of traffic: each arm's share of it.
    pub fn shares(&self) -> Option<&[f64]> {
        self.open.shares.as_deref()
    }

    /// An arm for each measurement, shuffled so that a drift in time does not favour any arm.
    pub fn order(&self, seed: u64) -> Result<Vec<i64>> {
        if let Some(cells) = &self.cells {
            return Ok(cells.iter().map(|cell| cell.0 as i64).collect());
        }
        let size = size_of(self.requests());
        require!(self.shares().is_none(), "a period of traffic has shares, and no list of measurements");
        require!(size <= 2 * MAX_ENTRIES as u64, "the batch has {size} measurements, too many to list; use its counts");
        let mut arms: Vec<i64> =
            self.requests().iter().flat_map(|&(arm, count)| std::iter::repeat_n(arm as i64, count as usize)).collect();
        arms.shuffle(&mut stream(run_seed(seed, self.id), Stream::Order));
        Ok(arms)
    }

    /// Numbers each arm's rows of [`Self::order`], with the highest slots that no reply has named, or their items.
    pub fn slots(&self, order: &[i64]) -> Vec<i64> {
        if let Some(cells) = &self.cells {
            return cells.iter().map(|cell| cell.1 as i64).collect();
        }
        let mut above: BTreeMap<usize, u64> = self.open.asked.iter().copied().collect();
        let mut slot_of = |&arm: &i64| {
            let above = above.entry(arm as usize).or_default();
            *above = (0..*above).rev().find(|&slot| !self.open.filled.contains(&(arm as usize, slot))).unwrap_or(0);
            *above as i64
        };
        let mut slots: Vec<i64> = order.iter().rev().map(&mut slot_of).collect();
        slots.reverse();
        slots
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
        self.ledger.open.keys().map(|&id| self.batch(id)).collect()
    }

    fn batch(&self, id: u64) -> Batch {
        Batch { id, open: self.ledger.open[&id].clone(), cells: self.cells.due(id) }
    }

    pub fn ask(&mut self, size: Option<u64>) -> Result<Batch> {
        require!(
            size.is_none_or(|size| (1..=MAX_SAMPLES).contains(&size)),
            "size is {}; it must be between 1 and 1e15",
            size.unwrap_or(0)
        );
        self.open_batch(|experiment| experiment.propose(size))
    }

    /// A period of traffic, in which no arm gets less than `least_share`.
    pub fn ask_shares(&mut self, least_share: f64) -> Result<Batch> {
        self.open_batch(|experiment| experiment.propose_shares(least_share))
    }

    pub(super) fn open_batch(&mut self, propose: impl FnOnce(&mut Self) -> Result<Event>) -> Result<Batch> {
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
        let (event, id, mark) = (propose(self)?, self.ledger.next_id, self.mark());
        self.apply(event)?;
        self.checkpoint_if_due().inspect_err(|_| self.undo(mark))?;
        Ok(self.batch(id))
    }

    pub(super) fn outstanding(&self) -> Outstanding<'_> {
        Outstanding { counts: self.ledger.outstanding(), batches: self.batches() }
    }

    /// The engine's pulls and the check's.
    fn plan(&mut self, size: u64) -> Result<Vec<Request>> {
        let outstanding = Outstanding { counts: self.ledger.outstanding(), batches: self.batches() };
        let (checks, mut plan) =
            (self.check.as_ref().map_or_else(Vec::new, |check| check.pulls(size, outstanding)), Vec::new());
        if size > size_of(&checks) {
            self.engine.plan(size - size_of(&checks), outstanding, &mut plan)?;
        }
        merge(&mut plan, &checks);
        Ok(plan)
    }

    pub(super) fn propose_shares(&mut self, least_share: f64) -> Result<Event> {
        require!(self.race().is_none(), "with items every score is needed on its own, so shares cannot be used");
        let offered = self.problem.is_offered.iter().filter(|&&it| it).count() as f64;
        require!(
            (0.0..=1.0 / offered + 1e-12).contains(&least_share),
            "least_share is {least_share}; with {offered} arms it must be from 0 to 1/{offered}"
        );
        let (size, mut shares) = (NOMINAL_SIZE.0 + NOMINAL_SIZE.1 * offered as u64, vec![0.0; self.tallies.len()]);
        self.plan(size)?.into_iter().for_each(|(arm, count)| shares[arm] = count as f64 / size as f64);
        // Shares below the least are raised to it, and the rest scaled down in proportion.
        let raised =
            |scale: f64, arm: usize| f64::from(self.problem.is_offered[arm]) * (scale * shares[arm]).max(least_share);
        let scale =
            first_passing(0.0, 1.0, |scale| Ok((0..shares.len()).map(|arm| raised(scale, arm)).sum::<f64>() - 1.0))?;
        let mut shares: Vec<f64> = (0..shares.len()).map(|arm| raised(scale, arm)).collect();
        let (largest, excess) = (Vector::from_slice(&shares).argmax(), shares.iter().sum::<f64>() - 1.0);
        shares[largest] -= excess;
        Ok(Event::AskShares { batch: self.ledger.next_id, least_share, shares })
    }

    /// The next batch: a piece of the planned batch that is being served, or of a new one.
    pub(super) fn propose(&mut self, asked: Option<u64>) -> Result<Event> {
        let (room, batch) = (self.room(), self.ledger.next_id);
        require!(room > 0, "the budget is spent");
        let own_seed = self.setup.seed;
        let seed = |plan: u64| run_seed(!own_seed, plan);
        let size = asked.or(self.engine.terms().fixed_size).map(|size| size.min(room));
        if let AnyEngine::Race(race) = &mut self.engine {
            let (outstanding, mut requests) = (Outstanding { counts: &self.cells.counts, batches: batch }, Vec::new());
            let size = size.map_or_else(|| race.wanted(room, outstanding), Ok)?;
            race.plan(size, outstanding, &mut requests)?;
            require!(
                !requests.is_empty(),
                "every score that the race can use is in or out; tell or drop those that are out"
            );
            return Ok(Event::Ask { batch, size: asked, requests, continues: false, plan: None });
        }
        if self.ledger.unserved() > 0 {
            let requests = self
                .ledger
                .next_piece(size.unwrap_or(self.ledger.unserved().min(room)), seed(self.ledger.planned_batches));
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
                let (wanted, is_rationed) =
                    (self.engine.wanted(room, outstanding)?, self.engine.terms().max_batches < u64::MAX);
                // A batch that was sized to suffice must not lose pulls to the check.
                let check = self.check.as_ref().filter(|_| {
                    is_rationed
                        && self.engine.terms().fixed_size.is_none()
                        && (outstanding.batches > 0 || self.engine.terms().first_size.is_none())
                });
                check
                    .map_or(wanted, |check| check.with_pulls(wanted, outstanding))
                    .max(owed)
                    .next_multiple_of(size.unwrap_or(1))
                    .min(room)
            }
        };
        let plan = self.plan(planned_size)?;
        Ok(match size.filter(|&size| size < planned_size) {
            Some(size) => Event::Ask {
                batch,
                size: asked,
                requests: piece(&plan, &[], size, seed(self.ledger.planned_batches + 1)),
                continues: false,
                plan: Some(plan),
            },
            None => Event::Ask { batch, size: asked, requests: plan, continues: false, plan: None },
        })
    }
}
