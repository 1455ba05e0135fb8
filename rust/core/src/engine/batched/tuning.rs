//! The constants that affect Batched's samples and never its guarantee. benches/tune.py searches over them.

use serde::Deserialize;

macro_rules! tuning {
    ($($(#[$doc:meta])* $name:ident = $value:literal,)*) => {
        #[derive(Clone, Copy, Debug, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Tuning { $($(#[$doc])* pub $name: f64,)* }

        impl Default for Tuning {
            fn default() -> Self {
                Self { $($name: $value,)* }
            }
        }
    };
}

tuning! {
    /// A batch takes this share of the samples that seem to be needed.
    share_of_need = 0.3,
    /// It takes at most this share of the samples so far.
    most_growth = 0.5,
    /// The standard errors added to a margin, so that a batch is not sized for an unlucky estimate.
    hope = 2.0,
    /// The nats that an e-value loses, from here on, by not knowing the margin.
    regret = 0.3,
    /// The capital that is shared equally before the first batch.
    first_share = 0.05,
    /// The same for the other questions, whose stakes are harder to aim.
    first_share_of_sets = 0.3,
    /// Half the capital is staked by the time the best GLR reaches this. Waiting would lose that many nats.
    halfway_glr = 0.5,
    /// Under a guide, rivals that are behind by this many standard errors wait while any is not.
    doubt = 1.0,
    /// The scout plans at most this share of a budget, since it cannot tell apart arms that the formula gets wrong.
    scout_share = 0.5,
    /// Under a guide, a budget of fewer values than this for each arm certifies little, so it goes to the pick.
    thin_count = 12.0,
    /// With a σ for each arm, a batch is at least this share of the samples so far, unless it needs fewer.
    studentised_growth = 0.25,
    /// With a σ for each arm, the fewest values of an arm in a batch; and the same if the budget falls short.
    studentised_count = 4.0,
    short_count = 6.0,
    /// A blind batch of this many samples per dimension gets half of `blind_share`.
    blind_size = 300.0,
    blind_share = 0.8,
    /// A first fixed design of this many samples per dimension gets half of `last_share`.
    table_size = 10.0,
    /// Bets thin out above this many standard errors of the closest comparison, or this many times ε if that is more.
    knee_errors = 1.8,
    knee_floors = 1.5,
    /// How fast an answer's stake falls with its squared gap, in standard errors, and the least of that.
    sharpness = 1.5,
    wary_sharpness = 0.3,
    /// The share of a stake that all answers get when everything hangs on one batch.
    wary_share = 0.2,
    /// A gap of this share of ε costs an answer no stake.
    free_gap = 0.75,
    /// The logarithm of an answer's stake rises by this much of its GLR.
    lead_bonus = 0.5,
    /// Under a budget that falls short: the bets favour margins between these shares of the one within reach.
    reach_floor = 0.6,
    reach_knee = 1.3,
    /// The share of the lacking margin that is added to ε, to aim at.
    aim = 0.75,
    /// The standard errors taken off a margin while most of the budget is left.
    reach_doubt = 0.7,
    /// The share of the capital that a blind batch gets if it is the whole budget; a smaller one gets its root's share.
    horizon_share = 0.9,
    /// The share of the capital that is spent by the last batch, and of the wealth that goes all or nothing there.
    last_share = 0.93,
    dash = 0.85,
    /// With few batches: the share of a reserve that a batch stakes, and the steepest slope λ.
    leg_share = 0.7,
    steepest = 3.0,
    /// If the budget falls short too: the share that a batch stakes, and the steepest slope.
    short_share = 0.85,
    short_steepest = 2.3,
    /// The standard errors added to a margin, and to the score that is aimed at.
    leg_hope = 2.0,
    leg_surplus = 3.0,
    /// How the size of the first batch follows that of a lone one; and a later one's, what seems needed and what is done.
    first_leg = 4.0,
    leg_size = 2.3,
    leg_growth = 6.0,
}
