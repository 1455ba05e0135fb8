//! All the data so far, pooled. It guides the plans and the bets, and is never evidence itself.

use std::sync::Arc;

use super::guide::{Guide, Guided};
use crate::error::Result;
use crate::evidence::betting::Direction;
use crate::linalg::{CANCELLATION, Factor, Vector};
use crate::model::{Fit, Guesses, Levels, Pooled, Sample, Tails, Tally};
use crate::question::{Claim, Goal, Pair, Problem};
use crate::ranking::keep_highest;

/// Of this many answers with the best means, the [`CANDIDATES`] with the highest GLR are followed.
const SCOUTED: usize = 6;
const CANDIDATES: usize = 3;
/// The variances of so many of a claim's answers are found in bulk and kept.
const SCANNED: usize = 16;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub answer: usize,
    pub claim: Claim,
    /// Its cheapest comparison, and that cost.
    pub hardest: Pair,
    pub glr: f64,
}

#[derive(Clone, Debug)]
pub struct Pool {
    pub tallies: Vec<Tally>,
    /// The same at the average level of the batches.
    pub levelled: Vec<Tally>,
    pub levels: Option<Levels>,
    pub guide: Guide,
    /// Whether any values may have been below zero, and above it.
    signs: [bool; 2],
    pub total: u64,
    pub guesses: Guesses,
    /// The answers' means, in units of σ̂ when σ is unknown.
    pub means: Vector,
    /// The problem's goal, in the units of `means`.
    pub goal: Goal,
    pub greedy: usize,
    /// The best first. Empty until the data estimate every answer and show some noise.
    pub candidates: Vec<Candidate>,
    /// The variances of the greedy answer's differences from the others.
    pub gap_variances: Vector,
    /// Answers that the candidates choose, each with the variances of its plain comparisons.
    scans: Vec<(usize, Vector)>,
    /// The pooled design, and its weights.
    factor: Factor,
    pub information: Vector,
    /// Each arm's estimate in units of its noise scale, and σ̂ if σ is unknown.
    pub fitted: Vector,
    pub spread: f64,
}

impl Pool {
    pub fn new(problem: &Problem) -> Self {
        let (arms, (low, high)) = (problem.arms.len(), problem.noise.range().unwrap_or_default());
        Self {
            tallies: vec![Tally::default(); arms],
            levelled: vec![Tally::default(); arms],
            levels: problem.has_levels.then(|| Levels::new(arms, problem.goal.is_multiplicative())),
            guide: Guide::default(),
            signs: [false; 2],
            total: 0,
            guesses: Guesses {
                precisions: Vector::filled(arms, 1.0),
                centres: Vector::filled(arms, (low + high) / 2.0),
                support: Vector::zeros(arms),
            },
            factor: Factor::new(&problem.arms),
            information: Vector::zeros(arms),
            fitted: Vector::zeros(arms),
            spread: 1.0,
            means: Vector::zeros(problem.answers.len()),
            goal: problem.goal.scaled(f64::from(problem.noise.tails() != Tails::Unscaled)),
            greedy: 0,
            candidates: Vec::new(),
            scans: Vec::new(),
            gap_variances: Vector::zeros(problem.answers.len()),
        }
    }

    /// The margin of a comparison, in the units of `means`.
    pub fn margin(&self, pair: Pair) -> f64 {
        self.goal.margin_of(pair).at(&self.means)
    }

    /// The margin that ε alone gives the best answer, in the units of `means`; 0 while that is unknown.
    pub fn least_margin(&self) -> f64 {
        self.goal.least_margin(self.means[self.greedy])
    }

    pub fn has_defined_goal(&self) -> bool {
        !self.goal.is_undefined_at(self.means[self.greedy])
    }

    /// The pooled standard error of a margin. `direction` is room to work in.
    pub fn error(&self, problem: &Problem, pair: Pair, direction: &mut Direction) -> f64 {
        let known = self.scan_of(pair.answer).filter(|_| pair.is_plain());
        let variance = known.map(|variances| variances[pair.rival]).unwrap_or_else(|| {
            direction.set(problem, problem.goal.margin_of(pair).terms);
            direction.variance(problem, &self.factor, &self.information)
        });
        variance.sqrt()
    }

    fn scan_of(&self, answer: usize) -> Option<&Vector> {
        self.scans.iter().find(|it| it.0 == answer).map(|it| &it.1)
    }

    /// The variances of the plain comparisons of `answer`. If they are differences, they follow from the greedy
    /// answer's by one projection, where a scan would take d/2.
    fn solve_variances(&self, problem: &Problem, answer: usize) -> Vector {
        let (answers, ratio) = (&problem.answers, self.goal.slope() / self.goal.sign());
        let mut variances = self.gap_variances.clone();
        if ratio != 1.0 || problem.arms.is_diagonal() {
            self.factor.norms(answers, &answers.row(answer), ratio, &mut variances);
        } else if answer != self.greedy {
            let [mut step, mut solved] = [(); 2].map(|()| Vector::zeros(problem.dimension()));
            answers.combine([(answer, 1.0), (self.greedy, -1.0)], &mut step);
            let (own, along) = (self.factor.solve(&step, &mut solved), answers.projected(&solved));
            for (rival, variance) in variances.iter_mut().enumerate() {
                let size = *variance + own + 2.0 * (along[self.greedy].abs() + along[rival].abs());
                *variance += own + 2.0 * (along[self.greedy] - along[rival]);
                if *variance < CANCELLATION * size {
                    answers.combine([(answer, 1.0), (rival, -1.0)], &mut step);
                    *variance = self.factor.solve(&step, &mut solved);
                }
            }
        }
        variances
    }

    /// Takes in batches, and brings `levelled` up to date.
    pub fn level<'a>(&mut self, problem: &Problem, batches: impl IntoIterator<Item = &'a [Sample]>) -> Result<()> {
        for samples in batches.into_iter().filter(|samples| !samples.is_empty()) {
            for &Sample { arm, tally } in samples {
                self.tallies[arm].add(tally);
                self.total += tally.count;
                let is_mixed = tally.spread > 1.001 * tally.size() * (tally.size() - 1.0) * tally.mean * tally.mean;
                self.signs =
                    [self.signs[0] || is_mixed || tally.mean < 0.0, self.signs[1] || is_mixed || tally.mean > 0.0];
            }
            self.levels.iter_mut().for_each(|levels| levels.add(samples));
        }
        // While it fits, a formula also links batches that share no arm.
        let geometry = problem.formula().filter(|_| !self.guide.is_doubted).map_or(problem, |formula| formula);
        let trust = if problem.noise.tails() == Tails::Gaussian { 10.0 } else { 0.0 };
        match self.levels.as_mut().filter(|_| self.total > 0) {
            Some(levels) => self.levelled = levels.pooled(geometry, &self.guesses.precisions, trust)?,
            None => self.levelled.copy_from_slice(&self.tallies),
        }
        for (tally, raw) in self.levelled.iter_mut().zip(&self.tallies) {
            // Totals hide the skew. Values of one sign whose spread is c times their mean have at least c − 1/c.
            let (deviation, ratio) = (tally.variance().sqrt(), tally.variance().sqrt() / tally.mean);
            if tally.cubes.is_nan() && ratio.abs() > 2.0 && self.signs != [true; 2] {
                tally.cubes = tally.spread * deviation * (ratio - 1.0 / ratio);
            }
            tally.spread *= f64::from(raw.spread > 0.0);
        }
        Ok(())
    }

    /// The formula's estimates of the arms, if there is one and the data span it.
    pub fn guided(&mut self, problem: &Problem) -> Result<Option<Guided>> {
        let Some(formula) = problem.formula() else { return Ok(None) };
        self.guide.estimate(problem, formula, &Sample::all(&self.levelled), &self.guesses.precisions)
    }

    /// Makes the estimates, the guesses and the candidates anew.
    pub fn revise(&mut self, problem: &Problem) -> Result<()> {
        let (parameter, weights, residual, is_known) = match self.guided(problem)? {
            Some(Guided { means, precisions, residual }) => (means, Some(precisions), residual, true),
            None => {
                let samples = Sample::all(&self.levelled);
                let fit = Fit::of(problem, &samples)?;
                let is_known = fit.rank == problem.dimension()
                    || (problem.is_offered.contains(&false) || problem.answers.is_diagonal())
                        && fit.estimable(&problem.answers).iter().zip(&problem.contends).all(|it| *it.0 || !it.1);
                let residual = fit.residual_squares(problem, &samples);
                (fit.parameter, None, residual, is_known)
            }
        };
        let scale = match problem.noise.tails() {
            Tails::Unscaled => residual.map_or(0.0, |(squares, freedom)| (freedom / squares).sqrt()),
            _ => 1.0,
        };
        self.goal = problem.goal.scaled(scale);
        if !is_known || scale == 0.0 {
            (self.candidates, self.scans) = (Vec::new(), Vec::new());
            return Ok(());
        }
        let (squares, freedom) = residual.unwrap_or((0.0, (self.total as f64 - problem.dimension() as f64).max(0.0)));
        (self.fitted, self.spread) = (problem.arms.projected(&parameter), 1.0 / scale);
        let (tallies, fitted) = (&self.levelled, &self.fitted);
        let shared = if problem.arms.is_diagonal() { 0.0 } else { self.total as f64 / tallies.len() as f64 };
        self.guesses.support = Vector::from_fn(tallies.len(), |arm| tallies[arm].size().max(shared));
        problem.noise.guess(
            &Pooled { geometry: problem, tallies, total: self.total, fitted, squares, freedom },
            &mut self.guesses,
        );
        match Arc::ptr_eq(&problem.arms, &problem.answers) {
            true => self.means.clone_from(&self.fitted),
            false => problem.answers.project(&parameter, &mut self.means),
        }
        self.means.scale(scale);
        problem.sink_outsiders(&mut self.means);
        let measured = |arm: usize| self.tallies[arm].size() * self.guesses.precisions[arm];
        let ridge = if problem.contends.contains(&false) || problem.is_offered.contains(&false) { 1e-10 } else { 0.0 };
        self.information = weights.unwrap_or_else(|| Vector::from_fn(self.tallies.len(), measured));
        self.factor.build(&problem.arms, &self.information, ridge);
        self.scout(problem);
        Ok(())
    }

    fn scout(&mut self, problem: &Problem) {
        let goal = &problem.goal;
        let factor = &self.factor;
        self.greedy = goal.greedy(&self.means);
        factor.norms(&problem.answers, &problem.answers.row(self.greedy), 1.0, &mut self.gap_variances);

        let is_good = |&answer: &usize| answer == self.greedy || self.margin(Pair::new(answer, self.greedy)) > 0.0;
        let good = problem.contenders().filter(is_good);
        let mut ranked: Vec<(usize, f64)> = good.map(|answer| (answer, goal.sign() * self.means[answer])).collect();
        keep_highest(&mut ranked, SCOUTED);
        let scouted: Vec<usize> = ranked.into_iter().map(|(answer, _)| answer).collect();
        let old: Vec<usize> = self
            .candidates
            .iter()
            .map(|it| it.answer)
            .filter(|&it| problem.contends[it])
            .filter(|it| is_good(it) && !scouted.contains(it))
            .collect();
        let mut claims: Vec<(usize, Claim)> = Vec::new();
        for answer in scouted.into_iter().chain(old) {
            let claim = problem.claim(&self.goal, &self.means, answer);
            if claims.iter().all(|it| it.1 != claim) {
                claims.push((answer, claim));
            }
        }
        self.scans.clear();
        // No comparison with a fixed level is plain.
        let scanned = if problem.question.level().is_some() { 0 } else { SCANNED };
        for &answer in claims.iter().flat_map(|(answer, claim)| claim.0.iter().take(scanned).chain([answer])) {
            if self.scan_of(answer).is_none() {
                self.scans.push((answer, self.solve_variances(problem, answer)));
            }
        }
        let assess = |(answer, claim): (usize, Claim)| {
            let (hardest, glr) = if let Some(variances) = self.scan_of(answer).filter(|_| problem.question.is_best()) {
                let (rival, glr) = self.goal.cheapest(answer, &self.means, variances);
                (Pair::new(answer, rival), glr)
            } else {
                let mut direction = Direction::default();
                let cost = |pair| {
                    (pair, (self.margin(pair).max(0.0) / self.error(problem, pair, &mut direction)).powi(2) / 2.0)
                };
                let costs = problem.doubtful_comparisons(&claim).into_iter().map(cost);
                costs
                    .min_by(|left, right| left.1.total_cmp(&right.1))
                    .unwrap_or((Pair::new(answer, answer), f64::INFINITY))
            };
            Candidate { answer, claim, hardest, glr }
        };
        self.candidates = claims.into_iter().map(assess).collect();
        self.candidates.sort_by(|left, right| right.glr.total_cmp(&left.glr));
        self.candidates.truncate(CANDIDATES);
        self.scans
            .retain(|(answer, _)| self.candidates.iter().any(|it| it.answer == *answer || it.claim.0.contains(answer)));
    }
}
