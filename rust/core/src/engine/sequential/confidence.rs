//! What the region ½‖μ̂−μ‖²_{V_N} ≤ β says: the certified ε, limits on the means, and the work left.

use super::Estimator;
use crate::design::{Accuracy, Oracle};
use crate::engine::Sequential;
use crate::error::Result;
use crate::evidence::bounds::{Bounds, Combination};
use crate::evidence::inversion::{Pick, least_eps};
use crate::evidence::threshold::Threshold;
use crate::interrupt;
use crate::linalg::Vector;
use crate::model::Sample;
use crate::question::{Pair, Problem};

pub struct Confidence<'a> {
    problem: &'a Problem,
    /// Freshly solved, over all the answers.
    estimator: Estimator,
    threshold: f64,
}

impl Sequential {
    /// `None` until the initial pulls are in.
    pub(super) fn confidence(&self, mut threshold: Threshold) -> Option<Confidence<'_>> {
        self.ready.then(|| {
            let mut estimator = Estimator::new(&self.problem);
            Sample::all(&self.state.estimator.tallies).iter().for_each(|sample| estimator.count(sample));
            estimator.refresh(&self.problem);
            Confidence { problem: &self.problem, threshold: threshold.value(&estimator), estimator }
        })
    }
}

impl Confidence<'_> {
    pub fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        let (problem, estimator) = (self.problem, &self.estimator);
        let means = &estimator.answers().means;
        if problem.goal.is_undefined_at(means[problem.goal.greedy(means)]) {
            return Ok(f64::INFINITY);
        }
        let (mut direction, mut solved) = (Vector::zeros(problem.dimension()), Vector::zeros(problem.dimension()));
        pick.hardest_eps(problem, |Pair { answer, rival, .. }, floor| {
            least_eps(&problem.goal, (floor, pick.ceiling), problem.unit, |goal| {
                interrupt::spend(direction.len() * direction.len())?;
                goal.direction(&problem.answers, answer, rival, &mut direction);
                let variance = estimator.factor.solve(&direction, &mut solved);
                Ok(goal.margin(means[answer], means[rival]) > (2.0 * self.threshold * variance).sqrt())
            })
        })
    }

    /// The samples that would lift every cost of `leader` to the threshold, were the margins as they seem.
    pub fn forecast(&mut self, leader: usize) -> Result<f64> {
        let (problem, goal) = (self.problem, &self.problem.goal);
        let (centre, mut variances) = (problem.answers.row(leader), Vector::zeros(problem.answers.len()));
        self.estimator.factor.norms(&problem.answers, &centre, goal.slope() / goal.sign(), &mut variances);
        let means = &self.estimator.answers().means;
        let mut needs = Vector::zeros(means.len());
        for rival in goal.rivals(leader, means.len()).filter(|&rival| variances[rival] > 0.0) {
            // A margin within its standard error says only that it is small.
            let squared_margin = goal.margin(means[leader], means[rival]).max(0.0).powi(2).max(variances[rival]);
            needs[rival] = (2.0 * self.threshold / squared_margin - 1.0 / variances[rival]).max(0.0);
        }
        let mut oracle = Oracle::new(problem);
        Ok(oracle.allocate(problem, goal, leader, &needs, Accuracy::ROUND)?.map_or(0.0, |design| design.upper))
    }
}

/// The region bounds all combinations at once, however many.
impl Bounds for Confidence<'_> {
    fn lower(&mut self, terms: Combination, _: f64) -> Result<f64> {
        let [mut direction, mut solved] = [(); 2].map(|()| Vector::zeros(self.problem.dimension()));
        interrupt::spend(direction.len() * direction.len())?;
        self.problem.answers.combine(terms, &mut direction);
        let variance = self.estimator.factor.solve(&direction, &mut solved);
        Ok(direction.dot(&self.estimator.parameter) - (2.0 * self.threshold * variance).sqrt())
    }

    fn is_positive(&mut self, terms: Combination) -> Result<bool> {
        Ok(self.lower(terms, 0.0)? > 0.0)
    }
}
