//! The rules of micro-ops that cross lanes or registers.

use super::Decision;
use super::frame::Frame;
use super::value::Value;
use crate::memory::active;
use crate::micro::{IndexedCopy, MoveRelative, Route, ScalarSource, Shuffle, Source};
use crate::register::{Sreg, Vreg};

impl Frame<'_> {
    /// The bits of a number that name a lane.
    fn lane_number(&self, number: Value) -> Value {
        number.low(self.wave.size.lanes().trailing_zeros())
    }

    /// What the lane with this number holds.
    fn picked(&self, source: Source, lane: Value) -> Value {
        match lane.is_defined() {
            true => self.source(source, lane.bits as usize),
            false => lane.spread(),
        }
    }

    pub fn shuffle(&mut self, op: &Shuffle) {
        let (exec, mut results) = (self.wave.exec(), [Value::default(); 64]);
        let named = |lanes: Vreg, offset: u32, lane: usize| {
            let byte = self.dword(lanes, lane) + Value::known(offset.into());
            self.lane_number(byte.field(2, 6))
        };
        let readable = if op.reads_inactive { u64::MAX } else { exec };
        let held = |lane: Value| match lane.is_defined() && readable >> lane.bits & 1 == 0 {
            true => Value::default(),
            false => self.picked(op.source, lane),
        };
        let (mut stray, mut found) = (Value::default(), Value::default());
        for lane in active(exec) {
            match op.route {
                Route::Fixed(pattern) => {
                    let from = pattern.source(lane as u32, self.wave.size.lanes());
                    results[lane] =
                        from.map_or_else(Value::default, |from| held(Value::known(from.into())));
                }
                Route::Pull(lanes, offset) => {
                    let from = named(lanes, offset, lane);
                    results[lane] = held(from);
                    if !from.is_defined() {
                        found = found | from.spread().low(1).up(lane as u32);
                    }
                }
                Route::Push(lanes, offset) => {
                    let to = named(lanes, offset, lane);
                    results[to.bits as usize] = self.source(op.source, lane);
                    stray = stray.mix(to);
                }
            }
        }
        // A value that is sent to an undefined lane can arrive in any.
        for lane in active(exec) {
            self.write(
                op.dst,
                1,
                lane,
                if stray.is_defined() {
                    results[lane]
                } else {
                    stray
                },
            );
        }
        self.write(op.found, self.wave.size.mask_dwords(), 0, found);
    }

    /// Makes `lanes` of a shuffle's result undefined, since their sources are inactive.
    pub fn read_inactive(&mut self, dst: Vreg, lanes: u64) {
        for lane in active(lanes) {
            let taint = self.memory.inactive(self.pc, lane as u32);
            self.registers.set(dst.into(), lane, taint);
        }
    }

    pub fn read_lane(&mut self, dst: Sreg, source: Source, lane: Option<ScalarSource>) {
        let first = Value::known(self.wave.first_lane() as u64);
        let lane = lane.map_or(first, |lane| self.lane_number(self.scalar(lane, 1)));
        self.write(dst, 1, 0, self.picked(source, lane));
    }

    pub fn write_lane(&mut self, dst: Vreg, source: ScalarSource, lane: ScalarSource) {
        let lane = self.lane_number(self.scalar(lane, 1));
        self.write(dst, 1, lane.bits as usize, self.scalar(source, 1));
        self.decide(Decision::Address, 1 << lane.bits, lane);
    }

    pub fn move_relative(&mut self, op: &MoveRelative) {
        let index = self.dword(Sreg::M0, 0);
        self.decide(Decision::Address, self.wave.exec(), index);
        let (source, dst) = op.operands(index.bits as u32);
        self.write(dst, op.dwords, 0, self.scalar(source, op.dwords));
    }

    pub fn indexed_copy(&mut self, op: &IndexedCopy) {
        let (exec, indices) = (self.wave.exec(), op.indices.map(|it| self.dword(it, 0)));
        (indices.iter()).for_each(|&index| self.decide(Decision::Address, exec, index));
        if let (source, Some(dst)) = op.operands(indices.map(|index| index.bits as u32)) {
            active(exec).for_each(|lane| self.write(dst, 1, lane, self.dword(source, lane)));
        }
    }
}
