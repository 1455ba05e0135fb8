//! XY-Adaptive (Soare, Lazaric and Munos, 2014): the XY step on the answers that earlier phases left.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::engine::sequential::exact::{Aim, Conversion, GreedyPairs, Phase};
use crate::engine::sequential::{Choice, Context, Estimator, Judgement, Needs, Rule, View};
use crate::error::Result;
use crate::memory::remembers;
use crate::model::{Sample, Tally};

/// α: a phase ends when ρ/n has fallen to this share of its value at the end of the last one.
const PROGRESS: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct XyAdaptive {
    aim: Aim,
    pairs: GreedyPairs,
    phase: Phase,
    phases: f64,
    /// ρ/n at the end of the last phase.
    last_ratio: f64,
    /// The original form discards its data, so it keeps the design of the phase apart.
    own_design: Option<Box<Estimator>>,
}

remembers!(XyAdaptive: pairs, phase, phases, last_ratio, own_design);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<XyAdaptive> {
        let (aim, dimension) = (Aim::new(self.0, problem)?, problem.dimension());
        let opening = if aim.is_original() { dimension * (dimension + 1) + 1 } else { problem.arms.len() };
        Ok(XyAdaptive {
            pairs: GreedyPairs::new(problem)?,
            phase: Phase::new(problem),
            phases: 0.0,
            last_ratio: 1.0 / opening as f64,
            own_design: aim.is_original().then(|| Box::new(Estimator::new(problem))),
            aim,
        })
    }
}

impl XyAdaptive {
    /// Ends the phase if it is due. The modified form tests every answer anew. The original cannot: a phase
    /// hardly measures the answers that it dropped, so they would come back in turn for ever.
    fn advance(&mut self, view: &mut View) -> Result<()> {
        let ratio = self.pairs.largest / self.own_design.as_deref().unwrap_or(view.estimator).total as f64;
        if ratio >= PROGRESS * self.last_ratio {
            return Ok(());
        }
        (self.last_ratio, self.phases, self.pairs.largest) = (ratio, self.phases + 1.0, f64::INFINITY);
        let Some(design) = &mut self.own_design else {
            self.phase.active.fill(true);
            let width = (2.0 * view.threshold.value(view.estimator)).sqrt();
            self.phase.eliminate(view, width)?;
            self.pairs.restrict(&self.phase.in_play(view));
            return Ok(());
        };
        let events = (PI * view.problem.answers.len() as f64 * self.phases).powi(2) / 3.0;
        self.phase.eliminate(view, (2.0 * (events / view.problem.delta).ln()).sqrt())?;
        self.phase.discard_data(view);
        self.pairs.restrict(&self.phase.active);
        let former = std::mem::replace(&mut **design, Estimator::new(view.problem));
        design.pass(&former);
        Ok(())
    }
}

impl Rule for XyAdaptive {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        self.advance(view)?;
        let Some(design) = &mut self.own_design else {
            return self.pairs.step(view.estimator, &self.aim.goal, view.random).map(Choice::Pull);
        };
        // One pull of each arm opens a phase, in place of the paper's ridge.
        let opening = design.total < view.problem.arms.len() as u64;
        if !opening && !design.is_fitted() {
            design.refresh(view.problem);
        }
        let arm = if opening { design.total as usize } else { self.pairs.step(design, &self.aim.goal, view.random)? };
        let sample = Sample { arm, tally: Tally::one(0.0) };
        if opening {
            design.count(&sample);
        } else {
            design.observe(view.problem, &[sample]);
        }
        Ok(Choice::Pull(arm))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        self.advance(view)?;
        Ok(Judgement::Stop(self.phase.survivor()))
    }
}
