//! Vector ALU instructions: a function, wrapped in what the modifiers and the float mode add.
//!
//! A source is fetched, moved across lanes, cut to a byte or a short, negated and flushed. The
//! result is scaled, clamped, flushed and placed. Each stage is one more micro-op, so an
//! instruction with no modifier pays for none.

use super::{Lowering, ZERO, constant, scalar_destination, single, stored, vector_registers, word};
use crate::inst::{Alu, Dpp, Inst, Modifiers, Part, Rest, SourceModifiers, Traits, Tuple};
use crate::meaning::{Function, Op, Type, directed};
use crate::micro::{Lanes, MicroOp, Output, Route, ScalarSource, Shuffle, Source, Value};
use crate::register::{Sreg, Vreg};
use crate::{Refusal, Rounding};

/// A function that takes the result so far as its first source, and these as the others.
#[derive(Clone, Copy)]
pub(super) struct Stage(pub Function, pub [Value; 2]);

impl Stage {
    pub fn plain(function: Function) -> Self {
        Self(function, [ZERO; 2])
    }

    /// Takes some bits of a dword.
    pub fn extraction(part: Part, signed: bool) -> Self {
        let ty = if signed { Type::I32 } else { Type::U32 };
        let [first, width] = [part.first, part.width].map(|it| word(it.into()));
        match part.first + part.width {
            32 => Self(Op::ShiftRight.of(ty), [first, ZERO]),
            _ if part.first == 0 && !signed => Self(Op::And.of(ty), [word(part.mask()), ZERO]),
            _ => Self(Op::Extract.of(ty), [first, width]),
        }
    }

    /// Puts the result in some bits of `dst`, unless it takes all of them.
    pub fn placement(part: Part, rest: Rest, dst: Vreg) -> Option<Self> {
        let deposit = |into: Value| Self(Op::Deposit.of(Type::U32), [constant(field(part)), into]);
        (part != Part::WHOLE).then(|| match rest {
            Rest::Zero => deposit(ZERO),
            Rest::Kept => deposit(stored(dst, 1)),
            Rest::Sign => Self(
                Op::ExtendShift.of(Type::I32),
                [part.width, part.first].map(|it| word(it.into())),
            ),
        })
    }
}

/// A part as [`Op::Deposit`] takes it.
pub(super) fn field(part: Part) -> u64 {
    u64::from(part.first) << 32 | u64::from(part.mask())
}

/// Makes denormals zero, and leaves every other bit pattern as it is.
pub(super) fn flush(ty: Type) -> Function {
    match ty {
        Type::F16 => Op::FlushHalf.of(Type::U16),
        Type::F32 => Op::FlushSingle.of(Type::U32),
        _ => Op::FlushDouble.of(Type::U64),
    }
}

impl Lowering<'_> {
    pub(super) fn vector_alu(&mut self, inst: &Inst, alu: Alu) -> Result<(), Refusal> {
        if alu.has(Traits::PACKED) {
            return self.both_halves(inst, alu);
        }
        if alu.has(Traits::MIXED) {
            return self.mixed(inst, alu);
        }
        let (modifiers, types) = (&inst.modifiers, alu.sources());
        let mut output = Output {
            mask: scalar_destination(inst.mask_out)?,
            negates: alu.has(Traits::NEGATED),
            ..Output::active(Vreg::TEMPORARIES)
        };
        if inst.dst.is_some() {
            output.dst = vector_registers(inst.dst)?;
        }
        let mut sources = [ZERO, ZERO, single(Source::LaneNumber)];
        for i in (0..3).filter(|&i| inst.src[i].is_some()) {
            let value = self.source(inst, i, types[i], &mut output.lanes)?;
            sources[i] = match modifiers.high {
                Some(high) if i < 2 => self.rearranged(value, [modifiers.sources[i], high[i]]),
                _ => self.modified(value, types[i], modifiers.sources[i]),
            };
        }
        if alu.has(Traits::TRUTH_TABLE) {
            let ([_, b, c], table) = (sources, inst.immediate as u32);
            [sources[1], sources[2]] = [table >> 4, table]
                .map(|half| self.derive(Op::Truth.of(Type::U32), &[b, c, word(half)]));
        }
        let op = Lanes {
            mask_in: self.mask(inst.mask_in)?,
            ..Lanes::new(alu.function, &sources, output)
        };
        let place = Stage::placement(modifiers.result, modifiers.rest, output.dst);
        self.in_mode(op, alu, modifiers, place.as_slice())?;
        if alu.has(Traits::WRITES_EXEC) && output.mask != Sreg::EXEC {
            let copy = Op::Move.of(self.mask_type());
            self.compute(copy, &[ScalarSource::Register(output.mask)], Sreg::EXEC);
        }
        Ok(())
    }

    /// The registers of a lane mask that an instruction reads.
    fn mask(&mut self, tuple: Tuple) -> Result<Sreg, Refusal> {
        Ok(match self.scalar(tuple, self.mask_type())? {
            ScalarSource::Register(first) => first,
            constant => self.computed(Op::Move.of(self.mask_type()), &[constant]),
        })
    }

    /// The `i`th source. If it moves across lanes, `lanes` becomes the mask of those to be written.
    pub(super) fn source(
        &mut self,
        inst: &Inst,
        i: usize,
        ty: Type,
        lanes: &mut Sreg,
    ) -> Result<Value, Refusal> {
        let mut value = self.value(inst.src[i], ty)?;
        if let (0, Some(dpp)) = (i, inst.modifiers.dpp) {
            (value, *lanes) = self.across_lanes(dpp, value, ty.dwords());
        }
        Ok(value)
    }

    /// `value` after its move across lanes, and the mask of the lanes that are to be written.
    pub(super) fn across_lanes(&mut self, dpp: Dpp, value: Value, dwords: u16) -> (Value, Sreg) {
        let (moved, found) = (self.temporaries(dwords), self.scalar_temporary());
        for (n, source) in (0..dwords).zip(value) {
            let (route, dst) = (Route::Fixed(dpp.pattern), moved.plus(n));
            self.push(MicroOp::Shuffle(Shuffle {
                needs_active: false,
                route,
                source,
                dst,
                found,
                reads_inactive: dpp.reads_inactive,
            }));
        }
        let mut lanes = if dpp.zero_fills { Sreg::EXEC } else { found };
        if dpp.enabled != u64::MAX {
            let masks = [
                ScalarSource::Register(lanes),
                ScalarSource::Constant(dpp.enabled),
            ];
            lanes = self.computed(Op::And.of(self.mask_type()), &masks);
        }
        (stored(moved, dwords), lanes)
    }

    /// A source of type `ty` after its selector and its sign modifiers.
    pub(super) fn modified(&mut self, value: Value, ty: Type, modifiers: SourceModifiers) -> Value {
        let value = match modifiers.part {
            Part::WHOLE => value,
            Part {
                first: 0,
                width: 16,
            } if ty.is_16_bit() => value,
            Part { first, width: 32 } => single(value[usize::from(first / 32)]),
            part => self.stage(value, Stage::extraction(part, modifiers.extends_sign)),
        };
        self.signed(value, ty, modifiers)
    }

    pub(super) fn signed(
        &mut self,
        mut value: Value,
        ty: Type,
        modifiers: SourceModifiers,
    ) -> Value {
        if modifiers.abs || modifiers.neg {
            let sign = if ty.is_16_bit() || matches!(ty, Type::HalfPair | Type::BfloatPair) {
                1 << 15
            } else {
                1 << 31
            };
            let top = &mut value[usize::from(ty.dwords() - 1)];
            let flip = word(sign * u32::from(modifiers.neg));
            [*top, _] = if modifiers.abs {
                self.derive(Op::AbsXor.of(Type::U32), &[single(*top), word(sign), flip])
            } else {
                self.derive(Op::Xor.of(Type::U32), &[single(*top), flip])
            };
        }
        value
    }

    /// Runs `op` in the float mode, then the output modifiers, then the `last` stages.
    pub(super) fn in_mode(
        &mut self,
        mut op: Lanes,
        alu: Alu,
        modifiers: &Modifiers,
        last: &[Stage],
    ) -> Result<(), Refusal> {
        let (mode, signature, output) = (self.mode, op.function.signature(), op.output);
        let result = signature.result;
        if alu.has(Traits::REVERSED) {
            op.sources.swap(0, 1);
        }
        for (value, ty) in op.sources.iter_mut().zip(signature.sources) {
            if mode.flushes_input(ty) && !op.function.op().reads_denormals() {
                *value = self.derive(flush(ty), &[*value]);
            }
        }
        if !mode.ieee() {
            op.function = op.function.without_signals();
        }
        if modifiers.clamp
            && result != Type::None
            && !result.is_float()
            && !signature.sources[0].is_float()
        {
            let saturating = op.function.saturating();
            op.function =
                saturating.ok_or(Refusal::Unsupported("it has no simulated form with clamp"))?;
        }
        if mode.rounding(result) != Rounding::Nearest && op.function.rounds() {
            if !directed::has(op.function) {
                return Err(Refusal::Unsupported(
                    "it is simulated only when rounding to nearest",
                ));
            }
            op.rounding = mode.rounding(result);
        }

        let mut stages = self.float_stages(result, modifiers);
        if mode.saturates_halves() && (result == Type::F16 || op.function.op() == Op::PackRounded) {
            stages.push(self.half_limit(&op));
        }
        stages.extend(last);
        if !stages.is_empty() {
            op.output.dst = self.temporaries(result.dwords());
        }
        self.push(MicroOp::Lanes(op));
        self.finish(stored(op.output.dst, result.dwords()), &stages, output);
        Ok(())
    }

    pub(super) fn stage(&mut self, value: Value, Stage(function, [b, c]): Stage) -> Value {
        self.derive(function, &[value, b, c])
    }

    /// Passes `result` through `stages`, the last of which writes `output`.
    pub(super) fn finish(&mut self, result: Value, stages: &[Stage], output: Output) {
        if let Some((&Stage(function, [b, c]), before)) = stages.split_last() {
            let result = (before.iter()).fold(result, |result, &stage| self.stage(result, stage));
            self.apply(function, &[result, b, c], output);
        }
    }

    pub(super) fn float_stages(&self, ty: Type, modifiers: &Modifiers) -> Vec<Stage> {
        let (mode, mut stages) = (self.mode, Vec::new());
        // The hardware ignores a scale in IEEE mode and where results may be denormal.
        let scale = (modifiers.scale).filter(|_| mode.flushes_output(ty) && !mode.ieee());
        if let Some(factor) = scale {
            stages.push(Stage(Op::Mul.of(ty), [constant(factor.bits(ty)), ZERO]));
        }
        if modifiers.clamp && ty.is_float() {
            let clamp = if mode.clamps_nan() {
                Op::ClampNanToZero
            } else {
                Op::Clamp
            };
            stages.push(Stage::plain(clamp.of(ty)));
        }
        if mode.flushes_output(ty) {
            stages.push(Stage::plain(flush(ty)));
        }
        // A scaled result is never -0.
        if scale.is_some() {
            stages.push(Stage::plain(Op::Add.of(ty)));
        }
        stages
    }
}
