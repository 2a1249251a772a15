//! Checking the simulators that are opened during a test, on threads other than its body's.
//!
//! Tests share a process, so the thread has to be traced to its test. A body's thread carries a tag
//! that the threads which it starts inherit. A thread with no running test's tag, such as one of a
//! global pool, may work for any: its findings go to all the tests that are running.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ironwave_core::surface::lock;
use ironwave_explore::{Journal, Request};
use ironwave_report::journal::Entry;

use crate::sim::{Config, Simulator, Watcher};

/// Tags lie just above the usual timer slack of 50 µs, so that no timer changes noticeably.
const FIRST_TAG: u64 = 50_001;
const TAGS: u64 = 10_000;

type Shared<T> = Arc<Mutex<T>>;

/// A run of a body.
struct Running {
    tag: u64,
    config: Config,
    request: Request,
    /// The simulators that its own threads have opened.
    simulators: Vec<Simulator>,
    /// The journal of each simulator that has reported to it, by that simulator's number.
    journals: Vec<(u64, Journal)>,
}

static RUNNING: Mutex<Vec<Shared<Running>>> = Mutex::new(Vec::new());

/// Collects what those simulators find during one run.
pub(super) struct OtherThreads(Shared<Running>);

impl OtherThreads {
    pub fn new(config: Config, request: Request) -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let running = Arc::new(Mutex::new(Running {
            tag: FIRST_TAG + RUNS.fetch_add(1, Relaxed) % TAGS,
            config,
            request,
            simulators: Vec::new(),
            journals: Vec::new(),
        }));
        lock(&RUNNING).push(running.clone());
        Self(running)
    }

    /// Wraps the `work` of the body's thread.
    pub fn around<T, F: FnOnce() -> T>(&self, work: F) -> impl FnOnce() -> T + use<T, F> {
        let running = self.0.clone();
        move || {
            set_tag(lock(&running).tag);
            let result = work();
            let simulators = std::mem::take(&mut lock(&running).simulators);
            simulators.iter().for_each(Simulator::conclude);
            result
        }
    }

    pub fn into_journals(self) -> impl Iterator<Item = Journal> {
        let running = self.0.clone();
        drop(self);
        let journals = std::mem::take(&mut lock(&running).journals);
        journals.into_iter().map(|(_, journal)| journal)
    }
}

impl Drop for OtherThreads {
    fn drop(&mut self) {
        lock(&RUNNING).retain(|it| !Arc::ptr_eq(it, &self.0));
    }
}

/// A simulator with checks, if the calling thread may be working for a running test. It has the
/// test's settings unless the caller has its `own`.
pub(crate) fn simulator(own: Option<&Config>) -> Option<Simulator> {
    static OPENED: AtomicU64 = AtomicU64::new(0);
    let (running, tag) = (lock(&RUNNING).clone(), tag());
    let owner = running.iter().find(|it| Some(lock(it).tag) == tag);
    let model = owner.or(running.first().filter(|_| !is_plain_test()))?;
    let config = lock(model).config.clone();
    let request = lock(model).request;
    let config = own.cloned().or(owner.map(|_| config)).unwrap_or_default();
    let simulator = Simulator::new(config.with_checks(true));
    if request.leaves_zeros {
        simulator.leave_zeros();
    }
    owner.inspect(|it| lock(it).simulators.push(simulator.clone()));
    let (number, tag) = (OPENED.fetch_add(1, Relaxed), owner.and(tag));
    simulator.watch(Watcher {
        sink: Box::new(move |entry| deliver(number, tag, &entry)),
        is_detailed: false,
        is_harness: false,
    });
    Some(simulator)
}

/// Gives an entry to the run with this tag. With no such run, a finding goes to all.
fn deliver(simulator: u64, tag: Option<u64>, entry: &Entry) {
    let running = lock(&RUNNING);
    let owner = running.iter().find(|it| Some(lock(it).tag) == tag);
    let receivers = match (owner, entry) {
        (Some(owner), _) => std::slice::from_ref(owner),
        (None, Entry::Found(_)) => &running[..],
        (None, _) => &[],
    };
    for receiver in receivers {
        let journals = &mut lock(receiver).journals;
        let known = journals.iter().position(|it| it.0 == simulator);
        let index = known.unwrap_or_else(|| {
            journals.push((simulator, Journal::default()));
            journals.len() - 1
        });
        journals[index].1.add(entry.clone());
    }
}

/// Whether this is the thread of some other `#[test]`. Those are named by their paths.
fn is_plain_test() -> bool {
    let is_path = |name: &str| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "_:".contains(c))
    };
    std::thread::current().name().is_some_and(is_path)
}

/// The tag is the thread's timer slack, the one number that a new thread inherits and nothing uses.
#[cfg(target_os = "linux")]
fn tag() -> Option<u64> {
    rustix::thread::current_timer_slack().ok()
}

#[cfg(target_os = "linux")]
fn set_tag(tag: u64) {
    // With no tag, the run's threads count as a pool's.
    let _ = rustix::thread::set_current_timer_slack(tag.try_into().ok());
}

#[cfg(not(target_os = "linux"))]
fn tag() -> Option<u64> {
    None
}

#[cfg(not(target_os = "linux"))]
fn set_tag(_: u64) {}
