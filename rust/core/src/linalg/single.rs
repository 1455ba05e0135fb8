//! Quadratic forms of many vectors in single precision, at half the cost.

use super::forms::Form;
use super::simd::*;
use super::{Factor, Rows, Symmetric, Vector};

/// Directions near a centre of this squared length are well within the range of single precision.
const USUAL_SIZES: std::ops::Range<f64> = 1e-12..1e12;
/// Keeps the products of rounding noise from being subnormal, which is slow.
pub(super) const LIFT: f64 = (1_u64 << 40) as f64;

/// The matrix of a [`Form`] in single precision, and the room to apply it.
#[derive(Clone, Debug, Default)]
pub struct Single {
    /// Its rows, and then the inverse pivots if it is factored.
    matrix: Vec<[f32; LANES]>,
    /// Sixteen vectors, a coordinate to a block.
    panel: Vec<Block>,
    /// Whether the matrix is its owner's present one.
    pub(super) is_current: bool,
}

impl Single {
    /// Takes the upper triangle of the matrix whose rows begin `stride` blocks apart.
    fn take(&mut self, dimension: usize, (rows, stride): (&[Block], usize), scale: f64, inverse_pivots: &[Block]) {
        let width = dimension.div_ceil(LANES);
        self.matrix.resize((width * LANES + 1) * width, [0.0; LANES]);
        self.panel.resize(dimension, Block::default());
        vectorized!(simd => {
            for block in 0..width {
                let column = self.matrix[block..].iter_mut().step_by(width).zip(rows[block..].iter().step_by(stride));
                for (out, block) in column.take(dimension.min((block + 1) * LANES)) {
                    narrowed(block.load(simd) * scale).write(out, 0);
                }
            }
            for (out, block) in self.matrix[width * LANES * width..].iter_mut().zip(inverse_pivots) {
                narrowed(block.load(simd)).write(out, 0);
            }
        });
        self.is_current = true;
    }

    /// The form of each `centre − slope·row`. That is taken in full precision, since it may be a small difference.
    fn apply<const FACTORED: bool>(
        &mut self,
        (panels, stride): (&[Block], usize),
        (centre, slope): (&Vector, f64),
        out: &mut [Block],
    ) {
        let side = centre.len().next_multiple_of(LANES);
        let (matrix, inverse_pivots) = self.matrix.as_flattened().split_at(side * side);
        let (form, panel) =
            (Form::<f32, FACTORED> { matrix, stride: side, inverse_pivots, shift: None }, &mut self.panel);
        vectorized!(simd => for (pair, out) in out.chunks_mut(2).enumerate() {
            for half in 0..out.len() {
                let columns = panels[(2 * pair + half) * stride..].iter().zip(centre.iter());
                for (single, (column, &centre)) in panel.iter_mut().zip(columns) {
                    let halves: &mut [[f32; LANES]; 2] = bytemuck::cast_mut(single);
                    narrowed(column.load(simd).mul_add(-slope, centre)).write(&mut halves[half], 0);
                }
            }
            let mut values = [Block::default()];
            form.of_panels::<_, f32x16<_>>(simd, centre.len(), (panel, 0), &mut values);
            for (half, out) in out.iter_mut().enumerate() {
                out.store(widened(f32x8::read(simd, bytemuck::cast_slice(&values), half)));
            }
        });
    }
}

impl Factor {
    /// Makes [`Self::rough_norms`] rough until the next design is built. The arms must be dense.
    pub fn allow_rough_norms(&mut self) {
        let width = self.dimension.div_ceil(LANES);
        self.single.take(self.dimension, (&self.work[width..], 2 * width), 1.0, &self.inverse_pivots.blocks);
    }

    /// [`Self::norms`] of a dense table, in single precision if that is allowed.
    pub fn rough_norms(&mut self, table: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        match self.single.is_current && USUAL_SIZES.contains(&centre.dot(centre)) {
            true => self.single.apply::<true>((table.panels(), self.dimension), (centre, slope), &mut out.blocks),
            false => self.norms(table, centre, slope, out),
        }
    }

    #[inline(always)]
    pub fn rough_norms_in<C: Cpu>(&mut self, cpu: C, table: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        match const { C::DEPTH > 0 } {
            true => self.norms_in(cpu, table, centre, slope, out),
            false => self.rough_norms(table, centre, slope, out),
        }
    }
}

impl Symmetric {
    /// [`Self::quadratic_forms`] of dense arms, with errors of about 10⁻⁷·‖a‖² times the trace. The matrix must be
    /// positive semidefinite, and `zeros` have its dimension.
    pub(super) fn rough_quadratic_forms(&self, arms: &Rows, room: &mut Single, zeros: &Vector, out: &mut Vector) {
        let (dimension, width) = (arms.dimension(), zeros.blocks.len());
        let trace: f64 = flat(&self.dense).iter().step_by(width * LANES + 1).take(dimension).sum();
        let unit = trace.max(1e-200) / LIFT;
        room.take(dimension, (&self.dense, width), 1.0 / unit, &[]);
        room.apply::<false>((arms.panels(), dimension), (zeros, -1.0), &mut out.blocks);
        out.scale(unit);
    }
}

#[inline(always)]
pub(super) fn narrowed<S: Simd>(values: f64x8<S>) -> f32x8<S> {
    values.split().0.narrow(values.split().1)
}

#[inline(always)]
pub(super) fn widened<S: Simd>(values: f32x8<S>) -> f64x8<S> {
    values.widen().0.combine(values.widen().1)
}
