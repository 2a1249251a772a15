//! The state of one command, readable with no lock.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use ironwave_core::{Error, Result, Status, Timestamps, backend};
use parking_lot::Mutex;

/// Stands for a time that has not come.
const NOT_YET: u64 = u64::MAX;

/// Only the thread that holds the machine changes it.
pub(crate) struct Fence {
    submitted: u64,
    profiling: bool,
    started: AtomicU64,
    ended: AtomicU64,
    /// Set before `ended`.
    error: OnceLock<Box<Error>>,
    /// Its lock orders a change with the look that core takes after leaving a waker.
    waker: Mutex<Option<Waker>>,
}

impl Fence {
    pub fn new(now: u64, profiling: bool) -> Self {
        Self {
            submitted: now,
            profiling,
            started: NOT_YET.into(),
            ended: NOT_YET.into(),
            error: OnceLock::new(),
            waker: Mutex::new(None),
        }
    }

    pub(super) fn start(&self, now: u64) {
        self.started.store(now, Release);
        self.waker.lock().iter().for_each(Waker::wake_by_ref);
    }

    pub(super) fn finish(&self, now: u64, result: Result<()>) {
        if let Err(error) = result {
            self.error.get_or_init(|| Box::new(error));
        }
        self.ended.store(now, Release);
        self.waker.lock().take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn has_started(&self) -> bool {
        self.started.load(Acquire) != NOT_YET
    }

    pub(super) fn result(&self) -> Option<Result<(), &Error>> {
        let has_ended = self.ended.load(Acquire) != NOT_YET;
        has_ended.then(|| self.error.get().map_or(Ok(()), |error| Err(&**error)))
    }
}

impl backend::Fence for Fence {
    fn status(&self) -> Status {
        match self.result() {
            Some(Ok(())) => Status::Complete,
            Some(Err(error)) => Status::Failed(error.clone()),
            None if self.has_started() => Status::Running,
            None => Status::Submitted,
        }
    }

    fn wake_on_progress(&self, waker: &Waker) -> bool {
        self.waker.lock().get_or_insert_with(|| waker.clone());
        true
    }

    fn timestamps(&self) -> Option<Timestamps> {
        let is_known = self.profiling && self.result()?.is_ok();
        let [started, ended] = [&self.started, &self.ended].map(|time| time.load(Acquire));
        is_known.then(|| Timestamps::new(self.submitted, started, ended))
    }
}
