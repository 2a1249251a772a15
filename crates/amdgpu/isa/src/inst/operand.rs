//! Operands: registers by their kind, and constants.

use crate::meaning::Type;
use crate::register::{Register, Sreg, Vreg};

/// A register or a constant. In a named pair, such as VCC, the number says which dword.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Reads as zero, and drops what is written.
    #[default]
    Null,
    /// A scalar register.
    Sgpr(u8),
    /// A vector register.
    Vgpr(u8),
    /// An accumulation register.
    Agpr(u8),
    /// A register of the trap handler's.
    Ttmp(u8),
    /// The base of scratch memory.
    FlatScratch(u8),
    /// The lanes whose access must be replayed.
    XnackMask(u8),
    /// The vector condition code.
    Vcc(u8),
    /// The active lanes.
    Exec(u8),
    /// The register that indexes others, and addresses local memory.
    M0,
    /// The scalar condition code.
    Scc,
    /// Whether VCC is zero.
    Vccz,
    /// Whether EXEC is zero.
    Execz,
    /// An integer, extended by its sign to the operand's type.
    Integer(i32),
    /// A float in the operand's precision.
    Float(InlineFloat),
    /// A dword of the instruction's. It is the top of a double.
    Literal(u32),
    /// An end of the flat addresses that mean local or private memory. One dword of it is its top.
    Aperture(u64),
    /// A number that stands for nothing in compute code.
    Reserved,
}

/// A float that needs no literal, as its bits in each precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineFloat(&'static (u16, u32, u64));

impl InlineFloat {
    pub(crate) const HALF: Self = Self(&(0x3800, 0x3f00_0000, 0x3fe0 << 48));
    pub(crate) const TWO: Self = Self(&(0x4000, 0x4000_0000, 0x4000 << 48));
    pub(crate) const FOUR: Self = Self(&(0x4400, 0x4080_0000, 0x4010 << 48));

    /// One half, 1, 2 and 4, each followed by its negative, and then 1/(2 pi).
    pub(crate) const ALL: [Self; 9] = [
        Self::HALF,
        Self(&(0xb800, 0xbf00_0000, 0xbfe0 << 48)),
        Self(&(0x3c00, 0x3f80_0000, 0x3ff0 << 48)),
        Self(&(0xbc00, 0xbf80_0000, 0xbff0 << 48)),
        Self::TWO,
        Self(&(0xc000, 0xc000_0000, 0xc000 << 48)),
        Self::FOUR,
        Self(&(0xc400, 0xc080_0000, 0xc010 << 48)),
        Self(&(0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882)),
    ];

    /// Its bits as an operand of type `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        let (half, single, double) = *self.0;
        match ty {
            Type::F16 | Type::HalfBits | Type::HalfPair => half.into(),
            Type::BfloatBits | Type::BfloatPair => (single >> 16).into(),
            _ if ty.dwords() == 2 => double,
            _ => single.into(),
        }
    }
}

impl Operand {
    /// The value of a constant as an operand of type `ty`.
    pub fn constant(self, ty: Type) -> Option<u64> {
        Some(match (self, ty) {
            (Self::Integer(value), _) => value as u64,
            (Self::Float(value), _) => value.bits(ty),
            (Self::Literal(bits), Type::F64 | Type::DoubleBits) => u64::from(bits) << 32,
            (Self::Literal(bits), Type::I64) => bits as i32 as u64,
            (Self::Literal(bits), _) => bits.into(),
            (Self::Aperture(address), _) if ty.dwords() == 2 => address,
            (Self::Aperture(address), _) => address >> 32,
            _ => return None,
        })
    }
}

/// An operand and its width. A register stands for as many consecutive ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuple {
    /// The constant, or the first register.
    pub first: Operand,
    /// Its dwords: zero if the instruction has no such operand.
    pub dwords: u16,
}

impl Tuple {
    /// No operand.
    pub const NONE: Self = Self {
        first: Operand::Null,
        dwords: 0,
    };

    /// Both registers of EXEC.
    pub const EXEC: Self = Self {
        first: Operand::Exec(0),
        dwords: 2,
    };

    pub(crate) fn new(first: Operand, dwords: u16) -> Self {
        match dwords {
            0 => Self::NONE,
            _ => Self { first, dwords },
        }
    }

    /// Whether the instruction has this operand.
    pub fn is_some(self) -> bool {
        self.dwords != 0
    }

    /// Its first register, if all are scalar ones that exist.
    pub(crate) fn sreg(self) -> Option<Sreg> {
        let (file, n) = match self.first {
            Operand::Sgpr(n) => (Sreg(0), n),
            Operand::Ttmp(n) => (Sreg::TRAP_TEMPORARIES, n),
            Operand::FlatScratch(n) => (Sreg::FLAT_SCRATCH, n),
            Operand::XnackMask(n) => (Sreg::XNACK_MASK, n),
            Operand::Vcc(n) => (Sreg::VCC, n),
            Operand::Exec(n) => (Sreg::EXEC, n),
            Operand::M0 => (Sreg::M0, 0),
            _ => return None,
        };
        let end = u16::from(file.0) + u16::from(n) + self.dwords;
        (end <= Sreg::NAMED.0.into()).then(|| file.plus(n.into()))
    }

    /// Its first register, if all are vector or accumulation ones that exist.
    pub(crate) fn vreg(self) -> Option<Vreg> {
        let (file, n) = match self.first {
            Operand::Vgpr(n) => (Vreg::V0, n),
            Operand::Agpr(n) => (Vreg::A0, n),
            _ => return None,
        };
        (u16::from(n) + self.dwords <= 256).then(|| file.plus(n.into()))
    }

    /// Its registers in order. A constant has none.
    pub fn registers(self) -> impl Iterator<Item = Register> {
        let first = (self.sreg().map(Register::from)).or(self.vreg().map(Register::from));
        (first.into_iter()).flat_map(move |first| Register::span(first, self.dwords))
    }
}
