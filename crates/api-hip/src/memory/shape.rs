//! The boxes that copies and fills name.

use crate::DevicePtr;
use crate::handle::c_enum;

c_enum! {
    /// `hipMemcpyKind`. As in AMD's runtime, the pointers decide the direction.
    MemcpyKind: "hipMemcpy" {
        HostToHost = 0,
        HostToDevice = 1,
        DeviceToHost = 2,
        DeviceToDevice = 3,
        Default = 4,
    }
}

/// `hipExtent`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Extent {
    /// Bytes in a row.
    pub width: usize,
    /// Rows in a slice.
    pub height: usize,
    /// Slices.
    pub depth: usize,
}

impl Extent {
    /// `make_hipExtent`
    pub fn new(width: usize, height: usize, depth: usize) -> Self {
        Self {
            width,
            height,
            depth,
        }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.axes().contains(&0)
    }

    pub(crate) fn axes(self) -> [usize; 3] {
        [self.width, self.height, self.depth]
    }
}

/// `hipPos`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Pos {
    /// The byte in a row.
    pub x: usize,
    /// The row.
    pub y: usize,
    /// The slice.
    pub z: usize,
}

/// `hipPitchedPtr`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct PitchedPtr {
    /// The first byte.
    pub ptr: DevicePtr,
    /// Bytes from one row to the next.
    pub pitch: usize,
    /// The width in use.
    pub xsize: usize,
    /// Rows from one slice to the next.
    pub ysize: usize,
}

impl PitchedPtr {
    /// `make_hipPitchedPtr`
    pub fn new(ptr: DevicePtr, pitch: usize, xsize: usize, ysize: usize) -> Self {
        Self {
            ptr,
            pitch,
            xsize,
            ysize,
        }
    }
}

/// `hipMemcpy3DParms`. Every copy is one of these. [`array_memory`](crate::Hip::array_memory) makes an array a side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memcpy3DParms {
    /// The source.
    pub src_ptr: PitchedPtr,
    /// Where the box starts in the source.
    pub src_pos: Pos,
    /// The destination.
    pub dst_ptr: PitchedPtr,
    /// Where the box starts in the destination.
    pub dst_pos: Pos,
    /// The box.
    pub extent: Extent,
    /// The direction.
    pub kind: MemcpyKind,
}

impl Memcpy3DParms {
    /// A copy of a box from the start of `src` to the start of `dst`.
    pub fn new(dst: PitchedPtr, src: PitchedPtr, extent: Extent, kind: MemcpyKind) -> Self {
        Self {
            src_ptr: src,
            src_pos: Pos::default(),
            dst_ptr: dst,
            dst_pos: Pos::default(),
            extent,
            kind,
        }
    }

    /// The copy that `hipMemcpy` makes.
    pub fn linear(dst: DevicePtr, src: DevicePtr, size: usize, kind: MemcpyKind) -> Self {
        Self::rows((dst, size), (src, size), size, 1, kind)
    }

    /// The copy that `hipMemcpy2D` makes. Each side is a pointer and its pitch.
    pub fn rows(
        dst: (DevicePtr, usize),
        src: (DevicePtr, usize),
        width: usize,
        height: usize,
        kind: MemcpyKind,
    ) -> Self {
        let side = |(ptr, pitch)| PitchedPtr::new(ptr, pitch, width, height);
        Self::new(side(dst), side(src), Extent::new(width, height, 1), kind)
    }
}
