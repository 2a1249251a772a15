//! cl_amd_bus_addressable_memory.

use ironwave::cl::BusAddress;

use crate::prelude::*;

returns_status!(
    fn clEnqueueWaitSignalAMD(
        queue: Handle,
        buffer: Handle,
        value: u32,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_wait_signal(&buffer, value, wait)
        })
    }

    fn clEnqueueWriteSignalAMD(
        queue: Handle,
        buffer: Handle,
        value: u32,
        offset: u64,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_write_signal(&buffer, value, offset, wait)
        })
    }

    fn clEnqueueMakeBuffersResidentAMD(
        queue: Handle,
        len: u32,
        buffers: *const Handle,
        blocking: u32,
        addresses: *mut [u64; 2],
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        if buffers.is_null() {
            return Err(Error::new(
                CL_INVALID_MEM_OBJECT,
                "the list of buffers is null",
            ));
        }
        pointer(addresses.cast())?;
        let buffers = objects::<Mem>(len, buffers)?;
        addresses.write_bytes(0, buffers.len());
        let out = UserData::new(addresses.cast());
        let deliver = move |found: &[BusAddress]| {
            for (index, address) in found.iter().enumerate() {
                put(
                    out.get().cast::<[u64; 2]>().add(index),
                    [address.surface, address.marker],
                );
            }
        };
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_make_resident(&borrowed(&buffers), deliver, wait)
        })
    }
);
