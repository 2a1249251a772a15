//! Aligned host memory that is reached only through pointers.

use std::fmt;
use std::ptr::NonNull;

use crate::backend::HostPtr;
use crate::{Buffer, Context, Error, Features, MemoryKind, Result};

/// Host memory that never moves, from [`Context::host_block`]. It makes no reference to its
/// bytes, so copies may use them while the owner holds it. They are freed when it is dropped.
pub struct HostBlock {
    start: HostPtr,
    len: usize,
    owner: Owner,
}

enum Owner {
    Device(Buffer<u8>),
    System { _bytes: Vec<u8> },
}

impl HostBlock {
    /// `len` zero bytes of the system's allocator, which start at a multiple of `align`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `align` is no power of two, and [`Error::OutOfMemory`] if the host has
    /// no room.
    pub fn pageable(len: usize, align: usize) -> Result<Self> {
        let requested = padded(len, align)?;
        let bytes = bytemuck::allocation::try_zeroed_vec(requested);
        let mut bytes: Vec<u8> = bytes.map_err(|()| Error::OutOfMemory { requested })?;
        let base = NonNull::new(bytes.as_mut_ptr());
        Self::within(base, len, align, Owner::System { _bytes: bytes })
    }

    fn within(base: Option<NonNull<u8>>, len: usize, align: usize, owner: Owner) -> Result<Self> {
        let start = base.and_then(|base| {
            let skip = base.addr().get().wrapping_neg() % align;
            NonNull::new(base.as_ptr().wrapping_add(skip))
        });
        let start = HostPtr::new(start.ok_or(Error::OutOfMemory { requested: len })?);
        Ok(Self { start, len, owner })
    }

    /// Its bytes.
    pub fn bytes(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.start.get(), self.len)
    }

    /// The same bytes as kernels take them, if the device's allocator made them.
    pub fn buffer(&self) -> Option<Buffer<u8>> {
        let Owner::Device(whole) = &self.owner else {
            return None;
        };
        let skip = self.start.get().addr().get() - whole.host_ptr()?.addr().get();
        whole.slice(skip..skip + self.len).ok()
    }
}

impl Context {
    /// `len` bytes of host memory that start at a multiple of `align`. They are pinned where the
    /// backend can do that, and otherwise the system's. Their contents are unspecified.
    ///
    /// With `atomics` the host and running kernels see each other's atomic operations on them,
    /// which needs [`Features::COHERENT_HOST_MEMORY`].
    #[doc(hidden)]
    pub fn host_block(&self, len: usize, align: usize, atomics: bool) -> Result<HostBlock> {
        let coherent = Features::COHERENT_HOST_MEMORY;
        let mut infos = self.devices().iter().map(|device| device.info());
        if let Some(info) = infos.find(|info| atomics && !info.features.contains(coherent)) {
            let reason = format!("{} has no atomics in common with the host", info.name);
            return Err(Error::Unsupported(reason));
        }
        match self.buffer_in::<u8>(MemoryKind::Pinned, 0, padded(len, align)?) {
            Ok(buffer) => {
                let base = buffer.region.allocation.host_address();
                HostBlock::within(base, len, align, Owner::Device(buffer))
            }
            Err(Error::Unsupported(_)) if !atomics => HostBlock::pageable(len, align),
            Err(error) => Err(error),
        }
    }
}

/// The size of an allocation that holds `len` aligned bytes wherever it starts.
fn padded(len: usize, align: usize) -> Result<usize> {
    if !align.is_power_of_two() {
        let reason = format!("{align} is not a power of two");
        return Err(Error::invalid("alignment", reason));
    }
    let size = len.max(1).checked_add(align - 1);
    size.ok_or(Error::OutOfMemory { requested: len })
}

impl fmt::Debug for HostBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host block of {} bytes", self.len)
    }
}
