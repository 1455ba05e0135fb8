//! A budget that falls short is spent on the least ε that it can certify.

use std::sync::Arc;

use super::Batched;
use super::reserve::Horizon;
use crate::error::Result;
use crate::evidence::betting::{OpenClaim, Rounds};
use crate::question::Problem;

/// The bets so far, replayed at an ε that is within reach. The pool's goal is then at that ε too.
#[derive(Clone)]
pub struct Aim {
    pub claim: OpenClaim,
    pub rounds: Option<Rounds>,
}

impl Batched {
    /// The samples that are left, if that is fixed.
    pub(super) fn room(&self) -> Option<u64> {
        let plates = self.config.max_batches.zip(self.config.batch_size).map(|(most, size)| most.saturating_mul(size));
        self.budget.into_iter().chain(plates).min().map(|most| most.saturating_sub(self.pool.total))
    }

    pub(super) fn take_aim(&mut self) -> Result<()> {
        let (problem, scale) = (Arc::clone(&self.problem), 1.0 / self.pool.spread);
        let may_aim = !self.pool.candidates.is_empty() && !problem.goal.is_multiplicative();
        self.aim = None;
        if !may_aim {
            return Ok(());
        }
        self.pool.goal = problem.goal.scaled(scale);
        let Some(room) = self.room().filter(|&room| room > 0) else { return Ok(()) };
        let each = (room + self.pool.total) as f64 / problem.arms.len() as f64;
        if problem.formula().is_some() && each < self.config.tuning.thin_count {
            return Ok(());
        }
        let surveyor = self.surveyor.get_or_insert_with(|| {
            let mut planner = self.planner.clone();
            planner.forget();
            planner
        });
        let Some(lack) = surveyor.within(&problem, &self.pool, &self.claims[0], room as f64)? else {
            return Ok(());
        };
        // A stop that is nearly within reach is still worth trying for.
        if lack < 0.5 * self.pool.least_margin() {
            return Ok(());
        }
        for share in [1.0, 0.7, 0.4] {
            let extra = self.config.tuning.aim * share * lack * self.pool.spread * problem.unit;
            let aimed =
                Arc::new(Problem { goal: problem.goal.with_eps(problem.goal.eps() + extra), ..(*problem).clone() });
            let rounds = self.rounds.as_ref().map(|rounds| rounds.moved_to(&aimed, false)).transpose()?;
            let claim = match &rounds {
                Some(rounds) => rounds.open(self.pool.candidates[0].answer),
                None => {
                    self.updated(OpenClaim::new(self.claims[0].claim.clone()), &self.book.moved_to(&aimed, false))?
                }
            };
            if !claim.open.is_empty() {
                (self.pool.goal, self.aim) = (aimed.goal.scaled(scale), Some(Aim { claim, rounds }));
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
