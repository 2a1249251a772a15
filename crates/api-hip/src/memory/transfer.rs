//! Turning a copy into core's commands.

use std::ptr::NonNull;

use ironwave_core::backend::HostPtr;
use ironwave_core::command::{Callback, CopyBuffer, RawTransfer, WriteBuffer};
use ironwave_core::{self as core, Buffer, Layout, Queue};
use smallvec::SmallVec;

use super::{Extent, MemAccess, Memcpy3DParms, Origin, PitchedPtr, Pos};
use crate::error::{invalid, require};
use crate::order::{enqueue, in_turn};
use crate::state::State;
use crate::{DevicePtr, ErrorCode, Result};

/// Where a box lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: DevicePtr,
    /// From its first byte to its last.
    pub len: usize,
    pitch: usize,
    rows: usize,
}

impl Span {
    /// Places a box that is not empty.
    pub fn new(memory: PitchedPtr, pos: Pos, extent: Extent) -> Result<Self> {
        let PitchedPtr { ptr, pitch, .. } = memory;
        require(!ptr.is_null(), "the pointer is null")?;
        let cause = "the pitch is less than the width";
        ErrorCode::InvalidPitchValue.unless(extent.width <= pitch, cause)?;
        require(pos.x <= pitch - extent.width, "the box leaves its rows")?;
        let bottom = pos.y.saturating_add(extent.height);
        let is_flat = extent.depth == 1 && pos.z == 0;
        let rows = if is_flat { bottom } else { memory.ysize };
        require(bottom <= rows, "the box leaves its slices")?;
        let at = |x: usize, y: usize, z: usize| {
            let row = z.checked_mul(rows)?.checked_add(y)?;
            row.checked_mul(pitch)?.checked_add(x)
        };
        let len = at(extent.width, extent.height - 1, extent.depth - 1);
        let placed = at(pos.x, pos.y, pos.z).zip(len);
        let (offset, len) = placed.ok_or_else(|| invalid("the box exceeds the address space"))?;
        Ok(Self {
            start: ptr.byte_add(offset),
            len,
            pitch,
            rows,
        })
    }

    fn packed(start: DevicePtr, [width, height, depth]: [usize; 3]) -> Self {
        Self {
            start,
            len: width * height * depth,
            pitch: width,
            rows: height,
        }
    }

    /// The place of a smaller box, which is not empty, at `origin` in this one.
    pub fn part(self, origin: [usize; 3], [width, height, depth]: [usize; 3]) -> Self {
        let at = |[x, y, z]: [usize; 3]| (z * self.rows + y) * self.pitch + x;
        Self {
            start: self.start.byte_add(at(origin)),
            len: at([width, height - 1, depth - 1]),
            ..self
        }
    }

    pub fn layout(&self) -> Layout {
        Layout::new([self.pitch, self.rows])
    }

    fn row(&self, y: usize, z: usize) -> *mut u8 {
        self.start
            .byte_add((z * self.rows + y) * self.pitch)
            .as_ptr()
    }

    fn host(&self) -> NonNull<[u8]> {
        let start = NonNull::new(self.start.as_ptr()).unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, self.len)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.start < other.start.byte_add(other.len) && other.start < self.start.byte_add(self.len)
    }
}

struct Side {
    span: Span,
    /// `None` for pageable memory.
    buffer: Option<Buffer<u8>>,
    /// The device, for memory that the host cannot reach.
    device: Option<usize>,
}

/// A checked copy that is not empty. Whoever made its parameters vouched for its pageable sides.
pub(crate) struct Plan(SmallVec<[Part; 1]>);

/// As much of it as has one allocation, or pageable memory, on each side.
struct Part {
    src: Side,
    dst: Side,
    extent: [usize; 3],
}

impl State {
    pub fn plan_copy(&self, copy: &Memcpy3DParms, pageable: [bool; 2]) -> Result<Option<Plan>> {
        let extent = copy.extent.axes();
        if extent.contains(&0) {
            return Ok(None);
        }
        let side = |memory: PitchedPtr, span: Span, is_pageable: bool, access| -> Result<Side> {
            let (mut buffer, mut device) = (None, None);
            if is_pageable {
                self.note_unknown(span.start);
                self.note_wild(memory.ptr);
                let cause = "a pointer is neither the host's nor into a live HIP allocation";
                require(HostPtr::is_possible(span.start.0, span.len), cause)?;
            } else {
                let (mut block, _) = self.find_for_command(memory.ptr)?;
                if block.origin == Origin::Mapped {
                    block = self.find_for_command(span.start)?.0;
                    self.check_access(block, access)?;
                }
                let offset = usize::try_from(span.start.0 - block.base.0).unwrap_or(usize::MAX);
                buffer = Some(block.bytes(offset, span.len)?);
                device = block.is_device_only().then_some(block.device);
            }
            Ok(Side {
                span,
                buffer,
                device,
            })
        };
        let part = |([from, to], extent): ([Span; 2], [usize; 3])| {
            let src = || side(copy.src_ptr, from, pageable[0], MemAccess::Read);
            let dst = || side(copy.dst_ptr, to, pageable[1], MemAccess::ReadWrite);
            // A side whose bounds are known says more about a size that is wrong for both.
            let (src, dst) = match pageable {
                [true, false] => dst().and_then(|dst| Ok((src()?, dst)))?,
                _ => (src()?, dst()?),
            };
            Ok(Part { src, dst, extent })
        };
        let from = Span::new(copy.src_ptr, copy.src_pos, copy.extent)?;
        let to = Span::new(copy.dst_ptr, copy.dst_pos, copy.extent)?;
        let mut pieces = self.split(([from, to], extent));
        // As in `memmove`, no piece may overwrite the source of a later one.
        if from.overlaps(&to) && from.start < to.start {
            pieces.reverse();
        }
        Ok(Some(Plan(
            pieces.into_iter().map(part).collect::<Result<_>>()?,
        )))
    }
}

impl Plan {
    /// The devices of its source and its destination, where all of a side is on one.
    pub fn devices(&self) -> [Option<usize>; 2] {
        let common = |side: fn(&Part) -> &Side| {
            let mut devices = self.0.iter().map(|part| side(part).device);
            devices
                .next()?
                .filter(|&first| devices.all(|it| it == Some(first)))
        };
        [common(|part| &part.src), common(|part| &part.dst)]
    }

    pub fn is_one_overlapping_row(&self) -> bool {
        (self.0.iter()).any(|it| it.extent[1..] == [1, 1] && it.src.span.overlaps(&it.dst.span))
    }

    /// Enqueues the copy. It uses pageable memory in place, when it runs.
    pub fn enqueue(&self, queue: &Queue, after: &[core::Event]) -> Result<core::Event> {
        in_turn(&self.0, queue, after, |part, after| {
            part.enqueue(queue, after)
        })
    }

    /// Enqueues an upload from a copy of the pageable source as it is now.
    pub fn enqueue_staged(&self, queue: &Queue, after: &[core::Event]) -> Result<core::Event> {
        in_turn(&self.0, queue, after, |part, after| {
            part.enqueue_staged(queue, after)
        })
    }

    /// Copies between two pageable sides, now.
    pub fn copy_on_host(&self) {
        let is_pageable = |part: &&Part| part.src.buffer.is_none() && part.dst.buffer.is_none();
        for part in self.0.iter().filter(is_pageable) {
            // SAFETY: both sides are vouched for during the call.
            unsafe { copy_rows(part.src.span, part.dst.span, part.extent) };
        }
    }
}

impl Part {
    fn enqueue(&self, queue: &Queue, after: &[core::Event]) -> Result<core::Event> {
        let (from, to, extent) = (self.src.span, self.dst.span, self.extent);
        let copy = |src: (&Buffer<u8>, Span), dst: (&Buffer<u8>, Span), after: &[core::Event]| {
            let copy = CopyBuffer::new(src.0, dst.0);
            enqueue(
                queue,
                after,
                copy.with_rect(extent, src.1.layout(), dst.1.layout()),
            )
        };
        let transfer = |raw: RawTransfer<'_, u8>| {
            enqueue(
                queue,
                after,
                raw.with_rect(extent, from.layout(), to.layout()),
            )
        };
        Ok(match (&self.src.buffer, &self.dst.buffer) {
            // HIP leaves this undefined, and programs count on it all the same.
            (Some(src), Some(dst)) if from.overlaps(&to) => {
                let between = Span::packed(DevicePtr::NULL, extent);
                let spare = queue.buffer(between.len)?;
                copy((src, from), (&spare, between), after)?;
                copy((&spare, between), (dst, to), &[])
            }
            (Some(src), Some(dst)) => copy((src, from), (dst, to), after),
            // SAFETY: the memory is vouched for until the copy is done: the caller waits for it,
            // or it is a node of a graph.
            (None, Some(dst)) => transfer(unsafe { RawTransfer::write(dst, from.host()) }),
            // SAFETY: as above.
            (Some(src), None) => transfer(unsafe { RawTransfer::read(src, to.host()) }),
            (None, None) => {
                // SAFETY: as above.
                let call = move || unsafe { copy_rows(from, to, extent) };
                enqueue(queue, after, Callback::new(call))
            }
        }?)
    }

    fn enqueue_staged(&self, queue: &Queue, after: &[core::Event]) -> Result<core::Event> {
        let (dst, extent) = (self.dst.buffer.as_ref(), self.extent);
        let dst = dst.ok_or_else(|| invalid("the destination is pageable"))?;
        let staged = bytemuck::allocation::try_zeroed_vec::<u8>(extent.iter().product());
        let cause = "the host has no room to stage the copy";
        let mut staged = staged.map_err(|()| ErrorCode::OutOfMemory.because(cause))?;
        let packed = Span::packed(staged.as_mut_ptr().into(), extent);
        // SAFETY: the source is vouched for during the call, and the vector holds the box.
        unsafe { copy_rows(self.src.span, packed, extent) };
        let write = WriteBuffer::new(dst, staged);
        let write = write.with_rect(extent, packed.layout(), self.dst.span.layout());
        Ok(enqueue(queue, after, write)?)
    }
}

/// # Safety
/// Both boxes must be the host's memory, valid for the copy.
unsafe fn copy_rows(from: Span, to: Span, [width, height, depth]: [usize; 3]) {
    for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy(from.row(y, z), to.row(y, z), width) };
    }
}
