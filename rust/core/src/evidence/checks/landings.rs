//! Whether drops, and the visitors of a period of traffic, fell on the arms as chance would have them.
//!
//! If each of n events lands on an arm with chance q, then exp(λ·hits)/(1 − q + q·e^λ)ⁿ has mean 1. Drops are drawn
//! from a batch without replacement, which can only lower that mean (Hoeffding, 1963).

use std::collections::BTreeMap;

use super::log_sum_exp;
use crate::model::{Observations, Request, Table, count_of, merge, requested, size_of};

/// The chance that each of the two tests ever stops a sound experiment.
const FALSE_ALARM: f64 = 0.0004;
const TILTS: [f64; 6] = [0.01, 0.04, 0.15, 0.5, 1.5, 4.0];
/// Shares may have been rounded to whole percents.
const SLACK: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Excess {
    Drops,
    Visitors,
    /// Too few visitors are too many elsewhere.
    Absentees,
}

#[derive(Clone, Debug, Default)]
pub struct Landings {
    /// The logarithm of each bet on each arm.
    bets: BTreeMap<(Excess, usize), [f64; TILTS.len()]>,
    /// The first to be shown, with the arm's hits and their expected number in that batch.
    breach: Option<(Excess, usize, f64, f64)>,
}

impl Landings {
    /// Retired arms are left out of the drops.
    pub fn add(&mut self, batch: &Observations, is_offered: &[bool]) {
        let counts = batch.samples.iter().map(|it| (it.arm, it.tally.count));
        if let Some(shares) = &batch.shares {
            let (total, mut hits) = (count_of(&batch.samples) as f64, vec![0.0; shares.len()]);
            counts.for_each(|(arm, count)| hits[arm] = count as f64);
            for (arm, (&share, hits)) in shares.iter().zip(hits).enumerate().filter(|it| is_offered[it.0]) {
                self.bet((Excess::Visitors, arm), hits, total, share, 2 * shares.len());
                self.bet((Excess::Absentees, arm), total - hits, total, 1.0 - share, 2 * shares.len());
            }
        } else if !batch.dropped.is_empty() {
            let mut asked: Vec<Request> = counts.collect();
            merge(&mut asked, &batch.dropped);
            asked.retain(|it| is_offered[it.0]);
            let dropped = |arm: usize| requested(&batch.dropped, arm) as f64;
            let (total, size) = (asked.iter().map(|it| dropped(it.0)).sum(), size_of(&asked) as f64);
            for (arm, count) in asked {
                self.bet((Excess::Drops, arm), dropped(arm), total, count as f64 / size, is_offered.len());
            }
        }
    }

    fn bet(&mut self, key: (Excess, usize), hits: f64, total: f64, share: f64, family: usize) {
        let (logs, chance) =
            (self.bets.entry(key).or_default(), if key.0 == Excess::Drops { share } else { (share + SLACK).min(1.0) });
        logs.iter_mut()
            .zip(TILTS)
            .for_each(|(log, tilt)| *log += tilt * hits - total * (chance * tilt.exp_m1()).ln_1p());
        if log_sum_exp(logs.iter().copied()) > ((family * TILTS.len()) as f64 / FALSE_ALARM).ln() {
            let seen =
                if key.0 == Excess::Absentees { (total - hits, total * (1.0 - share)) } else { (hits, total * share) };
            self.breach.get_or_insert((key.0, key.1, seen.0, seen.1));
        }
    }

    /// The cause, and how to go on.
    pub fn breach(&self, arms: &Table) -> Option<String> {
        let (excess, arm, hits, expected) = self.breach?;
        let label = arms.label(arm);
        Some(match excess {
            Excess::Drops => format!(
                "Arm {label} has more of the dropped measurements than chance explains, so the values that are left may be biased. \
                 If it cannot be run, retire() it. Otherwise give failures a value from now on; with_model() starts the evidence afresh."
            ),
            _ => format!(
                "The counts contradict the shares: arm {label} got {hits} where {expected:.0} were due, so the split or the logging \
                 is at fault. Mend that; with_model() then starts the evidence afresh."
            ),
        })
    }
}
