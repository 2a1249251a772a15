//! Operand numbers, their types, and the constants that they stand for.

use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};

/// An operand as the encodings number them: scalar registers below 128, constants below 256, then
/// the vector registers. The accumulation registers follow from 512.
pub(crate) type Operand = u16;

pub(crate) const VCC: Operand = 106;
pub(crate) const M0: Operand = 124;
pub(crate) const EXEC: Operand = 126;
pub(crate) const INLINE_ZERO: Operand = 128;
pub(crate) const VCCZ: Operand = 251;
pub(crate) const EXECZ: Operand = 252;
pub(crate) const SCC: Operand = 253;
pub(crate) const LITERAL: Operand = 255;
pub(crate) const VGPR: Operand = 256;
pub(crate) const AGPR: Operand = 512;

/// The inline floats from operand 240 on, as half, single and double bits. The last is 1/(2 pi).
pub(crate) const INLINE_FLOATS: [(u16, u32, u64); 9] = [
    (0x3800, 0x3f00_0000, 0x3fe0 << 48),
    (0xb800, 0xbf00_0000, 0xbfe0 << 48),
    (0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    (0xbc00, 0xbf80_0000, 0xbff0 << 48),
    (0x4000, 0x4000_0000, 0x4000 << 48),
    (0xc000, 0xc000_0000, 0xc000 << 48),
    (0x4400, 0x4080_0000, 0x4010 << 48),
    (0xc400, 0xc080_0000, 0xc010 << 48),
    (0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// How an instruction reads or writes an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    None,
    /// One bit a lane, in scalar registers.
    Mask,
    Int16,
    F16,
    /// A half whose bits are wanted as they are.
    HalfBits,
    /// Two halves in a dword.
    HalfPair,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    /// A double whose bits are wanted as they are.
    DoubleBits,
}

impl Type {
    /// The vector registers that a value takes.
    pub const fn dwords(self) -> u16 {
        match self {
            Self::None | Self::Mask => 0,
            Self::U64 | Self::I64 | Self::F64 | Self::DoubleBits => 2,
            _ => 1,
        }
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::Int16 | Self::F16 | Self::HalfBits)
    }

    /// Whether the float mode applies.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// The value of a constant operand, or `None` for any other.
pub(crate) fn constant(operand: Operand, ty: Type, literal: u32) -> Option<u64> {
    let aperture = |address: u64| {
        if ty.dwords() == 2 {
            address
        } else {
            address >> 32
        }
    };
    Some(match operand {
        128..=192 => u64::from(operand - 128),
        193..=208 => (192 - i64::from(operand)) as u64,
        235 => aperture(SHARED_APERTURE),
        236 => aperture(SHARED_APERTURE | 0xffff_ffff),
        237 => aperture(PRIVATE_APERTURE),
        238 => aperture(PRIVATE_APERTURE | 0xffff_ffff),
        240..=248 => {
            let (half, single, double) = INLINE_FLOATS[usize::from(operand - 240)];
            match ty {
                Type::F16 | Type::HalfBits | Type::HalfPair => half.into(),
                _ if ty.dwords() == 2 => double,
                _ => single.into(),
            }
        }
        LITERAL => match ty {
            Type::F64 | Type::DoubleBits => u64::from(literal) << 32,
            Type::I64 => literal as i32 as u64,
            _ => literal.into(),
        },
        _ => return None,
    })
}
