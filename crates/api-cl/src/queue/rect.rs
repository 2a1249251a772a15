//! Transfers of boxes of bytes.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::command::{CopyBuffer, RawTransfer};
use ironwave_core::{Buffer, Layout};

use super::transfer::{check_host, disjoint};
use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::ensure;
use crate::{Error, Event, Mem, Result};

/// Where a box lies in a buffer or in the host's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    /// Its first byte, row and slice.
    pub origin: [usize; 3],
    /// Bytes from one row to the next, or 0 for the box's width.
    pub row_pitch: usize,
    /// Bytes from one slice to the next, or 0 for the box's rows.
    pub slice_pitch: usize,
}

/// A box as core takes it: the span from its first byte to its last, and its layout there.
struct Span {
    offset: usize,
    len: usize,
    layout: Layout,
    pitches: (usize, usize),
}

impl Rect {
    fn span(self, region @ [width, height, depth]: [usize; 3]) -> Result<Span> {
        ensure!(
            !region.contains(&0),
            CL_INVALID_VALUE,
            "the region {region:?} is empty"
        );
        let row = if self.row_pitch == 0 {
            width
        } else {
            self.row_pitch
        };
        ensure!(
            row >= width,
            CL_INVALID_VALUE,
            "the row pitch {row} is less than the width {width}"
        );
        let overflow = || {
            Error::new(
                CL_INVALID_VALUE,
                format!("{self:?} exceeds the address space"),
            )
        };
        let rows = row.checked_mul(height).ok_or_else(overflow)?;
        let slice = if self.slice_pitch == 0 {
            rows
        } else {
            self.slice_pitch
        };
        ensure!(
            slice >= rows && slice.is_multiple_of(row),
            CL_INVALID_VALUE,
            "the slice pitch {slice} must be {height} or more whole rows of {row} bytes"
        );
        let at = |[x, y, z]: [usize; 3]| {
            z.checked_mul(slice)?
                .checked_add(y.checked_mul(row)?)?
                .checked_add(x)
        };
        let ends = at(self.origin).zip(at([width, height - 1, depth - 1]));
        let ends = ends.filter(|(offset, len)| offset.checked_add(*len).is_some());
        let (offset, len) = ends.ok_or_else(overflow)?;
        Ok(Span {
            offset,
            len,
            layout: Layout::new([row, slice / row]),
            pitches: (row, slice),
        })
    }
}

impl Span {
    fn of_buffer(&self, mem: &Mem) -> Result<Buffer<u8>> {
        mem.range(self.offset, self.len)
    }

    fn of_host(&self, host: NonNull<u8>) -> Result<NonNull<[u8]>> {
        check_host(host, self.offset + self.len)?;
        let start = host.map_addr(|address| address.saturating_add(self.offset));
        Ok(NonNull::slice_from_raw_parts(start, self.len))
    }
}

impl Queue {
    /// `clEnqueueReadBufferRect` of `region`: a width in bytes, rows and slices.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for a wrong region or pitch, `CL_INVALID_OPERATION` if the host may not
    /// read.
    ///
    /// # Safety
    /// The host's box must be valid for writes, and otherwise untouched, until the command has
    /// finished.
    pub unsafe fn enqueue_read_rect(
        self: &Arc<Self>,
        (mem, src): (&Mem, Rect),
        (host, dst): (NonNull<u8>, Rect),
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let (src, dst) = (src.span(region)?, dst.span(region)?);
        let range = src.of_buffer(mem)?;
        mem.check_host_reads()?;
        // SAFETY: the caller's promise.
        let read = unsafe { RawTransfer::read(&range, dst.of_host(host)?) };
        let read = read.with_rect(region, src.layout, dst.layout);
        self.submit(CL_COMMAND_READ_BUFFER_RECT, wait, &[mem], read)
    }

    /// `clEnqueueWriteBufferRect`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for a wrong region or pitch, `CL_INVALID_OPERATION` if the host may not
    /// write.
    ///
    /// # Safety
    /// The host's box must be valid for reads, and unchanged, until the command has finished.
    pub unsafe fn enqueue_write_rect(
        self: &Arc<Self>,
        (mem, dst): (&Mem, Rect),
        (host, src): (NonNull<u8>, Rect),
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let (src, dst) = (src.span(region)?, dst.span(region)?);
        let range = dst.of_buffer(mem)?;
        mem.check_host_writes()?;
        // SAFETY: the caller's promise.
        let write = unsafe { RawTransfer::write(&range, src.of_host(host)?) };
        let write = write.with_rect(region, src.layout, dst.layout);
        self.submit(CL_COMMAND_WRITE_BUFFER_RECT, wait, &[mem], write)
    }

    /// `clEnqueueCopyBufferRect`.
    ///
    /// # Errors
    /// Those of [`Queue::enqueue_copy`], and `CL_INVALID_VALUE` for a wrong region or pitch.
    pub fn enqueue_copy_rect(
        self: &Arc<Self>,
        (src_mem, src): (&Mem, Rect),
        (dst_mem, dst): (&Mem, Rect),
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(src_mem).and(self.check_mem(dst_mem))?;
        let (src, dst) = (src.span(region)?, dst.span(region)?);
        let agree = src.pitches.0 == dst.pitches.0 || src.pitches.1 == dst.pitches.1;
        ensure!(
            agree || !std::ptr::eq(src_mem, dst_mem),
            CL_INVALID_VALUE,
            "within one buffer the pitches must agree"
        );
        let (from, to) = (src.of_buffer(src_mem)?, dst.of_buffer(dst_mem)?);
        src_mem.check_readable()?;
        let copy = disjoint(CopyBuffer::new(&from, &to).with_rect(region, src.layout, dst.layout))?;
        self.submit(CL_COMMAND_COPY_BUFFER_RECT, wait, &[src_mem, dst_mem], copy)
    }
}
