//! The opcodes of conversions to and from narrow floats.

use super::{Entry, convert};
use crate::inst::Element::*;

/// Those that gfx942 and gfx950 have for their own kinds of 8-bit floats: of VOP1, and of VOP3.
macro_rules! of_bytes {
    ($fp8:ident, $bf8:ident) => {
        [
            entries! {
                84 "v_cvt_f32_fp8" convert(1, $fp8, F32),
                85 "v_cvt_f32_bf8" convert(1, $bf8, F32),
                86 "v_cvt_pk_f32_fp8" convert(2, $fp8, F32),
                87 "v_cvt_pk_f32_bf8" convert(2, $bf8, F32),
            },
            entries! {
                674 "v_cvt_pk_fp8_f32" convert(2, F32, $fp8).alternating(),
                675 "v_cvt_pk_bf8_f32" convert(2, F32, $bf8).alternating(),
                676 "v_cvt_sr_fp8_f32" convert(1, F32, $fp8).stochastic(),
                677 "v_cvt_sr_bf8_f32" convert(1, F32, $bf8).stochastic(),
            },
        ]
    };
}

pub(super) const GFX942_BYTES: [&[Entry]; 2] = of_bytes!(Fp8Fnuz, Bf8Fnuz);
pub(super) const GFX950_BYTES: [&[Entry]; 2] = of_bytes!(Fp8, Bf8);

pub(super) const GFX950_VOP1: &[Entry] = entries! {
    91 "v_cvt_f32_bf16" convert(1, Bf16, F32),
};

pub(super) const GFX950_VOP3: &[Entry] = entries! {
    565 "v_cvt_scalef32_pk_fp8_f32" convert(2, F32, Fp8).alternating().scaled(),
    566 "v_cvt_scalef32_pk_bf8_f32" convert(2, F32, Bf8).alternating().scaled(),
    567 "v_cvt_scalef32_sr_fp8_f32" convert(1, F32, Fp8).stochastic().scaled(),
    568 "v_cvt_scalef32_sr_bf8_f32" convert(1, F32, Bf8).stochastic().scaled(),
    569 "v_cvt_scalef32_pk_f32_fp8" convert(2, Fp8, F32).scaled(),
    570 "v_cvt_scalef32_pk_f32_bf8" convert(2, Bf8, F32).scaled(),
    571 "v_cvt_scalef32_f32_fp8" convert(1, Fp8, F32).scaled(),
    572 "v_cvt_scalef32_f32_bf8" convert(1, Bf8, F32).scaled(),
    573 "v_cvt_scalef32_pk_fp4_f32" convert(2, F32, Fp4).alternating().scaled(),
    574 "v_cvt_scalef32_sr_pk_fp4_f32" convert(2, F32, Fp4).stochastic().scaled(),
    575 "v_cvt_scalef32_pk_f32_fp4" convert(2, Fp4, F32).scaled(),
    576 "v_cvt_scalef32_pk_fp8_f16" convert(2, F16, Fp8).scaled(),
    577 "v_cvt_scalef32_pk_bf8_f16" convert(2, F16, Bf8).scaled(),
    578 "v_cvt_scalef32_sr_fp8_f16" convert(1, F16, Fp8).stochastic().scaled(),
    579 "v_cvt_scalef32_sr_bf8_f16" convert(1, F16, Bf8).stochastic().scaled(),
    580 "v_cvt_scalef32_pk_fp8_bf16" convert(2, Bf16, Fp8).scaled(),
    581 "v_cvt_scalef32_pk_bf8_bf16" convert(2, Bf16, Bf8).scaled(),
    582 "v_cvt_scalef32_sr_fp8_bf16" convert(1, Bf16, Fp8).stochastic().scaled(),
    583 "v_cvt_scalef32_sr_bf8_bf16" convert(1, Bf16, Bf8).stochastic().scaled(),
    584 "v_cvt_scalef32_pk_f16_fp8" convert(2, Fp8, F16).scaled(),
    585 "v_cvt_scalef32_pk_f16_bf8" convert(2, Bf8, F16).scaled(),
    586 "v_cvt_scalef32_f16_fp8" convert(1, Fp8, F16).scaled(),
    587 "v_cvt_scalef32_f16_bf8" convert(1, Bf8, F16).scaled(),
    588 "v_cvt_scalef32_pk_fp4_f16" convert(2, F16, Fp4).scaled(),
    589 "v_cvt_scalef32_pk_fp4_bf16" convert(2, Bf16, Fp4).scaled(),
    590 "v_cvt_scalef32_sr_pk_fp4_f16" convert(2, F16, Fp4).stochastic().scaled(),
    591 "v_cvt_scalef32_sr_pk_fp4_bf16" convert(2, Bf16, Fp4).stochastic().scaled(),
    592 "v_cvt_scalef32_pk_f16_fp4" convert(2, Fp4, F16).scaled(),
    593 "v_cvt_scalef32_pk_bf16_fp4" convert(2, Fp4, Bf16).scaled(),
    594 "v_cvt_scalef32_2xpk16_fp6_f32" convert(32, F32, Fp6).alternating().scaled(),
    595 "v_cvt_scalef32_2xpk16_bf6_f32" convert(32, F32, Bf6).alternating().scaled(),
    596 "v_cvt_scalef32_sr_pk32_fp6_f32" convert(32, F32, Fp6).stochastic().scaled(),
    597 "v_cvt_scalef32_sr_pk32_bf6_f32" convert(32, F32, Bf6).stochastic().scaled(),
    598 "v_cvt_scalef32_pk32_f32_fp6" convert(32, Fp6, F32).scaled(),
    599 "v_cvt_scalef32_pk32_f32_bf6" convert(32, Bf6, F32).scaled(),
    600 "v_cvt_scalef32_pk32_fp6_f16" convert(32, F16, Fp6).scaled(),
    601 "v_cvt_scalef32_pk32_fp6_bf16" convert(32, Bf16, Fp6).scaled(),
    602 "v_cvt_scalef32_pk32_bf6_f16" convert(32, F16, Bf6).scaled(),
    603 "v_cvt_scalef32_pk32_bf6_bf16" convert(32, Bf16, Bf6).scaled(),
    604 "v_cvt_scalef32_sr_pk32_fp6_f16" convert(32, F16, Fp6).stochastic().scaled(),
    605 "v_cvt_scalef32_sr_pk32_fp6_bf16" convert(32, Bf16, Fp6).stochastic().scaled(),
    606 "v_cvt_scalef32_sr_pk32_bf6_f16" convert(32, F16, Bf6).stochastic().scaled(),
    607 "v_cvt_scalef32_sr_pk32_bf6_bf16" convert(32, Bf16, Bf6).stochastic().scaled(),
    608 "v_cvt_scalef32_pk32_f16_fp6" convert(32, Fp6, F16).scaled(),
    609 "v_cvt_scalef32_pk32_bf16_fp6" convert(32, Fp6, Bf16).scaled(),
    610 "v_cvt_scalef32_pk32_f16_bf6" convert(32, Bf6, F16).scaled(),
    611 "v_cvt_scalef32_pk32_bf16_bf6" convert(32, Bf6, Bf16).scaled(),
    617 "v_cvt_scalef32_pk_bf16_fp8" convert(2, Fp8, Bf16).scaled(),
    618 "v_cvt_scalef32_pk_bf16_bf8" convert(2, Bf8, Bf16).scaled(),
    678 "v_cvt_sr_f16_f32" convert(1, F32, F16).stochastic(),
    679 "v_cvt_sr_bf16_f32" convert(1, F32, Bf16).stochastic(),
};
