//! The three recommendation rules, and the GLR of the answer that they pick.

use serde::{Deserialize, Serialize};

use super::{Change, Estimator, Variances, Version};
use crate::design::{Accuracy, Oracle};
use crate::engine::sequential::Standing;
use crate::error::Result;
use crate::linalg::Vector;
use crate::linalg::simd::*;
use crate::memory::remembers;
use crate::question::{Goal, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recommend {
    InstantaneousFurthest,
    Greedy,
    Furthest,
}

/// A challenger must beat the leader by this factor: discrete outcomes make many exact ties.
const TIE: f64 = 1.0 + 1e-12;

/// One comparison of a candidate. Its cost bounds the candidate's GLR, and follows a step in O(1).
#[derive(Clone, Copy, Debug, Default)]
struct Witness {
    rival: usize,
    variance: f64,
    version: Version,
}

#[derive(Clone, Debug)]
pub struct Recommender {
    rule: Recommend,
    pub standing: Standing,
    pub greedy: usize,
    leader_variances: Variances,
    challenger_variances: Variances,
    witnesses: Vec<Witness>,
    oracle: Option<Box<Oracle>>,
    scratch: Vector,
}

remembers!(Recommender: oracle);

impl Recommender {
    pub fn new(problem: &Problem, rule: Recommend) -> Self {
        let variances = Variances::new(problem.dimension(), problem.answers.len());
        Self {
            rule,
            standing: Standing::default(),
            greedy: 0,
            scratch: Vector::zeros(problem.dimension()),
            leader_variances: variances.clone(),
            challenger_variances: variances,
            witnesses: vec![Witness::default(); problem.answers.len()],
            oracle: (rule == Recommend::Furthest).then(|| Box::new(Oracle::new(problem))),
        }
    }

    /// Recommends anew, unless `keep` is set and the old leader is still ε-good.
    pub fn update(&mut self, problem: &Problem, estimator: &Estimator, keep: bool) -> Result<()> {
        vectorized!(simd => self.update_in(simd, problem, estimator, keep))
    }

    #[inline(always)]
    pub fn update_in<C: Cpu>(&mut self, cpu: C, problem: &Problem, estimator: &Estimator, keep: bool) -> Result<()> {
        let (goal, means) = (&problem.goal, &estimator.answers().means);
        // Checking the old greedy answer is a branch that nothing waits for, unlike a search for the new one.
        let mut others = splat(cpu, f64::NEG_INFINITY);
        for (block, values) in means.part(cpu).iter().enumerate() {
            let is_other = indexes(cpu, block).simd_ne(self.greedy as i32 as f64) & within(cpu, block, means.len());
            others = others.max(is_other.select(values.load(cpu) * goal.sign(), others));
        }
        let mut runner_up = others.reduce_max();
        if runner_up >= means.at(self.greedy) * goal.sign() {
            self.greedy = goal.greedy(means);
            runner_up = means.at(self.greedy) * goal.sign();
        }
        let best = means.at(self.greedy);
        let undefined = goal.is_undefined_at(best);
        let good = !undefined && goal.is_good(means, self.standing.leader, self.greedy);
        let keep = keep && good;
        let leader = match &mut self.oracle {
            _ if keep => self.standing.leader,
            Some(_) if (0..means.len()).filter(|&answer| goal.is_good(means, answer, self.greedy)).count() == 1 => {
                self.greedy
            }
            Some(oracle) if !undefined => {
                oracle.furthest(problem, means, Accuracy::round(&problem.arms, &problem.answers))?.0
            }
            _ if good && self.rule == Recommend::InstantaneousFurthest => self.standing.leader,
            _ => self.greedy,
        };
        let (rival, evidence) = self.leader_variances.cheapest_in(cpu, estimator, goal, leader);
        self.standing = Standing { leader, rival, evidence: if undefined { 0.0 } else { evidence } };
        let is_contested = leader != self.greedy || goal.margin(runner_up * goal.sign(), best) >= 0.0;
        if is_contested && self.rule == Recommend::InstantaneousFurthest && !keep && !undefined {
            for (block, candidates) in means.part(cpu).iter().enumerate() {
                let others = indexes(cpu, block).simd_ne(leader as i32 as f64) & within(cpu, block, means.len());
                for candidate in
                    marked(block, goal.margins(candidates.load(cpu), splat(cpu, best)).simd_ge(0.0) & others)
                {
                    self.challenge(estimator, goal, candidate);
                }
            }
        }
        Ok(())
    }

    /// Forgets every answer but the leader, because their numbers have changed.
    pub fn restart_from(&mut self, leader: usize) {
        (self.standing.leader, self.greedy) = (leader, leader);
    }

    /// Whether no answer outside the shortlist is the best, ε-good, or a cheaper rival of the leader.
    pub fn holds_for_outsiders(&mut self, goal: &Goal, estimator: &Estimator) -> bool {
        estimator.outsiders(goal, self.standing.leader, &mut self.scratch).is_none_or(|outsiders| {
            let best = estimator.answers().means[self.greedy];
            outsiders.top < goal.sign() * best
                && goal.margin(goal.sign() * outsiders.top, best) < 0.0
                && outsiders.eigenvalue_to_beat(self.standing.evidence) < estimator.least_eigenvalue()
        })
    }

    /// Makes `candidate` the leader if its GLR is higher. Its witness usually rules it out without a scan.
    #[inline(always)]
    fn challenge(&mut self, estimator: &Estimator, goal: &Goal, candidate: usize) {
        let answers = estimator.answers();
        let witness = &mut self.witnesses[candidate];
        let since = estimator.version.since(witness.version);
        if since == Change::Step {
            let change = goal.sign() * answers.moved.at(candidate) - goal.slope() * answers.moved.at(witness.rival);
            witness.variance -= estimator.gain * change * change;
        } else if since == Change::Other {
            witness.rival = if candidate == self.greedy { self.standing.leader } else { self.greedy };
            witness.variance = match goal.is_rival(candidate, witness.rival) {
                true => self.challenger_variances.of_pair(estimator, goal, candidate, witness.rival),
                false => 0.0,
            };
        }
        witness.version = estimator.version;
        let margin = goal.margin(answers.means.at(candidate), answers.means.at(witness.rival)).max(0.0);
        if margin * margin > 2.0 * TIE * witness.variance * self.standing.evidence || witness.variance <= 0.0 {
            self.scan(estimator, goal, candidate);
        }
    }

    #[inline(never)]
    fn scan(&mut self, estimator: &Estimator, goal: &Goal, candidate: usize) {
        let (rival, evidence) = self.challenger_variances.cheapest(estimator, goal, candidate);
        let mut loser = Standing { leader: candidate, rival, evidence };
        if evidence > TIE * self.standing.evidence {
            std::mem::swap(&mut self.standing, &mut loser);
            std::mem::swap(&mut self.leader_variances, &mut self.challenger_variances);
        }
        let variance = self.challenger_variances.values[loser.rival];
        self.witnesses[loser.leader] = Witness { rival: loser.rival, variance, version: estimator.version };
    }
}
