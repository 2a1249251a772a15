//! Vector compares.

use super::lane::{DoubleBits, HalfBits, Split, f16};
use super::{Def, Traits};

macro_rules! relations {
    ($relation:expr, $t:ty, { $($name:pat => |$a:ident, $b:ident| $test:expr,)* }) => {
        match $relation {
            "f" => op!(_a: $t, _b: $t => bool: false),
            "t" | "tru" => op!(_a: $t, _b: $t => bool: true),
            "lt" => op!(a: $t, b: $t => bool: a < b),
            "eq" => op!(a: $t, b: $t => bool: a == b),
            "le" => op!(a: $t, b: $t => bool: a <= b),
            "gt" => op!(a: $t, b: $t => bool: a > b),
            "ge" => op!(a: $t, b: $t => bool: a >= b),
            "ne" | "neq" => op!(a: $t, b: $t => bool: a != b),
            $($name => op!($a: $t, $b: $t => bool: $test),)*
            _ => return None,
        }
    };
    ($relation:expr, $t:ty, unordered) => {
        relations!($relation, $t, {
            "lg" => |a, b| (a < b) | (a > b),
            "nlg" => |a, b| !((a < b) | (a > b)),
            "o" => |a, b| !(a.is_nan() | b.is_nan()),
            "u" => |a, b| a.is_nan() | b.is_nan(),
            "nge" => |a, b| !a.ge(&b),
            "ngt" => |a, b| !a.gt(&b),
            "nle" => |a, b| !a.le(&b),
            "nlt" => |a, b| !a.lt(&b),
        })
    };
}

/// Whether a float is in one of `classes`. `top` is its top dword, with `fraction` bits of mantissa.
#[inline(always)]
fn is_class(top: u32, rest: u32, fraction: u32, classes: u32) -> bool {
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

pub(super) fn named(name: &str) -> Option<Def> {
    let (family, rest) = name.split_once('_')?;
    let traits = match family {
        "cmp" => Traits::empty(),
        "cmpx" => Traits::WRITES_EXEC,
        _ => return None,
    };
    let def = match rest.split_once('_')? {
        ("class", "f16") => {
            op!(a: HalfBits, classes: u32 => bool: is_class(a << 16, 0, 26, classes))
        }
        ("class", "f32") => op!(a: u32, classes: u32 => bool: is_class(a, 0, 23, classes)),
        ("class", "f64") => {
            op!(a: DoubleBits, classes: u32 => bool: is_class((a >> 32) as u32, a as u32, 20, classes))
        }
        (relation, "f16") => relations!(relation, f16, unordered),
        (relation, "f32") => relations!(relation, f32, unordered),
        (relation, "f64") => relations!(relation, f64, unordered),
        (relation, "i16") => relations!(relation, i16, {}),
        (relation, "u16") => relations!(relation, u16, {}),
        (relation, "i32") => relations!(relation, i32, {}),
        (relation, "u32") => relations!(relation, u32, {}),
        (relation, "i64") => relations!(relation, Split<i32>, {}),
        (relation, "u64") => relations!(relation, Split<u32>, {}),
        _ => return None,
    };
    Some(def.with(traits))
}
