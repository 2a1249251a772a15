//! Writing the log, inside the handler.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::state::{self, Entry, GLOBAL, State};
use super::thread::Slot;
use crate::{Access, Action, Callers};

/// How many entries back a loop's earlier access is looked for.
const LOOP_BODY: usize = 12;

/// One access.
pub(super) struct Seen {
    pub action: Action,
    pub bytes: Range<u64>,
    pub meant: u64,
    pub pc: u64,
}

impl State {
    /// Logs an access for each watcher of its bytes.
    pub fn record(&mut self, slot: &Slot, seen: &Seen) {
        self.serial += 1;
        let mut served = 0;
        for index in 0..self.watches.len() {
            let (watcher, watch) = self.watches[index];
            let meets = seen.bytes.start < watch.end && watch.start < seen.meant;
            let counts = watch.loads || seen.action != Action::Load;
            if meets && counts && !seen.bytes.is_empty() && watcher != served {
                served = watcher;
                self.append(watcher, slot, seen);
                GLOBAL.logged.fetch_or(state::group(watcher), Release);
            }
        }
    }

    fn append(&mut self, watcher: u64, slot: &Slot, seen: &Seen) {
        let (thread, serial) = (slot.id.load(Relaxed), self.serial);
        for entry in self.log.iter_mut().rev().take(LOOP_BODY) {
            let old = &mut entry.access;
            let key = (entry.watcher, entry.thread, old.action, old.callers.0[0]);
            if key != (watcher, thread, seen.action, seen.pc as usize) {
                continue;
            }
            if old.bytes == seen.bytes {
                old.repeats += 1;
            } else if old.bytes.end == seen.bytes.start && old.repeats == 0 {
                (old.bytes.end, old.meant) = (seen.bytes.end, seen.meant);
            } else {
                continue;
            }
            old.serials[1] = serial;
            return;
        }
        let access = Access {
            action: seen.action,
            bytes: seen.bytes.clone(),
            meant: seen.meant,
            width: seen.bytes.end - seen.bytes.start,
            repeats: 0,
            serials: [serial; 2],
            follows_gap: slot.has_gap.load(Relaxed) || !slot.is_armed.load(Relaxed),
            callers: callers(seen.pc as usize),
        };
        let entry = Entry {
            watcher,
            thread,
            access,
        };
        if !self.log.push(entry) {
            slot.has_gap.store(true, Relaxed);
        }
    }
}

/// The instruction at `pc`, and the calls that led to it if they can be named.
pub(super) fn callers(pc: usize) -> Callers {
    let mut callers = Callers::default();
    callers.0[0] = pc;
    #[cfg(feature = "symbols")]
    unwind(pc, &mut callers);
    callers
}

/// Unwinds through the signal's frame to the instruction at `pc`, and on from there.
#[cfg(feature = "symbols")]
fn unwind(pc: usize, callers: &mut Callers) {
    /// The handler's own frames are fewer than this.
    const MAX_SKIPPED: usize = 32;
    let (mut found, mut skipped) = (0, 0);
    let visit = |frame: &backtrace::Frame| {
        let address = frame.ip() as usize;
        if found > 0 {
            callers.0[found] = address.saturating_sub(1);
            found += 1;
        } else if address == pc {
            found = 1;
        } else {
            skipped += 1;
        }
        found < callers.0.len() && skipped < MAX_SKIPPED
    };
    // SAFETY: the system's unwinder needs no lock of the caller's.
    unsafe { backtrace::trace_unsynchronized(visit) };
}
