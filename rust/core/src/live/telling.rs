//! The calls that report what came back.

use std::collections::BTreeMap;

use super::event::Event;
use super::replies::{arm_indexes, counted, refusal};
use super::{Experiment, Totals};
use crate::error::{Result, require};

/// Rows of a worksheet. `batches` and `slots` are empty if the rows do not say. In a race a slot is an item.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    pub arms: Vec<i64>,
    /// Empty for rows that are dropped.
    pub values: Vec<f64>,
    pub batches: Vec<i64>,
    pub slots: Vec<i64>,
}

impl Sheet {
    pub(super) fn check(&self, has_values: bool) -> Result<()> {
        let rows = self.arms.len();
        require!(
            !has_values || self.values.len() == rows,
            "arms has {rows} entries but values has {}",
            self.values.len()
        );
        require!(
            [&self.batches, &self.slots].iter().all(|it| [0, rows].contains(&it.len())),
            "the columns differ in length"
        );
        require!(self.slots.iter().all(|&slot| slot >= 0), "a slot is negative");
        Ok(())
    }
}

/// Makes an event of (batch, arms, slots, values).
type MakeEvent = fn(Option<u64>, Vec<usize>, Vec<u64>, Vec<f64>) -> Event;

impl Experiment {
    /// An event for each batch of the sheet.
    fn by_batch(&self, sheet: &Sheet, batch: Option<u64>, event: MakeEvent) -> Result<Vec<Event>> {
        let arms = arm_indexes(&self.features.arms, &sheet.arms)?;
        let owners = self.race().map(|_| self.batches_of(&arms, sheet)).transpose()?;
        let (batches, batch) = owners.as_ref().map_or((&sheet.batches, batch), |owners| (owners, None));
        if batches.is_empty() && owners.is_none() {
            return Ok(vec![event(batch, arms, Vec::new(), sheet.values.clone())]);
        }
        let mut groups = BTreeMap::<u64, (Vec<usize>, Vec<u64>, Vec<f64>)>::new();
        for (row, (&id, arm)) in batches.iter().zip(arms).enumerate() {
            require!(
                id >= 0 && batch.is_none_or(|batch| batch == id as u64),
                "the sheet has rows of batch {id}, which is not the one meant"
            );
            let (arms, slots, values) = groups.entry(id as u64).or_default();
            arms.push(arm);
            slots.extend(sheet.slots.get(row).map(|&slot| slot as u64));
            values.extend(sheet.values.get(row));
        }
        Ok(groups.into_iter().map(|(id, (arms, slots, values))| event(Some(id), arms, slots, values)).collect())
    }

    pub fn tell(&mut self, sheet: &Sheet, batch: Option<u64>) -> Result<()> {
        sheet.check(true)?;
        self.submit(self.by_batch(sheet, batch, |batch, arms, slots, values| Event::Tell {
            batch,
            arms,
            slots,
            values,
        })?)
    }

    pub fn drop_rows(&mut self, sheet: &Sheet, batch: Option<u64>) -> Result<()> {
        sheet.check(false)?;
        self.submit(self.by_batch(sheet, batch, |batch, arms, slots, _| Event::Drop { batch, arms, slots })?)
    }

    pub fn tell_totals(&mut self, totals: Totals, batch: Option<u64>) -> Result<()> {
        self.submit([Event::Totals { batch, totals }])
    }

    pub fn add_batch(&mut self, sheet: &Sheet, fixed_design: bool) -> Result<()> {
        sheet.check(true)?;
        self.submit([Event::Add {
            arms: arm_indexes(&self.features.arms, &sheet.arms)?,
            slots: sheet.slots.iter().filter(|_| self.race().is_some()).map(|&item| item as u64).collect(),
            values: sheet.values.clone(),
            fixed_design,
        }])
    }

    pub fn add_totals(&mut self, totals: Totals, fixed_design: bool) -> Result<()> {
        self.submit([Event::AddTotals { totals, fixed_design }])
    }

    /// The position of each value that would be refused, and what is wrong with it.
    pub fn refusals(&self, values: &[f64]) -> Vec<(usize, String)> {
        values.iter().enumerate().filter_map(|(at, &value)| Some((at, refusal(&*self.problem.noise, value)?))).collect()
    }

    /// Whether replies for all of these arms are awaited.
    pub fn awaits(&self, arms: &[i64], batch: Option<u64>) -> bool {
        let table = &self.features.arms;
        let requests = arm_indexes(table, arms).and_then(|arms| counted(table, &arms));
        requests.is_ok_and(|requests| {
            self.race().is_some() || requests.into_iter().all(|it| self.ledger.owner(table, batch, it).is_ok())
        })
    }
}
