//! The whole simulator, with its checks on or off.

use ironwave_core::command::FillImage;
use ironwave_core::{ChannelOrder, ChannelType, Image, ImageDesc, ImageFormat, ImageKind, Source};

use super::refusal;
use super::rig::{Control, Rig};
use crate::mutate::{self, code};
use crate::random::Edges;
use crate::{Outcome, Random, corpus};

pub const STREAM: &[u8] = include_bytes!("../../kernels/stream.hsaco");
/// The word that fills the room in that kernel.
const FILLER: [u8; 4] = 0xbf80_000f_u32.to_le_bytes();
const ROOM: usize = 1024;
/// The bytes of a stream before its code: a [`Control`], and the noise for the descriptors.
const HEAD: usize = 8 + 64;

fn run(file: &[u8], control: Control, noise: &[u8]) -> Outcome {
    let rig = Rig::new(control.config());
    let program = rig
        .context
        .build_blocking(&Source::binary(file))
        .map_err(refusal)?;
    let object = corpus::parse(file).expect("it has just loaded");
    let name = &object
        .kernels()
        .get(control.kernel())
        .ok_or("no such kernel")?
        .name;
    let kernel = program.kernel(name).map_err(refusal)?;
    // The start of a fault's message is always the same.
    let tail = |error| refusal(error).replacen(&format!("kernel `{name}` "), "", 1);
    rig.launch(&kernel, control, noise).map_err(tail)
}

/// A code object, and then a [`Control`].
pub fn launch(bytes: &[u8]) -> Outcome {
    let (file, control) = bytes.split_last_chunk().ok_or("too short")?;
    run(file, Control(*control), &[0; 64])
}

pub fn launch_with_lines(bytes: &[u8]) -> Outcome {
    launch(bytes)
}

fn each_kernel(file: Vec<u8>) -> impl Iterator<Item = Vec<u8>> {
    let count = corpus::parse(&file).map_or(0, |object| object.kernels().len());
    (0..count).map(move |index| [&file[..], &[index as u8, 1, 0, 2, 0, 0, 0, 0]].concat())
}

pub fn launches() -> Vec<Vec<u8>> {
    corpus::committed()
        .into_iter()
        .flat_map(each_kernel)
        .collect()
}

pub fn launches_with_lines() -> Vec<Vec<u8>> {
    corpus::compiled()
        .into_iter()
        .flat_map(each_kernel)
        .collect()
}

pub fn mutate_launch(random: &mut Random, input: &mut Vec<u8>, _: &[u8]) {
    let index = input.split_off(input.len() - 8)[0];
    mutate::elf::kernel(random, input, index.into());
    input.push(index);
    input.extend(&random.bits().to_le_bytes()[1..]);
}

/// Instructions that run where the registers hold addresses, descriptors and an unwritten value.
pub fn stream(bytes: &[u8]) -> Outcome {
    let (head, words) = bytes.split_at_checked(HEAD).ok_or("too short")?;
    let mut file = STREAM.to_vec();
    let room = memchr::memmem::find(STREAM, &FILLER.repeat(ROOM / 4)).expect("it has room");
    let size = words.len().min(ROOM);
    file[room..][..size].copy_from_slice(&words[..size]);
    let control = std::array::from_fn(|index| if index == 0 { 0 } else { head[index] });
    run(&file, Control(control), &head[8..])
}

pub fn streams() -> Vec<Vec<u8>> {
    vec![vec![0; HEAD]]
}

pub fn mutate_stream(random: &mut Random, input: &mut Vec<u8>, _: &[u8]) {
    input[..8].copy_from_slice(&random.bits().to_le_bytes());
    match random.below(6) {
        0 => mutate::number(random, &mut input[8..HEAD]),
        1 => code::edit(random, &mut input[HEAD..]),
        // What comes first runs, wherever the old stream fails.
        _ => drop(input.splice(HEAD..HEAD, code::stream(random, 4))),
    }
    input.truncate(HEAD + 256);
}

/// An image instruction, whose image and sampler have descriptors that no runtime would write.
pub fn image_descriptor(bytes: &[u8]) -> Outcome {
    stream(bytes)
}

pub fn mutate_descriptor(random: &mut Random, input: &mut Vec<u8>, _: &[u8]) {
    input[..8].copy_from_slice(&random.bits().to_le_bytes());
    let part = random.pick(&[8..40, 8..40, 56..HEAD]);
    mutate::number(random, &mut input[part]);
    input.splice(HEAD.., code::instruction_of(random, code::MIMG));
}

/// Words for an image's kind, format, size and pitches, and for a view's origin and size.
/// Filling the view writes exactly its pixels.
pub fn image(bytes: &[u8]) -> Outcome {
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .map(|it| u64::from_le_bytes(*it) as usize);
    let words: [usize; 14] = Vec::from_iter(words).try_into().or(Err("not 14 words"))?;
    let three = |first: usize| [words[first], words[first + 1], words[first + 2]];
    let kind = ImageKind::ALL[words[0] % ImageKind::ALL.len()];
    let order = ChannelOrder::ALL[words[1] % ChannelOrder::ALL.len()];
    let channel = ChannelType::ALL[words[2] % ChannelType::ALL.len()];
    let desc = ImageDesc::new(kind, ImageFormat::new(order, channel), three(3));
    let rig = Rig::new(Control([words[0] as u8 >> 3; 8]).config());
    let buffer = rig.queue.zeros::<u8>(8 << 10).unwrap();
    let image = Image::over(&buffer, desc.with_pitches(words[6], words[7])).map_err(refusal)?;
    let view = image.view(three(8), three(11)).map_err(refusal)?;
    let pixel = vec![1; desc.pixel_size()];
    rig.queue.enqueue(FillImage::new(&view, &pixel)).unwrap();
    let all = rig.queue.download(&buffer).unwrap().wait().unwrap();
    let written = memchr::memchr_iter(1, &all).count();
    assert_eq!(written, three(11).iter().product::<usize>() * pixel.len());
    Ok(())
}

pub fn images() -> Vec<Vec<u8>> {
    let images: [[u64; 14]; 3] = [
        [0, 5, 2, 8, 8, 1, 64, 0, 1, 1, 0, 2, 3, 1],
        [1, 0, 3, 4, 4, 4, 0, 64, 0, 1, 1, 4, 1, 2],
        [4, 2, 2, 9, 3, 1, 0, 0, 2, 0, 0, 1, 2, 1],
    ];
    images
        .map(|words| words.map(u64::to_le_bytes).concat())
        .into()
}

pub fn mutate_image(random: &mut Random, input: &mut Vec<u8>, _: &[u8]) {
    let at = 8 * random.below(input.len() / 8);
    let value = random.edge(input[at].into());
    input.splice(at..at + 8, value.to_le_bytes());
}
