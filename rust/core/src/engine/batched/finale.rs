//! A last batch that is sure to end in a certificate.
//!
//! Each contender z gets a head start h(z). Whichever has the highest estimate plus head start then has
//! U ≥ (ε + h(x) − h(z))/s against every open rival x, so it is enough that each rival's reserve pays for those scores.

use crate::design::PairDesign;
use crate::error::Result;
use crate::evidence::betting::{Rounds, critical_score, upper_tail};
use crate::interrupt;
use crate::linalg::Vector;
use crate::question::{Pair, Problem};

/// The rest of a reserve is for data that come after all.
const SPENT_SHARE: f64 = 0.99;
/// Near twins have huge scores, for which Q underflows or promises more than a bet can win. So each comparison gets at
/// least this share, which the rest of a reserve covers for up to 10,000 answers.
const LEAST_SHARE: f64 = 1e-6;
const SHAPING_PASSES: usize = 20;
const BALANCING_PASSES: usize = 24;

pub struct Finale<'a> {
    rounds: &'a Rounds,
    /// The open comparisons of the contenders, with those against one rival together.
    pairs: Vec<Pair>,
    contenders: Vec<usize>,
    /// Whether Q is the normal tail, and not the bound exp(−u²/2).
    is_gaussian: bool,
    /// h, and t: the value of ε + h(x) at which the reserve of x just pays.
    starts: Vec<f64>,
    tolls: Vec<f64>,
    /// One for each pair.
    accounts: Vec<Account>,
}

/// What a toll is worked out from. The test's own table has a rival's pairs far apart, and each would miss the cache.
#[derive(Clone, Copy)]
struct Account {
    answer: usize,
    /// P(z,x).
    private: f64,
    /// The scores at which it takes all of its rival's reserve, an even share of it, and none.
    edges: [f64; 3],
}

impl<'a> Finale<'a> {
    /// The contenders are the leader, its open rivals, theirs, and so on. `measures` is asked of each of their open
    /// comparisons in turn, and those that it refuses are left out.
    pub fn new(problem: &Problem, rounds: &'a Rounds, leader: usize, mut measures: impl FnMut(Pair) -> bool) -> Self {
        let (mut contenders, mut pairs, mut is_in) = (vec![leader], Vec::new(), vec![false; problem.answers.len()]);
        is_in[leader] = true;
        for at in 0.. {
            let Some(&answer) = contenders.get(at) else { break };
            for pair in rounds.open_pairs(answer) {
                contenders.extend((!std::mem::replace(&mut is_in[pair.rival], true)).then_some(pair.rival));
                pairs.push(pair);
            }
        }
        pairs.sort_by_key(|pair| pair.rival);
        pairs.retain(|&pair| measures(pair));
        let zeros = vec![0.0; is_in.len()];
        let finale = Self {
            rounds,
            pairs,
            contenders,
            is_gaussian: problem.noise.range().is_none(),
            starts: zeros.clone(),
            tolls: zeros,
            accounts: Vec::new(),
        };
        Self { accounts: finale.open_accounts(), ..finale }
    }

    pub fn pairs(&self) -> &[Pair] {
        &self.pairs
    }

    pub fn contenders(&self) -> usize {
        self.contenders.len()
    }

    /// Q(u), and its slope.
    fn tail(&self, score: f64) -> (f64, f64) {
        let height = (-score * score / 2.0).exp();
        match self.is_gaussian {
            true => (upper_tail(score), height / std::f64::consts::TAU.sqrt()),
            false if score > 0.0 => (height, score * height),
            false => (1.0, 0.0),
        }
    }

    fn score(&self, pair: Pair, error: f64) -> f64 {
        (self.tolls[pair.rival] - self.starts[pair.answer]) / error
    }

    fn reserve(&self, rival: usize) -> f64 {
        (SPENT_SHARE * self.rounds.reserves[rival]).max(1e-280)
    }

    fn open_accounts(&self) -> Vec<Account> {
        let account = |pair: Pair, even: f64| {
            let private = self.rounds.private(pair);
            let edge = |share: f64| {
                let chance = (private + share * self.reserve(pair.rival)).min(1.0 - 1e-9);
                if self.is_gaussian { critical_score(chance) } else { (-2.0 * chance.ln()).sqrt() }
            };
            Account { answer: pair.answer, private, edges: [1.0, even, 0.0].map(edge) }
        };
        let groups = self.pairs.chunk_by(|left, right| left.rival == right.rival);
        groups.flat_map(|pairs| pairs.iter().map(|&pair| account(pair, 1.0 / pairs.len() as f64))).collect()
    }

    /// Finds each toll, by Newton's method on the logarithm of the bill, kept inside a bracket. It ends on the safe side.
    fn set_tolls(&mut self, errors: &[f64]) -> Result<()> {
        interrupt::spend(200 * errors.len())?;
        let (mut tolls, mut first) = (self.tolls.clone(), 0);
        let widest = errors.iter().copied().fold(0.0, f64::max).min(1e100);
        // An answer that is nobody's rival may fall back freely.
        self.contenders.iter().for_each(|&answer| tolls[answer] = self.starts[answer] - widest);
        while let Some(&Pair { rival, .. }) = self.pairs.get(first) {
            let end = self.pairs.partition_point(|pair| pair.rival <= rival);
            let (reserve, accounts, errors) = (self.reserve(rival), &self.accounts[first..end], &errors[first..end]);
            // The toll at which some one comparison takes all of the reserve, or an even share of it.
            let [mut low, mut high] = [0, 1].map(|edge| {
                let toll = |(it, error): (&Account, &f64)| self.starts[it.answer] + error * it.edges[edge];
                accounts.iter().zip(errors).map(toll).fold(f64::MIN, f64::max)
            });
            let (mut toll, tolerance) =
                (self.tolls[rival].max(low).min(high), 1e-4 * errors.iter().copied().fold(f64::MAX, f64::min));
            for _ in 0..40 {
                let (mut bill, mut slope) = (0.0, 0.0);
                for (&Account { answer, private, edges: [.., free] }, error) in accounts.iter().zip(errors) {
                    let score = (toll - self.starts[answer]) / error;
                    let (tail, density) = if score > free + 1e-6 { (0.0, 0.0) } else { self.tail(score) };
                    if tail > private {
                        (bill, slope) = (bill + tail - private, slope + density / error);
                    }
                }
                *(if bill <= reserve { &mut high } else { &mut low }) = toll;
                let step = (bill / reserve).ln() * bill / slope;
                if high - low <= tolerance || (bill <= reserve && step > -2.0 * tolerance) {
                    break;
                }
                toll = Some(toll + step + tolerance)
                    .filter(|next| (low..high).contains(next))
                    .unwrap_or((low + high) / 2.0);
            }
            (tolls[rival], first) = (high, end);
        }
        self.tolls = tolls;
        Ok(())
    }

    /// h ← (h + t)/2, about the first contender's.
    fn move_starts(&mut self) {
        let shift = (self.starts[self.contenders[0]] + self.tolls[self.contenders[0]]) / 2.0;
        for &answer in &self.contenders {
            let start = (self.starts[answer] + self.tolls[answer]) / 2.0 - shift;
            (self.tolls[answer], self.starts[answer]) = (self.tolls[answer] + (start - self.starts[answer]), start);
        }
    }

    fn reach(&self) -> f64 {
        self.pairs.iter().map(|pair| self.tolls[pair.rival] - self.starts[pair.rival]).fold(0.0, f64::max)
    }

    /// Sets the head starts for a batch with these standard errors. Returns the ε that it is sure to certify.
    pub fn balance(&mut self, errors: &[f64]) -> Result<f64> {
        self.starts.fill(0.0);
        self.tolls.fill(0.0);
        self.set_tolls(errors)?;
        for _ in 0..BALANCING_PASSES {
            let before = self.reach();
            self.move_starts();
            self.set_tolls(errors)?;
            if (self.reach() - before).abs() < 2e-4 * before {
                break;
            }
        }
        Ok(self.reach())
    }

    /// b(z,x) for each pair, after [`Self::balance`].
    pub fn stakes(&self, errors: &[f64]) -> impl Iterator<Item = (Pair, f64)> {
        self.pairs.iter().zip(errors).map(|(&pair, &error)| {
            let needed = self.tail(self.score(pair, error)).0 - self.rounds.private(pair);
            (pair, needed.max(LEAST_SHARE * self.rounds.reserves[pair.rival]))
        })
    }

    /// The weights that make the ε least. A pair's price is how much its variance raises the tolls that matter.
    pub fn shape(&mut self, design: &mut PairDesign) -> Result<()> {
        let (mut prices, mut importance) = (vec![0.0; self.pairs.len()], Vector::zeros(self.starts.len()));
        self.contenders.iter().for_each(|&answer| importance[answer] = 1.0);
        for _ in 0..SHAPING_PASSES {
            let errors: Vec<f64> = design.variances.iter().map(|variance| variance.sqrt()).collect();
            self.set_tolls(&errors)?;
            let mut sums = vec![1e-300; self.starts.len()];
            let pull = |((&pair, account), &error): ((&Pair, &Account), &f64)| {
                let (tail, density) = self.tail(self.score(pair, error));
                let pull = density / error * (tail / account.private.max(1e-300)).min(1.0).powi(4);
                sums[pair.rival] += pull;
                pull
            };
            let pulls: Vec<f64> = self.pairs.iter().zip(&self.accounts).zip(&errors).map(pull).collect();
            for _ in 0..3 {
                let mut next = importance.clone();
                self.pairs
                    .iter()
                    .zip(&pulls)
                    .for_each(|(pair, pull)| next[pair.answer] += importance[pair.rival] * pull / sums[pair.rival]);
                next.normalise();
                importance = next;
            }
            for (at, &pair) in self.pairs.iter().enumerate() {
                let price = importance[pair.rival] * pulls[at] / sums[pair.rival]
                    * self.score(pair, errors[at]).max(0.3)
                    / errors[at];
                prices[at] = (prices[at] + price) / 2.0;
            }
            self.move_starts();
            design.improve(&prices)?;
        }
        Ok(())
    }
}
