//! Copies.

use ironwave::backend::HostPtr;
use ironwave::backend::observer::RuntimeEvent;
use ironwave_api_hip::{
    DevicePtr, ErrorCode, Extent, Hip, Memcpy3DParms, MemcpyKind, PitchedPtr, Pos, Result,
};
use ironwave_capi_common::is_mapped;

use super::driver_copy::{Driver2D, decode_driver_3d};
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

    Peer3D = "hipMemcpy3DPeerParms" {
        srcArray: CArray,
        srcPos: Pos,
        srcPtr: PitchedPtr,
        srcDevice: Dev,
        dstArray: CArray,
        dstPos: Pos,
        dstPtr: PitchedPtr,
        dstDevice: Dev,
        extent: Extent,
    }

    ChannelDesc = "hipChannelFormatDesc" {
        x: i32,
        y: i32,
        z: i32,
        w: i32,
        f: i32,
    }
}

pub(crate) const LAYOUTS: &[StructLayout] =
    &[Copy3D::LAYOUT, ChannelDesc::LAYOUT, Driver2D::LAYOUT];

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

impl Peer3D {
    fn decode(self) -> Result<Memcpy3DParms> {
        let Self {
            srcArray,
            srcPos,
            srcPtr,
            dstArray,
            dstPos,
            dstPtr,
            extent,
            ..
        } = self;
        check_devices([self.srcDevice, self.dstDevice])?;
        let kind = MemcpyKind::DeviceToDevice as u32;
        Copy3D {
            srcArray,
            srcPos,
            srcPtr,
            dstArray,
            dstPos,
            dstPtr,
            extent,
            kind,
        }
        .decode()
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
    if offset.checked_add(size).is_none_or(|end| end > len) {
        let reason = format!("{size} bytes at offset {offset} do not fit a variable of {len}");
        hip()?
            .context()
            .runtime()
            .emit(|| RuntimeEvent::RefusedTransfer {
                bytes: None,
                reason: &reason,
            });
        return Err(ErrorCode::InvalidValue.because(reason));
    }
    Ok(start.byte_add(offset))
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

/// Refuses a side that HIP would take for pageable memory and that the process does not have, as
/// pinned or managed memory is once it is freed.
pub(crate) fn check_sides(copy: &Memcpy3DParms) -> Result<&'static Hip> {
    let (
        hip,
        Extent {
            width,
            height,
            depth,
        },
    ) = (hip()?, copy.extent);
    for (PitchedPtr { ptr, .. }, pos) in
        [(copy.src_ptr, copy.src_pos), (copy.dst_ptr, copy.dst_pos)]
    {
        let is_used = pos == Pos::default() && ![width, height, depth].contains(&0);
        if is_used
            && HostPtr::is_possible(ptr.0, 1)
            && hip.pointer_get_attributes(ptr).is_err()
            && !is_mapped(ptr.0 as usize, 1)
        {
            hip.context()
                .runtime()
                .emit(|| RuntimeEvent::UnknownPointer(ptr.0));
            return Err(invalid("a pointer is into no memory of the process"));
        }
    }
    Ok(hip)
}

pub(crate) fn now(copy: Memcpy3DParms) -> Result {
    // SAFETY: HIP's contract is that the pointers are valid for the copy.
    unsafe { check_sides(&copy)?.memcpy_with_stream(&copy, default_stream()) }
}

pub(crate) fn later(copy: Memcpy3DParms, stream: CStream) -> Result {
    // SAFETY: HIP's contract is that the pointers are valid for the copy.
    unsafe { check_sides(&copy)?.memcpy_3d_async(&copy, stream.get()) }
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

    /// A capture records it before ROCm 7, and is spoilt by it since.
    fn hipMemcpyWithStream(
        dst: DevicePtr, src: DevicePtr, size: usize, kind: u32, stream: CStream,
    ) {
        let copy = linear(dst, src, size, kind)?;
        if Abi::is_7() {
            hip()?.refuse_capturing_stream(stream.get())?;
        }
        // SAFETY: HIP's contract is that the pointers are valid for the copy.
        unsafe { check_sides(&copy)?.memcpy_with_stream(&copy, stream.get()) }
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

    fn hipMemcpy3DPeer(copy: In<Peer3D>) {
        now(copy.get()?.decode()?)
    }

    fn hipMemcpy3DPeerAsync(copy: In<Peer3D>, stream: CStream) {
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
