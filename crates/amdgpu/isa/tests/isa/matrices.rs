//! Matrix products and dot products against models of their layouts and their sums.

use crate::formats::*;
use crate::products::{FACTORS, Product, SUMS};
use crate::summation::{self, Term};
use crate::support::*;

pub fn every_product(gpu: Gpu) {
    let all = Product::all(gpu);
    let counts = [
        (GFX90A, 27),
        (GFX942, 46),
        (GFX950, 68),
        (GFX1100, 6),
        (GFX1201, 22),
    ];
    assert!(
        counts
            .iter()
            .any(|&(it, count)| (it.target, count) == (gpu.target, all.len()))
    );
    all.iter().for_each(Product::check);
}

pub fn broadcasts() {
    let named = |name| Product::named(GFX90A, name);
    named("v_mfma_f32_32x32x1f32").with("cbsz:1 abid:1", |it| it.a_block = |_| 1);
    named("v_mfma_i32_4x4x4i8").with("cbsz:2 abid:2", |it| it.a_block = |block| block & !3 | 2);
    let patterns = [
        [0, 1, 0, 1],
        [2, 3, 2, 3],
        [1, 2, 3, 0],
        [0; 4],
        [1; 4],
        [2; 4],
        [3; 4],
    ];
    for (blgp, lanes) in (1..).zip(patterns) {
        named("v_mfma_f32_16x16x4f16").with(&format!("cbsz:1 blgp:{blgp}"), |it| {
            (it.a_block, it.b_lanes) = (|block| block & !1, lanes);
        });
    }
}

pub fn cdna_modifiers() {
    let doubles = Product::named(GFX942, "v_mfma_f64_16x16x4_f64");
    doubles.with("neg:[1,0,0]", |it| it.negates = [true; 2]);
    doubles.with("neg:[1,1,1]", |it| it.addend = |c| -c);
    Product::named(GFX942, "v_smfmac_f32_16x16x32_f16").with("abid:3", |it| it.index_set = 3);
    Product::named(GFX942, "v_smfmac_i32_32x32x32_i8").with("abid:1", |it| it.index_set = 1);
    Product::named(GFX950, "v_smfmac_f32_16x16x64_f16").with("abid:1", |it| it.index_set = 1);

    let formats = ["fp8", "bf8", "fp6", "bf6", "fp4"].map(|it| Format::named(it, GFX950).unwrap());
    for (a, b) in [(0, 4), (1, 2), (2, 3), (3, 0), (4, 1), (4, 4)] {
        for name in [
            "v_mfma_scale_f32_16x16x128_f8f6f4",
            "v_mfma_scale_f32_32x32x64_f8f6f4",
        ] {
            let (low, high) = ([a % 2, b % 2], [a / 2 % 2, b / 2 % 2]);
            let bytes = format!(
                "op_sel:[{},{},0] op_sel_hi:[{},{},0]",
                low[0], low[1], high[0], high[1]
            );
            Product::named(GFX950, name).with(&format!("{bytes} cbsz:{a} blgp:{b}"), |it| {
                (it.factors, it.scale_bytes) = ([formats[a], formats[b]], [a % 4, b % 4]);
            });
        }
    }
}

pub fn rdna_modifiers(gpu: Gpu) {
    let (named, is_gfx11) = (
        |name| Product::named(gpu, name),
        gpu.target.generation() == 11,
    );
    let halves = named("v_wmma_f32_16x16x16_f16");
    halves.with("neg_lo:[1,0,0] neg_hi:[0,0,1]", |it| {
        (it.negates, it.addend) = ([true, false], f64::abs);
    });
    halves.with("neg_lo:[0,0,1] neg_hi:[0,1,1]", |it| {
        (it.negates, it.addend) = ([false, true], |c: f64| -c.abs());
    });
    named("v_wmma_i32_16x16x16_iu4").with("neg_lo:[0,1,0]", |it| it.factors[1].kind = Kind::Signed);
    named("v_wmma_i32_16x16x16_iu8").with("neg_lo:[1,0,0] clamp", |it| {
        it.factors[0].kind = Kind::Signed;
        it.clamps_after = Some(if is_gfx11 { 2 } else { 8 });
    });
    if is_gfx11 {
        named("v_wmma_bf16_16x16x16_bf16").with("op_sel:[0,0,1]", |it| it.half = 1);
    } else {
        let last = gpu.lanes() / 16 - 1;
        named("v_swmmac_f32_16x16x32_f16")
            .with(&format!("index_key:{last}"), |it| it.index_set = last);
    }
}

/// The sum of sixteen products `a * b` and `c`, each given as bits.
pub fn special_values() {
    let (infinity, nan) = (f32::INFINITY.to_bits(), 0xffc0_0000);
    let cases = [
        (
            GFX942,
            "v_mfma_f32_16x16x16_f16",
            [0x7c00, 0x3c00, 0],
            infinity,
        ),
        (GFX942, "v_mfma_f32_16x16x16_f16", [0x7c00, 0, 0], nan),
        (
            GFX942,
            "v_mfma_f32_16x16x16_f16",
            [0xfc00, 0x3c00, infinity],
            nan,
        ),
        (
            GFX942,
            "v_mfma_f32_16x16x16_bf16",
            [0x7f00, 0x7f00, 0],
            infinity,
        ),
        (GFX942, "v_mfma_f32_16x16x32_fp8_fp8", [0x8080, 0, 0], nan),
        (GFX950, "v_mfma_f32_16x16x32_fp8_fp8", [0x8080, 0, 0], 0),
        (GFX950, "v_mfma_f32_16x16x32_fp8_fp8", [0x7f7f, 0, 0], nan),
        (
            GFX1100,
            "v_wmma_f32_16x16x16_f16",
            [0x7c00, 0x3c00, 0],
            infinity,
        ),
        (GFX1100, "v_wmma_f32_16x16x16_f16", [0x7c00, 0, 0], nan),
        (
            GFX1100,
            "v_wmma_f32_16x16x16_f16",
            [0x7e01, 0, 0],
            0xffc0_0a3d,
        ),
        (
            GFX1201,
            "v_wmma_f32_16x16x16_f16",
            [0x7e01, 0, 0],
            0xffc0_0a3d,
        ),
        (
            GFX1201,
            "v_wmma_f32_16x16x16_f16",
            [0, 0, 0x7f80_0001],
            0x7fc0_0001,
        ),
    ];
    for (gpu, name, [a, b, c], expected) in cases {
        let mut wave = gpu.wave();
        fill(&mut wave, FACTORS[0], (16, 16), || a.into());
        fill(&mut wave, FACTORS[1], (16, 16), || b.into());
        fill(&mut wave, SUMS, (8, 32), || c.into());
        let code = gpu.assemble(&Product::named(gpu, name).source());
        gpu.machine().finish(&code, &mut wave);
        assert_eq!(
            wave.vgpr(SUMS)[5],
            expected,
            "{name} on {gpu}: {a:x} {b:x} {c:x}"
        );
    }
}

/// RDNA's dot products are one step of its matrix products.
pub fn dot_products() {
    for (gpu, name) in [
        (GFX1100, "v_dot2_f32_f16"),
        (GFX1100, "v_dot2_f32_bf16"),
        (GFX1201, "v_dot2_f32_f16"),
        (GFX1201, "v_dot2_f32_bf16"),
        (GFX1201, "v_dot4_f32_fp8_fp8"),
        (GFX1201, "v_dot4_f32_fp8_bf8"),
        (GFX1201, "v_dot4_f32_bf8_fp8"),
        (GFX1201, "v_dot4_f32_bf8_bf8"),
    ] {
        let formats: Vec<_> = name
            .split('_')
            .filter_map(|it| Format::named(it, gpu))
            .collect();
        let formats = [formats[1], formats[formats.len() - 1]];
        let (count, mut wave, mut rng) = (32 / formats[0].bits, gpu.wave(), Random::new(3));
        let code = gpu.assemble(&format!("{name} v0, v2, v4, v6"));
        for spread in (0..40).map(|n| n % 10) {
            for (first, format) in [(2, formats[0]), (4, formats[1]), (6, SINGLE)] {
                let fields = (32 / format.bits, format.bits);
                fill(&mut wave, first, fields, || {
                    format.random(&mut rng, 0, spread)
                });
            }
            gpu.machine().finish(&code, &mut wave);
            for lane in 0..gpu.lanes() {
                let factor = |i: usize, n: usize| {
                    let code = field(&wave, 2 + 2 * i as u8, lane, n, formats[i].bits);
                    let code = if n < count { code } else { 0 };
                    Term {
                        value: formats[i].value(code),
                        exponent: formats[i].exponent(code),
                    }
                };
                let term = |n| summation::product(&[factor(0, n), factor(1, n)]);
                let terms: Vec<_> = (0..2 * count).map(term).collect();
                let [found, c] = [0, 6].map(|n| SINGLE.value(wave.vgpr(n)[lane].into()));
                let expected = match gpu {
                    GFX1100 => summation::rdna3(&terms[..2], c, SINGLE),
                    _ => summation::rdna4(&terms, c, SINGLE),
                };
                assert_eq!(found, expected, "{name} on {gpu}");
            }
        }
    }
}

/// Products of singles follow the mode: bit 0 allows denormal sources, bit 1 denormal results.
pub fn denormals() {
    let (least_normal, denormal) = (f32::MIN_POSITIVE, f32::MIN_POSITIVE / 2.0);
    for mode in 0..4 {
        let mut wave = wave();
        for (index, x) in (0..).zip([denormal, 2.0, least_normal, 0.5]) {
            wave.set_vgpr(index, &[x.to_bits(); 64]);
        }
        let source = format!(
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), {mode};
             v_mfma_f32_4x4x1f32 v[4:7], v0, v1, 0; v_mfma_f32_4x4x1f32 v[8:11], v2, v3, 0"
        );
        Machine::new().finish(&assemble(&source), &mut wave);
        assert_eq!(wave.vgpr(4), &[least_normal.to_bits() * (mode & 1); 64]);
        assert_eq!(wave.vgpr(8), &[denormal.to_bits() * (mode >> 1); 64]);
    }
}
