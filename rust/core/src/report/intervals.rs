//! (low, high) for each of the user's answers. Each list holds in full with probability 1 − δ, a δ of its own.

use std::sync::Arc;

use super::{Report, Status};
use crate::error::Result;
use crate::evidence::bounds::{Bounds, least_ratio};

const UNKNOWN: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

impl Report {
    /// `of` gives the interval of a distinct answer, from bounds on a `family` of that size.
    fn intervals(
        &self,
        family: usize,
        mut of: impl FnMut(&mut dyn Bounds, usize) -> Result<(f64, f64)>,
    ) -> Result<Vec<(f64, f64)>> {
        let rows = self.problem.answers_by_row();
        let Some(mut bounds) = self.engine.bounds(family as f64).filter(|_| self.status != Status::ModelRejected)
        else {
            return Ok(vec![UNKNOWN; rows.len()]);
        };
        let found = (0..self.problem.answers.len()).map(|answer| {
            let is_listed = rows[self.problem.row_of(answer).0] == answer;
            if is_listed { of(&mut *bounds, answer) } else { Ok(UNKNOWN) }
        });
        let found = found.collect::<Result<Vec<_>>>()?;
        Ok(rows.iter().map(|&answer| found[answer]).collect())
    }

    /// The range of an answer's mean.
    fn range(&self) -> (f64, f64) {
        self.problem.noise.range().filter(|_| Arc::ptr_eq(&self.problem.arms, &self.problem.answers)).unwrap_or(UNKNOWN)
    }

    /// On each mean. One that drifts has none.
    pub fn limits(&self) -> Result<Vec<(f64, f64)>> {
        let (problem, (means, _), (low, high)) = (&self.problem, self.fitted()?, self.range());
        let is_fixed = problem.means_are_measurable && !self.estimates()?.is_drifting;
        self.intervals(2 * means.len(), |bounds, answer| {
            let mut side = |sign: f64| {
                Ok((sign * bounds.lower([(answer, sign), (answer, 0.0)], sign * means[answer])? * problem.unit)
                    .clamp(low, high))
            };
            Ok(if is_fixed { (side(1.0)?, side(-1.0)?) } else { (low, high) })
        })
    }

    /// As [`Self::intervals`], for each answer against the pick, whichever that is. With `is_capped`, no answer is
    /// further ahead than the certified ε, which costs the δ of that too.
    fn against_pick(
        &self,
        is_capped: bool,
        mut of: impl FnMut(&mut dyn Bounds, usize, usize) -> Result<(f64, f64)>,
    ) -> Result<Vec<(f64, f64)>> {
        let (problem, pick, answers) = (&self.problem, self.claim()?.0[0], self.problem.answers.len());
        let cap = if is_capped { self.certified_eps()? } else { f64::INFINITY };
        let mut gaps = self.intervals((answers * (answers - 1)).max(1), |bounds, answer| {
            if answer == pick { Ok((0.0, 0.0)) } else { of(bounds, answer, pick) }
        })?;
        for ((low, high), &answer) in gaps.iter_mut().zip(problem.answers_by_row()).filter(|it| problem.contends[*it.1])
        {
            (*low, *high) =
                if problem.goal.sign() > 0.0 { (low.min(cap), high.min(cap)) } else { (low.max(-cap), high.max(-cap)) };
            if answer == pick {
                (*low, *high) = (0.0, 0.0);
            }
        }
        Ok(gaps)
    }

    /// On each mean less the pick's.
    pub fn gaps(&self) -> Result<Vec<(f64, f64)>> {
        let (problem, (means, _), (low, high)) = (&self.problem, self.fitted()?, self.range());
        // If the level is a factor, a difference drifts with it.
        let is_fixed = !problem.goal.is_multiplicative() || !self.estimates()?.is_drifting;
        self.against_pick(!problem.goal.is_multiplicative(), |bounds, answer, pick| {
            let mut lead = |one: usize, other: usize| {
                Ok((bounds.lower([(one, 1.0), (other, -1.0)], means[one] - means[other])? * problem.unit)
                    .max(low - high))
            };
            Ok(if is_fixed { (lead(answer, pick)?, -lead(pick, answer)?) } else { (low - high, high - low) })
        })
    }

    /// On each mean less the pick's, as a share of that mean, which must be positive.
    pub fn relative_gaps(&self) -> Result<Vec<(f64, f64)>> {
        self.against_pick(self.problem.goal.is_multiplicative(), |bounds, answer, pick| {
            Ok((1.0 - 1.0 / least_ratio(bounds, answer, pick)?, 1.0 - least_ratio(bounds, pick, answer)?))
        })
    }
}
