//! An engine driven by a simulated environment.

mod lockstep;
mod study;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::algorithm::{AnyEngine, Settings};
use crate::capacity::{MAX_ENTRIES, check_numbers};
use crate::design::{CharacteristicTime, characteristic_time};
use crate::engine::{Engine, Race};
use crate::error::{Result, invalid, require};
use crate::interrupt;
use crate::linalg::{Factor, Vector};
use crate::model::{Features, Law, Noise, Origin, Outstanding, Request, Row, Sample, Shape, Table, Tails};
use crate::noise::NoiseConfig;
use crate::question::{Pair, Problem};
use crate::random::{Random, Stream, stream};
use crate::report::{Report, Status, Step};
pub use lockstep::Lockstep;
pub use study::{RunSummary, Runs, Study, check_size, study};

/// Means this close, beside the terms that they are sums of, are equal but for rounding.
const ROUNDING: f64 = 1e-14;

/// The true noise.
#[derive(serde::Deserialize)]
pub struct Draws {
    noise: NoiseConfig,
    shape: Option<Shape>,
}

/// A problem whose μ is known.
#[derive(Debug)]
pub struct Instance {
    features: Features,
    mu: Vec<f64>,
    noise: Arc<dyn Noise>,
    laws: Vec<Law>,
    /// A complete table, item by item, that is replayed in place of the laws.
    scores: Vec<f64>,
}

impl Instance {
    pub fn new(features: Features, mu: Vec<f64>, draws: Draws) -> Result<Self> {
        features.check()?;
        require!(!features.arms.is_identity(), "an instance needs its arms as numbers");
        require!(
            mu.len() == features.arms.columns,
            "mu has {} entries but arms has {} columns",
            mu.len(),
            features.arms.columns
        );
        check_numbers(&mu, |at| format!("mu[{at}]"))?;
        let means: Vec<f64> = (0..features.arms.len()).map(|arm| mean(&features.arms, arm, &mu).0).collect();
        check_numbers(&means, |arm| format!("the mean that mu gives arm {arm}"))?;
        let noise = draws.noise.model(true);
        let (low, high) = noise.range().unwrap_or((f64::MIN / 2.0, f64::MAX / 2.0));
        let law = |(arm, (mean, scale)): (usize, (f64, f64))| {
            require!(
                (mean - mean.clamp(low, high)).abs() <= 1e-12 * (high - low),
                "mu gives arm {} the mean {mean}, outside the noise's range [{low}, {high}]",
                features.arms.label(arm)
            );
            noise.law(mean, scale, draws.shape)
        };
        let laws = means.iter().copied().zip(noise.scales(means.len())?).enumerate().map(law).collect::<Result<_>>()?;
        Ok(Self { features, mu, noise, laws, scores: Vec::new() })
    }

    /// `scores` has a row for each item and a column for each of the independent arms, whose means are `mu`.
    pub fn of_table(features: Features, mu: Vec<f64>, noise: &NoiseConfig, scores: Vec<f64>) -> Result<Self> {
        features.check()?;
        let (arms, noise) = (features.arms.len(), noise.model(true));
        require!(
            features.arms.is_diagonal() && mu.len() == arms && scores.len().is_multiple_of(arms),
            "scores needs a column for each arm"
        );
        let place = |at: usize| format!("scores[{}, {}]", at / arms, at % arms);
        check_numbers(&scores, place)?;
        for (at, &value) in scores.iter().enumerate() {
            noise.refusal(value).map_or(Ok(()), |reason| Err(invalid!("{} is {value}, {reason}", place(at))))?;
        }
        Ok(Self { features, mu, noise, laws: Vec::new(), scores })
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
    engine: AnyEngine,
    budget: u64,
    stops: bool,
}

impl Simulation {
    pub fn new(instance: Arc<Instance>, settings: &Settings) -> Result<Self> {
        // An exact model has one Gaussian σ, which an instance need not have.
        let scales = instance.noise.scales(instance.features.arms.len())?;
        let has_one_sigma = instance.noise.tails() == Tails::Gaussian && scales.iter().all(|&it| it == scales[0]);
        let is_exact = settings.exact_model && (has_one_sigma || settings.noise.model(true).tails() != Tails::Unscaled);
        let count = instance.scores.len() / instance.features.arms.len();
        require!(settings.items.map_or(0, |items| items.count) == count, "items must be those of the instance's table");
        let settings = &Settings { exact_model: is_exact, ..settings.clone() };
        let problem = Arc::new(settings.problem(&instance.features, !is_exact)?);
        if let Some((low, high)) = problem.noise.range() {
            let fits = instance.noise.range().is_some_and(|(least, most)| low <= least && most <= high);
            require!(fits, "assume: the instance's outcomes do not all lie in [{low}, {high}]");
        }
        let answers = instance.features.answers();
        let truths: Vec<_> =
            (0..problem.answers.len()).map(|at| mean(answers, problem.row_of(at).0, &instance.mu)).collect();
        let mut means = Vector::from_fn(truths.len(), |answer| truths[answer].0 / problem.unit);
        problem.sink_outsiders(&mut means);
        let best = problem.goal.greedy(&means);
        require!(
            !problem.goal.is_undefined_at(means[best]),
            "optimality=\"multiplicative\" needs a positive best value, but mu makes it {}",
            truths[best].0
        );
        let mut engine = AnyEngine::start(&problem, settings, Some(&means))?;
        require!(
            settings.stop || (settings.max_samples.is_some() && settings.items.is_none()),
            "stop=False needs max_samples, and no shared items"
        );
        match &mut engine {
            AnyEngine::Sequential(engine) if !settings.stop => engine.never_stop(),
            AnyEngine::Batched(engine) => engine.plan_lone_batch()?,
            _ => {}
        }
        let (rounding, budget) = (2.0 * ROUNDING * truths[best].1 / problem.unit, settings.budget());
        Ok(Self { instance, problem, means, rounding, engine, budget, stops: settings.stop })
    }

    /// Refuses a run that would never end.
    pub fn check_ends(&self) -> Result<()> {
        let (problem, best) = (&self.problem, self.problem.goal.greedy(&self.means));
        let endless = self.engine.terms().needs_unique_best && self.budget == crate::capacity::MAX_SAMPLES;
        let exact = problem.goal.with_eps(0.0);
        let margins =
            problem.comparisons(&problem.claim(&exact, &self.means, best)).into_iter().map(|it| exact.margin_of(it));
        let mut ties = margins.filter(|margin| endless && margin.at(&self.means).abs() <= self.rounding);
        if let Some([(best, _), (other, _)]) = ties.next().map(|margin| margin.terms) {
            let [best, other] =
                [best, other].map(|answer| self.instance.features.answers().label(problem.row_of(answer).0));
            let tie = if best == other {
                format!("answer {best} is at the level")
            } else {
                format!("answers {best} and {other} are tied")
            };
            require!(
                false,
                "{tie}, so a test at eps = 0 would never stop; \
                 give eps > 0 (and a stopping rule that uses it) or max_samples"
            );
        }
        Ok(())
    }

    pub fn is_proved(&self) -> bool {
        self.engine.terms().is_proved
    }

    pub fn characteristic_time(&self, tolerance: f64) -> Result<CharacteristicTime> {
        require!(
            self.problem.noise.tails() == Tails::Gaussian,
            "noise: the characteristic time is a lower bound only for Gaussian noise"
        );
        let mut time = characteristic_time(&self.problem, &self.means, tolerance)?;
        if self.check_ends().is_err() {
            (time.value, time.lower, time.greedy_value) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
        }
        Ok(CharacteristicTime { answer: self.problem.row_of(time.answer).0, ..time })
    }

    pub fn run(&self, seed: u64, tracing: Tracing) -> Result<Report> {
        let mut engine = self.engine.clone().seeded(seed);
        let (batches, trace) = match &mut engine {
            AnyEngine::Sequential(engine) => self.drive(&mut **engine, seed, tracing)?,
            AnyEngine::Batched(engine) => self.drive(&mut **engine, seed, tracing)?,
            AnyEngine::Race(race) => self.replay(race, tracing)?,
        };
        self.report(engine, seed, batches, (tracing != Tracing::Off).then_some(trace))
    }

    #[inline(always)]
    fn has_ended(&self, engine: &impl Engine, total: u64) -> bool {
        (engine.verdict().is_some() && (self.stops || self.problem.answers.len() == 1)) || total >= self.budget
    }

    #[inline(always)]
    fn measure(&self, (arm, count): Request, random: &mut Random) -> Sample {
        Sample { arm, tally: self.instance.laws[arm].measure(count, random) }
    }

    fn report(&self, engine: AnyEngine, seed: u64, batches: u64, trace: Option<Vec<Step>>) -> Result<Report> {
        let (problem, verdict) = (&self.problem, engine.verdict().filter(|_| self.stops).cloned());
        let status = if verdict.is_some() { Status::Stopped } else { Status::Budget };
        let mut report = Report { verdict, trace, ..Report::new(problem, engine, status, batches, seed) };
        let holds = |pair: &Pair| problem.goal.margin_of(*pair).at(&self.means) >= -self.rounding;
        report.correct = Some(problem.comparisons(&report.claim()?).iter().all(holds));
        let (pick, best) =
            (self.means[problem.answers_by_row()[report.answer()?.0]], self.means[problem.goal.greedy(&self.means)]);
        report.shortfall =
            Some((best - pick).abs() * if problem.goal.is_multiplicative() { 1.0 / best } else { problem.unit });
        Ok(report)
    }

    /// Asks and tells until the end. Returns the number of batches, and the trace.
    fn drive(&self, engine: &mut impl Engine, seed: u64, tracing: Tracing) -> Result<(u64, Vec<Step>)> {
        let (problem, mut random) = (&self.problem, stream(seed, Stream::Environment));
        let (mut requests, mut samples, mut trace) = (Vec::new(), Vec::new(), Vec::new());
        let terms = engine.terms();
        let (mut total, mut batches, round_work) = (0, 0, Factor::work(&problem.arms, &problem.answers));
        while !self.has_ended(engine, total) && batches < terms.max_batches {
            if tracing == Tracing::Off {
                let most = (self.budget - total).min(interrupt::INTERVAL.div_ceil(round_work) as u64);
                if let pulls @ 1.. = engine.pull_singly(most, &self.instance.laws, &mut random)? {
                    (total, batches) = (total + pulls, batches + pulls);
                    interrupt::spend(pulls as usize * round_work)?;
                    continue;
                }
            }
            let outstanding = Outstanding { counts: &[], batches };
            let size = engine.wanted(self.budget - total, outstanding)?;
            engine.plan(size, outstanding, &mut requests)?;
            samples.clear();
            samples.extend(requests.iter().map(|&request| self.measure(request, &mut random)));
            engine.absorb(&samples, Origin::Asked)?;
            (total, batches) = (total + size, batches + terms.batches_in(size));
            interrupt::spend(round_work)?;
            if tracing != Tracing::Off {
                self.record(engine, total, (tracing == Tracing::Full).then_some(&samples[..]), &mut trace)?;
            }
        }
        Ok((batches, trace))
    }

    /// As [`Self::drive`], on the instance's table.
    fn replay(&self, race: &mut Race, tracing: Tracing) -> Result<(u64, Vec<Step>)> {
        let (arms, mut requests, mut trace, mut total, mut batches) =
            (self.problem.arms.len(), Vec::new(), Vec::new(), 0, 0);
        while !race.is_exhausted() && total < self.budget {
            let size = race.wanted(self.budget - total, Outstanding::default())?;
            race.plan(size, Outstanding::default(), &mut requests)?;
            let cells = requests
                .iter()
                .flat_map(|&(arm, count)| race.scores.missing(arm).take(count as usize).map(move |item| (arm, item)));
            let scores: Vec<_> = cells.map(|cell| (cell, self.instance.scores[cell.1 * arms + cell.0])).collect();
            (total, batches) = (total + scores.len() as u64, batches + 1);
            race.record(scores);
            race.review()?;
            if tracing != Tracing::Off {
                self.record(race, total, None, &mut trace)?;
            }
        }
        Ok((batches, trace))
    }

    #[cold]
    fn record(
        &self,
        engine: &mut impl Engine,
        total: u64,
        batch: Option<&[Sample]>,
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
            answer: Row(0),
            rival: Row(0),
            evidence: f64::NEG_INFINITY,
            boundary: engine.boundary(),
            batch: Vec::new(),
            details: Vec::new(),
        };
        let mut step = Step::of(engine, &self.problem, total).unwrap_or(unknown);
        if let Some(batch) = batch {
            (step.batch, step.details) = (batch.to_vec(), engine.details());
        }
        trace.push(step);
        Ok(())
    }
}
