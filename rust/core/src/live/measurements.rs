//! Every measurement as a row, and the correction of some.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{Event, Place};
use super::replies::arm_indexes;
use super::{Experiment, Sheet};
use crate::error::{Result, invalid, require};

#[derive(Clone, Debug)]
pub struct Measurement {
    /// Data that were not asked for have −1, −2 and so on.
    pub batch: i64,
    pub arm: usize,
    /// Which of the arm's rows in the batch it is.
    pub slot: u64,
    /// Above 1 for a total, whose `value` is the mean.
    pub count: u64,
    pub value: f64,
    pub sum_of_squares: Option<f64>,
    /// The value as first told, if it was corrected.
    pub corrected_from: Option<f64>,
    /// `None` for a total.
    place: Option<Place>,
}

impl Experiment {
    /// In the order in which they came. A value that named no slot has the lowest that no other named.
    pub fn measurements(&self) -> Vec<Measurement> {
        let (mut rows, mut named, mut unnamed, mut added) = (Vec::new(), BTreeSet::new(), Vec::new(), 0);
        for (number, event) in self.log.iter().enumerate() {
            added -= i64::from(matches!(event, Event::Add { .. } | Event::AddTotals { .. }));
            let mut push = |arm: usize, slot: Option<u64>, row: Measurement| {
                let owner = self.owners.binary_search_by_key(&(number, arm), |it| it.0);
                let batch = owner.map_or(added, |at| self.owners[at].1 as i64);
                match slot {
                    Some(slot) => drop(named.insert((batch, arm, slot))),
                    None => unnamed.push(rows.len()),
                }
                rows.push(Measurement { batch, arm, slot: slot.unwrap_or(0), ..row });
            };
            let blank = Measurement {
                batch: 0,
                arm: 0,
                slot: 0,
                count: 1,
                value: 0.0,
                sum_of_squares: None,
                corrected_from: None,
                place: None,
            };
            match event {
                Event::Tell { arms, slots, values, .. } | Event::Add { arms, slots, values, .. } => {
                    for (at, ((&arm, &told), &value)) in
                        arms.iter().zip(values).zip(&*self.corrected(number, values)).enumerate()
                    {
                        let slot = slots.get(at).copied();
                        push(
                            arm,
                            slot,
                            Measurement {
                                value,
                                corrected_from: (value != told).then_some(told),
                                place: Some((number, at)),
                                ..blank
                            },
                        );
                    }
                }
                Event::Totals { totals, .. } | Event::AddTotals { totals, .. } => {
                    for (arm, &count) in totals.counts.iter().enumerate().filter(|it| *it.1 > 0) {
                        let sum_of_squares = totals.sums_of_squares.as_ref().map(|squares| squares[arm]);
                        push(
                            arm,
                            None,
                            Measurement {
                                count: count as u64,
                                value: totals.sums[arm] / count as f64,
                                sum_of_squares,
                                ..blank
                            },
                        );
                    }
                }
                _ => {}
            }
        }
        let mut next = BTreeMap::<(i64, usize), u64>::new();
        for at in unnamed {
            let row = &mut rows[at];
            let slot = next.entry((row.batch, row.arm)).or_default();
            row.slot = (*slot..).find(|&slot| !named.contains(&(row.batch, row.arm, slot))).unwrap_or(0);
            *slot = row.slot + row.count;
        }
        rows
    }

    /// Puts the sheet's values in the place of those that were told, and works out anew all that followed from them.
    pub fn correct(&mut self, sheet: &Sheet) -> Result<()> {
        sheet.check(true)?;
        let (table, rows) = (&self.features.arms, self.measurements());
        let key = |arm: usize, batch: i64, slot: u64| {
            (arm, sheet.batches.first().map(|_| batch), sheet.slots.first().map(|_| slot))
        };
        let mut told = BTreeMap::<_, Vec<&Measurement>>::new();
        rows.iter().for_each(|row| told.entry(key(row.arm, row.batch, row.slot)).or_default().push(row));
        let (mut changes, mut seen) = (Vec::new(), BTreeSet::new());
        for (at, (arm, &value)) in arm_indexes(table, &sheet.arms)?.into_iter().zip(&sheet.values).enumerate() {
            let wanted =
                key(arm, sheet.batches.get(at).copied().unwrap_or(0), sheet.slots.get(at).map_or(0, |&it| it as u64));
            let (found, label) = (told.get(&wanted).map_or(&[][..], Vec::as_slice), table.label(arm));
            require!(!found.is_empty(), "a row for arm {label} has not been told; tell() takes new values");
            require!(
                found.len() == 1,
                "a row for arm {label} fits {} measurements; keep the batch and slot columns of to_frame()",
                found.len()
            );
            require!(seen.insert(wanted), "a measurement of arm {label} is corrected twice");
            // A trip through a file may change the last digits.
            if (found[0].value - value).abs() > 1e-14 * value.abs() {
                changes.push((
                    found[0]
                        .place
                        .ok_or_else(|| invalid!("arm {label} was told as a total, which cannot be corrected"))?,
                    value,
                ));
            }
        }
        if !changes.is_empty() {
            let log = self.log.iter().cloned().chain([Event::Correct(changes)]).collect();
            let mut corrected = Self::replay(self.setup.clone(), log, None)?;
            corrected.conclude(true)?;
            *self = corrected;
        }
        Ok(())
    }
}
