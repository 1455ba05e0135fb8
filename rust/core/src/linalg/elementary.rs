//! The exponential of a block of numbers, and a logarithm that is quick near 1.

use fearless_simd::f64x2;

use super::simd::*;

/// Where [`exp`] saturates; products of two results stay normal numbers or overflow cleanly.
pub const EXP_RANGE: f64 = 340.0;

/// eˣ to a few units in the last place; 0 below −[`EXP_RANGE`], and no more than e^[`EXP_RANGE`].
#[inline(always)]
pub fn exp<C: Cpu>(cpu: C, x: C::Lanes) -> C::Lanes {
    // Adding this rounds to an integer and leaves it, with the exponent bias, in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;
    // ln 2 in two parts; the first has trailing zeros, so its multiples are exact without an FMA.
    const LN2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xffff);
    const LN2_LOW: f64 = (std::f64::consts::LN_2 - LN2_HIGH) + 2.319_046_813_846_299_6e-17;
    let capped = x.min(EXP_RANGE);
    let rounded = capped.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let reduced = power.mul_add(-LN2_LOW, power.mul_add(-LN2_HIGH, capped));
    let value = exp_series::<_, _, 14>(reduced) * C::Lanes::from_bits(rounded.to_bits() << 52);
    x.simd_ge(-EXP_RANGE).select(value, splat(cpu, 0.0))
}

/// How far [`exp_ceiling`] may be above eˣ.
pub const CEILING_RATIO: f64 = 1.062;

/// An upper bound on [`exp`], at a fifth of its cost: the chord between two powers of 2.
#[inline(always)]
pub fn exp_ceiling<C: Cpu>(_: C, x: C::Lanes) -> C::Lanes {
    // Adding this leaves the biased exponent, with 20 bits of its fraction, in the low half.
    const ROUNDER: f64 = 4_294_967_296.0 + 1023.0 + 1e-5;
    C::Lanes::from_bits(x.clamp(-EXP_RANGE, EXP_RANGE).mul_add(std::f64::consts::LOG2_E, ROUNDER).to_bits() << 32)
}

/// The first `TERMS` of the series for eˣ. Fourteen are exact to rounding for |x| ≤ ln(2)/2.
#[inline(always)]
pub fn exp_series<S: Simd, V: Lanes<S>, const TERMS: usize>(x: V) -> V {
    let taylor = const {
        let (mut terms, mut n) = ([1.0; TERMS], 1);
        while n < TERMS {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    polynomial(x, taylor)
}

pub const NEAR_ONE: f64 = 1.0 / 16.0;

/// ln x. Within [`NEAR_ONE`] of 1 a series takes a third of the time of the library's call.
#[inline(always)]
pub fn ln(cpu: impl Cpu, x: f64) -> f64 {
    const MERCATOR: [f64; 14] = {
        let (mut terms, mut n) = ([0.0; 14], 1);
        while n < 14 {
            terms[n] = if n % 2 == 1 { 1.0 } else { -1.0 } / n as f64;
            n += 1;
        }
        terms
    };
    if (x - 1.0).abs() < NEAR_ONE { polynomial(f64x2::splat(cpu.simd(), x - 1.0), MERCATOR)[0] } else { x.ln() }
}

/// Estrin's scheme: a round waits on these polynomials, so depth matters more than operation count.
#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S, Element = f64>, const TERMS: usize>(x: V, terms: [f64; TERMS]) -> V {
    const { assert!(TERMS == 8 || TERMS == 14) };
    let mut pairs = [x; 7];
    for n in 0..TERMS / 2 {
        pairs[n] = x.mul_add(terms[2 * n + 1], terms[2 * n]);
    }
    let square = x * x;
    let fourth = square * square;
    let low = pairs[3].mul_add(square, pairs[2]).mul_add(fourth, pairs[1].mul_add(square, pairs[0]));
    let high = pairs[6].mul_add(fourth, pairs[5].mul_add(square, pairs[4]));
    if TERMS == 8 { low } else { high.mul_add(fourth * fourth, low) }
}
