//! Vector loads, stores and atomics in direct memory.

use super::super::access::update_at;
use super::super::context::Context;
use super::super::registers::{Row, ZERO_ROW};
use super::place::{Described, Global, Local, Located, Parts, Place, Span, interleave};
use super::wide::Wide;
use super::{Maker, Outcome, Usual, all, load, store};
use crate::meaning::atomic::Atomic;
use crate::micro::{Address, ScalarSource, VectorAccess};
use crate::register::{Sreg, Vreg};
use crate::turn::Touch;
use crate::{AccessKind, Fault, Rights, Space, Turn, Wave};

/// The forms of access that have steps of their own: loads and stores of a dword, and then all others.
const LOAD: u8 = 0;
const STORE: u8 = 1;
const ANY: u8 = 2;

struct Access<P, const FORM: u8> {
    place: P,
    op: VectorAccess,
    pc: u64,
    can_poll: bool,
    /// The registers of the lanes' part of the address.
    low: Option<Vreg>,
    is_wide: bool,
    /// What each of two addresses adds to the place.
    pair: Option<[u32; 2]>,
    /// The first register that is loaded or stored at each address.
    registers: [usize; 2],
    /// The end of the vector registers that it uses.
    rows: usize,
}

impl<W: Wide, const LANES: usize> Maker<'_, '_, W, LANES> {
    pub(super) fn access(&mut self, op: VectorAccess) {
        let global = |base, offset: i32| Global {
            base,
            offset: i64::from(offset) as u64,
        };
        let described = |descriptor, scalar_offset: ScalarSource, offset: i32| Described {
            descriptor,
            scalar_offset: scalar_offset.into(),
            offset: offset as u32,
        };
        let is_atomic = matches!(op.kind, AccessKind::Atomic(_));
        match op.address {
            Address::Local {
                second: Some(_), ..
            } if is_atomic => {}
            Address::Local {
                vector,
                offset,
                second,
            } => {
                let least = second.map_or(offset, |second| second.min(offset));
                let pair = second.map(|second| [offset, second].map(|it| it.abs_diff(least)));
                self.at(
                    op,
                    Local {
                        offset: least as u32,
                    },
                    (Some(vector), false),
                    pair,
                );
            }
            // The machine wants to know of a wave that may be waiting.
            _ if op.can_poll() => {}
            Address::Global {
                vector,
                is_wide,
                base,
                offset,
            } => {
                self.at(op, global(base, offset), (Some(vector), is_wide), None);
            }
            // No window lies in an aperture.
            Address::Flat { vector, offset } => {
                self.at(op, global(Sreg::ZERO, offset), (Some(vector), true), None)
            }
            Address::Private {
                vector,
                base,
                offset,
            } => {
                self.at(
                    op,
                    described(None, ScalarSource::Register(base), offset),
                    (vector, false),
                    None,
                );
            }
            Address::Buffer { index: Some(_), .. } | Address::Buffer { offset: ..0, .. } => {}
            Address::Buffer {
                descriptor,
                layout,
                vector,
                scalar_offset,
                offset,
                ..
            } => {
                self.at(
                    op,
                    described(Some((descriptor, layout)), scalar_offset, offset),
                    (vector, false),
                    None,
                );
            }
        }
    }

    fn at<P: Place>(
        &mut self,
        op: VectorAccess,
        place: P,
        parts: (Option<Vreg>, bool),
        pair: Option<[u32; 2]>,
    ) {
        let pc = self.steps.pc;
        match (op.kind, op.width) {
            (AccessKind::Load, 4) => self.wrap(Access::<P, LOAD>::new(op, pc, place, parts, pair)),
            (AccessKind::Store, 4) => {
                self.wrap(Access::<P, STORE>::new(op, pc, place, parts, pair))
            }
            _ => self.wrap(Access::<P, ANY>::new(op, pc, place, parts, pair)),
        }
    }
}

impl<P: Place, const FORM: u8> Access<P, FORM> {
    fn new(
        op: VectorAccess,
        pc: u64,
        place: P,
        (low, is_wide): (Option<Vreg>, bool),
        pair: Option<[u32; 2]>,
    ) -> Self {
        let registers = match op.kind {
            AccessKind::Store => op.data,
            _ => [op.dst, op.dst.map(|it| it.plus(op.dwords()))],
        };
        let index = |register: Option<Vreg>| register.map_or(0, |it| usize::from(it.0));
        let last = [op.dst, op.data[0], op.data[1]]
            .map(index)
            .into_iter()
            .max();
        let end = last.unwrap_or(0) + usize::from(op.dwords() * op.count());
        Self {
            place,
            op,
            pc,
            can_poll: op.can_poll(),
            low,
            is_wide,
            pair,
            registers: registers.map(index),
            rows: end.max(index(low) + 1 + usize::from(is_wide)),
        }
    }

    /// Its kind and its width, which the optimiser knows from the form.
    #[inline(always)]
    fn form(&self) -> (AccessKind, u32) {
        match FORM {
            LOAD => (AccessKind::Load, 4),
            STORE => (AccessKind::Store, 4),
            _ => (self.op.kind, self.op.width),
        }
    }

    #[inline(always)]
    fn rights(&self) -> Rights {
        match self.form().0 {
            AccessKind::Store => Rights::Write,
            AccessKind::Atomic(_) => Rights::Update,
            _ => Rights::Constant,
        }
    }

    #[inline(always)]
    fn parts<'a>(&self, rows: &'a [Row]) -> Parts<'a> {
        let row = |register: Vreg| &rows[usize::from(register.0)];
        Parts {
            low: self.low.map_or(&ZERO_ROW, row),
            high: self
                .low
                .filter(|_| self.is_wide)
                .map(|low| row(low.plus(1))),
        }
    }

    /// Accounts for one access, whose first lane is at `offset`.
    #[inline(always)]
    fn admit(
        &self,
        (turn, code): (&mut Turn, u64),
        span: Span,
        offset: u32,
        lanes: u64,
        is_uniform: bool,
    ) -> Result<(), Fault> {
        let kind = self.form().0;
        if !span.is_constant {
            turn.note(Touch {
                pc: code.wrapping_add(self.pc),
                kind,
                space: span.space,
                can_poll: self.can_poll,
                first: span.address + u64::from(offset),
                is_uniform,
            })?;
        }
        turn.charge(kind, lanes);
        Ok(())
    }

    /// A dword for each lane, if they follow each other in the host's memory.
    #[inline(always)]
    fn run<W: Wide, const LANES: usize>(
        &self,
        w: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Outcome {
        let (code, lanes) = (context.base, wave.exec());
        let (rows, mut direct) = (wave.rows.span_mut(Vreg(0), self.rows), context.direct()?);
        let parts = self.parts(rows);
        let is_spill = self.low.is_none();
        (is_spill || lanes == all(LANES) && parts.are_consecutive::<W, LANES>(w)).then_some(())?;
        let span =
            self.place
                .span::<LANES>(&wave.scalars, &mut direct, parts.of(0), self.rights())?;
        let offset = parts.low.0[0].wrapping_sub(span.origin);
        let (room, start) = match (span.space == Space::Private, is_spill) {
            (true, true) if offset % 4 == 0 => (4, offset as usize * LANES),
            (false, false) => (4 * LANES as u64, offset as usize),
            _ => return None,
        };
        (u64::from(offset) + room <= span.len).then_some(())?;
        if let Err(fault) = self.admit((direct.turn, code), span, offset, lanes, false) {
            return Some(Err(fault));
        }
        let (bytes, row) = (span.bytes.wrapping_add(start), &mut rows[self.registers[0]]);
        // SAFETY: the span has a dword for each lane of the wave, and the rights.
        unsafe {
            match FORM {
                LOAD => load::run::<W, LANES>(w, bytes, lanes, row),
                _ => store::run::<W, LANES>(w, bytes, lanes, row),
            }
        }
        Some(Ok(()))
    }

    /// Any addresses of `lanes`.
    #[inline(always)]
    fn anywhere<W: Wide, const LANES: usize>(
        &self,
        w: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
        lanes: u64,
    ) -> Outcome {
        let (code, (kind, width)) = (context.base, self.form());
        let (rows, mut direct) = (wave.rows.span_mut(Vreg(0), self.rows), context.direct()?);
        let (parts, lane) = (self.parts(rows), lanes.trailing_zeros() as usize % LANES);
        let span =
            self.place
                .span::<LANES>(&wave.scalars, &mut direct, parts.of(lane), self.rights())?;
        let first = parts.low.0[lane].wrapping_sub(span.origin);
        let (mut offsets, mut len) = (Row::ZERO, span.len as usize);
        let room = width + self.pair.map_or(0, |[a, b]| a.max(b));
        let is_uniform = parts.locate::<W, LANES>(w, (span, room), lanes, &mut offsets)?;
        let is_private = span.space == Space::Private;
        // Each address, or each dword of a private value: how far on it is, and its first register.
        let (mut pieces, mut count) = ([(0, self.registers[0]); 4], 1);
        if is_private {
            interleave::<W, LANES>(w, &mut offsets, width.min(4))?;
            pieces = [0, 1, 2, 3].map(|n| (4 * LANES * n, self.registers[0] + n));
            (len, count) = (len * LANES, width.div_ceil(4) as usize);
        } else if let Some([a, b]) = self.pair {
            (pieces[0].0, pieces[1], count) = (a as usize, (b as usize, self.registers[1]), 2);
        }
        for &(distance, _) in &pieces[..if is_private { 1 } else { count }] {
            if let Err(fault) = self.admit(
                (direct.turn, code),
                span,
                first + distance as u32,
                lanes,
                is_uniform,
            ) {
                return Some(Err(fault));
            }
        }
        let located = Located {
            bytes: span.bytes,
            len,
            offsets: &offsets,
            lanes,
        };
        if let AccessKind::Atomic(operation) = kind {
            direct.turn.polls |= span.space == Space::Global;
            return Some(self.update(
                Atomic::new(operation, width, self.op.flushes),
                wave,
                located,
            ));
        }
        let (width, is_uniform) = if is_private {
            (width.min(4), false)
        } else {
            (width, is_uniform)
        };
        for &(distance, register) in &pieces[..count] {
            let (at, rows) = (located.advanced(distance), &mut rows[register..]);
            // SAFETY: `locate` has proved that the span has each lane's bytes, and it has the rights.
            unsafe {
                match FORM {
                    LOAD => load::values::<W, LANES, 4>(w, at, is_uniform, rows),
                    STORE => store::values::<W, LANES, 4>(w, at, rows),
                    _ => copy::<W, LANES>(w, (kind, width), at, is_uniform, rows),
                }
            }
        }
        Some(Ok(()))
    }

    #[inline(always)]
    fn update(&self, atomic: Atomic, wave: &mut Wave, at: Located<'_>) -> Result<(), Fault> {
        let dwords = if self.op.returns { self.op.dwords() } else { 0 };
        let (others, old) = wave
            .rows
            .split(self.op.dst.unwrap_or(Vreg(0)), dwords.into());
        let data = [0, 1, 2, 3].map(|n: u16| {
            let first = self.op.data[usize::from(n / 2)];
            first.map_or(&ZERO_ROW, |first| others.get(first.plus(n % 2)))
        });
        // SAFETY: these are the bytes of a span that may be updated.
        let window = unsafe { std::slice::from_raw_parts_mut(at.bytes, at.len) };
        update_at(atomic, window, (at.offsets, at.lanes), data, old).ok_or(Fault)
    }
}

/// A load or a store of any width, in a function that all places share.
///
/// # Safety
/// As for those in `load` and `store`.
#[inline(always)]
unsafe fn copy<W: Wide, const LANES: usize>(
    w: W,
    (kind, width): (AccessKind, u32),
    at: Located<'_>,
    is_uniform: bool,
    rows: &mut [Row],
) {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match (kind, width) {
                // SAFETY: the caller's.
                $((AccessKind::Store, $width) => w.outlined(#[inline(always)] || unsafe { store::values::<W, LANES, $width>(w, at, rows) }),
                // SAFETY: the caller's.
                (_, $width) => w.outlined(#[inline(always)] || unsafe { load::values::<W, LANES, $width>(w, at, is_uniform, rows) }),)*
                _ => unreachable!("no vector access has {width} bytes"),
            }
        };
    }
    by_width!(1 2 4 8 12 16);
}

impl<P: Place, const FORM: u8, const LANES: usize> Usual<LANES> for Access<P, FORM> {
    #[inline(always)]
    fn attempt<W: Wide>(&self, w: W, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
        let lanes = wave.exec();
        if lanes == 0 {
            return Some(Ok(()));
        }
        if FORM != ANY
            && self.pair.is_none()
            && let Some(result) = self.run::<W, LANES>(w, wave, context)
        {
            return Some(result);
        }
        w.outlined(
            #[inline(always)]
            || match lanes == all(LANES) {
                true => self.anywhere::<W, LANES>(w, wave, context, all(LANES)),
                false => self.anywhere::<W, LANES>(w, wave, context, lanes),
            },
        )
    }
}
