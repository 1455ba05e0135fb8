//! A symmetric matrix that is built, updated and applied, but never inverted.

use super::forms::Form;
use super::gram::{Picker, build_gram};
use super::rows::{Layout, multiply};
use super::simd::*;
use super::{Rows, Vector};

#[derive(Clone, Debug)]
pub struct Symmetric {
    dimension: usize,
    size: Size,
    /// Row by row; empty in the diagonal form.
    pub(super) dense: Vec<Block>,
    pub(super) diagonal: Vector,
}

impl Symmetric {
    /// A zero matrix, of the form that goes with these arms.
    pub fn new(arms: &Rows) -> Self {
        let (dimension, width) = (arms.dimension(), arms.dimension().div_ceil(LANES));
        let (blocks, entries) = if arms.is_diagonal() { (0, dimension) } else { (width * width * LANES, 0) };
        Self {
            dimension,
            size: Size::of(dimension, arms.len()),
            dense: vec![Block::default(); blocks],
            diagonal: Vector::zeros(entries),
        }
    }

    #[inline(always)]
    pub fn apply_in<C: Cpu>(&self, cpu: C, vector: &Vector, out: &mut Vector) {
        if self.dense.is_empty() {
            return multiply(cpu, self.diagonal.part(cpu), vector.part(cpu), out.part_mut(cpu));
        }
        let (width, depth) = (cpu.width(self.dimension), cpu.depth(self.dimension).next_multiple_of(2));
        let (dense, (pairs, _)) = (&self.dense[..width * depth], flat(&vector.blocks)[..depth].as_chunks::<2>());
        for (block, out) in out.blocks[..width].iter_mut().enumerate() {
            let mut sums = [splat(cpu, 0.0); 2];
            for (pair, values) in pairs.iter().enumerate() {
                for n in 0..2 {
                    sums[n] = dense[(2 * pair + n) * width + block].load(cpu).mul_add(values[n], sums[n]);
                }
            }
            out.store(sums[0] + sums[1]);
        }
    }

    pub fn apply(&self, vector: &Vector, out: &mut Vector) {
        with_depth!(self.size, cpu => self.apply_in(cpu, vector, out));
    }

    /// vᵀMv.
    pub fn quadratic(&self, vector: &Vector) -> f64 {
        let rows = self.dense.chunks_exact(vector.blocks.len()).zip(vector.iter());
        let dense = rows.map(|(row, entry)| entry * vectorized!(simd => dot(simd, row, &vector.blocks)));
        dense.chain(self.diagonal.iter().zip(vector.iter()).map(|(own, entry)| own * entry * entry)).sum()
    }

    /// Adds scale·vvᵀ; the diagonal form keeps only its diagonal.
    #[inline(always)]
    pub fn add_outer_in<C: Cpu>(&mut self, cpu: C, scale: f64, vector: &Vector) {
        if self.dense.is_empty() {
            for (entry, values) in self.diagonal.part_mut(cpu).iter_mut().zip(vector.part(cpu)) {
                entry.store((values.load(cpu) * scale).mul_add(values.load(cpu), entry.load(cpu)));
            }
            return;
        }
        let (width, depth) = (cpu.width(self.dimension), cpu.depth(self.dimension));
        let (dense, blocks) = (&mut self.dense[..width * depth], &vector.blocks[..width]);
        for (block, values) in blocks.iter().enumerate() {
            let scaled = values.load(cpu) * scale;
            for (row, &value) in flat(blocks)[..depth].iter().enumerate() {
                let entry = &mut dense[row * width + block];
                entry.store(scaled.mul_add(value, entry.load(cpu)));
            }
        }
    }

    /// Becomes Σ weights[i]·rᵢrᵢᵀ over dense rows.
    pub(super) fn set_gram(&mut self, rows: &[Block], weights: &[Block], picker: &mut Picker) {
        let width = self.dimension.div_ceil(LANES);
        build_gram((self.size, self.dimension), rows, weights, picker, &mut self.dense);
        let entries = flat_mut(&mut self.dense);
        for row in QUAD..self.dimension {
            for column in 0..row / QUAD * QUAD {
                entries[column * width * LANES + row] = entries[row * width * LANES + column];
            }
        }
    }

    /// `out[a] = aᵀMa` for the arms that the matrix was made for.
    pub fn quadratic_forms(&self, arms: &Rows, out: &mut Vector) {
        let (dimension, stride) = (self.dimension, self.dimension.next_multiple_of(LANES));
        vectorized!(simd => match &arms.layout {
            Layout::Diagonal(entries) => {
                for ((out, entry), own) in out.blocks.iter_mut().zip(&entries.blocks).zip(&self.diagonal.blocks) {
                    out.store(entry.load(simd) * entry.load(simd) * own.load(simd));
                }
            }
            Layout::Dense { panels, .. } => {
                let form = Form::<f64, false> { matrix: flat(&self.dense), stride, inverse_pivots: &[], shift: None };
                form.of_panels::<_, f64x8<_>>(simd, dimension, (panels, dimension), &mut out.blocks);
            }
        });
    }
}
