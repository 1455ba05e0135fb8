//! Name one answer that is within ε of the best.

use super::{Claim, Goal, Pair, Question};

/// A wrong pick's comparison with the best answer is false.
#[derive(Debug)]
pub struct Best;

impl Question for Best {
    fn claim(&self, _: &Goal, _: &[f64], leader: usize) -> Claim {
        Claim(vec![leader])
    }

    fn comparisons(&self, Claim(chosen): &Claim, answers: usize) -> Vec<Pair> {
        (0..answers).filter(|&rival| rival != chosen[0]).map(|rival| Pair::new(chosen[0], rival)).collect()
    }

    fn is_best(&self) -> bool {
        true
    }
}
