//! Gaussian elimination on [V | I], from the last row to the first, and products with its result.
//!
//! It gives V⁻¹ = TᵀD⁻¹T with T unit upper triangular. Keeping T rather than its inverse turns every solve into
//! products, which have no chain to wait on.

use super::simd::*;
use super::strip::{Start, Strip};

/// A pivot this small beside its diagonal entry is rounding noise, and is raised to it.
const PIVOT_FLOOR: f64 = 1e-15;

/// Takes V + ridge·I from the quads of `design` on and below its diagonal, and writes the rows of `work`: the
/// eliminated V, and then T if `invert` is set. Returns whether every pivot was sound.
#[inline(always)]
pub fn eliminate<C: Cpu>(
    cpu: C,
    dimension: usize,
    design: &[Block],
    (ridge, invert): (f64, bool),
    work: &mut [Block],
    inverse_pivots: &mut [f64],
) -> bool {
    let (depth, stride) = (cpu.depth(dimension).next_multiple_of(QUAD), cpu.width(dimension) * LANES);
    let (design, work) = (&flat(design)[..depth * stride], &mut flat_mut(work)[..2 * depth * stride]);
    let (inverse_pivots, mut sound) = (&mut inverse_pivots[..depth], true);
    for_quads!(C, below < dimension => {
        let top = depth - QUAD - below;
        let (own, done) = work[2 * stride * top..].split_at_mut(2 * stride * QUAD);
        let live = if below == 0 { (dimension - top).min(cpu.depth(dimension)) } else { QUAD };
        let quad = Quad { top, live, stride, source: &design[top * stride..][..QUAD * stride], own, done };
        sound &= widest!(eliminate_quad::<C>(cpu, quad, (ridge, invert), &mut inverse_pivots[top..]));
        if !sound && !invert {
            return false;
        }
    });
    sound
}

/// Four rows, of which all but `live` are padding, and the rows after them, which are done.
struct Quad<'a> {
    top: usize,
    live: usize,
    stride: usize,
    source: &'a [f64],
    own: &'a mut [f64],
    done: &'a mut [f64],
}

#[cfg_attr(not(test), inline(always))]
fn eliminate_quad<C: Cpu, V: Lanes<C::Simd>>(
    cpu: C,
    Quad { top, live, stride, source, own, done }: Quad,
    (ridge, invert): (f64, bool),
    inverse_pivots: &mut [f64],
) -> bool {
    // The vectors of a row of `work` are those of V, and from `inverse` on those of T.
    let (simd, home, inverse) = (cpu.simd(), top / V::LEN, stride / V::LEN);
    let (filled, end) = ((top + QUAD) / V::LEN, (top + inverse_pivots.len()).div_ceil(V::LEN));
    let (inverse_pivots, weights) = inverse_pivots.split_at_mut(QUAD);
    let start = Start::Rows(source, stride);
    // The multiples of each later row go where the last four columns of its V were, which nothing reads again.
    let spare = top + weights.len();
    for (row, &weight) in done.chunks_exact_mut(2 * stride).zip(&*weights) {
        (f64x4::read(simd, row, top / QUAD) * -weight).write(row, spare / QUAD);
    }
    let strip = Strip { rows: done, stride: 2 * stride, weights: None, stairs: None, top: spare, start };
    if top > 0 || !done.is_empty() {
        strip.write::<C, V, QUAD>(cpu, 0..home + 1, own);
    }

    let (mut corner, mut multiples, mut sound) = ([[0.0; QUAD]; QUAD], [[0.0; QUAD]; QUAD], true);
    unrolled!(i < QUAD => corner[i].copy_from_slice(match done.is_empty() {
        true => &source[i * stride + top..][..QUAD],
        false => &own[2 * i * stride + top..][..QUAD],
    }));
    unrolled!(i < QUAD => corner[i][i] += ridge);
    unrolled!(step < QUAD => if let row = QUAD - 1 - step && row < live {
        let (pivot, floor) = (corner[row][row], (source[row * stride + top + row] + ridge).abs() * PIVOT_FLOOR);
        if pivot > floor {
            inverse_pivots[row] = 1.0 / pivot;
        } else {
            // Kept a branch, so that the division above does not wait for the comparison.
            (inverse_pivots[row], sound) = (1.0 / std::hint::black_box(floor), false);
        }
        for i in 0..row {
            multiples[i][row] = -corner[row][i] * inverse_pivots[row];
            for j in 0..i + 1 {
                // The next pivot has only one operation to wait for after the division.
                corner[i][j] = match j + 1 == row {
                    true => fused(simd, -corner[row][i] * corner[row][j], inverse_pivots[row], corner[i][j]),
                    false => fused(simd, multiples[i][row], corner[row][j], corner[i][j]),
                };
            }
        }
    });

    for at in 0..top.div_ceil(V::LEN) {
        combine(read::<_, V>(simd, own, at), &multiples, live, own, at);
    }
    if invert {
        let strip = Strip { stairs: Some(stride + top + QUAD), start: Start::Zero, ..strip };
        strip.write::<C, V, QUAD>(cpu, inverse + filled..inverse + end, own);
        let mut rows = if filled == home { read(simd, own, inverse + home) } else { [V::splat(simd, 0.0); QUAD] };
        unrolled!(i < QUAD => {
            let unit = V::read(simd, &UNITS[LANES - 1 - top % V::LEN - i..], 0);
            rows[i] = if filled == home { rows[i] + unit } else { unit };
        });
        combine(rows, &multiples, live, own, inverse + home);
        for at in inverse + home + 1..inverse + end {
            combine(read::<_, V>(simd, own, at), &multiples, live, own, at);
        }
    }
    sound
}

/// Each unit vector is a stretch of this.
const UNITS: [f64; 2 * LANES] = [0., 0., 0., 0., 0., 0., 0., 1., 0., 0., 0., 0., 0., 0., 0., 0.];

/// One vector of each row of a quad.
#[inline(always)]
fn read<S: Simd, V: Lanes<S>>(simd: S, quad: &[f64], at: usize) -> [V; QUAD] {
    let mut rows = [V::splat(simd, 0.0); QUAD];
    unrolled!(i < QUAD => rows[i] = V::read(simd, &quad[i * (quad.len() / QUAD)..], at));
    rows
}

/// Adds to each row the `multiples` of the later ones, and writes them back.
#[inline(always)]
fn combine<S: Simd, V: Lanes<S>>(
    mut rows: [V; QUAD],
    multiples: &[[f64; QUAD]; QUAD],
    live: usize,
    quad: &mut [f64],
    at: usize,
) {
    let stride = quad.len() / QUAD;
    unrolled!(step < QUAD => if let row = QUAD - 1 - step && row < live {
        for i in 0..row {
            rows[i] = rows[row].mul_add(multiples[i][row], rows[i]);
        }
        rows[row].write(&mut quad[row * stride..], at);
    });
}

/// `out = V⁻¹·vector`; returns the squared norm of `vector` under V⁻¹.
#[inline(always)]
pub fn solve<C: Cpu, V: Lanes<C::Simd>>(
    cpu: C,
    dimension: usize,
    work: &[Block],
    inverse_pivots: &[f64],
    vector: &[Block],
    out: &mut [Block],
) -> f64 {
    let (simd, depth, stride) = (cpu.simd(), cpu.depth(dimension), cpu.width(dimension) * LANES);
    let (vector, out, inverse_pivots) =
        (&flat(vector)[..stride], &mut flat_mut(out)[..stride], &inverse_pivots[..stride]);
    let work = &flat(work)[..2 * stride * depth.next_multiple_of(QUAD)];
    if const { C::DEPTH > 0 && C::DEPTH <= QUAD } {
        // A few scalar steps in registers are quicker than horizontal sums.
        let (mut sum, mut norm) = (V::splat(simd, -0.0), -0.0);
        for index in (0..depth).rev() {
            let row = &work[(2 * index + 1) * stride..][..stride];
            let product = (index + 1..depth).fold(vector[index], |sum, at| sum + row[at] * vector[at]);
            norm += product * product * inverse_pivots[index];
            sum = (V::read(simd, row, 0) * product).mul_add(inverse_pivots[index], sum);
        }
        let whole = sum.folded().combine(f64x4::splat(simd, 0.0));
        // The next reader may load a whole block, which two stores could not be forwarded to.
        whole.write(out, 0);
        return norm;
    }
    let mut norm = f64x4::splat(simd, -0.0);
    if const { C::DEPTH == 0 } {
        out.fill(0.0);
    }
    for_quads!(C, top < dimension => {
        let (first, count) = (top / V::LEN * V::LEN, depth.div_ceil(V::LEN) - top / V::LEN);
        let (vector, out) = (&vector[first..][..count * V::LEN], &mut out[first..][..count * V::LEN]);
        let (mut rows, mut sums) = ([vector; QUAD], [V::splat(simd, -0.0); QUAD]);
        unrolled!(i < QUAD => rows[i] = &work[(2 * (top + i) + 1) * stride + first..][..count * V::LEN]);
        let stretches = || {
            let [a, b, c, d] = rows.map(|row| row.chunks_exact(V::LEN));
            a.zip(b).zip(c.zip(d)).map(|((a, b), (c, d))| [a, b, c, d])
        };
        for (rows, entries) in stretches().zip(vector.chunks_exact(V::LEN)) {
            unrolled!(i < QUAD => sums[i] = V::read(simd, rows[i], 0).mul_add(V::read(simd, entries, 0), sums[i]));
        }
        let products = totals(sums);
        let scales = products * f64x4::read(simd, inverse_pivots, top / QUAD);
        norm = products.mul_add(scales, norm);
        for (rows, out) in stretches().zip(out.chunks_exact_mut(V::LEN)) {
            let mut sum = V::splat(simd, -0.0);
            unrolled!(i < QUAD => sum = V::read(simd, rows[i], 0).mul_add(scales[i], sum));
            (if C::DEPTH > 0 && top == 0 { sum } else { sum + V::read(simd, out, 0) }).write(out, 0);
        }
    });
    norm.reduce_sum()
}
