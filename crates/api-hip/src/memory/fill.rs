//! The memset calls.

use ironwave_core::backend::observer::Call;
use ironwave_core::command::FillBuffer;
use ironwave_core::{self as core, Buffer, Layout, Pod, Queue};
use smallvec::SmallVec;

use super::transfer::Span;
use super::{Extent, MemAccess, PitchedPtr, Pos};
use crate::error::{invalid, require};
use crate::order::{enqueue, in_turn};
use crate::state::State;
use crate::{DevicePtr, Hip, NodeParams, Result, Stream};

/// `hipMemsetParams`, with a third dimension. Every fill is one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemsetParams {
    /// The destination. The pitch of a single row does not count.
    pub dst: PitchedPtr,
    /// The value, of which an element takes the low bytes.
    pub value: u32,
    /// The bytes of an element: 1, 2 or 4.
    pub element_size: usize,
    /// The box. Its width counts elements.
    pub extent: Extent,
}

impl MemsetParams {
    /// The fill that `hipMemset3D` makes, and with a depth of one `hipMemset2D`.
    pub fn new(dst: PitchedPtr, value: u8, extent: Extent) -> Self {
        Self {
            dst,
            value: value.into(),
            element_size: 1,
            extent,
        }
    }

    /// The fill that `hipMemsetD8`, `hipMemsetD16` and `hipMemsetD32` make.
    pub fn linear(dst: DevicePtr, value: u32, element_size: usize, count: usize) -> Self {
        Self {
            dst: PitchedPtr::new(dst, 0, count, 1),
            value,
            element_size,
            extent: Extent::new(count, 1, 1),
        }
    }
}

/// As much of a fill as lies in one allocation.
pub(crate) struct Part {
    /// From its first byte to its last.
    bytes: Buffer<u8>,
    /// In elements, as the layout is.
    extent: [usize; 3],
    layout: Layout,
}

impl State {
    /// The parts of a fill. An empty one has none.
    pub(crate) fn fill_parts(&self, fill: &MemsetParams) -> Result<SmallVec<[Part; 1]>> {
        require(
            matches!(fill.element_size, 1 | 2 | 4),
            "an element has 1, 2 or 4 bytes",
        )?;
        let (mut dst, mut extent) = (fill.dst, fill.extent);
        if extent.axes().contains(&0) {
            return Ok(SmallVec::new());
        }
        extent.width = extent.width.saturating_mul(fill.element_size);
        if extent.height == 1 && extent.depth == 1 {
            dst.pitch = extent.width;
        }
        if extent.depth == 1 {
            dst.ysize = extent.height;
        }
        let is_whole = dst.pitch.is_multiple_of(fill.element_size);
        require(is_whole, "the pitch is no whole number of elements")?;
        let span = Span::new(dst, Pos::default(), extent);
        let span = span.map_err(|error| invalid(error.reason().to_owned()))?;
        let part = |([span], [width, height, depth]): ([Span; 1], [usize; 3])| {
            let is_whole = width.is_multiple_of(fill.element_size);
            require(is_whole, "an element lies in two mappings")?;
            Ok(Part {
                bytes: self.bytes(span.start, span.len, MemAccess::ReadWrite)?,
                extent: [width / fill.element_size, height, depth],
                layout: Layout::new([dst.pitch / fill.element_size, dst.ysize]),
            })
        };
        self.split(([span], extent.axes()))
            .into_iter()
            .map(part)
            .collect()
    }
}

impl Hip {
    /// `hipMemset`. A fill of device memory returns before it is done.
    ///
    /// # Errors
    /// - `InvalidValue` unless the bytes lie in one HIP allocation, or in writable mappings.
    /// - The [work errors](Self#work-errors), and the [wait errors](Self#wait-errors) if it waits.
    pub fn memset(&self, dst: DevicePtr, value: u8, size: usize) -> Result {
        self.memset_3d(&MemsetParams::linear(dst, value.into(), 1, size))
    }

    /// `hipMemsetAsync`
    ///
    /// # Errors
    /// As for [`Hip::memset`].
    pub fn memset_async(&self, dst: DevicePtr, value: u8, size: usize, stream: Stream) -> Result {
        self.memset_3d_async(&MemsetParams::linear(dst, value.into(), 1, size), stream)
    }

    /// `hipMemsetD32`
    ///
    /// # Errors
    /// As for [`Hip::memset`].
    pub fn memset_d32(&self, dst: DevicePtr, value: u32, count: usize) -> Result {
        self.memset_3d(&MemsetParams::linear(dst, value, 4, count))
    }

    /// `hipMemset3D`, and every other synchronous fill.
    ///
    /// # Errors
    /// Those of [`Hip::memset`], and `InvalidValue` for a wrong element size or pitch.
    pub fn memset_3d(&self, fill: &MemsetParams) -> Result {
        self.memset_with_stream(fill, Stream::NULL)
    }

    /// [`Hip::memset_3d`] in the order of another stream.
    ///
    /// # Errors
    /// As for [`Hip::memset_3d`]. It cannot be captured.
    pub fn memset_with_stream(&self, fill: &MemsetParams, stream: Stream) -> Result {
        let _call = Call::enter("hipMemset");
        let mut state = self.state();
        let route = state.route(stream)?;
        let found = state.find(fill.dst.ptr);
        let waits = found.is_ok_and(|(block, _)| !block.is_device_only())
            || state.has_sync_memops(fill.dst.ptr);
        drop(state);
        let event = route.follow(|queue, after| self.run_fill(fill, queue, after))?;
        self.wait(route.device, waits.then_some(event).as_slice())
    }

    /// `hipMemset3DAsync`, and every other asynchronous fill.
    ///
    /// # Errors
    /// As for [`Hip::memset_3d`].
    pub fn memset_3d_async(&self, fill: &MemsetParams, stream: Stream) -> Result {
        let _call = Call::enter("hipMemsetAsync");
        self.submit_params(stream, NodeParams::Memset(*fill))
    }

    pub(crate) fn run_fill(
        &self,
        fill: &MemsetParams,
        queue: &Queue,
        after: &[core::Event],
    ) -> Result<core::Event> {
        fn run<T: Pod>(
            part: &Part,
            value: T,
            queue: &Queue,
            after: &[core::Event],
        ) -> Result<core::Event> {
            let elements = part.bytes.cast::<T>()?;
            let fill = FillBuffer::new(&elements, value).with_rect(part.extent, part.layout);
            Ok(enqueue(queue, after, fill)?)
        }

        let parts = self.state().fill_parts(fill)?;
        // Arrays of bytes, because the start need not be aligned.
        let [a, b, c, d] = fill.value.to_le_bytes();
        in_turn(&parts, queue, after, |part, after| {
            match fill.element_size {
                1 => run(part, a, queue, after),
                2 => run(part, [a, b], queue, after),
                _ => run(part, [a, b, c, d], queue, after),
            }
        })
    }
}
