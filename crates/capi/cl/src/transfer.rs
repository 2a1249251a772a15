//! Reads, writes, copies and fills of buffers.

use std::ptr::NonNull;

use ironwave::cl::Rect;

use crate::prelude::*;

/// # Safety
/// `start` must be null, or point to three sizes.
pub(crate) unsafe fn triple(start: *const usize) -> Result<[usize; 3]> {
    // SAFETY: the caller's promise.
    Ok(unsafe { pointer(start.cast())?.cast().read_unaligned() })
}

/// # Safety
/// As for [`triple`].
unsafe fn rect(origin: *const usize, row_pitch: usize, slice_pitch: usize) -> Result<Rect> {
    // SAFETY: the caller's promise.
    let origin = unsafe { triple(origin) }?;
    Ok(Rect {
        origin,
        row_pitch,
        slice_pitch,
    })
}

returns_status!(
    fn clEnqueueReadBuffer(
        queue: Handle,
        buffer: Handle,
        blocking: u32,
        offset: usize,
        size: usize,
        host: *mut c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        let host = NonNull::slice_from_raw_parts(pointer(host)?, size);
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_read_raw(&buffer, offset, host, wait)
        })
    }

    fn clEnqueueWriteBuffer(
        queue: Handle,
        buffer: Handle,
        blocking: u32,
        offset: usize,
        size: usize,
        host: *const c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        let host = NonNull::slice_from_raw_parts(pointer(host)?, size);
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_write_raw(&buffer, offset, host, wait)
        })
    }

    fn clEnqueueReadBufferRect(
        queue: Handle,
        buffer: Handle,
        blocking: u32,
        origin: *const usize,
        host_origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        host: *mut c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        let device = (&*buffer, rect(origin, row_pitch, slice_pitch)?);
        let host = (
            pointer(host)?,
            rect(host_origin, host_row_pitch, host_slice_pitch)?,
        );
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_read_rect(device, host, triple(region)?, wait)
        })
    }

    fn clEnqueueWriteBufferRect(
        queue: Handle,
        buffer: Handle,
        blocking: u32,
        origin: *const usize,
        host_origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        host: *const c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        let device = (&*buffer, rect(origin, row_pitch, slice_pitch)?);
        let host = (
            pointer(host)?,
            rect(host_origin, host_row_pitch, host_slice_pitch)?,
        );
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_write_rect(device, host, triple(region)?, wait)
        })
    }

    fn clEnqueueCopyBuffer(
        queue: Handle,
        src: Handle,
        dst: Handle,
        src_offset: usize,
        dst_offset: usize,
        size: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, src, dst) = (get::<Queue>(queue)?, get::<Mem>(src)?, get::<Mem>(dst)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_copy((&src, src_offset), (&dst, dst_offset), size, wait)
        })
    }

    fn clEnqueueCopyBufferRect(
        queue: Handle,
        src: Handle,
        dst: Handle,
        src_origin: *const usize,
        dst_origin: *const usize,
        region: *const usize,
        src_row_pitch: usize,
        src_slice_pitch: usize,
        dst_row_pitch: usize,
        dst_slice_pitch: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, src, dst) = (get::<Queue>(queue)?, get::<Mem>(src)?, get::<Mem>(dst)?);
        let src = (&*src, rect(src_origin, src_row_pitch, src_slice_pitch)?);
        let dst = (&*dst, rect(dst_origin, dst_row_pitch, dst_slice_pitch)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_copy_rect(src, dst, triple(region)?, wait)
        })
    }

    fn clEnqueueFillBuffer(
        queue: Handle,
        buffer: Handle,
        pattern: *const c_void,
        width: usize,
        offset: usize,
        size: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, buffer) = (get::<Queue>(queue)?, get::<Mem>(buffer)?);
        let pattern = list(width, pattern.cast())?;
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_fill(&buffer, pattern, offset, size, wait)
        })
    }
);
