//! The operands of scalar ALU and control instructions.

use super::super::fields::{Encoded, ScalarFields, wait_limits};
use super::super::number::EXEC;
use super::super::table::Encoding;
use crate::Refusal;
use crate::Target;
use crate::inst::{
    Alu, Control, Counter, HardwareRegister, Inst, Opcode, Operand, Part, Traits, Tuple, Wait,
};
use crate::meaning::Type;

impl Encoded {
    pub(super) fn scalar(&self, inst: &mut Inst, fields: &ScalarFields) -> Result<(), Refusal> {
        match inst.opcode {
            Opcode::Scalar(alu) => self.scalar_alu(inst, alu, fields),
            Opcode::Control(control) => {
                self.control(inst, control, fields);
                if self.target.generation() > 9 {
                    self.rdna_control(inst, control, fields)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn scalar_alu(&self, inst: &mut Inst, alu: Alu, fields: &ScalarFields) {
        let types = alu.sources();
        let source = |field: usize, i: usize| self.tuple(fields.src[field], types[i].dwords());
        let immediate = |value: i32| Tuple::new(Operand::Integer(value), 1);
        let signed = immediate((fields.immediate as i16).into());
        inst.dst = self.tuple(fields.dst, alu.result().dwords());
        [inst.src[0], inst.src[1]] = match (self.encoding, alu.result(), types[1]) {
            (Encoding::Sopk, Type::None, Type::U32) => {
                [source(0, 0), immediate(fields.immediate.into())]
            }
            (Encoding::Sopk, Type::None, _) => [source(0, 0), signed],
            (Encoding::Sopk, ..) => [signed, source(0, 1)],
            _ if alu.has(Traits::WRITES_EXEC) => {
                [source(0, 0), self.tuple(EXEC, types[1].dwords())]
            }
            _ => [source(0, 0), source(1, 1)],
        };
        inst.src[2] = source(2, 2);
        if alu.has(Traits::FROM_HIGH) {
            inst.modifiers.sources[0].part = Part::nth(1, 16);
        }
    }

    fn control(&self, inst: &mut Inst, control: Control, fields: &ScalarFields) {
        let bits = fields.immediate;
        let (dst, sources) = match control {
            Control::GetPc | Control::Call => (2, [0, 0]),
            Control::SetPc => (0, [2, 0]),
            Control::SwapPc => (2, [2, 0]),
            Control::GetRegister(..) => (1, [0, 0]),
            Control::SetRegister(..) if self.encoding == Encoding::Sopp => (0, [0, 0]),
            Control::SetRegister(..) | Control::IndexingOn | Control::IndexingIndex => (0, [1, 0]),
            Control::SkipVector => (0, [1, 1]),
            Control::MoveRelative { dwords, .. } => (dwords, [dwords, 0]),
            _ => (0, [0, 0]),
        };
        inst.dst = self.tuple(fields.dst, dst);
        [inst.src[0], inst.src[1]] = [0, 1].map(|i| self.tuple(fields.src[i], sources[i]));
        inst.immediate = match control {
            Control::Branch(_) | Control::Call => i32::from(bits as i16) * 4,
            Control::Sleep => 64 * i32::from(bits & 0x7f),
            Control::Idle => 1 + i32::from(bits & 15),
            Control::IndexingOn => (fields.src[1] & 15).into(),
            Control::IndexingMode => (bits & 15).into(),
            Control::Trap => (bits & 0xff).into(),
            Control::Message { .. } => bits.into(),
            _ => 0,
        };
        let (register, part) = hardware_field(self.target, bits);
        inst.opcode = Opcode::Control(match control {
            Control::Wait(_) => Control::Wait(wait(bits, self.target)),
            Control::GetRegister(..) => Control::GetRegister(register, part),
            Control::SetRegister(..) => Control::SetRegister(register, part),
            _ => control,
        });
    }
}

fn wait(bits: u16, target: Target) -> Wait {
    let counters = [
        Counter::VectorMemory,
        Counter::Export,
        Counter::LocalAndScalar,
    ];
    let limits = counters.into_iter().zip(wait_limits(bits, target));
    limits.fold(Wait::NONE, |wait, (counter, (limit, most))| {
        wait.with(counter, (limit != most).then_some(limit))
    })
}

/// What a `hwreg` immediate names.
fn hardware_field(target: Target, bits: u16) -> (HardwareRegister, Part) {
    let register = match bits & 63 {
        1 => HardwareRegister::Mode,
        2 => HardwareRegister::Status,
        3 | 4 => HardwareRegister::Blank,
        20 if target != Target::Gfx90a => HardwareRegister::Blank,
        15 => HardwareRegister::MemoryBases,
        _ => HardwareRegister::Other,
    };
    let first = (bits >> 6 & 31) as u8;
    let width = ((bits >> 11) as u8 + 1).min(32 - first);
    (register, Part { first, width })
}
