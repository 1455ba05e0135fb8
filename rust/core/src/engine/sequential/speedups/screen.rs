//! Finds the cheapest rival under V_w without solving for every rival, by a valid bound.
//!
//! A full scan leaves each rival's variance under a reference design U, and a list of the cheapest. Later rounds solve
//! for that list alone. While ratio·V_w − U is positive definite, no other variance has grown more than `ratio` times,
//! which shows that no other rival is cheaper. The weights may prove the ratio at a glance; else one elimination does.

use crate::engine::sequential::Tracked;
use crate::engine::sequential::game::Weights;
use crate::linalg::simd::*;
use crate::linalg::{Factor, Rows, Vector, entrywise};
use crate::question::Goal;

/// The ratio that is tried is this share of the largest that would do, which leaves room for rounding.
const ROOM: f64 = 0.999;
/// Keeps the bounds finite when a cost is zero.
const LARGEST_RATIO: f64 = 1e6;
/// The list's length moves by `STEP` at each scan, so that between two scans it costs about `BALANCE` of them.
const STEP: f64 = 1.15;
const BALANCE: usize = 2;
/// A list that has cost this many scans is drawn again, since a shorter one may do.
const LONGEST: usize = 32;
/// A list of half the answers does not pay. Every round then scans, and shrinks the length by this factor.
const DECAY: f64 = 0.995;

#[derive(Clone, Debug)]
pub struct Screen {
    /// The leader of the last scan, if that left a list.
    leader: Option<usize>,
    /// Each rival's variance under U; zero for those on the list, so that they are never the cheapest.
    references: Vector,
    /// The last one that was found cheapest under them.
    far: usize,
    /// One over each arm's weight in U, and the sum of those weights.
    inverse_weights: Vector,
    total: f64,
    /// Whether the weights have proved every ratio since the scan.
    is_close: bool,
    /// U and room for ratio·V_w − U, if an elimination is cheap beside a scan.
    test: Option<(Factor, Factor)>,
    /// The list, in the order of the answers, so that ties go as in a scan.
    ids: Vec<u32>,
    rows: Rows,
    means: Vector,
    variances: Vector,
    /// The length of the next list, and how many rivals were solved for since the scan.
    length: f64,
    solved: usize,
    /// Room to rank the rivals.
    keys: Vec<u64>,
}

pub struct Round<'a> {
    pub answers: &'a Tracked,
    pub goal: &'a Goal,
    pub leader: usize,
    /// A rival that is likely to be the cheapest.
    pub hint: usize,
    /// `goal.sign()` times the leader.
    pub centre: &'a Vector,
    pub design: Weights<'a>,
    /// The factor's variances times this are upper bounds.
    pub rounding: f64,
}

impl Round<'_> {
    /// The cheapest rival and its cost, from the variances of all, which it writes.
    #[inline(always)]
    pub fn scan_in<C: Cpu>(&self, cpu: C, factor: &mut Factor, out: &mut Vector) -> (usize, f64) {
        factor.rough_norms_in(cpu, &self.answers.rows, self.centre, self.goal.slope(), out);
        if self.rounding > 1.0 {
            out.scale(self.rounding);
        }
        self.goal.cheapest_in(cpu, self.leader, self.hint, &self.answers.means, out)
    }
}

impl Screen {
    /// `None` if a full scan costs little more than the bounds.
    pub fn new(arms: &Rows, answers: &Rows) -> Option<Self> {
        let (dimension, count) = (arms.dimension(), answers.len());
        let pays = !arms.is_diagonal() && dimension > QUAD && count >= 2 * LANES;
        let test_pays = dimension > LANES && count >= 160.max(3 * dimension);
        pays.then(|| Self {
            leader: None,
            references: Vector::default(),
            far: 0,
            inverse_weights: Vector::zeros(arms.len()),
            total: 0.0,
            is_close: false,
            test: test_pays.then(|| (Factor::new(arms), Factor::new(arms))),
            ids: Vec::new(),
            rows: answers.subset(&[]),
            means: Vector::default(),
            variances: Vector::default(),
            length: 1.5 * (count as f64).sqrt(),
            solved: 0,
            keys: Vec::new(),
        })
    }

    /// Forgets the reference, because the answers have changed.
    pub fn reset(&mut self) {
        self.leader = None;
    }

    /// The cheapest rival and its cost. If the factor is rough, `out` gets upper bounds on all the variances.
    #[inline(always)]
    pub fn cheapest_in<C: Cpu>(
        &mut self,
        cpu: C,
        factor: &mut Factor,
        round: &Round,
        out: &mut Vector,
    ) -> (usize, f64) {
        let &Round { answers: Tracked { means, .. }, goal, leader, design, rounding, .. } = round;
        if self.leader == Some(leader) && self.solved < LONGEST * out.len() {
            let (rival, cost) = self.cheapest_listed(cpu, factor, round);
            let (far, far_cost) = goal.cheapest_in(cpu, leader, self.far, means, &self.references);
            let ratio = (ROOM * far_cost / cost).clamp(0.0, LARGEST_RATIO);
            (self.far, self.solved) = (far, self.solved + self.ids.len());
            self.is_close = self.is_close && self.growth(cpu, design) < ratio;
            if self.is_close || self.passes_test(factor, ratio, design.total) {
                if rounding > 1.0 {
                    self.write_bounds(ratio, rounding, out);
                }
                return (rival, cost / rounding);
            }
        }
        self.scan(factor, round, out)
    }

    /// The cheapest rival on the list, and its cost under the factor as it is.
    #[inline(always)]
    fn cheapest_listed<C: Cpu>(&mut self, cpu: C, factor: &mut Factor, round: &Round) -> (usize, f64) {
        let &Round { answers: Tracked { means, .. }, goal, leader, centre, .. } = round;
        self.means.iter_mut().zip(&self.ids).for_each(|(mean, &id)| *mean = means.at(id as usize));
        factor.rough_norms_in(cpu, &self.rows, centre, goal.slope(), &mut self.variances);
        let (own, mut least) = (splat(cpu, means.at(leader)), Least::new(cpu));
        for (block, (others, variances)) in self.means.blocks.iter().zip(&self.variances.blocks).enumerate() {
            let margins = goal.margins(own, others.load(cpu)).max_precise(0.0);
            least.offer(
                indexes(cpu, block),
                margins * margins / variances.load(cpu),
                within(cpu, block, self.ids.len()),
            );
        }
        let (slot, cost) = least.finish(cpu);
        (self.ids[slot] as usize, cost / 2.0)
    }

    /// The least ratio that holds arm by arm. The floor counts as a weight, since the whitened arms have Σ aaᵀ = I.
    #[inline(always)]
    fn growth<C: Cpu>(&self, cpu: C, design: Weights) -> f64 {
        let mut least = splat(cpu, f64::INFINITY);
        for (weights, inverses) in design.weights.blocks.iter().zip(&self.inverse_weights.blocks) {
            least = least.min((weights.load(cpu) + design.floor) * inverses.load(cpu));
        }
        1.0 / least.reduce_min()
    }

    /// Whether an elimination shows that `ratio` holds. One that does not even cover the change of scale is not tried.
    fn passes_test(&mut self, factor: &Factor, ratio: f64, total: f64) -> bool {
        let Some((reference, difference)) = &mut self.test else { return false };
        ratio * total > self.total && {
            difference.build_difference(ratio, factor, reference);
            difference.is_definite()
        }
    }

    fn write_bounds(&self, ratio: f64, rounding: f64, out: &mut Vector) {
        let references = &self.references;
        entrywise!(out, |_, reference = references| reference * (ratio * rounding));
        for (&id, variance) in self.ids.iter().zip(self.variances.iter()) {
            out[id as usize] = variance * rounding;
        }
    }

    #[inline(never)]
    fn scan(&mut self, factor: &mut Factor, round: &Round, out: &mut Vector) -> (usize, f64) {
        if self.leader == Some(round.leader) {
            self.length *= if self.solved < BALANCE * out.len() { STEP } else { 1.0 / STEP };
        }
        let (cheapest, half) = (vectorized!(simd => round.scan_in(simd, factor, out)), (out.len() / 2) as f64);
        if self.length < half {
            self.draw(factor, round, out);
        } else {
            (self.leader, self.length) = (None, DECAY * self.length.min(STEP * half));
        }
        cheapest
    }

    /// Makes the present design the reference, given all its variances.
    fn draw(&mut self, factor: &Factor, round: &Round, variances: &Vector) {
        let (&Round { answers, goal, leader, design, .. }, count) = (round, variances.len());
        if self.references.len() != count {
            self.make_room(count);
        }
        // Numbers that are not negative have the order of their bits.
        let key = |rival: usize| {
            let cost = goal.twice_cost(answers.means.at(leader), answers.means.at(rival), variances.at(rival));
            u64::from((cost as f32).to_bits()) << 32 | rival as u64
        };
        self.keys.clear();
        self.keys.extend(goal.rivals(leader, count).map(key));
        self.length = self.length.max(1.0);
        let length = (self.length as usize).next_multiple_of(factor.rows_at_once()).min(self.keys.len());
        self.keys.select_nth_unstable(length - 1);
        self.ids.clear();
        self.ids.extend(self.keys[..length].iter().map(|&key| key as u32));
        self.ids.sort_unstable();
        self.rows.become_subset(&answers.rows, &self.ids);
        self.means.resize(length);
        self.variances.resize(length);

        self.references.copy_from_slice(variances);
        self.ids.iter().for_each(|&id| self.references[id as usize] = 0.0);
        let weights = design.weights;
        entrywise!(self.inverse_weights, |_, weight = weights| (weight + design.floor).recip());
        if let Some((reference, _)) = &mut self.test {
            reference.copy_design(factor);
        }
        (self.leader, self.is_close, self.solved, self.total) = (Some(leader), true, 0, design.total);
    }

    /// For the longest list among so many answers, so that later rounds allocate nothing.
    fn make_room(&mut self, count: usize) {
        let longest = count.min(count / 2 + 2 * LANES);
        self.references.resize(count);
        self.keys.reserve(count);
        self.ids.reserve(longest);
        self.rows.reserve(longest);
        self.means.resize(longest);
        self.variances.resize(longest);
    }
}
