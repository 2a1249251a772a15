//! Scalar ALU instructions.

use super::{Lowering, scalar_destination};
use crate::Refusal;
use crate::inst::{Alu, Inst, Traits};
use crate::meaning::Op;
use crate::micro::{MicroOp, Scalar, ScalarSource};
use crate::register::Sreg;

impl Lowering<'_> {
    pub(super) fn scalar_alu(&mut self, inst: &Inst, alu: Alu) -> Result<(), Refusal> {
        let (signature, types) = (alu.function.signature(), alu.sources());
        let mut sources = [
            self.scalar(inst.src[0], types[0])?,
            self.scalar(inst.src[1], types[1])?,
        ];
        if alu.has(Traits::REVERSED) {
            sources.reverse();
        }
        let dst = scalar_destination(inst.dst)?;
        let mut op = Scalar::new(alu.function, &sources, dst);
        op.negates = alu.has(Traits::NEGATED);
        if signature.gives_flag || alu.has(Traits::TESTS) {
            op.flag = Sreg::SCC;
        }
        if !alu.has(Traits::WRITES_EXEC) {
            self.push(MicroOp::Scalar(op));
            return Ok(());
        }

        let (copy, exec) = (
            Op::Move.of(signature.result),
            ScalarSource::Register(Sreg::EXEC),
        );
        let op = MicroOp::Scalar(Scalar {
            dst: Sreg::EXEC,
            ..op
        });
        let overlaps = |source: &ScalarSource| matches!(source, ScalarSource::Register(first) if first.0.abs_diff(dst.0) < 2);
        if !alu.has(Traits::SAVES_EXEC) {
            self.push(op);
            self.compute(copy, &[exec], dst);
        } else if sources.iter().any(overlaps) {
            let saved = self.computed(copy, &[exec]);
            self.push(op);
            self.compute(copy, &[ScalarSource::Register(saved)], dst);
        } else {
            self.compute(copy, &[exec], dst);
            self.push(op);
        }
        Ok(())
    }
}
