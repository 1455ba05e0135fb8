//! The e-values of the comparisons, computed on demand from the records.

use std::sync::Arc;

use super::record::{Contrast, Record, Scratch};
use super::wealth::{Focus, Wealth};
use crate::error::Result;
use crate::evidence::inversion::{Pick, first_passing, least_eps, over_rivals};
use crate::interrupt;
use crate::linalg::Vector;
use crate::question::{Goal, Problem};

/// The records, and the e-value at which they refute a rival: 1/δ.
#[derive(Clone, Copy)]
pub struct Book<'a> {
    pub problem: &'a Problem,
    pub records: &'a [Arc<Record>],
}

/// The rivals of one answer that are not yet refuted.
#[derive(Clone, Debug)]
pub struct OpenClaim {
    pub answer: usize,
    pub open: Vec<(usize, Wealth)>,
    /// The records that are already counted.
    read: usize,
}

impl OpenClaim {
    /// The rival with the least evidence against it, and the logarithm of its e-value.
    pub fn weakest(&self) -> Option<(usize, f64)> {
        let weakest = self.open.iter().min_by(|left, right| left.1.total.total_cmp(&right.1.total))?;
        Some((weakest.0, weakest.1.total.max(f64::MIN_POSITIVE).ln()))
    }
}

impl Book<'_> {
    fn level(&self) -> f64 {
        1.0 / self.problem.delta
    }

    /// No bets yet. The largest is on a margin that a few pulls per dimension would settle.
    fn empty_wealth(&self, direction: &Vector) -> Wealth {
        let problem = self.problem;
        let variance = direction.dot(direction) * problem.arms.len() as f64 / problem.dimension() as f64;
        let top = 0.7 * (variance * (1.0 + self.level().ln())).sqrt();
        Wealth::new(if problem.noise.lacks_sigma() { top } else { top.max(2.0 * problem.goal.offset) })
    }

    fn spend(&self, records: usize) -> Result<()> {
        interrupt::spend(records * (self.problem.arms.work() + 200))
    }

    /// Stakes and settles one comparison, whose direction is in `scratch`, on one record. Returns whether that
    /// refutes it. See [`Wealth::deposit`] for `guide`.
    fn play(
        &self,
        record: &Record,
        (goal, (answer, rival)): (&Goal, (usize, usize)),
        (wealth, guide): (&mut Wealth, Option<&Wealth>),
        scratch: &mut Scratch,
    ) -> bool {
        let stake = record.stakes.of(answer, rival);
        if stake > 0.0 {
            wealth.deposit(stake, record.stakes.focus, guide);
        }
        if let Some(contrast) = record.contrast(scratch) {
            record.settle(wealth, contrast, goal.offset, self.level());
        }
        wealth.total >= self.level()
    }

    /// Plays the records from `first` on, until the comparison is refuted. Returns whether it is still open.
    fn stays_open(&self, first: usize, pair: (usize, usize), wealth: &mut Wealth, scratch: &mut Scratch) -> bool {
        !self.records[first..]
            .iter()
            .any(|record| self.play(record, (&self.problem.goal, pair), (wealth, None), scratch))
    }

    pub fn open(&self, answer: usize) -> Result<OpenClaim> {
        let (problem, mut scratch, mut open) = (self.problem, Scratch::new(self.problem), Vec::new());
        for rival in problem.goal.rivals(answer, problem.answers.len()) {
            self.spend(self.records.len())?;
            problem.goal.direction(&problem.answers, answer, rival, &mut scratch.direction);
            let mut wealth = self.empty_wealth(&scratch.direction);
            if self.stays_open(0, (answer, rival), &mut wealth, &mut scratch) {
                open.push((rival, wealth));
            }
        }
        Ok(OpenClaim { answer, open, read: self.records.len() })
    }

    pub fn update(&self, open_claim: &mut OpenClaim) -> Result<()> {
        let (problem, mut scratch) = (self.problem, Scratch::new(self.problem));
        let OpenClaim { answer, open, read } = open_claim;
        self.spend(open.len() * (self.records.len() - *read))?;
        open.retain_mut(|(rival, wealth)| {
            problem.goal.direction(&problem.answers, *answer, *rival, &mut scratch.direction);
            self.stays_open(*read, (*answer, *rival), wealth, &mut scratch)
        });
        *read = self.records.len();
        Ok(())
    }

    /// The least ε at which every rival of `answer` is refuted. Whatever ε is tried, the stakes are spread as
    /// they were at the problem's own ε, which makes the additive test monotone.
    pub fn certified_eps(&self, pick: Pick) -> Result<f64> {
        let answer = pick.answer;
        let (problem, mut scratch) = (self.problem, Scratch::new(self.problem));
        let mut guides: Vec<Wealth> = Vec::new();
        over_rivals(problem.answers.len(), pick, |rival, floor| {
            problem.goal.direction(&problem.answers, answer, rival, &mut scratch.direction);
            let empty = self.empty_wealth(&scratch.direction);
            let mut guide = empty.clone();
            guides.clear();
            for record in self.records {
                guides.push(guide.clone());
                self.play(record, (&problem.goal, (answer, rival)), (&mut guide, None), &mut scratch);
            }
            least_eps(&problem.goal, floor, problem.unit, |goal: &Goal| {
                self.spend(self.records.len())?;
                goal.direction(&problem.answers, answer, rival, &mut scratch.direction);
                let mut wealth = empty.clone();
                let mut steps = self.records.iter().zip(&guides);
                Ok(steps.any(|(record, guide)| {
                    self.play(record, (goal, (answer, rival)), (&mut wealth, Some(guide)), &mut scratch)
                }))
            })
        })
    }

    /// Limits on each answer's mean, by a union bound over both sides of all answers. The search starts at `means`.
    pub fn limits(&self, means: &[f64]) -> Result<Vec<(f64, f64)>> {
        let (problem, mut scratch) = (self.problem, Scratch::new(self.problem));
        // The last width is a good guess at the next.
        let mut width = 1.0;
        let mut lower_limit = |answer: usize, sign: f64| {
            problem.answers.copy_row(answer, sign, &mut scratch.direction);
            if scratch.direction.iter().all(|&entry| entry == 0.0) {
                return Ok(0.0);
            }
            let mut start = self.empty_wealth(&scratch.direction);
            start.deposit(0.5 / means.len() as f64, Focus::default(), None);
            let contrasts = self.records.iter().filter_map(|record| Some((&**record, record.contrast(&mut scratch)?)));
            let contrasts: Vec<(&Record, Contrast)> = contrasts.collect();
            // A cap far above the level changes no crossing, and leaves a slope for the search to follow.
            let excess = |offset| {
                self.spend(contrasts.len())?;
                let (mut wealth, cap) = (start.clone(), (self.level() * 1e20).min(1e150).max(self.level()));
                let totals = contrasts.iter().map(|&(record, contrast)| {
                    record.settle(&mut wealth, contrast, offset, cap);
                    wealth.total
                });
                Ok((totals.fold(0.0, f64::max) / self.level()).ln())
            };
            let offset = first_passing(-sign * means[answer], 1.1 * width, excess)?;
            width = Some(offset + sign * means[answer]).filter(|width| width.is_normal()).unwrap_or(1.0);
            Ok(-offset)
        };
        (0..means.len()).map(|answer| Ok((lower_limit(answer, 1.0)?, -lower_limit(answer, -1.0)?))).collect()
    }
}
