//! Dot products of the floats in two dwords: summed as doubles, or as a matrix unit would.

use super::math::single;
use super::sums::{Accumulator, Complemented, Factor, Floored, Rule};
use super::{Type, half, small};
use crate::inst::Element;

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
        false => small::narrow_to_bfloat(single::flush(sum)),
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

/// A dword, and the type of its elements.
type Packed = (u32, Element);

#[inline(always)]
fn factor((bits, element): Packed, n: usize, flushes: bool) -> Factor<f64> {
    let value = (element.format()).decode(bits >> (n * usize::from(element.bits())));
    let value = if flushes { single::flush(value) } else { value };
    Factor::new(value, element.format().least_normal())
}

/// One step of a rule, whose further factors are zero.
#[inline(always)]
fn step<const N: usize>(
    rule: impl Rule<N, Number = f64>,
    [a, b]: [Packed; 2],
    c: f32,
    flushes: bool,
) -> f32 {
    let (mut factors, mut n) = ([[Factor::default(); N]; 2], 0);
    while n * usize::from(a.1.bits()) < 32 {
        (factors[0][n], factors[1][n]) = (factor(a, n, flushes), factor(b, n, flushes));
        n += 1;
    }
    let sum = f32::from_bits(rule.add(&factors, c.to_bits().into(), N) as u32);
    let nan = f32::from_bits(rule.nan(&factors, c.to_bits()));
    if sum.is_nan() { nan } else { sum }
}

#[inline(always)]
fn pairs_of(pairs: Type, a: u32, b: u32) -> [Packed; 2] {
    match pairs {
        Type::HalfPair => [(a, Element::F16), (b, Element::F16)],
        _ => [(a, Element::Bf16), (b, Element::Bf16)],
    }
}

#[inline(always)]
pub(super) fn complemented(pairs: Type, a: u32, b: u32, c: f32) -> f32 {
    step(
        Complemented(Accumulator::SINGLE),
        pairs_of(pairs, a, b),
        c,
        true,
    )
}

#[inline(always)]
pub(super) fn floored(pairs: Type, a: u32, b: u32, c: f32) -> f32 {
    step::<4>(
        Floored(Accumulator::SINGLE),
        pairs_of(pairs, a, b),
        c,
        false,
    )
}

#[inline(always)]
pub(super) fn of_bytes(a: Packed, b: Packed, c: f32) -> f32 {
    step::<8>(Floored(Accumulator::SINGLE), [a, b], c, false)
}
