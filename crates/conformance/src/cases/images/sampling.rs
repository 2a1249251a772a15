//! Samplers choose and blend pixels.

use ironwave_core::{
    Addressing, Buffer, Error, Filter, Image, ImageDesc, ImageKind, Result, SamplerDesc,
};

use super::formats::{is_gpu, is_near};
use super::reference::Picture;
use super::{FLOATS, image, program, size_of};
use crate::fixture::{Fixture, LEN, assert_error, launch, noise};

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
                assert_error!(f.context.sampler(how), Error::Invalid { .. }, "normalised");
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

pub(super) fn the_nearest_pixel_is_sampled(f: &Fixture) -> Result<()> {
    sample(f, PLAIN, |how| how.filter == Filter::Nearest)
}

pub(super) fn pixels_are_blended(f: &Fixture) -> Result<()> {
    sample(f, PLAIN, |how| {
        how.filter == Filter::Linear && !blends_unaddressed(how)
    })
}

pub(super) fn blending_needs_no_addressing_mode(f: &Fixture) -> Result<()> {
    sample(f, PLAIN, blends_unaddressed)
}

pub(super) fn layers_are_sampled(f: &Fixture) -> Result<()> {
    sample(f, LAYERED, |how| {
        !how.normalized && !blends_unaddressed(how)
    })
}

pub(super) fn a_layer_is_never_normalised(f: &Fixture) -> Result<()> {
    sample(f, LAYERED, |how| how.normalized && !blends_unaddressed(how))
}

pub(super) fn a_program_has_samplers_of_its_own(f: &Fixture) -> Result<()> {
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
