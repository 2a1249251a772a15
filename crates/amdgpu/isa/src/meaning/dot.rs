//! Dot products of two pairs of 16-bit floats, summed as doubles.

use super::{Type, half, small};

#[inline(always)]
pub(super) fn sum(pairs: Type, a: u32, b: u32, c: f32) -> f64 {
    let widen = |bits: u32| match pairs {
        Type::HalfPair => f64::from(half::widen(bits)),
        _ => f64::from(small::widen_bfloat(bits)),
    };
    widen(a) * widen(b) + widen(a >> 16) * widen(b >> 16) + f64::from(c)
}

/// Its result has no denormals, and a NaN is the negative one with no payload.
#[inline(always)]
pub(super) fn to_bfloat(a: u32, b: u32, c: u32) -> u32 {
    let sum = to_odd(sum(Type::BfloatPair, a, b, small::widen_bfloat(c)));
    match sum.is_nan() {
        true => 0xffc0,
        false => small::narrow_to_bfloat(super::math::single::flush(sum)),
    }
}

/// Rounds to odd, so that rounding the result to 16 bits rounds only once.
#[inline(always)]
pub(super) fn to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let is_inexact = f64::from(nearest) != value && value.is_finite();
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | u32::from(is_inexact))
}
