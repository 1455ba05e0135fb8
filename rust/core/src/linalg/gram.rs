//! Σ wᵢ·rᵢrᵢᵀ, the largest cost of a round with many arms.

use super::simd::*;

/// Rows of this many blocks in all stay in the first-level cache while every tile passes over them.
const CACHED_BLOCKS: usize = 384;

/// Overwrites the blocks of `out` on and above its diagonal with the sum over the listed rows.
/// `rows` and `out` have `width` blocks a row, and `out` has `8 * width` rows.
#[inline(always)]
pub fn gram<S: Simd>(
    simd: S,
    (rows, width, dimension): (&[Block], usize, usize),
    weights: &[f64],
    listed: &[u32],
    out: &mut [Block],
) {
    // AVX-512 has the registers for 24 sums; the other sets for four.
    let roomy = S::f64s::LEN == LANES;
    let chunk = (CACHED_BLOCKS / width).max(32);
    let mut start = 0;
    loop {
        let end = (start + chunk).min(listed.len());
        let job = Job { rows, width, weights, listed: &listed[start..end], fresh: start == 0 };
        let mut top = 0;
        while top < dimension {
            top += match dimension - top {
                1 | 2 => job.strip::<S, 2>(simd, top, roomy, out),
                5.. if roomy => job.strip::<S, 8>(simd, top, roomy, out),
                _ => job.strip::<S, 4>(simd, top, roomy, out),
            };
        }
        if end == listed.len() {
            return;
        }
        start = end;
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    rows: &'a [Block],
    width: usize,
    weights: &'a [f64],
    listed: &'a [u32],
    fresh: bool,
}

impl Job<'_> {
    #[inline(always)]
    fn strip<S: Simd, const HIGH: usize>(self, simd: S, top: usize, roomy: bool, out: &mut [Block]) -> usize {
        let mut left = top / LANES;
        while left < self.width {
            left += match self.width - left {
                2 | 4 if roomy => self.tile::<S, HIGH, 2>(simd, top, left, out),
                3.. if roomy => self.tile::<S, HIGH, 3>(simd, top, left, out),
                _ => self.tile::<S, HIGH, 1>(simd, top, left, out),
            };
        }
        HIGH
    }

    #[inline(always)]
    fn tile<S: Simd, const HIGH: usize, const WIDE: usize>(
        self,
        simd: S,
        top: usize,
        left: usize,
        out: &mut [Block],
    ) -> usize {
        let out = &mut out[top * self.width..][..HIGH * self.width];
        let mut sums = [[splat(simd, 0.0); WIDE]; HIGH];
        if !self.fresh {
            for i in 0..HIGH {
                for j in 0..WIDE {
                    sums[i][j] = out[i * self.width + left + j].load(simd);
                }
            }
        }
        for &index in self.listed {
            let row = &self.rows[index as usize * self.width..][..self.width];
            let (across, down) = (&row[left..][..WIDE], &flat(row)[top..][..HIGH]);
            let mut scaled = [splat(simd, self.weights[index as usize]); WIDE];
            for j in 0..WIDE {
                scaled[j] *= across[j].load(simd);
            }
            for i in 0..HIGH {
                for j in 0..WIDE {
                    sums[i][j] = scaled[j].mul_add(down[i], sums[i][j]);
                }
            }
        }
        for i in 0..HIGH {
            for j in 0..WIDE {
                out[i * self.width + left + j].store(sums[i][j]);
            }
        }
        WIDE
    }
}

/// Lists the indexes of the weights that are not zero, and returns that part of `list`.
#[inline(always)]
pub fn nonzero<'a, S: Simd>(simd: S, weights: &[Block], list: &'a mut [u32]) -> &'a [u32] {
    let mut len = 0;
    for (block, values) in weights.iter().enumerate() {
        let bits = values.load(simd).simd_ne(0.0).to_bitmask();
        let slots = &mut list[len..][..LANES];
        for (slot, &lane) in slots.iter_mut().zip(&SET_BITS[bits as u8 as usize]) {
            *slot = (block * LANES) as u32 + u32::from(lane);
        }
        len += bits.count_ones() as usize;
    }
    &list[..len]
}

/// The positions of the set bits of each byte, so that [`nonzero`] has no branch to mispredict.
static SET_BITS: [[u8; LANES]; 256] = {
    let (mut table, mut byte) = ([[0; LANES]; 256], 0);
    while byte < 256 {
        let (mut bit, mut found) = (0, 0);
        while bit < LANES {
            if byte >> bit & 1 == 1 {
                table[byte][found] = bit as u8;
                found += 1;
            }
            bit += 1;
        }
        byte += 1;
    }
    table
};
