//! EXEC, and moves between lanes and registers.

use crate::support::*;

/// Runs with 100 plus the lane's number in v1, and 7 in v0.
fn run(source: &str, exec: u64) -> ironwave_amdgpu_isa::Wave {
    let mut wave = wave();
    wave.set_vgpr(0, &[7; 64]);
    wave.set_vgpr(1, &lanes(|lane| 100 + lane as u32));
    set_scalar_pair(&mut wave, VCC, u64::MAX);
    wave.set_exec(exec);
    Machine::new().finish(&assemble(source), &mut wave);
    wave
}

fn gives(source: &str, exec: u64, expected: impl Fn(usize) -> usize) {
    assert_eq!(
        run(source, exec).vgpr(0),
        &lanes(|lane| if exec >> lane & 1 == 1 {
            expected(lane) as u32
        } else {
            7
        }),
        "{source}"
    );
}

const ALL: u64 = u64::MAX;
const SOME: u64 = 0xf0f0_5555_ffff_0ff4;

pub fn inactive_lanes() {
    gives("v_add_u32 v0, 1, v1", SOME, |lane| 101 + lane);
    gives(
        "v_mbcnt_lo_u32_b32 v0, exec_lo, 0; v_mbcnt_hi_u32_b32 v0, exec_hi, v0",
        SOME,
        |lane| (SOME & ((1 << lane) - 1)).count_ones() as usize,
    );
    assert_eq!(
        scalar_pair(&run("v_cmp_eq_u32 vcc, v1, v1", SOME), VCC),
        SOME
    );
    assert_eq!(
        scalar_pair(&run("v_add_co_u32 v0, vcc, -1, v1", SOME), VCC),
        SOME
    );
    let wave = run("v_cmpx_gt_u32 vcc, 0x74, v1", SOME);
    assert_eq!((wave.exec(), scalar_pair(&wave, VCC)), (0x0ff4, 0x0ff4));
}

pub fn dpp() {
    let moved = |control: &str| format!("v_mov_b32_dpp v0, v1 {control}");
    gives(&moved("quad_perm:[1,0,3,3]"), ALL, |lane| {
        100 + lane / 4 * 4 + [1, 0, 3, 3][lane % 4]
    });
    gives(&moved("row_shr:3"), ALL, |lane| {
        if lane % 16 < 3 { 7 } else { 97 + lane }
    });
    gives(&moved("row_shl:2 bound_ctrl:1"), ALL, |lane| {
        if lane % 16 > 13 { 0 } else { 102 + lane }
    });
    gives(&moved("row_ror:1"), ALL, |lane| {
        if lane % 16 == 0 {
            115 + lane
        } else {
            99 + lane
        }
    });
    gives(&moved("wave_rol:1"), ALL, |lane| 100 + (lane + 1) % 64);
    gives(&moved("row_mirror bank_mask:0x1"), ALL, |lane| {
        if lane % 16 < 4 {
            115 + lane / 16 * 16 - lane % 16
        } else {
            7
        }
    });
    gives(&moved("wave_shr:1"), SOME, |lane| {
        if SOME << 1 >> lane & 1 == 1 {
            99 + lane
        } else {
            7
        }
    });
    gives(
        "v_cvt_f64_u32 v[2:3], v1; v_cvt_u32_f64_dpp v0, v[2:3] row_newbcast:5",
        ALL,
        |lane| 105 + lane / 16 * 16,
    );
    for bound in ["", "bound_ctrl:1"] {
        gives(&moved(&format!("row_bcast:15 {bound}")), ALL, |lane| {
            if lane < 16 {
                100 + lane
            } else {
                99 + lane / 16 * 16
            }
        });
        gives(&moved(&format!("row_bcast:31 {bound}")), ALL, |lane| {
            if lane < 32 { 100 + lane } else { 131 }
        });
    }
    let steps = [
        "row_shr:1",
        "row_shr:2",
        "row_shr:4",
        "row_shr:8",
        "row_bcast:15 row_mask:0xa",
        "row_bcast:31 row_mask:0xc",
    ];
    let scan = steps
        .map(|control| format!("v_add_u32_dpp v1, v1, v1 {control};"))
        .concat();
    gives(&(scan + "v_mov_b32 v0, v1"), ALL, |lane| {
        (100..=100 + lane).sum()
    });
}

pub fn permutes() {
    let from = |lane: usize| {
        if SOME >> (lane % 64) & 1 == 1 {
            100 + lane % 64
        } else {
            0
        }
    };
    gives(
        "v_lshlrev_b32 v2, 2, v1; ds_bpermute_b32 v0, v2, v1 offset:4",
        SOME,
        |lane| from(lane + 101),
    );
    gives(
        "v_lshlrev_b32 v2, 2, v1; ds_permute_b32 v0, v2, v1",
        SOME,
        |lane| from(lane + 28),
    );
    gives(
        "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)",
        SOME,
        |lane| from(lane ^ 16),
    );
    gives(
        "ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,8,3)",
        ALL,
        |lane| 103 + lane / 8 * 8,
    );
    gives(
        "ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM,3,2,1,0)",
        ALL,
        |lane| 100 + (lane ^ 3),
    );
}

pub fn moves() {
    assert_eq!(run("v_readfirstlane_b32 s3, v1", SOME).sgpr(3), 102);
    assert_eq!(run("v_readfirstlane_b32 s3, v1", 0).sgpr(3), 100);
    assert_eq!(run("v_readlane_b32 s3, v1, 40", 0).sgpr(3), 140);
    assert_eq!(
        run("v_writelane_b32 v0, 9, 33", 0).vgpr(0),
        &lanes(|lane| if lane == 33 { 9 } else { 7 })
    );
    gives("v_swap_b32 v0, v1; v_add_u32 v0, v0, v1", SOME, |lane| {
        107 + lane
    });
    gives(
        "v_pk_mov_b32 v[0:1], v[0:1], v[0:1] op_sel:[1,0]; v_sub_u32 v0, v0, v1",
        SOME,
        |lane| 93 + lane,
    );
    gives(
        "v_accvgpr_write_b32 a0, v1; v_accvgpr_mov_b32 a1, a0; v_mov_b32 v1, 0; v_accvgpr_read_b32 v0, a1",
        SOME,
        |lane| 100 + lane,
    );
    // s0 and s16 share a broadcast slot.
    gives(
        "s_mov_b32 s0, 2; s_mov_b32 s16, 5; v_add_u32 v0, s0, v1; v_mul_lo_u32 v0, s16, v0; v_add_u32 v0, s0, v0",
        ALL,
        |lane| 512 + 5 * lane,
    );
}

pub fn indexing() {
    let indexed = |operands: &str, source: &str| {
        format!("s_set_gpr_idx_on 4, gpr_idx({operands}); {source}; s_set_gpr_idx_off;")
    };
    gives(
        &(indexed("DST", "v_mov_b32 v10, v1") + "v_mov_b32 v0, v14"),
        SOME,
        |lane| 100 + lane,
    );
    gives(
        &(indexed("DST", "v_mov_b32 v10, 3") + &indexed("SRC0", "v_mov_b32 v0, v10")),
        SOME,
        |_| 3,
    );
    gives(
        &("v_mov_b32 v5, 1;".to_owned() + &indexed("SRC1", "v_add_u32 v0, v1, v1")),
        SOME,
        |lane| 101 + lane,
    );
    gives(
        &("v_mov_b32 v14, 5;".to_owned()
            + &indexed("DST", "v_dot4c_i32_i8 v10, 0, v1")
            + "v_mov_b32 v0, v14"),
        SOME,
        |_| 5,
    );
    let wave = run(
        "s_mov_b32 m0, 3; s_movreld_b32 s10, 9; s_movrels_b32 s0, s10",
        ALL,
    );
    assert_eq!([0, 10, 13].map(|index| wave.sgpr(index)), [9, 0, 9]);
}

/// A mask then takes one register, and the upper 32 lanes do not exist.
pub fn waves_of_32() {
    use ironwave_amdgpu_isa::{FloatMode, WaveSize};
    let code = assemble(
        "v_mbcnt_lo_u32_b32 v1, -1, 0; v_cmp_gt_u32 vcc, 5, v1; v_cndmask_b32 v2, 7, v1, vcc;
         v_mov_b32_dpp v3, v1 wave_rol:1; v_readlane_b32 s0, v1, 35;
         v_cmp_gt_u32 vcc, 0, v1; s_cbranch_vccnz 1; s_mov_b32 s1, 1",
    );
    let mut wave = wave();
    wave.reset(CODE, WaveSize::Wave32, FloatMode::default());
    wave.set_sgprs(VCC + 1, &[0xabc]);
    Machine::new().finish(&code, &mut wave);
    let lower =
        |value: fn(u32) -> u32| lanes(|lane| if lane < 32 { value(lane as u32) } else { 0 });
    assert_eq!(wave.vgpr(2), &lower(|lane| if lane < 5 { lane } else { 7 }));
    assert_eq!(wave.vgpr(3), &lower(|lane| (lane + 1) % 32));
    assert_eq!([0, 1, VCC + 1].map(|n| wave.sgpr(n)), [3, 1, 0xabc]);
}
