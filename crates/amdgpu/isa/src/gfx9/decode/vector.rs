//! The operands and modifiers of vector ALU instructions.

use super::super::fields::{DppFields, Encoded, Form, VectorFields};
use crate::inst::{
    Alu, Dpp, InlineFloat, Inst, LanePattern, Modifiers, Move, Opcode, Part, Rest, SourceModifiers,
    Traits,
};
use crate::meaning::{Op, Type};
use crate::{Refusal, WaveSize};

impl Encoded {
    pub(super) fn vector(
        &self,
        inst: &mut Inst,
        fields: &VectorFields,
        wave_size: WaveSize,
    ) -> Result<(), Refusal> {
        let (dst, sources) = match (inst.opcode, fields.form) {
            (Opcode::Vector(alu), _) => {
                let (signature, mask) = (alu.function.signature(), wave_size.mask_dwords());
                inst.mask_in = self.tuple(fields.mask_in, mask * u16::from(signature.takes_flag));
                inst.mask_out = self.tuple(fields.mask_out, mask * u16::from(signature.gives_flag));
                inst.modifiers = match alu.has(Traits::TRUTH_TABLE) {
                    true => {
                        inst.immediate = fields.truth_table().into();
                        modifiers(alu, &fields.without_truth_table())?
                    }
                    false => modifiers(alu, fields)?,
                };
                if alu.has(Traits::CHOOSES_SIGNS) {
                    inst.opcode = Opcode::Vector(with_signs(alu, fields.neg));
                }
                let mut sources = alu.sources().map(|ty| alu.dwords(ty));
                sources[2] *= u16::from(!alu.has(Traits::LANE_NUMBER));
                (alu.dwords(signature.result), sources)
            }
            (Opcode::Move(kind), form)
                if kind != Move::Nothing
                    && (fields.dpp.is_some() || matches!(form, Form::Sdwa(_))) =>
            {
                return Err(Refusal::Illegal("SDWA or DPP"));
            }
            (Opcode::Move(kind), _) => {
                inst.modifiers.clamp = fields.clamp;
                if kind == Move::Pair {
                    for (i, source) in inst.modifiers.sources.iter_mut().enumerate() {
                        source.part = Part::nth(fields.op_sel >> i & 1, 32);
                    }
                }
                if let Move::SwapRows(lanes) = kind {
                    inst.modifiers.dpp = Some(Dpp {
                        pattern: LanePattern::Xor(lanes),
                        enabled: u64::MAX,
                        zero_fills: fields.op_sel & 2 != 0,
                        reads_inactive: fields.op_sel & 1 != 0,
                    });
                }
                if let Move::WithinRow { .. } = kind {
                    let (fetches_inactive, bound_control) =
                        (fields.op_sel & 1 != 0, fields.op_sel & 2 != 0);
                    let dpp = DppFields {
                        bound_control,
                        fetches_inactive,
                        ..DppFields::EVERY_LANE
                    };
                    inst.modifiers.dpp = Some(data_parallel(dpp)?);
                }
                if kind == Move::SwapShorts {
                    inst.modifiers.sources[0] = half_by_op_sel(fields, 0);
                    (inst.modifiers.result, inst.modifiers.rest) =
                        (Part::nth(fields.op_sel >> 3, 16), Rest::Kept);
                }
                kind.dwords()
            }
            (Opcode::Matrix(shape), Form::Matrix(broadcast)) => {
                self.matrix(inst, shape, (fields, broadcast))?
            }
            (Opcode::Matrix(shape), _) if fields.dpp.is_none() => {
                crate::rdna::matrix::product(inst, shape, fields, wave_size)
            }
            (Opcode::Convert(conversion), _) => {
                self.conversion(inst, conversion, fields)?;
                conversion.dwords()
            }
            _ => return Err(Refusal::Illegal("a vector encoding")),
        };
        inst.dst = self.tuple(fields.dst, dst);
        inst.src = [0, 1, 2].map(|i| self.tuple(fields.src[i], sources[i]));
        Ok(())
    }
}

/// What each value of `omod` multiplies by.
pub(super) const SCALES: [Option<InlineFloat>; 4] = [
    None,
    Some(InlineFloat::TWO),
    Some(InlineFloat::FOUR),
    Some(InlineFloat::HALF),
];

/// A dot product whose first two sources are signed where `signs` has their bit.
fn with_signs(alu: Alu, signs: u8) -> Alu {
    let (op, all_signed) = match alu.function.op() {
        Op::MixedDot4 => (Op::MixedDot4, Op::Dot4),
        _ => (Op::MixedDot8, Op::Dot8),
    };
    let (function, traits) = match signs & 3 {
        0 => (op.of(Type::U32), Traits::empty()),
        1 => (op.of(Type::I32), Traits::empty()),
        2 => (op.of(Type::I32), Traits::REVERSED),
        _ => (all_signed.of(Type::I32), Traits::empty()),
    };
    Alu { function, traits }
}

fn modifiers(alu: Alu, fields: &VectorFields) -> Result<Modifiers, Refusal> {
    let mut modifiers = Modifiers {
        scale: SCALES[usize::from(fields.omod)],
        clamp: fields.clamp,
        dpp: fields.dpp.map(data_parallel).transpose()?,
        ..Modifiers::default()
    };
    let types = alu.sources();
    match fields.form {
        Form::Packed { op_sel_hi } if alu.has(Traits::MIXED) => {
            modifiers.sources = [0, 1, 2].map(|i| match op_sel_hi >> i & 1 {
                0 => signs(fields, i),
                _ => half_by_op_sel(fields, i),
            });
            if alu.has(Traits::TO_LOW | Traits::TO_HIGH) {
                modifiers.result = Part::nth(alu.has(Traits::TO_HIGH).into(), 16);
                modifiers.rest = Rest::Kept;
            }
        }
        Form::Packed { op_sel_hi } => packed(&mut modifiers, alu, fields, op_sel_hi),
        Form::Short if alu.has(Traits::PACKED) => packed(&mut modifiers, alu, fields, 7),
        _ if alu.has(Traits::PACKED) => {
            return Err(Refusal::Illegal("an encoding that has no packed form"));
        }
        Form::Sdwa(_) if types.iter().any(|ty| ty.dwords() == 2) || alu.result().dwords() == 2 => {
            return Err(Refusal::Illegal("SDWA on a 64-bit operand"));
        }
        Form::Sdwa(sdwa) => {
            for i in 0..2 {
                modifiers.sources[i] = SourceModifiers {
                    part: selected(sdwa.src_select[i]),
                    extends_sign: sdwa.sign_extend >> i & 1 == 1,
                    ..signs(fields, i)
                };
            }
            modifiers.result = selected(sdwa.dst_select);
            modifiers.rest = [Rest::Zero, Rest::Sign, Rest::Kept][usize::from(sdwa.dst_unused)];
        }
        _ => {
            let selects = |ty: Type| ty.is_16_bit() && alu.has(Traits::SELECTS_HALVES);
            modifiers.sources = [0, 1, 2].map(|i| match selects(types[i]) {
                is_half if i == 2 && alu.has(Traits::ACCUMULATES) => SourceModifiers {
                    part: if is_half {
                        Part::nth(fields.op_sel >> 3, 16)
                    } else {
                        Part::WHOLE
                    },
                    ..SourceModifiers::default()
                },
                true => half_by_op_sel(fields, i),
                false => signs(fields, i),
            });
            if selects(alu.result()) {
                (modifiers.result, modifiers.rest) =
                    (Part::nth(fields.op_sel >> 3, 16), Rest::Kept);
            }
        }
    }
    Ok(modifiers)
}

pub(super) fn signs(fields: &VectorFields, i: usize) -> SourceModifiers {
    SourceModifiers {
        abs: fields.abs >> i & 1 == 1,
        neg: fields.neg >> i & 1 == 1,
        ..SourceModifiers::default()
    }
}

fn half_by_op_sel(fields: &VectorFields, i: usize) -> SourceModifiers {
    SourceModifiers {
        part: Part::nth(fields.op_sel >> i & 1, 16),
        ..signs(fields, i)
    }
}

/// Packed arithmetic and dot products. Their `abs` bits negate the high halves.
fn packed(modifiers: &mut Modifiers, alu: Alu, fields: &VectorFields, op_sel_hi: u8) {
    let types = alu.sources();
    let halves = |selectors: u8, negations: u8| {
        [0, 1, 2].map(|i| SourceModifiers {
            part: match types[i] {
                Type::F32 if alu.has(Traits::PACKED) => Part::nth(selectors >> i & 1, 32),
                _ if alu.has(Traits::PACKED) || alu.has(Traits::PAIRS) && i < 2 => {
                    Part::nth(selectors >> i & 1, 16)
                }
                _ => Part::WHOLE,
            },
            neg: negations >> i & 1 == 1 && alu.result().is_float(),
            ..SourceModifiers::default()
        })
    };
    modifiers.sources = halves(fields.op_sel, fields.neg);
    // A dot product of 8-bit floats has modifiers only for its addend, and those of a single.
    if types[0] == Type::U32 && alu.result().is_float() {
        modifiers.sources = Default::default();
        modifiers.sources[2] = signs(fields, 2);
    }
    modifiers.high =
        (alu.has(Traits::PACKED | Traits::PAIRS)).then(|| halves(op_sel_hi, fields.abs));
}

/// What an SDWA selector takes.
pub(super) fn selected(selector: u8) -> Part {
    match selector {
        0..4 => Part::nth(selector, 8),
        4..6 => Part::nth(selector - 4, 16),
        _ => Part::WHOLE,
    }
}

pub(super) fn data_parallel(fields: DppFields) -> Result<Dpp, Refusal> {
    let n = (fields.control & 15) as i8;
    let pattern = match fields.control {
        _ if let Some(choices) = fields.octet => LanePattern::Octet(choices),
        0x000..=0x0ff => LanePattern::Quad(fields.control as u8),
        0x101..=0x10f => LanePattern::RowShift(n),
        0x111..=0x11f => LanePattern::RowShift(-n),
        0x121..=0x12f => LanePattern::RowRotate(-n),
        0x130 => LanePattern::WaveShift(1),
        0x134 => LanePattern::WaveRotate(1),
        0x138 => LanePattern::WaveShift(-1),
        0x13c => LanePattern::WaveRotate(-1),
        0x140 => LanePattern::Xor(15),
        0x141 => LanePattern::Xor(7),
        0x142 => LanePattern::LastOfRowBefore,
        0x143 => LanePattern::LastOfHalfBefore,
        0x150..=0x15f => LanePattern::OfRow(n as u8),
        0x160..=0x16f => LanePattern::Xor(n as u8),
        _ => return Err(Refusal::Illegal("a reserved DPP control")),
    };
    let enables =
        |lane: u32| fields.row_mask >> (lane / 16) & fields.bank_mask >> (lane / 4 % 4) & 1;
    Ok(Dpp {
        pattern,
        enabled: (0..64).fold(0, |all, lane| all | u64::from(enables(lane)) << lane),
        zero_fills: fields.bound_control,
        reads_inactive: fields.fetches_inactive,
    })
}
