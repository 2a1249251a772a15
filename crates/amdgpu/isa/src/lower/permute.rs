//! Moves whose lanes, or whose registers, are chosen while the wave runs.

use super::vector::Stage;
use super::{Lowering, single, stored, vector_registers, word};
use crate::inst::{Dpp, Inst, LanePattern, Part};
use crate::meaning::{Op, Type};
use crate::micro::ScalarSource::{Constant, Register};
use crate::micro::{IndexedCopy, Lanes, MicroOp, Output, Route, Shuffle, Source, Value};
use crate::register::{Sreg, Vreg};
use crate::{Refusal, WaveSize};

const LANE: Value = single(Source::LaneNumber);

impl Lowering<'_> {
    pub(super) fn other_half(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let shuffle = Shuffle {
            route: Route::Fixed(LanePattern::Xor(32)),
            source: Source::Vector(vector_registers(inst.src[0])?),
            dst: vector_registers(inst.dst)?,
            found: Sreg::SINK,
            reads_inactive: true,
            needs_active: false,
        };
        if self.wave_size == WaveSize::Wave64 {
            self.push(MicroOp::Shuffle(shuffle));
        }
        Ok(())
    }

    /// The instruction's `dpp` says what becomes of a lane whose source is inactive.
    pub(super) fn within_row(&mut self, inst: &Inst, across: bool) -> Result<(), Refusal> {
        let u32 = |op: Op| op.of(Type::U32);
        let mut choice = self.value(inst.src[1], Type::U32)?;
        if inst.src[2].is_some() {
            let choices = [choice[0], self.value(inst.src[2], Type::U32)?[0]];
            let place = self.derive(u32(Op::ShiftLeft), &[LANE, word(2)]);
            choice = single(self.derive(Op::ShiftRight.of(Type::U64), &[choices, place])[0]);
        }
        let row = match across {
            true => self.derive(u32(Op::Xor), &[LANE, word(16)]),
            false => LANE,
        };
        let lane = self.derive(u32(Op::Blend), &[word(15), choice, row]);
        let bytes = self.applied(u32(Op::ShiftLeft), &[lane, word(2)]);

        let has = |test: fn(Dpp) -> bool| inst.modifiers.dpp.is_some_and(test);
        let dst = vector_registers(inst.dst)?;
        let mut shuffle = Shuffle {
            route: Route::Pull(bytes, 0),
            source: Source::Vector(vector_registers(inst.src[0])?),
            dst,
            found: Sreg::SINK,
            reads_inactive: has(|dpp| dpp.reads_inactive),
            needs_active: false,
        };
        if has(|dpp| dpp.zero_fills || dpp.reads_inactive) {
            self.push(MicroOp::Shuffle(shuffle));
            return Ok(());
        }
        (shuffle.dst, shuffle.found) = (self.temporaries(1), self.scalar_temporary());
        self.push(MicroOp::Shuffle(shuffle));
        let choices = [stored(dst, 1), stored(shuffle.dst, 1)];
        self.push(MicroOp::Lanes(Lanes {
            mask_in: shuffle.found,
            ..Lanes::new(u32(Op::Select), &choices, Output::active(dst))
        }));
        Ok(())
    }

    /// The byte addresses of lanes in `named`, with `offset` added, each held to its own 32 lanes.
    pub(super) fn within_halves(&mut self, named: Vreg, offset: u32) -> Vreg {
        let named = self.derive(Op::Add.of(Type::U32), &[stored(named, 1), word(offset)]);
        let own = self.derive(Op::ShiftLeft.of(Type::U32), &[LANE, word(2)]);
        self.applied(Op::Blend.of(Type::U32), &[word(127), named, own])
    }

    pub(super) fn relative(
        &mut self,
        inst: &Inst,
        parts: [Option<Part>; 2],
    ) -> Result<(), Refusal> {
        let source = match parts[0] {
            Some(_) => vector_registers(inst.src[0])?,
            None => {
                let value = self.value(inst.src[0], Type::U32)?;
                self.applied(Op::Move.of(Type::U32), &[value])
            }
        };
        let indices = parts.map(|part| match part {
            None => Sreg::ZERO,
            Some(Part::WHOLE) => Sreg::M0,
            Some(Part { first, width }) => {
                let sources = [
                    Register(Sreg::M0),
                    Constant(first.into()),
                    Constant(width.into()),
                ];
                self.computed(Op::Extract.of(Type::U32), &sources)
            }
        });
        let dst = vector_registers(inst.dst)?;
        self.push(MicroOp::IndexedCopy(IndexedCopy {
            source,
            dst,
            indices,
        }));
        Ok(())
    }

    pub(super) fn swap_shorts(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let (modifiers, registers) = (
            &inst.modifiers,
            [inst.dst, inst.src[0]].map(vector_registers),
        );
        let places = [
            (registers[0]?, modifiers.result),
            (registers[1]?, modifiers.sources[0].part),
        ];
        let [first, second] = places.map(|(register, part)| {
            self.stage(stored(register, 1), Stage::extraction(part, false))
        });
        for ((register, part), value) in places.into_iter().zip([second, first]) {
            let place = Stage::placement(part, modifiers.rest, register);
            self.finish(value, place.as_slice(), Output::active(register));
        }
        Ok(())
    }
}
