//! Least squares kept up to date by rank-one steps, and solved afresh now and then.

use std::sync::Arc;

use super::speedups::{Outsiders, PreparedStep, Shortlist};
use super::{Change, Id, Version};
use crate::evidence::threshold::Measured;
use crate::linalg::simd::*;
use crate::linalg::{Factor, Rows, Symmetric, Vector};
use crate::memory::remembers;
use crate::model::{Geometry, Sample, Tally};
use crate::question::Goal;

/// A fresh solve comes when the samples have grown this many times, or after this many steps.
const REFRESH_GROWTH: u64 = 32;
const REFRESH_STEPS: u64 = 1 << 14;
/// A step that shrinks a variance by more than this would lose digits.
const LARGEST_SHRINK: f64 = 1e3;

/// What the estimator tracks for each row of a table.
#[derive(Clone, Debug)]
pub struct Tracked {
    pub rows: Arc<Rows>,
    /// ⟨μ̂,r⟩.
    pub means: Vector,
    /// ‖r‖²_{V_N⁻¹}.
    pub norms: Vector,
    /// ⟨r,V⁻¹a⟩ for the arm a of the last step, with V as it was before.
    pub moved: Vector,
}

impl Tracked {
    fn new(rows: Arc<Rows>) -> Self {
        let zeros = Vector::zeros(rows.len());
        Self { rows, means: zeros.clone(), norms: zeros.clone(), moved: zeros }
    }

    #[inline(always)]
    fn step<C: Cpu>(&mut self, cpu: C, gain: f64, residual: f64) {
        for ((mean, norm), moved) in
            self.means.part_mut(cpu).iter_mut().zip(self.norms.part_mut(cpu)).zip(self.moved.part(cpu))
        {
            let scaled = moved.load(cpu) * gain;
            mean.store(scaled.mul_add(residual, mean.load(cpu)));
            norm.store((-scaled).mul_add(moved.load(cpu), norm.load(cpu)).max(0.0));
        }
    }
}

#[derive(Clone, Debug)]
pub struct Estimator {
    pub tallies: Vec<Tally>,
    /// N.
    pub counts: Vector,
    /// t.
    pub total: u64,
    /// μ̂.
    pub parameter: Vector,
    /// V_N⁻¹.
    pub inverse: Symmetric,
    /// V_N, just after a fresh solve.
    pub factor: Factor,
    pub arms: Tracked,
    /// `None` when the answers are the arms.
    answers: Option<Tracked>,
    /// If there is one, `answers` has only those on it, and they are numbered by their place on it.
    pub shortlist: Option<Box<Shortlist>>,
    /// Counts the changes of that numbering.
    pub numbering: u64,
    pub version: Version,
    /// The last step took gain·vvᵀ off V⁻¹.
    pub gain: f64,
    pub size: Size,
    refresh_at: u64,
    /// The inverse and the logarithm of a recent round, since [`ln`] is quickest near 1.
    anchor: (f64, f64),
    /// det V_N is exp(`log_determinant`) times `growth`, which spares a logarithm in each step.
    log_determinant: f64,
    growth: f64,
    row: Vector,
    solved: Vector,
}

remembers!(Estimator: tallies, counts, total);

impl Estimator {
    /// Nothing but the tallies and counts means anything until the first [`Self::refresh`].
    pub fn new(geometry: &Geometry) -> Self {
        let (arms, answers) = (&geometry.arms, &geometry.answers);
        let zeros = Vector::zeros(arms.dimension());
        Self {
            tallies: vec![Tally::default(); arms.len()],
            counts: Vector::zeros(arms.len()),
            total: 0,
            parameter: zeros.clone(),
            inverse: Symmetric::new(arms),
            factor: Factor::new(arms),
            arms: Tracked::new(Arc::clone(arms)),
            answers: (!Arc::ptr_eq(arms, answers)).then(|| Tracked::new(Arc::clone(answers))),
            shortlist: None,
            numbering: 0,
            version: Version::default(),
            gain: 0.0,
            size: Size::of(arms.dimension(), arms.len().max(answers.len())),
            refresh_at: 0,
            anchor: (1.0, 0.0),
            log_determinant: 0.0,
            growth: 1.0,
            row: zeros.clone(),
            solved: zeros,
        }
    }

    #[inline(always)]
    pub fn answers(&self) -> &Tracked {
        self.answers.as_ref().unwrap_or(&self.arms)
    }

    /// Whether it has had its first [`Self::refresh`].
    pub fn is_fitted(&self) -> bool {
        self.refresh_at > 0
    }

    /// v of the last step.
    pub fn last_step(&self) -> &Vector {
        &self.solved
    }

    /// A copy to plan ahead on. Caches follow versions, so it does not go on from this one's.
    pub fn fork(&self) -> Self {
        Self { version: self.version.after(Change::Other), ..self.clone() }
    }

    /// Moves past every version and numbering of `other`, so that nothing cached there is taken for this one's.
    pub fn pass(&mut self, other: &Self) {
        (self.version, self.numbering) = (other.version.after(Change::Other), other.numbering + 1);
    }

    pub fn allow_shortlist(&mut self, goal: &Goal) {
        self.shortlist =
            self.answers.as_ref().and_then(|all| Shortlist::new(&self.arms.rows, &all.rows, goal)).map(Box::new);
    }

    /// The answer in this slot.
    #[inline(always)]
    pub fn id(&self, slot: usize) -> Id {
        Id(self.shortlist.as_ref().and_then(|list| list.ids.get(slot)).map_or(slot, |&id| id as usize))
    }

    /// Bounds under V_N on the answers that are not on the shortlist, if there are any. `scratch` holds a direction.
    #[inline(always)]
    pub fn outsiders(&self, goal: &Goal, leader: usize, scratch: &mut Vector) -> Option<Outsiders> {
        self.outsiders_under(goal, leader, scratch, |direction| self.inverse.quadratic(direction))
    }

    #[inline(always)]
    pub fn outsiders_under(
        &self,
        goal: &Goal,
        leader: usize,
        scratch: &mut Vector,
        variance: impl FnOnce(&Vector) -> f64,
    ) -> Option<Outsiders> {
        self.shortlist.as_ref()?.outsiders(
            goal,
            leader,
            self.answers().means[leader],
            &self.parameter,
            scratch,
            variance,
        )
    }

    /// A lower bound on the least eigenvalue of V_N.
    pub fn least_eigenvalue(&self) -> f64 {
        self.shortlist.as_ref().map_or(0.0, |list| list.eigenvalue)
    }

    /// Draws a new shortlist that includes the answer `keep`, and returns its slot.
    pub fn redraw(&mut self, keep: Id) -> usize {
        let Some(list) = &mut self.shortlist else { return keep.0 };
        let mut answers = Tracked::new(list.draw(&self.parameter, self.total, keep));
        self.factor.build(&self.arms.rows, &self.counts, 0.0);
        self.row.fill(0.0);
        answers.rows.project(&self.parameter, &mut answers.means);
        self.factor.norms(&answers.rows, &self.row, 1.0, &mut answers.norms);
        let mut level = self.total as f64 / self.counts.len() as f64;
        while level > list.eigenvalue.max(1e-12) && !self.factor.exceeds(level) {
            level *= 0.8;
        }
        list.eigenvalue = list.eigenvalue.max(level - 1e-12);
        (self.answers, self.version, self.numbering) =
            (Some(answers), self.version.after(Change::Other), self.numbering + 1);
        list.ids.binary_search(&(keep.0 as u32)).unwrap_or(keep.0)
    }

    /// The number of the round that is being decided.
    #[inline(always)]
    pub fn round(&self) -> f64 {
        (self.total + 1) as i64 as f64
    }

    /// The logarithm of [`Self::round`].
    #[inline(always)]
    pub fn log_round<C: Cpu>(&self, cpu: C) -> f64 {
        let (inverse, log) = self.anchor;
        log + ln(cpu, self.round() * inverse)
    }

    /// Counts a sample without updating the fit.
    #[inline(always)]
    pub fn count(&mut self, sample: &Sample) {
        let tally = &mut self.tallies[sample.arm];
        tally.add_without_cubes(sample.tally);
        self.total += sample.tally.count;
        flat_mut(&mut self.counts.blocks)[sample.arm] = tally.size();
    }

    /// Takes new samples into a fit that already exists.
    pub fn observe(&mut self, geometry: &Geometry, samples: &[Sample]) {
        vectorized!(simd => self.observe_in(simd, geometry, samples, None));
    }

    #[inline(always)]
    pub fn observe_in<C: Cpu>(
        &mut self,
        cpu: C,
        geometry: &Geometry,
        samples: &[Sample],
        prepared: Option<&mut PreparedStep>,
    ) {
        let mut prepared = prepared.filter(|_| !C::IS_SMALL);
        let mut stale = samples.len() > 2 + geometry.dimension() / 2;
        for sample in samples {
            self.count(sample);
            stale |=
                self.total >= self.refresh_at || sample.tally.size() * self.arms.norms.at(sample.arm) > LARGEST_SHRINK;
            if !stale {
                let value = sample.tally.mean * geometry.inverse_scales[sample.arm];
                self.step(cpu, sample.arm, sample.tally.size(), value, prepared.take());
            }
        }
        if stale {
            self.refresh(geometry);
        }
        if self.round() * self.anchor.0 >= 1.0 + NEAR_ONE {
            self.anchor = (1.0 / self.round(), self.round().ln());
        }
    }

    /// Acts as if measurements had come back at their predicted values: variances shrink, means stay.
    pub fn anticipate(
        &mut self,
        geometry: &Geometry,
        requests: impl Iterator<Item = (usize, u64)>,
        scratch: &mut Vec<Sample>,
    ) {
        scratch.clear();
        scratch.extend(requests.map(|(arm, count)| Sample {
            arm,
            tally: Tally::new(count, self.arms.means[arm] / geometry.inverse_scales[arm], 0.0),
        }));
        self.observe(geometry, scratch);
    }

    /// The Sherman-Morrison step.
    #[inline(always)]
    fn step<C: Cpu>(&mut self, cpu: C, arm: usize, count: f64, value: f64, prepared: Option<&mut PreparedStep>) {
        let shrink = 1.0 + count * self.arms.norms.at(arm);
        let (gain, residual) = (count / shrink, value - self.arms.means.at(arm));
        let foreseen = prepared.is_some_and(|it| it.deliver(self.version, arm, &mut self.solved, &mut self.arms.moved));
        let arm = (!foreseen).then_some(arm);
        match const { C::IS_SMALL } {
            true => self.step_in(cpu, arm, gain, residual),
            false => self.step_large(arm, gain, residual),
        }
        (self.gain, self.version) = (gain, self.version.after(Change::Step));
        self.growth *= shrink;
        if self.growth > 1e200 {
            (self.log_determinant, self.growth) = (self.log_determinant(), 1.0);
        }
    }

    fn step_large(&mut self, arm: Option<usize>, gain: f64, residual: f64) {
        with_depth!(self.size, cpu => self.step_in(cpu, arm, gain, residual));
    }

    /// `arm` is `None` if its projections are in place.
    #[inline(always)]
    fn step_in<C: Cpu>(&mut self, cpu: C, arm: Option<usize>, gain: f64, residual: f64) {
        if let Some(arm) = arm {
            self.arms.rows.combine_in(cpu, [(arm, 1.0)], &mut self.row);
            self.inverse.apply_in(cpu, &self.row, &mut self.solved);
            self.arms.rows.project_in(cpu, &self.solved, &mut self.arms.moved);
        }
        self.arms.step(cpu, gain, residual);
        if let Some(answers) = &mut self.answers {
            answers.rows.project_in(cpu, &self.solved, &mut answers.moved);
            answers.step(cpu, gain, residual);
        }
        self.inverse.add_outer_in(cpu, -gain, &self.solved);
        add_scaled(cpu, self.parameter.part_mut(cpu), gain * residual, self.solved.part(cpu));
    }

    /// Solves from the tallies, which must span the space.
    pub fn refresh(&mut self, geometry: &Geometry) {
        self.factor.build(&self.arms.rows, &self.counts, 0.0);
        self.factor.invert_into(&mut self.inverse);
        (self.log_determinant, self.growth) = (self.factor.log_determinant(), 1.0);
        // Solving for the correction to the current μ̂, twice, is iterative refinement.
        for _ in 0..2 {
            self.arms.rows.project(&self.parameter, &mut self.arms.means);
            for (arm, (weighted, tally)) in self.arms.moved.iter_mut().zip(&self.tallies).enumerate() {
                *weighted = tally.size() * (tally.mean * geometry.inverse_scales[arm] - self.arms.means[arm]);
            }
            self.arms.rows.weighted_sum(&self.arms.moved, &mut self.row);
            self.factor.solve(&self.row, &mut self.solved);
            self.parameter.add_scaled(1.0, &self.solved);
        }
        self.row.fill(0.0);
        for tracked in std::iter::once(&mut self.arms).chain(&mut self.answers) {
            tracked.rows.project(&self.parameter, &mut tracked.means);
            self.factor.norms(&tracked.rows, &self.row, 1.0, &mut tracked.norms);
        }
        self.version = self.version.after(Change::Other);
        self.refresh_at = (self.total * REFRESH_GROWTH).min(self.total + REFRESH_STEPS);
    }
}

impl Measured for Estimator {
    fn counts(&self) -> (u64, &Vector) {
        (self.total, &self.counts)
    }

    fn log_determinant(&self) -> f64 {
        self.log_determinant + self.growth.ln()
    }
}
