//! What a run or an experiment has found, in the user's rows and units. The costly parts are worked out on request.

mod intervals;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::algorithm::AnyEngine;
use crate::engine::{Details, Engine, Estimates};
use crate::error::Result;
use crate::evidence::inversion::Pick;
use crate::linalg::Vector;
use crate::model::{Fit, Row, Sample, Tally};
use crate::question::{Claim, Pair, Problem};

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
        let (_, standing) = engine.leading()?;
        let (answer, rival) = (problem.row_of(standing.leader), problem.row_of(standing.rival));
        Some(Self {
            samples,
            answer,
            rival,
            evidence: standing.evidence,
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
        self.engine.leading().map(|(_, standing)| standing.evidence)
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
        match self.verdict.clone().or_else(|| self.engine.leading().map(|(claim, _)| claim)) {
            Some(claim) => Ok(claim),
            None => self.greedy().map(|(best, means)| self.problem.question.claim(&self.problem.goal, &means, best)),
        }
    }

    /// The rows that answer the question, with the pick first.
    pub fn chosen(&self) -> Result<Vec<Row>> {
        Ok(self.claim()?.0.into_iter().map(|answer| self.problem.row_of(answer)).collect())
    }

    /// The answer that is hardest to rule out; after late data, the one that they favour.
    pub fn rival(&self) -> Result<Option<Row>> {
        let Claim(chosen) = self.claim()?;
        let rival = self.engine.leading().map(|(_, it)| if chosen.contains(&it.leader) { it.rival } else { it.leader });
        Ok(rival
            .filter(|&rival| rival != chosen[0] && self.problem.contends[rival])
            .map(|rival| self.problem.row_of(rival)))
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

    /// After a stop: the answer by which all the data, late ones included, now put the pick more than ε behind.
    pub fn contradiction(&self) -> Result<Option<Row>> {
        let Some(pick) = self.verdict.as_ref().map(|claim| claim.0[0]) else { return Ok(None) };
        let (goal, (greedy, means)) = (&self.problem.goal, self.greedy()?);
        Ok((goal.is_rival(pick, greedy) && !goal.is_good(&means, pick, greedy)).then(|| self.problem.row_of(greedy)))
    }

    pub fn certified_eps(&self) -> Result<f64> {
        match self.fixed_eps {
            _ if !self.engine.terms().is_proved => Ok(f64::INFINITY),
            Some(eps) => Ok(eps),
            None if self.problem.contenders().count() == 1 => Ok(0.0),
            None => {
                // On the grid of a multiplicative ε, a stop does not vouch for the values above its own.
                let is_capped = self.status == Status::Stopped && !self.problem.goal.is_multiplicative();
                let ceiling = if is_capped { self.problem.goal.eps() } else { f64::INFINITY };
                let hardest = self.engine.leading().map(|(_, it)| Pair { answer: it.leader, rival: it.rival });
                let pick = Pick { claim: self.claim()?, hardest: hardest.unwrap_or_default(), ceiling };
                Ok(self.engine.certified_eps(&pick)?.min(ceiling))
            }
        }
    }

    pub fn forecast(&self) -> Result<Option<u64>> {
        Ok(match self.status {
            Status::Stopped => Some(0),
            _ if self.is_held || self.status == Status::ModelRejected => None,
            _ => self.engine.forecast()?.map(|samples| samples.ceil().max(1.0) as u64),
        })
    }
}
