//! The plain numbers that meanings compute with.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use crate::Rounding;

pub(crate) trait Number: Copy + 'static {
    const BITS: u32;
    const IS_SIGNED: bool = false;
    const IS_FLOAT: bool = false;

    /// The number whose bits are the low ones of `bits`.
    fn of(bits: u64) -> Self;
    /// Its bits, extended by the sign if it is a signed integer.
    fn extended(self) -> u64;
}

pub(crate) trait Logical:
    Number + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// Integers wrap.
pub(crate) trait Arithmetic: Number + PartialEq {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn less(self, other: Self) -> bool;
    #[inline(always)]
    fn equal(self, other: Self) -> bool {
        self == other
    }
    /// The nearest single, and the nearest double.
    fn single(self) -> f32;
    fn double(self) -> f64;
}

/// A single or a double.
pub(crate) trait Real: Arithmetic {
    /// The unsigned integer of its size.
    type Bits: Integer;
    /// The bits of its fraction, and the bias of its exponent.
    const FRACTION: u32;
    const BIAS: i32;
    /// The nearest to `number`.
    fn near(number: impl Arithmetic) -> Self;
    fn over(self, other: Self) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;
    fn root(self) -> Self;
    fn rounded(self, rounding: Rounding) -> Self;
}

macro_rules! conversions {
    () => {
        #[inline(always)]
        fn single(self) -> f32 {
            self as f32
        }
        #[inline(always)]
        fn double(self) -> f64 {
            self as f64
        }
    };
}

/// A shift looks at as many bits of its count as the width needs.
pub(crate) trait Integer: Arithmetic + Logical {
    fn left(self, count: u32) -> Self;
    fn right(self, count: u32) -> Self;
    fn reversed(self) -> Self;
}

impl Number for bool {
    const BITS: u32 = 1;
    #[inline(always)]
    fn of(bits: u64) -> Self {
        bits & 1 == 1
    }
    #[inline(always)]
    fn extended(self) -> u64 {
        self.into()
    }
}

impl Logical for bool {}

macro_rules! integers {
    ($($t:ty { $($compares:item)* } { $($shifts:item)* })*) => {$(
        impl Number for $t {
            const BITS: u32 = <$t>::BITS;
            const IS_SIGNED: bool = <$t>::MIN != 0;
            #[inline(always)]
            fn of(bits: u64) -> Self {
                bits as $t
            }
            #[inline(always)]
            fn extended(self) -> u64 {
                self as u64
            }
        }
        impl Logical for $t {}
        impl Arithmetic for $t {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
            conversions!();
            $(#[inline(always)] $compares)*
        }
        impl Integer for $t {
            #[inline(always)]
            fn reversed(self) -> Self {
                self.reverse_bits()
            }
            $(#[inline(always)] $shifts)*
        }
    )*};
}

macro_rules! narrow_integers {
    ($($t:ty),*) => {
        integers! {$($t {
            fn less(self, other: Self) -> bool { self < other }
        } {
            fn left(self, count: u32) -> Self { self.wrapping_shl(count) }
            fn right(self, count: u32) -> Self { self.wrapping_shr(count) }
        })*}
    };
}

/// These work on the two dwords apart, which spares a loop interleaving two registers.
macro_rules! wide_integers {
    ($($t:ty: $high:ty),*) => {
        integers! {$($t {
            fn less(self, other: Self) -> bool {
                let (a, b) = ((self >> 32) as $high, (other >> 32) as $high);
                (a < b) | (a == b) & ((self as u32) < other as u32)
            }
            fn equal(self, other: Self) -> bool {
                (self as u32 ^ other as u32) | ((self >> 32) as u32 ^ (other >> 32) as u32) == 0
            }
        } {
            fn left(self, count: u32) -> Self {
                let (high, low) = ((self >> 32) as u32, self as u32);
                let high = high.wrapping_shl(count) | (low >> 1).wrapping_shr(!count);
                let (low, is_near) = (low.wrapping_shl(count), count & 32 == 0);
                join(if is_near { high } else { low }, if is_near { low } else { 0 }) as $t
            }
            fn right(self, count: u32) -> Self {
                let (high, low) = ((self >> 32) as $high, self as u32);
                let (low, fill) = (funnel(high as u32, low, count), (high >> 31 >> 1) as u32);
                let (high, is_near) = (high.wrapping_shr(count) as u32, count & 32 == 0);
                join(if is_near { high } else { fill }, if is_near { low } else { high }) as $t
            }
        })*}
    };
}

narrow_integers!(u16, i16, u32, i32);
wide_integers!(u64: u32, i64: i32);

macro_rules! floats {
    ($($t:ident: $bits:ty, $near:ident),*) => {$(
        impl Number for $t {
            const BITS: u32 = <$bits>::BITS;
            const IS_FLOAT: bool = true;
            #[inline(always)]
            fn of(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }
            #[inline(always)]
            fn extended(self) -> u64 {
                self.to_bits().into()
            }
        }
        impl Arithmetic for $t {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self - other
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }
            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }
            conversions!();
        }
        impl Real for $t {
            type Bits = $bits;
            const FRACTION: u32 = $t::MANTISSA_DIGITS - 1;
            const BIAS: i32 = $t::MAX_EXP - 1;
            #[inline(always)]
            fn near(number: impl Arithmetic) -> Self {
                number.$near()
            }
            #[inline(always)]
            fn over(self, other: Self) -> Self {
                self / other
            }
            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn rounded(self, rounding: Rounding) -> Self {
                match rounding {
                    Rounding::Nearest => self.round_ties_even(),
                    Rounding::Up => self.ceil(),
                    Rounding::Down => self.floor(),
                    Rounding::TowardZero => self.trunc(),
                }
            }
        }
    )*};
}

floats!(f32: u32, single, f64: u64, double);

#[inline(always)]
pub(crate) fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The low dword of `high` and `low`, shifted right by up to 31 bits.
#[inline(always)]
pub(crate) fn funnel(high: u32, low: u32, count: u32) -> u32 {
    (high << 1).wrapping_shl(!count) | low.wrapping_shr(count)
}
