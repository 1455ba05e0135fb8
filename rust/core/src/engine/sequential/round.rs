//! A round after the opening: the pull, the new recommendation and the stopping test.

use super::{AnyRule, Judgement, Sequential, Stopping, Update};
use crate::error::Result;
use crate::linalg::simd::*;
use crate::model::{Law, Sample};
use crate::question::Claim;
use crate::random::Random;

impl Sequential {
    /// Up to `most` rounds, in one choice of the code for the processor and the sizes. Choosing it at every step
    /// would be a sixth of a small round.
    pub(super) fn simulate(&mut self, most: u64, laws: &[Law], random: &mut Random) -> Result<u64> {
        specialized!(self.state.estimator.size, cpu => self.simulate_in(cpu, most, laws, random))
    }

    #[inline(always)]
    fn simulate_in<C: Cpu>(&mut self, cpu: C, most: u64, laws: &[Law], random: &mut Random) -> Result<u64> {
        for pulls in 1..most + 1 {
            let begun = match &mut self.rule {
                AnyRule::LeBai(rule) if const { C::IS_SMALL } => {
                    let leader = self.state.recommender.standing.leader;
                    rule.begin(cpu, &mut self.state.view(&self.problem, None, &mut self.workspace), leader)
                }
                _ => None,
            };
            let arm = match begun {
                Some((arm, _)) => arm,
                None => self.state.decide(&self.problem, &mut *self.rule, None, &mut self.workspace)?,
            };
            self.observe_in(cpu, &[Sample { arm, tally: laws[arm].measure(1, random) }]);
            // Each half of the learner's step is a chain of waits, which the engine's work after it fills.
            if let (AnyRule::LeBai(rule), Some((_, raised))) = (&mut self.rule, begun) {
                rule.finish(cpu, raised);
            }
            self.review_in(cpu, false)?;
            if self.verdict.is_some() {
                return Ok(pulls);
            }
        }
        Ok(most)
    }

    pub(super) fn take(&mut self, samples: &[Sample]) -> Result<()> {
        specialized!(self.state.estimator.size, cpu => {
            self.observe_in(cpu, samples);
            self.review_in(cpu, false)
        })
    }

    #[inline(always)]
    fn observe_in<C: Cpu>(&mut self, cpu: C, samples: &[Sample]) {
        self.state.estimator.observe_in(cpu, &self.problem, samples, self.workspace.prepared.as_deref_mut());
    }

    /// The first fit and review, once the opening is in.
    pub(super) fn open(&mut self) -> Result<()> {
        self.state.estimator.refresh(&self.problem);
        vectorized!(simd => self.review_in(simd, true))
    }

    /// Recommends and tests, as far as the schedule has them due.
    #[inline(always)]
    fn review_in<C: Cpu>(&mut self, cpu: C, is_first: bool) -> Result<()> {
        let (due, tested) = self.schedule.as_mut().map_or((true, true), |schedule| {
            let due = schedule.is_due(self.state.estimator.total, &mut self.workspace.random);
            (due, due || schedule.update == Update::Sticky)
        });
        self.recommend_in(cpu, !due && !is_first)?;
        if matches!(self.stopping, Stopping::Original { .. }) {
            return Ok(());
        }
        let passes = tested && self.state.recommender.standing.evidence > self.threshold_floor && self.confirm()?;
        self.verdict = passes.then(|| Claim(vec![self.state.standing().leader.0]));
        Ok(())
    }

    #[inline(always)]
    fn recommend_in<C: Cpu>(&mut self, cpu: C, keep: bool) -> Result<()> {
        self.state.recommend_in(cpu, &self.problem, keep)?;
        if self.stopping != Stopping::Glr {
            self.judge()?;
        }
        Ok(())
    }

    fn judge(&mut self) -> Result<()> {
        match self.rule.judge(&mut self.state.view(&self.problem, None, &mut self.workspace))? {
            Judgement::Stop(slot) => self.verdict = slot.map(|slot| Claim(vec![self.state.estimator.id(slot).0])),
            Judgement::Evidence(standing) => self.state.recommender.standing = standing,
        }
        Ok(())
    }

    /// Repeats the test on a fresh solve, so that drift never issues a certificate.
    #[cold]
    fn confirm(&mut self) -> Result<bool> {
        let value = self.workspace.threshold.value(&self.state.estimator);
        self.threshold_floor = self.workspace.threshold.floor(&self.state.estimator, value);
        if self.state.recommender.standing.evidence <= value {
            return Ok(false);
        }
        self.state.estimator.refresh(&self.problem);
        vectorized!(simd => self.recommend_in(simd, true))?;
        Ok(self.state.recommender.standing.evidence > self.workspace.threshold.value(&self.state.estimator))
    }
}
