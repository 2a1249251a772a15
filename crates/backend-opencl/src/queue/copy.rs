//! Copies of a box of bytes between any two places.

use std::ffi::c_void;
use std::ptr::null_mut;

use ironwave_core::Result;
use ironwave_core::backend::{Allocation, Place, Region, Storage};
use opencl_sys as cl;

use super::steps::{Steps, enqueue};
use crate::memory::{ClMemory, buffer};

/// The width in bytes, the rows and the slices of a box.
pub(super) type Extent = [usize; 3];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    Buffer(cl::cl_mem),
    Host(*mut c_void),
}

/// Where a box lies, in the driver's terms.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub base: Base,
    pub offset: usize,
    pub row: usize,
    pub slice: usize,
}

impl Base {
    fn of(allocation: &Allocation) -> Result<Self> {
        Ok(match ClMemory::of(allocation)? {
            ClMemory::Device(block) | ClMemory::Shared(block) => Self::Buffer(block.buffer()),
            ClMemory::Host(host) => Self::Host(host.pointer(0)),
        })
    }
}

impl Side {
    pub fn of(place: &Place) -> Result<Self> {
        Ok(Self {
            base: match &place.storage {
                Storage::Allocation(allocation) => Base::of(allocation)?,
                Storage::Host(host) => Base::Host(host.get().as_ptr().cast()),
            },
            offset: place.offset,
            row: place.row_pitch,
            slice: place.slice_pitch,
        })
    }

    pub fn of_region(region: &Region) -> Result<Self> {
        let whole = Self::packed(Base::of(&region.allocation)?, [region.len, 1, 1]);
        Ok(whole.advanced(region.offset))
    }

    /// A box with no gaps, at the start of `base`.
    pub fn packed(base: Base, [width, height, _]: Extent) -> Self {
        Self {
            base,
            offset: 0,
            row: width,
            slice: width * height,
        }
    }

    pub fn advanced(mut self, bytes: usize) -> Self {
        self.offset += bytes;
        self
    }

    /// The bytes from a box's first to its last.
    fn span(&self, [width, height, depth]: Extent) -> usize {
        (depth - 1) * self.slice + (height - 1) * self.row + width
    }

    pub fn is_contiguous(&self, extent: Extent) -> bool {
        self.span(extent) == extent.iter().product::<usize>()
    }

    /// The offset as a column, a row and a slice.
    fn origin(&self) -> [usize; 3] {
        let (slice, within) = (self.offset / self.slice, self.offset % self.slice);
        [within % self.row, within / self.row, slice]
    }
}

/// Copies a box to one that it does not overlap.
///
/// # Safety
/// Both boxes must lie in memory that stays valid until the steps have finished.
pub(super) unsafe fn copy(
    steps: &mut Steps<'_>,
    src: Side,
    dst: Side,
    extent: Extent,
) -> Result<()> {
    let linear = src.is_contiguous(extent) && dst.is_contiguous(extent);
    let (len, size, wait) = (
        extent.iter().product(),
        extent.as_ptr(),
        cl::CL_NON_BLOCKING,
    );
    let (from, to, corner) = (src.origin(), dst.origin(), [0_usize; 3]);
    let (from, to, corner) = (from.as_ptr(), to.as_ptr(), corner.as_ptr());
    // SAFETY: the caller's promise. The driver reads the origins and the size during the call.
    unsafe {
        match (src.base, dst.base) {
            (Base::Host(host), Base::Buffer(buffer)) => {
                let host = host.wrapping_byte_add(src.offset);
                if linear {
                    enqueue!(
                        steps,
                        clEnqueueWriteBuffer(buffer, wait, dst.offset, len, host)
                    )?;
                } else {
                    enqueue!(
                        steps,
                        clEnqueueWriteBufferRect(
                            buffer, wait, to, corner, size, dst.row, dst.slice, src.row, src.slice,
                            host,
                        )
                    )?;
                }
            }
            (Base::Buffer(buffer), Base::Host(host)) => {
                let host = host.wrapping_byte_add(dst.offset);
                if linear {
                    enqueue!(
                        steps,
                        clEnqueueReadBuffer(buffer, wait, src.offset, len, host)
                    )?;
                } else {
                    enqueue!(
                        steps,
                        clEnqueueReadBufferRect(
                            buffer, wait, from, corner, size, src.row, src.slice, dst.row,
                            dst.slice, host,
                        )
                    )?;
                }
            }
            (Base::Buffer(a), Base::Buffer(b)) if linear => {
                enqueue!(
                    steps,
                    clEnqueueCopyBuffer(a, b, src.offset, dst.offset, len)
                )?;
            }
            (Base::Buffer(a), Base::Buffer(b)) if a != b || direct(src, dst, extent) => {
                enqueue!(
                    steps,
                    clEnqueueCopyBufferRect(
                        a, b, from, to, size, src.row, src.slice, dst.row, dst.slice,
                    )
                )?;
            }
            // OpenCL has no copy from host to host either.
            _ => with_scratch(steps, extent, |steps, scratch| {
                copy(steps, src, scratch, extent)?;
                copy(steps, scratch, dst, extent)
            })?,
        }
    }
    Ok(())
}

/// Whether every driver copies between these boxes of one buffer. The specification demands equal
/// pitches, and drivers differ on whether interleaved rows overlap.
fn direct(src: Side, dst: Side, extent: Extent) -> bool {
    (src.row, src.slice) == (dst.row, dst.slice)
        && src.offset.abs_diff(dst.offset) >= src.span(extent)
}

/// Lends `work` a packed box in a new buffer. The driver frees it once its commands are done.
pub(super) fn with_scratch(
    steps: &mut Steps<'_>,
    extent: Extent,
    work: impl FnOnce(&mut Steps<'_>, Side) -> Result<()>,
) -> Result<()> {
    // SAFETY: no host memory is involved.
    let scratch = unsafe { buffer(steps.context(), 0, extent.iter().product(), null_mut()) }?;
    work(steps, Side::packed(Base::Buffer(scratch.raw()), extent))
}
