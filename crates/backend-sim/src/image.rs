//! Images and samplers as kernels receive them. They are the same on every target, but for the
//! format of a buffer.
//!
//! An image is twelve words. The first eight are the hardware's, but that words 5 to 7 hold the
//! pitches and the low byte of the address, so that any rows of bytes can be an image. AMD's device
//! library reads the channel type, the channel order and the width from the next three.

use ironwave_amdgpu_isa::{Target, abi};
use ironwave_core::backend::{Arg, LaunchOp};
use ironwave_core::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageAccess, ImageDesc, ImageFormat, ImageKind,
    ImageLimits, SamplerDesc,
};
use ironwave_observe::launch::{KERNARG, SEGMENT};

/// The selectors of a channel: two constants, and the fields of a texel.
const ZERO: u32 = 0;
const ONE: u32 = 1;
const X: u32 = 4;
const Y: u32 = 5;
const Z: u32 = 6;
const W: u32 = 7;

pub(crate) fn limits() -> ImageLimits {
    let mut limits = ImageLimits::default();
    limits.size_2d = [16384; 2];
    limits.size_3d = [2048; 3];
    limits.layers = 2048;
    limits.buffer_pixels = 1 << 27;
    limits.arguments = [128, 64, 64];
    limits.samplers = 16;
    limits
}

pub(crate) fn formats(kind: ImageKind, access: ImageAccess) -> Vec<ImageFormat> {
    let is_buffer = kind == ImageKind::D1Buffer;
    let is_allowed = |format: &ImageFormat| match (format.order, format.channel) {
        (ChannelOrder::Depth, _) => matches!(kind, ImageKind::D2 | ImageKind::D2Array),
        // A buffer's descriptor has no room for these, and the hardware does not write sRGB.
        (ChannelOrder::Srgba, _) => !is_buffer && access == ImageAccess::Read,
        (_, ChannelType::Unorm565 | ChannelType::Unorm555) => !is_buffer,
        _ => true,
    };
    let with_order = |&order| {
        ChannelType::ALL
            .iter()
            .map(move |&it| ImageFormat::new(order, it))
    };
    let all = ChannelOrder::ALL.iter().flat_map(with_order);
    all.filter(|it| it.pixel_size().is_some() && is_allowed(it))
        .collect()
}

/// The descriptor of an image whose first pixel is at `address`.
fn image(target: Target, address: u64, desc: &ImageDesc) -> [u32; 12] {
    use {ChannelOrder::*, ChannelType::*};
    // The HSA standard's number for the order, the fields of a texel, and the selectors.
    let (order, fields, selectors) = match desc.format.order {
        A => (0, 1, [ZERO, ZERO, ZERO, X]),
        Rg => (3, 2, [X, Y, ZERO, ONE]),
        Ra => (5, 2, [X, ZERO, ZERO, Y]),
        Rgb => (6, 4, [Z, Y, X, ONE]),
        Rgba => (8, 4, [X, Y, Z, W]),
        Bgra => (9, 4, [Z, Y, X, W]),
        Argb => (10, 4, [Y, Z, W, X]),
        Srgba => (14, 4, [X, Y, Z, W]),
        Intensity => (16, 1, [X; 4]),
        Luminance => (17, 1, [X, X, X, ONE]),
        Depth => (18, 1, [X, ZERO, ZERO, ONE]),
        _ => (1, 1, [X, ZERO, ZERO, ONE]),
    };
    // The data formats of 1, 2 and 4 fields.
    let (bytes, shorts, words) = ([1, 3, 10], [2, 5, 12], [4, 11, 14]);
    // The HSA standard's number for the type, its data formats and its number format.
    let (channel, data, number) = match desc.format.channel {
        Snorm8 => (0, bytes, 1),
        Snorm16 => (1, shorts, 1),
        Unorm8 => (2, bytes, if desc.format.order == Srgba { 9 } else { 0 }),
        Unorm16 => (3, shorts, 0),
        Unorm555 => (5, [17; 3], 0),
        Unorm565 => (6, [16; 3], 0),
        Unorm101010 => (7, [9; 3], 0),
        I8 => (8, bytes, 5),
        I16 => (9, shorts, 5),
        I32 => (10, words, 5),
        U8 => (11, bytes, 4),
        U16 => (12, shorts, 4),
        U32 => (13, words, 4),
        F16 => (14, shorts, 7),
        _ => (15, words, 7),
    };
    let data: u32 = data[fields / 2];
    let selectors = selectors
        .iter()
        .rfold(0, |all, selector| all << 3 | selector);
    let [width, rows, slices] = desc.size.map(|len| len as u32);
    let (kind, height, depth) = match desc.kind {
        ImageKind::D1Buffer => {
            let high = (address >> 32) as u32 | (desc.pixel_size() as u32) << 16;
            let flags = selectors | abi::buffer_format(target.descriptor_layout(), data, number);
            return [
                address as u32,
                high,
                width,
                flags,
                0,
                0,
                0,
                0,
                channel,
                order,
                width,
                0,
            ];
        }
        ImageKind::D1 => (8, 1, 1),
        ImageKind::D1Array => (12, 1, rows),
        ImageKind::D2 => (9, rows, 1),
        ImageKind::D2Array => (13, rows, slices),
        _ => (10, rows, slices),
    };
    [
        (address >> 8) as u32,
        (address >> 40) as u32 | data << 20 | number << 26,
        (width - 1) | (height - 1) << 14,
        selectors | kind << 28,
        depth - 1,
        desc.row_pitch as u32,
        address as u32 & 0xff,
        (desc.slice_pitch / desc.row_pitch) as u32,
        channel,
        order,
        width,
        0,
    ]
}

fn sampler(desc: SamplerDesc) -> [u32; 8] {
    let [x, y, z] = desc.addressing.map(|addressing| match addressing {
        Addressing::Repeat => 0,
        Addressing::Mirror => 1,
        Addressing::Edge => 2,
        _ => 6,
    });
    let clamps = x | y << 3 | z << 6 | u32::from(!desc.normalized) << 15;
    let filters = u32::from(desc.filter == Filter::Linear) * (1 << 20 | 1 << 22);
    [clamps, 0, filters, 0, 0, 0, 0, 0]
}

pub(crate) fn texture_object(
    target: Target,
    address: u64,
    desc: &ImageDesc,
    how: SamplerDesc,
) -> Vec<u32> {
    [&image(target, address, desc)[..], &sampler(how)].concat()
}

/// Appends the descriptor of each image and sampler to the launch's `segment`, and points the
/// argument at it.
pub(crate) fn pass(op: &LaunchOp, target: Target, segment: &mut Vec<u8>) -> Option<()> {
    let mut append = |index: usize, words: &[u32]| -> Option<()> {
        let address = SEGMENT + segment.len() as u64;
        let slot = segment.get_mut(KERNARG + op.kernel.info().params[index].offset..)?;
        *slot.first_chunk_mut()? = address.to_le_bytes();
        segment.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        // Compilers widen scalar loads.
        segment.extend([0; 32]);
        Some(())
    };
    for (index, desc) in op.images() {
        if let Arg::Memory { region, .. } = &op.args()[*index] {
            let address = region.allocation.device_address()? + region.offset as u64;
            append(*index, &image(target, address, desc))?;
        }
    }
    for (index, arg) in op.args().iter().enumerate() {
        if let Arg::Sampler(desc) = arg {
            append(index, &sampler(*desc))?;
        }
    }
    Some(())
}
