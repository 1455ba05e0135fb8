//! The contract of a question. Answers are numbered as the distinct answers are.

use super::Goal;

/// An answer to the question: the chosen answers, with the pick first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim(pub Vec<usize>);

/// The comparison that shows `answer` to be no more than ε behind `rival`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pair {
    pub answer: usize,
    pub rival: usize,
}

pub trait Question: std::fmt::Debug + Send + Sync {
    /// The claim to try for when the means seem to be `means`, and `leader` is a promising answer.
    fn claim(&self, goal: &Goal, means: &[f64], leader: usize) -> Claim;

    /// The comparisons that prove a claim, with those of one answer together.
    fn comparisons(&self, claim: &Claim, answers: usize) -> Vec<Pair>;

    /// What may be staked against each rival. Whatever the truth, there must be at most one over this many rivals
    /// such that every wrong claim has a false comparison with one of them.
    fn capital(&self) -> f64;
}
