//! A device-side queue. It takes no command from the host, so it is no [`Queue`](crate::Queue).

use std::sync::{Arc, Weak};

use ironwave_core as core;

use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::{lock, object};
use crate::properties::{self, value};
use crate::{Context, Device, Error, Header, Info, Result};

/// The properties that every device-side queue has.
const NEEDED: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const OPTIONAL: u64 = CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_PROFILING_ENABLE;

/// An OpenCL command queue on a device, for `enqueue_kernel`.
pub struct DeviceQueue {
    header: Header,
    core: core::DeviceQueue,
    properties: u64,
    as_passed: Vec<u64>,
    device: Arc<Device>,
    context: Arc<Context>,
}

object!(DeviceQueue);

impl DeviceQueue {
    /// Whether `clCreateCommandQueueWithProperties` makes a device-side queue of these properties.
    #[doc(hidden)]
    pub fn is_meant_by(list: &[(u64, u64)]) -> bool {
        value(list, CL_QUEUE_PROPERTIES).is_some_and(|flags| flags & CL_QUEUE_ON_DEVICE != 0)
    }

    /// `clCreateCommandQueueWithProperties` with `CL_QUEUE_ON_DEVICE`. With
    /// `CL_QUEUE_ON_DEVICE_DEFAULT` it gives the device's default queue, if there is one.
    ///
    /// # Errors
    /// - `CL_INVALID_DEVICE` if the device is offline or not in the context.
    /// - `CL_INVALID_VALUE` for a wrong property or size.
    /// - `CL_INVALID_QUEUE_PROPERTIES` if the device has no such queues, and `CL_OUT_OF_RESOURCES`
    ///   if it has as many as it allows.
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        list: &[(u64, u64)],
    ) -> Result<Arc<Self>> {
        let position = context.position_online(device)?;
        let known = [CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE];
        let as_passed = properties::check(list, &known, "a device-side queue")?;
        let properties = value(list, CL_QUEUE_PROPERTIES).unwrap_or(0);
        ensure!(
            properties & !OPTIONAL == NEEDED,
            CL_INVALID_VALUE,
            "a device-side queue has the properties {NEEDED:#x}, and may have {OPTIONAL:#x}"
        );
        ensure!(
            device.facts().details.device_queues.is_some(),
            CL_INVALID_QUEUE_PROPERTIES,
            "{} has no device-side queues",
            device.facts().name
        );
        let size = value(list, CL_QUEUE_SIZE).filter(|size| *size != 0);
        let size = size.map(|size| size.try_into().unwrap_or(usize::MAX));
        let mut known = lock(&context.device_queues);
        let core = match properties & CL_QUEUE_ON_DEVICE_DEFAULT {
            0 => context.core()?.device_queue(position, size)?,
            _ => context.core()?.default_device_queue(position, size)?,
        };
        known.retain(|queue| queue.strong_count() > 0);
        if let Some(queue) = find(&known, |queue| queue.core == core) {
            return Ok(queue);
        }
        let queue = Arc::new(Self {
            header: Header::default(),
            core,
            properties,
            as_passed,
            device: device.clone(),
            context: context.clone(),
        });
        known.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// The runtime's queue.
    pub fn core(&self) -> &core::DeviceQueue {
        &self.core
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_QUEUE_CONTEXT => self.context().into(),
            CL_QUEUE_DEVICE => self.device().into(),
            CL_QUEUE_PROPERTIES => self.properties.into(),
            CL_QUEUE_PROPERTIES_ARRAY => Info::Properties(self.as_passed.clone()),
            CL_QUEUE_DEVICE_DEFAULT => self.context.default_device_queue_info(&self.device),
            CL_QUEUE_SIZE => (self.core.size() as u32).into(),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}

impl Context {
    /// The queue that `get_default_queue()` gives the kernels of `device`.
    pub fn default_device_queue(&self, device: &Arc<Device>) -> Option<Arc<DeviceQueue>> {
        let known = lock(&self.device_queues).clone();
        find(&known, |queue| {
            Arc::ptr_eq(&queue.device, device) && queue.core.is_default()
        })
    }

    /// `clSetDefaultDeviceCommandQueue`. `queue` is `None` for a handle that names no such queue.
    ///
    /// # Errors
    /// `CL_INVALID_DEVICE`, `CL_INVALID_OPERATION` if the device cannot replace its default, and
    /// `CL_INVALID_COMMAND_QUEUE` unless the queue is of this context and device.
    pub fn set_default_device_queue(
        &self,
        device: &Arc<Device>,
        queue: Option<&DeviceQueue>,
    ) -> Result<()> {
        self.position_online(device)?;
        let limits = device.facts().details.device_queues;
        ensure!(
            limits.is_some_and(|limits| limits.replaceable_default),
            CL_INVALID_OPERATION,
            "{} has no default queue that can be replaced",
            device.facts().name
        );
        let is_here = |queue: &&DeviceQueue| {
            std::ptr::eq(self, &*queue.context) && Arc::ptr_eq(device, &queue.device)
        };
        let Some(queue) = queue.filter(is_here) else {
            bail!(
                CL_INVALID_COMMAND_QUEUE,
                "it is no device-side queue of this context and device"
            );
        };
        Ok(queue.core.make_default()?)
    }

    pub(crate) fn default_device_queue_info(&self, device: &Arc<Device>) -> Info {
        Info::Object(self.default_device_queue(device).map(|it| it as _))
    }
}

impl Device {
    /// The answers of `clGetDeviceInfo` about device-side queues.
    pub(crate) fn device_queue_info(&self, name: u32) -> Option<Info> {
        let offered = self.facts().details.device_queues;
        let limits = offered.unwrap_or_default();
        let flags = |flags: u64, is_set: bool| if is_set { flags } else { 0 };
        Some(match name {
            CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => (limits.preferred_size as u32).into(),
            CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => (limits.max_size as u32).into(),
            CL_DEVICE_MAX_ON_DEVICE_QUEUES => (limits.max_queues as u32).into(),
            CL_DEVICE_MAX_ON_DEVICE_EVENTS => (limits.max_events as u32).into(),
            CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => {
                let all = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
                flags(all, offered.is_some()).into()
            }
            CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => Info::Ulong(
                flags(CL_DEVICE_QUEUE_SUPPORTED, offered.is_some())
                    | flags(
                        CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT,
                        limits.replaceable_default,
                    ),
            ),
            _ => return None,
        })
    }
}

fn find(
    known: &[Weak<DeviceQueue>],
    test: impl Fn(&Arc<DeviceQueue>) -> bool,
) -> Option<Arc<DeviceQueue>> {
    known.iter().filter_map(Weak::upgrade).find(test)
}
