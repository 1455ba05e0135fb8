//! What is asked. A question is a set of comparisons to settle, and a way to share δ among them.
//! A new one is a file that implements [`Question`], and a variant of [`QuestionConfig`].

mod above;
mod best;
mod contract;
mod control;
mod goal;
mod problem;
mod top;

use std::sync::Arc;

pub use contract::{Claim, LEVEL, Pair, Question, Slack};
pub use goal::{Goal, Margin, Optimality};
pub use problem::Problem;
use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_COMPARISONS, check_numbers};
use crate::error::{Result, invalid, require};
use crate::model::{Geometry, Row};
use above::Above;
use best::Best;
use control::Control;
use top::Top;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum QuestionConfig {
    #[default]
    Best,
    Control {
        option: Row,
    },
    Top {
        m: usize,
    },
    AboveLevel {
        level: f64,
    },
    AboveOption {
        option: Row,
    },
}

impl QuestionConfig {
    pub fn question(&self, geometry: &Geometry, goal: &Goal) -> Result<Arc<dyn Question>> {
        let rows = geometry.answers_by_row();
        let answer =
            |row: Row| rows.get(row.0).copied().ok_or_else(|| invalid!("question: there is no answer {}", row.0));
        Ok(match *self {
            Self::Best => Arc::new(Best),
            Self::Control { option } => Arc::new(Control(answer(option)?)),
            Self::AboveOption { option } => Arc::new(Above::Answer(answer(option)?)),
            Self::Top { m } => {
                let distinct = rows.iter().collect::<std::collections::BTreeSet<_>>().len();
                require!(
                    (1..distinct).contains(&m),
                    "question: m is {m}; it must be at least 1, and below the {distinct} distinct answers"
                );
                let pairs = m * (distinct - m);
                require!(
                    pairs <= MAX_COMPARISONS,
                    "question: Top({m}) makes {pairs} comparisons; the limit is {MAX_COMPARISONS}"
                );
                Arc::new(Top(m))
            }
            Self::AboveLevel { level } => {
                check_numbers(&[level], |_| "question: level".to_owned())?;
                require!(
                    geometry.means_are_measurable,
                    "question: the arms measure only differences of the answers, so use Above(option=...)"
                );
                require!(
                    level > 0.0 || !goal.is_multiplicative(),
                    "question: level is {level}; a multiplicative eps needs it above 0"
                );
                Arc::new(Above::Number(level))
            }
        })
    }
}
