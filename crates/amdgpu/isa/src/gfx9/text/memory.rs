//! The text of memory instructions.

use super::super::fields::MemoryFields;
use super::super::number::INLINE_ZERO;
use super::super::table::{Encoding, Entry};
use super::{Line, registers};
use crate::Target;
use crate::inst::{Action, MemoryOp, Opcode};
use crate::meaning::Type;

pub(super) fn print(line: &mut Line, entry: &Entry, encoding: Encoding, fields: &MemoryFields) {
    let Opcode::Memory(op) = &entry.opcode else {
        return;
    };
    match encoding {
        Encoding::Mubuf
            if matches!(op.action, Action::Cache(_)) && line.target != Target::Gfx90a =>
        {
            policy(line, fields)
        }
        _ if matches!(op.action, Action::Cache(_)) => {}
        Encoding::Smem => scalar(line, op, entry.name, fields),
        Encoding::Ds => local(line, op, entry, fields),
        Encoding::Mubuf | Encoding::Mtbuf => buffer(line, op, (entry.name, encoding), fields),
        Encoding::Mimg => image(line, entry.name, fields),
        _ => flat(line, op, encoding, fields),
    }
}

/// The data registers outside DS, where an atomic's second operand follows the first.
fn data_dwords(op: &MemoryOp) -> u16 {
    op.dwords() * (1 + u16::from(op.has_second()))
}

fn scalar(line: &mut Line, op: &MemoryOp, name: &str, fields: &MemoryFields) {
    match op.action {
        Action::Clock(_) => return line.registers(fields.dst, 2),
        Action::Hint if name.contains("probe") => line.operand(fields.dst.to_string()),
        Action::Hint => {}
        _ => line.registers(fields.dst, data_dwords(op)),
    }
    line.registers(
        fields.base.unwrap_or(0),
        if name.contains("buffer") { 4 } else { 2 },
    );
    let offset = fields
        .offset
        .map(|offset| format!("{}{:#x}", if offset < 0 { "-" } else { "" }, offset.abs()));
    match (fields.scalar_offset, offset) {
        (Some(register), offset) => {
            line.registers(register, 1);
            line.flag(
                offset.is_some(),
                format!("offset:{}", offset.unwrap_or_default()),
            );
        }
        (None, offset) => line.operand(offset.unwrap_or_default()),
    }
    line.flag(fields.glc, "glc");
}

fn local(line: &mut Line, op: &MemoryOp, entry: &Entry, fields: &MemoryFields) {
    let values = 1 + u16::from(entry.pair_stride.is_some());
    let (returns, addressed, operands) = match op.action {
        Action::Hint => return,
        Action::Load | Action::Transpose(_) => (true, !entry.by_lane, 0),
        Action::Swizzle => (true, true, 0),
        Action::Permute { .. } => (true, true, 1),
        Action::Count(_) => (true, false, 0),
        _ if op.bytes == 0 => (
            false,
            ["init", "_br", "barrier"]
                .iter()
                .any(|end| entry.name.ends_with(end)),
            0,
        ),
        _ => (
            entry.returns,
            !entry.by_lane,
            if op.has_second() { 2 } else { values },
        ),
    };
    if returns {
        line.registers(fields.dst, op.dwords() * values);
    }
    if addressed {
        line.registers(fields.address, 1);
    }
    for &data in &fields.data[..operands.into()] {
        line.registers(data, op.dwords());
    }
    let offset = fields.offset.unwrap_or(0);
    if entry.pair_stride.is_some() {
        line.number("offset0", offset & 0xff);
        line.number("offset1", offset >> 8);
    } else if op.action == Action::Swizzle {
        line.flag(offset != 0, format!("offset:{}", swizzle(offset as u32)));
    } else {
        line.number("offset", offset);
    }
    line.flag(fields.gds, "gds");
}

fn swizzle(pattern: u32) -> String {
    let (and, or, xor) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    let group = 32 - and;
    let text = match pattern {
        0x8000..=0x80ff => format!(
            "QUAD_PERM,{},{},{},{}",
            pattern & 3,
            pattern >> 2 & 3,
            pattern >> 4 & 3,
            pattern >> 6 & 3
        ),
        0xe000.. => format!("FFT,{and}"),
        0xc000.. => format!("ROTATE,{},{or}", xor & 1),
        0x8100.. => return pattern.to_string(),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => format!("SWAP,{xor}"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            format!("REVERSE,{}", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            format!("BROADCAST,{group},{or}")
        }
        _ => {
            // What becomes of each bit of the lane number: cleared, preserved, inverted or set.
            let (from_zeros, from_ones) = (or ^ xor, (and | or) ^ xor);
            let fate = |bit: u32| {
                ['0', 'p', 'i', '1']
                    [((from_zeros >> bit & 1) * 2 + (from_ones >> bit & 1)) as usize]
            };
            format!(
                "BITMASK_PERM,\"{}\"",
                (0..5).rev().map(fate).collect::<String>()
            )
        }
    };
    format!("swizzle({text})")
}

fn flat(line: &mut Line, op: &MemoryOp, encoding: Encoding, fields: &MemoryFields) {
    if op.action == Action::Load && !fields.lds
        || matches!(op.action, Action::Atomic(_)) && fields.glc
    {
        line.registers(fields.dst, op.dwords());
    }
    let whole = if encoding == Encoding::Scratch { 1 } else { 2 };
    let vector = match encoding {
        Encoding::Scratch => fields.has_vector.into(),
        _ => whole - u16::from(fields.base.is_some()),
    };
    match vector {
        0 => line.operand("off"),
        dwords => line.registers(fields.address, dwords),
    }
    if op.action != Action::Load {
        line.registers(fields.data[0], data_dwords(op));
    }
    if encoding != Encoding::Flat {
        line.operand(
            fields
                .base
                .map_or("off".into(), |base| registers(base, whole)),
        );
    }
    line.number("offset", fields.offset.unwrap_or(0));
    policy(line, fields);
    line.flag(fields.lds && line.target == Target::Gfx90a, "lds");
}

fn policy(line: &mut Line, fields: &MemoryFields) {
    let is_renamed = line.target != Target::Gfx90a;
    line.flag(fields.glc, if is_renamed { "sc0" } else { "glc" });
    line.flag(fields.slc, if is_renamed { "nt" } else { "slc" });
    line.flag(fields.scc, if is_renamed { "sc1" } else { "scc" });
}

fn buffer(
    line: &mut Line,
    op: &MemoryOp,
    (name, encoding): (&str, Encoding),
    fields: &MemoryFields,
) {
    if !fields.lds {
        line.registers(fields.dst, data_dwords(op));
    }
    let from_local = name == "buffer_store_lds_dword";
    match u16::from(fields.idxen) + u16::from(fields.offen) {
        _ if from_local => {}
        0 => line.operand("off"),
        dwords => line.registers(fields.address, dwords),
    }
    line.registers(fields.base.unwrap_or(0), 4);
    line.source(fields.scalar_offset.unwrap_or(INLINE_ZERO), Type::U32);
    if encoding == Encoding::Mtbuf {
        format(
            line,
            fields.raw.field(19, 4) as usize,
            fields.raw.field(23, 3) as usize,
        );
    }
    line.flag(fields.idxen, "idxen");
    line.flag(fields.offen, "offen");
    line.number("offset", fields.offset.unwrap_or(0));
    line.flag(from_local, "lds");
    policy(line, fields);
    line.flag(fields.lds && !from_local, "lds");
}

fn format(line: &mut Line, data: usize, number: usize) {
    const DATA: &str = "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 \
                        16_16_16_16 32_32_32 32_32_32_32 RESERVED_15";
    const NUMBER: &str = "UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT";
    let parts = [("DATA", DATA, data, 1), ("NUM", NUMBER, number, 0)]
        .into_iter()
        .filter(|&(.., index, usual)| index != usual);
    let names: Vec<String> = parts
        .map(|(kind, names, index, _)| {
            format!(
                "BUF_{kind}_FORMAT_{}",
                names.split(' ').nth(index).unwrap_or_default()
            )
        })
        .collect();
    line.flag(!names.is_empty(), format!("format:[{}]", names.join(",")));
}

fn image(line: &mut Line, name: &str, fields: &MemoryFields) {
    let (bits, channels) = (fields.raw, fields.raw.field(8, 4));
    let count = channels.count_ones().max(1) as u16;
    line.registers(
        fields.dst,
        if bits.flag(63) {
            count.div_ceil(2)
        } else {
            count
        },
    );
    // The encoding does not say how many coordinates there are.
    line.registers(fields.address, 1);
    line.registers(fields.base.unwrap_or(0), 8);
    if name == "image_sample" {
        line.registers(fields.scalar_offset.unwrap_or(0), 4);
    }
    line.flag(channels != 0, format!("dmask:{channels:#x}"));
    for (bit, name) in [
        (12, "unorm"),
        (13, "glc"),
        (25, "slc"),
        (15, "a16"),
        (17, "lwe"),
        (14, "da"),
        (63, "d16"),
    ] {
        line.flag(bits.flag(bit), name);
    }
}
