//! The modifiers of matrix products and of conversions, which give their fields meanings of their own.

use super::super::fields::{Encoded, Form, VectorFields};
use super::vector::{SCALES, data_parallel, selected, signs};
use crate::inst::{Conversion, Element, Inst, MatrixBroadcast, MatrixShape, Opcode, Rest};
use crate::{Refusal, Target};

impl Encoded {
    /// `shape` with the types of factors that its fields choose, if they can and those exist.
    pub(in super::super) fn shape(
        mut shape: MatrixShape,
        fields: MatrixBroadcast,
    ) -> Option<MatrixShape> {
        use Element::{Bf6, Bf8, Fp4, Fp6, Fp8};
        if chooses_types(shape) {
            let chosen = |n: u8| [Fp8, Bf8, Fp6, Bf6, Fp4].get(usize::from(n)).copied();
            shape.factors = [chosen(fields.shared)?, chosen(fields.pattern)?];
        }
        Some(shape)
    }

    /// Returns the widths of the operands.
    pub(super) fn matrix(
        &self,
        inst: &mut Inst,
        shape: MatrixShape,
        (fields, broadcast): (&VectorFields, MatrixBroadcast),
    ) -> Result<(u16, [u16; 3]), Refusal> {
        let modifiers = &mut inst.modifiers;
        if shape.is_sparse {
            modifiers.matrix.index_set = broadcast.chosen * u8::from(broadcast.shared % 4 == 0);
        } else if shape.sum == Element::F64 {
            for (i, source) in modifiers.sources.iter_mut().enumerate() {
                source.neg = self.target != Target::Gfx90a && broadcast.pattern >> i & 1 == 1;
            }
        } else if !chooses_types(shape) {
            modifiers.matrix.broadcast = broadcast;
        }
        let scale = |(number, byte)| (self.tuple(number, 1), byte);
        modifiers.matrix.scales = fields.scales.map(|scales| scales.map(scale));
        let shape = Self::shape(shape, broadcast).ok_or(Refusal::Illegal("a reserved format"))?;
        inst.opcode = Opcode::Matrix(shape);
        Ok(shape.dwords())
    }

    pub(super) fn conversion(
        &self,
        inst: &mut Inst,
        conversion: Conversion,
        fields: &VectorFields,
    ) -> Result<(), Refusal> {
        let modifiers = &mut inst.modifiers;
        modifiers.sources = [0, 1, 2].map(|i| signs(fields, i));
        (modifiers.clamp, modifiers.scale) = (fields.clamp, SCALES[usize::from(fields.omod)]);
        let to = fields.op_sel >> if conversion.result_bits() == 8 { 2 } else { 3 };
        conversion.select(modifiers, fields.source_part(self.target, conversion), to);
        modifiers.dpp = fields.dpp.map(data_parallel).transpose()?;
        if let Form::Sdwa(sdwa) = fields.form {
            let part = selected(sdwa.src_select[0]);
            if u16::from(part.width) < conversion.input_bits()
                || sdwa.dst_select != 6 && conversion.from.bits() > 8
            {
                return Err(Refusal::Unsupported(
                    "SDWA may choose only which elements it reads",
                ));
            }
            (modifiers.sources[0].part, modifiers.rest) = (part, Rest::Zero);
        }
        Ok(())
    }
}

/// Whether it is one of the `f8f6f4` products.
fn chooses_types(shape: MatrixShape) -> bool {
    shape.per_lane(0) == 32
}
