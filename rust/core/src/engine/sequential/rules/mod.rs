//! The sampling rules. A new one is a file with `Config::rule`, and a line in `register!` below.

use dyn_clone::DynClone;
use serde::{Deserialize, Serialize};

use super::speedups::PreparedStep;
use super::{Estimator, Schedule};
use crate::engine::Standing;
use crate::error::Result;
use crate::evidence::threshold::Threshold;
use crate::linalg::Vector;
use crate::model::Tally;
use crate::question::Problem;
use crate::random::Random;

macro_rules! register {
    ($($name:literal => $variant:ident in $module:ident,)*) => {
        $(mod $module;)*

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Algorithm {
            #[serde(rename = "batched")]
            Batched(crate::engine::batched::Config),
            $(#[serde(rename = $name)] $variant($module::Config),)*
        }

        impl Algorithm {
            pub(crate) fn rule(&self, context: &Context) -> Result<Box<dyn Rule>> {
                match self {
                    Self::Batched(_) => unreachable!("Batched is an engine, not a rule"),
                    $(Self::$variant(options) => Ok(Box::new(options.rule(context)?)),)*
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
}

/// What a rule is built from.
pub struct Context<'a> {
    pub problem: &'a Problem,
    /// The answers' true means, in a simulation.
    pub true_means: Option<&'a Vector>,
}

/// What a rule sees in a round. The initial pulls are in.
pub struct View<'a> {
    pub problem: &'a Problem,
    /// Pulls that are still out count here, at their predicted values.
    pub estimator: &'a Estimator,
    /// The recommendation z_t, with its cheapest rival.
    pub standing: &'a Standing,
    /// z*.
    pub greedy: usize,
    /// Only what was really measured.
    pub observed: &'a [Tally],
    pub threshold: &'a mut Threshold,
    pub random: &'a mut Random,
    pub prepared: Option<&'a mut PreparedStep>,
    /// Set by a rule, before it changes anything, if its choice might be an answer outside the shortlist.
    /// It is then asked again with a longer one.
    pub needs_more_answers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    Glr,
    /// The GLR of [`Rule::constrained_standing`].
    ConstrainedGlr,
    /// [`Rule::original_stop`], which is not certified; `exact` if it ignores ε.
    Original {
        exact: bool,
    },
}

pub trait Rule: DynClone + Send + Sync {
    /// The arm to pull.
    fn next(&mut self, view: &mut View) -> Result<usize>;

    fn stopping(&self) -> Stopping {
        Stopping::Glr
    }

    fn original_stop(&mut self, _view: &mut View) -> Result<Option<usize>> {
        Ok(None)
    }

    fn constrained_standing(&mut self, _problem: &Problem, _estimator: &Estimator) -> Result<Standing> {
        Ok(Standing::default())
    }

    /// Whether the initial pulls are a basis, and not every arm.
    fn opens_with_basis(&self) -> bool {
        false
    }

    /// Whether the rule can work from a shortlist: it sees answers only through the estimator, and minds
    /// [`Estimator::outsiders`] and [`Estimator::id`].
    fn takes_shortlist(&self) -> bool {
        false
    }

    fn schedule(&self) -> Option<Schedule> {
        None
    }

    /// For traces: the sum of the weights tracked so far.
    fn targets(&self) -> Option<&[f64]> {
        None
    }

    /// For traces: the leader and rival of the last round.
    fn aim(&self) -> Option<(usize, usize)> {
        None
    }
}

dyn_clone::clone_trait_object!(Rule);
