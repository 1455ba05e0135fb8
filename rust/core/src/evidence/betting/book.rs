//! The e-values of the comparisons, computed on demand from the records.

use std::sync::Arc;

use super::{Direction, Record, Stakes, Wealth};
use crate::error::Result;
use crate::evidence::bounds::Combination;
use crate::evidence::inversion::{Pick, least_eps};
use crate::interrupt;
use crate::model::Tails;
use crate::question::{Goal, Margin, Pair, Problem};

/// Every batch that was bet on.
#[derive(Clone)]
pub struct Book {
    pub(super) problem: Arc<Problem>,
    pub records: Vec<Arc<Record>>,
    /// The first record that draws on the present capital.
    first_staked: usize,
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
    pub(super) fn level(&self) -> f64 {
        1.0 / self.problem.delta
    }

    /// No bets yet. The largest is on a margin that a few pulls per dimension would settle.
    pub(super) fn empty_wealth(&self, direction: &Direction) -> Wealth {
        let problem = &self.problem;
        let variance = direction.squared_length * problem.arms.len() as f64 / problem.dimension() as f64;
        let top = 0.7 * (variance * (1.0 + self.level().ln())).sqrt();
        Wealth::new(if problem.noise.tails() == Tails::Unscaled { top } else { top.max(2.0 * problem.goal.offset()) })
    }

    /// Makes `direction` that of a comparison.
    pub(super) fn aim(&self, pair: Pair, direction: &mut Direction) {
        direction.set(&self.problem, self.problem.goal.margin_of(pair).terms);
    }

    pub(super) fn spend(&self, records: usize) -> Result<()> {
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
        wealth.grow(contrast.outcome(offset), level);
        wealth.deposit(won * level, *focus, guide);
    }

    /// Stakes and settles one comparison on the records from `first` on, after [`Self::aim`]. Returns whether it is
    /// still open.
    pub(super) fn stays_open(&self, first: usize, pair: Pair, wealth: &mut Wealth, direction: &mut Direction) -> bool {
        let offset = self.problem.goal.margin_of(pair).offset;
        self.records[first..].iter().all(|record| {
            self.play(record, pair, wealth, None, direction, offset);
            wealth.total < self.level()
        })
    }

    /// The least ε at which every comparison of the pick is settled. Whatever ε is tried, the stakes are spread as
    /// they were at the problem's own ε, which makes the additive test monotone.
    pub fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        let (problem, mut own_direction, mut direction) = (&self.problem, Direction::default(), Direction::default());
        let mut guides: Vec<Wealth> = Vec::new();
        let size = |terms: Combination| terms[0].1.abs().max(terms[1].1.abs());
        pick.hardest_eps(problem, |pair, floor| {
            self.aim(pair, &mut own_direction);
            let (empty, own_offset) = (self.empty_wealth(&own_direction), problem.goal.margin_of(pair).offset);
            let mut guide = empty.clone();
            guides.clear();
            let last_staked = self.records.iter().rposition(|it| it.stakes.of(pair) > 0.0 || it.stakes.dash > 0.0);
            least_eps(&problem.goal, (floor, pick.ceiling), problem.unit, |goal: &Goal| {
                self.spend(self.records.len())?;
                // The bets are sized for the problem's own margin, so this one is brought to its scale.
                let Margin { terms, offset } = goal.margin_of(pair);
                let scale = size(problem.goal.margin_of(pair).terms) / size(terms);
                direction.set(problem, terms.map(|(answer, multiple)| (answer, scale * multiple)));
                let mut wealth = empty.clone();
                Ok(self.records.iter().enumerate().any(|(at, record)| {
                    // Most comparisons are settled early, so the guide goes only as far as a test has gone.
                    if at == guides.len() && Some(at) <= last_staked {
                        guides.push(guide.clone());
                        self.play(record, pair, &mut guide, None, &mut own_direction, own_offset);
                    }
                    self.play(record, pair, &mut wealth, guides.get(at), &mut direction, scale * offset);
                    wealth.total >= self.level()
                }))
            })
        })
    }
}
