//! Functions of floats in scalar registers.
//!
//! The float mode and the modifiers apply as they do in lanes, so where they add anything the
//! function runs in lanes, and one lane is read back.

use super::{Lowering, ZERO, scalar_destination};
use crate::inst::{Alu, Inst, Traits};
use crate::meaning::{Op, Type};
use crate::micro::ScalarSource::{Constant, Register};
use crate::micro::{Lanes, MicroOp, Output, Scalar, Source};
use crate::register::Sreg;
use crate::{Refusal, Rounding};

impl Lowering<'_> {
    pub(super) fn uniform(&mut self, inst: &Inst, alu: Alu) -> Result<(), Refusal> {
        let (start, types, mut sources) = (self.ops.len(), alu.sources(), [ZERO; 3]);
        for i in (0..3).filter(|&i| inst.src[i].is_some()) {
            self.scalar(inst.src[i], types[i])?;
            let value = self.value(inst.src[i], types[i])?;
            sources[i] = self.modified(value, types[i], inst.modifiers.sources[i]);
        }
        let output = Output {
            mask: self.scalar_temporary(),
            negates: alu.has(Traits::NEGATED),
            ..Output::whole(self.temporaries(1))
        };
        self.in_mode(
            Lanes::new(alu.function, &sources, output),
            alu,
            &inst.modifiers,
            &[],
        )?;
        let (dst, compares) = (scalar_destination(inst.dst)?, !inst.dst.is_some());
        let flag = if compares { Sreg::SCC } else { Sreg::SINK };
        match self.ops[start..] {
            [MicroOp::Lanes(op)] if op.rounding == Rounding::Nearest => {
                let sources = op.sources.map(|[low, _]| match low {
                    Source::Scalar(register) => Register(register),
                    Source::Constant(bits) => Constant(bits.into()),
                    Source::Vector(_) | Source::LaneNumber => unreachable!("they are scalars"),
                });
                let (scalar, negates) = (Scalar::new(op.function, &sources, dst), output.negates);
                self.ops[start] = MicroOp::Scalar(Scalar {
                    flag,
                    negates,
                    ..scalar
                });
            }
            _ if compares => {
                let test = Scalar::new(Op::TestBit.of(Type::U32), &[Register(output.mask)], dst);
                self.push(MicroOp::Scalar(Scalar { flag, ..test }));
            }
            _ => {
                let (source, lane) = (Source::Vector(output.dst), Some(Constant(0)));
                self.push(MicroOp::ReadLane { dst, source, lane });
            }
        }
        Ok(())
    }
}
