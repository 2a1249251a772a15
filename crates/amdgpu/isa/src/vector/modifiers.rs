//! Wraps a lane function in what its encoding and the float mode add to it.
//!
//! A source is fetched, moved across lanes (DPP), cut to a byte or word (SDWA, `op_sel`), negated
//! and flushed. The result is scaled, clamped, flushed and placed. Each stage is one more step, so
//! an instruction with no modifier pays for none.

use super::apply::{Output, Value};
use super::lane::f16;
use super::math::{double, single};
use super::{Def, Traits, cross_lane, directed, packed};
use crate::builder::{Builder, Refusal};
use crate::decode::{Form, VectorFields};
use crate::operand::{EXEC, Type};
use crate::registers::{Scalars, Slot};

/// A lane function that takes the result so far as its first source, and these as the others.
pub(crate) type Stage = (Def, Vec<Value>);

pub(super) fn lower(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &VectorFields,
) -> Result<(), Refusal> {
    let mask_dwords = (builder.environment.target.wave_size() / 32) as u16;
    let mut output = Output::new(0, EXEC as u8);
    if def.dst != Type::None {
        output.slot = builder.vector_registers(fields.dst, def.dst.dwords())?;
    }
    if def.mask_out {
        output.mask_out = builder.scalar_registers(fields.mask_out, mask_dwords)?;
    }
    if def.mask_in {
        output.mask_in = mask_source(builder, fields)?;
    }
    let mut sources = Vec::with_capacity(3);
    for (i, &ty) in def.src[..def.arity()].iter().enumerate() {
        if i == 2 && def.traits.contains(Traits::LANE_NUMBER) {
            sources.push(builder.value(builder.per_lane(|lane| lane)));
            break;
        }
        let mut value = builder.source(fields.src[i], ty, ty.dwords())?;
        if let (0, Form::Dpp(dpp)) = (i, fields.form) {
            value = cross_lane::dpp(builder, dpp, value, ty.dwords())?;
            output.lanes = Scalars::MASK;
        }
        sources.push(modified(builder, def, fields, i, value)?);
    }
    let place = placement(builder, def, fields, output.slot);
    compute(
        builder,
        def,
        fields,
        sources,
        output,
        place.into_iter().collect(),
    )?;
    if def.traits.contains(Traits::WRITES_EXEC) {
        builder.plain(move |wave| wave.set_exec(wave.scalars.pair(output.mask_out)));
    }
    Ok(())
}

fn mask_source(builder: &mut Builder<'_>, fields: &VectorFields) -> Result<u8, Refusal> {
    let source = builder.scalar(fields.mask_in, Type::U64)?;
    if source.index != Scalars::ZERO {
        return Ok(source.index);
    }
    builder.plain(move |wave| wave.scalars.set_pair(Scalars::MASK, source.constant));
    Ok(Scalars::MASK)
}

/// Source `i` after its selector and its sign modifiers.
fn modified(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &VectorFields,
    i: usize,
    value: Value,
) -> Result<Value, Refusal> {
    let (ty, bit) = (def.src[i], |bits: u8| bits >> i & 1 == 1);
    if i == 2 && def.traits.contains(Traits::ACCUMULATES) {
        return Ok(value);
    }
    let value = match fields.form {
        Form::Packed { op_sel_hi } => {
            return Ok(packed::dot_source(
                builder, def, fields, op_sel_hi, i, value,
            ));
        }
        Form::Sdwa(_) if ty.dwords() == 2 || def.dst.dwords() == 2 => {
            return Err(Refusal::Illegal("SDWA on a 64-bit operand"));
        }
        Form::Sdwa(sdwa) if i < 2 => match part(sdwa.src_select[i]) {
            (_, 32) => value,
            (0, 16) if ty.is_16_bit() => value,
            (first, width) => extract(builder, value, first, width, bit(sdwa.sign_extend)),
        },
        _ if ty.is_16_bit()
            && def.traits.contains(Traits::SELECTS_HALVES)
            && bit(fields.op_sel) =>
        {
            extract(builder, value, 16, 16, false)
        }
        _ => value,
    };
    Ok(signed(builder, value, ty, bit(fields.abs), bit(fields.neg)))
}

/// The first bit and width of an SDWA selector.
pub(crate) fn part(select: u8) -> (u32, u32) {
    match u32::from(select) {
        byte @ 0..4 => (byte * 8, 8),
        word @ 4..6 => (word % 2 * 16, 16),
        _ => (0, 32),
    }
}

pub(crate) fn extract(
    builder: &mut Builder<'_>,
    value: Value,
    first: u32,
    width: u32,
    signed: bool,
) -> Value {
    let (def, shifts) = extraction(builder, first, width, signed);
    builder.derive(&def, &[vec![value], shifts].concat())
}

/// The stage that takes a bit field.
pub(crate) fn extraction(builder: &Builder<'_>, first: u32, width: u32, signed: bool) -> Stage {
    let def = match signed {
        true => op!(a: i32, left: u32, right: u32 => i32: a.wrapping_shl(left).wrapping_shr(right)),
        false => {
            op!(a: u32, left: u32, right: u32 => u32: a.wrapping_shl(left).wrapping_shr(right))
        }
    };
    (
        def,
        vec![builder.word(32 - first - width), builder.word(32 - width)],
    )
}

/// The stage that puts the result in a bit field of `into`.
pub(crate) fn insertion(builder: &Builder<'_>, first: u32, width: u32, into: Value) -> Stage {
    // The field's first bit rides in the high dword of its mask.
    let def = op!(a: u32, field: u64, into: u32 => u32: {
        a.wrapping_shl((field >> 32) as u32) & field as u32 | into & !(field as u32)
    });
    (
        def,
        vec![
            [
                builder.constant(u32::MAX >> (32 - width) << first),
                builder.constant(first),
            ],
            into,
        ],
    )
}

/// `value & keep ^ flip`.
pub(super) fn flipped(builder: &mut Builder<'_>, value: Value, keep: u32, flip: u32) -> Value {
    if (keep, flip) == (u32::MAX, 0) {
        return value;
    }
    let def = op!(a: u32, keep: u32, flip: u32 => u32: a & keep ^ flip);
    builder.derive(&def, &[value, builder.word(keep), builder.word(flip)])
}

pub(super) fn signed(
    builder: &mut Builder<'_>,
    mut value: Value,
    ty: Type,
    abs: bool,
    neg: bool,
) -> Value {
    if abs || neg {
        let sign = if ty.is_16_bit() || ty == Type::HalfPair {
            1 << 15
        } else {
            1 << 31
        };
        let top = usize::from(ty.dwords() - 1);
        let word = builder.value(value[top].clone());
        [value[top], _] = flipped(
            builder,
            word,
            !(sign * u32::from(abs)),
            sign * u32::from(neg),
        );
    }
    value
}

fn placement(builder: &Builder<'_>, def: &Def, fields: &VectorFields, dst: Slot) -> Option<Stage> {
    let old = || builder.stored(dst, 1);
    match fields.form {
        Form::Sdwa(sdwa) if sdwa.dst_select != 6 => {
            let (first, width) = part(sdwa.dst_select);
            Some(match sdwa.dst_unused {
                0 => insertion(builder, first, width, builder.word(0)),
                1 => (
                    op!(a: i32, unused: u32, first: u32 => i32: a.wrapping_shl(unused).wrapping_shr(unused).wrapping_shl(first)),
                    vec![builder.word(32 - width), builder.word(first)],
                ),
                _ => insertion(builder, first, width, old()),
            })
        }
        _ if def.dst.is_16_bit() && def.traits.contains(Traits::SELECTS_HALVES) => Some(insertion(
            builder,
            u32::from(fields.op_sel >> 3) * 16,
            16,
            old(),
        )),
        _ => None,
    }
}

/// One lane function for each float type.
macro_rules! each_float {
    ($ty:expr, $($name:ident),* => $body:expr) => {
        match $ty {
            Type::F16 => op!($($name: f16),* => f16: $body),
            Type::F32 => op!($($name: f32),* => f32: $body),
            _ => op!($($name: f64),* => f64: $body),
        }
    };
}

/// Makes denormals zero, and leaves every other bit pattern as it is.
pub(super) fn flush(ty: Type) -> Def {
    match ty {
        Type::F16 => op!(a: u16 => u16: if a & 0x7c00 == 0 { a & 0x8000 } else { a }),
        Type::F32 => op!(a: u32 => u32: single::flush(f32::from_bits(a)).to_bits()),
        _ => op!(a: u64 => u64: double::flush(f64::from_bits(a)).to_bits()),
    }
}

/// Runs `def` in the block's float mode, then the output modifiers, then the `last` stages.
pub(super) fn compute(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &VectorFields,
    mut sources: Vec<Value>,
    output: Output,
    last: Vec<Stage>,
) -> Result<(), Refusal> {
    let (mode, mut def) = (builder.mode, *def);
    if def.dst == Type::F16 && mode.saturates_halves() {
        return Err(Refusal::Unsupported("the FP16_OVFL mode is not simulated"));
    }
    for (value, &ty) in sources.iter_mut().zip(&def.src) {
        if def.traits.contains(Traits::ORDERS) && !mode.ieee() {
            *value = builder.derive(&each_float!(ty, a => a), std::slice::from_ref(value));
        }
        if mode.flushes_input(ty) && !def.traits.contains(Traits::READS_DENORMALS) {
            *value = builder.derive(&flush(ty), std::slice::from_ref(value));
        }
    }
    let mut stages = float_stages(builder, def.dst, fields);
    stages.extend(last);
    if fields.clamp && def.dst != Type::None && !def.dst.is_float() && !def.src[0].is_float() {
        def.kernel = def
            .saturating
            .ok_or(Refusal::Unsupported("it has no simulated form with clamp"))?;
    }

    let first = if stages.is_empty() {
        output.slot
    } else {
        builder.temporaries(def.dst.dwords())
    };
    match mode.rounding(def.dst) {
        rounding if rounding != 0 && def.traits.contains(Traits::ROUNDS) => {
            directed::lower(
                builder,
                &def,
                rounding,
                sources,
                Output {
                    slot: first,
                    ..output
                },
            )?;
        }
        _ => builder.apply(
            &def,
            &sources,
            Output {
                slot: first,
                ..output
            },
        ),
    }
    if !stages.is_empty() {
        let result = builder.stored(first, def.dst.dwords());
        finish(builder, result, stages, output);
    }
    Ok(())
}

/// Passes `result` through `stages`, the last of which writes `output`.
pub(crate) fn finish(
    builder: &mut Builder<'_>,
    mut result: Value,
    stages: Vec<Stage>,
    output: Output,
) {
    let count = stages.len();
    for (n, (stage, mut sources)) in stages.into_iter().enumerate() {
        sources.insert(0, result.clone());
        if n + 1 == count {
            builder.apply(&stage, &sources, output);
        } else {
            result = builder.derive(&stage, &sources);
        }
    }
}

fn float_stages(builder: &Builder<'_>, ty: Type, fields: &VectorFields) -> Vec<Stage> {
    let (mode, mut stages) = (builder.mode, Vec::new());
    // The hardware ignores `omod` in IEEE mode and where results may be denormal.
    let scales = fields.omod != 0 && mode.flushes_output(ty) && !mode.ieee();
    if scales {
        let double = || (each_float!(ty, a => a * 2.0), Vec::new());
        match fields.omod {
            1 => stages.push(double()),
            2 => stages.extend([double(), double()]),
            _ => stages.push((each_float!(ty, a => a * 0.5), Vec::new())),
        }
    }
    if fields.clamp && ty.is_float() {
        let clamp = match mode.clamps_nan() {
            true => each_float!(ty, a => if a > 0.0 { a.min(1.0) } else { 0.0 }),
            false => each_float!(ty, a => if a <= 0.0 { 0.0 } else { a.clamp(0.0, 1.0) }),
        };
        stages.push((clamp, Vec::new()));
    }
    if mode.flushes_output(ty) {
        stages.push((flush(ty), Vec::new()));
    }
    // A scaled result is never -0.
    if scales {
        stages.push((each_float!(ty, a => a + 0.0), Vec::new()));
    }
    stages
}
