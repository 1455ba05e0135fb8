//! A new engine that takes over from an old one, given only its tallies and its memory.

use super::{Id, Sequential, Standing};
use crate::memory::{Memory, Tape};
use crate::model::{Sample, Tally};

/// A memory is due once the rule's pulls have grown by an eighth, and by enough to pay for a new engine. That solves
/// afresh, which takes about as long as d cheap rounds, and it does so for all answers, whatever their shortlist.
const LEAST_PULLS: u64 = 64;
const LEAST_PULLS_PER_DIMENSION: u64 = 3;
const LEAST_PULLS_WITH_SHORTLIST: u64 = 1024;
/// A memory with more words than this, and this many for each arm, is not worth its room in a file.
const MOST_WORDS: (usize, usize) = (1 << 20, 4);

/// The pulls that the rule has planned for a live experiment: in all, and when its memory was last due.
#[derive(Clone, Copy, Default)]
pub(super) struct Planned {
    pub pulls: u64,
    remembered: u64,
}

impl Sequential {
    /// All that a new engine needs to go on, now and then.
    pub fn memory_if_due(&mut self) -> Option<Vec<u64>> {
        let Planned { pulls, remembered } = self.planned;
        let least = if self.state.estimator.shortlist.is_some() { LEAST_PULLS_WITH_SHORTLIST } else { LEAST_PULLS };
        let least = least.max(LEAST_PULLS_PER_DIMENSION * self.problem.dimension() as u64);
        if pulls < remembered + least.max(remembered / 8) || self.verdict.is_some() {
            return None;
        }
        let mut words = Vec::new();
        self.exchange(&mut Tape::Writing(&mut words));
        (words.len() <= MOST_WORDS.0 + MOST_WORDS.1 * self.initial.len()).then_some(words)
    }

    /// For a new engine.
    pub fn resume(&mut self, tallies: &[Tally], memory: &[u64]) {
        Sample::all(tallies).iter().for_each(|sample| self.state.estimator.count(sample));
        self.state.estimator.refresh(&self.problem);
        self.ready = true;
        let (standing, greedy) = self.exchange(&mut Tape::Reading(memory));
        // It has drawn no shortlist yet, so each answer is its own slot.
        let Standing { leader: Id(leader), rival: Id(rival), evidence } = standing;
        self.state.recommender.standing = Standing { leader, rival, evidence };
        self.state.recommender.greedy = greedy.0;
    }

    /// Returns the standing and the greedy answer, which are exchanged apart from their slots.
    fn exchange(&mut self, tape: &mut Tape) -> (Standing<Id>, Id) {
        let mut answers = (self.state.standing(), self.state.estimator.id(self.state.recommender.greedy));
        answers.exchange(tape);
        self.planned.pulls.exchange(tape);
        self.planned.remembered = self.planned.pulls;
        self.state.recommender.exchange(tape);
        self.workspace.random.exchange(tape);
        self.schedule.exchange(tape);
        self.rule.exchange(tape);
        answers
    }
}
