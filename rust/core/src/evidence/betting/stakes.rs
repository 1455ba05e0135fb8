//! How the risk δ is shared among the comparisons.

use super::Focus;
use crate::question::{LEVEL, Pair};

/// What is deposited on each comparison just before a batch.
#[derive(Clone, Debug, Default)]
pub struct Stakes {
    /// For each comparison among the first `answers`: those that there were. A yardstick judges `sharers` of them.
    pub everyone: f64,
    pub answers: usize,
    pub sharers: usize,
    /// What each rival shares among the favourites other than itself, in proportion to their weights.
    pub shared: f64,
    pub favourites: Vec<(usize, f64)>,
    pub focus: Focus,
    /// The share of each wealth that goes all or nothing, since no later batch is expected.
    pub dash: f64,
}

impl Stakes {
    /// The most that is staked against any one rival, by all answers together.
    pub fn per_rival(&self) -> f64 {
        self.everyone * self.sharers as f64 + self.shared
    }

    pub fn of(&self, pair: Pair) -> f64 {
        let (answer, rival) = pair.sides();
        if answer >= self.answers || (self.answers..LEVEL).contains(&rival) {
            return 0.0;
        }
        let Some(&(_, weight)) = self.favourites.iter().find(|favourite| favourite.0 == answer) else {
            return self.everyone;
        };
        let sharers: f64 =
            self.favourites.iter().filter(|favourite| favourite.0 != rival).map(|favourite| favourite.1).sum();
        self.everyone + self.shared * weight / sharers.max(weight)
    }
}
