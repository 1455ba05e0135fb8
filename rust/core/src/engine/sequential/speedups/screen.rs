//! Finds the cheapest rival under V_w without solving for every rival, by a valid bound.
//!
//! A full scan leaves each rival's variance under a reference design U. While ratio·V_w − U is positive definite,
//! which one elimination shows, no variance is more than `ratio` times that. Only the rivals that could then still
//! be the cheapest are solved for.

use crate::engine::sequential::Tracked;
use crate::linalg::simd::*;
use crate::linalg::{Factor, Rows, Vector};
use crate::question::Goal;

/// The ratio is raised by this factor when the test fails, and lowered slowly while it passes.
const RAISE: f64 = 1.12;
const RELAX: f64 = 0.995;
/// Covers the rounding in a bound.
const SAFETY: f64 = 1.0 + 1e-7;
/// Picking out a rival costs about this many times its share of a full scan.
const GATHER_COST: usize = 2;

#[derive(Clone, Debug)]
pub struct Screen {
    /// U and its variances, for weights that sum to 1. What is no rival has NaN, and so is never a suspect.
    reference: Factor,
    variances: Vector,
    leader: Option<usize>,
    ratio: f64,
    difference: Factor,
    direction: Vector,
    solved: Vector,
    /// The fewest rivals solved for in a round since the scan, and the sum of those beyond that.
    fewest: usize,
    waste: usize,
}

pub struct Round<'a> {
    pub answers: &'a Tracked,
    pub goal: &'a Goal,
    pub leader: usize,
    /// `goal.sign()` times the leader.
    pub centre: &'a Vector,
    /// The sum of the design's weights.
    pub total: f64,
}

impl Screen {
    /// `None` if a full scan costs little more than the test.
    pub fn new(arms: &Rows, answers: &Rows) -> Option<Self> {
        let pays = !arms.is_diagonal() && arms.dimension() > 8 && answers.len() >= 160.max(3 * arms.dimension());
        pays.then(|| Self {
            reference: Factor::new(arms),
            variances: Vector::default(),
            leader: None,
            ratio: RAISE,
            difference: Factor::new(arms),
            direction: Vector::zeros(arms.dimension()),
            solved: Vector::zeros(arms.dimension()),
            fewest: 0,
            waste: 0,
        })
    }

    /// Forgets the reference, because the answers have changed.
    pub fn reset(&mut self) {
        self.leader = None;
    }

    /// Writes upper bounds on the variances that are exact for every rival that could be the cheapest.
    /// `hint` is a rival that is likely to be cheap, and becomes the cheapest that was solved for.
    pub fn variances(&mut self, factor: &mut Factor, round: &Round, hint: &mut usize, out: &mut Vector) {
        let is_fresh = self.leader == Some(round.leader) && self.waste * GATHER_COST < out.len();
        if is_fresh && round.goal.is_rival(round.leader, *hint) && self.bound_growth(factor, round.total) {
            let solved = self.solve_suspects(factor, round, hint, out);
            self.fewest = self.fewest.min(solved);
            self.waste += if solved * GATHER_COST > out.len() { solved } else { solved - self.fewest };
            return;
        }
        factor.rough_norms(&round.answers.rows, round.centre, round.goal.slope(), out);
        self.reference.copy_design(factor, 1.0 / round.total);
        self.variances.resize(out.len());
        let &Round { goal, leader, total, .. } = round;
        vectorized!(simd => for (block, variances) in self.variances.blocks.iter_mut().enumerate() {
            let rivals = goal.rivals_in(simd, block, leader, out.len());
            variances.store(rivals.select(out.blocks[block].load(simd) * total, splat(simd, f64::NAN)));
        });
        (self.leader, self.fewest, self.waste, self.ratio) = (Some(round.leader), usize::MAX, 0, RAISE);
    }

    fn bound_growth(&mut self, factor: &Factor, total: f64) -> bool {
        self.ratio *= RELAX;
        (0..3).any(|attempt| {
            self.ratio *= if attempt > 0 { RAISE } else { 1.0 };
            self.difference.build_difference(self.ratio / total, factor, &self.reference);
            self.difference.is_definite()
        })
    }

    /// Returns how many there were.
    fn solve_suspects(&mut self, factor: &mut Factor, round: &Round, hint: &mut usize, out: &mut Vector) -> usize {
        let &Round { answers, goal, leader, centre, total } = round;
        let twice_cost = |rival: usize, variance: f64| {
            SAFETY * goal.twice_cost(answers.means[leader], answers.means[rival], variance)
        };
        goal.direction(&answers.rows, leader, *hint, &mut self.direction);
        let mut least = twice_cost(*hint, factor.solve(&self.direction, &mut self.solved)).min(f64::MAX);
        let (mut chosen, mut waiting, mut solved, mut block) = ([0; Factor::CHOSEN + LANES], 0, 0, 0);
        let growth = SAFETY * self.ratio / total;
        loop {
            let bounds = (&self.variances.blocks[..], growth, &mut out.blocks[..]);
            (block, waiting) = vectorized!(simd => list_suspects(simd, goal, (leader, &answers.means), bounds, least, (block, waiting), &mut chosen));
            if waiting == 0 {
                return solved;
            }
            let group = &chosen[waiting.saturating_sub(Factor::CHOSEN)..waiting];
            let exact = factor.chosen_norms(&answers.rows, group, centre, goal.slope());
            for (&rival, variance) in group.iter().zip(exact) {
                out[rival as usize] = variance;
                let cost = twice_cost(rival as usize, variance);
                (*hint, least) = std::hint::select_unpredictable(cost < least, (rival as usize, cost), (*hint, least));
            }
            (waiting, solved) = (waiting - group.len(), solved + group.len());
        }
    }
}

/// From `block` on, writes the bounds and lists the rivals that might cost `least` or less, until a group is full.
/// Returns the next block and the length of the list.
#[inline(always)]
fn list_suspects<S: Simd>(
    simd: S,
    goal: &Goal,
    (leader, means): (usize, &Vector),
    (references, growth, out): (&[Block], f64, &mut [Block]),
    least: f64,
    (mut block, mut len): (usize, usize),
    list: &mut [u32; Factor::CHOSEN + LANES],
) -> (usize, usize) {
    let (own, means, references) = (splat(simd, means[leader]), &means.blocks[..out.len()], &references[..out.len()]);
    while len < Factor::CHOSEN && block < out.len() {
        let bounds = references[block].load(simd) * growth;
        out[block].store(bounds);
        let margins = goal.margins(own, means[block].load(simd)).max(0.0);
        len += list_marked(block, (margins * margins).simd_le(bounds * least), &mut list[len..]);
        block += 1;
    }
    (block, len)
}
