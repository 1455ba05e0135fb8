//! The test for few batches. Evidence that a rival is not the best at all serves every answer, so it returns to that
//! rival's reserve and is staked again. It holds only for the question "which is best".

use std::sync::Arc;

use super::{Direction, OpenClaim, Record};
use crate::error::Result;
use crate::evidence::inversion::{Pick, least_eps};
use crate::interrupt;
use crate::question::{Claim, Pair, Problem, Slack};

/// One batch, with what was fixed before its values were seen.
#[derive(Debug)]
pub struct Round {
    pub record: Arc<Record>,
    /// The answers that there were. The tables have a row for each z and a column for each x.
    pub answers: usize,
    /// b(z,x)/R(x). A column sums to at most 1.
    pub shares: Vec<f64>,
    /// λ.
    pub slopes: Vec<f64>,
    pub is_last: bool,
}

#[derive(Clone)]
pub struct Rounds {
    problem: Arc<Problem>,
    /// The part of δ that this test has.
    risk: f64,
    rounds: Vec<Arc<Round>>,
    /// The rounds before which every reserve got a further `risk`.
    refills: Vec<usize>,
    /// R(x) before and after each round, and now.
    trail: Vec<[Vec<f64>; 2]>,
    pub reserves: Vec<f64>,
    /// P(z,x).
    private: Vec<f64>,
    is_settled: Vec<bool>,
}

impl Round {
    /// What the private wealth becomes, and what goes back to the reserve. `None` if the batch says nothing of the pair.
    fn play(
        &self,
        problem: &Problem,
        pair: Pair,
        [private, stake]: [f64; 2],
        offset: f64,
        direction: &mut Direction,
    ) -> Option<[f64; 2]> {
        let (goal, slope) = (&problem.goal, self.slopes[pair.answer * self.answers + pair.rival]);
        direction.set(problem, goal.margin_of(pair).terms);
        let mut contrast = self.record.contrast(direction)?;
        let whole = contrast.payoff(private + stake, slope, self.is_last, offset);
        if self.is_last || stake == 0.0 {
            return Some([whole, 0.0]);
        }
        if goal.is_multiplicative() {
            direction.set(problem, goal.margin_of(Pair { slack: Slack::None, ..pair }).terms);
            let Some(plain) = self.record.contrast(direction) else { return Some([whole, 0.0]) };
            contrast = plain;
        }
        let shared = contrast.payoff(stake, slope, false, 0.0).min(whole);
        Some([whole - shared, shared])
    }
}

impl Rounds {
    pub fn new(problem: &Arc<Problem>, risk: f64) -> Self {
        let answers = problem.answers.len();
        let is_void = |at: usize| !problem.goal.is_rival(at / answers, at % answers);
        Self {
            problem: Arc::clone(problem),
            risk,
            rounds: Vec::new(),
            refills: Vec::new(),
            trail: Vec::new(),
            reserves: vec![risk; answers],
            private: vec![0.0; answers * answers],
            is_settled: (0..answers * answers).map(is_void).collect(),
        }
    }

    /// The same bets on a later problem. An answer that has been retired earns nothing, since it may have been the best.
    pub fn moved_to(&self, problem: &Arc<Problem>, has_new_capital: bool) -> Result<Self> {
        let mut moved = Self { refills: self.refills.clone(), ..Self::new(problem, self.risk) };
        moved.refills.extend(has_new_capital.then_some(self.rounds.len()));
        moved.refill();
        self.rounds.iter().try_for_each(|round| moved.add(Arc::clone(round)))?;
        Ok(moved)
    }

    fn refill(&mut self) {
        let capital = self.risk * self.refills.iter().filter(|&&before| before == self.rounds.len()).count() as f64;
        self.reserves.iter_mut().for_each(|reserve| *reserve += capital);
    }

    pub fn len(&self) -> usize {
        self.rounds.len()
    }

    fn place(&self, pair: Pair) -> usize {
        pair.answer * self.reserves.len() + pair.rival
    }

    pub fn private(&self, pair: Pair) -> f64 {
        self.private[self.place(pair)]
    }

    pub fn open_pairs(&self, answer: usize) -> impl Iterator<Item = Pair> {
        self.problem
            .contenders()
            .map(move |rival| Pair::new(answer, rival))
            .filter(|&pair| !self.is_settled[self.place(pair)])
    }

    pub fn open(&self, answer: usize) -> OpenClaim {
        let e_value = |pair: Pair| (pair, (self.private(pair) + self.reserves[pair.rival]) / self.problem.delta);
        OpenClaim::of(Claim(vec![answer]), self.open_pairs(answer).map(e_value))
    }

    pub fn add(&mut self, round: Arc<Round>) -> Result<()> {
        let (problem, before, mut direction) = (&*self.problem, self.reserves.clone(), Direction::default());
        let contenders = || problem.contenders().take_while(|&answer| answer < round.answers);
        for rival in contenders().filter(|&rival| before[rival] < 1.0) {
            interrupt::spend(self.work())?;
            let share = |answer: usize| round.shares[answer * round.answers + rival];
            debug_assert!((0..round.answers).map(share).sum::<f64>() <= 1.0 + 1e-9, "the stakes pass a reserve");
            for pair in contenders()
                .filter(|&answer| problem.goal.is_rival(answer, rival))
                .map(|answer| Pair::new(answer, rival))
            {
                let (place, stake) = (self.place(pair), share(pair.answer) * before[rival]);
                if let Some([private, shared]) =
                    round.play(problem, pair, [self.private[place], stake], problem.goal.offset(), &mut direction)
                {
                    self.private[place] = private;
                    self.reserves[rival] = (self.reserves[rival] + (shared - stake)).max(0.0);
                }
            }
        }
        let answers = self.reserves.len();
        for (place, is_settled) in self.is_settled.iter_mut().enumerate() {
            *is_settled |= self.private[place] + self.reserves[place % answers] >= 1.0
                && (place / answers).max(place % answers) < round.answers;
        }
        self.trail.push([before, self.reserves.clone()]);
        self.rounds.push(round);
        self.refill();
        Ok(())
    }

    /// P(z,x) had the additive ε given this `offset`; `None` if the pair would be settled. The reserves do not depend
    /// on ε, and a private wealth rises with it.
    fn private_at(&self, pair: Pair, offset: f64, direction: &mut Direction) -> Option<f64> {
        let mut played = self.rounds.iter().zip(&self.trail).filter(|it| pair.answer.max(pair.rival) < it.0.answers);
        played.try_fold(0.0, |private, (round, [before, after])| {
            let stake = round.shares[pair.answer * round.answers + pair.rival] * before[pair.rival];
            let private =
                round.play(&self.problem, pair, [private, stake], offset, direction).map_or(private, |it| it[0]);
            if private + after[pair.rival] >= 1.0 { None } else { Some(private) }
        })
    }

    /// The test on the same problem with a larger additive ε, as far as plans for `leader` look: its comparisons, those
    /// of its open rivals, and so on. The others stay as they are. It takes no further batch.
    pub fn eased(&self, problem: &Arc<Problem>, leader: usize) -> Result<Self> {
        let (mut eased, mut direction) = (Self { problem: Arc::clone(problem), ..self.clone() }, Direction::default());
        let (mut waiting, mut is_reached) = (vec![leader], vec![false; self.reserves.len()]);
        is_reached[leader] = true;
        while let Some(answer) = waiting.pop() {
            interrupt::spend(self.rounds.len() * self.work())?;
            for pair in self.open_pairs(answer) {
                let Some(private) = self.private_at(pair, problem.goal.offset(), &mut direction) else {
                    eased.is_settled[self.place(pair)] = true;
                    continue;
                };
                eased.private[self.place(pair)] = private;
                waiting.extend((!std::mem::replace(&mut is_reached[pair.rival], true)).then_some(pair.rival));
            }
        }
        Ok(eased)
    }

    /// Of one answer's comparisons in one round.
    fn work(&self) -> usize {
        self.reserves.len() * (self.problem.dimension().pow(2).min(self.problem.arms.work()) + 300)
    }

    /// For an additive ε.
    pub fn certified_eps(&self, pick: &Pick) -> Result<f64> {
        let (problem, mut direction) = (&*self.problem, Direction::default());
        pick.hardest_eps(problem, |pair, floor| {
            least_eps(&problem.goal, (floor, pick.ceiling), problem.unit, |goal| {
                interrupt::spend(self.rounds.len() * problem.arms.work())?;
                Ok(self.private_at(pair, goal.offset(), &mut direction).is_none())
            })
        })
    }
}
