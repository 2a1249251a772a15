//! Virtual memory management.

use ironwave_api_hip::{
    ALLOCATION_GRANULARITY, AllocationHandle, AllocationProp, DevicePtr, Error, ErrorCode,
    Location, Result,
};

use super::pool::{AccessDesc, MemLocation, PINNED, check_handle_types};
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::param::{In, Out, require};
use crate::process::hip;
use crate::{Abi, StructLayout};

/// `hipMemAllocationTypeUncached`
const UNCACHED: u32 = 1 << 30;

c_structs! {
    Prop = "hipMemAllocationProp" {
        type_: u32,
        requestedHandleType: u32,
        location: MemLocation,
        win32HandleMetaData: usize,
        allocFlags: u32,
    }

    Prop5 = "hipMemAllocationProp" {
        compressionType: u8,
        location: MemLocation,
        requestedHandleType: u32,
        type_: u32,
        usage: u16,
        win32HandleMetaData: usize,
    }
}

pub(crate) fn layout(abi: Abi) -> StructLayout {
    match abi {
        Abi::V5 => Prop5::LAYOUT,
        _ => Prop::LAYOUT,
    }
}

fn decode(given: In<u8>) -> Result<AllocationProp> {
    let (kind, handle_types, location) = match Abi::get() {
        Abi::V5 => given
            .cast()
            .get()
            .map(|it: Prop5| (it.type_, it.requestedHandleType, it.location)),
        _ => given
            .cast()
            .get()
            .map(|it: Prop| (it.type_, it.requestedHandleType, it.location)),
    }?;
    require(
        matches!(kind, PINNED | UNCACHED),
        "the allocation type is not pinned",
    )?;
    let mut prop = AllocationProp::new(location.decode()?);
    (prop.is_uncached, prop.handle_types) = (kind == UNCACHED, handle_types);
    Ok(prop)
}

fn encode(found: Out<u8>, prop: AllocationProp) -> Result {
    let type_ = if prop.is_uncached { UNCACHED } else { PINNED };
    let (location, requestedHandleType) = (MemLocation::new(prop.location), prop.handle_types);
    match Abi::get() {
        Abi::V5 => found.cast().set(Prop5 {
            type_,
            location,
            requestedHandleType,
            ..Prop5::default()
        }),
        _ => found.cast().set(Prop {
            type_,
            location,
            requestedHandleType,
            ..Prop::default()
        }),
    }
}

/// The device that is given access to the mapping at `ptr`.
fn accessor(location: MemLocation, ptr: DevicePtr) -> Result<usize> {
    if location.decode()? != Location::Cpu {
        return location.device();
    }
    let is_on_host = hip()?.mapping_location(ptr)? == Location::Cpu;
    require(
        is_on_host,
        "the host cannot be given access to a device's memory",
    )?;
    Err(ErrorCode::NotSupported.because("reserved addresses lie outside the host's address space"))
}

entry_points! {
    "Virtual memory";

    /// The least and the recommended one are both 4 KiB.
    fn hipMemGetAllocationGranularity(granularity: Out<usize>, prop: In<u8>, option: u32) {
        require(option <= 1, "the option is unknown")?;
        if let Location::Device(device) = decode(prop)?.location {
            require(device < hip()?.get_device_count(), "there is no such device")?;
        }
        granularity.set(ALLOCATION_GRANULARITY)
    }

    fn hipMemAddressReserve(ptr: Out<DevicePtr>, size: usize, alignment: usize, hint: DevicePtr, flags: u64) {
        require(flags == 0, "the flags are not zero")?;
        ptr.set(hip()?.mem_address_reserve(size, alignment, hint)?)
    }

    fn hipMemAddressFree(ptr: DevicePtr, size: usize) {
        hip()?.mem_address_free(ptr, size)
    }

    fn hipMemCreate(handle: Out<AllocationHandle>, size: usize, prop: In<u8>, flags: u64) {
        require(flags == 0, "the flags are not zero")?;
        let prop = decode(prop)?;
        check_handle_types(prop.handle_types)?;
        handle.set(hip()?.mem_create(size, prop)?)
    }

    fn hipMemRelease(handle: AllocationHandle) {
        hip()?.mem_release(handle)
    }

    fn hipMemRetainAllocationHandle(handle: Out<AllocationHandle>, ptr: DevicePtr) {
        handle.set(hip()?.mem_retain_allocation_handle(ptr)?)
    }

    fn hipMemGetAllocationPropertiesFromHandle(prop: Out<u8>, handle: AllocationHandle) {
        encode(prop, hip()?.mem_get_allocation_properties_from_handle(handle)?)
    }

    fn hipMemMap(ptr: DevicePtr, size: usize, offset: usize, handle: AllocationHandle, flags: u64) {
        require(offset == 0 && flags == 0, "the offset or the flags are not zero")?;
        hip()?.mem_map(ptr, size, handle)
    }

    /// Waits for the memory's device, and for those with access.
    fn hipMemUnmap(ptr: DevicePtr, size: usize) {
        hip()?.mem_unmap(ptr, size)
    }

    /// For devices, and not for the host.
    fn hipMemSetAccess(ptr: DevicePtr, size: usize, list: In<AccessDesc>, count: usize) {
        require(count > 0, "no access is given")?;
        list.list(count)?.into_iter().try_for_each(|access| {
            hip()?.mem_set_access(ptr, size, accessor(access.location, ptr)?, access.flags.try_into()?)
        })
    }

    fn hipMemGetAccess(flags: Out<u64>, location: In<MemLocation>, ptr: DevicePtr) {
        flags.set(hip()?.mem_get_access(ptr, location.get()?.device()?)? as u64)
    }

    /// Gives `hipErrorNotSupported`, as AMD's runtime does.
    fn hipMemMapArrayAsync() {
        Err(Error::as_on_hardware("an array cannot be sparse"))
    }
}
