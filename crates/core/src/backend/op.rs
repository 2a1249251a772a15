//! The operations that every command lowers to.
//!
//! An operation is plain data: numbers, and handles that print as their number in the runtime.
//! It can be cloned, and its `Display` form holds no address, so it can be a snapshot.

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;

use smallvec::SmallVec;

use crate::command::MultiGrid;
use crate::memory::Allocation;
use crate::{Compare, ImageDesc, Kernel, ParamKind, SamplerDesc};

/// One operation for a backend to carry out. Core has checked every bound, and no extent is zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Op {
    /// Nothing: a point to wait for.
    Marker,
    /// Copies a box of bytes.
    Copy(CopyOp),
    /// Repeats a pattern over a box of bytes.
    Fill(FillOp),
    /// Runs a kernel.
    Launch(LaunchOp),
    /// Stores one value, after the queue's earlier writes are visible.
    WriteValue(WriteValueOp),
    /// Holds the queue until a value passes a test. Without
    /// [`Features::NATIVE_VALUE_WAIT`](crate::Features::NATIVE_VALUE_WAIT) core has done the
    /// waiting, and the backend treats this as a marker.
    WaitValue(WaitValueOp),
    /// A host function. Core has run it by now, and the backend treats this as a marker.
    HostFn,
    /// Makes host-visible memory current at its host address, for reading and writing.
    Map(Region),
    /// Ends a map, making the host's writes visible. The map may have been skipped after a failure.
    Unmap(Region),
    /// Work that the driver holds in its own form.
    Native(super::NativeOp),
    /// Acts on bus-addressable or external memory.
    Bus(Allocation, BusOp),
}

/// What an [`Op::Bus`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusOp {
    /// Pins bus-addressable memory, so that it has a bus address.
    MakeResident,
    /// Holds the queue until the marker of bus-addressable memory is at least `value`.
    WaitSignal {
        /// The least value that ends the wait.
        value: u32,
    },
    /// Writes near the marker of external memory, after the queue's earlier writes.
    WriteSignal {
        /// The value.
        value: u32,
        /// Bytes from the marker.
        offset: u64,
    },
}

/// A range of bytes in an allocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Region {
    /// The allocation.
    pub allocation: Allocation,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}

impl Region {
    /// The bytes, as a range of the allocation.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.len
    }
}

/// An address in the host's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HostPtr(NonNull<u8>);

// SAFETY: this is only an address; whoever reads or writes through it needs `unsafe`.
unsafe impl Send for HostPtr {}
// SAFETY: as above.
unsafe impl Sync for HostPtr {}

impl HostPtr {
    /// Wraps an address.
    pub fn new(address: NonNull<u8>) -> Self {
        Self(address)
    }

    /// The address.
    pub fn get(self) -> NonNull<u8> {
        self.0
    }

    /// Whether a process could have `len` bytes at `address`. The simulator's device memory lies
    /// where none can.
    #[doc(hidden)]
    pub fn is_possible(address: u64, len: usize) -> bool {
        let bits = if cfg!(target_arch = "x86_64") { 47 } else { 63 };
        address >= 4096 && address.saturating_add(len as u64) <= 1 << bits
    }
}

impl fmt::Debug for HostPtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("host")
    }
}

/// The memory on one side of a copy.
#[derive(Clone, Debug)]
pub enum Storage {
    /// An allocation of the queue's context.
    Allocation(Allocation),
    /// The host's memory, pageable or pinned. As a source it must not be written.
    Host(HostPtr),
}

/// The position and the pitches of a box of bytes in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Place {
    /// The memory.
    pub storage: Storage,
    /// The box's first byte.
    pub offset: usize,
    /// Bytes from one row to the next: at least the width.
    pub row_pitch: usize,
    /// Bytes from one slice to the next: a multiple of the row pitch, and at least `height` rows.
    pub slice_pitch: usize,
}

impl Place {
    pub(crate) fn linear(storage: Storage, offset: usize, len: usize) -> Self {
        Self {
            storage,
            offset,
            row_pitch: len,
            slice_pitch: len,
        }
    }

    /// The offset of each row of a box of `extent`, in ascending order.
    pub fn rows(&self, extent: [usize; 3]) -> impl Iterator<Item = usize> + use<> {
        let (offset, row, slice) = (self.offset, self.row_pitch, self.slice_pitch);
        (0..extent[2]).flat_map(move |z| (0..extent[1]).map(move |y| offset + z * slice + y * row))
    }

    /// The range from the first byte of a box of `extent` to its last.
    ///
    /// # Panics
    /// With overflow checks on, if the height or the depth is zero. No extent of an [`Op`] is.
    pub fn span(&self, [width, height, depth]: [usize; 3]) -> Range<usize> {
        let last_row = (depth - 1) * self.slice_pitch + (height - 1) * self.row_pitch;
        self.offset..self.offset + last_row + width
    }
}

/// A copy. The two boxes share no byte, and at most one is [`Storage::Host`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CopyOp {
    /// The source.
    pub src: Place,
    /// The destination.
    pub dst: Place,
    /// The width in bytes, the rows and the slices. A linear copy is `[len, 1, 1]`.
    pub extent: [usize; 3],
}

/// A fill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FillOp {
    /// The destination, always in an allocation.
    pub dst: Place,
    /// The width in bytes, the rows and the slices.
    pub extent: [usize; 3],
    pub(crate) pattern: SmallVec<[u8; 16]>,
}

impl FillOp {
    /// The bytes to repeat from the start of each row. Their number divides the width, and is
    /// otherwise free: it need not be a power of two, nor divide the offset.
    pub fn pattern(&self) -> &[u8] {
        &self.pattern
    }
}

/// A store of one value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WriteValueOp {
    /// Four or eight aligned bytes.
    pub dst: Region,
    /// The value, which fits them.
    pub value: u64,
}

/// A wait for a value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WaitValueOp {
    /// Four or eight aligned bytes.
    pub src: Region,
    /// The test.
    pub compare: Compare,
    /// The test's right-hand side.
    pub value: u64,
    /// The bits of memory that the test looks at.
    pub mask: u64,
}

impl WaitValueOp {
    /// Whether the wait ends when memory holds `current`, zero-extended.
    pub fn is_met(&self, current: u64) -> bool {
        self.compare.holds(current & self.mask, self.value)
    }
}

/// One argument of a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Arg {
    /// A pointer to the start of a region, which is not empty. For an image parameter it is the
    /// pixels, and [`LaunchOp::images`] has their shape.
    Memory {
        /// The bytes that the kernel was given.
        region: Region,
        /// Whether the kernel may write them.
        writes: bool,
    },
    /// A device-side queue. [`LaunchOp::pack`] leaves it to the backend.
    Queue(crate::DeviceQueue),
    /// A null pointer.
    Null,
    /// A pointer into no known allocation, which is not null.
    Address(u64),
    /// A pointer to this many bytes of local memory. Never zero.
    Local(usize),
    /// A sampler.
    Sampler(SamplerDesc),
    /// A value, as a range of [`LaunchOp::values`].
    Value(Range<usize>),
}

/// A launch. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchOp {
    /// The kernel.
    pub kernel: Kernel,
    /// The number of dimensions, 1 to 3.
    pub dimensions: usize,
    /// The grid, in work-items. The group divides it unless the kernel allows otherwise.
    pub size: [usize; 3],
    /// The work-group, in work-items.
    pub group: [usize; 3],
    /// The global id of the first work-item.
    pub offset: [usize; 3],
    /// Local memory that follows the kernel's own, for HIP's `extern __shared__`, in bytes.
    pub dynamic_local: usize,
    /// Whether all work-groups must run at once.
    pub cooperative: bool,
    /// Its place in a cooperative launch on several devices.
    pub multi_grid: Option<MultiGrid>,
    /// The address of its whole argument segment, if an AQL packet asks for it.
    #[doc(hidden)]
    pub kernarg: Option<u64>,
    pub(crate) args: SmallVec<[Arg; 12]>,
    pub(crate) values: SmallVec<[u8; 128]>,
    pub(crate) images: Vec<(usize, ImageDesc)>,
    /// Whether any argument is an [`Arg::Local`].
    pub(crate) has_locals: bool,
}

impl LaunchOp {
    /// One argument for each parameter, in order.
    #[inline]
    pub fn args(&self) -> &[Arg] {
        &self.args
    }

    /// The position and the shape of each argument that is an image.
    #[inline]
    pub fn images(&self) -> &[(usize, ImageDesc)] {
        &self.images
    }

    /// The bytes of all [`Arg::Value`] arguments.
    #[inline]
    pub fn values(&self) -> &[u8] {
        &self.values
    }

    /// All local memory of one work-group, in bytes: the kernel's own, the dynamic part, and then
    /// each [`Arg::Local`] at its alignment.
    #[inline]
    pub fn local_memory(&self) -> usize {
        self.lay_out_local(|_, _| {})
    }

    #[inline]
    fn lay_out_local(&self, mut place: impl FnMut(usize, usize)) -> usize {
        let info = self.kernel.info();
        let mut end = info.local_memory.saturating_add(self.dynamic_local);
        if !self.has_locals {
            return end;
        }
        for (index, (param, arg)) in info.params.iter().zip(&self.args).enumerate() {
            if let (ParamKind::Local { align }, Arg::Local(size)) = (param.kind, arg) {
                let start = end.checked_next_multiple_of(align.max(1));
                let start = start.unwrap_or(usize::MAX);
                place(index, start);
                end = start.saturating_add(*size);
            }
        }
        end
    }

    /// Writes the arguments into a kernel argument segment, each at its parameter's offset.
    /// A memory argument becomes a 64-bit address, and a local one a 32-bit offset. Images and
    /// samplers are left for the backend to write afterwards.
    ///
    /// Returns `None` if a parameter lies outside `segment` or an allocation has no address.
    #[inline]
    pub fn pack(&self, segment: &mut [u8]) -> Option<()> {
        let params = &self.kernel.info().params;
        let mut put = |index: usize, bytes: &[u8]| -> Option<()> {
            let slot = segment.get_mut(params[index].offset..)?;
            slot.get_mut(..bytes.len())?.copy_from_slice(bytes);
            Some(())
        };
        for (index, arg) in self.args.iter().enumerate() {
            match arg {
                Arg::Memory { region, .. } => {
                    let address = region.allocation.device_address()? + region.offset as u64;
                    put(index, &address.to_le_bytes())?;
                }
                Arg::Address(address) => put(index, &address.to_le_bytes())?,
                Arg::Null => put(index, &[0; 8])?,
                Arg::Value(range) => put(index, &self.values[range.clone()])?,
                Arg::Local(_) | Arg::Queue(_) | Arg::Sampler(_) => {}
            }
        }
        let mut fits = Some(());
        self.lay_out_local(|index, start| {
            fits = fits.and(put(index, &(start as u32).to_le_bytes()));
        });
        fits
    }
}
