//! The opcodes of vector compares. Each type has a run of relations, and a second that writes EXEC.

use super::{BOTH, Entry, NEGATED, PLAIN, REVERSED, vector};
use crate::inst::Traits;
use crate::meaning::Op::*;
use crate::meaning::Type::*;

macro_rules! relations {
    ($first:literal, $second:literal, $name:literal, $ty:ident: $($n:literal $relation:literal $op:ident $traits:ident,)*) => {
        &[
            $(vector($op, $ty).with($traits).named($first + $n, concat!("v_cmp_", $relation, "_", $name)),)*
            $(vector($op, $ty).with($traits).with(Traits::WRITES_EXEC)
                .named($second + $n, concat!("v_cmpx_", $relation, "_", $name)),)*
        ]
    };
}

macro_rules! floats {
    ($($run:tt)*) => {
        relations! { $($run)*:
            0 "f" Never PLAIN, 1 "lt" Less PLAIN, 2 "eq" Equal PLAIN, 3 "le" LessOrEqual PLAIN,
            4 "gt" Less REVERSED, 5 "lg" LessOrGreater PLAIN, 6 "ge" LessOrEqual REVERSED, 7 "o" Ordered PLAIN,
            8 "u" Ordered NEGATED, 9 "nge" LessOrEqual BOTH, 10 "nlg" LessOrGreater NEGATED, 11 "ngt" Less BOTH,
            12 "nle" LessOrEqual NEGATED, 13 "neq" Equal NEGATED, 14 "nlt" Less NEGATED, 15 "tru" Never NEGATED,
        }
    };
}

macro_rules! integers {
    ($($run:tt)*) => {
        relations! { $($run)*:
            0 "f" Never PLAIN, 1 "lt" Less PLAIN, 2 "eq" Equal PLAIN, 3 "le" Less BOTH,
            4 "gt" Less REVERSED, 5 "ne" Equal NEGATED, 6 "ge" Less NEGATED, 7 "t" Never NEGATED,
        }
    };
}

pub(super) const VOPC: &[&[Entry]] = &[
    relations!(16, 17, "f32", U32: 0 "class" SingleClass PLAIN,),
    relations!(18, 19, "f64", DoubleBits: 0 "class" DoubleClass PLAIN,),
    relations!(20, 21, "f16", HalfBits: 0 "class" HalfClass PLAIN,),
    floats!(32, 48, "f16", F16),
    floats!(64, 80, "f32", F32),
    floats!(96, 112, "f64", F64),
    integers!(160, 176, "i16", I16),
    integers!(168, 184, "u16", U16),
    integers!(192, 208, "i32", I32),
    integers!(200, 216, "u32", U32),
    integers!(224, 240, "i64", I64),
    integers!(232, 248, "u64", U64),
];
