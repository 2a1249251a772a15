//! A value with its undefined bits, and how each operation passes them on.
//!
//! A result's bit is undefined only if the undefined bits of the sources can change it. It stays a
//! copy under masking and under moves by whole bytes, which is how compilers copy narrow fields.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Sub};

use super::Taint;

/// Up to 64 bits, zero-extended.
#[derive(Clone, Copy, Default)]
pub(crate) struct Value {
    pub bits: u64,
    pub undefined: u64,
    pub computed: u64,
    pub origin: u64,
}

/// The low `count` bits.
#[inline]
pub(super) fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl Value {
    #[inline]
    pub fn known(bits: u64) -> Self {
        Self {
            bits,
            ..Self::default()
        }
    }

    #[inline]
    pub fn new(bits: u32, taint: Taint) -> Self {
        Self {
            bits: bits.into(),
            undefined: taint.undefined.into(),
            computed: taint.computed.into(),
            origin: taint.origin,
        }
    }

    /// The taint of the low dword.
    #[inline]
    pub fn taint(self) -> Taint {
        Taint {
            undefined: self.undefined as u32,
            computed: self.computed as u32,
            origin: self.origin,
        }
    }

    #[inline]
    pub fn is_defined(self) -> bool {
        self.undefined == 0
    }

    /// A result of `self` and `other`, with the origin of the one that has most to do with it.
    #[inline]
    fn with(self, other: Self, bits: u64, undefined: u64, computed: u64) -> Self {
        let share = |v: Self| {
            let reaches = |bits: u64| u8::from(bits & undefined != 0);
            reaches(v.computed) + reaches(v.undefined) + u8::from(v.undefined != 0)
        };
        let source = if share(other) > share(self) {
            other
        } else {
            self
        };
        Self {
            bits,
            undefined,
            computed: computed & undefined,
            origin: source.origin,
        }
    }

    /// A result of which any bit may depend on any bit of `self` and `other`.
    #[inline]
    pub fn mix(self, other: Self) -> Self {
        let all = u64::from(self.undefined | other.undefined != 0).wrapping_neg();
        self.with(other, 0, all, all)
    }

    /// The same for one source.
    #[inline]
    pub fn spread(self) -> Self {
        self.mix(self)
    }

    /// The same bits, as the result of a computation.
    #[inline]
    pub fn derived(self) -> Self {
        Self {
            computed: self.undefined,
            ..self
        }
    }

    /// The number of its set bits.
    pub fn count_ones(self) -> Self {
        let mark = u64::from(self.undefined.count_ones() % 7 + 1) << Taint::COUNT.trailing_zeros();
        Self {
            bits: self.bits.count_ones().into(),
            origin: self.origin & !Taint::COUNT | mark,
            ..self.spread()
        }
    }

    /// Moves, repeats or clears bits.
    #[inline]
    pub fn map(self, rearrange: impl Fn(u64) -> u64) -> Self {
        Self {
            bits: rearrange(self.bits),
            undefined: rearrange(self.undefined),
            computed: rearrange(self.computed),
            origin: self.origin,
        }
    }

    #[inline]
    pub fn low(self, width: u32) -> Self {
        self.map(|bits| bits & ones(width))
    }

    #[inline]
    pub fn field(self, first: u32, width: u32) -> Self {
        self.map(|bits| bits >> first & ones(width))
    }

    #[inline]
    pub fn up(self, count: u32) -> Self {
        self.map(|bits| bits << count)
    }

    /// Extends the sign of the low `width` bits.
    #[inline]
    pub fn signed(self, width: u32) -> Self {
        let unused = 64 - width.clamp(1, 64);
        self.map(|bits| ((bits << unused) as i64 >> unused) as u64)
    }

    /// A shift by the part of `count` that an operand of `width` bits looks at.
    pub fn shift(self, count: Self, width: u32, by: impl Fn(u64, u32) -> u64) -> Self {
        let count = count.low(width.trailing_zeros());
        let shifted = self.map(|bits| by(bits, count.bits as u32));
        match count.bits % 8 {
            _ if !count.is_defined() => count.mix(self),
            0 => shifted,
            _ => shifted.derived(),
        }
    }

    /// `self` where bit 0 of `flag` is set, else `other`.
    pub fn chosen(self, flag: Self, other: Self) -> Self {
        let taken = if flag.bits & 1 == 1 { self } else { other };
        if flag.undefined & 1 == 0 {
            return taken;
        }
        let differ = (self.bits ^ other.bits) | self.undefined | other.undefined;
        flag.with(flag, taken.bits, differ, differ)
    }

    fn least(self) -> u64 {
        self.bits & !self.undefined
    }

    fn most(self) -> u64 {
        self.bits | self.undefined
    }

    /// The `outcome` of a test, which undefined bits can change if it `is_open`.
    fn test(self, other: Self, outcome: bool, is_open: bool) -> Self {
        self.with(other, outcome.into(), is_open.into(), 1)
    }

    /// One defined bit that differs settles it.
    pub fn equals(self, other: Self) -> Self {
        let undefined = self.undefined | other.undefined;
        let differs = (self.bits ^ other.bits) & !undefined != 0;
        self.test(other, self.bits == other.bits, undefined != 0 && !differs)
    }

    pub fn is_zero(self) -> Self {
        self.equals(Self::known(0))
    }

    /// Unsigned. It is settled if the extremes of both sides agree.
    pub fn below(self, other: Self) -> Self {
        let can_be = self.least() < other.most();
        self.test(
            other,
            self.bits < other.bits,
            can_be != (self.most() < other.least()),
        )
    }

    /// Maps the signed order of `width` bits to the unsigned one.
    pub fn biased(self, width: u32) -> Self {
        let bits = self.bits ^ 1 << (width - 1);
        Self { bits, ..self }
    }

    /// A sum or difference, given its extremes. Bits below a defined operand's lowest pass through,
    /// as when a compiler adds to one bit-field of several.
    fn carried(self, other: Self, bits: u64, [least, most]: [u64; 2]) -> Self {
        let passed = |v: Self| match v.bits {
            1.. if v.is_defined() => ones(v.bits.trailing_zeros()),
            _ => 0,
        };
        let undefined = (least ^ most) | self.undefined | other.undefined;
        let computed = !(passed(self) | passed(other)) | self.computed | other.computed;
        self.with(other, bits, undefined, computed)
    }
}

impl Not for Value {
    type Output = Self;
    fn not(self) -> Self {
        let bits = !self.bits;
        Self { bits, ..self }.derived()
    }
}

impl BitAnd for Value {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        let undefined = (self.undefined | other.undefined) & self.most() & other.most();
        let computed = self.computed | other.computed | self.undefined & other.undefined;
        self.with(other, self.bits & other.bits, undefined, computed)
    }
}

impl BitOr for Value {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        let undefined = (self.undefined | other.undefined) & !self.least() & !other.least();
        let computed = self.computed | other.computed | self.undefined & other.undefined;
        self.with(other, self.bits | other.bits, undefined, computed)
    }
}

impl BitXor for Value {
    type Output = Self;
    fn bitxor(self, other: Self) -> Self {
        let computed = self.computed | other.computed | self.most() & other.most();
        let undefined = self.undefined | other.undefined;
        self.with(other, self.bits ^ other.bits, undefined, computed)
    }
}

impl Add for Value {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let least = self.least().wrapping_add(other.least());
        let most = self.most().wrapping_add(other.most());
        self.carried(other, self.bits.wrapping_add(other.bits), [least, most])
    }
}

impl Sub for Value {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        let are_undefined = !self.is_defined() && !other.is_defined();
        if are_undefined && self.origin == other.origin && self.origin & Taint::COUNT != 0 {
            return Self::known(self.bits.wrapping_sub(other.bits));
        }
        let least = self.least().wrapping_sub(other.most());
        let most = self.most().wrapping_sub(other.least());
        self.carried(other, self.bits.wrapping_sub(other.bits), [least, most])
    }
}

impl Mul for Value {
    type Output = Self;
    /// An undefined bit reaches upwards from its place times the other factor's lowest bit.
    #[expect(
        clippy::suspicious_arithmetic_impl,
        reason = "it works on positions of bits"
    )]
    fn mul(self, other: Self) -> Self {
        let reach = |a: Self, b: Self| {
            let lowest = a.undefined.trailing_zeros() + b.most().trailing_zeros();
            u64::MAX.unbounded_shl(lowest)
        };
        let undefined = reach(self, other) | reach(other, self);
        let bits = self.bits.wrapping_mul(other.bits);
        self.with(other, bits, undefined, undefined)
    }
}
