//! Integer arithmetic, bit operations and moves.

use super::lane::Split;
use super::{Def, Traits};

/// The instructions of 16 and 32 bits, signed and unsigned, by their name without the type.
macro_rules! any_width {
    ($name:ident, $t:ty) => {
        fn $name(stem: &str) -> Option<Def> {
            Some(match stem {
                "add" => op!(a: $t, b: $t => $t: a.wrapping_add(b)).saturating(op!(a: $t, b: $t => $t: a.saturating_add(b))),
                "sub" => op!(a: $t, b: $t => $t: a.wrapping_sub(b)).saturating(op!(a: $t, b: $t => $t: a.saturating_sub(b))),
                "min" => op!(a: $t, b: $t => $t: a.min(b)),
                "max" => op!(a: $t, b: $t => $t: a.max(b)),
                "min3" => op!(a: $t, b: $t, c: $t => $t: a.min(b).min(c)),
                "max3" => op!(a: $t, b: $t, c: $t => $t: a.max(b).max(c)),
                "med3" => op!(a: $t, b: $t, c: $t => $t: a.min(b).max(a.max(b).min(c))),
                "lshrrev" | "ashrrev" => op!(n: $t, a: $t => $t: a.wrapping_shr(n as u32)),
                _ => return None,
            })
        }
    };
}

any_width!(unsigned_16, u16);
any_width!(signed_16, i16);
any_width!(unsigned_32, u32);
any_width!(signed_32, i32);

/// A product of `$t` sources after `$narrow`, plus an optional `$sum`, that wraps or saturates.
macro_rules! product {
    ($t:ty, $narrow:path $(, $c:ident)? => $sum:ty) => {
        op!(a: $t, b: $t $(, $c: $sum)? => $sum: <$sum>::from($narrow(a)).wrapping_mul($narrow(b).into())$(.wrapping_add($c))?)
            .saturating(op!(a: $t, b: $t $(, $c: $sum)? => $sum: {
                let exact = i64::from($narrow(a)) * i64::from($narrow(b)) $(+ i64::from($c))?;
                exact.clamp(<$sum>::MIN.into(), <$sum>::MAX.into()) as $sum
            }))
    };
}

/// An operation with a carry that, under `clamp`, gives `$limit` when it carries.
macro_rules! carrying {
    ($($name:ident: $t:ty),* => $result:ty, $limit:expr, $body:expr) => {
        op!($($name: $t),* => ($result, bool): $body).saturating(op!($($name: $t),* => ($result, bool): {
            let (value, carry) = $body;
            (if carry { $limit } else { value }, carry)
        }))
    };
}

/// `$base` plus an addend, that wraps or saturates.
macro_rules! summed {
    ($a:ident, $b:ident: $base:expr) => {
        op!($a: u32, $b: u32, c: u32 => u32: c.wrapping_add($base))
            .saturating(op!($a: u32, $b: u32, c: u32 => u32: c.saturating_add($base)))
    };
}

// Carries come from the top bits, which vectorises where `overflowing_add` does not.
#[inline(always)]
fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, ((a & b | (a | b) & !sum) as i32) < 0)
}

#[inline(always)]
fn sub(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
    (difference, ((!a & b | (!a | b) & difference) as i32) < 0)
}

#[inline(always)]
fn mad_u64(a: u32, b: u32, c: Split<u32>) -> (Split<u32>, bool) {
    let (low, carry) = add(a.wrapping_mul(b), c.low, false);
    let (high, carry) = add(((u64::from(a) * u64::from(b)) >> 32) as u32, c.high, carry);
    (Split { high, low }, carry)
}

#[inline(always)]
fn shift_left(a: Split<u32>, n: u32) -> Split<u32> {
    let low = a.low.wrapping_shl(n);
    let high = a.high.wrapping_shl(n) | (a.low >> 1).wrapping_shr(!n);
    if n & 32 == 0 {
        Split { high, low }
    } else {
        Split { high: low, low: 0 }
    }
}

/// `$fill` is what comes in from the left.
macro_rules! shift_right {
    ($a:ident, $n:ident, $fill:expr) => {{
        let (high, low) = ($a.high.wrapping_shr($n), funnel($a.high as u32, $a.low, $n));
        if $n & 32 == 0 {
            Split { high, low }
        } else {
            Split {
                high: $fill,
                low: high as u32,
            }
        }
    }};
}

/// The flag is bit 64 of the exact sum.
#[inline(always)]
fn mad_i64(a: i32, b: i32, c: i64) -> (i64, bool) {
    let product = i64::from(a) * i64::from(b);
    let sum = product.wrapping_add(c);
    (sum, (product & c | (product | c) & !sum) < 0)
}

#[inline(always)]
fn u24(a: u32) -> u32 {
    a & 0xff_ffff
}

#[inline(always)]
fn i24(a: i32) -> i32 {
    a << 8 >> 8
}

#[inline(always)]
fn ones(count: u32) -> u32 {
    !u32::MAX.wrapping_shl(count)
}

#[inline(always)]
fn signed_field(a: i32, first: u32, width: u32) -> i32 {
    let unused = width.wrapping_neg();
    if width.is_multiple_of(32) {
        0
    } else {
        a.wrapping_shr(first)
            .wrapping_shl(unused)
            .wrapping_shr(unused)
    }
}

#[inline(always)]
fn funnel(high: u32, low: u32, shift: u32) -> u32 {
    (high << 1).wrapping_shl(!shift) | low.wrapping_shr(shift)
}

/// A bit position, or -1 where there is none.
#[inline(always)]
fn position(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

#[inline(always)]
fn byte(a: u32, n: u32) -> u32 {
    a.wrapping_shr(n.wrapping_mul(8)) & 0xff
}

/// `$body` for each of the four bytes, summed.
macro_rules! bytes {
    ($n:ident: $body:expr) => {
        { let $n = 0; $body } + { let $n = 1; $body } + { let $n = 2; $body } + { let $n = 3; $body }
    };
}

#[inline(always)]
fn select_byte(high: u32, low: u32, selector: u32) -> u32 {
    let (whole, signs) = (
        if selector & 4 == 0 { low } else { high },
        if selector & 2 == 0 { low } else { high },
    );
    let sign = (signs >> (15 + (selector & 1) * 16) & 1) * 0xff;
    if selector < 8 {
        byte(whole, selector)
    } else if selector < 12 {
        sign
    } else {
        u32::from(selector > 12) * 0xff
    }
}

#[inline(always)]
fn sad(a: u32, b: u32) -> u32 {
    bytes!(n: byte(a, n).abs_diff(byte(b, n)))
}

/// Bytes that are zero in the reference do not count.
#[inline(always)]
fn masked_sad(a: u32, reference: u32) -> u32 {
    bytes!(n: if byte(reference, n) == 0 { 0 } else { byte(a, n).abs_diff(byte(reference, n)) })
}

/// Four sums of differences, from windows of `a` one byte apart, into four 16-bit accumulators.
#[inline(always)]
fn quad_sad(a: u64, b: u32, sums: u64, sad: fn(u32, u32) -> u32) -> u64 {
    bytes!(n: u64::from(((sums >> (16 * n)) as u16).wrapping_add(sad((a >> (8 * n)) as u32, b) as u16)) << (16 * n))
}

/// The bits of a mask's dword that belong to lanes below `lane`, counted from that dword's first.
#[inline(always)]
fn below(lane: i32) -> u32 {
    if lane >= 32 {
        u32::MAX
    } else {
        ones(lane.max(0) as u32)
    }
}

pub(super) fn named(name: &str) -> Option<Def> {
    use std::convert::identity;
    let def = match name {
        "mov_b32" => op!(a: u32 => u32: a),
        "cndmask_b32" => op!(a: u32, b: u32, second: bool => u32: if second { b } else { a }),
        "not_b32" => op!(a: u32 => u32: !a),
        "and_b32" => op!(a: u32, b: u32 => u32: a & b),
        "or_b32" => op!(a: u32, b: u32 => u32: a | b),
        "xor_b32" => op!(a: u32, b: u32 => u32: a ^ b),
        "xnor_b32" => op!(a: u32, b: u32 => u32: !(a ^ b)),
        "or3_b32" => op!(a: u32, b: u32, c: u32 => u32: a | b | c),
        "and_or_b32" => op!(a: u32, b: u32, c: u32 => u32: a & b | c),
        "bfi_b32" => op!(mask: u32, a: u32, b: u32 => u32: a & mask | b & !mask),
        "bfm_b32" => op!(width: u32, first: u32 => u32: ones(width).wrapping_shl(first)),
        "bfe_u32" => op!(a: u32, first: u32, width: u32 => u32: a.wrapping_shr(first) & ones(width)),
        "bfe_i32" => op!(a: i32, first: u32, width: u32 => i32: signed_field(a, first, width)),
        "bfrev_b32" => op!(a: u32 => u32: a.reverse_bits()),
        "bcnt_u32_b32" => op!(a: u32, b: u32 => u32: a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => {
            op!(a: u32, b: u32, lane: i32 => u32: (a & below(lane)).count_ones().wrapping_add(b)).with(Traits::LANE_NUMBER)
        }
        "mbcnt_hi_u32_b32" => {
            op!(a: u32, b: u32, lane: i32 => u32: (a & below(lane.wrapping_sub(32))).count_ones().wrapping_add(b))
                .with(Traits::LANE_NUMBER)
        }
        "ffbh_u32" => op!(a: u32 => u32: position(a.leading_zeros())),
        "ffbh_i32" => op!(a: i32 => u32: position((a ^ a >> 31).leading_zeros())),
        "ffbl_b32" => op!(a: u32 => u32: position(a.trailing_zeros())),
        "alignbit_b32" => op!(a: u32, b: u32, n: u32 => u32: funnel(a, b, n)),
        "alignbyte_b32" => op!(a: u32, b: u32, n: u32 => u32: funnel(a, b, n << 3)),
        "perm_b32" => op!(a: u32, b: u32, selectors: u32 => u32: bytes!(n: select_byte(a, b, byte(selectors, n)) << (8 * n))),
        "lshlrev_b16" => op!(n: u16, a: u16 => u16: a.wrapping_shl(n.into())),
        "lshlrev_b32" => op!(n: u32, a: u32 => u32: a.wrapping_shl(n)),
        "lshlrev_b64" => op!(n: u32, a: Split<u32> => Split<u32>: shift_left(a, n)),
        "lshrrev_b64" => op!(n: u32, a: Split<u32> => Split<u32>: shift_right!(a, n, 0)),
        "ashrrev_i64" => op!(n: u32, a: Split<i32> => Split<i32>: shift_right!(a, n, a.high >> 31)),
        "lshl_or_b32" => op!(a: u32, n: u32, c: u32 => u32: a.wrapping_shl(n) | c),
        "lshl_add_u32" => op!(a: u32, n: u32, c: u32 => u32: a.wrapping_shl(n).wrapping_add(c)),
        "add_lshl_u32" => op!(a: u32, b: u32, n: u32 => u32: a.wrapping_add(b).wrapping_shl(n)),
        "add3_u32" => op!(a: u32, b: u32, c: u32 => u32: a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => op!(a: u32, b: u32, c: u32 => u32: (a ^ b).wrapping_add(c)),
        "subrev_u16" => op!(a: u16, b: u16 => u16: b.wrapping_sub(a)).saturating(op!(a: u16, b: u16 => u16: b.saturating_sub(a))),
        "subrev_u32" => op!(a: u32, b: u32 => u32: b.wrapping_sub(a)).saturating(op!(a: u32, b: u32 => u32: b.saturating_sub(a))),
        "add_co_u32" => carrying!(a: u32, b: u32 => u32, u32::MAX, add(a, b, false)),
        "sub_co_u32" => carrying!(a: u32, b: u32 => u32, 0, sub(a, b, false)),
        "subrev_co_u32" => carrying!(a: u32, b: u32 => u32, 0, sub(b, a, false)),
        "addc_co_u32" => carrying!(a: u32, b: u32, carry: bool => u32, u32::MAX, add(a, b, carry)),
        "subb_co_u32" => carrying!(a: u32, b: u32, borrow: bool => u32, 0, sub(a, b, borrow)),
        "subbrev_co_u32" => carrying!(a: u32, b: u32, borrow: bool => u32, 0, sub(b, a, borrow)),
        "mad_u64_u32" => carrying!(a: u32, b: u32, c: Split<u32> => Split<u32>, Split { high: !0, low: !0 }, mad_u64(a, b, c)),
        "mad_i64_i32" => op!(a: i32, b: i32, c: i64 => (i64, bool): mad_i64(a, b, c)).saturating(
            op!(a: i32, b: i32, c: i64 => (i64, bool): (c.saturating_add(i64::from(a) * i64::from(b)), mad_i64(a, b, c).1)),
        ),
        "mul_lo_u16" => op!(a: u16, b: u16 => u16: a.wrapping_mul(b)),
        "mul_lo_u32" => op!(a: u32, b: u32 => u32: a.wrapping_mul(b)),
        "mul_hi_u32" => op!(a: u32, b: u32 => u32: ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => op!(a: i32, b: i32 => i32: ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_hi_u32_u24" => op!(a: u32, b: u32 => u32: ((u64::from(u24(a)) * u64::from(u24(b))) >> 32) as u32),
        "mul_hi_i32_i24" => op!(a: i32, b: i32 => i32: ((i64::from(i24(a)) * i64::from(i24(b))) >> 32) as i32),
        "mul_u32_u24" => product!(u32, u24 => u32),
        "mul_i32_i24" => product!(i32, i24 => i32),
        "mad_u32_u24" => product!(u32, u24, c => u32),
        "mad_i32_i24" => product!(i32, i24, c => i32),
        "mad_u16" | "mad_legacy_u16" => product!(u16, identity, c => u16),
        "mad_i16" | "mad_legacy_i16" => product!(i16, identity, c => i16),
        "mad_u32_u16" => product!(u16, identity, c => u32),
        "mad_i32_i16" => product!(i16, identity, c => i32),
        "sad_u8" => summed!(a, b: sad(a, b)),
        "sad_hi_u8" => summed!(a, b: sad(a, b) << 16),
        "sad_u16" => summed!(a, b: (a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)),
        "sad_u32" => summed!(a, b: a.abs_diff(b)),
        "msad_u8" => summed!(a, b: masked_sad(a, b)),
        "qsad_pk_u16_u8" => op!(a: u64, b: u32, sums: u64 => u64: quad_sad(a, b, sums, sad)),
        "mqsad_pk_u16_u8" => op!(a: u64, b: u32, sums: u64 => u64: quad_sad(a, b, sums, masked_sad)),
        "lerp_u8" => op!(a: u32, b: u32, up: u32 => u32: bytes!(n: (byte(a, n) + byte(b, n) + (byte(up, n) & 1)) >> 1 << (8 * n))),
        "sat_pk_u8_i16" => op!(a: i32 => u32: ((a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8) as u32),
        _ => match name.rsplit_once('_')? {
            (stem, "u16" | "b16") => unsigned_16(stem)?,
            (stem, "i16") => signed_16(stem)?,
            (stem, "u32" | "b32") => unsigned_32(stem)?,
            (stem, "i32") => signed_32(stem)?,
            _ => return None,
        },
    };
    let selects = def.src[0].is_16_bit()
        && (def.arity() == 3 && !name.contains("legacy") || matches!(name, "add_i16" | "sub_i16"));
    Some(def.with(if selects {
        Traits::SELECTS_HALVES
    } else {
        Traits::empty()
    }))
}
