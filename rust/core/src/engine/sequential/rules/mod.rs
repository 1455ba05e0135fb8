//! The sampling rules. A new one is a file with `Config::rule`, and a line in `register!` below.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::{Context, Rule};
use crate::error::Result;
use crate::linalg::Vector;
use crate::question::Problem;

macro_rules! register {
    ($($name:literal => $variant:ident in $module:ident,)*) => {
        $(mod $module;)*

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum RuleConfig {
            $(#[serde(rename = $name)] $variant($module::Config),)*
        }

        impl RuleConfig {
            pub fn rule(&self, problem: &Problem, true_means: Option<&Vector>) -> Result<AnyRule> {
                match self {
                    $(Self::$variant(options) => Ok(options.rule(&Context { problem, true_means })?.boxed()),)*
                }
            }
        }
    };
}

register! {
    "lebai" => LeBai in lebai,
    "uniform" => Uniform in uniform,
    "fixed" => Fixed in fixed,
    "eps-tas" => EpsTas in eps_tas,
    "sticky-tas" => StickyTas in sticky_tas,
    "lazy-tas" => LazyTas in lazy_tas,
    "spectral-tas" => SpectralTas in spectral_tas,
    "lingame" => LinGame in lingame,
    "dkm" => Dkm in dkm,
    "lingape" => LinGapE in lingape,
    "xy-static" => XyStatic in xy_static,
    "xy-adaptive" => XyAdaptive in xy_adaptive,
    "rage" => Rage in rage,
    "lett" => LeTt in lett,
    "fws" => Fws in fws,
    "lingame-c" => LinGameC in lingame_c,
    "lin-ttts" => LinTtts in lin_ttts,
    "own" => Own in own,
}

/// A rule, as the engine holds it.
#[derive(Clone)]
pub enum AnyRule {
    /// LεBAI on the recommended leader keeps its type, so that a small round is compiled as one piece with the engine's.
    LeBai(Box<lebai::LeBai>),
    Other(Box<dyn Rule>),
}

impl Deref for AnyRule {
    type Target = dyn Rule;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::LeBai(rule) => &**rule,
            Self::Other(rule) => &**rule,
        }
    }
}

impl DerefMut for AnyRule {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::LeBai(rule) => &mut **rule,
            Self::Other(rule) => &mut **rule,
        }
    }
}
