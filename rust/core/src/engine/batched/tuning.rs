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
    /// With a σ for each arm, a batch is at least this share of the samples so far, unless it needs fewer.
    studentised_growth = 0.25,
    /// A blind batch of this many samples per dimension gets half of `blind_share`.
    blind_size = 300.0,
    blind_share = 0.8,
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
}
