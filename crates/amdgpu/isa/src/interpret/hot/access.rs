//! Vector loads, stores and atomics in direct memory, at any addresses.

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
use crate::{AccessKind, AtomicOp, Fault, Rights, Space, Turn, Wave};

pub(super) struct Access<P> {
    pub place: P,
    pub op: VectorAccess,
    pc: u64,
    can_poll: bool,
    /// The registers of the lanes' part of the address.
    pub low: Option<Vreg>,
    pub is_wide: bool,
    /// What each of two addresses adds to the place.
    pub pair: Option<[u32; 2]>,
    /// The first register that is loaded or stored at each address.
    pub registers: [usize; 2],
    /// The end of the vector registers that it uses.
    pub rows: usize,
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
        (low, is_wide): (Option<Vreg>, bool),
        pair: Option<[u32; 2]>,
    ) {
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
        self.coalesce(Access {
            place,
            op,
            pc: self.steps.pc,
            can_poll: op.can_poll(),
            low,
            is_wide,
            pair,
            registers: registers.map(index),
            rows: end.max(index(low) + 1 + usize::from(is_wide)),
        });
    }
}

#[inline(always)]
pub(super) fn rights(kind: AccessKind) -> Rights {
    match kind {
        AccessKind::Store => Rights::Write,
        AccessKind::Atomic(_) => Rights::Update,
        _ => Rights::Constant,
    }
}

impl<P: Place> Access<P> {
    #[inline(always)]
    pub fn parts<'a>(&self, rows: &'a [Row]) -> Parts<'a> {
        let row = |register: Vreg| &rows[usize::from(register.0)];
        let high = self.low.filter(|_| P::MAY_BE_WIDE && self.is_wide);
        Parts {
            low: self.low.map_or(&ZERO_ROW, row),
            high: high.map(|low| row(low.plus(1))),
        }
    }

    /// Accounts for the instruction. `kind` is its own, for the optimiser to know.
    #[inline(always)]
    pub fn admit(
        &self,
        (turn, code): (&mut Turn, u64),
        kind: AccessKind,
        (span, low): (Span, &Row),
        lanes: u64,
    ) -> Result<(), Fault> {
        let [first, last] = [lanes.trailing_zeros(), 63 - lanes.leading_zeros() % 64];
        let [first, last] = [low.0[first as usize % 64], low.0[last as usize]];
        if !span.is_constant {
            turn.note(Touch {
                pc: code.wrapping_add(self.pc),
                kind,
                space: span.space,
                can_poll: self.can_poll,
                first: span.address + u64::from(first.wrapping_sub(span.origin)),
                is_uniform: first == last,
            })?;
        }
        turn.charge(kind, lanes);
        if P::MAY_BE_PAIRED && self.pair.is_some() {
            turn.charge(kind, lanes);
        }
        Ok(())
    }

    #[inline(always)]
    fn anywhere<W: Wide, const LANES: usize>(
        &self,
        w: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
        lanes: u64,
    ) -> Outcome {
        let (code, kind, width) = (context.base, self.op.kind, self.op.width);
        let (rows, mut direct) = (wave.rows.span_mut(Vreg(0), self.rows), context.direct()?);
        let (parts, lane) = (self.parts(rows), lanes.trailing_zeros() as usize % LANES);
        let span =
            self.place
                .span::<LANES>(&wave.scalars, &mut direct, parts.of(lane), rights(kind))?;
        let (mut offsets, mut len) = (Row::ZERO, span.len as usize);
        let pair = self.pair.filter(|_| P::MAY_BE_PAIRED);
        let room = width + pair.map_or(0, |[a, b]| a.max(b));
        parts.locate::<W, LANES>(w, (span, room), lanes, &mut offsets)?;
        let is_private = span.space == Space::Private;
        if is_private {
            interleave::<W, LANES>(w, &mut offsets, width.min(4))?;
            len *= LANES;
        }
        if let Err(fault) = self.admit((direct.turn, code), kind, (span, parts.low), lanes) {
            return Some(Err(fault));
        }
        let at = Located {
            bytes: span.bytes,
            len,
            // The optimiser would take every lane out of its vector at once, for paths that are rare.
            offsets: std::hint::black_box(&offsets),
            lanes,
        };
        if let AccessKind::Atomic(operation) = kind {
            direct.turn.polls |= span.space == Space::Global;
            return Some(self.update::<LANES>(
                Atomic::new(operation, width, self.op.flushes),
                wave,
                at,
            ));
        }
        // Each address is moved by itself, and so is each dword of a private value.
        let (count, width) = match is_private {
            true => (width.div_ceil(4) as usize, width.min(4)),
            false => (1 + usize::from(pair.is_some()), width),
        };
        for n in 0..count {
            let (distance, register) = match pair {
                Some(pair) => (pair[n % 2] as usize, self.registers[n % 2]),
                None => (4 * LANES * n, self.registers[0] + n),
            };
            // SAFETY: `locate` has proved that the span has each lane's bytes, and it has the rights.
            unsafe {
                copy::<W, LANES>(
                    w,
                    (kind, width),
                    at.advanced(distance),
                    &mut rows[register..],
                )
            };
        }
        Some(Ok(()))
    }

    #[inline(always)]
    fn update<const LANES: usize>(
        &self,
        atomic: Atomic,
        wave: &mut Wave,
        at: Located<'_>,
    ) -> Result<(), Fault> {
        if atomic.operation == AtomicOp::Add && !atomic.wide && !self.op.returns {
            let addends = self.op.data[0].map_or(&ZERO_ROW, |it| wave.rows.get(it));
            // SAFETY: these are the bytes of a span that may be updated.
            unsafe { store::add::<LANES>(at, addends) };
            return Ok(());
        }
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
    rows: &mut [Row],
) {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match (kind, width) {
                // SAFETY: the caller's.
                $((AccessKind::Store, $width) => w.outlined(#[inline(always)] || unsafe { store::values::<W, LANES, $width>(w, at, rows) }),
                // SAFETY: the caller's.
                (_, $width) => w.outlined(#[inline(always)] || unsafe { load::values::<W, LANES, $width>(w, at, rows) }),)*
                _ => unreachable!("no vector access has {width} bytes"),
            }
        };
    }
    by_width!(1 2 4 8 12 16);
}

impl<P: Place, const LANES: usize> Usual<LANES> for Access<P> {
    #[inline(always)]
    fn attempt<W: Wide>(&self, w: W, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
        w.outlined(
            #[inline(always)]
            || match wave.exec() {
                0 => Some(Ok(())),
                lanes if lanes == all(LANES) => {
                    self.anywhere::<W, LANES>(w, wave, context, all(LANES))
                }
                lanes => self.anywhere::<W, LANES>(w, wave, context, lanes),
            },
        )
    }
}
