//! All that is kept of an arm's measurements.

use crate::memory::remembers;

/// In the user's units. The spread is taken about the mean, so a large offset costs no accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub spread: f64,
    /// The sum of their cubes; NaN once a total has hidden it.
    pub cubes: f64,
}

remembers!(Tally: count, mean, spread, cubes);

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub arm: usize,
    pub tally: Tally,
}

impl Tally {
    #[inline]
    pub fn one(value: f64) -> Self {
        Self::new(1, value, 0.0)
    }

    /// One without skew.
    #[inline(always)]
    pub fn new(count: u64, mean: f64, spread: f64) -> Self {
        Self { count, mean, spread, cubes: 0.0 }
    }

    /// The count as a number. Counts are below 2⁶³, and the signed conversion is one instruction.
    #[inline(always)]
    pub fn size(&self) -> f64 {
        self.count as i64 as f64
    }

    pub fn add(&mut self, other: Self) {
        let (own, added, step) = (self.size(), other.size(), other.mean - self.mean);
        let share = step / (own + added).max(1.0);
        self.cubes += other.cubes
            + share * (share * step * own * added * (own - added) + 3.0 * (own * other.spread - added * self.spread));
        self.add_without_cubes(other);
    }

    #[inline]
    pub fn add_without_cubes(&mut self, other: Self) {
        let before = self.size();
        self.count += other.count;
        let (step, share) = (other.mean - self.mean, other.size() / self.size().max(1.0));
        self.mean += step * share;
        self.spread += other.spread + step * step * before * share;
    }

    /// The variance of one measurement; 0 until there are two.
    pub fn variance(&self) -> f64 {
        self.spread / (self.size() - 1.0).max(1.0)
    }

    /// The sum of squared deviations from `centre`.
    pub fn spread_about(&self, centre: f64) -> f64 {
        self.spread + self.size() * (self.mean - centre).powi(2)
    }
}

/// The arms that have measurements.
impl Sample {
    pub fn all(tallies: &[Tally]) -> Vec<Self> {
        (tallies.iter().enumerate())
            .filter(|(_, tally)| tally.count > 0)
            .map(|(arm, &tally)| Self { arm, tally })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_keeps_the_spread() {
        let mut tally = Tally::default();
        [0.0, 1.0, 2.0].into_iter().for_each(|value| tally.add(Tally::one(1e9 + value)));
        tally.add(Tally::default());
        assert_eq!(tally, Tally::new(3, 1e9 + 1.0, 2.0));
    }

    #[test]
    fn cubes_add_up_in_any_grouping() {
        let of = |values: &[f64]| values.iter().fold(Tally::default(), |mut all, &it| (all.add(Tally::one(it)), all).1);
        let mut joined = of(&[0.0, 7.0]);
        joined.add(of(&[1.0, 0.0, 2.0]));
        assert!((joined.cubes - (-8.0 + 125.0 - 1.0 - 8.0)).abs() < 1e-12);
    }
}
