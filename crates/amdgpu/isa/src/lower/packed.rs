//! Packed arithmetic, mixed precision and the sources of dot products.

use super::vector::{Stage, flush};
use super::{Lowering, ZERO, stored, vector_registers, word};
use crate::inst::{Alu, Inst, Part, SourceModifiers};
use crate::meaning::{Op, Type};
use crate::micro::{Lanes, Output, Source, Value};
use crate::register::Vreg;
use crate::{Refusal, Rounding};

impl Lowering<'_> {
    /// A pair of shorts or halves, each picked and negated as its modifiers say.
    pub(super) fn rearranged(&mut self, value: Value, halves: [SourceModifiers; 2]) -> Value {
        let in_place = |n: u8| SourceModifiers {
            part: Part::nth(n, 16),
            ..SourceModifiers::default()
        };
        if halves == [0, 1].map(in_place) {
            return value;
        }
        let halves = halves.map(|half| self.modified(value, Type::HalfBits, half));
        self.derive(Op::PackLows.of(Type::U32), &halves)
    }

    /// Runs the function once for each half: of a dword, or for singles of a register pair.
    pub(super) fn both_halves(&mut self, inst: &Inst, alu: Alu) -> Result<(), Refusal> {
        let (modifiers, types) = (&inst.modifiers, alu.sources());
        let (dst, is_pair) = (vector_registers(inst.dst)?, inst.dst.dwords == 2);
        let (mut low, mut high, mut to_low) = ([ZERO; 3], [ZERO; 3], Output::active(dst));
        for i in (0..3).filter(|&i| inst.src[i].is_some()) {
            let value = self.source(inst, i, types[i], &mut to_low.lanes)?;
            low[i] = self.modified(value, types[i], modifiers.sources[i]);
            high[i] = self.modified(value, types[i], modifiers.high.unwrap_or_default()[i]);
        }
        let half = |this: &mut Self, sources: [Value; 3], output: Output, last: &[Stage]| {
            this.in_mode(
                Lanes::new(alu.function, &sources, output),
                alu,
                modifiers,
                last,
            )
        };
        let reads = |sources: [Value; 3], register: Vreg| {
            sources.iter().any(|it| it[0] == Source::Vector(register))
        };
        let to_high = Output::active(dst.plus(1));
        if is_pair && !reads(high, dst) {
            half(self, low, to_low, &[])?;
            return half(self, high, to_high, &[]);
        }
        if is_pair && !reads(low, dst.plus(1)) {
            half(self, high, to_high, &[])?;
            return half(self, low, to_low, &[]);
        }
        let (kept, first_free) = (self.temporaries(1), self.free_vector);
        half(self, low, Output::whole(kept), &[])?;
        self.free_vector = first_free;
        if is_pair {
            half(self, high, to_high, &[])?;
            self.copy(Source::Vector(kept), dst);
            return Ok(());
        }
        let join = Stage(Op::ShiftOr.of(Type::U32), [word(16), stored(kept, 1)]);
        half(self, high, to_low, &[join])
    }

    /// A function of singles, some of whose sources are halves, and whose result may become one.
    pub(super) fn mixed(&mut self, inst: &Inst, alu: Alu) -> Result<(), Refusal> {
        let (mode, modifiers, dst) = (self.mode, &inst.modifiers, vector_registers(inst.dst)?);
        let (mut sources, mut output) = ([ZERO; 3], Output::active(dst));
        for (i, (value, modifiers)) in sources.iter_mut().zip(modifiers.sources).enumerate() {
            let (part, is_half) = (modifiers.part, modifiers.part != Part::WHOLE);
            let ty = if is_half { Type::F16 } else { Type::F32 };
            *value = self.source(inst, i, ty, &mut output.lanes)?;
            if is_half {
                *value = self.modified(
                    *value,
                    Type::F16,
                    SourceModifiers {
                        part,
                        ..Default::default()
                    },
                );
                if mode.flushes_input(Type::F16) {
                    *value = self.derive(flush(Type::F16), &[*value]);
                }
                *value = self.derive(Op::ToSingle.of(Type::F16), &[*value]);
            }
            *value = self.signed(*value, Type::F32, modifiers);
        }
        let (op, mut last) = (Lanes::new(alu.function, &sources, output), Vec::new());
        if let Some(place) = Stage::placement(modifiers.result, modifiers.rest, dst) {
            if mode.rounding(Type::F16) != Rounding::Nearest {
                return Err(Refusal::Unsupported(
                    "it is simulated only when halves round to nearest",
                ));
            }
            last.push(Stage::plain(Op::ToHalf.of(Type::F32)));
            last.extend((mode.flushes_output(Type::F16)).then(|| Stage::plain(flush(Type::F16))));
            last.extend(mode.saturates_halves().then(|| self.half_limit(&op)));
            last.push(place);
        }
        self.in_mode(op, alu, modifiers, &last)
    }
}
