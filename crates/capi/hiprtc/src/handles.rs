//! Handles: numbers that are never reused, so a stale or foreign one finds nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ironwave_core::surface::lock;

use crate::status::{Error, Result};

/// A `hiprtcProgram` or `hiprtcLinkState`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(usize);

/// Far from the small numbers that uninitialised handles tend to hold.
static NEXT: AtomicUsize = AtomicUsize::new(0x7c70_0000);

/// The live objects of one kind. Each has its own lock, so programs compile in parallel.
pub(crate) struct Table<T> {
    live: Mutex<BTreeMap<Handle, Arc<Mutex<T>>>>,
    unknown: Error,
}

impl<T> Table<T> {
    pub const fn new(unknown: Error) -> Self {
        let live = Mutex::new(BTreeMap::new());
        Self { live, unknown }
    }

    pub fn insert(&self, value: T) -> Handle {
        let handle = Handle(NEXT.fetch_add(16, Ordering::Relaxed));
        lock(&self.live).insert(handle, Arc::new(Mutex::new(value)));
        handle
    }

    pub fn with(&self, handle: Handle, call: impl FnOnce(&mut T) -> Result) -> Result {
        let value = lock(&self.live).get(&handle).cloned().ok_or(self.unknown)?;
        call(&mut lock(&value))
    }

    pub fn remove(&self, handle: Handle) -> Result {
        let removed = lock(&self.live).remove(&handle);
        removed.map(drop).ok_or(self.unknown)
    }
}
