//! The numbers that gfx9's encodings give to operands.

use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::inst::{InlineFloat, Operand};

/// Scalar registers are below 128 and constants below 256. Then come the vector registers, and
/// from 512 on the accumulation registers.
pub(super) type Number = u16;

pub(super) const VCC: Number = 106;
pub(super) const EXEC: Number = 126;
pub(super) const INLINE_ZERO: Number = 128;
pub(super) const LITERAL: Number = 255;
pub(super) const VGPR: Number = 256;
pub(super) const AGPR: Number = 512;

/// What `number` stands for in an instruction whose second word is `literal`.
pub(super) fn operand(number: Number, literal: u32) -> Operand {
    let from = |first: Number| (number - first) as u8;
    match number {
        0..102 => Operand::Sgpr(from(0)),
        102..104 => Operand::FlatScratch(from(102)),
        104..VCC => Operand::XnackMask(from(104)),
        VCC..108 => Operand::Vcc(from(VCC)),
        108..124 => Operand::Ttmp(from(108)),
        124 => Operand::M0,
        125 => Operand::Null,
        EXEC..INLINE_ZERO => Operand::Exec(from(EXEC)),
        INLINE_ZERO..=192 => Operand::Integer(from(INLINE_ZERO).into()),
        193..=208 => Operand::Integer(-i32::from(from(192))),
        235 => Operand::Aperture(SHARED_APERTURE),
        236 => Operand::Aperture(SHARED_APERTURE | 0xffff_ffff),
        237 => Operand::Aperture(PRIVATE_APERTURE),
        238 => Operand::Aperture(PRIVATE_APERTURE | 0xffff_ffff),
        240..=248 => Operand::Float(InlineFloat::ALL[usize::from(from(240))]),
        251 => Operand::Vccz,
        252 => Operand::Execz,
        253 => Operand::Scc,
        LITERAL => Operand::Literal(literal),
        VGPR..AGPR => Operand::Vgpr(from(VGPR)),
        AGPR..768 => Operand::Agpr(from(AGPR)),
        _ => Operand::Reserved,
    }
}
