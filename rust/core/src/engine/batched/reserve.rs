//! Shares out the risk δ among the answers.
//!
//! A union bound would give each answer 1/(Z−1) at the start. Most of the capital is held back instead, and staked
//! on the answers that look good once the data begin to say which they are. A stake bets only on later batches.
//! Only the comparisons with the true best answer are at risk, so each rival has a whole capital to share.

use super::pool::Pool;
use super::tuning::Tuning;
use crate::evidence::betting::{Direction, Focus, Stakes};
use crate::question::Problem;
use crate::ranking::keep_highest;

/// At most this many answers share a later stake.
const FAVOURITES: usize = 24;

#[derive(Clone, Debug)]
pub struct Reserve {
    /// The capital that has not been staked, out of 1.
    pub left: f64,
    /// The measurements that were bet on. The pool may also hold data that are no evidence.
    pub played: u64,
    tuning: Tuning,
}

impl Reserve {
    pub fn new(tuning: Tuning) -> Self {
        Self { left: 1.0, played: 0, tuning }
    }

    /// The stakes for a batch of `size`, from earlier data alone. `last` spends all.
    /// A batch that `is_scouting` was not made for these bets, and gets only the first.
    pub fn stake(&mut self, problem: &Problem, pool: &Pool, size: u64, last: bool, is_scouting: bool) -> Stakes {
        let (played, tuning, capital) = (self.played.max(1) as f64, self.tuning, problem.question.capital());
        self.played += size;
        let (size, wrong_answers) = (size as f64, capital / problem.equal_stake());
        let blank =
            Stakes { answers: problem.answers.len(), sharers: wrong_answers.round() as usize, ..Stakes::default() };
        let floor = pool.least_margin();
        // Every answer gets something, so that any of them can win in the end.
        let mut everyone = self.spend_down_to(
            1.0 - if problem.question.is_best() { tuning.first_share } else { tuning.first_share_of_sets },
        ) / wrong_answers;
        let Some(best) = pool.candidates.first().filter(|_| last || !is_scouting) else {
            // The larger a blind batch is, the likelier it is to decide the matter.
            let largeness = f64::from(!is_scouting) * size / (size + tuning.blind_size * problem.dimension() as f64);
            everyone +=
                self.spend_down_to(if last { 0.0 } else { 1.0 - tuning.blind_share * largeness }) / wrong_answers;
            return Stakes { everyone: capital * everyone, focus: Focus { floor, ..Focus::default() }, ..blank };
        };
        let error = pool.error(problem, best.hardest, &mut Direction::default()) * (pool.total as f64 / played).sqrt();
        let focus = Focus { floor, knee: (tuning.knee_errors * error).max(tuning.knee_floors * floor) };
        let growth = 1.0 + size / pool.total as f64;
        let due = 1.0 / (1.0 + (best.glr * growth / tuning.halfway_glr).powi(3));
        // The more that hangs on one batch, the less the stakes should trust what came before it.
        let caution = if growth > 2.0 || last { 1.0 - 1.0 / growth } else { 0.0 };
        // A GLR that is high by chance must not take everything at once.
        let shared = self.spend_down_to(if last { 0.0 } else { due.max(self.left / (1.0 + size / played).powi(3)) });
        let sharpness = tuning.sharpness - (tuning.sharpness - tuning.wary_sharpness) * caution;
        let favourites = if shared > 1e-4 { favourites(problem, pool, &tuning, sharpness) } else { Vec::new() };
        let spread = tuning.wary_share * caution * shared;
        let (everyone, shared) = (capital * (everyone + spread / wrong_answers), capital * (shared - spread));
        Stakes { everyone, shared, favourites, focus, ..blank }
    }

    fn spend_down_to(&mut self, left: f64) -> f64 {
        let spent = (self.left - left).max(0.0);
        self.left -= spent;
        spent
    }
}

/// Weighs each answer by how plausible it is as the best, and more if it is near to a certificate.
fn favourites(problem: &Problem, pool: &Pool, tuning: &Tuning, sharpness: f64) -> Vec<(usize, f64)> {
    if !problem.question.is_best() {
        return dearest(problem, pool);
    }
    let weight = |answer: usize| {
        let gap =
            ((pool.means[pool.greedy] - pool.means[answer]).abs() - tuning.free_gap * pool.least_margin()).max(0.0);
        let lead = pool.candidates.iter().find(|it| it.answer == answer).map_or(0.0, |it| it.glr.min(50.0));
        let doubt = gap * gap / pool.gap_variances[answer].max(f64::MIN_POSITIVE);
        (answer, (tuning.lead_bonus * lead - (sharpness * doubt).min(50.0)).exp())
    };
    let mut favourites: Vec<(usize, f64)> = problem.contenders().map(weight).collect();
    keep_highest(&mut favourites, FAVOURITES);
    favourites.shrink_to_fit();
    favourites
}

/// Weighs each answer that a candidate's comparisons judge by what the hardest of them seems to cost.
fn dearest(problem: &Problem, pool: &Pool) -> Vec<(usize, f64)> {
    let (mut costs, mut direction) = (std::collections::BTreeMap::<usize, f64>::new(), Direction::default());
    for pair in pool.candidates.iter().flat_map(|it| problem.doubtful_comparisons(&it.claim)) {
        let cost = (pool.margin(pair).max(0.0) + pool.error(problem, pair, &mut direction)).powi(-2);
        costs.entry(pair.sides().0).and_modify(|most| *most = most.max(cost)).or_insert(cost);
    }
    let mut dearest: Vec<(usize, f64)> = costs.into_iter().filter(|it| it.1.is_normal()).collect();
    keep_highest(&mut dearest, FAVOURITES);
    dearest
}
