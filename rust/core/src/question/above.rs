//! Name every answer that is more than ε better than a level, and none that is more than ε worse.

use super::{Claim, Goal, LEVEL, Pair, Question, Slack};

/// At most one of an answer's two comparisons with the level is false, so both may have its whole stake.
#[derive(Debug)]
pub enum Above {
    Number(f64),
    Answer(usize),
}

impl Question for Above {
    fn claim(&self, goal: &Goal, means: &[f64], _: usize) -> Claim {
        let level = self.reference().map_or(goal.level(), |answer| means[answer]);
        let is_above =
            |&answer: &usize| goal.sign() * (means[answer] - level) >= 0.0 && Some(answer) != self.reference();
        Claim((0..means.len()).filter(is_above).collect())
    }

    fn comparisons(&self, Claim(chosen): &Claim, answers: usize) -> Vec<Pair> {
        let level = self.reference().unwrap_or(LEVEL);
        let mut pairs: Vec<Pair> =
            (0..answers).map(|rival| Pair { answer: level, rival, slack: Slack::Answer }).collect();
        chosen.iter().for_each(|&answer| pairs[answer] = Pair::new(answer, level));
        pairs.retain(|pair| pair.answer != pair.rival);
        pairs
    }

    fn most_judged(&self, answers: usize) -> usize {
        answers - usize::from(self.reference().is_some())
    }

    fn reference(&self) -> Option<usize> {
        if let Self::Answer(answer) = *self { Some(answer) } else { None }
    }

    fn level(&self) -> Option<f64> {
        if let Self::Number(level) = *self { Some(level) } else { None }
    }
}
