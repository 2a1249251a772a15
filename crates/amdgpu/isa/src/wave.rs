//! The state of one wave.

use std::fmt;

use crate::operand::EXEC;
use crate::registers::{Row, Rows, Scalars, new_row};
use crate::shadow;
use crate::simd::Simd;
use crate::{FloatMode, Target};

/// The registers of one wave. Keep waves in a pool: [`Wave::reset`] allocates nothing.
///
/// Vector registers take memory only once written, so neither making nor resetting a wave costs
/// anything for registers that its kernel does not use, and no register count is needed.
#[derive(Clone)]
pub struct Wave {
    pub(crate) scalars: Scalars,
    pub(crate) rows: Rows,
    /// Where a step computes before it commits.
    pub(crate) results: [Box<Row>; 4],
    pub(crate) pc: u64,
    pub(crate) mode: FloatMode,
    pub(crate) all_lanes: u64,
    pub(crate) target: Target,
    /// The address of the block that the wave was pre-empted in, and its next instruction there.
    pub(crate) resume: Option<(u64, usize)>,
    /// The undefined bits of the registers. They are no part of what `==` compares.
    pub(crate) shadow: Option<Box<shadow::Registers>>,
}

impl Wave {
    /// A wave as [`Wave::reset`] leaves it, at address zero in the default mode.
    pub fn new(target: Target) -> Self {
        let mut wave = Self {
            scalars: Scalars([0; _]),
            rows: Rows::new(),
            results: std::array::from_fn(|_| new_row()),
            pc: 0,
            mode: FloatMode::default(),
            all_lanes: target.all_lanes(),
            target,
            resume: None,
            shadow: None,
        };
        wave.scalars.set_pair(Scalars::ALL_LANES, wave.all_lanes);
        wave.set_exec(wave.all_lanes);
        wave
    }

    /// Starts anew at `pc`, with every lane active and every other register zero.
    pub fn reset(&mut self, pc: u64, mode: FloatMode) {
        self.scalars.0[..128].fill(0);
        self.scalars.set_scc(false);
        self.rows.clear();
        self.shadow.iter_mut().for_each(|shadow| shadow.clear());
        self.set_exec(self.all_lanes);
        self.set_pc(pc);
        self.mode = mode;
    }

    /// The address of the next instruction.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Moves to another instruction.
    #[inline]
    pub fn set_pc(&mut self, pc: u64) {
        self.pc = pc;
        self.resume = None;
    }

    /// The active lanes.
    #[inline]
    pub fn exec(&self) -> u64 {
        self.scalars.exec()
    }

    /// Sets the active lanes.
    #[inline]
    pub fn set_exec(&mut self, lanes: u64) {
        self.scalars.set_pair(EXEC as u8, lanes & self.all_lanes);
    }

    /// A scalar register by its operand number: s0 to s101, then FLAT_SCRATCH at 102, VCC at 106,
    /// M0 at 124, EXEC at 126 and SCC at 253. Other numbers read as zero.
    pub fn sgpr(&self, index: u8) -> u32 {
        if matches!(index, 0..128 | 253) {
            self.scalars.get(index)
        } else {
            0
        }
    }

    /// Sets consecutive scalar registers from `first` on. Those past 127 are ignored.
    #[inline]
    pub fn set_sgprs(&mut self, first: u8, values: &[u32]) {
        let registers = self.scalars.0[..128]
            .get_mut(first.into()..)
            .unwrap_or_default();
        for (register, &value) in registers.iter_mut().zip(values) {
            *register = value;
        }
    }

    /// A vector register, by lane.
    pub fn vgpr(&self, index: u8) -> &[u32; 64] {
        &self.rows.get(index.into()).0
    }

    /// Sets a vector register in all lanes. gfx90a packs the work-item id into v0, as
    /// `x | y << 10 | z << 20`.
    pub fn set_vgpr(&mut self, index: u8, lanes: &[u32; 64]) {
        self.rows.get_mut(index.into()).0 = *lanes;
    }

    /// Writes a lane mask to as many scalar registers as it takes.
    #[inline(always)]
    pub(crate) fn set_mask(&mut self, first: u8, mask: u64) {
        match self.target.wave_size() {
            64 => self.scalars.set_pair(first, mask),
            _ => self.scalars.set(first, mask as u32),
        }
    }

    /// Writes the lanes of `mask` from `results[index]` to a register.
    #[inline(always)]
    pub(crate) fn commit<S: Simd>(&mut self, simd: S, slot: u16, index: usize, mask: u64) {
        self.rows
            .commit(simd, slot, &mut self.results[index], mask, self.all_lanes);
    }
}

/// Compares the registers, the mode and the program counter. A wave that returns to an equal state
/// while memory stays the same is in an endless loop.
impl PartialEq for Wave {
    fn eq(&self, other: &Self) -> bool {
        let within =
            |a: &Self, b: &Self| a.rows.written().all(|(slot, row)| row == b.rows.get(slot));
        (self.target, self.pc, self.mode) == (other.target, other.pc, other.mode)
            && self.scalars.scc() == other.scalars.scc()
            && self.scalars.0[..128] == other.scalars.0[..128]
            && within(self, other)
            && within(other, self)
    }
}

impl Eq for Wave {}

impl fmt::Debug for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wave")
            .field("pc", &format_args!("{:#x}", self.pc))
            .field("exec", &format_args!("{:#x}", self.exec()))
            .finish_non_exhaustive()
    }
}
