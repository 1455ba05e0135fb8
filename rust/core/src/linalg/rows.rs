//! A fixed table of vectors: arms, answers or directions.

use std::ops::Range;
use std::sync::OnceLock;

use super::Vector;
use super::simd::*;

#[derive(Clone, Debug)]
pub struct Rows {
    len: usize,
    dimension: usize,
    pub(super) layout: Layout,
    /// The rows in single precision, once a rough design has needed them.
    pub(super) single: OnceLock<Vec<Block>>,
}

/// A second vector to project in the same pass over a table, and the place for its projection.
pub type Beside<'a> = Option<(&'a Vector, &'a mut Vector)>;

#[derive(Clone, Debug)]
pub(super) enum Layout {
    /// Held twice: row by row, and in panels of eight rows with a block for each coordinate.
    Dense { rows: Vec<Block>, panels: Vec<Block> },
    /// Row i is this entry times the unit vector eᵢ.
    Diagonal(Vector),
}

impl Rows {
    /// `fill(i, row)` writes row i over zeros.
    pub fn from_fn(len: usize, dimension: usize, mut fill: impl FnMut(usize, &mut Vector)) -> Self {
        let (mut table, mut row) = (Self::empty(dimension), Vector::zeros(dimension));
        table.refill(len, |rows| {
            for index in 0..len {
                row.blocks.fill(Block::default());
                fill(index, &mut row);
                rows.extend_from_slice(&row.blocks);
            }
        });
        table
    }

    /// The table must be dense.
    pub fn subset(&self, ids: &[u32]) -> Self {
        let mut subset = Self::empty(self.dimension);
        subset.become_subset(self, ids);
        subset
    }

    /// [`Self::subset`] of `all`, in the memory of an earlier one.
    pub fn become_subset(&mut self, all: &Self, ids: &[u32]) {
        let Layout::Dense { rows: all, .. } = &all.layout else { unreachable!("diagonal rows are never shortlisted") };
        let width = self.dimension.div_ceil(LANES);
        // A loop that only copies has many cache misses in flight at once.
        self.refill(ids.len(), |rows| {
            ids.iter().for_each(|&id| rows.extend(all[id as usize * width..][..width].iter().copied()))
        });
    }

    fn empty(dimension: usize) -> Self {
        let layout = Layout::Dense { rows: Vec::new(), panels: Vec::new() };
        Self { len: 0, dimension, layout, single: OnceLock::new() }
    }

    /// Makes room for `len` dense rows in all.
    pub fn reserve(&mut self, len: usize) {
        let Layout::Dense { rows, panels } = &mut self.layout else { unreachable!("diagonal rows are fixed") };
        rows.reserve_exact((len * self.dimension.div_ceil(LANES)).saturating_sub(rows.len()));
        panels.reserve_exact((len.div_ceil(LANES) * self.dimension + QUAD).saturating_sub(panels.len()));
    }

    /// `fill` appends the blocks of the `len` new rows.
    fn refill(&mut self, len: usize, fill: impl FnOnce(&mut Vec<Block>)) {
        self.reserve(len);
        let Layout::Dense { rows, panels } = &mut self.layout else { unreachable!("diagonal rows are fixed") };
        rows.clear();
        fill(rows);
        transpose_rows(rows, self.dimension, panels);
        (self.len, self.single) = (len, OnceLock::new());
    }

    pub fn diagonal(entries: Vector) -> Self {
        Self {
            len: entries.len(),
            dimension: entries.len(),
            layout: Layout::Diagonal(entries),
            single: OnceLock::new(),
        }
    }

    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "no caller has an empty table")]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    #[inline(always)]
    pub fn is_diagonal(&self) -> bool {
        matches!(self.layout, Layout::Diagonal(_))
    }

    /// The table must be dense.
    pub(super) fn panels(&self) -> &[Block] {
        let Layout::Dense { panels, .. } = &self.layout else { unreachable!("diagonal rows are never taken roughly") };
        panels
    }

    pub fn diagonal_entries(&self) -> Option<&Vector> {
        if let Layout::Diagonal(entries) = &self.layout { Some(entries) } else { None }
    }

    /// The multiply-adds of [`Self::project`].
    pub fn work(&self) -> usize {
        if self.is_diagonal() { self.len } else { self.len * self.dimension }
    }

    pub fn row(&self, index: usize) -> Vector {
        let mut row = Vector::zeros(self.dimension);
        self.copy_row(index, 1.0, &mut row);
        row
    }

    /// `out = scale * row`.
    pub fn copy_row(&self, index: usize, scale: f64, out: &mut Vector) {
        self.combine([(index, scale)], out);
    }

    pub fn combine<const N: usize>(&self, terms: [(usize, f64); N], out: &mut Vector) {
        vectorized!(simd => self.combine_in(simd, terms, out));
    }

    /// `out` = the sum of scale * row over the (row, scale) terms.
    #[inline(always)]
    pub fn combine_in<C: Cpu, const N: usize>(&self, cpu: C, terms: [(usize, f64); N], out: &mut Vector) {
        let width = cpu.width(self.dimension);
        for (block, out) in out.blocks[..width].iter_mut().enumerate() {
            let mut sum = splat(cpu, -0.0);
            for (index, scale) in terms {
                let part = match &self.layout {
                    Layout::Dense { rows, .. } => rows[index * width + block].load(cpu),
                    Layout::Diagonal(entries) => (indexes(cpu, block).simd_eq(index as i32 as f64))
                        .select(entries.blocks[block].load(cpu), splat(cpu, 0.0)),
                };
                sum += part * scale;
            }
            out.store(sum);
        }
    }

    /// `out[i] = ⟨row i, vector⟩`.
    pub fn project(&self, vector: &Vector, out: &mut Vector) {
        vectorized!(simd => self.project_in(simd, vector, out));
    }

    /// The projection on the rows that have a 1 in `kept`. Returns its squared length, and that on the other rows.
    pub fn project_on(&self, kept: &Vector, vector: &Vector, out: &mut Vector) -> [f64; 2] {
        vectorized!(simd => {
            self.project_in(simd, vector, out);
            out.keep_in(simd, kept)
        })
    }

    /// [`Self::project`], with perhaps another in the same pass.
    #[inline(always)]
    pub fn project_beside<C: Cpu>(&self, cpu: C, vector: &Vector, out: &mut Vector, beside: Beside) {
        match beside {
            Some((other, its)) => self.project_both([vector, other], [out, its]),
            None => self.project_in(cpu, vector, out),
        }
    }

    fn project_both(&self, vectors: [&Vector; 2], outs: [&mut Vector; 2]) {
        vectorized!(simd => self.project_each(simd, vectors, outs));
    }

    pub fn projected(&self, vector: &Vector) -> Vector {
        let mut out = Vector::zeros(self.len);
        self.project(vector, &mut out);
        out
    }

    #[inline(always)]
    pub fn project_in<C: Cpu>(&self, cpu: C, vector: &Vector, out: &mut Vector) {
        self.project_each(cpu, [vector], [out]);
    }

    #[inline(always)]
    fn project_each<C: Cpu, const M: usize>(&self, cpu: C, vectors: [&Vector; M], outs: [&mut Vector; M]) {
        let mut outs = outs.map(|out| out.part_mut(cpu));
        match &self.layout {
            Layout::Dense { panels, .. } => {
                project_panels(cpu, panels, 0..outs[0].len(), vectors.map(|vector| vector.coordinates(cpu)), &mut outs);
            }
            Layout::Diagonal(entries) => {
                for (vector, out) in vectors.into_iter().zip(outs) {
                    multiply(cpu, entries.part(cpu), vector.part(cpu), out);
                }
            }
        }
    }

    /// Σ weights[i] * row i.
    pub fn weighted_sum(&self, weights: &Vector, out: &mut Vector) {
        vectorized!(simd => match &self.layout {
            Layout::Dense { rows, .. } => {
                out.blocks.fill(Block::default());
                for (row, &weight) in rows.chunks_exact(out.blocks.len()).zip(weights.iter()).filter(|it| *it.1 != 0.0) {
                    add_scaled(simd, &mut out.blocks, weight, row);
                }
            }
            Layout::Diagonal(entries) => multiply(simd, &entries.blocks, &weights.blocks, &mut out.blocks),
        });
    }
}

#[inline(always)]
pub(super) fn multiply<C: Cpu>(cpu: C, left: &[Block], right: &[Block], out: &mut [Block]) {
    for ((out, left), right) in out.iter_mut().zip(left).zip(right) {
        out.store(left.load(cpu) * right.load(cpu));
    }
}

#[inline(always)]
pub(super) fn project_panels<C: Cpu, const M: usize>(
    cpu: C,
    panels: &[Block],
    Range { start: mut first, end }: Range<usize>,
    vectors: [&[f64]; M],
    outs: &mut [&mut [Block]; M],
) {
    // Four panels at a time hide the latency of a multiply-add.
    while first < end {
        first += match end - first {
            1 => project_group::<_, 1, M>(cpu, panels, first, vectors, outs),
            2 => project_group::<_, 2, M>(cpu, panels, first, vectors, outs),
            _ if const { M > 1 && !C::HAS_ROOM } => project_group::<_, 3, M>(cpu, panels, first, vectors, outs),
            3 => project_group::<_, 3, M>(cpu, panels, first, vectors, outs),
            _ => project_group::<_, 4, M>(cpu, panels, first, vectors, outs),
        };
    }
}

#[inline(always)]
fn project_group<C: Cpu, const N: usize, const M: usize>(
    cpu: C,
    panels: &[Block],
    first: usize,
    vectors: [&[f64]; M],
    outs: &mut [&mut [Block]; M],
) -> usize {
    let (dimension, mut group) = (vectors[0].len(), [panels; N]);
    for n in 0..N {
        group[n] = &panels[(first + n) * dimension..][..dimension];
    }
    let (vectors, mut sums) = (vectors.map(|vector| &vector[..dimension]), [[splat(cpu, 0.0); N]; M]);
    for coordinate in 0..dimension {
        for n in 0..N {
            for m in 0..M {
                sums[m][n] = group[n][coordinate].load(cpu).mul_add(vectors[m][coordinate], sums[m][n]);
            }
        }
    }
    for m in 0..M {
        let out = &mut outs[m][first..][..N];
        for n in 0..N {
            out[n].store(sums[m][n]);
        }
    }
    N
}

/// Lays the rows out in panels.
fn transpose_rows(rows: &[Block], dimension: usize, panels: &mut Vec<Block>) {
    let width = dimension.div_ceil(LANES);
    panels.clear();
    let (zero, mut columns) = (Block::default(), [Block::default(); LANES]);
    vectorized!(simd => for group in rows.chunks(width * LANES) {
        for block in 0..width {
            transpose(simd, std::array::from_fn(|lane| group.get(lane * width + block).unwrap_or(&zero)), &mut columns);
            panels.extend(columns.iter().take(dimension - block * LANES));
        }
    });
    // A kernel for a constant depth reads past the end of a panel, and multiplies that by zero.
    panels.extend([Block::default(); QUAD]);
}
