//! The scalar ALU: SOP1, SOP2, SOPK and SOPC.

pub(crate) mod control;

use crate::builder::{Builder, Op, Refusal};
use crate::decode::ScalarFields;
use crate::operand::{EXEC, M0, Type};
use crate::registers::{ScalarSource, Scalars};
use crate::table::Encoding;

/// A type that scalar registers hold.
trait Value: Copy {
    const TYPE: Type;
    fn read(source: ScalarSource, scalars: &Scalars) -> Self;
    fn write(self, index: u8, scalars: &mut Scalars);
}

macro_rules! values {
    ($($t:ty: $ty:ident, $get:ident, $set:ident;)*) => {$(
        impl Value for $t {
            const TYPE: Type = Type::$ty;
            #[inline(always)]
            fn read(source: ScalarSource, scalars: &Scalars) -> Self {
                source.$get(scalars) as $t
            }
            #[inline(always)]
            fn write(self, index: u8, scalars: &mut Scalars) {
                scalars.$set(index, self as _);
            }
        }
    )*};
}

values! {
    u32: U32, get, set;
    i32: I32, get, set;
    u64: U64, pair, set_pair;
    i64: I64, pair, set_pair;
}

impl Value for () {
    const TYPE: Type = Type::None;
    fn read(_: ScalarSource, _: &Scalars) {}
    fn write(self, _: u8, _: &mut Scalars) {}
}

/// A scalar instruction's operand types and meaning.
pub(crate) struct Def {
    pub src: [Type; 2],
    pub dst: Type,
    build: fn([ScalarSource; 2], u8) -> Op,
}

impl Def {
    pub fn lower(
        &self,
        builder: &mut Builder<'_>,
        encoding: Encoding,
        fields: &ScalarFields,
    ) -> Result<(), Refusal> {
        let first = builder.scalar(fields.src[0], self.src[0])?;
        let signed = ScalarSource::constant(fields.immediate as i16 as u64);
        let sources = match (encoding, self.dst, self.src[1]) {
            (Encoding::Sopk, Type::None, Type::U32) => {
                [first, ScalarSource::constant(fields.immediate.into())]
            }
            (Encoding::Sopk, Type::None, _) => [first, signed],
            (Encoding::Sopk, ..) => [signed, first],
            _ => [first, builder.scalar(fields.src[1], self.src[1])?],
        };
        let dst = builder.scalar_registers(fields.dst, self.dst.dwords())?;
        builder.ops.push((self.build)(sources, dst));
        Ok(())
    }
}

/// `op!(scalars; sources => result type: expression)`.
macro_rules! op {
    ($s:tt; $a:ident: $ta:ty => $td:ty: $body:expr) => {
        op!($s; $a: $ta, _unused: () => $td: $body)
    };
    ($s:tt; $a:ident: $ta:ty, $b:ident: $tb:ty => $td:ty: $body:expr) => {
        Def {
            src: [<$ta>::TYPE, <$tb>::TYPE],
            dst: <$td>::TYPE,
            build: |[a, b], dst| {
                #[inline(always)]
                fn meaning($s: &mut Scalars, $a: $ta, $b: $tb) -> $td {
                    $body
                }
                Box::new(move |wave, _| {
                    let scalars = &mut wave.scalars;
                    let (a, b) = (Value::read(a, scalars), Value::read(b, scalars));
                    meaning(scalars, a, b).write(dst, scalars);
                    Ok(())
                })
            },
        }
    };
}

impl Scalars {
    /// Sets SCC to whether `value` is not zero.
    #[inline(always)]
    fn test<T: Default + PartialEq>(&mut self, value: T) -> T {
        self.set_scc(value != T::default());
        value
    }

    /// Sets SCC to the flag.
    #[inline(always)]
    fn flag<T>(&mut self, (value, flag): (T, bool)) -> T {
        self.set_scc(flag);
        value
    }

    /// Sets SCC to whether the first value is chosen.
    #[inline(always)]
    fn choose<T>(&mut self, first: bool, a: T, b: T) -> T {
        self.flag((if first { a } else { b }, first))
    }

    /// Replaces EXEC, tests it, and returns what it was.
    #[inline(always)]
    fn swap_exec(&mut self, lanes: u64) -> u64 {
        let old = self.exec();
        self.set_scc(lanes != 0);
        self.set_pair(EXEC as u8, lanes);
        old
    }

    #[inline(always)]
    fn write_exec(&mut self, lanes: u64) -> u64 {
        self.swap_exec(lanes);
        lanes
    }
}

#[inline(always)]
fn carry(sum: u64) -> (u32, bool) {
    (sum as u32, sum >> 32 != 0)
}

/// A bit position, or -1 where `count` ran through all `bits`.
#[inline(always)]
fn position(count: u32, bits: u32) -> u32 {
    if count == bits { u32::MAX } else { count }
}

/// One bit for each group of four that has any set.
fn quad_mask(bits: u64) -> u64 {
    (0..16).fold(0, |mask, quad| {
        mask | u64::from(bits >> (4 * quad) & 15 != 0) << quad
    })
}

fn whole_quads(bits: u64) -> u64 {
    ((bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111_1111_1111_1111) * 15
}

/// The instructions that exist for 32 and for 64 bits, by their name without the type.
macro_rules! either_width {
    ($name:ident, $t:ty, $signed:ty) => {
        fn $name(stem: &str, signed: bool) -> Option<Def> {
            const BITS: u32 = <$t>::BITS;
            macro_rules! field {
                ($value:ty) => {
                    op!(s; a: $value, b: u32 => $value: s.test(match b >> 16 & 0x7f {
                        0 => 0,
                        width @ ..BITS => a.wrapping_shr(b) << (BITS - width) >> (BITS - width),
                        _ => a.wrapping_shr(b),
                    }))
                };
            }
            Some(match stem {
                "mov" | "movk" => op!(_; a: $t => $t: a),
                "cmov" | "cmovk" | "cselect" => op!(s; a: $t, b: $t => $t: if s.scc() { a } else { b }),
                "not" => op!(s; a: $t => $t: s.test(!a)),
                "and" => op!(s; a: $t, b: $t => $t: s.test(a & b)),
                "or" => op!(s; a: $t, b: $t => $t: s.test(a | b)),
                "xor" => op!(s; a: $t, b: $t => $t: s.test(a ^ b)),
                "andn2" => op!(s; a: $t, b: $t => $t: s.test(a & !b)),
                "orn2" => op!(s; a: $t, b: $t => $t: s.test(a | !b)),
                "nand" => op!(s; a: $t, b: $t => $t: s.test(!(a & b))),
                "nor" => op!(s; a: $t, b: $t => $t: s.test(!(a | b))),
                "xnor" => op!(s; a: $t, b: $t => $t: s.test(!(a ^ b))),
                "lshl" => op!(s; a: $t, b: u32 => $t: s.test(a.wrapping_shl(b))),
                "lshr" => op!(s; a: $t, b: u32 => $t: s.test(a.wrapping_shr(b))),
                "ashr" => op!(s; a: $signed, b: u32 => $signed: s.test(a.wrapping_shr(b))),
                "bfm" => op!(_; a: u32, b: u32 => $t: (!<$t>::MAX.wrapping_shl(a)).wrapping_shl(b)),
                "bfe" if signed => field!($signed),
                "bfe" => field!($t),
                "wqm" => op!(s; a: $t => $t: s.test(whole_quads(a as u64) as $t)),
                "quadmask" => op!(s; a: $t => $t: s.test(quad_mask(a as u64) as $t)),
                "brev" => op!(_; a: $t => $t: a.reverse_bits()),
                "bcnt0_i32" => op!(s; a: $t => u32: s.test(a.count_zeros())),
                "bcnt1_i32" => op!(s; a: $t => u32: s.test(a.count_ones())),
                "ff0_i32" => op!(_; a: $t => u32: position(a.trailing_ones(), BITS)),
                "ff1_i32" => op!(_; a: $t => u32: position(a.trailing_zeros(), BITS)),
                "flbit" | "flbit_i32" if signed => {
                    op!(_; a: $signed => u32: position((a ^ a >> (BITS - 1)).leading_zeros(), BITS))
                }
                "flbit_i32" => op!(_; a: $t => u32: position(a.leading_zeros(), BITS)),
                "bitset0" => op!(_; a: u32, old: $t => $t: old & !(1 << (a % BITS))),
                "bitset1" => op!(_; a: u32, old: $t => $t: old | 1 << (a % BITS)),
                "bitcmp0" => op!(s; a: $t, b: u32 => (): s.set_scc(a.wrapping_shr(b) & 1 == 0)),
                "bitcmp1" => op!(s; a: $t, b: u32 => (): s.set_scc(a.wrapping_shr(b) & 1 == 1)),
                _ => return None,
            })
        }
    };
}

either_width!(narrow, u32, i32);
either_width!(wide, u64, i64);

macro_rules! compare {
    ($relation:expr, $t:ty) => {
        Some(match $relation {
            "eq" => op!(s; a: $t, b: $t => (): s.set_scc(a == b)),
            "lg" => op!(s; a: $t, b: $t => (): s.set_scc(a != b)),
            "gt" => op!(s; a: $t, b: $t => (): s.set_scc(a > b)),
            "ge" => op!(s; a: $t, b: $t => (): s.set_scc(a >= b)),
            "lt" => op!(s; a: $t, b: $t => (): s.set_scc(a < b)),
            "le" => op!(s; a: $t, b: $t => (): s.set_scc(a <= b)),
            _ => return None,
        })
    };
}

pub(crate) fn named(name: &str) -> Option<Def> {
    let name = name.strip_prefix("s_")?;
    Some(match name {
        "add_u32" => op!(s; a: u32, b: u32 => u32: s.flag(a.overflowing_add(b))),
        "sub_u32" => op!(s; a: u32, b: u32 => u32: s.flag(a.overflowing_sub(b))),
        "add_i32" | "addk_i32" => op!(s; a: i32, b: i32 => i32: s.flag(a.overflowing_add(b))),
        "sub_i32" => op!(s; a: i32, b: i32 => i32: s.flag(a.overflowing_sub(b))),
        "addc_u32" => op!(s; a: u32, b: u32 => u32: s.flag(a.carrying_add(b, s.scc()))),
        "subb_u32" => op!(s; a: u32, b: u32 => u32: s.flag(a.borrowing_sub(b, s.scc()))),
        "min_i32" => op!(s; a: i32, b: i32 => i32: s.choose(a < b, a, b)),
        "min_u32" => op!(s; a: u32, b: u32 => u32: s.choose(a < b, a, b)),
        "max_i32" => op!(s; a: i32, b: i32 => i32: s.choose(a > b, a, b)),
        "max_u32" => op!(s; a: u32, b: u32 => u32: s.choose(a > b, a, b)),
        "mul_i32" | "mulk_i32" => op!(_; a: i32, b: i32 => i32: a.wrapping_mul(b)),
        "mul_hi_u32" => op!(_; a: u32, b: u32 => u32: ((a as u64 * b as u64) >> 32) as u32),
        "mul_hi_i32" => op!(_; a: i32, b: i32 => i32: ((a as i64 * b as i64) >> 32) as i32),
        "abs_i32" => op!(s; a: i32 => i32: s.test(a.wrapping_abs())),
        "absdiff_i32" => op!(s; a: i32, b: i32 => i32: s.test(a.wrapping_sub(b).wrapping_abs())),
        "lshl1_add_u32" => op!(s; a: u32, b: u32 => u32: s.flag(carry(a as u64 * 2 + b as u64))),
        "lshl2_add_u32" => op!(s; a: u32, b: u32 => u32: s.flag(carry(a as u64 * 4 + b as u64))),
        "lshl3_add_u32" => op!(s; a: u32, b: u32 => u32: s.flag(carry(a as u64 * 8 + b as u64))),
        "lshl4_add_u32" => op!(s; a: u32, b: u32 => u32: s.flag(carry(a as u64 * 16 + b as u64))),
        "pack_ll_b32_b16" => op!(_; a: u32, b: u32 => u32: a & 0xffff | b << 16),
        "pack_lh_b32_b16" => op!(_; a: u32, b: u32 => u32: a & 0xffff | b & 0xffff_0000),
        "pack_hh_b32_b16" => op!(_; a: u32, b: u32 => u32: a >> 16 | b & 0xffff_0000),
        "sext_i32_i8" => op!(_; a: i32 => i32: (a as i8).into()),
        "sext_i32_i16" => op!(_; a: i32 => i32: (a as i16).into()),
        "bitreplicate_b64_b32" => {
            op!(_; a: u32 => u64: (0..32).map(|i| (a as u64 >> i & 1) * (3 << (2 * i))).sum())
        }
        "and_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(a & s.exec())),
        "or_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(a | s.exec())),
        "xor_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(a ^ s.exec())),
        "andn1_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(!a & s.exec())),
        "andn2_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(a & !s.exec())),
        "orn1_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(!a | s.exec())),
        "orn2_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(a | !s.exec())),
        "nand_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(!(a & s.exec()))),
        "nor_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(!(a | s.exec()))),
        "xnor_saveexec_b64" => op!(s; a: u64 => u64: s.swap_exec(!(a ^ s.exec()))),
        "andn1_wrexec_b64" => op!(s; a: u64 => u64: s.write_exec(!a & s.exec())),
        "andn2_wrexec_b64" => op!(s; a: u64 => u64: s.write_exec(a & !s.exec())),
        "set_gpr_idx_idx" => op!(s; a: u32 => (): s.set(M0 as u8, s.m0() & !0xff | a & 0xff)),
        _ => {
            let (stem, ty) = name.rsplit_once('_')?;
            return match (stem.split_once('_'), ty) {
                (Some(("cmp" | "cmpk", relation)), "i32") => compare!(relation, i32),
                (Some(("cmp" | "cmpk", relation)), "u32") => compare!(relation, u32),
                (Some(("cmp", relation)), "u64") => compare!(relation, u64),
                (_, "b32" | "u32" | "i32") => narrow(stem, ty == "i32"),
                (_, "b64" | "u64" | "i64") => wide(stem, ty == "i64"),
                _ => None,
            };
        }
    })
}
