//! VOP3P: packed arithmetic, mixed precision and dot products.

use super::apply::{Output, Value};
use super::lane::{HalfPair, f16};
use super::math::single;
use super::modifiers::{compute, extract, flipped, flush, insertion, signed};
use super::{Def, Traits, half};
use crate::builder::{Builder, Refusal};
use crate::decode::{Form, VectorFields};
use crate::operand::{EXEC, Type};
use crate::registers::{Scalars, Slot};

/// The dot product of the `$bits`-wide elements of two dwords, plus an accumulator.
macro_rules! dot {
    ($t:ty, $bits:literal) => {{
        #[inline(always)]
        fn sum(a: $t, b: $t, c: $t) -> i64 {
            let mut sum = i64::from(c);
            let mut left = 0;
            while left < 32 {
                sum += i64::from(a << left >> (32 - $bits)) * i64::from(b << left >> (32 - $bits));
                left += $bits;
            }
            sum
        }
        op!(a: $t, b: $t, c: $t => $t: sum(a, b, c) as $t)
            .saturating(op!(a: $t, b: $t, c: $t => $t: sum(a, b, c).clamp(<$t>::MIN.into(), <$t>::MAX.into()) as $t))
    }};
}

/// On gfx90a this has no denormals, whatever the mode.
#[inline(always)]
fn half_dot(a: (f32, f32), b: (f32, f32), c: f32) -> f32 {
    let (low, high) = (
        half::flush(a.0) * half::flush(b.0),
        half::flush(a.1) * half::flush(b.1),
    );
    single::flush((f64::from(low) + f64::from(high) + f64::from(single::flush(c))) as f32)
}

pub(super) fn named(name: &str) -> Option<Def> {
    let mixed = |traits: Traits| Some(super::named("v_fma_f32")?.with(Traits::MIXED | traits));
    let accumulating = |name: &str| Some(named(name)?.with(Traits::ACCUMULATES));
    match name {
        "fma_mix_f32" => mixed(Traits::empty()),
        "fma_mixlo_f16" => mixed(Traits::TO_LOW),
        "fma_mixhi_f16" => mixed(Traits::TO_HIGH),
        "dot2_f32_f16" => Some(
            op!(a: HalfPair, b: HalfPair, c: f32 => f32: half_dot(a, b, c)).with(Traits::PAIRS),
        ),
        "dot2_i32_i16" => Some(dot!(i32, 16).with(Traits::PAIRS)),
        "dot2_u32_u16" => Some(dot!(u32, 16).with(Traits::PAIRS)),
        "dot4_i32_i8" => Some(dot!(i32, 8)),
        "dot4_u32_u8" => Some(dot!(u32, 8)),
        "dot8_i32_i4" => Some(dot!(i32, 4)),
        "dot8_u32_u4" => Some(dot!(u32, 4)),
        "dot2c_f32_f16" => accumulating("dot2_f32_f16"),
        "dot2c_i32_i16" => accumulating("dot2_i32_i16"),
        "dot4c_i32_i8" => accumulating("dot4_i32_i8"),
        "dot8c_i32_i4" => accumulating("dot8_i32_i4"),
        _ => Some(super::named(&format!("v_{}", name.strip_prefix("pk_")?))?.with(Traits::PACKED)),
    }
}

/// A dot product's source, with its halves rearranged and negated.
pub(super) fn dot_source(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &VectorFields,
    op_sel_hi: u8,
    i: usize,
    mut value: Value,
) -> Value {
    let bit = |bits: u8| u32::from(bits >> i & 1);
    if i < 2 && def.traits.contains(Traits::PAIRS) && (bit(fields.op_sel), bit(op_sel_hi)) != (0, 1)
    {
        let pick = op!(a: u32, low: u32, high: u32 => u32: a.wrapping_shr(low) & 0xffff | a.wrapping_shr(high) << 16);
        value = builder.derive(
            &pick,
            &[
                value,
                builder.word(bit(fields.op_sel) * 16),
                builder.word(bit(op_sel_hi) * 16),
            ],
        );
    }
    let signs = match def.src[i] {
        Type::HalfPair => bit(fields.neg) << 15 | bit(fields.abs) << 31,
        Type::F32 => bit(fields.neg) << 31,
        _ => 0,
    };
    flipped(builder, value, u32::MAX, signs)
}

fn high_selectors(fields: &VectorFields) -> Result<u8, Refusal> {
    match fields.form {
        Form::Packed { op_sel_hi } => Ok(op_sel_hi),
        Form::Short => Ok(7),
        _ => Err(Refusal::Illegal("an encoding that has no packed form")),
    }
}

/// Runs the lane function once for each half: of a dword, or for singles of a register pair.
pub(super) fn lower_both_halves(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &VectorFields,
) -> Result<(), Refusal> {
    let singles = def.is_packed_single();
    let dst = builder.vector_registers(fields.dst, if singles { 2 } else { 1 })?;
    let mut operands = Vec::new();
    for i in 0..def.arity() {
        let (ty, dwords) = def.stored(i);
        operands.push(builder.source(fields.src[i], ty, dwords)?);
    }
    let mut half = |selectors: u8, negations: u8| -> Vec<Value> {
        let sources = operands.iter().enumerate().map(|(i, operand)| {
            let value = match usize::from(selectors >> i & 1) {
                part if singles => builder.value(operand[part].clone()),
                0 => operand.clone(),
                _ => extract(builder, operand.clone(), 16, 16, false),
            };
            signed(
                builder,
                value,
                def.src[i],
                false,
                def.dst.is_float() && negations >> i & 1 == 1,
            )
        });
        sources.collect()
    };
    let (low, high) = (
        half(fields.op_sel, fields.neg),
        half(high_selectors(fields)?, fields.abs),
    );
    let to = |slot: Slot| Output::new(slot, EXEC as u8);
    let reads = |sources: &[Value], slot: Slot| sources.iter().any(|value| value[0].slot == slot);
    if singles && !reads(&high, dst) {
        compute(builder, def, fields, low, to(dst), Vec::new())?;
        return compute(builder, def, fields, high, to(dst + 1), Vec::new());
    }
    if singles && !reads(&low, dst + 1) {
        compute(builder, def, fields, high, to(dst + 1), Vec::new())?;
        return compute(builder, def, fields, low, to(dst), Vec::new());
    }
    let kept = builder.temporaries(1);
    compute(
        builder,
        def,
        fields,
        low,
        Output::new(kept, Scalars::ALL_LANES),
        Vec::new(),
    )?;
    let kept = builder.stored(kept, 1);
    if singles {
        compute(builder, def, fields, high, to(dst + 1), Vec::new())?;
        builder.copy(kept, to(dst));
        return Ok(());
    }
    let join = op!(high: u32, low: u32 => u32: high << 16 | low);
    compute(
        builder,
        def,
        fields,
        high,
        to(dst),
        vec![(join, vec![kept])],
    )
}

/// A single-precision operation whose sources are halves where `op_sel_hi` says so.
pub(super) fn lower_mixed(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &VectorFields,
) -> Result<(), Refusal> {
    let (mode, halves) = (builder.mode, high_selectors(fields)?);
    let dst = builder.vector_registers(fields.dst, 1)?;
    let mut sources = Vec::new();
    for i in 0..def.arity() {
        let bit = |bits: u8| bits >> i & 1 == 1;
        let mut value = builder.source(
            fields.src[i],
            if bit(halves) { Type::F16 } else { Type::F32 },
            1,
        )?;
        if bit(halves) {
            if bit(fields.op_sel) {
                value = extract(builder, value, 16, 16, false);
            }
            if mode.flushes_input(Type::F16) {
                value = builder.derive(&flush(Type::F16), &[value]);
            }
            value = builder.derive(&op!(a: f16 => f32: a), &[value]);
        }
        sources.push(signed(
            builder,
            value,
            Type::F32,
            bit(fields.abs),
            bit(fields.neg),
        ));
    }
    let mut last = Vec::new();
    if def.traits.intersects(Traits::TO_LOW | Traits::TO_HIGH) {
        if mode.rounding(Type::F16) != 0 || mode.saturates_halves() {
            return Err(Refusal::Unsupported(
                "it is simulated only when halves round to nearest",
            ));
        }
        last.push((op!(a: f32 => f16: a), Vec::new()));
        if mode.flushes_output(Type::F16) {
            last.push((flush(Type::F16), Vec::new()));
        }
        let first = if def.traits.contains(Traits::TO_HIGH) {
            16
        } else {
            0
        };
        last.push(insertion(builder, first, 16, builder.stored(dst, 1)));
    }
    compute(
        builder,
        def,
        fields,
        sources,
        Output::new(dst, EXEC as u8),
        last,
    )
}
