//! Stands in for a rule that the user wrote. Its pulls come from outside, so the engine is never asked for one.

use serde::{Deserialize, Serialize};

use crate::engine::sequential::{Choice, Context, Rule, View};
use crate::error::{Result, invalid};
use crate::memory::remembers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {}

remembers!(Config: );

impl Config {
    pub fn rule(&self, _: &Context) -> Result<Self> {
        Ok(Self {})
    }
}

impl Rule for Config {
    fn next(&mut self, _: &mut View) -> Result<Choice> {
        Err(invalid!(
            "algorithm: a rule of your own serves only run, simulate, compare and ask; a file does not hold it, so give it to load as rule="
        ))
    }
}
