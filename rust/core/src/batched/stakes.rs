//! Shares out the risk δ among the answers.
//!
//! A union bound would give each 1/(Z−1) at the start. Most of the capital is held back instead, and staked on
//! the answers that look good once the data begin to say which they are. A stake bets only on later batches.

use super::pool::Pool;
use super::record::Stakes;
use super::tune;
use crate::problem::Problem;

/// At most this many answers share a later stake.
const FAVOURITES: usize = 24;

#[derive(Clone, Debug)]
pub struct Reserve {
    /// The capital that has not been staked, out of 1.
    pub left: f64,
}

impl Reserve {
    /// The stakes for a batch of `size`, from earlier data alone. `last` spends all.
    pub fn stake(&mut self, problem: &Problem, pool: &Pool, size: u64, last: bool) -> Stakes {
        let (answers, size) = (problem.answers.len(), size as f64);
        let floor = tune(0, 0.8) * pool.least_margin(problem);
        let wrong_answers = (answers - 1).max(1) as f64;
        // Every answer gets something, so that any of them can win in the end.
        let mut everyone = self.spend_down_to(1.0 - tune(1, 0.1)) / wrong_answers;
        let Some(best) = pool.candidates.first() else {
            // The larger a blind batch is, the likelier it is to decide the matter.
            let largeness = size / (size + 300.0 * problem.dimension() as f64);
            everyone += self.spend_down_to(if last { 0.0 } else { 1.0 - 0.8 * largeness }) / wrong_answers;
            return Stakes { everyone, favourites: Vec::new(), floor };
        };
        let expected_glr = best.glr * (1.0 + size / pool.total as f64);
        let spent = self.spend_down_to(if last {
            0.0
        } else {
            1.0 / (1.0 + (expected_glr / tune(2, 1.5)).powf(tune(3, 2.0)))
        });
        if spent <= 1e-4 {
            self.left += spent;
            return Stakes { everyone, favourites: Vec::new(), floor };
        }
        // How plausible it is that each answer is the best, raised for those that are nearest to a certificate.
        let plausibility = |answer: usize| {
            let gap = pool.means[pool.greedy] - pool.means[answer];
            let lead =
                pool.candidates.iter().find(|it| it.answer == answer).map_or(0.0, |it| it.glr.min(50.0));
            (
                answer,
                (tune(4, 1.0) * lead
                    - tune(5, 0.5) * gap * gap / pool.gap_variances[answer].max(f64::MIN_POSITIVE))
                .exp(),
            )
        };
        let mut favourites: Vec<(usize, f64)> = (0..answers).map(plausibility).collect();
        favourites.sort_by(|left, right| right.1.total_cmp(&left.1));
        // At least one answer is right, and its stake is at no risk: so the smallest costs nothing to raise.
        if (2..=FAVOURITES).contains(&answers) {
            favourites[answers - 1].1 = favourites[answers - 2].1;
        }
        let at_risk: f64 =
            favourites.iter().take(FAVOURITES.min(wrong_answers as usize)).map(|it| it.1).sum();
        favourites.truncate(FAVOURITES);
        favourites.iter_mut().for_each(|favourite| favourite.1 *= spent / at_risk);
        Stakes { everyone, favourites, floor }
    }

    fn spend_down_to(&mut self, left: f64) -> f64 {
        let spent = (self.left - left).max(0.0);
        self.left -= spent;
        spent
    }
}
