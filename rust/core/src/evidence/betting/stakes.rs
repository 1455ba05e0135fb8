//! How the risk δ is shared among the comparisons.

use super::Focus;
use crate::question::Pair;

/// What is deposited on each comparison just before a batch.
#[derive(Clone, Debug, Default)]
pub struct Stakes {
    pub everyone: f64,
    /// Shared among the favourites other than the rival, in proportion to their weights.
    pub shared: f64,
    pub favourites: Vec<(usize, f64)>,
    pub focus: Focus,
}

impl Stakes {
    /// The most that is staked against any one rival, by all of `answers` together.
    pub fn per_rival(&self, answers: usize) -> f64 {
        self.everyone * (answers - 1) as f64 + self.shared
    }

    pub fn of(&self, Pair { answer, rival }: Pair) -> f64 {
        let Some(&(_, weight)) = self.favourites.iter().find(|favourite| favourite.0 == answer) else {
            return self.everyone;
        };
        let sharers: f64 =
            self.favourites.iter().filter(|favourite| favourite.0 != rival).map(|favourite| favourite.1).sum();
        self.everyone + self.shared * weight / sharers.max(weight)
    }
}
