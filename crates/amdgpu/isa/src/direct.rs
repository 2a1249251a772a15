//! Memory that hot code reaches without asking its [`Memory`](crate::Memory).

use std::cell::Cell;
use std::ops::Range;

use crate::Turn;

const WINDOWS: usize = 16;

/// What a wave may use at once. Any access that it does not cover whole is announced as usual.
pub struct Direct<'a> {
    /// The work-group's memory.
    pub local: &'a mut [u8],
    /// The wave's scratch, as [`abi::scratch_index`](crate::abi::scratch_index) lays it out.
    pub scratch: &'a mut [u8],
    /// Global memory.
    pub windows: &'a Windows,
    /// Is charged for each access, and asked to admit it.
    pub turn: &'a mut Turn,
}

/// What may be done through a window. Each allows all before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rights {
    /// Loads, which the turn need not admit because nothing writes there.
    #[default]
    Constant,
    /// Loads.
    Read,
    /// Stores.
    Write,
    /// Atomics, which need not be atomic towards other threads.
    Update,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Window {
    pub start: u64,
    pub len: u64,
    pub bytes: *mut u8,
    pub rights: Rights,
}

/// The ranges of global memory that were opened last.
#[derive(Default)]
pub struct Windows {
    open: [Window; WINDOWS],
    /// How many have been opened.
    count: usize,
    /// The one that was last found, by a few bits of the address.
    hints: [Cell<u8>; 32],
}

impl Windows {
    /// Lets waves reach the addresses of `range` at `bytes`.
    ///
    /// # Safety
    /// Until it is cleared or dropped, and whenever a wave runs with it, so many bytes must be valid for
    /// what `rights` allow.
    #[inline]
    pub unsafe fn open(&mut self, range: Range<u64>, bytes: *mut u8, rights: Rights) {
        let (start, len) = (range.start, range.end - range.start);
        if self
            .open
            .iter()
            .take(self.count)
            .all(|it| it.start != start)
        {
            self.open[self.count % WINDOWS] = Window {
                start,
                len,
                bytes,
                rights,
            };
            self.count += 1;
        }
    }

    /// Closes all.
    #[inline]
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// The window that holds `address`, and how far into it that is.
    #[inline(always)]
    pub(crate) fn find(&self, address: u64) -> Option<(&Window, u64)> {
        let hint = &self.hints[(address >> 21 ^ address >> 44) as usize % 32];
        let mut window = &self.open[usize::from(hint.get()) % WINDOWS];
        if address.wrapping_sub(window.start) >= window.len {
            std::hint::cold_path();
            let index = self
                .open
                .iter()
                .position(|it| address.wrapping_sub(it.start) < it.len)?;
            hint.set(index as u8);
            window = &self.open[index];
        }
        Some((window, address - window.start))
    }
}
