//! All that is kept of an arm's measurements.

/// In the user's units. The spread is taken about the mean, so a large offset costs no accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub spread: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub arm: usize,
    pub tally: Tally,
}

impl Tally {
    #[inline]
    pub fn one(value: f64) -> Self {
        Self { count: 1, mean: value, spread: 0.0 }
    }

    /// The count as a number. Counts are below 2⁶³, and the signed conversion is one instruction.
    #[inline(always)]
    pub fn size(&self) -> f64 {
        self.count as i64 as f64
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        let before = self.size();
        self.count += other.count;
        let (step, share) = (other.mean - self.mean, other.size() / self.size().max(1.0));
        self.mean += step * share;
        self.spread += other.spread + step * step * before * share;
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
        assert_eq!(tally, Tally { count: 3, mean: 1e9 + 1.0, spread: 2.0 });
    }
}
