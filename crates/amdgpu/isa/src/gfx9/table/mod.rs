//! The opcode table: for each encoding and number, a mnemonic and an [`Opcode`].

mod compare;
mod conversion;
mod matrix;
mod memory;
mod scalar;
mod targets;
mod vector;

pub(super) use self::matrix::{LOAD_SCALES, SCALED};
use crate::Target;
pub(super) use crate::entry::*;

/// A family of instructions with one opcode space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
    Sample,
    Export,
    Interpolation,
    LocalDirect,
}

impl Encoding {
    #[rustfmt::skip]
    pub const ALL: [Self; 23] = {
        use Encoding::*;
        [Sop2, Sopk, Sop1, Sopc, Sopp, Smem, Vop2, Vop1, Vopc, Vop3, Vop3p, Vopd, Ds, Flat, Global, Scratch, Mubuf, Mtbuf, Mimg, Sample,
            Export, Interpolation, LocalDirect]
    };

    /// Its opcodes on `target`.
    pub fn entries(self, target: Target) -> impl Iterator<Item = &'static Entry> {
        let groups: &[&[Entry]] = match self {
            Self::Sop2 => &[scalar::SOP2],
            Self::Sopk => &[scalar::SOPK],
            Self::Sop1 => &[scalar::SOP1],
            Self::Sopc => &[scalar::SOPC],
            Self::Sopp => &[scalar::SOPP],
            Self::Smem => &[memory::SMEM],
            Self::Vop2 => &[vector::VOP2],
            Self::Vop1 => &[vector::VOP1],
            Self::Vopc => compare::VOPC,
            Self::Vop3 => &[vector::VOP3],
            Self::Vop3p => &[vector::VOP3P],
            Self::Ds => &[memory::DS],
            Self::Flat => memory::FLAT,
            Self::Global => memory::GLOBAL,
            Self::Scratch => memory::SCRATCH,
            Self::Mubuf => memory::MUBUF,
            Self::Mtbuf => &[memory::MTBUF],
            _ => &[],
        };
        let additions = targets::additions(target).iter().copied().flatten();
        let additions = additions.filter(move |it| it.0 == self).map(|it| it.1);
        let groups = groups.iter().copied().chain(additions);
        groups.filter(move |_| target.generation() == 9).flatten()
    }
}
