//! The opcodes that only some of CDNA's targets have.

use super::memory::{FLAT_SUMS, MIMG};
use super::{Encoding, Entry, conversion, matrix, moving, transposing, vector};
use super::{atomic, cache, load, refused};
use crate::AtomicOp::{PackedBfloatAdd, PackedHalfAdd};
use crate::Target;
use crate::inst::CacheControl::Invalidate;
use crate::inst::{Cache, Move, Scope, Traits};
use crate::meaning::Op::{self, *};
use crate::meaning::Type::*;

type Additions = &'static [(Encoding, &'static [Entry])];

/// What `target` has besides the opcodes that all share.
pub(super) fn additions(target: Target) -> &'static [Additions] {
    match target {
        Target::Gfx90a => &[GFX90A],
        Target::Gfx942 => &[SINCE_GFX942, GFX942],
        _ => &[SINCE_GFX942, GFX950],
    }
}

#[rustfmt::skip]
const GFX90A: Additions = &[
    (Encoding::Vop2, entries! {
        22 "v_mac_f32" vector(SingleMad, F32).with(Traits::ACCUMULATES),
        23 "v_madmk_f32" vector(SingleMad, F32).with(Traits::LITERAL_FACTOR),
        24 "v_madak_f32" vector(SingleMad, F32).with(Traits::LITERAL_ADDEND),
        55 "v_dot2c_f32_f16" vector(HalfDot, HalfPair).with(Traits::ACCUMULATES),
    }),
    (Encoding::Vop3, entries! {
        448 "v_mad_legacy_f32" vector(LegacyMad, F32),
        449 "v_mad_f32" vector(SingleMad, F32),
    }),
    (Encoding::Vop3p, entries! {
        35 "v_dot2_f32_f16" vector(HalfDot, HalfPair).with(Traits::PAIRS),
    }),
    (Encoding::Vop3p, matrix::GFX90A),
    (Encoding::Mubuf, entries! {
        41 "buffer_invl2" cache(Invalidate(Cache::Vector(Scope::System))),
        61 "buffer_store_lds_dword" refused("stores from local memory are not simulated", 4),
        62 "buffer_wbinvl1" cache(Invalidate(Cache::Vector(Scope::Agent))),
        63 "buffer_wbinvl1_vol" cache(Invalidate(Cache::Vector(Scope::Agent))),
    }),
    (Encoding::Mimg, MIMG),
];

macro_rules! loads_into_local {
    ($prefix:literal) => {
        entries! { $prefix:
            38 "load_lds_ubyte" load(1).into_local(),
            39 "load_lds_sbyte" load(1).signed().into_local(),
            40 "load_lds_ushort" load(2).into_local(),
            41 "load_lds_sshort" load(2).signed().into_local(),
            42 "load_lds_dword" load(4).into_local(),
        }
    };
}

#[rustfmt::skip]
const SINCE_GFX942: Additions = &[
    (Encoding::Vop1, entries! {
        56 "v_mov_b64" vector(Op::Move, U64),
    }),
    (Encoding::Vop2, entries! {
        23 "v_fmamk_f32" vector(Fma, F32).with(Traits::LITERAL_FACTOR),
        24 "v_fmaak_f32" vector(Fma, F32).with(Traits::LITERAL_ADDEND),
        55 "v_dot2c_f32_f16" vector(GradualDot, HalfPair).with(Traits::ACCUMULATES),
    }),
    (Encoding::Vop3, entries! {
        520 "v_lshl_add_u64" vector(ShortShiftAdd, U64),
    }),
    (Encoding::Vop3p, entries! {
        35 "v_dot2_f32_f16" vector(GradualDot, HalfPair).with(Traits::PAIRS),
    }),
    (Encoding::Vop3p, matrix::SINCE_GFX942),
    (Encoding::Ds, entries! {
        23 "ds_pk_add_f16" atomic(PackedHalfAdd, 4),
        24 "ds_pk_add_bf16" atomic(PackedBfloatAdd, 4),
        183 "ds_pk_add_rtn_f16" atomic(PackedHalfAdd, 4).returning(),
        184 "ds_pk_add_rtn_bf16" atomic(PackedBfloatAdd, 4).returning(),
    }),
    (Encoding::Flat, FLAT_SUMS),
    (Encoding::Flat, entries! {
        82 "flat_atomic_pk_add_bf16" atomic(PackedBfloatAdd, 4),
    }),
    (Encoding::Global, loads_into_local!("global_")),
    (Encoding::Global, entries! {
        82 "global_atomic_pk_add_bf16" atomic(PackedBfloatAdd, 4),
    }),
    (Encoding::Scratch, loads_into_local!("scratch_")),
    (Encoding::Mubuf, entries! {
        41 "buffer_inv" cache(Invalidate(Cache::Vector(Scope::System))),
    }),
];

const GFX942: Additions = &[
    (Encoding::Vop1, conversion::GFX942_BYTES[0]),
    (Encoding::Vop3, conversion::GFX942_BYTES[1]),
    (Encoding::Vop3p, matrix::GFX942_BYTES),
    (Encoding::Vop3p, matrix::GFX942),
];

#[rustfmt::skip]
const GFX950: Additions = &[
    (Encoding::Vop1, conversion::GFX950_BYTES[0]),
    (Encoding::Vop1, conversion::GFX950_VOP1),
    (Encoding::Vop1, entries! {
        88 "v_prng_b32" vector(NextRandom, U32),
        89 "v_permlane16_swap_b32" moving(Move::SwapRows(16)),
        90 "v_permlane32_swap_b32" moving(Move::SwapRows(32)),
    }),
    (Encoding::Vop2, entries! {
        22 "v_dot2c_f32_bf16" vector(GradualDot, BfloatPair).with(Traits::ACCUMULATES),
    }),
    (Encoding::Vop3, conversion::GFX950_BYTES[1]),
    (Encoding::Vop3, conversion::GFX950_VOP3),
    (Encoding::Vop3, entries! {
        563 "v_bitop3_b16" vector(Choose, U16).with(Traits::TRUTH_TABLE).with(Traits::SELECTS_HALVES),
        564 "v_bitop3_b32" vector(Choose, U32).with(Traits::TRUTH_TABLE),
        613 "v_ashr_pk_i8_i32" vector(ShiftToSignedBytes, I32).with(Traits::SELECTS_HALVES),
        614 "v_ashr_pk_u8_i32" vector(ShiftToUnsignedBytes, I32).with(Traits::SELECTS_HALVES),
        615 "v_cvt_pk_f16_f32" vector(PackRounded, F32),
        616 "v_cvt_pk_bf16_f32" vector(PackBfloats, F32),
        680 "v_minimum3_f32" vector(Minimum3, F32),
        681 "v_maximum3_f32" vector(Maximum3, F32),
    }),
    (Encoding::Vop3p, entries! {
        26 "v_dot2_f32_bf16" vector(GradualDot, BfloatPair).with(Traits::PAIRS),
        27 "v_pk_minimum3_f16" vector(Minimum3, F16).with(Traits::PACKED),
        28 "v_pk_maximum3_f16" vector(Maximum3, F16).with(Traits::PACKED),
    }),
    (Encoding::Vop3p, matrix::GFX950_BYTES),
    (Encoding::Vop3p, matrix::GFX950),
    (Encoding::Ds, entries! {
        224 "ds_read_b64_tr_b4" transposing(2, 4, 16),
        225 "ds_read_b96_tr_b6" transposing(3, 6, 16),
        226 "ds_read_b64_tr_b8" transposing(2, 8, 16),
        227 "ds_read_b64_tr_b16" transposing(2, 16, 16),
    }),
    (Encoding::Global, entries! {
        125 "global_load_lds_dwordx4" load(16).into_local(),
        126 "global_load_lds_dwordx3" load(12).into_local(),
    }),
    (Encoding::Mubuf, entries! {
        82 "buffer_atomic_pk_add_bf16" atomic(PackedBfloatAdd, 4),
    }),
];
