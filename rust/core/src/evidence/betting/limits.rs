//! The book's bets on any combination of means, with an equal stake on each of a family from the start.

use super::record::Contrast;
use super::wealth::Trail;
use super::{Book, Direction, Focus, Wealth};
use crate::error::Result;
use crate::evidence::bounds::{Bounds, Combination};
use crate::evidence::inversion::first_passing;

/// About the logarithm of what spreading a stake over the grid of margins costs.
const SPREADING: f64 = 4.0;

pub struct BookBounds<'a> {
    book: &'a Book,
    stake: f64,
    direction: Direction,
    contrasts: Vec<Contrast>,
    trail: Trail,
}

impl<'a> BookBounds<'a> {
    pub fn new(book: &'a Book, family: f64) -> Self {
        Self {
            book,
            stake: 1.0 / family,
            direction: Direction::default(),
            contrasts: Vec::new(),
            trail: Trail::default(),
        }
    }

    /// About the standard errors that a limit lies from the estimate, if the wealth must reach `share` of its level.
    fn score(&self) -> impl Fn(f64) -> f64 + use<> {
        let nats = self.book.level().ln() - self.stake.ln() + SPREADING;
        move |share| (2.0 * (nats + share.ln()).max(0.0)).sqrt()
    }

    /// Makes `terms` the direction y, and stakes on it.
    fn staked(&mut self, terms: Combination) -> Wealth {
        self.direction.set(&self.book.problem, terms);
        let mut wealth = self.book.empty_wealth(&self.direction);
        wealth.deposit(self.stake, Focus::default(), None);
        wealth
    }
}

impl Bounds for BookBounds<'_> {
    fn lower(&mut self, terms: Combination, estimate: f64) -> Result<f64> {
        let (score, start, Self { book, direction, contrasts, trail, .. }) = (self.score(), self.staked(terms), self);
        contrasts.clear();
        contrasts.extend(book.records.iter().filter_map(|record| record.contrast(direction)));
        let information: f64 = contrasts.iter().map(|contrast| contrast.error().powi(-2)).sum();
        let error = if direction.squared_length > 0.0 { information.sqrt().recip() } else { 0.0 };
        if !error.is_normal() {
            return Ok(if error == 0.0 { 0.0 } else { f64::NEG_INFINITY });
        }
        // The share of its level that the wealth against ⟨μ,y⟩ + offset ≤ 0 has ever reached.
        let mut share = |offset: f64| {
            book.spend(contrasts.len())?;
            Ok(start.peak(
                contrasts.iter().map(|contrast| contrast.outcome(offset)),
                book.level(),
                f64::INFINITY,
                trail,
            ))
        };
        // A score is nearly linear in the offset, which shortens the search. Rounding must not make it pass.
        let excess = |share: f64| {
            if share >= 1.0 { score(share) - score(1.0) } else { (score(share) - score(1.0)).min(-1e-300) }
        };
        Ok(-first_passing(-estimate, score(1.0) * error, |offset| share(offset).map(excess))?)
    }

    fn is_positive(&mut self, terms: Combination) -> Result<bool> {
        let (start, Self { book, direction, trail, .. }) = (self.staked(terms), self);
        book.spend(book.records.len())?;
        let outcomes = book.records.iter().filter_map(|record| Some(record.contrast(direction)?.outcome(0.0)));
        Ok(start.peak(outcomes, book.level(), 1.0, trail) >= 1.0)
    }
}
