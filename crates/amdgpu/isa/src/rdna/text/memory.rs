//! The text of memory instructions, but for those of local memory.

use crate::WaveSize;
use crate::entry::Entry;
use crate::gfx9::Encoding;
use crate::gfx9::fields::MemoryFields;
use crate::gfx9::number::NULL;
use crate::gfx9::text::{Line, registers};
use crate::inst::{Action, Cache, CacheControl, ImageVerb, MemoryOp};
use crate::meaning::Type;

pub(crate) fn print(
    line: &mut Line,
    entry: &Entry,
    (encoding, op): (Encoding, &MemoryOp),
    fields: &MemoryFields,
) {
    match (encoding, op.action) {
        (
            Encoding::Global,
            Action::Cache(CacheControl::Invalidate(Cache::Vector(_)) | CacheControl::WriteBack(_)),
        ) => {}
        (_, Action::Cache(_)) => return,
        (Encoding::Smem, Action::Clock(_)) => return line.registers(fields.dst, 2),
        (Encoding::Smem, Action::Hint) if entry.name.contains("prefetch") => {
            return prefetch(line, entry, fields);
        }
        (Encoding::Smem, _) => scalar(line, entry, op, fields),
        (Encoding::Mubuf | Encoding::Mtbuf, _) => buffer(line, op, fields),
        (Encoding::Mimg | Encoding::Sample, _) => image(line, entry, op, fields),
        _ => flat(line, entry, (encoding, op), fields),
    }
    let more = &fields.more;
    if line.target.generation() == 12 {
        line.flag(
            more.hint != 0,
            format!("th:{}", hint(op, more.hint, more.scope)),
        );
        line.flag(
            more.scope != 0,
            format!(
                "scope:SCOPE_{}",
                ["CU", "SE", "DEV", "SYS"][usize::from(more.scope)]
            ),
        );
    }
    let flags = [
        (fields.glc && line.target.generation() < 12, "glc"),
        (fields.slc, "slc"),
        (more.dlc, "dlc"),
        (more.is_non_volatile, "nv"),
        (fields.lds, "lds"),
        (more.r128, "r128"),
        (more.a16, "a16"),
        (more.tfe, "tfe"),
        (more.lwe, "lwe"),
        (more.d16, "d16"),
    ];
    flags
        .into_iter()
        .for_each(|(is_set, name)| line.flag(is_set, name));
}

fn hint(op: &MemoryOp, hint: u8, scope: u8) -> String {
    let stores = matches!(op.action, Action::Store | Action::Image(ImageVerb::Store));
    let name = match (op.action, hint) {
        (Action::Atomic(_), 1..4) => {
            return format!(
                "TH_ATOMIC_{}",
                ["RETURN", "NT", "NT_RETURN"][usize::from(hint - 1)]
            );
        }
        (Action::Atomic(_), _) if scope < 2 => return format!("TH_ATOMIC_{hint:#x}"),
        (Action::Atomic(_), _) => {
            return format!(
                "TH_ATOMIC_CASCADE_{}",
                if hint & 2 == 0 { "RT" } else { "NT" }
            );
        }
        (_, 3) if scope == 3 => "BYPASS",
        (_, 3) if stores => "WB",
        (_, 7) if !stores => return "0x7".into(),
        _ => ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "NT_WB"][usize::from(hint)],
    };
    format!("TH_{}_{name}", if stores { "STORE" } else { "LOAD" })
}

fn signed_hex(offset: i32) -> String {
    format!("{}{:#x}", if offset < 0 { "-" } else { "" }, offset.abs())
}

fn base(line: &mut Line, entry: &Entry, fields: &MemoryFields) {
    line.registers(
        fields.base.unwrap_or(0),
        if entry.has_descriptor { 4 } else { 2 },
    );
}

fn scalar(line: &mut Line, entry: &Entry, op: &MemoryOp, fields: &MemoryFields) {
    match op.action {
        Action::Hint => line.operand(fields.raw.field(6, 7).to_string()),
        _ => line.registers(fields.dst, op.dwords()),
    }
    base(line, entry, fields);
    let offset = fields.offset.unwrap_or(0);
    match (fields.scalar_offset, line.target.generation()) {
        (None, ..12) if offset == 0 => line.operand("null"),
        (None, _) => line.operand(signed_hex(offset)),
        (Some(register), generation) => {
            line.registers(register, 1);
            line.flag(
                offset != 0 || generation == 12,
                format!("offset:{}", signed_hex(offset)),
            );
        }
    }
}

fn prefetch(line: &mut Line, entry: &Entry, fields: &MemoryFields) {
    if !entry.name.ends_with("pc_rel") {
        base(line, entry, fields);
    }
    line.operand(signed_hex(fields.offset.unwrap_or(0)));
    line.registers(fields.scalar_offset.unwrap_or(NULL), 1);
    line.operand(fields.raw.field(6, 7).to_string());
}

/// An atomic's second operand follows the first.
fn data_dwords(op: &MemoryOp) -> u16 {
    op.dwords() * (1 + u16::from(op.has_second()))
}

fn flat(
    line: &mut Line,
    entry: &Entry,
    (encoding, op): (Encoding, &MemoryOp),
    fields: &MemoryFields,
) {
    let loads = !matches!(op.action, Action::Store | Action::Atomic(_));
    if loads && !fields.lds || entry.is_atomic() && fields.glc {
        let is_folded =
            matches!(op.action, Action::Transpose(_)) && line.wave_size == WaveSize::Wave64;
        line.registers(fields.dst, op.dwords() >> u8::from(is_folded));
    }
    match encoding {
        _ if entry.by_lane => {}
        Encoding::Scratch if !fields.has_vector => line.operand("off"),
        Encoding::Scratch => line.registers(fields.address, 1),
        _ => line.registers(fields.address, 2 - u16::from(fields.base.is_some())),
    }
    if !loads {
        line.registers(fields.data[0], data_dwords(op));
    }
    if encoding != Encoding::Flat {
        let dwords = if encoding == Encoding::Scratch { 1 } else { 2 };
        line.operand(
            fields
                .base
                .map_or("off".into(), |base| registers(base, dwords)),
        );
    }
    line.number("offset", fields.offset.unwrap_or(0));
}

fn buffer(line: &mut Line, op: &MemoryOp, fields: &MemoryFields) {
    if !fields.lds {
        line.registers(fields.dst, data_dwords(op) + u16::from(fields.more.tfe));
    }
    match u16::from(fields.idxen) + u16::from(fields.offen) {
        0 => line.operand("off"),
        dwords => line.registers(fields.address, dwords),
    }
    line.registers(fields.base.unwrap_or(0), 4);
    line.source(fields.scalar_offset.unwrap_or(NULL), Type::U32);
    line.flag(fields.idxen, "idxen");
    line.flag(fields.offen, "offen");
    line.number("offset", fields.offset.unwrap_or(0));
}

fn image(line: &mut Line, entry: &Entry, op: &MemoryOp, fields: &MemoryFields) {
    const DIMENSIONS: [&str; 8] = [
        "1D",
        "2D",
        "3D",
        "CUBE",
        "1D_ARRAY",
        "2D_ARRAY",
        "2D_MSAA",
        "2D_MSAA_ARRAY",
    ];
    let more = &fields.more;
    line.registers(fields.dst, more.format().registers() + u16::from(more.tfe));
    let count = more.address_dwords(entry).1;
    let named = count.min(more.addresses.len());
    let mut names = Vec::from_iter((0..named - 1).map(|n| registers(more.address(n), 1)));
    names.push(registers(
        more.address(named - 1),
        (count + 1 - named) as u16,
    ));
    line.operand(if named == 1 {
        names.concat()
    } else {
        format!("[{}]", names.join(", "))
    });
    line.registers(fields.base.unwrap_or(0), 8);
    if op.action == Action::Image(ImageVerb::Sample) {
        line.registers(fields.scalar_offset.unwrap_or(0), 4);
    }
    line.flag(more.channels != 0, format!("dmask:{:#x}", more.channels));
    line.flag(
        true,
        format!(
            "dim:SQ_RSRC_IMG_{}",
            DIMENSIONS[usize::from(more.dimensions)]
        ),
    );
    line.flag(more.unorm, "unorm");
}
