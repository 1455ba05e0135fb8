//! SpectralTaS (Kocák and Garivier, 2021): independent arms whose means satisfy μᵀLμ ≤ R on a graph.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_MAGNITUDE, check_numbers};
use crate::engine::sequential::Standing;
use crate::engine::sequential::game::{AdaHedge, DESIGN_FLOOR, Tracker, Tracking};
use crate::engine::sequential::{Choice, Context, Id, Judgement, Needs, Rule, RuleTrace, Stopping, View};
use crate::error::{Result, require};
use crate::interrupt;
use crate::linalg::Vector;
use crate::memory::remembers;
use crate::question::Problem;

/// A round takes two eigendecompositions, which cannot be interrupted.
const MAX_ARMS: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// L.
    laplacian: Vec<Vec<f64>>,
    /// R.
    bound: f64,
}

#[derive(Clone)]
pub struct SpectralTas {
    /// L and R for the means in working units.
    laplacian: DMatrix<f64>,
    bound: f64,
    /// The precision of one measurement of each arm.
    precisions: DVector<f64>,
    learner: AdaHedge,
    tracker: Tracker,
    pair: (Id, Id),
}

remembers!(SpectralTas: learner, tracker, pair);

impl Config {
    pub fn rule(&self, &Context { problem, true_means }: &Context) -> Result<SpectralTas> {
        let arms = problem.arms.len();
        require!(problem.answers.is_diagonal(), "SpectralTaS needs independent arms that are also the answers");
        require!(!problem.goal.is_multiplicative(), "optimality: SpectralTaS is defined only for an additive eps");
        require!(arms <= MAX_ARMS, "SpectralTaS takes at most {MAX_ARMS} arms, not {arms}");
        let square = self.laplacian.len() == arms && self.laplacian.iter().all(|row| row.len() == arms);
        require!(square, "laplacian must have a row and a column for each of the {arms} arms");
        check_numbers(&self.laplacian.concat(), |at| format!("laplacian[{}, {}]", at / arms, at % arms))?;
        require!(
            self.bound > 0.0 && self.bound <= MAX_MAGNITUDE,
            "bound is {}; it must be positive and finite",
            self.bound
        );
        let laplacian = DMatrix::from_fn(arms, arms, |row, column| self.laplacian[row][column]);
        let (size, rounding) = (laplacian.amax(), 1e-9 * laplacian.amax());
        require!(
            size > 1.0 / MAX_MAGNITUDE
                && (&laplacian - laplacian.transpose()).amax() <= rounding
                && laplacian.symmetric_eigenvalues().min() >= -rounding,
            "laplacian must be symmetric, positive semi-definite and not zero"
        );
        let (laplacian, bound) = (laplacian / size, self.bound / (size * problem.unit * problem.unit));
        if let Some(means) = true_means.map(|means| DVector::from_column_slice(means)) {
            let excess = means.dot(&(&laplacian * &means)) / bound;
            require!(
                excess <= 1.0 + 1e-9,
                "bound is {}, but the instance has mu'L mu = {}",
                self.bound,
                excess * self.bound
            );
        }
        let precisions = DVector::from_fn(arms, |arm, _| (problem.unit * problem.inverse_scales[arm]).powi(2));
        Ok(SpectralTas {
            laplacian,
            bound,
            precisions,
            learner: AdaHedge::new(arms),
            tracker: Tracker::new(Tracking::C, arms),
            pair: Default::default(),
        })
    }
}

/// Coordinates in which both the cost's metric and the constraint are diagonal.
struct Spectrum {
    /// Row a maps these coordinates to the mean of arm a.
    to_means: DMatrix<f64>,
    eigenvalues: DVector<f64>,
    estimate: DVector<f64>,
    bound: f64,
}

struct Alternative {
    rival: usize,
    cost: f64,
    point: DVector<f64>,
}

impl SpectralTas {
    fn spectrum(&self, weights: impl Fn(usize) -> f64, means: &[f64]) -> Result<Spectrum> {
        let arms = means.len();
        interrupt::spend(30 * arms.pow(3))?;
        let roots = DVector::from_fn(arms, |arm, _| (weights(arm) * self.precisions[arm]).sqrt());
        let eigen = self.laplacian.component_div(&(&roots * roots.transpose())).symmetric_eigen();
        // Rounding the eigenvalues down loosens the constraint, which can only lower a cost.
        let rounding = 1e-13 * eigen.eigenvalues.amax();
        Ok(Spectrum {
            estimate: eigen.eigenvectors.tr_mul(&DVector::from_column_slice(means).component_mul(&roots)),
            eigenvalues: eigen.eigenvalues.map(|value| (value - rounding).max(0.0)),
            to_means: DMatrix::from_fn(arms, arms, |arm, mode| eigen.eigenvectors[(arm, mode)] / roots[arm]),
            bound: self.bound,
        })
    }
}

impl Spectrum {
    /// The minimiser of the Lagrangian at multiplier γ, left in `point`; returns its value and λᵀLλ − R.
    /// The value is a lower bound on the cost for every γ.
    fn relaxed(&self, direction: &DVector<f64>, offset: f64, multiplier: f64, point: &mut DVector<f64>) -> (f64, f64) {
        let (mut margin, mut variance, mut distance, mut excess) = (offset, 0.0, 0.0, -self.bound);
        for mode in 0..point.len() {
            point[mode] = 1.0 / (1.0 + multiplier * self.eigenvalues[mode]);
            margin += point[mode] * direction[mode] * self.estimate[mode];
            variance += point[mode] * direction[mode] * direction[mode];
        }
        for mode in 0..point.len() {
            point[mode] *= self.estimate[mode] - margin.max(0.0) / variance * direction[mode];
            distance += (point[mode] - self.estimate[mode]).powi(2);
            excess += self.eigenvalues[mode] * point[mode] * point[mode];
        }
        ((distance + multiplier * excess) / 2.0, excess)
    }

    /// The closest alternative to `leader`. It gives up once the cost is known to be below `enough`.
    fn closest(&self, problem: &Problem, leader: usize, enough: f64) -> Result<Alternative> {
        let mut best = Alternative { rival: leader, cost: f64::INFINITY, point: self.estimate.clone() };
        let mut point = self.estimate.clone();
        for rival in problem.goal.rivals(leader, point.len()) {
            interrupt::spend(100 * point.len())?;
            let direction = (self.to_means.row(leader) - self.to_means.row(rival)).transpose() * problem.goal.sign();
            let (mut cost, mut excess) = self.relaxed(&direction, problem.goal.offset(), 0.0, &mut point);
            let (mut low, mut high) = (0.0, if excess > 0.0 { f64::INFINITY } else { 0.0 });
            // Bracket γ, then bisect. An impossible rival has no bracket, and its cost grows without end.
            for _ in 0..200 {
                if cost >= best.cost || low >= high * (1.0 - 1e-6) || cost > 1e30 {
                    break;
                }
                let multiplier =
                    if high.is_finite() { (low + high) / 2.0 } else { (4.0 * low).max(1.0 / self.eigenvalues.amax()) };
                let value;
                (value, excess) = self.relaxed(&direction, problem.goal.offset(), multiplier, &mut point);
                cost = cost.max(value);
                if excess > 0.0 { low = multiplier } else { high = multiplier }
            }
            if cost < best.cost {
                best = Alternative { rival, cost, point: point.clone() };
            }
            if best.cost < enough {
                break;
            }
        }
        Ok(best)
    }
}

impl Rule for SpectralTas {
    /// One step of AdaHedge a round on the supergradient; C-tracking does the averaging.
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        let (means, leader) = (&view.estimator.answers().means, view.greedy);
        let weights = Vector::from_fn(means.len(), |arm| self.learner.weights[arm] / self.learner.total);
        let spectrum = self.spectrum(|arm| weights[arm] + DESIGN_FLOOR / means.len() as f64, means)?;
        let alternative = spectrum.closest(view.problem, leader, 0.0)?;
        let shifts = &spectrum.to_means * (&spectrum.estimate - alternative.point);
        self.learner.feed(&Vector::from_fn(means.len(), |arm| self.precisions[arm] * shifts[arm].powi(2) / 2.0));
        self.pair = (view.estimator.id(leader), view.estimator.id(alternative.rival));
        Ok(Choice::Pull(self.tracker.track_forced(view.estimator, &weights)))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: Stopping::ConstrainedGlr, ..Needs::default() }
    }

    fn judge(&mut self, &mut View { problem, estimator, .. }: &mut View) -> Result<Judgement> {
        let means = &estimator.answers().means;
        let (spectrum, greedy) = (self.spectrum(|arm| estimator.counts[arm], means)?, problem.goal.greedy(means));
        let mut best = Standing { evidence: f64::NEG_INFINITY, ..Standing::default() };
        for leader in (0..means.len()).filter(|&leader| problem.goal.is_good(means, leader, greedy)) {
            let Alternative { rival, cost, .. } = spectrum.closest(problem, leader, best.evidence)?;
            if cost > best.evidence {
                best = Standing { leader, rival, evidence: cost };
            }
        }
        Ok(Judgement::Evidence(best))
    }

    fn trace(&self) -> RuleTrace<'_> {
        (Some(&self.tracker.targets), Some(self.pair))
    }
}
