//! What a rule works on: a wave's registers with their taints, and its memory.

use super::value::Value;
use super::{Decision, Registers, ShadowMemory};
use crate::Wave;
use crate::micro::{self, ScalarSource, Source};
use crate::register::{Register, Sreg};

pub(super) struct Frame<'a> {
    pub wave: &'a Wave,
    pub registers: &'a mut Registers,
    pub memory: &'a mut dyn ShadowMemory,
    pub pc: u64,
}

impl Frame<'_> {
    #[inline]
    pub fn dword(&self, register: impl Into<Register>, lane: usize) -> Value {
        let register = register.into();
        let bits = match register.kind() {
            Ok(vector) => self.wave.rows.get(vector).0[lane % 64],
            Err(scalar) => self.wave.scalars.get(scalar),
        };
        Value::new(bits, self.registers.get(register, lane))
    }

    /// A lane's value in one or two registers.
    #[inline]
    pub fn read(&self, first: impl Into<Register>, dwords: u16, lane: usize) -> Value {
        let first = first.into();
        match dwords {
            2 => self.dword(first, lane) | self.dword(first.plus(1), lane).up(32),
            _ => self.dword(first, lane),
        }
    }

    #[inline]
    pub fn source(&self, source: Source, lane: usize) -> Value {
        match source {
            Source::Vector(register) => self.dword(register, lane),
            Source::Scalar(register) => self.dword(register, lane),
            Source::Constant(bits) => Value::known(bits.into()),
            Source::LaneNumber => Value::known(lane as u64),
        }
    }

    #[inline]
    pub fn value(&self, [low, high]: micro::Value, lane: usize) -> Value {
        match high {
            Source::Constant(0) => self.source(low, lane),
            _ => self.source(low, lane) | self.source(high, lane).up(32),
        }
    }

    pub fn scalar(&self, source: ScalarSource, dwords: u16) -> Value {
        match source {
            ScalarSource::Register(first) => self.read(first, dwords, 0),
            ScalarSource::Constant(bits) => Value::known(bits),
        }
    }

    pub fn mask(&self, first: Sreg) -> Value {
        self.read(first, self.wave.size.mask_dwords(), 0)
    }

    /// Sets the taints of `dwords` registers.
    #[inline]
    pub fn write(&mut self, first: impl Into<Register>, dwords: u16, lane: usize, value: Value) {
        for (register, n) in Register::span(first, dwords).zip(0..) {
            self.registers
                .set(register, lane, value.field(32 * n, 32).taint());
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

    /// Reports an undefined value that switches lanes on or off, or sets the mode. So EXEC and MODE
    /// are always defined.
    pub fn check_control(&mut self) {
        let (exec, mode) = (self.mask(Sreg::EXEC), self.dword(Sreg::MODE, 0));
        self.decide(Decision::Branch, exec.undefined, exec);
        self.decide(Decision::Branch, self.wave.exec(), mode);
        let last = Sreg::EXEC.plus(self.wave.size.mask_dwords() - 1);
        let registers = [Sreg::EXEC, last, Sreg::MODE];
        self.registers.define(&registers.map(Register::from), 0);
    }

    /// A reported address counts as defined from then on.
    pub fn check_address(&mut self, address: &[Register], lanes: u64) {
        let lanes = self.registers.lanes(address) & lanes;
        if lanes != 0 {
            let first = lanes.trailing_zeros() as usize;
            let parts = address.iter().map(|&part| self.dword(part, first));
            let value = parts.fold(Value::default(), Value::mix);
            self.decide(Decision::Address, lanes, value);
            self.registers.define(address, lanes);
        }
    }
}
