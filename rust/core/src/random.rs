//! Random streams: one per run and purpose, so results do not depend on threads or chunks.

use rand::SeedableRng;

pub type Random = rand::rngs::Xoshiro256PlusPlus;

#[derive(Clone, Copy)]
pub enum Stream {
    Environment,
    Algorithm,
    ModelCheck,
    Order,
}

/// The SplitMix64 output function of Steele, Lea and Flood: a bijection that scatters neighbours.
fn scatter(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The seed of run `index` of a study.
pub fn run_seed(study_seed: u64, index: u64) -> u64 {
    scatter(scatter(study_seed ^ 0x9e37_79b9_7f4a_7c15).wrapping_add(index))
}

/// A fixed number in [½, 1) that is unrelated to those of other indexes.
pub fn generic_weight(index: usize) -> f64 {
    0.5 + run_seed(0, index as u64) as f64 / 2.0_f64.powi(65)
}

/// A number in [0, 1) that looks random, and is fixed by a seed and an index.
pub fn phase(seed: u64, index: usize) -> f64 {
    (run_seed(seed, index as u64) >> 11) as f64 / 2.0_f64.powi(53)
}

pub fn stream(seed: u64, purpose: Stream) -> Random {
    Random::seed_from_u64(run_seed(seed, purpose as u64))
}
