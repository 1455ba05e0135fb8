//! What a run or an experiment has found, in the user's rows and units. The costly parts are worked out on request.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::algorithm::AnyEngine;
use crate::engine::{Details, Engine};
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

pub struct Report {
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
    pub(crate) problem: Arc<Problem>,
    pub(crate) engine: AnyEngine,
    /// What a stop named.
    pub(crate) verdict: Option<Claim>,
    /// The certified ε, where the engine's does not apply.
    pub(crate) fixed_eps: Option<f64>,
}

impl Report {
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

    fn fit(&self) -> Result<Fit> {
        Fit::of(&self.problem, &Sample::all(&self.tallies))
    }

    /// The distinct answers' means in working units, and whether the data can estimate each.
    fn fitted(&self) -> Result<(Vector, Vec<bool>)> {
        let (answers, fit, mut scratch) = (&self.problem.answers, self.fit()?, Vector::zeros(self.problem.dimension()));
        let is_known =
            |answer| fit.rank == answers.dimension() || fit.variance(&answers.row(answer), &mut scratch).is_some();
        Ok((answers.projected(&fit.parameter), (0..answers.len()).map(is_known).collect()))
    }

    pub fn estimable(&self) -> Result<Vec<bool>> {
        let (_, known) = self.fitted()?;
        Ok(self.problem.answers_by_row().iter().map(|&answer| known[answer]).collect())
    }

    /// The best of the answers that the data can estimate, and the means.
    fn greedy(&self) -> Result<(usize, Vector)> {
        let (goal, (means, known)) = (&self.problem.goal, self.fitted()?);
        let worst = goal.sign() * f64::NEG_INFINITY;
        Ok((goal.greedy(&Vector::from_fn(means.len(), |at| if known[at] { means[at] } else { worst })), means))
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
        Ok(rival.filter(|&rival| rival != chosen[0]).map(|rival| self.problem.row_of(rival)))
    }

    /// μ̂, from a fresh solve.
    pub fn estimate(&self) -> Result<Vec<f64>> {
        Ok(self.problem.user_parameter(&self.fit()?.parameter))
    }

    /// An answer that is not [`Self::estimable`] gets the average of those that are.
    pub fn means(&self) -> Result<Vec<f64>> {
        let (problem, (means, known)) = (&self.problem, self.fitted()?);
        let found: Vec<f64> = (0..means.len()).filter(|&at| known[at]).map(|at| means[at]).collect();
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
            None if self.problem.answers.len() == 1 => Ok(0.0),
            None => {
                let ceiling = if self.status == Status::Stopped { self.problem.goal.eps() } else { f64::INFINITY };
                let hardest = self.engine.leading().map(|(_, it)| Pair { answer: it.leader, rival: it.rival });
                let pick = Pick { claim: self.claim()?, hardest: hardest.unwrap_or_default(), ceiling };
                Ok(self.engine.certified_eps(&pick)?.min(ceiling))
            }
        }
    }

    /// (low, high) for each of the user's answers, all valid at once with probability 1 − δ.
    pub fn limits(&self) -> Result<Vec<(f64, f64)>> {
        let problem = &self.problem;
        if self.status == Status::ModelRejected || !problem.means_are_measurable {
            return Ok(vec![(f64::NEG_INFINITY, f64::INFINITY); problem.answers_by_row().len()]);
        }
        let limits = self.engine.limits(&self.fitted()?.0)?;
        let (low, high) = problem
            .noise
            .range()
            .filter(|_| Arc::ptr_eq(&problem.arms, &problem.answers))
            .unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let in_units = |limit: f64| (limit * problem.unit).clamp(low, high);
        Ok(problem
            .answers_by_row()
            .iter()
            .map(|&answer| (in_units(limits[answer].0), in_units(limits[answer].1)))
            .collect())
    }

    pub fn forecast(&self) -> Result<Option<u64>> {
        Ok(match self.status {
            Status::Stopped => Some(0),
            Status::ModelRejected => None,
            _ => self.engine.forecast()?.map(|samples| samples.ceil().max(1.0) as u64),
        })
    }
}
