//! Σ wᵢ·rᵢrᵢᵀ, the largest cost of a round with many arms.

use fearless_simd::f64x4;

use super::simd::*;

/// Rows of this many blocks in all stay in the first-level cache while every tile passes over them.
const CACHED_BLOCKS: usize = 448;
/// With this few rows, picking them beforehand costs more than it saves.
const FEW_ROWS: usize = 24;

pub const HALF: usize = LANES / 2;

/// Room to list the rows that count.
#[derive(Clone, Debug, Default)]
pub struct Picker(Vec<u32>);

impl Picker {
    /// Makes room for up to this many rows.
    pub fn fit(&mut self, rows: usize) {
        self.0.resize(if rows > FEW_ROWS { rows + 2 * LANES } else { 0 }, 0);
    }

    /// The rows whose weights are above `low` and at most `high`.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, weights: &[Block], (low, high): (f64, f64)) -> &[u32] {
        let (list, mut count) = (&mut self.0[..], 0);
        for (block, weights) in weights.iter().enumerate() {
            let wanted = weights.load(simd).simd_gt(low) & weights.load(simd).simd_le(high);
            count += list_marked(block, wanted, &mut list[count..]);
        }
        &list[..count]
    }
}

/// Writes the half-blocks of `out` on and below its diagonal. `out` has a row for each padded dimension.
/// The weights must not be negative. Rows of weight `cut` or less are left out; with few rows it must be 0.
#[inline(always)]
pub fn gram<S: Simd>(
    size: Size<S>,
    rows: &[Block],
    (weights, cut): (&[Block], f64),
    picker: &mut Picker,
    out: &mut [Block],
) {
    // One copy of the tiles serves every caller.
    #[inline(never)]
    fn run<S: Simd>(size: Size<S>, job: Job<true>, out: &mut [Block]) {
        size.0.vectorize(
            #[inline(always)]
            || job.run(size, out),
        );
    }
    if rows.len() <= FEW_ROWS * size.1 {
        return Job::<false> { rows, weights: flat(weights), picked: &[], fresh: true }.run(size, out);
    }
    let (picked, each) = (picker.pick(size.0, weights, (cut, f64::INFINITY)), (CACHED_BLOCKS / size.1).max(32));
    for start in (0..picked.len().max(1)).step_by(each) {
        let picked = &picked[start..picked.len().min(start + each)];
        run(size, Job { rows, weights: flat(weights), picked, fresh: start == 0 }, out);
    }
}

/// `out = Σ wᵢ·rᵢrᵢᵀ·vector` over the rows whose weights are in `range`, without the matrix.
pub fn apply(
    rows: &[Block],
    weights: &[Block],
    range: (f64, f64),
    picker: &mut Picker,
    vector: &[Block],
    out: &mut [Block],
) {
    const GROUP: usize = 4;
    let (width, out) = (vector.len(), &mut out[..vector.len()]);
    out.fill(Block::default());
    vectorized!(simd => {
        for picked in picker.pick(simd, weights, range).chunks(GROUP) {
            let (mut group, mut scales) = ([vector; GROUP], [0.0; GROUP]);
            for n in 0..GROUP {
                let index = picked[n.min(picked.len() - 1)] as usize;
                group[n] = &rows[index * width..][..width];
                scales[n] = if n < picked.len() { flat(weights)[index] } else { 0.0 };
            }
            let mut sums = [splat(simd, 0.0); GROUP];
            for block in 0..width {
                for n in 0..GROUP {
                    sums[n] = group[n][block].load(simd).mul_add(vector[block].load(simd), sums[n]);
                }
            }
            for n in 0..GROUP {
                scales[n] *= sums[n].reduce_sum();
            }
            for block in 0..width {
                let mut sum = group[0][block].load(simd) * scales[0];
                for n in 1..GROUP {
                    sum = group[n][block].load(simd).mul_add(scales[n], sum);
                }
                out[block].store(out[block].load(simd) + sum);
            }
        }
    });
}

/// Takes the `picked` rows if `PICKED` is set, and otherwise all.
#[derive(Clone, Copy)]
struct Job<'a, const PICKED: bool> {
    rows: &'a [Block],
    weights: &'a [f64],
    picked: &'a [u32],
    fresh: bool,
}

impl<const PICKED: bool> Job<'_, PICKED> {
    #[inline(always)]
    fn run<S: Simd>(self, size: Size<S>, out: &mut [Block]) {
        // The first strip alone has too few products to hide the wait for its rows, so it shares a pass with the next.
        let mut top = match size.2 {
            9..=12 if has_room(size.0) => self.tile::<S, 12, 2, true>(size, 0, 0, out),
            13.. if has_room(size.0) => self.tile::<S, 16, 2, true>(size, 0, 0, out),
            _ => 0,
        };
        while top < size.2 {
            top += match size.2 - top {
                1 | 2 => self.strip::<S, 2>(size, top, out),
                5.. if has_room(size.0) => self.strip::<S, 8>(size, top, out),
                _ => self.strip::<S, 4>(size, top, out),
            };
        }
    }

    #[inline(always)]
    fn strip<S: Simd, const HIGH: usize>(self, size: Size<S>, top: usize, out: &mut [Block]) -> usize {
        let (mut left, end) = (0, (top / LANES + 1).min(size.1));
        while left < end {
            left += match end - left {
                4.. if has_room(size.0) && HIGH <= 4 => self.stretch::<S, HIGH, 4>(size, top, left, out),
                2 | 4 if has_room(size.0) => self.stretch::<S, HIGH, 2>(size, top, left, out),
                3.. if has_room(size.0) => self.stretch::<S, HIGH, 3>(size, top, left, out),
                _ => self.stretch::<S, HIGH, 1>(size, top, left, out),
            };
        }
        HIGH
    }

    /// One tile of a strip. Returns its width.
    #[inline(always)]
    fn stretch<S: Simd, const HIGH: usize, const WIDE: usize>(
        self,
        size: Size<S>,
        top: usize,
        left: usize,
        out: &mut [Block],
    ) -> usize {
        match top == (left + WIDE - 1) * LANES {
            true => self.tile::<S, HIGH, WIDE, true>(size, top, left, out),
            false => self.tile::<S, HIGH, WIDE, false>(size, top, left, out),
        };
        WIDE
    }

    /// Returns its height.
    /// With `CORNER` the diagonal runs through the tile's last blocks, and the half-blocks above it are passed over.
    #[inline(always)]
    fn tile<S: Simd, const HIGH: usize, const WIDE: usize, const CORNER: bool>(
        self,
        (simd, width, _): Size<S>,
        top: usize,
        left: usize,
        out: &mut [Block],
    ) -> usize {
        let out = &mut out[top * width..][..HIGH * width];
        let last = |i: usize| if CORNER { WIDE - HIGH.div_ceil(LANES) + i / LANES } else { WIDE - 1 };
        let ends_in_half = |i: usize| CORNER && i % LANES < HALF;
        let (mut sums, zero) = ([[splat(simd, 0.0); WIDE]; HIGH], f64x4::splat(simd, 0.0));
        let mut halves = [zero; HIGH];
        if !self.fresh {
            unrolled!(i < HIGH => {
                for j in 0..last(i) + 1 {
                    sums[i][j] = out[i * width + left + j].load(simd);
                }
                halves[i] = sums[i][last(i)].split().0;
            });
        }
        assert!(left + WIDE <= width && top + HIGH <= width * LANES);
        for at in 0..if PICKED { self.picked.len() } else { self.rows.len() / width } {
            let index = if PICKED { self.picked[at] as usize } else { at };
            let row = &self.rows[index * width..][..width];
            let (blocks, down) = (&row[left..][..WIDE], &flat(row)[top..][..HIGH]);
            let mut across = [splat(simd, 0.0); WIDE];
            for j in 0..WIDE {
                across[j] = blocks[j].load(simd) * self.weights[index];
            }
            unrolled!(i < HIGH => {
                for j in 0..last(i) + usize::from(!ends_in_half(i)) {
                    sums[i][j] = across[j].mul_add(down[i], sums[i][j]);
                }
                if ends_in_half(i) {
                    halves[i] = across[last(i)].split().0.mul_add(down[i], halves[i]);
                }
            });
        }
        unrolled!(i < HIGH => {
            if ends_in_half(i) {
                sums[i][last(i)] = halves[i].combine(zero);
            }
            for j in 0..last(i) + 1 {
                out[i * width + left + j].store(sums[i][j]);
            }
        });
        HIGH
    }
}
