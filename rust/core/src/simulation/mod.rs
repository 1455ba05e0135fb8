//! An engine driven by a simulated environment.

mod environment;
mod study;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::sync::Arc;

use crate::capacity::{MAX_ENTRIES, check_numbers};
use crate::design::{CharacteristicTime, characteristic_time};
use crate::engine::sequential::Sequential;
use crate::engine::{Engine, Origin, Outstanding, batches_in, start};
use crate::error::{Result, require};
use crate::interrupt;
use crate::linalg::{Factor, Vector};
use crate::model::{Features, Sample, Table};
use crate::question::Problem;
use crate::random::{Stream, stream};
use crate::report::{Report, Status, Step};
use crate::settings::Settings;
pub use environment::Draws;
use environment::Environment;
pub use study::{Row, Study, check_size, study};

/// Means this close, beside the terms that they are sums of, are equal but for rounding.
const ROUNDING: f64 = 1e-14;

/// A problem whose μ is known.
#[derive(Debug)]
pub struct Instance {
    features: Features,
    mu: Vec<f64>,
    draws: Draws,
    environment: Environment,
}

impl Instance {
    pub fn new(features: Features, mu: Vec<f64>, draws: Draws) -> Result<Self> {
        features.check()?;
        require!(
            mu.len() == features.arms.columns,
            "mu has {} entries but arms has {} columns",
            mu.len(),
            features.arms.columns
        );
        check_numbers(&mu, |at| format!("mu[{at}]"))?;
        let means: Vec<f64> = (0..features.arms.len()).map(|arm| mean(&features.arms, arm, &mu).0).collect();
        check_numbers(&means, |arm| format!("the mean that mu gives arm {arm}"))?;
        Ok(Self { environment: Environment::new(&features.arms, &means, &draws)?, features, mu, draws })
    }
}

/// A row's mean, and the sum of the sizes of its terms.
fn mean(table: &Table, row: usize, mu: &[f64]) -> (f64, f64) {
    table
        .row(row)
        .iter()
        .zip(mu)
        .fold((0.0, 0.0), |(sum, size), (entry, mu)| (sum + entry * mu, size + (entry * mu).abs()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    Off,
    Evidence,
    /// Also the measurements and the rule's state.
    Full,
}

/// An instance with its settings, set up once for any number of runs.
pub struct Simulation {
    instance: Arc<Instance>,
    problem: Arc<Problem>,
    /// The answers' true means in working units, and the rounding error in their differences.
    means: Vector,
    rounding: f64,
    engine: Box<dyn Engine>,
    budget: u64,
}

impl Simulation {
    pub fn new(instance: Arc<Instance>, settings: &Settings) -> Result<Self> {
        let problem = Arc::new(Problem::new(&instance.features, settings)?);
        if let Some((low, high)) = settings.noise.bounds() {
            let fits = instance.draws.noise.bounds().is_some_and(|(least, most)| low <= least && most <= high);
            require!(fits, "assume: the instance's outcomes do not all lie in [{low}, {high}]");
        }
        let answers = instance.features.answers();
        let truths: Vec<_> = problem.row_of_answer.iter().map(|&row| mean(answers, row, &instance.mu)).collect();
        let means = Vector::from_fn(truths.len(), |answer| truths[answer].0 / problem.unit);
        let best = problem.goal.greedy(&means);
        require!(
            !problem.goal.is_undefined_at(means[best]),
            "optimality=\"multiplicative\" needs a positive best value, but mu makes it {}",
            truths[best].0
        );
        let engine = start(&problem, settings, Some(&means))?;
        let (rounding, budget) = (2.0 * ROUNDING * truths[best].1 / problem.unit, settings.budget());
        Ok(Self { instance, problem, means, rounding, engine, budget })
    }

    /// Refuses a run that would never end.
    pub fn check_ends(&self) -> Result<()> {
        let (problem, best) = (&self.problem, self.problem.goal.greedy(&self.means));
        let is_tied = |&other: &usize| other != best && (self.means[other] - self.means[best]).abs() <= self.rounding;
        let endless = self.engine.needs_unique_best() && self.budget == crate::capacity::MAX_SAMPLES;
        if let Some(other) = (0..self.means.len()).find(is_tied).filter(|_| endless) {
            let [best, other] =
                [best, other].map(|answer| self.instance.features.answers().label(problem.row_of_answer[answer]));
            require!(
                false,
                "answers {best} and {other} are tied for best, so a test at eps = 0 would never stop; \
                 give eps > 0 (and a stopping rule that uses it) or max_samples"
            );
        }
        Ok(())
    }

    pub fn is_proved(&self) -> bool {
        self.engine.test().1
    }

    pub fn characteristic_time(&self, tolerance: f64) -> Result<CharacteristicTime> {
        require!(
            self.problem.noise.has_sigma(),
            "noise: the characteristic time is a lower bound only for Gaussian noise"
        );
        let mut time = characteristic_time(&self.problem, &self.means, tolerance)?;
        if self.check_ends().is_err() {
            (time.value, time.lower, time.greedy_value) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
        }
        Ok(CharacteristicTime { answer: self.problem.row_of_answer[time.answer], ..time })
    }

    pub fn run(&self, seed: u64, tracing: Tracing) -> Result<Report> {
        let problem = &self.problem;
        let mut engine = self.engine.clone();
        engine.reseed(seed);
        // A small round is so short that calls through the trait object would be a tenth of it.
        let (batches, trace) = match (&mut *engine as &mut dyn Any).downcast_mut::<Sequential>() {
            Some(sequential) => self.drive(sequential, seed, tracing)?,
            None => self.drive(&mut *engine, seed, tracing)?,
        };
        let verdict = engine.verdict();
        let mut report = Report {
            status: if verdict.is_some() { Status::Stopped } else { Status::Budget },
            tallies: engine.tallies().to_vec(),
            batches,
            seed,
            correct: None,
            note: None,
            trace: (tracing != Tracing::Off).then_some(trace),
            problem: Arc::clone(problem),
            engine,
            verdict,
            fixed_eps: None,
        };
        let (pick, best) = (report.pick()?, problem.goal.greedy(&self.means));
        report.correct =
            Some(pick == best || problem.goal.margin(self.means[pick], self.means[best]) >= -self.rounding);
        Ok(report)
    }

    /// Asks and tells until the end. Returns the number of batches, and the trace.
    fn drive<E: Engine + ?Sized>(&self, engine: &mut E, seed: u64, tracing: Tracing) -> Result<(u64, Vec<Step>)> {
        let (problem, mut random) = (&self.problem, stream(seed, Stream::Environment));
        let (mut requests, mut samples, mut trace) = (Vec::new(), Vec::new(), Vec::new());
        let (max_batches, fixed_size) = (engine.max_batches(), engine.fixed_size());
        let (mut total, mut batches, mut work) = (0, 0, 0);
        let round_work = Factor::work(&problem.arms, &problem.answers);
        while engine.verdict().is_none() && total < self.budget && batches < max_batches {
            let outstanding = Outstanding { counts: &[], batches };
            let size = engine.wanted(self.budget - total, outstanding)?;
            engine.plan(size, outstanding, &mut requests)?;
            samples.clear();
            for &(arm, count) in &requests {
                samples.push(Sample { arm, tally: self.instance.environment.measure(arm, count, &mut random) });
            }
            engine.absorb(&samples, Origin::Asked)?;
            total += size;
            batches += batches_in(size, fixed_size);
            work += round_work;
            if work > 1 << 14 {
                interrupt::spend(std::mem::take(&mut work))?;
            }
            if tracing != Tracing::Off {
                self.record(engine, total, (tracing == Tracing::Full).then_some(&samples), &mut trace)?;
            }
        }
        Ok((batches, trace))
    }

    #[cold]
    fn record(
        &self,
        engine: &mut (impl Engine + ?Sized),
        total: u64,
        batch: Option<&Vec<Sample>>,
        trace: &mut Vec<Step>,
    ) -> Result<()> {
        let entries = 4 + batch.map_or(0, |_| self.problem.arms.len() + self.instance.mu.len());
        require!(
            trace.len() * entries < MAX_ENTRIES / 2,
            "trace: it has grown past {} steps; lower max_samples",
            trace.len()
        );
        let unknown = Step {
            samples: total,
            answer: 0,
            rival: 0,
            evidence: f64::NEG_INFINITY,
            boundary: engine.boundary(),
            batch: Vec::new(),
            details: Vec::new(),
        };
        let mut step = Step::of(engine, &self.problem, total).unwrap_or(unknown);
        if let Some(batch) = batch {
            (step.batch, step.details) = (batch.clone(), engine.details());
        }
        trace.push(step);
        Ok(())
    }
}
