//! The pixel that `clEnqueueFillImage` makes of a colour.

use ironwave_core::{ChannelOrder, ChannelType, ImageFormat};

/// The stored bytes of `colour`: the bits of four floats, or four integers, as the format takes.
pub(crate) fn pixel(format: ImageFormat, colour: [u32; 4]) -> Vec<u8> {
    ironwave_isolation::with_default_floats(|| convert(format, colour))
}

fn convert(format: ImageFormat, colour: [u32; 4]) -> Vec<u8> {
    use {ChannelOrder::*, ChannelType::*};
    let channels: &[usize] = match format.order {
        A => &[3],
        Rg => &[0, 1],
        Ra => &[0, 3],
        // From the lowest bits up.
        Rgb => &[2, 1, 0],
        Rgba | Srgba => &[0, 1, 2, 3],
        Bgra => &[2, 1, 0, 3],
        Argb => &[3, 0, 1, 2],
        _ => &[0],
    };
    let texel = channels.iter().rfold(0_u128, |texel, &channel| {
        let bits = match format.channel {
            Unorm565 if channel == 1 => 6,
            Unorm565 | Unorm555 => 5,
            Unorm101010 => 10,
            Snorm8 | Unorm8 | I8 | U8 => 8,
            I32 | U32 | F32 => 32,
            _ => 16,
        };
        let (given, most) = (colour[channel], u32::MAX >> (32 - bits));
        let (float, most_signed) = (f32::from_bits(given), (most / 2) as i32);
        // A cast turns NaN into zero.
        let scaled = |float: f32, least: f32, by: u32| {
            (float.clamp(least, 1.0) * by as f32).round_ties_even() as i32 as u32
        };
        let field = match format.channel {
            F32 => given,
            F16 => half::f16::from_f32(float).to_bits().into(),
            U8 | U16 | U32 => given.min(most),
            I8 | I16 | I32 => (given as i32).clamp(-1 - most_signed, most_signed) as u32,
            Snorm8 | Snorm16 => scaled(float, -1.0, most / 2),
            _ if format.order == Srgba && channel < 3 => scaled(to_srgb(float), 0.0, most),
            _ => scaled(float, 0.0, most),
        };
        texel << bits | u128::from(field & most)
    });
    texel.to_le_bytes()[..format.pixel_size().unwrap_or(0)].into()
}

fn to_srgb(linear: f32) -> f32 {
    match linear < 0.003_130_8 {
        true => linear * 12.92,
        false => 1.055 * linear.powf(1.0 / 2.4) - 0.055,
    }
}
