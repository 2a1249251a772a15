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
use super::simd::Simd;
use super::steps::{Steps, VectorStep};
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
        self.vector(Texels { op, operation });
    }
}

/// Four values for each lane, or the dwords of its texel.
type Quad = [Row; 4];

struct Texels {
    op: ImageAccess,
    /// Its width is the descriptor's.
    operation: Operation,
}

impl VectorStep for Texels {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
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
        let (mut coordinates, lanes) = ([Row::ZERO; 3], wave.exec());
        for (axis, row) in coordinates[..image.coordinates()].iter_mut().enumerate() {
            let is_short = self.op.format.has_short_address;
            row.clone_from(
                wave.rows
                    .get(self.op.coordinates[axis >> u8::from(is_short)]),
            );
            for bits in row.0.iter_mut().filter(|_| is_short) {
                let short = *bits >> (axis % 2 * 16) & 0xffff;
                *bits = sampler
                    .as_ref()
                    .map_or(short, |_| half::widen(short).to_bits());
            }
        }
        let (mut values, place) = ([Row::ZERO; 4], (&image, coordinates.each_ref()));
        match (self.operation.kind, sampler) {
            (AccessKind::Store, _) => {
                return self.access(
                    simd,
                    context,
                    place,
                    lanes,
                    &mut self.pack(wave, &image.format),
                );
            }
            (_, None) => self.fetch(simd, context, place, lanes, &mut values)?,
            (_, Some(sampler)) => {
                self.sample(simd, context, (place, &sampler), lanes, &mut values)?
            }
        }
        self.deliver(simd, wave, &image.format, &values);
        Ok(())
    }
}

/// An image, and each lane's coordinates in it.
type Place<'a> = (&'a Resource, [&'a Row; 3]);

impl Texels {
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

    /// Loads or stores one texel for each of `lanes` that is in the image.
    #[inline(always)]
    fn access<S: Simd>(
        &self,
        simd: S,
        context: &mut Context<'_>,
        (image, texels): Place<'_>,
        lanes: u64,
        packed: &mut Quad,
    ) -> Result<(), Fault> {
        simd.outlined(
            #[inline(always)]
            || {
                let [low, high, is_outside] = &image.locate(texels);
                let (inside, mut operation) = (lanes & simd.equal(is_outside, 0), self.operation);
                if inside == 0 {
                    return Ok(());
                }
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
                let addresses = Addresses::survey(simd, low, Some(high), inside, operation.width);
                operation.perform(
                    simd,
                    ports,
                    context,
                    (Space::Global, image.base),
                    &addresses,
                )
            },
        )
    }

    /// Gives `values` the fields of one texel for each of `lanes`, and zeros for the other lanes.
    #[inline(always)]
    fn fetch<S: Simd>(
        &self,
        simd: S,
        context: &mut Context<'_>,
        place: Place<'_>,
        lanes: u64,
        values: &mut Quad,
    ) -> Result<(), Fault> {
        let mut packed = [Row::ZERO; 4];
        self.access(simd, context, place, lanes, &mut packed)?;
        simd.outlined(
            #[inline(always)]
            || place.0.format.unpack(&packed, values),
        );
        Ok(())
    }

    #[inline(always)]
    fn sample<S: Simd>(
        &self,
        simd: S,
        context: &mut Context<'_>,
        ((image, coordinates), sampler): (Place<'_>, &Sampler),
        lanes: u64,
        values: &mut Quad,
    ) -> Result<(), Fault> {
        let (blends, mut taps) = (
            sampler.is_linear && !image.format.is_integer(),
            [Taps::ZERO; 3],
        );
        for (axis, taps) in taps[..image.coordinates()].iter_mut().enumerate() {
            match axis < image.dimensions {
                true => sampler.taps((axis, image.size[axis]), coordinates[axis], blends, taps),
                false => sampler::layers(coordinates[axis], image.size[axis], taps),
            }
        }
        let texels = |corner: usize| [0, 1, 2].map(|axis| &taps[axis].texels[corner >> axis & 1]);
        if !blends {
            return self.fetch(simd, context, (image, texels(0)), lanes, values);
        }
        let mut sums = [[0_f64; 64]; 4];
        let sums = &mut sums[..image.format.count()];
        for corner in 0..1_usize << image.dimensions {
            let mut weights = Row([1_f32.to_bits(); 64]);
            for (axis, taps) in taps[..image.dimensions].iter().enumerate() {
                for (weight, &second) in weights.0.iter_mut().zip(&taps.weights) {
                    let along = if corner >> axis & 1 == 1 {
                        second
                    } else {
                        1.0 - second
                    };
                    *weight = (f32::from_bits(*weight) * along).to_bits();
                }
            }
            self.fetch(
                simd,
                context,
                (image, texels(corner)),
                lanes & !simd.equal(&weights, 0),
                values,
            )?;
            for (sums, row) in sums.iter_mut().zip(&*values) {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    *sum += f64::from(f32::from_bits(weights.0[lane]))
                        * f64::from(f32::from_bits(row.0[lane]));
                }
            }
        }
        for (sums, row) in sums.iter().zip(values) {
            for (bits, &sum) in row.0.iter_mut().zip(sums) {
                // Hosts differ in which of several NaNs they give.
                *bits = if sum.is_nan() { f32::NAN } else { sum as f32 }.to_bits();
            }
        }
        Ok(())
    }

    /// Converts the data registers to texels.
    fn pack(&self, wave: &Wave, format: &Format) -> Quad {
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

    #[inline(always)]
    fn deliver<S: Simd>(&self, simd: S, wave: &mut Wave, format: &Format, values: &Quad) {
        let lanes = wave.exec();
        for (channel, register, first) in self.op.places() {
            let (mut new, row) = (format.select(values, channel), wave.rows.get_mut(register));
            for (new, old) in new
                .0
                .iter_mut()
                .zip(row.0)
                .filter(|_| self.op.format.is_narrow)
            {
                *new = format.narrow(*new) << first | if first == 0 { 0 } else { old };
            }
            simd.blend(row, &new, lanes);
        }
    }
}
