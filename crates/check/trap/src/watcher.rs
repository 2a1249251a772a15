//! The safe face of the crate.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::peek::peek;
use crate::{Access, Gap, platform};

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
pub struct Watcher {
    id: u64,
    has_watched: AtomicBool,
}

impl Watcher {
    /// A watcher of nothing.
    pub fn new() -> Self {
        Self {
            id: platform::enrol(),
            has_watched: AtomicBool::new(false),
        }
    }

    /// Starts a watch. Equal ones are counted.
    pub fn add(&self, watch: Watch) {
        let _paused = self.pause();
        self.has_watched.store(true, Relaxed);
        platform::change(self.id, watch, true);
    }

    /// Ends a watch that was added.
    pub fn remove(&self, watch: Watch) {
        let _paused = self.pause();
        platform::change(self.id, watch, false);
    }

    /// Says that the calling thread runs the watched program, and so is to be armed.
    pub fn attend(&self) {
        let _paused = self.pause();
        platform::attend(self.id);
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
        platform::on_death(self.id, Arc::new(last_words));
    }

    /// Takes the accesses since the last call, oldest first.
    #[inline]
    pub fn take(&self) -> Vec<Access> {
        platform::take(self.id)
    }

    /// Why accesses to the bytes that it has watched so far may have gone unseen.
    pub fn gaps(&self) -> Vec<Gap> {
        match self.has_watched.load(Relaxed) {
            true => platform::gaps(self.id),
            false => Vec::new(),
        }
    }

    /// Lets the calling thread load and store the watched bytes unseen.
    pub fn pause(&self) -> Pause {
        Pause(platform::pause(Some(self.id)), PhantomData)
    }

    /// A pause in which system calls can use them too. Without protection keys it hides the
    /// accesses of all threads.
    pub fn open(&self) -> Pause {
        let paused = self.pause();
        platform::open(self.id);
        paused
    }

    /// A copy of `bytes` of this process, watched or not, unless they cannot be read.
    pub fn peek(&self, bytes: &Range<u64>) -> Option<Vec<u8>> {
        peek(bytes).or_else(|| {
            let _opened = self.open();
            peek(bytes)
        })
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
        platform::forget(self.id);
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
