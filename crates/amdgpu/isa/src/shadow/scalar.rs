//! The rules of scalar instructions.

use super::Decision;
use super::flows;
use super::rule::{Input, Rule};
use crate::decode::ScalarFields;
use crate::operand::{EXEC, M0, Operand, SCC, Type};
use crate::scalar::Def;
use crate::scalar::control::Control;
use crate::table::{Encoding, Entry};

/// What an instruction leaves in SCC.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    Kept,
    /// Its result, which is a test.
    Test,
    NotZero,
    Carry,
    /// Something that depends on all of its sources.
    Mixed,
}

impl Flag {
    fn of(name: &str, def: &Def) -> Self {
        match name.split('_').next().unwrap_or_default() {
            _ if def.dst == Type::None => Self::Test,
            "mov" | "movk" | "cmov" | "cmovk" | "cselect" | "bfm" | "brev" | "ff0" | "ff1"
            | "flbit" | "bitset0" | "bitset1" | "mul" | "mulk" | "pack" | "sext"
            | "bitreplicate" => Self::Kept,
            "add" | "sub" | "addc" | "subb" if def.dst == Type::U32 => Self::Carry,
            "add" | "addk" | "sub" | "min" | "max" | "lshl1" | "lshl2" | "lshl3" | "lshl4" => {
                Self::Mixed
            }
            _ => Self::NotZero,
        }
    }
}

pub(super) fn alu(entry: &Entry, def: &Def, fields: &ScalarFields, literal: u32) -> Rule {
    let name = entry.name.trim_start_matches("s_");
    let input = |i: usize| Input::new(fields.src[i], def.src[i], def.src[i].dwords(), literal);
    if name == "set_gpr_idx_idx" {
        return deciding(Decision::Address, input(0), 0..0);
    }
    let (dst, dwords) = (fields.dst, def.dst.dwords());
    if let Some((operation, "saveexec_b64" | "wrexec_b64")) = name.split_once('_') {
        let flow = flows::scalar(&format!("{operation}_b64")).unwrap_or(flows::MIX);
        let (mask, writes) = (input(0), [dst, dst + 1, SCC]);
        return Rule::new(mask.operands(), writes, move |step| {
            let [exec, none] = [Input::registers(EXEC, 2), Input::constant(0)];
            let sources = [mask, exec, none].map(|input| step.read(input, 0));
            let lanes = flow(sources, sources[2], 64);
            step.decide(Decision::Branch, lanes.undefined, lanes);
            step.registers.define(&writes, 0);
        });
    }
    let signed = Input::constant((fields.immediate as i16 as u32).into());
    let [a, b] = match (entry.encoding, def.dst, def.src[1]) {
        (Encoding::Sopk, Type::None, Type::U32) => {
            [input(0), Input::constant(fields.immediate.into())]
        }
        (Encoding::Sopk, Type::None, _) => [input(0), signed],
        (Encoding::Sopk, _, Type::None) => [signed, Input::constant(0)],
        (Encoding::Sopk, ..) => [signed, input(0)],
        _ => [input(0), input(1)],
    };
    let reads_scc = ["cmov", "cselect", "addc", "subb"].map(|stem| name.starts_with(stem));
    let scc = Input::registers(SCC, reads_scc.contains(&true).into());
    let (flow, flag) = (
        flows::scalar(name).unwrap_or(flows::MIX),
        Flag::of(name, def),
    );
    let width = 32 * u32::from(dwords.max(def.src[0].dwords()));
    let reads = [a, b, scc].into_iter().flat_map(Input::operands);
    let writes = (dst..dst + dwords).chain((flag != Flag::Kept).then_some(SCC));
    Rule::new(reads, writes, move |step| {
        let [a, b, scc] = [a, b, scc].map(|input| step.read(input, 0));
        let result = flow([a, b, Default::default()], scc.low(1), width);
        step.write(dst, dwords, 0, result);
        let flag = match flag {
            Flag::Kept => None,
            Flag::Test => Some(result),
            Flag::NotZero => Some(result.low(32 * u32::from(dwords)).is_zero()),
            Flag::Carry => Some(result.field(32, 1)),
            Flag::Mixed => Some(a.mix(b)),
        };
        if let Some(flag) = flag {
            step.write(SCC, 1, 0, flag.low(1));
        }
        step.check_exec();
    })
}

pub(super) fn control(control: Control, fields: &ScalarFields) -> Rule {
    let dst = fields.dst;
    let source = |dwords: u16| Input::new(fields.src[0], Type::U32, dwords, 0);
    match control {
        Control::Branch { test, .. } => {
            let tested = Input::new(test.into(), Type::U64, 2, 0);
            Rule::new(tested.operands(), [], move |step| {
                let outcome = step.read(tested, 0).is_zero();
                step.decide(Decision::Branch, step.wave.exec(), outcome);
            })
        }
        Control::GetPc | Control::Call => Rule::defining([dst, dst + 1]),
        Control::GetRegister => Rule::defining([dst]),
        Control::SetPc => deciding(Decision::Branch, source(2), 0..0),
        Control::SwapPc => deciding(Decision::Branch, source(2), dst..dst + 2),
        Control::IndexingOn => deciding(Decision::Address, source(1), M0..M0 + 1),
        Control::MoveRelative { to, dwords } => {
            let (source, first) = (source(dwords), fields.src[0]);
            Rule::new(0..128, [], move |step| {
                let index = step.read(Input::registers(M0, 1), 0);
                step.decide(Decision::Address, step.wave.exec(), index);
                let offset = index.bits.min(128) as Operand;
                let (source, dst) = match to {
                    true => (source, dst + offset),
                    false => (Input::registers((first + offset).min(128), dwords), dst),
                };
                if dst + dwords <= 128 {
                    step.write(dst, dwords, 0, step.read(source, 0));
                }
                step.check_exec();
            })
        }
        _ => Rule::default(),
    }
}

fn deciding(decision: Decision, input: Input, writes: std::ops::Range<Operand>) -> Rule {
    let written: Vec<Operand> = writes.clone().collect();
    Rule::new(input.operands(), writes, move |step| {
        step.decide(decision, step.wave.exec(), step.read(input, 0));
        step.registers.define(&written, 0);
    })
}
