//! An e-value as the wealth of a gambler who spreads bets over a grid of margins λ.

use std::sync::LazyLock;

use crate::linalg::simd::*;

use crate::model::Risk;

const BLOCKS: usize = 8;
/// The grid is fine where runs usually end, and coarse below, so that it reaches 10⁻⁹ of its top.
const FINE_POINTS: usize = 48;
const FINE_RATIO: f64 = 1.25;
const COARSE_RATIO: f64 = 1.9;
/// The prior is a half-Cauchy density in ln(top/λ), of this scale.
const PRIOR_SCALE: f64 = 4.0;
/// The largest share of its wealth that a bet on bounded outcomes puts at risk in one measurement.
const LARGEST_RISK: f64 = 0.7;

struct Grid {
    /// λ/top.
    points: [Block; BLOCKS],
    prior: [Block; BLOCKS],
}

static GRID: LazyLock<Grid> = LazyLock::new(|| {
    let mut grid = Grid { points: Default::default(), prior: Default::default() };
    let mut depth = 0.0_f64;
    for index in 0..BLOCKS * LANES {
        let step = if index < FINE_POINTS { FINE_RATIO } else { COARSE_RATIO }.ln();
        flat_mut(&mut grid.points)[index] = (-depth).exp();
        flat_mut(&mut grid.prior)[index] = step / (1.0 + (depth / PRIOR_SCALE).powi(2));
        depth += step;
    }
    grid
});

/// An upper bound on (−ln(1−θ) − θ)/θ², for a bet that puts the share θ of its wealth at risk; ½ at θ = 0.
#[inline(always)]
pub fn fan_curvature<S: Simd>(risk: f64x8<S>) -> f64x8<S> {
    (risk / risk.mul_add(-4.0, 4.0) + 1.0 / 3.0).mul_add(risk, 0.5)
}

/// What one bet on bounded outcomes is multiplied by. The share at risk is the best if the margin is as guessed.
pub fn bounded_factor(margin: f64, score: f64, Risk { penalty, reach, .. }: Risk) -> f64 {
    let share = margin * reach / (1.0 + margin * reach);
    (share / reach * score + ((-share).ln_1p() + share) * penalty / (reach * reach)).min(700.0).exp()
}

/// An upper bound on ln E exp(t·√n·U) over t², where U is a coordinate of a uniform point on the sphere in n
/// `dimensions`; ½ at t = 0. It integrates Amos's (1974) bound on a ratio of Bessel functions.
#[inline(always)]
fn sphere_curvature<S: Simd>(squared: f64x8<S>, dimensions: f64) -> f64x8<S> {
    let base = dimensions / 2.0 + 1.0;
    let (root, half) = (squared.mul_add(dimensions, base * base).sqrt() + base, squared * 0.5);
    half.mul_add(dimensions, root * base) / (root * (half + root))
}

/// The margins that a deposit should favour.
#[derive(Clone, Copy, Debug)]
pub struct Focus {
    /// A good answer's margins are seldom below this.
    pub floor: f64,
    /// Margins above this are quick to settle, so a bet on them saves few samples.
    pub knee: f64,
}

impl Default for Focus {
    fn default() -> Self {
        Self { floor: 0.0, knee: f64::MAX }
    }
}

#[derive(Clone, Debug)]
pub struct Wealth {
    bets: [Block; BLOCKS],
    /// The largest λ.
    top: f64,
    /// The e-value.
    pub total: f64,
}

impl Wealth {
    pub fn new(top: f64) -> Self {
        Self { bets: Default::default(), top, total: 0.0 }
    }

    /// Adds `amount`, spread as the bets of `guide` are (by default its own; the prior if there are none),
    /// but thinned out away from the `focus`.
    pub fn deposit(&mut self, amount: f64, focus: Focus, guide: Option<&Self>) {
        if amount <= 0.0 {
            return;
        }
        let guide = guide.unwrap_or(self);
        let mut shares = if guide.total > 1e-200 { guide.bets } else { GRID.prior };
        let (steepness, knee) = ((self.top / focus.floor).clamp(1e-3, 1e30), (focus.knee / self.top).max(1e-30));
        vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            for (share, point) in shares.iter_mut().zip(&GRID.points) {
                let height = (point.load(simd) * steepness).min(1.0);
                let tilt = (splat(simd, knee) / point.load(simd)).min(1.0);
                share.store(share.load(simd) * (height * height * height) * (tilt * tilt));
                sum += share.load(simd);
            }
            let scale = amount / sum.reduce_sum();
            for (bet, share) in self.bets.iter_mut().zip(&shares) {
                bet.store(share.load(simd).mul_add(scale, bet.load(simd)));
            }
        });
        self.total += amount;
    }

    /// Takes out this share of every bet, and returns how much that is.
    pub fn withdraw(&mut self, share: f64) -> f64 {
        flat_mut(&mut self.bets).iter_mut().for_each(|bet| *bet *= 1.0 - share);
        let amount = share * self.total;
        self.total -= amount;
        amount
    }

    /// Settles the bets, and caps each at `cap` so that nothing overflows.
    pub fn grow(&mut self, (score, risk): (f64, Risk), cap: f64) {
        self.total = vectorized!(simd => {
            let mut total = splat(simd, 0.0);
            for (bet, point) in self.bets.iter_mut().zip(&GRID.points) {
                let exponent = exponent(point.load(simd) * self.top, score, risk);
                bet.store((bet.load(simd) * exp(simd, exponent)).min(cap));
                total += bet.load(simd);
            }
            total.reduce_sum()
        });
    }

    /// The highest total, over `level`, that settling the bets on one outcome after another would reach.
    /// Exponents add, so only the times that a cheap ceiling leaves in doubt need the exponential.
    /// It reads no further outcome once the result is sure to be `enough`.
    pub fn peak(
        &self,
        outcomes: impl Iterator<Item = (f64, Risk)>,
        level: f64,
        enough: f64,
        Trail(trail): &mut Trail,
    ) -> f64 {
        let (start, margins) =
            ([Block([-level.ln(); LANES]); BLOCKS], GRID.points.map(|it| Block(it.0.map(|point| point * self.top))));
        trail.resize(outcomes.size_hint().1.expect("the outcomes are bounded"), Default::default());
        vectorized!(simd => {
            let (mut highest, mut peak, mut before, mut read) = (0.0, 0.0_f64, &start, 0);
            for ((score, risk), (ceiling, exponents)) in outcomes.zip(trail.iter_mut()) {
                let mut total = splat(simd, 0.0);
                for block in 0..BLOCKS {
                    let sum = before[block].load(simd) + exponent(margins[block].load(simd), score, risk);
                    exponents[block].store(sum);
                    total += self.bets[block].load(simd) * exp_ceiling(simd, sum);
                }
                (*ceiling, before, read) = (total.reduce_sum(), exponents, read + 1);
                highest = if *ceiling > highest { *ceiling } else { highest };
                if highest > enough * CEILING_RATIO {
                    break;
                }
            }
            for (ceiling, exponents) in trail[..read].iter().rev() {
                if ceiling * CEILING_RATIO >= highest && *ceiling > peak {
                    let mut total = splat(simd, 0.0);
                    for (bet, exponent) in self.bets.iter().zip(exponents) {
                        total += bet.load(simd) * exp(simd, exponent.load(simd));
                    }
                    peak = peak.max(total.reduce_sum());
                }
            }
            peak
        })
    }
}

/// Room for [`Wealth::peak`].
#[derive(Default)]
pub struct Trail(Vec<(f64, [Block; BLOCKS])>);

/// The logarithm of what bets on these margins are multiplied by.
#[inline(always)]
fn exponent<S: Simd>(margins: f64x8<S>, score: f64, Risk { penalty, reach, studentised }: Risk) -> f64x8<S> {
    let margin = if reach > 0.0 { margins.min(LARGEST_RISK / reach) } else { margins };
    let curvature = match studentised {
        Some((_, freedom)) => sphere_curvature(margin * margin * penalty, freedom + 1.0),
        None if reach > 0.0 => fan_curvature(margin * reach),
        None => return margin * margin.mul_add(-0.5 * penalty, score),
    };
    margin * (margin * curvature).mul_add(-penalty, score)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grown(score: f64, penalty: f64, reach: f64) -> f64 {
        let mut wealth = Wealth::new(3.0);
        wealth.deposit(1.0, Focus::default(), None);
        wealth.grow((score, Risk { penalty, reach, studentised: None }), f64::MAX);
        wealth.total
    }

    #[test]
    fn a_gaussian_bet_is_fair_under_the_null() {
        let scores = (-12_000..12_000).map(|step| f64::from(step) * 1e-3);
        let mean: f64 = scores.map(|z| (-z * z / 2.0).exp() * grown(z, 1.0, 0.0)).sum();
        assert!((mean * 1e-3 / std::f64::consts::TAU.sqrt() - 1.0).abs() < 1e-9);
    }

    #[test]
    fn the_peak_is_the_highest_total_on_the_way() {
        for (drift, reach, studentised) in
            [(0.3, 0.0, None), (0.0, 0.0, None), (0.2, 0.5, None), (0.4, 0.0, Some((1.0, 4.0)))]
        {
            let outcome = |step: i32| (drift + f64::from(step * step).sin(), Risk { penalty: 0.5, reach, studentised });
            let mut wealth = Wealth::new(3.0);
            wealth.deposit(0.01, Focus::default(), None);
            let peak_up_to = |enough| wealth.peak((0..200).map(outcome), 20.0, enough, &mut Trail::default());
            let peak = peak_up_to(f64::INFINITY);
            for share in [0.01, 0.5, 0.95, 0.999, 1.001] {
                assert!((peak * f64::min(share, 1.0)..=peak).contains(&peak_up_to(share * peak)), "at {drift}");
            }
            let totals = (0..200).map(|step| (wealth.grow(outcome(step), f64::MAX), wealth.total).1);
            assert!((20.0 * peak / totals.fold(0.0, f64::max) - 1.0).abs() < 1e-12, "at {drift}");
        }
    }

    #[test]
    fn a_studentised_bet_is_never_favourable_and_nearly_fair() {
        for (freedom, information) in [(1, 0.01), (1, 9.0), (2, 1.0), (5, 30.0), (40, 2.0), (40, 300.0)] {
            let (mut mean, mut mass) = (0.0, 0.0);
            for angle in (0..20_000).map(|step| (f64::from(step) + 0.5) * std::f64::consts::PI / 20_000.0) {
                let (mut wealth, density) = (Wealth::new(3.0), angle.sin().powi(freedom - 1));
                let risk = Risk { penalty: information, reach: 0.0, studentised: Some((1.0, freedom.into())) };
                wealth.deposit(1.0, Focus::default(), None);
                wealth.grow(((information * f64::from(freedom + 1)).sqrt() * angle.cos(), risk), f64::MAX);
                (mean, mass) = (mean + density * wealth.total, mass + density);
            }
            assert!((0.6..=1.0 + 1e-9).contains(&(mean / mass)), "{} at {freedom}, {information}", mean / mass);
        }
    }

    #[test]
    fn a_bounded_bet_is_never_favourable() {
        for rate in [0.001, 0.1, 0.5, 0.9, 0.999] {
            for guess in [0.05, 0.5, 0.95] {
                let on = |x: f64| grown(x - rate, (x - guess).powi(2), guess);
                assert!(rate * on(1.0) + (1.0 - rate) * on(0.0) <= 1.0, "rate {rate}, guess {guess}");
            }
        }
    }
}
