//! Making buffers: choosing their memory, and giving them their first contents.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::HostPtr;
use ironwave_core::backend::observer::Call;
use ironwave_core::command::WriteBuffer;
use ironwave_core::{Buffer, BusAddress, Features, MemoryKind, Pod, bytemuck};

use super::{Mem, flags};
use crate::consts::*;
use crate::error::ensure;
use crate::{Context, Error, Result};

impl Mem {
    /// `clCreateBuffer` with no host pointer.
    ///
    /// # Errors
    /// - `CL_INVALID_VALUE` for flags that are unknown, unsupported or exclude each other, and
    ///   `CL_INVALID_HOST_PTR` for one that needs a host pointer.
    /// - `CL_INVALID_BUFFER_SIZE` if `size` is 0 or above the largest allocation, and
    ///   `CL_MEM_OBJECT_ALLOCATION_FAILURE` if there is no room.
    pub fn new(context: &Arc<Context>, flags: u64, size: usize) -> Result<Arc<Self>> {
        // SAFETY: there is no host memory.
        unsafe { Self::with_host_ptr(context, flags, size, std::ptr::null_mut()) }
    }

    /// `clCreateBuffer` with `CL_MEM_COPY_HOST_PTR`.
    ///
    /// # Errors
    /// As for [`Mem::with_host_ptr`].
    pub fn with_data<T: Pod>(context: &Arc<Context>, flags: u64, data: &[T]) -> Result<Arc<Self>> {
        let (flags, start) = (flags | CL_MEM_COPY_HOST_PTR, data.as_ptr().cast_mut());
        // SAFETY: that flag excludes every use of the pointer but one read during the call.
        unsafe { Self::with_host_ptr(context, flags, size_of_val(data), start.cast()) }
    }

    /// `clCreateBuffer`.
    ///
    /// # Errors
    /// Those of [`Mem::new`], `CL_INVALID_HOST_PTR` if `host` does not suit the flags, and
    /// `CL_OUT_OF_HOST_MEMORY` if the host has no room for the copy.
    ///
    /// # Safety
    /// With `CL_MEM_COPY_HOST_PTR`, `host` must be valid for reads of `size` bytes. With
    /// `CL_MEM_USE_HOST_PTR` it must be valid for all that commands do to the buffer until its
    /// [destructors](Mem::on_destroy) run. With `CL_MEM_EXTERNAL_PHYSICAL_AMD` it must point to two
    /// `u64`, as [`ironwave_core::Context::external_buffer`] needs them.
    pub unsafe fn with_host_ptr(
        context: &Arc<Context>,
        flags: u64,
        size: usize,
        host: *mut u8,
    ) -> Result<Arc<Self>> {
        let _call = Call::enter("clCreateBuffer");
        // SAFETY: the caller's promise.
        let mem = unsafe { Self::create(context, flags::of_buffer(flags)?, size, host) }?;
        Ok(Arc::new(mem))
    }

    /// # Safety
    /// As for [`Mem::with_host_ptr`].
    pub(super) unsafe fn create(
        context: &Arc<Context>,
        flags: u64,
        size: usize,
        host: *mut u8,
    ) -> Result<Self> {
        let is_external = flags & CL_MEM_EXTERNAL_PHYSICAL_AMD != 0;
        let has_bus = || context.online().all(|it| it.has(Features::BUS_ADDRESSABLE));
        ensure!(
            flags & flags::BUS == 0 || has_bus(),
            CL_INVALID_VALUE,
            "cl_amd_bus_addressable_memory is not supported"
        );
        context.check_size(size)?;
        let needs_host = is_external || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
        let host = NonNull::new(host);
        ensure!(
            needs_host == host.is_some(),
            CL_INVALID_HOST_PTR,
            "the host pointer does not suit the flags {flags:#x}"
        );

        let used = host.filter(|_| flags & CL_MEM_USE_HOST_PTR != 0);
        let svm = used.map(|host| context.svm_range(host.addr().get(), size));
        let svm = svm.transpose()?.flatten();
        let uses_svm = svm.is_some();
        let buffer = match (svm, host) {
            (Some(buffer), _) => buffer,
            // SAFETY: the caller's promise.
            (_, Some(host)) if is_external => unsafe { external(context, size, host) }?,
            // SAFETY: the caller's promise.
            _ => unsafe { allocate(context, flags, size, used) }?,
        };
        let mut mem = Self::over(context, flags, buffer);
        (mem.host_ptr, mem.uses_svm) = (used.map(HostPtr::new), uses_svm);
        if let Some(host) = host.filter(|_| !is_external) {
            // SAFETY: the caller's promise.
            unsafe { mem.initialise(host) }?;
        }
        Ok(mem)
    }

    /// Copies the first contents without waiting for the device: commands follow `ready` instead.
    ///
    /// # Safety
    /// `host` must be valid for reads of the buffer's size.
    unsafe fn initialise(&mut self, host: NonNull<u8>) -> Result<()> {
        let size = self.size();
        match self.in_place.map(HostPtr::get) {
            Some(place) if place == host => {}
            // SAFETY: the caller's promise, and the memory is new, so no command uses it.
            Some(place) => unsafe { place.copy_from(host, size) },
            None => {
                let mut copy = zeroed::<u8>(size)?;
                // SAFETY: the caller's promise, and `copy` has `size` bytes.
                unsafe { copy.as_mut_ptr().copy_from(host.as_ptr(), size) };
                let upload = WriteBuffer::new(self.buffer(), copy);
                self.ready = Some(self.context.uploads()?.enqueue_after(&[], upload)?);
            }
        }
        Ok(())
    }

    /// `clCreateSubBuffer` of a region.
    ///
    /// # Errors
    /// - `CL_INVALID_MEM_OBJECT` if this is a sub-buffer, an image or a buffer on the bus.
    /// - `CL_INVALID_VALUE` if the region leaves it, or the flags are wrong or allow more than its
    ///   own.
    /// - `CL_INVALID_BUFFER_SIZE` for no bytes, and `CL_MISALIGNED_SUB_BUFFER_OFFSET`.
    pub fn sub_buffer(
        self: &Arc<Self>,
        flags: u64,
        origin: usize,
        size: usize,
    ) -> Result<Arc<Self>> {
        ensure!(
            self.parent.is_none(),
            CL_INVALID_MEM_OBJECT,
            "it is a sub-buffer itself"
        );
        ensure!(
            self.flags & flags::BUS == 0,
            CL_INVALID_MEM_OBJECT,
            "a buffer on the bus has no sub-buffers"
        );
        self.check_buffer()?;
        let flags = flags::of_sub_buffer(flags, self.flags)?;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the size is 0");
        let buffer = self.part(origin, size)?;
        let alignment = self
            .context
            .online()
            .map(|it| it.alignment())
            .min()
            .unwrap_or(1);
        ensure!(
            origin.is_multiple_of(alignment),
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "the origin {origin} is no multiple of {alignment}"
        );
        let mut mem = Self::over(&self.context, flags, buffer);
        mem.parent = Some((self.clone(), origin));
        mem.host_ptr = self.host_ptr.map(|host| super::advanced(host, origin));
        (mem.uses_svm, mem.ready) = (self.uses_svm, self.ready.clone());
        Ok(Arc::new(mem))
    }
}

/// Kernels use the host's memory in place where that costs nothing, and otherwise a copy of it.
///
/// # Safety
/// `used` must stay valid for `size` bytes for as long as commands use the result.
unsafe fn allocate(
    context: &Context,
    flags: u64,
    size: usize,
    used: Option<NonNull<u8>>,
) -> Result<Buffer<u8>> {
    let core = context.core()?;
    let is_coherent = context
        .online()
        .all(|it| it.has(Features::COHERENT_HOST_MEMORY));
    let is_unified = context.online().all(|it| it.facts().details.unified_memory);
    Ok(match used {
        // A GPU's scalar loads ignore the low two bits of an address.
        Some(host) if (is_coherent || is_unified) && host.addr().get().is_multiple_of(4) => {
            // SAFETY: the caller's promise.
            unsafe { core.register_raw(host, size) }?
        }
        _ if flags & CL_MEM_BUS_ADDRESSABLE_AMD != 0 => core.bus_buffer(0, size)?,
        _ if flags & CL_MEM_ALLOC_HOST_PTR != 0 && is_coherent => {
            core.buffer_in(MemoryKind::Pinned, 0, size)?
        }
        _ => core.buffer(size)?,
    })
}

/// # Safety
/// `host` must point to the two addresses of a resident buffer of `size` bytes.
unsafe fn external(context: &Context, size: usize, host: NonNull<u8>) -> Result<Buffer<u8>> {
    // SAFETY: the caller's promise.
    let [surface, marker] = unsafe { host.cast::<[u64; 2]>().read_unaligned() };
    let address = BusAddress { surface, marker };
    // SAFETY: the caller's promise.
    let buffer = unsafe { context.core()?.external_buffer(0, address, size) };
    buffer.map_err(|error| match error {
        ironwave_core::Error::Invalid { .. } => Error::new(CL_INVALID_HOST_PTR, error.to_string()),
        other => other.into(),
    })
}

pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let full = |()| {
        Error::new(
            CL_OUT_OF_HOST_MEMORY,
            format!("cannot allocate {len} elements"),
        )
    };
    bytemuck::allocation::try_zeroed_vec(len).map_err(full)
}
