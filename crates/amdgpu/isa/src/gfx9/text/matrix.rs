//! The text of matrix products and of conversions.

use super::super::fields::{Encoded, Form, VectorFields};
use super::super::table::Encoding;
use super::vector::{list, print_ending, with_signs};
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

pub(super) fn print_conversion(
    line: &mut Line,
    conversion: Conversion,
    encoding: Encoding,
    fields: &VectorFields,
) {
    line.registers(fields.dst, conversion.dwords().0);
    let sources = conversion.sources();
    let mut count = sources.iter().filter(|it| it.1 != 0).count();
    for (i, &(ty, dwords)) in sources[..count].iter().enumerate() {
        let text = source(fields.src[i], ty, dwords, line.literal);
        let extends = matches!(fields.form, Form::Sdwa(sdwa) if sdwa.sign_extend >> i & 1 == 1);
        let is_integer = matches!(ty, Type::U32 | Type::I32);
        line.operand(match extends || is_integer && fields.neg >> i & 1 == 1 {
            true => format!("sext({text})"),
            false => with_signs(text, fields, i),
        });
    }
    if matches!(fields.form, Form::Long)
        && (encoding == Encoding::Vop3 || conversion.from.bits() == 16)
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
