//! The number types of OpenCL C. A value is held as its bits, zero-extended to a `u64`.

use std::fmt;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

use Scalar::*;

impl Scalar {
    /// The types that PoCL has: all but `half`.
    pub const PORTABLE: [Self; 10] = [
        Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong, Float, Double,
    ];

    pub fn integer(bits: u32, signed: bool) -> Self {
        Self::PORTABLE[bits.ilog2() as usize * 2 - 6 + usize::from(!signed)]
    }

    pub fn bits(self) -> u32 {
        match self {
            Char | Uchar => 8,
            Short | Ushort | Half => 16,
            Int | Uint | Float => 32,
            Long | Ulong | Double => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Half | Float | Double)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Char | Short | Int | Long)
    }

    pub fn signed(self) -> Self {
        Self::integer(self.bits(), true)
    }

    pub fn unsigned(self) -> Self {
        Self::integer(self.bits(), false)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let least = if self.is_signed() {
            -i128::from(self.sign_bit())
        } else {
            0
        };
        (least, least + i128::from(self.mask()))
    }

    /// The stored bits of a floating-point type's significand.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Half => 10,
            Float => 23,
            _ => 52,
        }
    }

    /// The exponent bias of a floating-point type.
    pub fn bias(self) -> i32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    /// The value of an integer.
    pub fn whole(self, bits: u64) -> i128 {
        let negative = self.is_signed() && bits & self.sign_bit() != 0;
        i128::from(bits) - (i128::from(negative) << self.bits())
    }

    /// The value as a double, which is exact for all but 64-bit integers.
    pub fn real(self, bits: u64) -> f64 {
        match self {
            Half => f16::from_bits(bits as u16).into(),
            Float => f32::from_bits(bits as u32).into(),
            Double => f64::from_bits(bits),
            _ => self.whole(bits) as f64,
        }
    }

    /// The bits of `value`. A floating-point type rounds to nearest even, an integer truncates.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            // `f16::from_f64` rounds twice. Rounding to odd first makes the second harmless.
            Half => {
                let mut single = value as f32;
                if single.is_finite() && f64::from(single) != value {
                    let too_far = f64::from(single).abs() > value.abs();
                    single = f32::from_bits((single.to_bits() - u32::from(too_far)) | 1);
                }
                f16::from_f32(single).to_bits().into()
            }
            Float => (value as f32).to_bits().into(),
            Double => value.to_bits(),
            _ => value as i128 as u64 & self.mask(),
        }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.real(bits).is_nan()
    }

    /// An OpenCL C constant with these bits.
    pub fn literal(self, bits: u64) -> String {
        format!("as_{self}(({}){bits:#x}UL)", self.unsigned())
    }

    /// The value and its bits, for a report.
    pub fn show(self, bits: u64) -> String {
        match self.is_float() {
            true => format!("{:e} ({bits:#x})", self.real(bits)),
            false => format!("{} ({bits:#x})", self.whole(bits)),
        }
    }

    pub fn times(self, width: usize) -> Type {
        Type {
            scalar: self,
            width,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A scalar, if the width is 1, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub scalar: Scalar,
    pub width: usize,
}

impl Type {
    /// The same width of another scalar.
    pub fn of(self, scalar: Scalar) -> Self {
        scalar.times(self.width)
    }

    /// An expression for value number `index` of an array of scalars.
    pub fn load(self, pointer: &str, index: &str) -> String {
        match self.width {
            1 => format!("{pointer}[{index}]"),
            width => format!("vload{width}({index}, {pointer})"),
        }
    }

    /// A statement that sets value number `index` of an array of scalars.
    pub fn store(self, pointer: &str, index: &str, value: &str) -> String {
        match self.width {
            1 => format!("{pointer}[{index}] = {value};"),
            width => format!("vstore{width}({value}, {index}, {pointer});"),
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        scalar.times(1)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            1 => write!(f, "{}", self.scalar),
            width => write!(f, "{}{width}", self.scalar),
        }
    }
}
