//! Outcomes in a known range, of any distribution.

use crate::capacity::{MAX_MAGNITUDE, check_numbers};
use crate::error::{Result, invalid, require};
use crate::evidence::checks::{
    log_sum_exp, narrow_evidence, running_evidence, sub_gaussian_evidence, two_point_evidence,
};
use crate::linalg::Vector;
use crate::model::{
    Checked, Fit, Geometry, Guesses, Law, Noise, Pooled, Risk, Sample, Shape, Spread, Tails, Tally, Total, Weighing,
    Weights,
};

/// An arm with this many times the values that its guess rests on has a better centre in them.
const FRESH_COUNT: f64 = 12.0;

#[derive(Debug)]
pub struct Bounded {
    pub low: f64,
    pub high: f64,
    /// Whether only 0 and 1 occur.
    pub is_binary: bool,
}

impl Noise for Bounded {
    fn scales(&self, arms: usize) -> Result<Vec<f64>> {
        let Self { low, high, .. } = *self;
        check_numbers(&[low, high], |at| ["noise: low", "noise: high"][at].to_owned())?;
        require!(high - low >= 1.0 / MAX_MAGNITUDE, "noise: low ({low}) must be below high ({high})");
        Ok(vec![(high - low) / 2.0; arms])
    }

    fn tails(&self) -> Tails {
        Tails::SubGaussian
    }

    fn range(&self) -> Option<(f64, f64)> {
        Some((self.low, self.high))
    }

    fn refusal(&self, value: f64) -> Option<String> {
        if !(self.low..=self.high).contains(&value) {
            return Some(format!("outside the noise's range [{}, {}]", self.low, self.high));
        }
        (self.is_binary && value.fract() != 0.0)
            .then(|| "but Bernoulli outcomes are 0 or 1; use Bounded(0, 1) for shares".to_owned())
    }

    fn tally(&self, total: Total) -> std::result::Result<Tally, &'static str> {
        match self.is_binary {
            false => total.with_squares()?.tally(self.range()),
            true if total.sum.fract() == 0.0 && total.squares.is_none_or(|it| it == total.sum) => {
                total.widest(self.range())
            }
            true => Err("are impossible for outcomes of 0 and 1"),
        }
    }

    /// Shrinks each arm's variance towards the common one, the more so the rarer a full-range outcome is.
    fn guess(&self, &Pooled { geometry, tallies, total, fitted, squares, freedom }: &Pooled, guesses: &mut Guesses) {
        let common = (squares + 2.0) / (freedom + 2.0);
        let prior = 8.0 / common.min(1.0);
        let inset = (self.high - self.low) / (2.0 + total as f64);
        for (arm, tally) in tallies.iter().enumerate() {
            let scale = geometry.inverse_scales[arm];
            let variance = (tally.spread * scale * scale + prior * common) / ((tally.size() - 1.0).max(0.0) + prior);
            guesses.precisions[arm] = 1.0 / variance.min(1.0);
            guesses.centres[arm] = (fitted[arm] / scale).max(self.low + inset).min(self.high - inset);
        }
    }

    fn spread(&self, geometry: &Geometry, samples: &[Sample], _: &Fit, guesses: &Guesses) -> Box<dyn Spread> {
        let surprise = |&Sample { arm, tally }: &Sample| {
            let (centre, scale) = (guesses.centres[arm], geometry.inverse_scales[arm]);
            if tally.size() <= FRESH_COUNT * (2.0 + guesses.support[arm]) {
                return (
                    tally.spread_about(centre) * scale * scale,
                    (centre - self.low) * scale,
                    (self.high - centre) * scale,
                );
            }
            // Each value but the first is set against the mean of those before it, averaged over all orders.
            let (size, harmonic) = (tally.size(), 1.0 + tally.size().ln());
            ((tally.spread_about(centre) / size + tally.spread + harmonic * tally.variance()) * scale * scale, 2.0, 2.0)
        };
        let [mut squares, mut below, mut above] = [samples.len(); 3].map(Vector::zeros);
        for (place, sample) in samples.iter().enumerate() {
            (squares[place], below[place], above[place]) = surprise(sample);
        }
        Box::new(Surprises { squares, below, above })
    }

    /// Bounded outcomes have no test of the noise, so these take its share of the false alarms too.
    fn misfit(&self, data: &Checked, _: &Fit) -> Result<f64> {
        let range = (self.low, self.high);
        let tests = [
            sub_gaussian_evidence(data)?,
            two_point_evidence(data, range)?,
            narrow_evidence(data, range)?,
            running_evidence(data, range)?,
        ];
        Ok(log_sum_exp(tests.into_iter()) + (2.0 / tests.len() as f64).ln())
    }

    fn law(&self, mean: f64, _: f64, shape: Option<Shape>) -> Result<Law> {
        let shape = if self.is_binary { Some(Shape::TwoPoint) } else { shape };
        let shape =
            shape.ok_or_else(|| invalid!("noise: an instance with Bounded noise needs a shape to draw from"))?;
        Ok(Law::bounded(shape, mean, (self.low, self.high)))
    }
}

/// For each sample, in units of half the range: its squares about the guessed centre, and the most that a value can be below
/// its centre, and above it.
#[derive(Debug)]
struct Surprises {
    squares: Vector,
    below: Vector,
    above: Vector,
}

impl Spread for Surprises {
    fn risk(&self, weighing: &mut dyn Weighing) -> Option<Risk> {
        let Self { squares, below, above } = self;
        let (penalty, reach) = match weighing.weights() {
            Weights::All(weights) => weights.squares_and_reach(squares, [below, above]),
            Weights::Few(weights) => weights.iter().fold((0.0, 0.0_f64), |(penalty, reach), &(place, weight)| {
                let own = if weight > 0.0 { weight * below.at(place) } else { -weight * above.at(place) };
                (penalty + weight * weight * squares.at(place), reach.max(own))
            }),
        };
        Some(Risk { penalty, reach, studentised: None })
    }
}
