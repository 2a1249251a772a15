//! Stops all submissions to a context, for the moments at which a buffer object must stand alone.

use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::sys::{self, Call, Raw, call, lock};

#[derive(Default)]
pub(crate) struct Traffic {
    gate: RwLock<()>,
    queues: Mutex<Vec<Raw>>,
}

impl Traffic {
    pub fn add(&self, queue: &sys::Queue) {
        lock(&self.queues).push(Raw(queue.raw()));
    }

    /// Must be called before an added queue is released.
    pub fn remove(&self, queue: &sys::Queue) {
        lock(&self.queues).retain(|known| known.0 != queue.raw());
    }

    /// Held during a submission that may overlap others.
    #[inline]
    pub fn pass(&self) -> RwLockReadGuard<'_, ()> {
        self.gate.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// No other thread submits while this is held.
    pub fn stop(&self) -> RwLockWriteGuard<'_, ()> {
        self.gate.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for every queue. It ends, since a driver only has work that waits for no host.
    pub fn drain(&self) -> Call {
        let queues = lock(&self.queues);
        // SAFETY: a queue is alive while it is listed.
        let finish = |queue: &Raw| unsafe { call!(clFinish(queue.0)) };
        queues.iter().try_for_each(finish)
    }
}
