//! Runs that advance together, a round at a time, on pulls that the user's own rule chooses for all at once.

use std::sync::Arc;

use super::{RunSummary, Simulation, Study, Tracing};
use crate::algorithm::AnyEngine;
use crate::engine::{Engine, Field, Outside};
use crate::error::{Result, invalid, require};
use crate::linalg::Vector;
use crate::model::{Origin, Outstanding, Request, Sample};
use crate::random::{Random, Stream, stream};
use crate::report::{Report, Step};

struct Run {
    outside: Outside,
    seed: u64,
    random: Random,
    total: u64,
    batches: u64,
    trace: Vec<Step>,
}

pub struct Lockstep {
    simulation: Arc<Simulation>,
    tracing: Tracing,
    runs: Vec<Run>,
    /// The runs that have not ended, in order.
    pub active: Vec<usize>,
    scratch: Vector,
}

impl Run {
    /// Measures a batch. Returns whether the run goes on.
    #[inline(always)]
    fn take(&mut self, simulation: &Simulation, samples: &[Sample], tracing: Tracing) -> Result<bool> {
        let engine = &mut self.outside.engine;
        engine.absorb(samples, Origin::Asked)?;
        (self.total, self.batches) = (self.total + crate::model::count_of(samples), self.batches + 1);
        if tracing != Tracing::Off {
            simulation.record(engine, self.total, (tracing == Tracing::Full).then_some(samples), &mut self.trace)?;
        }
        Ok(!simulation.has_ended(engine, self.total))
    }
}

impl Lockstep {
    /// Makes the initial pulls.
    pub fn new(simulation: Arc<Simulation>, seeds: impl Iterator<Item = u64>, tracing: Tracing) -> Result<Self> {
        let AnyEngine::Sequential(engine) = &simulation.engine else {
            return Err(invalid!("algorithm is not sequential"));
        };
        let (mut runs, mut active, mut opening) = (Vec::new(), Vec::new(), Vec::<Request>::new());
        for seed in seeds {
            crate::interrupt::spend(crate::linalg::Factor::work(
                &simulation.problem.arms,
                &simulation.problem.answers,
            ))?;
            let (outside, random) = (Outside::new((**engine).clone()), stream(seed, Stream::Environment));
            let mut run = Run { outside, seed, random, total: 0, batches: 0, trace: Vec::new() };
            if !simulation.has_ended(&run.outside.engine, 0) {
                let size = run.outside.engine.wanted(simulation.budget, Outstanding::default())?;
                run.outside.engine.plan(size, Outstanding::default(), &mut opening)?;
                let samples: Vec<Sample> =
                    opening.iter().map(|&request| simulation.measure(request, &mut run.random)).collect();
                active.extend(run.take(&simulation, &samples, tracing)?.then_some(runs.len()));
            }
            runs.push(run);
        }
        Ok(Self { scratch: Vector::zeros(simulation.problem.user_dimension()), simulation, tracing, runs, active })
    }

    /// Writes the rows of the active runs: one after another if `out` has just so many, or else each in its own place.
    pub fn write(&mut self, field: Field, out: &mut [f64], rows: usize) {
        let width = out.len() / rows.max(1);
        for (at, &run) in self.active.iter().enumerate() {
            let row = if rows == self.active.len() { at } else { run };
            self.runs[run].outside.write(field, &mut out[row * width..][..width], &mut self.scratch);
        }
    }

    /// `pulls` has a row for each active run, or for each run.
    pub fn step(&mut self, pulls: &[i64]) -> Result<()> {
        let (simulation, is_compact, mut kept) = (&*self.simulation, pulls.len() == self.active.len(), 0);
        let arms = simulation.problem.arms.len();
        for at in 0..self.active.len() {
            let (row, run) = (if is_compact { at } else { self.active[at] }, &mut self.runs[self.active[at]]);
            let arm = pulls[row];
            require!(
                (0..arms as i64).contains(&arm),
                "pulls returned {arm} in row {row}, which is not an arm: they run from 0 to {}",
                arms - 1
            );
            let sample = simulation.measure((arm as usize, 1), &mut run.random);
            if run.take(simulation, &[sample], self.tracing)? {
                (self.active[kept], kept) = (self.active[at], kept + 1);
            }
        }
        self.active.truncate(kept);
        Ok(())
    }

    /// Ends the runs.
    pub fn reports(&mut self) -> impl Iterator<Item = Result<Report>> {
        self.active.clear();
        self.runs.drain(..).map(|Run { outside, seed, batches, trace, .. }| {
            let engine = AnyEngine::Sequential(Box::new(outside.engine));
            self.simulation.report(engine, seed, batches, (self.tracing != Tracing::Off).then_some(trace))
        })
    }

    pub fn study(&mut self) -> Result<Study> {
        let mut study = Study { rows: Vec::new(), counts: Vec::new(), arms: self.simulation.problem.arms.len() };
        for report in self.reports() {
            let report = report?;
            study.rows.push(RunSummary::of(&report)?);
            study.counts.extend(report.tallies.iter().map(|tally| tally.count));
        }
        Ok(study)
    }
}
