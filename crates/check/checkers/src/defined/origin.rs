//! Where an undefined value comes from, packed into the origin of its taint.
//!
//! Unwritten bytes name their memory and their offset, and copies keep that. The first load that
//! meets them puts itself and its lane in the memory's place.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ironwave_amdgpu_isa::Taint;
use ironwave_report::Side;

use crate::Origin;
use crate::side::KernelSide;
use ironwave_amdgpu_memory::Label;
use ironwave_observe::Entry;
use ironwave_observe::Grid;
use ironwave_observe::LaunchInfo;
use ironwave_observe::WaveId;

const OFFSET_BITS: u32 = 36;
const LANE_BITS: u32 = 6;
const IS_READ: u64 = 1 << 63;

/// How many executions of one load, and of all loads, keep their wave.
const EXACT: [usize; 2] = [256, 1 << 15];
/// Beyond this many records, a load is no longer told apart by its command.
const PER_COMMAND: usize = 1 << 16;
/// Beyond this many, nor by its memory.
const PER_MEMORY: usize = 1 << 17;

/// A memory that can be unwritten, in 27 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct MemoryId(u32);

impl MemoryId {
    pub const LOCAL: Self = Self((1 << 27) - 1);
    pub const PRIVATE: Self = Self((1 << 27) - 2);
    pub const HEAP: Self = Self((1 << 27) - 3);
    /// The registers of lanes that are not active.
    pub const INACTIVE: Self = Self((1 << 27) - 4);
    const UNKNOWN: Self = Self((1 << 27) - 5);

    pub fn allocation(id: u64) -> Self {
        Self(id.min(Self::UNKNOWN.0.into()) as u32)
    }

    pub fn id(self) -> Option<u64> {
        (self.0 < Self::UNKNOWN.0).then_some(self.0.into())
    }

    /// The origin of its first byte.
    pub fn origin(self) -> u64 {
        u64::from(self.0) << OFFSET_BITS
    }

    pub fn of(unread: u64) -> Self {
        Self((unread >> OFFSET_BITS) as u32)
    }
}

impl fmt::Display for MemoryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::LOCAL => f.write_str("local memory"),
            Self::PRIVATE => f.write_str("private memory"),
            Self::HEAP => Label::Heap.fmt(f),
            Self::INACTIVE => f.write_str("an inactive lane"),
            Self::UNKNOWN => f.write_str("an allocation"),
            Self(id) => Label::Allocation(id.into()).fmt(f),
        }
    }
}

/// Whether no kernel has loaded the bytes on their way here.
pub(crate) fn is_unread(origin: u64) -> bool {
    origin & IS_READ == 0
}

/// The offset of the unwritten bytes in their memory.
pub(super) fn offset(origin: u64) -> u64 {
    origin % (1 << OFFSET_BITS)
}

/// The lane that loaded them.
pub(super) fn lane(origin: u64) -> u32 {
    (origin >> OFFSET_BITS) as u32 % (1 << LANE_BITS)
}

/// The number of the load's record.
pub(super) fn record(origin: u64) -> usize {
    ((origin & !IS_READ & !Taint::COUNT) >> (OFFSET_BITS + LANE_BITS)) as usize
}

/// A wave at an instruction, kept beyond its launch.
#[derive(Clone)]
pub(crate) struct Instruction {
    pub entry: Arc<Entry>,
    pub command: Origin,
    pub pc: u64,
    grid: Grid,
    /// None if it stands for many.
    wave: Option<WaveId>,
}

impl Instruction {
    pub fn new(dispatch: &LaunchInfo, command: Origin, pc: u64, wave: WaveId) -> Self {
        Self {
            entry: dispatch.entry.clone(),
            command,
            pc,
            grid: dispatch.grid.clone(),
            wave: Some(wave),
        }
    }

    pub fn side(&self, action: &str, lane: u32) -> Side {
        let mut side = self.entry.side(&self.command, action, self.pc);
        side.work_item = self.wave.map(|wave| {
            let index = self.entry.item_index(wave.index, lane);
            self.grid.name_item(wave.group, index)
        });
        side
    }
}

/// A load that met unwritten bytes.
pub(crate) struct Load {
    pub at: Instruction,
    pub width: u32,
    pub memory: MemoryId,
    pub size: Option<u64>,
    /// What it read, if the bytes were copied there.
    pub copy: Option<Label>,
}

#[derive(Default)]
pub(crate) struct Loads {
    list: Vec<Load>,
    /// By instruction and memory: the latest record, and how many there are.
    sites: HashMap<(u64, MemoryId), (usize, usize)>,
    /// The record that was used last.
    last: usize,
}

impl Loads {
    pub fn get(&self, origin: u64) -> Option<&Load> {
        self.list.get(record(origin)).filter(|_| !is_unread(origin))
    }

    /// The origin of the bytes at `offset` of `memory`, once `lane` of `wave` has loaded them.
    pub fn read(
        &mut self,
        (command, pc, wave, lane): (Origin, u64, WaveId, u32),
        (memory, offset): (MemoryId, u64),
        describe: impl FnOnce() -> Load,
    ) -> u64 {
        let is_same = |load: &Load| {
            let at = &load.at;
            (at.pc, load.memory, at.command.id()) == (pc, memory, command.id())
                && at.wave.is_none_or(|own| own == wave)
        };
        if !self.list.get(self.last).is_some_and(is_same) {
            let total = self.list.len();
            let is_known = total < PER_MEMORY || self.sites.contains_key(&(pc, memory));
            let memory = if is_known { memory } else { MemoryId::UNKNOWN };
            let (latest, count) = self.sites.entry((pc, memory)).or_insert((total, 0));
            if *count == 0 || (total < PER_COMMAND && !is_same(&self.list[*latest])) {
                let mut load = describe();
                load.at
                    .wave
                    .take_if(|_| *count >= EXACT[0] || total >= EXACT[1]);
                (load.memory, load.size) = (memory, load.size.filter(|_| is_known));
                self.list.push(load);
                (*latest, *count) = (total, *count + 1);
            }
            self.last = *latest;
        }
        let place = (self.last as u64) << LANE_BITS | u64::from(lane);
        IS_READ | place << OFFSET_BITS | offset
    }
}
