//! What RDNA adds: dual issue, halves of registers, scalar floats, permutes and descriptors.

use half::f16;
use ironwave_amdgpu_isa::{Code, Space, Vectors, Wave};

use crate::support::*;

/// Runs `source` with 1000 times a register's number, plus the lane's, in v0 to v7.
fn after(gpu: Gpu, source: &str, scalars: &[u32]) -> (Wave, Machine) {
    let (mut wave, mut machine) = (gpu.wave(), gpu.machine());
    (0..8).for_each(|n| wave.set_vgpr(n, &lanes(|lane| 1000 * u32::from(n) + lane as u32)));
    wave.set_sgprs(0, scalars);
    machine.finish(&gpu.assemble(source), &mut wave);
    (wave, machine)
}

/// Compares what `source` leaves in v0 with a function of the lane.
fn leaves(gpu: Gpu, source: &str, scalars: &[u32], expected: impl Fn(u32) -> u32) {
    let (wave, _) = after(gpu, source, scalars);
    let expected = lanes(|lane| expected(lane as u32));
    let count = gpu.lanes();
    assert_eq!(wave.vgpr(0)[..count], expected[..count], "{source}");
}

pub fn dual_issue(gpu: Gpu) {
    let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    let setup = "v_mov_b32 v0, v2; v_mov_b32 v1, v4";
    // Each half reads the other's destination as it was before.
    check!(on gpu; format!("{setup}; v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0"),
        |a: u32, b: u32| pair(b, a));
    check!(on gpu; format!("{setup}; v_dual_mov_b32 v0, 77 :: v_dual_add_nc_u32 v1, v0, v6"),
        |a: u32, _b: u32, c: u32| pair(77, a.wrapping_add(c)));
    check!(on gpu; plain_nans,
        format!("{setup}; v_dual_fmac_f32 v0, v1, v6 :: v_dual_lshlrev_b32 v1, 3, v0"),
        |a: f32, b: f32, c: f32| pair(b.mul_add(c, a).bits() as u32, a.to_bits() << 3));
}

pub fn halves_of_registers(gpu: Gpu) {
    check!(on gpu; "v_mov_b32 v0, v6; v_add_nc_u16 v0.h, v2.h, v4.l",
        |a: u32, b: u16, c: u32| u32::from(((a >> 16) as u16).wrapping_add(b)) << 16 | c & 0xffff);
    check!(on gpu; "v_mov_b32 v0, v4; v_mov_b16 v0.l, v2.h",
        |a: u32, b: u32| b & 0xffff_0000 | a >> 16);
    check!(on gpu; plain_nans, "v_mov_b32 v0, 0; v_mul_f16 v0.h, v2.l, v4.h",
        |a: f16, b: u32| (a * f16::from_bits((b >> 16) as u16)).bits() << 16);
}

/// Encodings that RCCL and llama.cpp have, with LLVM's text for them.
pub fn words_of_libraries(gpu: Gpu) {
    let (fmac, halt) = ([0xd536_5000, 0x0002_050a], [0xbf82_0005]);
    let text = |words: &[u32]| {
        let code = Code::new(gpu.target, &bytes_of(words), 0, Vectors::Portable);
        code.disassemble(0).unwrap().text
    };
    let expected = "v_fmac_f16_e64 v0.h, v10.l, v2.h op_sel:[0,1,0,1]";
    assert_eq!(text(&fmac), expected);
    assert_eq!(text(&halt), "s_sethalt 5");
    // The addend is the destination's half, although its own bit of `op_sel` is clear: 1 + 2 * 3.
    let setup = "v_mov_b32 v0, 0x3c004500; v_mov_b32 v10, 0x4000; v_mov_b32 v2, 0x42000000";
    let source = "v_fmac_f16_e64 v0.h, v10.l, v2.h";
    assert!(gpu.machine_code(source).starts_with(&bytes_of(&fmac)));
    leaves(gpu, &format!("{setup}; {source}"), &[], |_| 0x4700_4500);
}

pub fn scalar_floats(gpu: Gpu) {
    let operands = [2.5f32, -0.75, 10.0].map(f32::to_bits);
    let cases = [
        ("s_add_f32 s2, s0, s1", 1.75f32.to_bits()),
        ("s_sub_f32 s2, s0, s1", 3.25f32.to_bits()),
        ("s_mul_f32 s2, s0, s1", (-1.875f32).to_bits()),
        ("s_fmac_f32 s2, s0, s1", 8.125f32.to_bits()),
        ("s_fmaak_f32 s2, s0, s1, 0x41000000", 6.125f32.to_bits()),
        ("s_fmamk_f32 s2, s0, 0x41000000, s1", 19.25f32.to_bits()),
        ("s_min_f32 s2, s0, s1", (-0.75f32).to_bits()),
        ("s_floor_f32 s2, s1", (-1f32).to_bits()),
        ("s_rndne_f32 s2, s0", 2f32.to_bits()),
        ("s_cvt_i32_f32 s2, s0", 2),
        ("s_cvt_u32_f32 s2, s1", 0),
        ("s_cvt_f32_i32 s2, -3", (-3f32).to_bits()),
        ("s_cvt_f16_f32 s2, s0", 0x4100),
        ("s_cvt_pk_rtz_f16_f32 s2, s0, s1", 0xba00_4100),
        ("s_cmp_lt_f32 s1, s0; s_cselect_b32 s2, 5, 6", 5),
        ("s_cmp_ge_f32 s1, s0; s_cselect_b32 s2, 5, 6", 6),
    ];
    for (source, expected) in cases {
        assert_eq!(
            after(gpu, source, &operands).0.sgpr(2),
            expected,
            "{source}"
        );
    }
}

pub fn permutes(gpu: Gpu) {
    let reversed = [0x89ab_cdef, 0x0123_4567];
    let source = "v_permlane16_b32 v0, v1, s0, s1";
    leaves(gpu, source, &reversed, |lane| 1000 + (lane ^ 15));
    let source = "v_permlanex16_b32 v0, v1, s0, s1";
    leaves(gpu, source, &reversed, |lane| 1000 + (lane ^ 31));
    let source = "v_add_nc_u32_dpp v0, v1, v2 dpp8:[1,0,3,2,5,4,7,6]";
    leaves(gpu, source, &[], |lane| 3000 + lane + (lane ^ 1));
    let source = "v_mov_b32_dpp v0, v1 row_xmask:5";
    leaves(gpu, source, &[], |lane| 1000 + (lane ^ 5));
    let source = "v_mov_b32_dpp v0, v1 row_share:3";
    leaves(gpu, source, &[], |lane| 1000 + (lane & !15 | 3));
    if gpu.target.generation() > 10 && gpu.lanes() == 64 {
        leaves(gpu, "v_permlane64_b32 v0, v1", &[], |lane| {
            1000 + (lane ^ 32)
        });
    }
}

pub fn indexing(gpu: Gpu) {
    let source = "s_mov_b32 m0, 3; v_movrels_b32 v0, v2";
    leaves(gpu, source, &[], |lane| 5000 + lane);
    let source = "s_mov_b32 m0, 3; v_movreld_b32 v1, v7; v_mov_b32 v0, v4";
    leaves(gpu, source, &[], |lane| 7000 + lane);
    let source = "s_mov_b32 m0, 2; v_movrelsd_b32 v1, v4; v_mov_b32 v0, v3";
    leaves(gpu, source, &[], |lane| 6000 + lane);
}

/// A raw buffer gives zero past its bytes, and the last lane that fits gets its value.
pub fn buffers(gpu: Gpu) {
    let memory = gpu.machine();
    let source = "v_lshlrev_b32 v0, 2, v0; buffer_load_dword v0, v0, s[0:3], s4 offen offset:8";
    for bytes in [0, 60, 4096] {
        let descriptor = [GLOBAL as u32, (GLOBAL >> 32) as u32, bytes, 0x3101_4000, 0];
        leaves(gpu, source, &descriptor, |lane| {
            let offset = 4 * lane + 8;
            let value = memory.get(Space::Global, 0, GLOBAL + u64::from(offset), 4);
            if offset < bytes { value as u32 } else { 0 }
        });
    }
}

pub fn gfx12_scalars() {
    let (address, memory) = ([GLOBAL as u32, (GLOBAL >> 32) as u32], GFX1201.machine());
    let at = |offset, width| memory.get(Space::Global, 0, GLOBAL + offset, width);
    for offset in 0..8 {
        let source = format!(
            "s_load_u8 s2, s[0:1], {offset}; s_load_i8 s3, s[0:1], {offset}
             s_load_b96 s[4:6], s[0:1], 16; s_load_i16 s7, s[0:1], {}",
            2 * offset
        );
        let (wave, _) = after(GFX1201, &source, &address);
        assert_eq!(wave.sgpr(2), at(offset, 1) as u32);
        assert_eq!(wave.sgpr(3), at(offset, 1) as i8 as u32);
        assert_eq!(wave.sgpr(6), at(24, 4) as u32);
        assert_eq!(wave.sgpr(7), at(2 * offset, 2) as i16 as u32);
    }
    let source = "s_add_nc_u64 s[4:5], s[0:1], s[2:3]; s_mul_u64 s[6:7], s[0:1], s[2:3]";
    let (wave, _) = after(GFX1201, source, &[u32::MAX, 1, 3, 0]);
    assert_eq!(scalar_pair(&wave, 4), 0x2_0000_0002);
    assert_eq!(scalar_pair(&wave, 6), 0x5_ffff_fffd);
}
