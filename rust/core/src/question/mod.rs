//! What is asked. A question is a set of comparisons to settle, and a way to share δ among them.
//! A new one is a file that implements [`Question`], and a variant of [`QuestionConfig`].

mod best;
mod contract;
mod goal;
mod problem;

use std::sync::Arc;

pub use contract::{Claim, Pair, Question};
pub use goal::{Goal, Optimality};
pub use problem::Problem;
use serde::{Deserialize, Serialize};

use best::Best;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum QuestionConfig {
    #[default]
    Best,
}

impl QuestionConfig {
    pub fn question(&self) -> Arc<dyn Question> {
        match self {
            Self::Best => Arc::new(Best),
        }
    }
}
