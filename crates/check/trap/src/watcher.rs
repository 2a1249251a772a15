//! The safe face of the crate.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::platform::{self, Id};
use crate::{Access, Gap};

/// Which accesses to a watch's bytes are logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Scope {
    /// Stores.
    Stores,
    /// Loads and stores.
    All,
    /// Loads and stores, while [`Watcher::set_standing`] has such watches on.
    Standing,
}

/// Bytes to watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Watch {
    /// Which accesses are logged.
    pub scope: Scope,
    /// Whether their pages are readable and writable, and hold nothing but one buffer.
    pub private: bool,
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
}

/// A set of watched bytes, and the log of all threads' accesses to them.
///
/// The log holds only accesses that were made. It may hold some to nearby bytes too.
pub struct Watcher {
    /// `None` where nothing can be trapped.
    id: Option<Id>,
    /// Why it has none.
    obstacle: Option<Gap>,
    /// The process in which its watches were started.
    owner: AtomicU64,
    /// Each with how often it was added.
    watches: Mutex<HashMap<Watch, u64>>,
    has_watched: AtomicBool,
    has_overspent: AtomicBool,
    on_gap: OnceLock<Box<dyn Fn(Gap) + Send + Sync>>,
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Watcher").field("id", &self.id)).finish_non_exhaustive()
    }
}

impl Watcher {
    /// A watcher of nothing.
    pub fn new() -> Self {
        let id = platform::enrol();
        Self {
            id: id.ok(),
            obstacle: id.err(),
            owner: id.map_or(0, platform::owner).into(),
            watches: Mutex::default(),
            has_watched: AtomicBool::new(false),
            has_overspent: AtomicBool::new(false),
            on_gap: OnceLock::new(),
        }
    }

    /// The watches. A forked child has none of its parent's, so they are started again there.
    fn watches(&self) -> MutexGuard<'_, HashMap<Watch, u64>> {
        let watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = self.id
            && self.owner.swap(platform::owner(id), Relaxed) != platform::owner(id)
        {
            watches.keys().for_each(|it| _ = platform::add(id, *it));
        }
        watches
    }

    /// Starts a watch. Equal ones are counted.
    pub fn add(&self, watch: Watch) {
        let _paused = pause();
        self.has_watched.store(true, Relaxed);
        let mut watches = self.watches();
        let count = watches.entry(watch).or_default();
        *count += 1;
        if *count == 1
            && let Some(gap) = (self.id).map_or(self.obstacle, |id| platform::add(id, watch))
            && let Some(listener) = self.on_gap.get()
        {
            listener(gap);
        }
    }

    /// Has `listener` called for each watch that starts with a gap, so that no sudden end hides it.
    pub fn on_gap(&self, listener: impl Fn(Gap) + Send + Sync + 'static) {
        self.on_gap.get_or_init(|| Box::new(listener));
    }

    /// Ends a watch that was added.
    pub fn remove(&self, watch: Watch) {
        let _paused = pause();
        if let Entry::Occupied(mut count) = self.watches().entry(watch) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
                self.id.inspect(|id| platform::remove(*id, watch));
            }
        }
    }

    /// Turns all standing watches on or off. That takes no time by their number or their size.
    pub fn set_standing(&self, is_on: bool) {
        let (_paused, _watches) = (pause(), self.watches());
        self.id.inspect(|id| platform::set_standing(*id, is_on));
    }

    /// Says that a device may write the watched bytes for as long as the result lives. That must
    /// not be taken for the host's doing.
    #[inline]
    pub fn running(&self) -> Running<'_> {
        self.id.inspect(|id| platform::set_running(*id, true));
        Running(self)
    }

    /// Has `last_words` called if the program aborts, or calls `_exit`.
    pub fn on_death(&self, last_words: impl Fn() + Send + Sync + 'static) {
        if let Some(id) = self.id {
            platform::on_death(id, Arc::new(last_words));
        }
    }

    /// Takes the accesses since the last call, oldest first.
    #[inline]
    pub fn take(&self) -> Vec<Access> {
        self.id.map_or_else(Vec::new, platform::take)
    }

    /// Notes that a limit has hidden accesses that matter.
    pub fn note_overspending(&self) {
        self.has_overspent.store(true, Relaxed);
    }

    /// Why accesses to the bytes that it has watched so far may have gone unseen.
    pub fn gaps(&self) -> Vec<Gap> {
        let _paused = pause();
        let own = self.has_overspent.load(Relaxed).then_some(Gap::Budget);
        match self.id {
            _ if !self.has_watched.load(Relaxed) => Vec::new(),
            Some(id) => Vec::from_iter(platform::gap(id).or(own)),
            None => Vec::from_iter(self.obstacle),
        }
    }

    /// A copy of `bytes` of this process, watched or not, unless they cannot be read.
    pub fn peek(&self, bytes: &Range<u64>) -> Option<Vec<u8>> {
        let _paused = pause();
        let mut copy = vec![0; usize::try_from(bytes.end - bytes.start).ok()?];
        let trapped = self.id.and_then(|_| platform::peek(bytes.start, &mut copy));
        let is_read = trapped.unwrap_or_else(|| read(bytes.start, &mut copy));
        is_read.then_some(copy)
    }
}

/// Reads memory that the program may have given back. Only Linux has a way to try.
#[cfg(target_os = "linux")]
pub(crate) fn read(from: u64, to: &mut [u8]) -> bool {
    let iov_len = to.len();
    let starts = [to.as_mut_ptr().cast(), from as *mut libc::c_void];
    let [to, from] = starts.map(|iov_base| libc::iovec { iov_base, iov_len });
    // SAFETY: the kernel checks the source, and the destination is the slice.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
    usize::try_from(read) == Ok(iov_len)
}

#[cfg(not(target_os = "linux"))]
fn read(_: u64, _: &mut [u8]) -> bool {
    false
}

impl Default for Watcher {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _paused = pause();
        if let Some(id) = self.id {
            self.watches()
                .keys()
                .for_each(|it| platform::remove(id, *it));
            platform::forget(id);
        }
    }
}

/// See [`Watcher::running`].
#[derive(Debug)]
#[must_use]
pub struct Running<'a>(&'a Watcher);

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.id.inspect(|id| platform::set_running(*id, false));
    }
}

/// While this lives, its thread's accesses are not logged. The pages that it faults on stay open.
#[derive(Debug)]
#[must_use]
pub struct Pause(bool, PhantomData<*const ()>);

/// Pauses the calling thread for a call into the runtime. With no watcher it costs one load.
#[inline]
pub fn pause() -> Pause {
    Pause(platform::pause(), PhantomData)
}

/// Whether the calling thread is paused, if pauses are counted. A signal handler may ask.
pub fn is_paused() -> Option<bool> {
    platform::is_paused()
}

impl Drop for Pause {
    #[inline]
    fn drop(&mut self) {
        if self.0 {
            platform::resume();
        }
    }
}
