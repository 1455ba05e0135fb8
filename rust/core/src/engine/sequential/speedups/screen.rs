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
/// Keeps the test finite when a cost is zero.
const LARGEST_RATIO: f64 = 1e6;
/// The list's length moves by `STEP` at each scan, so that between two scans it costs about `BALANCE` of them.
const STEP: f64 = 1.15;
const BALANCE: usize = 2;
/// A list that has cost this many scans is drawn again, since a shorter one may do.
const LONGEST: usize = 32;
/// A list of half the answers does not pay. Every round then scans, and shrinks the length by this factor.
const DECAY: f64 = 0.995;

/// The cheapest rival and its cost; under a rough design, the one whose bound is.
type Cheapest = (usize, f64);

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
    /// If the list does for this round, no rival off it costs less than this.
    beyond: Option<f64>,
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
    /// From the variances of all the rivals, which it writes.
    #[inline(always)]
    pub fn scan_in<C: Cpu>(&self, cpu: C, factor: &mut Factor, out: &mut Vector) -> Cheapest {
        factor.rough_norms_in(cpu, &self.answers.rows, self.centre, self.goal.slope(), out);
        if self.rounding > 1.0 {
            out.scale(self.rounding);
        }
        self.goal.cheapest_in(cpu, self.leader, self.hint, &self.answers.means, out)
    }

    /// The same, once the true variance of a rival is known. It is below its bound, so another may now look cheaper.
    pub fn lower(&self, (rival, variance): (usize, f64), out: &mut Vector) -> Cheapest {
        out[rival] = variance.min(out[rival]);
        vectorized!(simd => self.goal.cheapest_in(simd, self.leader, rival, &self.answers.means, out))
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
            beyond: None,
            length: (1.5 * (count as f64).sqrt()).min(64.0),
            solved: 0,
            keys: Vec::new(),
        })
    }

    /// Forgets the reference, because the answers have changed.
    pub fn reset(&mut self) {
        self.leader = None;
    }

    /// [`Round::scan_in`], but `out` is only written if the list does not do.
    #[inline(always)]
    pub fn cheapest_in<C: Cpu>(&mut self, cpu: C, factor: &mut Factor, round: &Round, out: &mut Vector) -> Cheapest {
        let &Round { answers: Tracked { means, .. }, goal, leader, centre, design, rounding, .. } = round;
        if self.leader == Some(leader) && self.solved < LONGEST * out.len() {
            self.means.iter_mut().zip(&self.ids).for_each(|(mean, &id)| *mean = means.at(id as usize));
            factor.rough_norms_in(cpu, &self.rows, centre, goal.slope(), &mut self.variances);
            let (rival, cost) = self.cheapest_listed(cpu, round);
            let (far, far_cost) = goal.cheapest_in(cpu, leader, self.far, means, &self.references);
            // A true cost is above its bound by about the rounding, and must still be below all that are off the list.
            let beyond = cost * (rounding / ROOM);
            let ratio = (far_cost / (beyond * rounding)).clamp(0.0, LARGEST_RATIO);
            (self.far, self.solved) = (far, self.solved + self.ids.len());
            self.is_close = self.is_close && self.growth(cpu, design) < ratio;
            if self.is_close || self.passes_test(factor, ratio, design.total) {
                self.beyond = Some(beyond);
                return (rival, cost);
            }
        }
        self.scan(factor, round, out)
    }

    /// [`Round::lower`], after [`Self::cheapest_in`].
    pub fn lower(&mut self, factor: &mut Factor, round: &Round, known: (usize, f64), out: &mut Vector) -> Cheapest {
        if let (Some(beyond), Ok(slot)) = (self.beyond, self.ids.binary_search(&(known.0 as u32))) {
            self.variances[slot] = self.variances[slot].min(known.1 / round.rounding);
            let (rival, cost) = vectorized!(simd => self.cheapest_listed(simd, round));
            if cost <= beyond {
                return (rival, cost);
            }
            self.scan(factor, round, out);
        }
        round.lower(known, out)
    }

    #[inline(always)]
    fn cheapest_listed<C: Cpu>(&self, cpu: C, round: &Round) -> Cheapest {
        let (own, mut least) = (splat(cpu, round.answers.means.at(round.leader)), Least::new(cpu));
        for (block, (others, variances)) in self.means.blocks.iter().zip(&self.variances.blocks).enumerate() {
            let margins = round.goal.margins(own, others.load(cpu)).max_precise(0.0);
            let real = within(cpu, block, self.ids.len());
            least.offer(indexes(cpu, block), margins * margins / variances.load(cpu), real);
        }
        let (slot, cost) = least.finish(cpu);
        (self.ids[slot] as usize, cost * (0.5 / round.rounding))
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

    #[inline(never)]
    fn scan(&mut self, factor: &mut Factor, round: &Round, out: &mut Vector) -> Cheapest {
        self.beyond = None;
        if self.solved >= BALANCE * out.len() {
            self.length /= STEP;
        } else if self.solved > 0 {
            // A list that a new leader or shortlist has ended was long enough.
            self.length *= if self.leader == Some(round.leader) { STEP } else { 1.0 / STEP.sqrt() };
        }
        self.solved = 0;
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
        (self.leader, self.is_close, self.total) = (Some(leader), true, design.total);
    }

    /// For any usual list among so many answers, so that later rounds allocate nothing.
    fn make_room(&mut self, count: usize) {
        let longest = (count / 2).min(8 * count.isqrt()) + 2 * LANES;
        self.references.resize(count);
        self.keys.reserve(count);
        self.ids.reserve(longest);
        self.rows.reserve(longest);
        self.means.resize(longest);
        self.variances.resize(longest);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;

    use super::*;
    use crate::question::Optimality;
    use crate::random::{Stream, stream};

    #[test]
    fn a_variance_far_below_its_bound_finds_the_rival_that_a_scan_would() {
        let (random, count, dimension) = (&mut stream(5, Stream::Algorithm), 60, 6);
        let rows = Arc::new(Rows::from_fn(count, dimension, |_, row| row.fill_with(|| random.random_range(-0.2..0.2))));
        let (zeros, means) = (Vector::zeros(count), Vector::from_fn(count, |_| random.random_range(0.0..1.0)));
        let answers = &Tracked { rows: Arc::clone(&rows), means, norms: zeros.clone(), moved: zeros.clone() };
        let (goal, leader) = (&Goal::new(Optimality::Additive, false, 0.5), answers.means.argmax());
        let (mut screen, mut weights) = (Screen::new(&rows, &rows).unwrap(), Vector::filled(count, 1.0));
        let (centre, mut scanned, mut screened, mut scans) = (&rows.row(leader), zeros.clone(), zeros, 0);
        for step in 0..200 {
            weights.iter_mut().for_each(|weight| *weight *= random.random_range(0.97..1.03));
            let design = Weights { weights: &weights, total: weights.sum(), floor: 1e-9 };
            let round = Round { answers, goal, leader, hint: 0, centre, design, rounding: 1.01 };
            let factor = &mut Factor::of(&rows, &weights, design.floor);
            let (rival, _) = vectorized!(simd => round.scan_in(simd, factor, &mut scanned));
            assert_eq!(vectorized!(simd => screen.cheapest_in(simd, factor, &round, &mut screened)).0, rival);
            let was_listed = screen.beyond.is_some();
            let known = (rival, scanned[rival] / if step % 10 == 9 { 100.0 } else { 1.01 });
            let (found, expected) =
                (screen.lower(factor, &round, known, &mut screened), round.lower(known, &mut scanned));
            assert!(found.0 == expected.0 && (found.1 / expected.1 - 1.0).abs() < 1e-12, "at {step}");
            scans += usize::from(was_listed && screen.beyond.is_none());
        }
        assert!((5..=20).contains(&scans), "{scans} of the 20 large falls led to a scan");
    }
}
