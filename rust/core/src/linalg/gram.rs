//! Σ wᵢ·rᵢrᵢᵀ, the largest cost of a round with many arms.

use super::elimination::Size;
use super::simd::*;

/// Rows of this many blocks in all stay in the first-level cache while every tile passes over them.
const CACHED_BLOCKS: usize = 448;
/// With this few rows, picking and scaling them beforehand costs more than it saves.
const FEW_ROWS: usize = 24;

/// The blocks of scratch that [`gram`] needs for up to this many rows.
pub fn scratch_len(width: usize, rows: usize) -> usize {
    if rows <= FEW_ROWS || width == 0 { 0 } else { width * rows.min((CACHED_BLOCKS / width).max(32)) }
}

/// Overwrites the blocks of `out` on and below its diagonal. `out` has a row for each padded dimension.
/// The weights must not be negative; rows of weight zero cost nothing.
#[inline(always)]
pub fn gram<S: Simd>(size: Size<S>, rows: &[Block], weights: &[Block], scratch: &mut [Block], out: &mut [Block]) {
    let (simd, width, _) = size;
    if rows.len() <= FEW_ROWS * width {
        return Job::<false> { rows, weights: flat(weights), fresh: true }.run(size, out);
    }
    let (mut filled, mut fresh) = (0, true);
    for (block, weights) in weights.iter().enumerate() {
        let mut roots = Block::default();
        roots.store(weights.load(simd).sqrt());
        for index in marked(block, weights.load(simd).simd_gt(0.0)) {
            for (scaled, row) in scratch[filled..][..width].iter_mut().zip(&rows[index * width..][..width]) {
                scaled.store(row.load(simd) * roots.0[index % LANES]);
            }
            filled += width;
            if filled == scratch.len() {
                flush(size, scratch, fresh, out);
                (filled, fresh) = (0, false);
            }
        }
    }
    flush(size, &scratch[..filled], fresh, out);
}

#[inline(always)]
fn flush<S: Simd>(size: Size<S>, rows: &[Block], fresh: bool, out: &mut [Block]) {
    // One copy of the tiles serves both calls.
    #[inline(never)]
    fn run<S: Simd>(size: Size<S>, job: Job<true>, out: &mut [Block]) {
        size.0.vectorize(
            #[inline(always)]
            || job.run(size, out),
        );
    }
    run(size, Job { rows, weights: &[], fresh }, out);
}

/// `SCALED` rows already carry the roots of their weights.
#[derive(Clone, Copy)]
struct Job<'a, const SCALED: bool> {
    rows: &'a [Block],
    weights: &'a [f64],
    fresh: bool,
}

impl<const SCALED: bool> Job<'_, SCALED> {
    #[inline(always)]
    fn run<S: Simd>(self, size: Size<S>, out: &mut [Block]) {
        let mut top = 0;
        while top < size.2 {
            top += match size.2 - top {
                1 | 2 => self.strip::<S, 2>(size, top, out),
                5.. if has_room(size.0) => self.strip::<S, 8>(size, top, out),
                _ => self.strip::<S, 4>(size, top, out),
            };
        }
    }

    #[inline(always)]
    fn strip<S: Simd, const HIGH: usize>(self, size: Size<S>, top: usize, out: &mut [Block]) -> usize {
        let (mut left, end) = (0, (top / LANES + 1).min(size.1));
        while left < end {
            left += match end - left {
                4.. if has_room(size.0) && HIGH <= 4 => self.tile::<S, HIGH, 4>(size, top, left, out),
                2 | 4 if has_room(size.0) => self.tile::<S, HIGH, 2>(size, top, left, out),
                3.. if has_room(size.0) => self.tile::<S, HIGH, 3>(size, top, left, out),
                _ => self.tile::<S, HIGH, 1>(size, top, left, out),
            };
        }
        HIGH
    }

    #[inline(always)]
    fn tile<S: Simd, const HIGH: usize, const WIDE: usize>(
        self,
        (simd, width, _): Size<S>,
        top: usize,
        left: usize,
        out: &mut [Block],
    ) -> usize {
        let out = &mut out[top * width..][..HIGH * width];
        let mut sums = [[splat(simd, 0.0); WIDE]; HIGH];
        if !self.fresh {
            for i in 0..HIGH {
                for j in 0..WIDE {
                    sums[i][j] = out[i * width + left + j].load(simd);
                }
            }
        }
        for (index, row) in self.rows.chunks_exact(width).enumerate() {
            let (blocks, down) = (&row[left..][..WIDE], &flat(row)[top..][..HIGH]);
            let mut across = [splat(simd, 0.0); WIDE];
            for j in 0..WIDE {
                across[j] = if SCALED { blocks[j].load(simd) } else { blocks[j].load(simd) * self.weights[index] };
            }
            for i in 0..HIGH {
                for j in 0..WIDE {
                    sums[i][j] = across[j].mul_add(down[i], sums[i][j]);
                }
            }
        }
        for i in 0..HIGH {
            for j in 0..WIDE {
                out[i * width + left + j].store(sums[i][j]);
            }
        }
        WIDE
    }
}
