//! The encodings of gfx10.3, gfx11 and gfx12, for seeded instruction words.

use crate::encodings::Field::{self, *};
use crate::encodings::{Fields, Layout};

const DPP_CONTROLS: Field = OneOf(&[
    0x1b, 0xe4, 0x101, 0x113, 0x127, 0x140, 0x141, 0x150, 0x155, 0x161, 0x16f,
]);
const SELECT: Field = OneOf(&[0, 1, 2, 3, 4, 5, 6, 6]);
/// With the top bit, which picks the high half for a 16-bit operand.
const HALF: Field = OneOf(&[0, 0, 4, 8, 2, 5, 128, 132]);
const OPTIONAL: Field = OneOf(&[0, 4, 0x7c, 0x7d, 0x7c, 0x7d, 0x7f, 104]);

#[rustfmt::skip]
mod layouts {
    use super::*;

    const SHORT: Fields = &[(0, 9, Source), (32, 32, Any)];
    const HIGH: Fields = &[(0, 9, OneOf(&[256, 384, 388, 102]))];
    const SDWA: Fields = &[(0, 9, Fixed(249)), (32, 8, Register), (40, 3, SELECT), (43, 2, OneOf(&[0, 1, 2])), (45, 1, Rare),
        (46, 2, Rare), (48, 3, SELECT), (51, 1, Rare), (52, 2, Rare), (55, 1, Rare), (56, 3, OneOf(&[0, 0, 0, 3, 5, 6])),
        (59, 1, Rare), (60, 2, Rare), (63, 1, Rare)];
    const DPP: Fields = &[(0, 9, Fixed(250)), (32, 8, HALF), (40, 9, DPP_CONTROLS), (50, 2, Any), (52, 4, Rare), (56, 8, Any)];
    const DPP8: Fields = &[(0, 9, OneOf(&[233, 234])), (32, 8, HALF), (40, 24, Any)];
    const SOURCES: Fields = &[(0, 8, Register), (32, 9, Source), (41, 9, Source), (50, 9, Source), (64, 32, Any)];
    const LONG_DPP: Fields = &[(0, 8, Register), (32, 9, OneOf(&[250, 250, 233, 234])), (41, 9, OneOf(&[0, 260, 260])),
        (50, 9, OneOf(&[0, 0, 264])), (64, 8, Register), (72, 9, DPP_CONTROLS), (82, 2, Any), (88, 8, Any)];
    const LONG: Fields = &[(8, 3, Rare), (11, 4, Rare), (15, 1, Rare), (59, 2, Rare), (61, 3, Rare)];
    const PACKED: Fields = &[(8, 3, Rare), (11, 3, Rare), (14, 1, Any), (15, 1, Rare), (59, 2, Any), (61, 3, Rare)];
    const VOP2: Fields = &[(9, 8, HALF), (17, 8, HALF)];
    const VOP1: Fields = &[(17, 8, HALF)];
    const VOPC: Fields = &[(9, 8, HALF)];
    const DATA: Fields = &[(32, 8, Register), (40, 8, Register), (48, 5, OneOf(&[0, 2]))];
    const FLAT: Fields = &[(32, 8, Register), (40, 8, Register), (48, 7, OPTIONAL), (56, 8, Register)];
    const SCALAR_BASE: Fields = &[(0, 6, OneOf(&[0, 2, 4])), (6, 7, Register), (57, 7, OPTIONAL)];
    const HINTS: Fields = &[(7, 1, Rare), (32, 8, Register), (50, 2, Rare), (52, 3, OneOf(&[0, 0, 0, 1, 1, 2, 3, 5, 6, 7])), (64, 8, Register)];
    const DIMENSIONS: Field = OneOf(&[0, 1, 1, 2, 4, 5, 3]);
    const CHANNELS: Field = OneOf(&[1, 3, 15, 15]);

    pub const ALL: &[Layout] = &[
        (0x8000_0000, 23, 96, &[(0, 8, Scalar), (8, 8, Scalar), (16, 7, Register), (32, 32, Any)], &[]),
        (0xb000_0000, 23, 29, &[(0, 6, OneOf(&[1, 1, 2, 4, 6, 20, 23, 29, 40])), (6, 10, Any), (16, 7, OPTIONAL), (32, 32, Any)], &[]),
        (0xbe80_0000, 8, 128, &[(0, 8, Scalar), (16, 7, Register), (32, 32, Any)], &[]),
        (0xbe80_0000 | 76 << 8, 8, 4, &[(0, 8, OneOf(&[128, 131, 193]))], &[]),
        (0xbf00_0000, 16, 96, &[(0, 8, Scalar), (8, 8, Scalar), (32, 32, Any)], &[]),
        (0xbf80_0000, 16, 80, &[(0, 16, OneOf(&[0, 0, 1, 3, 5, 0x91, 0xc07f, 0xf72, 0xff9e, 0xffff]))], &[]),
        (0, 25, 62, VOP2, SHORT), (0, 25, 62, VOP2, HIGH), (0, 25, 62, VOP2, DPP), (0, 25, 62, VOP2, DPP8),
        (0x7e00_0000, 9, 128, VOP1, SHORT), (0x7e00_0000, 9, 128, VOP1, HIGH), (0x7e00_0000, 9, 128, VOP1, DPP),
        (0x7c00_0000, 17, 256, VOPC, SHORT),
        (0xd400_0000, 16, 1024, SOURCES, LONG),
        (0xd400_0000, 16, 1024, &[(0, 8, Register), (32, 9, Fixed(260)), (41, 9, OneOf(&[0, 264])), (11, 2, Rare)], &[]),
        (0xcc00_0000, 16, 128, SOURCES, PACKED),
        (0xd800_0000, 18, 256, &[(0, 8, Rare), (8, 8, Rare), (17, 1, Rare), (32, 8, Register), (40, 8, Register),
            (48, 8, Register), (56, 8, Register)], &[]),
        // The compares that write only EXEC must name it, and some of local memory need the gds bit.
        (0xd400_007e, 16, 256, &[(32, 9, Source), (41, 9, Source)], LONG),
        (0xd802_0000, 18, 128, &[(0, 16, Rare)], &[]),
    ];

    pub const GFX10: &[Layout] = &[
        (0, 25, 62, VOP2, SDWA), (0x7e00_0000, 9, 128, VOP1, SDWA), (0x7c00_0000, 17, 256, VOPC, SDWA),
        (0xc800_0000, 16, 3, &[], &[]), (0xf800_0000, 0, 1, &[], &[]),
        (0xf400_0000, 18, 64, SCALAR_BASE, &[(14, 1, Rare), (16, 1, Rare), (32, 21, Rare)]),
        (0xdc00_0000, 18, 128, FLAT, &[(0, 12, Rare), (12, 2, Rare), (14, 2, OneOf(&[0, 1, 2])), (16, 1, Any), (17, 1, Rare)]),
        (0xe000_0000, 18, 136, DATA, &[(0, 12, Rare), (12, 2, Any), (14, 3, Rare), (54, 2, Rare), (56, 8, Scalar)]),
        (0xe800_0000, 16, 8, DATA, &[(53, 1, Any)]),
        (0xf000_0000, 18, 128, DATA, &[(0, 1, Any), (3, 3, DIMENSIONS), (7, 1, Rare), (8, 4, CHANNELS), (12, 2, Rare), (15, 3, Rare),
            (25, 1, Rare), (53, 5, OneOf(&[0, 4])), (62, 2, Rare)]),
        (0xf000_0002, 18, 40, DATA, &[(2, 1, Rare), (3, 3, DIMENSIONS), (8, 4, CHANNELS), (62, 2, Rare), (64, 8, Register), (72, 8, Register)]),
        (0xf000_9f01 | 102 << 18, 18, 2, &[], &[]),
    ];

    pub const GFX11_AND_12: &[Layout] = &[
        (0x7c00_0000, 17, 256, VOPC, DPP), (0xd400_0000, 16, 1024, LONG_DPP, LONG), (0xcc00_0000, 16, 64, LONG_DPP, PACKED),
        (0xc800_0000, 17, 512, &[(0, 9, Source), (9, 8, OneOf(&[0, 4])), (32, 9, OneOf(&[257, 1, 255, 242])), (41, 8, OneOf(&[0, 2, 5])),
            (49, 7, Register), (56, 8, Register), (64, 32, Any)], &[]),
        // Matrix products, whose sums must not overlap their factors.
        (0xcc40_0010, 16, 32, &[(32, 9, Fixed(256)), (41, 9, Fixed(264)), (50, 9, OneOf(&[272, 272, 272, 280, 128, 242]))],
            &[(8, 3, Rare), (11, 3, Rare), (14, 1, Fixed(1)), (15, 1, Rare), (59, 2, Fixed(3)), (61, 3, Rare)]),
        (0xcd00_0000, 16, 8, &[(32, 9, Fixed(256)), (41, 9, Fixed(256)), (50, 9, Fixed(256))], &[]),
        (0xce00_0000, 20, 2, &[], &[]), (0xf800_0000, 0, 1, &[], &[]),
    ];

    pub const GFX11: &[Layout] = &[
        (0xf400_0000, 18, 64, SCALAR_BASE, &[(13, 2, Rare), (32, 21, Rare)]),
        (0xdc00_0000, 18, 128, FLAT, &[(0, 13, Rare), (13, 1, Rare), (14, 1, Any), (15, 1, Rare), (16, 2, OneOf(&[0, 1, 2])), (55, 1, Rare)]),
        (0xe000_0000, 18, 128, DATA, &[(0, 12, Rare), (12, 3, Rare), (53, 1, Rare), (54, 2, Any), (56, 8, Scalar)]),
        (0xe800_0000, 15, 16, DATA, &[]),
        (0xf000_0000, 18, 256, DATA, &[(0, 1, Rare), (2, 3, DIMENSIONS), (7, 1, Rare), (8, 4, CHANNELS), (12, 6, Rare), (53, 2, Rare),
            (58, 5, OneOf(&[0, 4])), (64, 8, Register), (72, 8, Register)]),
        (0xf000_8f80 | 25 << 18, 18, 2, &[], &[]),
    ];

    pub const GFX12: &[Layout] = &[
        (0xf400_0000, 13, 64, SCALAR_BASE, &[(20, 5, Rare), (32, 24, Rare)]),
        (0xec00_0000, 14, 128, HINTS, &[(0, 7, OPTIONAL), (24, 2, OneOf(&[0, 1, 2])), (49, 1, Rare), (55, 8, Register), (72, 24, Rare)]),
        (0xc400_0000, 14, 144, HINTS, &[(0, 7, OPTIONAL), (22, 1, Rare), (41, 7, OneOf(&[0, 8])), (55, 1, Fixed(1)), (62, 2, Any), (72, 23, Rare)]),
        (0xd000_0000, 14, 144, HINTS, &[(0, 3, DIMENSIONS), (4, 3, Rare), (22, 4, CHANNELS), (41, 7, OneOf(&[0, 8])), (55, 1, Rare), (72, 8, Register)]),
        (0xe400_0000, 14, 160, HINTS, &[(0, 3, DIMENSIONS), (3, 4, Rare), (13, 1, Rare), (22, 4, CHANNELS), (40, 1, Rare),
            (41, 7, OneOf(&[0, 8])), (55, 7, OneOf(&[0, 16])), (72, 8, Register), (88, 8, Register)]),
        (0xd3c0_0010, 14, 144, &[(64, 8, Register)], &[]),
    ];
}

pub fn layouts(generation: u8) -> Vec<Layout> {
    use layouts::*;
    match generation {
        10 => [ALL, GFX10].concat(),
        11 => [ALL, GFX11_AND_12, GFX11].concat(),
        _ => [ALL, GFX11_AND_12, GFX12].concat(),
    }
}
