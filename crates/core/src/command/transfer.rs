//! Copies and fills.

use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::rect::{Side, overlap};
use super::{Command, Dims, Layout, Lowered};
use crate::backend::{CopyOp, FillOp, HostPtr, Op, Storage};
use crate::completion::Output;
use crate::engine::Request;
use crate::sync::{Mutex, lock};
use crate::{Buffer, Error, Result};

/// A box, and where it lies in the source and in the destination.
#[derive(Clone, Copy, Debug)]
struct Rect {
    extent: Dims,
    src: Layout,
    dst: Layout,
}

#[derive(Clone, Copy, Debug)]
enum Direction {
    ToDevice,
    ToHost,
}

macro_rules! with_rect {
    () => {
        /// Copies only a box of `extent` elements, which lies at `src` in the source and at `dst`
        /// in the destination. The two may then differ in length.
        #[must_use]
        pub fn with_rect(mut self, extent: impl Into<Dims>, src: Layout, dst: Layout) -> Self {
            let extent = extent.into();
            self.rect = Some(Rect { extent, src, dst });
            self
        }
    };
}

/// Copies between buffers, on one device or across two.
#[derive(Debug)]
pub struct CopyBuffer<'a, T> {
    src: &'a Buffer<T>,
    dst: &'a Buffer<T>,
    rect: Option<Rect>,
}

impl<'a, T: Pod> CopyBuffer<'a, T> {
    /// Copies `src` to `dst`, which has the same length and does not overlap it.
    pub fn new(src: &'a Buffer<T>, dst: &'a Buffer<T>) -> Self {
        let rect = None;
        Self { src, dst, rect }
    }

    with_rect!();
}

impl<T: Pod> Command for CopyBuffer<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let (src, dst) = (side("source", self.src), side("destination", self.dst));
        Lowered::unit(copy_op(src, dst, self.rect, size_of::<T>()))
    }
}

/// Copies from the host, and hands the host's memory back.
pub struct WriteBuffer<'a, T, H> {
    dst: &'a Buffer<T>,
    host: H,
    rect: Option<Rect>,
}

impl<'a, T: Pod, H: AsRef<[T]> + Send + 'static> WriteBuffer<'a, T, H> {
    /// Copies `host` to `dst`, which has the same length.
    pub fn new(dst: &'a Buffer<T>, host: H) -> Self {
        let rect = None;
        Self { dst, host, rect }
    }

    with_rect!();
}

impl<T: Pod, H: AsRef<[T]> + Send + 'static> Command for WriteBuffer<'_, T, H> {
    type Output = H;

    fn lower(self) -> Lowered<H> {
        lend(self.host, |host| {
            let slice = NonNull::from((*host).as_ref());
            transfer_op(self.dst, slice, Direction::ToDevice, self.rect)
        })
    }
}

/// Copies to the host, and hands the host's memory back.
pub struct ReadBuffer<'a, T, H> {
    src: &'a Buffer<T>,
    host: H,
    rect: Option<Rect>,
}

impl<'a, T: Pod, H: AsMut<[T]> + Send + 'static> ReadBuffer<'a, T, H> {
    /// Copies `src` to `host`, which has the same length.
    pub fn new(src: &'a Buffer<T>, host: H) -> Self {
        let rect = None;
        Self { src, host, rect }
    }

    with_rect!();
}

impl<T: Pod, H: AsMut<[T]> + Send + 'static> Command for ReadBuffer<'_, T, H> {
    type Output = H;

    fn lower(self) -> Lowered<H> {
        lend(self.host, |host| {
            let slice = NonNull::from(host.as_mut());
            transfer_op(self.src, slice, Direction::ToHost, self.rect)
        })
    }
}

/// Copies between a buffer and host memory that the caller goes on owning.
#[derive(Debug)]
pub struct RawTransfer<'a, T> {
    buffer: &'a Buffer<T>,
    host: NonNull<[T]>,
    direction: Direction,
    rect: Option<Rect>,
}

impl<'a, T: Pod> RawTransfer<'a, T> {
    /// Copies `host` to `dst`, which has the same length.
    ///
    /// # Safety
    /// The bytes that are copied must be valid for reads, and unchanged, from each enqueue of the
    /// command until it has finished.
    pub unsafe fn write(dst: &'a Buffer<T>, host: NonNull<[T]>) -> Self {
        Self::new(dst, host, Direction::ToDevice)
    }

    /// Copies `src` to `host`, which has the same length.
    ///
    /// # Safety
    /// The bytes that are copied to must be valid for writes, and otherwise untouched, from each
    /// enqueue of the command until it has finished.
    pub unsafe fn read(src: &'a Buffer<T>, host: NonNull<[T]>) -> Self {
        Self::new(src, host, Direction::ToHost)
    }

    fn new(buffer: &'a Buffer<T>, host: NonNull<[T]>, direction: Direction) -> Self {
        Self {
            buffer,
            host,
            direction,
            rect: None,
        }
    }

    pub(crate) fn op(&self) -> Result<Op> {
        transfer_op(self.buffer, self.host, self.direction, self.rect)
    }

    with_rect!();
}

impl<T: Pod> Command for RawTransfer<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        Lowered::unit(self.op())
    }
}

/// Sets elements to one value.
#[derive(Debug)]
pub struct FillBuffer<'a, T> {
    dst: &'a Buffer<T>,
    value: T,
    rect: Option<(Dims, Layout)>,
}

impl<'a, T: Pod> FillBuffer<'a, T> {
    /// Sets every element of `dst` to `value`.
    pub fn new(dst: &'a Buffer<T>, value: T) -> Self {
        let rect = None;
        Self { dst, value, rect }
    }

    /// Fills only a box of `extent` elements, which lies at `layout`.
    #[must_use]
    pub fn with_rect(mut self, extent: impl Into<Dims>, layout: Layout) -> Self {
        self.rect = Some((extent.into(), layout));
        self
    }

    fn op(&self) -> Result<Op> {
        let (side, size) = (side("destination", self.dst), size_of::<T>());
        let [width, height, depth] = self.rect.map_or([self.dst.len(), 1, 1], |r| r.0.padded(1));
        if [width, height, depth].contains(&0) {
            return Ok(Op::Marker);
        }
        let dst = match self.rect {
            Some((_, layout)) => side.boxed(layout, [width, height, depth], size)?,
            None => side.whole(),
        };
        Ok(Op::Fill(FillOp {
            dst,
            extent: [width * size, height, depth],
            pattern: bytemuck::bytes_of(&self.value).into(),
        }))
    }
}

impl<T: Pod> Command for FillBuffer<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        Lowered::unit(self.op())
    }
}

/// Moves `host` to where it will stay, and only then lets `lower` point into it. Nothing touches
/// it again until the command has finished or is refused, so the borrow lasts in effect.
fn lend<H: Send + 'static>(host: H, lower: impl FnOnce(&mut H) -> Result<Op>) -> Lowered<H> {
    let cell = Arc::new(Mutex::new(None));
    let op = lower(lock(&cell).insert(host));
    let request = op.map(|op| Request {
        keep: Some(cell.clone()),
        ..op.into()
    });
    let output = Output::Shared(cell);
    Lowered { request, output }
}

fn side<T>(what: &'static str, buffer: &Buffer<T>) -> Side {
    Side {
        what,
        storage: Storage::Allocation(buffer.region.allocation.clone()),
        offset: buffer.region.offset,
        len: buffer.region.len,
    }
}

/// A copy between `buffer` and `host`. Whoever enqueues it keeps `host` valid until it finishes.
fn transfer_op<T: Pod>(
    buffer: &Buffer<T>,
    host: NonNull<[T]>,
    direction: Direction,
    rect: Option<Rect>,
) -> Result<Op> {
    let host = |what| Side {
        what,
        storage: Storage::Host(HostPtr::new(host.cast())),
        offset: 0,
        len: host.len() * size_of::<T>(),
    };
    let (src, dst) = match direction {
        Direction::ToDevice => (host("source"), side("destination", buffer)),
        Direction::ToHost => (side("source", buffer), host("destination")),
    };
    copy_op(src, dst, rect, size_of::<T>())
}

/// A checked copy of elements of `size` bytes.
fn copy_op(src: Side, dst: Side, rect: Option<Rect>, size: usize) -> Result<Op> {
    if rect.is_none() && src.len != dst.len {
        let (from, to) = (src.len / size, dst.len / size);
        let reason = format!("the source has {from} elements and the destination {to}");
        return Err(Error::invalid("copy", reason));
    }
    let elements = rect.map_or([src.len / size, 1, 1], |rect| rect.extent.padded(1));
    if elements.contains(&0) {
        return Ok(Op::Marker);
    }
    let (src, dst) = match rect {
        Some(rect) => (
            src.boxed(rect.src, elements, size)?,
            dst.boxed(rect.dst, elements, size)?,
        ),
        None => (src.whole(), dst.whole()),
    };
    let extent = [elements[0] * size, elements[1], elements[2]];
    if let (Storage::Allocation(a), Storage::Allocation(b)) = (&src.storage, &dst.storage)
        && a == b
        && overlap(&src, &dst, extent)
    {
        let reason = "the source and the destination overlap";
        return Err(Error::invalid("copy", reason));
    }
    Ok(Op::Copy(CopyOp { src, dst, extent }))
}
