//! Turns a lane function into a loop over the wave.

use super::half;
use crate::operand::Type;
use crate::registers::Row;
use crate::simd::{Extra, Simd};

/// `op!(sources => result type: expression)` defines an instruction by what one lane does.
///
/// A `bool` source is the lane's bit of a mask. A `bool` result, alone or second in a pair, is its
/// bit of the mask that the instruction writes.
macro_rules! op {
    ($($name:ident: $source:ty),* => $result:ty: $body:expr) => {{
        use $crate::vector::lane::{Input, Inputs, Output, each_double, each_lane};
        use $crate::simd::{Extra, Lanes, Simd};
        use $crate::vector::apply::Kernel;
        use $crate::registers::Row;
        struct Meaning;
        impl Lanes for Meaning {
            const DWORDS: u16 = <$result as Output>::TYPE.dwords();
            const WRITES_MASK: bool = <$result as Output>::MASK;

            #[inline(always)]
            fn run<S: Simd>(simd: S, low: &mut Row, high: &mut Row, sources: [&Row; 3], extra: &Extra<'_>) -> u64 {
                #[inline(always)]
                fn lane(mut inputs: Inputs) -> <$result as Output>::Lane {
                    $(let $name = <$source as Input>::read(&mut inputs);)*
                    $body
                }
                const MASKED: bool = $(matches!(<$source as Input>::TYPE, $crate::operand::Type::Mask))||*;
                if const { Self::DWORDS == 2 && !Self::WRITES_MASK $(&& <$source as Input>::TYPE.dwords() == 2)* } {
                    each_double::<S, $result>(simd, low, high, sources, extra, lane)
                } else {
                    each_lane::<S, $result, MASKED>(simd, low, high, sources, extra, lane)
                }
            }
        }
        let sources = [$(<$source as Input>::TYPE),*];
        $crate::vector::Def::new(Kernel::of::<Meaning>(), &sources, <$result as Output>::TYPE, <$result as Output>::MASK)
    }};
}

/// One lane's operands, read in order.
pub(crate) struct Inputs {
    low: [u32; 3],
    high: [u32; 3],
    flag: bool,
    next: usize,
}

pub(crate) trait Input {
    type Lane;
    const TYPE: Type;
    fn read(inputs: &mut Inputs) -> Self::Lane;
}

pub(crate) trait Output {
    type Lane;
    const TYPE: Type;
    const MASK: bool = false;
    fn write(value: Self::Lane) -> (u64, bool);
}

/// A half. Lane functions see it as the `f32` of the same value, and their result is rounded.
#[allow(non_camel_case_types)]
pub(crate) enum f16 {}
/// Two halves, as `f32`s.
pub(crate) enum HalfPair {}
/// The bits of a half, which the denormal mode leaves alone.
pub(crate) enum HalfBits {}
/// The bits of a double, likewise.
pub(crate) enum DoubleBits {}

/// A 64-bit integer as its two dwords. Working on those spares interleaving the two registers.
#[derive(Clone, Copy)]
pub(crate) struct Split<High> {
    pub high: High,
    pub low: u32,
}

impl<High: Ord> PartialEq for Split<High> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.high == other.high) & (self.low == other.low)
    }
}

impl<High: Ord> PartialOrd for Split<High> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        (&self.high, self.low).partial_cmp(&(&other.high, other.low))
    }
    #[inline(always)]
    fn lt(&self, other: &Self) -> bool {
        (self.high < other.high) | (self.high == other.high) & (self.low < other.low)
    }
    #[inline(always)]
    fn gt(&self, other: &Self) -> bool {
        other.lt(self)
    }
    #[inline(always)]
    fn le(&self, other: &Self) -> bool {
        !other.lt(self)
    }
    #[inline(always)]
    fn ge(&self, other: &Self) -> bool {
        !self.lt(other)
    }
}

// Hosts disagree on the sign and payload of a NaN result, so every one becomes the default NaN.
#[inline(always)]
pub(crate) fn single_bits(value: f32) -> u32 {
    if value.is_nan() {
        0x7fc0_0000
    } else {
        value.to_bits()
    }
}

#[inline(always)]
pub(crate) fn double_bits(value: f64) -> u64 {
    if value.is_nan() {
        0x7ff8 << 48
    } else {
        value.to_bits()
    }
}

macro_rules! types {
    ($($t:ty as $lane:ty: $ty:ident, |$bits:ident| $read:expr $(, |$value:ident| $write:expr)?;)*) => {$(
        impl Input for $t {
            type Lane = $lane;
            const TYPE: Type = Type::$ty;
            #[inline(always)]
            fn read(inputs: &mut Inputs) -> $lane {
                let $bits = u64::from(inputs.high[inputs.next]) << 32 | u64::from(inputs.low[inputs.next]);
                inputs.next += 1;
                $read
            }
        }
        $(impl Output for $t {
            type Lane = $lane;
            const TYPE: Type = Type::$ty;
            #[inline(always)]
            fn write($value: $lane) -> (u64, bool) {
                ($write, false)
            }
        })?
    )*};
}

types! {
    u16 as u16: Int16, |bits| bits as u16, |value| value.into();
    i16 as i16: Int16, |bits| bits as i16, |value| (value as u16).into();
    u32 as u32: U32, |bits| bits as u32, |value| value.into();
    i32 as i32: I32, |bits| bits as i32, |value| (value as u32).into();
    u64 as u64: U64, |bits| bits, |value| value;
    i64 as i64: I64, |bits| bits as i64, |value| value as u64;
    Split<u32> as Split<u32>: U64, |bits| Split { high: (bits >> 32) as u32, low: bits as u32 },
        |value| u64::from(value.high) << 32 | u64::from(value.low);
    Split<i32> as Split<i32>: I64, |bits| Split { high: (bits >> 32) as i32, low: bits as u32 },
        |value| (value.high as u64) << 32 | u64::from(value.low);
    f16 as f32: F16, |bits| half::widen(bits as u32), |value| half::narrow(value).into();
    f32 as f32: F32, |bits| f32::from_bits(bits as u32), |value| single_bits(value).into();
    f64 as f64: F64, |bits| f64::from_bits(bits), |value| double_bits(value);
    HalfPair as (f32, f32): HalfPair, |bits| (half::widen(bits as u32), half::widen(bits as u32 >> 16));
    HalfBits as u32: HalfBits, |bits| bits as u32 & 0xffff;
    DoubleBits as u64: DoubleBits, |bits| bits;
}

impl Input for bool {
    type Lane = bool;
    const TYPE: Type = Type::Mask;
    #[inline(always)]
    fn read(inputs: &mut Inputs) -> bool {
        inputs.flag
    }
}

impl Output for bool {
    type Lane = bool;
    const TYPE: Type = Type::None;
    const MASK: bool = true;
    #[inline(always)]
    fn write(flag: bool) -> (u64, bool) {
        (0, flag)
    }
}

impl<T: Output> Output for (T, bool) {
    type Lane = (T::Lane, bool);
    const TYPE: Type = T::TYPE;
    const MASK: bool = true;
    #[inline(always)]
    fn write((value, flag): Self::Lane) -> (u64, bool) {
        (T::write(value).0, flag)
    }
}

/// Runs `meaning` on every lane, active or not. What it does not use is optimised away.
#[inline(always)]
pub(crate) fn each_lane<S: Simd, O: Output, const MASKED: bool>(
    simd: S,
    low: &mut Row,
    high: &mut Row,
    [a, b, c]: [&Row; 3],
    extra: &Extra<'_>,
    meaning: impl Fn(Inputs) -> O::Lane,
) -> u64 {
    let [a_high, b_high, c_high] = extra.high;
    let flags_in = if MASKED {
        simd.expand(extra.mask)
    } else {
        Row::ZERO
    };
    let mut flags_out = Row::ZERO;
    let mut lane = 0;
    while lane < 64 {
        let (value, flag) = O::write(meaning(Inputs {
            low: [a.0[lane], b.0[lane], c.0[lane]],
            high: [a_high.0[lane], b_high.0[lane], c_high.0[lane]],
            flag: MASKED && (flags_in.0[lane] as i32) < 0,
            next: 0,
        }));
        if const { O::TYPE.dwords() >= 1 } {
            low.0[lane] = value as u32;
        }
        if const { O::TYPE.dwords() == 2 } {
            high.0[lane] = (value >> 32) as u32;
        }
        if O::MASK {
            flags_out.0[lane] = u32::from(flag).wrapping_neg();
        }
        lane += 1;
    }
    if O::MASK {
        simd.compress(&flags_out)
    } else {
        0
    }
}

/// The same where every operand has 64 bits, so that lanes can be in any order in between.
#[inline(always)]
pub(crate) fn each_double<S: Simd, O: Output>(
    simd: S,
    low: &mut Row,
    high: &mut Row,
    sources: [&Row; 3],
    extra: &Extra<'_>,
    meaning: impl Fn(Inputs) -> O::Lane,
) -> u64 {
    for group in 0..8 {
        let mut values = [[0; 8]; 3];
        for (i, values) in values.iter_mut().enumerate() {
            *values = simd.zip(
                sources[i].0.as_chunks().0[group],
                extra.high[i].0.as_chunks().0[group],
            );
        }
        let mut results = [0; 8];
        for (lane, result) in results.iter_mut().enumerate() {
            let [a, b, c] = [values[0][lane], values[1][lane], values[2][lane]];
            (*result, _) = O::write(meaning(Inputs {
                low: [a as u32, b as u32, c as u32],
                high: [(a >> 32) as u32, (b >> 32) as u32, (c >> 32) as u32],
                flag: false,
                next: 0,
            }));
        }
        (
            low.0.as_chunks_mut().0[group],
            high.0.as_chunks_mut().0[group],
        ) = simd.unzip(results);
    }
    0
}
