//! The text of matrix products and of conversions.

use super::super::fields::{Encoded, Form, VectorFields};
use super::super::table::Encoding;
use super::vector::{half, list, print_ending, print_packed, with_signs};
use super::{Line, source};
use crate::Target;
use crate::inst::{Conversion, Element, MatrixBroadcast, MatrixShape};
use crate::meaning::Type;

pub(super) fn print(
    line: &mut Line,
    shape: MatrixShape,
    mut broadcast: MatrixBroadcast,
    fields: &VectorFields,
) {
    let (dst, [a, b, c]) = Encoded::shape(shape, broadcast).unwrap_or(shape).dwords();
    line.registers(fields.dst, dst);
    line.registers(fields.src[0], a);
    line.registers(fields.src[1], b);
    line.operand(source(fields.src[2], shape.sum_type(), c, 0));
    if let Some([(a, a_byte), (b, b_byte)]) = fields.scales {
        line.source(a, Type::U32);
        line.source(b, Type::U32);
        list(line, "op_sel", a_byte & 1 | (b_byte & 1) << 1, 3, 0);
        list(line, "op_sel_hi", a_byte >> 1 | b_byte & 2, 3, 7);
        broadcast.chosen = 0;
    }
    line.number("cbsz", broadcast.shared);
    line.number("abid", broadcast.chosen);
    match shape.sum {
        Element::F64 if line.target != Target::Gfx90a => list(line, "neg", broadcast.pattern, 3, 0),
        _ => line.number("blgp", broadcast.pattern),
    }
}

/// A product of RDNA's.
pub(super) fn print_wave_product(
    line: &mut Line,
    shape: MatrixShape,
    op_sel_hi: u8,
    fields: &VectorFields,
) {
    let (dst, sources) = shape.in_wave(line.wave_size).dwords();
    line.registers(fields.dst, dst);
    for (operand, dwords) in fields.src.into_iter().zip(sources) {
        // On gfx11 LLVM gives a constant for eight registers the digits of a double.
        let ty = if dwords == 8 && shape.sum.bits() == 32 && line.target.generation() == 11 {
            Type::F64
        } else {
            shape.sum_type()
        };
        line.operand(source(operand, ty, dwords, line.literal));
    }
    if shape.is_sparse {
        line.number("index_key", fields.op_sel & 3);
        list(line, "neg_lo", fields.neg, 3, 0);
        list(line, "neg_hi", fields.abs, 3, 0);
    } else {
        print_packed(line, fields, op_sel_hi, 3, false);
    }
    line.flag(fields.clamp, "clamp");
}

pub(super) fn print_conversion(
    line: &mut Line,
    conversion: Conversion,
    encoding: Encoding,
    fields: &VectorFields,
) {
    line.registers(fields.dst, conversion.dwords().0);
    line.text += half(
        line,
        fields.dst,
        conversion.result_bits() == 16,
        fields.op_sel & 8 != 0,
    );
    let (sources, mut count) = (conversion.sources(), conversion.arity());
    for (i, &(ty, dwords)) in sources[..count].iter().enumerate() {
        let is_half = conversion.input_bits() == 16 && line.target.generation() > 9;
        let text = source(
            fields.src[i],
            if is_half { Type::U16 } else { ty },
            dwords,
            line.literal,
        ) + half(line, fields.src[i], is_half, fields.op_sel & 1 != 0);
        let extends = matches!(fields.form, Form::Sdwa(sdwa) if sdwa.sign_extend >> i & 1 == 1);
        let is_integer = matches!(ty, Type::U32 | Type::I32);
        line.operand(match extends || is_integer && fields.neg >> i & 1 == 1 {
            true => format!("sext({text})"),
            false => with_signs(text, fields, i),
        });
    }
    let is_rdna = line.target.generation() > 9;
    if is_rdna && conversion.count == 1 {
        let from = fields.source_part(line.target, conversion);
        line.number(
            "byte_sel",
            if conversion.is_stochastic {
                fields.op_sel >> 2
            } else {
                from
            },
        );
    } else if matches!(fields.form, Form::Long)
        && (encoding == Encoding::Vop3 || conversion.from.bits() == 16 || is_rdna)
    {
        // The third bit helps to choose a byte of the destination.
        count = if conversion.result_bits() == 8 {
            3
        } else {
            count
        };
        let op_sel = fields.op_sel & ((1 << count) - 1) | fields.op_sel >> 3 << count;
        list(line, "op_sel", op_sel, count + 1, 0);
    }
    print_ending(line, fields, 1, conversion.from.bits() > 8);
}
