//! Conversions between number formats.

use super::directed::Rounded;
use super::half::narrow_toward_zero;
use super::lane::f16;
use super::math::to_integer;
use super::{Def, Traits};

#[inline(always)]
fn signed(x: impl Into<f64>) -> i32 {
    to_integer(x.into(), i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
fn unsigned(x: impl Into<f64>) -> u32 {
    to_integer(x.into(), 0.0, u32::MAX.into())
}

/// Maps [-1, 1] to 16 signed bits.
#[inline(always)]
fn snorm(x: f32) -> u32 {
    to_integer(
        (f64::from(x) * 32767.0).round_ties_even(),
        -32767.0,
        32767.0,
    ) & 0xffff
}

/// Maps [0, 1] to 16 unsigned bits.
#[inline(always)]
fn unorm(x: f32) -> u32 {
    to_integer((f64::from(x) * 65535.0).round_ties_even(), 0.0, 65535.0)
}

#[inline(always)]
fn insert_byte(x: f32, byte: u32, into: u32) -> u32 {
    let shift = byte % 4 * 8;
    into & !(0xff << shift) | to_integer(x.round_ties_even().into(), 0.0, 255.0) << shift
}

#[inline(always)]
fn saturate_16(x: i32) -> u32 {
    x.clamp(-0x8000, 0x7fff) as u32 & 0xffff
}

pub(super) fn named(name: &str) -> Option<Def> {
    let halves = Traits::SELECTS_HALVES;
    Some(match name.strip_prefix("cvt_")? {
        "f32_i32" => op!(a: i32 => f32: a as f32).rounded(Rounded::FromSigned),
        "f32_u32" => op!(a: u32 => f32: a as f32).rounded(Rounded::FromUnsigned),
        "f16_i16" => op!(a: i16 => f16: a.into()).rounded(Rounded::FromSigned),
        "f16_u16" => op!(a: u16 => f16: a.into()).rounded(Rounded::FromUnsigned),
        "f64_i32" => op!(a: i32 => f64: a.into()),
        "f64_u32" => op!(a: u32 => f64: a.into()),
        "f16_f32" => op!(a: f32 => f16: a).rounded(Rounded::Narrow),
        "f32_f64" => op!(a: f64 => f32: a as f32).rounded(Rounded::Narrow),
        "f32_f16" => op!(a: f16 => f32: a),
        "f64_f32" => op!(a: f32 => f64: a.into()),
        "i32_f32" => op!(a: f32 => i32: signed(a)),
        "u32_f32" => op!(a: f32 => u32: unsigned(a)),
        "i32_f64" => op!(a: f64 => i32: signed(a)),
        "u32_f64" => op!(a: f64 => u32: unsigned(a)),
        "i16_f16" => op!(a: f16 => i16: to_integer(a.into(), -32768.0, 32767.0) as i16),
        "u16_f16" => op!(a: f16 => u16: to_integer(a.into(), 0.0, 65535.0) as u16),
        "rpi_i32_f32" => op!(a: f32 => i32: signed((f64::from(a) + 0.5).floor())),
        "flr_i32_f32" => op!(a: f32 => i32: signed(a.floor())),
        "off_f32_i4" => op!(a: i32 => f32: (a << 28 >> 28) as f32 / 16.0),
        "f32_ubyte0" => op!(a: i32 => f32: (a & 0xff) as f32),
        "f32_ubyte1" => op!(a: i32 => f32: (a >> 8 & 0xff) as f32),
        "f32_ubyte2" => op!(a: i32 => f32: (a >> 16 & 0xff) as f32),
        "f32_ubyte3" => op!(a: i32 => f32: (a >> 24 & 0xff) as f32),
        "norm_i16_f16" => op!(a: f16 => u16: snorm(a) as u16),
        "norm_u16_f16" => op!(a: f16 => u16: unorm(a) as u16),
        "pknorm_i16_f32" => op!(a: f32, b: f32 => u32: snorm(a) | snorm(b) << 16),
        "pknorm_u16_f32" => op!(a: f32, b: f32 => u32: unorm(a) | unorm(b) << 16),
        "pknorm_i16_f16" => op!(a: f16, b: f16 => u32: snorm(a) | snorm(b) << 16).with(halves),
        "pknorm_u16_f16" => op!(a: f16, b: f16 => u32: unorm(a) | unorm(b) << 16).with(halves),
        "pkrtz_f16_f32" => {
            op!(a: f32, b: f32 => u32: narrow_toward_zero(a) | narrow_toward_zero(b) << 16)
        }
        "pk_u16_u32" => op!(a: u32, b: u32 => u32: a.min(0xffff) | b.min(0xffff) << 16),
        "pk_i16_i32" => op!(a: i32, b: i32 => u32: saturate_16(a) | saturate_16(b) << 16),
        "pk_u8_f32" => op!(a: f32, byte: u32, into: u32 => u32: insert_byte(a, byte, into)),
        "pkaccum_u8_f32" => named("cvt_pk_u8_f32")?.with(Traits::ACCUMULATES),
        _ => return None,
    })
}
