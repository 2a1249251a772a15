//! Buffers, and their maps.

use crate::context::{Callback, destructor};
use crate::prelude::*;

/// Hands out what `create` makes, if `list` is null or empty: OpenCL 3.0 defines no such property.
///
/// # Safety
/// `list` must be null, or a list of properties.
pub(crate) unsafe fn with_properties(
    list: *const u64,
    create: impl FnOnce() -> Result<Arc<Mem>>,
) -> Result<Handle> {
    // SAFETY: the caller's promise.
    let first = (!list.is_null()).then(|| unsafe { list.read_unaligned() });
    if let Some(name @ 1..) = first {
        let reason = format!("{name:#x} is no property of a memory object");
        return Err(Error::new(CL_INVALID_PROPERTY, reason));
    }
    let mem = create()?;
    if first.is_some() {
        mem.note_empty_properties();
    }
    Ok(hand_out(mem))
}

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
        let context = get(context)?;
        with_properties(list, || {
            Mem::with_host_ptr(&context, flags, size, host.cast())
        })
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
        Events(count, wait, event).map(&buffer, blocking, |wait| {
            let (bytes, event) = queue.enqueue_map(&buffer, flags, offset, size, wait)?;
            Ok((bytes.cast(), event))
        })
    }
);

returns_status!(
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
