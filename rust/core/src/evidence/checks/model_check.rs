//! Spends a few pulls on arms that an optimal design would skip, and holds back a stop until they are in.

use std::borrow::Cow;

use rand::seq::SliceRandom;

use super::misfit::{classical_chance, lack_of_fit};
use super::noise_check::within_squares;
use crate::design::top_up;
use crate::error::Result;
use crate::model::{
    Checked, Fit, Geometry, History, Levels, Observations, Origin, Outstanding, Request, Sample, Table, Tails, Tally,
    count_of, size_of,
};
use crate::question::Problem;
use crate::random::{Stream, stream};
use crate::ranking::keep_highest;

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
const F_TEST_FREEDOM: u64 = 12;
/// Between stops, the tests run whenever the samples have grown by this share.
const TEST_GROWTH: u64 = 8;

/// A stop is refused once this many repeats have shown no noise at all.
const FLAT_REPEATS: u64 = 200;

/// When the check is made. The classical test of fit holds at one time only, so each last look has a share of the risk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Routine,
    Stop,
    /// At the end of the budget, which has been extended this many times.
    Budget(i32),
}

#[derive(Clone, Debug)]
pub struct ModelCheck {
    history: History,
    /// The batches again, with their origins, if each has a level.
    levels: Option<(Levels, Vec<Origin>)>,
    checks_noise: bool,
    has_declared_sigma: bool,
    total: u64,
    readings: u64,
    next_test: u64,
    asked: u64,
    rank: usize,
    /// The arms that may be measured, in the order in which ties are broken; empty if the check needs no pulls of its own.
    order: Vec<usize>,
    suspects: Vec<usize>,
    /// Above 1 if σ is unknown.
    least_count: u64,
    freedom: u64,
}

impl ModelCheck {
    /// `None` if nothing is assumed that could be checked.
    pub fn new(problem: &Problem, seed: u64) -> Option<Self> {
        let (arms, rank, checks_noise) = (problem.arms.len(), problem.dimension(), problem.noise.is_checked());
        let has_pulls = arms > rank || problem.noise.tails() == Tails::Unscaled;
        let mut order: Vec<usize> = (0..arms).filter(|&arm| has_pulls && problem.is_offered[arm]).collect();
        // The F test has little power until the noise is known well.
        let freedom = if arms > rank && problem.noise.tails() == Tails::Unscaled { F_TEST_FREEDOM } else { FREEDOM };
        let least_count = if arms > rank { 1 + if freedom > FREEDOM { freedom / arms as u64 } else { 0 } } else { 2 };
        order.shuffle(&mut stream(seed, Stream::ModelCheck));
        (problem.contenders().count() > 1 && (arms > rank || checks_noise)).then(|| Self {
            history: History::new(arms),
            levels: problem.has_levels.then(|| (Levels::new(arms, problem.goal.is_multiplicative()), Vec::new())),
            checks_noise,
            has_declared_sigma: problem.noise.tails() == Tails::Gaussian,
            total: 0,
            readings: 0,
            next_test: 0,
            asked: 0,
            rank,
            order,
            suspects: Vec::new(),
            least_count,
            freedom,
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

    /// The least size that leaves `wanted` beside the check's own pulls.
    pub fn with_pulls(&self, wanted: u64, outstanding: Outstanding) -> u64 {
        let step = |&size: &u64| Some(wanted + size_of(&self.pulls(size, outstanding))).filter(|&next| next > size);
        std::iter::successors(Some(wanted), step).last().unwrap_or(wanted)
    }

    pub fn note_asked(&mut self, size: u64) {
        self.asked = (self.asked + size) % (2 * PERIOD);
    }

    /// Takes a complete batch; returns whether it is time to test.
    pub fn add(&mut self, problem: &Problem, block: &Observations) -> Result<bool> {
        // A retired arm that has a mean of its own bears on no other.
        let matters = |it: &&Sample| problem.is_offered[it.arm] || !problem.answers.is_diagonal();
        let samples: Vec<Sample> = block.samples.iter().filter(matters).copied().collect();
        self.history.add(&samples, block.origin);
        if let Some((levels, origins)) = self.levels.as_mut().filter(|_| !samples.is_empty()) {
            levels.add(&samples);
            origins.push(block.origin);
        }
        self.total += count_of(&samples);
        self.readings += block.readings.min(count_of(&samples));
        if self.total <= self.next_test {
            return Ok(false);
        }
        self.next_test = self.total + self.total / TEST_GROWTH;
        if self.order.len() > FEW_ARMS.max(self.rank) {
            self.suspects = self.worst_fits(problem)?;
        }
        Ok(true)
    }

    /// The degrees of freedom that the levels take.
    fn levels(&self) -> usize {
        self.levels.as_ref().map_or(0, |(levels, _)| levels.linked)
    }

    /// The repeats, if a declared σ should have made them differ and none does.
    fn flat_repeats(&self) -> u64 {
        let tallies = &self.history.tallies;
        let is_flat =
            self.has_declared_sigma && self.readings == self.total && tallies.iter().all(|it| it.spread == 0.0);
        if is_flat { tallies.iter().map(|it| it.count.saturating_sub(1)).sum() } else { 0 }
    }

    /// The history with each batch's level taken out.
    fn levelled(&self, geometry: &Geometry) -> Result<Cow<'_, History>> {
        let Some((levels, origins)) = self.levels.as_ref().filter(|_| self.total > 0) else {
            return Ok(Cow::Borrowed(&self.history));
        };
        let mut history = History::new(geometry.arms.len());
        levels
            .without_free_levels(geometry)?
            .iter()
            .zip(origins)
            .for_each(|(samples, &origin)| history.add(samples, origin));
        Ok(Cow::Owned(history))
    }

    /// Empty until there are enough arms for the fit to leave something over.
    fn worst_fits(&self, problem: &Problem) -> Result<Vec<usize>> {
        let samples = Sample::all(&self.levelled(problem)?.tallies);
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
        let repeats =
            (having(1) as u64 + self.freedom + if can_ask { self.levels() as u64 } else { 0 }).saturating_sub(readings);
        let lack = if covered < wanted {
            let arm = table.label(*self.order.iter().find(|&&arm| tallies[arm].count < self.least_count)?);
            let which = if self.least_count == 1 { "first" } else { "further" };
            format!("a {which} measurement of {} more arms, such as arm {arm}", wanted - covered)
        } else if self.checks_noise && repeats > 0 {
            let hint = if readings < self.total { "; a total without its sum of squares counts as one" } else { "" };
            format!("{repeats} more repeated measurements, to check the noise{hint}")
        } else if self.flat_repeats() > 0 {
            "any noise: the repeats never vary, as when they come from a cache".to_owned()
        } else {
            return None;
        };
        Some(format!("The model check waits for {lack}."))
    }

    /// Why the data reject the model, if they do.
    pub fn rejection(&self, problem: &Problem, table: &Table, look: Look) -> Result<Option<String>> {
        if look == Look::Stop && self.flat_repeats() >= FLAT_REPEATS {
            return Ok(Some("The repeats never vary, which the declared sigma rules out. If they come from a cache, measure afresh.".to_owned()));
        }
        let history = &*self.levelled(problem)?;
        let (samples, raw) =
            (&Sample::all(&history.tallies), (self.readings == self.total).then_some(&self.history.tallies[..]));
        let data = Checked { geometry: problem, arms: table, samples, history, raw, readings: self.readings as f64 };
        if let Some(fault) = problem.noise.fault(&data) {
            return Ok(Some(fault));
        }
        let risk = match look {
            _ if self.waiting_for(table, look == Look::Stop).is_some() => 0.0,
            Look::Routine => 0.0,
            Look::Stop => 0.002,
            Look::Budget(extensions) => 0.0005 * 0.5_f64.powi(extensions),
        };
        let mut is_refuted = false;
        if risk > 0.0 && !problem.arms.is_diagonal() {
            let scales: Vec<f64> = problem.inverse_scales.iter().map(|scale| 1.0 / scale).collect();
            let unmodelled = Sample::all(&self.levelled(&Geometry::independent(&scales, Vec::new()))?.tallies);
            let pure = within_squares(&Checked { samples: &unmodelled, ..data });
            is_refuted = classical_chance(problem.noise.tails(), &data, pure, self.levels())? < risk;
        }
        Ok(lack_of_fit(&*problem.noise, &data, is_refuted)?.map(|(sample, fitted)| {
            let doubt = if self.has_declared_sigma { " The features, or the declared noise, are wrong." } else { "" };
            let (label, Tally { count, mean, .. }) = (table.label(sample.arm), sample.tally);
            let digits = |value: f64| format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value));
            let (mean, fitted) = (digits(mean), digits(fitted));
            format!("The linear model does not fit: the worst is arm {label}, which averages {mean} over {count} measurements where the model has {fitted}.{doubt}")
        }))
    }
}
