//! The opcodes of compares. Each type has a run of relations, and a second that writes EXEC.

use super::scalar::float;
use super::{ABSENT, Row};
use crate::entry::{BOTH, Entry, NEGATED, PLAIN, REVERSED, vector};
use crate::inst::Traits;
use crate::meaning::Op::*;
use crate::meaning::Type::*;

/// `names` are gfx10's and that of later generations. `last` is the last generation that has it.
const fn row(entry: Entry, [gfx10, gfx11]: [u16; 2], names: [&'static str; 2], last: u8) -> Row {
    Row {
        numbers: [gfx10, gfx11, if last < 12 { ABSENT } else { gfx11 }],
        names: [names[0], names[1], names[1]],
        entry,
    }
}

/// Relations of one type, which gfx10 and gfx11 number from the two `first` on.
macro_rules! relations {
    ([$a:literal, $b:literal], $name:literal, $ty:ident, until $last:literal: $($n:literal $old:literal $new:literal $op:ident $traits:ident,)*) => {
        &[
            $(row(vector($op, $ty).with($traits), [$a + $n, $b + $n],
                [concat!("v_cmp_", $old, "_", $name), concat!("v_cmp_", $new, "_", $name)], $last),)*
            $(row(vector($op, $ty).with($traits).with(Traits::WRITES_EXEC), [$a + 16 + $n, $b + 128 + $n],
                [concat!("v_cmpx_", $old, "_", $name), concat!("v_cmpx_", $new, "_", $name)], $last),)*
        ]
    };
    ($first:tt, $name:literal, $ty:ident: $($n:literal $relation:literal $op:ident $traits:ident,)*) => {
        relations!($first, $name, $ty, until 12: $($n $relation $relation $op $traits,)*)
    };
}

macro_rules! scalar_relations {
    ($first:literal, $name:literal, $ty:ident: $($n:literal $relation:literal $op:ident $traits:ident,)*) => {
        &[$(row(float($op, $ty).with($traits), [ABSENT, $first + $n], [concat!("s_cmp_", $relation, "_", $name); 2], 12),)*]
    };
}

/// The first half of a float's run, and then the second, which negates it.
macro_rules! ordered {
    ($make:ident! $($run:tt)*) => {
        $make! { $($run)*:
            1 "lt" Less PLAIN, 2 "eq" Equal PLAIN, 3 "le" LessOrEqual PLAIN, 4 "gt" Less REVERSED,
            5 "lg" LessOrGreater PLAIN, 6 "ge" LessOrEqual REVERSED, 7 "o" Ordered PLAIN,
        }
    };
}

macro_rules! unordered {
    ($make:ident! $($run:tt)*) => {
        $make! { $($run)*:
            0 "u" Ordered NEGATED, 1 "nge" LessOrEqual BOTH, 2 "nlg" LessOrGreater NEGATED, 3 "ngt" Less BOTH,
            4 "nle" LessOrEqual NEGATED, 5 "neq" Equal NEGATED, 6 "nlt" Less NEGATED,
        }
    };
}

macro_rules! integers {
    ($($run:tt)*) => {
        relations! { $($run)*:
            1 "lt" Less PLAIN, 2 "eq" Equal PLAIN, 3 "le" Less BOTH, 4 "gt" Less REVERSED, 5 "ne" Equal NEGATED, 6 "ge" Less NEGATED,
        }
    };
}

/// The relations that never and always hold, which gfx12 has dropped.
macro_rules! never {
    ($($run:tt)*) => { relations!($($run)*, until 11: 0 "f" "f" Never PLAIN,) };
}

macro_rules! always {
    ($old:literal, $($run:tt)*) => { relations!($($run)*, until 11: 7 $old "t" Never NEGATED,) };
}

#[rustfmt::skip]
pub(super) const VOPC: &[&[Row]] = &[
    relations!([143, 125], "f16", HalfBits: 0 "class" HalfClass PLAIN,),
    relations!([136, 126], "f32", U32: 0 "class" SingleClass PLAIN,),
    relations!([168, 127], "f64", DoubleBits: 0 "class" DoubleClass PLAIN,),
    ordered!(relations! [200, 0], "f16", F16), never!([200, 0], "f16", F16),
    unordered!(relations! [232, 8], "f16", F16), always!("tru", [232, 8], "f16", F16),
    ordered!(relations! [0, 16], "f32", F32), never!([0, 16], "f32", F32),
    unordered!(relations! [8, 24], "f32", F32), always!("tru", [8, 24], "f32", F32),
    ordered!(relations! [32, 32], "f64", F64), never!([32, 32], "f64", F64),
    unordered!(relations! [40, 40], "f64", F64), always!("tru", [40, 40], "f64", F64),
    integers!([136, 48], "i16", I16),
    integers!([168, 56], "u16", U16),
    integers!([128, 64], "i32", I32), never!([128, 64], "i32", I32), always!("t", [128, 64], "i32", I32),
    integers!([192, 72], "u32", U32), never!([192, 72], "u32", U32), always!("t", [192, 72], "u32", U32),
    integers!([160, 80], "i64", I64), never!([160, 80], "i64", I64), always!("t", [160, 80], "i64", I64),
    integers!([224, 88], "u64", U64), never!([224, 88], "u64", U64), always!("t", [224, 88], "u64", U64),
];

#[rustfmt::skip]
pub(super) const SOPC_FLOATS: &[&[Row]] = &[
    ordered!(scalar_relations! 64, "f32", F32), unordered!(scalar_relations! 72, "f32", F32),
    ordered!(scalar_relations! 80, "f16", F16), unordered!(scalar_relations! 88, "f16", F16),
];
