//! What is known about a pointer, and advice about managed memory.

use ironwave_api_hip::{
    DevicePtr, ErrorCode, Location, MemPool, MemRange, MemoryType, PointerAttributes, Result,
};

use super::pool::MemLocation;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::param::{CStream, Dev, In, Opt, Out, int, invalid, require};
use crate::process::{hip, hip_outside_capture};
use crate::texture::array::CArray;
use crate::{Abi, StructLayout};

/// `hipInvalidDeviceId`
const NO_DEVICE: i32 = -2;

c_structs! {
    Attributes = "hipPointerAttribute_t" {
        type_: u32,
        device: i32,
        devicePointer: DevicePtr,
        hostPointer: DevicePtr,
        isManaged: i32,
        allocationFlags: u32,
    }
}

pub(crate) fn layouts(abi: Abi) -> Vec<StructLayout> {
    let mut layout = Attributes::LAYOUT;
    if abi == Abi::V5 {
        // Its first field has another name there.
        layout.fields = &layout.fields[1..];
    }
    vec![layout]
}

/// Writes one `hipPointer_attribute`.
fn attribute(data: Opt<u8>, attribute: u32, known: &PointerAttributes) -> Result {
    require(!data.is_null(), "the result's pointer is null")?;
    match attribute {
        1 => data.cast().set(known.context),
        2 => data.cast().set(Abi::get().memory_type(known.memory_type)),
        3 => data.cast().set(known.device_pointer),
        4 => {
            data.cast().set(known.host_pointer)?;
            require(
                !known.host_pointer.is_null(),
                "the host cannot reach device memory",
            )
        }
        6 => data.cast().set(u32::from(known.sync_memops)),
        7 => data.cast().set(known.buffer_id as u32),
        8 => data
            .cast()
            .set(u32::from(known.memory_type == MemoryType::Managed)),
        9 => data.cast().set(int(known.device)),
        11 => data.cast().set(known.range_start),
        12 if Abi::get() == Abi::V5 => data.cast().set(known.range_size as u32),
        12 => data.cast().set(known.range_size),
        13 => data.cast().set(1u32),
        16 => data.cast().set(known.allocation_flags),
        17 => data.cast().set(known.pool.unwrap_or(MemPool::NULL)),
        // It cannot be shared with another process or device.
        10 | 14 | 15 => data.cast().set(0u32),
        5 => Err(ErrorCode::NotSupported.because("this attribute")),
        _ => Err(invalid("the attribute is unknown")),
    }
}

fn ordinal(location: Option<Location>) -> i32 {
    match location {
        Some(Location::Device(device)) => int(device),
        Some(Location::Cpu) => -1,
        _ => NO_DEVICE,
    }
}

/// Writes one `hipMemRangeAttribute`.
fn range_attribute(data: Opt<i32>, size: usize, attribute: u32, range: &MemRange) -> Result {
    let is_list = attribute == 3 && size > 0 && size.is_multiple_of(4);
    require(
        !data.is_null() && (size == 4 || is_list),
        "the result has the wrong size",
    )?;
    require(
        range.is_managed || attribute == 100,
        "the memory is not managed",
    )?;
    match attribute {
        1 => data.set(range.read_mostly.into()),
        2 => data.set(ordinal(range.preferred_location)),
        3 => {
            data.check_count(size / 4)?;
            let users = range.accessed_by.iter().map(|user| ordinal(Some(*user)));
            data.set_all(users.chain(std::iter::repeat(NO_DEVICE)).take(size / 4))
        }
        4 => data.set(ordinal(range.last_prefetch_location)),
        100 => data.set(range.coarse_grain.into()),
        _ => Err(invalid("the attribute is unknown")),
    }
}

entry_points! {
    "Pointers and managed memory";

    /// Pageable memory is an error in ROCm 5, and `hipMemoryTypeUnregistered` since.
    fn hipPointerGetAttributes(attributes: Out<Attributes>, ptr: DevicePtr) {
        attributes.set(match hip()?.pointer_get_attributes(ptr) {
            Ok(known) => Attributes {
                type_: Abi::get().memory_type(known.memory_type),
                device: int(known.device),
                devicePointer: known.device_pointer,
                hostPointer: known.host_pointer,
                isManaged: (known.memory_type == MemoryType::Managed).into(),
                allocationFlags: known.allocation_flags,
            },
            Err(error) if Abi::get() == Abi::V5 => return Err(error),
            Err(_) => Attributes { device: NO_DEVICE, ..Attributes::default() },
        })
    }

    /// No process can open it. RCCL asks for one even where all its devices are in one process.
    fn hipIpcGetMemHandle(handle: Out<[[u8; 8]; 8]>, ptr: DevicePtr) {
        let known = hip()?.pointer_get_attributes(ptr)?;
        require(known.memory_type == MemoryType::Device, "the pointer is not into device memory")?;
        handle.set([std::process::id().into(), ptr.0, known.buffer_id, 0, 0, 0, 0, 0].map(u64::to_ne_bytes))
    }

    /// Not the P2P tokens.
    fn hipPointerGetAttribute(data: Opt<u8>, which: u32, ptr: DevicePtr) {
        // An array's handle is no pointer into memory, and has only this attribute.
        if which == 2 && !data.is_null() && CArray(ptr.0 as usize).info().is_ok() {
            return data.cast().set(Abi::get().copy_types().1);
        }
        attribute(data, which, &hip()?.pointer_get_attributes(ptr)?)
    }

    fn hipPointerSetAttribute(value: In<u32>, which: u32, ptr: DevicePtr) {
        require(which == 6 && !ptr.is_null(), "the pointer is null, or the attribute is not SYNC_MEMOPS")?;
        hip()?.pointer_set_sync_memops(ptr, value.get()? != 0)
    }

    fn hipDrvPointerGetAttributes(count: u32, which: In<u32>, data: In<Opt<u8>>, ptr: DevicePtr) {
        require(count > 0, "no attribute is asked for")?;
        let known = hip()?.pointer_get_attributes(ptr)?;
        let asked = data.list(count as usize)?.into_iter().zip(which.list(count as usize)?);
        for (data, which) in asked {
            // Here a null host pointer is an answer.
            match attribute(data, which, &known) {
                Err(_) if which == 4 && !data.is_null() => {}
                result => result?,
            }
        }
        Ok(())
    }

    fn hipMemGetAddressRange(base: Opt<DevicePtr>, size: Opt<usize>, ptr: DevicePtr) {
        let unknown = |_| ErrorCode::NotFound.because("the pointer is into no live HIP allocation");
        let known = hip()?.pointer_get_attributes(ptr).map_err(unknown)?;
        base.set(known.range_start).and(size.set(known.range_size))
    }

    fn hipMemPtrGetInfo(ptr: DevicePtr, size: Out<usize>) {
        match ptr.is_null() {
            true => size.set(0),
            false => size.set(hip()?.pointer_get_attributes(ptr)?.range_size),
        }
    }

    fn hipHostGetDevicePointer(device: Out<DevicePtr>, host: DevicePtr, flags: u32) {
        require(flags == 0, "the flags are not zero")?;
        device.set(hip()?.host_get_device_pointer(host)?)
    }

    fn hipHostGetFlags(flags: Out<u32>, host: DevicePtr) {
        flags.set(hip()?.host_get_flags(host)?.bits())
    }

    /// The advice is kept, and moves nothing.
    fn hipMemAdvise(ptr: DevicePtr, len: usize, advice: u32, device: Dev) {
        hip_outside_capture()?.mem_advise(ptr, len, advice.try_into()?, device.location())
    }

    /// The advice is kept, and moves nothing.
    fn hipMemAdvise_v2(ptr: DevicePtr, len: usize, advice: u32, location: MemLocation) {
        // Most advice names no location, and programs then leave it zero.
        let location = location.decode().unwrap_or(Location::Device(usize::MAX));
        hip_outside_capture()?.mem_advise(ptr, len, advice.try_into()?, location)
    }

    /// The location is kept, and nothing moves.
    fn hipMemPrefetchAsync_v2(
        ptr: DevicePtr, len: usize, location: MemLocation, flags: u32, stream: CStream,
    ) {
        require(flags == 0, "the flags are not zero")?;
        hip()?.mem_prefetch_async(ptr, len, location.decode()?, stream.get())
    }

    /// The location is kept, and nothing moves.
    fn hipMemPrefetchAsync(ptr: DevicePtr, len: usize, device: Dev, stream: CStream) {
        hip()?.mem_prefetch_async(ptr, len, device.location(), stream.get())
    }

    fn hipMemRangeGetAttribute(
        data: Opt<i32>, size: usize, which: u32, ptr: DevicePtr, len: usize,
    ) {
        range_attribute(data, size, which, &hip()?.mem_range_get_attributes(ptr, len)?)
    }

    fn hipMemRangeGetAttributes(
        data: In<Opt<i32>>, sizes: In<usize>, which: In<u32>, count: usize, ptr: DevicePtr,
        len: usize,
    ) {
        require(count > 0, "no attribute is asked for")?;
        let range = hip()?.mem_range_get_attributes(ptr, len)?;
        (0..count).try_for_each(|at| {
            range_attribute(data.at(at).get()?, sizes.at(at).get()?, which.at(at).get()?, &range)
        })
    }
}
