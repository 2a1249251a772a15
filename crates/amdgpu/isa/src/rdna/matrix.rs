//! What the modifier bits of matrix products mean.

use crate::WaveSize;
use crate::gfx9::fields::VectorFields;
use crate::inst::Element::{I8, I32, U4, U8};
use crate::inst::{Inst, MatrixShape, Opcode, Part, SourceModifiers};

/// Sets the shape and the modifiers of a product, and returns the widths of its operands.
pub(crate) fn product(
    inst: &mut Inst,
    shape: MatrixShape,
    fields: &VectorFields,
    wave_size: WaveSize,
) -> (u16, [u16; 3]) {
    let (mut shape, modifiers) = (shape.in_wave(wave_size), &mut inst.modifiers);
    let negated = |bits: u8| {
        [0, 1, 2].map(|i| SourceModifiers {
            neg: bits >> i & 1 == 1,
            ..SourceModifiers::default()
        })
    };
    // `abs` has the bits that negate the high halves, and for C the one that its name says.
    let (low, high) = (negated(fields.neg), negated(fields.abs));
    if shape.sum == I32 {
        let signed = shape.factors[0];
        let unsigned = if signed == I8 { U8 } else { U4 };
        shape.factors = [0, 1].map(|i| if low[i].neg { signed } else { unsigned });
        modifiers.clamp = fields.clamp;
    } else if shape.factors[0].bits() == 16 {
        (modifiers.sources, modifiers.high) = (low, Some(high));
        modifiers.sources[2].abs = high[2].neg;
    }
    if shape.sum_stride() > shape.sum.bits() {
        modifiers.result = Part::nth(fields.op_sel >> 2 & 1, 16);
    }
    modifiers.matrix.index_set = fields.op_sel & 3;
    inst.opcode = Opcode::Matrix(shape);
    shape.dwords()
}
