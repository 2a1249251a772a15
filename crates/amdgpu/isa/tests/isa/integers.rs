//! Integer instructions against the host's arithmetic.

use crate::support::*;

pub fn arithmetic() {
    let i24 = |x: i32| i64::from(x << 8 >> 8);
    let median = |mut values: [i64; 3]| {
        values.sort();
        values[1]
    };
    check!("v_add_u32 v0, v2, v4", |a: u32, b: u32| a.wrapping_add(b));
    check!("v_add_u32 v0, v2, v4 clamp", |a: u32, b: u32| a
        .saturating_add(b));
    check!("v_subrev_u32 v0, 0x1234, v2", |a: u32| a
        .wrapping_sub(0x1234));
    check!("v_sub_i32 v0, v2, v4 clamp", |a: i32, b: i32| a
        .saturating_sub(b));
    check!("v_sub_u16 v0, v2, v4", |a: u16, b: u16| a.wrapping_sub(b));
    check!(
        "v_add_i16 v0, v2, v4 op_sel:[1,0,1] clamp",
        |a: i32, b: i16| i32::from(((a >> 16) as i16).saturating_add(b)) << 16
    );
    check!(
        "v_mov_b32 v0, -1; v_mad_u16 v0, v2, v4, v6",
        |a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c) | 0xffff_0000
    );
    check!(
        "v_mov_b32 v0, -1; v_mad_legacy_u16 v0, v2, v4, v6",
        |a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)
    );
    check!("v_mul_lo_u32 v0, v2, v4", |a: u32, b: u32| a
        .wrapping_mul(b));
    check!(
        "v_mul_hi_i32 v0, v2, v4",
        |a: i32, b: i32| ((a as i128 * b as i128) >> 32) as i32
    );
    check!(
        "v_mul_hi_u32 v0, v2, v4",
        |a: u32, b: u32| ((a as u128 * b as u128) >> 32) as u32
    );
    check!(
        "v_mul_hi_i32_i24 v0, v2, v4",
        |a: i32, b: i32| ((i24(a) * i24(b)) >> 32) as i32
    );
    check!(
        "v_mad_i32_i24 v0, v2, v4, v6",
        |a: i32, b: i32, c: i32| (i24(a) * i24(b) + c as i64) as i32
    );
    check!(
        "v_mad_i32_i16 v0, v2, v4, v6 clamp",
        |a: i16, b: i16, c: i32| c.saturating_add(a as i32 * b as i32)
    );
    check!(
        "v_mad_i64_i32 v[0:1], s[0:1], v2, v4, v[6:7]",
        |a: i32, b: i32, c: i64| c.wrapping_add(a as i64 * b as i64)
    );
    check!(
        "v_med3_i32 v0, v2, v4, v6",
        |a: i32, b: i32, c: i32| median([a, b, c].map(i64::from)) as i32
    );
    check!(
        "v_med3_u16 v0, v2, v4, v6",
        |a: u16, b: u16, c: u16| median([a, b, c].map(i64::from)) as u16
    );
    check!("v_max3_u32 v0, v2, v4, v6", |a: u32, b: u32, c: u32| a
        .max(b)
        .max(c));
    check!("v_min_i16 v0, v2, v4", |a: i16, b: i16| a.min(b));
    check!("v_sad_u8 v0, v2, v4, v6", |a: u32, b: u32, c: u32| {
        a.to_le_bytes()
            .iter()
            .zip(b.to_le_bytes())
            .fold(c, |sum, (a, b)| sum.wrapping_add(a.abs_diff(b).into()))
    });
}

pub fn bits() {
    let first = |mut positions: std::ops::Range<u32>, found: &dyn Fn(u32) -> bool| {
        positions.find(|&n| found(n)).unwrap_or(u32::MAX)
    };
    check!("v_lshlrev_b64 v[0:1], v2, v[4:5]", |n: u32, a: u64| a
        << (n % 64));
    check!("v_ashrrev_i64 v[0:1], v2, v[4:5]", |n: u32, a: i64| a
        >> (n % 64));
    check!("v_lshrrev_b64 v[0:1], v2, -2", |n: u32| -2i64 as u64
        >> (n % 64));
    check!("v_ashrrev_i16 v0, v2, v4", |n: u32, a: i16| a >> (n % 16));
    check!("v_lshl_add_u32 v0, v2, v4, v6", |a: u32, n: u32, c: u32| (a
        << (n % 32))
        .wrapping_add(c));
    check!(
        "v_alignbit_b32 v0, v2, v4, v6",
        |a: u32, b: u32, n: u32| (((a as u64) << 32 | b as u64) >> (n % 32)) as u32
    );
    check!(
        "v_alignbyte_b32 v0, v2, v4, v6",
        |a: u32, b: u32, n: u32| (((a as u64) << 32 | b as u64) >> (n % 4 * 8)) as u32
    );
    check!("v_bfe_u32 v0, v2, v4, v6", |a: u32, at: u32, n: u32| a
        >> (at % 32)
        & ((1 << (n % 32)) - 1));
    check!(
        "v_bfe_i32 v0, v2, v4, v6",
        |a: i32, at: u32, n: u32| (((a >> (at % 32)) as i128).unbounded_shl(128 - n % 32)
            >> (128 - n % 32).min(127)) as i32
    );
    check!("v_bfm_b32 v0, v2, v4", |n: u32, at: u32| ((1u32
        << (n % 32))
        - 1)
        << (at % 32));
    check!("v_bfi_b32 v0, v2, v4, v6", |mask: u32, a: u32, b: u32| (a
        ^ b)
        & mask
        ^ b);
    check!("v_ffbh_u32 v0, v2", |a: u32| first(0..32, &|n| a << n
        >> 31
        == 1));
    check!("v_ffbh_i32 v0, v2", |a: u32| first(1..32, &|n| a << n
        >> 31
        != a >> 31));
    check!("v_ffbl_b32 v0, v2", |a: u32| first(0..32, &|n| a >> n & 1
        == 1));
    check!(
        "v_and_b32 v6, 0x8f0f0f0f, v6; v_perm_b32 v0, v2, v4, v6",
        |a: u32, b: u32, c: u32| {
            let bytes = ((a as u64) << 32 | b as u64).to_le_bytes();
            u32::from_le_bytes((c & 0x8f0f_0f0f).to_le_bytes().map(|selector| {
                match selector as usize {
                    n @ 0..8 => bytes[n],
                    n @ 8..12 => (bytes[(n - 8) * 2 + 1] as i8 >> 7) as u8,
                    12 => 0,
                    _ => 255,
                }
            }))
        }
    );
}

/// Each destination is also a source, and the carry goes in and out through the same register.
pub fn carries() {
    type Exact = fn(i128, i128, i128) -> i128;
    let cases: [(&str, Exact); 5] = [
        ("v_add_co_u32 v2, vcc, v2, v4", |a, b, _| a + b),
        ("v_subrev_co_u32 v2, vcc, v2, v4", |a, b, _| b - a),
        ("v_addc_co_u32 v2, vcc, v2, v4, vcc", |a, b, carry| {
            a + b + carry
        }),
        ("v_subb_co_u32_e64 v2, vcc, v2, v4, vcc", |a, b, carry| {
            a - b - carry
        }),
        ("v_subbrev_co_u32 v2, vcc, v2, v4, vcc", |a, b, carry| {
            b - a - carry
        }),
    ];
    for (source, exact) in cases {
        sample(
            &format!("{source}; v_mov_b32 v0, v2"),
            100,
            &mut |[a, b, _], carry, result, carried| {
                let exact = exact((a as u32).into(), (b as u32).into(), carry.into());
                assert_eq!(
                    (result as u32, carried),
                    (exact as u32, exact >> 32 != 0),
                    "{source}"
                );
            },
        );
    }
    let source = "v_mad_u64_u32 v[2:3], vcc, v2, v3, v[2:3]; v_pk_mov_b32 v[0:1], v[2:3], v[2:3] op_sel:[0,1]";
    sample(source, 100, &mut |[a, ..], _, result, carried| {
        assert_eq!(
            (result, carried),
            ((a >> 32) * (a & 0xffff_ffff)).overflowing_add(a)
        );
    });
    sample(
        "v_cndmask_b32 v0, v2, -v4, vcc",
        10,
        &mut |[a, b, _], second, result, _| {
            assert_eq!(
                result as u32,
                if second { b as u32 ^ 1 << 31 } else { a as u32 }
            );
        },
    );
}

pub fn compares() {
    for (ty, bits, signed) in [
        ("u16", 16, false),
        ("i16", 16, true),
        ("u32", 32, false),
        ("i32", 32, true),
        ("u64", 64, false),
        ("i64", 64, true),
    ] {
        let operands = if bits == 64 {
            "v[2:3], v[4:5]"
        } else {
            "v2, v4"
        };
        let value = |x: u64| {
            if signed {
                (x as i128) << (128 - bits) >> (128 - bits)
            } else {
                x as i128 & ((1 << bits) - 1)
            }
        };
        // The opcode's low bits say which of less, equal and greater it accepts.
        let relations = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
        let each = relations.iter().rev().map(|relation| {
            format!("v_cmp_{relation}_{ty} vcc, {operands}; v_addc_co_u32 v0, vcc, v0, v0, vcc;")
        });
        agrees(&each.collect::<String>(), &|[a, b, _]| {
            [0xaa, 0xcc, 0xf0][(value(a).cmp(&value(b)) as i32 + 1) as usize]
        });
    }
}

pub fn packed_and_dot() {
    let halves = |x: u32| [x as i16, (x >> 16) as i16];
    let join = |low: i16, high: i16| (high as u32) << 16 | low as u16 as u32;
    check!(
        "v_pk_sub_i16 v0, v2, v4 op_sel:[1,0] op_sel_hi:[0,1] clamp",
        |a: u32, b: u32| {
            let (a, b) = (halves(a), halves(b));
            join(a[1].saturating_sub(b[0]), a[0].saturating_sub(b[1]))
        }
    );
    check!("v_pk_ashrrev_i16 v0, 3, v2 op_sel_hi:[0,1]", |a: u32| join(
        halves(a)[0] >> 3,
        halves(a)[1] >> 3
    ));
    check!(
        "v_dot2_i32_i16 v0, v2, v4, v6 clamp",
        |a: u32, b: u32, c: i32| {
            let sum: i64 = (0..2)
                .map(|n| halves(a)[n] as i64 * halves(b)[n] as i64)
                .sum();
            (sum + c as i64).clamp(i32::MIN.into(), i32::MAX.into()) as i32
        }
    );
    check!(
        "v_mov_b32 v0, v6; v_dot4c_i32_i8 v0, v2, v4",
        |a: u32, b: u32, c: i32| {
            (0..4).fold(c, |sum, n| {
                sum.wrapping_add(a.to_le_bytes()[n] as i8 as i32 * b.to_le_bytes()[n] as i8 as i32)
            })
        }
    );
    check!("v_dot8_u32_u4 v0, v2, v4, v6", |a: u32, b: u32, c: u32| (0
        ..8)
        .fold(c, |sum, n| sum
            .wrapping_add((a >> (4 * n) & 15) * (b >> (4 * n) & 15))));
}

pub fn sub_dword() {
    let add = |rest: &str| {
        format!(
            "v_mov_b32 v0, v6; v_add_u32_sdwa v0, sext(v2), v4 {rest} src0_sel:BYTE_1 src1_sel:WORD_1"
        )
    };
    let sum = |a: u32, b: u32| (b >> 16).wrapping_add_signed(((a >> 8) as i8).into());
    check!(add("dst_sel:DWORD"), |a: u32, b: u32| sum(a, b));
    check!(
        add("dst_sel:BYTE_2 dst_unused:UNUSED_PAD"),
        |a: u32, b: u32| (sum(a, b) & 0xff) << 16
    );
    check!(
        add("dst_sel:BYTE_1 dst_unused:UNUSED_SEXT"),
        |a: u32, b: u32| (sum(a, b) as i8 as i32) << 8
    );
    check!(
        add("dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"),
        |a: u32, b: u32, c: u32| sum(a, b) << 16 | c & 0xffff
    );
    sample(
        "v_cmp_lt_u16_sdwa vcc, v2, v4 src0_sel:BYTE_3 src1_sel:BYTE_0",
        10,
        &mut |[a, b, _], _, _, less| {
            assert_eq!(less, ((a >> 24) as u8) < b as u8);
        },
    );
}

/// Sources are s[2:3] and s[4:5], and SCC starts as bit 0 of s6.
pub fn scalar() {
    type Expected = fn(u64, u64, bool) -> (u64, bool);
    fn tested(value: u64) -> (u64, bool) {
        (value, value != 0)
    }
    fn low(x: u64) -> u64 {
        x & 0xffff_ffff
    }
    let cases: [(&str, Expected); 18] = [
        ("s_addc_u32 s0, s2, s4", |a, b, c| {
            (
                low(low(a) + low(b) + c as u64),
                low(a) + low(b) + c as u64 > 0xffff_ffff,
            )
        }),
        ("s_subb_u32 s0, s2, s4", |a, b, c| {
            (
                low(a.wrapping_sub(b).wrapping_sub(c as u64)),
                low(a) < low(b) + c as u64,
            )
        }),
        ("s_sub_i32 s0, s2, s4", |a, b, _| {
            (
                low(a.wrapping_sub(b)),
                (a as i32).checked_sub(b as i32).is_none(),
            )
        }),
        ("s_max_i32 s0, s2, s4", |a, b, _| {
            ((a as i32).max(b as i32) as u32 as u64, a as i32 > b as i32)
        }),
        ("s_mul_hi_u32 s0, s2, s4", |a, b, c| {
            ((low(a) * low(b)) >> 32, c)
        }),
        ("s_cselect_b64 s[0:1], s[2:3], -2", |a, _, c| {
            (if c { a } else { -2i64 as u64 }, c)
        }),
        ("s_andn2_b64 s[0:1], s[2:3], s[4:5]", |a, b, _| {
            tested(a & !b)
        }),
        ("s_or_b64 s[0:1], s[2:3], 0x80000000", |a, _, _| {
            tested(a | 1 << 31)
        }),
        ("s_ashr_i64 s[0:1], s[2:3], s4", |a, b, _| {
            tested((a as i64 >> (b % 64)) as u64)
        }),
        ("s_bfe_i64 s[0:1], s[2:3], 0x200000", |a, _, _| {
            tested(a as i32 as u64)
        }),
        ("s_bfe_u32 s0, s2, 0x50007", |a, _, _| tested(a >> 7 & 31)),
        ("s_flbit_i32_b64 s0, s[2:3]", |a, _, c| {
            (a.checked_ilog2().map_or(u32::MAX, |bit| 63 - bit).into(), c)
        }),
        ("s_mov_b32 s0, s2; s_bitset1_b32 s0, s4", |a, b, c| {
            (low(a) | 1 << (b % 32), c)
        }),
        ("s_mov_b32 s0, s2; s_mulk_i32 s0, 0xfffd", |a, _, c| {
            (low(a.wrapping_mul(-3i64 as u64)), c)
        }),
        ("s_cmpk_lt_u32 s2, 0xff00", |a, _, _| (0, low(a) < 0xff00)),
        ("s_cmpk_ge_i32 s2, 0xff80", |a, _, _| (0, a as i32 >= -128)),
        (
            "s_mov_b64 exec, s[4:5]; s_andn2_saveexec_b64 s[0:1], s[2:3]",
            |a, b, _| (b, a & !b != 0),
        ),
        (
            "s_mov_b64 exec, s[4:5]; s_xor_saveexec_b64 s[2:3], s[2:3]; s_mov_b64 s[0:1], exec",
            |a, b, _| tested(a ^ b),
        ),
    ];
    let (mut rng, mut machine) = (Random::new(5), Machine::new());
    for (source, expected) in cases {
        let code = assemble(&format!("s_bitcmp1_b32 s6, 0; {source}"));
        for _ in 0..1000 {
            let (mut wave, [a, b, c]) = (wave(), [(); 3].map(|()| rng.operand()));
            [(2, a), (4, b), (6, c)]
                .into_iter()
                .for_each(|(first, value)| set_scalar_pair(&mut wave, first, value));
            machine.finish(&code, &mut wave);
            assert_eq!(
                (scalar_pair(&wave, 0), wave.sgpr(253) == 1),
                expected(a, b, c & 1 == 1),
                "{source} on {a:#x}, {b:#x}"
            );
        }
    }
}
