//! Buffers, and their maps.

use crate::context::{Callback, destructor};
use crate::prelude::*;

creates!(
    fn clCreateBuffer(
        context: Handle,
        flags: u64,
        size: usize,
        host: *mut c_void,
    ) -> Result<Handle> {
        Mem::with_host_ptr(&get(context)?, flags, size, host.cast()).map(hand_out)
    }

    fn clCreateBufferWithProperties(
        context: Handle,
        list: *const u64,
        flags: u64,
        size: usize,
        host: *mut c_void,
    ) -> Result<Handle> {
        let (context, list) = (get(context)?, properties(list));
        if let Some((name, _)) = list.iter().flatten().next() {
            return Err(Error::new(
                CL_INVALID_PROPERTY,
                format!("{name:#x} is no property of a buffer"),
            ));
        }
        let mem = Mem::with_host_ptr(&context, flags, size, host.cast())?;
        if list.is_some() {
            mem.note_empty_properties();
        }
        Ok(hand_out(mem))
    }

    fn clCreateSubBuffer(
        buffer: Handle,
        flags: u64,
        kind: u32,
        region: *const c_void,
    ) -> Result<Handle> {
        let buffer = get::<Mem>(buffer)?;
        if kind != CL_BUFFER_CREATE_TYPE_REGION {
            return invalid("a sub-buffer can only be a region");
        }
        let [origin, size] = pointer(region)?.cast::<[usize; 2]>().read_unaligned();
        buffer.sub_buffer(flags, origin, size).map(hand_out)
    }

    fn clEnqueueMapBuffer(
        queue: Handle,
        buffer: Handle,
        blocking: u32,
        flags: u64,
        offset: usize,
        size: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<Handle> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        let mut start: Handle = std::ptr::null_mut();
        let mapped = Events(count, wait, event).enqueue(blocking, |wait| {
            let (bytes, event) = queue.enqueue_map(&buffer, flags, offset, size, wait)?;
            start = bytes.as_ptr().cast();
            Ok(event)
        });
        // The program gets no pointer with which to end a map whose wait failed.
        mapped
            .inspect_err(|_| buffer.forget_map(start.cast()))
            .map(|()| start)
    }
);

returns_status!(
    fn clRetainMemObject(handle: Handle) -> Result<()> {
        retain::<Mem>(handle)
    }

    fn clReleaseMemObject(handle: Handle) -> Result<()> {
        release::<Mem>(handle)
    }

    fn clGetMemObjectInfo(
        handle: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let info = crate::handle::info::<Mem>(handle, name, CL_MEM_REFERENCE_COUNT)?;
        answer(info, size, out, needed)
    }

    fn clSetMemObjectDestructorCallback(
        buffer: Handle,
        callback: Callback,
        data: *mut c_void,
    ) -> Result<()> {
        get::<Mem>(buffer)?.on_destroy(destructor(buffer, callback, data)?);
        Ok(())
    }

    fn clEnqueueUnmapMemObject(
        queue: Handle,
        buffer: Handle,
        start: *mut c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_unmap(&buffer, start.cast(), wait)
        })
    }

    fn clEnqueueMigrateMemObjects(
        queue: Handle,
        len: u32,
        buffers: *const Handle,
        flags: u64,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffers) = (get::<Queue>(queue)?, objects::<Mem>(len, buffers)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_migrate(&borrowed(&buffers), flags, wait)
        })
    }
);
