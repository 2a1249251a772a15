//! Image instructions and formatted buffer instructions, which convert texels.
//!
//! Each texel that a lane needs is an ordinary access to global memory. A blend is up to eight of
//! them, and takes no texel whose weight is zero. Outside the image a load gives zeros, and a store
//! is dropped.

mod format;
mod operands;
mod resource;
mod sampler;

use self::format::Format;
pub(crate) use self::operands::Operands;
use self::resource::Resource;
use self::sampler::{Sampler, Taps};
use super::access::{Addresses, Transfer};
use super::{Action, base_registers, scalar_offset};
use crate::builder::{Builder, Refusal};
use crate::decode::MemoryFields;
use crate::memory::active;
use crate::registers::{Row, ScalarSource, Slot};
use crate::run::Context;
use crate::simd::Portable;
use crate::vector::half;
use crate::{AccessKind, Fault, Space, Wave};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Load,
    Store,
    Sample,
}

/// What an instruction's name says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Form {
    verb: Verb,
    /// For a buffer instruction, its number of channels and whether each has 16 bits.
    buffer: Option<(u32, bool)>,
}

/// The meaning of `image_<name>`.
pub(super) fn named(name: &str) -> Action {
    let verb = match name {
        "load" => Verb::Load,
        "store" => Verb::Store,
        "sample" => Verb::Sample,
        _ => {
            return Action::Unsupported(
                "of the image instructions, only plain loads, stores and samples are simulated",
            );
        }
    };
    Action::Image(Form { verb, buffer: None })
}

/// The meaning of `<family>_<name>`, where the name has the word `format`.
pub(super) fn formatted(family: &str, name: &str) -> Action {
    if family != "buffer" || name.contains("_hi") {
        return Action::Unsupported("this kind of formatted buffer access is not simulated");
    }
    let channels = name.rsplit('_').next().map_or(0, str::len) as u32;
    Action::Image(Form {
        verb: if name.starts_with("load") {
            Verb::Load
        } else {
            Verb::Store
        },
        buffer: Some((channels, name.contains("d16"))),
    })
}

pub(super) fn lower(
    builder: &mut Builder<'_>,
    form: Form,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    let operands = form.operands(fields);
    base_registers(builder, fields, if form.buffer.is_some() { 4 } else { 8 })?;
    let extra = match form.buffer {
        Some(_) if !fields.idxen || fields.offen || fields.lds => {
            return Err(Refusal::Unsupported(
                "a formatted access takes only an index",
            ));
        }
        Some(_) => Extra::Offset(
            scalar_offset(builder, fields)?,
            fields.offset.unwrap_or(0) as u32,
        ),
        None if fields.raw.flag(17) => return Err(Refusal::Unsupported("`lwe` is not simulated")),
        None if operands.samples() => Extra::Sampler {
            descriptor: builder.scalar_registers(fields.scalar_offset.unwrap_or(0), 4)?,
            unnormalized: fields.raw.flag(12),
        },
        None => Extra::None,
    };
    let kind = match form.verb {
        Verb::Store => AccessKind::Store,
        Verb::Load | Verb::Sample => AccessKind::Load,
    };
    let mut transfer = Transfer::new(builder, kind, 0, fields.glc);
    let packed = builder.temporaries(4);
    transfer.data = [0, 1, 2, 3].map(|n| packed + n);
    let step = Texels {
        transfer,
        operands,
        extra,
        address: builder.vector_registers(fields.address, 1)?,
        data: builder.vector_registers(fields.dst, operands.registers())?,
    };
    builder
        .ops
        .push(Box::new(move |wave, context| step.run(wave, context)));
    Ok(())
}

/// The scalar operand that follows the descriptor.
enum Extra {
    None,
    Sampler {
        descriptor: u8,
        unnormalized: bool,
    },
    /// Both parts of a buffer's offset.
    Offset(ScalarSource, u32),
}

/// Four values for each lane.
type Colours = [[u32; 4]; 64];

struct Texels {
    /// Its width is the descriptor's, and its data are temporaries.
    transfer: Transfer,
    operands: Operands,
    extra: Extra,
    address: Slot,
    data: Slot,
}

impl Texels {
    fn run(&self, wave: &mut Wave, context: &mut Context<'_>) -> Result<(), Fault> {
        if wave.exec() == 0 {
            return Ok(());
        }
        let Some((image, sampler)) = self.descriptors(wave) else {
            // It points at nothing that a kernel can use, and the memory is told so.
            let nowhere = Addresses::uniform(wave.exec());
            let transfer = Transfer {
                width: 4,
                ..self.transfer
            };
            let access = transfer.describe(context.base, Space::Global, 0, &nowhere);
            let _ = context.memory.access(&access)?;
            let lane = wave.exec().trailing_zeros();
            return context
                .memory
                .read(&access, lane, &mut [0; 4])
                .and(Err(Fault));
        };
        let mut coordinates = [[0; 3]; 64];
        for axis in 0..image.coordinates() {
            let row = wave
                .rows
                .get(self.address + (axis >> u8::from(self.operands.has_short_address)) as Slot);
            for (coordinates, &bits) in coordinates.iter_mut().zip(&row.0) {
                let short = bits >> (axis % 2 * 16) & 0xffff;
                coordinates[axis] = match (self.operands.has_short_address, &sampler) {
                    (false, _) => bits,
                    (true, None) => short,
                    (true, Some(_)) => half::widen(short).to_bits(),
                };
            }
        }
        let values = match (self.transfer.kind, sampler) {
            (AccessKind::Store, _) => {
                self.pack(wave, &image.format);
                return self
                    .access(wave, context, &image, wave.exec(), &coordinates)
                    .map(drop);
            }
            (_, None) => self.fetch(wave, context, &image, wave.exec(), &coordinates)?,
            (_, Some(sampler)) => self.sample(wave, context, &image, &sampler, &coordinates)?,
        };
        self.deliver(wave, &image.format, &values);
        Ok(())
    }

    fn descriptors(&self, wave: &Wave) -> Option<(Resource, Option<Sampler>)> {
        let (offset, sampler) = match self.extra {
            Extra::None => (0, None),
            Extra::Sampler {
                descriptor,
                unnormalized,
            } => (
                0,
                Some(Sampler::new(
                    operands::words(wave, descriptor),
                    unnormalized,
                )?),
            ),
            Extra::Offset(scalar, fixed) => (
                u64::from(scalar.get(&wave.scalars)) + u64::from(fixed),
                None,
            ),
        };
        Some((self.operands.resource(wave, offset)?, sampler))
    }

    /// Loads or stores one texel for each of `lanes`. Returns those whose texel is in the image.
    fn access(
        &self,
        wave: &mut Wave,
        context: &mut Context<'_>,
        image: &Resource,
        lanes: u64,
        texels: &[[u32; 3]; 64],
    ) -> Result<u64, Fault> {
        let (mut inside, mut low, mut high) = (0, Row::ZERO, Row::ZERO);
        for lane in active(lanes) {
            if let Some(offset) = image.locate(texels[lane]) {
                inside |= 1 << lane;
                (low.0[lane], high.0[lane]) = (offset as u32, (offset >> 32) as u32);
            }
        }
        if inside != 0 {
            let width = image.format.bytes();
            Transfer {
                width,
                ..self.transfer
            }
            .perform(
                Portable,
                (&wave.rows, &mut wave.results),
                context,
                (Space::Global, image.base),
                &Addresses::survey(Portable, &low, Some(&high), inside, width),
            )?;
        }
        Ok(inside)
    }

    /// The fields of one texel for each of `lanes`.
    fn fetch(
        &self,
        wave: &mut Wave,
        context: &mut Context<'_>,
        image: &Resource,
        lanes: u64,
        texels: &[[u32; 3]; 64],
    ) -> Result<Colours, Fault> {
        let mut values = [[0; 4]; 64];
        for lane in active(self.access(wave, context, image, lanes, texels)?) {
            let dwords = wave.results.iter().rev();
            let texel = dwords.fold(0, |texel, row| texel << 32 | u128::from(row.0[lane]));
            values[lane] = image.format.unpack(texel);
        }
        Ok(values)
    }

    fn sample(
        &self,
        wave: &mut Wave,
        context: &mut Context<'_>,
        image: &Resource,
        sampler: &Sampler,
        coordinates: &[[u32; 3]; 64],
    ) -> Result<Colours, Fault> {
        let (lanes, blends) = (wave.exec(), sampler.is_linear && !image.format.is_integer());
        let mut taps = [[Taps::default(); 3]; 64];
        for lane in active(lanes) {
            for axis in 0..image.coordinates() {
                let (at, size) = (f32::from_bits(coordinates[lane][axis]), image.size[axis]);
                taps[lane][axis] = match axis < image.dimensions {
                    true => sampler.taps(axis, at, size, blends),
                    false => sampler::layer(at, size),
                };
            }
        }
        if !blends {
            let texels = taps.map(|taps| taps.map(|it| it.texels[0]));
            return self.fetch(wave, context, image, lanes, &texels);
        }
        let mut sums = [[0_f64; 4]; 64];
        for corner in 0..1_usize << image.dimensions {
            let side = |axis: usize| corner >> axis & 1;
            let weights = taps.map(|taps| {
                let along = |axis: usize| [1.0 - taps[axis].weight, taps[axis].weight][side(axis)];
                f64::from(along(0) * along(1) * along(2))
            });
            let weighty = active(lanes).filter(|&lane| weights[lane] != 0.0);
            let weighty = weighty.fold(0, |all, lane| all | 1 << lane);
            let texels = taps.map(|taps| [0, 1, 2].map(|axis| taps[axis].texels[side(axis)]));
            let values = self.fetch(wave, context, image, weighty, &texels)?;
            for lane in active(weighty) {
                for (sum, value) in sums[lane].iter_mut().zip(values[lane]) {
                    *sum += weights[lane] * f64::from(f32::from_bits(value));
                }
            }
        }
        Ok(sums.map(|sums| sums.map(|sum| (sum as f32).to_bits())))
    }

    /// Converts the data registers to texels, in the transfer's temporaries.
    fn pack(&self, wave: &mut Wave, format: &Format) {
        for lane in active(wave.exec()) {
            let mut channels = [0; 4];
            for (channel, register, first) in self.operands.places() {
                let bits = wave.rows.get(self.data + register).0[lane] >> first;
                channels[channel] = if self.operands.is_narrow {
                    format.widen(bits)
                } else {
                    bits
                };
            }
            let texel = format.pack(channels);
            for (n, &slot) in self.transfer.data.iter().enumerate() {
                wave.rows.get_mut(slot).0[lane] = (texel >> (32 * n)) as u32;
            }
        }
    }

    fn deliver(&self, wave: &mut Wave, format: &Format, values: &Colours) {
        let (lanes, colours) = (wave.exec(), values.map(|values| format.select(values)));
        for (channel, register, first) in self.operands.places() {
            let row = &mut wave.rows.get_mut(self.data + register).0;
            for lane in active(lanes) {
                let value = colours[lane][channel];
                row[lane] = match (self.operands.is_narrow, first) {
                    (false, _) => value,
                    (true, 0) => format.narrow(value),
                    (true, _) => row[lane] | format.narrow(value) << first,
                };
            }
        }
    }
}
