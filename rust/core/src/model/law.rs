//! Simulated measurements. A request for many is drawn as one tally, in constant time.

use rand::RngExt;
use rand_distr::{Binomial, ChiSquared, StandardNormal};
use serde::Deserialize;

use super::Tally;
use crate::random::Random;

/// The chance of the rare outcome in [`Shape::Skewed`], and the share of the range's mass in [`Shape::Centred`].
const RARE: f64 = 0.05;

/// A distribution on an interval with a given mean.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// Only the two ends.
    TwoPoint,
    /// Now and then the further end; otherwise one value on the other side of the mean.
    Skewed,
    /// Nearly always the mean itself; now and then an end.
    Centred,
}

#[derive(Clone, Copy, Debug)]
pub enum Law {
    Gaussian {
        mean: f64,
        sigma: f64,
    },
    /// Each value with its chance given that none before it came; the last chance is 1.
    Points([(f64, f64); 3]),
}

fn points(shape: Shape, mean: f64, low: f64, high: f64) -> [(f64, f64); 3] {
    let share = (mean - low) / (high - low);
    match shape {
        Shape::TwoPoint => [(high, share), (low, 1.0), (low, 1.0)],
        Shape::Centred => [(mean, 1.0 - RARE), (high, share), (low, 1.0)],
        Shape::Skewed => {
            let (far, chance) = if share <= 0.5 { (high, share.min(RARE)) } else { (low, (1.0 - share).min(RARE)) };
            let usual = ((mean - chance * far) / (1.0 - chance)).clamp(low, high);
            [(far, chance), (usual, 1.0), (usual, 1.0)]
        }
    }
}

impl Law {
    pub fn bounded(shape: Shape, mean: f64, (low, high): (f64, f64)) -> Self {
        Self::Points(points(shape, mean.clamp(low, high), low, high))
    }

    #[inline(always)]
    pub fn measure(&self, count: u64, random: &mut Random) -> Tally {
        match *self {
            Self::Gaussian { mean, sigma } if count == 1 => {
                Tally::one(mean + sigma * random.sample::<f64, _>(StandardNormal))
            }
            // Three numbers come back apart. A whole tally would come through memory, and stall the next round.
            _ => {
                let Tally { mean, spread, cubes, .. } = self.draw(count, random);
                Tally { count, mean, spread, cubes }
            }
        }
    }

    /// Gaussian values get no skew.
    #[inline(never)]
    fn draw(&self, count: u64, random: &mut Random) -> Tally {
        match *self {
            Self::Gaussian { mean, sigma } => {
                let mean = mean + sigma / (count as f64).sqrt() * random.sample::<f64, _>(StandardNormal);
                let squares = random.sample(ChiSquared::new(count as f64 - 1.0).expect("the count is above 1"));
                Tally::new(count, mean, sigma * sigma * squares)
            }
            Self::Points(points) if count == 1 => Tally::one(
                points.iter().find(|point| point.1 >= 1.0 || random.random::<f64>() < point.1).unwrap_or(&points[2]).0,
            ),
            Self::Points(points) => points.iter().fold(Tally::default(), |mut tally, &(value, chance)| {
                let hits = random.sample(Binomial::new(count - tally.count, chance).expect("the chance is in [0, 1]"));
                tally.add(Tally::new(hits, value, 0.0));
                tally
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Stream, stream};

    #[test]
    fn every_shape_has_its_mean_singly_and_in_bulk() {
        let (random, count) = (&mut stream(3, Stream::Environment), 40_000);
        for shape in [Shape::TwoPoint, Shape::Skewed, Shape::Centred] {
            for mean in [-0.95, 0.3, 2.0] {
                let law = Law::bounded(shape, mean, (-1.0, 3.0));
                let mut singly = Tally::default();
                (0..count).for_each(|_| singly.add(law.measure(1, random)));
                for tally in [singly, law.measure(count, random)] {
                    assert_eq!(tally.count, count);
                    assert!(
                        (tally.mean - mean).abs() <= 4.0 * tally.spread.sqrt() / count as f64,
                        "{shape:?} at {mean}"
                    );
                }
            }
        }
    }
}
