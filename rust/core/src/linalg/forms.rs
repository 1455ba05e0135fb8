//! A quadratic form of many vectors at once, from the upper triangle of a matrix.

use super::simd::*;

/// With `FACTORED`, yᵀTᵀD⁻¹Ty for a unit upper triangular T. Otherwise yᵀMy for a symmetric M.
#[derive(Clone, Copy)]
pub struct Form<'a, E, const FACTORED: bool> {
    /// Row i of T or M begins at entry i·`stride`. Rows go on to a multiple of eight.
    pub matrix: &'a [E],
    pub stride: usize,
    pub inverse_pivots: &'a [E],
    /// With a centre and a multiple, y is the centre plus that multiple of a row. Otherwise it is the row.
    pub shift: Option<(&'a [E], E)>,
}

impl<E: Precision, const FACTORED: bool> Form<'_, E, FACTORED> {
    /// A block of `out` for each panel. They begin `stride` blocks apart, and what follows one must be finite.
    #[inline(always)]
    pub fn of_panels<C: Cpu, V: Stretch<C::Simd, Element = E>>(
        mut self,
        cpu: C,
        dimension: usize,
        (panels, stride): (&[Block], usize),
        out: &mut [Block],
    ) {
        if const { C::DEPTH > 0 && FACTORED } {
            // Checking these once spares the loop.
            self.matrix = &self.matrix[..(C::DEPTH - 1) * self.stride + C::DEPTH];
            self.inverse_pivots = &self.inverse_pivots[..C::DEPTH];
            self.shift = self.shift.map(|(centre, multiple)| (&centre[..C::DEPTH], multiple));
        }
        // Two panels share each load of the matrix.
        let paired = if const { C::HAS_ROOM && (C::DEPTH == 0 || C::DEPTH > LANES) } { out.len() & !1 } else { 0 };
        for block in (0..paired).step_by(2) {
            let pair: [V; 2] =
                self.of_group(cpu, dimension, [&panels[block * stride..], &panels[(block + 1) * stride..]]);
            unrolled!(n < 2 => pair[n].write(bytemuck::cast_slice_mut(&mut out[block + n].0), 0));
        }
        for block in paired..out.len() {
            let [one]: [V; 1] = self.of_group(cpu, dimension, [&panels[block * stride..]]);
            one.write(bytemuck::cast_slice_mut(&mut out[block].0), 0);
        }
    }

    #[inline(always)]
    fn of_group<C: Cpu, V: Stretch<C::Simd, Element = E>, const WIDE: usize>(
        self,
        cpu: C,
        dimension: usize,
        panels: [&[Block]; WIDE],
    ) -> [V; WIDE] {
        let (simd, depth) = (cpu.simd(), cpu.depth(dimension));
        let mut totals = [V::nothing(simd); WIDE];
        for_quads!(C, top < dimension => match cpu.height(top, dimension) {
            2 if const { C::DEPTH <= 2 } => self.add_strip::<_, V, 2, WIDE>(simd, depth, top, panels, &mut totals),
            QUAD => self.add_strip::<_, V, QUAD, WIDE>(simd, depth, top, panels, &mut totals),
            LANES if const { C::HAS_ROOM } => self.add_strip::<_, V, LANES, WIDE>(simd, depth, top, panels, &mut totals),
            _ => {}
        });
        totals
    }

    #[inline(always)]
    fn coordinate<S: Simd, V: Stretch<S, Element = E>>(self, simd: S, panel: &[Block], column: usize) -> V {
        let entries = V::read(simd, bytemuck::cast_slice(&panel[column].0), 0);
        if let Some((centre, multiple)) = self.shift { entries.mul_add(multiple, centre[column]) } else { entries }
    }

    /// Adds the terms of `HIGH` rows.
    #[cfg_attr(not(test), inline(always))]
    fn add_strip<S: Simd, V: Stretch<S, Element = E>, const HIGH: usize, const WIDE: usize>(
        mut self,
        simd: S,
        dimension: usize,
        top: usize,
        panels: [&[Block]; WIDE],
        totals: &mut [V; WIDE],
    ) {
        let (panels, mut rows) = (panels.map(|panel| &panel[..dimension]), [self.matrix; HIGH]);
        for n in 0..HIGH {
            rows[n] = &self.matrix[(top + n) * self.stride..][..dimension];
        }
        self.shift = self.shift.map(|(centre, multiple)| (&centre[..dimension], multiple));
        let mut sums = [[V::nothing(simd); HIGH]; WIDE];
        // The triangle at the start of the strip.
        unrolled!(step < HIGH => if top + step < dimension {
            let column = top + step;
            for wide in 0..WIDE {
                let own: V = self.coordinate(simd, panels[wide], column);
                sums[wide][step] = if FACTORED { own } else { own * (rows[step][column] * E::HALF) };
                for n in 0..step {
                    sums[wide][n] = own.mul_add(rows[n][column], sums[wide][n]);
                }
            }
        });
        for column in (top + HIGH).min(dimension)..dimension {
            for wide in 0..WIDE {
                let own: V = self.coordinate(simd, panels[wide], column);
                for n in 0..HIGH {
                    sums[wide][n] = own.mul_add(rows[n][column], sums[wide][n]);
                }
            }
        }
        let pivots = if FACTORED { &self.inverse_pivots[top..][..HIGH] } else { &[] };
        for wide in 0..WIDE {
            let mut halves = [V::nothing(simd); 2];
            for n in 0..HIGH {
                let sum = sums[wide][n];
                halves[n % 2] = match FACTORED {
                    true => (sum * sum).mul_add(pivots[n], halves[n % 2]),
                    false => sum.mul_add(
                        self.coordinate::<S, V>(simd, panels[wide], (top + n).min(dimension - 1)),
                        halves[n % 2],
                    ),
                };
            }
            let sum = halves[0] + halves[1];
            totals[wide] += if FACTORED { sum } else { sum + sum };
        }
    }
}
