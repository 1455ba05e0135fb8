//! Gaussian elimination on [V | I], from the last row to the first, and products with its result.
//!
//! It gives V⁻¹ = TᵀD⁻¹T with T unit upper triangular. Keeping T rather than its inverse turns every solve into
//! products, which have no chain to wait on.

use super::simd::*;

/// A pivot this small beside its diagonal entry is rounding noise, and is raised to it.
const PIVOT_FLOOR: f64 = 1e-15;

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
