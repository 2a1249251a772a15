//! The primitives that meanings are made of, and the operators that spell them.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

use super::half;
use super::number::{self, Arithmetic, Integer, Logical, Number, Real};
use crate::Rounding;

/// `helper!(a, b => expression)` computes on the plain numbers in up to three variables. To every
/// other domain it is opaque: any bit of the result may depend on any bit of them.
macro_rules! helper {
    ($a:ident => $body:expr) => {
        $crate::meaning::Domain::call(
            $a,
            $a,
            $a,
            #[inline(always)]
            move |$a, _, _| $body,
        )
    };
    ($a:ident, $b:ident => $body:expr) => {
        $crate::meaning::Domain::call(
            $a,
            $b,
            $b,
            #[inline(always)]
            move |$a, $b, _| $body,
        )
    };
    ($a:ident, $b:ident, $c:ident => $body:expr) => {
        $crate::meaning::Domain::call(
            $a,
            $b,
            $c,
            #[inline(always)]
            move |$a, $b, $c| $body,
        )
    };
}

/// `formula!(a, b => expression)` computes with the operators on up to three variables, so it can be
/// compiled. To the shadow it is as opaque as a helper.
macro_rules! formula {
    ($($source:ident),+ => $body:expr) => {
        formula!(@mixed $body, $($source),+, $($source),+, $($source),+,)
    };
    (@mixed $body:expr, $a:ident, $b:ident, $c:ident, $($rest:tt)*) => {
        $crate::meaning::Domain::mixed($body, $a, $b, $c)
    };
}

macro_rules! primitives {
    ($($(#[$doc:meta])* fn $name:ident<$($t:ident: $bound:ident),*>($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name<$($t: $bound),*>($($arg: Var<Self, $ty>),*) -> Var<Self, $result> {
            helper!($($arg),* => $body)
        }
    )*};
}

/// A kind of value that meanings can be evaluated on.
///
/// Each primitive is a helper unless the domain knows better, so a domain is right from the start,
/// and overrides a primitive only to be more exact or faster.
pub(crate) trait Domain: Copy + 'static {
    /// What stands for a number of type `T`.
    type Of<T: Number>: Copy;

    fn constant<T: Number>(value: T) -> Var<Self, T>;

    fn call<A: Number, B: Number, C: Number, R: Number>(
        a: Var<Self, A>,
        b: Var<Self, B>,
        c: Var<Self, C>,
        helper: impl Fn(A, B, C) -> R,
    ) -> Var<Self, R>;

    /// `result`, any bit of which may depend on any bit of the others.
    #[inline(always)]
    fn mixed<R: Number, A: Number, B: Number, C: Number>(
        result: Var<Self, R>,
        _: Var<Self, A>,
        _: Var<Self, B>,
        _: Var<Self, C>,
    ) -> Var<Self, R> {
        result
    }

    /// The integer next to `a` in this direction.
    #[inline(always)]
    fn round<T: Real>(a: Var<Self, T>, rounding: Rounding) -> Var<Self, T> {
        helper!(a => a.rounded(rounding))
    }

    /// The lesser of two numbers, or else the greater.
    #[inline(always)]
    fn extreme<T: Integer>(a: Var<Self, T>, b: Var<Self, T>, is_least: bool) -> Var<Self, T> {
        let (if_less, otherwise) = if is_least { (a, b) } else { (b, a) };
        Self::computed(a.less(b).select(if_less, otherwise))
    }

    /// `a` times two to the `n`.
    #[inline(always)]
    fn scale<T: Real>(a: Var<Self, T>, n: Var<Self, i32>) -> Var<Self, T> {
        a.ldexp(n)
    }

    /// Truncates and saturates. A NaN gives zero.
    #[inline(always)]
    fn to_signed<T: Real>(a: Var<Self, T>) -> Var<Self, i32> {
        a.to_signed()
    }

    /// The bytes that those of `selectors` pick.
    #[inline(always)]
    fn permute(
        high: Var<Self, u32>,
        low: Var<Self, u32>,
        selectors: Var<Self, u32>,
    ) -> Var<Self, u32> {
        super::bits::permute(high, low, selectors)
    }

    primitives! {
        fn count_ones<T: Integer>(a: T) -> u32 = (a.extended() << (64 - T::BITS)).count_ones();
        fn leading_zeros<T: Integer>(a: T) -> u32 = (a.extended() << (64 - T::BITS)).leading_zeros().min(T::BITS);
        fn div<T: Real>(a: T, b: T) -> T = a.over(b);
        fn fma<T: Real>(a: T, b: T, c: T) -> T = a.fused(b, c);
        fn sqrt<T: Real>(a: T) -> T = a.root();
        /// The nearest float.
        fn convert<T: Arithmetic, R: Real>(a: T) -> R = R::near(a);
        fn widen<>(half: u32) -> f32 = half::widen(half);
        fn narrow<>(a: f32) -> u32 = half::narrow(a);
        /// The sum of the products of the signed shorts in two dwords.
        fn dot_of_shorts<>(a: u32, b: u32) -> u32 = super::bits::dot::<i32, 16>(a as i32, b as i32, 0) as u32;
        /// Keeps the low bits, or extends by the sign of `T`. Floats count as their bits.
        fn cast<T: Number, R: Number>(a: T) -> R = R::of(a.extended());
        fn select<T: Number>(test: bool, a: T, b: T) -> T = if test { a } else { b };
        /// The same number, as the result of arithmetic and no longer a copy.
        fn computed<T: Number>(a: T) -> T = a;
        fn not<T: Logical>(a: T) -> T = !a;
        fn and<T: Logical>(a: T, b: T) -> T = a & b;
        fn or<T: Logical>(a: T, b: T) -> T = a | b;
        fn xor<T: Logical>(a: T, b: T) -> T = a ^ b;
        fn add<T: Arithmetic>(a: T, b: T) -> T = a.plus(b);
        fn sub<T: Arithmetic>(a: T, b: T) -> T = a.minus(b);
        fn mul<T: Arithmetic>(a: T, b: T) -> T = a.times(b);
        fn less<T: Arithmetic>(a: T, b: T) -> bool = a.less(b);
        fn equal<T: Arithmetic>(a: T, b: T) -> bool = a.equal(b);
        fn shl<T: Integer>(a: T, count: u32) -> T = a.left(count);
        fn shr<T: Integer>(a: T, count: u32) -> T = a.right(count);
        /// The low dword of two, shifted right by up to 31 bits.
        fn funnel<>(high: u32, low: u32, count: u32) -> u32 = number::funnel(high, low, count);
        /// Extends the low `width` bits by the sign of `T`. A width of zero means all.
        fn extend<T: Integer>(a: T, width: u32) -> T = a.left(width.wrapping_neg()).right(width.wrapping_neg());
        fn reverse<T: Integer>(a: T) -> T = a.reversed();
        /// Whether `a + b + c` carries. The top bits tell, which vectorises where flags do not.
        fn carry<>(a: u32, b: u32, c: bool) -> bool = ((a & b | (a | b) & !a.plus(b).plus(c.into())) as i32) < 0;
        /// Whether `a - b - c` borrows.
        fn borrow<>(a: u32, b: u32, c: bool) -> bool = ((!a & b | (!a | b) & a.minus(b).minus(c.into())) as i32) < 0;
    }
}

/// The numbers themselves.
#[derive(Clone, Copy)]
pub(crate) struct Concrete;

impl Domain for Concrete {
    type Of<T: Number> = T;

    #[inline(always)]
    fn constant<T: Number>(value: T) -> Var<Self, T> {
        Var(value)
    }

    #[inline(always)]
    fn call<A: Number, B: Number, C: Number, R: Number>(
        a: Var<Self, A>,
        b: Var<Self, B>,
        c: Var<Self, C>,
        helper: impl Fn(A, B, C) -> R,
    ) -> Var<Self, R> {
        Var(helper(a.0, b.0, c.0))
    }
}

/// A number of type `T` in the domain `D`.
#[derive(Clone, Copy)]
pub(crate) struct Var<D: Domain, T: Number>(pub D::Of<T>);

/// A variable, or a constant.
pub(crate) trait IntoVar<D: Domain, T: Number>: Copy {
    fn var(self) -> Var<D, T>;
}

impl<D: Domain, T: Number> IntoVar<D, T> for Var<D, T> {
    #[inline(always)]
    fn var(self) -> Self {
        self
    }
}

impl<D: Domain, T: Number> IntoVar<D, T> for T {
    #[inline(always)]
    fn var(self) -> Var<D, T> {
        D::constant(self)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident: $primitive:ident for $bound:ident by $other:ty;)*) => {$(
        impl<D: Domain, T: $bound, R: IntoVar<D, $other>> $operator<R> for Var<D, T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: R) -> Self {
                D::$primitive(self, other.var())
            }
        }
    )*};
}

operators! {
    BitAnd bitand: and for Logical by T;
    BitOr bitor: or for Logical by T;
    BitXor bitxor: xor for Logical by T;
    Add add: add for Arithmetic by T;
    Sub sub: sub for Arithmetic by T;
    Mul mul: mul for Arithmetic by T;
    Div div: div for Real by T;
    Shl shl: shl for Integer by u32;
    Shr shr: shr for Integer by u32;
}

impl<D: Domain, T: Logical> Not for Var<D, T> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        D::not(self)
    }
}

impl<D: Domain, T: Number> Var<D, T> {
    #[inline(always)]
    pub fn cast<R: Number>(self) -> Var<D, R> {
        D::cast(self)
    }
}

impl<D: Domain> Var<D, bool> {
    /// `a` if this is true, else `b`.
    #[inline(always)]
    pub fn select<T: Number>(self, a: impl IntoVar<D, T>, b: Var<D, T>) -> Var<D, T> {
        D::select(self, a.var(), b)
    }
}

impl<D: Domain, T: Arithmetic> Var<D, T> {
    #[inline(always)]
    pub fn less(self, other: impl IntoVar<D, T>) -> Var<D, bool> {
        D::less(self, other.var())
    }

    #[inline(always)]
    pub fn equal(self, other: impl IntoVar<D, T>) -> Var<D, bool> {
        D::equal(self, other.var())
    }
}

impl<D: Domain, T: Integer> Var<D, T> {
    #[inline(always)]
    pub fn min(self, other: impl IntoVar<D, T>) -> Self {
        D::extreme(self, other.var(), true)
    }

    #[inline(always)]
    pub fn max(self, other: impl IntoVar<D, T>) -> Self {
        D::extreme(self, other.var(), false)
    }

    #[inline(always)]
    pub fn extend(self, width: impl IntoVar<D, u32>) -> Self {
        D::extend(self, width.var())
    }
}
