//! The comparisons of a claim that the book has not yet settled.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Book, Direction, Wealth};
use crate::error::Result;
use crate::question::{Claim, Pair, Problem};
use crate::ranking::keep_highest;

/// A claim, with comparisons that are open. There are none only once all are settled.
#[derive(Clone, Debug)]
pub struct OpenClaim {
    pub claim: Claim,
    pub open: Vec<(Pair, Wealth)>,
    /// The records that are already counted.
    read: usize,
    /// `None` if `open` has every open comparison.
    followed: Option<Followed>,
}

/// By their places in the list of a claim's comparisons: those that are held as open, and those found settled.
#[derive(Clone, Debug, Default)]
struct Followed {
    places: Vec<usize>,
    is_settled: Vec<bool>,
}

impl OpenClaim {
    /// Nothing is known of it before an update.
    pub fn new(claim: Claim) -> Self {
        Self { claim, open: Vec::new(), read: 0, followed: Some(Followed::default()) }
    }

    /// Another claim, with what is known here of the comparisons that they share. It too needs an update.
    pub fn handed_to(&self, claim: Claim, problem: &Problem) -> Self {
        // Two answers' claims to be the best share none.
        if self.read == 0 || problem.question.is_best() {
            return Self::new(claim);
        }
        let is_settled = |place: usize| self.followed.as_ref().is_none_or(|it| it.is_settled[place]);
        let own = problem.doubtful_comparisons(&self.claim).into_iter().enumerate();
        let mut known: FxHashMap<Pair, Option<&Wealth>> =
            own.filter(|it| is_settled(it.0)).map(|it| (it.1, None)).collect();
        known.extend(self.open.iter().map(|(pair, wealth)| (*pair, Some(wealth))));
        let (mut open, mut followed) = (Vec::new(), Followed::default());
        for (place, pair) in problem.doubtful_comparisons(&claim).into_iter().enumerate() {
            let found = known.get(&pair);
            followed.is_settled.push(matches!(found, Some(None)));
            if let Some(&Some(wealth)) = found {
                open.push((pair, wealth.clone()));
                followed.places.push(place);
            }
        }
        Self { claim, open, read: self.read, followed: Some(followed) }
    }

    /// From the e-values of another test.
    pub fn of(claim: Claim, e_values: impl Iterator<Item = (Pair, f64)>) -> Self {
        let worth = |e_value: f64| {
            let mut wealth = Wealth::new(1.0);
            wealth.total = e_value;
            wealth
        };
        Self { claim, open: e_values.map(|(pair, e_value)| (pair, worth(e_value))).collect(), read: 0, followed: None }
    }

    /// The comparison with the least evidence, and the logarithm of its e-value.
    pub fn weakest(&self) -> Option<(Pair, f64)> {
        let weakest = self.open.iter().min_by(|left, right| left.1.total.total_cmp(&right.1.total))?;
        Some((weakest.0, weakest.1.total.max(f64::MIN_POSITIVE).ln()))
    }

    /// Counts the new records. Of very many comparisons it follows the `count` hardest, and an even sample that keeps
    /// every direction in the plans. The others are scored only once those are settled.
    pub fn update(&mut self, book: &Book, mut count: usize, mut hardness: impl FnMut(Pair) -> f64) -> Result<()> {
        let (problem, mut direction) = (&book.problem, Direction::default());
        let read = std::mem::replace(&mut self.read, book.records.len());
        let Some(Followed { places, is_settled }) = &mut self.followed else {
            book.spend(self.open.len() * (book.records.len() - read))?;
            self.open.retain_mut(|(pair, wealth)| {
                book.aim(*pair, &mut direction);
                book.stays_open(read, *pair, wealth, &mut direction)
            });
            return Ok(());
        };
        let pairs = problem.doubtful_comparisons(&self.claim);
        let mut known: BTreeMap<usize, Wealth> = places.drain(..).zip(self.open.drain(..).map(|it| it.1)).collect();
        let has_few = pairs.len() / 4 <= count;
        is_settled.resize(pairs.len(), false);
        loop {
            let is_all = pairs.len() / 4 <= count;
            let mut chosen: Vec<usize> =
                (0..pairs.len()).step_by(if is_all { 1 } else { pairs.len() / count }).collect();
            if !is_all {
                let mut hardest = pairs.iter().map(|&pair| hardness(pair)).enumerate().collect();
                keep_highest(&mut hardest, count);
                chosen.extend(hardest.into_iter().map(|it| it.0));
                chosen.sort_unstable();
                chosen.dedup();
            }
            chosen.retain(|&place| !is_settled[place]);
            self.open.reserve_exact(chosen.len());
            for place in chosen {
                book.aim(pairs[place], &mut direction);
                let (first, mut wealth) =
                    known.remove(&place).map_or_else(|| (0, book.empty_wealth(&direction)), |it| (read, it));
                book.spend(book.records.len() - first)?;
                is_settled[place] = !book.stays_open(first, pairs[place], &mut wealth, &mut direction);
                if !is_settled[place] {
                    self.open.push((pairs[place], wealth));
                    places.push(place);
                }
            }
            if is_all || !self.open.is_empty() {
                self.followed.take_if(|_| has_few);
                return Ok(());
            }
            count *= 16;
        }
    }
}
