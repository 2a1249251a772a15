//! The NaN that arithmetic gives.
//!
//! Hosts disagree on the sign and payload of a NaN result, so a meaning only says that it is one.
//! As AMD's pseudo-code has it, it is then the first source that is a NaN, made quiet. If there is none, it
//! is the negative NaN with no payload.

use super::{Concrete, Domain, Type, Var};

/// The bits of a float, and those of them that are its fraction.
#[inline(always)]
const fn layout(ty: Type) -> (u32, u32) {
    match ty {
        Type::F16 => (16, 10),
        Type::F32 => (32, 23),
        _ => (64, 52),
    }
}

/// The bits of a float that are not its sign, and their value in an infinity.
#[inline(always)]
const fn magnitude_and_infinity(ty: Type) -> (u64, u64) {
    let (width, fraction) = layout(ty);
    let magnitude = u64::MAX >> (65 - width);
    (magnitude, magnitude >> fraction << fraction)
}

/// This compares dwords, which vectorises best.
#[inline(always)]
fn is_nan<D: Domain>(ty: Type, bits: Var<D, u64>) -> Var<D, bool> {
    let (magnitude, infinity) = magnitude_and_infinity(ty);
    let (low, high) = (
        (bits & magnitude).cast::<u32>(),
        ((bits & magnitude) >> 32).cast::<u32>(),
    );
    match ty {
        Type::F16 | Type::F32 => D::constant(infinity as i32).less(low.cast::<i32>()),
        Type::F64 => D::constant((infinity >> 32) as i32).less((high | low.min(1)).cast::<i32>()),
        _ => D::constant(false),
    }
}

/// [`settled`] on plain numbers.
#[inline(always)]
pub(crate) fn settle(value: u64, ty: Type, types: [Type; 3], [a, b, c]: [u64; 3]) -> u64 {
    settled::<Concrete>(Var(value), ty, types, [Var(a), Var(b), Var(c)]).0
}

/// `value`, which has the type `ty`, with the right NaN if it is one. It was computed from
/// `sources`, which have these `types`.
#[inline(always)]
pub(crate) fn settled<D: Domain>(
    value: Var<D, u64>,
    ty: Type,
    types: [Type; 3],
    sources: [Var<D, u64>; 3],
) -> Var<D, u64> {
    let (width, fraction) = layout(ty);
    let mut chosen = D::constant(1_u64 << (width - 1));
    for i in [2, 1, 0] {
        let (bits, (from_width, from_fraction)) = (sources[i], layout(types[i]));
        let converted = match types[i] == ty {
            true => bits & u64::MAX >> (64 - width),
            false => {
                (bits >> (from_width - 1) & 1) << (width - 1)
                    | bits << (64 - from_fraction) >> (64 - fraction)
            }
        };
        chosen = is_nan(types[i], bits).select(converted, chosen);
    }
    is_nan(ty, value).select(
        chosen | (magnitude_and_infinity(ty).1 | 1 << (fraction - 1)),
        value,
    )
}
