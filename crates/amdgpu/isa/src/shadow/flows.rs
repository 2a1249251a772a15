//! How undefined bits flow through each ALU instruction that does not simply mix all its sources.

use super::value::{Value, ones};

/// The sources, the carry or selector, and the width of the operation.
pub(super) type Flow = fn([Value; 3], Value, u32) -> Value;

/// The flow of floating-point arithmetic, and of whatever has no other.
pub(super) const MIX: Flow = |[a, b, c], flag, _| a.mix(b).mix(c).mix(flag);

/// By the mnemonic without `v_` and `pk_`. A carry is bit 32 of the result.
pub(super) fn vector(name: &str) -> Option<Flow> {
    let (stem, ty) = name.rsplit_once('_')?;
    if let Some(relation) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpx_")) {
        return compare(relation, ty);
    }
    Some(match name {
        "cndmask_b32" => |[a, b, _], second, _| b.chosen(second, a),
        "pack_b32_f16" => |[a, b, _], _, _| a | b.up(16),
        "bfe_u32" => |[a, first, width], _, _| cut(a.right(first, 32), width.low(5), false),
        "bfe_i32" => |[a, first, width], _, _| cut(a.right_signed(first, 32), width.low(5), true),
        "mul_u32_u24" => |[a, b, _], _, _| a.low(24) * b.low(24),
        "mul_i32_i24" => |[a, b, _], _, _| a.signed(24) * b.signed(24),
        "mad_u32_u24" => |[a, b, c], _, _| a.low(24) * b.low(24) + c,
        "mad_i32_i24" => |[a, b, c], _, _| a.signed(24) * b.signed(24) + c,
        "mul_hi_u32_u24" | "mul_hi_i32_i24" => |[a, b, _], _, _| (a.low(24) * b.low(24)).spread(),
        "mad_i64_i32" | "mad_i32_i16" => {
            |[a, b, c], _, width| a.signed(width / 2) * b.signed(width / 2) + c
        }
        "cvt_f32_ubyte0" => |[a, ..], _, _| a.field(0, 8).spread(),
        "cvt_f32_ubyte1" => |[a, ..], _, _| a.field(8, 8).spread(),
        "cvt_f32_ubyte2" => |[a, ..], _, _| a.field(16, 8).spread(),
        "cvt_f32_ubyte3" => |[a, ..], _, _| a.field(24, 8).spread(),
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => |[a, byte, into], _, _| {
            let first = byte.bits as u32 % 4 * 8;
            into.map(|bits| bits & !(0xff << first)) | a.mix(byte.low(2)).low(8).up(first)
        },
        _ if name.starts_with("cvt_pk") => |[a, b, _], _, _| a.spread().low(16) | b.spread().up(16),
        _ if ty.starts_with('f') => return None,
        _ => match stem {
            "or3" => |[a, b, c], _, _| a | b | c,
            "and_or" => |[a, b, c], _, _| a & b | c,
            "bfi" => |[mask, a, b], _, _| a & mask | b & !mask,
            "bfrev" => |[a, ..], _, _| a.map(|bits| bits.reverse_bits() >> 32).derived(),
            "alignbit" => |[a, b, n], _, _| (a.up(32) | b).right(n, 32),
            "alignbyte" => |[a, b, n], _, _| (a.up(32) | b).right(n.up(3), 32),
            "perm" => |[a, b, selectors], _, _| permuted(a.up(32) | b, selectors),
            "lshlrev" => |[n, a, _], _, width| a.left(n, width),
            "lshrrev" => |[n, a, _], _, width| a.right(n, width),
            "ashrrev" => |[n, a, _], _, width| a.right_signed(n, width),
            "lshl_or" => |[a, n, c], _, _| a.left(n, 32) | c,
            "lshl_add" => |[a, n, c], _, _| a.left(n, 32) + c,
            "add_lshl" => |[a, b, n], _, _| (a + b).left(n, 32),
            "add3" => |[a, b, c], _, _| a + b + c,
            "xad" => |[a, b, c], _, _| (a ^ b) + c,
            "subrev" | "subrev_co" => |[a, b, _], _, _| b - a,
            "subbrev_co" => |[a, b, _], borrow, _| b - a - borrow,
            "mad" | "mad_legacy" | "mad_u32" | "mad_u64" => |[a, b, c], _, _| a * b + c,
            // The third source is the lane's number.
            "mbcnt_lo_u32" => |[a, b, lane], _, _| a.low(lane.bits as u32).mix(b),
            "mbcnt_hi_u32" => {
                |[a, b, lane], _, _| a.low((lane.bits as u32).saturating_sub(32)).mix(b)
            }
            _ => return common(stem.trim_end_matches("_co")),
        },
    })
}

/// By the mnemonic without `s_`. A carry is bit 32 of the result.
pub(super) fn scalar(name: &str) -> Option<Flow> {
    let (stem, ty) = name.rsplit_once('_')?;
    if let Some(relation) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_")) {
        return compare(relation, ty);
    }
    Some(match stem {
        "cmov" | "cmovk" | "cselect" => |[a, b, _], first, _| a.chosen(first, b),
        "andn1" => |[a, b, _], _, _| !a & b,
        "andn2" => |[a, b, _], _, _| a & !b,
        "orn1" => |[a, b, _], _, _| !a | b,
        "orn2" => |[a, b, _], _, _| a | !b,
        "nand" => |[a, b, _], _, _| !(a & b),
        "nor" => |[a, b, _], _, _| !(a | b),
        "lshl" => |[a, n, _], _, width| a.left(n, width),
        "lshr" => |[a, n, _], _, width| a.right(n, width),
        "ashr" => |[a, n, _], _, width| a.right_signed(n, width),
        "bfe" if ty.starts_with('i') => {
            |[a, b, _], _, width| cut(a.right_signed(b, width), b.field(16, 7), true)
        }
        "bfe" => |[a, b, _], _, width| cut(a.right(b, width), b.field(16, 7), false),
        "bitset0" => |[n, old, _], _, width| old & !Value::known(1).left(n, width),
        "bitset1" => |[n, old, _], _, width| old | Value::known(1).left(n, width),
        "bitcmp0" | "bitcmp1" => |[a, n, _], _, width| a.right(n, width).derived(),
        "lshl1_add" => |[a, b, _], _, _| a.up(1) + b,
        "lshl2_add" => |[a, b, _], _, _| a.up(2) + b,
        "lshl3_add" => |[a, b, _], _, _| a.up(3) + b,
        "lshl4_add" => |[a, b, _], _, _| a.up(4) + b,
        "pack_ll_b32" => |[a, b, _], _, _| a.low(16) | b.up(16),
        "pack_lh_b32" => |[a, b, _], _, _| a.low(16) | b.field(16, 16).up(16),
        "pack_hh_b32" => |[a, b, _], _, _| a.field(16, 16) | b.field(16, 16).up(16),
        "sext_i32" if ty == "i8" => |[a, ..], _, _| a.signed(8),
        "sext_i32" => |[a, ..], _, _| a.signed(16),
        _ => return common(stem.trim_end_matches('k')),
    })
}

fn common(stem: &str) -> Option<Flow> {
    Some(match stem {
        "mov" => |[a, ..], _, _| a,
        "not" => |[a, ..], _, _| !a,
        "and" => |[a, b, _], _, _| a & b,
        "or" => |[a, b, _], _, _| a | b,
        "xor" => |[a, b, _], _, _| a ^ b,
        "xnor" => |[a, b, _], _, _| !(a ^ b),
        "add" => |[a, b, _], _, _| a + b,
        "sub" => |[a, b, _], _, _| a - b,
        "addc" => |[a, b, _], carry, _| a + b + carry,
        "subb" => |[a, b, _], borrow, _| a - b - borrow,
        "mul" | "mul_lo" => |[a, b, _], _, _| a * b,
        "mul_hi" => |[a, b, _], _, _| (a * b).spread(),
        _ => return None,
    })
}

/// An `or` of two vector registers. Packing fields never sets a bit that is already in use, so where
/// that happens the program is accumulating flags.
pub(super) const ACCUMULATING_OR: Flow = |[a, b, _], _, _| {
    let collides = |a: Value, b: Value| a.undefined & b.bits & !b.undefined != 0;
    match collides(a, b) || collides(b, a) {
        true => (a | b).derived(),
        false => a | b,
    }
};

fn compare(relation: &str, ty: &str) -> Option<Flow> {
    Some(match (relation, ty.chars().next()?) {
        (_, 'f') => return None,
        ("eq" | "ne" | "lg", _) => |[a, b, _], _, _| a.equals(b),
        ("lt" | "ge", 'u') => |[a, b, _], _, _| a.below(b),
        ("gt" | "le", 'u') => |[a, b, _], _, _| b.below(a),
        ("lt" | "ge", _) => |[a, b, _], _, width| a.biased(width).below(b.biased(width)),
        ("gt" | "le", _) => |[a, b, _], _, width| b.biased(width).below(a.biased(width)),
        _ => |_, _, _| Value::known(0),
    })
}

/// The low `width` bits of a value.
fn cut(value: Value, width: Value, signed: bool) -> Value {
    let kept = value.map(|bits| bits & ones(width.bits as u32));
    match signed {
        _ if !width.is_defined() => width.spread(),
        true => kept.signed(width.bits as u32),
        false => kept,
    }
}

fn permuted(bytes: Value, selectors: Value) -> Value {
    (0..4).fold(Value::known(0), |result, n| {
        let selector = selectors.field(8 * n, 8);
        let byte = match selector.bits as u32 {
            _ if !selector.is_defined() => selector.spread(),
            index @ 0..8 => bytes.field(8 * index, 8),
            sign @ 8..12 => bytes.field(16 * (sign - 8) + 15, 1).signed(1),
            constant => Value::known(u64::from(constant > 12) * 0xff),
        };
        result | byte.low(8).up(8 * n)
    })
}
