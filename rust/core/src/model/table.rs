//! Arms and answers as the user gave them.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::capacity::{MAX_ANSWERS, MAX_ARMS, check_numbers, check_table};
use crate::error::{Result, require};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub columns: usize,
    /// Row by row. Empty for the identity, which gives each row a mean of its own.
    pub values: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
}

impl Table {
    #[expect(clippy::len_without_is_empty, reason = "an empty table is refused")]
    pub fn len(&self) -> usize {
        if self.is_identity() { self.columns } else { self.values.len() / self.columns.max(1) }
    }

    pub fn is_identity(&self) -> bool {
        self.values.is_empty() && self.names.is_some()
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.columns..][..self.columns]
    }

    /// A row as messages name it.
    pub fn label(&self, index: usize) -> String {
        match self.names.as_ref().and_then(|names| names.get(index)) {
            Some(name) => format!("{index} (\"{name}\")"),
            None => index.to_string(),
        }
    }

    pub fn is_diagonal(&self) -> bool {
        let fits = |index| {
            self.row(index)
                .iter()
                .enumerate()
                .all(|(column, &v)| if column == index { v.abs() > 1e-60 } else { v == 0.0 })
        };
        self.len() == self.columns && (0..self.len()).all(fits)
    }

    fn check(&self, name: &str, max_rows: usize) -> Result<()> {
        check_table(name, self.len(), if self.is_identity() { 1 } else { self.columns }, max_rows)?;
        require!(
            self.is_identity() || self.values.len() == self.len() * self.columns,
            "the rows of {name} differ in length"
        );
        require!(self.names.as_ref().is_none_or(|names| names.len() == self.len()), "{name} needs one name per row");
        check_numbers(&self.values, |at| format!("{name}[{}, {}]", at / self.columns, at % self.columns))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Features {
    pub arms: Arc<Table>,
    /// `None` when the answers are the arms.
    pub answers: Option<Arc<Table>>,
}

impl Features {
    pub fn answers(&self) -> &Table {
        self.answers.as_ref().unwrap_or(&self.arms)
    }

    /// The arm that each answer is, if each is one: the arm with its features, and with its name if several have them.
    pub fn arm_of_each_answer(&self) -> Option<Vec<usize>> {
        let Some(answers) = &self.answers else { return Some((0..self.arms.len()).collect()) };
        // Adding zero makes −0 into 0. A formula's rounding may differ between two tables, so the last bits are cut.
        let key = |row: &[f64]| row.iter().map(|value| ((value + 0.0).to_bits() + 512) >> 10).collect::<Vec<_>>();
        let mut arms: HashMap<Vec<u64>, Vec<usize>> = HashMap::new();
        (0..self.arms.len()).for_each(|arm| arms.entry(key(self.arms.row(arm))).or_default().push(arm));
        let arm_of = |answer: usize| match &arms.get(&key(answers.row(answer)))?[..] {
            &[arm] => Some(arm),
            _ if answers.values == self.arms.values && answers.names == self.arms.names => Some(answer),
            alike => {
                let (own, theirs) = (answers.names.as_ref()?, self.arms.names.as_ref()?);
                alike.iter().copied().find(|&arm| theirs[arm] == own[answer])
            }
        };
        (0..answers.len()).map(arm_of).collect()
    }

    pub fn check(&self) -> Result<()> {
        self.arms.check("arms", MAX_ARMS)?;
        let Some(answers) = &self.answers else { return Ok(()) };
        answers.check("answers", MAX_ANSWERS)?;
        require!(!self.arms.is_identity() && !answers.is_identity(), "answers need arms and answers as numbers");
        let (found, expected) = (answers.columns, self.arms.columns);
        require!(found == expected, "answers has {found} columns but arms has {expected}");
        Ok(())
    }
}
