//! MUBUF instructions, which address memory through a descriptor.

use super::access::{Addresses, Transfer, specialised};
use super::{base_registers, flat, scalar_offset};
use crate::builder::{Builder, Refusal, Step};
use crate::decode::MemoryFields;
use crate::memory::active;
use crate::registers::{EMPTY, Row, ScalarSource, Scalars, Slot};
use crate::run::Context;
use crate::simd::Simd;
use crate::{AccessKind, Fault, Space, Wave};

/// A buffer resource descriptor.
pub(super) struct Descriptor {
    pub base: u64,
    pub stride: u32,
    pub records: u32,
    swizzled: bool,
    index_stride: u32,
    adds_lane: bool,
    /// With `adds_lane` these are the stride's top bits. Otherwise zero means that nothing is bound.
    data_format: u32,
}

impl Descriptor {
    #[inline(always)]
    pub fn read(scalars: &Scalars, first: u8) -> Self {
        let [low, high, records, flags] = [0, 1, 2, 3].map(|n| scalars.get(first + n));
        Self {
            base: u64::from(high & 0xffff) << 32 | u64::from(low),
            stride: high >> 16 & 0x3fff,
            records,
            swizzled: high >> 31 == 1,
            index_stride: 8 << (flags >> 21 & 3),
            adds_lane: flags >> 23 & 1 == 1,
            data_format: flags >> 15 & 15,
        }
    }

    /// The byte that an index and an offset name. Swizzling interleaves records by dwords.
    #[inline(always)]
    fn locate(&self, index: u32, offset: u32) -> u64 {
        let top = if self.adds_lane { self.data_format } else { 0 };
        let [index, offset, stride] = [index, offset, top << 14 | self.stride].map(u64::from);
        if !self.swizzled {
            return index * stride + offset;
        }
        let group = u64::from(self.index_stride);
        (index / group * stride + (offset & !3)) * group + index % group * 4 + offset % 4
    }
}

pub(super) fn lower(
    builder: &mut Builder<'_>,
    transfer: Transfer,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    let first = builder.vector_registers(
        fields.address,
        u16::from(fields.idxen) + u16::from(fields.offen),
    )?;
    let step = Buffer {
        transfer,
        descriptor: base_registers(builder, fields, 4)?,
        index: fields.idxen.then_some(first),
        address: fields.offen.then_some(first + u16::from(fields.idxen)),
        scalar_offset: scalar_offset(builder, fields)?,
        offset: fields.offset.unwrap_or(0) as u32,
    };
    specialised!(builder, transfer, Specialised(step));
    Ok(())
}

struct Buffer {
    transfer: Transfer,
    descriptor: u8,
    index: Option<Slot>,
    address: Option<Slot>,
    scalar_offset: ScalarSource,
    offset: u32,
}

struct Specialised<const FORM: i32>(Buffer);

impl<const FORM: i32> Step for Specialised<FORM> {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let Self(buffer) = self;
        let descriptor = Descriptor::read(&wave.scalars, buffer.descriptor);
        let scalar_offset = buffer.scalar_offset.get(&wave.scalars);
        // Only its base tells `abi::scratch_descriptor` from a swizzled buffer in global memory.
        let by_lane = descriptor.swizzled && descriptor.adds_lane && buffer.index.is_none();
        if !(by_lane && descriptor.base == 0) {
            return buffer.global_outlined(simd, wave, context, descriptor, scalar_offset);
        }
        // Scratch. The scalar offset counts the bytes of the whole wave.
        let transfer = buffer.transfer.knowing::<FORM>();
        let frame = u64::from(scalar_offset) >> transfer.wave_size.trailing_zeros();
        flat::private(
            simd,
            &transfer,
            wave,
            context,
            buffer.address,
            frame + u64::from(buffer.offset),
        )
    }
}

impl Buffer {
    #[inline(always)]
    fn global_outlined<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
        descriptor: Descriptor,
        scalar_offset: u32,
    ) -> Result<(), Fault> {
        simd.outlined(
            #[inline(always)]
            move || self.global(simd, wave, context, &descriptor, scalar_offset),
        )
    }

    /// The lanes whose `width` bytes, `skip` bytes into their value, are in range, and their offsets.
    #[inline(always)]
    fn locate(
        &self,
        wave: &Wave,
        descriptor: &Descriptor,
        scalar_offset: u32,
        skip: u32,
        width: u32,
    ) -> (u64, [Row; 2]) {
        let (indices, offsets) = (
            wave.rows.get(self.index.unwrap_or(EMPTY)),
            wave.rows.get(self.address.unwrap_or(EMPTY)),
        );
        let (mut inside, mut located) = (0, [Row::ZERO; 2]);
        for lane in active(wave.exec()) {
            let index =
                indices.0[lane].wrapping_add(if descriptor.adds_lane { lane as u32 } else { 0 });
            let offset = offsets.0[lane].wrapping_add(self.offset + skip);
            let end = u64::from(offset) + u64::from(width);
            let fits = match (descriptor.adds_lane, self.index) {
                (false, _) if descriptor.data_format == 0 => false,
                (true, None) => true,
                (_, Some(_)) if descriptor.stride != 0 => index < descriptor.records,
                _ => end + u64::from(scalar_offset) <= descriptor.records.into(),
            };
            inside |= u64::from(fits) << lane;
            let byte = descriptor.locate(index, offset);
            (located[0].0[lane], located[1].0[lane]) = (byte as u32, (byte >> 32) as u32);
        }
        (inside, located)
    }

    /// Out of range, a load reads zero and a store is dropped, dword by dword.
    #[inline(always)]
    fn global<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
        descriptor: &Descriptor,
        scalar_offset: u32,
    ) -> Result<(), Fault> {
        let whole = &self.transfer;
        let base = descriptor.base + u64::from(scalar_offset);
        let (mut inside, mut located) =
            self.locate(wave, descriptor, scalar_offset, 0, whole.width);
        let split = whole.width > 4
            && !matches!(whole.kind, AccessKind::Atomic(_))
            && (descriptor.swizzled
                || inside != self.locate(wave, descriptor, scalar_offset, 0, 4).0);
        for n in 0..if split { whole.dwords() } else { 1 } {
            let mut part = *whole;
            if split {
                (part.width, part.data[0]) = (4, whole.data[n]);
                (inside, located) = self.locate(wave, descriptor, scalar_offset, 4 * n as u32, 4);
            }
            let results = &mut wave.results[n..];
            if inside != 0 {
                let addresses =
                    Addresses::survey(simd, &located[0], Some(&located[1]), inside, part.width);
                part.perform(
                    simd,
                    (&wave.rows, results),
                    context,
                    (Space::Global, base),
                    &addresses,
                )?;
            }
            for row in &mut results[..part.dwords()] {
                simd.blend(row, &Row::ZERO, !inside);
            }
        }
        whole.commit(simd, wave, 0, wave.exec());
        Ok(())
    }
}
