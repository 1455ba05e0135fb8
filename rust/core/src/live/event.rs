//! The entries of the log. They are the saved format, described in docs/architecture.md: change them only
//! with a new version and a migration.

use serde::{Deserialize, Serialize};

use super::Totals;
use crate::model::{Request, Row};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Event {
    Ask {
        batch: u64,
        /// As the caller gave it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        size: Option<u64>,
        requests: Vec<Request>,
        /// A further piece of the last plan.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        continues: bool,
        /// The larger batch of which this is the first piece.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plan: Option<Vec<Request>>,
    },
    Tell {
        batch: Option<u64>,
        arms: Vec<usize>,
        values: Vec<f64>,
    },
    Totals {
        batch: Option<u64>,
        totals: Totals,
    },
    Drop {
        batch: Option<u64>,
        arms: Vec<usize>,
    },
    Add {
        arms: Vec<usize>,
        values: Vec<f64>,
        fixed_design: bool,
    },
    Extend {
        max_samples: Option<u64>,
    },
    End(Ending),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Ending {
    /// `certified_eps` is `None` under an unproved test.
    Stopped {
        answer: Row,
        /// The rest of the claim.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        others: Vec<Row>,
        certified_eps: Option<f64>,
    },
    ModelRejected {
        reason: String,
    },
}
