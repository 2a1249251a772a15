//! What one instruction does to the taints of registers.

use super::transfer::Transfer;
use super::value::Value;
use super::{Decision, Registers, ShadowMemory, moves, scalar, transfer, vector};
use crate::decode::{Fields, Instruction};
use crate::operand::{self, EXEC, Operand, SCC, Type, VGPR};
use crate::table::{Encoding, Meaning};
use crate::{FloatMode, Wave};

type Propagate = Box<dyn Fn(&mut Step<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Rule {
    /// While these are defined, the instruction only defines `writes`.
    pub(super) reads: Vec<Operand>,
    /// Scalar registers, and vector registers that are written in the active lanes.
    pub(super) writes: Vec<Operand>,
    /// Runs otherwise, before the instruction.
    pub(super) propagate: Option<Propagate>,
    /// For a memory instruction, whose `reads` are its address.
    pub(super) transfer: Option<Transfer>,
}

impl Rule {
    pub fn of(instruction: &Instruction, mode: FloatMode) -> Self {
        let (entry, literal) = (instruction.entry, instruction.literal);
        let skips_vector = mode.0 & FloatMode::SKIP_VECTOR != 0;
        match (entry.meaning(), &instruction.fields) {
            (Some(Meaning::Scalar(def)), Fields::Scalar(fields)) => {
                scalar::alu(entry, def, fields, literal)
            }
            (Some(Meaning::Control(control)), Fields::Scalar(fields)) => {
                scalar::control(*control, fields)
            }
            _ if skips_vector && entry.encoding != Encoding::Smem => Self::default(),
            (Some(Meaning::Transfer(def)), Fields::Memory(fields)) => {
                transfer::rule(def, entry.encoding, fields)
            }
            (_, Fields::Vector(fields)) if mode.0 & FloatMode::INDEXING != 0 => {
                moves::indexed(entry, fields, literal)
            }
            (_, Fields::Vector(fields)) => vector::rule(entry, fields, literal),
            _ => Self::default(),
        }
    }

    pub(super) fn new(
        reads: impl IntoIterator<Item = Operand>,
        writes: impl IntoIterator<Item = Operand>,
        propagate: impl Fn(&mut Step<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self {
            reads: reads.into_iter().collect(),
            propagate: Some(Box::new(propagate)),
            ..Self::defining(writes)
        }
    }

    /// An instruction whose results are always defined.
    pub(super) fn defining(writes: impl IntoIterator<Item = Operand>) -> Self {
        Self {
            writes: writes.into_iter().collect(),
            ..Self::default()
        }
    }
}

/// An operand of one or two dwords.
#[derive(Clone, Copy)]
pub(super) struct Input {
    operand: Operand,
    dwords: u16,
    constant: u64,
}

impl Input {
    pub fn new(operand: Operand, ty: Type, dwords: u16, literal: u32) -> Self {
        match operand {
            _ if dwords == 0 => Self::constant(0),
            ..128 | VGPR.. => Self::registers(operand, dwords),
            SCC => Self::registers(SCC, 1),
            _ => {
                let bits = operand::constant(operand, ty, literal).unwrap_or(0);
                Self::constant(bits & u64::MAX >> (64 - 32 * dwords))
            }
        }
    }

    pub fn dword(operand: Operand, literal: u32) -> Self {
        Self::new(operand, Type::U32, 1, literal)
    }

    pub fn constant(constant: u64) -> Self {
        Self {
            constant,
            ..Self::registers(0, 0)
        }
    }

    pub fn registers(operand: Operand, dwords: u16) -> Self {
        Self {
            operand,
            dwords,
            constant: 0,
        }
    }

    /// The `n`th dword alone.
    pub fn part(self, n: u16) -> Self {
        match n < self.dwords {
            true => Self::registers(self.operand + n, 1),
            false => Self::constant(self.constant >> (32 * n) & 0xffff_ffff),
        }
    }

    pub fn operands(self) -> std::ops::Range<Operand> {
        self.operand..self.operand + self.dwords
    }
}

/// What a rule works on.
pub(super) struct Step<'a> {
    pub wave: &'a Wave,
    pub registers: &'a mut Registers,
    pub memory: &'a mut dyn ShadowMemory,
    pub pc: u64,
}

impl Step<'_> {
    #[inline]
    fn dword(&self, operand: Operand, lane: usize) -> Value {
        let bits = match operand {
            ..VGPR => self.wave.scalars.get(operand as u8),
            _ => self.wave.rows.get(operand - VGPR).0[lane % 64],
        };
        Value::new(bits, self.registers.get(operand, lane))
    }

    #[inline]
    pub fn read(&self, input: Input, lane: usize) -> Value {
        match input.dwords {
            0 => Value::known(input.constant),
            1 => self.dword(input.operand, lane),
            _ => self.dword(input.operand, lane) | self.dword(input.operand + 1, lane).up(32),
        }
    }

    /// Sets the taints of `dwords` registers.
    #[inline]
    pub fn write(&mut self, first: Operand, dwords: u16, lane: usize, value: Value) {
        for n in 0..dwords {
            let taint = value.field(32 * u32::from(n), 32).taint();
            self.registers.set(first + n, lane, taint);
        }
    }

    /// Reports a decision in `lanes`. The masks that are derived from the same value then count as
    /// defined, because one `if` uses them several times.
    pub fn decide(&mut self, decision: Decision, lanes: u64, value: Value) {
        if !value.is_defined() && lanes != 0 {
            self.memory.decide(decision, self.pc, lanes, value.origin);
            self.registers.forgive(value.origin);
        }
    }

    /// Reports lanes that an undefined value switches on or off. So EXEC is always defined.
    pub fn check_exec(&mut self) {
        let exec = self.read(Input::registers(EXEC, 2), 0);
        self.decide(Decision::Branch, exec.undefined, exec);
        self.registers.define(&[EXEC, EXEC + 1], 0);
    }
}
