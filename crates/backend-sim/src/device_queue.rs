//! Device-side queues: how much of each is in use, and which is the default.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use ironwave_core::backend::{self, DeviceQueueDesc};
use ironwave_core::{DeviceQueueLimits, Result};
use parking_lot::Mutex;

const MAX_EVENTS: usize = 4096;

pub(crate) fn limits() -> DeviceQueueLimits {
    let mut limits = DeviceQueueLimits::default();
    limits.max_queues = 1024;
    limits.max_events = MAX_EVENTS;
    limits.preferred_size = 256 << 10;
    limits.max_size = 8 << 20;
    limits.replaceable_default = true;
    limits
}

/// The default queue of each device of a context, by its position.
#[derive(Clone, Default)]
pub(crate) struct Defaults(Arc<Mutex<BTreeMap<usize, Weak<Room>>>>);

impl Defaults {
    pub fn get(&self, device: usize) -> Option<Arc<Room>> {
        self.0.lock().get(&device)?.upgrade()
    }
}

/// What a queue has room for. Launches share it, and keep it after the queue is dropped.
pub(crate) struct Room {
    /// What kernels hold as its `queue_t`. It is never 0.
    pub id: u64,
    size: usize,
    bytes: AtomicUsize,
    events: AtomicUsize,
}

/// A share of a [`Room`], until it is dropped.
pub(crate) struct Claim {
    room: Arc<Room>,
    bytes: usize,
    events: usize,
}

impl Room {
    /// Only the thread that steps the machine claims, so nothing comes between test and addition.
    pub fn claim(self: &Arc<Self>, bytes: usize, events: usize) -> Option<Claim> {
        let fits = self.bytes.load(Relaxed) + bytes <= self.size
            && self.events.load(Relaxed) + events <= MAX_EVENTS;
        fits.then(|| {
            self.bytes.fetch_add(bytes, Relaxed);
            self.events.fetch_add(events, Relaxed);
            let room = self.clone();
            Claim {
                room,
                bytes,
                events,
            }
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.room.bytes.fetch_sub(self.bytes, Relaxed);
        self.room.events.fetch_sub(self.events, Relaxed);
    }
}

pub(crate) struct DeviceQueue {
    pub room: Arc<Room>,
    device: usize,
    defaults: Defaults,
}

impl DeviceQueue {
    pub fn new(desc: &DeviceQueueDesc, defaults: &Defaults) -> Result<Self> {
        let queue = Self {
            room: Arc::new(Room {
                id: desc.id,
                size: desc.size,
                bytes: 0.into(),
                events: 0.into(),
            }),
            device: desc.device,
            defaults: defaults.clone(),
        };
        if desc.is_default {
            backend::DeviceQueue::make_default(&queue)?;
        }
        Ok(queue)
    }
}

impl backend::DeviceQueue for DeviceQueue {
    fn make_default(&self) -> Result<()> {
        let room = Arc::downgrade(&self.room);
        self.defaults.0.lock().insert(self.device, room);
        Ok(())
    }
}

impl Drop for DeviceQueue {
    fn drop(&mut self) {
        let mut defaults = self.defaults.0.lock();
        defaults.retain(|_, room| room.as_ptr() != Arc::as_ptr(&self.room));
    }
}
