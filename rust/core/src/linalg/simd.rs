//! The operations on a block of numbers at once.

use std::ops::Mul;

use bytemuck::{Pod, Zeroable};
use fearless_simd::SimdFloatElement;
pub use fearless_simd::prelude::*;
pub use fearless_simd::{f32x4, f32x8, f32x16, f64x2, f64x4, f64x8};

pub use super::cpu::*;
pub use super::elementary::*;

pub const LANES: usize = 8;

/// Eight numbers on one cache line.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [f64; LANES]);

impl Block {
    #[inline(always)]
    pub fn load<C: Cpu>(&self, cpu: C) -> C::Lanes {
        C::Lanes::read(cpu.simd(), &self.0, 0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: impl Lanes<S>) {
        value.write(&mut self.0, 0);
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

/// A precision that sums can be taken in.
pub trait Precision: Pod + SimdFloatElement + Mul<Output = Self> {
    const HALF: Self;

    fn of(value: f64) -> Self;
}

impl Precision for f64 {
    const HALF: Self = 0.5;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

impl Precision for f32 {
    const HALF: Self = 0.5;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as Self
    }
}

/// A vector of the processor's, as a stretch of a row of numbers.
pub trait Stretch<S: Simd>: SimdFloat<S> {
    /// −0, which the compiler knows that adding does not change.
    #[inline(always)]
    fn nothing(simd: S) -> Self {
        -Self::splat(simd, 0_u8.into())
    }

    /// Stretch number `at`.
    #[inline(always)]
    fn read(simd: S, row: &[Self::Element], at: usize) -> Self {
        Self::from_slice(simd, &row[at * Self::LEN..][..Self::LEN])
    }

    #[inline(always)]
    fn write(self, row: &mut [Self::Element], at: usize) {
        self.store_slice(&mut row[at * Self::LEN..][..Self::LEN]);
    }
}

impl<S: Simd, V: SimdFloat<S>> Stretch<S> for V {}

/// Four or eight numbers.
pub trait Lanes<S: Simd>: Stretch<S, Element = f64> {
    /// Four numbers with the same sum.
    fn folded(self) -> f64x4<S>;
}

impl<S: Simd> Lanes<S> for f64x4<S> {
    #[inline(always)]
    fn folded(self) -> Self {
        self
    }
}

impl<S: Simd> Lanes<S> for f64x8<S> {
    #[inline(always)]
    fn folded(self) -> f64x4<S> {
        self.split().0 + self.split().1
    }
}

/// A yes or a no for each entry of a block.
pub type Mask<C> = <<C as Cpu>::Lanes as SimdBase<<C as Cpu>::Simd>>::Mask;

#[inline(always)]
pub fn splat<C: Cpu>(cpu: C, value: f64) -> C::Lanes {
    C::Lanes::splat(cpu.simd(), value)
}

/// a·b + c, in one step where the processor has it.
#[inline(always)]
pub fn fused<S: Simd>(_: S, a: f64, b: f64, c: f64) -> f64 {
    if S::IS_FALLBACK { a * b + c } else { a.mul_add(b, c) }
}

/// The indexes of the entries of a block, as numbers.
#[inline(always)]
pub fn indexes<C: Cpu>(cpu: C, block: usize) -> C::Lanes {
    Block([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).load(cpu) + (block * LANES) as i32 as f64
}

/// Marks the entries of a block that are not padding in a vector of `len` numbers.
#[inline(always)]
pub fn within<C: Cpu>(cpu: C, block: usize, len: usize) -> Mask<C> {
    indexes(cpu, block).simd_lt(len as i32 as f64)
}

/// The indexes of the marked entries of a block.
#[inline(always)]
pub fn marked<S: Simd>(block: usize, mask: impl SimdMask<S>) -> impl Iterator<Item = usize> {
    let mut bits = mask.to_bitmask();
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(block * LANES + lane)
    })
}

/// Writes [`marked`] to the start of `list`, which needs room for a whole block, and returns their number.
#[inline(always)]
pub fn list_marked<S: Simd>(block: usize, mask: impl SimdMask<S>, list: &mut [u32]) -> usize {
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
pub fn dot<C: Cpu>(cpu: C, left: &[Block], right: &[Block]) -> f64 {
    let mut sum = splat(cpu, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum = left.load(cpu).mul_add(right.load(cpu), sum);
    }
    sum.reduce_sum()
}

/// `target += scale * source`.
#[inline(always)]
pub fn add_scaled<C: Cpu>(cpu: C, target: &mut [Block], scale: f64, source: &[Block]) {
    for (target, source) in target.iter_mut().zip(source) {
        target.store(source.load(cpu).mul_add(scale, target.load(cpu)));
    }
}

/// The sum of each of four vectors.
#[inline(always)]
pub fn totals<S: Simd>(vectors: [impl Lanes<S>; 4]) -> f64x4<S> {
    let mut halves = [vectors[0].folded().split().0; 4];
    unrolled!(i < 4 => halves[i] = vectors[i].folded().split().0 + vectors[i].folded().split().1);
    let [a, b, c, d] = halves;
    (a.zip_low(b) + a.zip_high(b)).combine(c.zip_low(d) + c.zip_high(d))
}

#[inline(always)]
pub fn transpose<S: Simd>(simd: S, rows: [&Block; LANES], out: &mut [Block; LANES]) {
    unrolled!(column < LANES / 2 => for half in 0..2 {
        let mut pairs = [f64x2::splat(simd, 0.0); QUAD];
        unrolled!(n < QUAD => pairs[n] = f64x2::read(simd, &rows[half * QUAD + n].0, column));
        let [a, b, c, d] = pairs;
        a.zip_low(b).combine(c.zip_low(d)).write(&mut out[2 * column].0, half);
        a.zip_high(b).combine(c.zip_high(d)).write(&mut out[2 * column + 1].0, half);
    });
}

/// The least of the numbers offered, and the lowest index that has it.
pub struct Least<C: Cpu> {
    values: C::Lanes,
    indexes: C::Lanes,
}

impl<C: Cpu> Least<C> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        Self { values: splat(cpu, f64::INFINITY), indexes: splat(cpu, 0.0) }
    }

    /// Offers the entries that `eligible` marks. A NaN is never the least.
    #[inline(always)]
    pub fn offer(&mut self, indexes: C::Lanes, values: C::Lanes, eligible: Mask<C>) {
        let better = values.simd_lt(self.values) & eligible;
        self.values = better.select(values, self.values);
        self.indexes = better.select(indexes, self.indexes);
    }

    /// (index, value); (0, ∞) when nothing finite was offered.
    #[inline(always)]
    pub fn finish(self, cpu: C) -> (usize, f64) {
        let value = self.values.reduce_min();
        let winners = self.values.simd_eq(value);
        if C::IS_SMALL {
            return (winners.to_bitmask().trailing_zeros() as usize % LANES, value);
        }
        let index = winners.select(self.indexes, splat(cpu, f64::INFINITY)).reduce_min();
        // Indexes are far below 2⁵², so this sum holds one in its low bits; a cast would add range checks.
        ((index + 4_503_599_627_370_496.0).to_bits() as u32 as usize, value)
    }
}
