//! The state of one wave.
#![allow(unused)]

use crate::{Code, InstructionError, Memory, Run, Stop, Target};

/// Rounding, denormal and NaN handling: the low bits of the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode(u32);

impl FloatMode {
    /// The mode that a kernel descriptor's `compute_pgm_rsrc1` asks for.
    pub fn from_rsrc1(rsrc1: u32) -> Self {
        Self(rsrc1)
    }
}

impl Default for FloatMode {
    /// What compilers ask for: round to nearest even, keep denormals, IEEE NaNs.
    fn default() -> Self {
        Self(0x3f0)
    }
}

/// The registers of one wave. Keep waves in a pool: [`Wave::reset`] allocates nothing.
///
/// Vector registers take memory only once written, so neither making nor resetting a wave costs
/// anything for registers that its kernel does not use, and no register count is needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    pc: u64,
}

impl Wave {
    /// A wave as [`Wave::reset`] leaves it, at address zero in the default mode.
    pub fn new(target: Target) -> Self {
        Self { pc: 0 }
    }

    /// Starts anew at `pc`, with every lane active and every other register zero.
    pub fn reset(&mut self, pc: u64, mode: FloatMode) {}

    /// Executes at most `budget` instructions.
    pub fn run(&mut self, code: &Code, memory: &mut dyn Memory, budget: u64) -> Run {
        Run {
            executed: 0,
            stop: Stop::Error(InstructionError::OutsideCode { pc: self.pc }),
        }
    }

    /// The address of the next instruction.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Moves to another instruction.
    pub fn set_pc(&mut self, pc: u64) {}

    /// The active lanes.
    pub fn exec(&self) -> u64 {
        0
    }

    /// Sets the active lanes.
    pub fn set_exec(&mut self, lanes: u64) {}

    /// A scalar register by its operand number: s0 to s101, then FLAT_SCRATCH at 102, VCC at 106,
    /// M0 at 124, EXEC at 126 and SCC at 253.
    pub fn sgpr(&self, index: u8) -> u32 {
        0
    }

    /// Sets consecutive scalar registers from `first` on. Those past 127 are ignored.
    pub fn set_sgprs(&mut self, first: u8, values: &[u32]) {}

    /// A vector register, by lane.
    pub fn vgpr(&self, index: u8) -> &[u32; 64] {
        &[0; 64]
    }

    /// Sets a vector register in all lanes. gfx90a packs the work-item id into v0, as
    /// `x | y << 10 | z << 20`.
    pub fn set_vgpr(&mut self, index: u8, lanes: &[u32; 64]) {}

    /// A hash of all that `==` compares: the registers, the mode and the program counter.
    ///
    /// A wave that returns to an equal state while memory stays the same is in an endless loop.
    pub fn fingerprint(&self) -> u64 {
        0
    }
}
