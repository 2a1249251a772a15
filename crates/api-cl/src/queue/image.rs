//! Reads, writes, copies, fills and maps of images.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::observer::{Call, RuntimeEvent};
use ironwave_core::command::{CopyBuffer, FillImage, Lowered, Marker, RawTransfer};
use ironwave_core::surface::RawMap;
use ironwave_core::{Buffer, Command, Image, ImageKind, Layout};

use super::map::{check_access, check_map};
use super::transfer::{check_host, disjoint};
use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::ensure;
use crate::mem::{Map, pixel};
use crate::{Error, Event, Mem, Result};

/// An image, and the pixel at which a region starts in it.
pub type ImageAt<'a> = (&'a Mem, [usize; 3]);

/// Pixels in the host's memory.
#[derive(Clone, Copy, Debug)]
pub struct Pixels {
    /// The first.
    pub start: NonNull<u8>,
    /// Bytes from one row to the next, or 0 for no gap.
    pub row_pitch: usize,
    /// Bytes from one slice or layer to the next, or 0 for no gap.
    pub slice_pitch: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Read,
    Write,
}

/// A copy between `view` and the host's pixels, which start at `host` and have these pitches. That
/// of the slices is a multiple of the other.
///
/// # Safety
/// The host's pixels must be valid for the copy until it has finished.
unsafe fn transfer(
    view: &Image,
    host: *mut u8,
    (row, slice): (usize, usize),
    direction: Direction,
) -> Lowered<()> {
    let extent @ [width, height, depth] = view.desc().extent();
    let len = (depth - 1) * slice + (height - 1) * row + width;
    let host =
        NonNull::slice_from_raw_parts(NonNull::new(host).unwrap_or(NonNull::dangling()), len);
    let (ours, theirs) = (view.layout(), Layout::new([row, slice / row]));
    // SAFETY: the caller's promise.
    let copy = unsafe {
        match direction {
            Direction::Read => {
                RawTransfer::read(view.bytes(), host).with_rect(extent, ours, theirs)
            }
            Direction::Write => {
                RawTransfer::write(view.bytes(), host).with_rect(extent, theirs, ours)
            }
        }
    };
    copy.lower()
}

impl Pixels {
    /// The bytes between the rows and between the slices of `view`, as core counts those.
    fn pitches(self, view: &Image) -> Result<(usize, usize)> {
        let (kind, [width, height, depth]) = (view.desc().kind, view.desc().extent());
        let or = |given: usize, packed: usize| if given == 0 { packed } else { given };
        let row = or(self.row_pitch, width);
        let layer = match kind {
            ImageKind::D1Array => row,
            _ => row.saturating_mul(height),
        };
        let slice = or(self.slice_pitch, layer);
        let has_slices = matches!(
            kind,
            ImageKind::D1Array | ImageKind::D2Array | ImageKind::D3
        );
        ensure!(
            row >= width && slice >= layer && (has_slices || self.slice_pitch == 0),
            CL_INVALID_VALUE,
            "the pitches {} and {} do not suit {view:?}",
            self.row_pitch,
            self.slice_pitch
        );
        let (row, slice) = match kind {
            ImageKind::D1Array => (slice, slice.saturating_mul(height)),
            _ => (row, slice),
        };
        check_host(self.start, slice.saturating_mul(depth))?;
        Ok((row, slice))
    }
}

impl Queue {
    fn view(&self, (mem, origin): ImageAt<'_>, region: [usize; 3]) -> Result<Image> {
        self.check_mem(mem)?;
        let view = mem.image()?.view(origin, region).map_err(Error::from);
        view.inspect_err(|error| {
            if !region.contains(&0) {
                let (bytes, reason) = (None, error.reason());
                (self.context.runtime()).emit(|| RuntimeEvent::RefusedTransfer { bytes, reason });
            }
        })
    }

    /// `clEnqueueReadImage` of `region`, which counts pixels.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for a wrong region or pitch, `CL_INVALID_OPERATION` if the host may not
    /// read.
    ///
    /// # Safety
    /// The host's pixels must be valid for writes, and otherwise untouched, until the command has
    /// finished.
    pub unsafe fn enqueue_read_image(
        self: &Arc<Self>,
        image: ImageAt<'_>,
        host: Pixels,
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        // SAFETY: the caller's promise.
        unsafe { self.move_pixels(image, host, region, Direction::Read, wait) }
    }

    /// `clEnqueueWriteImage`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for a wrong region or pitch, `CL_INVALID_OPERATION` if the host may not
    /// write.
    ///
    /// # Safety
    /// The host's pixels must be valid for reads, and unchanged, until the command has finished.
    pub unsafe fn enqueue_write_image(
        self: &Arc<Self>,
        image: ImageAt<'_>,
        host: Pixels,
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        // SAFETY: the caller's promise.
        unsafe { self.move_pixels(image, host, region, Direction::Write, wait) }
    }

    /// # Safety
    /// The host's pixels must be valid for the copy until it has finished.
    unsafe fn move_pixels(
        self: &Arc<Self>,
        image @ (mem, origin): ImageAt<'_>,
        host: Pixels,
        region @ [width, height, depth]: [usize; 3],
        direction: Direction,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let view = self.view(image, region)?;
        let (start, (row, slice)) = (host.start.as_ptr(), host.pitches(&view)?);
        let kind = match direction {
            Direction::Read => mem.check_host_reads().and(Ok(CL_COMMAND_READ_IMAGE))?,
            Direction::Write => mem.check_host_writes().and(Ok(CL_COMMAND_WRITE_IMAGE))?,
        };
        // OpenCL allows a transfer between an image and its own host pointer.
        if mem
            .in_place(view.desc().offset(origin))
            .is_some_and(|it| it.get() == host.start)
        {
            return self.submit(kind, wait, &[mem], Marker);
        }
        if slice.is_multiple_of(row) {
            // SAFETY: the caller's promise.
            return self.submit(kind, wait, &[mem], unsafe {
                transfer(&view, start, (row, slice), direction)
            });
        }
        // A box of core's has whole rows between its slices, so these go one by one.
        self.issue(kind, wait, &[mem], |set, after| {
            let one = |z: usize| {
                let (view, start) = (
                    view.view([0, 0, z], [width, height])?,
                    start.wrapping_add(z * slice),
                );
                // SAFETY: the caller's promise.
                set.enqueue_after(after, unsafe {
                    transfer(&view, start, (row, row * height), direction)
                })
            };
            set.enqueue_after(&(0..depth).map(one).collect::<Result<Vec<_>, _>>()?, Marker)
        })
    }

    /// `clEnqueueCopyImage`.
    ///
    /// # Errors
    /// `CL_IMAGE_FORMAT_MISMATCH`, `CL_INVALID_VALUE` for a wrong region, and
    /// `CL_MEM_COPY_OVERLAP`.
    pub fn enqueue_copy_image(
        self: &Arc<Self>,
        src: ImageAt<'_>,
        dst: ImageAt<'_>,
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let formats = [src.0.image()?, dst.0.image()?].map(|it| it.desc().format);
        ensure!(
            formats[0] == formats[1],
            CL_IMAGE_FORMAT_MISMATCH,
            "the formats differ: {formats:?}"
        );
        let (from, to) = (self.view(src, region)?, self.view(dst, region)?);
        let copy = CopyBuffer::new(from.bytes(), to.bytes());
        let copy = disjoint(copy.with_rect(from.desc().extent(), from.layout(), to.layout()))?;
        self.submit(CL_COMMAND_COPY_IMAGE, wait, &[src.0, dst.0], copy)
    }

    /// `clEnqueueCopyImageToBuffer`. The pixels lie in the buffer with no gap, from `offset` on.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if the region is empty or leaves either, and `CL_MEM_COPY_OVERLAP`.
    pub fn enqueue_copy_image_to_buffer(
        self: &Arc<Self>,
        src: ImageAt<'_>,
        (dst, offset): (&Mem, usize),
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let (view, packed, extent) = self.beside(src, (dst, offset), region)?;
        let copy = CopyBuffer::new(view.bytes(), &packed);
        let copy = disjoint(copy.with_rect(extent, view.layout(), Layout::new(extent)))?;
        self.submit(CL_COMMAND_COPY_IMAGE_TO_BUFFER, wait, &[src.0, dst], copy)
    }

    /// `clEnqueueCopyBufferToImage`.
    ///
    /// # Errors
    /// Those of [`Queue::enqueue_copy`], and `CL_INVALID_VALUE` if the region is empty.
    pub fn enqueue_copy_buffer_to_image(
        self: &Arc<Self>,
        (src, offset): (&Mem, usize),
        dst: ImageAt<'_>,
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let (view, packed, extent) = self.beside(dst, (src, offset), region)?;
        src.check_readable()?;
        let copy = CopyBuffer::new(&packed, view.bytes());
        let copy = disjoint(copy.with_rect(extent, Layout::new(extent), view.layout()))?;
        self.submit(CL_COMMAND_COPY_BUFFER_TO_IMAGE, wait, &[src, dst.0], copy)
    }

    /// A region of an image, as many bytes of a buffer, and the region's extent in bytes.
    fn beside(
        &self,
        image: ImageAt<'_>,
        (buffer, offset): (&Mem, usize),
        region: [usize; 3],
    ) -> Result<(Image, Buffer<u8>, [usize; 3])> {
        self.check_mem(buffer)?;
        let view = self.view(image, region)?;
        let extent = view.desc().extent();
        Ok((view, buffer.range(offset, extent.iter().product())?, extent))
    }

    /// `clEnqueueFillImage`. `colour` has the bits of four floats, or four integers if the image's
    /// channels are those.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if the region is empty, or leaves the image.
    pub fn enqueue_fill_image(
        self: &Arc<Self>,
        image: ImageAt<'_>,
        colour: [u32; 4],
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let view = self.view(image, region)?;
        let pixel = pixel(view.desc().format, colour);
        self.submit(
            CL_COMMAND_FILL_IMAGE,
            wait,
            &[image.0],
            FillImage::new(&view, &pixel),
        )
    }

    /// `clEnqueueMapImage`. The pixels are the host's as a buffer's are after [`Queue::enqueue_map`].
    ///
    /// # Errors
    /// As for [`Queue::enqueue_map`].
    pub fn enqueue_map_image(
        self: &Arc<Self>,
        image @ (mem, origin): ImageAt<'_>,
        flags: u64,
        region: [usize; 3],
        wait: WaitList<'_>,
    ) -> Result<(Pixels, Arc<Event>)> {
        let _call = Call::enter("clEnqueueMapImage");
        let view = self.view(image, region)?;
        let (desc, offset) = (view.desc(), view.desc().offset(origin));
        check_map(flags, desc.span())?;
        check_access(mem, flags)?;
        let (start, pitches) = (mem.map_address(offset)?, (desc.row_pitch, desc.slice_pitch));
        let command = match mem.in_place(offset) {
            // SAFETY: this surface makes no `Mapped`.
            Some(_) => unsafe { RawMap::begin(view.bytes()) }.lower(),
            None if flags == CL_MAP_WRITE_INVALIDATE_REGION => Marker.lower(),
            // SAFETY: as for a buffer's map.
            None => unsafe { transfer(&view, start.get().as_ptr(), pitches, Direction::Read) },
        };
        let (row_pitch, slice_pitch) = mem.pitches()?;
        let map = Map {
            start,
            offset,
            size: desc.span(),
            writes: flags != CL_MAP_READ,
            pixels: Some((origin, region)),
        };
        let event = self.begin_map(CL_COMMAND_MAP_IMAGE, mem, map, command, wait)?;
        Ok((
            Pixels {
                start: start.get(),
                row_pitch,
                slice_pitch,
            },
            event,
        ))
    }

    /// The command that ends `map`, which is of `region` at `origin`.
    pub(super) fn unmap_pixels(
        &self,
        mem: &Mem,
        map: Map,
        (origin, region): ([usize; 3], [usize; 3]),
    ) -> Result<Lowered<()>> {
        let view = self.view((mem, origin), region)?;
        let start = map.start.get().as_ptr();
        let pitches = (view.desc().row_pitch, view.desc().slice_pitch);
        Ok(match mem.in_place(map.offset) {
            // SAFETY: this surface makes no `Mapped`.
            Some(_) => unsafe { RawMap::end(view.bytes()) }.lower(),
            // SAFETY: as for the read that began the map.
            None if map.writes => unsafe { transfer(&view, start, pitches, Direction::Write) },
            None => Marker.lower(),
        })
    }
}
