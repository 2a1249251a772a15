//! Accesses through a buffer's descriptor.

use super::super::registers::{Row, ScalarOperand, Scalars};
use super::super::simd::Simd;
use super::descriptor::Descriptor;
use super::{Addresses, Mode, NONE, State};
use crate::inst::DescriptorLayout;
use crate::memory::active;
use crate::register::{Sreg, Vreg};
use crate::{AccessKind, Fault, Notice, Space, Underrun};

/// How far before a buffer an offset still counts as a negative one.
const UNDERRUN: i32 = 1 << 28;

pub(super) struct Buffer {
    pub descriptor: Sreg,
    pub layout: DescriptorLayout,
    pub index: Option<Vreg>,
    pub vector: Vreg,
    pub scalar_offset: ScalarOperand,
    pub offset: u32,
}

impl Mode for Buffer {
    #[inline(always)]
    fn access<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault> {
        if !(self.descriptor(state.scalars).is_scratch() && self.index.is_none()) {
            return self.global(simd, state, lanes);
        }
        // Scratch. The scalar offset counts the bytes of the whole wave.
        let shift = state.operation.wave_size.lanes().trailing_zeros();
        let frame = u64::from(self.scalar_offset.get(state.scalars)) >> shift;
        let base = frame + u64::from(self.offset);
        state.at(simd, (Space::Private, base), (self.vector, false), lanes)
    }
}

impl Buffer {
    #[inline(always)]
    fn descriptor(&self, scalars: &Scalars) -> Descriptor {
        Descriptor::read(scalars, self.descriptor, self.layout, self.index.is_some())
    }

    /// Those of `lanes` whose `width` bytes, `skip` bytes into their value, are in range, and
    /// their offsets.
    #[inline(always)]
    fn locate(&self, state: &State<'_, '_>, lanes: u64, skip: u32, width: u32) -> (u64, [Row; 2]) {
        let descriptor = self.descriptor(state.scalars);
        let scalar_offset = u64::from(self.scalar_offset.get(state.scalars));
        let (indices, offsets) = (
            state.rows.get(self.index.unwrap_or(NONE)),
            state.rows.get(self.vector),
        );
        let (mut inside, mut located) = (0, [Row::ZERO; 2]);
        for lane in active(lanes) {
            let index =
                indices.0[lane].wrapping_add(if descriptor.adds_lane { lane as u32 } else { 0 });
            let offset = offsets.0[lane].wrapping_add(self.offset + skip);
            let end = u64::from(offset) + u64::from(width);
            let fits = descriptor.holds(index, end, scalar_offset);
            inside |= u64::from(fits) << lane;
            let byte = descriptor.locate(index, offset);
            (located[0].0[lane], located[1].0[lane]) = (byte as u32, (byte >> 32) as u32);
        }
        (inside, located)
    }

    /// Tells of those of the `masked` lanes that lie just before `base`. Code that masks a lane on
    /// purpose gives it an offset of 2 GiB.
    #[inline(never)]
    fn note_underrun(&self, state: &mut State<'_, '_>, masked: u64, base: u64) {
        let offsets = state.rows.get(self.vector);
        let offset = |lane: usize| offsets.0[lane % 64].wrapping_add(self.offset) as i32;
        let near = active(masked).filter(|lane| (-UNDERRUN..0).contains(&offset(*lane)));
        let lanes = near.fold(0u64, |all, lane| all | 1 << lane);
        if lanes != 0 {
            let underrun = Underrun {
                pc: state.context.base.wrapping_add(state.operation.pc),
                kind: state.operation.kind,
                width: state.operation.width,
                lanes,
                base,
                offset: offset(lanes.trailing_zeros() as usize),
            };
            state.context.memory().notice(Notice::Underrun(underrun));
        }
    }

    /// In a function of its own, which all widths share.
    #[inline(always)]
    fn global<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault> {
        // A copy, so that the caller's can stay in registers.
        let mut state = State {
            rows: state.rows,
            results: state.results,
            context: state.context,
            ..*state
        };
        simd.outlined(
            #[inline(always)]
            move || self.in_range(simd, &mut state, lanes),
        )
    }

    /// Out of range, a load reads zero and a store is dropped, dword by dword.
    #[inline(always)]
    fn in_range<S: Simd>(
        &self,
        simd: S,
        state: &mut State<'_, '_>,
        lanes: u64,
    ) -> Result<(), Fault> {
        let (whole, descriptor) = (state.operation, self.descriptor(state.scalars));
        let scalar_offset = u64::from(self.scalar_offset.get(state.scalars));
        let base = descriptor.base + scalar_offset;
        if self.index.is_none() && descriptor.is_linear() {
            // The lanes' offsets are their addresses, so the greatest one decides for all.
            let offsets = state.rows.get(self.vector);
            let addresses = Addresses::survey(simd, offsets, None, lanes, whole.width);
            let last = addresses.most + u64::from(self.offset);
            if last <= u32::MAX.into()
                && descriptor.holds(0, last + u64::from(whole.width), scalar_offset)
            {
                let place = (Space::Global, base + u64::from(self.offset));
                return state.perform(simd, whole, 0, place, &addresses);
            }
        }
        let (mut inside, mut located) = self.locate(state, lanes, 0, whole.width);
        if inside != lanes && self.index.is_none() && descriptor.is_endless() {
            self.note_underrun(state, lanes & !inside, base);
        }
        let split = whole.width > 4
            && !matches!(whole.kind, AccessKind::Atomic(_))
            && (descriptor.swizzle.is_some() || inside != self.locate(state, lanes, 0, 4).0);
        for n in 0..if split { whole.dwords() } else { 1 } {
            let mut part = whole;
            if split {
                (part.width, part.first_dword) = (4, n as u8);
                (inside, located) = self.locate(state, lanes, 4 * n as u32, 4);
            }
            if inside != 0 {
                let addresses =
                    Addresses::survey(simd, &located[0], Some(&located[1]), inside, part.width);
                state.perform(simd, part, n, (Space::Global, base), &addresses)?;
            }
            for row in state.results.iter_mut().skip(n).take(part.dwords()) {
                simd.blend(row, &Row::ZERO, lanes & !inside);
            }
        }
        Ok(())
    }
}
