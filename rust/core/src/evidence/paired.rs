//! The e-value of one comparison on shared items. It is a fixed function of the items' order, which sampling only
//! reveals, so any rule is valid and replies may come in any order.

use crate::model::{Items, Scores, Tally};
use crate::question::{Margin, Problem};

const BETS: usize = 12;
/// The odds θ/(1−θ) of the boldest bet on bounded scores. The most timid suits the whole list.
const BOLDEST_ODDS: f64 = 12.0;
/// For Gaussian scores: the precision of each normal prior on the margin over its spread, and its weight.
const PRIORS: [(f64, f64); 3] = [(0.4, 0.5), (4.0, 0.35), (100.0, 0.15)];
/// Differences that never vary count once there are this many.
const FLAT_COUNT: u64 = 300;

/// What all the comparisons of one race share.
#[derive(Clone, Debug)]
pub struct PairedTest {
    items: Items,
    range: Option<(f64, f64)>,
    unit: f64,
    /// θ, and the share of the stake on each.
    bets: [f64; BETS],
    shares: [f64; BETS],
}

/// One comparison, as far as it has been read.
#[derive(Clone, Debug)]
pub struct Duel {
    /// The items' margins D, in the user's units.
    pub margins: Tally,
    sum: f64,
    wealth: [f64; BETS],
    pub e_value: f64,
    pub is_won: bool,
}

impl PairedTest {
    pub fn new(problem: &Problem, items: Items) -> Self {
        let least_odds = (2.0 / (items.count as f64).sqrt()).min(0.1);
        let odds = |at: usize| BOLDEST_ODDS * (least_odds / BOLDEST_ODDS).powf(at as f64 / (BETS - 1) as f64);
        let bets: [f64; BETS] = std::array::from_fn(|at| odds(at) / (1.0 + odds(at)));
        // A nat lost costs a close rival more items than a distant one, but there are fewer close ones.
        let total: f64 = bets.iter().map(|bet| bet.sqrt()).sum();
        Self {
            items,
            range: problem.noise.range(),
            unit: problem.unit,
            bets,
            shares: bets.map(|bet| bet.sqrt() / total),
        }
    }

    pub fn start(&self) -> Duel {
        Duel { margins: Tally::default(), sum: 0.0, wealth: self.shares, e_value: 1.0, is_won: false }
    }

    /// Reads on as far as both arms have scores. The duel is won once its e-value has reached `level`.
    /// With `until_won` it reads no further then.
    pub fn read(&self, duel: &mut Duel, scores: &Scores, margin: Margin, level: f64, until_won: bool) {
        let ([(first, own), (second, other)], offset) = (margin.terms, margin.offset * self.unit);
        let pairs = scores.prefix(first).iter().zip(scores.prefix(second)).skip(duel.margins.count as usize);
        let (end, nats) = (duel.margins.count + pairs.len() as u64, (level / 2.0).ln());
        for value in pairs.map(|(first, second)| own * first + other * second + offset) {
            if duel.is_won && until_won {
                return;
            }
            let Some((low, high)) = self.range else {
                duel.margins.add(Tally::one(value));
                if duel.margins.count == end || (!duel.is_won && may_reach(&duel.margins, nats)) {
                    duel.e_value = student(&duel.margins);
                    duel.is_won |= duel.e_value >= level;
                }
                continue;
            };
            let least = (own * low).min(own * high) + (other * low).min(other * high) + offset;
            duel.is_won = duel.is_won || self.bet(duel, value, least, level);
            duel.margins.add_without_cubes(Tally::one(value));
            duel.sum += value;
            // The items to come cannot make the sum negative. Sums that tie may differ by rounding.
            let (left, rounding) =
                (self.items.count as f64 - duel.margins.size(), 1e-13 * (low.abs() + high.abs()) * duel.margins.size());
            duel.is_won |= !self.items.population && duel.sum + left * least >= -rounding;
        }
    }

    /// Waudby-Smith and Ramdas's (2024) bet on a draw without replacement.
    fn bet(&self, duel: &mut Duel, value: f64, least: f64, level: f64) -> bool {
        let left = self.items.count as f64 - duel.margins.size();
        let highest_mean = if self.items.population { 0.0 } else { -duel.sum / left };
        if highest_mean <= least {
            return true;
        }
        let gain = (value - highest_mean) / (highest_mean - least);
        for (wealth, bet) in duel.wealth.iter_mut().zip(self.bets) {
            // Tiny numbers are slow, and a bet that has come to one will not recover.
            *wealth = if *wealth > 1e-200 { *wealth * (1.0 + bet * gain) } else { 0.0 };
        }
        duel.e_value = duel.wealth.iter().sum();
        duel.e_value >= level
    }

    /// About how many items in all a comparison takes, if its margin has this mean and variance.
    pub fn length(&self, margin: f64, variance: f64, level: f64) -> f64 {
        let (nats, count) = (level.ln() + 1.0, self.items.count as f64);
        let growth = match self.range {
            Some((low, high)) => {
                (margin * margin / (2.0 * variance + margin * margin)).min(0.7 * (margin / (high - low)).ln_1p())
            }
            None => 0.5 * (margin * margin / variance).ln_1p(),
        };
        1.0 / (growth.max(1e-18) / nats + if self.items.population { 0.0 } else { 1.0 / count })
    }
}

/// Lai's (1976) likelihood ratio of the t statistic, mixed over positive effects. The mixture G over all effects has
/// a closed form, and the negative ones add at most ½ to it while the mean is positive.
fn student(margins: &Tally) -> f64 {
    if margins.mean <= 0.0 || (margins.spread == 0.0 && margins.count < FLAT_COUNT) {
        return 0.0;
    }
    let (count, share) = (margins.size(), margins.size() * margins.mean.powi(2) / margins.spread_about(0.0));
    let mixture = |(precision, weight): (f64, f64)| {
        let trust = count / (count + precision);
        weight * (0.5 * (-trust).ln_1p() - 0.5 * count * (-trust * share).ln_1p()).min(600.0).exp()
    };
    (2.0 * PRIORS.into_iter().map(mixture).sum::<f64>() - 1.0).max(0.0)
}

/// False only if [`student`] is below 2·exp(`nats`), since −ln(1 − x) ≤ x/(1 − x). It spares most items the logarithms.
fn may_reach(margins: &Tally, nats: f64) -> bool {
    margins.mean > 0.0 && (margins.size() * margins.mean).powi(2) >= 2.0 * nats * margins.spread
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_level_that_is_reached_is_ruled_out() {
        for count in [2, 3, 10, 400, 100_000] {
            for mean in (0..200).map(|step| 1e-4 * 1.08_f64.powi(step)) {
                let margins = Tally::new(count, mean, count as f64);
                assert!(may_reach(&margins, (student(&margins) / 2.0).ln()), "{mean} at {count}");
            }
        }
    }

    /// Every order of a list whose sum is at the edge of the null.
    #[test]
    fn a_bet_without_replacement_is_never_favourable() {
        let test = PairedTest {
            items: Items { count: 8, population: false },
            range: Some((0.0, 1.0)),
            unit: 1.0,
            bets: [0.8; BETS],
            shares: [1.0 / BETS as f64; BETS],
        };
        let orders: Vec<u32> = (0..256_u32).filter(|bits| bits.count_ones() == 4).collect();
        let after_three = |bits: &u32| {
            let mut duel = test.start();
            for value in (0..3).map(|at| f64::from(bits >> at & 1) * 2.0 - 1.0) {
                test.bet(&mut duel, value, -1.0, f64::MAX);
                duel.margins.add(Tally::one(value));
                duel.sum += value;
            }
            duel.e_value
        };
        assert!((orders.iter().map(after_three).sum::<f64>() / orders.len() as f64 - 1.0).abs() < 1e-12);
    }

    #[test]
    fn the_t_statistics_ratio_is_never_favourable() {
        for count in [2, 3, 10, 60] {
            let (mut mean, mut mass) = (0.0, 0.0);
            for angle in (0..40_000).map(|step| (f64::from(step) + 0.5) * std::f64::consts::PI / 40_000.0) {
                let (density, size) = (angle.sin().powi(count - 2), f64::from(count));
                let margins = Tally::new(count as u64, angle.cos() / size.sqrt(), angle.sin().powi(2));
                (mean, mass) = (mean + density * student(&margins), mass + density);
            }
            assert!((0.4..=1.0).contains(&(mean / mass)), "{} at {count}", mean / mass);
        }
    }
}
