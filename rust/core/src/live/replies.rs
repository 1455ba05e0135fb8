//! Checks what the user reports, and turns it into samples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_MAGNITUDE, MAX_SAMPLES, check_numbers};
use crate::error::{Result, invalid, require};
use crate::model::{Noise, Request, Sample, Table, Tails, Tally, Total};

fn index<T: Copy + std::fmt::Display + TryInto<usize>>(table: &Table, at: usize, arm: T) -> Result<usize> {
    let unknown = || invalid!("arms[{at}] is {arm}, which is not an arm: they run from 0 to {}", table.len() - 1);
    arm.try_into().ok().filter(|&arm| arm < table.len()).ok_or_else(unknown)
}

pub fn arm_indexes(table: &Table, arms: &[i64]) -> Result<Vec<usize>> {
    arms.iter().enumerate().map(|(at, &arm)| index(table, at, arm)).collect()
}

pub fn counted(table: &Table, arms: &[usize]) -> Result<Vec<Request>> {
    let mut counts = BTreeMap::new();
    for (at, &arm) in arms.iter().enumerate() {
        *counts.entry(index(table, at, arm)?).or_default() += 1;
    }
    Ok(counts.into_iter().collect())
}

/// What one event reports.
#[derive(Default)]
pub struct Reply {
    /// One for each arm that occurs, in the order of the arms.
    pub samples: Vec<Sample>,
    /// The (arm, slot) of each row of the worksheet, if they are named.
    pub slots: Vec<(usize, u64)>,
    /// Whether the spread within each arm is unknown.
    pub hides_spread: bool,
}

pub fn slots_of(arms: &[usize], slots: &[u64]) -> Result<Vec<(usize, u64)>> {
    require!(
        slots.is_empty() || slots.len() == arms.len(),
        "arms has {} entries but slots has {}",
        arms.len(),
        slots.len()
    );
    Ok(arms.iter().copied().zip(slots.iter().copied()).collect())
}

/// What is wrong with a value, if anything is.
pub fn refusal(noise: &dyn Noise, value: f64) -> Option<String> {
    match value.abs() <= MAX_MAGNITUDE {
        true => noise.refusal(value).map(|reason| format!("is {value}, {reason}")),
        false => Some(format!("is {value:?}; numbers must be finite and at most {MAX_MAGNITUDE:e} in size")),
    }
}

pub fn from_values(table: &Table, noise: &dyn Noise, arms: &[usize], values: &[f64]) -> Result<Reply> {
    require!(arms.len() == values.len(), "arms has {} entries but values has {}", arms.len(), values.len());
    let mut rows = Vec::with_capacity(arms.len());
    for (at, (&arm, &value)) in arms.iter().zip(values).enumerate() {
        refusal(noise, value).map_or(Ok(()), |reason| Err(invalid!("values[{at}] {reason}")))?;
        rows.push((index(table, at, arm)?, value));
    }
    rows.sort_by_key(|row| row.0);
    let sample = |rows: &[(usize, f64)]| {
        let mut tally = Tally::default();
        rows.iter().for_each(|row| tally.add(Tally::one(row.1)));
        Sample { arm: rows[0].0, tally }
    };
    Ok(Reply { samples: rows.chunk_by(|a, b| a.0 == b.0).map(sample).collect(), ..Reply::default() })
}

/// An entry for each arm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Totals {
    pub counts: Vec<i64>,
    pub sums: Vec<f64>,
    pub sums_of_squares: Option<Vec<f64>>,
}

impl Totals {
    /// The variance within arms, over these totals and the measurements before them.
    fn usual_variance(&self, earlier: &[Tally]) -> f64 {
        let totals = self.counts.iter().zip(&self.sums).zip(self.sums_of_squares.iter().flatten());
        let new = totals.map(|((&count, sum), squares)| (count as f64, squares - sum * sum / count as f64));
        let repeated = earlier.iter().map(|tally| (tally.size(), tally.spread)).chain(new).filter(|it| it.0 > 1.0);
        let (freedom, spread) = repeated.fold((0.0, 0.0), |sums, it| (sums.0 + it.0 - 1.0, sums.1 + it.1));
        spread / f64::max(freedom, 1.0)
    }

    /// `earlier` are the experiment's measurements so far.
    pub(super) fn reply(&self, table: &Table, noise: &dyn Noise, earlier: &[Tally]) -> Result<Reply> {
        let squares = self.sums_of_squares.as_ref();
        for (name, len) in [
            ("counts", self.counts.len()),
            ("sums", self.sums.len()),
            ("sums_of_squares", squares.map_or(table.len(), Vec::len)),
        ] {
            require!(
                len == table.len(),
                "{name} has {len} entries, but it needs one for each of the {} arms",
                table.len()
            );
        }
        check_numbers(&self.sums, |arm| format!("sums[{arm}]"))?;
        let (scales, usual) = (noise.scales(table.len())?, self.usual_variance(earlier));
        let mut samples = Vec::new();
        for (arm, (&count, &sum)) in self.counts.iter().zip(&self.sums).enumerate() {
            require!(
                (0..=MAX_SAMPLES as i64).contains(&count),
                "counts[{arm}] is {count}; it must be between 0 and 1e15"
            );
            let square = squares.map(|squares| squares[arm]);
            require!(
                square.is_none_or(|it| it.abs() <= MAX_MAGNITUDE.powi(2)),
                "sums_of_squares[{arm}] is {:?}",
                square.unwrap_or_default()
            );
            let variance = if noise.tails() == Tails::Unscaled { usual } else { 1e-3 * scales[arm] * scales[arm] };
            let tally =
                noise.tally(Total { count: count as u64, sum, squares: square, variance }).map_err(|reason| {
                    let square = square.map_or_else(String::new, |square| format!(", sum of squares {square}"));
                    invalid!("the totals of arm {} (count {count}, sum {sum}{square}) {reason}", table.label(arm))
                })?;
            samples.extend((count > 0).then_some(Sample { arm, tally }));
        }
        Ok(Reply { samples, slots: Vec::new(), hides_spread: squares.is_none() })
    }
}
