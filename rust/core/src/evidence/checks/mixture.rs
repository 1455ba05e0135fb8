//! What the tests of the model and of the noise share.

/// The chance that each of the two tests ever rejects a true model.
pub const FALSE_ALARM: f64 = 0.003;

pub fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if most.is_finite() { most + terms.map(|term| (term - most).exp()).sum::<f64>().ln() } else { most }
}

/// Ratios of variances above 1, with the logarithms of prior weights that sum to 1.
pub fn variance_ratios() -> impl Iterator<Item = (f64, f64)> + Clone {
    let weight = |power: i32| 1.0 / (4.0 + f64::from(power * power));
    let total: f64 = (-12..=8).map(weight).sum();
    (-12..=8).map(move |power| (1.0 + 2.0_f64.powi(power + 1), (weight(power) / total).ln()))
}

/// The minimum over the positive numbers of a convex function; `high` is a guess at a point beyond it.
pub fn least_of_convex(function: impl Fn(f64) -> f64, mut high: f64) -> f64 {
    while function(high) < function(high / 2.0) && high < 1e250 {
        high *= 4.0;
    }
    let mut low = 0.0;
    for _ in 0..80 {
        let (left, right) = (low + 0.45 * (high - low), low + 0.55 * (high - low));
        if function(left) < function(right) { high = right } else { low = left }
    }
    function(high)
}
