//! Runs the micro-ops that move values between lanes.

use super::context::Context;
use super::registers::{Operand, Row, ScalarOperand};
use super::simd::Simd;
use super::steps::{Steps, VectorStep};
use crate::memory::active;
use crate::micro::{IndexedCopy, Route, ScalarSource, Shuffle, Source};
use crate::register::{Sreg, Vreg};
use crate::{Fault, Notice, Wave};

impl Steps<'_> {
    pub(super) fn shuffle(&mut self, op: Shuffle) {
        let source = self.operand(op.source);
        let Route::Fixed(pattern) = op.route else {
            return self.vector(Named(op, source));
        };
        let mut step = Fixed {
            op,
            source,
            from: [0; 64],
            has_source: 0,
        };
        for lane in 0..self.wave_size.lanes() {
            if let Some(from) = pattern.source(lane, self.wave_size.lanes()) {
                step.from[lane as usize] = from as u8;
                step.has_source |= 1 << lane;
            }
        }
        self.vector(step);
    }

    pub(super) fn read_lane(&mut self, dst: Sreg, source: Source, lane: Option<ScalarSource>) {
        let (source, lane) = (self.operand(source), lane.map(ScalarOperand::from));
        self.plain(move |wave| {
            let lane = lane.map_or(wave.first_lane(), |lane| wave.lane(lane.get(&wave.scalars)));
            wave.scalars.set(dst, wave.rows.operand(&source).0[lane]);
        });
    }

    pub(super) fn write_lane(&mut self, dst: Vreg, source: ScalarSource, lane: ScalarSource) {
        let [source, lane] = [source, lane].map(ScalarOperand::from);
        self.plain(move |wave| {
            let lane = wave.lane(lane.get(&wave.scalars));
            wave.rows.get_mut(dst).0[lane] = source.get(&wave.scalars);
        });
    }
}

/// Tells a shadow of the lanes that are about to read inactive ones.
#[inline(always)]
fn note_inactive(op: &Shuffle, wave: &Wave, context: &mut Context<'_>) {
    if op.needs_active && wave.inactive() != 0 && !context.borrow() {
        let lanes = readers_of_inactive(op.route, wave);
        context.memory().notice(Notice::InactiveSources(lanes));
    }
}

#[inline(never)]
fn readers_of_inactive(route: Route, wave: &Wave) -> u64 {
    let source = |lane: usize| match route {
        Route::Fixed(pattern) => Some(pattern.source(lane as u32, wave.size.lanes())? as usize),
        Route::Pull(lanes, offset) => {
            Some(wave.lane(wave.rows.get(lanes).0[lane].wrapping_add(offset) >> 2))
        }
        Route::Push(..) => None,
    };
    let reads = |lane| Some((wave.inactive() >> source(lane)? & 1) << lane);
    active(wave.exec()).filter_map(reads).sum()
}

/// A shuffle with a fixed route.
struct Fixed {
    op: Shuffle,
    source: Operand,
    from: [u8; 64],
    has_source: u64,
}

impl Fixed {
    #[inline(always)]
    fn gather(&self, row: &Row) -> Row {
        let mut gathered = Row::ZERO;
        for (to, &from) in gathered.0.iter_mut().zip(&self.from) {
            *to = row.0[usize::from(from) % 64];
        }
        gathered
    }
}

impl VectorStep for Fixed {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        note_inactive(&self.op, wave, context);
        let exec = wave.exec();
        let mut found = self.has_source & exec;
        if exec != wave.all_lanes && !self.op.reads_inactive {
            let mut is_active = Row::ZERO;
            simd.blend(&mut is_active, &Row([1; 64]), exec);
            found &= simd.equal(&self.gather(&is_active), 1);
        }
        let mut moved = self.gather(wave.rows.operand(&self.source));
        simd.blend(&mut moved, &Row::ZERO, exec & !found);
        simd.blend(wave.rows.get_mut(self.op.dst), &moved, exec);
        wave.set_mask(self.op.found, found);
        Ok(())
    }
}

/// A shuffle in which each lane names another.
struct Named(Shuffle, Operand);

impl VectorStep for Named {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let Self(op, source) = self;
        note_inactive(op, wave, context);
        let (exec, mut data, mut moved) = (wave.exec(), Row::ZERO, Row::ZERO);
        let readable = if op.reads_inactive {
            wave.all_lanes
        } else {
            exec
        };
        simd.blend(&mut data, wave.rows.operand(source), readable);
        if let Route::Pull(lanes, offset) | Route::Push(lanes, offset) = op.route {
            let addresses = wave.rows.get(lanes);
            let other = |lane: usize| wave.lane(addresses.0[lane].wrapping_add(offset) >> 2);
            match op.route {
                Route::Pull(..) => (0..64).for_each(|lane| moved.0[lane] = data.0[other(lane)]),
                _ => active(exec).for_each(|lane| moved.0[other(lane)] = data.0[lane]),
            }
            if op.found != Sreg::SINK {
                let has_source = |lane: usize| (readable >> other(lane) & 1) << lane;
                wave.set_mask(op.found, active(exec).map(has_source).sum());
            }
        }
        simd.blend(wave.rows.get_mut(op.dst), &moved, exec);
        Ok(())
    }
}

impl VectorStep for IndexedCopy {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let (source, dst) = self.operands(self.indices.map(|index| wave.scalars.get(index)));
        if let Some(dst) = dst {
            let (value, exec) = (wave.rows.get(source).clone(), wave.exec());
            simd.blend(wave.rows.get_mut(dst), &value, exec);
        }
        Ok(())
    }
}
