//! Memory instructions against a byte-by-byte model.

use ironwave_amdgpu_isa::Space::{Global, Local, Private};
use ironwave_amdgpu_isa::*;

use crate::support::*;

const MASKS: [u64; 5] = [
    u64::MAX,
    0x8000_ffff_0000_5a5a,
    0xff_ffff,
    0xff00_00ff_ff00,
    0,
];
const WIDTHS: [(u64, &str, &str); 6] = [
    (1, "ubyte", "byte"),
    (2, "ushort", "short"),
    (4, "dword", "dword"),
    (8, "dwordx2", "dwordx2"),
    (12, "dwordx3", "dwordx3"),
    (16, "dwordx4", "dwordx4"),
];

pub fn seeded_wave(exec: u64) -> Wave {
    let (mut wave, mut rng) = (wave(), Random::new(8));
    (0..16)
        .step_by(2)
        .for_each(|first| set_pair(&mut wave, first, |_| rng.operand()));
    wave.set_sgprs(0, &abi::scratch_descriptor(WAVE));
    set_scalar_pair(&mut wave, 4, GLOBAL);
    wave.set_exec(exec);
    wave
}

fn active(exec: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |lane| exec >> lane & 1 == 1)
}

fn registers(first: u64, width: u64) -> String {
    format!("v[{first}:{}]", first + width.div_ceil(4) - 1)
}

/// Loads into v8 and stores v4, with v[0:1] made by `register` from each lane's offset.
/// `place` says where that offset must end up.
fn copies(
    source: &str,
    width: u64,
    register: &dyn Fn(usize, u64) -> u64,
    place: &dyn Fn(usize, u64) -> (Space, u64),
) {
    let patterns: [&dyn Fn(u64) -> u64; 7] = [
        &|_| 16,
        &|lane| lane * width,
        &|lane| lane / 16 * 40,
        &|lane| (lane % 8 + (7 - lane / 8) * 9) * width,
        &|lane| lane * 37 % 41 * 4,
        &|lane| lane * 3 + 1,
        &|_| 7,
    ];
    let (code, initial) = (assemble(source), Machine::new());
    for (exec, pattern, per_lane) in MASKS.iter().flat_map(|&exec| {
        patterns
            .iter()
            .flat_map(move |&pattern| [(exec, pattern, false), (exec, pattern, true)])
    }) {
        let offset = |lane: usize| {
            pattern(lane as u64)
                % if place(lane, 0).0 == Private {
                    200
                } else {
                    4096
                }
        };
        let (mut wave, mut machine, mut model) =
            (seeded_wave(exec), initial.clone(), initial.clone());
        set_pair(&mut wave, 0, |lane| register(lane, offset(lane)));
        let (before, dwords) = (wave.clone(), width.div_ceil(4) as u8);
        machine.per_lane = per_lane;
        machine.finish(&code, &mut wave);
        for lane in 0..64 {
            let (space, address) = place(lane, offset(lane));
            let mut expected = tuple(&before, 8, dwords, lane);
            if exec >> lane & 1 == 1 {
                expected = initial.get(space, lane as u32, address, width);
                model.set(
                    space,
                    lane as u32,
                    address,
                    width,
                    tuple(&before, 4, dwords, lane),
                );
            }
            assert_eq!(
                tuple(&wave, 8, dwords, lane),
                expected,
                "{source}, lane {lane}"
            );
        }
        assert!(machine.spaces == model.spaces, "{source}");
    }
}

/// `family_load dst, address rest`, then the store. `{}` in `store` stands for the data.
fn each_width(
    family: &str,
    load: &str,
    store: &str,
    register: &dyn Fn(usize, u64) -> u64,
    place: &dyn Fn(usize, u64) -> (Space, u64),
) {
    for (width, loaded, stored) in WIDTHS {
        let store = store.replace("{}", &registers(4, width));
        let source = format!(
            "{family}_load_{loaded} {}, {load}; {family}_store_{stored} {store}",
            registers(8, width)
        );
        copies(&source, width, register, place);
    }
}

pub fn global() {
    for start in [GLOBAL + 64, 0x6_0000_0000 - 32] {
        each_width(
            "global",
            "v[0:1], off offset:-8",
            "v[0:1], {}, off offset:-8",
            &|_, at| start + at,
            &|_, at| (Global, start + at - 8),
        );
    }
    each_width(
        "global",
        "v0, s[4:5] offset:12",
        "v0, {}, s[4:5] offset:12",
        &|_, at| at,
        &|_, at| (Global, GLOBAL + at + 12),
    );

    let (mut wave, mut machine) = (seeded_wave(u64::MAX), Machine::new());
    wave.set_vgpr(0, &lanes(|lane| lane as u32 * 2));
    let before = wave.clone();
    let source = "global_load_sshort v8, v0, s[4:5]; global_load_sbyte_d16_hi v9, v0, s[4:5];
                  global_store_short_d16_hi v0, v4, s[4:5] offset:512";
    machine.finish(&assemble(source), &mut wave);
    for lane in 0..64 {
        let at = |offset: u64| machine.get(Global, 0, GLOBAL + 2 * lane as u64 + offset, 2) as u32;
        assert_eq!(wave.vgpr(8)[lane], at(0) as i16 as u32);
        assert_eq!(wave.vgpr(9)[lane], (at(0) as i8 as u32) << 16);
        assert_eq!(at(512), before.vgpr(4)[lane] >> 16);
    }
    assert_eq!(
        machine.log[2],
        (
            CODE + 16,
            AccessKind::Store,
            Global,
            u64::MAX,
            Pattern::Contiguous
        )
    );
}

pub fn local() {
    for (width, ..) in WIDTHS {
        let (bits, kind) = (width * 8, if width < 4 { 'u' } else { 'b' });
        let source = format!(
            "ds_read_{kind}{bits} {}, v0 offset:64; ds_write_b{bits} v0, {} offset:64",
            registers(8, width),
            registers(4, width)
        );
        copies(&source, width, &|_, at| at, &|_, at| (Local, at + 64));
        // Some of the bases are negative.
        copies(&source, width, &|_, at| at.wrapping_sub(20), &|_, at| {
            (Local, at + 44)
        });
    }
    let pair = "ds_read2_b64 v[8:11], v0 offset0:2 offset1:3; ds_write2_b64 v0, v[4:5], v[6:7] offset0:2 offset1:3";
    copies(pair, 16, &|_, at| at / 16 * 16, &|_, at| {
        (Local, at / 16 * 16 + 16)
    });

    let (mut wave, mut machine) = (wave(), Machine::new());
    wave.set_vgpr(0, &lanes(|lane| lane as u32 * 4));
    machine.finish(
        &assemble("ds_read2st64_b32 v[0:1], v0 offset0:3 offset1:1"),
        &mut wave,
    );
    assert_eq!(
        [0, 1].map(|n| *wave.vgpr(n)),
        [768, 256]
            .map(|offset| lanes(|lane| machine.get(Local, 0, offset + 4 * lane as u64, 4) as u32))
    );
}

/// The three ways to address scratch agree on where a byte is.
pub fn private() {
    each_width(
        "scratch",
        "v0, off offset:8",
        "v0, {}, off offset:8",
        &|_, at| at,
        &|_, at| (Private, at + 8),
    );
    each_width(
        "scratch",
        "off, s5 offset:7",
        "off, {}, s5 offset:7",
        &|_, at| at,
        &|_, _| (Private, 12),
    );
    each_width(
        "buffer",
        "v0, s[0:3], 0 offen offset:4",
        "{}, v0, s[0:3], 0 offen offset:4",
        &|_, at| at,
        &|_, at| (Private, at + 4),
    );
    // A stack pointer counts the bytes of all 64 lanes.
    let frame = "s_movk_i32 s32, 0x400; buffer_load_dword v8, off, s[0:3], s32 offset:4; buffer_store_dword v4, off, s[0:3], s32 offset:4";
    copies(frame, 4, &|_, at| at, &|_, _| (Private, 20));
}

pub fn flat() {
    let spaces = [
        (Global, GLOBAL, GLOBAL),
        (Local, abi::SHARED_APERTURE, 0),
        (Private, abi::PRIVATE_APERTURE, 0),
    ];
    let place = |lane: usize, at: u64| (spaces[lane % 3].0, spaces[lane % 3].2 + at + 4);
    each_width(
        "flat",
        "v[0:1] offset:4",
        "v[0:1], {} offset:4",
        &|lane, at| spaces[lane % 3].1 + at,
        &place,
    );
    let over_its_address = "v_pk_mov_b32 v[8:9], v[0:1], v[0:1] op_sel:[0,1]; flat_load_dwordx2 v[8:9], v[8:9] offset:4;
                            flat_store_dwordx2 v[0:1], v[4:5] offset:4";
    copies(
        over_its_address,
        8,
        &|lane, at| spaces[lane % 3].1 + at,
        &place,
    );
}

/// With SRAM ECC a `d16` load clears the other half of its register. Without, it keeps it.
pub fn half_registers() {
    let bytes = machine_code(
        "global_load_short_d16 v8, v0, s[4:5]; global_load_ubyte_d16_hi v9, v0, s[4:5];
         ds_read_i8_d16 v10, v0; buffer_load_short_d16_hi v11, v0, s[0:3], 0 offen",
    );
    for (code, kept) in [
        (Code::new(TARGET, &bytes, CODE, Vectors::Detect), 0),
        (
            Code::without_sram_ecc(TARGET, &bytes, CODE, Vectors::Detect),
            0x5a5a,
        ),
    ] {
        let (mut wave, mut machine) = (seeded_wave(u64::MAX), Machine::new());
        wave.set_vgpr(0, &lanes(|lane| lane as u32 * 2));
        (8..12).for_each(|index| wave.set_vgpr(index, &[0x5a5a_5a5a; 64]));
        machine.finish(&code, &mut wave);
        for lane in 0..64 {
            let at = |space, origin: u64| {
                machine.get(space, lane as u32, origin + 2 * lane as u64, 2) as u32
            };
            assert_eq!(
                [8, 9, 10, 11].map(|index| wave.vgpr(index)[lane]),
                [
                    kept << 16 | at(Global, GLOBAL),
                    (at(Global, GLOBAL) & 0xff) << 16 | kept,
                    kept << 16 | u32::from(at(Local, 0) as i8 as u16),
                    at(Private, 0) << 16 | kept,
                ]
            );
        }
    }
}

/// Lanes collide on eight addresses. `a` is v[4:5] and `b` is v[6:7]; for 32 bits they are v4 and v5.
/// `sum`, or if that is the `plain` NaN, the first of `terms` that is one, or else the negative one.
fn or_nan(sum: u64, terms: [(bool, u64); 2], plain: u64) -> u64 {
    let first = terms.into_iter().find(|term| term.0);
    match sum == plain {
        true => plain | first.map_or(plain << 1, |term| term.1),
        false => sum,
    }
}

pub fn atomics() {
    type Update = fn(u64, u64, u64) -> u64;
    let cases: [(&str, u64, Update); 14] = [
        (
            "global_atomic_add v8, v0, v4, s[4:5] glc",
            4,
            |old, a, _| old + a,
        ),
        (
            "global_atomic_smin v8, v0, v4, s[4:5] glc",
            4,
            |old, a, _| (old as i32).min(a as i32) as u64,
        ),
        (
            "global_atomic_umax_x2 v[8:9], v0, v[4:5], s[4:5] glc",
            8,
            |old, a, _| old.max(a),
        ),
        (
            "global_atomic_inc v8, v0, v4, s[4:5] glc",
            4,
            |old, a, _| if old >= a { 0 } else { old + 1 },
        ),
        (
            "global_atomic_dec v8, v0, v4, s[4:5] glc",
            4,
            |old, a, _| if old == 0 || old > a { a } else { old - 1 },
        ),
        (
            "global_atomic_cmpswap v8, v0, v[4:5], s[4:5] glc",
            4,
            |old, a, b| if old == b { a } else { old },
        ),
        (
            "global_atomic_cmpswap_x2 v[8:9], v0, v[4:7], s[4:5] glc",
            8,
            |old, a, b| if old == b { a } else { old },
        ),
        (
            "global_atomic_add_f64 v[8:9], v0, v[4:5], s[4:5] glc",
            8,
            |old, a, _| {
                or_nan(
                    (f64::of(old) + f64::of(a)).bits(),
                    [old, a].map(|it| (f64::of(it).is_nan(), it)),
                    0x7ff8 << 48,
                )
            },
        ),
        ("ds_cmpst_rtn_b32 v8, v0, v5, v4", 4, |old, a, b| {
            if old == b { a } else { old }
        }),
        ("ds_rsub_rtn_u64 v[8:9], v0, v[4:5]", 8, |old, a, _| {
            a.wrapping_sub(old)
        }),
        ("ds_max_rtn_i64 v[8:9], v0, v[4:5]", 8, |old, a, _| {
            (old as i64).max(a as i64) as u64
        }),
        ("ds_mskor_rtn_b32 v8, v0, v4, v5", 4, |old, a, b| {
            old & !a | b
        }),
        ("ds_wrxchg_rtn_b32 v8, v0, v4", 4, |_, a, _| a),
        ("ds_add_rtn_f32 v8, v0, v4", 4, |old, a, _| {
            or_nan(
                (f32::of(old) + f32::of(a)).bits(),
                [old, a].map(|it| (f32::of(it).is_nan(), it)),
                0x7fc0_0000,
            )
        }),
    ];
    for (source, width, update) in cases {
        let (code, dwords) = (assemble(source), width as u8 / 4);
        let (space, origin) = if source.starts_with("ds") {
            (Local, 0)
        } else {
            (Global, GLOBAL)
        };
        for (exec, per_lane) in [(MASKS[0], false), (MASKS[1], false), (MASKS[1], true)] {
            let (mut wave, mut machine, mut model) =
                (seeded_wave(exec), Machine::new(), Machine::new());
            let offset = |lane: usize| lane as u64 % 8 * 8;
            wave.set_vgpr(0, &lanes(|lane| offset(lane) as u32));
            set_pair(&mut wave, 4 + dwords, |lane| {
                model.get(space, 0, origin + offset(lane), 8) as u64 + lane as u64 % 2
            });
            machine.per_lane = per_lane;
            machine.finish(&code, &mut wave);
            for lane in active(exec) {
                let old = model.get(space, 0, origin + offset(lane), width);
                assert_eq!(tuple(&wave, 8, dwords, lane), old, "{source}");
                let [a, b] = [4, 4 + dwords].map(|first| tuple(&wave, first, dwords, lane) as u64);
                model.set(
                    space,
                    0,
                    origin + offset(lane),
                    width,
                    update(old as u64, a, b).into(),
                );
            }
            assert!(machine.spaces == model.spaces, "{source}");
        }
    }
    let mut wave = seeded_wave(u64::MAX);
    Machine::new().finish(
        &assemble("v_mov_b32 v0, 0; global_atomic_add v0, v4, s[4:5]; ds_add_u32 v0, v4"),
        &mut wave,
    );
    assert_eq!(
        wave.vgpr(0),
        &[0; 64],
        "an atomic that returns nothing writes no register"
    );
}

pub fn scalar() {
    let (mut wave, mut machine, initial) = (seeded_wave(0), Machine::new(), Machine::new());
    wave.set_sgprs(6, &[24, 0, 32, 5]);
    let source = "s_load_dwordx16 s[16:31], s[4:5], s8 offset:8; s_buffer_load_dwordx4 s[32:35], s[4:7], 16;
                  s_store_dword s8, s[4:5], 0x100; s_atomic_add s9, s[4:5], 0x100 glc; s_memtime s[40:41]; s_memrealtime s[42:43]";
    machine.finish(&assemble(source), &mut wave);
    let dword = |offset: u64| initial.get(Global, 0, GLOBAL + offset, 4) as u32;
    assert!((0..16).all(|n| wave.sgpr(16 + n) == dword(40 + 4 * u64::from(n))));
    assert_eq!(
        [32, 33, 34, 35].map(|index| wave.sgpr(index)),
        [dword(16), dword(20), 0, 0]
    );
    assert_eq!(
        (wave.sgpr(9), machine.get(Global, 0, GLOBAL + 0x100, 4)),
        (32, 37)
    );
    assert_eq!((scalar_pair(&wave, 40), scalar_pair(&wave, 42)), (10, 20));
    assert_eq!(
        machine.log[0],
        (CODE, AccessKind::ScalarLoad, Global, 1, Pattern::Uniform)
    );
}

pub fn faults() {
    let code = assemble("s_nop 0; v_add_f32 v2, -v1, s0; global_load_sbyte v2, v0, s[4:5]");
    let mut wave = seeded_wave(u64::MAX);
    wave.set_vgpr(0, &lanes(|lane| if lane == 9 { 1 << 20 } else { 0 }));
    wave.set_pc(CODE);
    assert_eq!(
        wave.run(&code, &mut Machine::new(), 10),
        Run {
            executed: 2,
            stop: Stop::Fault { pc: CODE + 12 }
        }
    );
    wave.set_exec(!(1 << 9));
    assert_eq!(
        wave.run(&code, &mut Machine::new(), 10),
        Run {
            executed: 2,
            stop: Stop::End
        }
    );
}
