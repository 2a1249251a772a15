//! The opcodes of matrix products.

use super::{Entry, matrix, unsupported};
use crate::inst::Element::{self, *};
use crate::inst::{MatrixLayout, Summation};

/// What is added to the number of a product that follows the load of its scales.
pub(crate) const SCALED: u32 = 128;
pub(crate) const LOAD_SCALES: u32 = 44;

const fn product(blocks: u8, size: u8, depth: u8, element: Element, narrow: Summation) -> Entry {
    let summation = match element {
        F32 | F64 => Summation::Fused,
        I8 => Summation::Integer(depth),
        _ => narrow,
    };
    matrix(
        MatrixLayout::Blocks(blocks),
        size,
        depth,
        [element; 2],
        summation,
    )
}

/// A product of CDNA 2.
const fn early(blocks: u8, size: u8, depth: u8, element: Element) -> Entry {
    product(blocks, size, depth, element, Summation::Pairwise)
}

const fn mfma(blocks: u8, size: u8, depth: u8, element: Element) -> Entry {
    product(blocks, size, depth, element, Summation::Truncated)
}

/// A product of floats that have eight bits.
const fn bytes(size: u8, depth: u8, factors: [Element; 2]) -> Entry {
    matrix(
        MatrixLayout::Blocks(1),
        size,
        depth,
        factors,
        Summation::Truncated,
    )
}

pub(super) const GFX90A: &[Entry] = entries! {
    64 "v_mfma_f32_32x32x1f32" early(2, 32, 1, F32),
    65 "v_mfma_f32_16x16x1f32" early(4, 16, 1, F32),
    66 "v_mfma_f32_4x4x1f32" early(16, 4, 1, F32),
    68 "v_mfma_f32_32x32x2f32" early(1, 32, 2, F32),
    69 "v_mfma_f32_16x16x4f32" early(1, 16, 4, F32),
    72 "v_mfma_f32_32x32x4f16" early(2, 32, 4, F16),
    73 "v_mfma_f32_16x16x4f16" early(4, 16, 4, F16),
    74 "v_mfma_f32_4x4x4f16" early(16, 4, 4, F16),
    76 "v_mfma_f32_32x32x8f16" early(1, 32, 8, F16),
    77 "v_mfma_f32_16x16x16f16" early(1, 16, 16, F16),
    80 "v_mfma_i32_32x32x4i8" early(2, 32, 4, I8),
    81 "v_mfma_i32_16x16x4i8" early(4, 16, 4, I8),
    82 "v_mfma_i32_4x4x4i8" early(16, 4, 4, I8),
    84 "v_mfma_i32_32x32x8i8" early(1, 32, 8, I8),
    85 "v_mfma_i32_16x16x16i8" early(1, 16, 16, I8),
    99 "v_mfma_f32_32x32x4bf16_1k" early(2, 32, 4, Bf16),
    100 "v_mfma_f32_16x16x4bf16_1k" early(4, 16, 4, Bf16),
    101 "v_mfma_f32_4x4x4bf16_1k" early(16, 4, 4, Bf16),
    102 "v_mfma_f32_32x32x8bf16_1k" early(1, 32, 8, Bf16),
    103 "v_mfma_f32_16x16x16bf16_1k" early(1, 16, 16, Bf16),
    104 "v_mfma_f32_32x32x2bf16" early(2, 32, 2, Bf16),
    105 "v_mfma_f32_16x16x2bf16" early(4, 16, 2, Bf16),
    107 "v_mfma_f32_4x4x2bf16" early(16, 4, 2, Bf16),
    108 "v_mfma_f32_32x32x4bf16" early(1, 32, 4, Bf16),
    109 "v_mfma_f32_16x16x8bf16" early(1, 16, 8, Bf16),
    110 "v_mfma_f64_16x16x4f64" early(1, 16, 4, F64),
    111 "v_mfma_f64_4x4x4f64" early(4, 4, 4, F64),
};

/// Those that gfx942 and gfx950 have alike.
pub(super) const SINCE_GFX942: &[Entry] = entries! {
    64 "v_mfma_f32_32x32x1_2b_f32" mfma(2, 32, 1, F32),
    65 "v_mfma_f32_16x16x1_4b_f32" mfma(4, 16, 1, F32),
    66 "v_mfma_f32_4x4x1_16b_f32" mfma(16, 4, 1, F32),
    68 "v_mfma_f32_32x32x2_f32" mfma(1, 32, 2, F32),
    69 "v_mfma_f32_16x16x4_f32" mfma(1, 16, 4, F32),
    72 "v_mfma_f32_32x32x4_2b_f16" mfma(2, 32, 4, F16),
    73 "v_mfma_f32_16x16x4_4b_f16" mfma(4, 16, 4, F16),
    74 "v_mfma_f32_4x4x4_16b_f16" mfma(16, 4, 4, F16),
    76 "v_mfma_f32_32x32x8_f16" mfma(1, 32, 8, F16),
    77 "v_mfma_f32_16x16x16_f16" mfma(1, 16, 16, F16),
    80 "v_mfma_i32_32x32x4_2b_i8" mfma(2, 32, 4, I8),
    81 "v_mfma_i32_16x16x4_4b_i8" mfma(4, 16, 4, I8),
    82 "v_mfma_i32_4x4x4_16b_i8" mfma(16, 4, 4, I8),
    86 "v_mfma_i32_32x32x16_i8" mfma(1, 32, 16, I8),
    87 "v_mfma_i32_16x16x32_i8" mfma(1, 16, 32, I8),
    93 "v_mfma_f32_32x32x4_2b_bf16" mfma(2, 32, 4, Bf16),
    94 "v_mfma_f32_16x16x4_4b_bf16" mfma(4, 16, 4, Bf16),
    95 "v_mfma_f32_4x4x4_16b_bf16" mfma(16, 4, 4, Bf16),
    96 "v_mfma_f32_32x32x8_bf16" mfma(1, 32, 8, Bf16),
    97 "v_mfma_f32_16x16x16_bf16" mfma(1, 16, 16, Bf16),
    98 "v_smfmac_f32_16x16x32_f16" mfma(1, 16, 32, F16).sparse(),
    100 "v_smfmac_f32_32x32x16_f16" mfma(1, 32, 16, F16).sparse(),
    102 "v_smfmac_f32_16x16x32_bf16" mfma(1, 16, 32, Bf16).sparse(),
    104 "v_smfmac_f32_32x32x16_bf16" mfma(1, 32, 16, Bf16).sparse(),
    106 "v_smfmac_i32_16x16x64_i8" mfma(1, 16, 64, I8).sparse(),
    108 "v_smfmac_i32_32x32x32_i8" mfma(1, 32, 32, I8).sparse(),
    110 "v_mfma_f64_16x16x4_f64" mfma(1, 16, 4, F64),
    111 "v_mfma_f64_4x4x4_4b_f64" mfma(4, 4, 4, F64),
};

/// Those that they have for their own kinds of 8-bit floats.
macro_rules! of_bytes {
    ($fp8:ident, $bf8:ident) => {
        entries! {
            112 "v_mfma_f32_16x16x32_bf8_bf8" bytes(16, 32, [$bf8, $bf8]),
            113 "v_mfma_f32_16x16x32_bf8_fp8" bytes(16, 32, [$bf8, $fp8]),
            114 "v_mfma_f32_16x16x32_fp8_bf8" bytes(16, 32, [$fp8, $bf8]),
            115 "v_mfma_f32_16x16x32_fp8_fp8" bytes(16, 32, [$fp8, $fp8]),
            116 "v_mfma_f32_32x32x16_bf8_bf8" bytes(32, 16, [$bf8, $bf8]),
            117 "v_mfma_f32_32x32x16_bf8_fp8" bytes(32, 16, [$bf8, $fp8]),
            118 "v_mfma_f32_32x32x16_fp8_bf8" bytes(32, 16, [$fp8, $bf8]),
            119 "v_mfma_f32_32x32x16_fp8_fp8" bytes(32, 16, [$fp8, $fp8]),
            120 "v_smfmac_f32_16x16x64_bf8_bf8" bytes(16, 64, [$bf8, $bf8]).sparse(),
            121 "v_smfmac_f32_16x16x64_bf8_fp8" bytes(16, 64, [$bf8, $fp8]).sparse(),
            122 "v_smfmac_f32_16x16x64_fp8_bf8" bytes(16, 64, [$fp8, $bf8]).sparse(),
            123 "v_smfmac_f32_16x16x64_fp8_fp8" bytes(16, 64, [$fp8, $fp8]).sparse(),
            124 "v_smfmac_f32_32x32x32_bf8_bf8" bytes(32, 32, [$bf8, $bf8]).sparse(),
            125 "v_smfmac_f32_32x32x32_bf8_fp8" bytes(32, 32, [$bf8, $fp8]).sparse(),
            126 "v_smfmac_f32_32x32x32_fp8_bf8" bytes(32, 32, [$fp8, $bf8]).sparse(),
            127 "v_smfmac_f32_32x32x32_fp8_fp8" bytes(32, 32, [$fp8, $fp8]).sparse(),
        }
    };
}

pub(super) const GFX942_BYTES: &[Entry] = of_bytes!(Fp8Fnuz, Bf8Fnuz);
pub(super) const GFX950_BYTES: &[Entry] = of_bytes!(Fp8, Bf8);

pub(super) const GFX942: &[Entry] = entries! {
    62 "v_mfma_f32_16x16x8_xf32" mfma(1, 16, 8, Xf32),
    63 "v_mfma_f32_32x32x4_xf32" mfma(1, 32, 4, Xf32),
};

pub(super) const GFX950: &[Entry] = entries! {
    44 "v_mfma_ld_scale_b32" unsupported("it is simulated only right before the product that it scales"),
    45 "v_mfma_f32_16x16x128_f8f6f4" mfma(1, 16, 128, Fp8),
    46 "v_mfma_f32_32x32x64_f8f6f4" mfma(1, 32, 64, Fp8),
    53 "v_mfma_f32_16x16x32_bf16" mfma(1, 16, 32, Bf16),
    54 "v_mfma_i32_16x16x64_i8" mfma(1, 16, 64, I8),
    55 "v_mfma_f32_32x32x16_bf16" mfma(1, 32, 16, Bf16),
    56 "v_mfma_i32_32x32x32_i8" mfma(1, 32, 32, I8),
    57 "v_smfmac_f32_16x16x64_bf16" mfma(1, 16, 64, Bf16).sparse(),
    58 "v_smfmac_i32_16x16x128_i8" mfma(1, 16, 128, I8).sparse(),
    59 "v_smfmac_f32_16x16x128_bf8_bf8" bytes(16, 128, [Bf8, Bf8]).sparse(),
    60 "v_smfmac_f32_16x16x128_bf8_fp8" bytes(16, 128, [Bf8, Fp8]).sparse(),
    61 "v_smfmac_f32_16x16x128_fp8_bf8" bytes(16, 128, [Fp8, Bf8]).sparse(),
    67 "v_smfmac_f32_16x16x128_fp8_fp8" bytes(16, 128, [Fp8, Fp8]).sparse(),
    70 "v_smfmac_f32_32x32x32_bf16" mfma(1, 32, 32, Bf16).sparse(),
    71 "v_smfmac_i32_32x32x64_i8" mfma(1, 32, 64, I8).sparse(),
    75 "v_smfmac_f32_32x32x64_bf8_bf8" bytes(32, 64, [Bf8, Bf8]).sparse(),
    78 "v_smfmac_f32_32x32x64_bf8_fp8" bytes(32, 64, [Bf8, Fp8]).sparse(),
    79 "v_smfmac_f32_32x32x64_fp8_bf8" bytes(32, 64, [Fp8, Bf8]).sparse(),
    83 "v_smfmac_f32_32x32x64_fp8_fp8" bytes(32, 64, [Fp8, Fp8]).sparse(),
    84 "v_mfma_f32_16x16x32_f16" mfma(1, 16, 32, F16),
    85 "v_mfma_f32_32x32x16_f16" mfma(1, 32, 16, F16),
    90 "v_smfmac_f32_16x16x64_f16" mfma(1, 16, 64, F16).sparse(),
    91 "v_smfmac_f32_32x32x32_f16" mfma(1, 32, 32, F16).sparse(),
    173 "v_mfma_scale_f32_16x16x128_f8f6f4" mfma(1, 16, 128, Fp8),
    174 "v_mfma_scale_f32_32x32x64_f8f6f4" mfma(1, 32, 64, Fp8),
};
