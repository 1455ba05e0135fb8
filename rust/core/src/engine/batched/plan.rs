//! A design for the next batch, and its rounding to whole counts.

use crate::design::{apportion, exchange_one, top_up};
use crate::error::Result;
use crate::interrupt;
use crate::linalg::{Factor, Span, Vector};
use crate::model::{Request, requests};
use crate::question::Problem;
use crate::random::phase;

/// An arm that the design gives fewer pulls than this is light.
const LEAST_PULLS: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Plan {
    pub weights: Vector,
    /// A generic mix of the directions that the batch must be able to measure.
    pub probe: Vector,
    /// The samples that the design needs to finish; infinite if nothing is known.
    pub need: f64,
    /// Among independent arms: the one that every open comparison has.
    pub anchor: Option<usize>,
}

impl Plan {
    /// The plan that gives independent arms the pulls that they are `owed`.
    pub fn of_pulls(owed: Vector) -> Self {
        let (need, anchor, mut weights) = (owed.sum(), owed.argmax(), owed.clone());
        weights.normalise();
        Self { weights, probe: owed, need, anchor: Some(anchor) }
    }

    /// The independent arms that an open comparison has.
    pub fn support(&self, problem: &Problem) -> impl Iterator<Item = usize> {
        let rounding = 1e-24 * self.probe.dot(&self.probe);
        (0..self.probe.len()).filter(move |&arm| self.probe[arm].powi(2) > rounding && problem.is_offered[arm])
    }

    /// A batch of independent arms that is too small for them all. It has the anchor, through which the batches'
    /// levels compare, and some others. They are drawn by weight with the `seed`, or in an opening by least `counts`.
    pub fn round_small(&self, problem: &Problem, size: u64, each: u64, counts: &[u64], seed: u64) -> Vec<Request> {
        let mut others: Vec<usize> = self.support(problem).collect();
        let anchor = self.anchor.unwrap_or(others[0]);
        others.retain(|&arm| arm != anchor);
        // The anchor's best count is about the root of the number of others, times theirs.
        let slots = (size / each) as f64;
        let places =
            (slots - ((slots + 0.25).sqrt() - 0.5).max(slots * self.weights[anchor]).round().max(1.0)).max(1.0) as u64;
        let (weights, mut batch) =
            (others.iter().map(|&arm| self.weights[arm]).collect::<Vec<_>>(), vec![0; counts.len()]);
        let drawn = match self.anchor {
            Some(_) => apportion(&weights, &vec![0; others.len()], places, |at, pulls| pulls + phase(seed, at)),
            None => top_up(
                &vec![1.0; others.len()],
                &others.iter().map(|&arm| counts[arm] / each).collect::<Vec<_>>(),
                places,
            ),
        };
        drawn.into_iter().for_each(|(at, count)| batch[others[at]] = each * count);
        batch[anchor] = size - each * places;
        requests(&batch)
    }

    /// Whole counts. Arms too light for a pull are left out, and then the fewest are put back that let the
    /// batch measure every open direction exactly: one that it almost spans would gain nothing.
    /// Independent arms get at least `each`. The spare pulls even out `earlier` batches of the same plan.
    pub fn round(&self, problem: &Problem, size: u64, each: u64, earlier: &[u64]) -> Result<Vec<Request>> {
        let arms = &problem.arms;
        let least = LEAST_PULLS / size as f64;
        let mut order: Vec<usize> = (0..arms.len()).filter(|&arm| problem.is_offered[arm]).collect();
        order.sort_by(|&left, &right| self.weights[right].total_cmp(&self.weights[left]));
        // The light arms' weight must go somewhere: keep as many of them as it would have paid for.
        let heavy = order.partition_point(|&arm| self.weights[arm] >= least);
        let light: f64 = order[heavy..].iter().map(|&arm| self.weights[arm]).sum();
        let places = (heavy + (light * size as f64) as usize).clamp(1, size as usize);
        // Among many arms of like weight the heaviest are much alike, so those that do not all fit are drawn by lot.
        // The chances go by the cube of the weight, since a light arm in place of a heavy one costs samples.
        let sure = order.partition_point(|&arm| self.weights[arm] * size as f64 >= 1.0);
        if !arms.is_diagonal()
            && order.get(places).is_some_and(|&arm| self.weights[arm] > 0.5 * self.weights[order[(sure + places) / 2]])
        {
            let seed = self.need.to_bits() ^ (size + earlier.iter().sum::<u64>());
            order[sure..].sort_by_cached_key(|&arm| (phase(seed, arm).cbrt() / self.weights[arm]).to_bits());
        }
        order.truncate(places);

        let mut kept = vec![0.0; arms.len()];
        order.iter().for_each(|&arm| kept[arm] = self.weights[arm]);
        let mut essential = vec![0; arms.len()];
        if arms.is_diagonal() {
            self.support(problem).for_each(|arm| essential[arm] = each);
        } else {
            self.spanning_arms(problem, &order)?.into_iter().for_each(|arm| essential[arm] = 1);
        }
        let due: u64 = essential.iter().sum();
        if due > size {
            return Ok(top_up(&kept, &vec![0; arms.len()], size));
        }
        let have: Vec<u64> = (0..arms.len()).map(|arm| essential[arm] + earlier.get(arm).unwrap_or(&0)).collect();
        top_up(&kept, &have, size - due).into_iter().for_each(|(arm, count)| essential[arm] += count);
        if !arms.is_diagonal() {
            interrupt::spend(Factor::work(arms, arms))?;
            exchange_one(arms, &problem.is_offered, &self.probe, &mut essential);
        }
        Ok(requests(&essential))
    }

    /// Independent arms that span the probe: those of `preferred` first, then by matching pursuit.
    fn spanning_arms(&self, problem: &Problem, preferred: &[usize]) -> Result<Vec<usize>> {
        let (arms, mut span) = (&problem.arms, Span::default());
        let mut chosen: Vec<usize> = Vec::new();
        for &arm in preferred {
            interrupt::spend(span.rank() * problem.dimension())?;
            if span.rank() < problem.dimension() && span.extend(&arms.row(arm)) {
                chosen.push(arm);
            }
        }
        loop {
            interrupt::spend(arms.work())?;
            let missing = span.residual(&self.probe);
            let mut scores = arms.projected(&missing);
            (0..arms.len())
                .for_each(|arm| scores[arm] *= scores[arm] * self.weights[arm] * f64::from(problem.is_offered[arm]));
            let arm = scores.argmax();
            if missing.dot(&missing) <= 1e-26 * self.probe.dot(&self.probe)
                || scores[arm] == 0.0
                || !span.extend(&arms.row(arm))
            {
                return Ok(chosen);
            }
            chosen.push(arm);
        }
    }
}
