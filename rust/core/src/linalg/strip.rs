//! A few rows of Σ wᵢ·rᵢrᵢᵀ, summed in registers. Both the design and its elimination are made of these.

use std::ops::Range;

use super::simd::*;

/// What the products are added to.
#[derive(Clone, Copy)]
pub enum Start<'a, E> {
    Zero,
    /// What the output holds.
    Own,
    /// Other rows, this many numbers apart.
    Rows(&'a [E], usize),
}

/// Callers give constants for all but the data, and the choices cost nothing.
#[derive(Clone, Copy)]
pub struct Strip<'a, E> {
    /// The rᵢ. They and the rows of the output begin `stride` numbers apart.
    pub rows: &'a [E],
    pub stride: usize,
    /// All 1 if there are none.
    pub weights: Option<&'a [E]>,
    /// If there is one, rᵢ is taken to be zero before this column plus i.
    pub stairs: Option<usize>,
    /// The first row of the sum that is wanted.
    pub top: usize,
    pub start: Start<'a, E>,
}

impl<E: Precision> Strip<'_, E> {
    /// Writes these `vectors` of each of `HIGH` rows.
    #[inline(always)]
    pub fn write<C: Cpu, V: Stretch<C::Simd, Element = E>, const HIGH: usize>(
        self,
        cpu: C,
        vectors: Range<usize>,
        out: &mut [E],
    ) {
        let (simd, first, count) = (cpu.simd(), vectors.start, vectors.len());
        // A tile that is one vector wide waits on its sums, so it is only for a row that has no more.
        if count == 1 {
            self.tile::<_, V, HIGH, 1>(simd, first, out);
        } else if const { C::DEPTH == 0 || C::DEPTH > V::LEN } {
            let pairs = 2 * count % 3;
            for tile in 0..pairs {
                self.tile::<_, V, HIGH, 2>(simd, first + 2 * tile, out);
            }
            if const { C::DEPTH == 0 || C::DEPTH > 2 * V::LEN } {
                for tile in 0..(count - 2 * pairs) / 3 {
                    self.tile::<_, V, HIGH, 3>(simd, first + 2 * pairs + 3 * tile, out);
                }
            }
        }
    }

    /// A tile that is higher than a vector is long must begin on the diagonal, and leaves out what is above it.
    #[cfg_attr(not(test), inline(always))]
    pub fn tile<S: Simd, V: Stretch<S, Element = E>, const HIGH: usize, const WIDE: usize>(
        self,
        simd: S,
        first: usize,
        out: &mut [E],
    ) {
        let (left, len, stride) = (first * V::LEN, WIDE * V::LEN, self.stride);
        assert!(left <= stride && len <= stride - left && self.top <= stride && HIGH <= stride - self.top);
        let mut rows =
            self.stairs.map_or(self.rows, |first| &self.rows[..self.rows.len().min((left + len - first) * stride)]);
        let (mut sums, mut weights) = ([[V::nothing(simd); WIDE]; HIGH], self.weights.map(<[E]>::iter));
        while let Some((row, rest)) = rows.split_at_checked(stride) {
            let (wide, down) = (&row[left..][..len], &row[self.top..][..HIGH]);
            let mut across = sums[0];
            unrolled!(j < WIDE => across[j] = V::read(simd, wide, j));
            if let Some(weights) = &mut weights {
                let Some(&weight) = weights.next() else { break };
                unrolled!(j < WIDE => across[j] *= weight);
            }
            unrolled!(i < HIGH => {
                if const { !S::HAS_ROOM && HIGH == QUAD && WIDE == 3 } {
                    // This tile fills every register, and would spill if the compiler could move its loads ahead.
                    std::hint::black_box(());
                }
                for j in 0..WIDE {
                    sums[i][j] = across[j].mul_add(down[i], sums[i][j]);
                }
            });
            rows = rest;
        }
        unrolled!(i < HIGH => {
            let row = &mut out[i * stride + left..][..len];
            for j in 0..if HIGH > V::LEN { WIDE.min(i / V::LEN + 1) } else { WIDE } {
                match self.start {
                    Start::Zero => sums[i][j],
                    Start::Own => sums[i][j] + V::read(simd, row, j),
                    Start::Rows(rows, stride) => sums[i][j] + V::read(simd, &rows[i * stride + left..][..len], j),
                }
                .write(row, j);
            }
        });
    }
}
