//! DKM (Degenne, Koolen and Ménard, 2019): LinGame with the optimism of unrelated arms.

use serde::{Deserialize, Serialize};

use super::lingame::{Game, Widths};
use crate::engine::sequential::Context;
use crate::engine::sequential::exact::Conversion;
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config(Conversion);

impl Config {
    pub fn rule(&self, context: &Context) -> Result<Game> {
        Game::new(self.0, context.problem, Widths::Independent)
    }
}
