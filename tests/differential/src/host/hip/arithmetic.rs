//! Arithmetic within a lane: `__half2`, bfloat16, dot products and bit fields.

use half::{bf16, f16};

use crate::compare::Expected;
use crate::host::conversions::to_float;
use crate::host::halves::{exactly, fused, half};
use crate::host::{Settings, Suite};
use crate::program::Language;
use crate::types::Scalar::{Float, Half, Uint, Ushort};

type Integer = (&'static str, fn(u32, u32, u32) -> u32);
type Packed = (&'static str, fn(f16, f16, f16) -> f16);

/// The fields of `x`, each `width` bits wide, from the lowest.
fn fields(x: u32, width: u32, signed: bool) -> impl Iterator<Item = i64> {
    (1..=32 / width).map(move |n| {
        let top = x << (32 - n * width);
        if signed {
            i64::from(top as i32 >> (32 - width))
        } else {
            i64::from(top >> (32 - width))
        }
    })
}

fn distance(x: u32, y: u32, width: u32) -> u32 {
    fields(x, width, false)
        .zip(fields(y, width, false))
        .map(|(x, y)| x.abs_diff(y) as u32)
        .sum()
}

fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Selectors 0 to 7 take a byte, 8 to 11 the sign of an odd byte, 12 zero, and others all ones.
fn permute(x: u32, y: u32, selectors: u32) -> u32 {
    let bytes = joined(x, y).to_le_bytes();
    u32::from_le_bytes(
        selectors
            .to_le_bytes()
            .map(|selector| match usize::from(selector) {
                n @ 0..8 => bytes[n],
                n @ 8..12 => (bytes[2 * n - 15] as i8 >> 7) as u8,
                12 => 0,
                _ => 0xff,
            }),
    )
}

const INTEGER: &[Integer] = &[
    ("__brev(x)", |x, _, _| x.reverse_bits()),
    (
        "__ffs(x)",
        |x, _, _| if x == 0 { 0 } else { x.trailing_zeros() + 1 },
    ),
    ("__clzll((ulong)x << 32 | y)", |x, y, _| {
        joined(x, y).leading_zeros()
    }),
    ("__mul24(x, y)", |x, y, _| {
        ((x << 8) as i32 >> 8).wrapping_mul((y << 8) as i32 >> 8) as u32
    }),
    ("__umul24(x, y)", |x, y, _| {
        (x & 0xff_ffff).wrapping_mul(y & 0xff_ffff)
    }),
    ("__builtin_amdgcn_alignbit(x, y, z)", |x, y, z| {
        (joined(x, y) >> (z % 32)) as u32
    }),
    ("__builtin_amdgcn_alignbyte(x, y, z & 3)", |x, y, z| {
        (joined(x, y) >> (z % 4 * 8)) as u32
    }),
    ("__builtin_amdgcn_perm(x, y, z & 0x0f0f0f0f)", |x, y, z| {
        permute(x, y, z & 0x0f0f_0f0f)
    }),
    ("__builtin_amdgcn_ubfe(x, y, z)", |x, y, z| {
        x >> (y % 32) & ((1 << (z % 32)) - 1)
    }),
    (
        "__builtin_amdgcn_sbfe(x, y & 15, (z & 15) + 1)",
        |x, y, z| ((x << (31 - y % 16 - z % 16)) as i32 >> (31 - z % 16)) as u32,
    ),
    ("__builtin_amdgcn_sad_u8(x, y, z)", |x, y, z| {
        z.wrapping_add(distance(x, y, 8))
    }),
    ("__builtin_amdgcn_sad_hi_u8(x, y, z)", |x, y, z| {
        z.wrapping_add(distance(x, y, 8) << 16)
    }),
    ("__builtin_amdgcn_sad_u16(x, y, z)", |x, y, z| {
        z.wrapping_add(distance(x, y, 16))
    }),
];

const PACKED: &[Packed] = &[
    ("__hadd2(X, Y)", |x, y, _| x + y),
    ("__hsub2(X, Y)", |x, y, _| x - y),
    ("__hmul2(X, __hneg2(Y))", |x, y, _| x * -y),
    ("__hfma2(X, Y, Z)", fused),
    ("__hlt2(X, Y)", |x, y, _| u8::from(x < y).into()),
    ("h2floor(X)", |x, _, _| f16::from_f32(x.to_f32().floor())),
    ("h2rint(X)", |x, _, _| {
        f16::from_f32(x.to_f32().round_ties_even())
    }),
    // Not a product, which clang makes for RDNA by adding +0, so that -0 loses its sign.
    (
        "__float22half2_rn(__half22float2(X) - __half22float2(Y))",
        |x, y, _| x - y,
    ),
];

/// HIP's intrinsics and AMD's built-ins.
pub fn hip_arithmetic(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::Hip, settings);
    for &(expression, operation) in INTEGER {
        suite.each(expression, &[Uint; 3], Uint, |x| {
            Expected::Bits(operation(x[0] as u32, x[1] as u32, x[2] as u32).into())
        });
    }
    for &(call, operation) in PACKED {
        let call = call
            .replace('X', "as<__half2>(x)")
            .replace('Y', "as<__half2>(y)")
            .replace('Z', "as<__half2>(z)");
        suite.each(
            &format!("as<vec<_Float16, 2>>({call})"),
            &[Half; 3],
            Half.times(2),
            |x| exactly(operation(half(x[0]), half(x[1]), half(x[2]))),
        );
    }
    suite.each(
        "__builtin_amdgcn_cvt_pkrtz(y, x)[1]",
        &[Float; 2],
        Half,
        |x| Expected::Bits(to_float(Float, x[0], Half, "_rtz")),
    );
    dot_products(&mut suite);
    singles(&mut suite);
    suite
}

fn dot_products(suite: &mut Suite) {
    for (width, signed, clamp) in (0..12).map(|n| (4 << (n / 4), n & 2 != 0, n & 1 != 0)) {
        let is_gfx11 = suite.gpu.is_rdna() && !suite.gpu.target.starts_with("gfx10");
        // From gfx11 on there is none of shorts, and a signed one names each operand's sign.
        if is_gfx11 && width == 16 {
            continue;
        }
        let (sign, short) = if signed {
            ('s', "short")
        } else {
            ('u', "ushort")
        };
        let cast = if width == 16 {
            format!("as<vec<{short}, 2>>")
        } else {
            String::new()
        };
        let count = 32 / width;
        let expression = match is_gfx11 && signed {
            true => format!("__builtin_amdgcn_sudot{count}(true, x, true, y, z, {clamp})"),
            false => format!("__builtin_amdgcn_{sign}dot{count}({cast}(x), {cast}(y), z, {clamp})"),
        };
        let t = if signed { Uint.signed() } else { Uint };
        suite.each(&expression, &[t; 3], t, |x| {
            let pairs = fields(x[0] as u32, width, signed).zip(fields(x[1] as u32, width, signed));
            let sum = i128::from(pairs.map(|(x, y)| x * y).sum::<i64>()) + t.whole(x[2]);
            Expected::Bits(
                if clamp {
                    sum.clamp(t.range().0, t.range().1)
                } else {
                    sum
                } as u64
                    & t.mask(),
            )
        });
    }
    let inputs = [
        suite.small(Half, 2 * suite.len, 1000),
        suite.small(Half, 2 * suite.len, 1000),
        suite.small(Float, suite.len, 1000),
    ];
    let dot = "__builtin_amdgcn_fdot2(((vec<_Float16, 2> *)a)[i], ((vec<_Float16, 2> *)b)[i], c[i], false)";
    // gfx11 adds a negative product as its ones' complement, so a whole sum can be a little out.
    let body = match suite.gpu.target.starts_with("gfx11") {
        true => format!("r[i] = __builtin_rintf({dot}) + 0.0f;"),
        false => format!("r[i] = {dot};"),
    };
    suite.across(&body, &inputs, Float, |i| {
        let term = |n: usize| Half.real(inputs[0].values[n]) * Half.real(inputs[1].values[n]);
        Float.encode(term(2 * i) + term(2 * i + 1) + Float.real(inputs[2].values[i]))
    });
}

/// bfloat16, and packed singles.
fn singles(suite: &mut Suite) {
    let single = |bits: u64| f32::from_bits(bits as u32);
    let bits = |value: f32| Expected::Bits(value.to_bits().into());
    let brain = |bits: u64| bf16::from_bits(bits as u16);
    suite.each("float(hip_bfloat16(x))", &[Float], Float, |x| {
        bits(bf16::from_f32(single(x[0])).to_f32())
    });
    let expression = "float(as<hip_bfloat16>(x) * as<hip_bfloat16>(y) + as<hip_bfloat16>(z))";
    suite.each(expression, &[Ushort; 3], Float, |x| {
        bits((brain(x[0]) * brain(x[1]) + brain(x[2])).to_f32())
    });
    suite.each("x * y - z", &[Float; 3], Float.times(2), |x| {
        bits(single(x[0]) * single(x[1]) - single(x[2]))
    });
    suite.each("x / y", &[Float; 2], Float, |x| {
        bits(single(x[0]) / single(x[1]))
    });
    suite.each(
        "__builtin_amdgcn_fmed3f(x, y, z) + 0.0f",
        &[Float; 3],
        Float,
        |x| {
            let mut values = [0, 1, 2].map(|n| single(x[n]));
            values.sort_by(f32::total_cmp);
            if values.iter().any(|value| value.is_nan()) {
                Expected::Unspecified
            } else {
                bits(values[1] + 0.0)
            }
        },
    );
}
