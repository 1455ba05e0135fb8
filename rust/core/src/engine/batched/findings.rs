//! What Batched has found, and its state for a trace.

use super::planner::{least_size, waits};
use crate::engine::{Batched, Details, Estimates, Findings, Forecast, Lead, Terms, Traced};
use crate::error::Result;
use crate::evidence::betting::BookBounds;
use crate::evidence::bounds::Bounds;
use crate::evidence::inversion::Pick;
use crate::model::{Sample, Table, Tally};
use crate::question::Pair;

/// A full trace has the stakes of the pairs among this many answers.
const TRACED_ANSWERS: usize = 32;
/// An ask of this size has a level of its own, however many independent arms there are.
const LEVELLED_SIZE: u64 = 12;
/// An ask must also be one part in this many of the evidence, which keeps the number of records logarithmic.
const LEVELLED_GROWTH: u64 = 5000;

impl Batched {
    fn useful_size(&self) -> u64 {
        let (problem, each) = (&self.problem, self.problem.noise.least_count());
        if !problem.has_levels {
            return (4 * least_size(problem)).max(32).max(self.least_step());
        }
        // Under skew small asks are pooled, unless they are known to need their levels.
        let is_drifting = self.pool.levels.as_ref().is_some_and(|levels| levels.is_drifting);
        let unbiased =
            if is_drifting { 0 } else { problem.noise.least_batch(&self.pool.levelled).min(self.pool.total / 4) };
        let covering = (each * problem.arms.len() as u64).clamp(4 * each, LEVELLED_SIZE).max(unbiased);
        (if problem.answers.is_diagonal() { covering } else { least_size(problem).max(4) })
            .max(self.reserve.played / LEVELLED_GROWTH)
    }
}

impl Findings for Batched {
    fn terms(&self) -> Terms {
        Terms {
            test: "e-value",
            is_proved: true,
            needs_unique_best: self.problem.goal.eps() == 0.0 && self.config.max_batches.is_none(),
            useful_size: self.useful_size(),
            fixed_size: self.config.batch_size,
            first_size: self.config.first_batch,
            max_batches: self.config.max_batches.unwrap_or(u64::MAX),
        }
    }

    fn tallies(&self) -> &[Tally] {
        &self.pool.tallies
    }

    fn leading(&self) -> Option<Lead> {
        let leads = self.pool.candidates.iter().zip(&self.claims).map(|(candidate, open_claim)| {
            let (weakest, evidence) = open_claim.weakest().unwrap_or((candidate.hardest, -self.problem.delta.ln()));
            Lead { claim: candidate.claim.clone(), weakest, evidence }
        });
        // With a mean for each arm the pooled data know more than the bets, which few of the batches serve.
        let leads = leads.take(if self.problem.is_exact { usize::MAX } else { 1 });
        leads.reduce(|best, other| if other.evidence > best.evidence { other } else { best })
    }

    fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        if self.book.records.is_empty() || !self.pool.has_defined_goal() {
            return Ok(f64::INFINITY);
        }
        match &self.rounds {
            None => self.book.certified_eps(pick),
            Some(rounds) if !self.problem.goal.is_multiplicative() => rounds.certified_eps(pick),
            Some(rounds) => {
                let is_settled = rounds.open_pairs(pick.claim.0[0]).next().is_none();
                Ok(self.book.certified_eps(pick)?.min(if is_settled { self.problem.goal.eps() } else { f64::INFINITY }))
            }
        }
    }

    fn bounds(&self, family: f64) -> Option<Box<dyn Bounds + '_>> {
        Some(Box::new(BookBounds::new(&self.book, family)))
    }

    fn estimates(&self, later: &[Vec<Sample>]) -> Result<Option<Estimates>> {
        let (problem, mut pool) = (&self.problem, self.pool.clone());
        if !later.is_empty() {
            pool.level(problem, later.iter().map(Vec::as_slice))?;
        }
        let guided_means = pool.guided(problem)?.map(|guided| problem.answers.projected(&guided.means));
        let is_drifting = pool.levels.is_some_and(|levels| levels.is_drifting);
        Ok(Some(Estimates { tallies: pool.levelled, guided_means, is_drifting }))
    }

    fn note(&self, arms: &Table) -> Option<String> {
        let (problem, pool) = (&self.problem, &self.pool);
        let settled = self.claims.iter().find(|it| it.open.is_empty() && self.verdict.is_none());
        let wait = settled.and_then(|it| waits(problem, pool, &it.claim)).map(|(_, (rival, reason))| {
            format!("The stop waits on the comparison with arm {}: {reason}.", arms.label(rival))
        });
        let has_scout_stopped = self.scout.is_none() && self.dismissal.is_some_and(|it| it.has_stopped);
        let shortcut = (has_scout_stopped && self.verdict.is_none() && !pool.guide.is_doubted).then_some(
            "If the formula is exact, the data suffice already, and exact_model=True would stop; the rest confirms the pick without it.",
        );
        let parts: Vec<&str> =
            [wait.as_deref(), shortcut, problem.noise.remark(&pool.levelled)].into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    fn forecast(&self) -> Result<Option<Forecast>> {
        if self.pool.candidates.is_empty() || self.verdict.is_some() {
            return Ok(None);
        }
        self.rehearse()
    }
}

impl Traced for Batched {
    fn boundary(&mut self) -> f64 {
        -self.problem.delta.ln()
    }

    /// What was fixed before the last batch, and then what is guessed for the next.
    fn details(&self) -> Details {
        let stakes = &self.book.records.last().map(|record| record.stakes.clone()).unwrap_or_default();
        let answers = &self.problem.answers_by_row()[..self.problem.answers_by_row().len().min(TRACED_ANSWERS)];
        vec![
            (
                "stakes",
                answers
                    .iter()
                    .flat_map(|&answer| answers.iter().map(move |&rival| stakes.of(Pair::new(answer, rival))))
                    .collect(),
            ),
            ("focus", vec![stakes.focus.floor, stakes.focus.knee]),
            ("next_precisions", self.pool.guesses.precisions.to_vec()),
            ("next_support", self.pool.guesses.support.to_vec()),
            ("next_centres", self.pool.guesses.centres.to_vec()),
        ]
    }
}
