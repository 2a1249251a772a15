//! Floating-point instructions against the host's arithmetic and the `half` crate.

use std::f64::consts::TAU;
use std::num::FpCategory;

use half::f16;

use crate::support::*;

/// Here a NaN is any quiet one. The module `nans` says which.
macro_rules! check_float {
    ($($arguments:tt)*) => { check!(plain_nans, $($arguments)*) };
}

fn flush(x: f32) -> f32 {
    if x.is_subnormal() {
        0f32.copysign(x)
    } else {
        x
    }
}

/// `half` may narrow a double in two steps, so this rounds to odd first.
fn to_half(x: f64) -> f16 {
    let single = x as f32;
    let truncated = single.to_bits() - u32::from(f64::from(single).abs() > x.abs());
    f16::from_f32(if x.is_finite() && f64::from(single) != x {
        f32::from_bits(truncated | 1)
    } else {
        single
    })
}

pub fn mode(first: u32, width: u32, value: u32, source: &str) -> String {
    format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, {first}, {width}), {value}; {source}")
}

pub fn singles() {
    let signals = |x: f32| x.is_nan() && x.to_bits() & 1 << 22 == 0;
    check_float!("v_add_f32 v0, v2, v4", |a: f32, b: f32| a + b);
    check_float!("v_subrev_f32 v0, 0.5, v2", |a: f32| a - 0.5);
    check_float!(
        "v_mov_b32 v0, v6; v_fmac_f32 v0, v2, v4",
        |a: f32, b: f32, c: f32| a.mul_add(b, c)
    );
    check_float!("v_mad_f32 v0, v2, v4, v6", |a: f32, b: f32, c: f32| flush(
        flush(flush(a) * flush(b)) + flush(c)
    ));
    check_float!(
        "v_madmk_f32 v0, v2, 0x40400000, v4",
        |a: f32, b: f32| flush(flush(a) * 3.0 + flush(b))
    );
    check_float!(
        "v_min_f32 v0, v2, v4",
        |a: f32, b: f32| match (a.is_nan(), b.is_nan()) {
            _ if signals(a) || signals(b) => f32::NAN,
            (true, _) => b,
            (_, true) => a,
            _ => std::cmp::min_by(a, b, f32::total_cmp),
        }
    );
    check_float!("v_rndne_f32 v0, v2", |a: f32| a.round_ties_even());
    check_float!("v_fract_f32 v0, v2", |a: f32| if a - a.floor() == 1.0 {
        1f32.next_down()
    } else {
        a - a.floor()
    });
    check_float!("v_ldexp_f32 v0, v2, v4", |a: f32, n: i32| (a as f64
        * 2f64.powi(n.clamp(-400, 400)))
        as f32);
    check_float!(
        "v_frexp_mant_f32 v3, v2; v_frexp_exp_i32_f32 v4, v2; v_ldexp_f32 v0, v3, v4",
        |a: f32| a
    );
    check_float!(
        "v_frexp_exp_i32_f32 v0, v2",
        |a: f32| if a.is_finite() && a != 0.0 {
            (a as f64).abs().log2().floor() as i32 + 1
        } else {
            0
        }
    );
    let pair = |x: u64| [f32::of(x), f32::of(x >> 32)];
    check_float!(
        "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7] op_sel_hi:[1,0,1] neg_hi:[0,0,1]",
        |a: u64, b: u64, c: u64| {
            let ([a0, a1], [b0, _], [c0, c1]) = (pair(a), pair(b), pair(c));
            a0.mul_add(b0, c0).bits() | a1.mul_add(b0, -c1).bits() << 32
        }
    );
    // Each half overwrites a source of the other.
    let crossed = "v_pk_mul_f32 v[2:3], v[2:3], 2.0 op_sel:[1,0] op_sel_hi:[0,0]; v_mov_b32 v0, v2; v_mov_b32 v1, v3";
    check_float!(crossed, |a: u64| (pair(a)[1] * 2.0).bits()
        | (pair(a)[0] * 2.0).bits() << 32);
}

pub fn doubles() {
    check_float!("v_mul_f64 v[0:1], v[2:3], -|v[4:5]|", |a: f64, b: f64| a
        * -b.abs());
    check_float!(
        "v_fma_f64 v[0:1], v[2:3], v[4:5], v[6:7]",
        |a: f64, b: f64, c: f64| a.mul_add(b, c)
    );
    check_float!("v_fmac_f64 v[0:1], 0x40080000, v[2:3]", |a: f64| a
        .mul_add(3.0, 0.0));
    check_float!("v_add_f64 v[0:1], v[2:3], -4.0", |a: f64| a - 4.0);
    check_float!("v_floor_f64 v[0:1], v[2:3]", |a: f64| a.floor());
    check_float!(
        "v_frexp_mant_f64 v[4:5], v[2:3]; v_frexp_exp_i32_f64 v6, v[2:3]; v_ldexp_f64 v[0:1], v[4:5], v6",
        |a: f64| a
    );
    check_float!(
        "v_bfe_i32 v4, v4, 0, 12; v_ldexp_f64 v[0:1], v[2:3], v4",
        |a: f64, n: i32| {
            // Halving is exact until the last steps, which one multiplication does at once.
            let (mut a, mut n) = (a, n << 20 >> 20);
            while n > 0 || n < 0 && a.abs() > 1e-300 {
                (a, n) = (a * 2f64.powi(n.signum()), n - n.signum());
            }
            a * 2f64.powi(n.max(-200))
        }
    );
}

pub fn halves() {
    let high = |x: u32| f16::from_bits((x >> 16) as u16);
    let low = |x: u32| f16::from_bits(x as u16);
    // A double holds the sum exactly unless one term is too small to matter.
    let fma = |a: f16, b: f16, c: f16| to_half(a.to_f64() * b.to_f64() + c.to_f64());
    check_float!("v_add_f16 v0, v2, v4", |a: f16, b: f16| a + b);
    check_float!("v_mul_f16 v0, -v2, 4.0", |a: f16| -a * f16::from_f32(4.0));
    check_float!("v_fma_f16 v0, v2, v4, v6", |a: f16, b: f16, c: f16| fma(
        a, b, c
    ));
    check_float!("v_sqrt_f16 v0, v2", |a: f16| to_half(a.to_f64().sqrt()));
    check_float!("v_rcp_f16 v0, v2", |a: f16| f16::ONE / a);
    check_float!("v_ldexp_f16 v0, v2, v4", |a: f16, n: i16| to_half(
        a.to_f64() * 2f64.powi(n.clamp(-99, 99).into())
    ));
    check_float!(
        "v_pack_b32_f16 v0, v2, -v4 op_sel:[1,0,0]",
        |a: u32, b: u32| a >> 16 | (b ^ 0x8000) << 16
    );
    check_float!(
        "v_pk_fma_f16 v0, v2, v4, 1.0 op_sel:[0,1,0] op_sel_hi:[1,1,0] neg_lo:[1,0,0]",
        |a: u32, b: u32| {
            fma(-low(a), high(b), f16::ONE).bits() | fma(high(a), high(b), f16::ONE).bits() << 16
        }
    );
    check_float!(
        "v_fma_mix_f32 v0, v2, |v4|, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
        |a: u32, b: f32| high(a).to_f32().mul_add(b.abs(), 1.0)
    );
    check_float!(
        "v_mov_b32 v0, 7; v_fma_mixhi_f16 v0, v2, v4, v6 op_sel_hi:[0,1,0]",
        |a: f32, b: f16, c: f32| { f16::from_f32(a.mul_add(b.to_f32(), c)).bits() << 16 | 7 }
    );
}

pub fn conversions() {
    check_float!("v_cvt_f16_f32 v0, v2", |a: f32| f16::from_f32(a));
    check_float!("v_cvt_f32_f16 v0, v2", |a: f16| a.to_f32());
    check_float!("v_cvt_i32_f32 v0, v2", |a: f32| a as i32);
    check_float!("v_cvt_u32_f32 v0, v2", |a: f32| a as u32);
    check_float!("v_cvt_i32_f64 v0, v[2:3]", |a: f64| a as i32);
    check_float!("v_cvt_u32_f64 v0, v[2:3]", |a: f64| a as u32);
    check_float!("v_cvt_i16_f16 v0, v2", |a: f16| a.to_f32() as i16);
    check_float!("v_cvt_f16_u16 v0, v2", |a: u16| f16::from_f32(a.into()));
    check_float!("v_cvt_f32_u32 v0, v2", |a: u32| a as f32);
    check_float!("v_cvt_f32_f64 v0, v[2:3]", |a: f64| a as f32);
    check_float!("v_cvt_f64_i32 v[0:1], v2", |a: i32| a as f64);
    check_float!("v_cvt_f32_ubyte2 v0, v2", |a: u32| (a >> 16) as u8 as f32);
    check_float!("v_cvt_pkrtz_f16_f32 v0, v2, 1.0", |a: f32| {
        let nearest = f16::from_f32(a);
        (nearest.bits() - u64::from(nearest.to_f32().abs() > a.abs())) | 0x3c00 << 16
    });
}

pub fn compares() {
    type Read = fn(u64) -> (f64, FpCategory);
    let types: [(&str, &str, &str, u32, u32, Read); 3] = [
        ("f16", "v2", "v4", 15, 9, |x| {
            (f16::of(x).to_f64(), f16::of(x).classify())
        }),
        ("f32", "v2", "v4", 31, 22, |x| {
            (f32::of(x).into(), f32::of(x).classify())
        }),
        ("f64", "v[2:3]", "v[4:5]", 63, 51, |x| {
            (f64::of(x), f64::of(x).classify())
        }),
    ];
    for (ty, a, b, sign, quiet, read) in types {
        // The opcode's low bits say which of less, equal, greater and unordered it accepts.
        let relations = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru"
            .split(' ')
            .rev();
        let each = relations.map(|relation| {
            format!("v_cmp_{relation}_{ty} vcc, {a}, {b}; v_addc_co_u32 v0, vcc, v0, v0, vcc;")
        });
        agrees(&each.collect::<String>(), &|[a, b, _]| {
            read(a).0.partial_cmp(&read(b).0).map_or(0xff00, |order| {
                [0xaaaa, 0xcccc, 0xf0f0][(order as i32 + 1) as usize]
            })
        });
        sample(
            &format!("v_cmp_class_{ty} vcc, {a}, v4"),
            200,
            &mut |[a, classes, _], _, _, found| {
                let by_sign = |negative, positive| {
                    if a >> sign & 1 == 1 {
                        negative
                    } else {
                        positive
                    }
                };
                let class = match read(a).1 {
                    FpCategory::Nan => a >> quiet & 1,
                    FpCategory::Infinite => by_sign(2, 9),
                    FpCategory::Normal => by_sign(3, 8),
                    FpCategory::Subnormal => by_sign(4, 7),
                    FpCategory::Zero => by_sign(5, 6),
                };
                assert_eq!(found, classes >> class & 1 == 1, "{ty} {a:#x}");
            },
        );
    }
}

pub fn modifiers() {
    check_float!("v_add_f32 v0, -|v2|, -v4", |a: f32, b: f32| -a.abs() - b);
    check_float!(
        "v_mul_f32 v0, v2, v4 clamp",
        |a: f32, b: f32| if a * b > 0.0 { (a * b).min(1.0) } else { 0.0 }
    );
    check_float!("v_add_f32 v0, v2, v4 mul:4", |a: f32, b: f32| a + b);
    check_float!(
        mode(4, 6, 0, "v_add_f32 v0, v2, v4 mul:4"),
        |a: f32, b: f32| flush((flush(a) + flush(b)) * 4.0) + 0.0
    );
    check_float!("v_cvt_f32_f16_sdwa v0, -v2 src0_sel:WORD_1", |a: u32| {
        -f16::of((a >> 16).into()).to_f32()
    });
}

/// The sequences that LLVM emits for a correctly rounded quotient.
pub fn division() {
    let sequence = |ty: &str, refinements: &str, registers: [&str; 8]| {
        let text = format!(
            "v_div_scale_T D, s[0:1], B, B, A; v_rcp_T R, D; v_div_scale_T N, vcc, A, B, A;
             v_fma_T E, -D, R, 1.0; v_fma_T R, E, R, R; {refinements}; v_fma_T E, -D, Q, N;
             v_div_fmas_T Q, E, R, Q; v_div_fixup_T O, Q, B, A"
        );
        "ABDNREQO"
            .chars()
            .zip(registers)
            .fold(text.replace('T', ty), |text, (name, register)| {
                text.replace(name, register)
            })
    };
    let singles = ["v2", "v4", "v8", "v9", "v10", "v11", "v12", "v0"];
    let source = sequence(
        "f32",
        "v_mul_T Q, N, R; v_fma_T E, -D, Q, N; v_fma_T Q, E, R, Q",
        singles,
    );
    sample(&source, 20_000, &mut |[a, b, _], _, result, _| {
        assert_eq!(
            f32::of(result).bits(),
            (f32::of(a) / f32::of(b)).bits(),
            "{:e} / {:e}",
            f32::of(a),
            f32::of(b)
        );
    });
    let doubles = [
        "v[2:3]", "v[4:5]", "v[8:9]", "v[10:11]", "v[12:13]", "v[14:15]", "v[16:17]", "v[0:1]",
    ];
    let source = sequence(
        "f64",
        "v_fma_T E, -D, R, 1.0; v_fma_T R, E, R, R; v_mul_T Q, N, R",
        doubles,
    );
    sample(&source, 20_000, &mut |[a, b, _], _, result, _| {
        assert_eq!(
            f64::of(result).bits(),
            (f64::of(a) / f64::of(b)).bits(),
            "{:e} / {:e}",
            f64::of(a),
            f64::of(b)
        );
    });
}

/// Each is within 0.51 units in the last place of the host's double-precision result.
/// With denormals off, compilers allow them during the iteration alone. The remainder that reaches
/// `v_div_fmas` can be one.
pub fn flushed_division() {
    let iteration = "v_fma_f32 v11, -v8, v10, 1.0; v_fma_f32 v10, v11, v10, v10; v_mul_f32 v12, v9, v10;
                     v_fma_f32 v11, -v8, v12, v9; v_fma_f32 v12, v11, v10, v12; v_fma_f32 v11, -v8, v12, v9";
    let source = [
        mode(
            4,
            2,
            0,
            "v_div_scale_f32 v8, s[0:1], v4, v4, v2; v_div_scale_f32 v9, vcc, v2, v4, v2; v_rcp_f32 v10, v8",
        ),
        mode(4, 2, 3, iteration),
        mode(
            4,
            2,
            0,
            "v_div_fmas_f32 v12, v11, v10, v12; v_div_fixup_f32 v0, v12, v4, v2",
        ),
    ];
    sample(&source.join(";"), 2000, &mut |[a, b, _], _, result, _| {
        let (a, b) = (flush(f32::of(a)), flush(f32::of(b)));
        assert_eq!(f32::of(result).bits(), flush(a / b).bits(), "{a:e} / {b:e}");
    });
    check_float!(
        mode(4, 2, 0, "s_mov_b64 vcc, 0; v_div_fmas_f32 v0, v2, v4, v6"),
        |a: f32, b: f32, c: f32| flush(a.mul_add(b, c))
    );
}

pub fn approximations() {
    type Exact = fn(f32) -> f64;
    let cases: [(&str, Exact); 7] = [
        ("rcp", |x| 1.0 / f64::from(flush(x))),
        ("rsq", |x| 1.0 / f64::from(flush(x)).sqrt()),
        ("sqrt", |x| f64::from(flush(x)).sqrt()),
        ("exp", |x| f64::from(x).exp2()),
        ("log", |x| f64::from(flush(x)).log2()),
        ("sin", |x| {
            if x % 0.5 == 0.0 {
                0.0
            } else {
                (f64::from(x - x.round()) * TAU).sin()
            }
        }),
        ("cos", |x| {
            if x.abs() % 0.5 == 0.25 {
                0.0
            } else {
                (f64::from(x - x.round()) * TAU).cos()
            }
        }),
    ];
    for (name, exact) in cases {
        sample(
            &format!("v_{name}_f32 v0, v2"),
            2000,
            &mut |[a, ..], _, result, _| {
                let (result, exact) = (f32::of(result), exact(f32::of(a)));
                let nearest = if name == "sin" {
                    exact as f32
                } else {
                    flush(exact as f32)
                };
                let unit = f64::from(nearest.abs().next_up() - nearest.abs());
                let close = result.bits() == nearest.bits()
                    || (f64::from(result) - exact).abs() <= 0.51 * unit;
                assert!(
                    close,
                    "{name}({:e}) gave {result:e}, not {exact:e}",
                    f32::of(a)
                );
            },
        );
    }
}

/// The segments reduce a huge angle so that its sine agrees with the host's, which is exact.
pub fn trig_preop() {
    let code = assemble(
        &[0, 1, 2]
            .map(|n| {
                format!(
                    "v_trig_preop_f64 v[{}:{}], v[0:1], {n}",
                    2 * n + 2,
                    2 * n + 3
                )
            })
            .join(";"),
    );
    let (mut rng, mut wave) = (Random::new(6), wave());
    set_pair(&mut wave, 0, |lane| {
        (1023 + 1023 * lane as u64 / 63) << 52 | rng.bits() >> 12
    });
    Machine::new().finish(&code, &mut wave);
    for lane in 0..64 {
        let [angle, segments @ ..] =
            [0, 2, 4, 6].map(|first| f64::of(tuple(&wave, first, 2, lane) as u64));
        let x = if angle >= 2f64.powi(945) {
            angle * 2f64.powi(-128)
        } else {
            angle
        };
        let quarters: f64 = segments
            .iter()
            .map(|&part| (x * part) % 4.0 + x.mul_add(part, -(x * part)) % 4.0)
            .sum();
        assert!(
            ((quarters * TAU / 4.0).sin() - angle.sin()).abs() < 1e-13,
            "{angle:e}"
        );
    }
}

pub fn denormal_modes() {
    check_float!(mode(4, 2, 0, "v_mul_f32 v0, v2, v4"), |a: f32, b: f32| {
        flush(flush(a) * flush(b))
    });
    check_float!(mode(4, 2, 1, "v_mul_f32 v0, v2, v4"), |a: f32, b: f32| {
        flush(a * b)
    });
    check_float!(
        mode(4, 2, 2, "v_mul_f32 v0, v2, v4"),
        |a: f32, b: f32| flush(a) * flush(b)
    );
    check_float!(
        mode(4, 2, 0, "v_mul_f64 v[0:1], v[2:3], v[4:5]"),
        |a: f64, b: f64| a * b
    );
    check_float!(
        mode(6, 2, 0, "v_mul_f64 v[0:1], v[2:3], 1.0"),
        |a: f64| if a.is_subnormal() {
            0f64.copysign(a)
        } else {
            a
        }
    );

    // One `Code` serves waves whose descriptors differ.
    let code = assemble("v_mul_f32 v0, 1.0, 5");
    for (rsrc1, expected) in [(0xaf_0000, 5), (0xac_0000, 0), (0xaf_0000, 5)] {
        let mut wave = wave();
        wave.reset(
            CODE,
            WAVE,
            ironwave_amdgpu_isa::FloatMode::from_rsrc1(rsrc1),
        );
        Machine::new().finish(&code, &mut wave);
        assert_eq!(wave.vgpr(0), &[expected; 64]);
    }
}

pub fn rounding_modes() {
    let up = |x: f64| {
        if f64::from(x as f32) < x {
            (x as f32).next_up()
        } else {
            x as f32
        }
    };
    let toward_zero = |x: f64| -up(-x.abs()) * 1f32.copysign(x as f32);
    check_float!(mode(0, 2, 1, "v_mul_f32 v0, v2, v4"), |a: f32, b: f32| up(
        a as f64 * b as f64
    ));
    check_float!(mode(0, 2, 2, "v_cvt_f32_i32 v0, v2"), |a: i32| -up(
        -f64::from(a)
    ));
    check_float!(mode(0, 2, 3, "v_cvt_f32_f64 v0, v[2:3]"), |a: f64| {
        toward_zero(a)
    });
    check_float!(mode(2, 2, 3, "v_add_f32 v0, v2, v4"), |a: f32, b: f32| a
        + b);
}
