//! The NaN that arithmetic gives.
//!
//! Hosts disagree on the sign and payload of a NaN result, so a meaning only says that it is one.
//! As AMD's pseudo-code has it, it is then the first source that is a NaN, made quiet. If there is none, it
//! is the negative NaN with no payload.

use super::Type;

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
pub(crate) fn is_nan(ty: Type, bits: u64) -> bool {
    let (magnitude, infinity) = magnitude_and_infinity(ty);
    match ty {
        Type::F16 => (bits & magnitude) as i32 > infinity as i32,
        Type::F32 => f32::from_bits(bits as u32).is_nan(),
        Type::F64 => {
            let top = ((bits & magnitude) >> 32) as i32 | i32::from(bits as u32 != 0);
            top > (infinity >> 32) as i32
        }
        _ => false,
    }
}

/// `value`, with the right NaN if it is one. The other arguments are those of [`result`].
#[inline(always)]
pub(crate) fn settle(value: u64, ty: Type, types: [Type; 3], sources: [u64; 3]) -> u64 {
    match is_nan(ty, value) {
        true => result(ty, types, sources),
        false => value,
    }
}

/// The NaN of type `ty` that is computed from `sources`, which have these `types`.
#[inline(always)]
pub(crate) fn result(ty: Type, types: [Type; 3], sources: [u64; 3]) -> u64 {
    let (width, fraction) = layout(ty);
    let mut chosen = 1 << (width - 1);
    for i in [2, 1, 0] {
        let (bits, (from_width, from_fraction)) = (sources[i], layout(types[i]));
        let sign = (bits >> (from_width - 1) & 1) << (width - 1);
        let payload = bits << (64 - from_fraction) >> (64 - fraction);
        if is_nan(types[i], bits) {
            chosen = sign | payload;
        }
    }
    chosen | magnitude_and_infinity(ty).1 | 1 << (fraction - 1)
}
