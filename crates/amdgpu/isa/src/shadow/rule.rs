//! What each micro-op does to the taints of registers.

use std::ops::Range;

use super::access::Logged;
use super::frame::Frame;
use super::{Decision, Registers};
use crate::code::Text;
use crate::interpret::Block;
use crate::micro::{Exit, MicroOp};
use crate::register::{Register, Sreg};
use crate::{Variant, Wave, WaveSize};

/// The rules of one instruction.
#[derive(Default)]
pub(crate) struct Rules {
    pub(super) rules: Vec<Rule>,
    /// The temporaries that it writes, whose taints end with it.
    pub(super) temporaries: Vec<Register>,
}

pub(super) struct Rule {
    pub op: MicroOp,
    /// Its steps in the block.
    pub steps: Range<usize>,
    /// While these are defined, and it loads nothing undefined, it only defines `writes`.
    pub reads: Vec<Register>,
    pub writes: Vec<Register>,
}

impl Rules {
    /// Those of each instruction of `block`.
    #[inline]
    pub(super) fn of<'a>(text: &Text, block: &'a Block) -> &'a [Self] {
        block.rules.get_or_init(|| {
            let mut all: Box<[Self]> = (0..block.len()).map(|_| Self::default()).collect();
            Block::new(
                text,
                block.marks[0].pc,
                block.variant,
                |index, op, steps| {
                    all[index].add(*op, steps, block.variant.wave_size());
                },
            );
            all
        })
    }

    fn add(&mut self, op: MicroOp, steps: Range<usize>, wave_size: WaveSize) {
        let (reads, writes) = (op.reads(wave_size), op.writes(wave_size));
        (self.temporaries).extend(writes.iter().filter(|it| !it.is_architectural()));
        self.rules.push(Rule {
            op,
            steps,
            reads,
            writes,
        });
    }
}

impl Rule {
    pub fn is_access(&self) -> bool {
        matches!(
            self.op,
            MicroOp::Access(_) | MicroOp::ScalarAccess(_) | MicroOp::Image(_)
        )
    }

    /// Makes its results defined.
    #[inline]
    pub fn define(&self, registers: &mut Registers, wave: &Wave) {
        let lanes = match self.op {
            MicroOp::Lanes(op) => wave.mask(op.output.lanes),
            MicroOp::Matrix(_) => u64::MAX,
            // These keep most of what they might write, and read that too.
            MicroOp::WriteLane { .. } | MicroOp::MoveRelative(_) => return,
            MicroOp::IndexedCopy(op) if op.reach() > 1 => return,
            _ => wave.exec(),
        };
        registers.define(&self.writes, lanes);
    }

    /// Runs before the micro-op, if it reads undefined bits.
    pub fn before(&self, frame: &mut Frame<'_>) {
        let exec = frame.wave.exec();
        match &self.op {
            MicroOp::Lanes(op) => frame.lanes(op, self),
            MicroOp::Scalar(op) => frame.scalar_function(op),
            MicroOp::Shuffle(op) => frame.shuffle(op),
            MicroOp::ReadLane { dst, source, lane } => frame.read_lane(*dst, *source, *lane),
            MicroOp::WriteLane { dst, source, lane } => frame.write_lane(*dst, *source, *lane),
            MicroOp::MoveRelative(op) => frame.move_relative(op),
            MicroOp::IndexedCopy(op) => frame.indexed_copy(op),
            MicroOp::Matrix(op) => frame.matrix(op),
            MicroOp::Transpose(op) => frame.transpose(op),
            MicroOp::Indexed => {
                let index = frame.dword(Sreg::M0, 0);
                frame.decide(
                    Decision::Address,
                    exec,
                    index.map(|bits| bits & u64::from(Variant::INDEX_BITS)),
                );
            }
            MicroOp::Access(op) => frame.check_address(&op.address.registers(), exec),
            // It runs whatever EXEC is.
            MicroOp::ScalarAccess(op) => frame.check_address(&op.address_registers(), exec.max(1)),
            MicroOp::Image(op) => frame.check_address(
                &op.address_registers(op.coordinate_registers(frame.wave)),
                exec,
            ),
            MicroOp::Exit(Exit::Branch { test, .. }) => {
                frame.decide(Decision::Branch, exec, frame.mask(*test).is_zero())
            }
            MicroOp::Exit(Exit::Jump(to)) => {
                frame.decide(Decision::Branch, exec, frame.read(*to, 2, 0))
            }
            MicroOp::Exit(_) | MicroOp::Clock(..) | MicroOp::Link(..) => {}
            MicroOp::Wait(_) | MicroOp::Idle(_) | MicroOp::Cache(_) => {}
        }
        frame.check_control();
    }

    /// Runs after an access that has to do with undefined bits.
    pub fn after(&self, frame: &mut Frame<'_>, log: &[Logged]) {
        self.define(frame.registers, frame.wave);
        match &self.op {
            MicroOp::Access(op) => frame.moved(&op.into(), log),
            MicroOp::ScalarAccess(op) => frame.moved(&op.into(), log),
            MicroOp::Image(op) => frame.converted(op, log),
            _ => {}
        }
        frame.check_control();
    }
}
