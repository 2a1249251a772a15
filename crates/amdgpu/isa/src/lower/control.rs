//! Scalar instructions that steer the wave: branches, calls, stops and hardware registers.

use super::{Lowering, scalar_destination, scalar_registers};
use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::inst::{Condition, Control, HardwareRegister, Inst, Part};
use crate::meaning::{Op, Type};
use crate::micro::ScalarSource::{self, Constant, Register};
use crate::micro::{Exit, MicroOp, MoveRelative};
use crate::register::Sreg;
use crate::{FloatMode, Refusal};

/// Where M0 holds the index, and the operands that it is added to.
const INDEX: Part = Part::nth(0, 8);
const INDEXED_OPERANDS: Part = Part::nth(3, 4);

impl Lowering<'_> {
    pub(super) fn control(&mut self, inst: &Inst, control: Control) -> Result<(), Refusal> {
        let (immediate, dst) = (inst.immediate, scalar_destination(inst.dst)?);
        let source = self.scalar(inst.src[0], Type::unsigned(inst.src[0].dwords))?;
        let to = self.next.wrapping_add_signed(immediate.into());
        let link = MicroOp::Link(dst, self.next);
        match control {
            Control::Hint => {}
            Control::Idle => self.push(MicroOp::Idle(immediate as u8)),
            Control::Wait(wait) => self.push(MicroOp::Wait(wait)),
            Control::Branch(condition) => self.exit(branch(condition, to)),
            Control::Barrier => self.exit(Exit::Barrier),
            Control::Query { .. } => return Err(Refusal::Illegal("an unknown message")),
            Control::Signal => self.exit(Exit::Signal),
            Control::End => self.exit(Exit::End),
            Control::Sleep => self.exit(Exit::Sleep(immediate as u32)),
            Control::Message { halt } => {
                let message = immediate as u16;
                self.exit(Exit::Message { message, halt });
            }
            Control::Trap => self.exit(Exit::Trap(immediate as u8)),
            Control::GetPc => self.push(link),
            Control::Call => {
                self.push(link);
                self.exit(branch(Condition::Always, to));
            }
            Control::SetPc | Control::SwapPc => {
                let target = self.computed(Op::Move.of(Type::U64), &[source]);
                self.ops
                    .extend((control == Control::SwapPc).then_some(link));
                self.exit(Exit::Jump(target));
            }
            Control::GetRegister(register, part) => {
                let value = self.hardware_register(register)?;
                let [first, width] = [part.first, part.width].map(|it| Constant(it.into()));
                self.compute(Op::Extract.of(Type::U32), &[value, first, width], dst);
            }
            Control::SetRegister(HardwareRegister::Mode, part) => self.set_mode(part, source),
            Control::SetRegister(HardwareRegister::Unused, _) => {}
            Control::SetRegister(..) => {
                return Err(Refusal::Unsupported(
                    "of the hardware registers only MODE can be written",
                ));
            }
            Control::SkipVector => {
                let position = self.scalar(inst.src[1], Type::U32)?;
                let skips = self.computed(Op::ShiftRight.of(Type::U32), &[source, position]);
                self.set_mode(bit(FloatMode::SKIP_VECTOR), Register(skips));
            }
            Control::IndexingOn => {
                self.deposit(Sreg::M0, INDEX, source);
                self.deposit(Sreg::M0, INDEXED_OPERANDS, Constant(immediate as u64));
                self.set_mode(bit(FloatMode::INDEXING), Constant(1));
            }
            Control::IndexingOff => self.set_mode(bit(FloatMode::INDEXING), Constant(0)),
            Control::IndexingIndex => self.deposit(Sreg::M0, INDEX, source),
            Control::IndexingMode => {
                self.deposit(Sreg::M0, INDEXED_OPERANDS, Constant(immediate as u64))
            }
            Control::MoveRelative { to, dwords } => {
                if !to {
                    scalar_registers(inst.src[0])?;
                }
                self.push(MicroOp::MoveRelative(MoveRelative {
                    dst,
                    source,
                    dwords,
                    to,
                }));
            }
        }
        Ok(())
    }

    pub(super) fn exit(&mut self, exit: Exit) {
        self.push(MicroOp::Exit(exit));
    }

    fn deposit(&mut self, register: Sreg, part: Part, value: ScalarSource) {
        let sources = [
            value,
            Constant(super::vector::field(part)),
            Register(register),
        ];
        self.compute(Op::Deposit.of(Type::U32), &sources, register);
    }

    /// This ends the block, because what follows is lowered for the new mode.
    fn set_mode(&mut self, part: Part, value: ScalarSource) {
        self.deposit(Sreg::MODE, part, value);
        self.exit(Exit::Next);
    }

    fn hardware_register(&mut self, register: HardwareRegister) -> Result<ScalarSource, Refusal> {
        Ok(match register {
            HardwareRegister::Mode => Register(Sreg::MODE),
            HardwareRegister::Status => {
                let flags = [(Sreg::EXEC, 9), (Sreg::VCC, 10)].into_iter();
                flags.fold(Register(Sreg::SCC), |status, (mask, place)| {
                    let sources = [Register(self.is_zero(mask)), Constant(place), status];
                    Register(self.computed(Op::ShiftOr.of(Type::U32), &sources))
                })
            }
            HardwareRegister::MemoryBases => {
                Constant(SHARED_APERTURE >> 48 << 16 | PRIVATE_APERTURE >> 48)
            }
            HardwareRegister::Blank | HardwareRegister::Unused => Constant(0),
            HardwareRegister::Clock(clock, dword) => {
                let time = self.scalar_temporary();
                self.push(MicroOp::Clock(time, clock));
                Register(time.plus(dword.into()))
            }
            HardwareRegister::Other => {
                return Err(Refusal::Unsupported(
                    "this hardware register is not simulated",
                ));
            }
        })
    }
}

/// The part of a register that a mask of one bit names.
fn bit(mask: u32) -> Part {
    Part::nth(mask.trailing_zeros() as u8, 1)
}

fn branch(condition: Condition, to: u64) -> Exit {
    let (test, if_zero) = match condition {
        Condition::Always => (Sreg::ZERO, true),
        Condition::Debugging => (Sreg::ZERO, false),
        Condition::Scc(is_set) => (Sreg::SCC, !is_set),
        Condition::Vcc(any) => (Sreg::VCC, !any),
        Condition::Exec(any) => (Sreg::EXEC, !any),
    };
    Exit::Branch { test, if_zero, to }
}
