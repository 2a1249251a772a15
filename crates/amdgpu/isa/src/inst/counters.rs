//! The counters of a wave's instructions that are not complete, and waits for them.

use super::{Action, CacheControl, Control, ImageVerb, Inst, Opcode, Segment};
use crate::Target;

/// A count of a wave's instructions that are not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Vector accesses to global and private memory that no other counter has (`vmcnt`, `loadcnt`).
    VectorMemory,
    /// Those that return nothing, from gfx10 on (`vscnt`, `storecnt`).
    VectorStore,
    /// Samples of images, from gfx12 on (`samplecnt`).
    Sample,
    /// Accesses to local memory, scalar accesses and messages, before gfx12 (`lgkmcnt`).
    LocalAndScalar,
    /// Accesses to local memory, from gfx12 on (`dscnt`).
    Local,
    /// Scalar accesses and messages, from gfx12 on (`kmcnt`).
    Scalar,
    /// Exports, and data on its way out of registers (`expcnt`).
    Export,
}

impl Counter {
    /// Every counter, those of vector memory first.
    pub const ALL: [Self; 7] = [
        Self::VectorMemory,
        Self::VectorStore,
        Self::Sample,
        Self::LocalAndScalar,
        Self::Local,
        Self::Scalar,
        Self::Export,
    ];

    /// The most instructions that it can count. A wave stands still rather than issue another.
    pub fn capacity(self, target: Target) -> u8 {
        match self {
            Self::LocalAndScalar if target.generation() == 9 => 15,
            _ => 63,
        }
    }

    /// Those that count `inst` on a processor of this generation.
    pub(crate) fn of(inst: &Inst, generation: u8) -> &'static [Self] {
        use Counter::*;
        let is_split = generation >= 12;
        let action = match inst.opcode {
            Opcode::Memory(op) => Some(op.action),
            Opcode::Control(Control::Message { .. }) => None,
            _ => return &[],
        };
        let returns = generation < 10 || inst.dst.is_some() || inst.address.to_local;
        match (action, inst.address.segment) {
            (None, _) | (_, Segment::Scalar | Segment::ScalarBuffer) if is_split => &[Scalar],
            (_, Segment::Local) if is_split => &[Local],
            (None, _) | (_, Segment::Scalar | Segment::ScalarBuffer | Segment::Local) => {
                &[LocalAndScalar]
            }
            (_, Segment::Flat) => match (returns, is_split) {
                (true, false) => &[VectorMemory, LocalAndScalar],
                (true, true) => &[VectorMemory, Local],
                (false, false) => &[VectorStore, LocalAndScalar],
                (false, true) => &[VectorStore, Local],
            },
            (Some(Action::Image(ImageVerb::Sample)), _) if is_split => &[Sample],
            (Some(Action::Cache(CacheControl::Invalidate(_))), _) => &[VectorMemory],
            _ if returns => &[VectorMemory],
            _ => &[VectorStore],
        }
    }
}

/// A wait until counters have fallen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait([Option<u8>; Counter::ALL.len()]);

impl Wait {
    /// Waits for nothing.
    pub const NONE: Self = Self([None; _]);

    /// How many instructions of `counter` may still be under way afterwards, if it waits for them.
    pub fn limit(self, counter: Counter) -> Option<u8> {
        self.0[counter as usize]
    }

    pub(crate) const fn with(mut self, counter: Counter, limit: Option<u8>) -> Self {
        self.0[counter as usize] = limit;
        self
    }
}
