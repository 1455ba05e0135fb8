//! One finished batch, kept so that any comparison can be scored on it later.

use super::Stakes;
use super::payoff::{capped, normal_score};
use super::wealth::bounded_factor;
use crate::error::Result;
use crate::linalg::{Factor, Rows, Span, Vector};
use crate::model::{Fit, Geometry, Guesses, Risk, Sample, Spread, Weighing, Weights};
use crate::question::Problem;

#[derive(Debug)]
pub struct Record {
    design: Design,
    spread: Box<dyn Spread>,
    pub stakes: Stakes,
    is_blind: bool,
}

#[derive(Debug)]
enum Design {
    /// Independent arms need no fit, so a comparison of two costs two look-ups.
    Independent(Cells),
    /// The batch's fit, and its arms, each times its guessed precision.
    Linear(Box<(Fit, Rows)>),
}

/// In the order of the arms, with an index: a search of them all would miss the cache at each step.
#[derive(Debug)]
struct Cells {
    cells: Vec<Cell>,
    /// The first cell of each stretch of 2^`shift` arms.
    starts: Vec<u32>,
    shift: u32,
}

impl Cells {
    fn new(cells: Vec<Cell>, arms: usize) -> Self {
        let (shift, mut starts) = ((arms / cells.len().max(1)).max(1).ilog2() + 1, Vec::new());
        cells.iter().zip(0..).for_each(|(cell, place)| starts.resize((cell.arm >> shift) + 1, place));
        starts.push(cells.len() as u32);
        Self { cells, starts, shift }
    }

    /// An arm's cell, and its place.
    fn find(&self, arm: usize) -> Option<(usize, &Cell)> {
        let &[start, end] = self.starts.get(arm >> self.shift..)?.first_chunk()?;
        let near = &self.cells[start as usize..end as usize];
        near.binary_search_by_key(&arm, |cell| cell.arm).ok().map(|at| (start as usize + at, &near[at]))
    }
}

/// One arm's measurements, in working units.
#[derive(Debug)]
struct Cell {
    arm: usize,
    size: f64,
    mean: f64,
    /// That of the mean, were the guess right.
    variance: f64,
}

/// A batch's estimate of ⟨μ,y⟩.
#[derive(Clone, Copy, Debug)]
pub struct Contrast {
    value: f64,
    /// i.
    information: f64,
    risk: Risk,
    /// Whether the guess of the variance came from no data.
    is_blind: bool,
}

/// A direction y, with the room to score it.
#[derive(Default)]
pub struct Direction {
    dense: Vector,
    /// With independent arms: the entries that are not zero.
    sparse: Vec<(usize, f64)>,
    pub squared_length: f64,
    whitened: Vector,
    solved: Vector,
    per_arm: Vector,
    weights: Vec<(usize, f64)>,
}

impl Direction {
    /// Becomes the sum of scale·answer over the (answer, scale) terms.
    pub fn set<const N: usize>(&mut self, geometry: &Geometry, terms: [(usize, f64); N]) {
        self.sparse.clear();
        if let Some(entries) = geometry.answers.diagonal_entries() {
            self.sparse.extend(
                terms.iter().filter(|it| it.1 != 0.0).map(|&(answer, scale)| (answer, scale * entries[answer])),
            );
            self.squared_length = self.sparse.iter().map(|term| term.1 * term.1).sum();
            return;
        }
        for vector in [&mut self.dense, &mut self.whitened, &mut self.solved] {
            vector.resize(geometry.dimension());
        }
        geometry.answers.combine(terms, &mut self.dense);
        self.squared_length = self.dense.dot(&self.dense);
        if geometry.arms.is_diagonal() {
            self.sparse.extend(self.dense.iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
        }
    }

    /// ‖y‖² under the inverse of a design.
    pub fn variance(&mut self, geometry: &Geometry, design: &Factor, weights: &[f64]) -> f64 {
        match geometry.arms.is_diagonal() {
            true => self.sparse.iter().map(|&(arm, entry)| entry * entry / weights[arm]).sum(),
            false => design.solve(&self.dense, &mut self.solved),
        }
    }

    pub fn add_to(&self, sum: &mut Vector, scale: f64) {
        if self.sparse.is_empty() {
            sum.add_scaled(scale, &self.dense);
        }
        self.sparse.iter().for_each(|&(arm, entry)| sum[arm] += scale * entry);
    }
}

struct Scored<'a> {
    design: &'a Design,
    direction: &'a mut Direction,
    information: f64,
}

impl Weighing for Scored<'_> {
    fn information(&self) -> f64 {
        self.information
    }

    fn weights(&mut self) -> Weights<'_> {
        let Direction { whitened, solved, per_arm, weights, .. } = &mut *self.direction;
        let Design::Linear(linear) = self.design else {
            weights.iter_mut().for_each(|weight| weight.1 *= self.information);
            return Weights::Few(weights);
        };
        let (fit, arms) = &**linear;
        fit.unwhiten(whitened, solved);
        solved.scale(self.information);
        per_arm.resize(arms.len());
        arms.project(solved, per_arm);
        Weights::All(per_arm)
    }
}

impl Record {
    /// The `guesses` and the `stakes` must come from earlier batches alone.
    pub fn new(problem: &Problem, samples: &[Sample], guesses: &Guesses, stakes: Stakes) -> Result<Self> {
        let weight = |sample: &Sample| sample.tally.size() * guesses.precisions[sample.arm];
        let fit = Fit::weighted(problem, samples, weight)?;
        let spread = problem.noise.spread(problem, samples, &fit, guesses);
        let design = if problem.arms.is_diagonal() {
            let cell = |it: &Sample| Cell {
                arm: it.arm,
                size: it.tally.size(),
                mean: fit.parameter[it.arm],
                variance: 1.0 / weight(it),
            };
            Design::Independent(Cells::new(samples.iter().map(cell).collect(), problem.arms.len()))
        } else {
            let arms = Rows::from_fn(samples.len(), problem.dimension(), |place, row| {
                problem.arms.copy_row(samples[place].arm, guesses.precisions[samples[place].arm], row)
            });
            Design::Linear(Box::new((fit, arms)))
        };
        Ok(Self { design, spread, stakes, is_blind: guesses.support.largest() == 0.0 })
    }

    /// `None` if the batch cannot measure the direction.
    pub fn contrast(&self, direction: &mut Direction) -> Option<Contrast> {
        direction.weights.clear();
        let (value, variance) = match &self.design {
            Design::Linear(linear) => (
                linear.0.parameter.dot(&direction.dense),
                linear.0.variance(&direction.dense, &mut direction.whitened)?,
            ),
            Design::Independent(cells) => {
                let (mut value, mut variance, mut unmeasured) = (0.0, 0.0, 0.0);
                for &(arm, entry) in &direction.sparse {
                    let Some((place, cell)) = cells.find(arm) else {
                        unmeasured += entry * entry;
                        continue;
                    };
                    (value, variance) = (value + entry * cell.mean, variance + entry * entry * cell.variance);
                    direction.weights.push((place, entry / cell.size));
                }
                Span::negligible(unmeasured, direction.squared_length).then_some((value, variance))?
            }
        };
        let information = variance.is_normal().then(|| 1.0 / variance)?;
        let risk = self.spread.risk(&mut Scored { design: &self.design, direction, information })?;
        Some(Contrast { value, information, risk, is_blind: self.is_blind })
    }
}

impl Contrast {
    /// s: the standard error, were the guesses right. It depends on the counts, and not on the values.
    pub fn error(self) -> f64 {
        self.information.sqrt().recip()
    }

    /// What `amount` comes to, up to the goal of 1, when it is bet at `slope` on the margin ⟨μ,y⟩ + `offset`.
    /// Gaussian noise can go `all_or_nothing`; bounded noise keeps to the slope.
    pub fn payoff(self, amount: f64, slope: f64, all_or_nothing: bool, offset: f64) -> f64 {
        let score = (self.value + offset) / self.error();
        if self.risk.reach > 0.0 {
            // The variance is often far below its guess, and a bolder bet then does better.
            let shares = if self.is_blind { [0.4, 0.35, 0.25] } else { [0.8, 0.2, 0.0] };
            let factor =
                |boldness: f64| bounded_factor(boldness * slope * self.error(), score / self.error(), self.risk);
            return (amount * [1.0, 1.8, 3.2].into_iter().zip(shares).map(|it| it.1 * factor(it.0)).sum::<f64>())
                .min(1.0);
        }
        let score = self
            .risk
            .studentised
            .map_or(score, |(squares, freedom)| normal_score(score * (freedom / squares).sqrt(), freedom));
        capped(amount, if all_or_nothing { f64::INFINITY } else { slope }, score)
    }

    /// The score and the risk that settle a bet on the margin ⟨μ,y⟩ + `offset`.
    #[inline(always)]
    pub fn outcome(self, offset: f64) -> (f64, Risk) {
        let margin = self.value + offset;
        let mut score = self.information * margin;
        if let Some((squares, freedom)) = self.risk.studentised {
            // Dividing by a spread that includes the estimate's own square leaves a sub-Gaussian score.
            score *= (freedom + 1.0).sqrt() / (self.information.sqrt() * margin).hypot(squares.sqrt());
        }
        (score, self.risk)
    }
}
