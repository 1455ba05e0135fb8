//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014) on gains.

use crate::linalg::Vector;
use crate::linalg::simd::*;
use crate::memory::remembers;

/// Stands in for η = ∞, and keeps 0·η a number.
const INFINITE_RATE: f64 = 1e300;
/// The sums are shifted to keep the logarithm of the largest weight within this of zero.
const LARGEST_EXPONENT: f64 = 8.0;
/// If η falls by less than this share, a short series moves each weight to within the rounding of the largest.
const SLIGHT: f64 = 0.003;

#[derive(Clone, Debug, Default)]
pub struct AdaHedge {
    /// G, less a constant. The padding is −∞.
    gains: Vector,
    /// Δ: the cumulative mixability gap.
    gap: f64,
    /// η = ln(n)/Δ.
    rate: f64,
    /// The mean gain of the last round.
    earned: f64,
    log_experts: f64,
    inverse_log: f64,
    /// Weights whose exponent is this far below the largest add up to less than rounding, and are set to zero.
    negligible: f64,
    /// The weights to play, exp(η·G): not normalised.
    pub weights: Vector,
    pub total: f64,
}

remembers!(AdaHedge: gains, gap, rate, earned, log_experts, inverse_log, negligible, weights, total);

/// What the first half of a feed hands to the second.
#[derive(Clone, Copy)]
#[must_use]
pub struct Raised {
    /// What was taken off every sum, and the largest that is left.
    shift: f64,
    most: f64,
    /// The factor by which the total weight grew.
    growth: f64,
}

impl AdaHedge {
    pub fn new(experts: usize) -> Self {
        let mut gains = Vector::zeros(experts);
        flat_mut(&mut gains.blocks)[experts..].fill(f64::NEG_INFINITY);
        let log_experts = (experts.max(2) as f64).ln();
        let (weights, negligible) = (Vector::filled(experts, 1.0), (f64::EPSILON / 2.0).ln() - log_experts);
        Self {
            gains,
            gap: 0.0,
            rate: INFINITE_RATE,
            earned: 0.0,
            log_experts,
            inverse_log: 1.0 / log_experts,
            negligible,
            weights,
            total: experts as f64,
        }
    }

    pub fn feed(&mut self, gains: &Vector) {
        vectorized!(simd => self.feed_in(simd, #[inline(always)] |block| gains.blocks[block].load(simd)));
    }

    /// `gains` gives one block at a time, which spares a trip through memory. Its padding too must be finite.
    #[inline(always)]
    pub fn feed_in<C: Cpu>(&mut self, cpu: C, gains: impl Fn(usize) -> C::Lanes) {
        let raised = self.raise_in(cpu, gains);
        self.settle_in(cpu, raised);
    }

    /// The first half of [`Self::feed_in`]: the weights take in the gains at the old η.
    #[inline(always)]
    pub fn raise_in<C: Cpu>(&mut self, cpu: C, gains: impl Fn(usize) -> C::Lanes) -> Raised {
        let (rate, inverse_total) = (self.rate, 1.0 / self.total);
        let (sums, weights) = (self.gains.part_mut(cpu), self.weights.part_mut(cpu));
        // Taking off the last round's mean gain keeps the mixture near its old value, with no wait for a maximum.
        let mut shift = self.earned;
        let (mut earned, mut most) = (splat(cpu, -0.0), splat(cpu, f64::NEG_INFINITY));
        for (block, (sum, weight)) in sums.iter_mut().zip(&*weights).enumerate() {
            let gain = gains(block);
            let raised = (sum.load(cpu) - shift) + gain;
            (earned, most) = (weight.load(cpu).mul_add(gain, earned), most.max(raised));
            sum.store(raised);
        }
        let mut most = most.reduce_max();
        if (most * rate).abs() > LARGEST_EXPONENT {
            for sum in &mut *sums {
                sum.store(sum.load(cpu) - most);
            }
            (shift, most) = (shift + most, 0.0);
        }
        let mut mixed = splat(cpu, -0.0);
        for (sum, weight) in sums.iter().zip(&mut *weights) {
            weight.store(exp(cpu, sum.load(cpu) * rate));
            mixed += weight.load(cpu);
        }
        self.earned = earned.reduce_sum() * inverse_total;
        Raised { shift, most, growth: mixed.reduce_sum() * inverse_total }
    }

    /// The second half: Δ grows, and the weights move to the new η.
    #[inline(always)]
    pub fn settle_in<C: Cpu>(&mut self, cpu: C, Raised { shift, most, growth }: Raised) {
        let (rate, sums, weights) = (self.rate, self.gains.part(cpu), self.weights.part_mut(cpu));
        let gap = (self.gap + (shift - self.earned)) + ln(cpu, growth) * (self.gap * self.inverse_log);
        self.gap = if gap > self.gap { gap } else { self.gap };
        let lowered = if self.gap > 1.0 / INFINITE_RATE { self.log_experts / self.gap } else { INFINITE_RATE };
        let is_slight = rate - lowered < SLIGHT * lowered;
        let (mut total, cut) = (splat(cpu, -0.0), most + self.negligible * self.inverse_log * self.gap);
        for (sum, weight) in sums.iter().zip(weights) {
            let value = match is_slight {
                true => weight.load(cpu) * exp_series::<_, _, 8>(sum.load(cpu) * (lowered - rate)),
                false => exp(cpu, sum.load(cpu) * lowered),
            };
            weight.store(sum.load(cpu).simd_ge(cut).select(value, splat(cpu, 0.0)));
            total += weight.load(cpu);
        }
        (self.rate, self.total) = (lowered, total.reduce_sum());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_gap_is_the_best_gain_less_the_mean() {
        let mut learner = AdaHedge::new(3);
        learner.feed(&Vector::from_slice(&[1.0, 4.0, 1.0]));
        assert_eq!(learner.gap, 2.0);
        assert!((learner.weights[0] - (-3.0 * 3.0_f64.ln() / 2.0).exp()).abs() < 1e-15);
    }

    #[test]
    fn weights_stay_the_softmax_of_the_gains() {
        let (mut learner, mut sums) = (AdaHedge::new(11), Vector::zeros(11));
        for round in 0..20_000 {
            // A level that jumps now and then, and an expert who falls far behind and comes back.
            let level = f64::from(round / 3000) * 40.0;
            let drift = |expert| {
                if expert > 0 {
                    0.0
                } else if round < 5000 {
                    -1.0
                } else {
                    0.4
                }
            };
            let gains = Vector::from_fn(11, |expert| drift(expert) + (round as f64 * (1.0 + expert as f64)).sin());
            sums.add_scaled(1.0, &gains);
            learner.feed(&Vector::from_fn(11, |expert| level + gains[expert]));
            let mut expected = Vector::from_fn(11, |expert| (learner.rate * (sums[expert] - sums.largest())).exp());
            expected.normalise();
            for (weight, expected) in learner.weights.iter().zip(expected.iter()) {
                assert!((weight / learner.total - expected).abs() <= 1e-10 * expected + f64::EPSILON);
            }
        }
        assert!(learner.weights[0] > 0.9 * learner.total);
    }

    #[test]
    fn regret_is_at_most_twice_the_gap() {
        let (mut learner, mut earned, mut sums) = (AdaHedge::new(11), 0.0, Vector::zeros(11));
        for _ in 0..2000 {
            // An adversary who pays the expert that is trusted least.
            let gains =
                Vector::from_fn(11, |expert| f64::from(expert == learner.weights.argmin()) + 0.01 * expert as f64);
            earned += gains.dot(&learner.weights) / learner.total;
            sums.add_scaled(1.0, &gains);
            learner.feed(&gains);
        }
        assert!(sums.largest() - earned <= 2.0 * learner.gap);
        assert!(learner.gap < (2000.0 * learner.log_experts).sqrt());
    }
}
