//! The structs in which the driver's calls describe a copy.

use ironwave_api_hip::{
    DevicePtr, ErrorCode, Extent, Memcpy3DParms, MemcpyKind, MemoryType, PitchedPtr, Pos, Result,
};

use crate::abi::c_structs;
use crate::param::{In, invalid};
use crate::process::hip;
use crate::texture::array::CArray;
use crate::{Abi, StructLayout};

c_structs! {
    Driver2D = "hip_Memcpy2D" {
        srcXInBytes: usize,
        srcY: usize,
        srcMemoryType: u32,
        srcHost: DevicePtr,
        srcDevice: DevicePtr,
        srcArray: CArray,
        srcPitch: usize,
        dstXInBytes: usize,
        dstY: usize,
        dstMemoryType: u32,
        dstHost: DevicePtr,
        dstDevice: DevicePtr,
        dstArray: CArray,
        dstPitch: usize,
        WidthInBytes: usize,
        Height: usize,
    }
}

/// Defines `HIP_MEMCPY3D`, whose numbers widened in ROCm 6.
macro_rules! driver_3d {
    ($name:ident, $number:ty) => {
        c_structs! {
            $name = "HIP_MEMCPY3D" {
                srcXInBytes: $number,
                srcY: $number,
                srcZ: $number,
                srcLOD: $number,
                srcMemoryType: u32,
                srcHost: DevicePtr,
                srcDevice: DevicePtr,
                srcArray: CArray,
                srcPitch: $number,
                srcHeight: $number,
                dstXInBytes: $number,
                dstY: $number,
                dstZ: $number,
                dstLOD: $number,
                dstMemoryType: u32,
                dstHost: DevicePtr,
                dstDevice: DevicePtr,
                dstArray: CArray,
                dstPitch: $number,
                dstHeight: $number,
                WidthInBytes: $number,
                Height: $number,
                Depth: $number,
            }
        }

        impl $name {
            fn decode(self) -> Result<Memcpy3DParms> {
                let wide = |numbers: [$number; 5]| numbers.map(|number| number as usize);
                let src = wide([
                    self.srcXInBytes,
                    self.srcY,
                    self.srcZ,
                    self.srcPitch,
                    self.srcHeight,
                ]);
                let dst = wide([
                    self.dstXInBytes,
                    self.dstY,
                    self.dstZ,
                    self.dstPitch,
                    self.dstHeight,
                ]);
                driver_copy(
                    (
                        driver_memory(
                            self.dstMemoryType,
                            self.dstHost,
                            self.dstDevice,
                            self.dstArray,
                        )?,
                        dst,
                    ),
                    (
                        driver_memory(
                            self.srcMemoryType,
                            self.srcHost,
                            self.srcDevice,
                            self.srcArray,
                        )?,
                        src,
                    ),
                    Extent::new(
                        self.WidthInBytes as usize,
                        self.Height as usize,
                        self.Depth as usize,
                    ),
                )
            }
        }
    };
}

driver_3d!(Narrow3D, u32);
driver_3d!(Wide3D, u64);

pub(crate) fn driver_layout(abi: Abi) -> StructLayout {
    match abi {
        Abi::V5 => Narrow3D::LAYOUT,
        _ => Wide3D::LAYOUT,
    }
}

pub(crate) fn decode_driver_3d(copy: In<u8>) -> Result<Memcpy3DParms> {
    match Abi::get() {
        Abi::V5 => copy.cast::<Narrow3D>().get()?.decode(),
        _ => copy.cast::<Wide3D>().get()?.decode(),
    }
}

/// Writes the `HIP_MEMCPY3D` of a copy. Only ROCm 6 and later ask for one.
pub(crate) fn encode_driver_3d(found: In<u8>, copy: &Memcpy3DParms) -> Result {
    ErrorCode::NotSupported.unless(Abi::get() > Abi::V5, "ROCm 5 has no such function")?;
    let (on_host, in_array, [on_device, ..]) = Abi::get().copy_types();
    let side = |memory: PitchedPtr| -> Result<_> {
        let known = hip()?.pointer_get_attributes(memory.ptr);
        let is_device = known.is_ok_and(|it| it.memory_type != MemoryType::Host);
        let null = DevicePtr::NULL;
        Ok(match CArray::behind(memory) {
            Some(array) => (in_array, null, null, array),
            None if is_device => (on_device, null, memory.ptr, CArray(0)),
            None => (on_host, memory.ptr, null, CArray(0)),
        })
    };
    let (srcMemoryType, srcHost, srcDevice, srcArray) = side(copy.src_ptr)?;
    let (dstMemoryType, dstHost, dstDevice, dstArray) = side(copy.dst_ptr)?;
    found.cast().set(Wide3D {
        srcXInBytes: copy.src_pos.x as u64,
        srcY: copy.src_pos.y as u64,
        srcZ: copy.src_pos.z as u64,
        srcMemoryType,
        srcHost,
        srcDevice,
        srcArray,
        srcPitch: copy.src_ptr.pitch as u64,
        srcHeight: copy.src_ptr.ysize as u64,
        dstXInBytes: copy.dst_pos.x as u64,
        dstY: copy.dst_pos.y as u64,
        dstZ: copy.dst_pos.z as u64,
        dstMemoryType,
        dstHost,
        dstDevice,
        dstArray,
        dstPitch: copy.dst_ptr.pitch as u64,
        dstHeight: copy.dst_ptr.ysize as u64,
        WidthInBytes: copy.extent.width as u64,
        Height: copy.extent.height as u64,
        Depth: copy.extent.depth as u64,
        ..Wide3D::default()
    })
}

/// The memory on one side of a driver's copy.
#[derive(Clone, Copy)]
enum DriverMemory {
    Host(DevicePtr),
    Device(DevicePtr),
    Array(CArray),
}

/// The memory that a `hipMemoryType` selects.
fn driver_memory(
    memory_type: u32,
    host: DevicePtr,
    device: DevicePtr,
    array: CArray,
) -> Result<DriverMemory> {
    let (on_host, in_array, others) = Abi::get().copy_types();
    match memory_type {
        _ if memory_type == on_host => Ok(DriverMemory::Host(host)),
        _ if memory_type == in_array => Ok(DriverMemory::Array(array)),
        _ if others.contains(&memory_type) => Ok(DriverMemory::Device(device)),
        _ => Err(invalid("the memory type is unknown")),
    }
}

/// Memory; then x, y, z, the pitch and the height.
type DriverSide = (DriverMemory, [usize; 5]);

fn driver_copy(dst: DriverSide, src: DriverSide, extent: Extent) -> Result<Memcpy3DParms> {
    let side = |(memory, [x, y, z, pitch, rows]): DriverSide| -> Result<_> {
        let or = |given: usize, least: usize| if given == 0 { least } else { given };
        let (pitch, rows, pos) = (
            or(pitch, extent.width),
            or(rows, extent.height),
            Pos { x, y, z },
        );
        Ok(match memory {
            DriverMemory::Array(array) => (array.memory(pos, extent)?, pos),
            DriverMemory::Host(ptr) | DriverMemory::Device(ptr) => {
                (PitchedPtr::new(ptr, pitch, extent.width, rows), pos)
            }
        })
    };
    let kind = match [src.0, dst.0].map(|memory| matches!(memory, DriverMemory::Host(_))) {
        [true, true] => MemcpyKind::HostToHost,
        [true, false] => MemcpyKind::HostToDevice,
        [false, true] => MemcpyKind::DeviceToHost,
        [false, false] => MemcpyKind::Default,
    };
    let (dst, src) = (side(dst)?, side(src)?);
    let mut copy = Memcpy3DParms::new(dst.0, src.0, extent, kind);
    (copy.dst_pos, copy.src_pos) = (dst.1, src.1);
    Ok(copy)
}

impl Driver2D {
    pub fn decode(self) -> Result<Memcpy3DParms> {
        let src = driver_memory(
            self.srcMemoryType,
            self.srcHost,
            self.srcDevice,
            self.srcArray,
        )?;
        let dst = driver_memory(
            self.dstMemoryType,
            self.dstHost,
            self.dstDevice,
            self.dstArray,
        )?;
        driver_copy(
            (dst, [self.dstXInBytes, self.dstY, 0, self.dstPitch, 0]),
            (src, [self.srcXInBytes, self.srcY, 0, self.srcPitch, 0]),
            Extent::new(self.WidthInBytes, self.Height, 1),
        )
    }
}
