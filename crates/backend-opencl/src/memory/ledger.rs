//! What a context has allocated: how much on each device, and which addresses are known outside.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use ironwave_core::{Error, Result};

use crate::device::ClDevice;
use crate::sys::Raw;

pub(crate) struct Ledger {
    /// The bytes left on each device. Drivers commit memory at its first use, so without this an
    /// allocation that cannot fit would succeed, and some later command would fail.
    left: Vec<AtomicU64>,
    exposed: RwLock<Exposed>,
}

/// The SVM allocations that a kernel may reach through a stored pointer.
#[derive(Default)]
pub(crate) struct Exposed {
    pub pointers: Vec<Raw>,
    /// Counts the changes to `pointers`.
    pub revision: u64,
}

impl Ledger {
    pub fn new(devices: &[ClDevice]) -> Self {
        let all = |device: &ClDevice| AtomicU64::new(device.info.global_memory);
        Self {
            left: devices.iter().map(all).collect(),
            exposed: RwLock::default(),
        }
    }

    pub fn reserve(&self, device: usize, size: usize) -> Result<()> {
        let take = |left: u64| left.checked_sub(size as u64);
        match self.left[device].fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::OutOfMemory { requested: size }),
        }
    }

    pub fn release(&self, device: usize, size: usize) {
        self.left[device].fetch_add(size as u64, Ordering::Relaxed);
    }

    /// The exposed allocations. None of them is freed while the guard lives.
    pub fn exposed(&self) -> RwLockReadGuard<'_, Exposed> {
        self.exposed.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change_exposed(&self, change: impl FnOnce(&mut Vec<Raw>)) {
        let mut exposed = self.exposed.write().unwrap_or_else(PoisonError::into_inner);
        change(&mut exposed.pointers);
        exposed.revision += 1;
    }
}
