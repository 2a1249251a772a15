//! Allocating, registering and freeing.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::HostPtr;
use ironwave_core::backend::observer::Call;
use ironwave_core::{Buffer, Features, MemoryKind, Queue};

use super::{Block, Extent, MemoryType, Origin, PITCH_ALIGNMENT, PitchedPtr};
use crate::error::{invalid, require};
use crate::state::lock;
use crate::{DevicePtr, ErrorCode, Hip, Result};

bitflags::bitflags! {
    /// The flags of pinned memory. All of it is portable, mapped and coherent whatever they say.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct HostMallocFlags: u32 {
        /// `hipHostMallocPortable`
        const PORTABLE = 1;
        /// `hipHostMallocMapped`
        const MAPPED = 2;
        /// `hipHostMallocWriteCombined`
        const WRITE_COMBINED = 4;
        /// `hipHostMallocUncached`
        const UNCACHED = 1 << 28;
        /// `hipHostMallocNumaUser`
        const NUMA_USER = 1 << 29;
        /// `hipHostMallocCoherent`. As on a gfx90a, `unsafeAtomicAdd` does nothing to such memory.
        const COHERENT = 1 << 30;
        /// `hipHostMallocNonCoherent`
        const NON_COHERENT = 1 << 31;
    }
}

impl Hip {
    pub(super) fn new_buffer(
        &self,
        kind: MemoryKind,
        device: usize,
        size: usize,
    ) -> Result<Buffer<u8>> {
        let cause = "the size exceeds the address space";
        ErrorCode::OutOfMemory.unless(isize::try_from(size).is_ok(), cause)?;
        let allocate = || self.context().buffer_in(kind, device, size);
        Ok(allocate().or_else(|_| {
            self.trim_pools(device, |_| 0);
            Call::retry(allocate)
        })?)
    }

    fn new_block(
        &self,
        (kind, origin): (MemoryKind, Origin),
        device: usize,
        size: usize,
        flags: u32,
    ) -> Result<Arc<Block>> {
        let buffer = self.new_buffer(kind, device, size)?;
        let is_fine_grained = match origin {
            Origin::HostMalloc => flags & HostMallocFlags::COHERENT.bits() != 0,
            Origin::Managed => true,
            _ => false,
        };
        if is_fine_grained {
            buffer.set_fine_grained();
        }
        self.state().adopt(buffer, origin, device, flags)
    }

    pub(super) fn allocate(
        &self,
        sort: (MemoryKind, Origin),
        size: usize,
        flags: u32,
    ) -> Result<DevicePtr> {
        let mut state = self.state();
        let device = state.activate();
        state.refuse_while_capturing("memory was allocated")?;
        state.devices[device].check_fault()?;
        drop(state);
        if size == 0 {
            return Ok(DevicePtr::NULL);
        }
        let base = self.new_block(sort, device, size, flags)?.base;
        self.state().track("allocation", base.0 as usize, size);
        Ok(base)
    }

    pub(crate) fn allocate_for_graph(&self, device: usize, size: usize) -> Result<Arc<Block>> {
        require(
            size > 0 && self.info(device).is_ok(),
            "the size or the device is wrong",
        )?;
        self.new_block((MemoryKind::Device, Origin::Graph), device, size, 0)
    }

    pub(crate) fn allocate_managed_variable(&self, size: usize) -> Result<Arc<Block>> {
        self.new_block((MemoryKind::Managed, Origin::ManagedVariable), 0, size, 0)
    }

    /// `hipMalloc`. Zero bytes give a null pointer.
    ///
    /// # Errors
    /// The [allocation errors](Self#allocation-errors).
    pub fn malloc(&self, size: usize) -> Result<DevicePtr> {
        let _call = Call::enter("hipMalloc");
        self.allocate((MemoryKind::Device, Origin::Malloc), size, 0)
    }

    /// `hipExtMallocWithFlags`: 0 is plain device memory. The host can reach fine-grained (1),
    /// signal (2, of eight bytes) and uncached (3) memory too. 4 asks for contiguous memory.
    ///
    /// # Errors
    /// `InvalidValue` for other flags, or signal memory of another size, and the
    /// [allocation errors](Self#allocation-errors).
    pub fn ext_malloc_with_flags(&self, size: usize, flags: u32) -> Result<DevicePtr> {
        let _call = Call::enter("hipExtMallocWithFlags");
        require(flags != 2 || size == 8, "signal memory has eight bytes")?;
        let kind = match flags {
            0 | 4 => MemoryKind::Device,
            1..=3 => MemoryKind::Pinned,
            _ => return Err(invalid("the flags are unknown")),
        };
        self.allocate((kind, Origin::Malloc), size, flags)
    }

    /// `hipMallocPitch`: the memory, and the bytes from one row to the next.
    ///
    /// # Errors
    /// The [allocation errors](Self#allocation-errors).
    pub fn malloc_pitch(&self, width: usize, height: usize) -> Result<(DevicePtr, usize)> {
        let pitched = self.malloc_3d(Extent::new(width, height, 1))?;
        Ok((pitched.ptr, pitched.pitch))
    }

    /// `hipMalloc3D`
    ///
    /// # Errors
    /// The [allocation errors](Self#allocation-errors).
    pub fn malloc_3d(&self, extent: Extent) -> Result<PitchedPtr> {
        let pitch = extent.width.checked_next_multiple_of(PITCH_ALIGNMENT);
        let pitch = pitch.unwrap_or(usize::MAX);
        let size = pitch.saturating_mul(extent.height);
        let ptr = self.malloc(size.saturating_mul(extent.depth))?;
        Ok(PitchedPtr::new(ptr, pitch, extent.width, extent.height))
    }

    /// `hipHostMalloc`
    ///
    /// # Errors
    /// `InvalidValue` for `COHERENT` with `NON_COHERENT`, and the
    /// [allocation errors](Self#allocation-errors).
    pub fn host_malloc(&self, size: usize, flags: HostMallocFlags) -> Result<DevicePtr> {
        let _call = Call::enter("hipHostMalloc");
        let both = HostMallocFlags::COHERENT | HostMallocFlags::NON_COHERENT;
        require(!flags.contains(both), "memory is coherent or it is not")?;
        self.allocate((MemoryKind::Pinned, Origin::HostMalloc), size, flags.bits())
    }

    /// `hipMallocManaged`. It is fine-grained, unless [`Hip::mem_advise`] says otherwise.
    ///
    /// # Errors
    /// `NotSupported` if the device has no coherent managed memory, and the
    /// [allocation errors](Self#allocation-errors).
    pub fn malloc_managed(&self, size: usize) -> Result<DevicePtr> {
        let _call = Call::enter("hipMallocManaged");
        self.check_managed_memory(self.get_device())?;
        self.allocate((MemoryKind::Managed, Origin::Managed), size, 0)
    }

    pub(super) fn check_managed_memory(&self, device: usize) -> Result {
        let needed = Features::MANAGED_MEMORY | Features::COHERENT_HOST_MEMORY;
        let has_it = self.info(device)?.features.contains(needed);
        let cause = "the device shares no memory that the host can use at any time";
        ErrorCode::NotSupported.unless(has_it, cause)
    }

    /// `hipHostRegister`
    ///
    /// # Errors
    /// `InvalidValue` for an unknown flag or a null or empty range, `HostMemoryAlreadyRegistered`
    /// if it overlaps memory that HIP knows, and `StreamCaptureUnsupported` if a capture forbids
    /// it.
    ///
    /// # Safety
    /// The `size` bytes at `ptr` must stay valid until [`Hip::host_unregister`] has succeeded, or
    /// the runtime is gone and idle. Until then any call that takes a pointer into them may read
    /// or write them, also after it has returned, so no Rust reference may cover them meanwhile.
    /// No such call may overlap the one that unregisters them.
    pub unsafe fn host_register(&self, ptr: *mut u8, size: usize, flags: u32) -> Result {
        let _call = Call::enter("hipHostRegister");
        // Portable, mapped, I/O, read-only and uncached.
        require(flags & !0x8000_000f == 0, "a flag is unknown")?;
        self.state()
            .refuse_while_capturing("memory was registered")?;
        // SAFETY: the caller's promise.
        unsafe { self.register(ptr, size, Origin::Registered, flags) }?;
        self.state().track("registration", ptr.addr(), size);
        Ok(())
    }

    /// Makes the host's memory the storage of a `__managed__` variable.
    ///
    /// # Safety
    /// As for [`Hip::host_register`].
    #[doc(hidden)]
    pub unsafe fn register_managed_var(&self, ptr: *mut u8, size: usize) -> Result {
        let _call = Call::enter("__hipRegisterManagedVar");
        // SAFETY: the caller's promise.
        unsafe { self.register(ptr, size, Origin::ManagedVariable, 0) }
    }

    /// # Safety
    /// As for [`Hip::host_register`].
    unsafe fn register(&self, ptr: *mut u8, size: usize, origin: Origin, flags: u32) -> Result {
        let start = NonNull::new(ptr).ok_or_else(|| invalid("the pointer is null"))?;
        let fits = HostPtr::is_possible(ptr.addr() as u64, size);
        require(size > 0 && fits, "the range is empty, or not the host's")?;
        // SAFETY: the caller's promise.
        let buffer = unsafe { self.context().register_raw(start, size) }?;
        let mut state = self.state();
        let device = state.current();
        state.adopt(buffer, origin, device, flags).map(drop)
    }

    /// `hipHostUnregister`: waits for every device.
    ///
    /// # Errors
    /// `InvalidValue` for null, `HostMemoryNotRegistered` if no registered range starts at `ptr`,
    /// and the [wait errors](Self#wait-errors).
    pub fn host_unregister(&self, ptr: DevicePtr) -> Result {
        let _call = Call::enter("hipHostUnregister");
        require(!ptr.is_null(), "the pointer is null")?;
        let block = self.state().find(ptr).ok().map(|(block, _)| block.clone());
        let block = block.filter(|block| {
            block.base == ptr
                && matches!(block.origin, Origin::Registered | Origin::ManagedVariable)
        });
        let cause = "no registered range starts at the pointer";
        self.release(&*block.ok_or(ErrorCode::HostMemoryNotRegistered.because(cause))?)
    }

    /// `hipFree`: waits for all streams of the memory's device.
    ///
    /// # Errors
    /// `InvalidValue` unless `ptr` is null or came from an allocating call and is not yet freed,
    /// `StreamCaptureUnsupported` if a capture forbids it, and the [wait errors](Self#wait-errors).
    /// After a fault the memory is freed all the same.
    pub fn free(&self, ptr: DevicePtr) -> Result {
        let _call = Call::enter("hipFree");
        let mut state = self.state();
        state.activate();
        if ptr.is_null() {
            return Ok(());
        }
        state.refuse_while_capturing("memory was freed")?;
        let block = state.freeable(ptr)?;
        drop(state);
        self.release(&block)
    }

    /// `hipFree` as from ROCm 7, where it does not wait for memory of a pool.
    #[doc(hidden)]
    pub fn free_as_rocm7(&self, ptr: DevicePtr) -> Result {
        let _call = Call::enter("hipFree");
        let mut state = self.state();
        if !state
            .find(ptr)
            .is_ok_and(|(block, _)| matches!(block.origin, Origin::Pool(_)))
        {
            drop(state);
            return self.free(ptr);
        }
        state.refuse_while_capturing("memory was freed")?;
        let block = state.freeable(ptr)?;
        drop(state);
        self.release_now(&block)
    }

    /// `hipHostFree`: waits for every device.
    ///
    /// # Errors
    /// `InvalidValue` for device memory, and those of [`Hip::free`].
    pub fn host_free(&self, ptr: DevicePtr) -> Result {
        let _call = Call::enter("hipHostFree");
        let is_device =
            |(block, _): (&Arc<Block>, usize)| block.memory_type() == MemoryType::Device;
        let is_device = self.state().find(ptr).is_ok_and(is_device);
        require(!is_device, "the pointer is into device memory")?;
        self.free(ptr)
    }

    pub(crate) fn release(&self, block: &Block) -> Result {
        let devices = match block.memory_type() {
            MemoryType::Device => block.device..block.device + 1,
            _ => 0..self.get_device_count(),
        };
        // A callback of the work that is waited for may still name the memory.
        let waited = devices.map(|device| self.wait_for_device(device));
        let waited = waited.fold(Ok(()), Result::and);
        if waited
            .as_ref()
            .is_err_and(|error| error.code() == ErrorCode::IllegalState)
        {
            return waited;
        }
        self.release_now(block).and(waited)
    }

    pub(crate) fn release_now(&self, block: &Block) -> Result {
        let removed = self.state().memory.remove(block.base.0);
        require(removed.is_some(), "another thread freed the memory")?;
        self.state().note_freed(block, None);
        lock(&block.lease).take();
        Ok(())
    }

    /// Frees memory once `queue` has done what it has now, which ends with `marker`.
    pub(crate) fn release_behind(
        &self,
        ptr: DevicePtr,
        queue: &Queue,
        marker: &ironwave_core::Event,
    ) -> Result {
        let mut state = self.state();
        let block = state.freeable(ptr)?;
        state.memory.remove(ptr.0);
        state.note_freed(&block, Some(marker));
        if let Origin::Pool(pool) = block.origin
            && let Ok(pool) = state.pools.get_mut(pool)
        {
            pool.note_free(marker, block.size());
        }
        drop(state);
        if let Some(lease) = lock(&block.lease).take() {
            lease.free_on(queue);
        }
        Ok(())
    }
}
