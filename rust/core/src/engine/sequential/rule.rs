//! The contract of a sampling rule.

use dyn_clone::DynClone;

use super::speedups::PreparedStep;
use super::{AnyRule, Estimator, Id, Schedule};
use crate::error::Result;
use crate::evidence::threshold::Threshold;
use crate::linalg::Vector;
use crate::memory::{Memory, remembers};
use crate::model::Tally;
use crate::question::Problem;
use crate::random::Random;

/// A recommendation, with its cheapest rival and the GLR.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Standing<Answer = usize> {
    pub leader: Answer,
    pub rival: Answer,
    pub evidence: f64,
}

remembers!(Standing<Id>: leader, rival, evidence);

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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stopping {
    #[default]
    Glr,
    /// The GLR that [`Rule::judge`] finds under a constraint.
    ConstrainedGlr,
    /// [`Rule::judge`] alone, which is not certified; `exact` if it ignores ε.
    Original { exact: bool },
}

/// What a rule needs of the engine, fixed at the start.
#[derive(Clone, Default)]
pub struct Needs {
    pub stopping: Stopping,
    /// Whether the rule can work from a shortlist: it sees answers only through the estimator, and minds
    /// [`Estimator::outsiders`] and [`Estimator::id`].
    pub takes_shortlist: bool,
    pub schedule: Option<Schedule>,
}

pub enum Choice {
    Pull(usize),
    /// The choice might rest on an answer outside the shortlist. The rule has changed nothing, and is asked again.
    LongerShortlist,
}

pub enum Judgement {
    Stop(Option<usize>),
    Evidence(Standing),
}

/// For traces: the sum of the weights tracked so far, and the leader and rival of the last round.
pub type RuleTrace<'a> = (Option<&'a [f64]>, Option<(Id, Id)>);

/// Its [`Memory`] is what a saved experiment needs to go on without deciding the earlier rounds again.
pub trait Rule: Memory + DynClone + Send + Sync {
    fn next(&mut self, view: &mut View) -> Result<Choice>;

    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// The rule's own test, unless its stopping is [`Stopping::Glr`].
    fn judge(&mut self, _view: &mut View) -> Result<Judgement> {
        Ok(Judgement::Stop(None))
    }

    fn trace(&self) -> RuleTrace<'_> {
        (None, None)
    }

    /// The rule as the engine holds it. Only LεBAI has a form of its own.
    fn boxed(self) -> AnyRule
    where
        Self: Sized + 'static,
    {
        AnyRule::Other(Box::new(self))
    }
}

dyn_clone::clone_trait_object!(Rule);
