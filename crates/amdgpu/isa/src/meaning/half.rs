//! Conversions between halves and singles, without branches so that they vectorise.

/// The bit that makes a NaN a quiet one.
const QUIET: u32 = 0x200;

/// The value of the half in the low bits. A signalling NaN stays one.
#[inline(always)]
pub(crate) fn widen(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let single = if magnitude >= 0x7c00 {
        magnitude << 13 | 0x7f80_0000
    } else if magnitude >= 0x400 {
        (magnitude << 13) + (112 << 23)
    } else {
        (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits()
    };
    f32::from_bits(single | (bits & 0x8000) << 16)
}

/// Rounds to nearest even. A NaN keeps its sign and the top of its payload, so this undoes
/// [`widen`].
#[inline(always)]
pub(crate) fn narrow(value: f32) -> u32 {
    let magnitude = value.to_bits() & 0x7fff_ffff;
    let half = if magnitude < 113 << 23 {
        // The last place of a single near 0.5 is that of a denormal half.
        (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits())
    } else {
        ((magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00)
    };
    let top = magnitude >> 13 & 0x7fff;
    let nan = if top == 0x7c00 { top | QUIET } else { top };
    (if value.is_nan() { nan } else { half }) | value.to_bits() >> 16 & 0x8000
}

#[inline(always)]
pub(crate) fn narrow_quietly(value: f32) -> u32 {
    narrow(value) | if value.is_nan() { QUIET } else { 0 }
}

#[inline(always)]
pub(crate) fn narrow_toward_zero(value: f32) -> u32 {
    let nearest = narrow_quietly(value);
    nearest - u32::from(widen(nearest).abs() > value.abs())
}

/// The half in the low bits. An infinity becomes the largest half if bit 0 of `step` is set.
#[inline(always)]
pub(crate) fn limit(bits: u32, step: u32) -> u32 {
    (bits & 0xffff) - (step & u32::from(bits & 0x7fff == 0x7c00))
}
