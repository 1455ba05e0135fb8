//! A quadratic form of many vectors at once, from the upper triangle of a matrix.

use super::simd::*;

/// With `FACTORED`, yᵀTᵀD⁻¹Ty for a unit upper triangular T, at y = `centre − slope·row`. Otherwise yᵀMy for a
/// symmetric M, at y = the row.
#[derive(Clone, Copy)]
pub struct Form<'a, const FACTORED: bool> {
    /// Row i of T or M begins at entry i·`stride`. Rows go on to a multiple of eight.
    pub matrix: &'a [f64],
    pub stride: usize,
    pub inverse_pivots: &'a [f64],
    pub centre: &'a [f64],
    pub slope: f64,
}

impl<const FACTORED: bool> Form<'_, FACTORED> {
    /// A block of `out` for each panel. They begin `stride` blocks apart, and what follows one must be finite.
    #[inline(always)]
    pub fn of_panels<C: Cpu>(self, cpu: C, dimension: usize, panels: &[Block], stride: usize, out: &mut [Block]) {
        // Two panels share each load of the matrix.
        let paired = if const { C::HAS_ROOM && (C::DEPTH == 0 || C::DEPTH > LANES) } { out.len() & !1 } else { 0 };
        for block in (0..paired).step_by(2) {
            let pair = self.of_group(cpu, dimension, [&panels[block * stride..], &panels[(block + 1) * stride..]]);
            out[block].store(pair[0]);
            out[block + 1].store(pair[1]);
        }
        for block in paired..out.len() {
            out[block].store(self.of_group(cpu, dimension, [&panels[block * stride..]])[0]);
        }
    }

    #[inline(always)]
    fn of_group<C: Cpu, const WIDE: usize>(
        self,
        cpu: C,
        dimension: usize,
        panels: [&[Block]; WIDE],
    ) -> [C::Lanes; WIDE] {
        let (mut totals, depth) = ([splat(cpu, -0.0); WIDE], cpu.depth(dimension));
        for_quads!(C, top < dimension => match cpu.height(top, dimension) {
            2 if const { C::DEPTH <= 2 } => self.add_strip::<C, 2, WIDE>(cpu, depth, top, panels, &mut totals),
            QUAD => self.add_strip::<C, QUAD, WIDE>(cpu, depth, top, panels, &mut totals),
            LANES if const { C::HAS_ROOM } => self.add_strip::<C, LANES, WIDE>(cpu, depth, top, panels, &mut totals),
            _ => {}
        });
        totals
    }

    #[inline(always)]
    fn coordinate<C: Cpu>(self, cpu: C, panel: &[Block], column: usize) -> C::Lanes {
        let entries = panel[column].load(cpu);
        if FACTORED { entries.mul_add(-self.slope, self.centre[column]) } else { entries }
    }

    /// Adds the terms of `HIGH` rows.
    #[inline(always)]
    fn add_strip<C: Cpu, const HIGH: usize, const WIDE: usize>(
        mut self,
        cpu: C,
        dimension: usize,
        top: usize,
        panels: [&[Block]; WIDE],
        totals: &mut [C::Lanes; WIDE],
    ) {
        let (panels, mut rows) = (panels.map(|panel| &panel[..dimension]), [self.matrix; HIGH]);
        for n in 0..HIGH {
            rows[n] = &self.matrix[(top + n) * self.stride..][..dimension];
        }
        if FACTORED {
            self.centre = &self.centre[..dimension];
        }
        let mut sums = [[splat(cpu, 0.0); HIGH]; WIDE];
        // The triangle at the start of the strip.
        unrolled!(step < HIGH => if top + step < dimension {
            let column = top + step;
            for wide in 0..WIDE {
                let own = self.coordinate(cpu, panels[wide], column);
                sums[wide][step] = if FACTORED { own } else { own * (0.5 * rows[step][column]) };
                for n in 0..step {
                    sums[wide][n] = own.mul_add(rows[n][column], sums[wide][n]);
                }
            }
        });
        for column in top + HIGH..dimension {
            for wide in 0..WIDE {
                let own = self.coordinate(cpu, panels[wide], column);
                for n in 0..HIGH {
                    sums[wide][n] = own.mul_add(rows[n][column], sums[wide][n]);
                }
            }
        }
        let pivots = if FACTORED { &self.inverse_pivots[top..][..HIGH] } else { &[] };
        for wide in 0..WIDE {
            let mut halves = [splat(cpu, -0.0); 2];
            for n in 0..HIGH {
                let sum = sums[wide][n];
                halves[n % 2] = match FACTORED {
                    true => (sum * sum).mul_add(pivots[n], halves[n % 2]),
                    false => sum.mul_add(panels[wide][(top + n).min(dimension - 1)].load(cpu), halves[n % 2]),
                };
            }
            totals[wide] += (halves[0] + halves[1]) * if FACTORED { 1.0 } else { 2.0 };
        }
    }
}
