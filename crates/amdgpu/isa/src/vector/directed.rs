//! Arithmetic in the rounding modes other than to nearest, which is rare and done in software.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::Def;
use super::apply::{Output, Value};
use crate::builder::{Builder, Refusal};
use crate::memory::active;
use crate::operand::Type;
use crate::simd::Portable;

/// An operation whose result is rounded.
#[derive(Clone, Copy)]
pub(crate) enum Rounded {
    Add,
    Sub,
    ReverseSub,
    Mul,
    Fma,
    Scale,
    FromSigned,
    FromUnsigned,
    /// From the next wider format.
    Narrow,
}

/// `F` is the result's format, and `Wide` the next wider one.
fn evaluate<F: Float, Wide: FloatConvert<F>>(
    operation: Rounded,
    sources: [u64; 3],
    round: Round,
) -> u64 {
    let [a, b, c] = sources.map(|bits| F::from_bits(u128::from(bits) & ((1 << F::BITS) - 1)));
    let unused = 64 - F::BITS.min(32);
    let integer = |bits: u64| (bits << unused) as i64 >> unused;
    let result = match operation {
        Rounded::Add => a.add_r(b, round).value,
        Rounded::Sub => a.sub_r(b, round).value,
        Rounded::ReverseSub => b.sub_r(a, round).value,
        Rounded::Mul => a.mul_r(b, round).value,
        Rounded::Fma => a.mul_add_r(b, c, round).value,
        Rounded::Scale => a.scalbn_r(integer(sources[1]).clamp(-3000, 3000) as _, round),
        Rounded::FromSigned => F::from_i128_r(integer(sources[0]).into(), round).value,
        Rounded::FromUnsigned => {
            F::from_u128_r((sources[0] << unused >> unused).into(), round).value
        }
        Rounded::Narrow => {
            Wide::from_bits(sources[0].into())
                .convert_r(round, &mut false)
                .value
        }
    };
    (if result.is_nan() { F::NAN } else { result }).to_bits() as u64
}

pub(super) fn lower(
    builder: &mut Builder<'_>,
    def: &Def,
    rounding: u32,
    sources: Vec<Value>,
    output: Output,
) -> Result<(), Refusal> {
    let operation = def.rounded.ok_or(Refusal::Unsupported(
        "it is simulated only when rounding to nearest",
    ))?;
    let round = match rounding {
        1 => Round::TowardPositive,
        2 => Round::TowardNegative,
        _ => Round::TowardZero,
    };
    let evaluate = match def.dst {
        Type::F16 => evaluate::<Half, Single>,
        Type::F32 => evaluate::<Single, Double>,
        _ => evaluate::<Double, Double>,
    };
    let dwords = def.dst.dwords();
    builder.plain(move |wave| {
        let lanes = wave.scalars.pair(output.lanes);
        for lane in active(lanes) {
            let mut operands = [0; 3];
            for (operand, [low, high]) in operands.iter_mut().zip(&sources) {
                *operand = u64::from(wave.rows.source(high).0[lane]) << 32
                    | u64::from(wave.rows.source(low).0[lane]);
            }
            let result = evaluate(operation, operands, round);
            wave.results[0].0[lane] = result as u32;
            wave.results[1].0[lane] = (result >> 32) as u32;
        }
        for n in 0..dwords {
            wave.commit(Portable, output.slot + n, n.into(), lanes);
        }
    });
    Ok(())
}
