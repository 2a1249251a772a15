//! What the registers of an image instruction hold, as its fields and its descriptor say.

use super::resource::Resource;
use super::{Form, Verb};
use crate::Wave;
use crate::decode::MemoryFields;
use crate::memory::active;

#[derive(Clone, Copy)]
pub(crate) struct Operands {
    form: Form,
    /// The first scalar register of the descriptor.
    descriptor: u8,
    /// A bit for each channel that has a place in the data registers.
    channels: u32,
    /// Whether two channels share a register.
    pub is_narrow: bool,
    /// Whether two coordinates do: halves for a sample, and otherwise unsigned integers.
    pub has_short_address: bool,
}

impl Form {
    pub fn operands(self, fields: &MemoryFields) -> Operands {
        let (channels, is_narrow) = match self.buffer {
            Some((count, is_narrow)) => ((1 << count) - 1, is_narrow),
            None => (fields.raw.field(8, 4).max(1), fields.raw.flag(63)),
        };
        Operands {
            form: self,
            descriptor: fields.base.unwrap_or(0) as u8,
            channels,
            is_narrow,
            has_short_address: self.buffer.is_none() && fields.raw.flag(15),
        }
    }
}

pub(super) fn words<const N: usize>(wave: &Wave, first: u8) -> [u32; N] {
    std::array::from_fn(|n| wave.scalars.get(first + n as u8))
}

impl Operands {
    pub fn stores(&self) -> bool {
        self.form.verb == Verb::Store
    }

    pub fn samples(&self) -> bool {
        self.form.verb == Verb::Sample
    }

    /// The number of data registers.
    pub fn registers(&self) -> u16 {
        self.channels
            .count_ones()
            .div_ceil(1 + u32::from(self.is_narrow)) as u16
    }

    /// Each channel that the instruction names, with its data register and its first bit there.
    pub fn places(&self) -> impl Iterator<Item = (usize, u16, u32)> {
        let places = active(self.channels.into()).zip(0..);
        places.map(|(channel, n): (usize, u16)| match self.is_narrow {
            true => (channel, n / 2, u32::from(n % 2) * 16),
            false => (channel, n, 0),
        })
    }

    /// The image, or the buffer with `offset` added to its base.
    pub(super) fn resource(&self, wave: &Wave, offset: u64) -> Option<Resource> {
        match self.form.buffer {
            Some(_) => Resource::buffer(words(wave, self.descriptor), offset),
            None => Resource::image(words(wave, self.descriptor)),
        }
    }

    /// The number of registers that hold coordinates.
    pub fn address_registers(&self, wave: &Wave) -> usize {
        let coordinates = self.resource(wave, 0).map_or(0, |it| it.coordinates());
        coordinates.div_ceil(1 + usize::from(self.has_short_address))
    }

    /// The first bit and the bits of the field of a texel that `channel` loads or `stores`.
    pub fn field(&self, wave: &Wave, channel: usize, stores: bool) -> Option<(u32, u32)> {
        self.resource(wave, 0)?.format.field(channel, stores)
    }
}
