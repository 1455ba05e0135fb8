//! Spends a few pulls on arms that an optimal design would skip, and holds back a stop until they are in.

mod bounded_misfit;
mod misfit;
mod mixture;
mod noise_check;

pub use bounded_misfit::{narrow_evidence, running_evidence, two_point_evidence};
pub use misfit::{sub_gaussian_evidence, unscaled_evidence};
pub use mixture::log_sum_exp;
pub use noise_check::{excess_noise, unequal_noise};

use rand::seq::SliceRandom;

use crate::design::top_up;
use crate::error::Result;
use crate::model::{Checked, Fit, History, Observations, Outstanding, Request, Sample, Table, Tails, Tally, count_of};
use crate::question::Problem;
use crate::random::{Stream, stream};
use crate::ranking::keep_highest;
use misfit::lack_of_fit;

/// One pull in this many goes to the check.
const PERIOD: u64 = 10;
/// With up to this many arms, a stop waits until each has its least count.
const FEW_ARMS: usize = 50;
/// With more, the few pulls that each arm gets show little, so every other one goes to this many that fit worst.
const SUSPECTS: usize = 6;
/// A residual counts half after this many pulls.
const DOUBTED_PULLS: f64 = 8.0;
/// The residual degrees of freedom that a stop waits for.
const FREEDOM: u64 = 5;
/// Between stops, the tests run whenever the samples have grown by this share.
const TEST_GROWTH: u64 = 8;

#[derive(Clone, Debug)]
pub struct ModelCheck {
    history: History,
    is_gaussian: bool,
    total: u64,
    readings: u64,
    next_test: u64,
    asked: u64,
    rank: usize,
    /// The arms in the order in which ties are broken; empty if the check needs no pulls of its own.
    order: Vec<usize>,
    suspects: Vec<usize>,
    /// 1, or 2 where the pulls are for comparing spreads: each arm has its own mean, and σ is unknown.
    least_count: u64,
}

impl ModelCheck {
    /// `None` if nothing is assumed that could be checked.
    pub fn new(problem: &Problem, seed: u64) -> Option<Self> {
        let (arms, rank, is_gaussian) =
            (problem.arms.len(), problem.dimension(), problem.noise.tails() != Tails::SubGaussian);
        let mut order: Vec<usize> =
            (0..if arms > rank || problem.noise.tails() == Tails::Unscaled { arms } else { 0 }).collect();
        order.shuffle(&mut stream(seed, Stream::ModelCheck));
        (problem.answers.len() > 1 && (arms > rank || is_gaussian)).then(|| Self {
            history: History::new(arms),
            is_gaussian,
            total: 0,
            readings: 0,
            next_test: 0,
            asked: 0,
            rank,
            order,
            suspects: Vec::new(),
            least_count: if arms > rank { 1 } else { 2 },
        })
    }

    fn committed(&self, arm: usize, outstanding: Outstanding) -> u64 {
        self.history.tallies[arm].count + outstanding.counts.get(arm).unwrap_or(&0)
    }

    fn shortfall(&self, outstanding: Outstanding) -> u64 {
        self.order.iter().map(|&arm| self.least_count.saturating_sub(self.committed(arm, outstanding))).sum()
    }

    /// The pulls that a stop would wait for and that have not been asked for.
    pub fn owed(&self, outstanding: Outstanding) -> u64 {
        if self.order.len() > FEW_ARMS { 0 } else { self.shortfall(outstanding) }
    }

    /// The check's part of a batch of `size`.
    pub fn pulls(&self, size: u64, outstanding: Outstanding) -> Vec<Request> {
        let one_in = |period: u64| (self.asked + size) / period - self.asked / period;
        let mut due = one_in(PERIOD).max(self.owed(outstanding)).min(size);
        if self.order.len() <= self.rank {
            due = due.min(self.shortfall(outstanding));
        }
        let (aimed, mut pulls) = (if self.suspects.is_empty() { 0 } else { one_in(2 * PERIOD) }, Vec::new());
        for (arms, count) in [(&self.order, due - aimed), (&self.suspects, aimed)].into_iter().filter(|it| it.1 > 0) {
            let have: Vec<u64> = arms.iter().map(|&arm| self.committed(arm, outstanding)).collect();
            let least_measured = top_up(&vec![1.0; arms.len()], &have, count);
            pulls.extend(least_measured.into_iter().map(|(slot, count)| (arms[slot], count)));
        }
        pulls
    }

    pub fn note_asked(&mut self, size: u64) {
        self.asked = (self.asked + size) % (2 * PERIOD);
    }

    /// Takes a complete batch; returns whether it is time to test.
    pub fn add(&mut self, problem: &Problem, block: &Observations) -> Result<bool> {
        self.history.add(&block.samples, block.origin);
        self.total += count_of(&block.samples);
        self.readings += block.readings;
        if self.total <= self.next_test {
            return Ok(false);
        }
        self.next_test = self.total + self.total / TEST_GROWTH;
        if self.order.len() > FEW_ARMS.max(self.rank) {
            self.suspects = self.worst_fits(problem)?;
        }
        Ok(true)
    }

    /// Empty until there are enough arms for the fit to leave something over.
    fn worst_fits(&self, problem: &Problem) -> Result<Vec<usize>> {
        let samples = Sample::all(&self.history.tallies);
        if samples.len() < self.rank + SUSPECTS {
            return Ok(Vec::new());
        }
        let doubt = |(sample, residual): (&Sample, f64)| {
            (sample.arm, residual.abs() * sample.tally.size() / (sample.tally.size() + DOUBTED_PULLS))
        };
        let mut doubts =
            samples.iter().zip(Fit::of(problem, &samples)?.residuals(problem, &samples)).map(doubt).collect();
        keep_highest(&mut doubts, SUSPECTS);
        Ok(doubts.into_iter().map(|(arm, _)| arm).collect())
    }

    /// What the check lacks before it can allow a certificate. Once no more can be asked for, it does not hold out
    /// for spreads that were measured but not reported.
    pub fn waiting_for(&self, table: &Table, can_ask: bool) -> Option<String> {
        let tallies = &self.history.tallies;
        let having = |least: u64| tallies.iter().filter(|tally| tally.count >= least).count();
        let wanted = match self.order.len() {
            arms @ ..=FEW_ARMS => arms,
            arms if arms > self.rank => arms.min(self.rank + FREEDOM.min(self.total / PERIOD) as usize),
            _ => 0,
        };
        let (covered, readings) = (having(self.least_count), if can_ask { self.readings } else { self.total });
        let repeats = (having(1) as u64 + FREEDOM).saturating_sub(readings);
        let lack = if covered < wanted {
            let arm = table.label(*self.order.iter().find(|&&arm| tallies[arm].count < self.least_count)?);
            let which = if self.least_count == 1 { "first" } else { "second" };
            format!("a {which} measurement of {} more arms, such as arm {arm}", wanted - covered)
        } else if self.is_gaussian && repeats > 0 {
            let hint = if readings < self.total { "; a total without its sum of squares counts as one" } else { "" };
            format!("{repeats} more repeated measurements, to check the noise{hint}")
        } else {
            return None;
        };
        Some(format!("The model check waits for {lack}."))
    }

    /// Why the data reject the model, if they do.
    pub fn rejection(&self, problem: &Problem, table: &Table) -> Result<Option<String>> {
        let (samples, history) = (&Sample::all(&self.history.tallies), &self.history);
        let data = Checked { geometry: problem, arms: table, samples, history, readings: self.readings as f64 };
        if let Some(fault) = problem.noise.fault(&data) {
            return Ok(Some(fault));
        }
        Ok(lack_of_fit(&*problem.noise, &data)?.map(|(sample, fitted)| {
            let is_declared = problem.noise.tails() == Tails::Gaussian;
            let doubt = if is_declared { " The features, or the declared noise, are wrong." } else { "" };
            let (label, Tally { count, mean, .. }) = (table.label(sample.arm), sample.tally);
            let digits = |value: f64| format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value));
            let (mean, fitted) = (digits(mean), digits(fitted));
            format!("The linear model does not fit: the worst is arm {label}, which averages {mean} over {count} measurements where the model has {fitted}.{doubt}")
        }))
    }
}
