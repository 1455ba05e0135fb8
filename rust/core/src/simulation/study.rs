//! Many runs on many threads.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rayon::prelude::*;

use super::{Instance, Simulation, Tracing};
use crate::algorithm::Settings;
use crate::capacity::MAX_ENTRIES;
use crate::error::{Error, Result, invalid, require};
use crate::interrupt;
use crate::random::run_seed;
use crate::report::{Report, Status};

const MAX_THREADS: usize = 1024;
const POLL: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, Default)]
pub struct RunSummary {
    pub seed: u64,
    pub samples: u64,
    pub batches: u64,
    pub answer: usize,
    pub correct: bool,
    pub stopped: bool,
    pub certified: bool,
    pub shortfall: f64,
}

impl RunSummary {
    pub fn of(report: &Report) -> Result<Self> {
        Ok(Self {
            seed: report.seed,
            samples: report.samples(),
            batches: report.batches,
            answer: report.answer()?.0,
            correct: report.correct == Some(true),
            stopped: report.status == Status::Stopped,
            certified: report.certified(),
            shortfall: report.shortfall.unwrap_or_default(),
        })
    }
}

pub struct Study {
    pub rows: Vec<RunSummary>,
    /// `arms` for each run; zero-padded for an instance with fewer.
    pub counts: Vec<u64>,
    pub arms: usize,
}

/// Some of the runs of a study that gives `runs_each` to one instance after another.
pub struct Runs {
    pub indexes: Range<u64>,
    pub runs_each: u64,
    pub seed: u64,
}

/// `instances` begins with that of the first run made.
///
/// The calling thread only waits, and passes the number of finished runs to `watch`, which cancels by returning false.
pub fn study(
    instances: &[Arc<Instance>],
    settings: &Settings,
    Runs { indexes, runs_each, seed }: Runs,
    threads: Option<usize>,
    mut watch: impl FnMut(u64) -> bool,
) -> Result<Study> {
    let arms = instances.iter().map(|instance| instance.features.arms.len()).max().unwrap_or(1);
    let runs = indexes.end.saturating_sub(indexes.start);
    check_size(runs, arms)?;
    let skipped = indexes.start / runs_each.max(1);
    require!(indexes.end <= runs_each.saturating_mul(skipped + instances.len() as u64), "runs: there is no such run");
    let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    require!((1..=MAX_THREADS).contains(&threads), "threads is {threads}; it must be between 1 and {MAX_THREADS}");
    let mut study =
        Study { rows: vec![RunSummary::default(); runs as usize], counts: vec![0; runs as usize * arms], arms };

    let (cancelled, finished) = (Arc::new(AtomicBool::new(false)), AtomicU64::new(0));
    let cancellable = |work: &mut dyn FnMut() -> Result<()>| {
        let flag = Arc::clone(&cancelled);
        if flag.load(Relaxed) {
            Err(Error::Interrupted)
        } else {
            interrupt::with_hook(move || flag.load(Relaxed), work)
        }
    };
    // The first error is kept, and cancels the other runs.
    let failure = std::sync::Mutex::new(None);
    let fail = |error: Error| {
        failure.lock().expect("no holder panics").get_or_insert(error);
        cancelled.store(true, Relaxed);
    };
    let mut groups = Vec::new();
    let (mut start, mut rows, mut counts) = (indexes.start, &mut study.rows[..], &mut study.counts[..]);
    while start < indexes.end {
        let len = ((start / runs_each + 1) * runs_each).min(indexes.end) - start;
        let taken = (rows.split_off_mut(..len as usize), counts.split_off_mut(..len as usize * arms));
        groups.extend(taken.0.zip(taken.1).map(|(rows, counts)| (start, rows, counts)));
        start += len;
    }
    let run_group = |(start, rows, counts): (u64, &mut [RunSummary], &mut [u64])| {
        let mut prepared = None;
        let instance = &instances[(start / runs_each - skipped) as usize];
        cancellable(&mut || prepared.insert(Simulation::new(Arc::clone(instance), settings)?).check_ends())
            .map_err(fail)
            .ok()?;
        let simulation = prepared?;
        // Short pieces keep both threads busy to the end when runs differ in length.
        let piece = (runs as usize / (256 * threads)).max(1);
        let slots = rows.par_iter_mut().zip(counts.par_chunks_mut(arms)).enumerate().with_max_len(piece);
        slots.try_for_each(|(offset, (row, counts))| {
            let mut run = || {
                let report = simulation.run(run_seed(seed, start + offset as u64), Tracing::Off)?;
                counts.iter_mut().zip(&report.tallies).for_each(|(count, tally)| *count = tally.count);
                *row = RunSummary::of(&report)?;
                Ok(())
            };
            cancellable(&mut run).map_err(fail).ok()?;
            finished.fetch_add(1, Relaxed);
            Some(())
        })
    };

    // A pool of its own, joined before returning, leaves no thread behind for a fork to lose.
    let wait = |pool: &rayon::ThreadPool| {
        let (sender, receiver) = channel::<()>();
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                let _sender = sender;
                groups.into_par_iter().with_max_len(1).try_for_each(run_group);
            });
            while receiver.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if !cancelled.load(Relaxed) && !watch(finished.load(Relaxed)) {
                    fail(Error::Interrupted);
                }
            }
        });
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(runs.max(1) as usize));
    pool.build_scoped(rayon::ThreadBuilder::run, wait).map_err(|error| invalid!("threads: {error}"))?;
    failure.into_inner().expect("no holder panics").map_or(Ok(study), Err)
}

pub fn check_size(runs: u64, arms: usize) -> Result<()> {
    let most = 10 * MAX_ENTRIES / (arms + 5);
    require!(runs <= most as u64, "runs is {runs} in all; with {arms} arms the limit for one study is {most}");
    Ok(())
}
