//! Each arm's measurements in stages, each beside what was known before it, so that a test can bet on them in turn.

use super::{Origin, Sample, Tally};

/// An arm begins a new stage once its count has grown by one part in this many.
const GROWTH: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub tally: Tally,
    /// The arm's measurements before the stage.
    pub earlier: Tally,
    /// The squares about the arms' own means before the stage, and their degrees of freedom.
    pub pooled: (f64, f64),
    /// Whether the count of its first batch was fixed before the values were seen.
    pub is_planned: bool,
}

#[derive(Clone, Debug)]
pub struct History {
    pub tallies: Vec<Tally>,
    pub stages: Vec<Vec<Stage>>,
    pooled: (f64, f64),
}

impl History {
    pub fn new(arms: usize) -> Self {
        Self { tallies: vec![Tally::default(); arms], stages: vec![Vec::new(); arms], pooled: (0.0, 0.0) }
    }

    pub fn add(&mut self, samples: &[Sample], origin: Origin) {
        let (pooled, is_planned) = (self.pooled, origin.is_planned());
        for &Sample { arm, tally } in samples {
            let earlier = self.tallies[arm];
            match self.stages[arm].last_mut() {
                Some(stage) if stage.tally.count * GROWTH < stage.earlier.count => stage.tally.add(tally),
                _ => self.stages[arm].push(Stage { tally, earlier, pooled, is_planned }),
            }
            self.tallies[arm].add(tally);
            self.pooled.0 += self.tallies[arm].spread - earlier.spread;
            self.pooled.1 += tally.size() - f64::from(earlier.count == 0);
        }
    }
}
