//! Name one answer that is within ε of the best, and is the control or at least as good.

use super::best::Best;
use super::{Claim, Goal, Pair, Question, Slack};

#[derive(Debug)]
pub struct Control(pub usize);

impl Question for Control {
    /// The leader, if its margin over the control is more than the control's margin against it.
    fn claim(&self, goal: &Goal, means: &[f64], leader: usize) -> Claim {
        let lead = goal.sign() * (means[leader] - means[self.0]);
        Claim(vec![if lead > goal.margin(means[self.0], means[leader]) { leader } else { self.0 }])
    }

    fn comparisons(&self, claim: &Claim, answers: usize) -> Vec<Pair> {
        let mut pairs = Best.comparisons(claim, answers);
        pairs.iter_mut().filter(|pair| pair.rival == self.0).for_each(|pair| pair.slack = Slack::None);
        pairs
    }

    /// A wrong pick's comparison with the best answer, or with the control, is false.
    fn capital(&self) -> f64 {
        0.5
    }

    fn reference(&self) -> Option<usize> {
        Some(self.0)
    }

    fn fallback(&self) -> Option<Claim> {
        Some(Claim(vec![self.0]))
    }
}
