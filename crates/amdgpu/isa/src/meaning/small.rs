//! Floats of any format up to a single's, without branches so that they vectorise.
//!
//! A format is a dword, so that one compiled loop serves them all.

/// Which codes of a format are no finite numbers.
#[derive(Clone, Copy)]
pub(crate) enum Specials {
    /// Those with the highest exponent, as in IEEE 754.
    Ieee,
    /// Only the highest magnitude, which is a NaN.
    HighestIsNan,
    /// Only what would be the negative zero, which is a NaN.
    NegativeZeroIsNan,
    /// None.
    Finite,
}

/// A format, and how values are rounded to it.
#[derive(Clone, Copy)]
pub(crate) struct Format(pub u32);

const SINGLE_NAN: u32 = 0xffc0_0000;

impl Format {
    /// The bits that hold its width.
    pub const WIDTH: u32 = 63;
    /// A finite value that is too large becomes the largest.
    pub const SATURATES: u32 = 1 << 21;
    /// Random bits decide the direction of rounding.
    pub const STOCHASTIC: u32 = 1 << 22;
    /// The exponent of a single, by whose power of two a value is divided first.
    pub const SCALE: u32 = 0xff << 23;
    /// It is multiplied instead.
    pub const MULTIPLIES: u32 = 1 << 31;

    pub const fn new(width: u32, fraction: u32, bias: u32, specials: Specials) -> Self {
        Self(width | fraction << 6 | bias << 11 | (specials as u32) << 19)
    }

    #[inline(always)]
    fn sign(self) -> u32 {
        1u32.wrapping_shl(self.0.wrapping_sub(1))
    }

    #[inline(always)]
    fn fraction(self) -> u32 {
        self.0 >> 6 & 31
    }

    #[inline(always)]
    fn bias(self) -> u32 {
        self.0 >> 11 & 0xff
    }

    #[inline(always)]
    fn has(self, specials: Specials) -> bool {
        self.0 >> 19 & 3 == specials as u32
    }

    /// The lowest code with the highest exponent.
    #[inline(always)]
    fn infinity(self) -> u32 {
        (self.sign() - 1) >> self.fraction() << self.fraction()
    }

    /// The least normal value.
    #[inline(always)]
    pub fn least_normal(self) -> f32 {
        f32::from_bits(128u32.wrapping_sub(self.bias()) << 23)
    }

    /// The value of the code in the low bits.
    #[inline(always)]
    pub fn decode(self, bits: u32) -> f32 {
        let (sign, fraction) = (self.sign(), self.fraction());
        let (is_negative, magnitude) = (bits & sign != 0, bits & (sign - 1));
        let shifted = magnitude.wrapping_shl(23u32.wrapping_sub(fraction));
        let last_place = self.least_normal().to_bits().wrapping_sub(fraction << 23);
        let single = if self.has(Specials::Ieee) & (magnitude as i32 >= self.infinity() as i32) {
            shifted | 0x7f80_0000
        } else if (magnitude >> fraction == 0) & (self.bias() != 127) {
            (magnitude as i32 as f32 * f32::from_bits(last_place)).to_bits()
        } else {
            shifted.wrapping_add(127u32.wrapping_sub(self.bias()) << 23)
        };
        let is_nan = self.has(Specials::HighestIsNan) & (magnitude == sign - 1)
            | self.has(Specials::NegativeZeroIsNan) & is_negative & (magnitude == 0);
        let signed = single | u32::from(is_negative) << 31;
        f32::from_bits(if is_nan { SINGLE_NAN } else { signed })
    }

    /// The code of `value`, scaled and rounded. A scale with the highest exponent makes it a NaN.
    #[inline(always)]
    pub fn encode(self, value: f32, random: u32) -> u32 {
        let (sign, fraction, scale) = (self.sign(), self.fraction(), self.0 >> 23 & 0xff);
        let magnitude = self.rounded(value.abs(), random);
        let (highest, infinity) = (sign - 1, self.infinity());
        let payload = (value.to_bits() & 0x7f_ffff).wrapping_shr(23u32.wrapping_sub(fraction));
        let (largest, too_large, nan) = if self.has(Specials::Ieee) {
            let nan = if value.is_nan() { payload } else { 0 };
            let quiet = 1 << fraction >> 1;
            (infinity.wrapping_sub(1), infinity, infinity | quiet | nan)
        } else if self.has(Specials::NegativeZeroIsNan) {
            (highest, sign, sign)
        } else {
            let nans = u32::from(self.has(Specials::HighestIsNan));
            (highest.wrapping_sub(nans), highest, highest)
        };
        let saturates = (self.0 & Self::SATURATES != 0) & value.is_finite();
        let code = if value.is_nan() | (scale == 0xff) {
            nan
        } else if (magnitude <= largest) & value.is_finite() {
            magnitude
        } else if saturates {
            largest
        } else {
            too_large
        };
        let is_unsigned = self.has(Specials::NegativeZeroIsNan) & (code == 0);
        let is_negative = value.is_sign_negative() & !is_unsigned;
        code | if is_negative { sign } else { 0 }
    }

    /// The code of a finite magnitude, as if the format had a few more exponents.
    #[inline(always)]
    fn rounded(self, magnitude: f32, random: u32) -> u32 {
        /// Adding it rounds to an integer, which is then in the low bits.
        const INTEGERS: f64 = (1u64 << 52) as f64;
        let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
        let (fraction, scale) = (self.fraction(), (self.0 >> 23 & 0xff) as i32 - 127);
        let multiplies = self.0 & Self::MULTIPLIES != 0;
        let scaled = f64::from(magnitude) * power(if multiplies { scale } else { -scale });
        let least = 1 - self.bias() as i32;
        let exponent = ((scaled.to_bits() >> 52) as i32 - 1023).max(least);
        let exponent = exponent.min(129);
        let units = scaled * power(fraction as i32 - exponent);
        // The random bits that lie beside those of a single's fraction which are dropped.
        let random = random >> 1 & u32::MAX.wrapping_shl(8 + fraction);
        let by_chance = (units + f64::from(random as i32) * power(-31)).floor();
        let units = match self.0 & Self::STOCHASTIC {
            0 => units,
            _ => by_chance,
        };
        let code = ((exponent - least) as u32).wrapping_shl(fraction);
        let code = code.wrapping_add((units + INTEGERS).to_bits() as u32);
        if exponent == 129 { u32::MAX } else { code }
    }
}

/// The top half of a single, rounded to nearest even. A NaN is made quiet.
#[inline(always)]
pub(crate) fn narrow_to_bfloat(value: f32) -> u32 {
    let bits = value.to_bits();
    match value.is_nan() {
        true => bits >> 16 | 0x40,
        false => bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16,
    }
}

/// The value of the bfloat in the low bits.
#[inline(always)]
pub(crate) fn widen_bfloat(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}
