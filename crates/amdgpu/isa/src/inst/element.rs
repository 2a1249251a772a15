//! The types of the elements of matrices and of packed conversions.

use crate::meaning::Type;
use crate::meaning::small::{Format, Specials};

/// The type of a number that may share its register with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A signed integer of four bits.
    I4,
    /// An unsigned one.
    U4,
    /// A signed byte.
    I8,
    /// An unsigned one.
    U8,
    /// A signed dword.
    I32,
    /// OCP's E2M1.
    Fp4,
    /// OCP's E2M3.
    Fp6,
    /// OCP's E3M2.
    Bf6,
    /// OCP's E4M3.
    Fp8,
    /// OCP's E5M2.
    Bf8,
    /// E4M3 with a bias of 8, no infinity, and a NaN in place of the negative zero.
    Fp8Fnuz,
    /// The same for E5M2, with a bias of 16.
    Bf8Fnuz,
    /// A half.
    F16,
    /// The top 16 bits of a single.
    Bf16,
    /// A single whose low 13 bits are ignored.
    Xf32,
    /// A single.
    F32,
    /// A double.
    F64,
}

impl Element {
    /// Its width.
    pub const fn bits(self) -> u16 {
        use Element::*;
        match self {
            I4 | U4 | Fp4 => 4,
            Fp6 | Bf6 => 6,
            I8 | U8 | Fp8 | Bf8 | Fp8Fnuz | Bf8Fnuz => 8,
            F16 | Bf16 => 16,
            I32 | Xf32 | F32 => 32,
            F64 => 64,
        }
    }

    /// Whether it is no float.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I4 | Self::U4 | Self::I8 | Self::U8 | Self::I32)
    }

    /// The type that a constant has in its place.
    pub const fn operand_type(self) -> Type {
        match self {
            Self::F16 => Type::F16,
            Self::Bf16 => Type::BfloatPair,
            Self::Xf32 | Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            _ => Type::I32,
        }
    }

    /// Its format, if it is a float that is narrower than a single. Otherwise a single's.
    pub(crate) const fn format(self) -> Format {
        let (fraction, bias, specials) = match self {
            Self::Fp4 => (1, 1, Specials::Finite),
            Self::Fp6 => (3, 1, Specials::Finite),
            Self::Bf6 => (2, 3, Specials::Finite),
            Self::Fp8 => (3, 7, Specials::HighestIsNan),
            Self::Bf8 => (2, 15, Specials::Ieee),
            Self::Fp8Fnuz => (3, 8, Specials::NegativeZeroIsNan),
            Self::Bf8Fnuz => (2, 16, Specials::NegativeZeroIsNan),
            Self::F16 => (10, 15, Specials::Ieee),
            Self::Bf16 => (7, 127, Specials::Ieee),
            _ => return Format::new(32, 23, 127, Specials::Ieee),
        };
        Format::new(self.bits() as u32, fraction, bias, specials)
    }
}
