//! A factor whose design is summed in single precision, at half the cost, and what refines its solves.
//!
//! The arms must be dense and many.

use super::forms::Form;
use super::gram::picked_triangle;
use super::rows::Layout;
use super::simd::*;
use super::{Factor, Rows, Vector};

/// Keeps the products of rounding noise from being subnormal, which is slow. Weights must stay below 10⁹.
const LIFT: f64 = (1_u64 << 40) as f64;
/// Directions near a centre of this squared length are well within the range of single precision.
const USUAL_SIZES: std::ops::Range<f64> = 1e-12..1e12;

/// Blocks of sixteen single-precision numbers.
#[derive(Clone, Debug, Default)]
pub struct Rough {
    /// The sums of the design. Then T, with D⁻¹ as a further row.
    matrix: Vec<Block>,
    /// Whether that is the factor's present T.
    pub is_current: bool,
    /// Sixteen directions, a coordinate to a block.
    panel: Vec<Block>,
}

impl Factor {
    /// Leaves out the arms of weight `cut` or less. Returns a generous estimate of the share by which rounding may
    /// have changed any variance.
    pub fn build_roughly(&mut self, cut: f64, arms: &Rows, weights: &Vector, ridge: f64) -> f64 {
        let Layout::Dense { rows, .. } = &arms.layout else { unreachable!("no diagonal arm is left out") };
        let width = self.dimension.div_ceil(LANES);
        self.rough.matrix.resize((width * LANES + 1) * width.div_ceil(2), Block::default());
        self.rough.panel.resize(self.dimension, Block::default());
        vectorized!(simd => self.sum_roughly(simd, rows, (&weights.blocks, cut, LIFT)));
        (self.ridge, self.is_definite) = (ridge, self.eliminate(ridge, true));

        let (mut trace, mut inverse_trace) = (0.0, 0.0);
        let (single, _) = bytemuck::cast_slice_mut::<_, f32>(&mut self.rough.matrix).as_chunks_mut::<LANES>();
        vectorized!(simd => {
            for (index, pivot) in self.inverse_pivots.iter().enumerate() {
                let row = &self.work[(2 * index + 1) * width..][index / LANES..width];
                trace += flat(&self.design)[index * (width * LANES + 1)] + ridge;
                inverse_trace += pivot * dot(simd, row, row);
                for (out, block) in single[index * width + index / LANES..].iter_mut().zip(row) {
                    f32::store(block.load(simd), out);
                }
            }
            for (out, block) in single[width * LANES * width..].iter_mut().zip(&self.inverse_pivots.blocks) {
                f32::store(block.load(simd), out);
            }
        });
        single[self.dimension * width..width * LANES * width].fill([0.0; LANES]);
        self.rough.is_current = true;
        8.0 * f64::from(f32::EPSILON) * (4.0 + trace / self.dimension as f64 * inverse_trace)
    }

    #[inline(always)]
    fn sum_roughly<S: Simd>(&mut self, simd: S, rows: &[Block], weights: (&[Block], f64, f64)) {
        let (width, sums) = (simd.width(self.dimension), bytemuck::cast_slice_mut(&mut self.rough.matrix));
        let shape = (self.dimension, (width * LANES).next_multiple_of(if S::HAS_ROOM { 2 * LANES } else { LANES }));
        if const { S::HAS_ROOM } {
            picked_triangle::<S, f32x16<S>>(simd, shape, flat(rows), weights, &mut self.picker, sums);
        } else {
            picked_triangle::<S, f32x8<S>>(simd, shape, flat(rows), weights, &mut self.picker, sums);
        }
        let rows = self.design.chunks_exact_mut(width).zip(sums.chunks_exact(shape.1)).take(self.dimension);
        for (row, (out, sums)) in rows.enumerate() {
            for block in 0..row / LANES + 1 {
                out[block].store(widened(f32x8::read(simd, sums, block)) * (1.0 / (LIFT * LIFT)));
            }
        }
    }

    /// The directions are taken in full precision, since they may be small differences.
    pub(super) fn rough_panel_norms(
        &mut self,
        (panels, stride): (&[Block], usize),
        centre: &Vector,
        slope: f64,
        out: &mut [Block],
    ) {
        if !self.rough.is_current || !USUAL_SIZES.contains(&centre.dot(centre)) {
            return self.panel_norms((panels, stride), &centre.blocks, slope, out);
        }
        let (side, Rough { matrix, panel, .. }) = (self.dimension.next_multiple_of(LANES), &mut self.rough);
        let (matrix, inverse_pivots) = bytemuck::cast_slice(matrix).split_at(side * side);
        vectorized!(simd => for (pair, out) in out.chunks_mut(2).enumerate() {
            for half in 0..out.len() {
                let columns = panels[(2 * pair + half) * stride..].iter().zip(centre.iter());
                for (single, (column, &centre)) in panel.iter_mut().zip(columns) {
                    let halves: &mut [[f32; LANES]; 2] = bytemuck::cast_mut(single);
                    f32::store(column.load(simd).mul_add(-slope, centre), &mut halves[half]);
                }
            }
            let (form, mut norms) = (Form::<f32, true> { matrix, stride: side, inverse_pivots, shift: None }, [Block::default()]);
            form.of_panels::<_, f32x16<_>>(simd, self.dimension, (panel, 0), &mut norms);
            for (half, out) in out.iter_mut().enumerate() {
                out.store(widened(f32x8::read(simd, bytemuck::cast_slice(&norms), half)));
            }
        });
    }

    /// `out = V·vector` in full precision, but for the arms of weight `cut` or less.
    pub fn apply(&mut self, cut: f64, arms: &Rows, weights: &Vector, vector: &Vector, out: &mut Vector) {
        let Layout::Dense { rows, .. } = &arms.layout else { unreachable!("no diagonal arm is left out") };
        out.copy_from_slice(vector);
        out.scale(self.ridge);
        let (width, weights, vector) = (vector.blocks.len(), &weights.blocks, &vector.blocks[..]);
        let (picker, out) = (&mut self.picker, &mut out.blocks[..width]);
        vectorized!(simd => for picked in picker.pick(simd, weights, cut).chunks(QUAD) {
            let (mut group, mut scales, mut sums) = ([vector; QUAD], [0.0; QUAD], [splat(simd, 0.0); QUAD]);
            unrolled!(n < QUAD => if let Some(&index) = picked.get(n) {
                (group[n], scales[n]) = (&rows[index as usize * width..][..width], flat(weights)[index as usize]);
            });
            for block in 0..width {
                unrolled!(n < QUAD => sums[n] = group[n][block].load(simd).mul_add(vector[block].load(simd), sums[n]));
            }
            let scales = totals(sums) * f64x4::load_array(simd, scales);
            for block in 0..width {
                let mut sum = out[block].load(simd);
                unrolled!(n < QUAD => sum = group[n][block].load(simd).mul_add(scales[n], sum));
                out[block].store(sum);
            }
        });
    }
}

#[inline(always)]
fn widened<S: Simd>(values: f32x8<S>) -> f64x8<S> {
    values.widen().0.combine(values.widen().1)
}
