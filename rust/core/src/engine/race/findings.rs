//! What a race has found.

use super::Race;
use crate::engine::{Details, Estimates, Findings, Forecast, Lead, Terms, Traced};
use crate::error::Result;
use crate::evidence::bounds::{Bounds, Combination};
use crate::evidence::inversion::{Pick, first_passing, least_eps};
use crate::interrupt;
use crate::model::{Sample, Table, Tally};
use crate::question::{Margin, Pair};

impl Race {
    fn is_won(&self, margin: Margin, level: f64) -> Result<bool> {
        let mut duel = self.test.start();
        self.test.read(&mut duel, &self.scores, margin, level, true);
        interrupt::spend(20 * duel.margins.count as usize).map(|()| duel.is_won)
    }

    /// The scores to come, were every margin `errors` standard errors above what it seems.
    fn work_left(&self, errors: f64) -> f64 {
        let mut targets = vec![0; self.tallies.len()];
        for &pair in &self.open {
            let length =
                (self.length(pair, errors).max(1.1 * self.depth(pair) as f64) as usize + 1).min(self.items.count);
            self.arms_of(pair).into_iter().for_each(|arm| targets[arm] = targets[arm].max(length));
        }
        targets.into_iter().enumerate().map(|(arm, target)| (target - self.scores.known(arm, target)) as f64).sum()
    }
}

impl Findings for Race {
    fn terms(&self) -> Terms {
        Terms {
            test: "e-value",
            is_proved: true,
            needs_unique_best: false,
            useful_size: 1,
            fixed_size: self.config.batch_size,
            first_size: None,
            max_batches: u64::MAX,
        }
    }

    fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    fn leading(&self) -> Option<Lead> {
        let (problem, stake) = (&self.problem, 1.0 / (self.level * self.problem.delta));
        let evidence = |pair: Pair| (pair, (stake * self.duels[&pair].e_value).max(f64::MIN_POSITIVE).ln());
        let weakest = self.open.iter().copied().map(evidence).min_by(|left, right| left.1.total_cmp(&right.1));
        let longest = || problem.comparisons(&self.claim).into_iter().max_by_key(|&pair| self.depth(pair));
        let (weakest, evidence) = weakest.or_else(|| Some((longest()?, -problem.delta.ln())))?;
        self.has_begun.then(|| Lead { claim: self.claim.clone(), weakest, evidence })
    }

    fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        let problem = &self.problem;
        pick.hardest_eps(problem, |pair, floor| {
            least_eps(&problem.goal, (floor, pick.ceiling), problem.unit, |goal| {
                self.is_won(goal.margin_of(pair), self.level)
            })
        })
    }

    fn bounds(&self, family: f64) -> Option<Box<dyn Bounds + '_>> {
        Some(Box::new(RaceBounds { race: self, level: family / self.problem.delta }))
    }

    fn estimates(&self, _: &[Vec<Sample>]) -> Result<Option<Estimates>> {
        let (means, _) = self.estimates_and_errors();
        let tallies = self.tallies.iter().zip(means.iter()).map(|(&tally, &mean)| Tally { mean, ..tally }).collect();
        Ok(Some(Estimates { tallies, guided_means: None, is_drifting: false }))
    }

    fn note(&self, arms: &Table) -> Option<String> {
        let (noise, delta) = (&self.problem.noise, self.problem.delta);
        let mut duels = self.open.iter().map(|pair| (self.arms_of(*pair)[1], &self.duels[pair]));
        if !self.open.is_empty() && self.is_exhausted() {
            return Some("The items ran out; a claim about their source needs more of them.".to_owned());
        }
        let (rival, duel) = duels.clone().all(|it| it.1.is_won).then(|| duels.next())??;
        let reason = noise.wait(&[(&duel.margins, 1.0)], 0.0, delta)?.reason;
        Some(format!("The stop waits on the differences from arm {}: {reason}.", arms.label(rival)))
    }

    fn forecast(&self) -> Result<Option<Forecast>> {
        let is_known = self.has_begun && !self.is_exhausted();
        Ok(is_known.then(|| Forecast { likely: self.work_left(0.2), high: Some(self.work_left(-0.7)) }))
    }
}

struct RaceBounds<'a> {
    race: &'a Race,
    level: f64,
}

impl Bounds for RaceBounds<'_> {
    fn lower(&mut self, terms: Combination, estimate: f64) -> Result<f64> {
        let is_won = |offset| self.race.is_won(Margin { terms, offset }, self.level);
        // The estimate may draw on other arms, so the search starts where the test is known to fail.
        let start = (0..64)
            .map(|doubling| -estimate - (f64::from(doubling).exp2() - 1.0))
            .find(|&offset| is_won(offset) != Ok(true));
        let excess = |offset| Ok(if is_won(offset)? { f64::INFINITY } else { f64::NEG_INFINITY });
        Ok(-first_passing(start.unwrap_or(-estimate), 0.25, excess)?)
    }

    fn is_positive(&mut self, terms: Combination) -> Result<bool> {
        self.race.is_won(Margin { terms, offset: 0.0 }, self.level)
    }
}

impl Traced for Race {
    fn boundary(&mut self) -> f64 {
        -self.problem.delta.ln()
    }

    fn details(&self) -> Details {
        Vec::new()
    }
}
