//! The lazy and sticky relaxations: the times at which the recommendation is made anew.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::memory::remembers;
use crate::random::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Update {
    EveryRound,
    /// Recommend and test only on the grid.
    Lazy,
    /// Recommend on the grid, and test every round.
    Sticky,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Grid {
    Constant { start: u64 },
    Geometric { start: u64, growth: f64 },
    Decreasing { start: u64, growth: f64 },
    Bernoulli { probability: f64 },
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub update: Update,
    grid: Grid,
    next: u64,
    passed: u64,
}

remembers!(Schedule: next, passed);

impl Schedule {
    pub fn new(update: Update, grid: Grid) -> Result<Self> {
        let (start, rate) = match grid {
            Grid::Constant { start } => (start, 1.0),
            Grid::Geometric { start, growth } | Grid::Decreasing { start, growth } => (start, growth),
            Grid::Bernoulli { probability } => (1, probability),
        };
        require!(start >= 1, "grid: start must be at least 1");
        require!(rate > 0.0 && rate <= 1.0, "grid: growth or probability is {rate}; it must be in (0, 1]");
        Ok(Self { update, grid, next: start, passed: 0 })
    }

    /// Whether a time of the grid has come since the last call.
    pub fn is_due(&mut self, samples: u64, random: &mut Random) -> bool {
        let due = samples >= self.next;
        while self.next <= samples {
            self.passed += 1;
            let (last, index) = (self.next as f64, self.passed as f64);
            let next = match self.grid {
                Grid::Bernoulli { probability } => return random.random_bool(probability),
                Grid::Constant { start } => (samples / start + 1) * start,
                Grid::Geometric { growth, .. } => ((1.0 + growth) * last).floor() as u64,
                Grid::Decreasing { growth, .. } => ((1.0 + growth / (index + 1.0).ln()) * last).ceil() as u64,
            };
            self.next = next.max(self.next + 1);
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Stream, stream};

    fn times(grid: Grid) -> Vec<u64> {
        let (mut schedule, mut random) = (Schedule::new(Update::Lazy, grid).unwrap(), stream(0, Stream::Algorithm));
        (1..400).filter(|&samples| schedule.is_due(samples, &mut random)).collect()
    }

    #[test]
    fn grids_have_their_times() {
        assert_eq!(times(Grid::Constant { start: 150 }), [150, 300]);
        assert!(times(Grid::Geometric { start: 10, growth: 0.2 }).ends_with(&[181, 217, 260, 312, 374]));
        assert!(times(Grid::Decreasing { start: 10, growth: 0.2 }).starts_with(&[10, 13, 16, 19]));
    }
}
