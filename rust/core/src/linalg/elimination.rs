//! Gaussian elimination on [V | I], from the last row to the first, and products with its result.
//!
//! It gives V⁻¹ = TᵀD⁻¹T with T unit upper triangular. Keeping T rather than its inverse turns every solve into
//! products, which have no chain to wait on.

use super::simd::*;

/// A pivot this small beside its diagonal entry is rounding noise, and is raised to it.
const PIVOT_FLOOR: f64 = 1e-15;

/// The instruction set, the blocks per row and the dimension. Constants here unroll the loops.
pub type Size<S> = (S, usize, usize);

/// Takes V + ridge·I from the blocks of `design` on and below its diagonal, and writes the rows of `work`: the
/// eliminated V, and then T if `invert` is set. Returns whether every pivot was sound.
#[inline(always)]
pub fn eliminate<S: Simd>(
    size: Size<S>,
    design: &[Block],
    (ridge, invert): (f64, bool),
    work: &mut [Block],
    inverse_pivots: &mut [f64],
) -> bool {
    let (simd, width, dimension) = size;
    let (work, inverse_pivots) = (&mut work[..2 * width * dimension], &mut inverse_pivots[..dimension]);
    let mut sound = true;
    for row in (0..dimension).rev() {
        let (own, done) = work[2 * width * row..].split_at_mut(2 * width);
        let source = &design[width * row..][..width];
        let diagonal = flat(source)[row] + ridge;
        let mut step = Step { row, source, own, done, inverse_pivots: &inverse_pivots[row + 1..], pivot: diagonal };
        // The blocks of V up to the diagonal, and those of T from it on, are width + 1 in all.
        let (mut first, slots) = (0, if invert { width } else { row / LANES } + 1);
        while first < slots {
            step.pivot = diagonal;
            first += match slots - first {
                7.. if has_room(simd) => step.blocks::<S, 8>(simd, first),
                1 | 2 | 5 => step.blocks::<S, 2>(simd, first),
                3 | 6 => step.blocks::<S, 3>(simd, first),
                _ => step.blocks::<S, 4>(simd, first),
            };
        }
        let (pivot, floor) = (step.pivot, diagonal.abs() * PIVOT_FLOOR);
        if pivot > floor {
            inverse_pivots[row] = 1.0 / pivot;
        } else if invert {
            // Kept a branch, so that the division above does not wait for the comparison.
            (inverse_pivots[row], sound) = (1.0 / std::hint::black_box(floor), false);
        } else {
            return false;
        }
    }
    sound
}

struct Step<'a> {
    row: usize,
    source: &'a [Block],
    own: &'a mut [Block],
    done: &'a [Block],
    inverse_pivots: &'a [f64],
    /// Kept apart from the blocks, because the next row waits for it.
    pivot: f64,
}

impl Step<'_> {
    #[inline(always)]
    fn blocks<S: Simd, const N: usize>(&mut self, simd: S, first: usize) -> usize {
        let (width, home, zero) = (self.source.len(), self.row / LANES, splat(simd, 0.0));
        let unit = indexes(simd, home).simd_eq(self.row as i32 as f64).select(splat(simd, 1.0), zero);
        let (mut columns, mut sums) = ([0; N], [zero; N]);
        for n in 0..N {
            let slot = (first + n).min(width);
            columns[n] = if slot <= home { slot } else { slot + width - 1 };
            sums[n] = if slot <= home {
                self.source[slot].load(simd)
            } else if slot == home + 1 {
                unit
            } else {
                zero
            };
        }
        for (other, &inverse_pivot) in self.done.chunks_exact(2 * width).zip(self.inverse_pivots).rev() {
            let entry = flat(other)[self.row];
            let multiple = entry * inverse_pivot;
            self.pivot -= entry * entry * inverse_pivot;
            for n in 0..N {
                sums[n] = (-other[columns[n]].load(simd)).mul_add(multiple, sums[n]);
            }
        }
        for n in 0..N {
            self.own[columns[n]].store(sums[n]);
        }
        N
    }
}

/// `out = V⁻¹·vector`; returns the squared norm of `vector` under V⁻¹.
#[inline(always)]
pub fn solve<S: Simd>(
    size: Size<S>,
    work: &[Block],
    inverse_pivots: &[f64],
    vector: &[Block],
    out: &mut [Block],
) -> f64 {
    let (simd, width, dimension) = size;
    let (vector, out, mut norm) = (&vector[..width], &mut out[..width], -0.0);
    let work = &work[..2 * width * dimension];
    if width == 1 && dimension <= 4 {
        // A few scalar steps in registers are quicker than horizontal sums and a trip through memory.
        let (vector, mut sum) = (vector[0].0, splat(simd, -0.0));
        for index in (0..dimension).rev() {
            let row = &work[2 * index + 1];
            let product = (index + 1..dimension).fold(vector[index], |sum, at| sum + row.0[at] * vector[at]);
            norm += product * product * inverse_pivots[index];
            sum = (row.load(simd) * product).mul_add(inverse_pivots[index], sum);
        }
        out[0].store(sum);
        return norm;
    }
    for (index, (row, &pivot)) in work.chunks_exact(2 * width).zip(&inverse_pivots[..dimension]).enumerate() {
        let first = if width > 3 { index / LANES } else { 0 };
        let product = dot(simd, &row[width + first..], &vector[first..]);
        norm += product * (product * pivot);
        flat_mut(out)[index] = product * pivot;
    }
    // Tᵀ is applied in place: a block needs only the entries up to its own.
    for block in (0..width).rev() {
        let mut sums = [splat(simd, -0.0); 2];
        for (row, &scale) in work.chunks_exact(2 * width).zip(&flat(out)[..dimension.min((block + 1) * LANES)]) {
            sums = [sums[1], row[width + block].load(simd).mul_add(scale, sums[0])];
        }
        out[block].store(sums[0] + sums[1]);
    }
    norm
}

/// The squared norms under V⁻¹ of `centre − slope·y` for the vectors y of `WIDE` panels, which share each load of T.
#[inline(always)]
pub fn panel_norms<S: Simd, const WIDE: usize>(
    size: Size<S>,
    factors: (&[Block], &[f64]),
    panels: [&[Block]; WIDE],
    line: (&[f64], f64),
) -> [f64x8<S>; WIDE] {
    let (simd, _, dimension) = size;
    let (mut totals, mut top) = ([splat(simd, -0.0); WIDE], 0);
    while top < dimension {
        top += match dimension - top {
            1 | 2 => add_strip::<S, 2, WIDE>(size, factors, top, panels, line, &mut totals),
            5.. if has_room(simd) => add_strip::<S, 8, WIDE>(size, factors, top, panels, line, &mut totals),
            _ => add_strip::<S, 4, WIDE>(size, factors, top, panels, line, &mut totals),
        };
    }
    totals
}

/// Adds Σ (row of T · y)²/D over `HIGH` rows.
#[inline(always)]
fn add_strip<S: Simd, const HIGH: usize, const WIDE: usize>(
    (simd, width, dimension): Size<S>,
    (work, inverse_pivots): (&[Block], &[f64]),
    top: usize,
    panels: [&[Block]; WIDE],
    (centre, slope): (&[f64], f64),
    totals: &mut [f64x8<S>; WIDE],
) -> usize {
    let (strip, stride) = (flat(&work[2 * width * top..][..2 * width * HIGH]), 2 * width * LANES);
    let (panels, centre) = (panels.map(|panel| &panel[..dimension]), &centre[..dimension]);
    let mut rows = [strip; HIGH];
    for n in 0..HIGH {
        rows[n] = &strip[n * stride + width * LANES..][..dimension];
    }
    let mut sums = [[splat(simd, 0.0); HIGH]; WIDE];
    // The triangle at the start of the strip, whose diagonal is 1, and then its full columns.
    for step in 0..HIGH {
        if top + step < dimension {
            for wide in 0..WIDE {
                let offsets = panels[wide][top + step].load(simd).mul_add(-slope, centre[top + step]);
                for n in 0..HIGH {
                    if n <= step {
                        sums[wide][n] =
                            if n == step { offsets } else { offsets.mul_add(rows[n][top + step], sums[wide][n]) };
                    }
                }
            }
        }
    }
    for column in top + HIGH..dimension {
        for wide in 0..WIDE {
            let offsets = panels[wide][column].load(simd).mul_add(-slope, centre[column]);
            for n in 0..HIGH {
                sums[wide][n] = offsets.mul_add(rows[n][column], sums[wide][n]);
            }
        }
    }
    let pivots = &inverse_pivots[top..][..HIGH];
    for wide in 0..WIDE {
        let sums = sums[wide];
        let mut halves = [sums[0] * sums[0] * pivots[0], sums[1] * sums[1] * pivots[1]];
        for n in 2..HIGH {
            halves[n % 2] = (sums[n] * sums[n]).mul_add(pivots[n], halves[n % 2]);
        }
        totals[wide] += halves[0] + halves[1];
    }
    HIGH
}

/// [`panel_norms`] for a run of panels, each `stride` blocks from the last.
#[inline(always)]
pub fn norms<S: Simd>(
    size: Size<S>,
    factors: (&[Block], &[f64]),
    (panels, stride): (&[Block], usize),
    line: (&[f64], f64),
    out: &mut [Block],
) {
    let paired = if has_room(size.0) && size.1 > 1 { out.len() & !1 } else { 0 };
    for block in (0..paired).step_by(2) {
        let pair = panel_norms(size, factors, [&panels[block * stride..], &panels[(block + 1) * stride..]], line);
        out[block].store(pair[0]);
        out[block + 1].store(pair[1]);
    }
    for block in paired..out.len() {
        out[block].store(panel_norms(size, factors, [&panels[block * stride..]], line)[0]);
    }
}
