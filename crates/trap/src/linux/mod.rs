//! Trapping on x86-64 Linux: the watches of all watchers, and pausing and arming threads.

mod death;
mod decode;
mod handler;
mod keys;
mod log;
mod plan;
mod process;
mod signals;
mod state;
mod sys;
mod syscalls;
mod thread;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};

pub(crate) use self::death::on_death;
use self::keys::Traps;
use self::plan::Span;
pub(crate) use self::process::is_system_code;
use self::signals::Survey;
use self::state::{GLOBAL, GROUPS, SHARED};
use self::thread::Slot;
use crate::setting::{Setting, setting};
use crate::{Access, Gap, Watch};

/// The separate ranges of one watcher that are trapped, and those that are looked at to find them.
const MAX_JOINED: usize = 256;
const MAX_LISTED: usize = 1024;
const BATCH: usize = 128;

static IS_ON: AtomicBool = AtomicBool::new(false);
/// Whether the watches have changed since the last plan.
static IS_STALE: AtomicBool = AtomicBool::new(false);
/// The watches of each watcher that has any, with their counts.
type Registry = BTreeMap<u64, BTreeMap<Watch, u64>>;
static REGISTRY: Mutex<Registry> = Mutex::new(BTreeMap::new());
/// How many watchers each group has, and how many there have been in all.
static MEMBERS: Mutex<([u64; GROUPS], u64)> = Mutex::new(([0; GROUPS], 0));

/// A thread that has paused.
struct Local {
    id: u64,
    slot: Option<&'static Slot>,
    /// The alternate stack that was made for it, or 0.
    stack: Cell<u64>,
    /// The groups of pages that its pauses cover. It is 0 outside them.
    paused: Cell<u64>,
    survey: Cell<Survey>,
}

thread_local! {
    static LOCAL: Local = Local::new();
}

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

/// Runs `work` unless trapping is off, or the thread is ending.
#[inline]
fn with_local<T>(work: impl FnOnce(&Local) -> T) -> Option<T> {
    IS_ON.load(Relaxed).then(|| LOCAL.try_with(work).ok())?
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

    fn pause(&self, groups: u64) -> u64 {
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

    fn refresh(&self) {
        if let Some(mut state) = state::lock(self.id) {
            state.refresh();
        }
    }

    fn may_knock(&self, slot: &Slot) -> bool {
        slot.is_armed.load(Relaxed) || !signals::are_blocked()
    }

    fn resume(&self, before: u64) {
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
            self.plan(&registry);
        }
        traps
    }

    fn look_at_handlers(&self) {
        if let Some(mut state) = state::lock(self.id) {
            self.survey.set(signals::install(&mut state));
        }
    }

    /// Whether private pages, and others, may be shared.
    fn may_share(&self) -> [bool; 2] {
        static FRAMES_IGNORE_KEYS: OnceLock<bool> = OnceLock::new();
        let survey = self.survey.get();
        let has_keys = keys::are_used();
        let is_armed = thread::is_any_armed();
        let private = is_armed && !survey.blocks_ours && (has_keys || process::is_alone());
        let takes_frames = has_keys && *FRAMES_IGNORE_KEYS.get_or_init(process::frames_ignore_keys);
        [private, private && (takes_frames || !survey.uses_stack)]
    }

    fn plan(&self, registry: &Registry) {
        let mut watches = Vec::new();
        for (watcher, listed) in registry {
            // Forbidden bytes come first.
            let mut joined = plan::join(listed.keys().copied().take(MAX_LISTED));
            joined.sort_by_key(|watch| !watch.forbidden);
            if listed.len() > MAX_LISTED || joined.len() > MAX_JOINED {
                GLOBAL.overspent.fetch_or(state::group(*watcher), Relaxed);
            }
            watches.extend(joined.into_iter().take(MAX_JOINED).map(|it| (*watcher, it)));
        }
        watches.truncate(state::MAX_WATCHES);
        let [private, other] = match watches.is_empty() {
            true => [false; 2],
            false => self.may_share(),
        };
        // With no thread to arm, nobody is there to be seen.
        let is_attended = self.survey.get().blocks_ours || thread::is_any_armed();
        let mut spans = plan::spans(&watches, |watcher, is_private| {
            let may_share = if is_private { private } else { other };
            if is_attended && !may_share {
                GLOBAL.denied.fetch_or(state::group(watcher), Relaxed);
            }
            may_share
        });
        for reserved in thread::slots().flat_map(Slot::reserved) {
            let parts = spans.iter().flat_map(|span| span.around(&reserved));
            spans = parts.flatten().collect();
        }

        let mut old = Vec::with_capacity(state::MAX_SPANS);
        if let Some(state) = state::lock(self.id) {
            old.extend(state.spans.iter().filter(|span| !span.private));
        }
        let mut memory = None;
        if !old.is_empty() || spans.iter().any(|span| !span.private) {
            let mut plain = process::plain_memory();
            if !keys::are_used() {
                plain.extend(old.iter().map(|span: &Span| span.start..span.end));
            }
            let plain = plan::united(plain);
            let parts = |span: &Span| match span.private {
                true => vec![*span],
                false => plain.iter().filter_map(|it| span.within(it)).collect(),
            };
            spans = spans.iter().flat_map(parts).collect();
            memory = Some(plain);
        }
        spans.truncate(state::MAX_SPANS);
        if let Some(mut state) = state::lock(self.id) {
            state.watches.assign(&watches);
            state.replace(&spans, memory.as_deref());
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
