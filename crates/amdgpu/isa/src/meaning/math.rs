//! The longer floating-point lane functions. They use only operations that IEEE 754 defines
//! exactly, so results do not depend on the host's maths library.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::formula::INTEGER_BIAS;
use super::{Concrete, Domain, Var};
use crate::Rounding;

/// Functions of `formula` on plain singles.
pub(crate) mod single {
    use super::{Concrete, Var};

    #[inline(always)]
    pub fn flush(x: f32) -> f32 {
        Var::<Concrete, f32>(x).flush().0
    }
}

#[inline(always)]
pub(crate) fn to_integer(x: f64, least: f64, most: f64) -> u32 {
    Var::<Concrete, f64>(x).to_integer(least, most).0
}

/// The dot product of two pairs of halves, plus `c`. It has no denormals, whatever the mode.
#[inline(always)]
pub(crate) fn half_dot<D: Domain>(a: Var<D, u32>, b: Var<D, u32>, c: Var<D, f32>) -> Var<D, f32> {
    let low = D::widen(a).flush_half() * D::widen(b).flush_half();
    let high = D::widen(a >> 16).flush_half() * D::widen(b >> 16).flush_half();
    (low.convert::<f64>() + high.convert() + c.flush().convert())
        .convert::<f32>()
        .flush()
}

/// Maps [-1, 1] to 16 signed bits.
#[inline(always)]
pub(crate) fn snorm(x: f32) -> u32 {
    let scaled = (f64::from(x) * 32767.0).round_ties_even();
    to_integer(scaled, -32767.0, 32767.0) & 0xffff
}

/// Maps [0, 1] to 16 unsigned bits.
#[inline(always)]
pub(crate) fn unorm(x: f32) -> u32 {
    to_integer((f64::from(x) * 65535.0).round_ties_even(), 0.0, 65535.0)
}

const fn inverse_factorial(n: u32) -> f64 {
    if n == 0 {
        1.0
    } else {
        inverse_factorial(n - 1) / n as f64
    }
}

/// The coefficients of the exponential's Taylor series.
const E: [f64; 16] = {
    let mut terms = [0.0; 16];
    let mut n = 0;
    while n < terms.len() {
        terms[n] = inverse_factorial(n as u32);
        n += 1;
    }
    terms
};

/// The polynomial with these coefficients, the constant first.
#[inline(always)]
fn polynomial<D: Domain, const N: usize>(x: Var<D, f64>, coefficients: [f64; N]) -> Var<D, f64> {
    let (mut sum, mut n) = (D::constant(coefficients[N - 1]), N - 1);
    while n > 0 {
        n -= 1;
        sum = x.fma(sum, coefficients[n]);
    }
    sum
}

#[inline(always)]
pub(crate) fn exp2<D: Domain>(x: Var<D, f32>) -> Var<D, f32> {
    let x = x.clamp(-200.0, 200.0).convert::<f64>();
    let biased = x + INTEGER_BIAS;
    let t = (x - (biased - INTEGER_BIAS)) * LN_2;
    let scale = ((biased.cast::<u64>().cast::<u32>() + 1023).cast::<u64>() << 52).cast::<f64>();
    (polynomial(t, [E[0], E[1], E[2], E[3], E[4], E[5], E[6], E[7], E[8]]) * scale).convert()
}

/// `x` must not be denormal.
#[inline(always)]
pub(crate) fn log2<D: Domain>(x: Var<D, f32>) -> Var<D, f32> {
    let exponent = (x.cast::<i32>() - (FRAC_1_SQRT_2 as f32).to_bits() as i32) >> 23;
    let mantissa = (x.cast::<i32>() - (exponent << 23))
        .cast::<f32>()
        .convert::<f64>();
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(
        s * s,
        [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0],
    );
    let logarithm = (s * series)
        .fma(2.0 * LOG2_E, exponent.convert::<f64>())
        .convert::<f32>();
    let logarithm = x.less(f32::INFINITY).select(logarithm, x);
    x.is_zero()
        .select(f32::NEG_INFINITY, x.less(0.0).select(f32::NAN, logarithm))
}

/// The sine of at most a quarter turn.
#[inline(always)]
fn quarter_sine<D: Domain>(turns: Var<D, f64>) -> Var<D, f32> {
    let t = turns * TAU;
    (t * polynomial(
        t * -1.0 * t,
        [E[1], E[3], E[5], E[7], E[9], E[11], E[13], E[15]],
    ))
    .convert()
}

/// What is left beside whole turns: at most half a turn.
#[inline(always)]
fn part_of<D: Domain>(turns: Var<D, f32>) -> Var<D, f64> {
    (turns - D::round(turns, Rounding::Nearest)).convert()
}

#[inline(always)]
pub(crate) fn sin<D: Domain>(turns: Var<D, f32>) -> Var<D, f32> {
    let part = part_of(turns);
    let mirrored = part.less(0.0).select(-0.5, D::constant(0.5)) - part;
    let folded = D::constant(0.25).less(part.abs()).select(mirrored, part);
    turns.is_zero().select(turns, quarter_sine(folded))
}

#[inline(always)]
pub(crate) fn cos<D: Domain>(turns: Var<D, f32>) -> Var<D, f32> {
    quarter_sine(D::constant(0.25) - part_of(turns).abs())
}

/// The first 1201 bits of 2 / pi.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// A 53-bit segment of 2 / pi, past the bits whose product with `x` is a multiple of four.
#[inline(never)]
pub(crate) fn trig_preop(x: f64, segment: u32) -> f64 {
    let exponent = Var::<Concrete, f64>(x).exponent().0;
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |n: i32| {
        u128::from(
            TWO_OVER_PI
                .get((skipped / 64 + n) as usize)
                .copied()
                .unwrap_or(0),
        )
    };
    let bits = ((word(0) << 64 | word(1)) << (skipped % 64) >> (128 - 53)) as u64;
    let scale = -53 - skipped + if exponent >= 1968 { 128 } else { 0 };
    Var::<Concrete, f64>(bits as f64).ldexp(Var(scale)).0
}

/// The face, the two coordinates on it and twice the major axis of a cube map direction.
#[inline(always)]
pub(crate) fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 {
            [5.0, -x, -y, 2.0 * z]
        } else {
            [4.0, x, -y, 2.0 * z]
        }
    } else if y.abs() >= x.abs() {
        if y < 0.0 {
            [3.0, x, -z, 2.0 * y]
        } else {
            [2.0, x, z, 2.0 * y]
        }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
