//! Arithmetic in the rounding modes other than to nearest, which is rare and done in software.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Function, Op, Type, nan};
use crate::Rounding;

/// `F` is the result's format, and `Wide` the next wider one.
fn evaluate_in<F: Float, Wide: FloatConvert<F>>(
    function: Function,
    sources: [u64; 3],
    round: Round,
) -> Option<u64> {
    let [a, b, c] = sources.map(|bits| F::from_bits(u128::from(bits) & ((1 << F::BITS) - 1)));
    let unused = 64 - F::BITS.min(32);
    let integer = |bits: u64| (bits << unused) as i64 >> unused;
    let result = match (function.op, function.ty) {
        (Op::Add, _) => a.add_r(b, round).value,
        (Op::Sub, _) => a.sub_r(b, round).value,
        (Op::Mul, _) => a.mul_r(b, round).value,
        (Op::Fma, _) => a.mul_add_r(b, c, round).value,
        (Op::Scale, _) => a.scalbn_r(integer(sources[1]).clamp(-3000, 3000) as _, round),
        (Op::ToHalf | Op::ToSingle, Type::I16 | Type::I32) => {
            F::from_i128_r(integer(sources[0]).into(), round).value
        }
        (Op::ToHalf | Op::ToSingle, Type::U16 | Type::U32) => {
            F::from_u128_r((sources[0] << unused >> unused).into(), round).value
        }
        (Op::ToHalf | Op::ToSingle, _) => {
            let wide = Wide::from_bits(sources[0].into());
            wide.convert_r(round, &mut false).value
        }
        _ => return None,
    };
    Some(result.to_bits() as u64)
}

/// The result of a function that rounds, unless it is simulated only when rounding to nearest.
fn try_evaluate(function: Function, sources: [u64; 3], rounding: Rounding) -> Option<u64> {
    let round = match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::TowardZero => Round::TowardZero,
    };
    match function.signature().result {
        Type::F16 => evaluate_in::<Half, Single>(function, sources, round),
        Type::F32 => evaluate_in::<Single, Double>(function, sources, round),
        _ => evaluate_in::<Double, Double>(function, sources, round),
    }
}

/// The result of a function that [`has`] accepts.
pub(crate) fn evaluate(function: Function, sources: [u64; 3], rounding: Rounding) -> u64 {
    let (value, signature) = (
        try_evaluate(function, sources, rounding),
        function.signature(),
    );
    nan::settle(
        value.unwrap_or_default(),
        signature.result,
        signature.sources,
        sources,
    )
}

/// Whether [`evaluate`] has the function.
pub(crate) fn has(function: Function) -> bool {
    try_evaluate(function, [0; 3], Rounding::Up).is_some()
}
