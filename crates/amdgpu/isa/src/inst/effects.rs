//! The registers that an instruction reads and writes, as its micro-ops show them.

use super::Inst;
use crate::micro::MicroOp;
use crate::register::{Register, RegisterSet};
use crate::{Refusal, Variant, WaveSize};

/// What an instruction does to registers. EXEC is read only where it is more than the mask of a
/// vector instruction's lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// Those whose old values can matter, a destination that is partly kept among them.
    pub reads: RegisterSet,
    /// Those that can change, such as SCC and EXEC.
    pub writes: RegisterSet,
}

impl Effects {
    /// The effects of an instruction's micro-ops.
    pub fn of(ops: &[MicroOp], wave_size: WaveSize) -> Self {
        let set = |registers: Vec<Register>| -> RegisterSet {
            let registers = registers.into_iter();
            registers.filter(|it| it.is_architectural()).collect()
        };
        ops.iter().fold(Self::default(), |so_far, op| Self {
            reads: (so_far.reads).union(set(op.reads(wave_size)).difference(so_far.writes)),
            writes: so_far.writes.union(set(op.writes(wave_size))),
        })
    }
}

impl Inst {
    /// The micro-ops of this instruction, which stands at `pc`.
    ///
    /// # Errors
    ///
    /// If its operands are not allowed, or it is not simulated in `variant`.
    pub fn lower(&self, pc: u64, variant: Variant) -> Result<Vec<MicroOp>, Refusal> {
        let mut ops = Vec::new();
        crate::lower::lower(self, pc, variant, &mut ops).map(|()| ops)
    }
}
