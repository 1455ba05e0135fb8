//! The data of one phase of an elimination algorithm, and the elimination itself.

use crate::engine::sequential::View;
use crate::error::Result;
use crate::interrupt;
use crate::linalg::Vector;
use crate::memory::remembers;
use crate::model::{Fit, Sample, Tally};
use crate::question::Problem;

#[derive(Clone, Debug)]
pub struct Phase {
    pub active: Vec<bool>,
    /// What had been observed when the phase began.
    start: Vec<Tally>,
}

remembers!(Phase: active, start);

impl Phase {
    pub fn new(problem: &Problem) -> Self {
        Self { active: vec![true; problem.answers.len()], start: vec![Tally::default(); problem.arms.len()] }
    }

    /// Sets aside the data so far.
    pub fn discard_data(&mut self, view: &View) {
        self.start.copy_from_slice(view.observed);
    }

    /// Drops each answer that an active one beats by `width` standard errors on the phase's data.
    pub fn eliminate(&mut self, view: &View, width: f64) -> Result<()> {
        let (problem, exact) = (view.problem, view.problem.goal.with_eps(0.0));
        let since = |(now, start): (&Tally, &Tally)| {
            let count = now.count - start.count;
            Tally::new(count, now.mean + (now.mean - start.mean) * start.size() / count.max(1) as f64, 0.0)
        };
        let fit =
            Fit::of(problem, &Sample::all(&view.observed.iter().zip(&self.start).map(since).collect::<Vec<_>>()))?;
        let means = problem.answers.projected(&fit.parameter);
        let mut order: Vec<usize> = (0..means.len()).filter(|&answer| self.active[answer]).collect();
        order.sort_by(|&left, &right| exact.margin(means[right], means[left]).total_cmp(&0.0));
        let (mut direction, mut whitened) = (Vector::zeros(problem.dimension()), Vector::zeros(problem.dimension()));
        for (rank, &answer) in order.iter().enumerate() {
            interrupt::spend(rank * direction.len() * direction.len())?;
            self.active[answer] = !order[..rank].iter().any(|&better| {
                exact.direction(&problem.answers, better, answer, &mut direction);
                let gap = exact.margin(means[better], means[answer]);
                fit.variance(&direction, &mut whitened).is_some_and(|variance| gap >= width * variance.sqrt())
            });
        }
        Ok(())
    }

    /// The answer, once it is the only active one.
    pub fn survivor(&self) -> Option<usize> {
        let mut active = (0..self.active.len()).filter(|&answer| self.active[answer]);
        active.next().filter(|_| active.next().is_none())
    }

    /// The active answers and, unless one is alone, the pair that the GLR waits for. A rising threshold
    /// can reopen a comparison that was dropped, and nothing else would ever measure it again.
    pub fn in_play(&self, view: &View) -> Vec<bool> {
        let mut in_play = self.active.clone();
        if self.survivor() != Some(view.standing.leader) {
            (in_play[view.standing.leader], in_play[view.standing.rival]) = (true, true);
        }
        in_play
    }
}
