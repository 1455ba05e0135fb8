//! The best design for an answer, and the furthest answer, with warm starts kept between calls.

use super::independent::start_at_optimum;
use super::{Accuracy, Design, Solver, Target};
use crate::error::Result;
use crate::interrupt;
use crate::linalg::{Rows, Vector};
use crate::memory::remembers;
use crate::question::{Goal, Problem};

#[derive(Clone, Debug)]
pub struct Oracle {
    solver: Solver,
    /// The designs of the latest leaders, oldest first.
    designs: Vec<(usize, Design)>,
    /// The last furthest answer.
    favourite: usize,
    /// After [`Self::furthest`]: no ε-good answer has a value below this.
    pub lower: f64,
    /// See [`Target::precisions`].
    pub precisions: Option<Vector>,
    /// The weights to start from when no design is kept. They are positive, and sum to 1.
    pub first_weights: Vector,
    centre: Vector,
    needs: Vector,
    scales: Vector,
    per_arm: Vector,
}

remembers!(Oracle: designs, favourite);

impl Oracle {
    pub fn new(problem: &Problem) -> Self {
        Self {
            solver: Solver::new(&problem.arms),
            designs: Vec::new(),
            favourite: 0,
            lower: 0.0,
            precisions: None,
            first_weights: Vector::uniform(problem.arms.len()),
            centre: Vector::zeros(problem.dimension()),
            needs: Vector::zeros(problem.answers.len()),
            scales: Vector::default(),
            per_arm: Vector::zeros(problem.arms.len()),
        }
    }

    /// The design that soonest brings `needs[x]` of information to each comparison of `leader`; its value is
    /// the number of samples that this takes. `None` if nothing is needed, or more than can be counted.
    pub fn allocate(
        &mut self,
        problem: &Problem,
        goal: &Goal,
        leader: usize,
        needs: &Vector,
        accuracy: Accuracy,
    ) -> Result<Option<&Design>> {
        if !needs.largest().is_normal() {
            return Ok(None);
        }
        problem.answers.copy_row(leader, goal.sign(), &mut self.centre);
        let slot = self.slot(problem, leader);
        let design = &mut self.designs[slot].1;
        let (centre, precisions) = (&self.centre, self.precisions.as_ref());
        let target = Target { rows: &problem.answers, centre, slope: goal.slope(), scales: needs, precisions };
        solve_scaled(&mut self.solver, &problem.arms, target, Some(leader), &mut self.scales, design, accuracy)?;
        Ok(design.upper.is_finite().then_some(design))
    }

    /// The same for any `directions`, with no design kept.
    pub fn allocate_among(
        &mut self,
        problem: &Problem,
        directions: &Rows,
        needs: &[f64],
        accuracy: Accuracy,
    ) -> Result<Design> {
        let (needs, mut design) =
            (&Vector::from_slice(needs), Design::starting_at(self.first_weights.clone(), needs.len()));
        if needs.largest().is_normal() {
            self.centre.fill(0.0);
            let (centre, precisions) = (&self.centre, self.precisions.as_ref());
            let target = Target { rows: directions, centre, slope: -1.0, scales: needs, precisions };
            solve_scaled(&mut self.solver, &problem.arms, target, None, &mut self.scales, &mut design, accuracy)?;
        }
        Ok(design)
    }

    /// Drops the warm starts.
    pub fn forget(&mut self) {
        self.designs.clear();
    }

    /// Where the design of `leader` is kept. A new leader starts from the weights of the oldest once memory is full.
    fn slot(&mut self, problem: &Problem, leader: usize) -> usize {
        if let Some(slot) = self.designs.iter().position(|(kept, _)| *kept == leader) {
            return slot;
        }
        if self.designs.len() < 8 + problem.dimension() {
            self.designs.push((leader, Design::starting_at(self.first_weights.clone(), problem.answers.len())));
        } else {
            let oldest = usize::from(self.designs[0].0 == self.favourite);
            self.designs[oldest..].rotate_left(1);
            let (kept, design) = self.designs.last_mut().expect("memory is full");
            *kept = leader;
            design.duals.fill(0.0);
        }
        self.designs.len() - 1
    }

    /// The design whose value is T(z); `None` if a margin of `leader` is not positive, or it has no rival.
    pub fn design(
        &mut self,
        problem: &Problem,
        goal: &Goal,
        means: &Vector,
        leader: usize,
        accuracy: Accuracy,
    ) -> Result<Option<&Design>> {
        let mut needs = std::mem::take(&mut self.needs);
        for (rival, need) in needs.iter_mut().enumerate() {
            let margin = goal.margin(means[leader], means[rival]).max(0.0);
            *need = if goal.is_rival(leader, rival) { 2.0 / (margin * margin) } else { 0.0 };
        }
        let solved = self.allocate(problem, goal, leader, &needs, accuracy).map(|design| design.is_some());
        self.needs = needs;
        Ok(if solved? { self.kept(leader) } else { None })
    }

    fn kept(&self, leader: usize) -> Option<&Design> {
        self.designs.iter().find(|(kept, _)| *kept == leader).map(|(_, design)| design)
    }

    /// z_F and its design; the greedy answer and `None` if no answer has a finite T.
    pub fn furthest(
        &mut self,
        problem: &Problem,
        means: &Vector,
        accuracy: Accuracy,
    ) -> Result<(usize, Option<&Design>)> {
        let goal = &problem.goal;
        let (greedy, first) = (goal.greedy(means), self.favourite);
        let (mut best, mut value, mut lower) = (greedy, f64::INFINITY, f64::INFINITY);
        let others = (0..means.len()).filter(|&other| other != first && other != greedy);
        for candidate in [first].into_iter().chain((greedy != first).then_some(greedy)).chain(others) {
            if !goal.is_good(means, candidate, greedy) {
                continue;
            }
            let cutoff = value / (1.0 + accuracy.tolerance);
            let quick = if value.is_finite() { self.quick_bound(problem, means, candidate, greedy)? } else { 0.0 };
            if quick >= cutoff {
                lower = lower.min(quick);
            } else if let Some(design) =
                self.design(problem, goal, means, candidate, Accuracy { cutoff, ..accuracy })?
            {
                lower = lower.min(design.lower);
                if design.upper < value {
                    (best, value) = (candidate, design.upper);
                    self.favourite = candidate;
                }
            }
        }
        self.lower = lower;
        Ok((best, if value.is_finite() { self.kept(best) } else { None }))
    }

    /// A lower bound on T from the one comparison with `rival`: ‖y‖²_{V_w⁻¹} ≥ ‖y‖⁴/max⟨a,y⟩² for every w.
    fn quick_bound(&mut self, problem: &Problem, means: &Vector, candidate: usize, rival: usize) -> Result<f64> {
        if !problem.goal.is_rival(candidate, rival) {
            return Ok(0.0);
        }
        interrupt::spend(problem.arms.work())?;
        problem.goal.direction(&problem.answers, candidate, rival, &mut self.centre);
        problem.arms.project(&self.centre, &mut self.per_arm);
        let reach = self.per_arm.largest().max(-self.per_arm[self.per_arm.argmin()]);
        Ok(2.0
            * (self.centre.dot(&self.centre) / (reach * problem.goal.margin(means[candidate], means[rival]))).powi(2))
    }
}

/// Solves with the largest of the target's scales brought to 1, since needs can be vast. `scales` is room for those.
fn solve_scaled(
    solver: &mut Solver,
    arms: &Rows,
    target: Target,
    leader: Option<usize>,
    scales: &mut Vector,
    design: &mut Design,
    accuracy: Accuracy,
) -> Result<()> {
    let largest = target.scales.largest();
    scales.resize(target.scales.len());
    scales.copy_from_slice(target.scales);
    scales.scale(1.0 / largest);
    let target = Target { scales, ..target };
    if let Some((entries, leader)) = target.rows.diagonal_entries().zip(leader) {
        start_at_optimum(&target, entries, leader, design);
    }
    solver.solve(arms, &target, design, Accuracy { cutoff: accuracy.cutoff / largest, ..accuracy })?;
    (design.upper, design.lower) = (design.upper * largest, design.lower * largest);
    Ok(())
}
