//! The host's memory that devices can reach, and the pointers that OpenCL's maps have given out.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use ironwave_report::Bytes;
use ironwave_trap::{Access, Scope, Watch, Watcher};

use super::intervals::Intervals;
use super::ranges::{Ranges, common};
use ironwave_amdgpu_memory::Key;

/// How many of the allocations that kernels can reach are watched. Each splits a mapping in three.
const MAX_REACHABLE: usize = 16_384;
/// How much of each is. The trap's tables take a 128th of that.
const MAX_REACHABLE_BYTES: u64 = 16 << 30;
/// How many ended maps are watched.
const MAX_CLOSED: usize = 64;
/// Bytes of a kernel's that are closer than this share a watch.
const NEAR: u64 = 4096;

struct Visible {
    bytes: Range<u64>,
    id: u64,
    is_private: bool,
    is_watched: bool,
}

#[derive(Default)]
pub(super) struct Places {
    visible: BTreeMap<Key, Visible>,
    index: Intervals<Key>,
    /// Those that are younger than the last launch, and how many of the others are watched.
    fresh: Vec<Key>,
    watched: usize,
    open: Vec<Range<u64>>,
    closed: VecDeque<Watch>,
}

impl Places {
    pub fn add(&mut self, key: Key, bytes: Range<u64>, id: u64, is_private: bool) {
        self.index.insert(&bytes, key);
        let is_watched = false;
        self.visible.insert(
            key,
            Visible {
                bytes,
                id,
                is_private,
                is_watched,
            },
        );
        if self.fresh.len() > 2 * self.visible.len() {
            self.fresh.retain(|key| self.visible.contains_key(key));
        }
        self.fresh.push(key);
    }

    pub fn bytes(&self, key: Key) -> Option<Range<u64>> {
        Some(self.visible.get(&key)?.bytes.clone())
    }

    /// Forgets an allocation, and gives its bytes.
    pub fn remove(&mut self, key: Key, watcher: &Watcher) -> Option<Range<u64>> {
        let gone = self.visible.remove(&key)?;
        self.index.remove(&gone.bytes, |it| *it == key);
        if gone.is_watched {
            watcher.remove(gone.watch());
            self.watched -= 1;
        }
        Some(gone.bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.visible.is_empty()
    }

    /// Watches all that a kernel can reach, since a pointer can hide in any value.
    pub fn watch_reachable(&mut self, watcher: &Watcher) {
        while let Some(key) = self.fresh.pop() {
            let Some(it) = self.visible.get_mut(&key) else {
                continue;
            };
            it.is_watched = self.watched < MAX_REACHABLE;
            if it.is_watched {
                watcher.add(it.watch());
                self.watched += 1;
            }
            if !it.is_watched || it.watch().end < it.bytes.end {
                watcher.note_overspending();
            }
        }
        watcher.set_standing(true);
    }

    fn holder(&self, address: u64) -> Option<&Visible> {
        let holders = self
            .index
            .overlapping(&(address..address.saturating_add(1)));
        holders.map(|key| &self.visible[key]).max_by_key(|it| it.id)
    }

    pub fn watch(&self, bytes: &Range<u64>, loads: bool) -> Watch {
        let holder = self.holder(bytes.start);
        Watch {
            scope: if loads { Scope::All } else { Scope::Stores },
            private: holder.is_some_and(|it| it.is_private && bytes.end <= it.bytes.end),
            start: bytes.start,
            end: bytes.end,
        }
    }

    /// Few watches that cover what a kernel has `used` of the allocations.
    pub fn watches(&self, used: &Ranges, loads: bool) -> Vec<Watch> {
        let (mut watches, mut limit) = (Vec::<Watch>::new(), 0);
        for bytes in used.iter() {
            if let Some(last) = watches.last_mut()
                && bytes.end <= limit
                && bytes.start < last.end + NEAR
            {
                last.end = bytes.end;
            } else if let Some(holder) = self.holder(bytes.start) {
                limit = holder.bytes.end;
                watches.push(self.watch(&bytes, loads));
            }
        }
        watches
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
            let watch = self.watch(&bytes, true);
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

    /// The ended map that `access` has used.
    pub fn closed(&self, access: &Access) -> Option<Range<u64>> {
        let mut closed = self.closed.iter().map(|watch| watch.start..watch.end);
        closed.find(|closed| access.first_in(closed).is_some())
    }
}

impl Visible {
    fn watch(&self) -> Watch {
        Watch {
            scope: Scope::Standing,
            private: self.is_private,
            start: self.bytes.start,
            end: self.bytes.end.min(self.bytes.start + MAX_REACHABLE_BYTES),
        }
    }
}
