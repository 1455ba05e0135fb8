//! The e-values of the comparisons, computed on demand from the records.

use std::sync::Arc;

use super::record::Contrast;
use super::{Direction, Focus, Record, Stakes, Wealth};
use crate::error::Result;
use crate::evidence::bounds::{Bounds, Combination};
use crate::evidence::inversion::{Pick, first_passing, least_eps};
use crate::interrupt;
use crate::model::Tails;
use crate::question::{Claim, Goal, Margin, Pair, Problem};

/// Every batch that was bet on.
#[derive(Clone)]
pub struct Book {
    problem: Arc<Problem>,
    pub records: Vec<Arc<Record>>,
    /// The first record that draws on the present capital.
    first_staked: usize,
}

/// A claim, with those of its comparisons that are not yet settled.
#[derive(Clone, Debug)]
pub struct OpenClaim {
    pub claim: Claim,
    pub open: Vec<(Pair, Wealth)>,
    /// The records that are already counted.
    read: usize,
}

impl OpenClaim {
    /// From the e-values of another test.
    pub fn of(claim: Claim, e_values: impl Iterator<Item = (Pair, f64)>) -> Self {
        let worth = |e_value: f64| {
            let mut wealth = Wealth::new(1.0);
            wealth.total = e_value;
            wealth
        };
        Self { claim, open: e_values.map(|(pair, e_value)| (pair, worth(e_value))).collect(), read: 0 }
    }

    /// The comparison with the least evidence, and the logarithm of its e-value.
    pub fn weakest(&self) -> Option<(Pair, f64)> {
        let weakest = self.open.iter().min_by(|left, right| left.1.total.total_cmp(&right.1.total))?;
        Some((weakest.0, weakest.1.total.max(f64::MIN_POSITIVE).ln()))
    }
}

impl Book {
    pub fn new(problem: &Arc<Problem>) -> Self {
        Self { problem: Arc::clone(problem), records: Vec::new(), first_staked: 0 }
    }

    /// The same bets on a later problem. With `has_new_capital`, each rival may be staked on in full again.
    pub fn moved_to(&self, problem: &Arc<Problem>, has_new_capital: bool) -> Self {
        let first_staked = if has_new_capital { self.records.len() } else { self.first_staked };
        Self { problem: Arc::clone(problem), records: self.records.clone(), first_staked }
    }

    pub fn add(&mut self, record: Record) -> Arc<Record> {
        let record = Arc::new(record);
        self.records.push(Arc::clone(&record));
        debug_assert!(
            self.records[self.first_staked..].iter().map(|it| it.stakes.per_rival()).sum::<f64>()
                <= self.problem.question.capital() + 1e-9,
            "a rival's stakes pass its capital"
        );
        record
    }

    /// The e-value that settles a comparison: 1/δ.
    fn level(&self) -> f64 {
        1.0 / self.problem.delta
    }

    /// No bets yet. The largest is on a margin that a few pulls per dimension would settle.
    fn empty_wealth(&self, direction: &Direction) -> Wealth {
        let problem = &self.problem;
        let variance = direction.squared_length * problem.arms.len() as f64 / problem.dimension() as f64;
        let top = 0.7 * (variance * (1.0 + self.level().ln())).sqrt();
        Wealth::new(if problem.noise.tails() == Tails::Unscaled { top } else { top.max(2.0 * problem.goal.offset()) })
    }

    fn spend(&self, records: usize) -> Result<()> {
        let answers = &self.problem.answers;
        interrupt::spend(records * (if answers.is_diagonal() { 0 } else { self.problem.arms.work() } + 200))
    }

    /// Stakes and settles one comparison on one batch. The bets are shaped by `guide`, or else by the wealth itself.
    fn play(
        &self,
        record: &Record,
        pair: Pair,
        wealth: &mut Wealth,
        guide: Option<&Wealth>,
        direction: &mut Direction,
        offset: f64,
    ) {
        let (Stakes { focus, dash, .. }, stake, level) = (&record.stakes, record.stakes.of(pair), self.level());
        let expected = dash * (guide.unwrap_or(wealth).total + stake) / level;
        wealth.deposit(stake, *focus, guide);
        let Some(contrast) = record.contrast(direction) else { return };
        let slope = || (-2.0 * expected.clamp(1e-300, 0.5).ln()).sqrt();
        let won =
            if *dash > 0.0 { contrast.payoff(wealth.withdraw(*dash) / level, slope(), true, offset) } else { 0.0 };
        contrast.settle(wealth, offset, level);
        wealth.deposit(won * level, *focus, guide);
    }

    /// Stakes and settles one comparison on the records from `first` on. Returns whether it is still open.
    fn stays_open(&self, first: usize, pair: Pair, wealth: &mut Wealth, direction: &mut Direction) -> bool {
        let offset = self.problem.goal.margin_of(pair).offset;
        self.records[first..].iter().all(|record| {
            self.play(record, pair, wealth, None, direction, offset);
            wealth.total < self.level()
        })
    }

    pub fn open(&self, claim: Claim) -> Result<OpenClaim> {
        let (problem, mut direction, mut open) = (&self.problem, Direction::default(), Vec::new());
        for pair in problem.doubtful_comparisons(&claim) {
            self.spend(self.records.len())?;
            direction.set(problem, problem.goal.margin_of(pair).terms);
            let mut wealth = self.empty_wealth(&direction);
            if self.stays_open(0, pair, &mut wealth, &mut direction) {
                open.push((pair, wealth));
            }
        }
        Ok(OpenClaim { claim, open, read: self.records.len() })
    }

    pub fn update(&self, OpenClaim { open, read, .. }: &mut OpenClaim) -> Result<()> {
        let (problem, mut direction) = (&self.problem, Direction::default());
        self.spend(open.len() * (self.records.len() - *read))?;
        open.retain_mut(|(pair, wealth)| {
            direction.set(problem, problem.goal.margin_of(*pair).terms);
            self.stays_open(*read, *pair, wealth, &mut direction)
        });
        *read = self.records.len();
        Ok(())
    }

    /// The least ε at which every comparison of the pick is settled. Whatever ε is tried, the stakes are spread as
    /// they were at the problem's own ε, which makes the additive test monotone.
    pub fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        let (problem, mut direction) = (&self.problem, Direction::default());
        let mut guides: Vec<Wealth> = Vec::new();
        let size = |terms: Combination| terms[0].1.abs().max(terms[1].1.abs());
        pick.hardest_eps(problem, |pair, floor| {
            direction.set(problem, problem.goal.margin_of(pair).terms);
            let empty = self.empty_wealth(&direction);
            let mut guide = empty.clone();
            guides.clear();
            for record in &self.records {
                guides.push(guide.clone());
                self.play(record, pair, &mut guide, None, &mut direction, problem.goal.margin_of(pair).offset);
            }
            least_eps(&problem.goal, (floor, pick.ceiling), problem.unit, |goal: &Goal| {
                self.spend(self.records.len())?;
                // The bets are sized for the problem's own margin, so this one is brought to its scale.
                let Margin { terms, offset } = goal.margin_of(pair);
                let scale = size(problem.goal.margin_of(pair).terms) / size(terms);
                direction.set(problem, terms.map(|(answer, multiple)| (answer, scale * multiple)));
                let mut wealth = empty.clone();
                Ok(self.records.iter().zip(&guides).any(|(record, guide)| {
                    self.play(record, pair, &mut wealth, Some(guide), &mut direction, scale * offset);
                    wealth.total >= self.level()
                }))
            })
        })
    }
}

/// The same bets, on any combination of means, with an equal stake on each of `family` from the start.
pub struct BookBounds<'a> {
    book: &'a Book,
    stake: f64,
    direction: Direction,
    /// The last width is a good guess at the next.
    width: f64,
}

impl<'a> BookBounds<'a> {
    pub fn new(book: &'a Book, family: f64) -> Self {
        Self { book, stake: 1.0 / family, direction: Direction::default(), width: 1.0 }
    }

    /// How far the wealth against ⟨μ,y⟩ + offset ≤ 0 has ever got beyond its level, in nats, as a function of the offset.
    fn excess(&mut self, terms: Combination) -> impl Fn(f64) -> Result<f64> + use<'a> {
        let book = self.book;
        self.direction.set(&book.problem, terms);
        let mut start = book.empty_wealth(&self.direction);
        start.deposit(self.stake, Focus::default(), None);
        let contrasts: Vec<Contrast> = book.records.iter().filter_map(|it| it.contrast(&mut self.direction)).collect();
        move |offset| {
            book.spend(contrasts.len())?;
            // A cap far above the level changes no crossing, and leaves a slope for the search to follow.
            let (mut wealth, cap) = (start.clone(), (book.level() * 1e20).min(1e150).max(book.level()));
            let totals = contrasts.iter().map(|contrast| {
                contrast.settle(&mut wealth, offset, cap);
                wealth.total
            });
            Ok((totals.fold(0.0, f64::max) / book.level()).ln())
        }
    }
}

impl Bounds for BookBounds<'_> {
    fn lower(&mut self, terms: Combination, estimate: f64) -> Result<f64> {
        let excess = self.excess(terms);
        if self.direction.squared_length == 0.0 {
            return Ok(0.0);
        }
        let offset = first_passing(-estimate, 1.1 * self.width, excess)?;
        self.width = Some(offset + estimate).filter(|width| width.is_normal()).unwrap_or(1.0);
        Ok(-offset)
    }

    fn is_positive(&mut self, terms: Combination) -> Result<bool> {
        Ok(self.excess(terms)(0.0)? >= 0.0)
    }
}
