//! Functions of floats that are written with the operators of any domain, so that they can be compiled.
//!
//! None has a branch, and all use only operations that IEEE 754 defines exactly.

use super::domain::{Domain, IntoVar, Var};
use super::number::{Arithmetic, Number, Real};
use super::types::names::{narrow, widen};
use crate::Rounding;

type Flag<D> = Var<D, bool>;

/// Adding this leaves an integer's two's complement in the low bits of a double.
pub(super) const INTEGER_BIAS: f64 = (3u64 << 51) as f64;

/// 2 to the power `n`, which must be a normal exponent.
#[inline(always)]
fn power<F: Real>(n: i32) -> F {
    F::of(((n + F::BIAS) as u64) << F::FRACTION)
}

#[inline(always)]
fn infinity<F: Real>() -> F {
    F::near(f32::INFINITY)
}

/// The power of two by which division scales its operands, the difference of exponents from which it
/// must, and the greatest exponent of a numerator that needs it by itself.
#[inline(always)]
const fn division<F: Real>() -> (i32, i32, i32) {
    if F::BITS == 32 {
        (64, 96, 24)
    } else {
        (128, 768, 53)
    }
}

impl<D: Domain, T: Arithmetic> Var<D, T> {
    #[inline(always)]
    pub fn convert<R: Real>(self) -> Var<D, R> {
        D::convert(self)
    }
}

impl<D: Domain, F: Real> Var<D, F> {
    #[inline(always)]
    fn known(value: f32) -> Self {
        D::constant(F::near(value))
    }

    #[inline(always)]
    fn bits(self) -> Var<D, F::Bits> {
        self.cast()
    }

    #[inline(always)]
    fn sign_bit() -> F::Bits {
        F::Bits::of(1 << (F::BITS - 1))
    }

    #[inline(always)]
    fn quiet_bit() -> F::Bits {
        F::Bits::of(1 << (F::FRACTION - 1))
    }

    /// The top dword of its bits.
    #[inline(always)]
    fn top(self) -> Var<D, u32> {
        (self.bits() >> (F::BITS - 32)).cast()
    }

    /// 2 to the power `n`, which must be a normal exponent.
    #[inline(always)]
    fn two_to(n: Var<D, i32>) -> Self {
        ((n + F::BIAS).cast::<u32>().cast::<F::Bits>() << F::FRACTION).cast()
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        (self.bits() & !Self::sign_bit()).cast()
    }

    #[inline(always)]
    fn negated(self) -> Self {
        (self.bits() ^ Self::sign_bit()).cast()
    }

    /// Its magnitude with the sign of `sign`.
    #[inline(always)]
    fn signed(self, sign: Var<D, F::Bits>) -> Self {
        (self.abs().bits() | sign & Self::sign_bit()).cast()
    }

    #[inline(always)]
    fn is_nan(self) -> Flag<D> {
        !self.equal(self)
    }

    #[inline(always)]
    pub fn is_zero(self) -> Flag<D> {
        self.equal(F::of(0))
    }

    #[inline(always)]
    fn signals(self) -> Flag<D> {
        self.is_nan() & (self.top() & 1 << (F::FRACTION + 31 - F::BITS)).equal(0)
    }

    #[inline(always)]
    fn quiet(self) -> Self {
        (self.bits() | Self::quiet_bit()).cast()
    }

    /// The biased exponent.
    #[inline(always)]
    pub fn exponent(self) -> Var<D, i32> {
        ((self.top() & u32::MAX >> 1) >> (F::FRACTION + 32 - F::BITS)).cast()
    }

    #[inline(always)]
    pub fn fma(self, factor: impl IntoVar<D, F>, addend: impl IntoVar<D, F>) -> Self {
        D::fma(self, factor.var(), addend.var())
    }

    /// Zero of the same sign for a denormal.
    #[inline(always)]
    pub fn flush(self) -> Self {
        let zero = (self.bits() & Self::sign_bit()).cast();
        self.abs().less(power::<F>(1 - F::BIAS)).select(zero, self)
    }

    /// Held between two bounds. A NaN stays.
    #[inline(always)]
    pub fn clamp(self, least: F, most: F) -> Self {
        let raised = self.less(least).select(least, self);
        D::constant(most).less(raised).select(most, raised)
    }

    /// A NaN loses, and -0 is less than 0. In `IEEE` mode a signalling NaN wins.
    #[inline(always)]
    pub fn least<const IEEE: bool>(self, b: Self) -> Self {
        self.extreme::<IEEE>(b, self.less(b), self.bits() | b.bits())
    }

    #[inline(always)]
    pub fn greatest<const IEEE: bool>(self, b: Self) -> Self {
        self.extreme::<IEEE>(b, b.less(self), self.bits() & b.bits())
    }

    #[inline(always)]
    fn extreme<const IEEE: bool>(self, b: Self, wins: Flag<D>, tie: Var<D, F::Bits>) -> Self {
        let winner = (wins | b.is_nan() & !self.is_nan()).select(self, b);
        let winner = self.equal(b).select(tie.cast(), winner);
        match IEEE {
            true => self
                .signals()
                .select(self.quiet(), b.signals().select(b.quiet(), winner)),
            false => winner,
        }
    }

    /// IEEE 754's `minimum`: a NaN wins, and a signalling one before a quiet one.
    #[inline(always)]
    pub fn minimum(self, b: Self) -> Self {
        let nan = (self.signals() | self.is_nan() & !b.signals()).select(self, b);
        (self.is_nan() | b.is_nan()).select(nan.quiet(), self.least::<false>(b))
    }

    #[inline(always)]
    pub fn maximum(self, b: Self) -> Self {
        self.negated().minimum(b.negated()).negated()
    }

    #[inline(always)]
    pub fn median<const IEEE: bool>(self, b: Self, c: Self) -> Self {
        let most = self.greatest::<IEEE>(b).greatest::<IEEE>(c);
        let first = most.equal(self).select(b, self);
        let second = (most.equal(self) | most.equal(b)).select(c, b);
        let least = self.least::<IEEE>(b).least::<IEEE>(c);
        (self.is_nan() | b.is_nan() | c.is_nan()).select(least, first.greatest::<IEEE>(second))
    }

    /// The mantissa in [0.5, 1) and the exponent. Zero, infinity and NaN have exponent 0.
    #[inline(always)]
    pub fn frexp(self) -> (Self, Var<D, i32>) {
        let is_denormal = self.abs().less(power::<F>(1 - F::BIAS));
        let normal = is_denormal.select(self * power::<F>(64), self);
        let shift = is_denormal.select(F::BIAS + 63, D::constant(F::BIAS - 1));
        let mantissa =
            normal.bits() & !D::constant(infinity::<F>()).bits() | Self::known(0.5).bits();
        let has_parts = self.abs().less(infinity::<F>()) & !self.is_zero();
        (
            has_parts.select(mantissa.cast(), self),
            has_parts.select(normal.exponent() - shift, D::constant(0)),
        )
    }

    /// Steps down stop a mantissa short of the denormals, so only one of them rounds.
    #[inline(always)]
    pub fn ldexp(self, n: Var<D, i32>) -> Self {
        let first = Self::step(n);
        let second = Self::step(n - first);
        let rest = (n - first - second).max(1 - F::BIAS).min(F::BIAS);
        self * Self::two_to(first) * Self::two_to(second) * Self::two_to(rest)
    }

    #[inline(always)]
    fn step(n: Var<D, i32>) -> Var<D, i32> {
        let down = n
            .less(1 - F::BIAS)
            .select(2 - F::BIAS + F::FRACTION as i32, D::constant(0));
        D::constant(F::BIAS).less(n).select(F::BIAS, down)
    }

    /// Scales this, which is the numerator or the denominator, so that no step of the division meets
    /// a denormal. The flag says that the quotient must be scaled back.
    #[inline(always)]
    pub fn div_scale(self, denominator: Self, numerator: Self) -> (Self, Flag<D>) {
        let (guard, ratio, tiny) = division::<F>();
        let (above, below) = (numerator.exponent(), denominator.exponent());
        let (is_huge, is_tiny) = (!(above - below).less(ratio), !(below - above).less(ratio));
        let is_denominator = self.bits().equal(denominator.bits());
        let is_vast = !below.less(2 * F::BIAS - 1);
        let is_small = below.equal(0) | above.less(tiny + 1);
        let goes_up = is_huge & is_denominator
            | !is_huge & !is_vast & (is_tiny & !is_denominator | !is_tiny & is_small);
        let goes_down = is_vast & (is_denominator | !is_tiny);
        let by = goes_up.select(guard, goes_down.select(-guard, D::constant(0)));
        let has_zero = numerator.is_zero() | denominator.is_zero();
        (
            has_zero.select(Self::known(f32::NAN), self * Self::two_to(by)),
            is_huge | is_tiny,
        )
    }

    /// The division's last fused step, where that was scaled. It undoes `div_scale`, in the direction that the
    /// size of the quotient estimate `c` shows, and still rounds only once.
    #[inline(always)]
    pub fn div_fmas(self, b: Self, c: Self) -> Self {
        let guard = division::<F>().0;
        let (up, down) = (power::<F>(guard), power::<F>(-guard));
        let (sum, half_step) = (
            self.fma(b, c),
            power::<F>(guard - F::BIAS - F::FRACTION as i32),
        );
        // If the sum fell on a tie between denormals, what it rounded away decides.
        let lost = self.fma(b, c - sum);
        let is_tie = (sum - sum * down * up).abs().equal(half_step);
        let nudge = (is_tie & !lost.is_zero()).select(
            D::constant(half_step).signed(lost.bits()),
            Self::known(-0.0),
        );
        let is_large = D::constant(F::BIAS).less(c.exponent());
        is_large.select(sum * up, (sum + nudge) * down)
    }

    /// Gives this quotient its sign, and handles the operands that the iteration cannot.
    #[inline(always)]
    pub fn div_fixup(self, denominator: Self, numerator: Self) -> Self {
        let (d, n, infinity) = (
            denominator.abs(),
            numerator.abs(),
            D::constant(infinity::<F>()),
        );
        let underflows = (n.exponent() - d.exponent()).less(-F::BIAS - F::FRACTION as i32);
        let magnitude = self.is_nan().select(infinity, self);
        let magnitude = (d.equal(infinity) | n.is_zero() | underflows).select(F::of(0), magnitude);
        let magnitude = (d.is_zero() | n.equal(infinity)).select(infinity, magnitude);
        let quotient = magnitude.signed(denominator.bits() ^ numerator.bits());
        let is_invalid = d.equal(n) & (d.is_zero() | d.equal(infinity));
        let quotient = is_invalid.select(infinity.negated().quiet(), quotient);
        (n.is_nan() | d.is_nan())
            .select(n.is_nan().select(numerator, denominator).quiet(), quotient)
    }

    /// Truncates and saturates; NaN gives 0.
    #[inline(always)]
    pub fn to_integer(self, least: f64, most: f64) -> Var<D, u32> {
        let x = self
            .is_nan()
            .select(F::of(0), D::round(self, Rounding::TowardZero));
        (x.convert::<f64>().clamp(least, most) + INTEGER_BIAS)
            .cast::<u64>()
            .cast()
    }

    #[inline(always)]
    pub fn to_signed(self) -> Var<D, i32> {
        self.to_integer(i32::MIN.into(), i32::MAX.into()).cast()
    }
}

impl<D: Domain> Var<D, f32> {
    /// `self * b + c` for three halves, rounded to odd so that rounding it to a half rounds only once.
    #[inline(always)]
    pub fn half_fma(self, b: Self, c: Self) -> Self {
        let (product, sum) = (self * b, self.fma(b, c));
        let from_c = sum - product;
        let error = (product - (sum - from_c)) + (c - from_c);
        let truncated = sum.bits() - ((sum.bits() ^ error.bits()) >> 31);
        Self::known(0.0)
            .less(error.abs())
            .select((truncated | 1).cast(), sum)
    }

    /// Zero of the same sign for what is denormal as a half.
    #[inline(always)]
    pub fn flush_half(self) -> Self {
        self.abs()
            .less(1.0 / 16384.0)
            .select((self.bits() & 1 << 31).cast(), self)
    }

    /// Rounds twice, and has no denormals.
    #[inline(always)]
    pub fn single_mad(self, b: Self, c: Self) -> Self {
        ((self.flush() * b.flush()).flush() + c.flush()).flush()
    }

    #[inline(always)]
    pub fn half_mad(self, b: Self, c: Self) -> Self {
        (widen(narrow(self.flush_half() * b.flush_half())).flush_half() + c.flush_half())
            .flush_half()
    }

    /// Zero times anything is zero.
    #[inline(always)]
    pub fn legacy_mul(self, b: Self) -> Self {
        (self.is_zero() | b.is_zero()).select(0.0, self * b)
    }
}

/// Whether a float is in one of `classes`. `top` is its top dword, with `fraction` bits of mantissa.
#[inline(always)]
pub(super) fn is_class<D: Domain>(
    [top, rest, classes]: [Var<D, u32>; 3],
    fraction: u32,
) -> Flag<D> {
    let magnitude = (top & 0x7fff_ffff | rest.min(1)).cast::<i32>();
    let infinity = i32::MAX >> fraction << fraction;
    // Zero, denormal, normal, infinity: the positive classes count up from 6, the negative down from 5.
    let reaches = [1, 1 << fraction, infinity];
    let mut rank = D::constant(0_u32);
    for least in reaches {
        rank = rank + D::constant(least - 1).less(magnitude).cast::<u32>();
    }
    let class = top
        .cast::<i32>()
        .less(0)
        .select(D::constant(5_u32) - rank, rank + 6);
    let class = D::constant(infinity)
        .less(magnitude)
        .select(top >> (fraction - 1) & 1, class);
    (classes >> class).cast()
}
