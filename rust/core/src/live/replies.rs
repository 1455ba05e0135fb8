//! Checks what the user reports, and turns it into samples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_MAGNITUDE, MAX_SAMPLES, check_numbers};
use crate::engine::Request;
use crate::error::{Result, invalid, require};
use crate::model::{Noise, Sample, Table, Tally};

/// The relative error allowed for in a sum that the user computed.
const ROUNDING: f64 = 1e-14;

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

/// One sample for each arm that occurs, in the order of the arms.
pub fn from_values(table: &Table, noise: &Noise, arms: &[usize], values: &[f64]) -> Result<Vec<Sample>> {
    require!(arms.len() == values.len(), "arms has {} entries but values has {}", arms.len(), values.len());
    check_numbers(values, |at| format!("values[{at}]"))?;
    let (low, high) = noise.bounds().unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
    let mut tallies = BTreeMap::<usize, Tally>::new();
    for (at, (&arm, &value)) in arms.iter().zip(values).enumerate() {
        require!((low..=high).contains(&value), "values[{at}] is {value}, outside the noise's range [{low}, {high}]");
        require!(
            *noise != Noise::Bernoulli || value == 0.0 || value == 1.0,
            "values[{at}] is {value}, but Bernoulli outcomes are 0 or 1; use Bounded(0, 1) for shares"
        );
        tallies.entry(index(table, at, arm)?).or_default().add(Tally::one(value));
    }
    Ok(tallies.into_iter().map(|(arm, tally)| Sample { arm, tally }).collect())
}

/// An entry for each arm.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Totals {
    pub counts: Vec<i64>,
    pub sums: Vec<f64>,
    pub sums_of_squares: Option<Vec<f64>>,
}

impl Totals {
    /// Whether the spread within each arm is unknown.
    pub(super) fn hides_spread(&self, noise: &Noise) -> bool {
        self.sums_of_squares.is_none() && *noise != Noise::Bernoulli
    }

    /// The variance within arms, over these totals and the measurements before them.
    fn usual_variance(&self, earlier: &[Tally]) -> f64 {
        let totals = self.counts.iter().zip(&self.sums).zip(self.sums_of_squares.iter().flatten());
        let new = totals.map(|((&count, sum), squares)| (count as f64, squares - sum * sum / count as f64));
        let repeated = earlier.iter().map(|tally| (tally.size(), tally.spread)).chain(new).filter(|it| it.0 > 1.0);
        let (freedom, spread) = repeated.fold((0.0, 0.0), |sums, it| (sums.0 + it.0 - 1.0, sums.1 + it.1));
        spread / f64::max(freedom, 1.0)
    }

    /// `earlier` are the experiment's measurements so far.
    pub(super) fn samples(&self, table: &Table, noise: &Noise, earlier: &[Tally]) -> Result<Vec<Sample>> {
        require!(
            noise.has_sigma() || !self.hides_spread(noise),
            "sums_of_squares is required with Gaussian() and Bounded noise"
        );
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
            let variance = if noise.lacks_sigma() { usual } else { 1e-3 * scales[arm] * scales[arm] };
            let tally = tally(count as u64, sum, square, noise, variance).map_err(|reason| {
                let square = square.map_or_else(String::new, |square| format!(", sum of squares {square}"));
                invalid!("the totals of arm {} (count {count}, sum {sum}{square}) {reason}", table.label(arm))
            })?;
            samples.extend((count > 0).then_some(Sample { arm, tally }));
        }
        Ok(samples)
    }
}

/// Rounding in the spread is harmless while it is small beside `variance` for each measurement.
fn tally(
    count: u64,
    sum: f64,
    squares: Option<f64>,
    noise: &Noise,
    variance: f64,
) -> std::result::Result<Tally, &'static str> {
    let unless = |holds: bool, reason| if holds { Ok(()) } else { Err(reason) };
    if count == 0 {
        return unless(sum == 0.0 && squares.unwrap_or(0.0) == 0.0, "are impossible without measurements")
            .map(|()| Tally::default());
    }
    let (size, mut mean) = (count as f64, sum / count as f64);
    let mut most = if count == 1 { 0.0 } else { f64::INFINITY };
    if let Some((low, high)) = noise.bounds() {
        let slack = ROUNDING * size.sqrt() * low.abs().max(high.abs());
        unless(
            (low - slack..=high + slack).contains(&mean),
            "are impossible: their mean is outside the noise's range",
        )?;
        mean = mean.clamp(low, high);
        most = most.min(size * (high - mean) * (mean - low));
    }
    if *noise == Noise::Bernoulli {
        unless(
            sum.fract() == 0.0 && squares.is_none_or(|squares| squares == sum),
            "are impossible for outcomes of 0 and 1",
        )?;
        return Ok(Tally { count, mean, spread: most });
    }
    let Some(squares) = squares else { return Ok(Tally { count, mean, spread: 0.0 }) };
    // Totals that were kept in single precision are off by more than rounding here, but are not impossible.
    let (spread, error, leeway) = (squares - sum * mean, ROUNDING * squares.abs(), 1e-6 * squares.abs());
    unless(spread >= -leeway, "are impossible: the sum of squares is below sum²/count")?;
    unless(spread <= most + leeway, "are impossible: the sum of squares is too large for that count, mean and range")?;
    let is_exact = squares < 9e15 / size && squares.fract() == 0.0 && sum.fract() == 0.0 && squares * size == sum * sum;
    let doubt = error.max(-spread);
    let yardstick = spread.max(size * variance);
    unless(
        count == 1 || is_exact || doubt <= 0.01 * yardstick,
        "have lost their spread to rounding; subtract a constant from the values, or tell them one by one",
    )?;
    Ok(Tally { count, mean, spread: if is_exact { 0.0 } else { (spread.max(0.0) + doubt).min(most) } })
}
