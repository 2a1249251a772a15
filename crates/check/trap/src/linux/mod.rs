//! Trapping on x86-64 Linux: what `Watcher` calls.

mod bounce;
mod death;
mod decode;
mod enlist;
mod fault;
mod futex;
mod gather;
mod handler;
mod list;
mod log;
mod mirror;
#[cfg(test)]
mod objdump;
mod parts;
mod process;
mod protect;
mod reach;
mod resume;
mod signals;
mod spawn;
mod state;
mod sys;
mod syscalls;
mod table;
mod thread;
mod translate;
mod turns;
mod vectors;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

pub(crate) use self::death::on_death;
pub use self::mirror::Mirror;
pub(crate) use self::process::is_system_code;
use self::protect::Why;
use self::state::{State, global};
use self::thread::Slot;
use crate::{Access, Gap, Watch};

/// A watcher's place in the tables. It is never 0.
pub(crate) type Id = u16;

/// Whether this copy of the crate has joined the process's tables.
static IS_ON: AtomicBool = AtomicBool::new(false);

thread_local!(static SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) });

/// Turns trapping on at the first call, and says why not if it stays off.
fn start() -> Option<Gap> {
    extern "C" fn in_child() {
        spawn::notice_fork();
        SLOT.set(None);
    }
    static OBSTACLE: OnceLock<Option<Gap>> = OnceLock::new();
    *OBSTACLE.get_or_init(|| {
        if crate::setting::is_wanted() == Ok(false) {
            return Some(Gap::Off);
        }
        if let Some(gap) = process::supervisor() {
            return Some(gap);
        }
        process::stay_loaded();
        if !state::join() {
            return Some(Gap::System);
        }
        // The unwinder's first call binds symbols and fills tables.
        fault::callers(0);
        death::register();
        // SAFETY: the function makes only system calls, and takes no lock but the one it frees.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_ON.store(true, SeqCst);
        None
    })
}

/// The calling thread's slot, while trapping is on.
#[inline]
fn own_slot() -> Option<&'static Slot> {
    IS_ON.load(Relaxed).then(|| {
        if SLOT.get().is_none() {
            SLOT.set(thread::own());
        }
        SLOT.get()
    })?
}

/// Runs `work` on the tables. It may use only what it holds by value.
fn locked<T: Copy>(work: impl FnOnce(&mut State, &Slot) -> T + Copy) -> Option<T> {
    own_slot().map(|slot| state::locked(slot, work))
}

pub(crate) fn enrol() -> Result<Id, Gap> {
    match start() {
        Some(Gap::System) if process::has_lacked_descriptors() => return Err(Gap::Descriptors),
        Some(gap) => return Err(gap),
        // A fork by the system call alone runs no handler of the C library's.
        None if spawn::notice_fork() => SLOT.set(None),
        None => {}
    }
    locked(|state, _| state.enrol())
        .flatten()
        .ok_or(Gap::Limits)
}

/// The process whose watches the tables hold.
pub(crate) fn owner(_: Id) -> u64 {
    global().process.load(Relaxed)
}

pub(crate) fn forget(id: Id) {
    death::forget(id);
    locked(move |state, slot| state.forget(id, slot));
}

/// Starts a watch, and says why it may see too little.
pub(crate) fn add(id: Id, watch: Watch) -> Option<Gap> {
    if !enlist::all_threads() {
        return gap(id);
    }
    let (has_strangers, is_partial) = locked(move |state, _| {
        let has_strangers = state.add(id, watch);
        (has_strangers, state.is_exposed || state.has_surrendered)
    })?;
    if has_strangers {
        let remaps = global().remaps.load(SeqCst);
        for part in process::plain_parts(watch.start..watch.end, remaps) {
            let (start, end) = (part.start, part.end);
            locked(move |state, _| state.admit(start..end));
        }
    }
    (is_partial || process::has_lacked_descriptors()).then(|| gap(id))?
}

pub(crate) fn remove(id: Id, watch: Watch) {
    locked(move |state, _| state.remove(id, watch));
}

pub(crate) fn set_standing(id: Id, is_on: bool) {
    locked(move |state, _| state.set_standing(id, is_on));
}

#[inline]
pub(crate) fn set_running(id: Id, is_running: bool) {
    let flags = &global().flags[usize::from(id)];
    if !is_running {
        flags.running.fetch_sub(1, SeqCst);
    } else if flags.running.fetch_add(1, SeqCst) == 0 && flags.has_news.load(SeqCst) {
        locked(move |state, slot| state.end_lapses(id, slot));
    }
}

#[inline]
pub(crate) fn take(id: Id) -> Vec<Access> {
    match global().flags[usize::from(id)].has_news.load(Acquire) {
        true => drain(id),
        false => Vec::new(),
    }
}

#[cold]
fn drain(id: Id) -> Vec<Access> {
    let _paused = crate::pause();
    let count = locked(move |state, slot| state.end_lapses(id, slot));
    let next = |_| locked(move |state, _| state.pop(id))?;
    let entries = (0..count.unwrap_or(0)).map_while(next);
    entries.map(|(entry, bits)| entry.access(bits)).collect()
}

pub(crate) fn gap(id: Id) -> Option<Gap> {
    if process::has_lacked_descriptors() {
        return Some(Gap::Descriptors);
    }
    let gap = locked(move |state, _| match () {
        () if state.has_surrendered => Some(Gap::Limits),
        () if state.is_blinded => Some(Gap::Neighbours),
        () if state.is_exposed => Some(Gap::SharedPages),
        () => state.book(id).has_overspent.then_some(Gap::Budget),
    });
    enlist::gap().or(gap.unwrap_or(Some(Gap::Limits)))
}

/// Copies from memory that may be protected or gone, unless trapping is off.
pub(crate) fn peek(from: u64, to: &mut [u8]) -> Option<bool> {
    let (len, to) = (to.len() as u64, sys::address(to.as_mut_ptr()));
    // SAFETY: the destination is the slice.
    locked(move |state, slot| unsafe { state.copy(slot, from, to, len) })
}

/// The calling thread's number in an [`Access`](crate::Access), once its accesses are trapped.
pub fn own_thread() -> Option<u64> {
    own_slot().map(|slot| slot.id())
}

pub(crate) fn is_paused() -> Option<bool> {
    IS_ON
        .load(Relaxed)
        .then(|| SLOT.get().is_some_and(Slot::is_paused))
}

/// Starts a pause, and says whether it needs an end.
#[inline]
pub(crate) fn pause() -> bool {
    let slot = own_slot().inspect(|slot| {
        slot.pauses.store(slot.pauses.load(Relaxed) + 1, Relaxed);
        slot.has_called.store(true, Relaxed);
    });
    slot.is_some()
}

#[inline]
pub(crate) fn resume() {
    let Some(slot) = own_slot() else {
        return;
    };
    let pauses = slot.pauses.load(Relaxed).saturating_sub(1);
    slot.pauses.store(pauses, Relaxed);
    if pauses == 0 && slot.kept.load(Relaxed) != 0 {
        locked(|state, slot| state.release(slot, Why::Pause));
    }
}
