//! What the log holds.

use std::ops::Range;

/// What an instruction or a system call did to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// It read.
    Load,
    /// It wrote, and may have read.
    Store,
    /// An atomic read-modify-write, or an exchange.
    Update,
    /// It gave the memory back to the system.
    Unmap,
}

/// Accesses by one instruction, to one address or to consecutive ones.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Access {
    /// What they did.
    pub action: Action,
    /// The addresses that they covered.
    pub bytes: Range<u64>,
    /// The end of those that the program surely meant: a vector load may read beyond its object.
    pub meant: u64,
    /// The size of the first access.
    pub width: u64,
    /// How often the first access was made again.
    pub repeats: u64,
    /// The numbers of the first and the last access, among all of the process.
    pub serials: [u64; 2],
    /// Whether this thread may have made earlier accesses that are not in the log.
    pub follows_gap: bool,
    /// Where the first was made.
    pub callers: Callers,
}

/// The address of an instruction, and those of the calls that led to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Callers(pub(crate) [usize; 16]);
