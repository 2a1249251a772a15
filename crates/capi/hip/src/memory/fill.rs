//! Fills.

use ironwave_api_hip::{DevicePtr, Extent, MemsetParams, PitchedPtr, Result};

use crate::entry::{default_stream, entry_points};
use crate::param::CStream;
use crate::process::hip;

fn linear<T: Into<u32>>(dst: DevicePtr, value: T, count: usize) -> MemsetParams {
    MemsetParams::linear(dst, value.into(), size_of::<T>(), count)
}

fn rows<T: Into<u32>>(
    dst: DevicePtr,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
) -> MemsetParams {
    let mut fill = linear(dst, value, width);
    (fill.dst.pitch, fill.dst.ysize, fill.extent.height) = (pitch, height, height);
    fill
}

fn now(fill: MemsetParams) -> Result {
    hip()?.memset_with_stream(&fill, default_stream())
}

fn later(fill: MemsetParams, stream: CStream) -> Result {
    hip()?.memset_3d_async(&fill, stream.get())
}

entry_points! {
    "Fills";

    fn hipMemset | hipMemset_spt(dst: DevicePtr, value: i32, size: usize) {
        now(linear(dst, value as u8, size))
    }

    fn hipMemsetAsync | hipMemsetAsync_spt(
        dst: DevicePtr, value: i32, size: usize, stream: CStream,
    ) {
        later(linear(dst, value as u8, size), stream)
    }

    fn hipMemsetD8(dst: DevicePtr, value: u8, count: usize) {
        now(linear(dst, value, count))
    }

    fn hipMemsetD8Async(dst: DevicePtr, value: u8, count: usize, stream: CStream) {
        later(linear(dst, value, count), stream)
    }

    fn hipMemsetD16(dst: DevicePtr, value: u16, count: usize) {
        now(linear(dst, value, count))
    }

    fn hipMemsetD16Async(dst: DevicePtr, value: u16, count: usize, stream: CStream) {
        later(linear(dst, value, count), stream)
    }

    fn hipMemsetD32(dst: DevicePtr, value: u32, count: usize) {
        now(linear(dst, value, count))
    }

    fn hipMemsetD32Async(dst: DevicePtr, value: u32, count: usize, stream: CStream) {
        later(linear(dst, value, count), stream)
    }

    fn hipMemset2D | hipMemset2D_spt(
        dst: DevicePtr, pitch: usize, value: i32, width: usize, height: usize,
    ) {
        now(rows(dst, pitch, value as u8, width, height))
    }

    fn hipMemset2DAsync | hipMemset2DAsync_spt(
        dst: DevicePtr, pitch: usize, value: i32, width: usize, height: usize, stream: CStream,
    ) {
        later(rows(dst, pitch, value as u8, width, height), stream)
    }

    fn hipMemsetD2D8(dst: DevicePtr, pitch: usize, value: u8, width: usize, height: usize) {
        now(rows(dst, pitch, value, width, height))
    }

    fn hipMemsetD2D8Async(
        dst: DevicePtr, pitch: usize, value: u8, width: usize, height: usize, stream: CStream,
    ) {
        later(rows(dst, pitch, value, width, height), stream)
    }

    fn hipMemsetD2D16(dst: DevicePtr, pitch: usize, value: u16, width: usize, height: usize) {
        now(rows(dst, pitch, value, width, height))
    }

    fn hipMemsetD2D16Async(
        dst: DevicePtr, pitch: usize, value: u16, width: usize, height: usize, stream: CStream,
    ) {
        later(rows(dst, pitch, value, width, height), stream)
    }

    fn hipMemsetD2D32(dst: DevicePtr, pitch: usize, value: u32, width: usize, height: usize) {
        now(rows(dst, pitch, value, width, height))
    }

    fn hipMemsetD2D32Async(
        dst: DevicePtr, pitch: usize, value: u32, width: usize, height: usize, stream: CStream,
    ) {
        later(rows(dst, pitch, value, width, height), stream)
    }

    fn hipMemset3D | hipMemset3D_spt(dst: PitchedPtr, value: i32, extent: Extent) {
        now(MemsetParams::new(dst, value as u8, extent))
    }

    fn hipMemset3DAsync | hipMemset3DAsync_spt(
        dst: PitchedPtr, value: i32, extent: Extent, stream: CStream,
    ) {
        later(MemsetParams::new(dst, value as u8, extent), stream)
    }
}
