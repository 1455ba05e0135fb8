//! Bets that waste nothing above their goal. Amounts here are δ times an e-value, so the goal is 1.

use spec_math::cephes64::{ndtr, ndtri};

/// Q of this is below 10⁻⁸.
const FAR_OUT: f64 = 5.7;

/// Q(u).
pub fn upper_tail(score: f64) -> f64 {
    ndtr(-score)
}

/// Q⁻¹(chance).
pub fn critical_score(chance: f64) -> f64 {
    -ndtri(chance.clamp(0.0, 1.0))
}

/// A normal score that is at most that of a t statistic. For t > 0 it is Wallace's (1959) bound.
pub fn normal_score(statistic: f64, freedom: f64) -> f64 {
    if statistic > 0.0 { ((freedom - 0.5) * (statistic * statistic / freedom).ln_1p()).sqrt() } else { statistic }
}

/// F = min(1, exp(λ(U − u))), with u such that its mean is `amount` when U is standard normal.
/// An infinite `slope` λ is all or nothing.
pub fn capped(amount: f64, slope: f64, score: f64) -> f64 {
    if amount <= 1e-290 || amount >= 1.0 {
        return f64::from(amount >= 1.0);
    }
    if slope.is_infinite() {
        return f64::from(score >= critical_score(amount));
    }
    // The logarithm of the mean is concave in u, so from this start every Newton step is on the safe side.
    let mut knee = slope / 2.0 - amount.ln() / slope;
    // The steps are dear, and cannot matter if the cap is reached already, or is far out in the tail.
    let is_moot = score >= knee || (slope >= 0.01 && knee - slope > FAR_OUT);
    for _ in 0..if is_moot { 0 } else { 8 } {
        let below = (slope * (slope / 2.0 - knee)).exp() * upper_tail(slope - knee);
        let mean = upper_tail(knee) + below;
        let step = (mean / amount).ln() * mean / (slope * below);
        if !step.is_finite() || step > -1e-6 {
            break;
        }
        knee += step;
    }
    (slope * (score - knee)).exp().min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capped_bet_is_fair() {
        for amount in [1e-9, 0.003, 0.4, 0.99] {
            for slope in [0.05, 1.0, 3.0, f64::INFINITY] {
                let scores = (-90_000..90_000).map(|step| (f64::from(step) + 0.5) * 1e-4);
                let sum: f64 = scores.map(|score| (-score * score / 2.0).exp() * capped(amount, slope, score)).sum();
                let ratio = sum * 1e-4 / std::f64::consts::TAU.sqrt() / amount;
                assert!(
                    (0.99..1.0 + if slope.is_finite() { 1e-7 } else { 1e-3 }).contains(&ratio),
                    "{ratio} at {amount}, {slope}"
                );
            }
        }
    }

    #[test]
    fn a_normal_score_never_flatters_a_t_statistic() {
        for freedom in [1, 2, 5, 30, 1000] {
            for statistic in [-2.0, 0.01, 0.5, 2.0, 4.0, 30.0] {
                let exact = critical_score(spec_math::cephes64::stdtr(freedom, -statistic));
                let score = normal_score(statistic, freedom as f64);
                assert!(score <= exact && (statistic < 0.0 || score > 0.7 * exact), "{score} for {exact}");
            }
        }
    }
}
