//! Image instructions and formatted buffer instructions, which convert texels.
//!
//! Each texel that a lane needs is an ordinary access to global memory. A blend is up to eight of
//! them, and takes no texel whose weight is zero. Outside the image a load gives zeros, and a store
//! is dropped.

mod format;
mod operands;
mod resource;
mod sampler;
mod unified;

use self::format::Format;
use self::resource::Resource;
use self::sampler::{Sampler, Taps};
pub use self::unified::buffer_format;
use super::access::{Addresses, Operation, Ports};
use super::context::Context;
use super::registers::{Row, ScalarOperand};
use super::simd::Portable;
use super::steps::Steps;
use crate::inst::ImageVerb;
use crate::meaning::half;
use crate::memory::active;
use crate::micro::ImageAccess;
use crate::{AccessKind, Fault, Space, Wave};

impl Steps<'_> {
    pub(super) fn image(&mut self, op: ImageAccess) {
        let kind = match op.verb {
            ImageVerb::Store => AccessKind::Store,
            ImageVerb::Load | ImageVerb::Sample => AccessKind::Load,
        };
        let operation = self.operation(kind, 4, false, op.cache);
        let step = Texels { op, operation };
        self.fallible(move |wave, context| step.run(wave, context));
    }
}

/// Four values for each lane.
type Colours = [[u32; 4]; 64];

/// The dwords of a texel for each lane.
type Packed = [Row; 4];

struct Texels {
    op: ImageAccess,
    /// Its width is the descriptor's.
    operation: Operation,
}

impl Texels {
    fn run(&self, wave: &mut Wave, context: &mut Context<'_>) -> Result<(), Fault> {
        if wave.exec() == 0 {
            return Ok(());
        }
        let Some((image, sampler)) = self.descriptors(wave) else {
            // It points at nothing that a kernel can use, and the memory is told so.
            let nowhere = Addresses::uniform(wave.exec());
            let access = (self.operation).describe(context.base, (Space::Global, 0), &nowhere);
            let _ = context.memory().access(&access)?;
            let lane = wave.exec().trailing_zeros();
            return context
                .memory()
                .read(&access, lane, &mut [0; 4])
                .and(Err(Fault));
        };
        let mut coordinates = [[0; 3]; 64];
        for axis in 0..image.coordinates() {
            let register = self.op.coordinates[axis >> u8::from(self.op.format.has_short_address)];
            let row = wave.rows.get(register);
            for (coordinates, &bits) in coordinates.iter_mut().zip(&row.0) {
                let short = bits >> (axis % 2 * 16) & 0xffff;
                coordinates[axis] = match (self.op.format.has_short_address, &sampler) {
                    (false, _) => bits,
                    (true, None) => short,
                    (true, Some(_)) => half::widen(short).to_bits(),
                };
            }
        }
        let values = match (self.operation.kind, sampler) {
            (AccessKind::Store, _) => {
                let mut packed = self.pack(wave, &image.format);
                return (self.access(context, &image, wave.exec(), &coordinates, &mut packed))
                    .map(drop);
            }
            (_, None) => self.fetch(context, &image, wave.exec(), &coordinates)?,
            (_, Some(sampler)) => {
                self.sample(context, &image, &sampler, wave.exec(), &coordinates)?
            }
        };
        self.deliver(wave, &image.format, &values);
        Ok(())
    }

    fn descriptors(&self, wave: &Wave) -> Option<(Resource, Option<Sampler>)> {
        let sampler = match self.op.sampler {
            Some(first) => Some(Sampler::new(
                wave.scalars.array(first),
                self.op.format.is_unnormalized,
            )?),
            None => None,
        };
        let offset = self.op.buffer_offset.map_or(0, |(scalar, fixed)| {
            u64::from(ScalarOperand::from(scalar).get(&wave.scalars)) + u64::from(fixed as u32)
        });
        Some((self.op.resource(wave, offset)?, sampler))
    }

    /// Loads or stores one texel for each of `lanes`. Returns those whose texel is in the image.
    fn access(
        &self,
        context: &mut Context<'_>,
        image: &Resource,
        lanes: u64,
        texels: &[[u32; 3]; 64],
        packed: &mut Packed,
    ) -> Result<u64, Fault> {
        let (mut inside, mut low, mut high) = (0, Row::ZERO, Row::ZERO);
        for lane in active(lanes) {
            if let Some(offset) = image.locate(texels[lane]) {
                inside |= 1 << lane;
                (low.0[lane], high.0[lane]) = (offset as u32, (offset >> 32) as u32);
            }
        }
        if inside != 0 {
            let mut operation = self.operation;
            operation.width = image.format.bytes();
            let ports = match operation.kind {
                AccessKind::Store => Ports {
                    data: packed.each_ref(),
                    results: &mut [],
                },
                _ => Ports {
                    data: [&Row::ZERO; 4],
                    results: packed,
                },
            };
            let addresses = Addresses::survey(Portable, &low, Some(&high), inside, operation.width);
            operation.perform(
                Portable,
                ports,
                context,
                (Space::Global, image.base),
                &addresses,
            )?;
        }
        Ok(inside)
    }

    /// The fields of one texel for each of `lanes`.
    fn fetch(
        &self,
        context: &mut Context<'_>,
        image: &Resource,
        lanes: u64,
        texels: &[[u32; 3]; 64],
    ) -> Result<Colours, Fault> {
        let (mut values, mut packed) = ([[0; 4]; 64], [Row::ZERO; 4]);
        for lane in active(self.access(context, image, lanes, texels, &mut packed)?) {
            let dwords = packed.iter().rev();
            let texel = dwords.fold(0, |texel, row| texel << 32 | u128::from(row.0[lane]));
            values[lane] = image.format.unpack(texel);
        }
        Ok(values)
    }

    fn sample(
        &self,
        context: &mut Context<'_>,
        image: &Resource,
        sampler: &Sampler,
        lanes: u64,
        coordinates: &[[u32; 3]; 64],
    ) -> Result<Colours, Fault> {
        let blends = sampler.is_linear && !image.format.is_integer();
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
            return self.fetch(context, image, lanes, &texels);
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
            let values = self.fetch(context, image, weighty, &texels)?;
            for lane in active(weighty) {
                for (sum, value) in sums[lane].iter_mut().zip(values[lane]) {
                    *sum += weights[lane] * f64::from(f32::from_bits(value));
                }
            }
        }
        Ok(sums.map(|sums| sums.map(|sum| (sum as f32).to_bits())))
    }

    /// Converts the data registers to texels.
    fn pack(&self, wave: &Wave, format: &Format) -> Packed {
        let mut packed = [Row::ZERO; 4];
        for lane in active(wave.exec()) {
            let mut channels = [0; 4];
            for (channel, register, first) in self.op.places() {
                let bits = wave.rows.get(register).0[lane] >> first;
                channels[channel] = if self.op.format.is_narrow {
                    format.widen(bits)
                } else {
                    bits
                };
            }
            let texel = format.pack(channels);
            for (n, row) in packed.iter_mut().enumerate() {
                row.0[lane] = (texel >> (32 * n)) as u32;
            }
        }
        packed
    }

    fn deliver(&self, wave: &mut Wave, format: &Format, values: &Colours) {
        let (lanes, colours) = (wave.exec(), values.map(|values| format.select(values)));
        for (channel, register, first) in self.op.places() {
            let row = &mut wave.rows.get_mut(register).0;
            for lane in active(lanes) {
                let value = colours[lane][channel];
                row[lane] = match (self.op.format.is_narrow, first) {
                    (false, _) => value,
                    (true, 0) => format.narrow(value),
                    (true, _) => row[lane] | format.narrow(value) << first,
                };
            }
        }
    }
}
