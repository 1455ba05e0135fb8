//! XY-Static (Soare, Lazaric and Munos, 2014): measure all differences of answers alike, whatever the values.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::engine::sequential::exact::{Aim, Conversion, ExactTest, GreedyPairs};
use crate::engine::sequential::{Choice, Context, Judgement, Needs, Rule, View};
use crate::error::Result;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

#[derive(Clone)]
pub struct XyStatic {
    aim: Aim,
    test: ExactTest,
    pairs: GreedyPairs,
}

remembers!(XyStatic: pairs);

impl Config {
    pub fn rule(&self, &Context { problem, .. }: &Context) -> Result<XyStatic> {
        Ok(XyStatic {
            aim: Aim::new(self.0, problem)?,
            test: ExactTest::new(problem),
            pairs: GreedyPairs::new(problem)?,
        })
    }
}

impl Rule for XyStatic {
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        self.pairs.step(view.estimator, &self.aim.goal, view.random).map(Choice::Pull)
    }

    fn needs(&self) -> Needs {
        Needs { stopping: self.aim.stopping(), ..Needs::default() }
    }

    /// A union bound over times and pairs.
    fn judge(&mut self, view: &mut View) -> Result<Judgement> {
        let events = (PI * view.estimator.total as f64 * view.problem.answers.len() as f64).powi(2) / 6.0;
        Ok(Judgement::Stop(self.test.verdict(view, &self.aim, || (events / view.problem.delta).ln())))
    }
}
