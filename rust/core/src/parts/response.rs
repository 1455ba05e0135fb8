//! The closest alternative λ to an answer under a design V_w.

use crate::linalg::simd::*;
use crate::linalg::{Factor, Vector};
use crate::problem::{Geometry, Goal};
use crate::sequential::Estimator;

/// Below this many answers times dimensions, a full scan is as cheap as screening.
const SCREEN_FROM: usize = 1500;
/// Covers the rounding in a bound.
const SAFETY: f64 = 1.0 + 1e-9;

#[derive(Clone, Debug)]
pub struct BestResponse {
    factor: Factor,
    /// ‖y‖²_{V_w⁻¹} for each rival; under screening, an upper bound that is exact where it matters.
    variances: Vector,
    screen: Option<Screen>,
    centre: Vector,
    direction: Vector,
    solved: Vector,
    /// (leader, rival) of the last response.
    pub pair: (usize, usize),
    /// ⟨μ̂−λ,a⟩ is `reach` times the entry of `shifts`.
    pub shifts: Vector,
    pub reach: f64,
}

/// Carries the variances over from the last design: if w ≥ w'/r on every arm, none grew more than r times.
#[derive(Clone, Debug)]
struct Screen {
    weights: Vector,
    is_primed: bool,
}

impl BestResponse {
    pub fn new(geometry: &Geometry) -> Self {
        let (zeros, per_arm) = (Vector::zeros(geometry.dimension()), Vector::zeros(geometry.arms.len()));
        let screened = !geometry.arms.is_diagonal()
            && geometry.answers.work() >= SCREEN_FROM
            && geometry.dimension() > 8;
        Self {
            factor: Factor::new(&geometry.arms),
            variances: Vector::zeros(geometry.answers.len()),
            screen: screened.then(|| Screen { weights: per_arm.clone(), is_primed: false }),
            centre: zeros.clone(),
            direction: zeros.clone(),
            solved: zeros,
            pair: (0, 0),
            shifts: per_arm,
            reach: 0.0,
        }
    }

    /// Responds to the `design` (weights, a floor added to each), whose scale does not matter. Keep one response for each goal.
    #[inline(always)]
    pub fn respond_in<S: Simd>(
        &mut self,
        simd: S,
        estimator: &Estimator,
        goal: &Goal,
        leader: usize,
        design: (&Vector, f64),
    ) {
        let (arms, answers) = (&estimator.arms.rows, estimator.answers());
        self.factor.build(arms, design.0, design.1);
        answers.rows.combine_in(simd, [(leader, goal.own)], &mut self.centre);
        if self.screen.is_none() || !self.screen(estimator, goal, leader, design) {
            self.factor.norms(&answers.rows, &self.centre, goal.rival, &mut self.variances);
        }
        let (rival, cost) = goal.cheapest_in(simd, leader, &answers.means, &self.variances);
        answers.rows.combine_in(simd, [(leader, goal.own), (rival, -goal.rival)], &mut self.direction);
        self.factor.solve(&self.direction, &mut self.solved);
        arms.project_in(simd, &self.solved, &mut self.shifts);
        let margin = goal.margin(answers.means[leader], answers.means[rival]);
        self.reach = if cost < f64::INFINITY && margin > 0.0 { margin / self.variances[rival] } else { 0.0 };
        self.pair = (leader, rival);
    }

    /// Makes exact the variance of every rival that could be the cheapest. False if a full scan is needed.
    #[inline(never)]
    fn screen(
        &mut self,
        estimator: &Estimator,
        goal: &Goal,
        leader: usize,
        (weights, floor): (&Vector, f64),
    ) -> bool {
        let (answers, (old_leader, old_rival)) = (estimator.answers(), self.pair);
        let Some(screen) = &mut self.screen else { return false };
        let growth = vectorized!(simd => {
            let mut growth = splat(simd, 0.0);
            for (old, new) in screen.weights.blocks.iter_mut().zip(&weights.blocks) {
                growth = growth.max(old.load(simd) / (new.load(simd) + floor));
                old.store(new.load(simd) + floor);
            }
            growth.reduce_max() * SAFETY
        });
        if !std::mem::replace(&mut screen.is_primed, true)
            || leader != old_leader
            || !goal.is_rival(leader, old_rival)
        {
            return false;
        }
        // Twice the cost of the old rival is the value to beat.
        let twice_cost = |rival: usize, variance: f64| {
            goal.margin(answers.means[leader], answers.means[rival]).max(0.0).powi(2) / variance
        };
        goal.direction(&answers.rows, leader, old_rival, &mut self.direction);
        let mut least = twice_cost(old_rival, self.factor.solve(&self.direction, &mut self.solved)) * SAFETY;
        let (mut chosen, mut waiting, blocks) = ([0; 2 * LANES], 0, self.variances.blocks.len());
        vectorized!(simd => for block in 0..blocks {
            let bounds = self.variances.blocks[block].load(simd) * growth;
            self.variances.blocks[block].store(bounds);
            let margins = goal.margins(splat(simd, answers.means[leader]), answers.means.blocks[block].load(simd)).max(0.0);
            let suspects = !(margins * margins).simd_gt(bounds * least) & goal.rivals_in(simd, block, leader, answers.means.len());
            for rival in marked(block, suspects) {
                chosen[waiting] = rival as u32;
                waiting += 1;
            }
            while waiting >= LANES || (waiting > 0 && block + 1 == blocks) {
                let group = &chosen[waiting.saturating_sub(LANES)..waiting];
                let exact = self.factor.chosen_norms(&answers.rows, group, &self.centre, goal.rival);
                for (&rival, variance) in group.iter().zip(exact.0) {
                    self.variances[rival as usize] = variance;
                    least = least.min(twice_cost(rival as usize, variance) * SAFETY);
                }
                waiting -= group.len();
            }
        });
        true
    }
}
