//! Reads, writes, copies, fills and migrations of whole ranges.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::HostPtr;
use ironwave_core::backend::observer::Call;
use ironwave_core::command::{
    CopyBuffer, FillBuffer, Lowered, Marker, RawTransfer, ReadBuffer, WriteBuffer,
};
use ironwave_core::{Buffer, Command, Pod, bytemuck};

use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::mem::zeroed;
use crate::{Error, Event, Mem, Result};

impl Queue {
    /// A blocking `clEnqueueReadBuffer` of `len` elements from the byte `offset` on.
    ///
    /// # Errors
    /// Those of [`Queue::enqueue_read_raw`] and of [`Event::wait_as_blocking_call`], and
    /// `CL_OUT_OF_HOST_MEMORY` if the host has no room.
    pub fn read<T: Pod + Send>(
        self: &Arc<Self>,
        mem: &Mem,
        offset: usize,
        len: usize,
        wait: WaitList<'_>,
    ) -> Result<Vec<T>> {
        let _call = Call::enter("clEnqueueReadBuffer");
        self.check_mem(mem)?;
        let range = mem.range(offset, len.saturating_mul(size_of::<T>()))?;
        mem.check_host_reads()?;
        let (sender, receiver) = std::sync::mpsc::channel();
        let read = ReadBuffer::new(&range, Lent(zeroed::<T>(len)?, sender));
        let event = self.submit(CL_COMMAND_READ_BUFFER, wait, &[mem], read)?;
        event.wait_as_blocking_call()?;
        let lost = |_| Error::new(CL_OUT_OF_HOST_MEMORY, "the bytes did not come back");
        receiver.recv().map_err(lost)
    }

    /// `clEnqueueWriteBuffer` of a copy of `data`, from the byte `offset` on.
    ///
    /// # Errors
    /// Those of [`Queue::enqueue_write_raw`], and `CL_OUT_OF_HOST_MEMORY` if the host has no room.
    pub fn enqueue_write<T: Pod>(
        self: &Arc<Self>,
        mem: &Mem,
        offset: usize,
        data: &[T],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let range = mem.range(offset, size_of_val(data))?;
        mem.check_host_writes()?;
        let mut copy = zeroed::<u8>(range.len())?;
        copy.copy_from_slice(bytemuck::cast_slice(data));
        self.submit(
            CL_COMMAND_WRITE_BUFFER,
            wait,
            &[mem],
            WriteBuffer::new(&range, copy),
        )
    }

    /// `clEnqueueReadBuffer`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if the range leaves `mem`, `CL_INVALID_OPERATION` if the host may not
    /// read.
    ///
    /// # Safety
    /// `host` must be valid for writes, and otherwise untouched, until the command has finished.
    pub unsafe fn enqueue_read_raw(
        self: &Arc<Self>,
        mem: &Mem,
        offset: usize,
        host: NonNull<[u8]>,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let range = mem.range(offset, host.len())?;
        mem.check_host_reads()?;
        // SAFETY: the caller's promise.
        let read = unsafe { RawTransfer::read(&range, host) };
        self.submit(
            CL_COMMAND_READ_BUFFER,
            wait,
            &[mem],
            unless_in_place(mem, offset, host, read),
        )
    }

    /// `clEnqueueWriteBuffer`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if the range leaves `mem`, `CL_INVALID_OPERATION` if the host may not
    /// write.
    ///
    /// # Safety
    /// `host` must be valid for reads, and unchanged, until the command has finished.
    pub unsafe fn enqueue_write_raw(
        self: &Arc<Self>,
        mem: &Mem,
        offset: usize,
        host: NonNull<[u8]>,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let range = mem.range(offset, host.len())?;
        mem.check_host_writes()?;
        // SAFETY: the caller's promise.
        let write = unsafe { RawTransfer::write(&range, host) };
        self.submit(
            CL_COMMAND_WRITE_BUFFER,
            wait,
            &[mem],
            unless_in_place(mem, offset, host, write),
        )
    }

    /// `clEnqueueCopyBuffer`. Each side is a buffer and an offset.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if a range leaves its object, `CL_INVALID_OPERATION` if the source is an
    /// external buffer, and `CL_MEM_COPY_OVERLAP`.
    pub fn enqueue_copy(
        self: &Arc<Self>,
        (src, src_offset): (&Mem, usize),
        (dst, dst_offset): (&Mem, usize),
        size: usize,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(src).and(self.check_mem(dst))?;
        let (from, to) = (src.range(src_offset, size)?, dst.range(dst_offset, size)?);
        src.check_readable()?;
        let copy = disjoint(CopyBuffer::new(&from, &to))?;
        self.submit(CL_COMMAND_COPY_BUFFER, wait, &[src, dst], copy)
    }

    /// `clEnqueueFillBuffer`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if the range leaves `mem`, or the pattern's size is no power of two up to
    /// 128 or does not divide `offset` and `size`.
    pub fn enqueue_fill(
        self: &Arc<Self>,
        mem: &Mem,
        pattern: &[u8],
        offset: usize,
        size: usize,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let fill = fill(&mem.range(offset, size)?, offset, pattern)?;
        self.submit(CL_COMMAND_FILL_BUFFER, wait, &[mem], fill)
    }

    /// `clEnqueueMigrateMemObjects`. Every device of a context reaches all its memory, so this
    /// only orders.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for an empty list, or for unknown flags.
    pub fn enqueue_migrate(
        self: &Arc<Self>,
        mems: &[&Mem],
        flags: u64,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        ensure!(
            !mems.is_empty(),
            CL_INVALID_VALUE,
            "the list of buffers is empty"
        );
        check_migration(flags)?;
        self.submit(CL_COMMAND_MIGRATE_MEM_OBJECTS, wait, mems, Marker)
    }
}

/// A vector that goes back to its owner when the queue is done with it.
struct Lent<T>(Vec<T>, std::sync::mpsc::Sender<Vec<T>>);

impl<T: Pod> AsMut<[u8]> for Lent<T> {
    fn as_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        // The owner has left if the command failed.
        let _ = self.1.send(std::mem::take(&mut self.0));
    }
}

/// OpenCL allows a transfer between a buffer and its own host pointer.
fn unless_in_place(
    mem: &Mem,
    offset: usize,
    host: NonNull<[u8]>,
    transfer: RawTransfer<'_, u8>,
) -> Lowered<()> {
    match mem
        .in_place(offset)
        .is_some_and(|it| it.get() == host.cast())
    {
        true => Marker.lower(),
        false => transfer.lower(),
    }
}

/// Refuses a range that no process can have, as a negative pitch or origin gives.
pub(super) fn check_host(start: NonNull<u8>, len: usize) -> Result<()> {
    ensure!(
        HostPtr::is_possible(start.addr().get() as u64, len),
        CL_INVALID_VALUE,
        "the host cannot have {len} bytes at {start:?}"
    );
    Ok(())
}

/// Lowers a copy whose bounds have been checked, so that core can only object to an overlap.
pub(super) fn disjoint(copy: CopyBuffer<'_, u8>) -> Result<Lowered<()>> {
    let lowered = copy.lower();
    if let Err(error) = lowered.op() {
        bail!(CL_MEM_COPY_OVERLAP, "{error}");
    }
    Ok(lowered)
}

/// A fill of `range`, which lies at `offset`.
pub(super) fn fill(range: &Buffer<u8>, offset: usize, pattern: &[u8]) -> Result<Lowered<()>> {
    let (width, size) = (pattern.len(), range.len());
    ensure!(
        offset.is_multiple_of(width) && size.is_multiple_of(width),
        CL_INVALID_VALUE,
        "the offset {offset} and the size {size} must be multiples of the pattern's {width} bytes"
    );
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => {
                    let value: [u8; $width] = bytemuck::pod_read_unaligned(pattern);
                    Ok(FillBuffer::new(&range.cast()?, value).lower())
                })*
                _ => bail!(CL_INVALID_VALUE, "a pattern has 1, 2, 4, 8, 16, 32, 64 or 128 bytes, not {width}"),
            }
        };
    }
    by_width!(1 2 4 8 16 32 64 128)
}

pub(super) fn check_migration(flags: u64) -> Result<()> {
    let unknown = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    ensure!(
        unknown == 0,
        CL_INVALID_VALUE,
        "{unknown:#x} are no flags of a migration"
    );
    Ok(())
}
