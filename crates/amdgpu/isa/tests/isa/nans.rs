//! Which NaN each kind of instruction gives, as AMD's manuals define it.

use crate::floats::mode;
use crate::support::*;

const QUIET: u64 = 0x7fc0_1234;
const SIGNALLING: u64 = 0xff80_0567;
const SILENCED: u64 = 0xffc0_0567;
const INVALID: u64 = 0xffc0_0000;
const ONE: u64 = 0x3f80_0000;
const INFINITY: u64 = 0x7f80_0000;

/// Every second lane gets `operands` in v[2:3], v[4:5] and v[6:7], and must find `expected` in v[0:1].
#[track_caller]
fn gives(source: &str, operands: &[u64], expected: u64) {
    let mut wave = wave();
    for (i, &operand) in operands.iter().enumerate() {
        set_pair(&mut wave, 2 + 2 * i as u8, |lane| {
            operand * (lane as u64 % 2)
        });
    }
    Machine::new().finish(&assemble(source), &mut wave);
    for lane in (1..64).step_by(2) {
        let result = tuple(&wave, 0, 2, lane) as u64;
        assert!(
            result == expected,
            "{source} on {operands:x?} gave {result:#x}, not {expected:#x}"
        );
    }
}

pub fn arithmetic() {
    gives("v_add_f32 v0, v2, v4", &[QUIET, SIGNALLING], QUIET);
    gives("v_add_f32 v0, v2, v4", &[SIGNALLING, QUIET], SILENCED);
    gives(
        "v_mul_f32 v2, v2, v4; v_mov_b32 v0, v2",
        &[ONE, SIGNALLING],
        SILENCED,
    );
    gives(
        "v_fma_f32 v0, v2, v4, -v6",
        &[ONE, ONE, QUIET],
        QUIET | 1 << 31,
    );
    gives("v_sub_f32 v0, v2, v4", &[INFINITY, INFINITY], INVALID);
    gives("v_sqrt_f32 v0, -v2", &[ONE], INVALID);
    gives("v_log_f32 v0, -v2", &[ONE], INVALID);
    gives("v_sin_f32 v0, v2", &[INFINITY], INVALID);
    gives(
        &mode(0, 2, 1, "v_add_f32 v0, v2, v4"),
        &[ONE, SIGNALLING],
        SILENCED,
    );
    gives("v_add_f16 v0, v2, v4", &[0x3c00, 0x7c05], 0x7e05);
    gives(
        "v_pk_mul_f16 v0, v2, v4",
        &[0x7c00_fc03, 0x3c00],
        0xfe00_fe03,
    );
    gives(
        "v_mul_f64 v[0:1], v[2:3], v[4:5]",
        &[0, 0x7ff0 << 48],
        0xfff8 << 48,
    );
    gives(
        "v_floor_f64 v[0:1], v[2:3]",
        &[0x7ff0 << 48 | 1],
        0x7ff8 << 48 | 1,
    );
}

pub fn extremes() {
    for name in ["min", "max"] {
        let source = format!("v_{name}_f32 v0, v2, v4");
        gives(&source, &[QUIET, ONE], ONE);
        gives(&source, &[ONE, SIGNALLING], SILENCED);
        gives(&source, &[QUIET, QUIET + 1], QUIET + 1);
        gives(&source, &[SIGNALLING, SIGNALLING + 1], SILENCED);
        let outside_ieee = mode(9, 1, 0, &source);
        gives(&outside_ieee, &[SIGNALLING, ONE], ONE);
        gives(&outside_ieee, &[QUIET, SIGNALLING], SIGNALLING);
        gives(
            &format!("v_{name}_f16 v0, v2, v4"),
            &[0x3c00, 0xfc05],
            0xfe05,
        );
    }
    gives("v_med3_f32 v0, v2, v4, v6", &[QUIET, INFINITY, ONE], ONE);
    gives("v_med3_f32 v0, v2, v4, -v6", &[1 << 31, 0, ONE], 0);
}

pub fn others() {
    gives(
        "v_cvt_f64_f32 v[0:1], v2",
        &[SIGNALLING],
        0xfff8 << 48 | 0x567 << 29,
    );
    gives("v_cvt_f16_f32 v0, v2", &[0x7f80_a000], 0x7e05);
    gives("v_cvt_f32_f16 v0, v2", &[0xfc05], 0xffc0_a000);
    gives(
        "v_cvt_pkrtz_f16_f32 v0, v2, v4",
        &[0x7f80_a000, SIGNALLING],
        0xfe00_7e05,
    );
    gives("v_frexp_mant_f32 v0, v2", &[SIGNALLING], SIGNALLING);
    gives(
        "v_div_fixup_f32 v0, v2, v4, v6",
        &[ONE, QUIET, SIGNALLING],
        SILENCED,
    );
    gives("v_div_fixup_f32 v0, v2, v4, v6", &[ONE, QUIET, ONE], QUIET);
    gives("v_div_fixup_f32 v0, v2, v4, v6", &[ONE, 0, 0], INVALID);
    let atomic =
        "v_mbcnt_lo_u32_b32 v8, -1, 0; v_mbcnt_hi_u32_b32 v8, -1, v8; v_lshlrev_b32 v8, 2, v8;
                  ds_write_b32 v8, v2; ds_add_f32 v8, v4; ds_read_b32 v0, v8";
    gives(atomic, &[ONE, SIGNALLING], SILENCED);
}
