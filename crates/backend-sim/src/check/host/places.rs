//! The host's memory that devices can reach, and the pointers that OpenCL's maps have given out.

use std::collections::VecDeque;
use std::ops::Range;

use ironwave_report::Bytes;
use ironwave_trap::{Watch, Watcher};

use super::ranges::{Ranges, common};
use crate::memory::Key;

/// How many of the allocations that kernels can reach are watched, newest first.
const MAX_REACHABLE: usize = 512;
/// How many ended maps are watched.
const MAX_CLOSED: usize = 8;
/// The simulator's own allocations have the rest of their last page to themselves.
const PAGE: u64 = 4096;

struct Visible {
    key: Key,
    bytes: Range<u64>,
    id: u64,
    is_private: bool,
}

#[derive(Default)]
pub(super) struct Places {
    visible: Vec<Visible>,
    /// The watches of what kernels can reach, while one is in flight.
    reachable: Vec<Watch>,
    open: Vec<Range<u64>>,
    closed: VecDeque<Watch>,
}

impl Places {
    pub fn add(&mut self, key: Key, bytes: Range<u64>, id: u64, is_private: bool) {
        self.visible.push(Visible {
            key,
            bytes,
            id,
            is_private,
        });
    }

    /// Forgets an allocation, and gives its bytes.
    pub fn remove(&mut self, key: Key, watcher: &Watcher) -> Option<Range<u64>> {
        let index = self.visible.iter().rposition(|it| it.key == key)?;
        let gone = self.visible.remove(index);
        if let Some(index) = (self.reachable.iter()).position(|it| *it == gone.watch()) {
            watcher.remove(self.reachable.swap_remove(index));
        }
        Some(gone.bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.visible.is_empty()
    }

    /// Watches all that a kernel can reach, since a pointer can hide in any value. Or stops that.
    pub fn watch_reachable(&mut self, is_on: bool, watcher: &Watcher) {
        let newest = self.visible.iter().rev().take(MAX_REACHABLE);
        let wanted: Vec<Watch> = newest.filter(|_| is_on).map(Visible::watch).collect();
        if wanted != self.reachable {
            wanted.iter().for_each(|watch| watcher.add(*watch));
            let old = std::mem::replace(&mut self.reachable, wanted);
            old.into_iter().for_each(|watch| watcher.remove(watch));
        } else if let Some(&first) = wanted.first() {
            // This brings back the pages that were given up.
            watcher.add(first);
            watcher.remove(first);
        }
    }

    fn holder(&self, address: u64) -> Option<&Visible> {
        let mut newest = self.visible.iter().rev();
        newest.find(|it| it.bytes.contains(&address))
    }

    pub fn watch(&self, bytes: &Range<u64>, loads: bool, forbidden: bool) -> Watch {
        let holder = self.holder(bytes.start).filter(|it| it.is_private);
        let is_tail = holder.is_some_and(|it| it.bytes.end == bytes.end);
        Watch {
            loads,
            forbidden,
            private: holder.is_some(),
            start: bytes.start,
            end: bytes.end.next_multiple_of(if is_tail { PAGE } else { 1 }),
        }
    }

    /// Names `bytes` by their allocation, or else as a part of `pageable`.
    pub fn name(&self, bytes: &Range<u64>, pageable: &Range<u64>) -> Bytes {
        let (name, whole) = match self.holder(bytes.start) {
            Some(holder) => (format!("mem{}", holder.id), &holder.bytes),
            None => ("the host's buffer".into(), pageable),
        };
        let offset = |address: u64| address.wrapping_sub(whole.start) as i64;
        let size = whole.end - whole.start;
        Bytes::new(name, Some(size), offset(bytes.start)..offset(bytes.end))
    }

    /// How many maps that have not ended show some of `bytes`.
    pub fn maps_of(&self, bytes: &Range<u64>) -> usize {
        let shows = |open: &&Range<u64>| common(open, bytes).is_some();
        self.open.iter().filter(shows).count()
    }

    pub fn open(&mut self, bytes: &Range<u64>, watcher: &Watcher) {
        self.reopen(bytes, watcher);
        self.open.push(bytes.clone());
    }

    /// Ends a map. With `is_gone` the program may not use its bytes until they are mapped again.
    pub fn close(&mut self, bytes: &Range<u64>, is_gone: bool, watcher: &Watcher) {
        if let Some(index) = self.open.iter().position(|open| open == bytes) {
            self.open.swap_remove(index);
        }
        if !is_gone {
            return;
        }
        let mut gone = Ranges::default();
        gone.add(bytes.clone());
        self.open.iter().for_each(|open| gone.remove(open));
        for bytes in gone.iter() {
            let mut watch = self.watch(&bytes, true, false);
            watch.end = bytes.end;
            watcher.add(watch);
            self.closed.push_back(watch);
        }
        let excess = self.closed.len().saturating_sub(MAX_CLOSED);
        self.closed
            .drain(..excess)
            .for_each(|it| watcher.remove(it));
    }

    /// Forgets every map of memory that is released.
    pub fn forget_maps(&mut self, bytes: &Range<u64>, watcher: &Watcher) {
        self.open.retain(|open| common(open, bytes).is_none());
        self.reopen(bytes, watcher);
    }

    fn reopen(&mut self, bytes: &Range<u64>, watcher: &Watcher) {
        self.closed.retain(|watch| {
            let stays = common(&(watch.start..watch.end), bytes).is_none();
            if !stays {
                watcher.remove(*watch);
            }
            stays
        });
    }

    /// The ended map that some of `bytes` belonged to.
    pub fn closed(&self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let mut closed = self.closed.iter().map(|watch| watch.start..watch.end);
        closed.find(|closed| common(closed, bytes).is_some())
    }
}

impl Visible {
    fn watch(&self) -> Watch {
        Watch {
            loads: true,
            forbidden: false,
            private: self.is_private,
            start: self.bytes.start,
            end: self.bytes.end,
        }
    }
}
