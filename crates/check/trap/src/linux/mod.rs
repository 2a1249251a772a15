//! Trapping on x86-64 Linux: the watches of all watchers, and what `Watcher` calls.

mod death;
mod decode;
mod handler;
mod keys;
mod local;
mod log;
mod plan;
mod process;
mod protect;
mod signals;
mod state;
mod sys;
mod syscalls;
mod thread;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

pub(crate) use self::death::on_death;
use self::keys::Traps;
use self::local::with_local;
pub(crate) use self::process::is_system_code;
use self::state::{GLOBAL, GROUPS, SHARED};
use crate::setting::{Setting, setting};
use crate::{Access, Gap, Watch};

/// Among more watches than this, a plan is made for each so many new ones.
const BATCH: usize = 128;

static IS_ON: AtomicBool = AtomicBool::new(false);
/// Whether the watches have changed since the last plan.
static IS_STALE: AtomicBool = AtomicBool::new(false);
/// The watches of each watcher that has any, with their counts.
type Registry = BTreeMap<u64, BTreeMap<Watch, u64>>;
static REGISTRY: Mutex<Registry> = Mutex::new(BTreeMap::new());
/// How many watchers each group has, and how many there have been in all.
static MEMBERS: Mutex<([u64; GROUPS], u64)> = Mutex::new(([0; GROUPS], 0));

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The number of a new watcher. It gets a group to itself while there are enough.
pub(crate) fn enrol() -> u64 {
    start();
    let (members, total) = &mut *MEMBERS.lock().unwrap_or_else(PoisonError::into_inner);
    let emptiest = (0..GROUPS).min_by_key(|at| members[*at]).unwrap_or(0);
    members[emptiest] += 1;
    *total += 1;
    *total * GROUPS as u64 + emptiest as u64
}

fn start() {
    extern "C" fn leave_in_child() {
        IS_ON.store(false, Relaxed);
        keys::set(Traps::Nothing);
        state::seize().cut_groups(u64::MAX);
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let is_off = setting() == Ok(Some(Setting::Off));
        if is_off || process::is_supervised() || !process::claim() {
            return;
        }
        keys::take();
        let (code, copy_code) = (process::system_code(), process::copy_code());
        if let Some(mut state) = state::lock(sys::thread_id()) {
            state.system_code.assign(&code);
            state.copy_code = copy_code;
        }
        // The unwinder's first call binds symbols and fills tables.
        log::callers(0);
        // SAFETY: the function makes only system calls.
        unsafe { libc::pthread_atfork(None, None, Some(leave_in_child)) };
        IS_ON.store(true, Relaxed);
    });
}

pub(crate) fn change(watcher: u64, watch: Watch, adds: bool) {
    if !IS_ON.load(Relaxed) {
        return;
    }
    let mut registry = registry();
    let watches = registry.entry(watcher).or_default();
    let count = watches.entry(watch).or_default();
    *count = if adds {
        *count + 1
    } else {
        count.saturating_sub(1)
    };
    let is_news = *count == u64::from(adds) || (adds && GLOBAL.is_cut.load(Relaxed));
    if *count == 0 {
        watches.remove(&watch);
        // A flag may hand the bytes to another thread before this one's pause ends. With keys, the
        // flag's load is seen or its thread is known to have a gap.
        if watch.forbidden && !keys::are_used() {
            release(&(watch.start..watch.end));
        }
    }
    // Planning takes time by the number of watches, so among many the new ones wait for company.
    let may_wait = adds && watches.len() > BATCH && !watches.len().is_multiple_of(BATCH);
    if watches.is_empty() {
        registry.remove(&watcher);
    }
    drop(registry);
    if is_news && !may_wait {
        note_change(watcher);
    }
}

pub(crate) fn release(bytes: &Range<u64>) {
    if IS_ON.load(Relaxed)
        && let Some(mut state) = state::lock(sys::thread_id())
    {
        state.cut(bytes);
    }
}

pub(crate) fn gaps(watcher: u64) -> Vec<Gap> {
    let has = |groups: &AtomicU64| groups.load(Relaxed) & state::group(watcher) != 0;
    let all = [
        (Gap::Everything, !IS_ON.load(Relaxed)),
        (Gap::SharedPages, has(&GLOBAL.denied)),
        (Gap::Budget, has(&GLOBAL.overspent)),
    ];
    all.into_iter().filter(|it| it.1).map(|it| it.0).collect()
}

pub(crate) fn forget(watcher: u64) {
    for groups in [&GLOBAL.denied, &GLOBAL.overspent] {
        groups.fetch_and(!state::group(watcher), Relaxed);
    }
    death::forget(watcher);
    if IS_ON.load(Relaxed) && registry().remove(&watcher).is_some() {
        note_change(watcher);
    }
    take(watcher);
    let (members, _) = &mut *MEMBERS.lock().unwrap_or_else(PoisonError::into_inner);
    members[watcher as usize % GROUPS] -= 1;
}

fn note_change(watcher: u64) {
    IS_STALE.store(true, Relaxed);
    // A thread that is ending cannot plan, and no page may stay protected after its watch.
    if with_local(|_| ()).is_none()
        && let Some(mut state) = state::lock(sys::thread_id())
    {
        state.cut_groups(SHARED | state::group(watcher));
    }
}

pub(crate) fn attend(watcher: u64) {
    with_local(|local| {
        if let Some(slot) = local.slot.filter(|it| it.watcher.load(Relaxed) != watcher) {
            slot.start_afresh(watcher);
        }
    });
}

#[inline]
pub(crate) fn take(watcher: u64) -> Vec<Access> {
    match GLOBAL.logged.load(Acquire) & state::group(watcher) {
        0 => Vec::new(),
        _ => drain(watcher),
    }
}

#[cold]
fn drain(watcher: u64) -> Vec<Access> {
    let _paused = crate::pause();
    let mut taken = Vec::with_capacity(16);
    while let Some(mut state) = state::lock(sys::thread_id()) {
        let len = state.log.len();
        if len > taken.capacity() {
            drop(state);
            taken.reserve(2 * len);
            continue;
        }
        let mut others = 0;
        state.log.retain(|entry| {
            match entry.watcher == watcher {
                true => taken.push(entry.access.clone()),
                false => others |= state::group(entry.watcher),
            }
            entry.watcher != watcher
        });
        GLOBAL.logged.store(others, Relaxed);
        break;
    }
    taken
}

/// Starts a pause, and returns what its end restores.
#[inline]
pub(crate) fn pause(watcher: Option<u64>) -> Option<u64> {
    if !IS_ON.load(Relaxed) {
        return None;
    }
    let groups = SHARED | watcher.map_or(0, state::group);
    let before = with_local(|local| local.pause(groups));
    if before.is_none() {
        // The thread is ending. What it does from here on is not the program's.
        keys::set(Traps::Nothing);
        if let Some(mut state) = state::lock(sys::thread_id()).filter(|_| !keys::are_used()) {
            state.cut_groups(groups);
        }
    }
    before
}

/// Unprotects the pages of `watcher` for the rest of the thread's pause.
pub(crate) fn open(watcher: u64) {
    with_local(|local| {
        if let Some(slot) = local.slot.filter(|_| !keys::are_used()) {
            slot.keep(state::group(watcher));
            local.refresh();
        }
    });
}

pub(crate) fn resume(before: u64) {
    with_local(|local| local.resume(before));
}
