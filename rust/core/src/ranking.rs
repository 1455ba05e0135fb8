//! The few best of many.

/// Keeps the `count` rows with the highest scores, in order; ties go to the lower number.
pub fn keep_highest(scores: &mut Vec<(usize, f64)>, count: usize) {
    let order = |left: &(usize, f64), right: &(usize, f64)| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0));
    if scores.len() > count {
        scores.select_nth_unstable_by(count, order);
        scores.truncate(count);
    }
    scores.sort_unstable_by(order);
}
