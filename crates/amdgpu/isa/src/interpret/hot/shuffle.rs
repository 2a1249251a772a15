//! Moves between lanes, while all are active.

use super::super::context::Context;
use super::super::registers::Row;
use super::wide::Wide;
use super::{Maker, Outcome, Usual, all};
use crate::Wave;
use crate::micro::{Route, Shuffle, Source};
use crate::register::Vreg;

/// Where each lane reads.
enum Indices {
    /// Lanes that have no source name their own. Whether each reads within its part is known.
    Fixed {
        from: Box<Row>,
        found: u64,
        is_near: bool,
    },
    Named(Vreg, u32),
}

struct Move {
    op: Shuffle,
    source: Vreg,
    indices: Indices,
}

impl<W: Wide, const LANES: usize> Maker<'_, '_, W, LANES> {
    pub(super) fn shuffle(&mut self, op: Shuffle) {
        let Source::Vector(source) = op.source else {
            return;
        };
        let indices = match op.route {
            Route::Fixed(pattern) => {
                let (mut from, mut found) = (Box::new(Row::ZERO), 0);
                for (lane, from) in (0..LANES as u32).zip(&mut from.0) {
                    let other = pattern.source(lane, LANES as u32);
                    found |= u64::from(other.is_some()) << lane;
                    *from = other.unwrap_or(lane);
                }
                let is_near = (0..LANES).all(|lane| (from.0[lane] as usize ^ lane) < W::LANES);
                Indices::Fixed {
                    from,
                    found,
                    is_near,
                }
            }
            Route::Pull(lanes, offset) => Indices::Named(lanes, offset),
            Route::Push(..) => return,
        };
        self.wrap(Move {
            op,
            source,
            indices,
        });
    }
}

/// The lanes of `source` that the low bits of `indices` name.
#[inline(always)]
fn pick<W: Wide, const LANES: usize>(w: W, source: &Row, indices: W::Vector) -> W::Vector {
    let (parts, mut picked) = (
        w.and(indices, w.splat((LANES - W::LANES) as u32)),
        w.splat(0),
    );
    for part in 0..LANES / W::LANES {
        let is_other = w.xor(parts, w.splat((part * W::LANES) as u32));
        picked = w.unless(is_other, w.permute(w.get(source, part), indices), picked);
    }
    picked
}

impl<const LANES: usize> Usual<LANES> for Move {
    const IS_ACCESS: bool = false;

    #[inline(always)]
    fn attempt<W: Wide>(&self, w: W, wave: &mut Wave, _: &mut Context<'_>) -> Outcome {
        (wave.exec() == all(LANES)).then_some(())?;
        let (source, mut moved) = (wave.rows.get(self.source), [w.splat(0); 8]);
        let found = match self.indices {
            Indices::Fixed { found, .. } => found,
            Indices::Named(..) => all(LANES),
        };
        for (part, moved) in moved[..LANES / W::LANES].iter_mut().enumerate() {
            let values = match &self.indices {
                Indices::Fixed {
                    from,
                    is_near: true,
                    ..
                } => w.permute(w.get(source, part), w.get(from, part)),
                Indices::Fixed { from, .. } => pick::<W, LANES>(w, source, w.get(from, part)),
                &Indices::Named(lanes, offset) => {
                    let addresses = w.add(w.get(wave.rows.get(lanes), part), w.splat(offset));
                    pick::<W, LANES>(w, source, w.right(addresses, w.splat(2)))
                }
            };
            *moved = w.select(W::bits(found, part), values, w.splat(0));
        }
        let dst = wave.rows.get_mut(self.op.dst);
        for (part, &moved) in moved[..LANES / W::LANES].iter().enumerate() {
            w.set(dst, part, moved);
        }
        wave.set_mask(self.op.found, found);
        Some(Ok(()))
    }
}
