//! Name one answer that is within ε of the best.

use super::{Claim, Goal, Pair, Question};

#[derive(Debug)]
pub struct Best;

impl Question for Best {
    fn claim(&self, _: &Goal, _: &[f64], leader: usize) -> Claim {
        Claim(vec![leader])
    }

    fn comparisons(&self, Claim(chosen): &Claim, answers: usize) -> Vec<Pair> {
        (0..answers).filter(|&rival| rival != chosen[0]).map(|rival| Pair { answer: chosen[0], rival }).collect()
    }

    /// A wrong pick's comparison with the best answer is false.
    fn capital(&self) -> f64 {
        1.0
    }
}
