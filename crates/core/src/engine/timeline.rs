//! The progress of one in-order sequence of commands, and those who wait on it.
//!
//! A command is a number on its queue's timeline, so an event costs no allocation. A user event
//! is a timeline of one.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;

use super::disposal::Doomed;
use super::{Engine, Pass, Stream};
use crate::agent::Record;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use crate::sync::{Mutex, lock};
use crate::workers::Job;
use crate::{Error, Result};

/// The `last` of a failure that no wait has reported yet.
const OPEN: u64 = u64::MAX;

/// The counters hold `retired <= submitted <= enqueued`, and only grow.
pub(crate) struct Timeline {
    pub(crate) engine: Arc<Engine>,
    /// The queue's id, or 0 for a user event.
    pub(crate) id: u64,
    /// Alive while any command is unfinished.
    pub(crate) stream: Weak<Stream>,
    /// What agents know a user event by.
    pub(crate) user_record: OnceLock<Weak<Record>>,
    pub(super) enqueued: AtomicU64,
    pub(super) submitted: AtomicU64,
    retired: AtomicU64,
    /// The latest command whose end someone needs to learn of.
    wanted: AtomicU64,
    ever_failed: AtomicBool,
    poisoned: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Disjoint and ascending. Only the last can be open.
    failures: Vec<Failure>,
    /// Keyed by command, then by order of arrival.
    waiters: BTreeMap<(u64, u64), Waiter>,
    next_ticket: u64,
}

/// A failed command and those queued behind it until a wait reported the error.
struct Failure {
    first: u64,
    last: u64,
    error: Error,
}

/// What happens when a command retires.
pub(crate) enum Waiter {
    Task(Waker),
    Callback(Job),
    Hold(Arc<Doomed>),
}

impl State {
    fn failure(&mut self, sequence: u64) -> Option<&mut Failure> {
        let index = self.failures.partition_point(|f| f.last < sequence);
        self.failures.get_mut(index).filter(|f| f.first <= sequence)
    }
}

impl Timeline {
    pub(crate) fn new(engine: Arc<Engine>, id: u64, stream: Weak<Stream>) -> Arc<Self> {
        Arc::new(Self {
            engine,
            id,
            stream,
            user_record: OnceLock::new(),
            enqueued: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            wanted: AtomicU64::new(0),
            ever_failed: AtomicBool::new(false),
            poisoned: AtomicBool::new(false),
            state: Mutex::default(),
        })
    }

    pub(crate) fn enqueued(&self) -> u64 {
        self.enqueued.load(SeqCst)
    }

    pub(crate) fn submitted(&self) -> u64 {
        self.submitted.load(SeqCst)
    }

    pub(super) fn retired(&self) -> u64 {
        self.retired.load(SeqCst)
    }

    pub(super) fn wanted(&self) -> u64 {
        self.wanted.load(SeqCst)
    }

    /// Counts a command that goes straight to the device.
    pub(super) fn note_submitted(&self, sequence: u64) {
        self.enqueued.store(sequence, SeqCst);
        self.submitted.store(sequence, SeqCst);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.retired() == self.enqueued()
    }

    pub(super) fn is_in_flight(&self) -> bool {
        self.retired() < self.submitted()
    }

    /// Asks turns to find out when `sequence` ends. Returns whether that is news.
    pub(crate) fn want(&self, sequence: u64) -> bool {
        self.wanted.fetch_max(sequence, SeqCst) < sequence
    }

    /// Whether a failure is waiting to be reported, so that new commands fail too.
    pub(super) fn is_poisoned(&self) -> bool {
        self.poisoned.load(SeqCst)
    }

    /// The error of `sequence`, if it has failed or is bound to.
    pub(super) fn failure(&self, sequence: u64) -> Option<Error> {
        if !self.ever_failed.load(SeqCst) {
            return None;
        }
        lock(&self.state).failure(sequence).map(|f| f.error.clone())
    }

    /// The error of each failure so far, without the first `skip`.
    pub(crate) fn failures_from(&self, skip: usize) -> Vec<Error> {
        let state = lock(&self.state);
        let failures = state.failures.iter().skip(skip);
        failures.map(|failure| failure.error.clone()).collect()
    }

    /// Fails `sequence`, the unretired commands before it, and those behind it up to `last`.
    /// Returns `false` if it had failed already.
    pub(crate) fn fail(&self, sequence: u64, error: Error, last: Option<u64>) -> bool {
        let mut state = lock(&self.state);
        if state.failure(sequence).is_some() {
            return false;
        }
        let settled = state.failures.last().map_or(0, |f| f.last);
        state.failures.push(Failure {
            first: self.retired().max(settled) + 1,
            last: last.unwrap_or(OPEN),
            error,
        });
        self.ever_failed.store(true, SeqCst);
        self.poisoned.store(last.is_none(), SeqCst);
        true
    }

    /// Marks every command up to `sequence` as finished.
    pub(super) fn retire(&self, sequence: u64, pass: &mut Pass) {
        let mut state = lock(&self.state);
        self.engine.sleepers.retirements.fetch_add(1, SeqCst);
        self.retired.store(sequence, SeqCst);
        if !state.failures.is_empty() {
            self.engine.failed_retirements.fetch_add(1, SeqCst);
        }
        while let Some(first) = state.waiters.first_entry()
            && first.key().0 <= sequence
        {
            pass.waiters.push(first.remove());
        }
        pass.turn.changed = true;
    }
}

/// One command of a timeline.
#[derive(Clone)]
pub(crate) struct Point {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) sequence: u64,
}

impl Point {
    pub(crate) fn is_on(&self, timeline: &Timeline) -> bool {
        std::ptr::eq(&*self.timeline, timeline)
    }

    pub(crate) fn is_submitted(&self) -> bool {
        self.timeline.submitted() >= self.sequence
    }

    /// Whether it has failed, or is bound to.
    pub(crate) fn is_doomed(&self) -> bool {
        self.timeline.failure(self.sequence).is_some()
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.timeline.retired() >= self.sequence
    }

    /// Whether it has finished, and has no unreported failure to pass on.
    pub(super) fn is_settled(&self) -> bool {
        let is_open = || {
            let mut state = lock(&self.timeline.state);
            state.failure(self.sequence).is_some_and(|f| f.last == OPEN)
        };
        self.is_retired() && !(self.timeline.is_poisoned() && is_open())
    }

    /// How it ended, once it has.
    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        let failure = || self.timeline.failure(self.sequence);
        self.is_retired().then(|| failure().map_or(Ok(()), Err))
    }

    /// Like [`Point::outcome`], and lets commands that are enqueued from now on run.
    pub(crate) fn report(&self) -> Option<Result<()>> {
        let outcome = self.outcome()?;
        if outcome.is_err()
            && let Some(failure) = lock(&self.timeline.state).failure(self.sequence)
            && failure.last == OPEN
        {
            failure.last = self.timeline.enqueued().max(self.sequence);
            self.timeline.poisoned.store(false, SeqCst);
        }
        Some(outcome)
    }

    /// Adds a waiter and returns its ticket, or hands it back if the command has finished.
    pub(crate) fn register(&self, waiter: Waiter) -> Result<u64, Waiter> {
        let mut state = lock(&self.timeline.state);
        if self.is_retired() {
            return Err(waiter);
        }
        state.next_ticket += 1;
        let ticket = state.next_ticket;
        state.waiters.insert((self.sequence, ticket), waiter);
        self.timeline.want(self.sequence);
        Ok(ticket)
    }

    /// Takes a waiter back, to be dropped with no lock held.
    pub(crate) fn unregister(&self, ticket: u64) -> Option<Waiter> {
        let mut state = lock(&self.timeline.state);
        state.waiters.remove(&(self.sequence, ticket))
    }
}
