//! Images and samplers. A handle is the address of a descriptor, which kernels read.
//!
//! Every layout is linear, so an import, an export and a copy are copies of boxes.

use std::collections::BTreeMap;

use ironwave::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageAccess, ImageDesc, ImageFormat, ImageKind,
    ImageLimits, SamplerDesc,
};

use crate::memory::{Pitched, Slot, Slots, Transfer};
use crate::pointers::{In, Info, Out};
use crate::process::Hsa;
use crate::status::{Result, Status, require};
use crate::unsupported::hsa_ext_image_clear;

/// The words of an image's descriptor. A sampler's follow them in a texture object.
const IMAGE_WORDS: usize = 12;
const ALIGNMENT: usize = 256;

/// Each descriptor by its handle, with the pixels and the shape of an image.
#[derive(Default)]
pub(crate) struct Images(BTreeMap<u64, (Slot, Option<(u64, ImageDesc)>)>);

/// `hsa_ext_image_descriptor_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Descriptor {
    geometry: u32,
    width: usize,
    height: usize,
    depth: usize,
    layers: usize,
    format: [u32; 2],
}

/// An origin and an extent, in pixels.
type Region = [[u32; 3]; 2];

/// The functions of `hsa_ext_images_1_pfn_t`.
pub(crate) fn table() -> Vec<usize> {
    let functions = [
        hsa_ext_image_get_capability as *const (),
        hsa_ext_image_data_get_info as _,
        hsa_ext_image_create as _,
        hsa_ext_image_destroy as _,
        hsa_ext_image_copy as _,
        hsa_ext_image_import as _,
        hsa_ext_image_export as _,
        hsa_ext_image_clear as _,
        hsa_ext_sampler_create as _,
        hsa_ext_sampler_destroy as _,
        hsa_ext_image_get_capability_with_layout as _,
        hsa_ext_image_data_get_info_with_layout as _,
        hsa_ext_image_create_with_layout as _,
    ];
    functions.map(|it| it.expose_provenance()).into()
}

/// An agent's attribute of this extension.
pub(crate) fn describe(limits: &ImageLimits, attribute: u32, value: &Info) -> Result {
    let word = |count: usize| count as u32;
    match attribute {
        0x3000 | 0x3001 => value.put(word(limits.size_2d[0])),
        0x3002 => value.put(word(limits.buffer_pixels)),
        0x3003..=0x3006 => value.put(limits.size_2d.map(word)),
        0x3007 => value.put(limits.size_3d.map(word)),
        0x3008 => value.put(word(limits.layers)),
        0x3009 => value.put(limits.arguments[0]),
        0x300A => value.put(limits.arguments[2]),
        0x300B => value.put(limits.samplers),
        _ => value.put(word(ALIGNMENT)),
    }
}

fn kind(geometry: u32) -> Result<ImageKind> {
    use ImageKind::*;
    let kinds = [D1, D2, D3, D1Array, D2Array, D1Buffer, D2, D2Array];
    kinds
        .get(geometry as usize)
        .copied()
        .ok_or(Status::INVALID_ARGUMENT)
}

fn format([channel, order]: [u32; 2]) -> Option<ImageFormat> {
    use {ChannelOrder::*, ChannelType::*};
    let channel = match channel {
        0..=3 => [Snorm8, Snorm16, Unorm8, Unorm16][channel as usize],
        5..=15 => [
            Unorm555,
            Unorm565,
            Unorm101010,
            I8,
            I16,
            I32,
            U8,
            U16,
            U32,
            F16,
            F32,
        ][channel as usize - 5],
        _ => return None,
    };
    let order = match order {
        0 => A,
        1 => R,
        3 => Rg,
        5 => Ra,
        6 => Rgb,
        // AMD's OpenCL driver asks for its packed format with four channels.
        8 if channel == Unorm101010 => Rgb,
        8 => Rgba,
        9 => Bgra,
        10 => Argb,
        14 => Srgba,
        16 => Intensity,
        17 => Luminance,
        18 => Depth,
        _ => return None,
    };
    Some(ImageFormat::new(order, channel))
}

fn capability(hsa: &Hsa, agent: u64, geometry: u32, asked: In<[u32; 2]>) -> Result<u32> {
    const SAME_LAYOUT_FOR_ALL_ACCESS: u32 = 0x10;
    let (_, kind, format) = (hsa.gpu(agent)?, kind(geometry)?, format(asked.get()?));
    let allows =
        |access| format.is_some_and(|it| hsa.context.image_formats(kind, access).contains(&it));
    let all = [
        ImageAccess::Read,
        ImageAccess::Write,
        ImageAccess::ReadWrite,
    ]
    .into_iter()
    .zip(0..);
    let mask: u32 = all
        .map(|(access, bit)| u32::from(allows(access)) << bit)
        .sum();
    Ok(if mask == 0 {
        0
    } else {
        mask | SAME_LAYOUT_FOR_ALL_ACCESS
    })
}

fn shape(
    hsa: &Hsa,
    agent: u64,
    descriptor: In<Descriptor>,
    [row, slice]: [usize; 2],
) -> Result<ImageDesc> {
    let (_, given) = (hsa.gpu(agent)?, descriptor.get()?);
    let format = format(given.format).filter(|_| hsa.model.has_images());
    let (kind, format) = (
        kind(given.geometry)?,
        format.ok_or(Status::IMAGE_FORMAT_UNSUPPORTED)?,
    );
    let Descriptor {
        width,
        height,
        depth,
        layers,
        ..
    } = given;
    let (size, row) = match kind {
        ImageKind::D1Array => ([width, layers, 1], row.max(slice)),
        ImageKind::D2 => ([width, height, 1], row),
        ImageKind::D2Array => ([width, height, layers], row),
        ImageKind::D3 => ([width, height, depth], row),
        _ => ([width, 1, 1], 0),
    };
    let desc =
        ImageDesc::new(kind, format, size).with_pitches(row, if size[2] > 1 { slice } else { 0 });
    hsa.context.check_image(&desc)?;
    Ok(desc)
}

fn add(hsa: &Hsa, words: &[u32], image: Option<(u64, ImageDesc)>) -> Result<u64> {
    let pairs = words
        .as_chunks()
        .0
        .iter()
        .map(|&[low, high]| u64::from(high) << 32 | u64::from(low));
    let slot = hsa
        .memory()
        .slots
        .take(&hsa.context, &Vec::from_iter(pairs))?;
    hsa.images().0.insert(Slots::handle(slot), (slot, image));
    Ok(Slots::handle(slot))
}

fn add_image(hsa: &Hsa, desc: ImageDesc, pixels: u64) -> Result<u64> {
    require(pixels != 0)?;
    let any = SamplerDesc::new(Filter::Nearest, Addressing::None);
    add(
        hsa,
        &hsa.context.texture_object(pixels, &desc, any)?[..IMAGE_WORDS],
        Some((pixels, desc)),
    )
}

fn add_sampler(hsa: &Hsa, agent: u64, [coordinates, filter, modes @ ..]: [u32; 5]) -> Result<u64> {
    use Addressing::*;
    hsa.gpu(agent)?;
    require(coordinates <= 1 && filter <= 1 && modes.iter().all(|it| *it <= 4))?;
    let filter = [Filter::Nearest, Filter::Linear][filter as usize];
    let mut how = SamplerDesc::new(filter, None).with_normalized(coordinates == 1);
    how.addressing = modes.map(|mode| [None, Edge, Border, Repeat, Mirror][mode as usize]);
    let any = ImageDesc::new(
        ImageKind::D1,
        ImageFormat::new(ChannelOrder::R, ChannelType::U8),
        1,
    );
    add(
        hsa,
        &hsa.context.texture_object(0, &any, how)?[IMAGE_WORDS..],
        Option::None,
    )
}

/// The first byte of a region of an image, and the region's extent with its width in bytes.
fn locate(hsa: &Hsa, image: u64, region: Region) -> Result<(Pitched, [usize; 3])> {
    let found = hsa.images().0.get(&image).and_then(|(_, image)| *image);
    let (base, desc) = found.ok_or(Status::INVALID_ARGUMENT)?;
    let [mut origin, mut extent] = region.map(|all| all.map(|it| it as usize));
    extent[1..].iter_mut().for_each(|it| *it = (*it).max(1));
    require((0..3).all(|axis| origin[axis] + extent[axis] <= desc.size[axis]))?;
    (origin[0], extent[0]) = (origin[0] * desc.pixel_size(), extent[0] * desc.pixel_size());
    Ok((
        Pitched {
            base,
            pitch: desc.row_pitch,
            slice: desc.slice_pitch,
        }
        .at(origin)?,
        extent,
    ))
}

/// The memory of an import or an export. A pitch that is too small means that there is no gap.
fn packed(base: u64, pitch: usize, slice: usize, [width, height, _]: [usize; 3]) -> Pitched {
    let pitch = pitch.max(width);
    Pitched {
        base,
        pitch,
        slice: slice.max(pitch.saturating_mul(height)),
    }
}

fn copy(hsa: &Hsa, agent: u64, dst: Pitched, src: Pitched, extent: [usize; 3]) -> Result {
    hsa.gpu(agent)?;
    Transfer::new(hsa, dst, src, extent)?.map_or(Ok(()), |it| it.run(hsa))
}

entry_points! {
    fn hsa_ext_image_get_capability(hsa, agent: u64, geometry: u32, format: In<[u32; 2]>, mask: Out<u32>) {
        mask.set(capability(hsa, agent, geometry, format)?)
    }

    fn hsa_ext_image_get_capability_with_layout(
        hsa, agent: u64, geometry: u32, format: In<[u32; 2]>, _layout: u32, mask: Out<u32>,
    ) {
        mask.set(capability(hsa, agent, geometry, format)?)
    }

    fn hsa_ext_image_data_get_info(hsa, agent: u64, descriptor: In<Descriptor>, _access: u32, info: Out<[usize; 2]>) {
        info.set([shape(hsa, agent, descriptor, [0; 2])?.span(), ALIGNMENT])
    }

    fn hsa_ext_image_data_get_info_with_layout(
        hsa, agent: u64, descriptor: In<Descriptor>, _access: u32, _layout: u32, row: usize, slice: usize,
        info: Out<[usize; 2]>,
    ) {
        info.set([shape(hsa, agent, descriptor, [row, slice])?.span(), ALIGNMENT])
    }

    fn hsa_ext_image_create(hsa, agent: u64, descriptor: In<Descriptor>, pixels: u64, _access: u32, image: Out<u64>) {
        image.make(|| add_image(hsa, shape(hsa, agent, descriptor, [0; 2])?, pixels))
    }

    fn hsa_ext_image_create_with_layout(
        hsa, agent: u64, descriptor: In<Descriptor>, pixels: u64, _access: u32, _layout: u32,
        row: usize, slice: usize, image: Out<u64>,
    ) {
        image.make(|| add_image(hsa, shape(hsa, agent, descriptor, [row, slice])?, pixels))
    }

    fn hsa_ext_sampler_create(hsa, agent: u64, descriptor: In<[u32; 3]>, sampler: Out<u64>) {
        let [coordinates, filter, mode] = descriptor.get()?;
        sampler.make(|| add_sampler(hsa, agent, [coordinates, filter, mode, mode, mode]))
    }

    fn hsa_ext_sampler_create_v2(hsa, agent: u64, descriptor: In<[u32; 5]>, sampler: Out<u64>) {
        sampler.make(|| add_sampler(hsa, agent, descriptor.get()?))
    }

    fn hsa_ext_image_destroy | hsa_ext_sampler_destroy(hsa, agent: u64, handle: u64) {
        hsa.gpu(agent)?;
        let (slot, _) = hsa.images().0.remove(&handle).ok_or(Status::INVALID_ARGUMENT)?;
        hsa.memory().slots.give_back(slot);
        Ok(())
    }

    fn hsa_ext_image_import(hsa, agent: u64, src: u64, row: usize, slice: usize, image: u64, region: In<Region>) {
        let (dst, extent) = locate(hsa, image, region.get()?)?;
        copy(hsa, agent, dst, packed(src, row, slice, extent), extent)
    }

    fn hsa_ext_image_export(hsa, agent: u64, image: u64, dst: u64, row: usize, slice: usize, region: In<Region>) {
        let (src, extent) = locate(hsa, image, region.get()?)?;
        copy(hsa, agent, packed(dst, row, slice, extent), src, extent)
    }

    fn hsa_ext_image_copy(
        hsa, agent: u64, src: u64, from: In<[u32; 3]>, dst: u64, to: In<[u32; 3]>, range: In<[u32; 3]>,
    ) {
        let (src, extent) = locate(hsa, src, [from.get()?, range.get()?])?;
        let (dst, other) = locate(hsa, dst, [to.get()?, range.get()?])?;
        require(extent == other)?;
        copy(hsa, agent, dst, src, extent)
    }
}
