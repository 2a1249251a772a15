//! Signals, and what waits for them. A handle is the address of an `amd_signal_t`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use ironwave::Event;

use super::copies::HeldCopy;
use crate::memory::{Slot, Slots};
use crate::pointers::Data;
use crate::process::Hsa;
use crate::status::{Result, Status, require};

/// The words of an `amd_signal_t` after its kind.
const VALUE: usize = 1;
const START: usize = 4;
const END: usize = 5;

#[derive(Default)]
pub(crate) struct Signals {
    all: BTreeMap<u64, Signal>,
    /// Those that have watchers.
    watched: BTreeSet<u64>,
    /// How many of the watchers are handlers.
    pub(super) handlers: usize,
    /// The watchers whose tests have passed, with the value that did.
    pub(super) due: VecDeque<(Watcher, i64)>,
    pub(super) changes: u64,
    pub groups: BTreeMap<u64, Vec<u64>>,
    last_group: u64,
}

pub(crate) struct Signal {
    slot: Slot,
    /// The queue whose doorbell it is.
    pub rings: Option<u64>,
    /// The packets and copies that have yet to lower it.
    pub(super) owed: usize,
    /// The threads that sleep until it changes.
    pub(super) sleepers: usize,
    /// The commands that have lowered it, and that the host has not learnt of.
    pub(super) writers: Vec<Event>,
    watchers: Vec<(Test, Watcher)>,
}

pub(super) enum Watcher {
    Handler(Handler),
    Copy(Box<HeldCopy>),
}

/// A function to call when a test passes. It says whether it wants to be called again.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    pub test: Test,
    pub function: extern "C" fn(i64, Data) -> bool,
    pub data: Data,
}

/// A condition on some bits of a signal.
#[derive(Clone, Copy)]
pub(crate) struct Test {
    pub(super) signal: u64,
    condition: u32,
    value: i64,
    pub(super) mask: i64,
}

impl Test {
    /// `condition` is an `hsa_signal_condition_t`.
    pub fn new(signal: u64, condition: u32, value: i64) -> Result<Self> {
        require(condition <= 3)?;
        Ok(Self {
            condition,
            value,
            ..Self::is_zero(signal)
        })
    }

    pub(super) fn is_zero(signal: u64) -> Self {
        Self {
            signal,
            condition: 0,
            value: 0,
            mask: !0,
        }
    }

    pub fn always(signal: u64) -> Self {
        Self {
            mask: 0,
            ..Self::is_zero(signal)
        }
    }

    pub(super) fn passes(&self, value: i64) -> bool {
        match (self.condition, value & self.mask) {
            (0, value) => value == self.value,
            (1, value) => value != self.value,
            (2, value) => value < self.value,
            (_, value) => value >= self.value,
        }
    }
}

impl Signal {
    pub fn word(&self) -> &'static AtomicU64 {
        &self.slot[VALUE]
    }

    pub(super) fn value(&self) -> i64 {
        self.word().load(SeqCst) as i64
    }

    /// When the last packet that lowered it started and ended.
    pub fn times(&self) -> [u64; 2] {
        [START, END].map(|at| self.slot[at].load(SeqCst))
    }

    /// Tells the checks that the host has seen what commands have done to it.
    pub(super) fn acquire(&mut self) {
        self.writers
            .drain(..)
            .for_each(|event| drop(event.status()));
    }
}

impl Signals {
    pub fn create(&mut self, hsa: &Hsa, value: u64, rings: Option<u64>) -> Result<u64> {
        let kind: i64 = if rings.is_some() { -1 } else { 1 };
        let slot = hsa
            .memory()
            .slots
            .take(&hsa.context, &[kind as u64, value])?;
        let (writers, watchers) = Default::default();
        self.all.insert(
            Slots::handle(slot),
            Signal {
                slot,
                rings,
                owed: 0,
                sleepers: 0,
                writers,
                watchers,
            },
        );
        Ok(Slots::handle(slot))
    }

    pub fn destroy(&mut self, hsa: &Hsa, handle: u64) {
        if let Some(signal) = self.all.remove(&handle) {
            self.watched.remove(&handle);
            for (_, watcher) in signal.watchers {
                match watcher {
                    Watcher::Handler(_) => self.handlers -= 1,
                    copy => self.due.push_back((copy, 0)),
                }
            }
            hsa.memory().slots.give_back(signal.slot);
        }
    }

    pub fn create_group(&mut self, handles: &[u64]) -> Result<u64> {
        handles.iter().try_for_each(|it| self.get(*it).map(drop))?;
        self.last_group += 1;
        self.groups.insert(self.last_group, handles.to_vec());
        Ok(self.last_group)
    }

    pub fn get(&mut self, handle: u64) -> Result<&mut Signal> {
        self.all.get_mut(&handle).ok_or(Status::INVALID_SIGNAL)
    }

    /// If `test` passes, adds the commands that have made it so to `after`. Nothing waits for a
    /// signal that is gone.
    pub(super) fn follow(&self, test: &Test, after: &mut Vec<Event>) -> bool {
        self.all.get(&test.signal).is_none_or(|signal| {
            let passes = test.passes(signal.value());
            after.extend(signal.writers.iter().filter(|_| passes).cloned());
            passes
        })
    }

    pub(super) fn watch(&mut self, test: Test, watcher: Watcher) -> Result {
        let is_handler = matches!(watcher, Watcher::Handler(_));
        self.get(test.signal)?.watchers.push((test, watcher));
        self.handlers += usize::from(is_handler);
        self.watched.insert(test.signal);
        self.release_watchers(test.signal);
        Ok(())
    }

    fn release_watchers(&mut self, handle: u64) {
        let Some(signal) = self
            .all
            .get_mut(&handle)
            .filter(|it| !it.watchers.is_empty())
        else {
            return;
        };
        let value = signal.value();
        for (_, watcher) in signal
            .watchers
            .extract_if(.., |(test, _)| test.passes(value))
        {
            self.handlers -= usize::from(matches!(watcher, Watcher::Handler(_)));
            self.due.push_back((watcher, value));
        }
        if signal.watchers.is_empty() {
            self.watched.remove(&handle);
        }
    }

    pub(super) fn has_watchers(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Looks at each watched signal, since a kernel or a plain store changes one with no word.
    pub(super) fn poll(&mut self) {
        Vec::from_iter(self.watched.iter().copied())
            .into_iter()
            .for_each(|it| self.release_watchers(it));
    }

    pub(super) fn forget_watchers(&mut self) {
        self.all.values_mut().for_each(|it| it.watchers.clear());
        (self.watched, self.due, self.handlers) = Default::default();
    }

    pub(super) fn on_change(&mut self, hsa: &Hsa, handle: u64) {
        self.changes += 1;
        self.release_watchers(handle);
        if self.all.get(&handle).is_some_and(|it| it.sleepers > 0) {
            hsa.signalled.notify_all();
        }
    }

    /// Notes that a packet will lower a signal, unless it names none. Its waiters then have work.
    pub(super) fn promise(&mut self, hsa: &Hsa, handle: u64) -> Result {
        if handle != 0 {
            self.get(handle)?.owed += 1;
            self.on_change(hsa, handle);
        }
        Ok(())
    }

    /// Takes a promise back.
    pub(super) fn withdraw(&mut self, handle: u64) {
        self.all
            .entry(handle)
            .and_modify(|it| it.owed = it.owed.saturating_sub(1));
    }

    /// Keeps a promise, for a command that ran between two times.
    pub(super) fn lower(
        &mut self,
        hsa: &Hsa,
        handle: u64,
        event: Option<Event>,
        [start, end]: [u64; 2],
    ) {
        self.withdraw(handle);
        let Some(signal) = self.all.get_mut(&handle) else {
            return;
        };
        signal
            .writers
            .extend(event.filter(|it| it.outcome() == Some(Ok(())) && !it.is_forgettable()));
        signal.slot[START].store(start, SeqCst);
        signal.slot[END].store(end, SeqCst);
        signal.word().fetch_sub(1, SeqCst);
        self.on_change(hsa, handle);
    }
}
