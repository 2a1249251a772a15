//! Images: their transfers, and what kernels write to them.

mod formats;
mod reference;
mod sampling;

use ironwave_core::{
    Addressing, ChannelOrder, ChannelType, Error, Features, Filter, Image, ImageAccess, ImageDesc,
    ImageFormat, ImageKind, Program, Result, SamplerDesc,
};

use self::formats::{formats_of_four_channels_are_converted, the_other_formats_are_converted};
use self::sampling::{
    a_layer_is_never_normalised, a_program_has_samplers_of_its_own,
    blending_needs_no_addressing_mode, layers_are_sampled, pixels_are_blended,
    the_nearest_pixel_is_sampled,
};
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
    ] {
        assert_error!(f.context.image(bad), Error::Invalid { .. }, text);
    }
    for (row, slice, text) in [
        (12, 0, "12 apart"),
        (18, 0, "18 apart"),
        (16, 72, "whole rows"),
    ] {
        let bad = desc.with_pitches(row, slice);
        assert_error!(f.context.image(bad), Error::Pitch(_), text);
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
    let formats = |access| f.context.image_formats(ImageKind::D2, access);
    let (read, written) = (formats(ImageAccess::Read), formats(ImageAccess::Write));
    for format in read.into_iter().filter(|it| !written.contains(it)) {
        let unwritable = (f.context).image(ImageDesc::new(ImageKind::D2, format, [4, 4]))?;
        let launched = launch(
            &f.queue,
            &program.kernel("bump_D2")?,
            1,
            (&flat, &unwritable),
        );
        assert_error!(launched, Error::Argument { .. }, "`out`", "no Write access");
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
