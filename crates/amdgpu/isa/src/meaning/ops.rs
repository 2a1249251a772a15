//! Every operation, as what it does in one lane.
//!
//! `Name[types](sources) -> result = expression;` defines it for each of the types, which the
//! signature calls `T`. A `Bool` source is the lane's bit of a mask, or SCC. A `Bool` result, alone
//! or second in a pair, goes to such a bit. Scalar and vector instructions share these.

#![allow(
    clippy::unnecessary_cast,
    clippy::useless_conversion,
    reason = "one expression serves several types"
)]

use super::bits::{
    self, add, add_with, deposit, field, mad_saturating, mul_high, ones, or_limit, pack, sub,
    sub_with,
};
use super::domain::{Domain, Var};
use super::dot;
use super::float::Float;
use super::formula::is_class;
use super::half::{self, narrow_toward_zero};
use super::math::{self, snorm, to_integer, unorm};
use super::small::{Format, narrow_to_bfloat};
use super::types::names::*;
use super::types::{Input, Inputs, Output};
use super::{Function, Meaning, Signature, Type, Visitor};
use crate::Rounding;
use crate::inst::Element::{Bf8, Fp8};

macro_rules! operations {
    ($($op:ident [$($ty:ident),+] $sources:tt -> $result:ty = $body:expr;)*) => {
        /// An operation of the scalar or the vector ALU.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $(#[doc = concat!("```text\n", stringify!($sources -> $result = $body), "\n```")] $op,)*
        }

        impl Op {
            pub(super) const fn is_defined_for(self, ty: Type) -> bool {
                matches!((self, ty), $((Op::$op, $(Type::$ty)|+))|*)
            }
        }

        impl Function {
            pub(crate) fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match (self.op, self.ty) {
                    $($((Op::$op, Type::$ty) => {
                        operations!(@meaning Instance, $op, $ty, $sources -> $result = $body);
                        visitor.visit::<Instance>()
                    })+)*
                    _ => unreachable!("`Op::of` makes no other function"),
                }
            }
        }
    };
    (@meaning $name:ident, $op:ident, $ty:ident, ($($source:ident: $t:ty),*) -> $result:ty = $body:expr) => {
        #[allow(dead_code, reason = "not every meaning names its type")]
        type T = $ty;
        #[allow(dead_code, reason = "not every meaning names its type")]
        type N = <$ty as Input>::Number;
        struct $name;
        impl Meaning for $name {
            const OP: Op = Op::$op;
            const SIGNATURE: Signature = Signature::new::<$result>(&[$(<$t as Input>::TYPE),*]);

            #[inline(always)]
            fn evaluate<D: Domain>(mut inputs: Inputs<D>) -> (Var<D, u64>, Var<D, bool>) {
                $(let $source = <$t as Input>::read(&mut inputs);)*
                <$result as Output>::write::<D>($body)
            }
        }
    };
}

operations! {
    // Moves and logic.
    Move[U16, U32, U64](a: T) -> T = a;
    Select[U16, U32, U64](a: T, b: T, second: Bool) -> T = second.select(b, a);
    Not[U16, U32, U64](a: T) -> T = !a;
    And[U16, U32, U64](a: T, b: T) -> T = a & b;
    Or[U16, U32, U64](a: T, b: T) -> T = a | b;
    Xor[U16, U32, U64](a: T, b: T) -> T = a ^ b;
    Nand[U32, U64](a: T, b: T) -> T = !(a & b);
    Nor[U32, U64](a: T, b: T) -> T = !(a | b);
    Xnor[U32, U64](a: T, b: T) -> T = !(a ^ b);
    AndNot[U32, U64](a: T, b: T) -> T = a & !b;
    OrNot[U32, U64](a: T, b: T) -> T = a | !b;
    Or3[U32](a: T, b: T, c: T) -> T = a | b | c;
    Xor3[U32](a: T, b: T, c: T) -> T = a ^ b ^ c;
    AndOr[U32](a: T, b: T, c: T) -> T = a & b | c;
    AbsXor[U32](a: T, sign: T, flip: T) -> T = D::computed(a & !sign) ^ flip;
    Blend[U32](mask: T, a: T, b: T) -> T = a & mask | b & !mask;
    Choose[U16, U32](mask: T, a: T, b: T) -> T = bits::choose(mask, a, b);
    Truth[U32](a: T, b: T, table: T) -> T = bits::truth(a, b, table);
    NextRandom[U32](a: T) -> T = a << 1 ^ (a.cast::<i32>() >> 31).cast::<u32>() & 197;

    // Shifts and fields.
    ShiftLeft[U16, U32, U64](a: T, n: Count<T>) -> T = a << n.cast::<u32>();
    ShiftRight[U16, I16, U32, I32, U64, I64](a: T, n: Count<T>) -> T = a >> n.cast::<u32>();
    ShiftOr[U32](a: T, n: T, c: T) -> T = a << n | c;
    AlignBit[U32](high: T, low: T, n: U16) -> T = D::funnel(high, low, n.cast());
    AlignByte[U32](high: T, low: T, n: U16) -> T = D::funnel(high, low, n.cast::<u32>() << 3);
    Permute[U32](high: T, low: T, selectors: T) -> T = D::permute(high, low, selectors);
    Reverse[U32, U64](a: T) -> T = D::reverse(a);
    FieldMask[U32, U64](width: U32, first: U32) -> T = ones::<D, N>(width) << first;
    UnsignedField[U32](a: T, first: U32, width: U32) -> T = a >> first & ones::<D, N>(width);
    SignedField[I32](a: T, first: U32, width: U32) -> T = field(a, first, width & 31);
    PackedField[U32, I32, U64, I64](a: T, b: U32) -> T = field(a, b, b >> 16 & 0x7f);
    Extract[U32, I32](a: T, first: U32, width: U32) -> T = (a >> first).extend(width);
    ExtendShift[I32](a: T, width: U32, first: U32) -> T = a.extend(width) << first;
    ExtendByte[I32](a: T) -> T = a.extend(8);
    ExtendShort[I32](a: T) -> T = a.extend(16);
    Widen[U16, I16](a: T) -> U32 = a.cast();
    Deposit[U32](a: T, field: U64, into: T) -> T = deposit(a, field, into);
    ClearBit[U32, U64](n: U32, a: T) -> T = a & !(D::constant::<N>(1) << n);
    SetBit[U32, U64](n: U32, a: T) -> T = a | D::constant::<N>(1) << n;
    PackLows[U32](a: T, b: T) -> T = pack(a, b);
    PackLowHigh[U32](a: T, b: T) -> T = pack(a, b >> 16);
    PackHighLow[U32](a: T, b: T) -> T = pack(a >> 16, b);
    PackHighs[U32](a: T, b: T) -> T = pack(a >> 16, b >> 16);
    PackHalves[HalfBits](a: T, b: T) -> U32 = pack(a, b);

    // Counts of bits.
    CountOnes[U32, U64](a: T) -> U32 = D::count_ones(a);
    CountZeros[U32, U64](a: T) -> U32 = D::count_ones(!a);
    CountOnesAdd[U32](a: T, b: T) -> T = D::count_ones(a) + b;
    CountBelowLow[U32](mask: T, b: T, lane: I32) -> T = bits::count_below(mask, lane) + b;
    CountBelowHigh[U32](mask: T, b: T, lane: I32) -> T = bits::count_below(mask, lane - 32) + b;
    LeadingZeros[U32, U64](a: T) -> U32 = formula!(a => bits::position(D::leading_zeros(a), N::BITS));
    LeadingSigns[I32, I64](a: T) -> U32 = formula!(a => bits::position(D::leading_zeros(a ^ a >> (N::BITS - 1)), N::BITS));
    TrailingZeros[U32, U64](a: T) -> U32 = formula!(a => bits::position(D::count_ones(!a & (a - 1)), N::BITS));
    TrailingOnes[U32, U64](a: T) -> U32 = formula!(a => bits::position(D::count_ones(a & !(a + 1)), N::BITS));
    WholeQuads[U32, U64](a: T) -> T = helper!(a => bits::whole_quads(a.into()) as N);
    QuadMask[U32, U64](a: T) -> T = helper!(a => bits::quad_mask(a.into()) as N);
    Replicate[U32](a: T) -> U64 = helper!(a => bits::replicate(a));

    // Sums.
    Add[U16, I16, U32, I32, U64, F16, F32, F64](a: T, b: T) -> T = a + b;
    Sub[U16, I16, U32, I32, U64, F16, F32, F64](a: T, b: T) -> T = a - b;
    AddSaturating[U16, I16, U32, I32](a: T, b: T) -> T = formula!(a, b => bits::saturating::<D, N, false>(a, b));
    SubSaturating[U16, I16, U32, I32](a: T, b: T) -> T = formula!(a, b => bits::saturating::<D, N, true>(a, b));
    AddOverflow[I32](a: T, b: T) -> (T, Bool) = (a + b, (((a + b) ^ a) & ((a + b) ^ b)).less(0));
    SubOverflow[I32](a: T, b: T) -> (T, Bool) = (a - b, (((a - b) ^ a) & (a ^ b)).less(0));
    AddCarry[U32](a: T, b: T) -> (T, Bool) = add(a, b);
    SubBorrow[U32](a: T, b: T) -> (T, Bool) = sub(a, b);
    AddWithCarry[U32](a: T, b: T, carry: Bool) -> (T, Bool) = add_with(a, b, carry);
    SubWithBorrow[U32](a: T, b: T, borrow: Bool) -> (T, Bool) = sub_with(a, b, borrow);
    AddCarrySaturating[U32](a: T, b: T) -> (T, Bool) = or_limit(add(a, b), N::MAX);
    SubBorrowSaturating[U32](a: T, b: T) -> (T, Bool) = or_limit(sub(a, b), 0);
    AddWithCarrySaturating[U32](a: T, b: T, carry: Bool) -> (T, Bool) = or_limit(add_with(a, b, carry), N::MAX);
    SubWithBorrowSaturating[U32](a: T, b: T, borrow: Bool) -> (T, Bool) = or_limit(sub_with(a, b, borrow), 0);
    Add3[U32](a: T, b: T, c: T) -> T = a + b + c;
    XorAdd[U32](a: T, b: T, c: T) -> T = (a ^ b) + c;
    ShiftAdd[U32](a: T, n: T, c: T) -> T = (a << n) + c;
    ShortShiftAdd[U64](a: T, n: U32, c: T) -> T = (a << (n & 7)) + c;
    AddShift[U32](a: T, b: T, n: T) -> T = (a + b) << n;
    Shift1Add[U32](a: T, b: T) -> (T, Bool) = bits::shift_add(a, 1, b);
    Shift2Add[U32](a: T, b: T) -> (T, Bool) = bits::shift_add(a, 2, b);
    Shift3Add[U32](a: T, b: T) -> (T, Bool) = bits::shift_add(a, 3, b);
    Shift4Add[U32](a: T, b: T) -> (T, Bool) = bits::shift_add(a, 4, b);
    Abs[I32](a: T) -> T = formula!(a => a.max(D::constant(0) - a));
    AbsDifference[I32](a: T, b: T) -> T = helper!(a, b => a.wrapping_sub(b).wrapping_abs());

    // Products.
    Mul[U16, U32, I32, U64, F16, F32, F64](a: T, b: T) -> T = a * b;
    MulHigh[U32, I32](a: T, b: T) -> T = mul_high(a, b);
    Mul24[U32, I32](a: T, b: T) -> T = a.extend(24) * b.extend(24);
    MulHigh24[U32, I32](a: T, b: T) -> T = mul_high(a.extend(24), b.extend(24));
    Mul24Saturating[U32, I32](a: T, b: T) -> T = mad_saturating(a.extend(24), b.extend(24), D::constant(0));
    Mad24[U32, I32](a: T, b: T, c: T) -> T = a.extend(24) * b.extend(24) + c;
    Mad24Saturating[U32, I32](a: T, b: T, c: T) -> T = mad_saturating(a.extend(24), b.extend(24), c);
    Mad[U16, I16](a: T, b: T, c: T) -> T = a * b + c;
    MadSaturating[U16, I16](a: T, b: T, c: T) -> T = mad_saturating(a, b, c);
    MadToU32[U16](a: T, b: T, c: U32) -> U32 = a.cast::<u32>() * b.cast::<u32>() + c;
    MadToI32[I16](a: T, b: T, c: I32) -> I32 = a.cast::<i32>() * b.cast::<i32>() + c;
    MadToU32Saturating[U16](a: T, b: T, c: U32) -> U32 = mad_saturating(a, b, c);
    MadToI32Saturating[I16](a: T, b: T, c: I32) -> I32 = mad_saturating(a, b, c);
    MadToU64[U32](a: T, b: T, c: U64) -> (U64, Bool) = bits::mad_u64(a, b, c);
    MadToI64[I32](a: T, b: T, c: I64) -> (I64, Bool) = bits::mad_i64(a, b, c);
    MadToU64Saturating[U32](a: T, b: T, c: U64) -> (U64, Bool) = or_limit(bits::mad_u64(a, b, c), u64::MAX);
    MadToI64Saturating[I32](a: T, b: T, c: I64) -> (I64, Bool) =
        (helper!(a, b, c => c.saturating_add(i64::from(a) * i64::from(b))), bits::mad_i64(a, b, c).1);
    Dot2[U32, I32](a: T, b: T, c: T) -> T = formula!(a, b, c => bits::dot_of_shorts(a, b) + c);
    Dot4[U32, I32](a: T, b: T, c: T) -> T = formula!(a, b, c => bits::dot_of_bytes(a, b) + c);
    Dot8[U32, I32](a: T, b: T, c: T) -> T = helper!(a, b, c => bits::dot::<N, 4>(a, b, c) as N);
    Dot2Saturating[U32, I32](a: T, b: T, c: T) -> T = helper!(a, b, c => bits::saturate(bits::dot::<N, 16>(a, b, c)));
    Dot4Saturating[U32, I32](a: T, b: T, c: T) -> T = helper!(a, b, c => bits::saturate(bits::dot::<N, 8>(a, b, c)));
    Dot8Saturating[U32, I32](a: T, b: T, c: T) -> T = helper!(a, b, c => bits::saturate(bits::dot::<N, 4>(a, b, c)));
    MixedDot4[U32, I32](a: T, b: U32, c: I32) -> I32 = formula!(a, b, c => bits::dot_of_bytes(a, b).cast::<i32>() + c);
    MixedDot8[U32, I32](a: T, b: U32, c: I32) -> I32 = helper!(a, b, c => bits::mixed_dot::<4>(a, b, c) as i32);
    MixedDot4Saturating[U32, I32](a: T, b: U32, c: I32) -> I32 = helper!(a, b, c => bits::saturate(bits::mixed_dot::<8>(a, b, c)));
    MixedDot8Saturating[U32, I32](a: T, b: U32, c: I32) -> I32 = helper!(a, b, c => bits::saturate(bits::mixed_dot::<4>(a, b, c)));

    // Sums of differences, for images.
    Sad[U32](a: T, b: T, c: T) -> T = helper!(a, b => a.abs_diff(b)) + c;
    ByteSad[U32](a: T, b: T, c: T) -> T = helper!(a, b => bits::sad::<false>(a, b)) + c;
    ByteSadHigh[U32](a: T, b: T, c: T) -> T = (helper!(a, b => bits::sad::<false>(a, b)) << 16) + c;
    MaskedSad[U32](a: T, b: T, c: T) -> T = helper!(a, b => bits::sad::<true>(a, b)) + c;
    ShortSad[U32](a: T, b: T, c: T) -> T = helper!(a, b => bits::short_sad(a, b)) + c;
    SadSaturating[U32](a: T, b: T, c: T) -> T = helper!(a, b, c => c.saturating_add(a.abs_diff(b)));
    ByteSadSaturating[U32](a: T, b: T, c: T) -> T = helper!(a, b, c => c.saturating_add(bits::sad::<false>(a, b)));
    ByteSadHighSaturating[U32](a: T, b: T, c: T) -> T = helper!(a, b, c => c.saturating_add(bits::sad::<false>(a, b) << 16));
    MaskedSadSaturating[U32](a: T, b: T, c: T) -> T = helper!(a, b, c => c.saturating_add(bits::sad::<true>(a, b)));
    ShortSadSaturating[U32](a: T, b: T, c: T) -> T = helper!(a, b, c => c.saturating_add(bits::short_sad(a, b)));
    QuadSad[U64](a: T, b: U32, sums: T) -> T = helper!(a, b, sums => bits::quad_sad::<false>(a, b, sums));
    MaskedQuadSad[U64](a: T, b: U32, sums: T) -> T = helper!(a, b, sums => bits::quad_sad::<true>(a, b, sums));
    AverageBytes[U32](a: T, b: T, up: T) -> T = helper!(a, b, up => bits::average_bytes(a, b, up));

    // Order. The other relations are these with their sources exchanged or their outcome negated.
    Less[U16, I16, U32, I32, U64, I64, F16, F32, F64](a: T, b: T) -> Bool = a.less(b);
    Equal[U16, I16, U32, I32, U64, I64, F16, F32, F64](a: T, b: T) -> Bool = a.equal(b);
    LessOrEqual[F16, F32, F64](a: T, b: T) -> Bool = a.less(b) | a.equal(b);
    LessOrGreater[F16, F32, F64](a: T, b: T) -> Bool = a.less(b) | b.less(a);
    Ordered[F16, F32, F64](a: T, b: T) -> Bool = a.equal(a) & b.equal(b);
    Never[U16, I16, U32, I32, U64, I64, F16, F32, F64](_a: T, _b: T) -> Bool = D::constant(false);
    TestBit[U32, U64](a: T, n: U32) -> Bool = (a >> n).cast();
    HalfClass[HalfBits](a: T, classes: U16) -> Bool = formula!(a, classes => is_class([a << 16, D::constant(0), classes.cast()], 26));
    SingleClass[U32](a: T, classes: U32) -> Bool = formula!(a, classes => is_class([a, D::constant(0), classes], 23));
    DoubleClass[DoubleBits](a: T, classes: U32) -> Bool = formula!(a, classes => is_class([bits::high(a), a.cast(), classes], 20));
    Min[U16, I16, U32, I32](a: T, b: T) -> T = a.min(b);
    Max[U16, I16, U32, I32](a: T, b: T) -> T = a.max(b);
    MinIsFirst[U32, I32](a: T, b: T) -> (T, Bool) = (a.min(b), a.less(b));
    MaxIsFirst[U32, I32](a: T, b: T) -> (T, Bool) = (a.max(b), b.less(a));
    Min3[U16, I16, U32, I32](a: T, b: T, c: T) -> T = a.min(b).min(c);
    Max3[U16, I16, U32, I32](a: T, b: T, c: T) -> T = a.max(b).max(c);
    Median[U16, I16, U32, I32](a: T, b: T, c: T) -> T = a.min(b).max(a.max(b).min(c));
    MinMax[U32, I32](a: T, b: T, c: T) -> T = a.min(b).max(c);
    MaxMin[U32, I32](a: T, b: T, c: T) -> T = a.max(b).min(c);
    FloatMin[F16, F32, F64](a: T, b: T) -> T = formula!(a, b => a.least::<true>(b));
    FloatMax[F16, F32, F64](a: T, b: T) -> T = formula!(a, b => a.greatest::<true>(b));
    FloatMin3[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.least::<true>(b).least::<true>(c));
    FloatMax3[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.greatest::<true>(b).greatest::<true>(c));
    FloatMedian[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.median::<true>(b, c));
    FloatMinMax[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.least::<true>(b).greatest::<true>(c));
    FloatMaxMin[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.greatest::<true>(b).least::<true>(c));
    QuietMin[F16, F32, F64](a: T, b: T) -> T = formula!(a, b => a.least::<false>(b));
    QuietMax[F16, F32, F64](a: T, b: T) -> T = formula!(a, b => a.greatest::<false>(b));
    QuietMin3[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.least::<false>(b).least::<false>(c));
    QuietMax3[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.greatest::<false>(b).greatest::<false>(c));
    QuietMedian[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.median::<false>(b, c));
    QuietMinMax[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.least::<false>(b).greatest::<false>(c));
    QuietMaxMin[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.greatest::<false>(b).least::<false>(c));
    Minimum[F16, F32, F64](a: T, b: T) -> T = formula!(a, b => a.minimum(b));
    Maximum[F16, F32, F64](a: T, b: T) -> T = formula!(a, b => a.maximum(b));
    Minimum3[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.minimum(b).minimum(c));
    Maximum3[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.maximum(b).maximum(c));
    MinimumMaximum[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.minimum(b).maximum(c));
    MaximumMinimum[F16, F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.maximum(b).minimum(c));

    // Floats.
    Fma[F16, F32, F64](a: T, b: T, c: T) -> T = formula!(a, b, c => T::fma(a, b, c));
    HalfMad[F16](a: T, b: T, c: T) -> T = formula!(a, b, c => a.half_mad(b, c));
    SingleMad[F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.single_mad(b, c));
    LegacyMul[F32](a: T, b: T) -> T = formula!(a, b => a.legacy_mul(b));
    LegacyMad[F32](a: T, b: T, c: T) -> T = formula!(a, b, c => a.flush().legacy_mul(b.flush()).single_mad(D::constant(1.0), c));
    HalfDot[HalfPair](a: T, b: T, c: F32) -> F32 = formula!(a, b, c => math::half_dot(a, b, c));
    HalfDotToHalf[HalfPair](a: T, b: T, c: F16) -> F16 = helper!(a, b, c => dot::to_odd(dot::sum(Type::HalfPair, a, b, c)));
    BfloatDotToBfloat[BfloatPair](a: T, b: T, c: BfloatBits) -> BfloatBits = helper!(a, b, c => dot::to_bfloat(a, b, c));
    LegacyFma[F32](a: T, b: T, c: T) -> T = formula!(a, b, c => (a.is_zero() | b.is_zero()).select(c, a.fma(b, c)));
    LightingMul[F32](a: T, b: T, c: T) -> T =
        formula!(a, b, c => (D::constant(f32::MIN).less(b) & D::constant(0.0).less(c)).select(a.legacy_mul(b), D::constant(f32::MIN)));
    GradualDot[HalfPair, BfloatPair](a: T, b: T, c: F32) -> F32 = helper!(a, b, c => dot::sum(<T as Input>::TYPE, a, b, c) as f32);
    ComplementedDot[HalfPair, BfloatPair](a: T, b: T, c: F32) -> F32 = helper!(a, b, c => dot::complemented(<T as Input>::TYPE, a, b, c));
    FlooredDot[HalfPair, BfloatPair](a: T, b: T, c: F32) -> F32 = helper!(a, b, c => dot::floored(<T as Input>::TYPE, a, b, c));
    Fp8Dot[U32](a: T, b: T, c: F32) -> F32 = helper!(a, b, c => dot::of_bytes((a, Fp8), (b, Fp8), c));
    Bf8Dot[U32](a: T, b: T, c: F32) -> F32 = helper!(a, b, c => dot::of_bytes((a, Bf8), (b, Bf8), c));
    Fp8Bf8Dot[U32](a: T, b: T, c: F32) -> F32 = helper!(a, b, c => dot::of_bytes((a, Fp8), (b, Bf8), c));
    Truncate[F16, F32, F64](a: T) -> T = D::round(a, Rounding::TowardZero);
    Ceiling[F16, F32, F64](a: T) -> T = D::round(a, Rounding::Up);
    Floor[F16, F32, F64](a: T) -> T = D::round(a, Rounding::Down);
    RoundToEven[F16, F32, F64](a: T) -> T = D::round(a, Rounding::Nearest);
    Fraction[F16, F32, F64](a: T) -> T = formula!(a => (a - D::round(a, Rounding::Down)).clamp(0.0, T::BELOW_ONE));
    Scale[F16, F32, F64](a: T, n: Count<T>) -> T = formula!(a, n => D::scale(a, n.cast()));
    Mantissa[F16, F32, F64](a: T) -> T = formula!(a => a.frexp().0);
    Exponent[F16, F32, F64](a: T) -> Count<T> = formula!(a => a.frexp().1).cast();
    Clamp[F16, F32, F64](a: T) -> T = formula!(a => a.is_zero().select(0.0, a.clamp(0.0, 1.0)));
    ClampNanToZero[F16, F32, F64](a: T) -> T = formula!(a => D::constant(0.0).less(a).select(a.clamp(0.0, 1.0), D::constant(0.0)));
    FlushHalf[U16](a: T) -> T = (a & 0x7c00).equal(0).select(a & 0x8000, a);
    UnlessMatch[U32](a: T, pattern: U64, b: T) -> T =
        (a & pattern.cast::<u32>()).equal((pattern >> 32).cast::<u32>()).select(D::constant(0), b);
    LimitHalves[U32](a: T, steps: T) -> T = helper!(a, steps => half::limit(a, steps) | half::limit(a >> 16, steps >> 16) << 16);
    FlushSingle[U32](a: T) -> T = formula!(a => a.cast::<f32>().flush().cast());
    FlushDouble[U64](a: T) -> T = formula!(a => a.cast::<f64>().flush().cast());

    // Division, roots and transcendentals.
    Reciprocal[F16, F32, F64](a: T) -> T = formula!(a => T::approximated(D::constant::<N>(1.0) / T::approximated(a)));
    SquareRoot[F16, F32, F64](a: T) -> T = formula!(a => D::sqrt(T::approximated(a)));
    ReciprocalRoot[F16, F32, F64](a: T) -> T = formula!(a => (D::constant(1.0) / D::sqrt(T::approximated(a).convert::<f64>())).convert());
    Exp2[F16, F32](a: T) -> T = formula!(a => T::approximated(math::exp2(a)));
    Log2[F16, F32](a: T) -> T = formula!(a => math::log2(T::approximated(a)));
    Sine[F16, F32](a: T) -> T = formula!(a => math::sin(a));
    Cosine[F16, F32](a: T) -> T = formula!(a => math::cos(a));
    TwoOverPi[F64](a: T, segment: U32) -> T = helper!(a, segment => math::trig_preop(a, segment));
    DivScale[F32, F64](a: T, d: T, n: T) -> (T, Bool) = {
        let (scaled, flag) = a.div_scale(d, n);
        (formula!(a, d, n => scaled), formula!(a, d, n => flag))
    };
    DivFmas[F32, F64](a: T, b: T, c: T, scale: Bool) -> T =
        scale.select(formula!(a, b, c => a.div_fmas(b, c)), a.fma(b, c));
    DivFixup[F16, F32, F64](q: T, d: T, n: T) -> T = formula!(q, d, n => q.div_fixup(d, n));
    CubeFace[F32](x: T, y: T, z: T) -> T = helper!(x, y, z => math::cube(x, y, z)[0]);
    CubeS[F32](x: T, y: T, z: T) -> T = helper!(x, y, z => math::cube(x, y, z)[1]);
    CubeT[F32](x: T, y: T, z: T) -> T = helper!(x, y, z => math::cube(x, y, z)[2]);
    CubeAxis[F32](x: T, y: T, z: T) -> T = helper!(x, y, z => math::cube(x, y, z)[3]);

    // Conversions from `T`.
    ToHalf[U16, I16, F32](a: T) -> F16 = a.convert();
    ToSingle[U32, I32, F16, F64](a: T) -> F32 = a.convert();
    ToDouble[U32, I32, F32](a: T) -> F64 = a.convert();
    ToU16[F16](a: T) -> U16 = formula!(a => a.to_integer(0.0, 65535.0).cast());
    ToI16[F16](a: T) -> I16 = formula!(a => a.to_integer(-32768.0, 32767.0).cast());
    ToU32[F32, F64](a: T) -> U32 = formula!(a => a.to_integer(0.0, u32::MAX.into()));
    ToI32[F32, F64](a: T) -> I32 = formula!(a => D::to_signed(a));
    RoundToI32[F32](a: T) -> I32 = formula!(a => D::round(a.convert::<f64>() + 0.5, Rounding::Down).to_signed());
    FloorToI32[F32](a: T) -> I32 = formula!(a => D::to_signed(D::round(a, Rounding::Down)));
    NibbleToSingle[I32](a: T) -> F32 = bits::to_single(a.extend(4)) * 0.0625;
    Byte0ToSingle[I32](a: T) -> F32 = bits::to_single(a & 0xff);
    Byte1ToSingle[I32](a: T) -> F32 = bits::to_single(a >> 8 & 0xff);
    Byte2ToSingle[I32](a: T) -> F32 = bits::to_single(a >> 16 & 0xff);
    Byte3ToSingle[I32](a: T) -> F32 = bits::to_single(a >> 24 & 0xff);
    ToSnorm[F16](a: T) -> U16 = helper!(a => snorm(a)).cast();
    ToUnorm[F16](a: T) -> U16 = helper!(a => unorm(a)).cast();
    PackSnorms[F16, F32](a: T, b: T) -> U32 = pack(helper!(a => snorm(a)), helper!(b => snorm(b)));
    PackUnorms[F16, F32](a: T, b: T) -> U32 = pack(helper!(a => unorm(a)), helper!(b => unorm(b)));
    PackTruncated[F32](a: T, b: T) -> U32 = pack(helper!(a => narrow_toward_zero(a)), helper!(b => narrow_toward_zero(b)));
    PackRounded[F32](a: T, b: T) -> U32 = pack(helper!(a => half::narrow_quietly(a)), helper!(b => half::narrow_quietly(b)));
    PackBfloats[F32](a: T, b: T) -> U32 = pack(helper!(a => narrow_to_bfloat(a)), helper!(b => narrow_to_bfloat(b)));
    Decode[U32](a: T, first: T, format: T) -> T = {
        let code = a >> first & ones::<D, u32>(format & Format::WIDTH);
        helper!(code, format => Format(format).decode(code)).cast()
    };
    Encode[U32](a: T, random: T, format: T) -> T =
        helper!(a, random, format => Format(format).encode(f32::from_bits(a), random)) & D::constant(u32::MAX) >> (!format + 1);
    ShiftToSignedBytes[I32](a: T, b: T, n: U32) -> U16 = bits::pack_bytes(a >> n, b >> n, -128).cast();
    ShiftToUnsignedBytes[I32](a: T, b: T, n: U32) -> U16 = bits::pack_bytes(a >> n, b >> n, 0).cast();
    PackUnsigned[U32](a: T, b: T) -> U32 = pack(a.min(0xffff), b.min(0xffff));
    PackSigned[I32](a: T, b: T) -> U32 = pack(a.max(-0x8000).min(0x7fff), b.max(-0x8000).min(0x7fff));
    PackToU16[F32](a: T, b: T) -> U32 = pack(formula!(a => a.to_integer(0.0, 65535.0)), formula!(b => b.to_integer(0.0, 65535.0)));
    PackToI16[F32](a: T, b: T) -> U32 = pack(formula!(a => a.to_integer(-32768.0, 32767.0)), formula!(b => b.to_integer(-32768.0, 32767.0)));
    PackBytes[I32](a: T) -> U16 = (a.extend(16).max(0).min(255) | (a >> 16).max(0).min(255) << 8).cast();
    InsertByte[F32](a: T, n: U32, into: U32) -> U32 = {
        let byte = helper!(a => to_integer(a.round_ties_even().into(), 0.0, 255.0));
        into & !(D::constant(0xff_u32) << (n << 3)) | (byte & 0xff) << (n << 3)
    };
}

/// What the modifiers and the float mode need to know of an operation.
impl Op {
    /// The operation under `clamp`, for an integer result.
    pub(super) fn saturating(self) -> Option<Self> {
        use Op::*;
        Some(match self {
            Add => AddSaturating,
            Sub => SubSaturating,
            AddCarry => AddCarrySaturating,
            SubBorrow => SubBorrowSaturating,
            AddWithCarry => AddWithCarrySaturating,
            SubWithBorrow => SubWithBorrowSaturating,
            Mul24 => Mul24Saturating,
            Mad24 => Mad24Saturating,
            Mad => MadSaturating,
            MadToU32 => MadToU32Saturating,
            MadToI32 => MadToI32Saturating,
            MadToU64 => MadToU64Saturating,
            MadToI64 => MadToI64Saturating,
            Dot2 => Dot2Saturating,
            Dot4 => Dot4Saturating,
            Dot8 => Dot8Saturating,
            MixedDot4 => MixedDot4Saturating,
            MixedDot8 => MixedDot8Saturating,
            Sad => SadSaturating,
            ByteSad => ByteSadSaturating,
            ByteSadHigh => ByteSadHighSaturating,
            MaskedSad => MaskedSadSaturating,
            ShortSad => ShortSadSaturating,
            _ => return None,
        })
    }

    /// The operation outside IEEE mode, where signalling NaNs count as quiet ones.
    pub(super) fn without_signals(self) -> Option<Self> {
        use Op::*;
        Some(match self {
            FloatMin => QuietMin,
            FloatMax => QuietMax,
            FloatMin3 => QuietMin3,
            FloatMax3 => QuietMax3,
            FloatMedian => QuietMedian,
            FloatMinMax => QuietMinMax,
            FloatMaxMin => QuietMaxMin,
            _ => return None,
        })
    }

    /// Whether a float result depends on the rounding mode.
    pub(super) fn rounds(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | Fma | Scale | ToHalf | ToSingle)
            || matches!(
                self,
                HalfMad | SingleMad | LegacyMul | LegacyMad | LegacyFma | DivFmas
            )
    }

    /// Whether its expression gives the very NaN that the hardware does.
    pub(crate) const fn chooses_nans(self) -> bool {
        use Op::*;
        matches!(
            self,
            FloatMin | FloatMax | FloatMin3 | FloatMax3 | FloatMedian
        ) || matches!(
            self,
            QuietMin | QuietMax | QuietMin3 | QuietMax3 | QuietMedian
        ) || matches!(self, FloatMinMax | FloatMaxMin | QuietMinMax | QuietMaxMin)
            || matches!(self, Minimum | Maximum | Minimum3 | Maximum3)
            || matches!(self, MinimumMaximum | MaximumMinimum | Mantissa | DivFixup)
            || matches!(
                self,
                ComplementedDot | FlooredDot | Fp8Dot | Bf8Dot | Fp8Bf8Dot
            )
    }

    /// Whether its expression gives the first source that is a NaN by itself, where the primitives do.
    pub(crate) const fn passes_nans(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Sub | Mul | Fma | Scale | Reciprocal | SquareRoot | ReciprocalRoot
        ) || matches!(
            self,
            Truncate | Ceiling | Floor | RoundToEven | ToHalf | ToSingle | ToDouble
        )
    }

    /// Whether denormal sources count, whatever the mode.
    pub(crate) fn reads_denormals(self) -> bool {
        self == Op::DivFmas
    }
}
