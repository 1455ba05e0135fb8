//! Every arm in turn.

use serde::{Deserialize, Serialize};

use crate::engine::sequential::{Choice, Context, Needs, Rule, View};
use crate::error::Result;
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {}

#[derive(Clone)]
pub struct Uniform;

remembers!(Uniform: );

impl Config {
    pub fn rule(&self, _: &Context) -> Result<Uniform> {
        Ok(Uniform)
    }
}

impl Rule for Uniform {
    /// The least pulled arm is arm t mod K, and also makes up for a failed pull.
    fn next(&mut self, view: &mut View) -> Result<Choice> {
        Ok(Choice::Pull(view.estimator.counts.argmin()))
    }

    fn needs(&self) -> Needs {
        Needs { takes_shortlist: true, ..Needs::default() }
    }
}
