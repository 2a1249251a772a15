//! Kernels read and write pixels of every format.

use ironwave_core::{
    ChannelOrder, ChannelType, ImageAccess, ImageDesc, ImageFormat, ImageKind, Program, Result,
};

use super::reference;
use super::reference::Colour;
use super::{image, program};
use crate::fixture::{Fixture, LEN, launch, noise};

/// The suffix of the built-in functions that take a format.
fn suffix(format: ImageFormat) -> &'static str {
    match format.channel {
        ChannelType::I8 | ChannelType::I16 | ChannelType::I32 => "i",
        ChannelType::U8 | ChannelType::U16 | ChannelType::U32 => "ui",
        _ => "f",
    }
}

/// The colour of the bits that those functions give or take.
fn colour(format: ImageFormat, bits: [u32; 4]) -> Colour {
    bits.map(|bits| match suffix(format) {
        "i" => (bits as i32).into(),
        "ui" => bits.into(),
        _ => f32::from_bits(bits).into(),
    })
}

pub(super) fn is_near(got: Colour, expected: Colour, error: impl Fn(f64) -> f64) -> bool {
    let is_near =
        |(a, b): (f64, f64)| a == b || (a - b).abs() <= error(b) || (a.is_nan() && b.is_nan());
    got.into_iter().zip(expected).all(is_near)
}

/// The formats of `image2d_t`. They include those that every device must have.
fn formats(f: &Fixture, access: ImageAccess) -> Vec<ImageFormat> {
    use ChannelType::*;
    let mut formats = f.context.image_formats(ImageKind::D2, access);
    let required = [Unorm8, Unorm16, I8, I16, I32, U8, U16, U32, F16, F32];
    let required = required.map(|channel| ImageFormat::new(ChannelOrder::Rgba, channel));
    assert!(
        required.iter().all(|it| formats.contains(it)),
        "{formats:?}"
    );
    formats.retain(|format| format.order != ChannelOrder::Depth);
    formats
}

fn has_four_channels(format: &ImageFormat) -> bool {
    use ChannelOrder::*;
    matches!(format.order, Rgba | Bgra | Argb | Srgba)
}

fn convert(f: &Fixture, is_chosen: fn(&ImageFormat) -> bool) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    read_formats(f, &program, is_chosen)?;
    write_formats(f, &program, is_chosen)
}

pub(super) fn formats_of_four_channels_are_converted(f: &Fixture) -> Result<()> {
    convert(f, has_four_channels)
}

pub(super) fn the_other_formats_are_converted(f: &Fixture) -> Result<()> {
    convert(f, |format| !has_four_channels(format))
}

pub(super) fn is_gpu(f: &Fixture) -> bool {
    f.queue.device().info().kind == ironwave_core::DeviceKind::Gpu
}

fn read_formats(f: &Fixture, program: &Program, is_chosen: fn(&ImageFormat) -> bool) -> Result<()> {
    let mut wrong = Vec::new();
    for format in formats(f, ImageAccess::Read).into_iter().filter(is_chosen) {
        let desc = ImageDesc::new(ImageKind::D2, format, [LEN, 1]);
        let (bytes, out) = (
            noise::<u8>(3, desc.span()),
            f.queue.buffer::<[u32; 4]>(LEN)?,
        );
        let kernel = program.kernel(&format!("load_{}", suffix(format)))?;
        launch(&f.queue, &kernel, LEN, (&image(f, desc, &bytes)?, &out))?;
        let error = |value: f64| match (format.order, suffix(format)) {
            // Half a step of the encoding at its steepest, which the specification allows.
            (ChannelOrder::Srgba, _) if is_gpu(f) => 4.5e-3,
            (ChannelOrder::Srgba, _) => 1e-3,
            (_, "f") => value.abs() * 3e-7 + f64::from(f32::MIN_POSITIVE),
            _ => 0.0,
        };
        let got = f.read(&out)?.into_iter().map(|bits| colour(format, bits));
        let expected = bytes
            .chunks(desc.pixel_size())
            .map(|pixel| reference::decode(format, pixel));
        wrong.extend(
            got.zip(expected)
                .find(|&(a, b)| !is_near(a, b, error))
                .map(|it| (format, it)),
        );
    }
    assert!(wrong.is_empty(), "read and expected: {wrong:?}");
    Ok(())
}

fn write_formats(
    f: &Fixture,
    program: &Program,
    is_chosen: fn(&ImageFormat) -> bool,
) -> Result<()> {
    let mut wrong = Vec::new();
    for format in formats(f, ImageAccess::Write).into_iter().filter(is_chosen) {
        // Some of each kind lie outside what the format holds.
        let (bits, least, most) = reference::range(format.channel);
        let spread = |random: u32| match suffix(format) {
            "i" => (random as i32 >> 31_u32.saturating_sub(bits)) as u32,
            "ui" => random >> 31_u32.saturating_sub(bits),
            _ => (random as i32 as f32 * (1.25 / i32::MAX as f32)).to_bits(),
        };
        let given: Vec<[u32; 4]> = noise::<[u32; 4]>(4, LEN)
            .iter()
            .map(|it| it.map(spread))
            .collect();
        let image = f
            .context
            .image(ImageDesc::new(ImageKind::D2, format, [LEN, 1]))?;
        let kernel = program.kernel(&format!("store_{}", suffix(format)))?;
        launch(&f.queue, &kernel, LEN, (&image, &f.queue.upload(&given)?))?;
        let error = |value: f64| match format.channel {
            ChannelType::F16 => value.abs() / 1024.0 + 1e-7,
            _ if format.order == ChannelOrder::Srgba => 0.01,
            _ if most == 1.0 => 0.6 * (most - least) / (2_f64.powi(bits as i32) - 2.0),
            _ => 0.0,
        };
        let bytes = f.queue.download_image::<u8>(&image)?.wait()?;
        let got = bytes
            .chunks(image.desc().pixel_size())
            .map(|pixel| reference::decode(format, pixel));
        let expected = given
            .iter()
            .map(|&bits| reference::kept(format, colour(format, bits)));
        wrong.extend(
            got.zip(expected)
                .find(|&(a, b)| !is_near(a, b, error))
                .map(|it| (format, it)),
        );
    }
    assert!(wrong.is_empty(), "stored and expected: {wrong:?}");
    Ok(())
}
