//! Copies.

use ironwave_api_hip::{
    DevicePtr, ErrorCode, Extent, Memcpy3DParms, MemcpyKind, PitchedPtr, Pos, Result,
};

use crate::abi::c_structs;
use crate::entry::{default_stream, entry_points};
use crate::fat_binary::variable;
use crate::param::{CStream, Dev, In, Out, invalid, require};
use crate::process::hip;
use crate::texture::array::CArray;
use crate::{Abi, StructLayout};

c_structs! {
    Copy3D = "hipMemcpy3DParms" {
        srcArray: CArray,
        srcPos: Pos,
        srcPtr: PitchedPtr,
        dstArray: CArray,
        dstPos: Pos,
        dstPtr: PitchedPtr,
        extent: Extent,
        kind: u32,
    }

    ChannelDesc = "hipChannelFormatDesc" {
        x: i32,
        y: i32,
        z: i32,
        w: i32,
        f: i32,
    }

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

pub(crate) const LAYOUTS: &[StructLayout] =
    &[Copy3D::LAYOUT, ChannelDesc::LAYOUT, Driver2D::LAYOUT];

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
    fn decode(self) -> Result<Memcpy3DParms> {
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

impl Copy3D {
    pub fn decode(mut self) -> Result<Memcpy3DParms> {
        self = self.without_arrays()?;
        require(
            !self.srcPtr.ptr.is_null() && !self.dstPtr.ptr.is_null(),
            "a pointer is null",
        )?;
        let mut copy =
            Memcpy3DParms::new(self.dstPtr, self.srcPtr, self.extent, direction(self.kind)?);
        (copy.dst_pos, copy.src_pos) = (self.dstPos, self.srcPos);
        Ok(copy)
    }

    pub fn encode(copy: &Memcpy3DParms) -> Self {
        Self {
            srcPos: copy.src_pos,
            srcPtr: copy.src_ptr,
            dstPos: copy.dst_pos,
            dstPtr: copy.dst_ptr,
            extent: copy.extent,
            kind: copy.kind as u32,
            ..Self::default()
        }
        .with_arrays()
    }
}

pub(crate) fn direction(kind: u32) -> Result<MemcpyKind> {
    /// `hipMemcpyDeviceToDeviceNoCU`
    const WITHOUT_KERNEL: u32 = 1024;
    let unknown = |_| ErrorCode::InvalidMemcpyDirection.because("the kind of copy is unknown");
    match kind {
        WITHOUT_KERNEL => Ok(MemcpyKind::DeviceToDevice),
        _ => kind.try_into().map_err(unknown),
    }
}

pub(crate) fn linear(
    dst: DevicePtr,
    src: DevicePtr,
    size: usize,
    kind: u32,
) -> Result<Memcpy3DParms> {
    Ok(Memcpy3DParms::linear(dst, src, size, direction(kind)?))
}

fn between_devices(dst: DevicePtr, src: DevicePtr, size: usize) -> Memcpy3DParms {
    Memcpy3DParms::linear(dst, src, size, MemcpyKind::DeviceToDevice)
}

/// The address of `size` bytes in a variable, for a copy that may not go in the `wrong` direction.
fn in_symbol(
    symbol: DevicePtr,
    size: usize,
    offset: usize,
    kind: u32,
    wrong: MemcpyKind,
) -> Result<DevicePtr> {
    let (start, len) = variable(symbol)?;
    let is_right = ![wrong, MemcpyKind::HostToHost].contains(&direction(kind)?);
    ErrorCode::InvalidMemcpyDirection.unless(is_right, "a symbol is on the device")?;
    let end = offset.checked_add(size).filter(|&end| end <= len);
    end.map(|_| start.byte_add(offset))
        .ok_or_else(|| invalid("the copy leaves the variable"))
}

pub(crate) fn to_symbol(
    symbol: DevicePtr,
    src: DevicePtr,
    size: usize,
    offset: usize,
    kind: u32,
) -> Result<Memcpy3DParms> {
    linear(
        in_symbol(symbol, size, offset, kind, MemcpyKind::DeviceToHost)?,
        src,
        size,
        kind,
    )
}

pub(crate) fn from_symbol(
    dst: DevicePtr,
    symbol: DevicePtr,
    size: usize,
    offset: usize,
    kind: u32,
) -> Result<Memcpy3DParms> {
    linear(
        dst,
        in_symbol(symbol, size, offset, kind, MemcpyKind::HostToDevice)?,
        size,
        kind,
    )
}

fn check_devices(devices: [Dev; 2]) -> Result {
    hip()?
        .device_can_access_peer(devices[0].get(), devices[1].get())
        .map(drop)
}

pub(crate) fn now(copy: Memcpy3DParms) -> Result {
    // SAFETY: HIP's contract is that the pointers are valid for the copy.
    unsafe { hip()?.memcpy_with_stream(&copy, default_stream()) }
}

pub(crate) fn later(copy: Memcpy3DParms, stream: CStream) -> Result {
    // SAFETY: HIP's contract is that the pointers are valid for the copy.
    unsafe { hip()?.memcpy_3d_async(&copy, stream.get()) }
}

entry_points! {
    "Copies and symbols";

    fn hipMemcpy | hipMemcpy_spt(dst: DevicePtr, src: DevicePtr, size: usize, kind: u32) {
        now(linear(dst, src, size, kind)?)
    }

    fn hipMemcpyAsync | hipMemcpyAsync_spt(
        dst: DevicePtr, src: DevicePtr, size: usize, kind: u32, stream: CStream,
    ) {
        later(linear(dst, src, size, kind)?, stream)
    }

    fn hipMemcpyWithStream(
        dst: DevicePtr, src: DevicePtr, size: usize, kind: u32, stream: CStream,
    ) {
        // SAFETY: HIP's contract is that the pointers are valid for the copy.
        unsafe { hip()?.memcpy_with_stream(&linear(dst, src, size, kind)?, stream.get()) }
    }

    fn hipMemcpyHtoD | hipMemcpyDtoH | hipMemcpyDtoD(dst: DevicePtr, src: DevicePtr, size: usize) {
        now(between_devices(dst, src, size))
    }

    fn hipMemcpyHtoDAsync(dst: DevicePtr, src: DevicePtr, size: usize, stream: CStream) {
        later(Memcpy3DParms::linear(dst, src, size, MemcpyKind::HostToDevice), stream)
    }

    fn hipMemcpyDtoHAsync(dst: DevicePtr, src: DevicePtr, size: usize, stream: CStream) {
        later(Memcpy3DParms::linear(dst, src, size, MemcpyKind::DeviceToHost), stream)
    }

    fn hipMemcpyDtoDAsync(dst: DevicePtr, src: DevicePtr, size: usize, stream: CStream) {
        later(between_devices(dst, src, size), stream)
    }

    fn hipMemcpyPeer(dst: DevicePtr, to: Dev, src: DevicePtr, from: Dev, size: usize) {
        check_devices([to, from])?;
        now(between_devices(dst, src, size))
    }

    fn hipMemcpyPeerAsync(
        dst: DevicePtr, to: Dev, src: DevicePtr, from: Dev, size: usize, stream: CStream,
    ) {
        check_devices([to, from])?;
        later(between_devices(dst, src, size), stream)
    }

    fn hipMemcpy2D | hipMemcpy2D_spt(
        dst: DevicePtr, dst_pitch: usize, src: DevicePtr, src_pitch: usize,
        width: usize, height: usize, kind: u32,
    ) {
        let (dst, src) = ((dst, dst_pitch), (src, src_pitch));
        now(Memcpy3DParms::rows(dst, src, width, height, direction(kind)?))
    }

    fn hipMemcpy2DAsync | hipMemcpy2DAsync_spt(
        dst: DevicePtr, dst_pitch: usize, src: DevicePtr, src_pitch: usize,
        width: usize, height: usize, kind: u32, stream: CStream,
    ) {
        let (dst, src) = ((dst, dst_pitch), (src, src_pitch));
        later(Memcpy3DParms::rows(dst, src, width, height, direction(kind)?), stream)
    }

    fn hipMemcpy3D | hipMemcpy3D_spt(copy: In<Copy3D>) {
        now(copy.get()?.decode()?)
    }

    fn hipMemcpy3DAsync | hipMemcpy3DAsync_spt(copy: In<Copy3D>, stream: CStream) {
        later(copy.get()?.decode()?, stream)
    }

    fn hipMemcpyParam2D | hipDrvMemcpy2DUnaligned(copy: In<Driver2D>) {
        now(copy.get()?.decode()?)
    }

    fn hipMemcpyParam2DAsync(copy: In<Driver2D>, stream: CStream) {
        later(copy.get()?.decode()?, stream)
    }

    fn hipDrvMemcpy3D(copy: In<u8>) {
        now(decode_driver_3d(copy)?)
    }

    fn hipDrvMemcpy3DAsync(copy: In<u8>, stream: CStream) {
        later(decode_driver_3d(copy)?, stream)
    }

    /// Only fills in the struct.
    fn hipCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, format: i32) -> ChannelDesc {
        Ok(ChannelDesc { x, y, z, w, f: format })
    }

    fn hipGetSymbolAddress(ptr: Out<DevicePtr>, symbol: DevicePtr) {
        ptr.set(variable(symbol)?.0)
    }

    fn hipGetSymbolSize(size: Out<usize>, symbol: DevicePtr) {
        size.set(variable(symbol)?.1)
    }

    fn hipMemcpyToSymbol | hipMemcpyToSymbol_spt(
        symbol: DevicePtr, src: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        now(to_symbol(symbol, src, size, offset, kind)?)
    }

    fn hipMemcpyToSymbolAsync | hipMemcpyToSymbolAsync_spt(
        symbol: DevicePtr, src: DevicePtr, size: usize, offset: usize, kind: u32, stream: CStream,
    ) {
        later(to_symbol(symbol, src, size, offset, kind)?, stream)
    }

    fn hipMemcpyFromSymbol | hipMemcpyFromSymbol_spt(
        dst: DevicePtr, symbol: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        now(from_symbol(dst, symbol, size, offset, kind)?)
    }

    fn hipMemcpyFromSymbolAsync | hipMemcpyFromSymbolAsync_spt(
        dst: DevicePtr, symbol: DevicePtr, size: usize, offset: usize, kind: u32, stream: CStream,
    ) {
        later(from_symbol(dst, symbol, size, offset, kind)?, stream)
    }
}
