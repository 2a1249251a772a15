//! The tables that the handler reads, and the protection of pages that they describe.
//!
//! They lie on pages of their own and never allocate. Whoever holds their lock must not allocate
//! either: a thread can fault inside the allocator, and then waits for this lock.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::plan::Span;
use super::signals::Chain;
use super::{keys, sys, thread};
use crate::{Access, Watch};

pub(super) const MAX_WATCHES: usize = 2048;
pub(super) const MAX_SPANS: usize = 2048;
pub(super) const MAX_LOG: usize = 8192;
/// The group of all shared pages.
pub(super) const SHARED: u64 = 1;
/// How many groups of exclusive pages there are.
pub(super) const GROUPS: usize = 63;

/// A vector of fixed capacity, which is empty when it is all zeros.
pub(super) struct List<T, const N: usize> {
    len: usize,
    items: [MaybeUninit<T>; N],
}

impl<T: Clone, const N: usize> List<T, N> {
    /// Adds an item, unless there is no room.
    pub fn push(&mut self, item: T) -> bool {
        let room = self.items.get_mut(self.len);
        let fits = room.map(|room| room.write(item)).is_some();
        self.len += usize::from(fits);
        fits
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let mut kept = 0;
        for index in 0..self.len {
            if keep(&self[index]) {
                self[kept] = self[index].clone();
                kept += 1;
            }
        }
        self.len = kept;
    }

    pub fn assign(&mut self, items: &[T]) {
        self.len = 0;
        for item in items {
            self.push(item.clone());
        }
    }
}

impl<T, const N: usize> Deref for List<T, N> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are written.
        unsafe { std::slice::from_raw_parts(self.items.as_ptr().cast(), self.len) }
    }
}

impl<T, const N: usize> DerefMut for List<T, N> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.items.as_mut_ptr().cast(), self.len) }
    }
}

/// An access in the log.
#[derive(Clone)]
pub(super) struct Entry {
    pub watcher: u64,
    pub thread: u64,
    pub access: Access,
}

pub(super) struct State {
    pub watches: List<(u64, Watch), MAX_WATCHES>,
    pub spans: List<Span, MAX_SPANS>,
    pub log: List<Entry, MAX_LOG>,
    pub system_code: List<Range<u64>, 8>,
    pub copy_code: Range<u64>,
    pub chains: [Chain; 3],
    pub serial: u64,
    /// Counts the times that pages lost their protection.
    pub epoch: u64,
    /// Whether the program handles signals that can come at any time.
    pub has_handlers: bool,
    /// Without keys, the groups of spans that are unprotected for now.
    opened: u64,
}

#[repr(C, align(4096))]
pub(super) struct Global {
    /// The handler's stack, which the lock guards too.
    stack: UnsafeCell<[u8; 128 << 10]>,
    /// The thread that holds the lock.
    owner: AtomicU64,
    /// The groups of the watchers that have entries in the log.
    pub logged: AtomicU64,
    /// Whether pages were given up since the last plan.
    pub is_cut: AtomicBool,
    pub has_shared: AtomicBool,
    /// The groups of the watchers that were denied shared pages, and of those that ran over a budget.
    pub denied: AtomicU64,
    pub overspent: AtomicU64,
    state: UnsafeCell<State>,
}

// SAFETY: the lock guards the cells.
unsafe impl Sync for Global {}

// SAFETY: zeros are empty lists, `false` and default actions.
pub(super) static GLOBAL: Global = unsafe { std::mem::zeroed() };

pub(super) struct Guard(());

/// Takes the lock, unless `thread` has it.
pub(super) fn lock(thread: u64) -> Option<Guard> {
    loop {
        match GLOBAL.owner.compare_exchange(0, thread, Acquire, Relaxed) {
            Ok(_) => return Some(Guard(())),
            Err(owner) if owner == thread => return None,
            // SAFETY: it only yields.
            Err(_) => _ = unsafe { sys::call(libc::SYS_sched_yield, []) },
        }
    }
}

/// Takes the lock from a thread that a fork has left behind.
pub(super) fn seize() -> Guard {
    Guard(())
}

impl Guard {
    /// Runs `work` on the handler's stack.
    pub fn on_own_stack(&mut self, mut work: impl FnMut(&mut State)) {
        let top = sys::address(GLOBAL.stack.get().wrapping_add(1));
        // SAFETY: the lock gives the stack to this thread.
        unsafe { sys::on_stack(top, &mut || work(self)) }
    }
}

impl Deref for Guard {
    type Target = State;

    fn deref(&self) -> &State {
        // SAFETY: the lock is held.
        unsafe { &*GLOBAL.state.get() }
    }
}

impl DerefMut for Guard {
    fn deref_mut(&mut self) -> &mut State {
        // SAFETY: the lock is held.
        unsafe { &mut *GLOBAL.state.get() }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        GLOBAL.owner.store(0, Release);
    }
}

/// The bit of a watcher's exclusive pages, which are opened together.
pub(super) fn group(watcher: u64) -> u64 {
    2 << (watcher % GROUPS as u64)
}

pub(super) fn group_of(span: &Span) -> u64 {
    match span.shared {
        true => SHARED,
        false => group(span.watcher),
    }
}

pub(super) fn unprotect(pages: Range<u64>) {
    set_protection(pages, libc::PROT_READ | libc::PROT_WRITE, 0);
}

fn protect(span: &Span) {
    let pages = span.start..span.end;
    match (keys::are_used(), span.loads) {
        (true, _) => set_protection(pages, libc::PROT_READ | libc::PROT_WRITE, keys::of(span)),
        (_, true) => set_protection(pages, libc::PROT_NONE, 0),
        _ => set_protection(pages, libc::PROT_READ, 0),
    }
}

fn set_protection(pages: Range<u64>, rights: i32, key: u64) {
    let number = match keys::are_used() {
        true => libc::SYS_pkey_mprotect,
        false => libc::SYS_mprotect,
    };
    let args = [pages.start, pages.end - pages.start, rights as u64, key];
    // SAFETY: the pages were readable and writable, and the handler lets every access through.
    unsafe { sys::call(number, args) };
}

impl State {
    /// Makes `spans` the protected pages. Of the old ones, only those in `live` are still there.
    pub fn replace(&mut self, spans: &[Span], live: Option<&[Range<u64>]>) {
        for old in self.spans.iter().filter(|old| !spans.contains(old)) {
            match live.filter(|_| !old.private) {
                Some(live) => (live.iter().filter_map(|range| old.within(range)))
                    .for_each(|part| unprotect(part.start..part.end)),
                None => unprotect(old.start..old.end),
            }
        }
        let is_due = |new: &&Span| !self.spans.contains(new) && group_of(new) & self.opened == 0;
        spans.iter().filter(is_due).for_each(protect);
        self.spans.assign(spans);
        let has_shared = spans.iter().any(|span| span.shared);
        GLOBAL.has_shared.store(has_shared, Relaxed);
        GLOBAL.is_cut.store(false, Relaxed);
        self.epoch += 1;
    }

    /// The groups that have a page in one of `ranges`.
    pub fn groups_of(&self, ranges: &[Range<u64>]) -> u64 {
        let meets = |span: &&Span| ranges.iter().any(|range| span.within(range).is_some());
        let met = self.spans.iter().filter(meets);
        met.fold(0, |all, span| all | group_of(span))
    }

    /// Gives up the pages of `bytes` until the next plan.
    pub fn cut(&mut self, bytes: &Range<u64>) {
        for index in 0..self.spans.len() {
            let span = self.spans[index];
            if span.within(bytes).is_none() {
                continue;
            }
            let [before, after] = span.around(bytes);
            let after = after.filter(|after| self.spans.push(*after));
            let start = before.map_or(span.start, |before| before.end);
            unprotect(start..after.map_or(span.end, |after| after.start));
            self.spans[index].end = start;
            GLOBAL.is_cut.store(true, Relaxed);
        }
        self.spans.retain(|span| span.start < span.end);
        self.epoch += 1;
    }

    /// Gives up the rest of the span whose page at `address` was just cut.
    pub fn cut_span_after(&mut self, address: u64) {
        let next = (address + 1).next_multiple_of(sys::PAGE);
        if let Some(span) = self.spans.iter().find(|span| span.start == next) {
            self.cut(&(span.start..span.end));
        }
    }

    /// Gives up whole groups until the next plan.
    pub fn cut_groups(&mut self, groups: u64) {
        self.spans.retain(|span| {
            let stays = group_of(span) & groups == 0;
            if !stays {
                unprotect(span.start..span.end);
                GLOBAL.is_cut.store(true, Relaxed);
            }
            stays
        });
        GLOBAL.has_shared.fetch_and(groups & SHARED == 0, Relaxed);
        self.epoch += 1;
    }

    /// Without keys, opens the groups that some thread needs open, and closes the others.
    pub fn refresh(&mut self) {
        if keys::are_used() {
            return;
        }
        let opened = thread::slots().fold(0, |all, slot| all | slot.opens.load(Relaxed));
        let changed = opened ^ std::mem::replace(&mut self.opened, opened);
        for span in self.spans.iter().filter(|it| group_of(it) & changed != 0) {
            match group_of(span) & opened {
                0 => protect(span),
                _ => unprotect(span.start..span.end),
            }
        }
    }
}
