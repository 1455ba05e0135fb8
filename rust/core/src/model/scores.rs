//! The scores of arms on a shared list of items, which is put in one random order.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::capacity::MAX_ITEMS;
use crate::error::{Result, require};
use crate::random::run_seed;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Items {
    pub count: usize,
    /// Whether the claim is about the source of the items, and not about the list.
    pub population: bool,
}

impl Items {
    pub fn check(&self) -> Result<()> {
        require!(
            (1..=MAX_ITEMS).contains(&self.count),
            "items has {} entries; it needs from 1 to {MAX_ITEMS}",
            self.count
        );
        Ok(())
    }
}

/// An arm and an item.
pub type Cell = (usize, usize);

/// One arm's scores, by their places in the order.
#[derive(Clone, Debug, Default)]
struct Column {
    /// Those before the first gap, and their running sums.
    prefix: Vec<f64>,
    sums: Vec<f64>,
    beyond: BTreeMap<usize, f64>,
}

#[derive(Clone, Debug)]
pub struct Scores {
    /// The item at each place, and the place of each item.
    order: Arc<[u32]>,
    places: Arc<[u32]>,
    columns: Vec<Column>,
}

impl Scores {
    /// Saved experiments rest on this order, so it owes nothing to a library's shuffle.
    pub fn new(arms: usize, items: usize, seed: u64) -> Self {
        let mut keyed: Vec<(u64, u32)> = (0..items as u32).map(|item| (run_seed(!seed, item.into()), item)).collect();
        keyed.sort_unstable();
        let mut places = vec![0; items];
        keyed.iter().zip(0..).for_each(|(&(_, item), place)| places[item as usize] = place);
        Self {
            order: keyed.into_iter().map(|it| it.1).collect(),
            places: places.into(),
            columns: vec![Column::default(); arms],
        }
    }

    pub fn prefix(&self, arm: usize) -> &[f64] {
        &self.columns[arm].prefix
    }

    /// The mean of the first `count` scores, which must be at least one.
    pub fn mean(&self, arm: usize, count: usize) -> f64 {
        self.columns[arm].sums[count - 1] / count as f64
    }

    /// How many of the first `count` scores are known.
    pub fn known(&self, arm: usize, count: usize) -> usize {
        let Column { prefix, beyond, .. } = &self.columns[arm];
        prefix.len().min(count) + beyond.range(..count).count()
    }

    pub fn has(&self, (arm, item): Cell) -> bool {
        let (column, place) = (&self.columns[arm], self.places[item] as usize);
        place < column.prefix.len() || column.beyond.contains_key(&place)
    }

    /// The items that an arm has no score for, in the order.
    pub fn missing(&self, arm: usize) -> impl Iterator<Item = usize> {
        let Column { prefix, beyond, .. } = &self.columns[arm];
        (prefix.len()..self.order.len())
            .filter(|place| !beyond.contains_key(place))
            .map(|place| self.order[place] as usize)
    }

    pub fn place(&self, item: usize) -> usize {
        self.places[item] as usize
    }

    pub fn insert(&mut self, (arm, item): Cell, value: f64) {
        let (Column { prefix, sums, beyond }, place) = (&mut self.columns[arm], self.places[item] as usize);
        let mut next = (place == prefix.len()).then_some(value);
        if next.is_none() {
            beyond.insert(place, value);
        }
        while let Some(value) = next {
            prefix.push(value);
            sums.push(sums.last().unwrap_or(&0.0) + value);
            next = beyond.remove(&prefix.len());
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Cell, f64)> {
        self.columns.iter().enumerate().flat_map(move |(arm, column)| {
            let placed =
                column.prefix.iter().enumerate().chain(column.beyond.iter().map(|(&place, value)| (place, value)));
            placed.map(move |(place, &value)| ((arm, self.order[place] as usize), value))
        })
    }
}
