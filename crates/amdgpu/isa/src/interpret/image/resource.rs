//! Descriptors of images and of formatted buffers: where each texel lies.
//!
//! An image here is linear. Words 5 to 7 of its descriptor, which on hardware describe compression,
//! hold what hardware derives from its tiling rules: the row pitch in bytes, the low byte of the
//! address, and the rows from one slice to the next.
//!
//! Only the runtime makes an image's descriptor, and the fields that AMD's device library reads are
//! at the same places in every generation. So gfx9's layout serves all targets. Kernels make the
//! descriptors of buffers themselves, and those have each generation's own.

use super::super::registers::Row;
use super::format::Format;
use crate::inst::DescriptorLayout;

pub(super) struct Resource {
    pub base: u64,
    pub format: Format,
    /// The texels in each dimension, layers last, and the bytes from one to the next.
    pub size: [u32; 3],
    pub pitch: [u64; 3],
    /// How many coordinates are filtered, and whether a layer follows them.
    pub dimensions: usize,
    pub is_array: bool,
}

impl Resource {
    /// `None` for a type or a format that is not simulated, as in a descriptor that is none.
    pub fn image(words: [u32; 8]) -> Option<Self> {
        let format = Format::new(words[1] >> 20 & 63, words[1] >> 26 & 15, words[3])?;
        let (dimensions, is_array) = match words[3] >> 28 {
            8 => (1, false),
            9 => (2, false),
            10 => (3, false),
            12 => (1, true),
            13 => (2, true),
            _ => return None,
        };
        let [width, height] = [0, 14].map(|first| (words[2] >> first & 0x3fff) + 1);
        let (depth, row) = ((words[4] & 0x1fff) + 1, u64::from(words[5]));
        let base = u64::from(words[1] & 0xff) << 32 | u64::from(words[0]);
        Some(Self {
            base: base << 8 | u64::from(words[6] & 0xff),
            format,
            size: match dimensions {
                1 => [width, depth, 1],
                _ => [width, height, depth],
            },
            pitch: [format.bytes().into(), row, row * u64::from(words[7])],
            dimensions,
            is_array,
        })
    }

    /// The same for a buffer whose records are texels, `offset` bytes into each. Its layers are
    /// the bytes of a record.
    pub fn buffer(
        [low, high, records, flags]: [u32; 4],
        layout: DescriptorLayout,
        offset: u64,
    ) -> Option<Self> {
        let (stride, adds_lane) = (high >> 16 & 0x3fff, flags >> 23 & 1);
        let is_swizzled = high
            >> if layout < DescriptorLayout::Gfx11 {
                31
            } else {
                30
            };
        let (data, number) = super::unified::read(layout, flags)?;
        let format = Format::new(data, number, flags)?;
        (stride != 0 && is_swizzled | adds_lane == 0).then_some(Self {
            base: (u64::from(high & 0xffff) << 32 | u64::from(low)) + offset,
            format,
            size: [records, stride, 1],
            pitch: [stride.into(), 1, 0],
            dimensions: 1,
            is_array: false,
        })
    }

    /// The number of coordinates, the layer included.
    pub fn coordinates(&self) -> usize {
        self.dimensions + usize::from(self.is_array)
    }

    /// The low and the high dword of each texel's offset from the base, and 1 if it lies outside.
    #[inline(always)]
    pub fn locate(&self, texels: [&Row; 3]) -> [Row; 3] {
        let (mut offsets, [mut low, mut high, mut is_outside]) = ([0_u64; 64], [Row::ZERO; 3]);
        for (axis, texels) in texels.into_iter().enumerate() {
            is_outside
                .0
                .iter_mut()
                .zip(&texels.0)
                .for_each(|(it, &texel)| *it |= u32::from(texel >= self.size[axis]));
            if axis < self.coordinates() {
                for (offset, &texel) in offsets.iter_mut().zip(&texels.0) {
                    *offset = offset.wrapping_add(u64::from(texel).wrapping_mul(self.pitch[axis]));
                }
            }
        }
        for (lane, &offset) in offsets.iter().enumerate() {
            (low.0[lane], high.0[lane]) = (offset as u32, (offset >> 32) as u32);
        }
        [low, high, is_outside]
    }
}
