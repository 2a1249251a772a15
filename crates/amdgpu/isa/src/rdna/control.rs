//! The immediates of control instructions, where they differ from gfx9's.

use crate::gfx9::Encoding;
use crate::gfx9::fields::{Encoded, ScalarFields};
use crate::gfx9::number::{NULL, operand};
use crate::inst::{
    Action, Control, Counter, HardwareRegister, Inst, MemoryOp, Opcode, Operand, Part, Tuple, Wait,
};
use crate::{Clock, Refusal};

/// The message with which a wave gives up its vector registers just before its end.
const FREE_REGISTERS: u16 = 3;
const GET_REAL_TIME: u16 = 131;
/// The number of the work-group's barrier.
const OWN_BARRIER: i32 = -1;

impl Encoded {
    /// Finishes what the shared decoder has made of `control`.
    pub(crate) fn rdna_control(
        &self,
        inst: &mut Inst,
        control: Control,
        fields: &ScalarFields,
    ) -> Result<(), Refusal> {
        let (bits, generation) = (fields.immediate, self.target.generation());
        let is_own = match control {
            Control::Signal => operand(fields.src[0], 0) == Operand::Integer(OWN_BARRIER),
            Control::Barrier => generation < 12 || i32::from(bits as i16) == OWN_BARRIER,
            _ => true,
        };
        if !is_own {
            return Err(Refusal::Unsupported(
                "only the work-group's own barrier is simulated",
            ));
        }
        inst.opcode = Opcode::Control(match (control, inst.opcode) {
            // With a register, the limits are not known until it runs.
            (Control::Wait(_), _) if self.encoding == Encoding::Sopk && fields.dst != NULL => {
                Control::Wait(Wait::NONE)
            }
            (Control::Wait(Wait::NONE), _) => return Ok(()),
            (Control::Wait(counters), _) => Control::Wait(limited(counters, bits)),
            (Control::SetRegister(..), _) if self.encoding == Encoding::Sopp => {
                inst.src[0] = Tuple::new(Operand::Integer(bits.into()), 1);
                control
            }
            (_, Opcode::Control(Control::SetRegister(_, part))) => {
                Control::SetRegister(hardware_register(bits, generation), part)
            }
            (_, Opcode::Control(Control::GetRegister(_, mut part))) => {
                let register = hardware_register(bits, generation);
                if matches!(register, HardwareRegister::Clock(..)) && generation < 12 {
                    part.width = part.width.min(20_u8.saturating_sub(part.first)).max(1);
                }
                Control::GetRegister(register, part)
            }
            (Control::Message { .. }, _) if bits == FREE_REGISTERS && generation > 10 => {
                Control::Hint
            }
            (Control::Sleep, _) if self.encoding == Encoding::Sop1 => {
                inst.immediate = 64;
                control
            }
            (Control::Query { dwords }, _) => {
                return query(inst, self.tuple(fields.dst, dwords), fields.src[0]);
            }
            _ => return Ok(()),
        });
        Ok(())
    }
}

/// A wait for `counters`. Where there are two, the first has the high byte of `bits`.
fn limited(counters: Wait, bits: u16) -> Wait {
    let named = || {
        Counter::ALL
            .into_iter()
            .filter(|&it| counters.limit(it).is_some())
    };
    let limits = match named().count() {
        1 => [bits & 63; 2],
        2 => [bits >> 8 & 63, bits & 63],
        _ => return counters,
    };
    named()
        .zip(limits)
        .fold(Wait::NONE, |wait, (counter, limit)| {
            wait.with(counter, Some(limit as u8))
        })
}

/// What a message gives back is the time, or else is for trap handlers and reads as zero.
fn query(inst: &mut Inst, dst: Tuple, message: u16) -> Result<(), Refusal> {
    let read = |register| Opcode::Control(Control::GetRegister(register, Part::nth(0, 32)));
    inst.dst = dst;
    inst.opcode = match (message, dst.dwords) {
        (GET_REAL_TIME, 1) => read(HardwareRegister::Clock(Clock::RealTime, 0)),
        (GET_REAL_TIME, _) => {
            inst.address.segment = crate::inst::Segment::Scalar;
            Opcode::Memory(MemoryOp {
                action: Action::Clock(Clock::RealTime),
                bytes: 8,
                is_signed: false,
                part: Part::WHOLE,
            })
        }
        (_, 1) => read(HardwareRegister::Blank),
        _ => return Err(Refusal::Unsupported(crate::entry::NOT_COMPUTE)),
    };
    Ok(())
}

fn hardware_register(bits: u16, generation: u8) -> HardwareRegister {
    match (bits & 63, generation) {
        (1, _) => HardwareRegister::Mode,
        (2, ..12) => HardwareRegister::Status,
        (3, ..12) | (17..=19, 12) | (23 | 24, _) => HardwareRegister::Blank,
        (15, ..12) => HardwareRegister::MemoryBases,
        (20 | 21, _) | (26, 12) => HardwareRegister::Unused,
        (29, _) => HardwareRegister::Clock(Clock::Cycles, 0),
        (30, 12) => HardwareRegister::Clock(Clock::Cycles, 1),
        _ => HardwareRegister::Other,
    }
}
