//! Σ wᵢ·rᵢrᵢᵀ, the largest cost of a round with many arms.

use bytemuck::Pod;
use fearless_simd::{SimdFloatElement, f32x8, f32x16};

use super::simd::*;
use super::strip::{Start, Strip};

/// Rows of this many bytes in all stay in the first-level cache while every tile passes over them.
const CACHED_BYTES: usize = 24 << 10;
/// With this few rows, picking them beforehand costs more than it saves.
const FEW_ROWS: usize = 24;

/// Room to list the rows that count, and to hold some of them times the roots of their weights.
#[derive(Clone, Debug, Default)]
pub struct Picker {
    list: Vec<u32>,
    scaled: Vec<Block>,
    /// The sums of [`rough_gram`].
    rough: Vec<Block>,
}

impl Picker {
    /// Makes room for up to this many rows.
    pub fn fit(&mut self, rows: usize) {
        self.list.resize(if rows > FEW_ROWS { rows + 2 * LANES } else { 0 }, 0);
    }

    /// The rows whose weights are above `cut`.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, weights: &[Block], cut: f64) -> &[u32] {
        let (list, mut count) = (&mut self.list[..], 0);
        for (block, weights) in weights.iter().enumerate() {
            count += list_marked(block, weights.load(simd).simd_gt(cut), &mut list[count..]);
        }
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
    if const { C::DEPTH > 0 && C::DEPTH <= LANES } || rows.len() <= FEW_ROWS * stride {
        return widest!(triangle::<C>(cpu, (dimension, stride), rows, Some(flat(weights)), Start::Zero, out));
    }
    widest!(picked_triangle::<C>(cpu, (dimension, stride), rows, (weights, 0.0, 1.0), picker, out));
}

/// The same in single precision, at half the cost, over the rows of weight above `cut`. They must be many, and
/// their weights below 10⁹.
pub fn rough_gram(
    dimension: usize,
    rows: &[Block],
    (weights, cut): (&[Block], f64),
    picker: &mut Picker,
    out: &mut [Block],
) {
    // This keeps the products of rounding noise from being subnormal, which is slow.
    const LIFT: f64 = (1_u64 << 40) as f64;
    #[inline(always)]
    fn run<S: Simd>(
        simd: S,
        dimension: usize,
        rows: &[f64],
        weights: (&[Block], f64, f64),
        picker: &mut Picker,
        out: &mut [Block],
    ) {
        let (width, mut room) = (simd.width(dimension), std::mem::take(&mut picker.rough));
        let stride = (width * LANES).next_multiple_of(if S::HAS_ROOM { 2 * LANES } else { LANES });
        room.resize(width * stride / 2, Block::default());
        let sums: &mut [f32] = bytemuck::cast_slice_mut(&mut room);
        match const { S::HAS_ROOM } {
            true => picked_triangle::<S, f32x16<S>>(simd, (dimension, stride), rows, weights, picker, sums),
            false => picked_triangle::<S, f32x8<S>>(simd, (dimension, stride), rows, weights, picker, sums),
        }
        for (row, (out, sums)) in out.chunks_exact_mut(width).zip(sums.chunks_exact(stride)).enumerate() {
            for block in 0..row / LANES + 1 {
                let (low, high) = f32x8::read(simd, sums, block).widen();
                out[block].store(low.combine(high) * (1.0 / (LIFT * LIFT)));
            }
        }
        picker.rough = room;
    }
    vectorized!(simd => run(simd, dimension, flat(rows), (weights, cut, LIFT), picker, out));
}

/// A precision that sums can be taken in.
trait Precision: Pod + SimdFloatElement {
    fn store<S: Simd>(value: f64x8<S>, out: &mut [Self; LANES]);
}

impl Precision for f64 {
    #[inline(always)]
    fn store<S: Simd>(value: f64x8<S>, out: &mut [Self; LANES]) {
        value.write(out, 0);
    }
}

impl Precision for f32 {
    #[inline(always)]
    fn store<S: Simd>(value: f64x8<S>, out: &mut [Self; LANES]) {
        value.split().0.narrow(value.split().1).write(out, 0);
    }
}

/// Over the rows of weight above `cut`, each times `lift`. Some at a time are copied, so that they stay in the cache.
#[inline(always)]
fn picked_triangle<C: Cpu, V: Stretch<C::Simd, Element: Precision>>(
    cpu: C,
    (dimension, stride): (usize, usize),
    rows: &[f64],
    (weights, cut, lift): (&[Block], f64, f64),
    picker: &mut Picker,
    out: &mut [V::Element],
) {
    let (simd, width, row_bytes) = (cpu.simd(), cpu.width(dimension), stride * size_of::<V::Element>());
    let (count, each) = (picker.pick(simd, weights, cut).len(), (CACHED_BYTES / row_bytes).max(64));
    picker.scaled.resize(picker.scaled.len().max((each * row_bytes).div_ceil(size_of::<Block>())), Block::default());
    for first in (0..count.max(1)).step_by(each) {
        let picked = &picker.list[first..count.min(first + each)];
        let scaled = &mut bytemuck::cast_slice_mut(&mut picker.scaled)[..picked.len() * stride];
        for (out, &index) in scaled.chunks_exact_mut(stride).zip(picked) {
            let (root, row) =
                (flat(weights)[index as usize].sqrt() * lift, &rows[index as usize * width * LANES..][..width * LANES]);
            for (out, block) in out.as_chunks_mut::<LANES>().0.iter_mut().zip(row.as_chunks::<LANES>().0) {
                V::Element::store(f64x8::load_array_ref(simd, block) * root, out);
            }
            if const { V::LEN > LANES } {
                out[width * LANES..].fill(0_u8.into());
            }
        }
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
fn triangle<C: Cpu, V: Stretch<C::Simd>>(
    cpu: C,
    (dimension, stride): (usize, usize),
    rows: &[V::Element],
    weights: Option<&[V::Element]>,
    start: Start<V::Element>,
    out: &mut [V::Element],
) {
    for_quads!(C, top < dimension => {
        let strip = Strip { rows, stride, weights, is_negative: false, stairs: None, top, start };
        let (vectors, out) = (0..top / V::LEN + 1, &mut out[top * stride..]);
        match cpu.height(top, dimension) {
            2 if const { C::DEPTH <= 2 } => strip.write::<C, V, 2>(cpu, vectors, out),
            QUAD => strip.write::<C, V, QUAD>(cpu, vectors, out),
            LANES if const { C::HAS_ROOM } => strip.write::<C, V, LANES>(cpu, vectors, out),
            _ => {}
        }
    });
}

/// `out = Σ wᵢ·rᵢrᵢᵀ·vector` over the rows of weight above `cut`, without the matrix. They must be many.
pub fn apply(
    rows: &[Block],
    (weights, cut): (&[Block], f64),
    picker: &mut Picker,
    vector: &[Block],
    out: &mut [Block],
) {
    let (width, out) = (vector.len(), &mut out[..vector.len()]);
    out.fill(Block::default());
    vectorized!(simd => for picked in picker.pick(simd, weights, cut).chunks(QUAD) {
        let (mut group, mut scales, mut sums) = ([vector; QUAD], [0.0; QUAD], [splat(simd, 0.0); QUAD]);
        unrolled!(n < QUAD => if let Some(&index) = picked.get(n) {
            (group[n], scales[n]) = (&rows[index as usize * width..][..width], flat(weights)[index as usize]);
        });
        for block in 0..width {
            unrolled!(n < QUAD => sums[n] = group[n][block].load(simd).mul_add(vector[block].load(simd), sums[n]));
        }
        let scales = totals(sums) * f64x4::load_array(simd, scales);
        for block in 0..width {
            let mut sum = out[block].load(simd);
            unrolled!(n < QUAD => sum = group[n][block].load(simd).mul_add(scales[n], sum));
            out[block].store(sum);
        }
    });
}
