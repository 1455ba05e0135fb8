//! The estimate with its recommendation, kept consistent as the shortlist changes.

use super::recommend::Recommender;
use super::speedups::PreparedStep;
use super::{Choice, Estimator, Id, Rule, View};
use crate::engine::Recommend;
use crate::engine::sequential::Standing;
use crate::error::Result;
use crate::evidence::threshold::Threshold;
use crate::linalg::simd::Cpu;
use crate::model::Tally;
use crate::question::Problem;
use crate::random::Random;

#[derive(Clone, Debug)]
pub struct State {
    pub estimator: Estimator,
    pub recommender: Recommender,
}

/// What a rule uses besides the state.
#[derive(Clone)]
pub struct Workspace {
    pub threshold: Threshold,
    pub random: Random,
    pub prepared: Option<Box<PreparedStep>>,
}

impl State {
    pub fn new(problem: &Problem, recommend: Recommend, shortlisted: bool) -> Self {
        let mut estimator = Estimator::new(problem);
        if shortlisted && recommend != Recommend::Furthest {
            estimator.allow_shortlist(&problem.goal);
        }
        Self { estimator, recommender: Recommender::new(problem, recommend) }
    }

    pub fn standing(&self) -> Standing<Id> {
        let Standing { leader, rival, evidence } = self.recommender.standing;
        Standing { leader: self.estimator.id(leader), rival: self.estimator.id(rival), evidence }
    }

    /// See [`Recommender::update`].
    pub fn recommend(&mut self, problem: &Problem, keep: bool) -> Result<()> {
        match self.estimator.shortlist {
            None => self.recommender.update(problem, &self.estimator, keep),
            Some(_) => self.recommend_from_shortlist(problem, keep),
        }
    }

    #[inline(always)]
    pub fn recommend_in<C: Cpu>(&mut self, cpu: C, problem: &Problem, keep: bool) -> Result<()> {
        match const { C::IS_SMALL } {
            true => self.recommender.update_in(cpu, problem, &self.estimator, keep),
            false => self.recommend(problem, keep),
        }
    }

    fn recommend_from_shortlist(&mut self, problem: &Problem, keep: bool) -> Result<()> {
        let old_leader = self.standing().leader;
        if self.estimator.shortlist.as_ref().is_some_and(|list| list.is_stale(self.estimator.total)) {
            self.redraw(old_leader);
        }
        loop {
            self.recommender.update(problem, &self.estimator, keep)?;
            if self.recommender.holds_for_outsiders(&problem.goal, &self.estimator) {
                return Ok(());
            }
            self.redraw(old_leader);
        }
    }

    fn redraw(&mut self, leader: Id) {
        let slot = self.estimator.redraw(leader);
        self.recommender.restart_from(slot);
    }

    /// `observed` is what was really measured, if the estimator also counts pulls that are out.
    #[inline(always)]
    pub fn view<'a>(
        &'a self,
        problem: &'a Problem,
        observed: Option<&'a [Tally]>,
        workspace: &'a mut Workspace,
    ) -> View<'a> {
        View {
            problem,
            estimator: &self.estimator,
            standing: &self.recommender.standing,
            greedy: self.recommender.greedy,
            observed: observed.unwrap_or(&self.estimator.tallies),
            threshold: &mut workspace.threshold,
            random: &mut workspace.random,
            prepared: workspace.prepared.as_deref_mut(),
        }
    }

    /// The rule's next pull.
    #[inline(always)]
    pub fn decide(
        &mut self,
        problem: &Problem,
        rule: &mut dyn Rule,
        observed: Option<&[Tally]>,
        workspace: &mut Workspace,
    ) -> Result<usize> {
        loop {
            if let Choice::Pull(arm) = rule.next(&mut self.view(problem, observed, workspace))? {
                return Ok(arm);
            }
            self.redraw(self.standing().leader);
            self.recommend(problem, true)?;
        }
    }
}
