//! Loads and stores in which each part of a wave uses one vector of memory. Runs, the rows of tiles,
//! repeated values, clamped neighbours and spills are like that.

use super::super::context::Context;
use super::super::registers::{Row, ZERO_ROW};
use super::access::{Access, rights};
use super::place::{Place, Span};
use super::wide::Wide;
use super::{Maker, Outcome, Usual, all};
use crate::register::Vreg;
use crate::{AccessKind, Rights, Space, Wave};

/// A load of dwords, a load of less than one, a store of dwords, and either with no address in a register.
const LOAD: u8 = 0;
const NARROW: u8 = 1;
const STORE: u8 = 2;
const SPILL: u8 = 3;

/// How far ahead of a wave that reads a run its successors will be.
const AHEAD: usize = 2 << 10;

/// An access of `DWORDS` for each lane.
struct Coalesced<P, const FORM: u8, const DWORDS: usize> {
    access: Access<P>,
    /// For each dword, how far it is from the lane's address, and its register.
    dwords: [(usize, usize); DWORDS],
    furthest: u64,
}

impl<W: Wide, const LANES: usize> Maker<'_, '_, W, LANES> {
    pub(super) fn coalesce<P: Place>(&mut self, access: Access<P>) {
        let (op, is_spill) = (access.op, access.low.is_none());
        match (op.kind, op.width, op.dwords() * op.count()) {
            (AccessKind::Load | AccessKind::Store, 4.., _) if P::MAY_BE_PRIVATE && is_spill => {
                self.formed::<P, SPILL, 1>(access)
            }
            _ if is_spill => self.wrap(access),
            (AccessKind::Load, ..4, 1) => self.formed::<P, NARROW, 1>(access),
            (AccessKind::Load, 4.., 1) => self.formed::<P, LOAD, 1>(access),
            (AccessKind::Load, 4.., 2) => self.formed::<P, LOAD, 2>(access),
            (AccessKind::Load, 4.., 4) => self.formed::<P, LOAD, 4>(access),
            (AccessKind::Store, 4, 1) => self.formed::<P, STORE, 1>(access),
            (AccessKind::Store, 4, 2) if P::MAY_BE_PAIRED => self.formed::<P, STORE, 2>(access),
            _ => self.wrap(access),
        }
    }

    fn formed<P: Place, const FORM: u8, const DWORDS: usize>(&mut self, access: Access<P>) {
        let each = usize::from(access.op.dwords());
        let dwords: [_; DWORDS] = std::array::from_fn(|n| {
            let distance = access.pair.map_or(0, |pair| pair[n / each]) as usize;
            (
                distance + n % each * 4,
                access.registers[n / each] + n % each,
            )
        });
        self.wrap(Coalesced::<P, FORM, DWORDS> {
            access,
            dwords,
            furthest: dwords.iter().fold(0, |most, it| most.max(it.0 as u64)),
        });
    }
}

/// # Safety
/// The dwords of `lanes` must be writable.
#[inline(always)]
unsafe fn write<W: Wide>(w: W, to: *mut u8, lanes: u64, dwords: W::Vector) {
    // SAFETY: the caller's.
    unsafe {
        match lanes {
            0 => {}
            _ if lanes == all(W::LANES) => to.cast::<W::Vector>().write_unaligned(dwords),
            _ => w.write_lanes(to, lanes, dwords),
        }
    }
}

impl<P: Place, const FORM: u8, const DWORDS: usize> Coalesced<P, FORM, DWORDS> {
    /// Where each part's vector starts in `span`, and how far into it each lane is. `None` unless every
    /// active lane is in its vector, and for a store in its own place there.
    #[inline(always)]
    fn survey<W: Wide, const LANES: usize>(
        &self,
        w: W,
        (span, low): (Span, &Row),
        lanes: u64,
    ) -> Option<([usize; 8], [W::Vector; 8])> {
        let size = 4 * W::LANES as u32;
        let last = span.len.checked_sub(u64::from(size) + self.furthest)? as u32;
        let (mut starts, mut distances, mut bits) = ([0; 8], [w.splat(0); 8], w.splat(0));
        for part in 0..LANES / W::LANES {
            let active = W::bits(lanes, part);
            let leader = (active | 1 << (W::LANES - 1)).trailing_zeros();
            let mut start =
                low.0[part * W::LANES + leader as usize % W::LANES].wrapping_sub(span.origin);
            if FORM == STORE {
                start = start.wrapping_sub(4 * leader);
            }
            start = start.min(last);
            let mut distance = w.sub(w.get(low, part), w.splat(start.wrapping_add(span.origin)));
            if FORM == STORE {
                distance = w.xor(distance, w.dwords(0));
            }
            bits = w.select(active, w.or(bits, distance), bits);
            (starts[part], distances[part]) = (start as usize, distance);
        }
        let allowed = match FORM {
            LOAD => size - 4,
            NARROW => size - self.access.op.width,
            _ => 0,
        };
        match w.is_zero(w.and(bits, w.splat(!allowed))) {
            true => Some((starts, distances)),
            false => None,
        }
    }

    #[inline(always)]
    fn by_parts<W: Wide, const LANES: usize>(
        &self,
        w: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
        lanes: u64,
    ) -> Outcome {
        let (access, code) = (&self.access, context.base);
        let kind = if FORM == STORE {
            AccessKind::Store
        } else {
            AccessKind::Load
        };
        let (rows, mut direct) = (wave.rows.existing(Vreg(0), access.rows)?, context.direct()?);
        access.low?;
        let (parts, lane) = (access.parts(rows), lanes.trailing_zeros() as usize % LANES);
        let span = (access.place).span::<LANES>(
            &wave.scalars,
            &mut direct,
            parts.of(lane),
            rights(kind),
        )?;
        (span.space != Space::Private).then_some(())?;
        let (starts, distances) = self.survey::<W, LANES>(w, (span, parts.low), lanes)?;
        parts.share_high::<W, LANES>(w, lanes).then_some(())?;
        if let Err(fault) = access.admit((direct.turn, code), kind, (span, parts.low), lanes) {
            return Some(Err(fault));
        }
        for (distance, register) in self.dwords {
            let (bytes, row) = (span.bytes.wrapping_add(distance), &mut rows[register]);
            for part in 0..LANES / W::LANES {
                let (at, distances) = (bytes.wrapping_add(starts[part]), distances[part]);
                if FORM == STORE {
                    // SAFETY: the survey has proved that the span has this vector, and it has the rights.
                    unsafe { write(w, at, W::bits(lanes, part), w.get(row, part)) };
                    continue;
                }
                if DWORDS == 1 && span.space == Space::Global {
                    w.prefetch(at.wrapping_add(AHEAD));
                }
                // SAFETY: as above.
                let vector = unsafe { at.cast::<W::Vector>().read_unaligned() };
                let mut values = w.permute(vector, w.right(distances, w.splat(2)));
                if FORM == NARROW {
                    let shift = w.left(w.and(distances, w.splat(3)), w.splat(3));
                    values = w.and(
                        w.right(values, shift),
                        w.splat(!(u32::MAX << (8 * access.op.width))),
                    );
                }
                w.merge::<LANES>(row, part, lanes, values);
            }
        }
        Some(Ok(()))
    }

    /// In the scratch, each dword of a value that all lanes have at one offset is like a register.
    #[inline(always)]
    fn spill<W: Wide, const LANES: usize>(
        &self,
        w: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
        lanes: u64,
    ) -> Outcome {
        let (access, code, op) = (&self.access, context.base, &self.access.op);
        let rows = wave
            .rows
            .existing(Vreg(access.registers[0] as u16), op.dwords().into())?;
        let mut direct = context.direct()?;
        let span = access
            .place
            .span::<LANES>(&wave.scalars, &mut direct, 0, Rights::Write)?;
        let offset = span.origin.wrapping_neg();
        let fits = offset % 4 == 0 && u64::from(offset) + u64::from(op.width) <= span.len;
        (span.space == Space::Private && fits).then_some(())?;
        if let Err(fault) = access.admit((direct.turn, code), op.kind, (span, &ZERO_ROW), lanes) {
            return Some(Err(fault));
        }
        for (n, row) in rows.iter_mut().enumerate() {
            for part in 0..LANES / W::LANES {
                let at = span
                    .bytes
                    .wrapping_add((offset as usize + 4 * n) * LANES + 4 * part * W::LANES);
                // SAFETY: the scratch has the value for each lane.
                unsafe {
                    match op.kind {
                        AccessKind::Store => write(w, at, W::bits(lanes, part), w.get(row, part)),
                        _ => w.merge::<LANES>(
                            row,
                            part,
                            lanes,
                            at.cast::<W::Vector>().read_unaligned(),
                        ),
                    }
                }
            }
        }
        Some(Ok(()))
    }

    #[inline(always)]
    fn of<W: Wide, const LANES: usize>(
        &self,
        w: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
        lanes: u64,
    ) -> Outcome {
        match FORM {
            SPILL => self.spill::<W, LANES>(w, wave, context, lanes),
            _ => self.by_parts::<W, LANES>(w, wave, context, lanes),
        }
    }
}

impl<P: Place, const FORM: u8, const DWORDS: usize, const LANES: usize> Usual<LANES>
    for Coalesced<P, FORM, DWORDS>
{
    #[inline(always)]
    fn attempt<W: Wide>(&self, w: W, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
        let outcome = match wave.exec() {
            lanes if lanes == all(LANES) => self.of::<W, LANES>(w, wave, context, all(LANES)),
            0 => Some(Ok(())),
            lanes => w.outlined(
                #[inline(always)]
                || self.of::<W, LANES>(w, wave, context, lanes),
            ),
        };
        match outcome {
            None => Usual::<LANES>::attempt(&self.access, w, wave, context),
            done => done,
        }
    }
}
