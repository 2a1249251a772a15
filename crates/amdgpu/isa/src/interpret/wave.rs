//! The state of one wave.

use std::fmt;

use super::lanes::Waiting;
use super::registers::{Rows, Scalars};
use crate::register::{Sreg, Vreg};
use crate::{FloatMode, Variant, WaveSize, shadow};

const NAMED: usize = Sreg::NAMED.0 as usize;

/// The registers of one wave. Keep waves in a pool: [`Wave::reset`] allocates nothing.
///
/// The vector registers take memory only up to the highest that is written, so no register count
/// is needed.
#[derive(Clone)]
pub struct Wave {
    pub(crate) scalars: Scalars,
    pub(crate) rows: Rows,
    pub(super) waiting: Waiting,
    pub(crate) pc: u64,
    /// Where it last started.
    entry: u64,
    pub(crate) size: WaveSize,
    pub(crate) all_lanes: u64,
    /// The lanes that hold work-items.
    launched: u64,
    /// The address of the block that the wave was pre-empted in, and its next instruction there.
    pub(crate) resume: Option<(u64, usize)>,
    /// The undefined bits of the registers. They are no part of what `==` compares.
    pub(crate) shadow: Option<Box<shadow::Registers>>,
}

impl Wave {
    /// A wave as [`Wave::reset`] leaves it, at address zero in the default mode.
    pub fn new(size: WaveSize) -> Self {
        let mut wave = Self {
            scalars: Scalars::new(),
            rows: Rows::new(),
            waiting: Waiting::default(),
            pc: 0,
            entry: 0,
            size,
            all_lanes: 0,
            launched: 0,
            resume: None,
            shadow: None,
        };
        wave.reset(0, size, FloatMode::default());
        wave
    }

    /// Starts a kernel at `pc`, with every lane active and every other register zero.
    pub fn reset(&mut self, pc: u64, size: WaveSize, mode: FloatMode) {
        (self.size, self.all_lanes) = (size, size.all_lanes());
        self.scalars.span_mut(Sreg(0), NAMED).fill(0);
        self.scalars.set_pair(Sreg::SCC, 0);
        self.scalars.set(Sreg::MODE, mode.0);
        self.rows
            .clear(std::mem::replace(&mut self.entry, pc) == pc);
        self.shadow.iter_mut().for_each(|shadow| shadow.clear());
        self.set_exec(u64::MAX);
        self.set_pc(pc);
    }

    /// The lanes that it has.
    #[inline]
    pub fn size(&self) -> WaveSize {
        self.size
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
    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(Sreg::EXEC)
    }

    /// Sets the lanes that hold work-items, and makes them the active ones.
    #[inline]
    pub fn set_exec(&mut self, lanes: u64) {
        self.launched = lanes & self.all_lanes;
        self.scalars.set_pair(Sreg::EXEC, self.launched);
    }

    /// The lanes that hold work-items, and are not active.
    #[inline]
    pub fn inactive(&self) -> u64 {
        self.launched & !self.exec()
    }

    /// A scalar register by its number: s0 to s101, then FLAT_SCRATCH at 102, VCC at 106, M0 at
    /// 124, EXEC at 126 and SCC at 253. Other numbers read as zero.
    pub fn sgpr(&self, index: u8) -> u32 {
        match Sreg(index) {
            register if register < Sreg::NAMED || register == Sreg::SCC => {
                self.scalars.get(register)
            }
            _ => 0,
        }
    }

    /// Sets consecutive scalar registers from `first` on. Those past 127 are ignored.
    #[inline]
    pub fn set_sgprs(&mut self, first: u8, values: &[u32]) {
        let count = values.len().min(NAMED.saturating_sub(first.into()));
        (self.scalars.span_mut(Sreg(first), count)).copy_from_slice(&values[..count]);
    }

    /// Sets one of the sixteen registers of the trap handler's. From gfx12 on they bring a wave its
    /// work-group's id.
    #[inline]
    pub fn set_trap_temporary(&mut self, index: u8, value: u32) {
        let register = Sreg::TRAP_TEMPORARIES.plus((index % 16).into());
        self.scalars.set(register, value);
    }

    /// A vector register, by lane.
    pub fn vgpr(&self, index: u8) -> &[u32; 64] {
        &self.rows.get(Vreg::V0.plus(index.into())).0
    }

    /// Sets a vector register in all lanes. gfx90a packs the work-item id into v0, as
    /// `x | y << 10 | z << 20`.
    pub fn set_vgpr(&mut self, index: u8, lanes: &[u32; 64]) {
        self.rows.get_mut(Vreg::V0.plus(index.into())).0 = *lanes;
    }

    /// What its next instruction is lowered for.
    #[inline(always)]
    pub(crate) fn variant(&self) -> Variant {
        let mode = FloatMode(self.scalars.get(Sreg::MODE));
        Variant::new(self.size, mode, self.scalars.get(Sreg::M0))
    }

    /// The lane mask in as many scalar registers as it takes.
    #[inline(always)]
    pub(crate) fn mask(&self, first: Sreg) -> u64 {
        self.scalars.pair(first) & self.all_lanes
    }

    #[inline(always)]
    pub(super) fn set_mask(&mut self, first: Sreg, mask: u64) {
        match self.size {
            WaveSize::Wave64 => self.scalars.set_pair(first, mask),
            WaveSize::Wave32 => self.scalars.set(first, mask as u32),
        }
    }

    /// The lane that a number names.
    #[inline(always)]
    pub(crate) fn lane(&self, number: u32) -> usize {
        (number & (self.size.lanes() - 1)) as usize % 64
    }

    /// The first active lane, or lane 0 if there is none.
    #[inline(always)]
    pub(crate) fn first_lane(&self) -> usize {
        self.lane(self.exec().trailing_zeros())
    }
}

/// Compares the registers, the mode and the program counter. A wave that returns to an equal state
/// while memory stays the same is in an endless loop.
impl PartialEq for Wave {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.scalars, &other.scalars);
        (self.size, self.pc) == (other.size, other.pc)
            && [Sreg::SCC, Sreg::MODE]
                .iter()
                .all(|&it| ours.get(it) == theirs.get(it))
            && ours.span(Sreg(0), NAMED) == theirs.span(Sreg(0), NAMED)
            && self.rows == other.rows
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
