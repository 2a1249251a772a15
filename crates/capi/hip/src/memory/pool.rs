//! Stream-ordered allocation.

use std::fmt;
use std::ops::RangeInclusive;

use ironwave_api_hip::{DevicePtr, ErrorCode, Location, MemPool, MemPoolAttr, PoolKind, Result};

use super::allocate::give;
use crate::StructLayout;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::param::{CStream, Dev, In, Out, Param, invalid, require};
use crate::process::{hip, hip_outside_capture};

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
        maxSize: usize,
        _reserved: [u8; 56],
    }
}

pub(crate) const LAYOUTS: &[StructLayout] =
    &[MemLocation::LAYOUT, AccessDesc::LAYOUT, PoolProps::LAYOUT];

impl Param for MemLocation {}

impl fmt::Debug for MemLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.type_, self.id).fmt(f)
    }
}

/// `hipMemLocationType`
const DEVICE: u32 = 1;
const HOST: RangeInclusive<u32> = 2..=4;
/// `hipMemAllocationTypePinned`
pub(crate) const PINNED: u32 = 1;
/// `hipMemAllocationTypeManaged`
const MANAGED: u32 = 2;

impl MemLocation {
    pub fn new(location: Location) -> Self {
        let (type_, id) = match location {
            Location::Device(device) => (DEVICE, device),
            _ => (*HOST.start(), 0),
        };
        let id = Dev::new(id);
        Self { type_, id }
    }

    pub fn decode(self) -> Result<Location> {
        match HOST.contains(&self.type_) {
            true => Ok(Location::Cpu),
            false => self.device().map(Location::Device),
        }
    }

    pub fn device(self) -> Result<usize> {
        require(self.type_ == DEVICE, "the location is not a device")?;
        Ok(self.id.get())
    }

    /// What the calls mean that name a pool by a location and a `hipMemAllocationType`.
    fn pool(self, kind: u32) -> Result<(usize, PoolKind)> {
        let kind = match kind {
            PINNED => PoolKind::Device,
            MANAGED => PoolKind::Managed,
            _ => return Err(invalid("the allocation type is neither pinned nor managed")),
        };
        let device = self.device()?;
        require(
            device < hip()?.get_device_count(),
            "there is no such device",
        )?;
        Ok((device, kind))
    }
}

/// Checks a `hipMemAllocationHandleType`. Memory that may be exported is made, and the export refused.
pub(crate) fn check_handle_types(types: u32) -> Result {
    ErrorCode::NotSupported.unless(types <= 1, "a handle other than a file descriptor")
}

impl PoolProps {
    fn decode(self) -> Result<(usize, PoolKind)> {
        check_handle_types(self.handleTypes)?;
        self.location.pool(self.allocType)
    }

    /// The device of an allocation node.
    pub fn device(self) -> Result<usize> {
        require(
            self.allocType == PINNED,
            "the allocation type is not pinned",
        )?;
        Ok(self.decode()?.0)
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

    /// A captured allocation is device memory, even from a managed pool, as in AMD's runtime.
    fn hipMallocFromPoolAsync(ptr: Out<DevicePtr>, size: usize, pool: MemPool, stream: CStream) {
        give(ptr, hip()?.malloc_from_pool_async(size, pool, stream.get()))
    }

    fn hipFreeAsync(ptr: DevicePtr, stream: CStream) {
        hip()?.free_async(ptr, stream.get())
    }

    fn hipMemPoolCreate(pool: Out<MemPool>, properties: In<PoolProps>) {
        let (hip, properties) = (hip_outside_capture()?, properties.get()?);
        let (device, kind) = properties.decode()?;
        let made = hip.mem_pool_create_of(device, kind)?;
        hip.mem_pool_set_max_size(made, Some(properties.maxSize).filter(|&size| size > 0))?;
        pool.set(made)
    }

    fn hipMemPoolDestroy(pool: MemPool) {
        hip_outside_capture()?.mem_pool_destroy(pool)
    }

    fn hipDeviceGetDefaultMemPool(pool: Out<MemPool>, device: Dev) {
        pool.set(hip()?.device_get_default_mem_pool(device.get())?)
    }

    fn hipDeviceGetMemPool(pool: Out<MemPool>, device: Dev) {
        pool.set(hip()?.device_get_mem_pool(device.get())?)
    }

    fn hipDeviceSetMemPool(device: Dev, pool: MemPool) {
        hip_outside_capture()?.device_set_mem_pool(device.get(), pool)
    }

    fn hipMemGetDefaultMemPool(pool: Out<MemPool>, location: In<MemLocation>, kind: u32) {
        let (device, kind) = location.get()?.pool(kind)?;
        pool.set(hip()?.mem_get_default_mem_pool(device, kind)?)
    }

    fn hipMemGetMemPool(pool: Out<MemPool>, location: In<MemLocation>, kind: u32) {
        let (device, kind) = location.get()?.pool(kind)?;
        pool.set(hip()?.mem_get_mem_pool(device, kind)?)
    }

    fn hipMemSetMemPool(location: In<MemLocation>, kind: u32, pool: MemPool) {
        let (device, kind) = location.get()?.pool(kind)?;
        hip_outside_capture()?.mem_set_mem_pool(device, kind, pool)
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
