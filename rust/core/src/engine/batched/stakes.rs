//! Shares out the risk δ among the answers.
//!
//! A union bound would give each answer 1/(Z−1) at the start. Most of the capital is held back instead, and staked
//! on the answers that look good once the data begin to say which they are. A stake bets only on later batches.
//! Only the comparisons with the true best answer are at risk, so each rival has a whole capital of 1 to share.
//! The constants here affect the samples and never the guarantee; they were chosen on a mix of problems.

use super::pool::Pool;
use crate::evidence::betting::wealth::Focus;
use crate::question::Problem;
use crate::ranking::keep_highest;

/// The capital that is shared equally before the first batch.
const FIRST_SHARE: f64 = 0.05;
/// Half the capital is staked by the time the best GLR reaches this. Waiting would lose that many nats of evidence.
const HALFWAY_GLR: f64 = 0.5;
/// At most this many answers share a later stake.
const FAVOURITES: usize = 24;

/// What is deposited on each comparison just before a batch.
#[derive(Clone, Debug, Default)]
pub struct Stakes {
    everyone: f64,
    /// Shared among the favourites other than the rival, in proportion to their weights.
    shared: f64,
    favourites: Vec<(usize, f64)>,
    pub focus: Focus,
}

impl Stakes {
    pub fn of(&self, answer: usize, rival: usize) -> f64 {
        let Some(&(_, weight)) = self.favourites.iter().find(|favourite| favourite.0 == answer) else {
            return self.everyone;
        };
        let sharers: f64 =
            self.favourites.iter().filter(|favourite| favourite.0 != rival).map(|favourite| favourite.1).sum();
        self.everyone + self.shared * weight / sharers.max(weight)
    }
}

#[derive(Clone, Debug)]
pub struct Reserve {
    /// The capital that has not been staked, out of 1.
    pub left: f64,
    /// The measurements that were bet on. The pool may also hold data that are no evidence.
    pub played: u64,
}

impl Reserve {
    /// The stakes for a batch of `size`, from earlier data alone. `last` spends all.
    pub fn stake(&mut self, problem: &Problem, pool: &Pool, size: u64, last: bool) -> Stakes {
        let played = self.played.max(1) as f64;
        self.played += size;
        let (size, wrong_answers) = (size as f64, (problem.answers.len() - 1).max(1) as f64);
        let floor = pool.least_margin();
        // Every answer gets something, so that any of them can win in the end.
        let mut everyone = self.spend_down_to(1.0 - FIRST_SHARE) / wrong_answers;
        let Some(best) = pool.candidates.first() else {
            // The larger a blind batch is, the likelier it is to decide the matter.
            let largeness = size / (size + 300.0 * problem.dimension() as f64);
            everyone += self.spend_down_to(if last { 0.0 } else { 1.0 - 0.8 * largeness }) / wrong_answers;
            return Stakes { everyone, focus: Focus { floor, ..Focus::default() }, ..Stakes::default() };
        };
        let error = (best.variances[best.rival] * (pool.total as f64 / played)).sqrt();
        let focus = Focus { floor, knee: (1.8 * error).max(1.5 * floor) };
        let growth = 1.0 + size / pool.total as f64;
        let due = 1.0 / (1.0 + (best.glr * growth / HALFWAY_GLR).powi(3));
        // The more that hangs on one batch, the less the stakes should trust what came before it.
        let caution = if growth > 2.0 || last { 1.0 - 1.0 / growth } else { 0.0 };
        // A GLR that is high by chance must not take everything at once.
        let shared = self.spend_down_to(if last { 0.0 } else { due.max(self.left / (1.0 + size / played).powi(3)) });
        let favourites = if shared > 1e-4 { favourites(pool, floor, 1.5 - 1.2 * caution) } else { Vec::new() };
        let spread = 0.2 * caution * shared;
        Stakes { everyone: everyone + spread / wrong_answers, shared: shared - spread, favourites, focus }
    }

    fn spend_down_to(&mut self, left: f64) -> f64 {
        let spent = (self.left - left).max(0.0);
        self.left -= spent;
        spent
    }
}

/// Weighs each answer by how plausible it is as the best, and more if it is near to a certificate.
fn favourites(pool: &Pool, least_margin: f64, sharpness: f64) -> Vec<(usize, f64)> {
    let weight = |answer: usize| {
        let gap = ((pool.means[pool.greedy] - pool.means[answer]).abs() - 0.75 * least_margin).max(0.0);
        let lead = pool.candidates.iter().find(|it| it.answer == answer).map_or(0.0, |it| it.glr.min(50.0));
        let doubt = gap * gap / pool.gap_variances[answer].max(f64::MIN_POSITIVE);
        (answer, (0.5 * lead - (sharpness * doubt).min(50.0)).exp())
    };
    let mut favourites: Vec<(usize, f64)> = (0..pool.means.len()).map(weight).collect();
    keep_highest(&mut favourites, FAVOURITES);
    favourites.shrink_to_fit();
    favourites
}
