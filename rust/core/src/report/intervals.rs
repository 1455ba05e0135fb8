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
    pub(super) fn range(&self) -> (f64, f64) {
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

    /// On each mean less that of `base`, which `is_named` beforehand or may be any: as a difference, or as a share of the answer's own mean,
    /// which must be positive.
    fn against(&self, base: usize, is_named: bool, is_share: bool) -> Result<Vec<(f64, f64)>> {
        let (problem, (means, _), (low, high)) = (&self.problem, self.fitted()?, self.range());
        // If the level is a factor, a difference drifts with it.
        let is_fixed = !problem.goal.is_multiplicative() || !self.estimates()?.is_drifting;
        let others = problem.answers.len() - 1;
        let family = if is_named { 2 * others } else { others * (others + 1) };
        self.intervals(family.max(1), |bounds, answer| {
            let mut lead = |one: usize, other: usize| {
                Ok((bounds.lower([(one, 1.0), (other, -1.0)], means[one] - means[other])? * problem.unit)
                    .max(low - high))
            };
            Ok(match is_share {
                _ if answer == base => (0.0, 0.0),
                true => (1.0 - 1.0 / least_ratio(bounds, answer, base)?, 1.0 - least_ratio(bounds, base, answer)?),
                false if is_fixed => (lead(answer, base)?, -lead(base, answer)?),
                false => (low - high, high - low),
            })
        })
    }

    /// Against the pick. If that is certified against the best, in these units, no answer is further ahead than the
    /// certified ε, which costs the δ of that too.
    pub fn gaps(&self, is_share: bool) -> Result<Vec<(f64, f64)>> {
        let (problem, pick) = (&self.problem, self.pick()?);
        let is_near_best = problem.question.is_best() || problem.question.fallback().is_some();
        let cap = if is_near_best && is_share == problem.goal.is_multiplicative() {
            self.certified_eps()?
        } else {
            f64::INFINITY
        };
        let mut gaps = self.against(pick, false, is_share)?;
        for ((low, high), &answer) in gaps.iter_mut().zip(problem.answers_by_row()).filter(|it| problem.contends[*it.1])
        {
            (*low, *high) = match problem.goal.sign() > 0.0 {
                _ if answer == pick => (0.0, 0.0),
                true => (low.min(cap), high.min(cap)),
                false => (low.max(-cap), high.max(-cap)),
            };
        }
        Ok(gaps)
    }

    /// Against the question's control or option. Under a multiplicative ε they are shares of its mean.
    pub fn lifts(&self) -> Result<Option<Vec<(f64, f64)>>> {
        let Some(base) = self.problem.question.reference() else { return Ok(None) };
        let is_share = self.problem.goal.is_multiplicative();
        let lift = |gap: f64| if is_share { 1.0 / (1.0 - gap.min(1.0)) - 1.0 } else { gap };
        Ok(Some(self.against(base, true, is_share)?.into_iter().map(|(low, high)| (lift(low), lift(high))).collect()))
    }
}
