//! The text of vector ALU instructions.

use super::super::fields::{DppFields, Form, Sdwa, VectorFields};
use super::super::number::{AGPR, LITERAL, Number, VGPR};
use super::super::table::{Encoding, Entry};
use super::{Line, is_constant, matrix, source};
use crate::Target;
use crate::inst::{Alu, Move, Opcode, Traits};
use crate::meaning::{Op, Type};

pub(super) fn print(line: &mut Line, entry: &Entry, encoding: Encoding, fields: &VectorFields) {
    line.text += suffix(line.target, entry, encoding, fields);
    match (entry.opcode, fields.form) {
        (Opcode::Vector(alu), _) => print_lane_function(line, alu, encoding, fields),
        (Opcode::Move(kind), _) => print_move(line, kind, fields),
        (Opcode::Matrix(shape), Form::Matrix(broadcast)) => {
            matrix::print(line, shape, broadcast, fields)
        }
        (Opcode::Matrix(shape), Form::Packed { op_sel_hi }) => {
            matrix::print_wave_product(line, shape, op_sel_hi, fields)
        }
        (Opcode::Convert(conversion), _) => {
            matrix::print_conversion(line, conversion, encoding, fields)
        }
        (_, Form::Packed { op_sel_hi }) => {
            line.source(fields.src[0], Type::U32);
            line.source(fields.src[1], Type::U32);
            print_packed(line, fields, op_sel_hi, 2, false);
        }
        // The other instruction without a meaning has the operands of a move.
        _ => {
            let (function, traits) = (Op::Move.of(Type::U32), Traits::empty());
            print_lane_function(line, Alu { function, traits }, encoding, fields);
        }
    }
}

/// What tells an instruction's encoding from its others.
fn suffix(
    target: Target,
    entry: &Entry,
    encoding: Encoding,
    fields: &VectorFields,
) -> &'static str {
    let (generation, is_long) = (
        target.generation(),
        !matches!(fields.form, Form::Short | Form::Sdwa(_)),
    );
    let one_encoding = match entry.opcode {
        _ if matches!(encoding, Encoding::Vop3 | Encoding::Vop3p | Encoding::Vopd) => true,
        Opcode::Vector(alu) if fields.dpp.is_some() && !is_long => {
            encoding == Encoding::Vopc || alu.has(Traits::LITERAL)
        }
        Opcode::Vector(alu) => {
            let is_packed = alu.has(Traits::PACKED) || entry.name.starts_with("v_dot");
            alu.has(Traits::LITERAL) || is_packed && generation > 9
        }
        Opcode::Move(Move::Nothing) => !is_long,
        Opcode::Move(Move::Relative(_) | Move::SwapRows(_))
        | Opcode::Unsupported(_)
        | Opcode::Convert(_) => false,
        _ => true,
    };
    match (fields.form, fields.dpp) {
        (_, Some(_)) if is_long => "_e64_dpp",
        _ if one_encoding => "",
        (Form::Sdwa(_), _) => "_sdwa",
        (_, Some(_)) => "_dpp",
        (Form::Short, _) => "_e32",
        _ => "_e64",
    }
}

/// From gfx11 on, a vector register that holds a 16-bit operand says which half it is.
pub(super) fn half(line: &Line, operand: Number, is_16_bit: bool, is_high: bool) -> &'static str {
    match is_16_bit && line.target.generation() > 10 && (VGPR..AGPR).contains(&operand) {
        true if is_high => ".h",
        true => ".l",
        false => "",
    }
}

fn print_move(line: &mut Line, kind: Move, fields: &VectorFields) {
    if kind == Move::Nothing {
        return print_extension(line, fields, 0, false);
    }
    let (dst, sources) = kind.dwords();
    let swaps = kind == Move::SwapShorts;
    line.registers(fields.dst, dst);
    line.text += half(line, fields.dst, swaps, fields.op_sel & 8 != 0);
    for (operand, dwords) in fields.src.into_iter().zip(sources).filter(|it| it.1 != 0) {
        let is_wide = kind == Move::QuadDifferences && dwords == 2;
        let ty = if is_wide { Type::U64 } else { Type::U32 };
        let text = source(operand, ty, dwords, line.literal);
        let extends = matches!(fields.form, Form::Sdwa(sdwa) if sdwa.sign_extend & 1 == 1);
        line.operand(if extends {
            format!("sext({text})")
        } else {
            text
        });
        line.text += half(line, operand, swaps, fields.op_sel & 1 != 0);
    }
    if let Move::WithinRow { .. } = kind {
        list(line, "op_sel", fields.op_sel, 2, 0);
    }
    if let (Move::Pair, Form::Packed { op_sel_hi }) = (kind, fields.form) {
        print_packed(line, fields, op_sel_hi, 2, false);
    }
    if let Move::SwapRows(_) = kind {
        line.number("bound_ctrl", fields.op_sel >> 1 & 1);
        line.number("fi", fields.op_sel & 1);
    }
    line.flag(fields.clamp, "clamp");
    print_extension(line, fields, 1, true);
}

fn print_lane_function(line: &mut Line, alu: Alu, encoding: Encoding, fields: &VectorFields) {
    let (signature, types) = (alu.function.signature(), alu.sources());
    let (table, fields) = match alu.has(Traits::TRUTH_TABLE) {
        true => (fields.truth_table(), &fields.without_truth_table()),
        false => (0, fields),
    };
    let (is_rdna, selects) = (
        line.target.generation() > 9,
        alu.has(Traits::SELECTS_HALVES),
    );
    if signature.result != Type::None {
        line.registers(fields.dst, alu.dwords(signature.result));
        line.text += half(
            line,
            fields.dst,
            selects && signature.result.is_16_bit(),
            fields.op_sel & 8 != 0,
        );
    }
    if signature.gives_flag && !(is_rdna && alu.has(Traits::WRITES_EXEC)) {
        line.registers(fields.mask_out, line.wave_size.mask_dwords());
    }
    let count = signature.arity() - usize::from(alu.has(Traits::ACCUMULATES | Traits::LANE_NUMBER));
    let mixed = alu.has(Traits::MIXED);
    for (i, &operand) in fields.src[..count].iter().enumerate() {
        let (ty, dwords) = (types[i], alu.dwords(types[i]));
        let bit = |bits: u8| bits >> i & 1 == 1;
        let mut text = source(operand, ty, dwords, line.literal);
        if operand == LITERAL && alu.has(Traits::LITERAL) && i > 0 {
            text = format!("{:#x}", line.literal);
        }
        let aligns = matches!(alu.function.op(), Op::AlignBit | Op::AlignByte);
        if operand == LITERAL
            && (alu.has(Traits::PACKED) || aligns && line.target.generation() == 10)
        {
            text = source(operand, Type::U32, 1, line.literal);
        }
        text += half(line, operand, selects && ty.is_16_bit(), bit(fields.op_sel));
        // LLVM has this name also for the `neg` bit of a float instruction's integer source.
        let integer = types[0].is_float() && !ty.is_float();
        if integer && bit(fields.neg)
            || matches!(fields.form, Form::Sdwa(sdwa) if bit(sdwa.sign_extend))
        {
            text = format!("sext({text})");
        } else if mixed || !matches!(fields.form, Form::Packed { .. }) {
            text = with_signs(text, fields, i);
        }
        line.operand(text);
    }
    if signature.takes_flag && !alu.has(Traits::READS_VCC) {
        line.source(fields.mask_in, Type::unsigned(line.wave_size.mask_dwords()));
    }
    line.flag(table > 10, format!("bitop3:{table:#x}"));
    line.number("bitop3", if table > 10 { 0 } else { table });
    match fields.form {
        Form::Packed { op_sel_hi } => print_packed(line, fields, op_sel_hi, count, mixed),
        Form::Long if signature.takes_flag => {}
        Form::Long if selects && (encoding == Encoding::Vop3 || is_rdna) => {
            // A compare's result has no place where it is not printed.
            let count = signature.arity();
            let is_bare = encoding == Encoding::Vopc
                && (fields.dpp.is_some() || alu.has(Traits::WRITES_EXEC));
            let bits = fields.op_sel & ((1 << count) - 1) | fields.op_sel >> 3 << count;
            list(line, "op_sel", bits, count + usize::from(!is_bare), 0);
        }
        _ => {}
    }
    print_ending(line, fields, count, signature.result != Type::None);
}

/// The text of the `i`th source, with `neg` and `abs`.
pub(super) fn with_signs(text: String, fields: &VectorFields, i: usize) -> String {
    match (fields.neg >> i & 1 == 1, fields.abs >> i & 1 == 1) {
        (true, true) => format!("-|{text}|"),
        (false, true) => format!("|{text}|"),
        (true, false) if is_constant(fields.src[i]) => format!("neg({text})"),
        (true, false) => format!("-{text}"),
        (false, false) => text,
    }
}

/// The modifiers of the result, and those of SDWA or DPP.
pub(super) fn print_ending(line: &mut Line, fields: &VectorFields, sources: usize, has_dst: bool) {
    line.flag(fields.clamp, "clamp");
    line.flag(
        fields.omod != 0,
        ["", "mul:2", "mul:4", "div:2"][usize::from(fields.omod)],
    );
    print_extension(line, fields, sources, has_dst);
}

/// `name:[...]` with one bit for each of `count` operands, unless they are the `usual` ones.
pub(super) fn list(line: &mut Line, name: &str, bits: u8, count: usize, usual: u8) {
    let items: Vec<String> = (0..count).map(|i| (bits >> i & 1).to_string()).collect();
    line.flag(
        (bits ^ usual) & ((1 << count) - 1) != 0,
        format!("{name}:[{}]", items.join(",")),
    );
}

pub(super) fn print_packed(
    line: &mut Line,
    fields: &VectorFields,
    op_sel_hi: u8,
    count: usize,
    mixed: bool,
) {
    list(line, "op_sel", fields.op_sel, count, 0);
    list(
        line,
        "op_sel_hi",
        op_sel_hi,
        count,
        if mixed { 0 } else { 7 },
    );
    if !mixed {
        list(line, "neg_lo", fields.neg, count, 0);
        list(line, "neg_hi", fields.abs, count, 0);
    }
}

fn print_extension(line: &mut Line, fields: &VectorFields, sources: usize, has_dst: bool) {
    match (fields.form, fields.dpp) {
        (Form::Sdwa(sdwa), _) => print_sdwa(line, sdwa, sources, has_dst),
        (_, Some(dpp)) => print_dpp(line, dpp),
        _ => {}
    }
}

fn print_sdwa(line: &mut Line, sdwa: Sdwa, sources: usize, has_dst: bool) {
    let part = |select: u8| {
        [
            "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
        ][usize::from(select)]
    };
    let unused = ["PAD", "SEXT", "PRESERVE"][usize::from(sdwa.dst_unused)];
    line.flag(
        has_dst,
        format!(
            "dst_sel:{} dst_unused:UNUSED_{unused}",
            part(sdwa.dst_select)
        ),
    );
    for (i, &select) in sdwa.src_select.iter().enumerate() {
        line.flag(i < sources, format!("src{i}_sel:{}", part(select)));
    }
}

fn print_dpp(line: &mut Line, dpp: DppFields) {
    if let Some(choices) = dpp.octet {
        let lanes: Vec<String> = (0..8)
            .map(|n| (choices >> (3 * n) & 7).to_string())
            .collect();
        line.flag(true, format!("dpp8:[{}]", lanes.join(",")));
        return line.flag(dpp.fetches_inactive, "fi:1");
    }
    let (control, n) = (dpp.control, dpp.control & 15);
    let text = match control {
        0x000..=0x0ff => format!(
            "quad_perm:[{},{},{},{}]",
            control & 3,
            control >> 2 & 3,
            control >> 4 & 3,
            control >> 6
        ),
        0x101..=0x10f => format!("row_shl:{n}"),
        0x111..=0x11f => format!("row_shr:{n}"),
        0x121..=0x12f => format!("row_ror:{n}"),
        0x130 => "wave_shl:1".into(),
        0x134 => "wave_rol:1".into(),
        0x138 => "wave_shr:1".into(),
        0x13c => "wave_ror:1".into(),
        0x140 => "row_mirror".into(),
        0x141 => "row_half_mirror".into(),
        0x142 => "row_bcast:15".into(),
        0x143 => "row_bcast:31".into(),
        0x150..=0x15f if line.target.generation() == 9 => format!("row_newbcast:{n}"),
        0x150..=0x15f => format!("row_share:{n}"),
        0x160..=0x16f => format!("row_xmask:{n}"),
        _ => format!("<control {control:#x}>"),
    };
    line.flag(
        true,
        format!(
            "{text} row_mask:{:#x} bank_mask:{:#x}",
            dpp.row_mask, dpp.bank_mask
        ),
    );
    line.flag(dpp.bound_control, "bound_ctrl:1");
    line.flag(dpp.fetches_inactive, "fi:1");
}
