//! Finds rows that are equal, or a given multiple of one another, up to rounding.

use super::Table;
use crate::error::Result;
use crate::interrupt;
use crate::random::generic_weight;

/// Rows this close, beside their largest entry, differ by rounding alone.
const TOLERANCE: f64 = 1e-15;

/// Rows sorted by a linear key, so that a twin lies in a narrow window.
pub struct Twins<'a> {
    table: &'a Table,
    inverse_scales: &'a [f64],
    /// Per row: the key and the largest scaled entry.
    keys: Vec<(f64, f64)>,
    sorted: Vec<usize>,
}

impl<'a> Twins<'a> {
    pub fn new(table: &'a Table, inverse_scales: &'a [f64]) -> Self {
        // Unrelated weights keep the rows of a lattice from sharing a key.
        let weights: Vec<f64> = (0..table.columns).map(generic_weight).collect();
        let summary = |index| {
            let entries = table.row(index).iter().zip(inverse_scales).map(|(value, scale)| value * scale);
            entries.zip(&weights).fold((0.0, 0.0_f64), |(key, size), (v, w)| (key + v * w, size.max(v.abs())))
        };
        let keys: Vec<(f64, f64)> = (0..table.len()).map(summary).collect();
        let mut sorted: Vec<usize> = (0..table.len()).collect();
        sorted.sort_by(|&left, &right| keys[left].0.total_cmp(&keys[right].0));
        Self { table, inverse_scales, keys, sorted }
    }

    /// The first row in key order that equals `factor` times row `index`.
    pub fn find(&self, index: usize, factor: f64) -> Result<Option<usize>> {
        let (key, slack) = (self.keys[index].0 * factor, self.keys[index].1 * factor * TOLERANCE);
        let window = 2.0 * slack * self.table.columns as f64;
        let start = self.sorted.partition_point(|&other| self.keys[other].0 < key - window);
        for &other in self.sorted[start..].iter().take_while(|&&other| self.keys[other].0 <= key + window) {
            interrupt::spend(self.table.columns)?;
            let mut entries = self.table.row(index).iter().zip(self.table.row(other)).zip(self.inverse_scales);
            if entries.all(|((own, other), scale)| ((own * factor - other) * scale).abs() <= slack) {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}
