//! Conversion between the bits of a texel and the four values that a lane sees.

use super::super::registers::Row;
use crate::meaning::half;

/// How a field of bits stands for a number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Float,
    /// Like `Unorm`, with the first three fields in sRGB's curve.
    Srgb,
}

/// The data format, number format and channel selectors of a descriptor.
#[derive(Clone, Copy)]
pub(super) struct Format {
    /// The bits of each field, lowest first.
    fields: &'static [u32],
    number: Number,
    /// For each channel: 0 or 1 for that constant, or 4 to 7 for a field.
    selectors: [u32; 4],
}

impl Format {
    /// `selectors` has three bits for each channel.
    pub fn new(data: u32, number: u32, selectors: u32) -> Option<Self> {
        let fields: &[u32] = match data {
            1 => &[8],
            2 => &[16],
            3 => &[8; 2],
            4 => &[32],
            5 => &[16; 2],
            9 => &[10, 10, 10, 2],
            10 => &[8; 4],
            11 => &[32; 2],
            12 => &[16; 4],
            13 => &[32; 3],
            14 => &[32; 4],
            16 => &[5, 6, 5],
            17 => &[5, 5, 5, 1],
            _ => return None,
        };
        let number = match (number, fields[0]) {
            (0, ..32) => Number::Unorm,
            (1, 8 | 16) => Number::Snorm,
            (4, _) => Number::Uint,
            (5, _) => Number::Sint,
            (7, 16 | 32) => Number::Float,
            (9, 8) => Number::Srgb,
            _ => return None,
        };
        let selectors = [0, 3, 6, 9].map(|first| selectors >> first & 7);
        Some(Self {
            fields,
            number,
            selectors,
        })
    }

    pub fn bytes(&self) -> u32 {
        self.fields.iter().sum::<u32>() / 8
    }

    /// Whether a lane sees integers, and not floats.
    pub fn is_integer(&self) -> bool {
        matches!(self.number, Number::Uint | Number::Sint)
    }

    /// The first bit and the bits of the field that `channel` loads, or `stores`.
    pub fn field(&self, channel: usize, stores: bool) -> Option<(u32, u32)> {
        let selector = self.selectors[channel];
        let is_repeated = stores && self.selectors[..channel].contains(&selector);
        let index = selector.checked_sub(4).filter(|_| !is_repeated)? as usize;
        let bits = *self.fields.get(index)?;
        Some((self.fields[..index].iter().sum(), bits))
    }

    /// The number of its fields.
    pub fn count(&self) -> usize {
        self.fields.len()
    }

    /// Gives `values` those of each field of each lane's texel. No field lies in two dwords.
    #[inline(always)]
    pub fn unpack(&self, texels: &[Row; 4], values: &mut [Row; 4]) {
        let mut first = 0;
        for (index, (row, &bits)) in values.iter_mut().zip(self.fields).enumerate() {
            let (dwords, most) = (&texels[first as usize / 32].0, u32::MAX >> (32 - bits));
            macro_rules! each {
                ($field:ident => $value:expr) => {
                    for (value, dword) in row.0.iter_mut().zip(dwords) {
                        let $field = dword >> (first % 32) & most;
                        *value = $value;
                    }
                };
            }
            let signed = |field: u32| (field << (32 - bits)) as i32 >> (32 - bits);
            match self.number {
                Number::Srgb if index < 3 => {
                    each!(field => (to_linear(f64::from(field) / 255.0) as f32).to_bits())
                }
                Number::Unorm | Number::Srgb => {
                    each!(field => (field as i32 as f32 / most as f32).to_bits())
                }
                Number::Snorm => {
                    each!(field => (signed(field) as f32 / (most / 2) as f32).max(-1.0).to_bits())
                }
                Number::Float if bits == 16 => each!(field => half::widen(field).to_bits()),
                Number::Uint | Number::Float => each!(field => field),
                Number::Sint => each!(field => signed(field) as u32),
            }
            first += bits;
        }
    }

    /// What its selector makes of the values of the fields for `channel`.
    #[inline(always)]
    pub fn select(&self, values: &[Row; 4], channel: usize) -> Row {
        match self.selectors[channel] {
            1 if self.is_integer() => Row([1; 64]),
            1 => Row([1_f32.to_bits(); 64]),
            selector @ 4.. => values[selector as usize % 4].clone(),
            _ => Row::ZERO,
        }
    }

    /// The texel that stores four channels. A field takes the first channel that selects it,
    /// rounded to the nearest value that it can hold.
    pub fn pack(&self, channels: [u32; 4]) -> u128 {
        let fields = self.fields.iter().enumerate();
        fields.rev().fold(0, |texel, (index, &bits)| {
            let source = self
                .selectors
                .iter()
                .position(|&it| it as usize == 4 + index);
            let value = source.map_or(0, |source| channels[source]);
            let (float, most) = (f32::from_bits(value), u32::MAX >> (32 - bits));
            let half_range = (most / 2) as i32;
            // A cast turns NaN into zero.
            let scaled = |float: f32, least: f32, by: u32| {
                // The last place of this number is 1, so the sum rounds. It needs no library call.
                const WHOLE: f32 = 12_582_912.0;
                (float.clamp(least, 1.0) * by as f32 + WHOLE - WHOLE) as i32 as u32
            };
            let field = match self.number {
                Number::Srgb if index < 3 => scaled(to_srgb(float.into()) as f32, 0.0, most),
                Number::Unorm | Number::Srgb => scaled(float, 0.0, most),
                Number::Snorm => scaled(float, -1.0, most / 2),
                Number::Uint => value.min(most),
                Number::Sint => (value as i32).clamp(-1 - half_range, half_range) as u32,
                Number::Float if bits == 16 => half::narrow(float),
                Number::Float => value,
            };
            texel << bits | u128::from(field & most)
        })
    }

    /// A channel in the 16 bits of a `d16` instruction.
    pub fn narrow(&self, channel: u32) -> u32 {
        match self.is_integer() {
            true => channel & 0xffff,
            false => half::narrow(f32::from_bits(channel)) & 0xffff,
        }
    }

    /// The channel that those 16 bits stand for.
    pub fn widen(&self, bits: u32) -> u32 {
        match self.number {
            Number::Uint => bits & 0xffff,
            Number::Sint => i32::from(bits as i16) as u32,
            _ => half::widen(bits & 0xffff).to_bits(),
        }
    }
}

fn to_linear(value: f64) -> f64 {
    match value <= 0.04045 {
        true => value / 12.92,
        false => ((value + 0.055) / 1.055).powf(2.4),
    }
}

fn to_srgb(value: f64) -> f64 {
    match value < 0.003_130_8 {
        true => value * 12.92,
        false => 1.055 * value.powf(1.0 / 2.4) - 0.055,
    }
}
