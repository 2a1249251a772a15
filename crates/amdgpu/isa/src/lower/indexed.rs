//! Instructions while `s_set_gpr_idx_on` adds M0 to the numbers of vector registers.
//!
//! The index is part of the [`Variant`], so an instruction is lowered once for each that it meets.
//! Out of range, a source reads v0 and a destination is not written.

use super::Lowering;
use crate::inst::{Inst, Opcode, Operand, Traits, Tuple};
use crate::micro::{Exit, MicroOp};
use crate::register::Sreg;
use crate::{Refusal, Variant};

const DESTINATION: usize = 3;

impl Lowering<'_> {
    pub(super) fn indexed(&mut self, inst: &Inst, variant: Variant) -> Result<(), Refusal> {
        let (start, free) = (self.ops.len(), (self.free_vector, self.free_scalar));
        self.instruction(inst)?;
        if matches!(
            inst.opcode,
            Opcode::Vector(_) | Opcode::Move(_) | Opcode::Matrix(_) | Opcode::Convert(_)
        ) {
            (self.free_vector, self.free_scalar) = free;
            self.ops.truncate(start);
            self.push(MicroOp::Indexed);
            // The index can also move the end of a tuple out of range.
            if shifted(inst, variant).is_none_or(|inst| self.instruction(&inst).is_err()) {
                self.ops.truncate(start + 1);
            }
        }
        let ops = &self.ops[start..];
        let writes_index = |op: &MicroOp| op.writes(self.wave_size).contains(&Sreg::M0.into());
        if ops.iter().any(writes_index) && !matches!(ops.last(), Some(MicroOp::Exit(_))) {
            self.exit(Exit::Next);
        }
        Ok(())
    }
}

/// `inst` with the index added, unless that takes its destination out of range.
fn shifted(inst: &Inst, variant: Variant) -> Option<Inst> {
    let shift = |tuple: Tuple, position: usize| match tuple.first {
        Operand::Vgpr(n) => n.checked_add(variant.index(position)).map(Operand::Vgpr),
        other => Some(other),
    };
    // A destination that is also the third source follows the destination's bit.
    let positions = match inst.opcode {
        Opcode::Vector(alu) if alu.has(Traits::ACCUMULATES) => [0, 1, DESTINATION],
        _ => [0, 1, 2],
    };
    let mut inst = inst.clone();
    inst.dst.first = shift(inst.dst, DESTINATION)?;
    for (source, position) in inst.src.iter_mut().zip(positions) {
        source.first = shift(*source, position).unwrap_or(Operand::Vgpr(0));
    }
    Some(inst)
}
