//! Command queues, markers and barriers.

use ironwave::cl::DeviceQueue;

use crate::handle::find;
use crate::prelude::*;

fn is_on_device(queue: Handle) -> bool {
    find::<DeviceQueue>(queue).is_some()
}

creates!(
    fn clCreateCommandQueue(context: Handle, device: Handle, flags: u64) -> Result<Handle> {
        Queue::new(&get(context)?, &get(device)?, flags).map(hand_out)
    }

    fn clCreateCommandQueueWithProperties(
        context: Handle,
        device: Handle,
        list: *const u64,
    ) -> Result<Handle> {
        let (context, device) = (get(context)?, get(device)?);
        let queue = match properties(list) {
            Some(list) if DeviceQueue::is_meant_by(&list) => {
                return DeviceQueue::new(&context, &device, &list).map(hand_out);
            }
            Some(list) => Queue::with_properties(&context, &device, &list),
            None => Queue::new(&context, &device, 0),
        };
        queue.map(hand_out)
    }
);

returns_status!(
    fn clRetainCommandQueue(handle: Handle) -> Result<()> {
        match is_on_device(handle) {
            true => retain::<DeviceQueue>(handle),
            false => retain::<Queue>(handle),
        }
    }

    fn clReleaseCommandQueue(handle: Handle) -> Result<()> {
        if is_on_device(handle) {
            return release::<DeviceQueue>(handle);
        }
        // A flush that fails leaves its error with the commands, and must not leak the queue.
        let _ = get::<Queue>(handle)?.flush();
        release::<Queue>(handle)
    }

    fn clGetCommandQueueInfo(
        handle: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let ask = match is_on_device(handle) {
            true => info::<DeviceQueue>,
            false => info::<Queue>,
        };
        answer(
            ask(handle, name, CL_QUEUE_REFERENCE_COUNT)?,
            size,
            out,
            needed,
        )
    }

    fn clSetDefaultDeviceCommandQueue(
        context: Handle,
        device: Handle,
        queue: Handle,
    ) -> Result<()> {
        let queue = find::<DeviceQueue>(queue);
        get::<Context>(context)?.set_default_device_queue(&get(device)?, queue.as_deref())
    }

    fn clSetCommandQueueProperty(
        queue: Handle,
        flags: u64,
        enable: u32,
        old: *mut u64,
    ) -> Result<()> {
        put(
            old,
            get::<Queue>(queue)?.set_property(flags, enable != CL_FALSE)?,
        );
        Ok(())
    }

    fn clFlush(queue: Handle) -> Result<()> {
        get::<Queue>(queue)?.flush()
    }

    fn clFinish(queue: Handle) -> Result<()> {
        get::<Queue>(queue)?.finish()
    }

    fn clEnqueueMarkerWithWaitList(
        queue: Handle,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        Events(count, wait, event).enqueue(CL_FALSE, |wait| queue.enqueue_marker(wait))
    }

    fn clEnqueueBarrierWithWaitList(
        queue: Handle,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        Events(count, wait, event).enqueue(CL_FALSE, |wait| queue.enqueue_barrier(wait))
    }

    fn clEnqueueMarker(queue: Handle, event: *mut Handle) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        pointer(event.cast())?;
        put(event, hand_out(queue.enqueue_marker(&[])?));
        Ok(())
    }

    fn clEnqueueBarrier(queue: Handle) -> Result<()> {
        get::<Queue>(queue)?.enqueue_barrier(&[]).map(drop)
    }

    fn clEnqueueWaitForEvents(queue: Handle, count: u32, wait: *const Handle) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        pointer(wait.cast())?;
        queue.enqueue_barrier(&objects(count, wait)?).map(drop)
    }
);
