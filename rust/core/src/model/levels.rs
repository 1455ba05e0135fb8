//! Days and plates move all arms together. This estimates each batch's level, and takes it out of the data.
//!
//! A level c moves an arm's mean m to m + c, or to m·(1 + c) if it is a factor. The levels average 0.

use super::{Geometry, Sample, Tally, count_of};
use crate::error::Result;
use crate::interrupt;
use crate::linalg::{Anderson, Factor, Rows, Vector};

/// Backfitting ends when no level moves by more than this many of its standard errors.
const TOLERANCE: f64 = 0.003;
/// Keeps the solve finite in directions that were not measured.
const RIDGE: f64 = 1e-10;
/// A factor stays within this ratio of 1.
const LARGEST_FACTOR: f64 = 50.0;
/// Its prior standard deviation, which matters only in a batch whose values are mostly noise.
const USUAL_FACTOR: f64 = 0.5;

#[derive(Clone, Debug)]
pub struct Levels {
    is_factor: bool,
    batches: Vec<Vec<Sample>>,
    /// The levels that fit best, and those that are taken out.
    free: Vec<f64>,
    used: Vec<f64>,
    /// Each arm's values less the first guesses of their levels, from which the next first guess is made.
    seen: Vec<Tally>,
    /// The batches that share an arm with an earlier one.
    pub linked: usize,
    /// Whether the levels differ beyond all doubt.
    pub is_drifting: bool,
}

/// Each arm's mean in the user's units, and the weighted squares of the batches' means about the fit.
struct Solution {
    means: Vector,
    squares: f64,
}

/// The batches as a sweep reads them: compact, and in working units. Of very many arms few are measured, and only
/// those are fitted.
struct Scope<'a> {
    geometry: &'a Geometry,
    few: Option<Rows>,
    /// The arm in each place.
    fitted: Vec<u32>,
    batches: Vec<Vec<Cell>>,
}

/// One arm's measurements in one batch.
struct Cell {
    place: usize,
    mean: f64,
    weight: f64,
}

impl<'a> Scope<'a> {
    fn new(geometry: &'a Geometry, levels: &Levels, precisions: &[f64]) -> Self {
        let (seen, is_sparse) = (&levels.seen, !geometry.arms.is_diagonal() && geometry.arms.len() > 500);
        let fitted: Vec<u32> =
            (0..seen.len() as u32).filter(|&arm| !is_sparse || seen[arm as usize].count > 0).collect();
        let mut places = vec![0; seen.len()];
        fitted.iter().enumerate().for_each(|(place, &arm)| places[arm as usize] = place);
        let cell = |&Sample { arm, tally }: &Sample| Cell {
            place: places[arm],
            mean: tally.mean * geometry.inverse_scales[arm],
            weight: tally.size() * precisions[arm],
        };
        let batches = levels.batches.iter().map(|samples| samples.iter().map(cell).collect()).collect();
        Self { geometry, few: is_sparse.then(|| geometry.arms.subset(&fitted)), fitted, batches }
    }
}

impl Levels {
    pub fn new(arms: usize, is_factor: bool) -> Self {
        let seen = vec![Tally::default(); arms];
        Self { is_factor, batches: Vec::new(), free: Vec::new(), used: Vec::new(), seen, linked: 0, is_drifting: false }
    }

    /// How far a level of 1 moves a mean.
    fn gain(&self, mean: f64) -> f64 {
        if self.is_factor { mean } else { 1.0 }
    }

    fn bounded(&self, level: f64) -> f64 {
        match level.is_finite() {
            true if self.is_factor => level.clamp(1.0 / LARGEST_FACTOR - 1.0, LARGEST_FACTOR),
            true => level,
            false => 0.0,
        }
    }

    pub fn add(&mut self, samples: &[Sample]) {
        let (mut moment, mut weight) = (0.0, 0.0);
        for Sample { arm, tally } in samples.iter().filter(|it| self.seen[it.arm].count > 0) {
            let (seen, gain) = (self.seen[*arm], self.gain(self.seen[*arm].mean));
            let size = 1.0 / (1.0 / tally.size() + 1.0 / seen.size());
            (moment, weight) = (moment + size * gain * (tally.mean - seen.mean), weight + size * gain * gain);
        }
        let level = self.bounded(moment / weight);
        self.linked += usize::from(weight > 0.0);
        for &Sample { arm, tally } in samples {
            let mean = if self.is_factor { tally.mean / (1.0 + level) } else { tally.mean - level };
            self.seen[arm].add(Tally { mean, ..tally });
        }
        self.batches.push(samples.to_vec());
        self.free.push(level);
        self.used.push(0.0);
    }

    /// Fits the arms and the `levels` in turn, at most `sweeps` times. A level has the prior precision `ridge`.
    fn backfit(
        &self,
        Scope { geometry, few, fitted, batches }: &Scope,
        levels: &mut [f64],
        ridge: f64,
        sweeps: usize,
    ) -> Result<Solution> {
        let arms = few.as_ref().unwrap_or(&geometry.arms);
        let scales = Vector::from_fn(arms.len(), |place| geometry.inverse_scales[fitted[place] as usize]);
        let [mut means, mut weights, mut moments] = [arms.len(); 3].map(Vector::zeros);
        let [mut moment, mut step] = [(); 2].map(|()| Vector::zeros(geometry.dimension()));
        let (mut factor, mut squares, mut yardstick) = (Factor::new(arms), 0.0, 0.0);
        let (mut mixer, mut errors) = (Anderson::default(), vec![0.0; levels.len()]);
        let cells: usize = batches.iter().map(Vec::len).sum();
        // The arms go twice at first, so that a large common offset leaves nothing for the levels.
        for sweep in 0..sweeps + 2 {
            interrupt::spend(2 * arms.work() + 4 * cells)?;
            if sweep == 0 || self.is_factor {
                weights.fill(0.0);
                for (batch, level) in batches.iter().zip(&*levels) {
                    let growth = if self.is_factor { 1.0 + level } else { 1.0 };
                    batch.iter().for_each(|it| weights[it.place] += it.weight * growth);
                }
                factor.build(arms, &weights, RIDGE);
            }
            moments.fill(0.0);
            let (sums, fit, gains) = (&mut *moments, &*means, if self.is_factor { &*means } else { &*scales });
            for (batch, level) in batches.iter().zip(&*levels) {
                for &Cell { place, mean, weight } in batch {
                    sums[place] += weight * (mean - fit[place] - level * gains[place]);
                }
            }
            arms.weighted_sum(&moments, &mut moment);
            factor.solve(&moment, &mut step);
            arms.project(&step, &mut moments);
            means.add_scaled(1.0, &moments);
            if sweep == 0 {
                continue;
            }
            let (fit, gains) = (&*means, if self.is_factor { &*means } else { &*scales });
            squares = 0.0;
            for ((batch, level), error) in batches.iter().zip(&mut *levels).zip(&mut errors) {
                let (mut moment, mut information) = (0.0, 0.0);
                for &Cell { place, mean, weight } in batch {
                    let (gain, residual) = (gains[place], mean - fit[place] - *level * gains[place]);
                    (moment, information) = (moment + weight * gain * residual, information + weight * gain * gain);
                    squares += weight * residual * residual;
                }
                *error = 0.0;
                if sweep <= sweeps {
                    let moved = self.bounded((moment + information * *level) / (information + ridge));
                    (*error, *level) = ((moved - *level) * information.sqrt(), moved);
                }
            }
            yardstick = f64::max(squares / cells as f64, 1e-20 * yardstick);
            if errors.iter().all(|error| error * error <= TOLERANCE * TOLERANCE * yardstick) {
                break;
            }
            // Batches that share few arms would otherwise take hundreds of sweeps.
            if sweep < sweeps {
                mixer.leap(levels, &errors);
                levels.iter_mut().for_each(|level| *level = self.bounded(*level));
            }
        }
        let mut by_arm = Vector::zeros(self.seen.len());
        fitted.iter().enumerate().for_each(|(place, &arm)| by_arm[arm as usize] = means[place] / scales[place]);
        Ok(Solution { means: by_arm, squares })
    }

    /// Moves the average level of `used` into the means.
    fn centre(&mut self, means: &mut Vector) {
        let sizes = self.batches.iter().map(|samples| count_of(samples) as f64);
        let average = sizes.clone().zip(&self.used).map(|(size, level)| size * level).sum::<f64>() / sizes.sum::<f64>();
        let scale = if self.is_factor { 1.0 + average } else { 1.0 };
        self.used.iter_mut().for_each(|level| *level = (*level - average) / scale);
        means.iter_mut().for_each(|mean| *mean += average * self.gain(*mean));
    }

    fn adjusted(&self, means: &Vector, batch: usize, level: f64) -> impl Iterator<Item = Sample> {
        self.batches[batch].iter().map(move |&Sample { arm, tally }| Sample {
            arm,
            tally: Tally { mean: tally.mean - level * self.gain(means[arm]), ..tally },
        })
    }

    /// Each batch, less the level that suits the model best. That can only hide a misfit, and never make one.
    pub fn without_free_levels(&self, geometry: &Geometry) -> Result<Vec<Vec<Sample>>> {
        let mut fitted = self.clone();
        let scope = Scope::new(geometry, self, &vec![1.0; self.seen.len()]);
        let mut solution = self.backfit(&scope, &mut fitted.free, 0.0, 300)?;
        fitted.used.clone_from(&fitted.free);
        fitted.centre(&mut solution.means);
        Ok((0..self.batches.len()).map(|at| self.adjusted(&solution.means, at, fitted.used[at]).collect()).collect())
    }

    /// Each arm's values at the average level. The levels are shrunk by how much they vary beyond chance, so
    /// without drift these are mostly the plain tallies. `trust` is the degrees of freedom behind the `precisions`.
    pub fn pooled(&mut self, geometry: &Geometry, precisions: &[f64], trust: f64) -> Result<Vec<Tally>> {
        let (mut free, mut used) = (std::mem::take(&mut self.free), vec![0.0; self.batches.len()]);
        let scope = Scope::new(geometry, self, precisions);
        let mut solution = self.backfit(&scope, &mut used, 0.0, 0)?;
        let weight = |it: &Sample| precisions[it.arm] * geometry.inverse_scales[it.arm].powi(2);
        let samples = || self.batches.iter().flatten();
        let within: f64 = samples().map(|it| it.tally.spread * weight(it)).sum();
        // Free factors would explain each of a few rare events, and find drift where there is none.
        let noise = within / samples().map(|it| it.tally.size() - 1.0).sum::<f64>().max(1.0);
        let prior = if self.is_factor { noise / (USUAL_FACTOR * USUAL_FACTOR) } else { 0.0 };
        let left = self.backfit(&scope, &mut free, prior, 40)?.squares;

        let rank = self.seen.iter().filter(|it| it.count > 0).count().min(geometry.dimension());
        let linked = if geometry.arms.is_diagonal() { self.linked } else { usize::MAX };
        let freedom = linked.min(self.batches.len() - 1).min(samples().count() - rank) as f64;
        let spare = samples().map(|it| it.tally.size()).sum::<f64>() - rank as f64 - freedom + trust;
        let variance = (left + within + trust) / spare;
        // The F statistic of the levels, and its standard deviation without drift.
        let (ratio, chance) = ((solution.squares - left) / freedom / variance, (2.0 / freedom + 2.0 / spare).sqrt());
        let excess = ratio - 1.0 - 2.0 * chance;
        self.is_drifting |= spare >= 8.0 && excess > 5.0 * chance + 4.0 / freedom;
        if excess > 0.0 && freedom > 0.0 && spare > 0.0 {
            let information = |it: &Sample| it.tally.size() * weight(it) * self.gain(solution.means[it.arm]).powi(2);
            let ridge = samples().map(information).sum::<f64>() / self.batches.len() as f64 / excess;
            used.clone_from(&free);
            solution = self.backfit(&scope, &mut used, ridge.max(prior), 40)?;
        }
        (self.free, self.used) = (free, used);
        self.centre(&mut solution.means);
        let tallies = self.merged(&solution.means, self.batches.len(), 0.0);
        self.fold(&solution.means);
        Ok(tallies)
    }

    /// The first `count` batches, brought to one `level`.
    fn merged(&self, means: &Vector, count: usize, level: f64) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); self.seen.len()];
        let samples = (0..count).flat_map(|at| self.adjusted(means, at, self.used[at] - level));
        samples.for_each(|it| tallies[it.arm].add(it.tally));
        tallies
    }

    /// Makes one batch of the oldest, so that the work for each new one is bounded.
    fn fold(&mut self, means: &Vector) {
        const FOLDED: usize = 32;
        if self.batches.len() > 3 * FOLDED {
            let sizes = self.batches[..FOLDED].iter().map(|samples| count_of(samples) as f64);
            let level =
                sizes.clone().zip(&self.used).map(|(size, level)| size * level).sum::<f64>() / sizes.sum::<f64>();
            self.batches.splice(..FOLDED, [Sample::all(&self.merged(means, FOLDED, level))]);
            self.free.splice(..FOLDED, [self.free[FOLDED - 1] - self.used[FOLDED - 1] + level]);
            self.used.splice(..FOLDED, [level]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A design that moves from the first arm to the last, while the level climbs.
    fn drifted(is_factor: bool, batches: usize) -> Vec<f64> {
        let (geometry, mut levels, mut tallies) =
            (Geometry::independent(&[1.0; 3], vec![0, 1, 2]), Levels::new(3, is_factor), Vec::new());
        for batch in 0..batches {
            let (rise, arms) =
                (batch as f64 / (batches - 1) as f64 - 0.5, if 2 * batch < batches { 0..2 } else { 1..3 });
            let mean = |arm: usize| {
                [300.0, 200.0, 100.0][arm] + rise * if is_factor { [300.0, 200.0, 100.0][arm] } else { 900.0 }
            };
            levels.add(&arms.map(|arm| Sample { arm, tally: Tally::new(100, mean(arm), 99.0) }).collect::<Vec<_>>());
            tallies = levels.pooled(&geometry, &[1.0; 3], 0.0).unwrap();
        }
        assert!(levels.is_drifting);
        tallies.iter().map(|tally| tally.mean).collect()
    }

    #[test]
    fn means_come_back_at_the_average_level() {
        for (is_factor, batches) in [(false, 6), (true, 6), (false, 300), (true, 300)] {
            let means = drifted(is_factor, batches);
            assert!(
                means.iter().zip([300.0, 200.0, 100.0]).all(|(found, mean)| (found - mean).abs() < 0.5),
                "{means:?}"
            );
        }
    }
}
