//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014) on gains.

use crate::linalg::Vector;
use crate::linalg::simd::*;

/// Stands in for η = ∞, and keeps 0·η a number.
const INFINITE_RATE: f64 = 1e300;
const LARGEST_EXPONENT: f64 = 100.0;

#[derive(Clone, Debug)]
pub struct AdaHedge {
    /// G, less its maximum. The padding is −∞.
    gains: Vector,
    /// Δ: the cumulative mixability gap.
    gap: f64,
    /// η = ln(n)/Δ.
    rate: f64,
    log_experts: f64,
    /// Weights whose exponent is below this add up to less than rounding, and are set to zero.
    negligible: f64,
    /// The weights to play, not normalised: the largest is 1.
    pub weights: Vector,
    pub total: f64,
}

impl AdaHedge {
    pub fn new(experts: usize) -> Self {
        let mut gains = Vector::zeros(experts);
        flat_mut(&mut gains.blocks)[experts..].fill(f64::NEG_INFINITY);
        let log_experts = (experts.max(2) as f64).ln();
        let (weights, negligible) = (Vector::filled(experts, 1.0), (f64::EPSILON / 2.0).ln() - log_experts);
        Self { gains, gap: 0.0, rate: INFINITE_RATE, log_experts, negligible, weights, total: experts as f64 }
    }

    pub fn feed(&mut self, gains: &Vector) {
        vectorized!(simd => self.feed_in(simd, gains));
    }

    /// Σ exp(η·(G − shift)).
    #[inline(always)]
    fn mixture<C: Cpu>(&self, cpu: C, shift: f64) -> f64 {
        let (simd, mut mixed) = (cpu.simd(), splat(cpu.simd(), -0.0));
        for sum in self.gains.part(cpu) {
            mixed += exp(simd, (sum.load(simd) - shift) * self.rate);
        }
        mixed.reduce_sum()
    }

    /// The gains, and their padding, must be finite.
    #[inline(always)]
    pub fn feed_in<C: Cpu>(&mut self, cpu: C, gains: &Vector) {
        let simd = cpu.simd();
        let (mut earned, mut most) = (splat(simd, 0.0), splat(simd, f64::NEG_INFINITY));
        for ((sum, gain), weight) in
            self.gains.part_mut(cpu).iter_mut().zip(gains.part(cpu)).zip(self.weights.part(cpu))
        {
            sum.store(sum.load(simd) + gain.load(simd));
            earned = weight.load(simd).mul_add(gain.load(simd), earned);
            most = most.max(sum.load(simd));
        }
        let (earned, most, inverse_total) = (earned.reduce_sum(), most.reduce_max(), 1.0 / self.total);
        // The sums need shifting only if the exponential could overflow, so it seldom waits for their maximum.
        let (mut mixed, mut shift) = (self.mixture(cpu, 0.0), 0.0);
        if (most * self.rate).abs() > LARGEST_EXPONENT {
            (mixed, shift) = (self.mixture(cpu, most), most);
        }
        let (linear, temperature) = (shift - earned * inverse_total, 1.0 / self.rate);
        let increase = linear + (mixed * inverse_total).ln() * temperature;
        self.gap += if increase > 0.0 { increase } else { 0.0 };
        self.rate = if self.gap > 1.0 / INFINITE_RATE { self.log_experts / self.gap } else { INFINITE_RATE };
        let mut total = splat(simd, 0.0);
        for (weight, sum) in self.weights.part_mut(cpu).iter_mut().zip(self.gains.part_mut(cpu)) {
            sum.store(sum.load(simd) - most);
            let exponents = sum.load(simd) * self.rate;
            weight.store(exponents.simd_ge(self.negligible).select(exp(simd, exponents), splat(simd, 0.0)));
            total += weight.load(simd);
        }
        self.total = total.reduce_sum();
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
