//! What the registers of an image access hold, as its format and its descriptor say.

use super::resource::Resource;
use crate::Wave;
use crate::memory::active;
use crate::micro::ImageAccess;
use crate::register::Vreg;

impl ImageAccess {
    /// Each channel that it names, with its data register and its first bit there.
    pub(crate) fn places(&self) -> impl Iterator<Item = (usize, Vreg, u32)> {
        let places = active(self.format.channels.into()).zip(0..);
        places.map(|(channel, n): (usize, u16)| match self.format.is_narrow {
            true => (channel, self.data.plus(n / 2), u32::from(n % 2) * 16),
            false => (channel, self.data.plus(n), 0),
        })
    }

    /// The image, or the buffer with `offset` added to its base.
    pub(super) fn resource(&self, wave: &Wave, offset: u64) -> Option<Resource> {
        match self.buffer_offset {
            Some(_) => Resource::buffer(wave.scalars.array(self.descriptor), self.layout, offset)
                .map(|it| Resource {
                    is_array: self.has_lane_offset,
                    ..it
                }),
            None => Resource::image(wave.scalars.array(self.descriptor)).map(|it| match it {
                // AMD's kernels that copy images take an array of rows for an array of planes.
                Resource {
                    dimensions: 1,
                    is_array: true,
                    size: [width, layers, _],
                    pitch: [texel, row, _],
                    ..
                } if self.format.is_2d_array => Resource {
                    dimensions: 2,
                    size: [width, 1, layers],
                    pitch: [texel, row, row],
                    ..it
                },
                _ => it,
            }),
        }
    }

    /// The number of registers that hold coordinates.
    pub(crate) fn coordinate_registers(&self, wave: &Wave) -> u16 {
        let coordinates = self.resource(wave, 0).map_or(0, |it| it.coordinates());
        coordinates.div_ceil(1 + usize::from(self.format.has_short_address)) as u16
    }

    /// The first bit and the bits of the field of a texel that `channel` loads or `stores`.
    pub(crate) fn field(&self, wave: &Wave, channel: usize, stores: bool) -> Option<(u32, u32)> {
        self.resource(wave, 0)?.format.field(channel, stores)
    }
}
