//! The opcodes of matrix products and of 8-bit floats.

use crate::WaveSize;
use crate::entry::{Entry, convert, matrix, vector};
use crate::gfx9::Encoding;
use crate::inst::Element::{self, *};
use crate::inst::{MatrixLayout, Opcode, Summation, Traits};
use crate::meaning::{Op, Type};

/// Those of an encoding in a generation.
pub(super) fn entries(encoding: Encoding, generation: u8) -> &'static [Entry] {
    match (encoding, generation) {
        (Encoding::Vop3p, 11) => GFX11,
        (Encoding::Vop3p, 12) => GFX12,
        (Encoding::Vop1, 12) => GFX12_VOP1,
        (Encoding::Vop3, 12) => GFX12_VOP3,
        _ => &[],
    }
}

/// A product of gfx11. The decoder gives it its wave size.
const fn replicated(element: Element) -> Entry {
    let summation = match element {
        I8 => Summation::Integer(2),
        I4 => Summation::Integer(4),
        _ => Summation::Complemented,
    };
    let layout = MatrixLayout::Replicated(WaveSize::Wave32);
    matrix(layout, 16, 16, [element; 2], summation)
}

const fn interleaved(depth: u8, factors: [Element; 2], summation: Summation) -> Entry {
    let layout = MatrixLayout::Interleaved(WaveSize::Wave32);
    matrix(layout, 16, depth, factors, summation)
}

/// A product of gfx12's floats.
const fn floats(depth: u8, a: Element, b: Element) -> Entry {
    interleaved(depth, [a, b], Summation::Floored)
}

/// A product of gfx12's integers, which can saturate after every `period` terms.
const fn integers(depth: u8, element: Element, period: u8) -> Entry {
    interleaved(depth, [element; 2], Summation::Integer(period))
}

/// The same product with sums of its factors' type.
const fn narrow(mut entry: Entry) -> Entry {
    if let Opcode::Matrix(shape) = &mut entry.opcode {
        shape.sum = shape.factors[0];
    }
    entry
}

const GFX11: &[Entry] = entries! {
    64 "v_wmma_f32_16x16x16_f16" replicated(F16),
    65 "v_wmma_f32_16x16x16_bf16" replicated(Bf16),
    66 "v_wmma_f16_16x16x16_f16" narrow(replicated(F16)),
    67 "v_wmma_bf16_16x16x16_bf16" narrow(replicated(Bf16)),
    68 "v_wmma_i32_16x16x16_iu8" replicated(I8),
    69 "v_wmma_i32_16x16x16_iu4" replicated(I4),
};

const GFX12: &[Entry] = entries! {
    36 "v_dot4_f32_fp8_bf8" vector(Op::Fp8Bf8Dot, Type::U32),
    37 "v_dot4_f32_bf8_fp8" vector(Op::Fp8Bf8Dot, Type::U32).with(Traits::REVERSED),
    38 "v_dot4_f32_fp8_fp8" vector(Op::Fp8Dot, Type::U32),
    39 "v_dot4_f32_bf8_bf8" vector(Op::Bf8Dot, Type::U32),
    64 "v_wmma_f32_16x16x16_f16" floats(16, F16, F16),
    65 "v_wmma_f32_16x16x16_bf16" floats(16, Bf16, Bf16),
    66 "v_wmma_f16_16x16x16_f16" narrow(floats(16, F16, F16)),
    67 "v_wmma_bf16_16x16x16_bf16" narrow(floats(16, Bf16, Bf16)),
    68 "v_wmma_i32_16x16x16_iu8" integers(16, I8, 8),
    69 "v_wmma_i32_16x16x16_iu4" integers(16, I4, 8),
    70 "v_wmma_f32_16x16x16_fp8_fp8" floats(16, Fp8, Fp8),
    71 "v_wmma_f32_16x16x16_fp8_bf8" floats(16, Fp8, Bf8),
    72 "v_wmma_f32_16x16x16_bf8_fp8" floats(16, Bf8, Fp8),
    73 "v_wmma_f32_16x16x16_bf8_bf8" floats(16, Bf8, Bf8),
    74 "v_wmma_i32_16x16x32_iu4" integers(32, I4, 16),
    80 "v_swmmac_f32_16x16x32_f16" floats(32, F16, F16).sparse(),
    81 "v_swmmac_f32_16x16x32_bf16" floats(32, Bf16, Bf16).sparse(),
    82 "v_swmmac_f16_16x16x32_f16" narrow(floats(32, F16, F16)).sparse(),
    83 "v_swmmac_bf16_16x16x32_bf16" narrow(floats(32, Bf16, Bf16)).sparse(),
    84 "v_swmmac_i32_16x16x32_iu8" integers(32, I8, 8).sparse(),
    85 "v_swmmac_i32_16x16x32_iu4" integers(32, I4, 8).sparse(),
    86 "v_swmmac_i32_16x16x64_iu4" integers(64, I4, 16).sparse(),
    87 "v_swmmac_f32_16x16x32_fp8_fp8" floats(32, Fp8, Fp8).sparse(),
    88 "v_swmmac_f32_16x16x32_fp8_bf8" floats(32, Fp8, Bf8).sparse(),
    89 "v_swmmac_f32_16x16x32_bf8_fp8" floats(32, Bf8, Fp8).sparse(),
    90 "v_swmmac_f32_16x16x32_bf8_bf8" floats(32, Bf8, Bf8).sparse(),
};

const GFX12_VOP1: &[Entry] = entries! {
    108 "v_cvt_f32_fp8" convert(1, Fp8, F32),
    109 "v_cvt_f32_bf8" convert(1, Bf8, F32),
    110 "v_cvt_pk_f32_fp8" convert(2, Fp8, F32),
    111 "v_cvt_pk_f32_bf8" convert(2, Bf8, F32),
};

const GFX12_VOP3: &[Entry] = entries! {
    873 "v_cvt_pk_fp8_f32" convert(2, F32, Fp8).alternating(),
    874 "v_cvt_pk_bf8_f32" convert(2, F32, Bf8).alternating(),
    875 "v_cvt_sr_fp8_f32" convert(1, F32, Fp8).stochastic(),
    876 "v_cvt_sr_bf8_f32" convert(1, F32, Bf8).stochastic(),
};
