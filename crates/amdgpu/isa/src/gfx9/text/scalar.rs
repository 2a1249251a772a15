//! The text of scalar instructions.

use super::super::fields::{ScalarFields, wait_limits};
use super::super::number::LITERAL;
use super::super::table::{Encoding, Entry};
use super::Line;
use crate::inst::{Control, Opcode, Traits};
use crate::meaning::Type;
use crate::{Target, rdna};

pub(super) fn print(line: &mut Line, entry: &Entry, encoding: Encoding, fields: &ScalarFields) {
    let immediate = fields.immediate;
    match entry.opcode {
        Opcode::Scalar(_) if encoding == Encoding::Sopk => {
            line.registers(fields.dst, 1);
            line.operand(format!("{immediate:#x}"));
        }
        Opcode::Scalar(alu) => {
            if alu.result() != Type::None {
                line.registers(fields.dst, alu.result().dwords());
            }
            let constant = if entry.name == "s_fmamk_f32" { 1 } else { 2 };
            let count = if encoding == Encoding::Sop1 {
                1
            } else {
                2 + usize::from(alu.has(Traits::LITERAL))
            };
            for (i, (source, ty)) in fields
                .src
                .into_iter()
                .zip(alu.sources())
                .take(count)
                .enumerate()
            {
                match source {
                    LITERAL if i == constant && alu.has(Traits::LITERAL) => {
                        line.operand(format!("{:#x}", line.literal))
                    }
                    _ if ty.is_16_bit() && source == LITERAL => line.source(source, Type::U32),
                    _ => line.source(source, ty),
                }
            }
        }
        Opcode::Control(control) => print_control(line, control, entry.name, fields),
        _ => match encoding {
            Encoding::Sopp => line.operand(small(immediate)),
            Encoding::Sopk => {
                line.registers(fields.dst, 2);
                line.operand(immediate.to_string());
            }
            _ => {
                line.source(
                    fields.src[0],
                    if entry.name == "s_cbranch_join" {
                        Type::U32
                    } else {
                        Type::U64
                    },
                );
                if encoding == Encoding::Sop2 {
                    line.source(
                        fields.src[1],
                        if entry.name == "s_cbranch_g_fork" {
                            Type::U64
                        } else {
                            Type::U32
                        },
                    );
                }
            }
        },
    }
}

fn small(immediate: u16) -> String {
    if immediate <= 64 {
        immediate.to_string()
    } else {
        format!("{immediate:#x}")
    }
}

fn print_control(line: &mut Line, control: Control, name: &str, fields: &ScalarFields) {
    let immediate = fields.immediate;
    match control {
        Control::Wait(_) => line.operand(counters(immediate, line.target)),
        Control::Hint if matches!(name, "s_wakeup" | "s_icache_inv" | "s_ttracedata") => {}
        Control::Hint | Control::Idle | Control::Sleep | Control::Trap => {
            line.operand(small(immediate))
        }
        Control::Branch(_) => line.operand(immediate.to_string()),
        Control::End => line.flag(immediate != 0, immediate.to_string()),
        Control::Barrier | Control::Signal | Control::Query { .. } | Control::IndexingOff => {}
        Control::Message { .. } => line.operand(message(immediate)),
        Control::GetPc => line.registers(fields.dst, 2),
        Control::SetPc => line.source(fields.src[0], Type::U64),
        Control::SwapPc | Control::MoveRelative { dwords: 2, .. } => {
            line.registers(fields.dst, 2);
            line.source(fields.src[0], Type::U64);
        }
        Control::MoveRelative { .. } => {
            line.registers(fields.dst, 1);
            line.source(fields.src[0], Type::U32);
        }
        Control::Call => {
            line.registers(fields.dst, 2);
            line.operand(immediate.to_string());
        }
        Control::GetRegister(..) => {
            line.registers(fields.dst, 1);
            line.operand(hardware_register(line.target, immediate));
        }
        Control::SetRegister(..) => {
            line.operand(hardware_register(line.target, immediate));
            match (fields.src[0], line.literal as i32) {
                (LITERAL, small @ -16..=64) => line.operand(small.to_string()),
                (source, _) => line.source(source, Type::U32),
            }
        }
        Control::SkipVector => fields.src[..2]
            .iter()
            .for_each(|&source| line.source(source, Type::U32)),
        Control::IndexingOn => {
            line.source(fields.src[0], Type::U32);
            line.operand(indexed_operands(fields.src[1]));
        }
        Control::IndexingIndex => line.source(fields.src[0], Type::U32),
        Control::IndexingMode => line.operand(indexed_operands(immediate)),
    }
}

/// A counter at its maximum is not waited for, and is left out unless all are.
fn counters(bits: u16, target: Target) -> String {
    let limits = wait_limits(bits, target);
    let none = limits.iter().all(|(count, most)| count == most);
    let named = ["vmcnt", "expcnt", "lgkmcnt"].into_iter().zip(limits);
    named
        .filter(|(_, (count, most))| none || count != most)
        .map(|(name, (count, _))| format!("{name}({count})"))
        .collect::<Vec<_>>()
        .join(" ")
}

fn message(bits: u16) -> String {
    let name = match bits {
        1 => "INTERRUPT",
        4 => "SAVEWAVE",
        5 => "STALL_WAVE_GEN",
        6 => "HALT_WAVES",
        7 => "ORDERED_PS_DONE",
        8 => "EARLY_PRIM_DEALLOC",
        9 => "GS_ALLOC_REQ",
        10 => "GET_DOORBELL",
        _ if bits & !0x37f == 0 => {
            return format!("sendmsg({}, {}, {})", bits & 15, bits >> 4 & 7, bits >> 8);
        }
        _ => return bits.to_string(),
    };
    format!("sendmsg(MSG_{name})")
}

fn hardware_register(target: Target, bits: u16) -> String {
    const LOW: [&str; 7] = [
        "MODE",
        "STATUS",
        "TRAPSTS",
        "HW_ID",
        "GPR_ALLOC",
        "LDS_ALLOC",
        "IB_STS",
    ];
    const HIGH: [&str; 5] = ["SH_MEM_BASES", "TBA_LO", "TBA_HI", "TMA_LO", "TMA_HI"];
    let name = match usize::from(bits & 63) {
        id if target.generation() > 9 => {
            rdna::text::control::register_name(bits & 63, target.generation())
                .map_or(id.to_string(), |name| format!("HW_REG_{name}"))
        }
        id @ 1..=7 => format!("HW_REG_{}", LOW[id - 1]),
        id @ 15..=19 => format!("HW_REG_{}", HIGH[id - 15]),
        20 if target != Target::Gfx90a => "HW_REG_XCC_ID".into(),
        id @ 21..=24 if target != Target::Gfx90a => {
            format!(
                "HW_REG_SQ_PERF_SNAPSHOT_{}",
                ["DATA", "DATA1", "PC_LO", "PC_HI"][id - 21]
            )
        }
        id => id.to_string(),
    };
    match (bits >> 6 & 31, (bits >> 11) + 1) {
        (0, 32) => format!("hwreg({name})"),
        (first, width) => format!("hwreg({name}, {first}, {width})"),
    }
}

fn indexed_operands(bits: u16) -> String {
    if bits > 15 {
        return format!("{bits:#x}");
    }
    let names = ["SRC0", "SRC1", "SRC2", "DST"].into_iter().enumerate();
    let enabled: Vec<&str> = names
        .filter(|(bit, _)| bits >> bit & 1 == 1)
        .map(|(_, name)| name)
        .collect();
    format!("gpr_idx({})", enabled.join(","))
}
