//! RAGE (Fiez, Jain, Jamieson and Ratliff, 2019): phases of an optimal design that halve the resolution.

use serde::{Deserialize, Serialize};

use crate::capacity::MAX_SAMPLES;
use crate::design::{AllPairs, top_up};
use crate::engine::sequential::exact::{Aim, Conversion, Phase};
use crate::engine::sequential::{Choice, Context, Judgement, Needs, Rule, View};
use crate::error::{Result, require};
use crate::linalg::Vector;
use crate::memory::remembers;

/// κ: the allowance for rounding.
const ROUNDING: f64 = 0.1;
/// Every pair of answers is looked at in each phase.
const MAX_ANSWERS: usize = 20_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct Rage {
    aim: Aim,
    phase: Phase,
    /// ℓ.
    phases: i32,
    /// 1/nₐ for the arms of the phase, and 0 for the others.
    strides: Vector,
    /// The share of its pulls that each arm has had; infinite outside the phase.
    progress: Vector,
    pulls_left: u64,
}

remembers!(Rage: phase, phases, strides, progress, pulls_left);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<Rage> {
        let answers = problem.answers.len();
        require!(
            answers <= MAX_ANSWERS,
            "algorithm: it works on all pairs of answers, so the limit here is {MAX_ANSWERS} answers, not {answers}"
        );
        let zeros = Vector::zeros(problem.arms.len());
        let aim = Aim::new(self.0, problem)?;
        Ok(Rage { aim, phase: Phase::new(problem), phases: 0, strides: zeros.clone(), progress: zeros, pulls_left: 0 })
    }
}

impl Rage {
    /// ln(2Z²/δ_ℓ).
    fn level(&self, view: &View) -> f64 {
        (2.0 * (view.problem.answers.len() as f64 * f64::from(self.phases)).powi(2) / view.problem.delta).ln()
    }

    fn end_phase(&mut self, view: &View) -> Result<()> {
        if self.phases > 0 && self.pulls_left == 0 {
            self.phase.eliminate(view, (2.0 * self.level(view)).sqrt())?;
        }
        Ok(())
    }

    fn begin_phase(&mut self, view: &View) -> Result<()> {
        let (problem, goal) = (view.problem, &self.aim.goal);
        self.phase.discard_data(view);
        self.phases += 1;
        let active = if self.aim.is_original() { self.phase.active.clone() } else { self.phase.in_play(view) };
        let leaders: Vec<usize> = (0..active.len()).filter(|&answer| active[answer]).collect();
        let rivals = Vector::from_fn(active.len(), |answer| f64::from(active[answer] || leaders.len() == 1));
        let per_variance = 2.0 * 4.0_f64.powi(self.phases) * (1.0 + ROUNDING) * self.level(view);
        // A phase pays 2/κ pulls for each arm of its support.
        let pairs = AllPairs { problem, goal, leaders: &leaders, rivals: &rivals };
        let (weights, variance) = pairs.design(|variance| (per_variance * variance * ROUNDING / 2.0) as usize)?;
        let support = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
        self.pulls_left = ((per_variance * variance).max(2.0 * support / ROUNDING).ceil() as u64).min(MAX_SAMPLES);
        self.progress.fill(f64::INFINITY);
        for (arm, count) in top_up(&weights, &vec![0; weights.len()], self.pulls_left) {
            (self.strides[arm], self.progress[arm]) = (1.0 / count as f64, 0.0);
        }
        Ok(())
    }
}

impl Rule for Rage {
    /// The pulls of a phase are interleaved, so that the GLR can stop it midway.
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        if self.pulls_left == 0 {
            self.end_phase(view)?;
            self.begin_phase(view)?;
        }
        let arm = self.progress.argmin();
        self.progress[arm] += self.strides[arm];
        self.pulls_left -= 1;
        Ok(Choice::Pull(arm))
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        self.end_phase(view)?;
        Ok(Judgement::Stop(self.phase.survivor()))
    }
}
