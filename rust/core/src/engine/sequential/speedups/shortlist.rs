//! With very many answers, a round looks only at those with the best estimated means.
//!
//! Every answer left out lies within a known radius of a centre, and had a mean below a known cut when the list
//! was drawn. That bounds its margin now, and the variance of its direction, and so its cost. Each decision is
//! checked against that bound, and made again on a new list if the bound does not settle it.

use std::sync::Arc;

use crate::linalg::{Factor, Rows, Vector};
use crate::memory::remembers;
use crate::question::Goal;

/// With fewer answers, or fewer of them for each arm, a list saves too little.
const LEAST_ANSWERS: usize = 4096;
const ANSWERS_PER_ARM: usize = 8;
const LEAST_SIZE: usize = 256;
/// Drawing a list costs about this many passes over all the answers.
const DRAW_COST: f64 = 3.0;
/// Covers the rounding in a bound.
const SAFETY: f64 = 1e-9;

/// An answer as the problem numbers it. In a sequential engine a bare `usize` is its slot on the shortlist, which
/// [`Estimator::id`](crate::engine::sequential::Estimator::id) turns into this. Without a shortlist the two agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(pub usize);

remembers!(Id: 0);

#[derive(Clone, Debug)]
pub struct Shortlist {
    all: Arc<Rows>,
    /// 1 to maximise, −1 to minimise.
    sign: f64,
    centre: Vector,
    radius: f64,
    /// The answers on the list, in rising order; empty while all are on it.
    pub ids: Vec<u32>,
    size: usize,
    /// μ̂ and t when the list was drawn.
    parameter: Vector,
    drawn_at: u64,
    /// No answer left out had a signed mean above this.
    cut: f64,
    /// A lower bound on the least eigenvalue of V_N, which only rises.
    pub eigenvalue: f64,
}

/// Bounds on the comparisons of a leader with the answers left out.
#[derive(Clone, Copy, Debug)]
pub struct Outsiders {
    /// The highest signed mean.
    pub top: f64,
    pub least_margin: f64,
    /// Each y is a part common to them all, of this norm under V⁻¹, plus one of at most `radius` in length.
    pub common_norm: f64,
    pub radius: f64,
}

impl Outsiders {
    /// They all cost more than `cost` if the eigenvalues of V are above this.
    pub fn eigenvalue_to_beat(&self, cost: f64) -> f64 {
        let room = self.least_margin / (2.0 * cost).sqrt() - self.common_norm;
        if room > 0.0 { (self.radius / room).powi(2) } else { f64::INFINITY }
    }
}

impl Shortlist {
    pub fn new(arms: &Rows, answers: &Arc<Rows>, goal: &Goal) -> Option<Self> {
        if answers.len() < LEAST_ANSWERS.max(ANSWERS_PER_ARM * arms.len()) || goal.has_void_rivals() {
            return None;
        }
        let (mut centre, mut distances) = (Vector::zeros(answers.dimension()), Vector::zeros(answers.len()));
        answers.weighted_sum(&Vector::uniform(answers.len()), &mut centre);
        Factor::of(arms, &Vector::zeros(arms.len()), 1.0).norms(answers, &centre, 1.0, &mut distances);
        Some(Self {
            all: Arc::clone(answers),
            sign: goal.sign(),
            parameter: centre.clone(),
            centre,
            radius: distances.largest().sqrt() * (1.0 + SAFETY),
            ids: Vec::new(),
            size: answers.len() / 32,
            drawn_at: 0,
            cut: 0.0,
            eigenvalue: 0.0,
        })
    }

    /// A list that holds every answer is never found wanting, so it is drawn again after a while.
    pub fn is_stale(&self, samples: u64) -> bool {
        samples > self.drawn_at + 20 + self.drawn_at / 8
    }

    /// Draws the list anew, with `keep` on it. Its size balances the cost of the rounds against that of drawing.
    pub fn draw(&mut self, parameter: &Vector, samples: u64, Id(keep): Id) -> Arc<Rows> {
        let (answers, rounds) = (self.all.len(), samples.saturating_sub(self.drawn_at) as f64);
        let upkeep = rounds * self.size as f64 / (DRAW_COST * answers as f64);
        let change = if rounds == 0.0 { 2.0 } else { upkeep.powf(-0.25).clamp(0.6, 1.5) };
        self.size = ((self.size as f64 * change) as usize).clamp(LEAST_SIZE, answers);
        self.drawn_at = samples;
        self.ids.clear();
        if 2 * self.size > answers {
            return Arc::clone(&self.all);
        }
        self.parameter.copy_from_slice(parameter);
        self.parameter.scale(self.sign);
        let mut means = self.all.projected(&self.parameter);
        // A sample's quantile is as good a cut as the exact one.
        let stride = (self.size / 64).max(1) | 1;
        let mut sample: Vec<f64> = means.iter().step_by(stride).copied().collect();
        self.cut = *sample.select_nth_unstable_by(self.size / stride, |left, right| right.total_cmp(left)).1;
        means[keep] = f64::INFINITY;
        means.list_at_least(self.cut, &mut self.ids);
        Arc::new(self.all.subset(&self.ids))
    }

    /// `None` when no answer is left out. `row` is scratch, and `variance` the squared norm under V⁻¹.
    pub fn outsiders(
        &self,
        goal: &Goal,
        leader: usize,
        own_mean: f64,
        parameter: &Vector,
        row: &mut Vector,
        variance: impl FnOnce(&Vector) -> f64,
    ) -> Option<Outsiders> {
        let leader = *self.ids.get(leader)? as usize;
        row.copy_from_slice(parameter);
        row.scale(self.sign);
        row.add_scaled(-1.0, &self.parameter);
        let drift = row.dot(&self.centre) + self.radius * row.dot(row).sqrt();
        let top = self.cut + drift + SAFETY * (self.cut.abs() + drift.abs());
        self.all.copy_row(leader, goal.sign(), row);
        row.add_scaled(-goal.slope(), &self.centre);
        let (common_norm, radius) = (variance(row).max(0.0).sqrt() * (1.0 + SAFETY), goal.slope().abs() * self.radius);
        Some(Outsiders { top, least_margin: goal.margin(own_mean, self.sign * top), common_norm, radius })
    }
}
