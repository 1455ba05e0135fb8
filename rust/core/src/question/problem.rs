//! All that an engine is given: the arms and answers in working coordinates, the question, the noise and the risk.

use std::sync::Arc;

use super::{Claim, Goal, LEVEL, Margin, Pair, Question};
use crate::error::{Result, invalid, require};
use crate::linalg::{Span, Vector};
use crate::model::{Geometry, Noise};

#[derive(Clone, Debug)]
pub struct Problem {
    pub geometry: Geometry,
    pub goal: Goal,
    pub question: Arc<dyn Question>,
    pub noise: Arc<dyn Noise>,
    /// δ.
    pub delta: f64,
    /// Whether a certificate rests on the features. If not, each arm has a mean of its own in `geometry`.
    pub is_exact: bool,
    /// The same under the user's features, if they only guide.
    pub guide: Option<Arc<Problem>>,
    /// Whether each batch has a level of its own.
    pub has_levels: bool,
    /// The answers that may be chosen, and the arms that may be measured.
    pub contends: Vec<bool>,
    pub is_offered: Vec<bool>,
}

impl Problem {
    pub fn comparisons(&self, claim: &Claim) -> Vec<Pair> {
        let mut pairs = self.question.comparisons(claim, self.answers.len());
        pairs.retain(|pair| [pair.answer, pair.rival].iter().all(|&it| it == LEVEL || self.contends[it]));
        pairs
    }

    /// Those of the comparisons that need evidence. One whose direction is zero holds whatever μ is.
    pub fn doubtful_comparisons(&self, claim: &Claim) -> Vec<Pair> {
        let mut pairs = self.comparisons(claim);
        pairs.retain(|pair| !pair.is_plain() || self.goal.is_rival(pair.answer, pair.rival));
        pairs
    }

    /// The claim to try for, in the order of the answers.
    pub fn claim(&self, goal: &Goal, means: &[f64], leader: usize) -> Claim {
        let Claim(mut chosen) = self.question.claim(goal, means, leader);
        chosen.retain(|&answer| self.contends[answer]);
        chosen.sort_unstable();
        Claim(chosen)
    }

    /// The claim that needs no data, if too few answers are left for a choice.
    pub fn foregone_claim(&self) -> Option<Claim> {
        let count = self.contenders().count();
        (self.question.most_judged(count) == 0).then(|| {
            let mut means = Vector::zeros(self.answers.len());
            self.sink_outsiders(&mut means);
            self.claim(&self.goal, &means, self.goal.greedy(&means))
        })
    }

    /// The equal stake on each comparison that uses up the capital.
    pub fn equal_stake(&self) -> f64 {
        self.question.capital() / self.question.most_judged(self.contenders().count()).max(1) as f64
    }

    pub fn contenders(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.contends.len()).filter(|&answer| self.contends[answer])
    }

    /// The guide, if its arms share anything.
    pub fn formula(&self) -> Option<&Arc<Problem>> {
        self.guide.as_ref().filter(|guide| !guide.arms.is_diagonal())
    }

    /// Gives those that do not contend the worst of means.
    pub fn sink_outsiders(&self, means: &mut Vector) {
        let worst = -1e100 * self.goal.sign();
        means.iter_mut().zip(&self.contends).filter(|it| !it.1).for_each(|it| *it.0 = worst);
    }

    /// The same problem without an arm, or an answer, or both.
    pub fn without(&self, arm: Option<usize>, answer: Option<usize>) -> Result<Self> {
        let mut rest = self.clone();
        arm.inspect(|&arm| rest.is_offered[arm] = false);
        answer.or(arm.filter(|_| self.answers.is_diagonal())).inspect(|&answer| rest.contends[answer] = false);
        let first = rest.contenders().next().ok_or_else(|| invalid!("no other answer would be left"))?;
        require!(
            rest.question.reference().is_none_or(|it| rest.contends[it]),
            "option is the one that the question compares with"
        );
        require!(rest.is_offered.contains(&true), "no other arm would be left");
        if !self.answers.is_diagonal() {
            let offered = (0..self.arms.len()).filter(|&arm| rest.is_offered[arm]);
            let (span, mut direction) =
                (Span::of(&offered.map(|arm| self.arms.row(arm)).collect::<Vec<_>>())?, self.answers.row(0));
            for pair in rest.comparisons(&Claim(vec![first])) {
                let Margin { terms, .. } = self.goal.margin_of(pair);
                self.answers.combine(terms, &mut direction);
                let outside = span.residual(&direction);
                require!(
                    Span::negligible(outside.dot(&outside), direction.dot(&direction)),
                    "the other arms could not compare answers {} and {}; retire one of those first",
                    self.row_of(terms[0].0).0,
                    self.row_of(terms[1].0).0
                );
            }
        }
        Ok(rest)
    }
}

impl std::ops::Deref for Problem {
    type Target = Geometry;

    #[inline(always)]
    fn deref(&self) -> &Geometry {
        &self.geometry
    }
}
