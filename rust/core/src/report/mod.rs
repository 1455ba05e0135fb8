//! What a run or an experiment has found, in the user's rows and units. The costly parts are worked out on request.

mod intervals;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::algorithm::AnyEngine;
use crate::engine::{Details, Engine, Estimates, Lead};
use crate::error::Result;
use crate::evidence::inversion::Pick;
use crate::linalg::Vector;
use crate::model::{Fit, Row, Sample, Tally};
use crate::question::{Claim, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Running,
    Stopped,
    Budget,
    ModelRejected,
}

impl Status {
    pub fn text(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopped => "stopped",
            Self::Budget => "budget",
            Self::ModelRejected => "model-rejected",
        }
    }
}

/// The state of the evidence after one batch.
#[derive(Clone, Debug)]
pub struct Step {
    pub samples: u64,
    pub answer: Row,
    pub rival: Row,
    pub evidence: f64,
    pub boundary: f64,
    /// Only in a full trace.
    pub batch: Vec<Sample>,
    pub details: Details,
}

impl Step {
    pub fn of(engine: &mut (impl Engine + ?Sized), problem: &Problem, samples: u64) -> Option<Self> {
        let Lead { weakest, evidence, .. } = engine.leading()?;
        let [answer, rival] = problem.goal.margin_of(weakest).terms.map(|term| problem.row_of(term.0));
        Some(Self {
            samples,
            answer,
            rival,
            evidence,
            boundary: engine.boundary(),
            batch: Vec::new(),
            details: Vec::new(),
        })
    }
}

/// The second thoughts that add to the risk: it is (1 + retirements)·(1 + additions)·δ for this model and for each earlier one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attempts {
    pub earlier_models: u64,
    pub retirements: u64,
    pub additions: u64,
}

pub struct Report {
    pub attempts: Attempts,
    pub status: Status,
    /// Every measurement held, whether or not it is evidence yet.
    pub tallies: Vec<Tally>,
    pub batches: u64,
    pub seed: u64,
    /// Whether the answer is ε-good; known in a simulation.
    pub correct: Option<bool>,
    /// How far the pick is behind the best, in the units of ε; known in a simulation.
    pub shortfall: Option<f64>,
    /// Why a live experiment is waiting, or why its model was rejected.
    pub note: Option<String>,
    pub trace: Option<Vec<Step>>,
    /// The batches among them that the engine has not taken yet.
    pub(crate) later: Vec<Vec<Sample>>,
    /// Whether more samples alone would not bring a stop nearer, so that there is no forecast.
    pub(crate) is_held: bool,
    pub(crate) problem: Arc<Problem>,
    pub(crate) engine: AnyEngine,
    /// What a stop named.
    pub(crate) verdict: Option<Claim>,
    /// The certified ε, where the engine's does not apply.
    pub(crate) fixed_eps: Option<f64>,
}

impl Report {
    /// Of the data that `engine` has taken.
    pub(crate) fn new(problem: &Arc<Problem>, engine: AnyEngine, status: Status, batches: u64, seed: u64) -> Self {
        Self {
            attempts: Attempts::default(),
            status,
            tallies: engine.tallies().to_vec(),
            batches,
            seed,
            correct: None,
            shortfall: None,
            note: None,
            trace: None,
            later: Vec::new(),
            is_held: false,
            problem: Arc::clone(problem),
            engine,
            verdict: None,
            fixed_eps: None,
        }
    }

    pub fn samples(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.count).sum()
    }

    pub fn test(&self) -> &'static str {
        self.engine.terms().test
    }

    /// The GLR, or the logarithm of the e-value, of the leading answer's hardest comparison.
    pub fn evidence(&self) -> Option<f64> {
        self.engine.leading().map(|lead| lead.evidence)
    }

    pub fn certified(&self) -> bool {
        self.status == Status::Stopped && self.engine.terms().is_proved
    }

    pub fn assumes_model(&self) -> bool {
        self.problem.is_exact
    }

    /// Whether each of the user's answers may still be chosen.
    pub fn contends(&self) -> Vec<bool> {
        self.problem.answers_by_row().iter().map(|&answer| self.problem.contends[answer]).collect()
    }

    pub(crate) fn estimates(&self) -> Result<Estimates> {
        let plain = || Estimates { tallies: self.tallies.clone(), guided_means: None, is_drifting: false };
        Ok(self.engine.estimates(&self.later)?.unwrap_or_else(plain))
    }

    /// The distinct answers' means in working units, and whether the data can estimate each.
    fn fitted(&self) -> Result<(Vector, Vec<bool>)> {
        let (answers, Estimates { tallies, guided_means, .. }) = (&self.problem.answers, self.estimates()?);
        if let Some(means) = guided_means {
            return Ok((means, vec![true; answers.len()]));
        }
        let fit = Fit::of(&self.problem, &Sample::all(&tallies))?;
        Ok((answers.projected(&fit.parameter), fit.estimable(answers)))
    }

    pub fn estimable(&self) -> Result<Vec<bool>> {
        let (_, known) = self.fitted()?;
        Ok(self.problem.answers_by_row().iter().map(|&answer| known[answer]).collect())
    }

    /// The best of the answers that the data can estimate, and the means.
    fn greedy(&self) -> Result<(usize, Vector)> {
        let (goal, (means, known)) = (&self.problem.goal, self.fitted()?);
        let mut ranked = Vector::from_fn(means.len(), |at| if known[at] { means[at] } else { -1e90 * goal.sign() });
        self.problem.sink_outsiders(&mut ranked);
        Ok((goal.greedy(&ranked), means))
    }

    /// Whether the best mean seems not to be positive, though a multiplicative ε needs it to be.
    pub(crate) fn seems_undefined(&self) -> Result<bool> {
        let goal = &self.problem.goal;
        let best = (goal.is_multiplicative() && self.engine.leading().is_some()).then(|| self.greedy()).transpose()?;
        Ok(best.is_some_and(|(best, means)| goal.is_undefined_at(means[best])))
    }

    /// Whether that is shown, at a thousandth of δ.
    pub(crate) fn is_plainly_undefined(&self) -> Result<bool> {
        let (contenders, family) = (self.problem.contenders(), 1e3 * self.problem.answers.len() as f64);
        let Some(mut bounds) = self.seems_undefined()?.then(|| self.engine.bounds(family)).flatten() else {
            return Ok(false);
        };
        let negative =
            contenders.map(|answer| bounds.is_positive([(answer, -1.0), (answer, 0.0)])).collect::<Result<Vec<_>>>()?;
        Ok(if self.problem.goal.sign() > 0.0 { !negative.contains(&false) } else { negative.contains(&true) })
    }

    pub(crate) fn claim(&self) -> Result<Claim> {
        if let Some(verdict) = &self.verdict {
            return Ok(verdict.clone());
        }
        let problem = &self.problem;
        let claim = match self.engine.leading() {
            Some(lead) => lead.claim,
            None => self.greedy().map(|(best, means)| problem.claim(&problem.goal, &means, best))?,
        };
        Ok(match problem.question.fallback() {
            Some(fallback) if fallback != claim && self.eps_of(claim.clone(), f64::INFINITY)?.is_infinite() => fallback,
            _ => claim,
        })
    }

    /// The chosen answers, the best first.
    fn ranked(&self) -> Result<Vec<usize>> {
        let Claim(mut chosen) = self.claim()?;
        if chosen.len() > 1 {
            let (sign, (means, _)) = (self.problem.goal.sign(), self.fitted()?);
            chosen.sort_by(|&left, &right| (sign * means[right]).total_cmp(&(sign * means[left])));
        }
        Ok(chosen)
    }

    /// The best of the chosen answers, or of all if none is chosen.
    fn pick(&self) -> Result<usize> {
        self.ranked()?.first().map_or_else(|| Ok(self.greedy()?.0), |&first| Ok(first))
    }

    pub fn answer(&self) -> Result<Row> {
        Ok(self.problem.row_of(self.pick()?))
    }

    /// The rows that answer the question, the best first.
    pub fn chosen(&self) -> Result<Vec<Row>> {
        Ok(self.ranked()?.into_iter().map(|answer| self.problem.row_of(answer)).collect())
    }

    /// The answer that is hardest to rule out or to place; after late data, the one that they favour.
    pub fn rival(&self) -> Result<Option<Row>> {
        let (problem, Claim(chosen)) = (&self.problem, self.claim()?);
        let rival = self.engine.leading().map(|lead| match lead.weakest.sides() {
            (judged, yardstick) if chosen.contains(&judged) && !self.is_against_level() => yardstick,
            (judged, _) => judged,
        });
        let is_rival =
            |&rival: &usize| problem.contends[rival] && (self.is_against_level() || !chosen.contains(&rival));
        Ok(rival.filter(is_rival).map(|rival| problem.row_of(rival)))
    }

    /// Whether each answer is set against one yardstick, and not against the others.
    fn is_against_level(&self) -> bool {
        let question = &self.problem.question;
        question.level().is_some() || (question.reference().is_some() && question.fallback().is_none())
    }

    /// μ̂, from a fresh solve.
    pub fn estimate(&self) -> Result<Vec<f64>> {
        let model = self.problem.guide.as_ref().unwrap_or(&self.problem);
        Ok(model.user_parameter(&Fit::of(model, &Sample::all(&self.estimates()?.tallies))?.parameter))
    }

    /// An answer that is not [`Self::estimable`] gets the average of those that are.
    pub fn means(&self) -> Result<Vec<f64>> {
        let (problem, (means, known)) = (&self.problem, self.fitted()?);
        let found: Vec<f64> = problem.contenders().filter(|&at| known[at]).map(|at| means[at]).collect();
        let average = found.iter().sum::<f64>() / found.len().max(1) as f64;
        Ok(problem
            .answers_by_row()
            .iter()
            .map(|&at| if known[at] { means[at] } else { average } * problem.unit)
            .collect())
    }

    /// After a stop: the answer that all the data, late ones included, now set most plainly against the claim.
    pub fn contradiction(&self) -> Result<Option<Row>> {
        let Some(claim) = &self.verdict else { return Ok(None) };
        let (problem, (means, known)) = (&self.problem, self.fitted()?);
        let margins = problem.doubtful_comparisons(claim).into_iter().map(|pair| problem.goal.margin_of(pair));
        let broken = margins.filter(|it| it.at(&means) < 0.0 && it.terms.iter().all(|term| known[term.0]));
        let worst = broken.min_by(|left, right| left.at(&means).total_cmp(&right.at(&means)));
        Ok(worst.map(|margin| problem.row_of(margin.terms[usize::from(!self.is_against_level())].0)))
    }

    fn eps_of(&self, claim: Claim, ceiling: f64) -> Result<f64> {
        let hardest = self.engine.leading().map(|lead| lead.weakest).unwrap_or_default();
        Ok(self.engine.certified_eps(&Pick { claim, hardest, ceiling })?.min(ceiling))
    }

    pub fn certified_eps(&self) -> Result<f64> {
        let (goal, (low, high)) = (&self.problem.goal, self.range());
        match self.fixed_eps {
            _ if !self.engine.terms().is_proved => Ok(f64::INFINITY),
            Some(eps) => Ok(eps),
            None if self.problem.foregone_claim().is_some() => Ok(0.0),
            None if self.status == Status::Stopped => self.eps_of(self.claim()?, goal.eps()),
            None if goal.is_multiplicative() => self.eps_of(self.claim()?, f64::INFINITY),
            None => {
                let outside =
                    self.problem.question.level().map_or(0.0, |level| (level - high).max(low - level).max(0.0));
                self.eps_of(self.claim()?, high - low + outside)
            }
        }
    }

    /// The likely and the high number of samples still needed.
    pub fn forecast(&self) -> Result<(Option<u64>, Option<u64>)> {
        let whole = |samples: f64| samples.ceil().max(1.0) as u64;
        Ok(match self.status {
            Status::Stopped => (Some(0), Some(0)),
            _ if self.is_held || self.status == Status::ModelRejected => (None, None),
            _ => self.engine.forecast()?.map_or((None, None), |it| (Some(whole(it.likely)), it.high.map(whole))),
        })
    }
}
