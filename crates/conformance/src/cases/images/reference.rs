//! What a kernel must read from an image, by the formulas of the OpenCL specification's chapter on
//! image addressing and filtering.

use ironwave_core::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageFormat, ImageKind, SamplerDesc,
};

pub(super) type Colour = [f64; 4];

/// The bits of a channel, and its least and greatest value as a kernel sees it.
pub(super) fn range(channel: ChannelType) -> (u32, f64, f64) {
    use ChannelType::*;
    let bits = match channel {
        Unorm565 | Unorm555 => 5,
        Snorm8 | Unorm8 | I8 | U8 => 8,
        Unorm101010 => 10,
        Snorm16 | Unorm16 | I16 | U16 | F16 => 16,
        _ => 32,
    };
    let count = 2_f64.powi(bits as i32);
    match channel {
        I8 | I16 | I32 => (bits, -count / 2.0, count / 2.0 - 1.0),
        U8 | U16 | U32 => (bits, 0.0, count - 1.0),
        F16 | F32 => (bits, f64::NEG_INFINITY, f64::INFINITY),
        Snorm8 | Snorm16 => (bits, -1.0, 1.0),
        _ => (bits, 0.0, 1.0),
    }
}

/// The colour that the stored channels `c` make.
pub(super) fn arrange(order: ChannelOrder, c: &[f64]) -> Colour {
    use ChannelOrder::*;
    match order {
        A => [0.0, 0.0, 0.0, c[0]],
        Rg => [c[0], c[1], 0.0, 1.0],
        Ra => [c[0], 0.0, 0.0, c[1]],
        Rgb => [c[0], c[1], c[2], 1.0],
        Rgba | Srgba => [c[0], c[1], c[2], c[3]],
        Bgra => [c[2], c[1], c[0], c[3]],
        Argb => [c[1], c[2], c[3], c[0]],
        Intensity => [c[0]; 4],
        Luminance => [c[0], c[0], c[0], 1.0],
        _ => [c[0], 0.0, 0.0, 1.0],
    }
}

/// What a kernel reads of `colour` after writing it, rounding aside.
pub(super) fn kept(format: ImageFormat, colour: Colour) -> Colour {
    use ChannelOrder::*;
    let (_, least, most) = range(format.channel);
    let [r, g, b, a] = colour.map(|value| value.clamp(least, most));
    match format.order {
        A => arrange(A, &[a]),
        Ra => arrange(Ra, &[r, a]),
        Bgra | Argb => [r, g, b, a],
        order => arrange(order, &[r, g, b, a]),
    }
}

/// The colour of the bytes of a pixel.
pub(super) fn decode(format: ImageFormat, pixel: &[u8]) -> Colour {
    use ChannelType::*;
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |all, &byte| all << 8 | u32::from(byte))
    };
    let field = |first: u32, most: u32| f64::from(word(pixel) >> first & most) / f64::from(most);
    let value = |bytes: &[u8]| match (format.channel, word(bytes)) {
        (Unorm8, bits) => f64::from(bits) / 255.0,
        (Unorm16, bits) => f64::from(bits) / 65535.0,
        (Snorm8, bits) => (f64::from(bits as i8) / 127.0).max(-1.0),
        (Snorm16, bits) => (f64::from(bits as i16) / 32767.0).max(-1.0),
        (I8, bits) => (bits as i8).into(),
        (I16, bits) => (bits as i16).into(),
        (I32, bits) => (bits as i32).into(),
        (F32, bits) => f32::from_bits(bits).into(),
        (F16, bits) => half(bits),
        (_, bits) => bits.into(),
    };
    let channels: Vec<f64> = match format.channel {
        Unorm565 => vec![field(11, 31), field(5, 63), field(0, 31)],
        Unorm555 => vec![field(10, 31), field(5, 31), field(0, 31)],
        Unorm101010 => vec![field(20, 1023), field(10, 1023), field(0, 1023)],
        channel => pixel
            .chunks(range(channel).0 as usize / 8)
            .map(value)
            .collect(),
    };
    let mut colour = arrange(format.order, &channels);
    if format.order == ChannelOrder::Srgba {
        for c in &mut colour[..3] {
            *c = if *c <= 0.04045 {
                *c / 12.92
            } else {
                ((*c + 0.055) / 1.055).powf(2.4)
            };
        }
    }
    colour
}

fn half(bits: u32) -> f64 {
    let fraction = f64::from(bits & 0x3ff) / 1024.0;
    let magnitude = match bits >> 10 & 31 {
        0 => fraction * 2_f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1.0 + fraction) * 2_f64.powi(exponent as i32 - 15),
    };
    if bits >> 15 == 1 {
        -magnitude
    } else {
        magnitude
    }
}

/// The pixels along one dimension of `w` that the coordinate `s` takes, with their weights.
fn along(how: SamplerDesc, s: f64, w: i64) -> Vec<(i64, f64)> {
    let mode = how.addressing[0];
    let u = match mode {
        Addressing::Repeat => (s - s.floor()) * w as f64,
        Addressing::Mirror => (s - 2.0 * (0.5 * s).round_ties_even()).abs() * w as f64,
        _ if how.normalized => s * w as f64,
        _ => s,
    };
    let address = |i: i64| match mode {
        Addressing::Repeat if i < 0 => i + w,
        Addressing::Repeat if i > w - 1 => i - w,
        Addressing::Edge | Addressing::Mirror => i.clamp(0, w - 1),
        _ => i,
    };
    if how.filter == Filter::Nearest {
        return vec![(address(u.floor() as i64), 1.0)];
    }
    let (i, a) = ((u - 0.5).floor() as i64, (u - 0.5) - (u - 0.5).floor());
    vec![(address(i), 1.0 - a), (address(i + 1), a)]
}

/// An image of four float channels.
pub(super) struct Picture {
    pub kind: ImageKind,
    pub size: [usize; 3],
    pub pixels: Vec<[f32; 4]>,
}

impl Picture {
    pub fn is_layer(&self, axis: usize) -> bool {
        matches!(
            (self.kind, axis),
            (ImageKind::D1Array, 1) | (ImageKind::D2Array, 2)
        )
    }

    pub fn sample(&self, how: SamplerDesc, point: [f32; 4]) -> Colour {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let (s, w) = (f64::from(point[axis]), self.size[axis] as i64);
            match axis < self.kind.dimensions() {
                true if self.is_layer(axis) => {
                    vec![((s.round_ties_even() as i64).clamp(0, w - 1), 1.0)]
                }
                true => along(how, s, w),
                false => vec![(0, 1.0)],
            }
        });
        let [width, height, depth] = self.size.map(|len| len as i64);
        let mut sum = [0.0; 4];
        for &(z, c) in zs.iter().filter(|it| (0..depth).contains(&it.0)) {
            for &(y, b) in ys.iter().filter(|it| (0..height).contains(&it.0)) {
                for &(x, a) in xs.iter().filter(|it| (0..width).contains(&it.0)) {
                    let pixel = self.pixels[((z * height + y) * width + x) as usize];
                    (0..4)
                        .for_each(|channel| sum[channel] += a * b * c * f64::from(pixel[channel]));
                }
            }
        }
        sum
    }
}
