//! Takes large offsets, such as those of years or timestamps, out of the columns when there is an intercept.
//!
//! It is a change of basis like any other, but the subtraction is exact, while a general one would round away
//! the little that such a column varies.

use std::sync::Arc;

use super::{Features, Table};

/// A column whose range is below this share of its size has an offset.
const NARROW: f64 = 1e-2;

#[derive(Clone, Debug)]
pub struct Offsets {
    /// A column that is the same on all arms, and that value.
    intercept: (usize, f64),
    /// What is taken off each column of an arm.
    amounts: Vec<f64>,
}

impl Offsets {
    pub fn find(arms: &Table) -> Option<Self> {
        let first = arms.row(0);
        let stays_within = |column: usize, share: f64| {
            (0..arms.len()).all(|arm| (arms.row(arm)[column] - first[column]).abs() <= share * first[column].abs())
        };
        let intercept = (0..arms.columns).find(|&column| first[column].abs() > 1e-60 && stays_within(column, 0.0))?;
        let amount =
            |column| if stays_within(column, NARROW) && !stays_within(column, 0.0) { first[column] } else { 0.0 };
        let amounts: Vec<f64> = (0..arms.columns).map(amount).collect();
        amounts
            .iter()
            .any(|&amount| amount != 0.0)
            .then_some(Self { intercept: (intercept, first[intercept]), amounts })
    }

    pub fn remove(&self, features: &Features) -> Features {
        let shifted = |table: &Arc<Table>| {
            let mut table = Table::clone(table);
            for row in table.values.chunks_exact_mut(self.amounts.len()) {
                let share = row[self.intercept.0] / self.intercept.1;
                row.iter_mut().zip(&self.amounts).for_each(|(value, amount)| *value -= amount * share);
            }
            Arc::new(table)
        };
        Features { arms: shifted(&features.arms), answers: features.answers.as_ref().map(shifted) }
    }

    /// Turns a parameter of the shifted columns into one of the user's.
    pub fn restore(&self, parameter: &mut [f64]) {
        let shift: f64 = parameter.iter().zip(&self.amounts).map(|(value, amount)| value * amount).sum();
        parameter[self.intercept.0] -= shift / self.intercept.1;
    }
}
