//! The functions of `math` under one name for every precision.

use super::math::{self, double, single};
use super::types::Input;
use super::types::names::{F16, F32, F64};
use super::{half, types};

type Of<T> = <T as types::Input>::Number;

/// What depends on the format of a float. A half is computed as a single, and rounded afterwards.
pub(super) trait Float: Input {
    /// The greatest value under 1.
    const BELOW_ONE: Of<Self>;
    fn fma(a: Of<Self>, b: Of<Self>, c: Of<Self>) -> Of<Self>;
    /// What the approximating instructions make of a denormal, whatever the mode.
    fn approximated(a: Of<Self>) -> Of<Self>;
    fn min<const IEEE: bool>(a: Of<Self>, b: Of<Self>) -> Of<Self>;
    fn max<const IEEE: bool>(a: Of<Self>, b: Of<Self>) -> Of<Self>;
    fn minimum(a: Of<Self>, b: Of<Self>) -> Of<Self>;
    fn maximum(a: Of<Self>, b: Of<Self>) -> Of<Self>;
    fn ldexp(a: Of<Self>, exponent: i32) -> Of<Self>;
    fn frexp(a: Of<Self>) -> (Of<Self>, i32);
    fn div_scale(a: Of<Self>, denominator: Of<Self>, numerator: Of<Self>) -> (Of<Self>, bool);
    fn div_fmas(a: Of<Self>, b: Of<Self>, c: Of<Self>, scale: bool) -> Of<Self>;
    fn div_fixup(quotient: Of<Self>, denominator: Of<Self>, numerator: Of<Self>) -> Of<Self>;
}

macro_rules! floats {
    ($($name:ident: $t:ty, $math:ident, $fma:path, $approximated:path, $below_one:expr;)*) => {$(
        impl Float for $name {
            const BELOW_ONE: $t = $below_one;
            floats!(@each
                fma(a: $t, b: $t, c: $t) -> $t = $fma;
                approximated(a: $t) -> $t = $approximated;
                minimum(a: $t, b: $t) -> $t = $math::minimum;
                maximum(a: $t, b: $t) -> $t = $math::maximum;
                ldexp(a: $t, exponent: i32) -> $t = $math::ldexp;
                frexp(a: $t) -> ($t, i32) = $math::frexp;
                div_scale(a: $t, d: $t, n: $t) -> ($t, bool) = $math::div_scale;
                div_fmas(a: $t, b: $t, c: $t, scale: bool) -> $t = $math::div_fmas;
                div_fixup(q: $t, d: $t, n: $t) -> $t = $math::div_fixup;
            );
            #[inline(always)]
            fn min<const IEEE: bool>(a: $t, b: $t) -> $t {
                $math::min::<IEEE>(a, b)
            }
            #[inline(always)]
            fn max<const IEEE: bool>(a: $t, b: $t) -> $t {
                $math::max::<IEEE>(a, b)
            }
        }
    )*};
    (@each $($method:ident($($arg:ident: $t:ty),*) -> $result:ty = $function:path;)*) => {$(
        #[inline(always)]
        fn $method($($arg: $t),*) -> $result {
            $function($($arg),*)
        }
    )*};
}

floats! {
    F16: f32, single, half::fma, std::convert::identity, 1.0 - 1.0 / 2048.0;
    F32: f32, single, f32::mul_add, math::single::flush, 1f32.next_down();
    F64: f64, double, f64::mul_add, std::convert::identity, 1f64.next_down();
}
