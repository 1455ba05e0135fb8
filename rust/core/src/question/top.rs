//! Name m answers that are each within ε of the m-th best.

use super::{Claim, Goal, Pair, Question};
use crate::ranking::keep_highest;

#[derive(Debug)]
pub struct Top(pub usize);

impl Question for Top {
    fn claim(&self, goal: &Goal, means: &[f64], _: usize) -> Claim {
        let mut ranked: Vec<(usize, f64)> = means.iter().map(|mean| goal.sign() * mean).enumerate().collect();
        keep_highest(&mut ranked, self.0);
        Claim(ranked.into_iter().map(|(answer, _)| answer).collect())
    }

    fn comparisons(&self, Claim(chosen): &Claim, answers: usize) -> Vec<Pair> {
        let others: Vec<usize> = (0..answers).filter(|answer| !chosen.contains(answer)).collect();
        chosen.iter().flat_map(|&answer| others.iter().map(move |&rival| Pair::new(answer, rival))).collect()
    }

    /// A bad answer leaves out one of the true top m, and its comparison with that one is false.
    fn capital(&self) -> f64 {
        1.0 / self.0 as f64
    }

    fn most_judged(&self, answers: usize) -> usize {
        answers.saturating_sub(self.0)
    }
}
