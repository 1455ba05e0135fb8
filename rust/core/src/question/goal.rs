//! The comparison of an answer z with a rival x: direction y = own·z − rival·x, margin g = ⟨μ,y⟩ + offset.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{LEVEL, Pair, Slack};
use crate::linalg::simd::*;
use crate::linalg::{Rows, Vector};
use crate::model::Geometry;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Optimality {
    Additive,
    Multiplicative,
}

/// The margin of one comparison: Σ multiple·mean over the (answer, multiple) terms, plus the offset.
#[derive(Clone, Copy, Debug)]
pub struct Margin {
    /// The judged answer first. The second has the multiple 0 if there is only one.
    pub terms: [(usize, f64); 2],
    pub offset: f64,
}

impl Margin {
    pub fn at(&self, means: &[f64]) -> f64 {
        self.terms.iter().map(|&(answer, multiple)| multiple * means[answer]).sum::<f64>() + self.offset
    }
}

#[derive(Clone, Debug)]
pub struct Goal {
    optimality: Optimality,
    /// ε as the user gave it.
    eps: f64,
    own: f64,
    rival: f64,
    offset: f64,
    unit: f64,
    level: Option<f64>,
    /// For each answer, the rival whose direction is zero, or the answer itself.
    void_rivals: Option<Arc<[u32]>>,
}

impl Goal {
    pub fn new(optimality: Optimality, minimize: bool, eps: f64) -> Self {
        let own = if minimize { -1.0 } else { 1.0 };
        let (rival, offset) = match optimality {
            Optimality::Additive => (own, eps),
            Optimality::Multiplicative => (own - eps, 0.0),
        };
        Self { optimality, eps, own, rival, offset, unit: 1.0, level: None, void_rivals: None }
    }

    /// The goal in the working units of `geometry`.
    pub fn on(self, geometry: &Geometry, level: Option<f64>) -> Self {
        let (unit, void_rivals) = (geometry.unit, geometry.void_rivals.clone());
        Self { offset: self.offset / unit, level: level.map(|level| level / unit), unit, void_rivals, ..self }
    }

    /// The goal for means that are multiplied by `scale`.
    pub fn scaled(&self, scale: f64) -> Self {
        Self {
            offset: self.offset * scale,
            level: self.level.map(|level| level * scale),
            unit: self.unit / scale,
            ..self.clone()
        }
    }

    /// The same goal at another ε.
    pub fn with_eps(&self, eps: f64) -> Self {
        if eps == self.eps {
            return self.clone();
        }
        let new = Self::new(self.optimality, self.own < 0.0, eps);
        Self { offset: new.offset / self.unit, unit: self.unit, level: self.level, ..new }
    }

    /// The same directions, with another offset in working units.
    pub fn with_offset(&self, offset: f64) -> Self {
        Self { offset, ..self.clone() }
    }

    pub fn eps(&self) -> f64 {
        self.eps
    }

    /// 1 to maximise, −1 to minimise.
    #[inline(always)]
    pub fn sign(&self) -> f64 {
        self.own
    }

    /// What a rival is multiplied by before it is taken off.
    #[inline(always)]
    pub fn slope(&self) -> f64 {
        self.rival
    }

    pub fn offset(&self) -> f64 {
        self.offset
    }

    /// What [`LEVEL`] stands for.
    pub fn level(&self) -> f64 {
        self.level.unwrap_or(0.0)
    }

    pub fn margin_of(&self, pair: Pair) -> Margin {
        let (judged, yardstick) = pair.sides();
        let (own, other, offset) = match pair.slack {
            Slack::Rival => (self.own, -self.rival, self.offset),
            Slack::Answer => (-self.own, 2.0 * self.own - self.rival, self.offset),
            Slack::None => (self.own, -self.own, 0.0),
        };
        match yardstick {
            LEVEL => Margin { terms: [(judged, own), (judged, 0.0)], offset: offset + other * self.level() },
            _ => Margin { terms: [(judged, own), (yardstick, other)], offset },
        }
    }

    /// The margin that ε alone gives, if the best mean is `best`.
    pub fn least_margin(&self, best: f64) -> f64 {
        let yardstick = self.level.unwrap_or(best);
        self.margin(yardstick, yardstick).max(0.0)
    }

    /// y, as (answer, multiple) terms.
    #[inline(always)]
    pub fn terms(&self, answer: usize, rival: usize) -> [(usize, f64); 2] {
        [(answer, self.own), (rival, -self.rival)]
    }

    pub fn is_multiplicative(&self) -> bool {
        self.optimality == Optimality::Multiplicative
    }

    pub fn has_void_rivals(&self) -> bool {
        self.void_rivals.is_some()
    }

    #[inline(always)]
    fn void_rival(&self, answer: usize) -> usize {
        self.void_rivals.as_ref().map_or(answer, |rivals| rivals[answer] as usize)
    }

    #[inline(always)]
    pub fn is_rival(&self, answer: usize, other: usize) -> bool {
        other != answer && other != self.void_rival(answer)
    }

    pub fn rivals(&self, answer: usize, answers: usize) -> impl Iterator<Item = usize> {
        (0..answers).filter(move |&other| self.is_rival(answer, other))
    }

    /// Marks the rivals of `answer` in one block of the answers.
    #[inline(always)]
    pub fn rivals_in<C: Cpu>(&self, cpu: C, block: usize, answer: usize, answers: usize) -> Mask<C> {
        let others = indexes(cpu, block);
        within(cpu, block, answers)
            & others.simd_ne(answer as i32 as f64)
            & others.simd_ne(self.void_rival(answer) as i32 as f64)
    }

    /// g, from the means of an answer and a rival.
    #[inline(always)]
    pub fn margin(&self, own_mean: f64, rival_mean: f64) -> f64 {
        (self.own * own_mean - self.rival * rival_mean) + self.offset
    }

    #[inline(always)]
    pub fn margins<S: Simd, V: Lanes<S>>(&self, own_means: V, rival_means: V) -> V {
        (own_means * self.own - rival_means * self.rival) + self.offset
    }

    /// max(g,0)²/variance: twice the cost of one comparison.
    #[inline(always)]
    pub fn twice_cost(&self, own_mean: f64, rival_mean: f64, variance: f64) -> f64 {
        self.margin(own_mean, rival_mean).max(0.0).powi(2) / variance
    }

    /// y.
    #[inline]
    pub fn direction(&self, answers: &Rows, answer: usize, rival: usize, out: &mut Vector) {
        answers.combine(self.terms(answer, rival), out);
    }

    pub fn greedy(&self, means: &Vector) -> usize {
        means.signed_argmax(self.own)
    }

    /// Multiplicative optimality means nothing until the best value is positive.
    #[inline(always)]
    pub fn is_undefined_at(&self, best_mean: f64) -> bool {
        self.is_multiplicative() && best_mean <= 0.0 && self.level.is_none()
    }

    #[inline(always)]
    pub fn is_good(&self, means: &Vector, answer: usize, greedy: usize) -> bool {
        answer == greedy || self.margin(means.at(answer), means.at(greedy)) >= 0.0
    }

    /// The rival with the least cost max(g,0)²/(2·variance), and that cost; infinite if there is no rival.
    pub fn cheapest(&self, answer: usize, means: &Vector, variances: &Vector) -> (usize, f64) {
        vectorized!(simd => self.cheapest_in(simd, answer, answer, means, variances))
    }

    /// `hint` is an answer that is likely to be the cheapest rival.
    #[inline(always)]
    pub fn cheapest_in<C: Cpu>(
        &self,
        cpu: C,
        answer: usize,
        hint: usize,
        means: &Vector,
        variances: &Vector,
    ) -> (usize, f64) {
        let (own, blocks) = (splat(cpu, means.at(answer)), means.part(cpu).iter().zip(variances.part(cpu)).enumerate());
        let hinted = match hint < means.len() && self.is_rival(answer, hint) {
            true => self.twice_cost(means.at(answer), means.at(hint), variances.at(hint)),
            false => f64::NAN,
        };
        // Divisions are slow, and products show what costs more than the hint.
        let (bar, is_few) = (hinted * (1.0 + 1e-12), C::IS_SMALL || means.len() <= 4 * LANES);
        // A small round is one chain of waits. Checking the hint is a branch, which nothing waits for.
        if is_few && hinted < f64::INFINITY {
            let mut dearer = (1 << answer) | (1 << self.void_rival(answer)) | (u64::MAX << means.len());
            for (block, (others, variances)) in blocks.clone() {
                let margins = self.margins(own, others.load(cpu)).max(0.0);
                dearer |= (margins * margins).simd_gt(variances.load(cpu) * bar).to_bitmask() << (block * LANES);
            }
            if !dearer == 1 << hint {
                return (hint, hinted / 2.0);
            }
        }
        let mut least = Least::new(cpu);
        for (block, (others, variances)) in blocks {
            let (margins, variances) = (self.margins(own, others.load(cpu)).max_precise(0.0), variances.load(cpu));
            if is_few || !(margins * margins).simd_gt(variances * bar).all_true() {
                let rivals = self.rivals_in(cpu, block, answer, means.len());
                least.offer(indexes(cpu, block), margins * margins / variances, rivals);
            }
        }
        let (rival, cost) = least.finish(cpu);
        (rival, cost / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_follow_the_four_definitions() {
        let margin = |optimality, minimize| Goal::new(optimality, minimize, 0.25).margin(2.0, 4.0);
        assert_eq!(margin(Optimality::Additive, false), 2.0 - 4.0 + 0.25);
        assert_eq!(margin(Optimality::Multiplicative, false), 2.0 - 0.75 * 4.0);
        assert_eq!(margin(Optimality::Additive, true), 4.0 - 2.0 + 0.25);
        assert_eq!(margin(Optimality::Multiplicative, true), 1.25 * 4.0 - 2.0);
    }

    #[test]
    fn no_hint_changes_the_cheapest_rival() {
        let goal = Goal::new(Optimality::Additive, false, 0.0);
        // Few distinct values make exact ties, margins of zero and variances of zero.
        let means = Vector::from_fn(70, |answer| (answer * 7 % 11) as f64 / 3.0);
        let variances = Vector::from_fn(70, |answer| (answer * 5 % 4) as f64 / 7.0);
        for answer in 0..70 {
            let cost =
                |rival: usize| goal.margin(means[answer], means[rival]).max(0.0).powi(2) / variances[rival] / 2.0;
            let costs = goal.rivals(answer, 70).map(|rival| (rival, cost(rival)));
            let expected = costs.fold((0, f64::INFINITY), |least, next| if next.1 < least.1 { next } else { least });
            for hint in 0..75 {
                assert_eq!(vectorized!(simd => goal.cheapest_in(simd, answer, hint, &means, &variances)), expected);
            }
        }
    }
}
