//! Copies to and from arrays. Each becomes a copy of pitched memory.

use ironwave_api_hip::{DevicePtr, Extent, Memcpy3DParms, MemcpyKind, PitchedPtr, Pos, Result};

use super::array::CArray;
use crate::entry::entry_points;
use crate::memory::copy::{Copy3D, direction, later, linear, now};
use crate::param::{CStream, require};

const TO_DEVICE: u32 = MemcpyKind::HostToDevice as u32;
const TO_HOST: u32 = MemcpyKind::DeviceToHost as u32;
const ON_DEVICE: u32 = MemcpyKind::DeviceToDevice as u32;

impl Copy3D {
    /// The same copy with memory in place of its arrays, and so with bytes in place of elements.
    pub fn without_arrays(mut self) -> Result<Self> {
        let [src, dst] = [self.srcArray, self.dstArray].map(|array| match array {
            CArray(0) => Ok(None),
            _ => array.info().map(|info| Some(info.desc.element_size())),
        });
        let (src, dst) = (src?, dst?);
        require(
            src.zip(dst).is_none_or(|(a, b)| a == b),
            "the arrays' elements differ in size",
        )?;
        let element = src.or(dst).unwrap_or(1);
        self.extent.width = self.extent.width.saturating_mul(element);
        for (array, pos, memory) in [
            (self.srcArray, &mut self.srcPos, &mut self.srcPtr),
            (self.dstArray, &mut self.dstPos, &mut self.dstPtr),
        ] {
            if array != CArray(0) {
                require(
                    memory.ptr.is_null(),
                    "a side has both an array and a pointer",
                )?;
                pos.x = pos.x.saturating_mul(element);
                *memory = array.memory(*pos, self.extent)?;
            }
        }
        Ok(self)
    }

    /// The inverse of [`Copy3D::without_arrays`], if the box is whole elements.
    pub fn with_arrays(mut self) -> Self {
        let mut unit = 1;
        for (array, pos, memory) in [
            (&mut self.srcArray, &mut self.srcPos, &mut self.srcPtr),
            (&mut self.dstArray, &mut self.dstPos, &mut self.dstPtr),
        ] {
            if let Some(found) = CArray::behind(*memory)
                && let Ok(element) = found.info().map(|info| info.desc.element_size())
                && (unit == 1 || unit == element)
                && pos.x.is_multiple_of(element)
                && self.extent.width.is_multiple_of(element)
            {
                (*array, *memory, pos.x, unit) =
                    (found, PitchedPtr::default(), pos.x / element, element);
            }
        }
        self.extent.width /= unit;
        self
    }
}

/// One side of a copy of rows.
#[derive(Clone, Copy)]
enum Side {
    /// An array, and the byte and the row at which the copy starts in it.
    Array(CArray, usize, usize),
    /// A pointer, and its pitch.
    Rows(DevicePtr, usize),
}

fn rows(dst: Side, src: Side, width: usize, height: usize, kind: u32) -> Result<Memcpy3DParms> {
    let extent = Extent::new(width, height, 1);
    let place = |side: Side| match side {
        Side::Array(array, x, y) => array
            .memory(Pos { x, y, z: 0 }, extent)
            .map(|it| (it, Pos { x, y, z: 0 })),
        Side::Rows(ptr, pitch) => Ok((PitchedPtr::new(ptr, pitch, width, height), Pos::default())),
    };
    let (dst, src) = (place(dst)?, place(src)?);
    let mut copy = Memcpy3DParms::new(dst.0, src.0, extent, direction(kind)?);
    (copy.dst_pos, copy.src_pos) = (dst.1, src.1);
    Ok(copy)
}

/// The address of the byte `x` of row `y`. A linear copy from there runs on through later rows.
fn byte(array: CArray, x: usize, y: usize) -> Result<DevicePtr> {
    let memory = array.memory(Pos { x, y, z: 0 }, Extent::new(1, 1, 1))?;
    Ok(memory.ptr.byte_add(y * memory.pitch + x))
}

entry_points! {
    "Copies of arrays";

    fn hipMemcpy2DToArray | hipMemcpy2DToArray_spt(
        dst: CArray, x: usize, y: usize, src: DevicePtr, pitch: usize, width: usize, height: usize,
        kind: u32,
    ) {
        now(rows(Side::Array(dst, x, y), Side::Rows(src, pitch), width, height, kind)?)
    }

    fn hipMemcpy2DToArrayAsync | hipMemcpy2DToArrayAsync_spt(
        dst: CArray, x: usize, y: usize, src: DevicePtr, pitch: usize, width: usize, height: usize,
        kind: u32, stream: CStream,
    ) {
        later(rows(Side::Array(dst, x, y), Side::Rows(src, pitch), width, height, kind)?, stream)
    }

    fn hipMemcpy2DFromArray | hipMemcpy2DFromArray_spt(
        dst: DevicePtr, pitch: usize, src: CArray, x: usize, y: usize, width: usize, height: usize,
        kind: u32,
    ) {
        now(rows(Side::Rows(dst, pitch), Side::Array(src, x, y), width, height, kind)?)
    }

    fn hipMemcpy2DFromArrayAsync | hipMemcpy2DFromArrayAsync_spt(
        dst: DevicePtr, pitch: usize, src: CArray, x: usize, y: usize, width: usize, height: usize,
        kind: u32, stream: CStream,
    ) {
        later(rows(Side::Rows(dst, pitch), Side::Array(src, x, y), width, height, kind)?, stream)
    }

    fn hipMemcpy2DArrayToArray(
        dst: CArray, dst_x: usize, dst_y: usize, src: CArray, src_x: usize, src_y: usize,
        width: usize, height: usize, kind: u32,
    ) {
        let (dst, src) = (Side::Array(dst, dst_x, dst_y), Side::Array(src, src_x, src_y));
        now(rows(dst, src, width, height, kind)?)
    }

    fn hipMemcpyToArray(dst: CArray, x: usize, y: usize, src: DevicePtr, size: usize, kind: u32) {
        now(linear(byte(dst, x, y)?, src, size, kind)?)
    }

    fn hipMemcpyFromArray | hipMemcpyFromArray_spt(
        dst: DevicePtr, src: CArray, x: usize, y: usize, size: usize, kind: u32,
    ) {
        now(linear(dst, byte(src, x, y)?, size, kind)?)
    }

    fn hipMemcpyHtoA | hipMemcpyDtoA(dst: CArray, offset: usize, src: DevicePtr, size: usize) {
        now(linear(byte(dst, offset, 0)?, src, size, ON_DEVICE)?)
    }

    fn hipMemcpyAtoH | hipMemcpyAtoD(dst: DevicePtr, src: CArray, offset: usize, size: usize) {
        now(linear(dst, byte(src, offset, 0)?, size, ON_DEVICE)?)
    }

    fn hipMemcpyAtoA(dst: CArray, dst_offset: usize, src: CArray, src_offset: usize, size: usize) {
        now(linear(byte(dst, dst_offset, 0)?, byte(src, src_offset, 0)?, size, ON_DEVICE)?)
    }

    fn hipMemcpyHtoAAsync(dst: CArray, offset: usize, src: DevicePtr, size: usize, stream: CStream) {
        later(linear(byte(dst, offset, 0)?, src, size, TO_DEVICE)?, stream)
    }

    fn hipMemcpyAtoHAsync(dst: DevicePtr, src: CArray, offset: usize, size: usize, stream: CStream) {
        later(linear(dst, byte(src, offset, 0)?, size, TO_HOST)?, stream)
    }
}
