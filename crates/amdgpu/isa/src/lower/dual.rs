//! Two vector instructions that are issued as one.

use super::{Lowering, stored, vector_registers};
use crate::Refusal;
use crate::inst::Inst;
use crate::meaning::{Op, Type};
use crate::micro::{MicroOp, Source};

impl Lowering<'_> {
    /// Where the second reads what the first writes, it is given a copy from before.
    pub(super) fn dual(&mut self, first: &Inst, second: &Inst) -> Result<(), Refusal> {
        let written = vector_registers(first.dst)?;
        let is_read = second.src.iter().any(|it| it.vreg() == Some(written));
        let old = is_read.then(|| self.applied(Op::Move.of(Type::U32), &[stored(written, 1)]));
        self.instruction(first)?;
        let start = self.ops.len();
        self.instruction(second)?;
        for op in &mut self.ops[start..] {
            if let (MicroOp::Lanes(op), Some(old)) = (op, old) {
                let sources = op.sources.as_flattened_mut().iter_mut();
                sources
                    .filter(|source| **source == Source::Vector(written))
                    .for_each(|source| *source = Source::Vector(old));
            }
        }
        Ok(())
    }
}
