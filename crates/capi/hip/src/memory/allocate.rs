//! Allocating, registering and freeing.

use ironwave_api_hip::{DevicePtr, Extent, HostMallocFlags, PitchedPtr, Result};
use ironwave_capi_common::is_mapped;

use crate::Abi;
use crate::entry::entry_points;
use crate::param::{Opt, Out, flags, require};
use crate::process::hip;

/// Gives the pointer, which is null after a failure.
pub(super) fn give(ptr: Out<DevicePtr>, allocated: Result<DevicePtr>) -> Result {
    ptr.set(allocated.clone().unwrap_or_default())?;
    allocated.map(drop)
}

fn pitched(ptr: Out<DevicePtr>, pitch: Out<usize>, width: usize, height: usize) -> Result {
    let allocated = hip()?.malloc_pitch(width, height);
    give(ptr, allocated.clone().map(|(ptr, _)| ptr))?;
    pitch.set(allocated?.1)
}

entry_points! {
    "Allocation";

    fn hipMalloc(ptr: Out<DevicePtr>, size: usize) {
        give(ptr, hip()?.malloc(size))
    }

    fn hipExtMallocWithFlags(ptr: Out<DevicePtr>, size: usize, bits: u32) {
        give(ptr, hip()?.ext_malloc_with_flags(size, bits))
    }

    fn hipMallocPitch(ptr: Out<DevicePtr>, pitch: Out<usize>, width: usize, height: usize) {
        pitched(ptr, pitch, width, height)
    }

    fn hipMemAllocPitch(
        ptr: Out<DevicePtr>, pitch: Out<usize>, width: usize, height: usize, element: u32,
    ) {
        require(matches!(element, 4 | 8 | 16), "an element has 4, 8 or 16 bytes")?;
        pitched(ptr, pitch, width, height)
    }

    fn hipMalloc3D(memory: Out<PitchedPtr>, extent: Extent) {
        memory.set(hip()?.malloc_3d(extent)?)
    }

    fn hipHostMalloc | hipHostAlloc(ptr: Out<DevicePtr>, size: usize, bits: u32) {
        give(ptr, hip()?.host_malloc(size, flags(bits)?))
    }

    fn hipMallocHost | hipMemAllocHost(ptr: Out<DevicePtr>, size: usize) {
        give(ptr, hip()?.host_malloc(size, HostMallocFlags::empty()))
    }

    fn hipMallocManaged(ptr: Out<DevicePtr>, size: usize, attach: u32) {
        require(size > 0, "the size is zero")?;
        require(matches!(attach, 1 | 2), "the flags are neither global nor host")?;
        give(ptr, hip()?.malloc_managed(size))
    }

    fn hipHostRegister(ptr: DevicePtr, size: usize, bits: u32) {
        require(is_mapped(ptr.0 as usize, size), "part of the range is not the process's memory")?;
        // SAFETY: HIP's contract is that the memory stays until it is unregistered.
        unsafe { hip()?.host_register(ptr.as_ptr(), size, bits) }
    }

    fn hipHostUnregister(ptr: DevicePtr) {
        hip()?.host_unregister(ptr)
    }

    /// From ROCm 7 it does not wait before it frees memory of a pool.
    fn hipFree(ptr: DevicePtr) {
        if Abi::is_7() { hip()?.free_as_rocm7(ptr) } else { hip()?.free(ptr) }
    }

    fn hipHostFree | hipFreeHost(ptr: DevicePtr) {
        hip()?.host_free(ptr)
    }

    fn hipMemGetInfo(free: Opt<usize>, total: Opt<usize>) {
        let info = hip()?.mem_get_info()?;
        free.set(info.0).and(total.set(info.1))
    }
}
