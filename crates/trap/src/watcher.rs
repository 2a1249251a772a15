//! The safe face of the crate.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Access, platform};

/// Bytes to watch. Stores to them are logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    /// Whether loads are logged too.
    pub loads: bool,
    /// Whether every logged access is a bug, so that a system call may fail on these bytes.
    pub forbidden: bool,
    /// Whether their pages are readable and writable, and hold nothing but one buffer.
    pub private: bool,
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
}

/// A set of watched bytes, and the log of accesses to them.
///
/// Changes take effect when the thread's outermost [`Pause`] ends. The log is a sample: it holds
/// only accesses that were made, but tracing stops where it would be slow or unsafe.
#[derive(Debug)]
pub struct Watcher(u64);

impl Watcher {
    /// A watcher of nothing.
    pub fn new() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        platform::start();
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }

    /// Starts a watch. Equal ones are counted.
    pub fn add(&self, watch: Watch) {
        let _paused = self.pause();
        platform::change(self.0, watch, true);
    }

    /// Ends a watch that was added.
    pub fn remove(&self, watch: Watch) {
        let _paused = self.pause();
        platform::change(self.0, watch, false);
    }

    /// Says that the calling thread runs the watched program, and so is to be armed.
    pub fn attend(&self) {
        let _paused = self.pause();
        platform::attend(self.0);
    }

    /// Says that the calling thread has gone back to the runtime's own work.
    pub fn leave(&self) {
        let _paused = self.pause();
        platform::attend(0);
    }

    /// Unprotects `bytes` at once, before they are unmapped. Their watches must have been removed.
    pub fn release(&self, bytes: &Range<u64>) {
        let _paused = self.pause();
        platform::release(bytes);
    }

    /// Has `last_words` called if a thread that attends this watcher aborts, or calls `_exit`.
    pub fn on_death(&self, last_words: impl Fn() + Send + Sync + 'static) {
        platform::on_death(self.0, Arc::new(last_words));
    }

    /// Takes the accesses since the last call, oldest first.
    #[inline]
    pub fn take(&self) -> Vec<Access> {
        platform::take(self.0)
    }

    /// Lets the calling thread use the watched bytes unseen.
    pub fn pause(&self) -> Pause {
        Pause(platform::pause(Some(self.0)), PhantomData)
    }
}

impl Default for Watcher {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _paused = self.pause();
        platform::forget(self.0);
        self.take();
    }
}

/// While this lives, its thread runs at full speed on pages that it shares with watched bytes.
#[derive(Debug)]
#[must_use]
pub struct Pause(Option<u64>, PhantomData<*const ()>);

/// Pauses the calling thread for a call into the runtime. With no watcher it costs one load.
#[inline]
pub fn pause() -> Pause {
    Pause(platform::pause(None), PhantomData)
}

impl Drop for Pause {
    #[inline]
    fn drop(&mut self) {
        if let Some(before) = self.0 {
            platform::resume(before);
        }
    }
}
