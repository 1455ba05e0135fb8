//! The choice of instruction set, and the operations on eight numbers at once.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, f64x8, mask64x8};

pub use super::elementary::*;

pub const LANES: usize = 8;

/// Eight numbers on one cache line.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [f64; LANES]);

impl Block {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f64x8<S>) {
        value.store_array(&mut self.0);
    }
}

#[inline(always)]
pub fn flat(blocks: &[Block]) -> &[f64] {
    bytemuck::cast_slice(blocks)
}

#[inline(always)]
pub fn flat_mut(blocks: &mut [Block]) -> &mut [f64] {
    bytemuck::cast_slice_mut(blocks)
}

/// The best instruction set on offer, unless `LEPSBAI_FAST_SIMD` caps it at `avx2` or `baseline`.
pub static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var("LEPSBAI_FAST_SIMD").as_deref() {
        #[cfg(feature = "scalar")]
        Ok("scalar") => Level::fallback(),
        Ok("baseline") => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
        _ => best,
    }
});

/// Compiles the body once per instruction set and runs the chosen one. Whatever the body calls with
/// `simd` must be `#[inline(always)]`, closures included, or it loses the instruction set.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(*$crate::linalg::simd::LEVEL, token => {
            let $simd = token;
            $crate::linalg::simd::apart(token, #[inline(always)] || $body)
        })
    };
}
pub(crate) use vectorized;

pub fn instruction_set() -> String {
    let level = format!("{:?}", vectorized!(simd => simd.level())).to_lowercase();
    level.split('(').next().unwrap_or_default().to_owned()
}

/// Keeps the baseline's copy of a body out of the caller, whose frame it would swell for every instruction set.
#[inline(always)]
pub fn apart<S: Simd, R>(_: S, body: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn call<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    if const { cfg!(target_arch = "x86_64") && S::f64s::LEN <= 2 } { call(body) } else { body() }
}

/// An instruction set, and what is known of the sizes at compile time.
pub trait Cpu: Copy {
    type Simd: Simd;
    /// 0 for any size. Otherwise this is d, and the arms and the answers each fit in one block.
    const SMALL: usize;

    fn simd(self) -> Self::Simd;
}

impl<S: Simd> Cpu for S {
    type Simd = S;
    const SMALL: usize = 0;

    #[inline(always)]
    fn simd(self) -> S {
        self
    }
}

#[derive(Clone, Copy)]
pub struct Small<S, const D: usize>(pub S);

impl<S: Simd, const D: usize> Cpu for Small<S, D> {
    type Simd = S;
    const SMALL: usize = D;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }
}

/// [`vectorized`], and once more for each small dimension. `$small` is a [`Cpu::SMALL`] that the problem fits.
macro_rules! specialized {
    ($small:expr, $cpu:ident => $body:expr) => {
        match $small {
            2 => vectorized!(simd => { let $cpu = Small::<_, 2>(simd); $body }),
            3 => vectorized!(simd => { let $cpu = Small::<_, 3>(simd); $body }),
            4 => vectorized!(simd => { let $cpu = Small::<_, 4>(simd); $body }),
            _ => vectorized!($cpu => $body),
        }
    };
}
pub(crate) use specialized;

/// A loop to a constant of at most 16. Left to itself, the compiler keeps a long one rolled, and its sums in memory.
macro_rules! unrolled {
    ($index:ident < $end:expr => $body:expr) => {
        unrolled!($index < $end => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $end:expr => $body:expr; $($step:literal)*) => {$(
        if const { $step < $end } {
            let $index = usize::min($step, $end - 1);
            $body
        }
    )*};
}
pub(crate) use unrolled;

/// The instruction set, the blocks per row and the dimension. Constants here unroll the loops.
pub type Size<S> = (S, usize, usize);

/// AVX-512 has registers for 32 blocks; the other instruction sets for 8 or 16.
#[inline(always)]
pub fn has_room<S: Simd>(_: S) -> bool {
    S::f64s::LEN == LANES
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> f64x8<S> {
    f64x8::splat(simd, value)
}

/// The indexes of the entries of a block, as numbers.
#[inline(always)]
pub fn indexes<S: Simd>(simd: S, block: usize) -> f64x8<S> {
    f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]) + (block * LANES) as i32 as f64
}

/// Marks the entries of a block that are not padding in a vector of `len` numbers.
#[inline(always)]
pub fn within<S: Simd>(simd: S, block: usize, len: usize) -> mask64x8<S> {
    indexes(simd, block).simd_lt(len as i32 as f64)
}

/// The indexes of the marked entries of a block.
#[inline(always)]
pub fn marked<S: Simd>(block: usize, mask: mask64x8<S>) -> impl Iterator<Item = usize> {
    let mut bits = mask.to_bitmask();
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(block * LANES + lane)
    })
}

/// Writes [`marked`] to the start of `list`, which needs room for a whole block, and returns their number.
#[inline(always)]
pub fn list_marked<S: Simd>(block: usize, mask: mask64x8<S>, list: &mut [u32]) -> usize {
    let bits = mask.to_bitmask() as u8;
    list[..LANES].copy_from_slice(&SET_BITS[bits as usize].map(|lane| (block * LANES) as u32 + lane));
    bits.count_ones() as usize
}

/// The positions of the set bits of each byte, so that [`list_marked`] has no branch to mispredict.
static SET_BITS: [[u32; LANES]; 256] = {
    let (mut table, mut byte) = ([[0; LANES]; 256], 0);
    while byte < 256 {
        let (mut bit, mut found) = (0, 0);
        while bit < LANES {
            if byte >> bit & 1 == 1 {
                table[byte][found] = bit as u32;
                found += 1;
            }
            bit += 1;
        }
        byte += 1;
    }
    table
};

#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[Block], right: &[Block]) -> f64 {
    let mut sum = splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum = left.load(simd).mul_add(right.load(simd), sum);
    }
    sum.reduce_sum()
}

/// `target += scale * source`.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, target: &mut [Block], scale: f64, source: &[Block]) {
    for (target, source) in target.iter_mut().zip(source) {
        target.store(source.load(simd).mul_add(scale, target.load(simd)));
    }
}

#[inline(always)]
pub fn transpose<S: Simd>(simd: S, rows: [&Block; LANES], out: &mut [Block; LANES]) {
    let mut values = [splat(simd, 0.0); LANES];
    for n in 0..LANES {
        values[n] = rows[n].load(simd);
    }
    for _ in 0..LANES.ilog2() {
        let old = values;
        for n in 0..LANES / 2 {
            (values[2 * n], values[2 * n + 1]) = old[n].interleave(old[n + LANES / 2]);
        }
    }
    for n in 0..LANES {
        out[n].store(values[n]);
    }
}

/// The least of the numbers offered, and the lowest index that has it.
pub struct Least<S: Simd> {
    values: f64x8<S>,
    indexes: f64x8<S>,
}

impl<S: Simd> Least<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { values: splat(simd, f64::INFINITY), indexes: splat(simd, 0.0) }
    }

    /// Offers the entries that `eligible` marks. A NaN is never the least.
    #[inline(always)]
    pub fn offer(&mut self, indexes: f64x8<S>, values: f64x8<S>, eligible: mask64x8<S>) {
        let better = values.simd_lt(self.values) & eligible;
        self.values = better.select(values, self.values);
        self.indexes = better.select(indexes, self.indexes);
    }

    /// (index, value); (0, ∞) when nothing finite was offered.
    #[inline(always)]
    pub fn finish<C: Cpu<Simd = S>>(self, cpu: C) -> (usize, f64) {
        let value = self.values.reduce_min();
        let winners = self.values.simd_eq(value);
        if C::SMALL > 0 {
            return (winners.to_bitmask().trailing_zeros() as usize % LANES, value);
        }
        let index = winners.select(self.indexes, splat(cpu.simd(), f64::INFINITY)).reduce_min();
        // Indexes are far below 2⁵², so this sum holds one in its low bits; a cast would add range checks.
        ((index + 4_503_599_627_370_496.0).to_bits() as u32 as usize, value)
    }
}
