//! Stream-ordered allocation.

use ironwave_api_hip::{DevicePtr, ErrorCode, MemPool, MemPoolAttr, Result};

use super::allocate::give;
use crate::StructLayout;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::param::{CStream, Dev, In, Out, require};
use crate::process::hip;

c_structs! {
    MemLocation = "hipMemLocation" {
        type_: u32,
        id: Dev,
    }

    AccessDesc = "hipMemAccessDesc" {
        location: MemLocation,
        flags: u32,
    }

    PoolProps = "hipMemPoolProps" {
        allocType: u32,
        handleTypes: u32,
        location: MemLocation,
        win32SecurityAttributes: usize,
        _reserved: [u8; 64],
    }
}

pub(crate) const LAYOUTS: &[StructLayout] =
    &[MemLocation::LAYOUT, AccessDesc::LAYOUT, PoolProps::LAYOUT];

impl MemLocation {
    fn device(self) -> Result<usize> {
        require(self.type_ == 1, "the location is not a device")?;
        Ok(self.id.get())
    }
}

impl PoolProps {
    pub fn device(self) -> Result<usize> {
        require(self.allocType == 1, "the allocation type is not pinned")?;
        ErrorCode::NotSupported
            .unless(self.handleTypes == 0, "sharing a pool between processes")?;
        self.location.device()
    }
}

/// Whether an attribute's value is an `int`. The others are `uint64_t`.
fn is_switch(attribute: MemPoolAttr) -> bool {
    attribute < MemPoolAttr::AttrReleaseThreshold
}

entry_points! {
    "Stream-ordered allocation";

    fn hipMallocAsync(ptr: Out<DevicePtr>, size: usize, stream: CStream) {
        give(ptr, hip()?.malloc_async(size, stream.get()))
    }

    fn hipMallocFromPoolAsync(ptr: Out<DevicePtr>, size: usize, pool: MemPool, stream: CStream) {
        give(ptr, hip()?.malloc_from_pool_async(size, pool, stream.get()))
    }

    fn hipFreeAsync(ptr: DevicePtr, stream: CStream) {
        hip()?.free_async(ptr, stream.get())
    }

    /// No shareable handles, and no size limit.
    fn hipMemPoolCreate(pool: Out<MemPool>, properties: In<PoolProps>) {
        pool.set(hip()?.mem_pool_create(properties.get()?.device()?)?)
    }

    fn hipMemPoolDestroy(pool: MemPool) {
        hip()?.mem_pool_destroy(pool)
    }

    fn hipDeviceGetDefaultMemPool(pool: Out<MemPool>, device: Dev) {
        pool.set(hip()?.device_get_default_mem_pool(device.get())?)
    }

    fn hipDeviceGetMemPool(pool: Out<MemPool>, device: Dev) {
        pool.set(hip()?.device_get_mem_pool(device.get())?)
    }

    fn hipDeviceSetMemPool(device: Dev, pool: MemPool) {
        hip()?.device_set_mem_pool(device.get(), pool)
    }

    fn hipMemPoolTrimTo(pool: MemPool, keep: usize) {
        hip()?.mem_pool_trim_to(pool, keep)
    }

    fn hipMemPoolGetAttribute(pool: MemPool, attribute: u32, value: Out<u64>) {
        let attribute = attribute.try_into()?;
        let found = hip()?.mem_pool_get_attribute(pool, attribute)?;
        match is_switch(attribute) {
            true => value.cast().set(found as u32),
            false => value.set(found),
        }
    }

    fn hipMemPoolSetAttribute(pool: MemPool, attribute: u32, value: In<u64>) {
        let attribute = attribute.try_into()?;
        let value = match is_switch(attribute) {
            true => value.cast::<u32>().get()?.into(),
            false => value.get()?,
        };
        hip()?.mem_pool_set_attribute(pool, attribute, value)
    }

    fn hipMemPoolSetAccess(pool: MemPool, list: In<AccessDesc>, count: usize) {
        list.list(count)?.into_iter().try_for_each(|access| {
            hip()?.mem_pool_set_access(pool, access.location.device()?, access.flags.try_into()?)
        })
    }

    fn hipMemPoolGetAccess(flags: Out<u32>, pool: MemPool, location: In<MemLocation>) {
        flags.set(hip()?.mem_pool_get_access(pool, location.get()?.device()?)? as u32)
    }
}
