//! The maths built-ins, within the bounds of the OpenCL C specification's full profile.
//!
//! References are computed in double precision. For a double, the reference's own error of about
//! one unit in the last place counts against the bound.

use std::f64::consts::PI;

use super::{Column, Defect, Settings, Suite, real};
use crate::compare::Expected;
use crate::program::{CORRECTLY_ROUNDED, Language};
use crate::types::Scalar::{self, Double, Float, Half, Int};

/// An expression, its bound in units in the last place (0 is correctly rounded), and its value.
type Unary = (&'static str, f64, fn(f64) -> f64);
type Binary = (&'static str, f64, fn(f64, f64) -> f64);
type Reduced = (&'static str, bool, fn(f64) -> f64);
type Flushed = (&'static str, fn(f32, f32) -> f32);

const UNARY: &[Unary] = &[
    ("acos(x)", 4.0, libm::acos),
    ("acosh(x)", 4.0, |x| {
        if x < 1.0 { f64::NAN } else { libm::acosh(x) }
    }),
    ("acospi(x)", 5.0, |x| libm::acos(x) / PI),
    ("asin(x)", 4.0, libm::asin),
    ("asinh(x)", 4.0, libm::asinh),
    ("asinpi(x)", 5.0, |x| libm::asin(x) / PI),
    ("atan(x)", 5.0, libm::atan),
    ("atanh(x)", 5.0, libm::atanh),
    ("atanpi(x)", 5.0, |x| libm::atan(x) / PI),
    ("cbrt(x)", 2.0, libm::cbrt),
    ("ceil(x)", 0.0, f64::ceil),
    ("cos(x)", 4.0, libm::cos),
    ("cosh(x)", 4.0, libm::cosh),
    ("cospi(x)", 4.0, real::cospi),
    ("degrees(x)", 2.0, f64::to_degrees),
    ("erf(x)", 16.0, libm::erf),
    ("erfc(x)", 16.0, libm::erfc),
    ("exp(x)", 3.0, libm::exp),
    ("exp2(x)", 3.0, libm::exp2),
    ("exp10(x)", 3.0, |x| libm::pow(10.0, x)),
    ("expm1(x)", 3.0, libm::expm1),
    ("fabs(x)", 0.0, f64::abs),
    ("floor(x)", 0.0, f64::floor),
    ("({ $T o; fract(x, &o); o; })", 0.0, f64::floor),
    ("({ int n; frexp(x, &n); })", 0.0, |x| libm::frexp(x).0),
    ("({ int n; frexp(x, &n); ($T)n; })", 0.0, |x| {
        libm::frexp(x).1.into()
    }),
    ("log(x)", 3.0, libm::log),
    ("log2(x)", 3.0, libm::log2),
    ("log10(x)", 3.0, libm::log10),
    ("log1p(x)", 2.0, libm::log1p),
    ("logb(x)", 0.0, real::logb),
    ("({ $T o; modf(x, &o); })", 0.0, |x| libm::modf(x).0),
    ("({ $T o; modf(x, &o); o; })", 0.0, f64::trunc),
    ("radians(x)", 2.0, f64::to_radians),
    ("rint(x)", 0.0, f64::round_ties_even),
    ("round(x)", 0.0, f64::round),
    ("rsqrt(x)", 2.0, |x| 1.0 / x.sqrt()),
    ("sign(x)", 0.0, real::sign),
    ("sin(x)", 4.0, libm::sin),
    ("({ $T o; sincos(x, &o); })", 4.0, libm::sin),
    ("({ $T o; sincos(x, &o); o; })", 4.0, libm::cos),
    ("sinh(x)", 4.0, libm::sinh),
    ("sinpi(x)", 4.0, real::sinpi),
    ("tan(x)", 5.0, libm::tan),
    ("tanh(x)", 5.0, libm::tanh),
    ("tanpi(x)", 6.0, real::tanpi),
    ("tgamma(x)", 16.0, libm::tgamma),
    ("trunc(x)", 0.0, f64::trunc),
];

/// Adding 0 removes the sign of a zero, where either is allowed.
const BINARY: &[Binary] = &[
    ("atan2(x, y)", 6.0, libm::atan2),
    ("atan2pi(x, y)", 6.0, |x, y| libm::atan2(x, y) / PI),
    ("copysign(x, y)", 0.0, f64::copysign),
    ("fdim(x, y)", 0.0, libm::fdim),
    ("fmax(x, y) + 0", 0.0, |x, y| x.max(y) + 0.0),
    ("fmin(x, y) + 0", 0.0, |x, y| x.min(y) + 0.0),
    ("fmod(x, y)", 0.0, libm::fmod),
    ("hypot(x, y)", 4.0, libm::hypot),
    ("maxmag(x, y) + 0", 0.0, |x, y| real::maxmag(x, y) + 0.0),
    ("minmag(x, y) + 0", 0.0, |x, y| if x.abs() < y.abs() { x } else if y.abs() < x.abs() { y } else { x.min(y) } + 0.0),
    ("pow(x, y)", 16.0, libm::pow),
    ("powr(x, y)", 16.0, real::powr),
    ("remainder(x, y)", 0.0, libm::remainder),
    ("({ int n; remquo(x, y, &n); })", 0.0, libm::remainder),
    ("step(x, y)", 0.0, |x, y| if y < x { 0.0 } else { 1.0 }),
];

/// The second operand is an `int`.
const WITH_INTEGER: &[Binary] = &[
    ("ldexp(x, y)", 0.0, |x, n| libm::scalbn(x, n as i32)),
    ("pown(x, y)", 16.0, libm::pow),
    ("rootn(x, y)", 16.0, real::rootn),
];

/// What `half_` and `native_` functions have in common, and whether they take any positive number.
const REDUCED: &[Reduced] = &[
    ("cos(x)", false, libm::cos),
    ("sin(x)", false, libm::sin),
    ("tan(x)", false, libm::tan),
    ("exp(x)", false, libm::exp),
    ("exp2(x)", false, libm::exp2),
    ("exp10(x)", false, libm::exp10),
    ("powr(x, 2.5f)", false, |x| libm::pow(x, 2.5)),
    ("log(x)", true, libm::log),
    ("log2(x)", true, libm::log2),
    ("log10(x)", true, libm::log10),
    ("recip(x)", true, f64::recip),
    ("divide(3.0f, x)", true, |x| 3.0 / x),
    ("rsqrt(x)", true, |x| 1.0 / x.sqrt()),
    ("sqrt(x)", true, f64::sqrt),
];

/// The built-ins on `half`.
pub fn half_maths(settings: Settings) -> Suite {
    maths(settings, Half)
}

/// The built-ins on `float`, with the `half_` and `native_` ones.
pub fn float_maths(settings: Settings) -> Suite {
    let mut suite = maths(settings, Float);
    for &(call, any_size, function) in REDUCED {
        // A native function has no bound of its own. It is held to that of the `half_` one.
        for prefix in ["half", "native"] {
            if Defect::is_total(&format!("{prefix}_{call}"), Float) {
                continue;
            }
            let domain = if any_size { 1e-37..1e37 } else { 1e-3..1.5 };
            suite.each(
                &format!("{prefix}_{call}"),
                &[Float],
                Float,
                |x| match Float.real(x[0]) {
                    x if domain.contains(&x) => bounded(Float, function(x), 8192.0),
                    _ => Expected::Unspecified,
                },
            );
        }
    }
    suite
}

/// The built-ins on `double`.
pub fn double_maths(settings: Settings) -> Suite {
    maths(settings, Double)
}

/// Arithmetic on `float` with denormals flushed, where a division switches them on and off again.
pub fn flushed_maths(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::OpenCl, settings);
    suite.options = vec![CORRECTLY_ROUNDED, "-cl-denorms-are-zero"];
    let operations: [Flushed; 4] = [
        ("x / y", |x, y| x / y),
        ("x + y", |x, y| x + y),
        ("x * y", |x, y| x * y),
        ("fma(x, y, y)", |x, y| x.mul_add(y, y)),
    ];
    let flush = |x: f32| {
        if x.is_subnormal() {
            0f32.copysign(x)
        } else {
            x
        }
    };
    for (expression, operation) in operations {
        suite.each(expression, &[Float; 2], Float, |operands| {
            let [x, y] = [0, 1].map(|n| f32::from_bits(operands[n] as u32));
            let value = operation(flush(x), flush(y));
            // Flushing may come before or after rounding, and a division need not flush at all.
            let open = expression == "x / y" && [x, y, value].iter().any(|x| x.is_subnormal());
            match open || value.abs() == f32::MIN_POSITIVE {
                true => Expected::Unspecified,
                false => Expected::Bits(flush(value).to_bits().into()),
            }
        });
    }
    suite
}

fn bounded(scalar: Scalar, value: f64, ulps: f64) -> Expected {
    match ulps {
        0.0 => Expected::Bits(scalar.encode(value)),
        // The bounds of `cl_khr_fp16` are 2, or 4 where the other types have 16.
        _ if scalar == Half => Expected::Near {
            value,
            ulps: ulps.min(if ulps < 16.0 { 2.0 } else { 4.0 }),
        },
        _ => Expected::Near { value, ulps },
    }
}

fn maths(settings: Settings, t: Scalar) -> Suite {
    let mut suite = Suite::new(Language::OpenCl, settings);
    let typed = |expression: &str| expression.replace("$T", &t.to_string());
    let (divide, root) = match t {
        Half => (1.0, 1.0),
        Float => (2.5, 3.0),
        _ => (0.0, 0.0),
    };
    let sqrt: Unary = ("sqrt(x)", root, f64::sqrt);
    for &(expression, ulps, function) in UNARY.iter().chain([&sqrt]) {
        if Defect::is_total(expression, t) {
            continue;
        }
        suite.each(&typed(expression), &[t], t, |x| {
            bounded(t, function(t.real(x[0])), ulps)
        });
    }
    let quotients: [Binary; 2] = [
        ("x / y", divide, |x, y| x / y),
        ("1 / x", divide, |x, _| 1.0 / x),
    ];
    for &(expression, ulps, function) in BINARY.iter().chain(&quotients) {
        suite.each(expression, &[t, t], t, |x| {
            bounded(t, function(t.real(x[0]), t.real(x[1])), ulps)
        });
    }
    let mut exponents = suite.column(Int, 1).values.to_vec();
    for exponent in exponents.iter_mut().skip(400) {
        let most = suite.random.pick(&[8, 40, 2 * t.bias() + 60]);
        *exponent = suite.random.between(-most, most) as u32 as u64;
    }
    let inputs = vec![suite.column(t, 0), Column::new(Int, exponents)];
    for &(expression, ulps, function) in WITH_INTEGER {
        suite.each_of(expression, inputs.clone(), t.into(), |x| {
            bounded(t, function(t.real(x[0]), Int.real(x[1])), ulps)
        });
    }
    irregular(&mut suite, t);
    suite
}

/// Those whose result or bound does not fit a table.
fn irregular(suite: &mut Suite, t: Scalar) {
    let integer = |n: i32| Expected::Bits((n as u32).into());
    let epsilon = libm::scalbn(1.0, -(t.fraction_bits() as i32));
    for expression in ["fma(x, y, z)", "fma(x, y, -z)"] {
        suite.each(expression, &[t; 3], t, |bits| {
            let [x, y, z] = [0, 1, 2].map(|n| t.real(bits[n]));
            let z = if expression.contains('-') { -z } else { z };
            bounded(
                t,
                if t == Float {
                    libm::fmaf(x as f32, y as f32, z as f32).into()
                } else {
                    libm::fma(x, y, z)
                },
                0.0,
            )
        });
    }
    // `mad` may round its product and flush denormals.
    suite.each("mad(x, y, z)", &[t; 3], t, |bits| {
        match [0, 1, 2].map(|n| t.real(bits[n])) {
            [x, y, z] if [x, y, z].iter().all(|x| (0.01..100.0).contains(&x.abs())) => {
                Expected::Within {
                    value: libm::fma(x, y, z),
                    distance: 2.0 * epsilon * ((x * y).abs() + z.abs()),
                }
            }
            _ => Expected::Unspecified,
        }
    });
    suite.each(
        &format!("({{ {t} o; fract(x, &o) + 0; }})"),
        &[t],
        t,
        |x| match t.real(x[0]) {
            x if x.is_infinite() => bounded(t, 0.0, 0.0),
            x => bounded(t, (x - x.floor()).clamp(0.0, 1.0 - epsilon / 2.0), 0.0),
        },
    );
    suite.each("ilogb(x)", &[t], Int, |x| match t.real(x[0]) {
        x if x == 0.0 || x.is_nan() => Expected::Unspecified,
        x => integer(libm::ilogb(x)),
    });
    suite.each("nan(x)", &[t.unsigned()], t, |_| bounded(t, f64::NAN, 0.0));
    suite.each("nextafter(x, y)", &[t, t], t, |bits| {
        match (t.real(bits[0]), t.real(bits[1])) {
            (x, y) if x.is_nan() || y.is_nan() => bounded(t, f64::NAN, 0.0),
            (x, y) if x == y => Expected::Bits(bits[1]),
            (0.0, _) => Expected::Bits(bits[1] & t.sign_bit() | 1),
            (x, y) => Expected::Bits(if (x < y) == (x > 0.0) {
                bits[0] + 1
            } else {
                bits[0] - 1
            }),
        }
    });
    suite.each("({ int n; remquo(x, y, &n); n % 8; })", &[t, t], Int, |x| {
        let (remainder, quotient) = libm::remquo(t.real(x[0]), t.real(x[1]));
        if remainder.is_nan() {
            Expected::Unspecified
        } else {
            integer(quotient % 8)
        }
    });
    // The specification gives `lgamma` no bound. It loses all relative accuracy near its zeros.
    for expression in ["lgamma(x)", "({ int n; lgamma_r(x, &n); })"] {
        suite.each(expression, &[t], t, |x| {
            let value = libm::lgamma(t.real(x[0]));
            Expected::Within {
                value,
                distance: 16.0 * epsilon * value.abs().max(4.0),
            }
        });
    }
    suite.each(
        "({ int n; lgamma_r(x, &n); n; })",
        &[t],
        Int,
        |x| match libm::lgamma_r(t.real(x[0])) {
            (value, sign) if value.is_finite() => integer(sign),
            _ => Expected::Unspecified,
        },
    );
}
