//! Σ wᵢ·rᵢrᵢᵀ, the largest cost of a round with many arms.

use super::simd::*;
use super::strip::{Start, Strip};

/// Rows of this many bytes in all stay in the first-level cache while every tile passes over them.
const CACHED_BYTES: usize = 16 << 10;
/// With this few rows, or with one quad, picking them beforehand costs more than it saves.
const FEW_ROWS: usize = 24;

/// Room to list the rows that count, and to hold some of them times the roots of their weights.
#[derive(Clone, Debug, Default)]
pub struct Picker {
    list: Vec<u32>,
    /// The length of the last list.
    pub count: usize,
    scaled: Vec<Block>,
}

impl Picker {
    /// The rows whose weights are above `cut`.
    #[inline(always)]
    pub fn pick<S: Simd>(&mut self, simd: S, weights: &[Block], cut: f64) -> &[u32] {
        self.list.resize(self.list.len().max((weights.len() + 1) * LANES), 0);
        let (list, mut count) = (&mut self.list[..], 0);
        for (block, weights) in weights.iter().enumerate() {
            count += list_marked(block, weights.load(simd).simd_gt(cut), &mut list[count..]);
        }
        self.count = count;
        &list[..count]
    }
}

/// Writes the quads of `out` on and below its diagonal. `out` has a row for each padded dimension.
/// The weights must not be negative.
#[inline(always)]
pub fn gram<C: Cpu>(
    cpu: C,
    dimension: usize,
    rows: &[Block],
    weights: &[Block],
    picker: &mut Picker,
    out: &mut [Block],
) {
    let stride = cpu.width(dimension) * LANES;
    let (rows, out) = (flat(rows), flat_mut(out));
    if const { C::DEPTH > 0 && C::DEPTH <= QUAD } || rows.len() <= FEW_ROWS * stride {
        return widest!(triangle::<C>(cpu, (dimension, stride), rows, Some(flat(weights)), Start::Zero, out));
    }
    widest!(picked_triangle::<C>(cpu, (dimension, stride), rows, (weights, 0.0, 1.0), picker, out));
}

/// Over the rows of weight above `cut`, each times `lift`. Some at a time are copied, so that they stay in the cache.
#[inline(always)]
pub fn picked_triangle<C: Cpu, V: Stretch<C::Simd, Element: Precision>>(
    cpu: C,
    (dimension, stride): (usize, usize),
    rows: &[V::Element],
    (weights, cut, lift): (&[Block], f64, f64),
    picker: &mut Picker,
    out: &mut [V::Element],
) {
    let (simd, row_bytes) = (cpu.simd(), stride * size_of::<V::Element>());
    let (count, each) = (picker.pick(simd, weights, cut).len(), (CACHED_BYTES / row_bytes).max(64) / QUAD * QUAD);
    picker.scaled.resize(picker.scaled.len().max((each * row_bytes).div_ceil(size_of::<Block>())), Block::default());
    picker.list[count..][..QUAD].fill(0);
    let used = if C::DEPTH > 0 { C::DEPTH.next_multiple_of(V::LEN) } else { stride };
    for first in (0..count.max(1)).step_by(each) {
        let (scaled, len) = (bytemuck::cast_slice_mut(&mut picker.scaled), each.min(count - first));
        // Four rows at a time, since the root of a vector takes no longer than that of a number.
        let (quads, _) = picker.list[first..][..len.next_multiple_of(QUAD)].as_chunks::<QUAD>();
        for (quad, out) in quads.iter().zip(scaled.chunks_exact_mut(QUAD * stride)) {
            let (mut group, mut own) = ([rows; QUAD], [0.0; QUAD]);
            unrolled!(n < QUAD => own[n] = flat(weights)[quad[n] as usize]);
            unrolled!(n < QUAD => group[n] = &rows[quad[n] as usize * stride..][..used]);
            let roots = f64x4::simd_from(simd, own).sqrt() * lift;
            for at in 0..used / V::LEN {
                unrolled!(n < QUAD => (V::read(simd, group[n], at) * V::Element::of(roots[n])).write(&mut out[n * stride..][..used], at));
            }
        }
        let scaled = &scaled[..len * stride];
        triangle::<C, V>(
            cpu,
            (dimension, stride),
            scaled,
            None,
            if first == 0 { Start::Zero } else { Start::Own },
            out,
        );
    }
}

/// [`gram`], for a size and its dimension.
pub fn build_gram(
    (size, dimension): (Size, usize),
    rows: &[Block],
    weights: &[Block],
    picker: &mut Picker,
    out: &mut [Block],
) {
    with_depth!(size, cpu => gram(cpu, dimension, rows, weights, picker, out));
}

#[inline(always)]
fn triangle<C: Cpu, V: Stretch<C::Simd, Element: Precision>>(
    cpu: C,
    (dimension, stride): (usize, usize),
    rows: &[V::Element],
    weights: Option<&[V::Element]>,
    start: Start<V::Element>,
    out: &mut [V::Element],
) {
    let (strip, mut done) = (Strip { rows, stride, weights, stairs: None, top: 0, start }, 0);
    // The first two quads are one tile, where the first alone would have a narrow one.
    if const { !C::HAS_ROOM && (C::DEPTH == 0 || C::DEPTH > QUAD) } && cpu.depth(dimension) > QUAD + 2 {
        done = LANES;
        if const { V::LEN == QUAD } {
            strip.tile::<_, V, LANES, 2>(cpu.simd(), 0, out);
        } else {
            strip.tile::<_, V, LANES, 1>(cpu.simd(), 0, out);
        }
    }
    for_quads!(C, top < dimension => {
        let (strip, vectors, out) = (Strip { top, ..strip }, 0..top / V::LEN + 1, &mut out[top * stride..]);
        match cpu.height(top, dimension) {
            _ if top < done => {}
            2 if const { C::DEPTH <= 2 } => strip.write::<C, V, 2>(cpu, vectors, out),
            QUAD => strip.write::<C, V, QUAD>(cpu, vectors, out),
            LANES if const { C::HAS_ROOM } => strip.write::<C, V, LANES>(cpu, vectors, out),
            _ => {}
        }
    });
}
