//! A race on shared items: each arm is scored on a prefix of one random order, for as long as a comparison needs it.

mod findings;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{BatchedConfig, Engine};
use crate::design::top_up;
use crate::error::{Result, require};
use crate::evidence::paired::{Duel, PairedTest};
use crate::interrupt;
use crate::linalg::Vector;
use crate::model::{Cell, Items, Origin, Outstanding, Request, Sample, Scores, Tally};
use crate::question::{Claim, Pair, Problem};

const OPENING: usize = 6;
/// A step is this share of the items that a comparison seems to need yet, within these shares of those that it has.
const SHARE_OF_NEED: f64 = 0.25;
const GROWTH: (f64, f64) = (0.02, 0.25);
/// The duels of former claims are forgotten once there are this many.
const SPARE_DUELS: usize = 50_000;

#[derive(Clone)]
pub struct Race {
    problem: Arc<Problem>,
    items: Items,
    config: BatchedConfig,
    test: PairedTest,
    /// What an e-value must reach: one over δ and the equal stake.
    level: f64,
    pub scores: Scores,
    tallies: Vec<Tally>,
    claim: Claim,
    duels: FxHashMap<Pair, Duel>,
    open: Vec<Pair>,
    /// Whether every answer has a score at the start of the order.
    has_begun: bool,
}

impl Race {
    pub fn new(problem: &Arc<Problem>, items: Items, config: &BatchedConfig) -> Result<Self> {
        config.check()?;
        require!(
            config.max_batches.or(config.first_batch).is_none(),
            "max_batches and first_batch cannot be set with items; use batch_size or max_samples"
        );
        let mut race = Self {
            items,
            config: *config,
            test: PairedTest::new(problem, items),
            level: 1.0 / (problem.delta * problem.equal_stake()),
            scores: Scores::new(problem.arms.len(), 0, 0),
            tallies: vec![Tally::default(); problem.arms.len()],
            claim: Claim(Vec::new()),
            duels: FxHashMap::default(),
            open: Vec::new(),
            has_begun: false,
            problem: Arc::clone(problem),
        };
        race.review().map(|()| race)
    }

    /// Draws the order. It must come before any score.
    pub fn reseed(&mut self, seed: u64) {
        self.scores = Scores::new(self.tallies.len(), self.items.count, seed);
    }

    /// Takes scores, which count at the next [`Self::review`].
    pub fn record(&mut self, scores: impl IntoIterator<Item = (Cell, f64)>) {
        for (cell, value) in scores {
            self.scores.insert(cell, value);
            self.tallies[cell.0].add_without_cubes(Tally::one(value));
        }
    }

    /// Goes on with fewer answers. The stakes stay as they were.
    pub fn narrow_to(&mut self, problem: &Arc<Problem>) -> Result<()> {
        self.problem = Arc::clone(problem);
        self.review()
    }

    /// Each arm's mean, allowing for how hard its items were: the mean of the arm that has got furthest, plus their
    /// difference on the items that both have. With it, the standard error of that difference beside the other's mean.
    fn estimates_and_errors(&self) -> (Vector, Vector) {
        let (scores, arms) = (&self.scores, self.tallies.len());
        let furthest = (0..arms).max_by_key(|&arm| scores.prefix(arm).len()).unwrap_or(0);
        let (most, (low, high)) =
            (scores.prefix(furthest).len(), self.problem.noise.range().unwrap_or((f64::MIN, f64::MAX)));
        let freedom: f64 = self.tallies.iter().map(|it| (it.size() - 1.0).max(0.0)).sum();
        let variance = self.tallies.iter().map(|it| it.spread).sum::<f64>() / freedom.max(1.0);
        let estimate = |arm: usize| match scores.prefix(arm).len() {
            0 => self.tallies[arm].mean,
            count => (scores.mean(arm, count) + (scores.mean(furthest, most) - scores.mean(furthest, count)))
                .clamp(low, high),
        };
        let error =
            |arm: usize| (variance * (1.0 / scores.prefix(arm).len().max(1) as f64 - 1.0 / most.max(1) as f64)).sqrt();
        (Vector::from_fn(arms, estimate), Vector::from_fn(arms, error))
    }

    /// Chooses the claim, and reads its comparisons as far as the scores go.
    pub fn review(&mut self) -> Result<()> {
        let (problem, (mut means, errors)) = (&*self.problem, self.estimates_and_errors());
        let goal = &problem.goal;
        problem.sink_outsiders(&mut means);
        // An arm that was set aside early does not take the lead on the luck of a few items.
        let leader = goal.greedy(&Vector::from_fn(means.len(), |arm| means[arm] - goal.sign() * errors[arm]));
        means.scale(1.0 / problem.unit);
        self.claim = problem.claim(goal, &means, leader);
        self.has_begun = problem.contenders().all(|arm| !self.scores.prefix(arm).is_empty());
        self.open = problem.comparisons(&self.claim);
        if self.duels.len() > 2 * self.open.len() + SPARE_DUELS {
            self.duels.clear();
        }
        let (mut work, is_undefined) = (0, goal.is_undefined_at(means[leader]));
        self.open.retain(|&pair| {
            let duel = self.duels.entry(pair).or_insert_with(|| self.test.start());
            let before = duel.margins.count;
            self.test.read(duel, &self.scores, goal.margin_of(pair), self.level, problem.noise.range().is_some());
            work += 4 + 20 * (duel.margins.count - before) as usize;
            is_undefined || !duel.is_won || problem.noise.wait(&[(&duel.margins, 1.0)], 0.0, problem.delta).is_some()
        });
        interrupt::spend(work)
    }

    fn arms_of(&self, pair: Pair) -> [usize; 2] {
        self.problem.goal.margin_of(pair).terms.map(|term| term.0)
    }

    /// The items that both arms of a comparison have.
    fn depth(&self, pair: Pair) -> usize {
        self.arms_of(pair).into_iter().map(|arm| self.scores.prefix(arm).len()).min().unwrap_or(0)
    }

    /// About how many items a comparison takes in all, were its margin `errors` standard errors above what it seems.
    fn length(&self, pair: Pair, errors: f64) -> f64 {
        let margins = &self.duels[&pair].margins;
        let floor =
            self.problem.noise.range().map_or(1e-300, |(low, high)| (high - low).powi(2) / (4.0 + margins.size()));
        let variance = margins.variance().max(floor);
        let error = (variance / margins.size().max(1.0)).sqrt();
        self.test.length((margins.mean + errors * error).max(0.3 * error), variance, self.level)
    }

    /// How far each arm is to go, after this many `steps` of every open comparison.
    fn targets(&self, steps: f64) -> Vec<usize> {
        let mut targets = vec![0; self.tallies.len()];
        for &pair in &self.open {
            let depth = self.depth(pair) as f64;
            let step = (SHARE_OF_NEED * (self.length(pair, 1.0) - depth)).clamp(GROWTH.0 * depth, GROWTH.1 * depth);
            let target = (depth + steps * step.max(OPENING as f64 - depth).max(1.0)).ceil() as usize;
            self.arms_of(pair)
                .into_iter()
                .for_each(|arm| targets[arm] = targets[arm].max(target.min(self.items.count)));
        }
        targets
    }

    /// The targets that leave at least `size` scores to ask for, if the list has so many; and how many are left.
    fn reach(&self, size: u64, outstanding: Outstanding) -> (Vec<usize>, Vec<u64>) {
        let mut steps = 1.0;
        loop {
            let targets = self.targets(steps);
            let lack = |(arm, &target): (usize, &usize)| {
                ((target - self.scores.known(arm, target)) as u64)
                    .saturating_sub(*outstanding.counts.get(arm).unwrap_or(&0))
            };
            let lacks: Vec<u64> = targets.iter().enumerate().map(lack).collect();
            if lacks.iter().sum::<u64>() >= size || steps >= self.items.count as f64 {
                return (targets, lacks);
            }
            steps *= 1.5;
        }
    }

    /// Whether the list has run out before the claim was settled.
    pub fn is_exhausted(&self) -> bool {
        self.open.iter().all(|&pair| self.depth(pair) == self.items.count)
    }
}

impl Engine for Race {
    fn wanted(&mut self, room: u64, outstanding: Outstanding) -> Result<u64> {
        Ok(self.config.batch_size.unwrap_or_else(|| self.reach(1, outstanding).1.iter().sum()).min(room))
    }

    /// The batch is smaller if the open comparisons have no more items.
    fn plan(&mut self, size: u64, outstanding: Outstanding, batch: &mut Vec<Request>) -> Result<()> {
        let (targets, lacks) = self.reach(size, outstanding);
        let weights: Vec<f64> =
            targets.iter().zip(&lacks).map(|(&target, &lack)| (target as u64 * lack.min(1)) as f64).collect();
        let have: Vec<u64> = targets.iter().zip(&lacks).map(|(&target, lack)| target as u64 - lack).collect();
        *batch = match lacks.iter().sum::<u64>() {
            all if all <= size => crate::model::requests(&lacks),
            _ => top_up(&weights, &have, size),
        };
        Ok(())
    }

    /// The scores have come one by one, through [`Self::record`].
    fn absorb(&mut self, _: &[Sample], _: Origin) -> Result<()> {
        Ok(())
    }

    fn verdict(&self) -> Option<&Claim> {
        self.open.is_empty().then_some(&self.claim)
    }
}
