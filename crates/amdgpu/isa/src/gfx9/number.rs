//! The numbers that gfx9's encodings give to operands.

use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::inst::{InlineFloat, Operand};

/// Scalar registers are below 128 and constants below 256. Then come the vector registers, and
/// from 512 on the accumulation registers. RDNA's s102 to s105 come after those.
pub(crate) type Number = u16;

pub(crate) const VCC: Number = 106;
pub(crate) const M0: Number = 124;
pub(crate) const NULL: Number = 125;
pub(crate) const EXEC: Number = 126;
pub(crate) const INLINE_ZERO: Number = 128;
/// The first source that stands for a further word, which picks bytes and shorts.
pub(crate) const SDWA: Number = 249;
pub(crate) const LITERAL: Number = 255;
pub(crate) const VGPR: Number = 256;
pub(crate) const AGPR: Number = 512;
pub(crate) const HIGH_SGPR: Number = 768;

/// What `number` stands for in an instruction whose second word is `literal`.
pub(crate) fn operand(number: Number, literal: u32) -> Operand {
    let from = |first: Number| (number - first) as u8;
    match number {
        0..102 => Operand::Sgpr(from(0)),
        102..104 => Operand::FlatScratch(from(102)),
        104..VCC => Operand::XnackMask(from(104)),
        VCC..108 => Operand::Vcc(from(VCC)),
        108..M0 => Operand::Ttmp(from(108)),
        M0 => Operand::M0,
        NULL => Operand::Null,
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
        AGPR..HIGH_SGPR => Operand::Agpr(from(AGPR)),
        HIGH_SGPR.. => Operand::Sgpr(from(HIGH_SGPR)),
        _ => Operand::Reserved,
    }
}
