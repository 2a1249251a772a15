//! The longer floating-point lane functions. They use only operations that IEEE 754 defines
//! exactly, so results do not depend on the host's maths library.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::half;

/// What singles and doubles share. `$guard` is the power of two by which division scales operands.
macro_rules! common {
    ($module:ident, $t:ident, $bits:ty, $guard:expr, $huge_ratio:expr, $tiny:expr) => {
        pub(crate) mod $module {
            const FRACTION: u32 = $t::MANTISSA_DIGITS - 1;
            const BIAS: i32 = $t::MAX_EXP - 1;

            /// 2 to the power `n`, which must be a normal exponent.
            #[inline(always)]
            pub const fn power(n: i32) -> $t {
                $t::from_bits((n.wrapping_add(BIAS) as $bits) << FRACTION)
            }

            /// The biased exponent.
            #[inline(always)]
            pub fn exponent(x: $t) -> i32 {
                (x.abs().to_bits() >> FRACTION) as i32
            }

            #[inline(always)]
            pub fn flush(x: $t) -> $t {
                if x.abs() < $t::MIN_POSITIVE {
                    $t::copysign(0.0, x)
                } else {
                    x
                }
            }

            #[inline(always)]
            fn signals(x: $t) -> bool {
                x.is_nan() & (x.to_bits() & 1 << (FRACTION - 1) == 0)
            }

            #[inline(always)]
            fn quiet(x: $t) -> $t {
                $t::from_bits(x.to_bits() | 1 << (FRACTION - 1))
            }

            /// A NaN loses, and -0 is less than 0. In `IEEE` mode a signalling NaN wins.
            #[inline(always)]
            pub fn min<const IEEE: bool>(a: $t, b: $t) -> $t {
                let least = if (a < b) | b.is_nan() & !a.is_nan() {
                    a
                } else {
                    b
                };
                let least = if a == b {
                    $t::from_bits(a.to_bits() | b.to_bits())
                } else {
                    least
                };
                let signalling = if signals(a) { a } else { b };
                if IEEE & (signals(a) | signals(b)) {
                    quiet(signalling)
                } else {
                    least
                }
            }

            #[inline(always)]
            pub fn max<const IEEE: bool>(a: $t, b: $t) -> $t {
                -min::<IEEE>(-a, -b)
            }

            /// IEEE 754's `minimum`: a NaN wins, and a signalling one before a quiet one.
            #[inline(always)]
            pub fn minimum(a: $t, b: $t) -> $t {
                let nan = if signals(a) | a.is_nan() & !signals(b) {
                    a
                } else {
                    b
                };
                if a.is_nan() | b.is_nan() {
                    quiet(nan)
                } else {
                    min::<false>(a, b)
                }
            }

            #[inline(always)]
            pub fn maximum(a: $t, b: $t) -> $t {
                -minimum(-a, -b)
            }

            /// The mantissa in [0.5, 1) and the exponent. Zero, infinity and NaN have exponent 0.
            #[inline(always)]
            pub fn frexp(x: $t) -> ($t, i32) {
                let (normal, shift) = if x.abs() < $t::MIN_POSITIVE {
                    (x * power(64), 64)
                } else {
                    (x, 0)
                };
                let mantissa = normal.to_bits() & !$t::INFINITY.to_bits() | $t::to_bits(0.5);
                if x.is_finite() & (x != 0.0) {
                    ($t::from_bits(mantissa), exponent(normal) - BIAS + 1 - shift)
                } else {
                    (x, 0)
                }
            }

            /// Steps down stop a mantissa short of the denormals, so only one of them rounds.
            #[inline(always)]
            pub fn ldexp(x: $t, n: i32) -> $t {
                #[inline(always)]
                fn step(n: i32) -> i32 {
                    if n > BIAS {
                        BIAS
                    } else if n < 1 - BIAS {
                        2 - BIAS + FRACTION as i32
                    } else {
                        0
                    }
                }
                let first = step(n);
                let second = step(n.wrapping_sub(first));
                let rest = n.wrapping_sub(first + second).clamp(1 - BIAS, BIAS);
                x * power(first) * power(second) * power(rest)
            }

            /// Scales `value`, which is the numerator or the denominator, so that no step of the
            /// division meets a denormal. The flag says that the quotient must be scaled back.
            #[inline(always)]
            pub fn div_scale(value: $t, denominator: $t, numerator: $t) -> ($t, bool) {
                let (up, down) = (value * power($guard), value * power(-$guard));
                let (above, below) = (exponent(numerator), exponent(denominator));
                let (is_huge, is_tiny) =
                    (above - below >= $huge_ratio, below - above >= $huge_ratio);
                let is_denominator = value.to_bits() == denominator.to_bits();
                let scaled = if is_huge {
                    if is_denominator { up } else { value }
                } else if below >= 2 * BIAS - 1 {
                    if is_tiny & !is_denominator {
                        value
                    } else {
                        down
                    }
                } else if is_tiny {
                    if is_denominator { value } else { up }
                } else if (below == 0) | (above <= $tiny) {
                    up
                } else {
                    value
                };
                let has_zero = (numerator == 0.0) | (denominator == 0.0);
                (if has_zero { $t::NAN } else { scaled }, is_huge | is_tiny)
            }

            /// The division's last fused step. If `scale`, it undoes `div_scale`, in the direction
            /// that the size of the quotient estimate `c` shows, and still rounds only once.
            #[inline(always)]
            pub fn div_fmas(a: $t, b: $t, c: $t, scale: bool) -> $t {
                const DENORMAL_STEP: $t = power($guard + 1 - BIAS - FRACTION as i32);
                let sum = a.mul_add(b, c);
                if !scale {
                    sum
                } else if exponent(c) > BIAS {
                    sum * power($guard)
                } else {
                    // If the sum fell on a tie between denormals, what it rounded away decides.
                    let lost = a.mul_add(b, c - sum);
                    let tie =
                        (sum - sum * power(-$guard) * power($guard)).abs() == DENORMAL_STEP / 2.0;
                    let nudge = if tie & (lost != 0.0) {
                        (DENORMAL_STEP / 2.0).copysign(lost)
                    } else {
                        -0.0
                    };
                    (sum + nudge) * power(-$guard)
                }
            }

            /// Gives the quotient its sign, and handles the operands that the iteration cannot.
            #[inline(always)]
            pub fn div_fixup(quotient: $t, denominator: $t, numerator: $t) -> $t {
                let (d, n) = (denominator.abs(), numerator.abs());
                let underflows = exponent(n) - exponent(d) < -BIAS - FRACTION as i32;
                let magnitude = if (d == 0.0) | (n == $t::INFINITY) {
                    $t::INFINITY
                } else if (d == $t::INFINITY) | (n == 0.0) | underflows {
                    0.0
                } else if quotient.is_nan() {
                    $t::INFINITY
                } else {
                    quotient
                };
                if n.is_nan() | d.is_nan() {
                    quiet(if n.is_nan() { numerator } else { denominator })
                } else if (d == n) & ((d == 0.0) | (d == $t::INFINITY)) {
                    quiet($t::NEG_INFINITY)
                } else {
                    magnitude.copysign($t::from_bits(denominator.to_bits() ^ numerator.to_bits()))
                }
            }
        }
    };
}

common!(single, f32, u32, 64, 96, 24);
common!(double, f64, u64, 128, 768, 53);

#[inline(always)]
pub(crate) fn median<const IEEE: bool>(a: f32, b: f32, c: f32) -> f32 {
    use single::{max, min};
    let most = max::<IEEE>(max::<IEEE>(a, b), c);
    let first = if most == a { b } else { a };
    let second = if (most == a) | (most == b) { c } else { b };
    if a.is_nan() | b.is_nan() | c.is_nan() {
        min::<IEEE>(min::<IEEE>(a, b), c)
    } else {
        max::<IEEE>(first, second)
    }
}

/// Rounds twice, and has no denormals.
#[inline(always)]
pub(crate) fn single_mad(a: f32, b: f32, c: f32) -> f32 {
    use single::flush;
    flush(flush(flush(a) * flush(b)) + flush(c))
}

#[inline(always)]
pub(crate) fn half_mad(a: f32, b: f32, c: f32) -> f32 {
    use half::{flush, narrow, widen};
    flush(flush(widen(narrow(flush(a) * flush(b)))) + flush(c))
}

/// The nearest 16-bit integer toward zero, in the low bits.
#[inline(always)]
pub(crate) fn to_short<const SIGNED: bool>(a: f32) -> u32 {
    let least = if SIGNED { -32768.0 } else { 0.0 };
    to_integer(a.into(), least, least + 65535.0) & 0xffff
}

/// Zero times anything is zero.
#[inline(always)]
pub(crate) fn legacy_mul(a: f32, b: f32) -> f32 {
    if (a == 0.0) | (b == 0.0) { 0.0 } else { a * b }
}

/// The dot product of two pairs of halves, plus `c`. It has no denormals, whatever the mode.
#[inline(always)]
pub(crate) fn half_dot(a: u32, b: u32, c: f32) -> f32 {
    use half::{flush, widen};
    let low = flush(widen(a)) * flush(widen(b));
    let high = flush(widen(a >> 16)) * flush(widen(b >> 16));
    single::flush((f64::from(low) + f64::from(high) + f64::from(single::flush(c))) as f32)
}

/// Whether a float is in one of `classes`. `top` is its top dword, with `fraction` bits of mantissa.
#[inline(always)]
pub(crate) fn is_class(top: u32, rest: u32, fraction: u32, classes: u32) -> bool {
    let magnitude = (top & 0x7fff_ffff | u32::from(rest != 0)) as i32;
    let infinity = i32::MAX >> fraction << fraction;
    // Zero, denormal, normal, infinity: the positive classes count up from 6, the negative down from 5.
    let rank = u32::from(magnitude > 0)
        + u32::from(magnitude >= 1 << fraction)
        + u32::from(magnitude >= infinity);
    let class = if magnitude > infinity {
        top >> (fraction - 1) & 1
    } else if (top as i32) < 0 {
        5 - rank
    } else {
        6 + rank
    };
    classes >> class & 1 == 1
}

/// Adding this leaves an integer's two's complement in the low bits of a double.
const INTEGER_BIAS: f64 = (3u64 << 51) as f64;

/// Truncates and saturates; NaN gives 0. Unlike `as`, this vectorises.
#[inline(always)]
pub(crate) fn to_integer(x: f64, least: f64, most: f64) -> u32 {
    let x = if x.is_nan() {
        0.0
    } else {
        x.clamp(least, most)
    };
    (x.trunc() + INTEGER_BIAS).to_bits() as u32
}

#[inline(always)]
pub(crate) fn to_signed(x: f64) -> i32 {
    to_integer(x, i32::MIN.into(), i32::MAX.into()) as i32
}

/// Maps [-1, 1] to 16 signed bits.
#[inline(always)]
pub(crate) fn snorm(x: f32) -> u32 {
    let scaled = (f64::from(x) * 32767.0).round_ties_even();
    to_integer(scaled, -32767.0, 32767.0) & 0xffff
}

/// Maps [0, 1] to 16 unsigned bits.
#[inline(always)]
pub(crate) fn unorm(x: f32) -> u32 {
    to_integer((f64::from(x) * 65535.0).round_ties_even(), 0.0, 65535.0)
}

macro_rules! horner {
    ($x:ident; $last:expr) => { $last };
    ($x:ident; $first:expr, $($rest:expr),*) => { $x.mul_add(horner!($x; $($rest),*), $first) };
}

const fn inverse_factorial(n: u32) -> f64 {
    if n == 0 {
        1.0
    } else {
        inverse_factorial(n - 1) / n as f64
    }
}

/// The coefficients of the exponential's Taylor series.
const E: [f64; 16] = {
    let mut terms = [0.0; 16];
    let mut n = 0;
    while n < terms.len() {
        terms[n] = inverse_factorial(n as u32);
        n += 1;
    }
    terms
};

#[inline(always)]
pub(crate) fn exp2(x: f32) -> f32 {
    let x = f64::from(x.clamp(-200.0, 200.0));
    let biased = x + INTEGER_BIAS;
    let t = (x - (biased - INTEGER_BIAS)) * LN_2;
    let scale = f64::from_bits(biased.to_bits().wrapping_add(1023) << 52);
    (horner!(t; E[0], E[1], E[2], E[3], E[4], E[5], E[6], E[7], E[8]) * scale) as f32
}

/// `x` must not be denormal.
#[inline(always)]
pub(crate) fn log2(x: f32) -> f32 {
    let exponent = x.to_bits().wrapping_sub((FRAC_1_SQRT_2 as f32).to_bits()) as i32 >> 23;
    let mantissa = f64::from(f32::from_bits(
        x.to_bits().wrapping_sub((exponent << 23) as u32),
    ));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let z = s * s;
    let series = horner!(z; 1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0);
    let logarithm = (s * series).mul_add(2.0 * LOG2_E, exponent.into()) as f32;
    if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else if x.is_finite() {
        logarithm
    } else {
        x
    }
}

/// The sine of at most a quarter turn.
#[inline(always)]
fn quarter_sine(turns: f64) -> f32 {
    let t = turns * TAU;
    let z = -t * t;
    (t * horner!(z; E[1], E[3], E[5], E[7], E[9], E[11], E[13], E[15])) as f32
}

#[inline(always)]
pub(crate) fn sin(turns: f32) -> f32 {
    let part = f64::from(turns - turns.round_ties_even());
    let folded = if part.abs() > 0.25 {
        0.5f64.copysign(part) - part
    } else {
        part
    };
    if turns == 0.0 {
        turns
    } else {
        quarter_sine(folded)
    }
}

#[inline(always)]
pub(crate) fn cos(turns: f32) -> f32 {
    quarter_sine(0.25 - f64::from(turns - turns.round_ties_even()).abs())
}

/// The first 1201 bits of 2 / pi.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// A 53-bit segment of 2 / pi, past the bits whose product with `x` is a multiple of four.
#[inline(never)]
pub(crate) fn trig_preop(x: f64, segment: u32) -> f64 {
    let exponent = double::exponent(x);
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |n: i32| {
        u128::from(
            TWO_OVER_PI
                .get((skipped / 64 + n) as usize)
                .copied()
                .unwrap_or(0),
        )
    };
    let bits = ((word(0) << 64 | word(1)) << (skipped % 64) >> (128 - 53)) as u64;
    double::ldexp(
        bits as f64,
        -53 - skipped + if exponent >= 1968 { 128 } else { 0 },
    )
}

/// The face, the two coordinates on it and twice the major axis of a cube map direction.
#[inline(always)]
pub(crate) fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 {
            [5.0, -x, -y, 2.0 * z]
        } else {
            [4.0, x, -y, 2.0 * z]
        }
    } else if y.abs() >= x.abs() {
        if y < 0.0 {
            [3.0, x, -z, 2.0 * y]
        } else {
            [2.0, x, z, 2.0 * y]
        }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
