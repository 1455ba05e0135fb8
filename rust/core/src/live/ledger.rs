//! Who was asked for what, and which replies are in.
//!
//! A *block* is the unit of evidence: its counts are fixed before its values are seen. The user's batches are
//! whole blocks or pieces of one, never of two, so that the speed of a reply cannot decide where it counts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::replies::Reply;
use crate::design::apportion;
use crate::error::{Result, invalid, require};
use crate::model::{Observations, Origin, Request, Sample, Table, count_of, merge, requested, size_of};
use crate::random::phase;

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

/// One of the user's batches that still waits for replies.
#[derive(Clone, Debug)]
pub struct Open {
    block: u64,
    pub asked: Vec<Request>,
    pub due: Vec<Request>,
    /// The rows of its worksheet that were settled by their (arm, slot).
    pub filled: BTreeSet<(usize, u64)>,
    /// A period of traffic has these in place of counts, and its first reply closes it.
    pub shares: Option<Vec<f64>>,
}

#[derive(Clone, Debug)]
pub struct Ledger {
    blocks: VecDeque<Planned>,
    /// The number of the first of `blocks`.
    first_block: u64,
    serving: Option<Serving>,
    pub open: BTreeMap<u64, Open>,
    /// Per arm: what is out, or in but not yet evidence.
    outstanding: Vec<u64>,
    pub waiting: u64,
    pub next_id: u64,
    pub planned_batches: u64,
}

/// The next `size` measurements of a plan, in its proportions; past its end it is stretched. Each arm's pulls are
/// evenly spaced from a start that the `seed` draws, so that no arm is favoured by coming early.
pub fn piece(plan: &[Request], served: &[Request], size: u64, seed: u64) -> Vec<Request> {
    let weights: Vec<f64> = plan.iter().map(|request| request.1 as f64).collect();
    let have: Vec<u64> = plan.iter().map(|request| requested(served, request.0)).collect();
    let added = apportion(&weights, &have, size, |at, pulls| pulls + phase(seed, at));
    added.into_iter().map(|(at, count)| (plan[at].0, count)).collect()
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

    pub fn next_piece(&self, size: u64, seed: u64) -> Vec<Request> {
        self.serving.as_ref().map_or_else(Vec::new, |serving| piece(&serving.plan, &serving.served, size, seed))
    }

    /// The measurements that are in but not yet evidence, block by block.
    pub fn held(&self) -> Vec<Vec<Sample>> {
        self.blocks.iter().map(|block| block.data.samples.clone()).filter(|samples| !samples.is_empty()).collect()
    }

    pub fn grow(&mut self, arms: usize) {
        self.outstanding.resize(arms, 0);
    }

    /// Makes no evidence of the blocks of which any value has been seen.
    pub fn mark_foreknown(&mut self) {
        self.blocks
            .iter_mut()
            .filter(|it| !it.data.samples.is_empty())
            .for_each(|it| it.data.origin = Origin::Foreknown);
    }

    fn push_block(&mut self, origin: Origin) -> u64 {
        self.blocks.push_back(Planned { data: Observations::new(origin), waiting: 0 });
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
        self.open.insert(
            id,
            Open {
                block: number,
                asked: requests.to_vec(),
                due: requests.to_vec(),
                filled: BTreeSet::new(),
                shares: None,
            },
        );
        self.next_id += 1;
        Ok(())
    }

    pub fn serve_shares(&mut self, id: u64, shares: &[f64]) -> Result<()> {
        let is_valid = shares.len() == self.outstanding.len() && shares.iter().all(|share| (0.0..=1.0).contains(share));
        require!(id == self.next_id && is_valid, "batch {id} is malformed");
        let (block, shares) = (self.push_block(Origin::Asked), Some(shares.to_vec()));
        self.block(block).data.shares.clone_from(&shares);
        self.block(block).waiting = 1;
        self.open.insert(id, Open { block, asked: Vec::new(), due: Vec::new(), filled: BTreeSet::new(), shares });
        (self.serving, self.next_id, self.planned_batches) = (None, id + 1, self.planned_batches + 1);
        Ok(())
    }

    /// The open batch that `count` replies for `arm` belong to. It never guesses.
    pub fn owner(&self, table: &Table, batch: Option<u64>, (arm, count): Request) -> Result<u64> {
        let candidates = batch.map_or(self.open.range(..), |id| self.open.range(id..=id));
        let due = |open: &Open| {
            open.shares
                .as_ref()
                .map_or(requested(&open.due, arm), |shares| if arm < shares.len() { u64::MAX } else { 0 })
        };
        let mut owners = candidates.map(|(&id, open)| (id, due(open))).filter(|owner| owner.1 > 0);
        let (id, due) = owners.next().ok_or_else(|| match batch {
            Some(id) if id >= self.next_id => invalid!("batch is {id}, but no such batch was asked for"),
            Some(id) => invalid!(
                "arm {} is not awaited in batch {id}; if it was told already, correct() changes a value",
                table.label(arm)
            ),
            None => invalid!(
                "arm {} is not awaited in any open batch; use add_batch or add_totals for data that was not asked for",
                table.label(arm)
            ),
        })?;
        if let Some((other, _)) = owners.next() {
            return Err(invalid!(
                "a reply for arm {} could belong to batch {id} or batch {other}; say which with batch=",
                table.label(arm)
            ));
        }
        require!(
            count <= due,
            "{count} replies for arm {}, but batch {id} awaits only {due}; ask_shares is for counts that you cannot fix",
            table.label(arm)
        );
        Ok(id)
    }

    /// Marks requests as settled, all or none, and returns the batch and the block of each.
    /// `slots` are the (arm, slot) of the worksheet's rows, if the reply names them.
    fn settle(
        &mut self,
        table: &Table,
        batch: Option<u64>,
        requests: &[Request],
        slots: &[(usize, u64)],
    ) -> Result<Vec<(u64, u64)>> {
        let owners = requests.iter().map(|&request| self.owner(table, batch, request)).collect::<Result<Vec<_>>>()?;
        let mut named = BTreeSet::new();
        if let Some((id, open)) = batch.filter(|_| !slots.is_empty()).and_then(|id| self.open.get_key_value(&id)) {
            for &(arm, slot) in slots {
                require!(
                    slot < requested(&open.asked, arm),
                    "batch {id} has no slot {slot} for arm {}",
                    table.label(arm)
                );
                require!(
                    !open.filled.contains(&(arm, slot)) && named.insert((arm, slot)),
                    "slot {slot} of arm {} in batch {id} is told twice; correct() changes a value that was told",
                    table.label(arm)
                );
            }
        }
        let places = owners.iter().map(|id| (*id, self.open[id].block)).collect();
        for (id, &(arm, count)) in owners.iter().zip(requests) {
            let open = self.open.get_mut(id).expect("the owner is open");
            open.filled.append(&mut named);
            let (block, at) = (open.block, open.due.partition_point(|request| request.0 < arm));
            if open.shares.is_some() {
                self.outstanding[arm] += count;
                continue;
            }
            open.due[at].1 -= count;
            self.block(block).waiting -= count;
            self.waiting -= count;
        }
        // A period of traffic that is named may also be closed with nothing.
        for id in owners.into_iter().chain(batch).collect::<BTreeSet<_>>() {
            self.open.get_mut(&id).into_iter().for_each(|open| open.due.retain(|request| request.1 > 0));
            if let Some(open) =
                self.open.get(&id).is_some_and(|open| open.due.is_empty()).then(|| self.open.remove(&id)).flatten()
            {
                self.block(open.block).waiting -= u64::from(open.shares.is_some());
            }
        }
        Ok(places)
    }

    /// Returns the batch of each sample.
    pub fn receive(&mut self, table: &Table, batch: Option<u64>, reply: &Reply) -> Result<Vec<u64>> {
        let requests: Vec<Request> = reply.samples.iter().map(|sample| (sample.arm, sample.tally.count)).collect();
        let places = self.settle(table, batch, &requests, &reply.slots)?;
        places
            .iter()
            .zip(&reply.samples)
            .for_each(|(place, sample)| self.block(place.1).take(sample, reply.hides_spread));
        Ok(places.into_iter().map(|place| place.0).collect())
    }

    pub fn cancel(
        &mut self,
        table: &Table,
        batch: Option<u64>,
        requests: &[Request],
        slots: &[(usize, u64)],
    ) -> Result<()> {
        for &request in requests {
            let id = self.owner(table, batch, request)?;
            require!(self.open[&id].shares.is_none(), "batch {id} is a period of traffic, which has no rows to drop");
        }
        for ((_, block), &request) in self.settle(table, batch, requests, slots)?.into_iter().zip(requests) {
            self.outstanding[request.0] -= request.1;
            merge(&mut self.block(block).data.dropped, &[request]);
        }
        Ok(())
    }

    /// Gives up all that is awaited of `arm`, and the unserved rest of a plan.
    pub fn withdraw(&mut self, table: &Table, arm: usize) -> Result<()> {
        let due: Vec<(u64, u64)> =
            self.open.iter().map(|(&id, open)| (id, requested(&open.due, arm))).filter(|it| it.1 > 0).collect();
        self.serving = None;
        due.into_iter().try_for_each(|(id, count)| self.cancel(table, Some(id), &[(arm, count)], &[]))
    }

    pub fn add(&mut self, reply: &Reply, origin: Origin) {
        let number = self.push_block(origin);
        for sample in &reply.samples {
            self.block(number).take(sample, reply.hides_spread);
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
        let oldest = self.open.iter().next().filter(|(_, open)| open.block == self.first_block);
        (held > 0).then(|| match oldest {
            Some((id, open)) if open.shares.is_some() => {
                format!("{held} measurements will count once the totals of batch {id} are in.")
            }
            Some((id, open)) => format!(
                "{held} measurements will count once batch {id} is complete; {} of its replies are out. \
                 Tell them, or give them up with drop(experiment.pending[0]).",
                size_of(&open.due)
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
