//! The domain in which a meaning says which bits of its result are undefined.
//!
//! A primitive that is not written here is a helper, and mixes all its sources.

use super::value::{Value, ones};
use crate::meaning::{Arithmetic, Domain, Integer, Logical, Number, Var};

#[derive(Clone, Copy)]
pub(super) struct Definedness;

type Of<T> = Var<Definedness, T>;

/// The bits of `value` that a `T` has.
#[inline]
fn var<T: Number>(value: Value) -> Of<T> {
    Var(value.low(T::BITS))
}

/// All 64 bits of a variable.
#[inline]
fn extended<T: Number>(Var(value): Of<T>) -> Value {
    if T::IS_SIGNED {
        value.signed(T::BITS)
    } else {
        value
    }
}

/// `exact` for integers. A float's every bit depends on every bit of its sources.
#[inline]
fn arithmetic<T: Arithmetic, R: Number>(
    [a, b]: [Of<T>; 2],
    concrete: fn(T, T) -> R,
    exact: fn(Value, Value) -> Value,
) -> Of<R> {
    match T::IS_FLOAT {
        true => Definedness::call(a, b, b, |a, b, _| concrete(a, b)),
        false => var(exact(a.0, b.0)),
    }
}

impl Domain for Definedness {
    type Of<T: Number> = Value;

    #[inline]
    fn constant<T: Number>(value: T) -> Of<T> {
        var(Value::known(value.extended()))
    }

    #[inline]
    fn call<A: Number, B: Number, C: Number, R: Number>(
        Var(a): Of<A>,
        Var(b): Of<B>,
        Var(c): Of<C>,
        helper: impl Fn(A, B, C) -> R,
    ) -> Of<R> {
        let bits = helper(A::of(a.bits), B::of(b.bits), C::of(c.bits)).extended();
        var(Value {
            bits,
            ..a.mix(b).mix(c)
        })
    }

    #[inline]
    fn mixed<R: Number, A: Number, B: Number, C: Number>(
        Var(result): Of<R>,
        a: Of<A>,
        b: Of<B>,
        c: Of<C>,
    ) -> Of<R> {
        Self::call(a, b, c, |_, _, _| R::of(result.bits))
    }

    #[inline]
    fn cast<T: Number, R: Number>(a: Of<T>) -> Of<R> {
        var(extended(a))
    }

    fn select<T: Number>(test: Of<bool>, a: Of<T>, b: Of<T>) -> Of<T> {
        var(a.0.chosen(test.0, b.0))
    }

    fn not<T: Logical>(a: Of<T>) -> Of<T> {
        var(!a.0)
    }

    fn and<T: Logical>(a: Of<T>, b: Of<T>) -> Of<T> {
        var(a.0 & b.0)
    }

    fn or<T: Logical>(a: Of<T>, b: Of<T>) -> Of<T> {
        var(a.0 | b.0)
    }

    fn xor<T: Logical>(a: Of<T>, b: Of<T>) -> Of<T> {
        var(a.0 ^ b.0)
    }

    fn add<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<T> {
        arithmetic([a, b], T::plus, |a, b| a + b)
    }

    fn sub<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<T> {
        arithmetic([a, b], T::minus, |a, b| a - b)
    }

    fn mul<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<T> {
        arithmetic([a, b], T::times, |a, b| a * b)
    }

    fn less<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<bool> {
        arithmetic([a, b], T::less, |a, b| match T::IS_SIGNED {
            true => a.biased(T::BITS).below(b.biased(T::BITS)),
            false => a.below(b),
        })
    }

    fn equal<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<bool> {
        arithmetic([a, b], T::equal, Value::equals)
    }

    fn shl<T: Integer>(a: Of<T>, count: Of<u32>) -> Of<T> {
        var(a.0.shift(count.0, T::BITS, |bits, n| bits << n))
    }

    fn shr<T: Integer>(a: Of<T>, count: Of<u32>) -> Of<T> {
        var(
            extended(a).shift(count.0, T::BITS, |bits, n| match T::IS_SIGNED {
                true => (bits as i64 >> n) as u64,
                false => bits >> n,
            }),
        )
    }

    fn funnel(high: Of<u32>, low: Of<u32>, count: Of<u32>) -> Of<u32> {
        var((high.0.up(32) | low.0).shift(count.0, 32, |bits, n| bits >> n))
    }

    /// What is kept stays a copy, whatever its width.
    fn extend<T: Integer>(a: Of<T>, width: Of<u32>) -> Of<T> {
        let width = width.0.low(T::BITS.trailing_zeros());
        var(match width.bits as u32 {
            _ if !width.is_defined() => width.mix(a.0),
            0 => a.0,
            width if T::IS_SIGNED => a.0.signed(width),
            width => a.0.map(|bits| bits & ones(width)),
        })
    }

    fn computed<T: Number>(a: Of<T>) -> Of<T> {
        var(a.0.derived())
    }

    fn count_ones<T: Integer>(a: Of<T>) -> Of<u32> {
        var(a.0.count_ones())
    }

    fn reverse<T: Integer>(a: Of<T>) -> Of<T> {
        var(a
            .0
            .map(|bits| bits.reverse_bits() >> (64 - T::BITS))
            .derived())
    }

    fn carry(a: Of<u32>, b: Of<u32>, c: Of<bool>) -> Of<bool> {
        var((a.0 + b.0 + c.0).field(32, 1).derived())
    }

    fn borrow(a: Of<u32>, b: Of<u32>, c: Of<bool>) -> Of<bool> {
        var((a.0 - b.0 - c.0).field(32, 1).derived())
    }
}
