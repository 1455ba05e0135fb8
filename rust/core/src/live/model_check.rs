//! Spends a few pulls on arms that an optimal design would skip, and holds back a stop until they are in.

use rand::seq::SliceRandom;

use super::misfit;
use crate::design::top_up;
use crate::engine::{Outstanding, Request};
use crate::error::Result;
use crate::problem::{Problem, Sample, Table, Tally};
use crate::random::{Stream, stream};

/// One pull in this many goes to the check.
const PERIOD: u64 = 10;
/// With up to this many arms, each is measured at least once.
const FEW_ARMS: usize = 50;
/// The residual degrees of freedom that a stop waits for.
const FREEDOM: u64 = 5;
/// Between stops, the tests run whenever the samples have grown by this share.
const TEST_GROWTH: u64 = 8;

#[derive(Clone, Debug)]
pub struct ModelCheck {
    tallies: Vec<Tally>,
    /// For bounded outcomes: the squared distances of each arm's values from its earlier mean, as shares of the range.
    surprises: Vec<f64>,
    bounds: Option<(f64, f64)>,
    total: u64,
    readings: u64,
    next_test: u64,
    asked: u64,
    rank: usize,
    /// The arms in the order in which ties are broken; empty if the model has a mean for each arm.
    order: Vec<usize>,
}

impl ModelCheck {
    /// `None` if nothing is assumed that could be checked.
    pub fn new(problem: &Problem, seed: u64) -> Option<Self> {
        let (arms, rank) = (problem.arms.len(), problem.dimension());
        let mut order: Vec<usize> = (0..if arms > rank { arms } else { 0 }).collect();
        order.shuffle(&mut stream(seed, Stream::ModelCheck));
        let tallies = vec![Tally::default(); arms];
        (problem.answers.len() > 1 && (arms > rank || problem.noise.has_sigma())).then_some(Self {
            tallies,
            total: 0,
            readings: 0,
            next_test: 0,
            asked: 0,
            rank,
            surprises: vec![0.0; arms],
            bounds: problem.noise.bounds(),
            order,
        })
    }

    fn committed(&self, outstanding: Outstanding) -> impl Iterator<Item = u64> {
        self.order.iter().map(move |&arm| self.tallies[arm].count + outstanding.counts.get(arm).unwrap_or(&0))
    }

    /// The arms that must be measured once and have not been asked for.
    pub fn unseen(&self, outstanding: Outstanding) -> u64 {
        if self.order.len() > FEW_ARMS {
            0
        } else {
            self.committed(outstanding).filter(|&count| count == 0).count() as u64
        }
    }

    /// The check's part of a batch of `size`: the arms measured least.
    pub fn pulls(&self, size: u64, outstanding: Outstanding) -> Vec<Request> {
        let due = ((self.asked + size) / PERIOD - self.asked / PERIOD).max(self.unseen(outstanding)).min(size);
        if due == 0 || self.order.is_empty() {
            return Vec::new();
        }
        let pulls = top_up(&vec![1.0; self.order.len()], &self.committed(outstanding).collect::<Vec<_>>(), due);
        pulls.into_iter().map(|(slot, count)| (self.order[slot], count)).collect()
    }

    pub fn note_asked(&mut self, size: u64) {
        self.asked = (self.asked + size) % PERIOD;
    }

    /// Takes a complete batch; returns whether it is time to test.
    pub fn add(&mut self, samples: &[Sample], readings: u64) -> bool {
        for sample in samples {
            if let Some((low, high)) = self.bounds {
                let earlier = self.tallies[sample.arm];
                let guess = (earlier.mean * earlier.size() + (low + high) / 2.0) / (earlier.size() + 1.0);
                self.surprises[sample.arm] += sample.tally.spread_about(guess) / (high - low).powi(2);
            }
            self.tallies[sample.arm].add(sample.tally);
            self.total += sample.tally.count;
        }
        self.readings += readings;
        let is_due = self.total > self.next_test;
        if is_due {
            self.next_test = self.total + self.total / TEST_GROWTH;
        }
        is_due
    }

    /// What the check lacks before it can allow a certificate.
    pub fn waiting_for(&self, table: &Table) -> Option<String> {
        let measured = self.tallies.iter().filter(|tally| tally.count > 0).count();
        let wanted = match self.order.len() {
            arms @ ..=FEW_ARMS => arms,
            arms => arms.min(self.rank + FREEDOM.min(self.total / PERIOD) as usize),
        };
        let lack = if measured < wanted {
            let arm = self.order.iter().find(|&&arm| self.tallies[arm].count == 0)?;
            format!("a first measurement of {} more arms, such as arm {}", wanted - measured, table.label(*arm))
        } else if self.bounds.is_none() && self.readings < measured as u64 + FREEDOM {
            format!("{} more repeated measurements, to check the noise", measured as u64 + FREEDOM - self.readings)
        } else {
            return None;
        };
        Some(format!("The model check waits for {lack}."))
    }

    /// Why the data reject the model, if they do.
    pub fn rejection(&self, problem: &Problem, table: &Table) -> Result<Option<String>> {
        let samples = Sample::all(&self.tallies);
        if let Some(ratio) = misfit::excess_noise(problem, &samples, self.readings as f64) {
            return Ok(Some(format!(
                "The noise is understated: repeated measurements vary {ratio:.1} times as much as the declared sigma."
            )));
        }
        Ok(misfit::lack_of_fit(problem, &samples, &self.surprises)?.map(|(sample, fitted)| {
            let doubt = if problem.noise.has_sigma() { " The features, or the declared noise, are wrong." } else { "" };
            let (label, Tally { count, mean, .. }) = (table.label(sample.arm), sample.tally);
            let digits = |value: f64| format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value));
            let (mean, fitted) = (digits(mean), digits(fitted));
            format!("The linear model does not fit: the worst is arm {label}, which averages {mean} over {count} measurements where the model has {fitted}.{doubt}")
        }))
    }
}
