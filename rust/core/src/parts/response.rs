//! The closest alternative λ to an answer under a design V_w.

use super::screen::{Round, Screen};
use crate::linalg::simd::*;
use crate::linalg::{Factor, Vector};
use crate::problem::{Geometry, Goal};
use crate::sequential::Estimator;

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
    /// ‖y‖²_{V_w⁻¹} for each rival; under screening, an upper bound that is exact where it matters.
    variances: Vector,
    screen: Option<Box<Screen>>,
    centre: Vector,
    direction: Vector,
    solved: Vector,
    /// The estimator's numbering of the answers, and the last rival under it.
    numbering: u64,
    hint: usize,
    /// (leader, rival) of the last response, as the problem numbers them.
    pub pair: (usize, usize),
    /// ⟨μ̂−λ,a⟩ is `reach` times the entry of `shifts`.
    pub shifts: Vector,
    pub reach: f64,
}

impl BestResponse {
    pub fn new(geometry: &Geometry, screening: bool) -> Self {
        let zeros = Vector::zeros(geometry.dimension());
        Self {
            factor: Factor::new(&geometry.arms),
            variances: Vector::zeros(geometry.answers.len()),
            screen: Screen::new(&geometry.arms, &geometry.answers).filter(|_| screening).map(Box::new),
            centre: zeros.clone(),
            direction: zeros.clone(),
            solved: zeros,
            numbering: 0,
            hint: 0,
            pair: (0, 0),
            shifts: Vector::zeros(geometry.arms.len()),
            reach: 0.0,
        }
    }

    /// Keep one response for each goal. False if the cheapest rival might be outside the shortlist.
    #[inline(always)]
    pub fn respond_in<C: Cpu>(
        &mut self,
        cpu: C,
        estimator: &Estimator,
        goal: &Goal,
        leader: usize,
        design: Weights,
    ) -> bool {
        let (arms, answers) = (&estimator.arms.rows, estimator.answers());
        if C::SMALL == 0 && self.numbering != estimator.numbering {
            (self.numbering, self.hint) = (estimator.numbering, 0);
            self.variances.resize(answers.rows.len());
            self.screen.iter_mut().for_each(|screen| screen.reset());
        }
        answers.rows.combine_in(cpu, [(leader, goal.own)], &mut self.centre);
        self.factor.build_in(cpu, arms, design.weights, design.floor);
        match &mut self.screen {
            Some(screen) if C::SMALL == 0 => {
                let round = Round { answers, goal, leader, centre: &self.centre, total: design.total };
                screen.variances(&mut self.factor, &round, self.hint, &mut self.variances);
            }
            _ => self.factor.norms_in(cpu, &answers.rows, &self.centre, goal.rival, &mut self.variances),
        }
        let (rival, cost) = goal.cheapest_in(cpu, leader, &answers.means, &self.variances);
        // A small round is one chain of waits, and its rival seldom changes.
        let rival = if C::SMALL > 0 { predicted(self.hint, rival) } else { rival };
        self.reach = 0.0;
        if cost < f64::INFINITY {
            answers.rows.combine_in(cpu, [(leader, goal.own), (rival, -goal.rival)], &mut self.direction);
            let variance = self.factor.solve_in(cpu, &self.direction, &mut self.solved);
            arms.project_in(cpu, &self.solved, &mut self.shifts);
            let margin = goal.margin(answers.means.at(leader), answers.means.at(rival));
            self.reach = if margin > 0.0 { margin / variance } else { 0.0 };
        }
        (self.pair, self.hint) = ((estimator.id(leader), estimator.id(rival)), rival);
        let variance = |direction: &Vector| self.factor.solve(direction, &mut self.solved);
        match estimator.outsiders_under(goal, leader, &mut self.direction, variance) {
            Some(outsiders) => self.factor.exceeds(outsiders.eigenvalue_to_beat(cost)),
            None => true,
        }
    }
}
