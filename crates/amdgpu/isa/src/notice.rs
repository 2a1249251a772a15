//! What a wave with a shadow tells its memory besides its accesses.

use crate::AccessKind;

/// Something that a wave has done, and that moves no byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// It has run straight on up to the address `end`, and jumps to `to` or stops there. A loop that
    /// makes no access shows only its first two rounds.
    Flow {
        /// The address after the last instruction.
        end: u64,
        /// That of the next one.
        to: u64,
    },
    /// These lanes of a move through the local memory's crossbar have read inactive ones, and got zero.
    InactiveSources(u64),
    /// An access lies just before the start of a buffer that has no real end.
    Underrun(Underrun),
}

/// Lanes that a buffer's range turns off because their offsets are small negative numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Underrun {
    /// The address of the instruction.
    pub pc: u64,
    /// What it does.
    pub kind: AccessKind,
    /// The bytes of each lane.
    pub width: u32,
    /// The lanes.
    pub lanes: u64,
    /// The buffer's address.
    pub base: u64,
    /// The offset of the first of those lanes.
    pub offset: i32,
}
