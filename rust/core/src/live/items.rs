//! Which (arm, item) cells of a race are out, and in which batch. In the log a cell's slot is its item.

use std::collections::BTreeMap;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::event::Event;
use super::{Experiment, Sheet};
use crate::algorithm::AnyEngine;
use crate::engine::Race;
use crate::error::{Result, invalid, require};
use crate::model::{Cell, Request};

#[derive(Clone, Debug, Default)]
pub struct Cells {
    batch_of: FxHashMap<Cell, u64>,
    /// The cells that each open batch asked for.
    asked: BTreeMap<u64, Vec<Cell>>,
    /// Per arm, how many are out.
    pub counts: Vec<u64>,
}

impl Cells {
    /// Those that a batch still waits for.
    pub fn due(&self, batch: u64) -> Option<Vec<Cell>> {
        Some(self.asked.get(&batch)?.iter().copied().filter(|cell| self.batch_of.get(cell) == Some(&batch)).collect())
    }

    /// Each arm gets the first items of the order that it neither has nor awaits, so a failed one comes again.
    fn hand_out(&mut self, race: &Race, batch: u64, requests: &[Request]) {
        let mut cells = Vec::new();
        for &(arm, count) in requests {
            let free =
                race.scores.missing(arm).map(|item| (arm, item)).filter(|cell| !self.batch_of.contains_key(cell));
            cells.extend(free.take(count as usize));
            self.counts.resize(self.counts.len().max(arm + 1), 0);
            self.counts[arm] += count;
        }
        // Whatever part of the batch is done first then serves the comparisons.
        cells.sort_by_cached_key(|cell| race.scores.place(cell.1));
        self.batch_of.extend(cells.iter().map(|&cell| (cell, batch)));
        self.asked.insert(batch, cells);
    }
}

impl Experiment {
    pub(super) fn race(&self) -> Option<&Race> {
        if let AnyEngine::Race(race) = &self.engine { Some(race) } else { None }
    }

    /// The batch that awaits each row of a sheet, whichever it says: a cell that was given up may come late after all.
    pub(super) fn batches_of(&self, arms: &[usize], sheet: &Sheet) -> Result<Vec<i64>> {
        let cells = self.cells_of(arms, &sheet.slots.iter().map(|&slot| slot as u64).collect::<Vec<_>>())?;
        let batch =
            |cell: &Cell| self.cells.batch_of.get(cell).map(|&id| id as i64).ok_or_else(|| self.unexpected(*cell));
        cells.iter().map(batch).collect()
    }

    fn cells_of(&self, arms: &[usize], items: &[u64]) -> Result<Vec<Cell>> {
        require!(arms.len() == items.len(), "items is needed: an item for each of the {} rows", arms.len());
        let count = self.settings.items.map_or(0, |items| items.count as u64);
        for (at, &item) in items.iter().enumerate() {
            require!(item < count, "items[{at}] is {item}, which is not an item: they run from 0 to {}", count - 1);
        }
        Ok(arms.iter().zip(items).map(|(&arm, &item)| (arm, item as usize)).collect())
    }

    fn unexpected(&self, cell: Cell) -> crate::error::Error {
        let cause = match self.cells.batch_of.get(&cell) {
            _ if self.race().is_some_and(|race| race.scores.has(cell)) => "has a score already; correct() changes one",
            Some(_) => "is awaited; tell() takes it, once",
            None => "is not awaited; add_batch() takes scores that were not asked for",
        };
        invalid!("item {} of arm {} {cause}", cell.1, self.features.arms.label(cell.0))
    }

    /// Refuses an event that does not fit a race. Its arms must be known to be arms.
    pub(super) fn check_cells(&self, event: &Event) -> Result<()> {
        let Some(race) = self.race() else { return Ok(()) };
        let (batch, arms, slots) = match event {
            Event::Tell { batch, arms, slots, .. } | Event::Drop { batch, arms, slots } => (Some(*batch), arms, slots),
            Event::Add { arms, slots, .. } => (None, arms, slots),
            Event::Ask { requests, plan, .. } => {
                let items = self.settings.items.map_or(0, |items| items.count as u64);
                let taken = |arm: usize| self.tallies[arm].count + self.cells.counts.get(arm).unwrap_or(&0);
                let fits = requests.iter().all(|&(arm, count)| arm < self.tallies.len() && count <= items - taken(arm));
                require!(fits && plan.is_none(), "a batch has more than the items");
                return Ok(());
            }
            Event::AskShares { .. } | Event::Totals { .. } | Event::AddTotals { .. } => {
                return Err(invalid!("with items every score is needed on its own, so totals cannot be used"));
            }
            Event::Model { .. } | Event::Restart => return Err(invalid!("with items there is no model to change")),
            _ => return Ok(()),
        };
        require!(arms.iter().all(|&arm| arm < self.tallies.len()), "a row has no such arm");
        let mut seen = FxHashSet::with_capacity_and_hasher(arms.len(), FxBuildHasher);
        for cell in self.cells_of(arms, slots)? {
            require!(seen.insert(cell), "item {} of arm {} is given twice", cell.1, self.features.arms.label(cell.0));
            let owner = self.cells.batch_of.get(&cell).copied();
            if !batch.map_or(owner.is_none() && !race.scores.has(cell), |batch| owner.is_some() && owner == batch) {
                return Err(self.unexpected(cell));
            }
        }
        Ok(())
    }

    /// Passes an event that was checked, with its corrected `values`, to the race.
    pub(super) fn apply_cells(&mut self, event: &Event, values: &[f64]) {
        let AnyEngine::Race(race) = &mut self.engine else { return };
        match event {
            Event::Ask { batch, requests, .. } => self.cells.hand_out(race, *batch, requests),
            Event::Tell { arms, slots, .. } | Event::Drop { arms, slots, .. } | Event::Add { arms, slots, .. } => {
                let cells = arms.iter().zip(slots).map(|(&arm, &item)| (arm, item as usize));
                race.record(cells.clone().zip(values.iter().copied()));
                cells
                    .filter(|cell| self.cells.batch_of.remove(cell).is_some())
                    .for_each(|cell| self.cells.counts[cell.0] -= 1);
            }
            Event::Retire(retired) => {
                self.cells.batch_of.retain(|cell, _| Some(cell.0) != retired.arm);
                retired.arm.and_then(|arm| self.cells.counts.get_mut(arm)).map(std::mem::take);
            }
            _ => {}
        }
        self.cells.asked.retain(|batch, _| self.ledger.open.contains_key(batch));
    }
}
