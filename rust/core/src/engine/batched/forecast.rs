//! The samples still needed, found by playing the experiment to its end under truths that the data allow.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::planner::Caution;
use crate::capacity::MAX_SAMPLES;
use crate::engine::{Batched, Engine, Forecast};
use crate::error::Result;
use crate::linalg::{Factor, Vector};
use crate::model::{Fit, Law, Origin, Outstanding, Sample, Tails, Tally};
use crate::random::{Random, Stream, stream};

/// The longest of 15 is passed one time in 16, which leaves room for truths that were not drawn.
const REHEARSALS: usize = 15;
/// The multiply-adds of one batch in each of all the rehearsals. A larger problem has fewer.
const WORK: usize = 30_000_000;
/// A rehearsal has no levels to estimate, no skew to wait out and no model check.
const OMISSIONS: f64 = 1.12;
const MOST_BATCHES: u64 = 80;

impl Batched {
    /// `None` if no batch is left.
    pub(super) fn rehearse(&self) -> Result<Option<Forecast>> {
        let (problem, answers) = (&self.problem, self.problem.answers.len());
        let pairs = self.rounds.as_ref().map_or(self.claims[0].open.len(), |_| 3 * answers * answers);
        let count =
            (WORK / (10 * Factor::work(&problem.arms, &problem.answers) + 1000 * (answers + pairs))).min(REHEARSALS);
        if self.config.max_batches.is_some_and(|most| self.batches >= most) {
            return Ok(None);
        }
        if count < 5 {
            let plan = self.planner.clone().plan(problem, &self.pool, &self.claims, &self.reserve, Caution::Neutral)?;
            return Ok(plan.need.is_finite().then_some(Forecast { likely: plan.need, high: None }));
        }
        // Long steps keep it quick. They are cut to the last batch, as a laboratory's are, until that is a small part.
        let mut start = Self { budget: None, ..self.clone() };
        (start.config.tuning.share_of_need, start.config.tuning.most_growth) = (0.8, 1.0);
        (start.pool.levels, start.pool.tallies) = (None, self.pool.levelled.clone());
        (start.config.batch_size, start.scout) = (None, None);
        start.config.max_batches.take_if(|_| self.config.batch_size.is_some());
        start.review()?;
        let mut random = stream(self.pool.total, Stream::Environment);
        let lengths = (0..count).map(|_| start.clone().play_out(&self.draw_truth(&mut random)?, &mut random));
        let mut lengths = lengths.collect::<Result<Vec<f64>>>()?;
        lengths.sort_by(f64::total_cmp);
        Ok(Some(Forecast { likely: OMISSIONS * lengths[count / 2], high: Some(OMISSIONS * lengths[count - 1]) }))
    }

    fn play_out(mut self, laws: &[Law], random: &mut Random) -> Result<f64> {
        let (done, first, mut requests) = (self.pool.total, self.batches, Vec::new());
        let plate = self.last_size.max(self.least_for(&self.planner.opening));
        while self.verdict.is_none()
            && self.batches < self.config.max_batches.unwrap_or(first + MOST_BATCHES)
            && self.pool.total < MAX_SAMPLES
        {
            let outstanding = Outstanding { counts: &[], batches: self.batches };
            let most = if self.config.max_batches.is_some() { MAX_SAMPLES } else { plate.max(self.pool.total / 4) };
            let size = self.wanted(MAX_SAMPLES, outstanding)?.min(most);
            self.plan(size, outstanding, &mut requests)?;
            let samples: Vec<Sample> =
                requests.iter().map(|&(arm, count)| Sample { arm, tally: laws[arm].measure(count, random) }).collect();
            self.absorb(&samples, Origin::Asked)?;
        }
        Ok((self.pool.total - done) as f64)
    }

    /// Noisy means are further apart than the true ones, so each is shrunk to their centre before its error is drawn.
    fn draw_truth(&self, random: &mut Random) -> Result<Vec<Law>> {
        let (problem, pool) = (&*self.problem, &self.pool);
        let unit = if problem.noise.tails() == Tails::Unscaled { pool.spread } else { 1.0 };
        let sigma = |arm: usize| unit / (problem.inverse_scales[arm] * pool.guesses.precisions[arm].sqrt());
        let mean = |arm: usize| pool.fitted[arm] / problem.inverse_scales[arm];
        let variance = |arm: usize| (unit / problem.inverse_scales[arm]).powi(2) / pool.information[arm];
        let seen: Vec<usize> = (0..problem.arms.len()).filter(|&arm| pool.information[arm] > 0.0).collect();
        let average = |of: &dyn Fn(usize) -> f64| seen.iter().map(|&arm| of(arm)).sum::<f64>() / seen.len() as f64;
        let (centre, noise) =
            (average(&mean), average(&variance) * (problem.dimension() as f64 / seen.len() as f64).min(1.0));
        let spread =
            (average(&|arm| (mean(arm) - centre).powi(2)) - noise).max(noise * (2.0 / seen.len() as f64).sqrt());
        let mut draw = |arm: usize| {
            let kept = spread / (spread + if problem.arms.is_diagonal() { variance(arm) } else { noise });
            let truth = centre
                + kept * (mean(arm) - centre)
                + (kept * variance(arm)).sqrt() * random.sample::<f64, _>(StandardNormal);
            Sample { arm, tally: Tally::new(1, truth, 0.0) }
        };
        let drawn: Vec<Sample> = seen.iter().map(|&arm| draw(arm)).collect();
        let means: Vector =
            problem.arms.projected(&Fit::weighted(problem, &drawn, |it| pool.information[it.arm])?.parameter);
        let (low, high) = problem.noise.range().unwrap_or((f64::MIN, f64::MAX));
        Ok((0..means.len())
            .map(|arm| Law::Gaussian {
                mean: (means[arm] / problem.inverse_scales[arm]).clamp(low, high),
                sigma: sigma(arm),
            })
            .collect())
    }
}
