//! A factor whose design is summed in single precision, at half the cost, and what refines its solves.
//!
//! The arms must be dense and many.

use super::gram::picked_triangle;
use super::rows::{Beside, project_panels};
use super::simd::*;
use super::single::{LIFT, narrowed, widened};
use super::{Factor, Rows, Vector};

impl Factor {
    /// Leaves out the arms of weight `cut` or less; none may pass 10⁹. Returns a generous estimate of the share by which
    /// rounding may have changed any variance.
    pub fn build_roughly(&mut self, cut: f64, arms: &Rows, weights: &Vector, ridge: f64) -> f64 {
        let width = self.dimension.div_ceil(LANES);
        self.sums.resize(width * LANES * width.div_ceil(2), Block::default());
        vectorized!(simd => self.sum_roughly(simd, arms, (&weights.blocks, cut, LIFT)));
        (self.ridge, self.is_definite) = (ridge, self.eliminate(ridge, true));
        self.allow_rough_norms();

        let diagonal = flat(&self.design).iter().step_by(width * LANES + 1).take(self.dimension);
        let trace = diagonal.sum::<f64>() + ridge * self.dimension as f64;
        let inverse_trace = vectorized!(simd => {
            let mut total = splat(simd, 0.0);
            for (index, (row, &pivot)) in self.work.chunks_exact(2 * width).zip(self.inverse_pivots.iter()).enumerate() {
                let mut squares = splat(simd, -0.0);
                for block in &row[width + index / LANES..] {
                    squares = block.load(simd).mul_add(block.load(simd), squares);
                }
                total = squares.mul_add(pivot, total);
            }
            total.reduce_sum()
        });
        8.0 * f64::from(f32::EPSILON) * (4.0 + trace / self.dimension as f64 * inverse_trace)
    }

    /// How many arms the last rough design had.
    pub fn rough_arms(&self) -> usize {
        self.picker.count
    }

    #[inline(always)]
    fn sum_roughly<S: Simd>(&mut self, simd: S, arms: &Rows, weights: (&[Block], f64, f64)) {
        let (width, sums) = (simd.width(self.dimension), bytemuck::cast_slice_mut(&mut self.sums));
        let (rows, stride) = arms.single(simd);
        let shape = (self.dimension, stride);
        if const { S::HAS_ROOM } {
            picked_triangle::<S, f32x16<S>>(simd, shape, rows, weights, &mut self.picker, sums);
        } else {
            picked_triangle::<S, f32x8<S>>(simd, shape, rows, weights, &mut self.picker, sums);
        }
        let rows = self.design.chunks_exact_mut(width).zip(sums.chunks_exact(shape.1)).take(self.dimension);
        for (row, (out, sums)) in rows.enumerate() {
            for block in 0..row / LANES + 1 {
                out[block].store(widened(f32x8::read(simd, sums, block)) * (1.0 / (LIFT * LIFT)));
            }
        }
    }

    /// Projects `vector` on the arms, and in the same pass takes V·vector off `residual`, all in full precision.
    /// It follows [`Self::build_roughly`].
    pub fn project_and_deduct(
        &mut self,
        (arms, weights): (&Rows, &Vector),
        (vector, out): (&Vector, &mut Vector),
        beside: Beside,
        residual: &mut Vector,
    ) {
        let (panels, sums) = (arms.panels(), &mut self.sums[..self.dimension.next_multiple_of(QUAD)]);
        sums.fill(Block::default());
        let (weights, out) = (&weights.blocks[..], &mut out.blocks[..]);
        vectorized!(simd => {
            match beside {
                Some((other, its)) => project_and_sum(simd, panels, weights, [vector, other], [out, &mut its.blocks], sums),
                None => project_and_sum(simd, panels, weights, [vector], [out], sums),
            }
            let (residual, vector) = (flat_mut(&mut residual.blocks), flat(&vector.blocks));
            for (at, [a, b, c, d]) in sums.as_chunks().0.iter().enumerate() {
                let sums = totals([a.load(simd), b.load(simd), c.load(simd), d.load(simd)]);
                (f64x4::read(simd, residual, at) - f64x4::read(simd, vector, at).mul_add(self.ridge, sums)).write(residual, at);
            }
        });
    }

    /// Adds the projection of `vector` to `out`, with an error of about 10⁻⁷ of it. That serves for a small correction.
    /// It follows [`Self::build_roughly`].
    pub fn add_rough_projection(&mut self, arms: &Rows, vector: &Vector, out: &mut Vector) {
        let entries: &mut [[f32; LANES]] = &mut bytemuck::cast_slice_mut(&mut self.sums)[..vector.blocks.len()];
        vectorized!(simd => {
            let length = dot(simd, &vector.blocks, &vector.blocks).sqrt().max(f64::MIN_POSITIVE);
            for (entries, block) in entries.iter_mut().zip(&vector.blocks) {
                narrowed(block.load(simd) * (1.0 / length)).write(entries, 0);
            }
            let (rows, stride) = arms.single(simd);
            for (rows, out) in rows.chunks_exact(LANES * stride).zip(&mut out.blocks) {
                let (mut group, mut sums) = ([rows.as_chunks::<LANES>().0; LANES], [f32x8::splat(simd, 0.0); LANES]);
                unrolled!(n < LANES => group[n] = &group[n][n * (stride / LANES)..][..entries.len()]);
                for (at, entries) in entries.iter().enumerate() {
                    unrolled!(n < LANES => sums[n] = f32x8::read(simd, &group[n][at], 0).mul_add(f32x8::read(simd, entries, 0), sums[n]));
                }
                let mut halves = [f32x4::splat(simd, 0.0); LANES];
                unrolled!(n < LANES => halves[n] = sums[n].split().0 + sums[n].split().1);
                // The instruction that adds neighbours is slow, so the sums are folded by halves.
                for (at, other) in [(0, 2), (1, 3), (4, 6), (5, 7), (0, 1), (4, 5)] {
                    halves[at] = halves[at].zip_low(halves[other]) + halves[at].zip_high(halves[other]);
                }
                out.store(widened(halves[0].combine(halves[4])).mul_add(length, out.load(simd)));
            }
        });
    }
}

/// Adds to `sums` the arms, each times its weight and its projection of the first vector.
#[inline(always)]
fn project_and_sum<S: Simd, const M: usize>(
    simd: S,
    panels: &[Block],
    weights: &[Block],
    vectors: [&[f64]; M],
    mut outs: [&mut [Block]; M],
    sums: &mut [Block],
) {
    /// The panels that are projected, and then summed while they are still in the first-level cache.
    const GROUP: usize = 6;
    let dimension = vectors[0].len();
    let sums = &mut sums[..dimension];
    for first in (0..weights.len()).step_by(GROUP) {
        project_panels(simd, panels, first..weights.len().min(first + GROUP), vectors, &mut outs);
        let (mut group, mut scales) = ([&panels[..dimension]; GROUP], [splat(simd, 0.0); GROUP]);
        unrolled!(n < GROUP => if let Some(weights) = weights.get(first + n) {
            group[n] = &panels[(first + n) * dimension..][..dimension];
            scales[n] = weights.load(simd) * outs[0][first + n].load(simd);
        });
        for coordinate in 0..dimension {
            let mut sum = sums[coordinate].load(simd);
            unrolled!(n < GROUP => sum = group[n][coordinate].load(simd).mul_add(scales[n], sum));
            sums[coordinate].store(sum);
        }
    }
}

impl Rows {
    /// The rows in single precision, padded to whole blocks of them, and how far apart they begin.
    #[inline(always)]
    fn single<S: Simd>(&self, _: S) -> (&[f32], usize) {
        let stride = self.dimension().next_multiple_of(if S::HAS_ROOM { 2 * LANES } else { LANES });
        let blocks = self.single.get_or_init(|| {
            let mut blocks = vec![Block::default(); self.len().div_ceil(LANES) * stride / 2];
            for (index, out) in
                bytemuck::cast_slice_mut(&mut blocks).chunks_exact_mut(stride).take(self.len()).enumerate()
            {
                out.iter_mut().zip(self.row(index).iter()).for_each(|(out, &entry): (&mut f32, _)| *out = entry as f32);
            }
            blocks
        });
        (bytemuck::cast_slice(blocks), stride)
    }
}
