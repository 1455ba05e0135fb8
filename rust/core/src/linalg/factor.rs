//! The inverse of a design V = ridge·I + Σ wₐ·aaᵀ, held as TᵀD⁻¹T with T unit lower triangular.
//!
//! Keeping T rather than its inverse turns every solve into products, which have no chain to wait on.

use super::gram::{gram, nonzero};
use super::rows::{Layout, multiply};
use super::simd::*;
use super::{Rows, Symmetric, Vector};

/// A pivot this small beside its diagonal entry is rounding noise, and is raised to it.
const PIVOT_FLOOR: f64 = 1e-15;

#[derive(Clone, Debug)]
pub struct Factor {
    dimension: usize,
    /// T, row by row; empty for diagonal arms.
    lower: Vec<Block>,
    /// V and then its eliminated form, row by row.
    upper: Vec<Block>,
    /// D⁻¹.
    inverse_pivots: Vector,
    list: Vec<u32>,
    panel: Vec<Block>,
}

/// Calls a kernel with the blocks per row as a constant when they are few, so that its loops unroll.
macro_rules! with_width {
    ($dimension:expr, $width:ident => $body:expr) => {
        match $dimension.div_ceil(LANES) {
            1 => vectorized!(simd => { let $width = (simd, 1); $body }),
            2 => vectorized!(simd => { let $width = (simd, 2); $body }),
            3 => vectorized!(simd => { let $width = (simd, 3); $body }),
            width => vectorized!(simd => { let $width = (simd, width); $body }),
        }
    };
}

impl Factor {
    pub fn new(arms: &Rows) -> Self {
        let dimension = arms.dimension();
        let width = if arms.is_diagonal() { 0 } else { dimension.div_ceil(LANES) };
        Self {
            dimension,
            lower: vec![Block::default(); width * width * LANES],
            upper: vec![Block::default(); width * width * LANES],
            inverse_pivots: Vector::zeros(dimension),
            list: vec![0; arms.len().max(dimension).next_multiple_of(LANES)],
            panel: vec![Block::default(); dimension],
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

    /// Arms of weight zero cost nothing. The design must be positive definite.
    pub fn build(&mut self, arms: &Rows, weights: &Vector, ridge: f64) {
        match &arms.layout {
            Layout::Diagonal(entries) => vectorized!(simd => {
                for (block, out) in self.inverse_pivots.blocks.iter_mut().enumerate() {
                    let entry = entries.blocks[block].load(simd);
                    let pivot = (entry * entry).mul_add(weights.blocks[block].load(simd), ridge);
                    out.store(within(simd, block, self.dimension).select(pivot.recip(), splat(simd, 0.0)));
                }
            }),
            Layout::Dense { rows, .. } => with_width!(self.dimension, shape => {
                let listed = nonzero(shape.0, &weights.blocks, &mut self.list);
                gram(shape.0, (rows, shape.1, self.dimension), weights, listed, &mut self.upper);
                eliminate(shape, ridge, &mut self.upper, &mut self.lower, &mut self.inverse_pivots);
            }),
        }
    }

    pub fn log_determinant(&self) -> f64 {
        -self.inverse_pivots.iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// Whether no pivot had to be raised; with a negative ridge this tests the least eigenvalue.
    pub fn is_definite(&self) -> bool {
        let stride = self.dimension.next_multiple_of(LANES);
        let raw = |row: usize| flat(&self.upper).get(row * stride + row).copied().unwrap_or(1.0);
        (self.inverse_pivots.iter().enumerate())
            .all(|(row, &pivot)| pivot > 0.0 && pivot.is_finite() && raw(row) > 0.0)
    }

    /// Axis `index` of the unit ellipsoid of V: the axes v satisfy Σ vvᵀ = V⁻¹.
    pub fn axis(&self, index: usize) -> Vector {
        let (start, scale) =
            (index * self.dimension.next_multiple_of(LANES), self.inverse_pivots[index].sqrt());
        let entry =
            |column| flat(&self.lower).get(start + column).copied().unwrap_or(f64::from(column == index));
        Vector::from_fn(self.dimension, |column| scale * entry(column))
    }

    pub fn invert_into(&mut self, out: &mut Symmetric) {
        if self.lower.is_empty() {
            out.diagonal.copy_from_slice(&self.inverse_pivots);
        } else {
            out.set_gram(&self.lower, &self.inverse_pivots, &mut self.list);
        }
    }

    /// `out = V⁻¹·vector`; returns the squared norm of `vector` under V⁻¹.
    pub fn solve(&self, vector: &Vector, out: &mut Vector) -> f64 {
        if self.lower.is_empty() {
            return vectorized!(simd => {
                multiply(simd, &self.inverse_pivots, vector, out);
                dot(simd, &vector.blocks, &out.blocks)
            });
        }
        with_width!(self.dimension, shape => {
            let (simd, width) = shape;
            let (vector, out) = (&vector.blocks[..width], &mut out.blocks[..width]);
            let mut norm = 0.0;
            for out in out.iter_mut() {
                out.store(splat(simd, 0.0));
            }
            for (row, &pivot) in self.lower.chunks_exact(width).zip(self.inverse_pivots.iter()) {
                let product = dot(simd, row, vector);
                norm += product * (product * pivot);
                add_scaled(simd, out, product * pivot, row);
            }
            norm
        })
    }

    /// `out[i]` = the squared norm under V⁻¹ of `centre − slope·row i`.
    pub fn norms(&mut self, rows: &Rows, centre: &Vector, slope: f64, out: &mut Vector) {
        let dimension = self.dimension;
        vectorized!(simd => match &rows.layout {
            Layout::Diagonal(entries) => diagonal_norms(simd, &self.inverse_pivots, entries, (centre, slope), out),
            Layout::Dense { panels, .. } => {
                let centre = &centre[..dimension];
                for (block, out) in out.blocks.iter_mut().enumerate() {
                    let (source, panel) = (&panels[block * dimension..][..dimension], &mut self.panel[..dimension]);
                    for column in 0..dimension {
                        panel[column].store(source[column].load(simd).mul_add(-slope, centre[column]));
                    }
                    out.store(self.panel_norms(simd));
                }
            }
        });
    }

    /// [`Self::norms`] for up to eight chosen rows of a dense table.
    pub fn chosen_norms(&mut self, table: &Rows, chosen: &[u32], centre: &Vector, slope: f64) -> Block {
        let Layout::Dense { rows, .. } = &table.layout else {
            unreachable!("diagonal rows are never screened")
        };
        let width = self.dimension.div_ceil(LANES);
        for (lane, &index) in chosen.iter().take(LANES).enumerate() {
            for (block, &value) in self.panel.iter_mut().zip(flat(&rows[index as usize * width..][..width])) {
                block.0[lane] = value;
            }
        }
        let mut norms = Block::default();
        vectorized!(simd => {
            let used = within(simd, 0, chosen.len());
            for (block, &centre) in self.panel.iter_mut().zip(centre.iter()) {
                block.store(used.select(block.load(simd).mul_add(-slope, centre), splat(simd, 0.0)));
            }
            norms.store(self.panel_norms(simd));
        });
        norms
    }

    #[inline(always)]
    fn panel_norms<S: Simd>(&self, simd: S) -> f64x8<S> {
        let (pivots, panel) = (flat(&self.inverse_pivots.blocks), &self.panel[..]);
        let mut total = splat(simd, 0.0);
        if self.lower.is_empty() {
            for (block, &pivot) in panel.iter().zip(pivots) {
                total = (block.load(simd) * pivot).mul_add(block.load(simd), total);
            }
            return total;
        }
        let (lower, stride) = (flat(&self.lower), pivots.len());
        let mut top = 0;
        while top < panel.len() {
            let (part, high) = match panel.len() - top {
                1 | 2 => (strip_norms::<S, 2>(simd, (lower, stride), pivots, top, panel), 2),
                5.. if S::f64s::LEN == LANES => {
                    (strip_norms::<S, 8>(simd, (lower, stride), pivots, top, panel), 8)
                }
                _ => (strip_norms::<S, 4>(simd, (lower, stride), pivots, top, panel), 4),
            };
            total += part;
            top += high;
        }
        total
    }
}

/// Σ (row of T · y)²/D over `HIGH` rows, for the eight vectors y of a panel.
#[inline(always)]
fn strip_norms<S: Simd, const HIGH: usize>(
    simd: S,
    (lower, stride): (&[f64], usize),
    pivots: &[f64],
    top: usize,
    panel: &[Block],
) -> f64x8<S> {
    let panel = &panel[..(top + HIGH).min(panel.len())];
    let mut rows = [lower; HIGH];
    for n in 0..HIGH {
        rows[n] = &lower[(top + n) * stride..][..panel.len()];
    }
    let mut sums = [splat(simd, 0.0); HIGH];
    for (column, block) in panel.iter().enumerate() {
        for n in 0..HIGH {
            sums[n] = block.load(simd).mul_add(rows[n][column], sums[n]);
        }
    }
    let (pivots, mut totals) = (&pivots[top..][..HIGH], [splat(simd, 0.0); 2]);
    for n in 0..HIGH {
        totals[n % 2] = (sums[n] * sums[n]).mul_add(pivots[n], totals[n % 2]);
    }
    totals[0] + totals[1]
}

#[inline(always)]
fn diagonal_norms<S: Simd>(
    simd: S,
    pivots: &Vector,
    entries: &Vector,
    line: (&Vector, f64),
    out: &mut Vector,
) {
    let (centre, slope) = line;
    let mut total = splat(simd, 0.0);
    for (centre, pivot) in centre.blocks.iter().zip(&pivots.blocks) {
        total += centre.load(simd) * centre.load(simd) * pivot.load(simd);
    }
    let total = splat(simd, total.reduce_sum());
    for (block, out) in out.blocks.iter_mut().enumerate() {
        let (own, pivot) = (centre.blocks[block].load(simd), pivots.blocks[block].load(simd));
        let changed = own - entries.blocks[block].load(simd) * slope;
        out.store((total - own * own * pivot).max(0.0) + changed * changed * pivot);
    }
}

/// Gaussian elimination on [V | I], a row at a time: `upper` becomes D·Lᵀ and `lower` becomes T = L⁻¹.
#[inline(always)]
fn eliminate<S: Simd>(
    (simd, width): (S, usize),
    ridge: f64,
    upper: &mut [Block],
    lower: &mut [Block],
    inverse_pivots: &mut [f64],
) {
    for row in 0..inverse_pivots.len() {
        let (home, lane) = (row / LANES, row % LANES);
        let (upper_done, upper_row) = upper.split_at_mut(row * width);
        let (lower_done, lower_row) = lower.split_at_mut(row * width);
        let (upper_row, lower_row) = (&mut upper_row[..width], &mut lower_row[..width]);
        let done = Done { upper: upper_done, pivots: &inverse_pivots[..row], width, home, lane };
        let unit = indexes(simd, home).simd_eq(row as i32 as f64).select(splat(simd, 1.0), splat(simd, 0.0));
        let floor = (upper_row[home].0[lane] + ridge).abs() * PIVOT_FLOOR;
        upper_row[home].store(unit.mul_add(ridge, upper_row[home].load(simd)));
        for block in 0..width {
            if block >= home {
                let start = upper_row[block].load(simd);
                upper_row[block].store(done.subtract(simd, start, upper_done, block, 0));
            }
        }
        for block in 0..width {
            if block <= home {
                let start = if block == home { unit } else { splat(simd, 0.0) };
                lower_row[block].store(done.subtract(simd, start, lower_done, block, block * LANES));
            }
        }
        let pivot = upper_row[home].0[lane];
        inverse_pivots[row] = 1.0 / if pivot > floor { pivot } else { floor };
    }
}

/// The rows that are already eliminated, seen from the row whose diagonal entry is at (`home`, `lane`).
struct Done<'a> {
    upper: &'a [Block],
    pivots: &'a [f64],
    width: usize,
    home: usize,
    lane: usize,
}

impl Done<'_> {
    /// Takes its multiple of each row of `source`, from row `first` on, off one block.
    #[inline(always)]
    fn subtract<S: Simd>(
        &self,
        simd: S,
        start: f64x8<S>,
        source: &[Block],
        block: usize,
        first: usize,
    ) -> f64x8<S> {
        let mut sum = start;
        for row in first..self.pivots.len() {
            let multiple = self.upper[row * self.width + self.home].0[self.lane] * self.pivots[row];
            sum = (-source[row * self.width + block].load(simd)).mul_add(multiple, sum);
        }
        sum
    }
}
