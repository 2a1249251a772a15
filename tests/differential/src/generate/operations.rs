//! The operators and built-ins that generated kernels use, each made safe for all operands.
//!
//! In a template, `$a`, `$b` and `$c` are the operands, `$T` is the result's type, `$W` the type in
//! which it wraps around, `$F` the floating-point type of its size, `$BITS` that size and `$MIN` its
//! least value. An integer result may have either sign: its bits are reinterpreted.

use crate::types::{Scalar, Type};

/// The type of an operand, in terms of the result's type.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// The same.
    T,
    /// The same, made unsigned and at least as wide as C's promotions make it.
    W,
    /// Signed, of the same size.
    I,
    /// Floating-point, of the same size.
    F,
    /// Half as wide.
    High,
    /// Half as wide and unsigned.
    Low,
}

use Operand::*;

impl Operand {
    pub fn scalar(self, result: Scalar) -> Scalar {
        match self {
            T | W => result,
            I => result.signed(),
            F => float_of(result),
            High => Scalar::integer(result.bits() / 2, result.is_signed()),
            Low => Scalar::integer(result.bits() / 2, false),
        }
    }
}

/// A 1 that no compiler can fold, written `$ONE`. PoCL 3.1 miscompiles `rint` of a large constant,
/// so whatever is rounded to a whole number is first multiplied by this.
pub(super) const ONE: &str = "(1 + group / 99999u)";

pub(super) type Operation = (&'static [Operand], &'static str);

const INTEGER: &[Operation] = &[
    (&[W, W], "$a + $b"),
    (&[W, W], "$a - $b"),
    (&[W, W], "$a * $b"),
    (&[W, W, W], "$a * $b + $c"),
    (&[W, W, W], "$a + $b + $c"),
    (&[W, W], "($a << 3) + $b"),
    (&[W, W, W], "($a ^ $b) + $c"),
    (&[W], "-$a"),
    (&[T], "~$a"),
    (&[T], "!$a"),
    (&[T, T], "$a & $b"),
    (&[T, T], "$a | $b"),
    (&[T, T], "$a ^ $b"),
    (&[T, T], "$a & ~$b"),
    (&[T, T], "$a | ~$b"),
    (&[T, T], "~($a ^ $b)"),
    (&[T, T, T], "($a & $b) | $c"),
    (
        &[T, T],
        "$a / (($b == ($T)0) | (($a == $MIN) & ($b == ($T)-1)) ? ($T)1 : $b)",
    ),
    (
        &[T, T],
        "$a % (($b == ($T)0) | (($a == $MIN) & ($b == ($T)-1)) ? ($T)1 : $b)",
    ),
    (&[T], "$a / ($T)7"),
    (&[T], "$a % ($T)100"),
    (&[W, W], "$a << $b"),
    (&[T, T], "$a >> $b"),
    (&[T, T], "($a >> $b) & ($T)0x3f"),
    (&[W, W], "$a & ((($W)1 << $b) - ($W)1)"),
    (&[W, W], "($a >> ($BITS / 2)) | ($b << ($BITS / 2))"),
    (&[T, T], "rotate($a, $b)"),
    (&[T, T], "$a < $b"),
    (&[T, T], "$a <= $b"),
    (&[T, T], "$a == $b"),
    (&[T, T], "$a != $b"),
    (&[T, T, T], "$a > $b && $a >= $c"),
    (&[T, T], "$a || $b"),
    (&[T], "abs($a)"),
    (&[W, W], "abs_diff($a, $b)"),
    (&[T, T], "abs_diff($a, $b)"),
    (&[T, T], "add_sat($a, $b)"),
    (&[T, T], "sub_sat($a, $b)"),
    (&[T, T, T], "mad_sat($a, $b, $c)"),
    (&[T, T], "hadd($a, $b)"),
    (&[T, T], "rhadd($a, $b)"),
    (&[T, T], "mul_hi($a, $b)"),
    (&[T, T, T], "mad_hi($a, $b, ($T)($c >> 1))"),
    (&[T], "clz($a)"),
    (&[T], "popcount($a)"),
    (&[W], "popcount(~$a & ($a - ($W)1))"),
    (&[T, T], "min($a, $b)"),
    (&[T, T], "max($a, $b)"),
    (&[T, T, T], "min(min($a, $b), $c)"),
    (&[T, T, T], "max(max($a, $b), $c)"),
    (&[T, T, T], "clamp($a, min($b, $c), max($b, $c))"),
    (&[T], "clamp($a, ($T)3, ($T)100)"),
    (&[T, T, T], "bitselect($a, $b, $c)"),
    (&[T, T, I], "select($a, $b, $c)"),
    (&[T, T, T], "$a < $b ? $c : $b"),
];

const WIDER_THAN_A_BYTE: &[Operation] = &[
    (&[High, Low], "upsample($a, $b)"),
    (&[High, High], "convert_$W($a) * convert_$W($b)"),
    (&[High, W], "convert_$W($a) + $b"),
];

/// Signed products are kept from overflowing.
const INT: &[Operation] = &[
    (&[T, T], "mul24($a >> 8, $b >> 24)"),
    (&[T, T, T], "mad24($a >> 16, $b >> 16, $c >> 1)"),
];

const UINT: &[Operation] = &[
    (&[T, T], "mul24($a >> 8, $b & 0xffffffu)"),
    (&[T, T, T], "mad24($a >> 8, $b >> 8, $c)"),
];

/// The sign and the payload of a NaN must not reach an integer.
const OF_FLOATS: &[Operation] = &[
    (&[F, F], "$a < $b"),
    (&[F, F], "$a <= $b"),
    (&[F, F], "$a == $b"),
    (&[F, F], "$a != $b"),
    (&[F, F], "!($a > $b)"),
    (&[F, F], "!(fabs($a) >= -$b)"),
    (&[F, F], "islessgreater($a, $b)"),
    (&[F, F], "isordered($a, $b)"),
    (&[F, F], "isunordered($a, $b)"),
    (&[F], "isnan($a)"),
    (&[F], "isinf($a)"),
    (&[F], "isfinite($a)"),
    (&[F], "isnormal($a)"),
    (&[F], "signbit($a == $a ? $a : ($F)1)"),
    (&[F], "as_$T($a == $a ? $a : ($F)1)"),
];

/// `fmin` and `fmax` may give either zero, so adding 0 removes its sign.
const FLOAT: &[Operation] = &[
    (&[T, T], "$a + $b"),
    (&[T, T], "$a - $b"),
    (&[T, T], "$a * $b"),
    (&[T, T], "$a / $b"),
    (&[T], "($T)1 / $a"),
    (&[T, T, T], "$a * $b + $c"),
    (&[T, T, T], "fma($a, $b, $c)"),
    (&[T, T, T], "fma(-$a, fabs($b), -fabs($c))"),
    (&[T, T], "fma($a, $b, -($a * $b))"),
    (&[T, T], "($a + $b) * ($T)2"),
    (&[T], "sqrt($a)"),
    (&[T], "sqrt(fabs($a))"),
    (&[T], "-$a"),
    (&[T], "fabs($a)"),
    (&[T, T], "copysign($a, $b == $b ? $b : ($T)1)"),
    (&[T, T], "fmin($a, $b) + ($T)0"),
    (&[T, T], "fmax($a, $b) + ($T)0"),
    (&[T, T, T], "fmax(fmax($a, $b), $c) + ($T)0"),
    (&[T, T], "fmin(fmax($a * $b, ($T)0), ($T)1) + ($T)0"),
    (&[T], "fmin(fmax($a, ($T)2), ($T)4)"),
    (&[T], "floor($a * ($T)$ONE)"),
    (&[T], "ceil($a * ($T)$ONE)"),
    (&[T], "trunc($a * ($T)$ONE)"),
    (&[T], "rint($a * ($T)$ONE)"),
    (&[T], "round($a * ($T)$ONE)"),
    (&[T, T, I], "select($a, $b, $c)"),
    (&[T, T, T], "$a < $b ? $c : -$b"),
    (&[T, T], "$a > $b ? $a : $b"),
    (&[I], "isnan(as_$T($a)) ? ($T)1 : as_$T($a)"),
];

/// Every operation that gives a `result`.
pub(super) fn giving(result: Scalar) -> Vec<Operation> {
    let integer = !result.is_float();
    let tables = [
        (FLOAT, !integer),
        (INTEGER, integer),
        (WIDER_THAN_A_BYTE, integer && result.bits() > 8),
        (OF_FLOATS, integer && result.bits() >= 32),
        (INT, result == Scalar::Int),
        (UINT, result == Scalar::Uint),
    ];
    let tables = tables.into_iter().filter(|&(_, applies)| applies);
    tables.flat_map(|(table, _)| table).copied().collect()
}

/// The expression for an operation on the named `operands`.
pub(super) fn expand((kinds, template): Operation, ty: Type, operands: &[String]) -> String {
    let unsigned = ty.of(ty.scalar.unsigned());
    let promoted = ty.width == 1 && ty.scalar.bits() < 32;
    let wrapping = if promoted {
        Scalar::Uint.into()
    } else {
        unsigned
    };
    let mut text = template
        .replace("$ONE", ONE)
        .replace("$T", &ty.to_string())
        .replace("$W", &wrapping.to_string())
        .replace("$F", &ty.of(float_of(ty.scalar)).to_string())
        .replace("$BITS", &ty.scalar.bits().to_string())
        .replace(
            "$MIN",
            &format!("({ty}){}", ty.scalar.literal(ty.scalar.range().0 as u64)),
        );
    for ((mark, kind), name) in ["$a", "$b", "$c"].into_iter().zip(kinds).zip(operands) {
        text = match kind {
            W => text.replace(mark, &format!("({wrapping})as_{unsigned}({name})")),
            _ => text.replace(mark, name),
        };
    }
    match (ty.scalar.is_float(), ty.width) {
        (true, _) => text,
        (false, 1) => format!("as_{ty}(({unsigned})({text}))"),
        (false, _) => format!("as_{ty}({text})"),
    }
}

fn float_of(scalar: Scalar) -> Scalar {
    if scalar.bits() == 64 {
        Scalar::Double
    } else {
        Scalar::Float
    }
}
