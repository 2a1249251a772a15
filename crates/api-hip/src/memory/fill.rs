//! The memset calls.

use ironwave_core::backend::witness::Call;
use ironwave_core::command::{FillBuffer, Marker};
use ironwave_core::{self as core, Buffer, Layout, Pod, Queue};

use super::transfer::Span;
use super::{Extent, PitchedPtr, Pos};
use crate::error::{invalid, require};
use crate::order::enqueue;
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

impl State {
    /// The bytes that a fill spans and its box in bytes, unless it is empty.
    pub(crate) fn fill_target(
        &self,
        fill: &MemsetParams,
    ) -> Result<Option<(Buffer<u8>, PitchedPtr)>> {
        require(
            matches!(fill.element_size, 1 | 2 | 4),
            "an element has 1, 2 or 4 bytes",
        )?;
        let (mut dst, mut extent) = (fill.dst, fill.extent);
        if extent.axes().contains(&0) {
            return Ok(None);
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
        Ok(Some((self.bytes(span.start, span.len)?, dst)))
    }
}

impl Hip {
    /// `hipMemset`. A fill of device memory returns before it is done.
    pub fn memset(&self, dst: DevicePtr, value: u8, size: usize) -> Result {
        self.memset_3d(&MemsetParams::linear(dst, value.into(), 1, size))
    }

    /// `hipMemsetAsync`
    pub fn memset_async(&self, dst: DevicePtr, value: u8, size: usize, stream: Stream) -> Result {
        self.memset_3d_async(&MemsetParams::linear(dst, value.into(), 1, size), stream)
    }

    /// `hipMemsetD32`
    pub fn memset_d32(&self, dst: DevicePtr, value: u32, count: usize) -> Result {
        self.memset_3d(&MemsetParams::linear(dst, value, 4, count))
    }

    /// `hipMemset3D`, and every other synchronous fill.
    pub fn memset_3d(&self, fill: &MemsetParams) -> Result {
        self.memset_with_stream(fill, Stream::NULL)
    }

    /// [`Hip::memset_3d`] in the order of another stream.
    pub fn memset_with_stream(&self, fill: &MemsetParams, stream: Stream) -> Result {
        let _call = Call::enter("hipMemset");
        let mut state = self.state();
        let route = state.route(stream)?;
        let found = state.find(fill.dst.ptr);
        let waits = found.is_ok_and(|(block, _)| !block.is_device_only());
        drop(state);
        let event = self.run_fill(fill, &route.queue, &route.after)?;
        self.wait(route.device, waits.then_some(event).as_slice())
    }

    /// `hipMemset3DAsync`, and every other asynchronous fill.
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
            (bytes, dst): (Buffer<u8>, PitchedPtr),
            extent: Extent,
            value: T,
            (queue, after): (&Queue, &[core::Event]),
        ) -> core::Result<core::Event> {
            let elements = bytes.cast::<T>()?;
            let layout = Layout::new([dst.pitch / size_of::<T>(), dst.ysize]);
            let fill = FillBuffer::new(&elements, value).with_rect(extent.axes(), layout);
            enqueue(queue, after, fill)
        }

        let target = self.state().fill_target(fill)?;
        // Arrays of bytes, because the start need not be aligned.
        let ([a, b, c, d], place) = (fill.value.to_le_bytes(), (queue, after));
        Ok(match (target, fill.element_size) {
            (None, _) => enqueue(queue, after, Marker),
            (Some(target), 1) => run(target, fill.extent, a, place),
            (Some(target), 2) => run(target, fill.extent, [a, b], place),
            (Some(target), _) => run(target, fill.extent, [a, b, c, d], place),
        }?)
    }
}
