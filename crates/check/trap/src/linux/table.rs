//! What is known of each page, in a radix tree like the processor's.

use std::ops::Range;

use super::Id;
use super::sys::{self, PAGE};

/// All that a program can map without asking for more.
pub(super) const EVERYTHING: Range<u64> = 0..1 << 47;
pub(super) const LEAF: usize = 512;
const BRANCH: usize = 8192;
const LEAF_BYTES: u64 = LEAF as u64 * PAGE;
const BRANCH_BYTES: u64 = BRANCH as u64 * LEAF_BYTES;

/// Which accesses fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(super) enum Level {
    Open,
    Stores,
    All,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Page {
    /// How many watches of each scope it has.
    pub watches: [u32; 3],
    /// Their watchers, and then zeros.
    pub owners: [Id; 3],
    /// The offsets between which all their bytes lie.
    pub hull: [u16; 2],
    /// The link to those that cover only a part of it.
    pub parts: u32,
    /// How often it has trapped in this round of its first owner's.
    pub traps: u16,
    pub round: u16,
    /// Its protection now.
    pub level: Level,
    /// Whether loads, and whether stores too, go untrapped until the log is next taken.
    pub lapses: [bool; 2],
    /// Whether its standing watches are off, and it has been opened for that.
    pub is_dormant: bool,
    /// Whether it is known to be mapped readable, writable and not executable. No other is touched.
    pub is_plain: bool,
}

type Leaf = [Page; LEAF];
type Branch = [Option<&'static mut Leaf>; BRANCH];

#[repr(C)]
pub(super) struct Table([Option<&'static mut Branch>; BRANCH]);

/// The whole pages that `bytes` touch.
pub(super) fn pages_of(bytes: &Range<u64>) -> Range<u64> {
    let end = bytes.end.min(EVERYTHING.end).next_multiple_of(PAGE);
    match bytes.is_empty() {
        true => 0..0,
        false => bytes.start / PAGE * PAGE..end,
    }
}

/// A node, which is made if it is absent and `makes` is set. Zeros must be a valid `T`.
fn node<'a, T>(link: &'a mut Option<&'static mut T>, makes: bool) -> Option<&'a mut T> {
    if link.is_none() && makes {
        // SAFETY: the memory is new, zeroed and never freed.
        *link = sys::map(size_of::<T>() as u64).map(|start| unsafe { &mut *(start as *mut T) });
    }
    link.as_deref_mut()
}

impl Table {
    /// Forgets all pages. The nodes stay mapped, and in a forked child cost nothing.
    pub fn clear(&mut self) {
        (self.0.iter_mut().filter(|it| it.is_some())).for_each(|branch| *branch = None);
    }

    pub fn page(&mut self, address: u64) -> Option<&mut Page> {
        let branch = self
            .0
            .get_mut((address / BRANCH_BYTES) as usize)?
            .as_mut()?;
        let leaf = branch[(address / LEAF_BYTES) as usize % BRANCH].as_mut()?;
        Some(&mut leaf[(address / PAGE) as usize % LEAF])
    }

    /// Visits the pages of `bytes` in runs, each with its address. With `makes` that is all of
    /// them, and otherwise at least those that were ever watched.
    pub fn runs(
        &mut self,
        bytes: &Range<u64>,
        makes: bool,
        mut visit: impl FnMut(u64, &mut [Page]),
    ) {
        let Range { mut start, end } = pages_of(bytes);
        while start < end {
            let Some(branch) = node(&mut self.0[(start / BRANCH_BYTES) as usize], makes) else {
                start = (start + 1).next_multiple_of(BRANCH_BYTES);
                continue;
            };
            let stop = (start + 1).next_multiple_of(LEAF_BYTES).min(end);
            if let Some(leaf) = node(&mut branch[(start / LEAF_BYTES) as usize % BRANCH], makes) {
                let (first, count) = ((start / PAGE) as usize % LEAF, (stop - start) / PAGE);
                visit(start, &mut leaf[first..][..count as usize]);
            }
            start = stop;
        }
    }

    /// The same, a page at a time.
    pub fn each(&mut self, bytes: &Range<u64>, makes: bool, mut visit: impl FnMut(u64, &mut Page)) {
        self.runs(bytes, makes, |start, pages| {
            let addresses = (start..).step_by(PAGE as usize);
            addresses.zip(pages).for_each(|(at, page)| visit(at, page));
        });
    }
}
