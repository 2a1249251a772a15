//! What the log holds.

use std::ops::Range;
use std::sync::Arc;

/// What an instruction or a system call did to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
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
    /// How much is known of them.
    pub sight: Sight,
    /// Whether this thread may have made earlier ones unseen, while another had their page open.
    pub follows_gap: bool,
    /// The thread that made them.
    pub thread: u64,
    /// Where the first was made.
    pub callers: Callers,
}

/// How much is known of some accesses.
///
/// A page that traps too often *lapses*: it is left open until the log is next taken. The lapse is
/// logged as an access to the whole page, at the place of the trap that began it.
#[derive(Clone, Debug)]
pub enum Sight {
    /// Each was trapped.
    Exact,
    /// A load that was taken from the log already, but was only made after that.
    Delayed,
    /// A lapse, in which any byte may have been loaded. Unless the action is a load, any may have
    /// been stored too.
    Unknown,
    /// A lapse, in which any byte may have been loaded, and these were changed.
    Changed(Arc<Changed>),
}

/// One bit for each byte of a page.
#[derive(Clone, Copy, Debug)]
pub struct Changed(pub(crate) [u64; 64]);

impl Access {
    /// The first run of bytes in `range` that these accesses surely used, if they meant to use any.
    pub fn first_in(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let both = range.start.max(self.bytes.start)..range.end.min(self.bytes.end);
        match &self.sight {
            _ if both.start >= both.end.min(self.meant) => None,
            Sight::Exact => Some(both),
            Sight::Delayed | Sight::Unknown => None,
            Sight::Changed(bits) => {
                let is_set = |at: &u64| bits.0[(at / 64 % 64) as usize] >> (at % 64) & 1 != 0;
                let start = both.clone().find(is_set)?;
                Some(start..(start..both.end).find(|at| !is_set(at)).unwrap_or(both.end))
            }
        }
    }

    /// Whether this stands for a lapse.
    pub fn is_lapse(&self) -> bool {
        matches!(self.sight, Sight::Unknown | Sight::Changed(_))
    }

    /// Whether the calling thread made them.
    pub fn is_own(&self) -> bool {
        crate::own_thread() == Some(self.thread)
    }
}

/// The address of an instruction, and those of the calls that led to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Callers(pub(crate) [usize; 16]);
