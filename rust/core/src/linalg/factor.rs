//! The inverse of a design V = ridge·I + Σ wₐ·aaᵀ.

use super::elimination::{eliminate, solve};
use super::forms::Form;
use super::gram::{self, Picker, gram};
use super::rows::{Layout, multiply};
use super::simd::*;
use super::{Rows, Symmetric, Vector};

#[derive(Clone, Debug)]
pub struct Factor {
    dimension: usize,
    /// Σ wₐ·aaᵀ, on and below the diagonal; empty for diagonal arms, as is `work`.
    design: Vec<Block>,
    ridge: f64,
    /// See [`eliminate`].
    work: Vec<Block>,
    /// D⁻¹.
    inverse_pivots: Vector,
    is_definite: bool,
    picker: Picker,
    panels: Vec<Block>,
}

/// Runs a kernel with the blocks per row as a constant when they are few.
macro_rules! with_size {
    ($dimension:expr, $size:ident => $body:expr) => {
        match $dimension.div_ceil(LANES) {
            1 => vectorized!(simd => { let $size = (simd, 1, $dimension.min(LANES)); $body }),
            2 => vectorized!(simd => { let $size = (simd, 2, $dimension.min(2 * LANES)); $body }),
            3 => vectorized!(simd => { let $size = (simd, 3, $dimension.min(3 * LANES)); $body }),
            width => vectorized!(simd => { let $size = (simd, width, $dimension); $body }),
        }
    };
}

impl Factor {
    pub const CHOSEN: usize = 2 * LANES;

    pub fn new(arms: &Rows) -> Self {
        let dimension = arms.dimension();
        let width = if arms.is_diagonal() { 0 } else { dimension.div_ceil(LANES) };
        let mut picker = Picker::default();
        picker.fit(if width > 0 { arms.len() } else { 0 });
        Self {
            dimension,
            design: vec![Block::default(); width * width * LANES],
            ridge: 0.0,
            work: vec![Block::default(); 2 * width * width * LANES],
            inverse_pivots: Vector::zeros(dimension),
            is_definite: true,
            picker,
            panels: vec![Block::default(); width * Self::CHOSEN],
        }
    }

    pub fn of(arms: &Rows, weights: &Vector, ridge: f64) -> Self {
        let mut factor = Self::new(arms);
        factor.build(arms, weights, ridge);
        factor
    }

    /// The multiply-adds of [`Self::build`] and [`Self::norms`] together.
    pub fn work(arms: &Rows, rows: &Rows) -> usize {
        let per_entry = if arms.is_diagonal() { 1 } else { arms.dimension() };
        (arms.work() + rows.work()) * per_entry + 64
    }

    /// Arms of weight zero cost nothing. The design should be positive definite.
    pub fn build(&mut self, arms: &Rows, weights: &Vector, ridge: f64) {
        self.build_above(0.0, arms, weights, ridge);
    }

    /// Leaves out the arms of weight `cut` or less. Unless that is 0, the arms must be dense and many.
    pub fn build_above(&mut self, cut: f64, arms: &Rows, weights: &Vector, ridge: f64) {
        with_size!(self.dimension, size => self.build_sized(size, arms, (weights, cut), ridge));
    }

    /// `out = Σ wₐ·aaᵀ·vector` over the arms with a weight in (`low`, `high`]. They must be dense and many.
    pub fn apply_part(&mut self, range: (f64, f64), arms: &Rows, weights: &Vector, vector: &Vector, out: &mut Vector) {
        let Layout::Dense { rows, .. } = &arms.layout else { unreachable!("no diagonal arm is left out") };
        gram::apply(rows, &weights.blocks, range, &mut self.picker, &vector.blocks, &mut out.blocks);
    }

    #[inline(always)]
    pub fn build_in<C: Cpu>(&mut self, cpu: C, arms: &Rows, weights: &Vector, ridge: f64) {
        if C::SMALL == 0 {
            self.build(arms, weights, ridge)
        } else {
            self.build_sized((cpu.simd(), 1, C::SMALL), arms, (weights, 0.0), ridge)
        }
    }

    #[inline(always)]
    fn build_sized<S: Simd>(&mut self, size: Size<S>, arms: &Rows, (weights, cut): (&Vector, f64), ridge: f64) {
        let (simd, width, dimension) = size;
        match &arms.layout {
            Layout::Diagonal(entries) => {
                let mut least = splat(simd, 1.0);
                for (block, out) in self.inverse_pivots.blocks[..width].iter_mut().enumerate() {
                    let (entry, real) = (entries.blocks[block].load(simd), within(simd, block, dimension));
                    let pivot = (entry * entry).mul_add(weights.blocks[block].load(simd), ridge);
                    least = real.select(least.min(pivot), least);
                    out.store(real.select(pivot.recip(), splat(simd, 0.0)));
                }
                self.is_definite = least.simd_gt(0.0).all_true();
            }
            Layout::Dense { rows, .. } => {
                gram(size, rows, (&weights.blocks, cut), &mut self.picker, &mut self.design);
                self.is_definite = eliminate(
                    size,
                    &self.design,
                    (ridge, true),
                    &mut self.work,
                    flat_mut(&mut self.inverse_pivots.blocks),
                );
            }
        }
        self.ridge = ridge;
    }

    /// Builds ratio·V − U from two dense designs, which is definite if no variance is `ratio` times larger under V than under U.
    pub fn build_difference(&mut self, ratio: f64, design: &Self, other: &Self) {
        self.ridge = ratio * design.ridge - other.ridge;
        with_size!(self.dimension, size => {
            let (simd, width, dimension) = size;
            let rows = design.design.chunks_exact(width).zip(other.design.chunks_exact(width)).take(dimension);
            for (row, (out, (own, other))) in self.design.chunks_exact_mut(width).zip(rows).enumerate() {
                for block in 0..width.min(row / LANES + 1) {
                    out[block].store(own[block].load(simd).mul_sub(ratio, other[block].load(simd)));
                }
            }
            self.is_definite = eliminate(size, &self.design, (self.ridge, false), &mut self.work, &mut self.inverse_pivots);
        });
    }

    /// Takes over the design of `other`, times `scale`, to be the U of [`Self::build_difference`].
    pub fn copy_design(&mut self, other: &Self, scale: f64) {
        flat_mut(&mut self.design).iter_mut().zip(flat(&other.design)).for_each(|(own, other)| *own = other * scale);
        self.ridge = other.ridge * scale;
    }

    /// Whether every eigenvalue of the design is above `level`. The factors are lost.
    pub fn exceeds(&mut self, level: f64) -> bool {
        if self.work.is_empty() {
            return level * self.inverse_pivots.largest() < 1.0;
        }
        let ridge = self.ridge - level;
        level.is_finite()
            && with_size!(self.dimension, size => eliminate(size, &self.design, (ridge, false), &mut self.work, &mut self.inverse_pivots))
    }

    pub fn log_determinant(&self) -> f64 {
        -self.inverse_pivots.iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// With a negative ridge this tests the least eigenvalue.
    pub fn is_definite(&self) -> bool {
        self.is_definite
    }

    /// Axis `index` of the unit ellipsoid of V: the axes v satisfy Σ vvᵀ = V⁻¹.
    pub fn axis(&self, index: usize) -> Vector {
        let start = (2 * index + 1) * self.dimension.next_multiple_of(LANES);
        let entry = |column| flat(&self.work).get(start + column).copied().unwrap_or(f64::from(column == index));
        Vector::from_fn(self.dimension, |column| self.inverse_pivots[index].sqrt() * entry(column))
    }

    /// Overwrites the design.
    pub fn invert_into(&mut self, out: &mut Symmetric) {
        if self.work.is_empty() {
            return out.diagonal.copy_from_slice(&self.inverse_pivots);
        }
        let width = self.dimension.div_ceil(LANES);
        for (row, both) in self.design.chunks_exact_mut(width).zip(self.work.chunks_exact(2 * width)) {
            row.copy_from_slice(&both[width..]);
        }
        out.set_gram(&self.design[..width * self.dimension], &self.inverse_pivots.blocks, &mut self.picker);
    }

    /// `out = V⁻¹·vector`; returns the squared norm of `vector` under V⁻¹.
    pub fn solve(&self, vector: &Vector, out: &mut Vector) -> f64 {
        with_size!(self.dimension, size => self.solve_sized(size, vector, out))
    }

    #[inline(always)]
    pub fn solve_in<C: Cpu>(&self, cpu: C, vector: &Vector, out: &mut Vector) -> f64 {
        if C::SMALL == 0 { self.solve(vector, out) } else { self.solve_sized((cpu.simd(), 1, C::SMALL), vector, out) }
    }

    #[inline(always)]
    fn solve_sized<S: Simd>(&self, size: Size<S>, vector: &Vector, out: &mut Vector) -> f64 {
        let (simd, width, _) = size;
        if self.work.is_empty() {
            multiply(simd, &self.inverse_pivots.blocks[..width], &vector.blocks[..width], &mut out.blocks[..width]);
            return dot(simd, &vector.blocks[..width], &out.blocks[..width]);
        }
        solve(size, &self.work, flat(&self.inverse_pivots.blocks), &vector.blocks, &mut out.blocks)
    }

    /// `out[i]` = the squared norm under V⁻¹ of `centre − slope·row i`.
    pub fn norms(&self, rows: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        with_size!(self.dimension, size => self.norms_sized(size, rows, (centre, slope), &mut out.blocks));
    }

    #[inline(always)]
    pub fn norms_in<C: Cpu>(&self, cpu: C, rows: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        match C::SMALL {
            0 => self.norms(rows, centre, slope, out),
            small => self.norms_sized((cpu.simd(), 1, small), rows, (centre, slope), out.part_mut(cpu)),
        }
    }

    #[inline(always)]
    fn norms_sized<S: Simd>(&self, size: Size<S>, rows: &Rows, (centre, slope): (&Vector, f64), out: &mut [Block]) {
        let (simd, width, dimension) = size;
        let (centre, pivots) = (&centre.blocks[..width], &self.inverse_pivots.blocks[..width]);
        let panels = match &rows.layout {
            Layout::Diagonal(entries) => {
                return diagonal_norms(simd, pivots, &entries.blocks[..width], (centre, slope), out);
            }
            Layout::Dense { panels, .. } => panels,
        };
        if !self.work.is_empty() {
            return self.form(width, flat(centre), slope).of_panels(size, panels, dimension, out);
        }
        for (panel, out) in panels.chunks_exact(dimension).zip(out) {
            let mut total = splat(simd, 0.0);
            for ((column, &centre), &pivot) in panel.iter().zip(flat(centre)).zip(flat(pivots)) {
                let offsets = column.load(simd).mul_add(-slope, centre);
                total = (offsets * pivot).mul_add(offsets, total);
            }
            out.store(total);
        }
    }

    #[inline(always)]
    fn form<'a>(&'a self, width: usize, centre: &'a [f64], slope: f64) -> Form<'a, true> {
        let (matrix, inverse_pivots) = (flat(&self.work[width..]), flat(&self.inverse_pivots.blocks));
        Form { matrix, stride: 2 * width * LANES, inverse_pivots, centre, slope }
    }

    /// [`Self::norms`] for up to [`Self::CHOSEN`] rows. The arms and the table must be dense.
    pub fn chosen_norms(&mut self, table: &Rows, chosen: &[u32], centre: &Vector, slope: f64) -> [f64; Self::CHOSEN] {
        let Layout::Dense { rows, .. } = &table.layout else { unreachable!("diagonal rows are never screened") };
        let mut out = [Block::default(); 2];
        with_size!(self.dimension, size => {
            let (simd, width, _) = size;
            for (chosen, panel) in chosen.chunks(LANES).zip(self.panels.chunks_exact_mut(width * LANES)) {
                let mut group = [&rows[..width]; LANES];
                group.iter_mut().zip(chosen).for_each(|(row, &index)| *row = &rows[index as usize * width..][..width]);
                for (block, columns) in panel.as_chunks_mut().0.iter_mut().enumerate() {
                    transpose(simd, group.map(|row| &row[block]), columns);
                }
            }
            let out = &mut out[..chosen.len().div_ceil(LANES)];
            self.form(width, centre, slope).of_panels(size, &self.panels, width * LANES, out);
        });
        bytemuck::cast(out)
    }
}

#[inline(always)]
fn diagonal_norms<S: Simd>(
    simd: S,
    pivots: &[Block],
    entries: &[Block],
    (centre, slope): (&[Block], f64),
    out: &mut [Block],
) {
    let mut total = splat(simd, 0.0);
    for (centre, pivot) in centre.iter().zip(pivots) {
        total += centre.load(simd) * centre.load(simd) * pivot.load(simd);
    }
    let total = splat(simd, total.reduce_sum());
    for (block, out) in out.iter_mut().enumerate() {
        let (own, pivot) = (centre[block].load(simd), pivots[block].load(simd));
        let changed = own - entries[block].load(simd) * slope;
        out.store((total - own * own * pivot).max(0.0) + changed * changed * pivot);
    }
}
