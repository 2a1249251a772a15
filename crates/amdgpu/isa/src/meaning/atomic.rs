//! What atomics leave in memory.

use super::domain::{Concrete, Domain, Var};
use super::float::Float;
use super::math::single;
use super::number::{Integer, Number};
use super::types::names::{F32, F64};
use super::{Type, bits, half, nan, small};
use crate::AtomicOp::{self, *};

/// One atomic operation on 4 or 8 bytes.
#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    pub operation: AtomicOp,
    pub wide: bool,
    /// Whether a sum of singles has no denormals.
    pub flushes: bool,
}

impl Atomic {
    #[inline]
    pub fn new(operation: AtomicOp, width: u32, flushes: bool) -> Self {
        Self {
            operation,
            wide: width == 8,
            flushes,
        }
    }

    /// [`Atomic::evaluate`] on plain numbers.
    #[inline(always)]
    pub fn apply(self, old: u64, data: u64, second: u64) -> u64 {
        self.evaluate::<Concrete>([Var(old), Var(data), Var(second)])
            .0
    }

    /// The new value, zero-extended, from the old one and the two operands. The second is the
    /// expected value of a compare-and-swap.
    #[inline(always)]
    pub fn evaluate<D: Domain>(self, [old, data, second]: [Var<D, u64>; 3]) -> Var<D, u64> {
        match self.wide {
            true => self.evaluate_as::<D, u64, i64, F64>(old, data, second),
            false => (self.evaluate_as::<D, u32, i32, F32>(old.cast(), data.cast(), second.cast()))
                .cast(),
        }
    }

    #[inline(always)]
    fn evaluate_as<D: Domain, T: Integer, Signed: Integer, F: Float>(
        self,
        old: Var<D, T>,
        data: Var<D, T>,
        second: Var<D, T>,
    ) -> Var<D, T> {
        let (zero, one) = (T::of(0), T::of(1));
        let (a, b) = (old.cast::<F::Number>(), data.cast::<F::Number>());
        match self.operation {
            Swap => data,
            CompareSwap => old.equal(second).select(data, old),
            Add => old + data,
            Sub => old - data,
            ReverseSub => data - old,
            ClampedSub => old - old.min(data),
            ConditionalSub => old.less(data).select(old, old - data),
            SignedMin => old.cast::<Signed>().min(data.cast::<Signed>()).cast(),
            SignedMax => old.cast::<Signed>().max(data.cast::<Signed>()).cast(),
            UnsignedMin => old.min(data),
            UnsignedMax => old.max(data),
            And => old & data,
            Or => old | data,
            Xor => old ^ data,
            MaskOr => old & !data | second,
            Increment => (!old.less(data)).select(zero, old + one),
            Decrement => (old.equal(zero) | data.less(old)).select(data, old - one),
            Wrap => old.less(data).select(old + second, old - data),
            FloatAdd => {
                helper!(a, b => float_sum(F::TYPE, self.flushes, a.extended(), b.extended())).cast()
            }
            FloatMin => formula!(a, b => a.least::<true>(b)).cast(),
            FloatMax => formula!(a, b => a.greatest::<true>(b)).cast(),
            FloatCompareSwap => a.equal(second.cast::<F::Number>()).select(data, old),
            PackedHalfAdd => {
                let (a, b) = (old.cast::<u32>(), data.cast::<u32>());
                bits::pack(half_sum(a & 0xffff, b & 0xffff), half_sum(a >> 16, b >> 16)).cast()
            }
            PackedBfloatAdd => {
                let (a, b) = (old.cast::<u32>(), data.cast::<u32>());
                bits::pack(
                    bfloat_sum(a << 16, b << 16),
                    bfloat_sum(a >> 16 << 16, b >> 16 << 16),
                )
                .cast()
            }
        }
    }
}

fn half_sum<D: Domain>(a: Var<D, u32>, b: Var<D, u32>) -> Var<D, u32> {
    helper!(a, b => float_sum(Type::F16, false, a.into(), b.into()) as u32)
}

/// The bfloats are the tops of singles. Those have so many more bits that rounding twice is harmless.
fn bfloat_sum<D: Domain>(a: Var<D, u32>, b: Var<D, u32>) -> Var<D, u32> {
    helper!(a, b => small::narrow_to_bfloat(f32::of(float_sum(Type::F32, false, a.into(), b.into()))))
}

fn float_sum(ty: Type, flushes: bool, a: u64, b: u64) -> u64 {
    use single::flush;
    let sum = match ty {
        Type::F16 => half::narrow(half::widen(a as u32) + half::widen(b as u32)).into(),
        Type::F32 if flushes => flush(flush(f32::of(a)) + flush(f32::of(b))).extended(),
        Type::F32 => (f32::of(a) + f32::of(b)).extended(),
        _ => (f64::of(a) + f64::of(b)).extended(),
    };
    nan::settle(sum, ty, [ty, ty, Type::None], [a, b, 0])
}
