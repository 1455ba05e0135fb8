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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// It was not made for these bets, and gets only the first.
    Scouting,
    /// A fixed design that comes before any other evidence, and may be all that there is.
    Table,
    Last,
}

/// A budget that seems too small for a stop.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    /// The samples left, this batch included.
    pub room: f64,
    /// The margin of the hardest comparison that they can certify.
    pub margin: f64,
}

/// The batch that is staked on.
#[derive(Clone, Copy, Debug)]
pub struct Occasion {
    pub size: u64,
    pub kind: Kind,
    pub horizon: Option<Horizon>,
}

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

    /// The stakes for a batch, from earlier data alone.
    pub fn stake(&mut self, problem: &Problem, pool: &Pool, Occasion { size, kind, horizon }: Occasion) -> Stakes {
        let (played, tuning, capital) = (self.played.max(1) as f64, self.tuning, problem.question.capital());
        self.played += size;
        let (size, wrong_answers) = (size as f64, capital / problem.equal_stake());
        let blank =
            Stakes { answers: problem.answers.len(), sharers: wrong_answers.round() as usize, ..Stakes::default() };
        let (last, is_scouting) = (kind == Kind::Last, kind == Kind::Scouting);
        let (reach, share_of_room) = horizon.map_or((0.0, 0.0), |it| (it.margin, size / it.room.max(size)));
        let (floor, knee) = (pool.least_margin().max(tuning.reach_floor * reach), tuning.reach_knee * reach);
        let (dash, last_left) = (if last || kind == Kind::Table { tuning.dash } else { 0.0 }, 1.0 - tuning.last_share);
        // Every answer gets something, so that any of them can win in the end.
        let first_share = if problem.question.is_best() { tuning.first_share } else { tuning.first_share_of_sets };
        let mut everyone = self.spend_down_to(1.0 - first_share) / wrong_answers;
        let Some(best) = pool.candidates.first().filter(|_| !is_scouting && kind != Kind::Table) else {
            // The larger a blind batch is, the likelier it is to decide the matter.
            let largeness = |half_size: f64| size / (size + half_size * problem.dimension() as f64);
            let share = match kind {
                Kind::Last => tuning.last_share,
                Kind::Table => tuning.last_share * largeness(tuning.table_size),
                Kind::Scouting => 0.0,
                Kind::Ordinary => {
                    (tuning.blind_share * largeness(tuning.blind_size)).max(tuning.horizon_share * share_of_room.sqrt())
                }
            };
            everyone += self.spend_down_to(1.0 - share) / wrong_answers;
            let focus = Focus {
                floor,
                knee: if reach > floor / 2.0 && share_of_room > 0.05 { knee.max(2.0 * floor) } else { f64::MAX },
            };
            return Stakes { everyone: capital * everyone, focus, dash, ..blank };
        };
        let error = pool.error(problem, best.hardest, &mut Direction::default());
        let usual_knee = tuning.knee_errors * error * (pool.total as f64 / played).sqrt();
        let focus = Focus { floor, knee: usual_knee.max(tuning.knee_floors * pool.least_margin()).max(knee) };
        let glr = best.glr.max((reach / error).powi(2) / 2.0);
        let growth = 1.0 + size / pool.total as f64;
        let due = 1.0 / (1.0 + (glr * growth / tuning.halfway_glr).powi(3));
        // The more that hangs on one batch, the less the stakes should trust what came before it.
        let caution = if growth > 2.0 || last { 1.0 - 1.0 / growth } else { 0.0 };
        // A GLR that is high by chance must not take everything at once.
        let shared = self.spend_down_to(if last {
            last_left * self.left
        } else {
            due.max(self.left / (1.0 + size / played).powi(3))
        });
        let sharpness = tuning.sharpness - (tuning.sharpness - tuning.wary_sharpness) * caution;
        let favourites = if shared > 1e-4 { favourites(problem, pool, &tuning, sharpness) } else { Vec::new() };
        let spread = tuning.wary_share * caution * shared;
        let (everyone, shared) = (capital * (everyone + spread / wrong_answers), capital * (shared - spread));
        Stakes { everyone, shared, favourites, focus, dash, ..blank }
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
