//! Stated limits. Input past them is refused before anything large is allocated.

use crate::error::{Result, require};

pub const MAX_FEATURES: usize = 2_000;
pub const MAX_ARMS: usize = 100_000;
pub const MAX_ANSWERS: usize = 1_000_000;
/// Entries of a table of arms or answers, of pairs of answers, or of a study's counts.
pub const MAX_ENTRIES: usize = 50_000_000;
/// The comparisons of a claim that names several answers.
pub const MAX_COMPARISONS: usize = 1_000_000;
pub const MAX_ITEMS: usize = 10_000_000;
/// Counts stay exact in an f64 well past this.
pub const MAX_SAMPLES: u64 = 1_000_000_000_000_000;
/// The largest batch of an algorithm that decides one pull at a time.
pub const MAX_PLANNED_PULLS: u64 = 10_000_000;
pub const MAX_FILE_BYTES: usize = 1 << 30;
/// Squares of ratios of two such numbers stay finite.
pub const MAX_MAGNITUDE: f64 = 1e60;
pub const MIN_DELTA: f64 = 1e-200;

pub fn check_table(name: &str, rows: usize, columns: usize, max_rows: usize) -> Result<()> {
    require!(rows > 0 && columns > 0, "{name} is empty: its shape is ({rows}, {columns})");
    require!(rows <= max_rows, "{name} has {rows} rows; the limit is {max_rows}");
    require!(columns <= MAX_FEATURES, "{name} has {columns} columns; the limit is {MAX_FEATURES}");
    require!(rows * columns <= MAX_ENTRIES, "{name} has {} entries; the limit is {MAX_ENTRIES}", rows * columns);
    Ok(())
}

/// Refuses NaN, infinity and huge numbers; `place` names the entry.
pub fn check_numbers(values: &[f64], place: impl Fn(usize) -> String) -> Result<()> {
    for (index, value) in values.iter().enumerate() {
        require!(
            value.abs() <= MAX_MAGNITUDE,
            "{} is {value:?}; numbers must be finite and at most {MAX_MAGNITUDE:e} in size",
            place(index)
        );
    }
    Ok(())
}
