//! Scalar loads from direct memory.

use super::super::context::Context;
use super::super::registers::ScalarOperand;
use super::wide::Wide;
use super::{Maker, Outcome, Usual};
use crate::micro::ScalarAccess;
use crate::register::Sreg;
use crate::turn::Touch;
use crate::{AccessKind, Rights, Space, Wave};

struct Load<const DWORDS: usize> {
    pc: u64,
    base: Sreg,
    scalar_offset: ScalarOperand,
    offset: u64,
    dst: Sreg,
}

impl<W: Wide, const LANES: usize> Maker<'_, '_, W, LANES> {
    pub(super) fn scalar_load(&mut self, op: ScalarAccess) {
        match op.width {
            _ if op.kind != AccessKind::ScalarLoad || op.is_buffer || op.cache.is_coherent() => {}
            4 => self.load::<1>(op),
            8 => self.load::<2>(op),
            12 => self.load::<3>(op),
            16 => self.load::<4>(op),
            32 => self.load::<8>(op),
            64 => self.load::<16>(op),
            _ => {}
        }
    }

    fn load<const DWORDS: usize>(&mut self, op: ScalarAccess) {
        self.wrap(Load::<DWORDS> {
            pc: self.steps.pc,
            base: op.base,
            scalar_offset: op.scalar_offset.into(),
            offset: i64::from(op.offset) as u64,
            dst: op.dst.unwrap_or(Sreg::SINK),
        });
    }
}

impl<const DWORDS: usize, const LANES: usize> Usual<LANES> for Load<DWORDS> {
    #[inline(always)]
    fn attempt<W: Wide>(&self, _: W, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
        let (pc, direct) = (context.base.wrapping_add(self.pc), context.direct()?);
        let offset = self
            .offset
            .wrapping_add(self.scalar_offset.get(&wave.scalars).into());
        let first = wave.scalars.pair(self.base).wrapping_add(offset) & !3;
        let (window, at) = direct.windows.find(first)?;
        (at + 4 * DWORDS as u64 <= window.len).then_some(())?;
        let (kind, space) = (AccessKind::ScalarLoad, Space::Global);
        let touch = Touch {
            pc,
            kind,
            space,
            can_poll: false,
            first,
            is_uniform: true,
        };
        if window.rights != Rights::Constant
            && let Err(fault) = direct.turn.note(touch)
        {
            return Some(Err(fault));
        }
        direct.turn.charge(kind, 1);
        // SAFETY: the window has these bytes.
        let dwords = unsafe {
            window
                .bytes
                .add(at as usize)
                .cast::<[u32; DWORDS]>()
                .read_unaligned()
        };
        wave.scalars
            .span_mut(self.dst, DWORDS)
            .copy_from_slice(&dwords);
        Some(Ok(()))
    }
}
