//! The contract of a question. Answers are numbered as the distinct answers are.

use super::Goal;

/// An answer to the question: the chosen answers. There may be none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim(pub Vec<usize>);

/// Stands for a level that is a number, in the place of an answer.
pub const LEVEL: usize = usize::MAX;

/// The comparison that shows `answer` to be no more than ε behind `rival`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pair {
    pub answer: usize,
    pub rival: usize,
    pub slack: Slack,
}

/// Which side of a comparison is the yardstick: a multiplicative ε is a share of it, and its capital pays the stakes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Slack {
    #[default]
    Rival,
    Answer,
    /// The rival, but with no ε at all.
    None,
}

impl Pair {
    pub fn new(answer: usize, rival: usize) -> Self {
        Self { answer, rival, slack: Slack::Rival }
    }

    /// The side that is judged, and the yardstick.
    pub fn sides(self) -> (usize, usize) {
        if self.slack == Slack::Answer { (self.rival, self.answer) } else { (self.answer, self.rival) }
    }

    /// Whether it sets two answers against each other as [`Goal::margin`] does.
    pub fn is_plain(self) -> bool {
        self.slack == Slack::Rival && self.rival != LEVEL
    }
}

/// Whatever the truth, every wrong claim must have one of a set of false comparisons, in which at most 1/`capital`
/// yardsticks each judge at most `most_judged` answers, once each. docs/guarantee.md has that set for each question.
pub trait Question: std::fmt::Debug + Send + Sync {
    /// The claim to try for when the means seem to be `means`, and `leader` is a promising answer.
    fn claim(&self, goal: &Goal, means: &[f64], leader: usize) -> Claim;

    /// The comparisons that prove a claim.
    fn comparisons(&self, claim: &Claim, answers: usize) -> Vec<Pair>;

    /// What may be staked against each yardstick.
    fn capital(&self) -> f64 {
        1.0
    }

    fn most_judged(&self, answers: usize) -> usize {
        answers - 1
    }

    /// Whether it asks only for one answer within ε of the best. Evidence that an answer is not the best then serves
    /// every claim.
    fn is_best(&self) -> bool {
        false
    }

    /// The answer that the others are read against, which cannot be retired.
    fn reference(&self) -> Option<usize> {
        None
    }

    /// The number that [`LEVEL`] stands for, in the user's units.
    fn level(&self) -> Option<f64> {
        None
    }

    /// What to claim while a comparison with no slack is open.
    fn fallback(&self) -> Option<Claim> {
        None
    }
}
