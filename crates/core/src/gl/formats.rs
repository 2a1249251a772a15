//! OpenGL's internal formats, as image formats and as the arguments of a transfer.

use crate::ChannelOrder::{R, Rg, Rgba, Srgba};
use crate::ChannelType::{self, *};
use crate::ImageFormat;

/// For each type of channel: its name in a transfer, whether it is an integer, and the internal
/// formats with one, two and four channels.
const TYPES: [(ChannelType, u32, bool, [u32; 3]); 12] = [
    (Unorm8, 0x1401, false, [0x8229, 0x822B, 0x8058]),
    (Unorm16, 0x1403, false, [0x822A, 0x822C, 0x805B]),
    (Snorm8, 0x1400, false, [0x8F94, 0x8F95, 0x8F97]),
    (Snorm16, 0x1402, false, [0x8F98, 0x8F99, 0x8F9B]),
    (F16, 0x140B, false, [0x822D, 0x822F, 0x881A]),
    (F32, 0x1406, false, [0x822E, 0x8230, 0x8814]),
    (I8, 0x1400, true, [0x8231, 0x8237, 0x8D8E]),
    (I16, 0x1402, true, [0x8233, 0x8239, 0x8D88]),
    (I32, 0x1404, true, [0x8235, 0x823B, 0x8D82]),
    (U8, 0x1401, true, [0x8232, 0x8238, 0x8D7C]),
    (U16, 0x1403, true, [0x8234, 0x823A, 0x8D76]),
    (U32, 0x1405, true, [0x8236, 0x823C, 0x8D70]),
];
/// `GL_RED`, `GL_RG` and `GL_RGBA`, and their forms for integers.
const LAYOUTS: [[u32; 3]; 2] = [[0x1903, 0x8227, 0x1908], [0x8D94, 0x8228, 0x8D99]];
const SRGB8_ALPHA8: u32 = 0x8C43;

/// How pixels cross between OpenGL and the host.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pixels {
    pub format: ImageFormat,
    pub layout: u32,
    pub channel: u32,
}

pub(super) fn pixels(internal: u32) -> Option<Pixels> {
    let bytes = TYPES[0].3;
    // A format with no size has bytes.
    let sized = match LAYOUTS[0].iter().position(|layout| *layout == internal) {
        Some(index) => bytes[index],
        None if internal == SRGB8_ALPHA8 => bytes[2],
        None => internal,
    };
    TYPES.iter().find_map(|&(ours, channel, is_integer, all)| {
        let index = all.iter().position(|format| *format == sized)?;
        let order = match internal {
            SRGB8_ALPHA8 => Srgba,
            _ => [R, Rg, Rgba][index],
        };
        Some(Pixels {
            format: ImageFormat::new(order, ours),
            layout: LAYOUTS[usize::from(is_integer)][index],
            channel,
        })
    })
}
