//! How matrix units add a few products to a sum.
//!
//! None of them rounds an exact sum. Each aligns its terms to the largest and drops what falls
//! below, in a way of its own. Here a term is a double, which holds every product exactly, and
//! aligning it is rounding it to a multiple of a power of two. Infinities and NaNs need no cases.
//!
//! The rules for CDNA are those that Microsoft's MMA-Sim found on the hardware, and the rules for
//! RDNA those of AMD's rocjitsu.

use super::half;
use super::math::single;
use crate::inst::Element;

/// An element of A or B.
#[derive(Clone, Copy, Default)]
pub(crate) struct Factor<T> {
    pub value: T,
    /// The power of two that its exponent stands for, or zero if its value is.
    pub power: T,
}

impl<T: From<f32>> Factor<T> {
    #[inline(always)]
    pub fn new(value: f32, least_normal: f32) -> Self {
        let exponent = (value.to_bits() & 0x7f80_0000) as i32;
        let exponent = exponent.max(least_normal.to_bits() as i32).min(0x7f00_0000);
        let power = f32::from_bits(if value == 0.0 { 0 } else { exponent as u32 });
        Self {
            value: value.into(),
            power: power.into(),
        }
    }
}

pub(crate) type Factors<T, const N: usize> = [[Factor<T>; N]; 2];

/// A way to add `N` products to a sum. The sum is bits: those of a single, if it is narrower.
pub(crate) trait Rule<const N: usize>: Copy + Send + Sync + 'static {
    type Number: Copy;
    /// Whether a NaN that `add` gives must be replaced by [`Rule::nan`].
    const CHOOSES_NANS: bool = false;
    /// Whether its sums have a high dword.
    const IS_WIDE: bool = false;

    /// `done` counts the products of the sum up to and with these.
    fn add(self, factors: &Factors<Self::Number, N>, sum: u64, done: usize) -> u64;

    fn nan(self, _: &Factors<Self::Number, N>, _sum: u32) -> u32 {
        DEFAULT_NAN
    }
}

const DEFAULT_NAN: u32 = 0xffc0_0000;

const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A power below that of every product.
const NO_POWER: f64 = two_to(-400);

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The power of two at or below a magnitude, or `least`. It is finite.
#[inline(always)]
fn power(x: f64, least: f64) -> f64 {
    let power = f64::from_bits(x.to_bits() & 0x7ff << 52);
    smaller(larger(power, least), two_to(400))
}

/// `2^exponent` divided by a power of two.
#[inline(always)]
fn over(exponent: i64, power: f64) -> f64 {
    f64::from_bits((((exponent + 2046) as u64) << 52).wrapping_sub(power.to_bits()))
}

#[inline(always)]
fn value_of(sum: u64) -> f32 {
    f32::from_bits(sum as u32)
}

#[inline(always)]
fn bits_of(sum: f32) -> u64 {
    sum.to_bits().into()
}

/// The greatest power of `count` products, `stride` apart, from the `first` on.
#[inline(always)]
fn top<const N: usize>([a, b]: &Factors<f64, N>, (first, stride, count): Group) -> f64 {
    let (mut top, mut n) = (NO_POWER, 0);
    while n < count {
        top = larger(
            a[first + n * stride].power * b[first + n * stride].power,
            top,
        );
        n += 1;
    }
    top
}

/// The first of some products, the distance between them, and their number.
type Group = (usize, usize, usize);

/// The sum of a group's products, each times `scale` and rounded down, or else toward zero.
#[inline(always)]
fn aligned<const N: usize, const DOWN: bool>(
    [a, b]: &Factors<f64, N>,
    (first, stride, count): Group,
    scale: f64,
) -> f64 {
    let (mut sum, mut n) = (0.0, 0);
    while n < count {
        let term = a[first + n * stride].value * b[first + n * stride].value * scale;
        sum += if DOWN { term.floor() } else { term.trunc() };
        n += 1;
    }
    sum
}

/// One fused multiply-add of singles. The flags say whether denormal sums count as zero when they
/// are read and when they are written.
#[derive(Clone, Copy)]
pub(crate) struct FusedSingles(pub [bool; 2]);

impl Rule<1> for FusedSingles {
    type Number = f32;

    #[inline(always)]
    fn add(self, [[a], [b]]: &Factors<f32, 1>, sum: u64, done: usize) -> u64 {
        // With a branch on the flag, the lanes would not vectorise.
        let flush = |x: f32, flushes: bool| {
            let least = f32::from_bits(u32::from(flushes) << 23);
            if x.abs() < least { 0f32.copysign(x) } else { x }
        };
        let c = flush(value_of(sum), self.0[0] & (done == 1));
        bits_of(flush(a.value.mul_add(b.value, c), self.0[1]))
    }
}

/// One fused multiply-add of doubles.
#[derive(Clone, Copy)]
pub(crate) struct FusedDoubles;

impl Rule<1> for FusedDoubles {
    type Number = f64;
    const IS_WIDE: bool = true;

    #[inline(always)]
    fn add(self, [[a], [b]]: &Factors<f64, 1>, sum: u64, _: usize) -> u64 {
        a.value.mul_add(b.value, f64::from_bits(sum)).to_bits()
    }
}

/// The sum of a few products of bytes, which a single holds exactly.
#[inline(always)]
fn integer_sum<const N: usize>([a, b]: &Factors<f32, N>) -> i32 {
    /// An integer that is added to it is then in the low bits.
    const BASE: f32 = (3 << 22) as f32;
    let (mut sum, mut n) = (BASE, 0);
    while n < N {
        sum += a[n].value * b[n].value;
        n += 1;
    }
    sum.to_bits().wrapping_sub(BASE.to_bits()) as i32
}

/// Integers that wrap.
#[derive(Clone, Copy)]
pub(crate) struct Wrapping;

impl<const N: usize> Rule<N> for Wrapping {
    type Number = f32;

    #[inline(always)]
    fn add(self, factors: &Factors<f32, N>, sum: u64, _: usize) -> u64 {
        (sum as u32)
            .wrapping_add_signed(integer_sum(factors))
            .into()
    }
}

/// Integers that saturate after every so many products, a power of two. The high dword of the sum
/// gathers the products in between.
#[derive(Clone, Copy)]
pub(crate) struct Saturating(pub u8);

impl Rule<2> for Saturating {
    type Number = f32;
    const IS_WIDE: bool = true;

    #[inline(always)]
    fn add(self, factors: &Factors<f32, 2>, sum: u64, done: usize) -> u64 {
        let gathered = ((sum >> 32) as i32).wrapping_add(integer_sum(factors));
        match done & (usize::from(self.0) - 1) {
            0 => ((sum as i32).saturating_add(gathered) as u32).into(),
            _ => u64::from(gathered as u32) << 32 | sum & 0xffff_ffff,
        }
    }
}

/// Two or four products in a tree of singles, none of which is denormal (CDNA 2).
/// Products of halves are too large to become so.
#[derive(Clone, Copy)]
pub(crate) struct Pairwise<const OF_HALVES: bool>;

impl<const N: usize, const OF_HALVES: bool> Rule<N> for Pairwise<OF_HALVES> {
    type Number = f32;

    #[inline(always)]
    fn add(self, [a, b]: &Factors<f32, N>, sum: u64, _: usize) -> u64 {
        let flush = |value: f32| {
            if OF_HALVES {
                value
            } else {
                single::flush(value)
            }
        };
        let (mut terms, mut n) = ([0.0; 4], 0);
        while n < N {
            let product = a[n].value * b[n].value;
            terms[n] = if OF_HALVES {
                product
            } else {
                flush(product + 0.0)
            };
            n += 1;
        }
        let mut products = flush(terms[0] + terms[1]);
        if N == 4 {
            products = flush(products + flush(terms[2] + terms[3]));
        }
        // No product is a negative zero.
        let products = if OF_HALVES { products + 0.0 } else { products };
        bits_of(flush(single::flush(value_of(sum)) + products))
    }
}

/// Products that keep 24 bits below the power of the largest, cut off toward zero (CDNA 3). Sixteen
/// of them, which have eight bits, are two such groups: the even ones and the odd ones.
#[derive(Clone, Copy)]
pub(crate) struct Truncated;

impl<const N: usize> Rule<N> for Truncated {
    type Number = f64;

    #[inline(always)]
    fn add(self, factors: &Factors<f64, N>, sum: u64, _: usize) -> u64 {
        let (units, top) = if N == 16 {
            let (even, odd) = ((0, 2, N / 2), (1, 2, N / 2));
            let (even_top, odd_top) = (top(factors, even), top(factors, odd));
            let even = aligned::<N, false>(factors, even, over(24, even_top)) * even_top;
            let odd = aligned::<N, false>(factors, odd, over(24, odd_top)) * odd_top;
            let top = larger(even_top, odd_top);
            let scale = over(0, top);
            ((even * scale).floor() + (odd * scale).floor(), top)
        } else {
            // A product that is too large for a single is infinite. Raised so, it overflows a double.
            const RAISE: i64 = 1024 - 128;
            let (mut raised, mut n) = (*factors, 0);
            while n < N {
                raised[0][n].value *= two_to(RAISE);
                n += 1;
            }
            let top = smaller(top(factors, (0, 1, N)), two_to(127));
            let scale = over(24 - RAISE, top);
            (aligned::<N, false>(&raised, (0, 1, N), scale), top)
        };
        // Beside the larger power, the products keep 32 bits and C keeps 24, both rounded down.
        let c = f64::from(value_of(sum));
        let c_power = power(c, two_to(-126));
        let both = larger(top, c_power);
        let products = (units * top * over(8, both)).floor();
        let is_dropped = (N == 16) & (c_power * two_to(25) < both);
        let c = if is_dropped {
            0.0
        } else {
            (c * over(24, both)).floor()
        };
        let total = (products + c * 256.0) * (both * two_to(-32));
        // The total is rounded down to 32 bits before it is rounded to nearest.
        let last = power(total, two_to(-126));
        bits_of(((total * over(31, last)).floor() * (last * two_to(-31))) as f32)
    }
}

/// The type that a sum is rounded to after each step, on RDNA.
#[derive(Clone, Copy)]
pub(crate) struct Accumulator {
    pub element: Element,
    /// Whether a half that overflows becomes the largest one.
    pub saturates: bool,
}

impl Accumulator {
    pub const SINGLE: Self = Self {
        element: Element::F32,
        saturates: false,
    };

    /// Whatever rounds to zero is the positive one. A bfloat is the top of the rounded single.
    #[inline(always)]
    fn round(self, total: f64) -> u64 {
        let single = if self.element == Element::F16 {
            let last = power(total, two_to(-14));
            let half = (total * over(10, last)).round_ties_even() * (last * two_to(-10));
            let saturates = self.saturates & total.is_finite();
            let limit = if saturates { 65504.0 } else { f64::INFINITY };
            (if half.abs() > 65504.0 {
                limit.copysign(half)
            } else {
                half
            }) as f32
        } else {
            total as f32
        };
        let kept = if self.element == Element::Bf16 {
            0xffff_0000
        } else {
            u64::MAX
        };
        bits_of(single + 0.0) & kept
    }

    /// A factor's NaN has a mark of its own. Then come invalid products, and last the sum's NaN.
    #[inline(always)]
    fn nan<const N: usize>(self, [a, b]: &Factors<f64, N>, sum: u32) -> u32 {
        let marked = match self.element {
            Element::F16 => half::widen(0xfe3d).to_bits(),
            Element::Bf16 => 0xfffd_0000,
            _ => 0xffc0_0a3d,
        };
        let (mut products, mut has_nan, mut n) = (0.0, false, 0);
        while n < N {
            products += a[n].value * b[n].value;
            has_nan |= a[n].value.is_nan() | b[n].value.is_nan();
            n += 1;
        }
        if f32::from_bits(sum).is_nan() & !products.is_nan() {
            sum | 1 << 22
        } else if has_nan | (N == 8) {
            marked
        } else {
            DEFAULT_NAN
        }
    }
}

/// Two products and C, cut off 24 bits below the products' power or 26 below C's (RDNA 3). A
/// product whose sign is not C's counts as its ones' complement, even if it is zero. No single is
/// denormal.
#[derive(Clone, Copy)]
pub(crate) struct Complemented(pub Accumulator);

impl Rule<2> for Complemented {
    type Number = f64;
    const CHOOSES_NANS: bool = true;

    #[inline(always)]
    fn add(self, factors: &Factors<f64, 2>, sum: u64, _: usize) -> u64 {
        /// The least magnitude that rounds to a normal single, with all of a single's precision.
        const LEAST: f64 = two_to(-126) - two_to(-151);
        let (c, [a, b]) = (f64::from(single::flush(value_of(sum))), factors);
        let least = if self.0.element == Element::F16 {
            two_to(-14)
        } else {
            NO_POWER
        };
        let both = larger(top(factors, (0, 1, 2)), power(c, least) * 0.25);
        let scale = over(24, both).copysign(c);
        let (first, second) = (
            a[0].value * b[0].value * scale,
            a[1].value * b[1].value * scale,
        );
        // One less for each that is negative.
        let complements = (0.5f64.copysign(first) + 0.5f64.copysign(second)) - 1.0;
        let units = (first.trunc() + second.trunc()) + ((c * scale).trunc() + complements);
        let total = units * (both * two_to(-24)).copysign(c);
        self.0.round(if total.abs() < LEAST { 0.0 } else { total })
    }

    #[inline(always)]
    fn nan(self, factors: &Factors<f64, 2>, sum: u32) -> u32 {
        self.0.nan(factors, sum)
    }
}

/// Two groups of products, each rounded down 24 bits below its largest power (RDNA 4). Their sums
/// and C are rounded down 24 bits below the larger of those or 26 below C's.
#[derive(Clone, Copy)]
pub(crate) struct Floored(pub Accumulator);

impl<const N: usize> Rule<N> for Floored {
    type Number = f64;
    const CHOOSES_NANS: bool = true;

    #[inline(always)]
    fn add(self, factors: &Factors<f64, N>, sum: u64, _: usize) -> u64 {
        let (low, high) = ((0, 1, N / 2), (N / 2, 1, N / 2));
        let (low_top, high_top) = (top(factors, low), top(factors, high));
        let low = aligned::<N, true>(factors, low, over(24, low_top)) * low_top;
        let high = aligned::<N, true>(factors, high, over(24, high_top)) * high_top;
        let (c, is_half) = (f64::from(value_of(sum)), self.0.element == Element::F16);
        let c_power = power(c, if is_half { two_to(-14) } else { two_to(-126) });
        let both = larger(larger(low_top, high_top), c_power * 0.25);
        let (scale, c) = (over(0, both), c * over(24, both));
        // A C that lies wholly below the last place is dropped, unless a half could show that place.
        let is_dropped = (c.abs() < 1.0) & !(is_half & (both <= two_to(10)));
        let c = if is_dropped { 0.0 } else { c.floor() };
        let units = (low * scale).floor() + (high * scale).floor() + c;
        self.0.round(units * (both * two_to(-24)))
    }

    #[inline(always)]
    fn nan(self, factors: &Factors<f64, N>, sum: u32) -> u32 {
        self.0.nan(factors, sum)
    }
}
