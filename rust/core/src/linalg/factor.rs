//! The inverse of a design V = ridge·I + Σ wₐ·aaᵀ.

use super::elimination::{eliminate, solve};
use super::forms::Form;
use super::gram::{Picker, build_gram, gram};
use super::rows::{Layout, multiply};
use super::simd::*;
use super::single::Single;
use super::{Rows, Symmetric, Vector};

#[derive(Clone, Debug)]
pub struct Factor {
    pub(super) dimension: usize,
    size: Size,
    /// Σ wₐ·aaᵀ, on and below the diagonal; empty for diagonal arms, as is `work`.
    pub(super) design: Vec<Block>,
    pub(super) ridge: f64,
    /// See [`eliminate`].
    pub(super) work: Vec<Block>,
    /// D⁻¹.
    pub(super) inverse_pivots: Vector,
    pub(super) is_definite: bool,
    pub(super) picker: Picker,
    pub(super) single: Single,
    /// Room for the sums of a rough design, and of its refinement.
    pub(super) sums: Vec<Block>,
}

impl Factor {
    pub fn new(arms: &Rows) -> Self {
        let dimension = arms.dimension();
        let width = if arms.is_diagonal() { 0 } else { dimension.div_ceil(LANES) };
        Self {
            dimension,
            size: Size::of(dimension, arms.len()),
            design: vec![Block::default(); width * width * LANES],
            ridge: 0.0,
            work: vec![Block::default(); 2 * width * width * LANES],
            inverse_pivots: Vector::zeros(dimension),
            is_definite: true,
            picker: Picker::default(),
            single: Single::default(),
            sums: Vec::new(),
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
        match &arms.layout {
            Layout::Diagonal(entries) => vectorized!(simd => self.build_diagonal(simd, entries, weights, ridge)),
            Layout::Dense { rows, .. } => {
                build_gram((self.size, self.dimension), rows, &weights.blocks, &mut self.picker, &mut self.design);
                (self.ridge, self.is_definite) = (ridge, self.eliminate(ridge, true));
            }
        }
    }

    #[inline(always)]
    pub fn build_in<C: Cpu>(&mut self, cpu: C, arms: &Rows, weights: &Vector, ridge: f64) {
        match &arms.layout {
            _ if const { C::DEPTH == 0 } => self.build(arms, weights, ridge),
            Layout::Diagonal(entries) => self.build_diagonal(cpu, entries, weights, ridge),
            Layout::Dense { rows, .. } => {
                gram(cpu, self.dimension, rows, &weights.blocks, &mut self.picker, &mut self.design);
                (self.ridge, self.is_definite) = (ridge, self.eliminate_in(cpu, ridge, true));
            }
        }
    }

    #[inline(always)]
    fn build_diagonal<C: Cpu>(&mut self, cpu: C, entries: &Vector, weights: &Vector, ridge: f64) {
        let mut least = splat(cpu, 1.0);
        for (block, out) in self.inverse_pivots.part_mut(cpu).iter_mut().enumerate() {
            let (entry, real) = (entries.blocks[block].load(cpu), within(cpu, block, self.dimension));
            let pivot = (entry * entry).mul_add(weights.blocks[block].load(cpu), ridge);
            least = real.select(least.min(pivot), least);
            out.store(real.select(pivot.recip(), splat(cpu, 0.0)));
        }
        (self.ridge, self.is_definite) = (ridge, least.simd_gt(0.0).all_true());
    }

    pub(super) fn eliminate(&mut self, ridge: f64, invert: bool) -> bool {
        with_depth!(self.size, cpu => self.eliminate_in(cpu, ridge, invert))
    }

    #[inline(always)]
    fn eliminate_in<C: Cpu>(&mut self, cpu: C, ridge: f64, invert: bool) -> bool {
        self.single.is_current = false;
        let inverse_pivots = flat_mut(&mut self.inverse_pivots.blocks);
        eliminate(cpu, self.dimension, &self.design, (ridge, invert), &mut self.work, inverse_pivots)
    }

    /// Builds ratio·V − U from two dense designs, which is definite if no variance is `ratio` times larger under V than under U.
    pub fn build_difference(&mut self, ratio: f64, design: &Self, other: &Self) {
        self.ridge = ratio * design.ridge - other.ridge;
        vectorized!(simd => {
            let (width, dimension) = (simd.width(self.dimension), self.dimension);
            let rows = design.design.chunks_exact(width).zip(other.design.chunks_exact(width)).take(dimension);
            for (row, (out, (own, other))) in self.design.chunks_exact_mut(width).zip(rows).enumerate() {
                for block in 0..width.min(row / LANES + 1) {
                    out[block].store(own[block].load(simd).mul_sub(ratio, other[block].load(simd)));
                }
            }
        });
        self.is_definite = self.eliminate(self.ridge, false);
    }

    /// Takes over the design of `other`, to be the U of [`Self::build_difference`].
    pub fn copy_design(&mut self, other: &Self) {
        self.design.copy_from_slice(&other.design);
        self.ridge = other.ridge;
    }

    /// Whether every eigenvalue of the design is above `level`. The factors are lost.
    pub fn exceeds(&mut self, level: f64) -> bool {
        if self.work.is_empty() {
            return level * self.inverse_pivots.largest() < 1.0;
        }
        level.is_finite() && self.eliminate(self.ridge - level, false)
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
        with_depth!(self.size, cpu => self.solve_here(cpu, vector, out))
    }

    #[inline(always)]
    pub fn solve_in<C: Cpu>(&self, cpu: C, vector: &Vector, out: &mut Vector) -> f64 {
        if const { C::DEPTH > 0 } { self.solve_here(cpu, vector, out) } else { self.solve(vector, out) }
    }

    #[inline(always)]
    fn solve_here<C: Cpu>(&self, cpu: C, vector: &Vector, out: &mut Vector) -> f64 {
        if self.work.is_empty() {
            multiply(cpu, self.inverse_pivots.part(cpu), vector.part(cpu), out.part_mut(cpu));
            return dot(cpu, vector.part(cpu), out.part(cpu));
        }
        let inverse_pivots = flat(&self.inverse_pivots.blocks);
        widest!(solve::<C>(cpu, self.dimension, &self.work, inverse_pivots, &vector.blocks, &mut out.blocks))
    }

    /// `out[i]` = the squared norm under V⁻¹ of `centre − slope·row i`.
    pub fn norms(&self, rows: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        vectorized!(simd => self.norms_in(simd, rows, centre, slope, out));
    }

    #[inline(always)]
    pub fn norms_in<C: Cpu>(&self, cpu: C, rows: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        let (dimension, out) = (self.dimension, out.part_mut(cpu));
        let (centre, pivots) = (centre.part(cpu), self.inverse_pivots.part(cpu));
        let panels = match &rows.layout {
            Layout::Diagonal(entries) => return diagonal_norms(cpu, pivots, entries.part(cpu), (centre, slope), out),
            Layout::Dense { panels, .. } => panels,
        };
        if !self.work.is_empty() {
            return match const { C::IS_SMALL } {
                true => self.panel_norms_in(cpu, (panels, dimension), centre, slope, (out, rows.len())),
                false => self.panel_norms((panels, dimension), centre, slope, (out, rows.len())),
            };
        }
        for (panel, out) in panels.chunks_exact(dimension).zip(out) {
            let mut total = splat(cpu, 0.0);
            for ((column, &centre), &pivot) in panel.iter().zip(flat(centre)).zip(flat(pivots)) {
                let offsets = column.load(cpu).mul_add(-slope, centre);
                total = (offsets * pivot).mul_add(offsets, total);
            }
            out.store(total);
        }
    }

    /// `out` comes with the number of rows.
    pub(super) fn panel_norms(
        &self,
        panels: (&[Block], usize),
        centre: &[Block],
        slope: f64,
        out: (&mut [Block], usize),
    ) {
        // Over many rows, three columns of padding cost more than a constant depth saves.
        let size = if self.dimension % QUAD == 1 && out.1 > QUAD * LANES { Size::ANY } else { self.size };
        with_depth!(size, cpu => self.panel_norms_in(cpu, panels, centre, slope, out));
    }

    #[inline(always)]
    fn panel_norms_in<C: Cpu>(
        &self,
        cpu: C,
        (panels, stride): (&[Block], usize),
        centre: &[Block],
        slope: f64,
        (out, rows): (&mut [Block], usize),
    ) {
        let (width, shift) = (cpu.width(self.dimension), Some((flat(centre), -slope)));
        let (matrix, inverse_pivots) = (flat(&self.work[width..]), flat(&self.inverse_pivots.blocks));
        let (form, mut whole) =
            (Form::<f64, true> { matrix, stride: 2 * width * LANES, inverse_pivots, shift }, out.len());
        // Among few panels, the empty half of the last is much of the work.
        if const { !C::IS_SMALL && !C::HAS_ROOM && C::DEPTH > 0 && C::DEPTH <= 2 * LANES }
            && rows + QUAD <= whole * LANES
        {
            whole -= 1;
            form.of_panels::<C, f64x4<_>>(
                cpu,
                self.dimension,
                (&panels[whole * stride..], stride),
                &mut out[whole..][..1],
            );
        }
        form.of_panels::<C, C::Lanes>(cpu, self.dimension, (panels, stride), &mut out[..whole]);
    }

    /// The norms of this many rows take no longer than those of fewer.
    pub fn rows_at_once(&self) -> usize {
        if self.single.is_current {
            2 * LANES
        } else if self.dimension <= 2 * LANES {
            QUAD
        } else {
            LANES
        }
    }
}

#[inline(always)]
fn diagonal_norms<C: Cpu>(
    cpu: C,
    pivots: &[Block],
    entries: &[Block],
    (centre, slope): (&[Block], f64),
    out: &mut [Block],
) {
    let mut total = splat(cpu, 0.0);
    for (centre, pivot) in centre.iter().zip(pivots) {
        total += centre.load(cpu) * centre.load(cpu) * pivot.load(cpu);
    }
    let total = splat(cpu, total.reduce_sum());
    for (block, out) in out.iter_mut().enumerate() {
        let (own, pivot) = (centre[block].load(cpu), pivots[block].load(cpu));
        let changed = own - entries[block].load(cpu) * slope;
        out.store((total - own * own * pivot).max(0.0) + changed * changed * pivot);
    }
}
