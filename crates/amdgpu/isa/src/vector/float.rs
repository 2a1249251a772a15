//! Floating-point arithmetic on halves, singles and doubles.

use super::directed::Rounded;
use super::lane::{HalfBits, f16};
use super::math::{self, double, single};
use super::{Def, Traits, half};

/// The instructions of all three precisions, by their name without the type.
macro_rules! any_precision {
    ($name:ident, $t:ident, $math:ident, $fma:path, $int:ty, $below_one:expr) => {
        fn $name(stem: &str) -> Option<Def> {
            let fma = op!(a: $t, b: $t, c: $t => $t: $fma(a, b, c)).rounded(Rounded::Fma);
            Some(match stem {
                "add" => op!(a: $t, b: $t => $t: a + b).rounded(Rounded::Add),
                "sub" => op!(a: $t, b: $t => $t: a - b).rounded(Rounded::Sub),
                "subrev" => op!(a: $t, b: $t => $t: b - a).rounded(Rounded::ReverseSub),
                "mul" => op!(a: $t, b: $t => $t: a * b).rounded(Rounded::Mul),
                "fma" | "fma_legacy" => fma,
                "fmac" => fma.with(Traits::ACCUMULATES),
                "min" => op!(a: $t, b: $t => $t: $math::min(a, b)).with(Traits::ORDERS),
                "max" => op!(a: $t, b: $t => $t: $math::max(a, b)).with(Traits::ORDERS),
                "trunc" => op!(a: $t => $t: a.trunc()),
                "ceil" => op!(a: $t => $t: a.ceil()),
                "floor" => op!(a: $t => $t: a.floor()),
                "rndne" => op!(a: $t => $t: a.round_ties_even()),
                "fract" => op!(a: $t => $t: (a - a.floor()).clamp(0.0, $below_one)),
                "ldexp" => op!(a: $t, n: $int => $t: $math::ldexp(a, n.into())).rounded(Rounded::Scale),
                "frexp_mant" => op!(a: $t => $t: $math::frexp(a).0),
                "frexp_exp_i16" | "frexp_exp_i32" => op!(a: $t => $int: $math::frexp(a).1 as $int),
                "div_fixup" | "div_fixup_legacy" => op!(q: $t, d: $t, n: $t => $t: $math::div_fixup(q, d, n)),
                _ => return None,
            })
        }
    };
}

any_precision!(any_half, f16, single, half::fma, i16, 1.0 - 1.0 / 2048.0);
any_precision!(any_single, f32, single, f32::mul_add, i32, 1f32.next_down());
any_precision!(any_double, f64, double, f64::mul_add, i32, 1f64.next_down());

/// Those of halves and singles. `$flush` is for the ones that ignore the denormal mode.
macro_rules! narrow_precision {
    ($name:ident, $t:ident, $flush:path, $mad:ident) => {
        fn $name(stem: &str) -> Option<Def> {
            use single::{max, min};
            let mad = op!(a: $t, b: $t, c: $t => $t: $mad(a, b, c)).with(Traits::ROUNDS);
            Some(match stem {
                "mad" | "mad_legacy" => mad,
                "mac" => mad.with(Traits::ACCUMULATES),
                "madmk" => mad.with(Traits::LITERAL_FACTOR),
                "madak" => mad.with(Traits::LITERAL_ADDEND),
                "min3" => op!(a: $t, b: $t, c: $t => $t: min(min(a, b), c)).with(Traits::ORDERS),
                "max3" => op!(a: $t, b: $t, c: $t => $t: max(max(a, b), c)).with(Traits::ORDERS),
                "med3" => op!(a: $t, b: $t, c: $t => $t: median(a, b, c)).with(Traits::ORDERS),
                "rcp" | "rcp_iflag" => op!(a: $t => $t: $flush(1.0 / $flush(a))),
                "sqrt" => op!(a: $t => $t: $flush(a).sqrt()),
                "rsq" => op!(a: $t => $t: (1.0 / f64::from($flush(a)).sqrt()) as f32),
                "exp" | "exp_legacy" => op!(a: $t => $t: $flush(math::exp2(a))),
                "log" | "log_legacy" => op!(a: $t => $t: math::log2($flush(a))),
                "sin" => op!(a: $t => $t: math::sin(a)),
                "cos" => op!(a: $t => $t: math::cos(a)),
                _ => return None,
            })
        }
    };
}

narrow_precision!(narrow_half, f16, std::convert::identity, half_mad);
narrow_precision!(narrow_single, f32, single::flush, single_mad);

#[inline(always)]
fn median(a: f32, b: f32, c: f32) -> f32 {
    use single::{max, min};
    if a.is_nan() | b.is_nan() | c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// Rounds twice, and has no denormals.
#[inline(always)]
fn single_mad(a: f32, b: f32, c: f32) -> f32 {
    use single::flush;
    flush(flush(flush(a) * flush(b)) + flush(c))
}

#[inline(always)]
fn half_mad(a: f32, b: f32, c: f32) -> f32 {
    use half::{flush, narrow, widen};
    flush(flush(widen(narrow(flush(a) * flush(b)))) + flush(c))
}

/// Zero times anything is zero.
#[inline(always)]
fn legacy_mul(a: f32, b: f32) -> f32 {
    if (a == 0.0) | (b == 0.0) { 0.0 } else { a * b }
}

pub(super) fn named(name: &str) -> Option<Def> {
    use single::flush;
    let fmas = Traits::READS_VCC | Traits::ROUNDS | Traits::READS_DENORMALS;
    Some(match name {
        "mul_legacy_f32" => op!(a: f32, b: f32 => f32: legacy_mul(a, b)).with(Traits::ROUNDS),
        "mad_legacy_f32" => {
            op!(a: f32, b: f32, c: f32 => f32: single_mad(legacy_mul(flush(a), flush(b)), 1.0, c))
                .with(Traits::ROUNDS)
        }
        "rcp_f64" => op!(a: f64 => f64: 1.0 / a),
        "sqrt_f64" => op!(a: f64 => f64: a.sqrt()),
        "rsq_f64" => op!(a: f64 => f64: 1.0 / a.sqrt()),
        "trig_preop_f64" => op!(a: f64, segment: u32 => f64: math::trig_preop(a, segment)),
        "div_scale_f32" => op!(a: f32, d: f32, n: f32 => (f32, bool): single::div_scale(a, d, n)),
        "div_scale_f64" => op!(a: f64, d: f64, n: f64 => (f64, bool): double::div_scale(a, d, n)),
        "div_fmas_f32" => {
            op!(a: f32, b: f32, c: f32, scale: bool => f32: single::div_fmas(a, b, c, scale))
                .with(fmas)
        }
        "div_fmas_f64" => {
            op!(a: f64, b: f64, c: f64, scale: bool => f64: double::div_fmas(a, b, c, scale))
                .with(fmas)
        }
        "cubeid_f32" => op!(x: f32, y: f32, z: f32 => f32: math::cube(x, y, z)[0]),
        "cubesc_f32" => op!(x: f32, y: f32, z: f32 => f32: math::cube(x, y, z)[1]),
        "cubetc_f32" => op!(x: f32, y: f32, z: f32 => f32: math::cube(x, y, z)[2]),
        "cubema_f32" => op!(x: f32, y: f32, z: f32 => f32: math::cube(x, y, z)[3]),
        "pack_b32_f16" => {
            op!(a: HalfBits, b: HalfBits => u32: a | b << 16).with(Traits::SELECTS_HALVES)
        }
        _ => match name.rsplit_once('_')? {
            (stem, "f16") => {
                let def = any_half(stem).or_else(|| narrow_half(stem))?;
                let selects = def.arity() == 3 && !stem.ends_with("legacy");
                def.with(if selects {
                    Traits::SELECTS_HALVES
                } else {
                    Traits::empty()
                })
            }
            (stem, "f32") => any_single(stem).or_else(|| narrow_single(stem))?,
            (stem, "f64") => any_double(stem)?,
            _ => return None,
        },
    })
}
