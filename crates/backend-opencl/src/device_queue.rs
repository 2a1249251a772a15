//! Device-side queues, where the driver has them.

use std::sync::Arc;

use ironwave_core::backend::{DeviceQueue, DeviceQueueDesc};
use ironwave_core::{DeviceQueueLimits, Result};
use opencl_sys as cl;

use crate::context::Shared;
use crate::device::fact;
use crate::sys::{self, Raw, call, create};

pub(crate) fn limits(id: Raw) -> Option<DeviceQueueLimits> {
    let word = |what: u32| fact(id, what).value::<u32>().unwrap_or(0) as usize;
    let mut limits = DeviceQueueLimits::default();
    limits.max_queues = word(cl::CL_DEVICE_MAX_ON_DEVICE_QUEUES);
    limits.max_events = word(cl::CL_DEVICE_MAX_ON_DEVICE_EVENTS);
    limits.preferred_size = word(cl::CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE);
    limits.max_size = word(cl::CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE);
    // A driver before OpenCL 3.0 has no such query, and from 2.1 on it can always replace.
    let version = fact(id, cl::CL_DEVICE_VERSION).text().unwrap_or_default();
    let capabilities = fact(id, cl::CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES).value::<u64>();
    limits.replaceable_default = match capabilities {
        Ok(bits) if bits & cl::CL_DEVICE_QUEUE_SUPPORTED == 0 => return None,
        Ok(bits) => bits & cl::CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT != 0,
        Err(_) => !version.starts_with("OpenCL 2.0"),
    };
    (limits.max_queues > 0).then_some(limits)
}

pub(crate) struct ClDeviceQueue {
    pub native: sys::Queue,
    device: usize,
    context: Arc<Shared>,
}

impl ClDeviceQueue {
    pub fn new(context: &Arc<Shared>, desc: &DeviceQueueDesc) -> Result<Self> {
        let flags = cl::CL_QUEUE_ON_DEVICE
            | cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            | cl::CL_QUEUE_PROFILING_ENABLE
            | (u64::from(desc.is_default) * cl::CL_QUEUE_ON_DEVICE_DEFAULT);
        let (kind, size) = (cl::CL_QUEUE_PROPERTIES.into(), cl::CL_QUEUE_SIZE.into());
        let list: [u64; 5] = [kind, flags, size, desc.size as u64, 0];
        let (raw, device) = (context.raw(), context.devices[desc.device].id.0);
        // SAFETY: the device is one of this context's, and the list ends with zero.
        let native = unsafe {
            let queue = create!(clCreateCommandQueueWithProperties(
                raw,
                device,
                list.as_ptr()
            ))?;
            sys::Queue::adopt(queue)
        };
        Ok(Self {
            native,
            device: desc.device,
            context: context.clone(),
        })
    }
}

impl DeviceQueue for ClDeviceQueue {
    fn make_default(&self) -> Result<()> {
        let (context, device) = (self.context.raw(), self.context.devices[self.device].id.0);
        let queue = self.native.raw();
        // SAFETY: all three are alive.
        Ok(unsafe { call!(clSetDefaultDeviceCommandQueue(context, device, queue)) }?)
    }
}
