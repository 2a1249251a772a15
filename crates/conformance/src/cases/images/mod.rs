//! Images and samplers: transfers, formats, and what kernels read and write.

mod reference;

use ironwave_core::{
    Addressing, Buffer, ChannelOrder, ChannelType, Error, Features, Filter, Image, ImageAccess,
    ImageDesc, ImageFormat, ImageKind, Program, Result, SamplerDesc,
};

use self::reference::{Colour, Picture};
use crate::fixture::{Fixture, Kernels, LEN, assert_error, assert_same, launch, noise, read};

cases! {
    Device;
    views_are_written_copied_and_filled,
    bad_images_are_refused_with_the_reason,
    formats_of_four_channels_are_converted,
    the_other_formats_are_converted,
    the_nearest_pixel_is_sampled,
    pixels_are_blended,
    blending_needs_no_addressing_mode,
    layers_are_sampled,
    a_layer_is_never_normalised,
    a_program_has_samplers_of_its_own,
    kernels_write_every_kind,
    an_image_can_be_rows_of_any_buffer,
    a_kernel_knows_the_shape,
    queues_order_their_uses_of_an_image,
}

const KERNELS: Kernels = Kernels {
    text: include_str!("../../../kernels/images.cl"),
    code_object: include_bytes!("../../../kernels/images.hsaco"),
    hip: None,
};
const BYTES: ImageFormat = ImageFormat::new(ChannelOrder::Rgba, ChannelType::U8);
const FLOATS: ImageFormat = ImageFormat::new(ChannelOrder::Rgba, ChannelType::F32);

/// The kernels, or `None` once it is checked that a device with no images says so.
fn program(f: &Fixture) -> Result<Option<Program>> {
    if has_images(f) {
        return f.context.build_blocking(&f.source(&KERNELS)).map(Some);
    }
    Ok(None)
}

fn has_images(f: &Fixture) -> bool {
    if !f.has(Features::IMAGES) {
        let (desc, how) = (
            ImageDesc::new(ImageKind::D2, BYTES, [4, 4]),
            SamplerDesc::new(Filter::Nearest, Addressing::Edge),
        );
        assert_error!(f.context.image(desc), Error::Unsupported(_), "images");
        assert_error!(f.context.sampler(how), Error::Unsupported(_), "samplers");
    }
    f.has(Features::IMAGES)
}

/// A size of no power of two, in the dimensions that `kind` has.
fn size_of(kind: ImageKind) -> [usize; 3] {
    std::array::from_fn(|axis| {
        if axis < kind.dimensions() {
            [7, 5, 3][axis]
        } else {
            1
        }
    })
}

fn image<T: ironwave_core::Pod + Send>(f: &Fixture, desc: ImageDesc, data: &[T]) -> Result<Image> {
    let image = f.context.image(desc)?;
    f.queue.upload_image(&image, data)?;
    Ok(image)
}

fn pixels(f: &Fixture, image: &Image) -> Result<Vec<[u8; 4]>> {
    Ok(f.queue.download_image(image)?.wait()?)
}

fn views_are_written_copied_and_filled(f: &Fixture) -> Result<()> {
    if !has_images(f) {
        return Ok(());
    }
    let desc = ImageDesc::new(ImageKind::D3, BYTES, [7, 5, 3]).with_pitches(40, 240);
    let (mut model, part) = (noise::<[u8; 4]>(1, 105), noise::<[u8; 4]>(2, 12));
    let whole = image(f, desc, &model)?;
    let (near, far) = (
        whole.view([0, 1, 0], [3, 2, 2])?,
        whole.view([4, 3, 1], [3, 2, 2])?,
    );
    f.queue.upload_image(&near, &part)?;
    f.queue.copy_image(&near, &far)?;
    f.queue
        .fill_image(&near.view([1, 0, 1], [2, 1, 1])?, [1_u8, 2, 3, 4])?;
    for (index, &pixel) in part.iter().enumerate() {
        let at = index % 3 + index / 3 % 2 * 7 + index / 6 * 35;
        (model[at + 7], model[at + 4 + 21 + 35]) = (pixel, pixel);
    }
    model[43..45].fill([1, 2, 3, 4]);
    assert_eq!(pixels(f, &whole)?, model);
    assert_eq!(pixels(f, &far)?, part);
    Ok(())
}

fn bad_images_are_refused_with_the_reason(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let desc = ImageDesc::new(ImageKind::D2, BYTES, [4, 4]);
    let unpacked = ImageFormat::new(ChannelOrder::Rgb, ChannelType::U8);
    for (bad, text) in [
        (
            ImageDesc::new(ImageKind::D2, unpacked, [4, 4]),
            "Rgb cannot have U8",
        ),
        (ImageDesc::new(ImageKind::D2, BYTES, [4, 0]), "image size"),
        (
            ImageDesc::new(ImageKind::D2, BYTES, [4, 4, 2]),
            "image size",
        ),
        (
            ImageDesc::new(ImageKind::D3, BYTES, [usize::MAX; 3]),
            "image size",
        ),
        (desc.with_pitches(12, 0), "12 apart"),
        (desc.with_pitches(18, 0), "18 apart"),
        (desc.with_pitches(16, 72), "whole rows"),
    ] {
        assert_error!(f.context.image(bad), Error::Invalid { .. }, text);
    }
    assert_error!(
        Image::over(&f.queue.buffer(63)?, desc),
        Error::Invalid { .. },
        "64 bytes"
    );
    let flat = f.context.image(desc)?;
    assert_error!(flat.view([3, 0], [2, 1]), Error::Invalid { .. }, "no part");
    assert_error!(
        f.queue.upload_image(&flat, &[0_u32; 15]),
        Error::Invalid { .. },
        "15"
    );
    assert_error!(
        f.queue.fill_image(&flat, 0_u16),
        Error::Invalid { .. },
        "2 bytes"
    );
    assert_error!(
        f.queue.copy_image(&flat, &flat),
        Error::Invalid { .. },
        "overlap"
    );
    let (kernel, foreign) = (
        program.kernel("bump_D1")?,
        f.sibling()?.context.image(desc)?,
    );
    assert_error!(
        launch(&f.queue, &kernel, 1, (&flat, &flat)),
        Error::Argument { .. },
        "image1d_t",
        "D2"
    );
    let launched = launch(&f.queue, &program.kernel("bump_D2")?, 1, (&flat, &foreign));
    assert_error!(launched, Error::Argument { .. }, "`out`", "another context");
    Ok(())
}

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

fn is_near(got: Colour, expected: Colour, error: impl Fn(f64) -> f64) -> bool {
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

fn formats_of_four_channels_are_converted(f: &Fixture) -> Result<()> {
    convert(f, has_four_channels)
}

fn the_other_formats_are_converted(f: &Fixture) -> Result<()> {
    convert(f, |format| !has_four_channels(format))
}

fn is_gpu(f: &Fixture) -> bool {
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

fn picture(f: &Fixture, kind: ImageKind) -> Result<(Picture, Image)> {
    let size = size_of(kind);
    let random = noise::<[u8; 4]>(5, size.iter().product());
    let pixels: Vec<_> = random
        .iter()
        .map(|it| it.map(|byte| f32::from(byte) / 255.0))
        .collect();
    let image = image(f, ImageDesc::new(kind, FLOATS, size), &pixels)?;
    Ok((Picture { kind, size, pixels }, image))
}

/// Points from two images before to two after, or inside where `how` allows no other. None lies on
/// the edge of a pixel, where the last bit would decide.
fn points(picture: &Picture, how: SamplerDesc) -> Vec<[f32; 4]> {
    let place = |random: [u16; 4]| {
        std::array::from_fn(|axis| {
            let (size, random) = (picture.size[axis % 3], usize::from(random[axis]));
            let at = match how.addressing[0] {
                Addressing::None => (random % (8 * size - 8).max(1)) as f32 / 8.0 + 0.5,
                // Half of them lie within a pixel of the image.
                _ if random >> 15 == 0 => (random % (8 * size + 16)) as f32 / 8.0 - 1.0,
                _ => (random % (40 * size)) as f32 / 8.0 - 2.0 * size as f32,
            };
            let is_scaled = how.normalized && !picture.is_layer(axis);
            (at + 0.0625) / if is_scaled { size as f32 } else { 1.0 }
        })
    };
    noise(6, 4 * LEN).into_iter().map(place).collect()
}

/// The first point at which `out` is not what the specification asks, with both colours.
fn first_wrong(
    f: &Fixture,
    (picture, how): (&Picture, SamplerDesc),
    points: &[[f32; 4]],
    out: &Buffer<[f32; 4]>,
) -> Result<Option<String>> {
    // The weights are sixteenths, which hardware holds exactly.
    let error = |_| match how.filter {
        // A GPU rounds each of up to eight weights to eight bits.
        Filter::Linear if is_gpu(f) => 8.0 / 512.0,
        Filter::Linear => 1e-4,
        _ => 0.0,
    };
    Ok(f.read(out)?
        .into_iter()
        .zip(points)
        .find_map(|(got, &point)| {
            let (expected, kind) = (picture.sample(how, point), picture.kind);
            let is_wrong = !is_near(got.map(f64::from), expected, error);
            is_wrong
                .then(|| format!("{kind:?} with {how:?} at {point:?}: {got:?}, not {expected:?}"))
        }))
}

fn sample(f: &Fixture, kinds: &[ImageKind], is_chosen: fn(&SamplerDesc) -> bool) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let mut wrong = Vec::new();
    for &kind in kinds {
        let ((picture, image), kernel) = (
            picture(f, kind)?,
            program.kernel(&format!("sample_{kind:?}"))?,
        );
        let modes = Filter::ALL.iter().flat_map(|&filter| {
            Addressing::ALL
                .iter()
                .map(move |&it| SamplerDesc::new(filter, it))
        });
        for how in modes
            .flat_map(|how| [how, how.with_normalized(true)])
            .filter(is_chosen)
        {
            if !how.normalized
                && matches!(how.addressing[0], Addressing::Repeat | Addressing::Mirror)
            {
                continue;
            }
            let (points, sampler) = (points(&picture, how), f.context.sampler(how)?);
            let out = f.queue.buffer(points.len())?;
            launch(
                &f.queue,
                &kernel,
                points.len(),
                (&image, &sampler, &f.queue.upload(&points)?, &out),
            )?;
            wrong.extend(first_wrong(f, (&picture, how), &points, &out)?);
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

const PLAIN: &[ImageKind] = &[ImageKind::D1, ImageKind::D2, ImageKind::D3];
const LAYERED: &[ImageKind] = &[ImageKind::D1Array, ImageKind::D2Array];

fn blends_unaddressed(how: &SamplerDesc) -> bool {
    (how.filter, how.addressing[0]) == (Filter::Linear, Addressing::None)
}

fn the_nearest_pixel_is_sampled(f: &Fixture) -> Result<()> {
    sample(f, PLAIN, |how| how.filter == Filter::Nearest)
}

fn pixels_are_blended(f: &Fixture) -> Result<()> {
    sample(f, PLAIN, |how| {
        how.filter == Filter::Linear && !blends_unaddressed(how)
    })
}

fn blending_needs_no_addressing_mode(f: &Fixture) -> Result<()> {
    sample(f, PLAIN, blends_unaddressed)
}

fn layers_are_sampled(f: &Fixture) -> Result<()> {
    sample(f, LAYERED, |how| {
        !how.normalized && !blends_unaddressed(how)
    })
}

fn a_layer_is_never_normalised(f: &Fixture) -> Result<()> {
    sample(f, LAYERED, |how| how.normalized && !blends_unaddressed(how))
}

fn a_program_has_samplers_of_its_own(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let mirrored = SamplerDesc::new(Filter::Linear, Addressing::Mirror).with_normalized(true);
    let bordered = SamplerDesc::new(Filter::Nearest, Addressing::Border);
    let ((picture, image), kernel) = (
        picture(f, ImageKind::D2)?,
        program.kernel("sample_in_source")?,
    );
    for (index, how) in [mirrored, bordered].into_iter().enumerate() {
        let points = points(&picture, how);
        let outs = [f.queue.buffer(points.len())?, f.queue.buffer(points.len())?];
        launch(
            &f.queue,
            &kernel,
            points.len(),
            (&image, &f.queue.upload(&points)?, &outs[0], &outs[1]),
        )?;
        assert_eq!(
            first_wrong(f, (&picture, how), &points, &outs[index])?,
            None
        );
    }
    Ok(())
}

/// What a `bump` kernel leaves in an image of `before`, whose rows have `width` pixels.
fn bumped(input: &[[u8; 4]], before: &[[u8; 4]], width: usize) -> Vec<[u8; 4]> {
    let pixel = |at: usize| match at % width % 2 {
        0 => input[at].map(|byte| byte.saturating_add(1)),
        _ => before[at],
    };
    (0..input.len()).map(pixel).collect()
}

fn kernels_write_every_kind(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let extensions = &f.queue.device().info().details.opencl_c.extensions;
    let writes_3d = extensions.iter().any(|it| it == "cl_khr_3d_image_writes");
    for &kind in ImageKind::ALL
        .iter()
        .filter(|&&kind| writes_3d || kind != ImageKind::D3)
    {
        let desc = ImageDesc::new(kind, BYTES, size_of(kind));
        let [input, before] = [7, 8].map(|seed| noise::<[u8; 4]>(seed, desc.span() / 4));
        let (from, to) = (image(f, desc, &input)?, image(f, desc, &before)?);
        launch(
            &f.queue,
            &program.kernel(&format!("bump_{kind:?}"))?,
            desc.size,
            (&from, &to),
        )?;
        assert_same(&pixels(f, &to)?, &bumped(&input, &before, 7), kind);
    }
    Ok(())
}

fn an_image_can_be_rows_of_any_buffer(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let desc = ImageDesc::new(ImageKind::D2, BYTES, [7, 5]).with_pitches(40, 0);
    let (input, kernel) = (noise::<[u8; 4]>(9, 35), program.kernel("bump_D2")?);
    let from = image(f, desc, &input)?;
    for kind in f.kinds() {
        let mut model = noise::<[u8; 4]>(10, LEN);
        let buffer = f.filled(kind, &model)?;
        let to = Image::over(&buffer.slice(3..)?.cast()?, desc)?;
        launch(&f.queue, &kernel, desc.size, (&from, &to))?;
        for at in (0..35).filter(|at| at % 7 % 2 == 0) {
            model[3 + at / 7 * 10 + at % 7] = input[at].map(|byte| byte.saturating_add(1));
        }
        assert_same(&f.read(&buffer)?, &model, kind);
    }
    Ok(())
}

fn a_kernel_knows_the_shape(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let format = ImageFormat::new(ChannelOrder::Bgra, ChannelType::Unorm8);
    let solid = image(
        f,
        ImageDesc::new(ImageKind::D3, BYTES, [7, 5, 3]),
        &[0_u32; 105],
    )?;
    let layers = image(
        f,
        ImageDesc::new(ImageKind::D2Array, format, [2, 2, 9]),
        &[0_u32; 36],
    )?;
    let out = f.queue.buffer::<i32>(7)?;
    launch(
        &f.queue,
        &program.kernel("describe")?,
        1,
        (&solid, &layers, &out),
    )?;
    assert_eq!(f.read(&out)?, [7, 5, 3, 0, 9, 0x10B6, 0x10D2]);
    Ok(())
}

fn queues_order_their_uses_of_an_image(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let (desc, other) = (
        ImageDesc::new(ImageKind::D2, BYTES, [7, 5]),
        f.context.queue()?,
    );
    let (input, kernel) = (noise::<[u8; 4]>(11, 35), program.kernel("bump_D2")?);
    let (from, to) = (f.context.image(desc)?, image(f, desc, &[[0_u8; 4]; 35])?);
    let gate = f.hold(&f.queue)?;
    f.queue.upload_image(&from, &input)?;
    launch(&other, &kernel, desc.size, (&from, &to))?;
    // This must follow the kernel's read, and the download must follow its write.
    f.queue.fill_image(&from, 0_u32)?;
    drop(from);
    gate.complete();
    assert_eq!(
        read(&f.context.queue()?, &to.bytes().cast::<[u8; 4]>()?)?,
        bumped(&input, &[[0; 4]; 35], 7)
    );
    Ok(())
}
