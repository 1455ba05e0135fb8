//! The entries of the log. They are the saved format, described in docs/architecture.md: change them only
//! with a new version and a migration.

use serde::{Deserialize, Serialize};

use super::Totals;
use crate::engine::{Dismissal, Survey};
use crate::model::{Features, Request, Row};
use crate::noise::NoiseConfig;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    AskShares {
        batch: u64,
        least_share: f64,
        shares: Vec<f64>,
    },
    Tell {
        batch: Option<u64>,
        arms: Vec<usize>,
        /// Which of its arm's rows of the worksheet each value is for, if that was said. In a race: its item.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        slots: Vec<u64>,
        values: Vec<f64>,
    },
    Totals {
        batch: Option<u64>,
        totals: Totals,
    },
    Drop {
        batch: Option<u64>,
        arms: Vec<usize>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        slots: Vec<u64>,
    },
    Add {
        arms: Vec<usize>,
        /// The items of a race.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        slots: Vec<u64>,
        values: Vec<f64>,
        fixed_design: bool,
    },
    AddTotals {
        totals: Totals,
        fixed_design: bool,
    },
    /// The right values of some that were told or added. It voids every ending before it.
    Correct(Vec<(Place, f64)>),
    Retire(Retired),
    /// The features and the noise with new rows at their ends.
    AddOptions {
        features: Features,
        noise: NoiseConfig,
    },
    Model {
        features: Features,
        noise: NoiseConfig,
        exact_model: bool,
    },
    /// All data so far stop being evidence.
    Restart,
    Extend {
        max_samples: Option<u64>,
    },
    /// What a replay would find anyway, noted so that it need not run the scout.
    Scouted(Dismissal),
    /// The same for what a budget could reach, which would need the evidence after every batch.
    Surveyed(Survey),
    End(Ending),
}

/// Where a value is in the log: the number of its event, and its position there.
pub type Place = (usize, usize);

/// An arm that is measured no more, an answer that can no longer be chosen, or both.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retired {
    pub arm: Option<usize>,
    pub answer: Option<Row>,
}

impl Event {
    pub fn has_measurements(&self) -> bool {
        matches!(
            self,
            Self::Tell { .. } | Self::Totals { .. } | Self::Add { .. } | Self::AddTotals { .. } | Self::Correct(_)
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Ending {
    /// `certified_eps` is `None` under an unproved test.
    Stopped {
        /// `None` if no answer is chosen.
        answer: Option<Row>,
        /// The rest of the claim.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        others: Vec<Row>,
        certified_eps: Option<f64>,
    },
    ModelRejected {
        reason: String,
    },
}
