//! Copies of a box of bytes between any two places.

use std::ffi::c_void;
use std::ptr::null_mut;

use ironwave_core::Result;
use ironwave_core::backend::{Allocation, Place, Region, Storage};
use opencl_sys as cl;

use super::steps::{Steps, enqueue};
use crate::memory::{ClMemory, buffer};
use crate::sys::{Call, query};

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
            ClMemory::Bus(bus) => Self::Buffer(bus.block.buffer()),
            ClMemory::Host(host) => match host.block() {
                Some(block) => Self::Buffer(block.buffer()),
                None => Self::Host(host.pointer(0)),
            },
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

    /// The same box with no slice pitch beyond its need.
    fn tightened(mut self, [_, height, depth]: Extent) -> Self {
        if depth == 1 {
            self.slice = self.row * height;
        }
        self
    }

    /// Whether the box, with its pitches in full, is larger than its buffer. NVIDIA's driver
    /// refuses such a box even where all of its bytes lie inside.
    ///
    /// # Safety
    /// The buffer must be alive.
    unsafe fn outgrows_buffer(&self, depth: usize) -> Call<bool> {
        let Base::Buffer(buffer) = self.base else {
            return Ok(false);
        };
        // SAFETY: the caller's promise.
        let size = unsafe { query!(clGetMemObjectInfo(buffer, cl::CL_MEM_SIZE)) };
        Ok(self.slice.saturating_mul(depth) > size.value::<usize>()?)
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
    let (src, dst) = (src.tightened(extent), dst.tightened(extent));
    // SAFETY: the caller's promise, and the two parts make up the box.
    unsafe {
        if !linear && (src.outgrows_buffer(extent[2])? || dst.outgrows_buffer(extent[2])?) {
            // All but the last slice, or row, fit with their pitches.
            let (axis, src_pitch, dst_pitch) = match extent[2] {
                1 => (1, src.row, dst.row),
                _ => (2, src.slice, dst.slice),
            };
            let (mut most, mut last) = (extent, extent);
            (most[axis], last[axis]) = (extent[axis] - 1, 1);
            copy(steps, src, dst, most)?;
            let (src, dst) = (
                src.advanced(most[axis] * src_pitch),
                dst.advanced(most[axis] * dst_pitch),
            );
            return copy(steps, src, dst, last);
        }
    }
    let (len, size, wait) = (
        extent.iter().product(),
        extent.as_ptr(),
        cl::CL_NON_BLOCKING,
    );
    // NVIDIA's driver miscounts an origin that names a slice, so each offset is one long column.
    let (from, to, corner) = ([src.offset, 0, 0], [dst.offset, 0, 0], [0_usize; 3]);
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
                    let wait = u32::from(steps.blocks);
                    enqueue!(
                        steps,
                        clEnqueueReadBuffer(buffer, wait, src.offset, len, host)
                    )?;
                    steps.has_ended = steps.blocks;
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
            // Within one buffer the specification demands equal pitches.
            (Base::Buffer(a), Base::Buffer(b))
                if a != b || (src.row, src.slice) == (dst.row, dst.slice) =>
            {
                let copied = enqueue!(
                    steps,
                    clEnqueueCopyBufferRect(
                        a, b, from, to, size, src.row, src.slice, dst.row, dst.slice,
                    )
                );
                match copied {
                    // Drivers see an overlap in some boxes that only lie close together.
                    Err(refusal) if refusal.code == cl::CL_MEM_COPY_OVERLAP => {
                        bounce(steps, src, dst, extent)?;
                    }
                    copied => copied?,
                }
            }
            // OpenCL has no copy from host to host either.
            _ => bounce(steps, src, dst, extent)?,
        }
    }
    Ok(())
}

/// Copies by way of a scratch buffer.
///
/// # Safety
/// As for [`copy`].
unsafe fn bounce(steps: &mut Steps<'_>, src: Side, dst: Side, extent: Extent) -> Result<()> {
    // SAFETY: the caller's promise, and the scratch box has this extent.
    with_scratch(steps, extent, |steps, scratch| unsafe {
        copy(steps, src, scratch, extent)?;
        copy(steps, scratch, dst, extent)
    })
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
