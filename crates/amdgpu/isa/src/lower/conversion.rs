//! Conversions of packed floats. Each element becomes a single, and that is rounded and packed.

use super::vector::Stage;
use super::{Lowering, ZERO, single, stored, vector_registers, word};
use crate::Refusal;
use crate::inst::{Conversion, Element, Inst};
use crate::meaning::small::Format;
use crate::meaning::{Function, Op, Type};
use crate::micro::{Output, Source, Value};

const fn bitwise(op: Op) -> Function {
    op.of(Type::U32)
}

impl Lowering<'_> {
    pub(super) fn convert(&mut self, inst: &Inst, conversion: Conversion) -> Result<(), Refusal> {
        let Conversion { from, to, .. } = conversion;
        let (modifiers, dst) = (&inst.modifiers, vector_registers(inst.dst)?);
        let mut output = Output::active(dst);
        let mut sources: [Vec<Value>; 3] = Default::default();
        for (i, (ty, _)) in conversion.sources().into_iter().enumerate() {
            sources[i] = self.dwords(inst, i, ty, to.bits() > from.bits())?;
        }
        if let Some(dpp) = modifiers.dpp {
            (sources[0][0], output.lanes) = self.across_lanes(dpp, sources[0][0], 1);
        }
        let (inputs, mut others) = (conversion.inputs(), sources[conversion.inputs()..].iter());
        let mut next = |is_there: bool| is_there.then(|| others.next().map_or(ZERO, |it| it[0]));
        let (mut random, scale) = (next(conversion.is_stochastic), next(conversion.is_scaled));
        let format = self.format(conversion, scale);

        // A narrower result waits in temporaries, and a wider one has its sources there.
        let (waits, width) = (to.bits() < from.bits(), usize::from(to.bits()));
        let packed = self.temporaries(if waits { inst.dst.dwords } else { 1 });
        let (next_random, first_free) = (self.temporaries(1), self.free_vector);
        for n in 0..usize::from(conversion.count) {
            self.free_vector = first_free;
            let (i, signs) = (n % inputs, modifiers.sources[n % inputs]);
            let bit = n / inputs * usize::from(from.bits()) + usize::from(signs.part.first);
            let value = self.element(&sources[i], bit, from);
            let mut code = self.signed(value, Type::F32, signs);
            if to != Element::F32 || scale.is_some() {
                code = self.derive(bitwise(Op::Encode), &[code, random.unwrap_or(ZERO), format]);
            }
            if let Some(bits) = random.filter(|_| conversion.count > 1) {
                self.apply(bitwise(Op::NextRandom), &[bits], Output::whole(next_random));
                random = Some(stored(next_random, 1));
            }
            let (dword, first) = ((n * width / 32) as u16, (n * width % 32) as u32);
            let place = packed.plus(if waits { dword } else { 0 });
            if to == Element::F32 {
                let mut stages = self.float_stages(Type::F32, modifiers);
                stages.push(Stage::plain(bitwise(Op::Move)));
                let dst = dst.plus(dword);
                self.finish(code, &stages, Output { dst, ..output });
                continue;
            }
            let before = if first == 0 { ZERO } else { stored(place, 1) };
            self.apply(
                bitwise(Op::ShiftOr),
                &[code, word(first), before],
                Output::whole(place),
            );
            if first as usize + width > 32 {
                let rest = [code, word(32 - first)];
                self.apply(bitwise(Op::ShiftRight), &rest, Output::whole(place.plus(1)));
            }
            let is_last = n + 1 == conversion.count.into();
            let finished = match waits {
                true if is_last => 0..inst.dst.dwords,
                false if is_last || first == 16 => dword..dword + 1,
                _ => 0..0,
            };
            for n in finished {
                let (from, dst) = (packed.plus(if waits { n } else { 0 }), dst.plus(n));
                let stage = Stage::placement(modifiers.result, modifiers.rest, dst);
                let stage = stage.unwrap_or(Stage::plain(bitwise(Op::Move)));
                self.finish(stored(from, 1), &[stage], Output { dst, ..output });
            }
        }
        Ok(())
    }

    /// Each dword of a source, in a copy if the result `is_early` and could overwrite it.
    fn dwords(
        &mut self,
        inst: &Inst,
        i: usize,
        ty: Type,
        is_early: bool,
    ) -> Result<Vec<Value>, Refusal> {
        let tuple = inst.src[i];
        let Some(first) = tuple.vreg().filter(|_| tuple.is_some()) else {
            let value = self.value(tuple, ty)?;
            let dwords = (0..tuple.dwords).map(|n| match value[0] {
                Source::Scalar(_) if tuple.dwords == 2 => single(value[usize::from(n)]),
                same => single(same),
            });
            return Ok(dwords.collect());
        };
        let overlaps = (tuple.registers()).any(|it| inst.dst.registers().any(|dst| dst == it));
        let dwords = (0..tuple.dwords).map(|n| stored(first.plus(n), 1));
        Ok(match is_early && overlaps && inst.dst.dwords > 1 {
            true => dwords
                .map(|it| self.derive(bitwise(Op::Move), &[it]))
                .collect(),
            false => dwords.collect(),
        })
    }

    /// The result's format as [`Op::Encode`] takes it.
    fn format(&mut self, conversion: Conversion, scale: Option<Value>) -> Value {
        let Conversion { from, to, .. } = conversion;
        let has_limit = to.bits() < 32 && to != Element::Bf16;
        let flags = [
            (Format::SATURATES, has_limit && self.mode.saturates_halves()),
            (Format::STOCHASTIC, conversion.is_stochastic),
            (Format::MULTIPLIES, to.bits() > from.bits()),
        ];
        let flags = flags.map(|(flag, is_set)| flag * u32::from(is_set));
        let format = to.format().0 | flags.iter().sum::<u32>();
        match scale {
            Some(scale) => self.derive(
                bitwise(Op::AndOr),
                &[scale, word(Format::SCALE), word(format)],
            ),
            None => word(format | 1f32.to_bits()),
        }
    }

    /// The element that starts at `bit` of a source, as a single.
    fn element(&mut self, dwords: &[Value], bit: usize, element: Element) -> Value {
        let (mut value, mut first) = (dwords[bit / 32], word(bit as u32 % 32));
        if element == Element::F32 {
            return value;
        }
        if bit % 32 + usize::from(element.bits()) > 32 {
            let sources = [dwords[bit / 32 + 1], value, first];
            (value, first) = (self.derive(bitwise(Op::AlignBit), &sources), ZERO);
        }
        self.derive(
            bitwise(Op::Decode),
            &[value, first, word(element.format().0)],
        )
    }
}
