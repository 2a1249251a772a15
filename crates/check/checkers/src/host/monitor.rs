//! The part of the checkers that works with no lock: the traps, and the pages that they protect.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ironwave_amdgpu_memory::Pages;
use ironwave_observe::HostObserver;
use ironwave_trap::{Mirror, Watcher};

use crate::defined::poison;

/// Sees the host's own loads and stores.
pub struct HostMonitor {
    watcher: Arc<Watcher>,
    leaves_zeros: AtomicBool,
    has_poisoned: AtomicBool,
    on_poison: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl HostMonitor {
    pub(crate) fn new(watcher: Arc<Watcher>) -> Self {
        Self {
            watcher,
            leaves_zeros: AtomicBool::new(false),
            has_poisoned: AtomicBool::new(false),
            on_poison: OnceLock::new(),
        }
    }

    /// The traps.
    pub fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    /// Leaves new pinned and managed memory zero, where it would get a pattern.
    pub fn leave_zeros(&self) {
        self.leaves_zeros.store(true, Relaxed);
    }

    /// Has `listener` called when memory first gets that pattern.
    pub fn on_poison(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.on_poison.get_or_init(|| Box::new(listener));
    }
}

impl HostObserver for HostMonitor {
    #[expect(unsafe_code, reason = "a mirror's views become pages")]
    fn host_pages(&self, len: usize) -> Option<Pages> {
        let mut pages = match Mirror::new(len, Pages::GUARD) {
            // SAFETY: a mirror maps `len` new bytes at both of its views, until any thread drops it.
            Some(mirror) => unsafe { Pages::mirrored(mirror.views(), len, Box::new(mirror)) },
            None => Pages::host_visible(len)?,
        };
        if !self.leaves_zeros.load(Relaxed) {
            poison(&mut pages);
            if !self.has_poisoned.swap(true, Relaxed) {
                self.on_poison.get().inspect(|listener| listener());
            }
        }
        Some(pages)
    }

    fn unobserved(&self, is_step: bool, work: &mut dyn FnMut()) {
        let _paused = ironwave_trap::pause();
        let _running = is_step.then(|| self.watcher.running());
        work();
    }
}
