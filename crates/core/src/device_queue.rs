//! Device-side queues: those that kernels enqueue on.

use std::fmt;
use std::sync::{Arc, Weak};

use crate::agent::{Farewell, Interests, Notice};
use crate::context::ContextCore;
use crate::sync::lock;
use crate::{Context, Error, Result, backend};

/// A device's limits for the queues of OpenCL C's `enqueue_kernel`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceQueueLimits {
    /// The most device-side queues that one context can have on it.
    pub max_queues: usize,
    /// The most events that kernels can hold on one of them.
    pub max_events: usize,
    /// The bytes of a queue whose size is not given.
    pub preferred_size: usize,
    /// The most bytes of a queue.
    pub max_size: usize,
    /// Whether another queue can take the place of the default one.
    pub replaceable_default: bool,
}

/// A queue that kernels enqueue child kernels on. It is the argument of a `queue_t` parameter.
///
/// A launch completes only after its children, so the host never waits on this queue itself.
#[derive(Clone)]
pub struct DeviceQueue(Arc<Inner>);

struct Inner {
    native: Box<dyn backend::DeviceQueue>,
    id: u64,
    device: usize,
    size: usize,
    context: Arc<ContextCore>,
    _farewell: Farewell,
}

/// The device-side queues of a context, which does not keep them alive.
#[derive(Default)]
pub(crate) struct DeviceQueues {
    /// Each with the position of its device, as are the defaults.
    all: Vec<(usize, Weak<Inner>)>,
    defaults: Vec<(usize, Weak<Inner>)>,
}

impl DeviceQueues {
    fn count(&mut self, device: usize) -> usize {
        self.all.retain(|(_, queue)| queue.strong_count() > 0);
        self.all.iter().filter(|(on, _)| *on == device).count()
    }

    fn default_of(&self, device: usize) -> Option<DeviceQueue> {
        let (_, queue) = self.defaults.iter().find(|(on, _)| *on == device)?;
        queue.upgrade().map(DeviceQueue)
    }

    fn set_default(&mut self, queue: &DeviceQueue) {
        let device = queue.0.device;
        self.defaults.retain(|(on, _)| *on != device);
        self.defaults.push((device, Arc::downgrade(&queue.0)));
    }
}

impl Context {
    /// A new device-side queue of `size` bytes, or of the size that `device` prefers.
    ///
    /// # Errors
    /// - [`Error::Unsupported`] if the device has no device-side queues.
    /// - [`Error::Invalid`] if there is no such device, or `size` is 0 or above the device's limit.
    /// - [`Error::Limit`] if the device has as many of them as it allows.
    pub fn device_queue(&self, device: usize, size: Option<usize>) -> Result<DeviceQueue> {
        let queue = self.add_device_queue(&mut lock(&self.core.device_queues), device, size, false);
        self.core.engine.agents.deliver();
        queue
    }

    /// The queue that `get_default_queue()` gives the kernels of `device`. If there is none, this
    /// makes one as [`Context::device_queue`] does. It is the default until it is dropped.
    ///
    /// # Errors
    /// As for [`Context::device_queue`], if it has to make one.
    pub fn default_device_queue(&self, device: usize, size: Option<usize>) -> Result<DeviceQueue> {
        let mut queues = lock(&self.core.device_queues);
        if let Some(queue) = queues.default_of(device) {
            return Ok(queue);
        }
        let queue = self.add_device_queue(&mut queues, device, size, true)?;
        queues.set_default(&queue);
        drop(queues);
        self.core.engine.agents.deliver();
        Ok(queue)
    }

    /// How many device-side queues it has on `device`.
    pub fn device_queue_count(&self, device: usize) -> usize {
        lock(&self.core.device_queues).count(device)
    }

    fn add_device_queue(
        &self,
        queues: &mut DeviceQueues,
        device: usize,
        size: Option<usize>,
        is_default: bool,
    ) -> Result<DeviceQueue> {
        let limits = limits(&self.core, device)?;
        let (size, most) = (size.unwrap_or(limits.preferred_size), limits.max_size);
        if !(1..=most).contains(&size) {
            let reason = format!("a device-side queue has 1 to {most} bytes, not {size}");
            return Err(Error::invalid("size", reason));
        }
        if queues.count(device) >= limits.max_queues {
            let (what, limit) = ("device-side queues on one device", limits.max_queues);
            return Err(Error::Limit { what, limit });
        }
        let id = self.core.engine.ids.queue.next();
        let desc = backend::DeviceQueueDesc {
            id,
            device,
            size,
            is_default,
        };
        let native = self.core.native.create_device_queue(&desc)?;
        let created = Notice::QueueCreated {
            queue: id,
            context: self.core.id,
            device: self.core.device(device)?.index(),
        };
        self.core.engine.agents.post(Interests::QUEUES, || created);
        let freed = Notice::QueueFreed { queue: id };
        let inner = Arc::new(Inner {
            native,
            id,
            device,
            size,
            context: self.core.clone(),
            _farewell: Farewell::new(&self.core, Interests::QUEUES, freed),
        });
        queues.all.push((device, Arc::downgrade(&inner)));
        Ok(DeviceQueue(inner))
    }
}

fn limits(context: &ContextCore, device: usize) -> Result<DeviceQueueLimits> {
    let info = context.device(device)?.info();
    let absent = || Error::Unsupported(format!("{} has no device-side queues", info.name));
    info.details.device_queues.ok_or_else(absent)
}

impl DeviceQueue {
    /// The position of its device in the context.
    pub fn device(&self) -> usize {
        self.0.device
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Whether it is its device's default queue.
    pub fn is_default(&self) -> bool {
        let default = lock(&self.0.context.device_queues).default_of(self.0.device);
        default.as_ref() == Some(self)
    }

    /// Makes it the default queue of its device, for the launches that are enqueued from now on.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the device cannot replace its default queue.
    pub fn make_default(&self) -> Result<()> {
        if !limits(&self.0.context, self.0.device)?.replaceable_default {
            let reason = "this device cannot replace its default device-side queue";
            return Err(Error::Unsupported(reason.into()));
        }
        let mut queues = lock(&self.0.context.device_queues);
        self.0.native.make_default()?;
        queues.set_default(self);
        Ok(())
    }

    /// The backend's object, if it is a `T`.
    pub fn native<T: backend::DeviceQueue>(&self) -> Option<&T> {
        (&*self.0.native as &dyn std::any::Any).downcast_ref()
    }

    pub(crate) fn context(&self) -> &Arc<ContextCore> {
        &self.0.context
    }
}

impl PartialEq for DeviceQueue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for DeviceQueue {}

impl fmt::Debug for DeviceQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device queue {}", self.0.id)
    }
}
