//! The rules of vector instructions that are a lane function, with their modifiers.

use super::flows::{self, Flow};
use super::moves;
use super::rule::{Input, Rule, Step};
use super::value::{Value, ones};
use crate::decode::{Dpp, Form, VectorFields};
use crate::memory::active;
use crate::operand::{EXEC, Operand, Type, VGPR};
use crate::table::{Entry, Meaning};
use crate::vector::cross_lane::dpp_source;
use crate::vector::modifiers::part;
use crate::vector::{Def, Traits};

pub(super) fn rule(entry: &Entry, fields: &VectorFields, literal: u32) -> Rule {
    match entry.meaning() {
        Some(Meaning::Vector(def)) => Alu::new(entry.name, def, fields, literal).into_rule(),
        Some(Meaning::Move(kind)) => moves::rule(*kind, fields, literal),
        Some(Meaning::Matrix(matrix)) => moves::matrix(*matrix, fields),
        _ => Rule::default(),
    }
}

/// The bits of an operand that a lane function sees.
#[derive(Clone, Copy)]
struct Source {
    input: Input,
    first: u32,
    width: u32,
    extends_sign: bool,
    /// The width of its type.
    kept: u32,
    abs: bool,
    neg: bool,
}

impl Source {
    fn new(input: Input, ty: Type) -> Self {
        Self {
            input,
            first: 0,
            width: 64,
            extends_sign: false,
            kept: width(ty),
            abs: false,
            neg: false,
        }
    }

    #[inline]
    fn read(&self, step: &Step<'_>, lane: usize) -> Value {
        let mut value = step.read(self.input, lane).field(self.first, self.width);
        if self.extends_sign {
            value = value.signed(self.width);
        }
        if self.abs {
            value = value.low(self.kept - 1).derived();
        }
        if self.neg {
            value = value ^ Value::known(1 << (self.kept - 1));
        }
        value.low(self.kept)
    }
}

fn width(ty: Type) -> u32 {
    match ty.is_16_bit() {
        true => 16,
        false => 32 * u32::from(ty.dwords().max(1)),
    }
}

/// One run of the lane function. A packed instruction has two.
#[derive(Clone)]
struct Part {
    sources: Vec<Source>,
    dst: Operand,
    /// The field of the destination that gets the result.
    first: u32,
    width: u32,
    rest: Rest,
}

/// What becomes of the bits around a result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    Zero,
    Sign,
    Kept,
}

struct Alu {
    /// None if it mixes all its sources.
    flow: Option<Flow>,
    /// The width of the operation, and the dwords that a part writes.
    width: u32,
    dwords: u16,
    parts: Vec<Part>,
    takes_lane: bool,
    mask_in: Input,
    /// The registers of a mask result, and the bits of the lane's result that decide its bit.
    mask_out: Option<(Operand, u64)>,
    writes_exec: bool,
    dpp: Option<Dpp>,
}

impl Alu {
    fn new(name: &str, def: &Def, fields: &VectorFields, literal: u32) -> Self {
        let name = name.trim_start_matches("v_").trim_start_matches("pk_");
        let takes_lane = def.traits.contains(Traits::LANE_NUMBER);
        let arity = def.arity() - usize::from(takes_lane);
        let input = |i: usize| Input::new(fields.src[i], def.src[i], def.stored(i).1, literal);
        let inputs: Vec<Input> = (0..arity).map(input).collect();
        let is_plain = matches!(fields.form, Form::Short | Form::Long);
        let flow = match name {
            _ if fields.clamp => None,
            "or_b32" if is_plain && fields.src[0].min(fields.src[1]) >= VGPR => {
                Some(flows::ACCUMULATING_OR)
            }
            _ => flows::vector(name),
        };
        let (deciding, ty) = match def.dst {
            Type::None => (1, def.src[0]),
            ty if name.contains("_co_") && flow.is_some() => (1 << 32, ty),
            ty => (u64::MAX, ty),
        };
        Self {
            flow,
            width: width(ty),
            dwords: def.dst.dwords(),
            parts: match def.traits.contains(Traits::PACKED) {
                true => halves(def, fields, &inputs),
                false => vec![whole(def, fields, &inputs)],
            },
            takes_lane,
            mask_in: Input::new(fields.mask_in, Type::U64, 2 * u16::from(def.mask_in), 0),
            mask_out: def.mask_out.then_some((fields.mask_out, deciding)),
            writes_exec: def.traits.contains(Traits::WRITES_EXEC),
            dpp: match fields.form {
                Form::Dpp(dpp) => Some(dpp),
                _ => None,
            },
        }
    }

    fn into_rule(self) -> Rule {
        let results = |part: &Part| part.dst..part.dst + self.dwords;
        let written: Vec<Operand> = self.parts.iter().flat_map(results).collect();
        let sources = self.parts.iter().flat_map(|part| &part.sources);
        let mut read: Vec<Operand> = sources.flat_map(|s| s.input.operands()).collect();
        if self.dpp.is_some() || self.parts.iter().any(|part| part.rest == Rest::Kept) {
            read.extend(&written);
        }
        let masks = self.mask_out.iter().flat_map(|&(mask, _)| [mask, mask + 1]);
        let writes: Vec<Operand> = written.iter().copied().chain(masks).collect();
        let reads = read.clone().into_iter().chain(self.mask_in.operands());
        Rule::new(reads, writes, move |step| self.run(step, &read, &written))
    }

    fn run(&self, step: &mut Step<'_>, read: &[Operand], written: &[Operand]) {
        let (exec, mask_in) = (step.wave.exec(), step.read(self.mask_in, 0));
        let tainted = exec & (step.registers.lanes(read) | mask_in.undefined);
        let (mut mask, mut moved) = (Value::default(), Vec::new());
        for lane in active(if self.dpp.is_some() { exec } else { tainted }) {
            let Some(from) = self.source_lane(lane, exec) else {
                continue;
            };
            let mut results = [Value::default(); 2];
            for (part, result) in self.parts.iter().zip(&mut results) {
                *result = self.evaluate(step, part, (lane, from), mask_in.field(lane as u32, 1));
            }
            if let Some((_, deciding)) = self.mask_out {
                let flag = results[0].map(|bits| bits & deciding).spread();
                mask = mask | flag.low(1).up(lane as u32);
            }
            match self.dpp {
                Some(_) => moved.push((lane, results)),
                None => self.commit(step, lane, results),
            }
        }
        if self.dpp.is_none() {
            step.registers.define(written, exec & !tainted);
        }
        for (lane, results) in moved {
            self.commit(step, lane, results);
        }
        if let Some((first, _)) = self.mask_out {
            step.write(first, 2, 0, mask);
            if self.writes_exec {
                step.write(EXEC, 2, 0, mask);
            }
            step.check_exec();
        }
    }

    /// The lane that the first source comes from, or none for zero, unless `lane` is not written.
    fn source_lane(&self, lane: usize, exec: u64) -> Option<Option<usize>> {
        let Some(dpp) = self.dpp else {
            return Some(Some(lane));
        };
        let from = dpp_source(dpp.control.into(), lane as u32, 64).ok()?;
        let from = from.filter(|from| exec >> from & 1 == 1);
        let enabled = dpp.enables(lane as u32);
        (enabled && (from.is_some() || dpp.bound_control)).then_some(from.map(|from| from as usize))
    }

    #[inline]
    fn evaluate(
        &self,
        step: &Step<'_>,
        part: &Part,
        (lane, from): (usize, Option<usize>),
        flag: Value,
    ) -> Value {
        let read = |(i, source): (usize, &Source)| {
            let lane = if i == 0 { from } else { Some(lane) };
            lane.map_or_else(Value::default, |lane| source.read(step, lane))
        };
        let mut values = part.sources.iter().enumerate().map(read);
        let Some(flow) = self.flow else {
            return values.find(|v| !v.is_defined()).unwrap_or(flag).spread();
        };
        let mut sources = [(); 3].map(|()| values.next().unwrap_or_default());
        if self.takes_lane {
            sources[2] = Value::known(lane as u64);
        }
        flow(sources, flag, self.width)
    }

    #[inline]
    fn commit(&self, step: &mut Step<'_>, lane: usize, results: [Value; 2]) {
        for (part, result) in self.parts.iter().zip(results) {
            let result = result.low(self.width).low(part.width);
            let placed = match part.rest {
                Rest::Zero => result.up(part.first),
                Rest::Sign => result.signed(part.width).up(part.first),
                Rest::Kept => {
                    let old = step.read(Input::registers(part.dst, 1), lane);
                    old.map(|bits| bits & !(ones(part.width) << part.first)) | result.up(part.first)
                }
            };
            step.write(part.dst, self.dwords, lane, placed);
        }
    }
}

/// The one part of an instruction that is not packed.
fn whole(def: &Def, fields: &VectorFields, inputs: &[Input]) -> Part {
    let has = |traits: Traits| def.traits.contains(traits);
    let source = |(i, &input): (usize, &Input)| {
        let (mut source, bit) = (Source::new(input, def.src[i]), |bits: u8| {
            bits >> i & 1 == 1
        });
        let half = (16 * u32::from(bit(fields.op_sel)), 16);
        match fields.form {
            _ if i == 2 && has(Traits::ACCUMULATES) => return source,
            Form::Packed { op_sel_hi } => {
                let is_half = has(Traits::MIXED) && bit(op_sel_hi);
                let repeats = has(Traits::PAIRS) && i < 2 && bit(op_sel_hi) == bit(fields.op_sel);
                if is_half || repeats {
                    (source.first, source.width) = half;
                }
                return source;
            }
            Form::Sdwa(sdwa) if i < 2 => {
                (source.first, source.width) = part(sdwa.src_select[i]);
                source.extends_sign = bit(sdwa.sign_extend);
            }
            _ if def.src[i].is_16_bit() && has(Traits::SELECTS_HALVES) => {
                (source.first, source.width) = half;
            }
            _ => {}
        }
        (source.abs, source.neg) = (bit(fields.abs), bit(fields.neg));
        source
    };
    let ((first, width), rest) = match fields.form {
        Form::Sdwa(sdwa) if sdwa.dst_select != 6 => (
            part(sdwa.dst_select),
            [Rest::Zero, Rest::Sign, Rest::Kept][usize::from(sdwa.dst_unused)],
        ),
        _ if has(Traits::TO_LOW) => ((0, 16), Rest::Kept),
        _ if has(Traits::TO_HIGH) => ((16, 16), Rest::Kept),
        _ if def.dst.is_16_bit() && has(Traits::SELECTS_HALVES) => {
            ((16 * u32::from(fields.op_sel >> 3), 16), Rest::Kept)
        }
        _ => ((0, 64), Rest::Zero),
    };
    Part {
        sources: inputs.iter().enumerate().map(source).collect(),
        dst: fields.dst,
        first,
        width,
        rest,
    }
}

/// The parts for the halves of a dword, or for singles of a register pair.
fn halves(def: &Def, fields: &VectorFields, inputs: &[Input]) -> Vec<Part> {
    let high = match fields.form {
        Form::Packed { op_sel_hi } => op_sel_hi,
        _ => 7,
    };
    let singles = def.is_packed_single();
    let half = |(n, selectors): (u16, u8)| {
        let source = |(i, &input): (usize, &Input)| {
            let selected = selectors >> i & 1;
            match singles {
                true => Source::new(input.part(selected.into()), def.src[i]),
                false => Source {
                    first: 16 * u32::from(selected),
                    ..Source::new(input, def.src[i])
                },
            }
        };
        let (dst, first, rest) = match (singles, n) {
            (false, 1) => (fields.dst, 16, Rest::Kept),
            _ => (fields.dst + n, 0, Rest::Zero),
        };
        Part {
            sources: inputs.iter().enumerate().map(source).collect(),
            dst,
            first,
            width: width(def.dst),
            rest,
        }
    };
    [(0, fields.op_sel), (1, high)].map(half).into()
}
