//! Seeded instruction words for every opcode of every encoding, made without an assembler.

use ironwave_amdgpu_isa::Target;

use crate::support::Random;

#[derive(Clone, Copy)]
pub enum Field {
    /// A low register number, often aligned.
    Register,
    /// A scalar register or a constant.
    Scalar,
    /// Any source.
    Source,
    /// Mostly zero.
    Rare,
    Any,
    Fixed(u32),
    OneOf(&'static [u32]),
}

use Field::*;

/// A first bit, a width and how to fill them.
pub type Fields = &'static [(u32, u32, Field)];

/// An encoding: its fixed bits, its opcode's first bit and count, and two lists of fields.
pub type Layout = (u32, u32, u32, Fields, Fields);

const DPP_CONTROLS: &[u32] = &[
    0x1b, 0xe4, 0x101, 0x10f, 0x113, 0x127, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142, 0x143,
    0x150, 0x155, 0x15f,
];
const LITERAL: u32 = 255;
const FORMAT: Field = OneOf(&[0, 1, 2, 3, 4]);
const ALIGNED: Field = OneOf(&[0, 4, 8, 16]);
const SELECT: Field = OneOf(&[0, 1, 2, 3, 4, 5, 6, 6]);

#[rustfmt::skip]
mod gfx9 {
    use super::*;

    const SHORT: Fields = &[(0, 9, Source), (32, 32, Any)];
    const SDWA: Fields = &[(0, 9, Fixed(249)), (32, 8, Register), (40, 3, SELECT), (43, 2, OneOf(&[0, 1, 2])), (45, 1, Rare),
        (46, 2, Rare), (48, 3, SELECT), (51, 1, Rare), (52, 2, Rare), (55, 1, Rare), (56, 3, OneOf(&[0, 0, 0, 3, 5, 6])),
        (59, 1, Rare), (60, 2, Rare), (63, 1, Rare)];
    const DPP: Fields = &[(0, 9, Fixed(250)), (32, 8, Register), (40, 9, OneOf(DPP_CONTROLS)), (51, 1, Any), (52, 4, Rare), (56, 8, Any)];
    const SOURCES: Fields = &[(0, 8, Register), (32, 9, Source), (41, 9, Source), (50, 9, Source)];
    const VOP2: Fields = &[(9, 8, Register), (17, 8, Register)];
    const VOP1: Fields = &[(17, 8, Register)];
    const VOPC: Fields = &[(9, 8, Register)];
    const SCALED: Fields = &[(64, 32, OneOf(&[0xd3ad_0800, 0xd3ae_0800])), (64, 8, Register), (72, 3, FORMAT), (79, 1, Rare),
        (96, 8, Register), (104, 1, Fixed(1)), (105, 8, Register), (113, 1, Fixed(1)), (114, 9, Source), (123, 2, Rare), (125, 3, FORMAT)];
    const BUFFER: Fields = &[(0, 12, Rare), (12, 2, Rare), (14, 1, Rare), (32, 8, Register), (40, 8, Register), (48, 5, OneOf(&[0, 2])),
        (55, 1, Rare), (56, 8, Scalar)];

    pub const ALL: &[Layout] = &[
        (0x8000_0000, 23, 96, &[(0, 8, Scalar), (8, 8, Scalar), (16, 7, Register), (32, 32, Any)], &[]),
        (0xb000_0000, 23, 29, &[(0, 6, OneOf(&[1, 1, 2, 4, 15, 20, 22, 40])), (6, 10, Any), (16, 7, Register), (32, 32, Any)], &[]),
        (0xbe80_0000, 8, 64, &[(0, 8, Scalar), (16, 7, Register), (32, 32, Any)], &[]),
        (0xbf00_0000, 16, 32, &[(0, 8, Scalar), (8, 8, Scalar), (32, 32, Any)], &[]),
        (0xbf80_0000, 16, 40, &[(0, 16, OneOf(&[0, 0, 1, 5, 0x70, 0xc07f, 0xf72, 0xfff0]))], &[]),
        (0xc000_0000, 18, 192, &[(0, 6, OneOf(&[0, 2, 4])), (6, 7, Register), (14, 1, Rare), (16, 1, Rare), (17, 1, Any),
            (32, 7, Register), (39, 14, Rare), (57, 7, Rare)], &[]),
        (0, 25, 62, VOP2, SHORT), (0, 25, 62, VOP2, SDWA), (0, 25, 62, VOP2, DPP),
        (0x7e00_0000, 9, 96, VOP1, SHORT), (0x7e00_0000, 9, 96, VOP1, SDWA), (0x7e00_0000, 9, 96, VOP1, DPP),
        (0x7c00_0000, 17, 256, VOPC, SHORT), (0x7c00_0000, 17, 256, VOPC, SDWA),
        (0xd000_0000, 16, 704, SOURCES, &[(8, 3, Rare), (11, 4, Rare), (15, 1, Rare), (59, 2, Rare), (61, 3, Rare)]),
        (0xd380_0000, 16, 128, SOURCES, &[(8, 3, Rare), (11, 3, Rare), (14, 1, Any), (15, 1, Rare), (59, 2, Any), (61, 3, Rare)]),
        // Matrix products, whose registers must be aligned.
        (0xd380_0000, 16, 128, &[(0, 8, ALIGNED), (32, 8, ALIGNED), (41, 8, ALIGNED), (50, 8, ALIGNED)], &[(8, 3, Rare), (11, 2, Rare),
            (15, 1, Rare), (40, 1, Fixed(1)), (49, 1, Fixed(1)), (58, 1, Fixed(1)), (59, 2, Rare), (61, 3, Rare)]),
        // The load of two scales, and a product that takes them.
        (0xd3ac_0000, 0, 1, &[(11, 2, Any), (32, 9, Source), (41, 9, Source), (59, 2, Any)], SCALED),
        (0xd800_0000, 17, 256, &[(0, 8, Rare), (8, 8, Rare), (16, 1, Rare), (25, 1, Rare), (32, 8, Register), (40, 8, Register),
            (48, 8, Register), (56, 8, Register)], &[]),
        (0xdc00_0000, 18, 128, &[(0, 13, Rare), (13, 1, Rare), (14, 2, OneOf(&[0, 1, 2])), (16, 1, Any), (17, 1, Rare), (25, 1, Rare),
            (32, 8, Register), (40, 8, Register), (48, 7, OneOf(&[0, 4, 0x7f])), (55, 1, Rare), (56, 8, Register)], &[]),
        // The semaphores, which must have the gds bit, and the two with a 16-bit literal.
        (0xd801_0000 | 152 << 17, 17, 6, &[(0, 16, Rare), (32, 8, Register)], &[]),
        (36 << 25, 25, 2, VOP2, &[(0, 9, Source), (32, 16, Any)]),
        (0xe000_0000, 18, 128, BUFFER, &[(15, 1, Rare), (16, 1, Rare), (17, 1, Rare)]),
        (0xe800_0000, 15, 16, BUFFER, &[(19, 7, Any), (53, 2, Rare)]),
        (0xf000_0000, 18, 64, &[(8, 4, OneOf(&[1, 3, 15])), (12, 3, Rare), (25, 1, Rare), (32, 8, Register), (40, 8, Register),
            (48, 5, OneOf(&[0, 2])), (53, 5, OneOf(&[0, 4]))], &[]),
    ];
}

fn fill(rng: &mut Random, field: Field) -> u32 {
    match field {
        Register => rng.pick(&[0, 0, 0, 0, 4, 8, 8, 16, 2, 5]),
        Scalar => rng.pick(&[
            0, 0, 4, 8, 8, 5, 106, 124, 126, 128, 133, 192, 197, 240, 243, 248, 235, 251, 253, 255,
        ]),
        Source if rng.below(3) == 0 => fill(rng, Scalar),
        Source if rng.below(4) == 0 => 0,
        Source => 256 + fill(rng, Register),
        Rare if rng.below(5) != 0 => 0,
        Rare | Any => rng.bits() as u32,
        Fixed(value) => value,
        OneOf(values) => rng.pick(values),
    }
}

fn layouts(target: Target) -> Vec<Layout> {
    match target.generation() {
        9 => gfx9::ALL.into(),
        later => crate::rdna_encodings::layouts(later),
    }
}

/// `variants` groups of two to four words for each opcode number, whether or not it is an
/// instruction.
pub fn candidates(target: Target, seed: u64, variants: u32) -> Vec<Vec<u32>> {
    let (mut rng, mut all) = (Random::new(seed), Vec::new());
    for (fixed, opcode_bit, opcodes, fields, more) in layouts(target) {
        let ends = fields.iter().chain(more).map(|field| field.0 + field.1);
        let words = ends.fold(64, u32::max).div_ceil(32);
        // LLVM 22 crashes on a literal that would make an instruction longer than its target's longest.
        let refuses_literal = target.generation() == 9 && fixed >> 30 == 3;
        // RDNA has twice the layouts, and the ones with most opcodes are the most regular.
        let variants = if target.generation() > 9 && opcodes > 256 {
            variants / 4
        } else {
            variants
        };
        for (opcode, variant) in
            (0..opcodes).flat_map(|opcode| (0..variants).map(move |variant| (opcode, variant)))
        {
            let mut bits = u128::from(fixed | opcode << opcode_bit);
            // It also crashes on one that names a barrier.
            let names_barrier = fixed == 0xbe80_0000 && (78..=82).contains(&opcode);
            for &(first, count, field) in fields.iter().chain(more) {
                // Unused fields must be zero, so a part of the variants has few that are not.
                let plain = variant % 4 == 0 && matches!(field, Rare)
                    || variant % 8 == 0 && !matches!(field, Fixed(_)) && rng.below(8) != 0;
                let value = match (field, if plain { 0 } else { fill(&mut rng, field) }) {
                    (Scalar | Source, LITERAL) if refuses_literal || names_barrier => 0,
                    (_, value) => value,
                };
                bits |= (u128::from(value) & ((1 << count) - 1)) << first;
            }
            all.push((0..words).map(|n| (bits >> (32 * n)) as u32).collect());
        }
    }
    all
}
