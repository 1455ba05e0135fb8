//! An experiment played to its end on guessed means, to say beforehand what it will take.

use rand::RngExt;
use rand_distr::StandardNormal;
use spec_math::cephes64::{ndtr, ndtri};

use super::{Experiment, Setup, Sheet, Totals};
use crate::capacity::check_numbers;
use crate::error::{Result, require};
use crate::model::{Law, Shape};
use crate::random::{Random, Stream, phase, stream};
use crate::report::{Report, Status};

/// What is guessed of each arm.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Guess {
    pub means: Vec<f64>,
    /// Bounded outcomes are by default as widely spread as their means allow.
    pub sigmas: Option<Vec<f64>>,
    /// That of two arms' scores on one item.
    pub correlation: f64,
    /// What every `ask` is given.
    pub size: Option<u64>,
}

impl Experiment {
    fn laws(&self, Guess { means, sigmas, correlation, .. }: &Guess) -> Result<Vec<Law>> {
        let arms = self.tallies.len();
        require!(means.len() == arms, "means has {} entries for {arms} arms", means.len());
        check_numbers(means, |arm| format!("means[{arm}]"))?;
        require!((0.0..1.0).contains(correlation), "correlation is {correlation}; it must be at least 0, and below 1");
        let is_valid =
            |sigmas: &Vec<f64>| sigmas.len() == arms && sigmas.iter().all(|sigma| (1e-60..1e60).contains(sigma));
        require!(sigmas.as_ref().is_none_or(is_valid), "sigma must be one positive number, or one for each arm");
        let law = |(arm, &mean): (usize, &f64)| {
            let sigma = sigmas.as_ref().map(|sigmas| sigmas[arm]);
            let Some((low, high)) = self.problem.noise.range() else {
                require!(sigma.is_some(), "sigma is needed: a guess at the spread of one measurement");
                return Ok(Law::Gaussian { mean, sigma: sigma.unwrap_or_default() });
            };
            require!((low..=high).contains(&mean), "means[{arm}] is {mean}, outside the noise's range [{low}, {high}]");
            let width = sigma.map_or(1.0, |sigma| (sigma / ((high - mean) * (mean - low)).sqrt()).min(1.0));
            let ends =
                if width < 1.0 { (mean + width * (low - mean), mean + width * (high - mean)) } else { (low, high) };
            Ok(Law::bounded(Shape::TwoPoint, mean, ends))
        };
        means.iter().enumerate().map(law).collect()
    }

    /// One run from the start, with the same engine and checks.
    pub fn rehearse(&self, guess: &Guess, seed: u64) -> Result<Report> {
        let (laws, random) = (self.laws(guess)?, &mut stream(seed, Stream::Environment));
        let mut run = Self {
            engine: self.engine.clone().seeded(seed),
            setup: Setup { seed, ..self.setup.clone() },
            ..self.clone()
        };
        while run.status() == Status::Running {
            let batch = run.ask(guess.size)?;
            if run.race().is_some() {
                let arms = batch.order(seed)?;
                let items = batch.slots(&arms);
                let score = |(&arm, &item): (&i64, &i64)| {
                    shared_draw(laws[arm as usize], phase(seed, item as usize), guess.correlation, random)
                };
                let values = arms.iter().zip(&items).map(score).collect();
                run.tell(&Sheet { arms, values, batches: Vec::new(), slots: items }, None)?;
                continue;
            }
            let (mut counts, mut sums, mut squares) =
                (vec![0; laws.len()], vec![0.0; laws.len()], vec![0.0; laws.len()]);
            for &(arm, count) in batch.requests() {
                let tally = laws[arm].measure(count, random);
                (counts[arm], sums[arm], squares[arm]) =
                    (count as i64, tally.mean * tally.size(), tally.spread_about(0.0));
                if self.problem.noise.refusal(0.5).is_some() && self.problem.noise.range() == Some((0.0, 1.0)) {
                    (sums[arm], squares[arm]) = (sums[arm].round(), sums[arm].round());
                }
            }
            run.tell_totals(Totals { counts, sums, sums_of_squares: Some(squares) }, None)?;
            run.check_can_end()?;
        }
        run.report(false)
    }
}

/// A score on an item whose difficulty is at this `quantile`, through a Gaussian copula.
fn shared_draw(law: Law, quantile: f64, correlation: f64, random: &mut Random) -> f64 {
    let luck = correlation.sqrt() * ndtri(quantile.max(1e-300))
        + (1.0 - correlation).sqrt() * random.sample::<f64, _>(StandardNormal);
    match law {
        Law::Gaussian { mean, sigma } => mean + sigma * luck,
        Law::Points([(high, chance), (low, _), _]) => {
            if ndtr(-luck) < chance {
                high
            } else {
                low
            }
        }
    }
}
