//! Half precision, which PoCL lacks, against the `half` crate.

use half::f16;

use super::conversions::{ROUNDINGS, to_float};
use super::{Column, Settings, Suite};
use crate::compare::Expected;
use crate::program::Language;
use crate::random::Values;
use crate::types::Scalar::{Double, Float, Half, Int, Short};

type Operation = (&'static str, fn(f16, f16, f16) -> f16);
type Predicate = (&'static str, fn(f16, f16) -> bool);

/// Rounding the sum to a double first cannot change the half that is nearest.
pub(super) fn fused(x: f16, y: f16, z: f16) -> f16 {
    f16::from_bits(Half.encode(x.to_f64().mul_add(y.to_f64(), z.to_f64())) as u16)
}

const ARITHMETIC: &[Operation] = &[
    ("x + y", |x, y, _| x + y),
    ("x - y", |x, y, _| x - y),
    ("x * y", |x, y, _| x * y),
    ("x * y + z", |x, y, z| x * y + z),
    ("-x * fabs(y)", |x, y, _| -x * y.copysign(f16::ONE)),
    ("(x + 1.0h) * 0.5h", |x, _, _| {
        (x + f16::ONE) * f16::from_f32(0.5)
    }),
    ("x * 3.25h - 4.0h", |x, _, _| {
        x * f16::from_f32(3.25) - f16::from_f32(4.0)
    }),
    ("fma(x, y, z)", fused),
    ("fma(-x, y, -z)", |x, y, z| fused(-x, y, -z)),
    ("fma(x, y, -(x * y))", |x, y, _| fused(x, y, -(x * y))),
    ("fmin(x, y) + 0.0h", |x, y, _| x.min(y) + f16::ZERO),
    ("fmax(fmax(x, y), z) + 0.0h", |x, y, z| {
        x.max(y).max(z) + f16::ZERO
    }),
    ("fmin(fmax(x * y, 0.0h), 1.0h) + 0.0h", |x, y, _| {
        (x * y).max(f16::ZERO).min(f16::ONE) + f16::ZERO
    }),
    ("copysign(x, y)", |x, y, _| x.copysign(y)),
    ("x < y ? z : -y", |x, y, z| if x < y { z } else { -y }),
];

const PREDICATES: &[Predicate] = &[
    ("x < y", |x, y| x < y),
    ("x <= y", |x, y| x <= y),
    ("x == y", |x, y| x == y),
    ("x != y", |x, y| x != y),
    ("x > -y", |x, y| x > -y),
    ("!(x >= y)", |x, y| x < y || x.is_nan() || y.is_nan()),
    ("isunordered(x, y)", |x, y| x.is_nan() || y.is_nan()),
    ("isnan(x)", |x, _| x.is_nan()),
    ("isinf(x)", |x, _| x.is_infinite()),
    ("isnormal(x)", |x, _| x.is_normal()),
    ("signbit(x)", |x, _| x.is_sign_negative()),
];

pub(super) fn half(bits: u64) -> f16 {
    f16::from_bits(bits as u16)
}

pub(super) fn exactly(value: f16) -> Expected {
    Expected::Bits(value.to_bits().into())
}

/// Arithmetic and comparisons, scalar and packed, and `vload_half` and `vstore_half`.
pub fn halves(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::OpenCl, settings);
    for width in [1, 2, 4] {
        for &(expression, operation) in ARITHMETIC {
            suite.each(expression, &[Half; 3], Half.times(width), |x| {
                exactly(operation(half(x[0]), half(x[1]), half(x[2])))
            });
        }
        let (result, truth) = if width == 1 {
            (Int, 1)
        } else {
            (Short, 0xffff)
        };
        for &(expression, holds) in PREDICATES {
            suite.each(expression, &[Half; 2], result.times(width), |x| {
                Expected::Bits(truth * u64::from(holds(half(x[0]), half(x[1]))))
            });
        }
        mixed(&mut suite, width);
        storage(&mut suite, width);
    }
    swizzles(&mut suite);
    suite
}

/// Halves and singles in one instruction.
fn mixed(suite: &mut Suite, width: usize) {
    let (halves, singles) = (Half.times(width), Float.times(width));
    let sum = |x: &[u64]| {
        half(x[0])
            .to_f32()
            .mul_add(half(x[1]).to_f32(), f32::from_bits(x[2] as u32))
    };
    let expression = format!("fma(convert_{singles}(x), convert_{singles}(y), z)");
    suite.each(&expression, &[Half, Half, Float], singles, |x| {
        Expected::Bits(sum(x).to_bits().into())
    });
    suite.each(
        &format!("convert_{halves}({expression})"),
        &[Half, Half, Float],
        halves,
        |x| exactly(f16::from_f32(sum(x))),
    );
}

/// Loads every half, and stores the singles and doubles at and beside every tie between halves.
fn storage(suite: &mut Suite, width: usize) {
    let suffix = if width == 1 {
        String::new()
    } else {
        width.to_string()
    };
    let all = vec![Column::new(Half, 0..1 << 16)];
    suite.each_of(
        &format!("vload_half{suffix}(i, a)"),
        all,
        Float.times(width),
        |x| Expected::Bits(half(x[0]).to_f32().to_bits().into()),
    );
    for from in [Float, Double] {
        let near_tie = |_| {
            let below = suite.random.value(Half) & !1;
            let tie = from.encode(Half.real(below).midpoint(Half.real(below + 1)));
            tie.wrapping_add(suite.random.between(-1, 1) as u64) & from.mask()
        };
        let ties = Column::new(from, (0..suite.len).map(near_tie));
        let column = Column::new(
            from,
            suite
                .column(from, 0)
                .values
                .iter()
                .chain(&*ties.values)
                .copied(),
        );
        for rounding in ROUNDINGS {
            let stored = Half.times(width).load("r", "i");
            let expression = format!("(vstore_half{suffix}{rounding}(x, i, r), {stored})");
            suite.each_of(&expression, vec![column.clone()], Half.times(width), |x| {
                Expected::Bits(to_float(from, x[0], Half, rounding))
            });
        }
    }
}

/// Packed instructions choose each operand's half, and negate each half, on their own.
fn swizzles(suite: &mut Suite) {
    let inputs = suite.columns(&[Half; 3]);
    let at = |operand: usize, index: usize| half(inputs[operand].values[index]);
    let load = "half2 x = vload2(i / 2, a), y = vload2(i / 2, b), z = vload2(i / 2, c);";
    let body = format!("{load} half2 v = fma(x.yx, -y.xx, z.yy); r[i] = i & 1 ? v.y : v.x;");
    suite.across(&body, &inputs, Half, |i| {
        fused(at(0, i ^ 1), -at(1, i & !1), at(2, i | 1))
            .to_bits()
            .into()
    });
    let body = format!("{load} half2 v = x * (half2)(y.y, -y.x) + z.yx; r[i] = i & 1 ? v.y : v.x;");
    suite.across(&body, &inputs, Half, |i| {
        let y = if i & 1 == 0 {
            at(1, i ^ 1)
        } else {
            -at(1, i ^ 1)
        };
        (at(0, i) * y + at(2, i ^ 1)).to_bits().into()
    });
}
