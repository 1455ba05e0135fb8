//! The closest alternative λ to an answer under a design V_w.

use crate::engine::sequential::speedups::{PreparedStep, RoughDesign, Round, Screen};
use crate::engine::sequential::{Estimator, Id};
use crate::linalg::simd::*;
use crate::linalg::{Factor, Vector};
use crate::memory::remembers;
use crate::model::Geometry;
use crate::question::Goal;

/// The design `weights + floor`, where `weights` sum to `total`.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub weights: &'a Vector,
    pub total: f64,
    pub floor: f64,
}

#[derive(Clone, Debug)]
pub struct BestResponse {
    factor: Factor,
    /// Room for ‖y‖²_{V_w⁻¹} of each rival, or under a rough design for an upper bound.
    variances: Vector,
    screen: Option<Box<Screen>>,
    rough: Option<Box<RoughDesign>>,
    centre: Vector,
    direction: Vector,
    solved: Vector,
    /// The estimator's numbering of the answers, and the last rival under it.
    numbering: u64,
    hint: usize,
    /// (leader, rival) of the last response.
    pub pair: (Id, Id),
    shifts: Vector,
}

remembers!(BestResponse: pair);

impl BestResponse {
    pub fn new(geometry: &Geometry, screening: bool) -> Self {
        let zeros = Vector::zeros(geometry.dimension());
        Self {
            factor: Factor::new(&geometry.arms),
            variances: Vector::zeros(geometry.answers.len()),
            screen: Screen::new(&geometry.arms, &geometry.answers).filter(|_| screening).map(Box::new),
            rough: RoughDesign::new(&geometry.arms).filter(|_| screening).map(Box::new),
            centre: zeros.clone(),
            direction: zeros.clone(),
            solved: zeros,
            numbering: 0,
            hint: 0,
            pair: Default::default(),
            shifts: Vector::zeros(geometry.arms.len()),
        }
    }

    /// ⟨μ̂−λ,a⟩ for each arm a, as a number times a vector; `None` if the cheapest rival might be outside the shortlist.
    /// Keep one response for each goal. `next` is the arm that is about to be measured, and the room to prepare for it.
    #[inline(always)]
    pub fn respond_in<C: Cpu>(
        &mut self,
        cpu: C,
        estimator: &Estimator,
        goal: &Goal,
        leader: usize,
        design: Weights,
        next: Option<(usize, &mut PreparedStep)>,
    ) -> Option<(f64, &Vector)> {
        let (arms, answers) = (&estimator.arms.rows, estimator.answers());
        if !C::IS_SMALL && self.numbering != estimator.numbering {
            (self.numbering, self.hint) = (estimator.numbering, 0);
            self.variances.resize(answers.rows.len());
            self.screen.iter_mut().for_each(|screen| screen.reset());
        }
        answers.rows.combine_in(cpu, [(leader, goal.sign())], &mut self.centre);
        let mut rounding = 1.0;
        match &mut self.rough {
            Some(rough) if !C::IS_SMALL => rounding = rough.build(&mut self.factor, arms, design),
            _ => self.factor.build_in(cpu, arms, design.weights, design.floor),
        }
        let round = Round { answers, goal, leader, hint: self.hint, centre: &self.centre, design, rounding };
        let (mut rival, mut cost) = match &mut self.screen {
            Some(screen) if !C::IS_SMALL => screen.cheapest_in(cpu, &mut self.factor, &round, &mut self.variances),
            _ => round.scan_in(cpu, &mut self.factor, &mut self.variances),
        };
        let mut beside = next.filter(|_| !C::IS_SMALL).and_then(|(arm, prepared)| prepared.begin(estimator, arm));
        let (mut reach, mut is_projected) = (0.0, false);
        while cost < f64::INFINITY {
            answers.rows.combine_in(cpu, goal.terms(leader, rival), &mut self.direction);
            let mut variance = self.factor.solve_in(cpu, &self.direction, &mut self.solved);
            is_projected = false;
            if let Some(rough) = self.rough.as_mut().filter(|rough| !C::IS_SMALL && rough.is_in_use()) {
                let solution = (&mut self.solved, &mut self.shifts);
                variance = rough.refine(&mut self.factor, (arms, design), &self.direction, solution, beside.take());
                is_projected = true;
            }
            if rounding > 1.0 {
                let solved_for = rival;
                (rival, cost) = match &mut self.screen {
                    Some(screen) => screen.lower(&mut self.factor, &round, (rival, variance), &mut self.variances),
                    None => round.lower((rival, variance), &mut self.variances),
                };
                if rival != solved_for {
                    continue;
                }
            }
            let margin = goal.margin(answers.means.at(leader), answers.means.at(rival));
            reach = if margin > 0.0 { margin / variance } else { 0.0 };
            break;
        }
        if !is_projected {
            arms.project_beside(cpu, &self.solved, &mut self.shifts, beside);
        }
        (self.pair, self.hint) = ((estimator.id(leader), estimator.id(rival)), rival);
        // A small problem has no shortlist.
        if const { C::IS_SMALL } {
            return Some((reach, &self.shifts));
        }
        let variance = |direction: &Vector| rounding * self.factor.solve(direction, &mut self.centre);
        let outsiders = estimator.outsiders_under(goal, leader, &mut self.direction, variance);
        let holds = outsiders.is_none_or(|it| self.factor.exceeds(rounding * it.eigenvalue_to_beat(cost)));
        holds.then_some((reach, &self.shifts))
    }

    /// [`Self::respond_in`], for a rule that takes no shortlist.
    pub fn respond(&mut self, estimator: &Estimator, goal: &Goal, leader: usize, design: Weights) -> (f64, &Vector) {
        vectorized!(simd => self.respond_in(simd, estimator, goal, leader, design, None))
            .expect("there is no shortlist")
    }
}
