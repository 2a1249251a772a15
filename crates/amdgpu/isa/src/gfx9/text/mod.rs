//! Prints instructions in the syntax of LLVM's disassembler.

mod matrix;
mod memory;
mod scalar;
mod vector;

use super::fields::{Encoded, Fields};
use super::number::{AGPR, HIGH_SGPR, LITERAL, Number, VGPR};
use super::table::Encoding;
use crate::inst::InlineFloat;
use crate::inst::{Action, MemoryOp, Opcode};
use crate::meaning::Type;
use crate::{Target, WaveSize, rdna};

/// An instruction's text: operands with commas between them, then modifiers with spaces.
pub(crate) struct Line {
    pub target: Target,
    pub wave_size: WaveSize,
    text: String,
    operands: usize,
    literal: u32,
}

impl Encoded {
    pub(crate) fn text(&self, wave_size: WaveSize) -> String {
        let (entry, encoding, is_rdna) = (&self.entry, self.encoding, self.target.generation() > 9);
        let mut line = Line {
            target: self.target,
            wave_size,
            text: entry.name.to_owned(),
            operands: 0,
            literal: self.literal,
        };
        match (entry.opcode, &self.fields) {
            // The operands of what serves graphics are not worth a printer. Compilers put
            // `s_sethalt` after a trap.
            (
                Opcode::Unsupported(_)
                | Opcode::Memory(MemoryOp {
                    action: Action::Unsupported(_),
                    ..
                }),
                _,
            ) if is_rdna && entry.name != "s_sethalt" => {}
            (_, Fields::Scalar(fields))
                if is_rdna && rdna::text::control::print(&mut line, entry, encoding, fields) => {}
            (Opcode::Memory(op), Fields::Memory(fields)) if is_rdna && encoding != Encoding::Ds => {
                rdna::text::memory::print(&mut line, entry, (encoding, &op), fields);
            }
            (_, Fields::Scalar(fields)) => scalar::print(&mut line, entry, encoding, fields),
            (_, Fields::Vector(fields)) => vector::print(&mut line, entry, encoding, fields),
            (_, Fields::Memory(fields)) => memory::print(&mut line, entry, encoding, fields),
        }
        match &self.dual {
            Some(second) => format!("{} :: {}", line.text, second.text(wave_size)),
            None => line.text,
        }
    }
}

impl Line {
    pub fn operand(&mut self, text: impl AsRef<str>) {
        self.text += if self.operands == 0 { " " } else { ", " };
        self.text += text.as_ref();
        self.operands += 1;
    }

    pub fn registers(&mut self, first: Number, count: u16) {
        self.operand(registers(first, count));
    }

    /// A register or a constant.
    pub fn source(&mut self, operand: Number, ty: Type) {
        self.operand(source(operand, ty, ty.dwords(), self.literal));
    }

    pub fn flag(&mut self, present: bool, text: impl AsRef<str>) {
        if present {
            self.text += " ";
            self.text += text.as_ref();
        }
    }

    /// `name:value`, unless the value is zero.
    pub fn number(&mut self, name: &str, value: impl Into<i64>) {
        let value = value.into();
        self.flag(value != 0, format!("{name}:{value}"));
    }
}

pub(crate) fn registers(first: Number, count: u16) -> String {
    let (file, index) = match first {
        HIGH_SGPR.. => ("s", first - HIGH_SGPR),
        AGPR.. => ("a", first - AGPR),
        VGPR.. => ("v", first - VGPR),
        0..102 => ("s", first),
        108..124 => ("ttmp", first - 108),
        124 => return "m0".into(),
        125 => return "null".into(),
        102..108 | 126..128 => {
            let name = match first & !1 {
                102 => "flat_scratch",
                104 => "xnack_mask",
                106 => "vcc",
                _ => "exec",
            };
            let half = if count > 1 {
                ""
            } else {
                ["_lo", "_hi"][usize::from(first & 1)]
            };
            return format!("{name}{half}");
        }
        235 => return "src_shared_base".into(),
        236 => return "src_shared_limit".into(),
        237 => return "src_private_base".into(),
        238 => return "src_private_limit".into(),
        239 => return "src_pops_exiting_wave_id".into(),
        251 => return "src_vccz".into(),
        252 => return "src_execz".into(),
        253 => return "src_scc".into(),
        254 => return "src_lds_direct".into(),
        _ => return format!("<operand {first}>"),
    };
    if count > 1 {
        format!("{file}[{index}:{}]", index + count - 1)
    } else {
        format!("{file}{index}")
    }
}

fn is_constant(operand: Number) -> bool {
    matches!(operand, 128..=208 | 240..=248 | LITERAL)
}

fn source(operand: Number, ty: Type, dwords: u16, literal: u32) -> String {
    const FLOATS: [&str; 9] = [
        "0.5",
        "-0.5",
        "1.0",
        "-1.0",
        "2.0",
        "-2.0",
        "4.0",
        "-4.0",
        "0.15915494",
    ];
    match operand {
        128..=192 => (operand - 128).to_string(),
        193..=208 => (192 - i32::from(operand)).to_string(),
        248 if ty.dwords() == 2 => "0.15915494309189532".into(),
        240..=248 => FLOATS[usize::from(operand - 240)].into(),
        LITERAL if could_be_inline(literal, ty) => format!("lit({literal:#x})"),
        LITERAL if ty.is_16_bit() => format!("{:#x}", literal as u16),
        LITERAL if matches!(ty, Type::F64 | Type::DoubleBits) => {
            let bits = u64::from(literal) << 32;
            match InlineFloat::ALL.iter().position(|it| it.bits(ty) == bits) {
                Some(index) => FLOATS[index].into(),
                None if literal == 0 => "0".into(),
                None => format!("{literal:#x}"),
            }
        }
        LITERAL => format!("{literal:#x}"),
        _ => registers(operand, dwords),
    }
}

/// Whether an inline constant has the literal's value.
fn could_be_inline(literal: u32, ty: Type) -> bool {
    let is_float = |bits: u32| InlineFloat::ALL.iter().any(|it| it.bits(ty) == bits.into());
    match ty {
        Type::F64 | Type::DoubleBits => false,
        Type::U64 | Type::I64 => literal <= 64,
        Type::F16 | Type::HalfBits => {
            (-16..=64).contains(&(literal as i16)) || is_float(literal & 0xffff)
        }
        _ => (-16..=64).contains(&(literal as i32)) || is_float(literal),
    }
}
