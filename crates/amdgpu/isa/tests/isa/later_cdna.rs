//! What gfx942 and gfx950 add to gfx90a, besides matrix products and conversions.

use half::{bf16, f16};
use ironwave_amdgpu_isa::Space::{Global, Local, Private};
use ironwave_amdgpu_isa::inst::{Cache, CacheControl, Scope};
use ironwave_amdgpu_isa::micro::MicroOp;
use ironwave_amdgpu_isa::*;

use crate::conversions::next_random;
use crate::formats::*;
use crate::memory::seeded_wave;
use crate::support::*;

const SOME_LANES: u64 = 0x8000_ffff_0000_5a5a;

/// The wave and the memory after `source`.
fn after(gpu: Gpu, source: &str, wave: &Wave) -> (Wave, Machine) {
    let (mut wave, mut machine) = (wave.clone(), Machine::new());
    machine.finish(&gpu.assemble(source), &mut wave);
    (wave, machine)
}

pub fn arithmetic() {
    check!(on GFX942; "v_mov_b64 v[0:1], v[2:3]", |a: u64| a);
    check!(on GFX942; "v_lshl_add_u64 v[0:1], v[2:3], 3, v[4:5]", |a: u64, b: u64| (a << 3).wrapping_add(b));
    check!(on GFX942; plain_nans, "v_fmamk_f32 v0, v2, 1.1, v4", |a: f32, b: f32| a.mul_add(1.1, b));
    check!(on GFX942; plain_nans, "v_fmaak_f32 v0, v2, v4, 1.1", |a: f32, b: f32| a.mul_add(b, 1.1));
    check!(on GFX950; "v_prng_b32 v0, v2", |a: u32| next_random(a));
    let bytes = |values: [i32; 2], n: u32, least: i32| {
        u16::from_le_bytes(values.map(|it| (it >> (n % 32)).clamp(least, least + 255) as u8))
    };
    check!(on GFX950; "v_ashr_pk_i8_i32 v0, v2, v4, v6", |a: i32, b: i32, n: u32| bytes([a, b], n, -128));
    check!(on GFX950; "v_ashr_pk_u8_i32 v0, v2, v4, v6", |a: i32, b: i32, n: u32| bytes([a, b], n, 0));
    let least = |a: f32, b: f32| match a.is_nan() || b.is_nan() {
        true => f32::NAN,
        false => std::cmp::min_by(a, b, f32::total_cmp),
    };
    check!(on GFX950; plain_nans, "v_minimum3_f32 v0, v2, v4, v6", |a: f32, b: f32, c: f32| least(least(a, b), c));
    check!(on GFX950; plain_nans, "v_maximum3_f32 v0, v2, v4, v6", |a: f32, b: f32, c: f32| -least(least(-a, -b), -c));
    for (name, format) in [("f16", HALF), ("bf16", BFLOAT)] {
        let product = |a: u32, b: u32| {
            format.value(u64::from(a & 0xffff)) * format.value(u64::from(b & 0xffff))
        };
        let source = format!("v_dot2_f32_{name} v0, v2, v4, v6");
        check!(on GFX950; plain_nans, source, |a: u32, b: u32, c: f32| {
            (product(a, b) + product(a >> 16, b >> 16) + f64::from(c)) as f32
        });
    }
}

pub fn truth_tables() {
    for table in [0x01, 0x1e, 0x6c, 0x96, 0xca, 0xf2u32] {
        let looked_up = |a: u32, b: u32, c: u32| {
            let row = |n: u32| (a >> n & 1) * 4 + (b >> n & 1) * 2 + (c >> n & 1);
            (0..32).map(|n| (table >> row(n) & 1) << n).sum::<u32>()
        };
        let source = |bits| format!("v_bitop3_b{bits} v0, v2, v4, v6 bitop3:{table}");
        check!(on GFX950; source(32), |a: u32, b: u32, c: u32| looked_up(a, b, c));
        check!(on GFX950; source(16), |a: u32, b: u32, c: u32| looked_up(a, b, c) as u16);
    }
}

/// The odd rows of the first register change places with the even rows of the second.
pub fn swaps() {
    for row in [16, 32] {
        let before = seeded_wave(u64::MAX);
        let (wave, _) = after(GFX950, &format!("v_permlane{row}_swap_b32 v0, v2"), &before);
        for lane in (0..64).filter(|lane| lane & row == 0) {
            let both = |wave: &Wave, n| [wave.vgpr(n)[lane], wave.vgpr(n)[lane + row]];
            let ([a, b], [c, d]) = (both(&before, 0), both(&before, 2));
            assert_eq!([both(&wave, 0), both(&wave, 2)], [[a, c], [b, d]]);
        }
    }
}

pub fn scopes() {
    let inst = |source: &str| GFX942.assemble(source).decode(CODE, WAVE).unwrap();
    for (bits, scope) in [
        ("sc0", Scope::WorkGroup),
        ("sc1", Scope::Agent),
        ("sc0 sc1", Scope::System),
    ] {
        for access in [
            "global_load_dword v0, v[0:1], off",
            "buffer_store_dword v0, off, s[0:3], 0",
        ] {
            assert_eq!(inst(&format!("{access} {bits}")).cache.scope, Some(scope));
        }
        let variant = Variant::new(WAVE, FloatMode::default(), 0);
        let ops = |name| {
            inst(&format!("{name} {bits}"))
                .lower(CODE, variant)
                .unwrap()
        };
        let cache = Cache::Vector(scope);
        assert_eq!(
            ops("buffer_inv"),
            [MicroOp::Cache(CacheControl::Invalidate(cache))]
        );
        assert_eq!(
            ops("buffer_wbl2"),
            [MicroOp::Cache(CacheControl::WriteBack(cache))]
        );
    }
}

/// An address of scratch memory has a scalar, a vector, both or neither.
pub fn scratch() {
    let (mut before, memory) = (seeded_wave(u64::MAX), Machine::new());
    before.set_vgpr(0, &lanes(|lane| lane as u32 % 7 * 4));
    before.set_sgprs(8, &[40]);
    for (address, vector, scalar) in [
        ("off, off", 0, 0),
        ("v0, off", 1, 0),
        ("off, s8", 0, 40),
        ("v0, s8", 1, 40),
    ] {
        let source = format!("scratch_load_dword v8, {address} offset:12");
        let (wave, _) = after(GFX942, &source, &before);
        for lane in 0..64 {
            let address = u64::from(lane % 7 * 4 * vector + scalar + 12);
            let expected = memory.get(Private, lane, address, 4);
            assert_eq!(tuple(&wave, 8, 1, lane as usize), expected, "{source}");
        }
    }
}

/// Each lane's data goes to its own place after M0 and the offset.
pub fn loads_into_local() {
    let mut before = seeded_wave(SOME_LANES);
    before.set_vgpr(0, &lanes(|lane| lane as u32 * 37 % 41 * 4));
    before.set_sgprs(8, &[GLOBAL as u32, (GLOBAL >> 32) as u32, 0x1000, BOUND]);
    for (gpu, load, space, width, stride) in [
        (
            GFX942,
            "global_load_lds_ubyte v0, s[4:5] offset:8",
            Global,
            1,
            4,
        ),
        (
            GFX942,
            "global_load_lds_ushort v0, s[4:5] offset:8",
            Global,
            2,
            4,
        ),
        (
            GFX942,
            "global_load_lds_dword v0, s[4:5] offset:8",
            Global,
            4,
            4,
        ),
        (
            GFX942,
            "scratch_load_lds_dword v0, off offset:8",
            Private,
            4,
            4,
        ),
        (
            GFX942,
            "buffer_load_dword v0, s[8:11], 0 offen offset:8 lds",
            Global,
            4,
            4,
        ),
        (
            GFX950,
            "global_load_lds_dwordx3 v0, s[4:5] offset:8",
            Global,
            12,
            16,
        ),
        (
            GFX950,
            "global_load_lds_dwordx4 v0, s[4:5] offset:8",
            Global,
            16,
            16,
        ),
        (
            GFX950,
            "buffer_load_dwordx4 v0, s[8:11], 0 offen offset:8 lds",
            Global,
            16,
            16,
        ),
    ] {
        let (_, machine) = after(gpu, &format!("s_mov_b32 m0, 0x100; {load}"), &before);
        let (mut model, origin) = (Machine::new(), if space == Global { GLOBAL } else { 0 });
        for lane in (0..64).filter(|lane| SOME_LANES >> lane & 1 == 1) {
            let address = origin + u64::from(before.vgpr(0)[lane as usize]) + 8;
            let value = model.get(space, lane, address, width);
            model.set(
                Local,
                lane,
                0x108 + u64::from(lane) * stride,
                width.max(4),
                value,
            );
        }
        assert!(machine.spaces == model.spaces, "{load}");
    }
}

/// Sixteen lanes address the rows of a tile with sixteen columns, and each gets a column.
pub fn transposing_loads() {
    let (mut before, memory) = (seeded_wave(u64::MAX), Machine::new());
    before.set_vgpr(0, &lanes(|lane| lane as u32 * 37 % 64 * 16));
    for (loaded, bits) in [(64, 4), (96, 6), (64, 8), (64, 16)] {
        let source = format!(
            "ds_read_b{loaded}_tr_b{bits} {}, v0 offset:16",
            registers(8, loaded)
        );
        let ((wave, _), per_lane) = (after(GFX950, &source, &before), loaded / bits);
        for (lane, row) in (0..64).flat_map(|lane| (0..per_lane).map(move |row| (lane, row))) {
            let giver = lane / 16 * 16 + row * 16 / per_lane + lane % 16 / per_lane;
            let data = memory.get(Local, 0, u64::from(before.vgpr(0)[giver]) + 16, 12);
            let expected = (data >> (lane % per_lane * bits)) as u64 % (1 << bits);
            assert_eq!(field(&wave, 8, lane, row, bits), expected, "{source}");
        }
    }
}

pub fn float_atomics() {
    type Sum = fn(u32, u32) -> u32;
    let halves: Sum = |a, b| {
        (f16::from_bits(a as u16) + f16::from_bits(b as u16))
            .to_bits()
            .into()
    };
    let bfloats: Sum = |a, b| {
        (bf16::from_bits(a as u16) + bf16::from_bits(b as u16))
            .to_bits()
            .into()
    };
    let singles: Sum = |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits();
    for (source, space, format, sum) in [
        ("ds_pk_add_rtn_f16 v8, v0, v2", Local, HALF, halves),
        ("ds_pk_add_rtn_bf16 v8, v0, v2", Local, BFLOAT, bfloats),
        (
            "global_atomic_pk_add_f16 v8, v0, v2, s[4:5] sc0",
            Global,
            HALF,
            halves,
        ),
        (
            "global_atomic_pk_add_bf16 v8, v0, v2, s[4:5] sc0",
            Global,
            BFLOAT,
            bfloats,
        ),
        (
            "global_atomic_add_f32 v8, v0, v2, s[4:5] sc0",
            Global,
            SINGLE,
            singles,
        ),
    ] {
        let (mut wave, mut machine, mut rng) =
            (seeded_wave(u64::MAX), Machine::new(), Random::new(2));
        let (count, bits) = (32 / format.bits, format.bits);
        let address = |lane: usize| 4 * lane as u64 + if space == Global { GLOBAL } else { 0 };
        wave.set_vgpr(0, &lanes(|lane| 4 * lane as u32));
        // Half of them are denormal or nearly so.
        fill(&mut wave, 2, (2 * count, bits), || {
            let middle = rng.pick(&[0, -format.bias]);
            format.random(&mut rng, middle, 3)
        });
        (0..64).for_each(|lane| machine.set(space, 0, address(lane), 4, tuple(&wave, 3, 1, lane)));
        machine.finish(&GFX942.assemble(source), &mut wave);
        assert_eq!(wave.vgpr(8), wave.vgpr(3), "{source}");
        for (lane, n) in (0..64).flat_map(|lane| (0..count).map(move |n| (lane, n))) {
            let [a, b] = [2, 3].map(|first| field(&wave, first, lane, n, bits) as u32);
            let found = machine.get(space, 0, address(lane) + 2 * n as u64, bits as u64 / 8);
            assert_eq!(found, sum(a, b).into(), "{source} on {a:#x} and {b:#x}");
        }
    }
}
