//! Pausing and arming the calling thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::keys::{self, Traps};
use super::signals::{self, Survey};
use super::state::{self, GLOBAL, SHARED};
use super::thread::{self, Slot};
use super::{IS_ON, IS_STALE, protect, registry, sys};

/// A thread that has paused.
pub(super) struct Local {
    id: u64,
    pub slot: Option<&'static Slot>,
    /// The alternate stack that was made for it, or 0.
    stack: Cell<u64>,
    /// The groups of pages that its pauses cover. It is 0 outside them.
    paused: Cell<u64>,
    survey: Cell<Survey>,
}

thread_local! {
    static LOCAL: Local = Local::new();
}

/// Runs `work` unless trapping is off, or the thread is ending.
#[inline]
pub(super) fn with_local<T>(work: impl FnOnce(&Local) -> T) -> Option<T> {
    IS_ON.load(Relaxed).then(|| LOCAL.try_with(work).ok())?
}

impl Local {
    fn new() -> Self {
        let id = sys::thread_id();
        let slot = state::lock(id).and_then(|mut state| {
            thread::slot(&mut state, id).inspect(|slot| slot.is_held.store(true, Relaxed))
        });
        Self {
            id,
            slot,
            stack: Cell::new(0),
            paused: Cell::new(0),
            survey: Cell::default(),
        }
    }

    pub fn pause(&self, groups: u64) -> u64 {
        let before = self.paused.get();
        if before == 0 {
            keys::set(Traps::Nothing);
            self.slot.inspect(|slot| slot.intercepts.store(0, Relaxed));
        }
        if before | groups != before {
            self.set_paused(before | groups);
        }
        before
    }

    /// Without keys, a page that is open to one thread is open to all. So a pause opens a watcher's
    /// pages only when it faults on one, provided that the handler would get that fault.
    fn set_paused(&self, groups: u64) {
        let before = self.paused.replace(groups);
        let Some(slot) = self.slot else {
            return;
        };
        slot.paused.store(groups, Relaxed);
        if keys::are_used() {
            return;
        }
        let (old, added) = (slot.kept.load(Relaxed), groups & !before & !SHARED);
        let may_defer = added == 0 || (self.may_knock(slot) && signals::is_on_top());
        let kept = groups & (SHARED | old | if may_defer { 0 } else { added });
        slot.kept.store(kept, Relaxed);
        slot.opens.store(kept, Relaxed);
        // The lock cannot be held on a stack that is protected, or is about to be.
        let crosses = (before == 0) != (groups == 0);
        if crosses && GLOBAL.has_shared.load(Relaxed) && self.may_knock(slot) {
            // SAFETY: shared pages are only protected while the handler is installed.
            unsafe { sys::knock() };
        } else if kept != old {
            self.refresh();
        }
    }

    pub fn refresh(&self) {
        if let Some(mut state) = state::lock(self.id) {
            state.refresh();
        }
    }

    fn may_knock(&self, slot: &Slot) -> bool {
        slot.is_armed.load(Relaxed) || !signals::are_blocked()
    }

    pub fn resume(&self, before: u64) {
        if before != 0 {
            if before != self.paused.get() {
                self.set_paused(before);
            }
            return;
        }
        // SAFETY: each thread has an `errno`.
        let errno = unsafe { *libc::__errno_location() };
        let traps = self.settle();
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = errno };
        self.set_paused(0);
        if let (Some(slot), Traps::All) = (self.slot, traps) {
            slot.intercepts.store(1, Relaxed);
        }
        keys::set(traps);
    }

    /// Brings the pages up to date, and arms the thread if its watcher has watches.
    fn settle(&self) -> Traps {
        let registry = registry();
        let mut has_changed = IS_STALE.swap(false, Relaxed);
        let attends = |slot: &&Slot| registry.contains_key(&slot.watcher.load(Relaxed));
        let mut traps = Traps::Exclusive;
        match self.slot.filter(attends) {
            Some(slot) if slot.is_armed.load(Relaxed) => traps = Traps::All,
            Some(slot) => {
                self.look_at_handlers();
                let mut stack = self.stack.get();
                if signals::are_blocked() {
                    traps = Traps::Nothing;
                } else if !self.survey.get().blocks_ours && slot.prepare(&mut stack) {
                    slot.is_armed.store(true, Relaxed);
                    (traps, has_changed) = (Traps::All, true);
                }
                self.stack.set(stack);
            }
            None => {
                if let Some(slot) = self.slot {
                    slot.disarm();
                    slot.has_gap.store(false, Relaxed);
                }
                if has_changed && !registry.is_empty() {
                    self.look_at_handlers();
                }
            }
        }
        if has_changed {
            self.slot.inspect(|slot| slot.renew());
            protect::watches(&registry, self.id, self.survey.get());
        }
        traps
    }

    fn look_at_handlers(&self) {
        if let Some(mut state) = state::lock(self.id) {
            self.survey.set(signals::install(&mut state));
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        let Some(slot) = self.slot else {
            return;
        };
        keys::set(Traps::Exclusive);
        if slot.is_armed.load(Relaxed) && IS_ON.load(Relaxed) && !keys::are_used() {
            self.pause(SHARED);
            if let Some(mut state) = state::lock(self.id) {
                state.cut_groups(SHARED);
            }
            self.set_paused(0);
        }
        slot.release(self.stack.get());
    }
}
