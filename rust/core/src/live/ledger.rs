//! Who was asked for what, and which replies are in.
//!
//! A *block* is the unit of evidence: its counts are fixed before its values are seen. The user's batches are
//! whole blocks or pieces of one, never of two, so that the speed of a reply cannot decide where it counts.

use std::collections::{BTreeMap, VecDeque};

use crate::design::top_up;
use crate::error::{Result, invalid, require};
use crate::model::{Observations, Origin, Request, Sample, Table, count_of, size_of};

#[derive(Clone, Debug)]
struct Planned {
    data: Observations,
    waiting: u64,
}

/// A block that is handed out in pieces.
#[derive(Clone, Debug)]
struct Serving {
    block: u64,
    plan: Vec<Request>,
    served: Vec<Request>,
}

#[derive(Clone, Debug)]
pub struct Ledger {
    blocks: VecDeque<Planned>,
    /// The number of the first of `blocks`.
    first_block: u64,
    serving: Option<Serving>,
    /// Each open batch's block, and what it still waits for.
    open: BTreeMap<u64, (u64, Vec<Request>)>,
    /// Per arm: what is out, or in but not yet evidence.
    outstanding: Vec<u64>,
    pub waiting: u64,
    pub next_id: u64,
    pub planned_batches: u64,
}

/// Adds `more` to a list that is sorted by arm.
pub fn merge(requests: &mut Vec<Request>, more: &[Request]) {
    for &(arm, count) in more {
        match requests.binary_search_by_key(&arm, |request| request.0) {
            Ok(at) => requests[at].1 += count,
            Err(at) => requests.insert(at, (arm, count)),
        }
    }
}

fn requested(requests: &[Request], arm: usize) -> u64 {
    requests.binary_search_by_key(&arm, |request| request.0).map_or(0, |at| requests[at].1)
}

/// The next `size` measurements of a plan, in its proportions; past its end it is stretched.
pub fn piece(plan: &[Request], served: &[Request], size: u64) -> Vec<Request> {
    let weights: Vec<f64> = plan.iter().map(|request| request.1 as f64).collect();
    let have: Vec<u64> = plan.iter().map(|request| requested(served, request.0)).collect();
    top_up(&weights, &have, size).into_iter().map(|(slot, count)| (plan[slot].0, count)).collect()
}

impl Ledger {
    pub fn new(arms: usize) -> Self {
        Self {
            blocks: VecDeque::new(),
            first_block: 0,
            serving: None,
            open: BTreeMap::new(),
            outstanding: vec![0; arms],
            waiting: 0,
            next_id: 0,
            planned_batches: 0,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Empty when nothing is outstanding.
    pub fn outstanding(&self) -> &[u64] {
        if self.is_idle() { &[] } else { &self.outstanding }
    }

    pub fn unserved(&self) -> u64 {
        self.serving.as_ref().map_or(0, |serving| size_of(&serving.plan).saturating_sub(size_of(&serving.served)))
    }

    pub fn next_piece(&self, size: u64) -> Vec<Request> {
        self.serving.as_ref().map_or_else(Vec::new, |serving| piece(&serving.plan, &serving.served, size))
    }

    pub fn open_batches(&self) -> impl Iterator<Item = (u64, &[Request])> {
        self.open.iter().map(|(&id, (_, requests))| (id, &requests[..]))
    }

    fn push_block(&mut self, origin: Origin) -> u64 {
        self.blocks.push_back(Planned { data: Observations { origin, samples: Vec::new(), readings: 0 }, waiting: 0 });
        self.first_block + self.blocks.len() as u64 - 1
    }

    fn block(&mut self, number: u64) -> &mut Planned {
        &mut self.blocks[(number - self.first_block) as usize]
    }

    pub fn serve(&mut self, id: u64, requests: &[Request], continues: bool, plan: Option<&[Request]>) -> Result<()> {
        let is_valid = |list: &[Request]| {
            list.last().is_some_and(|last| last.0 < self.outstanding.len())
                && list.is_sorted_by(|a, b| a.0 < b.0)
                && list.iter().all(|it| it.1 > 0)
        };
        let fits = id == self.next_id
            && is_valid(requests)
            && plan.is_none_or(is_valid)
            && (self.serving.is_some() || !continues);
        require!(fits, "batch {id} is malformed");
        let number = match &self.serving {
            Some(serving) if continues => serving.block,
            _ => {
                let block = self.push_block(Origin::Asked);
                self.serving = plan.map(|plan| Serving { block, plan: plan.to_vec(), served: Vec::new() });
                self.planned_batches += 1;
                block
            }
        };
        self.serving.iter_mut().for_each(|serving| merge(&mut serving.served, requests));
        if self.unserved() == 0 {
            self.serving = None;
        }
        requests.iter().for_each(|&(arm, count)| self.outstanding[arm] += count);
        self.block(number).waiting += size_of(requests);
        self.waiting += size_of(requests);
        self.open.insert(id, (number, requests.to_vec()));
        self.next_id += 1;
        Ok(())
    }

    /// The open batch that `count` replies for `arm` belong to. It never guesses.
    fn owner(&self, table: &Table, batch: Option<u64>, (arm, count): Request) -> Result<u64> {
        let candidates = batch.map_or(self.open.range(..), |id| self.open.range(id..=id));
        let mut owners =
            candidates.map(|(&id, (_, requests))| (id, requested(requests, arm))).filter(|owner| owner.1 > 0);
        let (id, due) = owners.next().ok_or_else(|| match batch {
            Some(id) if id >= self.next_id => invalid!("batch is {id}, but no such batch was asked for"),
            Some(id) => invalid!("arm {} is not awaited in batch {id}", table.label(arm)),
            None => invalid!(
                "arm {} is not awaited in any open batch; use add_batch for data that was not asked for",
                table.label(arm)
            ),
        })?;
        if let Some((other, _)) = owners.next() {
            return Err(invalid!(
                "a reply for arm {} could belong to batch {id} or batch {other}; say which with batch=",
                table.label(arm)
            ));
        }
        require!(count <= due, "{count} replies for arm {}, but batch {id} awaits only {due}", table.label(arm));
        Ok(id)
    }

    /// Marks requests as settled, all or none, and returns the block of each.
    fn settle(
        &mut self,
        table: &Table,
        batch: Option<u64>,
        requests: impl Iterator<Item = Request> + Clone,
    ) -> Result<Vec<u64>> {
        let mut owners =
            requests.clone().map(|request| self.owner(table, batch, request)).collect::<Result<Vec<_>>>()?;
        for (owner, (arm, count)) in owners.iter_mut().zip(requests) {
            let id = *owner;
            let (block, due) = self.open.get_mut(&id).expect("the owner is open");
            let at = due.partition_point(|request| request.0 < arm);
            (*owner, due[at].1) = (*block, due[at].1 - count);
            if due[at].1 == 0 {
                due.remove(at);
            }
            if due.is_empty() {
                self.open.remove(&id);
            }
            self.block(*owner).waiting -= count;
            self.waiting -= count;
        }
        Ok(owners)
    }

    pub fn receive(&mut self, table: &Table, batch: Option<u64>, samples: &[Sample], hides_spread: bool) -> Result<()> {
        let blocks = self.settle(table, batch, samples.iter().map(|sample| (sample.arm, sample.tally.count)))?;
        blocks.into_iter().zip(samples).for_each(|(number, sample)| self.block(number).take(sample, hides_spread));
        Ok(())
    }

    pub fn cancel(&mut self, table: &Table, batch: Option<u64>, requests: &[Request]) -> Result<()> {
        self.settle(table, batch, requests.iter().copied())?;
        requests.iter().for_each(|&(arm, count)| self.outstanding[arm] -= count);
        Ok(())
    }

    pub fn add(&mut self, samples: &[Sample], origin: Origin) {
        let number = self.push_block(origin);
        for sample in samples {
            self.block(number).take(sample, false);
            self.outstanding[sample.arm] += sample.tally.count;
        }
    }

    /// The oldest block, if it is complete. With `no_more_asks`, the unserved rest of a plan is given up.
    pub fn take_complete(&mut self, no_more_asks: bool) -> Option<Observations> {
        let is_serving = self.serving.as_ref().is_some_and(|serving| serving.block == self.first_block);
        if self.blocks.front()?.waiting > 0 || (is_serving && !no_more_asks) {
            return None;
        }
        self.serving.take_if(|_| is_serving);
        self.first_block += 1;
        let block = self.blocks.pop_front()?.data;
        block.samples.iter().for_each(|sample| self.outstanding[sample.arm] -= sample.tally.count);
        Some(block)
    }

    /// Why data that are in do not count yet.
    pub fn delay(&self) -> Option<String> {
        let held: u64 = self.blocks.iter().map(|block| count_of(&block.data.samples)).sum();
        let oldest = self.open.iter().next().filter(|(_, (block, _))| *block == self.first_block);
        (held > 0).then(|| match oldest {
            Some((id, (_, due))) => format!(
                "{held} measurements will count once batch {id} is complete; {} of its replies are out.",
                size_of(due)
            ),
            None => format!(
                "{held} measurements will count once the other {} of their planned batch are taken.",
                self.unserved()
            ),
        })
    }
}

impl Planned {
    fn take(&mut self, sample: &Sample, hides_spread: bool) {
        match self.data.samples.binary_search_by_key(&sample.arm, |held| held.arm) {
            Ok(at) => self.data.samples[at].tally.add(sample.tally),
            Err(at) => self.data.samples.insert(at, *sample),
        }
        self.data.readings += if hides_spread { 1 } else { sample.tally.count };
    }
}
