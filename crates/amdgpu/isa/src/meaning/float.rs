//! What differs between halves, singles and doubles, under one name.

use super::domain::{Domain, Var};
use super::number::Real;
use super::types::Input;
use super::types::names::{F16, F32, F64};

type Of<D, T> = Var<D, <T as Input>::Number>;

/// A format of floats. A half is computed as a single, and rounded afterwards.
pub(super) trait Float: Input<Number: Real> {
    /// The greatest value under 1.
    const BELOW_ONE: Self::Number;

    #[inline(always)]
    fn fma<D: Domain>(a: Of<D, Self>, b: Of<D, Self>, c: Of<D, Self>) -> Of<D, Self> {
        a.fma(b, c)
    }

    /// What the approximating instructions make of a denormal, whatever the mode.
    #[inline(always)]
    fn approximated<D: Domain>(a: Of<D, Self>) -> Of<D, Self> {
        a
    }
}

impl Float for F16 {
    const BELOW_ONE: f32 = 1.0 - 1.0 / 2048.0;

    #[inline(always)]
    fn fma<D: Domain>(a: Var<D, f32>, b: Var<D, f32>, c: Var<D, f32>) -> Var<D, f32> {
        a.half_fma(b, c)
    }
}

impl Float for F32 {
    const BELOW_ONE: f32 = 1f32.next_down();

    #[inline(always)]
    fn approximated<D: Domain>(a: Var<D, f32>) -> Var<D, f32> {
        a.flush()
    }
}

impl Float for F64 {
    const BELOW_ONE: f64 = 1f64.next_down();
}
