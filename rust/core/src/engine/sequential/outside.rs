//! An engine whose pulls are chosen by the user's own rule, and its state in the user's coordinates and rows.

use super::{Change, Sequential, Version};
use crate::error::Result;
use crate::linalg::Vector;
use crate::model::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Counts,
    Estimate,
    DesignInverse,
    Means,
    Leader,
    Rival,
    Glr,
    Samples,
}

#[derive(Clone)]
pub struct Outside {
    pub engine: Sequential,
    /// V_N⁻¹ in the user's coordinates, as of `version`. It is kept only once it has been read.
    inverse: Vec<f64>,
    version: Option<Version>,
}

impl Outside {
    pub fn new(engine: Sequential) -> Self {
        Self { engine, inverse: Vec::new(), version: None }
    }

    /// Whether the initial pulls are in.
    pub fn is_ready(&self) -> bool {
        self.engine.ready
    }

    /// Counts pulls that are out at their predicted values.
    pub fn anticipate(&mut self, requests: impl Iterator<Item = Request>) -> Result<()> {
        let Sequential { problem, state, .. } = &mut self.engine;
        state.estimator.anticipate(problem, requests, &mut Vec::new());
        state.recommend(problem, false)
    }

    /// `scratch` has an entry for each of the user's coordinates.
    pub fn write(&mut self, field: Field, out: &mut [f64], scratch: &mut Vector) {
        let (problem, estimator, standing) =
            (&*self.engine.problem, &self.engine.state.estimator, self.engine.state.standing());
        match field {
            Field::Counts => out.copy_from_slice(&estimator.counts),
            Field::Estimate => {
                problem.write_user_parameter(&estimator.parameter, scratch);
                out.copy_from_slice(scratch);
            }
            Field::Means => {
                let means =
                    problem.answers_by_row().iter().map(|&answer| estimator.answers().means[answer] * problem.unit);
                out.iter_mut().zip(means).for_each(|(out, mean)| *out = mean);
            }
            Field::Leader => out[0] = problem.row_of(standing.leader.0).0 as f64,
            Field::Rival => out[0] = problem.row_of(standing.rival.0).0 as f64,
            Field::Glr => out[0] = standing.evidence,
            Field::Samples => out[0] = estimator.total as f64,
            Field::DesignInverse => {
                self.update_inverse(scratch);
                out.copy_from_slice(&self.inverse);
            }
        }
    }

    fn update_inverse(&mut self, scratch: &mut Vector) {
        let (problem, estimator, width) = (&*self.engine.problem, &self.engine.state.estimator, scratch.len());
        let mut add_outer = |inverse: &mut [f64], scale: f64, working: &Vector| {
            problem.write_user_parameter(working, scratch);
            for (row, &entry) in inverse.chunks_exact_mut(width).zip(scratch.iter()) {
                row.iter_mut().zip(scratch.iter()).for_each(|(sum, other)| *sum += scale * (entry * other));
            }
        };
        match self.version.replace(estimator.version).map(|before| estimator.version.since(before)) {
            Some(Change::None) => {}
            Some(Change::Step) => add_outer(&mut self.inverse, -estimator.gain, estimator.last_step()),
            _ => {
                let factor = crate::linalg::Factor::of(&problem.arms, &estimator.counts, 0.0);
                self.inverse = vec![0.0; width * width];
                (0..problem.dimension()).for_each(|axis| add_outer(&mut self.inverse, 1.0, &factor.axis(axis)));
            }
        }
    }
}
