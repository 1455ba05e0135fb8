//! A budget that falls short is spent on the least ε that it can certify.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Batched;
use super::reserve::Horizon;
use crate::error::Result;
use crate::evidence::betting::{OpenClaim, Rounds};
use crate::question::Problem;

/// The bets so far, replayed at an ε that is within reach. The pool's goal is then at that ε too.
#[derive(Clone)]
pub struct Aim {
    /// What is added to ε.
    extra: f64,
    pub claim: OpenClaim,
    pub rounds: Option<Rounds>,
}

/// What was added to ε, if anything, after so many samples and with so many left.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Survey {
    samples: u64,
    room: u64,
    extra: f64,
}

impl Batched {
    /// The samples that are left, if that is fixed.
    pub(super) fn room(&self) -> Option<u64> {
        let plates = self.config.max_batches.zip(self.config.batch_size).map(|(most, size)| most.saturating_mul(size));
        self.budget.into_iter().chain(plates).min().map(|most| most.saturating_sub(self.pool.total))
    }

    /// `None` if no budget is fixed.
    pub fn survey(&self) -> Option<Survey> {
        Some(Survey {
            samples: self.pool.total,
            room: self.room()?,
            extra: self.aim.as_ref().map_or(0.0, |aim| aim.extra),
        })
    }

    /// Takes the aim that the log has for this point, which needs no claims. Returns false if it should have one.
    pub(super) fn recall_aim(&mut self) -> Result<bool> {
        let Some(Survey { samples, room, .. }) = self.survey() else {
            self.aim = None;
            return Ok(true);
        };
        let later = &self.logged_surveys[self.logged_surveys.partition_point(|it| it.samples < samples)..];
        let Some(&Survey { extra, .. }) = later.first().filter(|it| (it.samples, it.room) == (samples, room)) else {
            return Ok(false);
        };
        if self.drop_aim() && extra > 0.0 {
            let (aimed, rounds) = self.eased(extra)?;
            self.set_aim(&aimed, Aim { extra, claim: OpenClaim::new(self.pool.candidates[0].claim.clone()), rounds });
        }
        Ok(true)
    }

    /// Returns whether another may be taken.
    fn drop_aim(&mut self) -> bool {
        let may_aim = !self.pool.candidates.is_empty() && !self.problem.goal.is_multiplicative();
        self.aim = None;
        if may_aim {
            self.pool.goal = self.problem.goal.scaled(1.0 / self.pool.spread);
        }
        may_aim
    }

    fn set_aim(&mut self, aimed: &Problem, aim: Aim) {
        (self.pool.goal, self.aim) = (aimed.goal.scaled(1.0 / self.pool.spread), Some(aim));
    }

    /// The problem with `extra` added to ε, and the test for few batches on it.
    fn eased(&self, extra: f64) -> Result<(Arc<Problem>, Option<Rounds>)> {
        let goal = self.problem.goal.with_eps(self.problem.goal.eps() + extra);
        let aimed = Arc::new(Problem { goal, ..(*self.problem).clone() });
        let rounds =
            self.rounds.as_ref().map(|rounds| rounds.eased(&aimed, self.pool.candidates[0].answer)).transpose()?;
        Ok((aimed, rounds))
    }

    pub(super) fn take_aim(&mut self) -> Result<()> {
        if !self.drop_aim() {
            return Ok(());
        }
        let problem = Arc::clone(&self.problem);
        let Some(room) = self.room().filter(|&room| room > 0) else { return Ok(()) };
        let each = (room + self.pool.total) as f64 / problem.arms.len() as f64;
        if problem.formula().is_some() && each < self.config.tuning.thin_count {
            return Ok(());
        }
        let surveyor = self.surveyor.get_or_insert_with(|| self.planner.clone());
        surveyor.forget();
        let Some(lack) = surveyor.within(&problem, &self.pool, &self.claims[0], room as f64)? else {
            return Ok(());
        };
        // A stop that is nearly within reach is still worth trying for.
        if lack < 0.5 * self.pool.least_margin() {
            return Ok(());
        }
        for share in [1.0, 0.7, 0.4] {
            let extra = self.config.tuning.aim * share * lack * self.pool.spread * problem.unit;
            let (aimed, rounds) = self.eased(extra)?;
            let claim = match &rounds {
                Some(rounds) => rounds.open(self.pool.candidates[0].answer),
                None => {
                    self.updated(OpenClaim::new(self.claims[0].claim.clone()), &self.book.moved_to(&aimed, false))?
                }
            };
            if !claim.open.is_empty() {
                self.set_aim(&aimed, Aim { extra, claim, rounds });
                break;
            }
        }
        Ok(())
    }

    /// The test for few batches, as the plans should see it.
    pub(super) fn aimed_rounds(&self) -> Option<Rounds> {
        self.aim.as_ref().map_or(&self.rounds, |aim| &aim.rounds).clone()
    }

    /// Before any data, the margin within reach is that of a design somewhat sharper than the opening.
    pub(super) fn horizon(&self) -> Option<Horizon> {
        let room = self.room()? as f64;
        let margin = match self.pool.candidates.first() {
            Some(best) => self.aim.as_ref().map(|_| self.pool.margin(best.hardest))?,
            None => (-(self.problem.delta * self.problem.equal_stake()).ln() * self.planner.widest / room).sqrt(),
        };
        (margin.is_normal() && (self.aim.is_some() || margin > self.pool.least_margin()))
            .then_some(Horizon { room, margin })
    }
}
