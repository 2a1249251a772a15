//! Conversions of narrow floats against a search of each format's values.

use ironwave_amdgpu_isa::FloatMode;

use crate::formats::*;
use crate::support::*;

const SATURATE: &str = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1";

/// The first registers of the two inputs, of the random bits, of the scale, and of the result.
const INPUTS: [u8; 2] = [0, 32];
const RANDOM: u8 = 100;
const SCALE: u8 = 101;
const RESULT: u8 = 64;

#[derive(Clone, Copy)]
struct Conversion {
    gpu: Gpu,
    name: &'static str,
    from: Format,
    to: Format,
    count: usize,
    inputs: usize,
}

impl Conversion {
    fn named(gpu: Gpu, name: &'static str) -> Option<Self> {
        let words: Vec<_> = name.strip_prefix("v_cvt_")?.split('_').collect();
        let [.., to, from] = words[..] else {
            return None;
        };
        let (from, to) = (Format::named(from, gpu)?, Format::named(to, gpu)?);
        let has = |word| words.contains(&word);
        let count = if has("pk32") || has("2xpk16") {
            32
        } else {
            1 + usize::from(has("pk"))
        };
        let has_two = has("2xpk16") || from == SINGLE && count == 2 && !has("sr");
        let is_narrow = [from, to].iter().any(|it| it.bits <= 8 || *it == BFLOAT);
        let is_float = !from.is_integer() && !to.is_integer();
        let inputs = 1 + usize::from(has_two);
        (is_float && (is_narrow || has("sr") || name == "v_cvt_pk_f16_f32" && gpu == GFX950))
            .then_some(Self {
                gpu,
                name,
                from,
                to,
                count,
                inputs,
            })
    }

    /// The value of the code that `x` is rounded to.
    fn rounded(self, x: f64, random: Option<u32>, saturates: bool) -> f64 {
        let (to, magnitude) = (self.to, x.abs());
        let code = match random {
            Some(random) => {
                let low = to.below(magnitude);
                let step = to.magnitude(low + 1) - to.magnitude(low);
                let dropped = 23 - to.fraction;
                let chance = f64::from(random >> (32 - dropped)) * two_to(-dropped);
                to.below(magnitude + chance * step)
            }
            None => to.nearest(magnitude),
        };
        let saturates = saturates && x.is_finite() && (to.bits <= 8 || to == HALF);
        match to.kind {
            Kind::Fnuz if code == 0 && !x.is_nan() => 0.0,
            Kind::Finite if x.is_nan() => to.magnitude(to.largest()).copysign(x),
            _ if x.is_nan() => x,
            _ if code <= to.largest() => to.magnitude(code).copysign(x),
            kind if saturates || kind == Kind::Finite => to.magnitude(to.largest()).copysign(x),
            Kind::Ieee => f64::INFINITY.copysign(x),
            _ => f64::NAN,
        }
    }

    /// Runs it with `modifiers`, which choose the `parts` of its source and of its result.
    fn check(self, modifiers: &str, parts: [usize; 2], result: u8, saturates: bool) {
        let Self {
            gpu,
            name,
            from,
            to,
            count,
            inputs,
        } = self;
        let (is_stochastic, is_scaled) = (name.contains("_sr_"), name.contains("scale"));
        let mut operands = vec![registers(result, count * to.bits)];
        operands.extend(
            INPUTS[..inputs]
                .iter()
                .map(|&n| registers(n, count / inputs * from.bits)),
        );
        operands.extend(is_stochastic.then(|| format!("v{RANDOM}")));
        operands.extend(is_scaled.then(|| format!("v{SCALE}")));
        if gpu == GFX1201 && count == 2 {
            let (i, first) = if to.bits == 8 {
                (0, result)
            } else {
                (1, INPUTS[0])
            };
            operands[i] = format!("v{first}.{}", ["l", "h"][parts[1 - i]]);
        }
        let mode = if saturates { SATURATE } else { "" };
        let source = format!("{mode}; {name} {} {modifiers}", operands.join(", "));
        let (code, mut rng) = (gpu.assemble(&source), Random::new(5));
        for _ in 0..(16 / count).max(1) {
            let mut wave = gpu.wave();
            wave.reset(CODE, gpu.wave_size, FloatMode::default());
            fill(&mut wave, RANDOM, (1, 32), || rng.bits() >> 32);
            fill(&mut wave, result, (1, 32), || rng.bits() >> 32);
            fill(&mut wave, SCALE, (1, 32), || {
                (121 << 23) + rng.below(12u64 << 23)
            });
            for first in INPUTS {
                let fields = ((count / inputs).max(32 / from.bits), from.bits);
                fill(&mut wave, first, fields, || {
                    match (from.bits, rng.below(3)) {
                        (..=8, _) => rng.below(1u64 << from.bits),
                        (_, 0) => rng.float(from.bits as u32, from.fraction as u32),
                        (_, 1) => from.random(&mut rng, 0, to.bias + 4),
                        // Many of these are ties.
                        _ => {
                            from.random(&mut rng, 0, to.bias)
                                & u64::MAX << (from.fraction - to.fraction - 1).max(0)
                        }
                    }
                });
            }
            let before = wave.clone();
            gpu.machine().finish(&code, &mut wave);
            for lane in 0..gpu.lanes() {
                let exponent = (before.vgpr(SCALE)[lane] >> 23) as i32 - 127;
                let scale = i32::from(is_scaled)
                    * if to.bits > from.bits {
                        exponent
                    } else {
                        -exponent
                    };
                let mut random = is_stochastic.then_some(before.vgpr(RANDOM)[lane]);
                for n in 0..count.max(32 / to.bits) {
                    let found = field(&wave, result, lane, n, to.bits);
                    if n / count != parts[1] {
                        assert_eq!(found, field(&before, result, lane, n, to.bits), "{source}");
                        continue;
                    }
                    let (input, place) =
                        (n % count % inputs, n % count / inputs + parts[0] * count);
                    let x = from.value(field(&before, INPUTS[input], lane, place, from.bits));
                    let expected = self.rounded(x * two_to(scale), random, saturates);
                    let found = to.value(found);
                    assert!(
                        found.to_bits() == expected.to_bits()
                            || found.is_nan() && expected.is_nan(),
                        "{source}: {x:e} times 2^{scale} gave {found:e}, not {expected:e}"
                    );
                    random = random.map(next_random);
                }
            }
        }
    }
}

pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 == 1 { 197 } else { 0 }
}

pub fn every_conversion(gpu: Gpu) {
    let all = gpu
        .target
        .mnemonics()
        .filter_map(|name| Conversion::named(gpu, name));
    let all: Vec<_> = all.collect();
    assert_eq!(all.len(), if gpu == GFX950 { 62 } else { 8 });
    for conversion in all {
        conversion.check("", [0, 0], RESULT, false);
        conversion.check("", [0, 0], INPUTS[0], true);
    }
}

pub fn parts() {
    for (gpu, name, modifiers, parts) in [
        (GFX942, "v_cvt_f32_fp8", "src0_sel:BYTE_2", [2, 0]),
        (GFX942, "v_cvt_pk_f32_bf8", "src0_sel:WORD_1", [1, 0]),
        (GFX942, "v_cvt_pk_fp8_f32", "op_sel:[0,0,1]", [0, 1]),
        (GFX942, "v_cvt_sr_bf8_f32", "op_sel:[0,0,1,0]", [0, 1]),
        (GFX942, "v_cvt_sr_fp8_f32", "op_sel:[0,0,0,1]", [0, 2]),
        (GFX950, "v_cvt_f32_bf16", "src0_sel:WORD_1", [1, 0]),
        (GFX950, "v_cvt_sr_f16_f32", "op_sel:[0,0,1]", [0, 1]),
        (GFX950, "v_cvt_scalef32_f32_fp8", "op_sel:[0,1,0]", [2, 0]),
        (GFX950, "v_cvt_scalef32_f16_bf8", "op_sel:[1,0,1]", [1, 1]),
        (
            GFX950,
            "v_cvt_scalef32_pk_f16_fp8",
            "op_sel:[1,0,0]",
            [1, 0],
        ),
        (
            GFX950,
            "v_cvt_scalef32_pk_bf16_fp4",
            "op_sel:[1,1,0]",
            [3, 0],
        ),
        (
            GFX950,
            "v_cvt_scalef32_pk_fp8_f16",
            "op_sel:[0,0,1]",
            [0, 1],
        ),
        (
            GFX950,
            "v_cvt_scalef32_pk_bf8_f32",
            "op_sel:[0,0,0,1]",
            [0, 1],
        ),
        (
            GFX950,
            "v_cvt_scalef32_pk_fp4_f32",
            "op_sel:[0,0,1,1]",
            [0, 3],
        ),
        (
            GFX950,
            "v_cvt_scalef32_pk_fp4_f16",
            "op_sel:[0,0,0,1]",
            [0, 2],
        ),
        (GFX1201, "v_cvt_pk_f32_fp8", "", [1, 0]),
        (GFX1201, "v_cvt_pk_bf8_f32", "", [0, 1]),
        (GFX1201, "v_cvt_f32_fp8", "byte_sel:1", [1, 0]),
        (GFX1201, "v_cvt_sr_bf8_f32", "byte_sel:2", [0, 2]),
    ] {
        let conversion = Conversion::named(gpu, name).unwrap();
        conversion.check(modifiers, parts, RESULT, false);
    }
}

/// In the FP16_OVFL mode a half is infinite only if a source is, or after a division by zero.
pub fn half_overflow() {
    use half::f16;
    let limited = |x: f64| {
        let magnitude = HALF.nearest(x.abs());
        let code = magnitude.min(HALF.largest() + u64::from(x.is_infinite())) as u16;
        if x.is_nan() {
            f16::NAN
        } else {
            f16::from_bits(code | u16::from(x.is_sign_negative()) << 15)
        }
    };
    let of = |source: &str| format!("{SATURATE}; {source}");
    let product = |a: f16, b: f16| limited(a.to_f64() * b.to_f64());
    check!(plain_nans, of("v_mul_f16 v0, v2, v4"), |a: f16, b: f16| {
        product(a, b)
    });
    check!(plain_nans, of("v_cvt_f16_f32 v0, v2"), |a: f32| limited(
        a.into()
    ));
    check!(of("v_cvt_f16_u16 v0, v2"), |a: u16| limited(a.into()));
    check!(plain_nans, of("v_rcp_f16 v0, v2"), |a: f16| limited(
        1.0 / a.to_f64()
    ));
    check!(
        plain_nans,
        of("v_pk_mul_f16 v0, v2, v4"),
        |a: u32, b: u32| {
            let [low, high] =
                [0, 16].map(|n| product(f16::of((a >> n).into()), f16::of((b >> n).into())));
            high.bits() << 16 | low.bits()
        }
    );
    // This one has every stage, and so takes the most temporaries.
    let source = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 6, 2), 0; v_mov_b32 v2, 0x7bff0000;
        v_pk_fma_f16 v1, v2, v2, v2 op_sel:[1,1,1] neg_lo:[1,1,1] neg_hi:[1,1,1] clamp";
    agrees(&of(source), &|_| 0x3c00_3c00 << 32);
    check!(on GFX950; plain_nans, of("v_cvt_pk_f16_f32 v0, v2, v4"), |a: f32, b: f32| {
        limited(b.into()).bits() << 16 | limited(a.into()).bits()
    });
    check!(
        plain_nans,
        of("v_fma_mixlo_f16 v0, v2, v4, v6"),
        |a: f32, b: f32, c: f32| {
            let is_true = [a, b, c].iter().any(|it| it.is_infinite());
            let sum = a.mul_add(b, c);
            limited(
                if is_true {
                    sum
                } else {
                    sum.clamp(f32::MIN, f32::MAX)
                }
                .into(),
            )
        }
    );
}
