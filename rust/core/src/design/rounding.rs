//! From weights to whole numbers of measurements.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::linalg::{Factor, Rows, Vector};
use crate::model::Request;

/// An exchange must promise more than this share off a variance, which a second pull of an arm can never take.
const LEAST_CUT: f64 = 0.5;

/// Adds `size` pulls to `have`, each to the arm with the fewest pulls for its weight.
///
/// This is Huntington and Hill's apportionment, which makes Σ w²/n, a design's variance, least. Every arm of
/// positive weight gets one pull, the heaviest first, before any gets two. Some weight must be positive.
pub fn top_up(weights: &[f64], have: &[u64], size: u64) -> Vec<Request> {
    apportion(weights, have, size, |_, pulls| (pulls * (pulls + 1.0)).sqrt())
}

/// Gives out pulls in the order of `point(arm, pulls so far)` over the arm's weight. A point is within 1 above its pulls.
pub fn apportion(weights: &[f64], have: &[u64], size: u64, point: impl Fn(usize, f64) -> f64) -> Vec<Request> {
    let arms: Vec<usize> = (0..weights.len()).filter(|&arm| weights[arm] > 0.0).collect();
    let below = |level: f64, arm: usize| ((level * weights[arm]) as u64).saturating_sub(have[arm]);
    // Most of a large batch is placed at once, by bisecting for the level that nearly uses it up.
    let mut level = 0.0;
    if size > 4 * arms.len() as u64 {
        let held: u64 = arms.iter().map(|&arm| have[arm]).sum();
        let mut too_high = (held + size + arms.len() as u64) as f64 / weights.iter().sum::<f64>();
        while (too_high - level) * weights.iter().sum::<f64>() > arms.len() as f64 {
            let middle = (level + too_high) / 2.0;
            if arms.iter().map(|&arm| below(middle, arm)).sum::<u64>() <= size {
                level = middle
            } else {
                too_high = middle
            }
        }
    }
    let mut batch: Vec<Request> = arms.iter().map(|&arm| (arm, below(level, arm))).collect();
    // The bits of numbers that are not negative sort as the numbers do.
    let priority = |slot: usize, (arm, added): Request| {
        let pulls = (have[arm] + added) as f64;
        (Reverse((point(arm, pulls) / weights[arm]).to_bits()), weights[arm].to_bits(), Reverse(slot))
    };
    let mut queue: BinaryHeap<_> = batch.iter().enumerate().map(|(slot, &request)| priority(slot, request)).collect();
    for _ in batch.iter().map(|request| request.1).sum()..size {
        let mut top = queue.peek_mut().expect("some weight is positive");
        let slot = top.2.0;
        batch[slot].1 += 1;
        *top = priority(slot, batch[slot]);
    }
    batch.retain(|request| request.1 > 0);
    batch
}

/// Moves a pull from the most pulled arm to an offered one, if that does much for the variance of `direction`.
/// The arms that rounding keeps may be nearly dependent, and each batch of the plan would then be wasted.
pub fn exchange_one(arms: &Rows, is_offered: &[bool], direction: &Vector, counts: &mut [u64]) {
    let mut per_arm = Vector::from_fn(counts.len(), |arm| counts[arm] as f64);
    // With the ridge, an arm outside the batch's span cuts next to nothing.
    let (factor, donor) = (Factor::of(arms, &per_arm, 1e-9), per_arm.argmax());
    let mut solved = Vector::zeros(arms.dimension());
    factor.norms(arms, &solved, 1.0, &mut per_arm);
    let (variance, influences) = (factor.solve(direction, &mut solved), arms.projected(&solved));
    let cuts = Vector::from_fn(counts.len(), |arm| {
        f64::from(is_offered[arm]) * influences[arm].powi(2) / (1.0 + per_arm[arm])
    });
    if counts[donor] > 1 && cuts.largest() > LEAST_CUT * variance {
        counts[donor] -= 1;
        counts[cuts.argmax()] += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_weights_get_one_pull_and_zero_weights_none() {
        assert_eq!(top_up(&[0.98, 0.0, 0.02], &[0; 3], 5), [(0, 4), (2, 1)]);
        assert_eq!(top_up(&[0.2, 0.5, 0.3], &[0; 3], 2), [(1, 1), (2, 1)]);
    }

    #[test]
    fn a_batch_of_near_twins_gets_another_arm() {
        let table = [[1.0, 0.0], [1.0, 0.001], [0.0, 1.0], [0.0, 2.0]];
        let arms = Rows::from_fn(4, 2, |arm, row| row.copy_from_slice(&table[arm]));
        let exchanged = |mut counts: [u64; 4], direction: [f64; 2]| {
            exchange_one(&arms, &[true, true, true, false], &Vector::from_slice(&direction), &mut counts);
            counts
        };
        assert_eq!(exchanged([5, 4, 0, 0], [1.0, 0.05]), [4, 4, 1, 0]);
        assert_eq!(exchanged([8, 0, 1, 0], [1.0, 0.05]), [8, 0, 1, 0]);
        assert_eq!(exchanged([9, 0, 0, 0], [1.0, 0.0]), [9, 0, 0, 0]);
    }

    #[test]
    fn one_large_step_equals_many_small_ones() {
        let (weights, start) = ([0.31, 0.07, 0.0, 0.62], [40, 0, 9, 3]);
        let (mut stepped, mut jumped) = (start, start);
        for _ in 0..1000 {
            stepped[top_up(&weights, &stepped, 1)[0].0] += 1;
        }
        top_up(&weights, &start, 1000).into_iter().for_each(|(arm, count)| jumped[arm] += count);
        assert_eq!(stepped, jumped);
    }
}
