//! Where AMD's device library (rocm-device-libs 5.2.3) departs from the OpenCL C specification.
//!
//! Each of these is in the library's bitcode, before any code is generated or simulated. The
//! results are left open, and not pinned to the wrong value, so that a mended library passes too.

use crate::compare::Expected;
use crate::types::Scalar::{self, Float, Half};

/// Functions that can give a zero of the wrong sign.
const ZERO_SIGN: &[&str] = &[
    "cospi(",
    "expm1(",
    "log1p(",
    "nextafter(",
    "sign(",
    "sinpi(",
    "tgamma(",
];
const ZERO_SIGN_OF_HALF: &[&str] = &["sinh(", "tanh("];

#[derive(Clone, Copy)]
pub(super) enum Defect {
    ZeroSign,
    /// `tgamma` of a negative `float` exceeds its bound, and underflows too early.
    ReflectedGamma,
    /// `tan`, `atan2` and `atan2pi` of a `half` can be a little more than 2 ulp out.
    HalfTangent,
    /// A saturating conversion takes NaN to the least value, not to 0.
    SaturatedNan,
    /// A directed conversion of a signed integer to `half` first clamps it to a `short`, and
    /// `_rtn` then rounds toward zero.
    DirectedToHalf {
        downward: bool,
    },
}

impl Defect {
    /// Whether a call is wrong for nearly every operand, and so has no check: `sin` of a finite
    /// `half` gives NaN, and `native_tan` divides its angle by 2π.
    pub fn is_total(expression: &str, of: Scalar) -> bool {
        expression == "native_tan(x)" || (expression == "sin(x)" && of == Half)
    }

    /// The defect of an expression whose first operand is a `from`.
    pub fn of(expression: &str, from: Scalar, to: Scalar) -> Option<Self> {
        let calls = |names: &[&str]| names.iter().any(|name| expression.starts_with(name));
        let has = |parts: &[&str]| parts.iter().any(|part| expression.contains(part));
        if to == Float && calls(&["tgamma("]) {
            Some(Self::ReflectedGamma)
        } else if to == Half && calls(&["tan(", "atan2(", "atan2pi("]) {
            Some(Self::HalfTangent)
        } else if calls(ZERO_SIGN) || (to == Half && calls(ZERO_SIGN_OF_HALF)) {
            Some(Self::ZeroSign)
        } else if calls(&["convert_"]) && has(&["_sat"]) && from.is_float() && to.is_signed() {
            Some(Self::SaturatedNan)
        } else if calls(&["convert_half"]) && has(&["_rtz", "_rtp", "_rtn"]) && from.is_signed() {
            Some(Self::DirectedToHalf {
                downward: has(&["_rtn"]),
            })
        } else {
            None
        }
    }

    /// What can still be expected where the first operand is `x`.
    pub fn relax(self, x: f64, to: Scalar, expected: Expected) -> Expected {
        let either_zero = Expected::Within {
            value: 0.0,
            distance: 0.0,
        };
        match (self, expected) {
            (Self::ZeroSign, Expected::Near { value: 0.0, .. }) => either_zero,
            (Self::ZeroSign, Expected::Bits(bits)) if to.real(bits) == 0.0 => either_zero,
            (Self::ReflectedGamma, _) if x < -25.0 => Expected::Unspecified,
            (Self::ReflectedGamma, Expected::Near { value, ulps }) if x < 0.0 => Expected::Near {
                value,
                ulps: 4.0 * ulps,
            },
            (Self::HalfTangent, Expected::Near { value, .. }) => {
                Expected::Near { value, ulps: 3.0 }
            }
            (Self::SaturatedNan, _) if x.is_nan() => Expected::Unspecified,
            (Self::DirectedToHalf { downward }, _)
                if x.abs() > 32767.0 || (downward && x < -2048.0) =>
            {
                Expected::Unspecified
            }
            _ => expected,
        }
    }
}
