//! A vector padded to whole blocks.

use std::ops::{Deref, DerefMut};

use super::simd::*;
use crate::memory::{Memory, Tape};

/// Reads as a slice of its numbers. The padding is zero unless its owner says otherwise.
#[derive(Clone, Debug, Default)]
pub struct Vector {
    pub blocks: Vec<Block>,
    len: usize,
}

impl Memory for Vector {
    fn exchange(&mut self, tape: &mut Tape) {
        let mut len = self.len;
        len.exchange(tape);
        self.resize(len);
        flat_mut(&mut self.blocks).iter_mut().for_each(|value| value.exchange(tape));
    }
}

impl Vector {
    pub fn zeros(len: usize) -> Self {
        Self { blocks: vec![Block::default(); len.div_ceil(LANES)], len }
    }

    pub fn filled(len: usize, value: f64) -> Self {
        Self::from_fn(len, |_| value)
    }

    /// Equal weights that sum to 1.
    pub fn uniform(len: usize) -> Self {
        Self::filled(len, 1.0 / len as f64)
    }

    pub fn from_fn(len: usize, mut entry: impl FnMut(usize) -> f64) -> Self {
        let mut vector = Self::zeros(len);
        vector.iter_mut().enumerate().for_each(|(index, value)| *value = entry(index));
        vector
    }

    pub fn from_slice(values: &[f64]) -> Self {
        Self::from_fn(values.len(), |index| values[index])
    }

    /// Becomes zeros if the length changes.
    pub fn resize(&mut self, len: usize) {
        if len != self.len {
            self.blocks.clear();
            self.blocks.resize(len.div_ceil(LANES), Block::default());
            self.len = len;
        }
    }

    /// The blocks; their number is a constant on a small problem.
    #[inline(always)]
    pub fn part<C: Cpu>(&self, _: C) -> &[Block] {
        if C::IS_SMALL { &self.blocks[..1] } else { &self.blocks }
    }

    #[inline(always)]
    pub fn part_mut<C: Cpu>(&mut self, _: C) -> &mut [Block] {
        if C::IS_SMALL { &mut self.blocks[..1] } else { &mut self.blocks }
    }

    /// The numbers of a vector of d.
    #[inline(always)]
    pub fn coordinates<C: Cpu>(&self, cpu: C) -> &[f64] {
        &flat(self.part(cpu))[..if C::IS_SMALL { C::DEPTH } else { self.len }]
    }

    /// Like indexing, with one bounds check for its two.
    #[inline(always)]
    pub fn at(&self, index: usize) -> f64 {
        flat(&self.blocks)[index]
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn dot(&self, other: &Self) -> f64 {
        vectorized!(simd => dot(simd, &self.blocks, &other.blocks))
    }

    pub fn add_scaled(&mut self, scale: f64, other: &Self) {
        vectorized!(simd => add_scaled(simd, &mut self.blocks, scale, &other.blocks));
    }

    pub fn scale(&mut self, factor: f64) {
        vectorized!(simd => for block in &mut self.blocks {
            block.store(block.load(simd) * factor);
        });
    }

    /// Entry by entry.
    pub fn multiply(&mut self, other: &Self) {
        self.iter_mut().zip(other.iter()).for_each(|(value, other)| *value *= other);
    }

    pub fn sum(&self) -> f64 {
        vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            for block in &self.blocks {
                sum += block.load(simd);
            }
            sum.reduce_sum()
        })
    }

    /// Zeroes the entries where `kept` is 0 and not 1. Returns the sums of the squares of those left, and of those lost.
    #[inline(always)]
    pub(super) fn keep_in(&mut self, cpu: impl Cpu, kept: &Self) -> [f64; 2] {
        let (mut inside, mut outside) = (splat(cpu, 0.0), splat(cpu, 0.0));
        for (block, kept) in self.blocks.iter_mut().zip(&kept.blocks) {
            let left = block.load(cpu) * kept.load(cpu);
            let lost = block.load(cpu) - left;
            (inside, outside) = (left.mul_add(left, inside), lost.mul_add(lost, outside));
            block.store(left);
        }
        [inside.reduce_sum(), outside.reduce_sum()]
    }

    /// Over the entries v: the sum of v²·`weights`, and the largest of 0, v·`scales[0]` and −v·`scales[1]`.
    pub fn squares_and_reach(&self, weights: &Self, scales: [&Self; 2]) -> (f64, f64) {
        vectorized!(simd => {
            let (mut sum, mut reach) = (splat(simd, 0.0), splat(simd, 0.0));
            let scales = scales[0].blocks.iter().zip(&scales[1].blocks);
            for ((values, weights), (up, down)) in self.blocks.iter().zip(&weights.blocks).zip(scales) {
                let values = values.load(simd);
                sum = (values * values).mul_add(weights.load(simd), sum);
                reach = reach.max((values * up.load(simd)).max(-values * down.load(simd)));
            }
            (sum.reduce_sum(), reach.reduce_max())
        })
    }

    /// Adds to `list` the indexes of the entries that reach `level`.
    pub fn list_at_least(&self, level: f64, list: &mut Vec<u32>) {
        vectorized!(simd => for (block, values) in self.blocks.iter().enumerate() {
            list.extend(marked(block, values.load(simd).simd_ge(level) & within(simd, block, self.len)).map(|at| at as u32));
        });
    }

    pub fn normalise(&mut self) {
        self.scale(1.0 / self.sum());
    }

    /// The lowest index at which `sign` times the entry is greatest.
    #[inline(always)]
    pub fn argmax_in<C: Cpu>(&self, cpu: C, sign: f64) -> usize {
        let mut least = Least::new(cpu);
        for (block, values) in self.part(cpu).iter().enumerate() {
            least.offer(indexes(cpu, block), values.load(cpu) * -sign, within(cpu, block, self.len));
        }
        least.finish(cpu).0
    }

    pub fn signed_argmax(&self, sign: f64) -> usize {
        vectorized!(simd => self.argmax_in(simd, sign))
    }

    pub fn argmax(&self) -> usize {
        self.signed_argmax(1.0)
    }

    pub fn argmin(&self) -> usize {
        self.signed_argmax(-1.0)
    }

    pub fn largest(&self) -> f64 {
        self[self.argmax()]
    }
}

/// `entrywise!(out, |own, other = vector, ...| expression)` makes each entry of `out` the expression of the entries in
/// its place, the padding too. It lets code outside the hot path be vectorised without knowing how.
macro_rules! entrywise {
    ($out:expr, |$own:pat_param $(, $name:ident = $vector:ident)*| $body:expr) => {{
        use $crate::linalg::simd::*;
        vectorized!(simd => for (at, out) in $out.blocks.iter_mut().enumerate() {
            let ($own, $($name,)*) = (out.load(simd), $($vector.blocks[at].load(simd),)*);
            out.store($body);
        })
    }};
}
pub(crate) use entrywise;

impl Deref for Vector {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &flat(&self.blocks)[..self.len]
    }
}

impl DerefMut for Vector {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut flat_mut(&mut self.blocks)[..self.len]
    }
}
