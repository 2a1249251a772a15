//! Typed ranges of allocations.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::ptr::NonNull;

use bytemuck::Pod;

use super::{Allocation, MemoryKind};
use crate::backend::Region;
use crate::{Error, Result};

/// Elements of type `T` in memory that kernels can use.
///
/// A buffer is a handle: its clones and slices share one allocation, which is freed when the last
/// of them is dropped and the last command that uses it has finished.
///
/// # Examples
/// ```
/// let queue = ironwave::open()?.queue()?;
/// let words = queue.upload(&[1u32, 2, 3, 4])?;
///
/// // A slice and a cast share the memory of `words`.
/// let tail_bytes = words.slice(2..)?.cast::<u8>()?;
/// assert_eq!(tail_bytes.len(), 8);
/// queue.fill(&tail_bytes, 0)?;
/// assert_eq!(queue.download(&words)?.wait()?, [1, 2, 0, 0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) region: Region,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// The size in bytes of `len` elements.
    pub(crate) fn size_for(len: usize) -> Result<usize> {
        let name = type_name::<T>();
        if size_of::<T>() == 0 {
            return Err(Error::invalid(
                "element type",
                format!("`{name}` has no size"),
            ));
        }
        let size = len.checked_mul(size_of::<T>());
        size.filter(|&size| isize::try_from(size).is_ok())
            .ok_or_else(|| {
                let reason = format!("{len} elements of `{name}` exceed the address space");
                Error::invalid("length", reason)
            })
    }

    pub(crate) fn whole(allocation: Allocation) -> Self {
        let (offset, len) = (0, allocation.size());
        Self::over(Region {
            allocation,
            offset,
            len,
        })
    }

    fn over(region: Region) -> Self {
        let element = PhantomData;
        Self { region, element }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len / size_of::<T>()
    }

    /// Whether it has no element. A kernel receives an empty buffer as a null pointer.
    pub fn is_empty(&self) -> bool {
        self.region.len == 0
    }

    /// Where it lives.
    pub fn kind(&self) -> MemoryKind {
        self.region.allocation.kind()
    }

    /// Declares that its whole allocation, which the host can reach, is AMD's fine-grained memory. There a
    /// gfx90a drops the floating-point atomics of its hardware, so the simulator then does too.
    pub fn set_fine_grained(&self) {
        if let Some(memory) = self.region.allocation.memory() {
            memory.set_fine_grained();
        }
    }

    /// Makes these bytes of its allocation, and no others, exceptions to that.
    #[doc(hidden)]
    pub fn set_coarse_grained(&self, bytes: Vec<std::ops::Range<usize>>) {
        if let Some(memory) = self.region.allocation.memory() {
            memory.set_coarse_grained(bytes);
        }
    }

    /// A part of the buffer, sharing its memory. Queues do not wait for each other over parts
    /// that do not overlap.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the range is reversed, or ends past the buffer.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            let reason = format!("{start}..{end} is not within {} elements", self.len());
            return Err(Error::invalid("range", reason));
        }
        Ok(Self::over(Region {
            allocation: self.region.allocation.clone(),
            offset: self.region.offset + start * size_of::<T>(),
            len: (end - start) * size_of::<T>(),
        }))
    }

    /// The same bytes as elements of `U`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `U` has no size, its size does not divide the buffer's bytes, or the
    /// buffer's start is not aligned for it.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let (size, name) = (Buffer::<U>::size_for(1)?, type_name::<U>());
        let Region { offset, len, .. } = self.region;
        if !len.is_multiple_of(size) {
            let reason = format!("{len} bytes are no whole number of `{name}`");
            return Err(Error::invalid("cast", reason));
        }
        // Only registered memory can start at an odd address.
        let base = self.region.allocation.host_address();
        let start = base.map_or(0, |base| base.addr().get()) + offset;
        if len > 0 && !start.is_multiple_of(align_of::<U>()) {
            let reason = format!("the buffer's start is not aligned for `{name}`");
            return Err(Error::invalid("cast", reason));
        }
        Ok(Buffer::over(self.region.clone()))
    }

    /// The address at which kernels see the first element, for pointers inside structs and
    /// buffers. It never moves. `None` if the buffer is empty or the backend has no addresses.
    ///
    /// A kernel that reaches the buffer this way is not ordered against other queues by itself,
    /// and must not run while the buffer is mapped. The memory outlives every command that is
    /// enqueued before the buffer is dropped.
    pub fn device_address(&self) -> Option<u64> {
        self.region.allocation.expose();
        let base = self.region.allocation.device_address()?;
        Some(base + self.region.offset as u64)
    }

    /// The host's address of the first element, or `None` for device memory and empty buffers.
    ///
    /// [`Queue::map`](crate::Queue::map) is the safe way to this memory. Outside a map it may be
    /// used only on devices with [`COHERENT_HOST_MEMORY`](crate::Features::COHERENT_HOST_MEMORY),
    /// and by atomic or volatile accesses while a command may be using it.
    pub fn host_ptr(&self) -> Option<NonNull<T>> {
        let engine = &self.region.allocation.context().engine;
        engine.expect_unprompted_progress();
        self.host_start()
    }

    fn host_start(&self) -> Option<NonNull<T>> {
        let base = self.region.allocation.host_address()?;
        NonNull::new(base.as_ptr().wrapping_add(self.region.offset).cast())
    }

    /// The elements as the host sees them, checked to be fit for a slice.
    pub(super) fn host_slice(&self) -> Result<NonNull<[T]>> {
        let invalid = |reason| Err(Error::invalid("buffer", reason));
        use MemoryKind::{Managed, Pinned, Registered};
        if !matches!(self.kind(), Pinned | Managed | Registered) {
            return invalid("the host cannot map device memory: download it, or make it pinned");
        }
        let start = match self.host_start() {
            _ if self.is_empty() => NonNull::dangling(),
            Some(start) if start.is_aligned() => start,
            _ => return invalid("it has no host address that is aligned for its elements"),
        };
        Ok(NonNull::slice_from_raw_parts(start, self.len()))
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let (region, element) = (self.region.clone(), PhantomData);
        Self { region, element }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({})", type_name::<T>(), self.region)
    }
}
