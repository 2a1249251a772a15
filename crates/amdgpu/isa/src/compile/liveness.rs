//! Finds the values that a block overwrites before it reads them.

use crate::WaveSize;
use crate::micro::MicroOp;
use crate::register::{Register, RegisterSet, Sreg};

/// For each instruction, the registers whose values after it do not matter. Of a vector register that
/// holds for the lanes that are then active. All matter at the end of the block.
pub(super) fn dead_after(instructions: &[Vec<MicroOp>], wave_size: WaveSize) -> Vec<RegisterSet> {
    let exec = RegisterSet::from_iter(Register::span(Sreg::EXEC, 2));
    let unlisted = exec.union(
        [Sreg::M0, Sreg::MODE]
            .map(Register::from)
            .into_iter()
            .collect(),
    );
    let (mut all, mut dead) = (Vec::new(), RegisterSet::default());
    for ops in instructions.iter().rev() {
        all.push(dead);
        for op in ops.iter().rev() {
            let writes = RegisterSet::from_iter(op.writes(wave_size));
            if writes.intersects(exec) {
                dead = dead.scalars();
            }
            if overwrites(op) {
                dead = dead.union(writes);
            }
            dead = dead.difference(unlisted.union(op.reads(wave_size).into_iter().collect()));
        }
    }
    all.reverse();
    all
}

/// Whether it surely writes all that it can.
fn overwrites(op: &MicroOp) -> bool {
    matches!(
        op,
        MicroOp::Lanes(_) | MicroOp::Scalar(_) | MicroOp::Access(_) | MicroOp::ScalarAccess(_)
    )
}
