//! What an observer keeps about some pages. It lives with them, and so ends with them.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

/// Room for one observer's state.
#[derive(Default)]
pub struct ShadowSlot {
    is_marked: AtomicBool,
    state: Mutex<Option<Box<dyn Any + Send>>>,
}

impl ShadowSlot {
    /// A flag of the observer's that takes no lock, so that most accesses look no further.
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.is_marked.load(Relaxed)
    }

    /// Sets that flag.
    #[inline]
    pub fn mark(&self, is_marked: bool) {
        self.is_marked.store(is_marked, Relaxed);
    }

    /// Visits the state, which `make` makes unless there is one of this type.
    #[inline]
    pub fn with<T: Any + Send, R>(
        &self,
        make: impl FnOnce() -> T,
        visit: impl FnOnce(&mut T) -> R,
    ) -> R {
        let mut slot = self.state.lock();
        if let Some(state) = slot.as_mut().and_then(|it| it.downcast_mut()) {
            return visit(state);
        }
        let mut state = Box::new(make());
        let result = visit(&mut state);
        *slot = Some(state);
        result
    }
}
