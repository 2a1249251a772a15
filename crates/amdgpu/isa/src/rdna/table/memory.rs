//! The opcodes of scalar accesses, and of vector accesses to global and private memory.

use super::Row;
use crate::AtomicOp::*;
use crate::Clock;
use crate::entry::{
    NOT_COMPUTE, OTHER_FORMATS, atomic, cache, load, memory, refused, store, transposing,
};
use crate::inst::CacheControl::{Invalidate, WriteBack};
use crate::inst::{Action, Cache, ImageVerb, Scope};

const BLOCKS: &str = "accesses to a block of registers are not simulated";

/// The loads and stores that FLAT, GLOBAL, SCRATCH and MUBUF number alike.
macro_rules! accesses {
    ($prefix:literal) => {
        rows! { $prefix:
            8 16 16 "load_ubyte" 11 "load_u8" => load(1),
            9 17 17 "load_sbyte" 11 "load_i8" => load(1).signed(),
            10 18 18 "load_ushort" 11 "load_u16" => load(2),
            11 19 19 "load_sshort" 11 "load_i16" => load(2).signed(),
            12 20 20 "load_dword" 11 "load_b32" => load(4),
            13 21 21 "load_dwordx2" 11 "load_b64" => load(8),
            15 22 22 "load_dwordx3" 11 "load_b96" => load(12),
            14 23 23 "load_dwordx4" 11 "load_b128" => load(16),
            24 24 24 "store_byte" 11 "store_b8" => store(1),
            26 25 25 "store_short" 11 "store_b16" => store(2),
            28 26 26 "store_dword" 11 "store_b32" => store(4),
            29 27 27 "store_dwordx2" 11 "store_b64" => store(8),
            31 28 28 "store_dwordx3" 11 "store_b96" => store(12),
            30 29 29 "store_dwordx4" 11 "store_b128" => store(16),
            32 30 30 "load_ubyte_d16" 11 "load_d16_u8" => load(1).in_half(0),
            34 31 31 "load_sbyte_d16" 11 "load_d16_i8" => load(1).signed().in_half(0),
            36 32 32 "load_short_d16" 11 "load_d16_b16" => load(2).in_half(0),
            33 33 33 "load_ubyte_d16_hi" 11 "load_d16_hi_u8" => load(1).in_half(1),
            35 34 34 "load_sbyte_d16_hi" 11 "load_d16_hi_i8" => load(1).signed().in_half(1),
            37 35 35 "load_short_d16_hi" 11 "load_d16_hi_b16" => load(2).in_half(1),
            25 36 36 "store_byte_d16_hi" 11 "store_d16_hi_b8" => store(1).in_half(1),
            27 37 37 "store_short_d16_hi" 11 "store_d16_hi_b16" => store(2).in_half(1),
        }
    };
}

/// The atomics that FLAT, GLOBAL and MUBUF number alike.
macro_rules! atomics {
    ($prefix:literal) => {
        rows! { $prefix:
            48 51 51 "atomic_swap" 11 "atomic_swap_b32" => atomic(Swap, 4),
            49 52 52 "atomic_cmpswap" 11 "atomic_cmpswap_b32" => atomic(CompareSwap, 4),
            50 53 53 "atomic_add" 11 "atomic_add_u32" => atomic(Add, 4),
            51 54 54 "atomic_sub" 11 "atomic_sub_u32" => atomic(Sub, 4),
            53 56 56 "atomic_smin" 11 "atomic_min_i32" => atomic(SignedMin, 4),
            54 57 57 "atomic_umin" 11 "atomic_min_u32" => atomic(UnsignedMin, 4),
            55 58 58 "atomic_smax" 11 "atomic_max_i32" => atomic(SignedMax, 4),
            56 59 59 "atomic_umax" 11 "atomic_max_u32" => atomic(UnsignedMax, 4),
            57 60 60 "atomic_and" 11 "atomic_and_b32" => atomic(And, 4),
            58 61 61 "atomic_or" 11 "atomic_or_b32" => atomic(Or, 4),
            59 62 62 "atomic_xor" 11 "atomic_xor_b32" => atomic(Xor, 4),
            60 63 63 "atomic_inc" 11 "atomic_inc_u32" => atomic(Increment, 4),
            61 64 64 "atomic_dec" 11 "atomic_dec_u32" => atomic(Decrement, 4),
            80 65 65 "atomic_swap_x2" 11 "atomic_swap_b64" => atomic(Swap, 8),
            81 66 66 "atomic_cmpswap_x2" 11 "atomic_cmpswap_b64" => atomic(CompareSwap, 8),
            82 67 67 "atomic_add_x2" 11 "atomic_add_u64" => atomic(Add, 8),
            83 68 68 "atomic_sub_x2" 11 "atomic_sub_u64" => atomic(Sub, 8),
            85 69 69 "atomic_smin_x2" 11 "atomic_min_i64" => atomic(SignedMin, 8),
            86 70 70 "atomic_umin_x2" 11 "atomic_min_u64" => atomic(UnsignedMin, 8),
            87 71 71 "atomic_smax_x2" 11 "atomic_max_i64" => atomic(SignedMax, 8),
            88 72 72 "atomic_umax_x2" 11 "atomic_max_u64" => atomic(UnsignedMax, 8),
            89 73 73 "atomic_and_x2" 11 "atomic_and_b64" => atomic(And, 8),
            90 74 74 "atomic_or_x2" 11 "atomic_or_b64" => atomic(Or, 8),
            91 75 75 "atomic_xor_x2" 11 "atomic_xor_b64" => atomic(Xor, 8),
            92 76 76 "atomic_inc_x2" 11 "atomic_inc_u64" => atomic(Increment, 8),
            93 77 77 "atomic_dec_x2" 11 "atomic_dec_u64" => atomic(Decrement, 8),
            62 80 _ "atomic_fcmpswap" 11 "atomic_cmpswap_f32" => atomic(FloatCompareSwap, 4),
            _ _ 80 "atomic_cond_sub_u32" => atomic(ConditionalSub, 4),
            63 81 81 "atomic_fmin" 11 "atomic_min_f32" 12 "atomic_min_num_f32" => atomic(FloatMin, 4),
            64 82 82 "atomic_fmax" 11 "atomic_max_f32" 12 "atomic_max_num_f32" => atomic(FloatMax, 4),
            _ 86 86 "atomic_add_f32" => atomic(FloatAdd, 4),
            _ _ 89 "atomic_pk_add_f16" => atomic(PackedHalfAdd, 4),
            _ _ 90 "atomic_pk_add_bf16" => atomic(PackedBfloatAdd, 4),
            94 _ _ "atomic_fcmpswap_x2" => atomic(FloatCompareSwap, 8),
            95 _ _ "atomic_fmin_x2" => atomic(FloatMin, 8),
            96 _ _ "atomic_fmax_x2" => atomic(FloatMax, 8),
        }
    };
}

const FLAT_ONLY: &[Row] = rows! { "flat_":
    _ _ 55 "atomic_sub_clamp_u32" => atomic(ClampedSub, 4),
};

const SCRATCH_ONLY: &[Row] = rows! { "scratch_":
    _ _ 83 "load_block" => refused(BLOCKS, 0),
    _ _ 84 "store_block" => refused(BLOCKS, 0),
};

const GLOBAL_ONLY: &[Row] = rows! { "global_":
    22 40 40 "load_dword_addtid" 11 "load_addtid_b32" => load(4).by_lane(),
    23 41 41 "store_dword_addtid" 11 "store_addtid_b32" => store(4).by_lane(),
    _ _ 43 "inv" => cache(Invalidate(Cache::Vector(Scope::WorkGroup))),
    _ _ 44 "wb" => cache(WriteBack(Cache::Vector(Scope::WorkGroup))),
    _ _ 79 "wbinv" => cache(Invalidate(Cache::Vector(Scope::WorkGroup))),
    _ _ 115 "atomic_ordered_add_b64" => refused(NOT_COMPUTE, 0),
    _ _ 87 "load_tr_b128" => transposing(4, 16, 8),
    _ _ 88 "load_tr_b64" => transposing(2, 8, 8),
    52 55 55 "atomic_csub" 11 "atomic_csub_u32" 12 "atomic_sub_clamp_u32" => atomic(ClampedSub, 4),
    _ _ 83 "load_block" => refused(BLOCKS, 0),
    _ _ 84 "store_block" => refused(BLOCKS, 0),
};

const MUBUF_ONLY: &[Row] = rows! { "buffer_":
    0 0 0 "load_format_x" => memory(Action::Image(ImageVerb::Load), 4),
    1 1 1 "load_format_xy" => memory(Action::Image(ImageVerb::Load), 8),
    2 2 2 "load_format_xyz" => memory(Action::Image(ImageVerb::Load), 12),
    3 3 3 "load_format_xyzw" => memory(Action::Image(ImageVerb::Load), 16),
    4 4 4 "store_format_x" => memory(Action::Image(ImageVerb::Store), 4),
    5 5 5 "store_format_xy" => memory(Action::Image(ImageVerb::Store), 8),
    6 6 6 "store_format_xyz" => memory(Action::Image(ImageVerb::Store), 12),
    7 7 7 "store_format_xyzw" => memory(Action::Image(ImageVerb::Store), 16),
    128 8 8 "load_format_d16_x" 11 "load_d16_format_x" => memory(Action::Image(ImageVerb::Load), 2).narrow(),
    129 9 9 "load_format_d16_xy" 11 "load_d16_format_xy" => memory(Action::Image(ImageVerb::Load), 4).narrow(),
    130 10 10 "load_format_d16_xyz" 11 "load_d16_format_xyz" => memory(Action::Image(ImageVerb::Load), 6).narrow(),
    131 11 11 "load_format_d16_xyzw" 11 "load_d16_format_xyzw" => memory(Action::Image(ImageVerb::Load), 8).narrow(),
    132 12 12 "store_format_d16_x" 11 "store_d16_format_x" => memory(Action::Image(ImageVerb::Store), 2).narrow(),
    133 13 13 "store_format_d16_xy" 11 "store_d16_format_xy" => memory(Action::Image(ImageVerb::Store), 4).narrow(),
    134 14 14 "store_format_d16_xyz" 11 "store_d16_format_xyz" => memory(Action::Image(ImageVerb::Store), 6).narrow(),
    135 15 15 "store_format_d16_xyzw" 11 "store_d16_format_xyzw" => memory(Action::Image(ImageVerb::Store), 8).narrow(),
    38 38 38 "load_format_d16_hi_x" 11 "load_d16_hi_format_x" => refused(OTHER_FORMATS, 2),
    39 39 39 "store_format_d16_hi_x" 11 "store_d16_hi_format_x" => refused(OTHER_FORMATS, 2),
    113 43 _ "gl0_inv" => cache(Invalidate(Cache::Vector(Scope::WorkGroup))),
    114 44 _ "gl1_inv" => cache(Invalidate(Cache::Vector(Scope::Agent))),
    52 55 55 "atomic_csub" 11 "atomic_csub_u32" 12 "atomic_sub_clamp_u32" => atomic(ClampedSub, 4),
};

pub(super) const FLAT: &[&[Row]] = &[accesses!("flat_"), atomics!("flat_"), FLAT_ONLY];
pub(super) const SCRATCH: &[&[Row]] = &[accesses!("scratch_"), SCRATCH_ONLY];
pub(super) const GLOBAL: &[&[Row]] = &[accesses!("global_"), atomics!("global_"), GLOBAL_ONLY];
pub(super) const MUBUF: &[&[Row]] = &[accesses!("buffer_"), atomics!("buffer_"), MUBUF_ONLY];

pub(super) const SMEM: &[Row] = rows! {
    0 0 0 "s_load_dword" 11 "s_load_b32" => load(4),
    1 1 1 "s_load_dwordx2" 11 "s_load_b64" => load(8),
    2 2 2 "s_load_dwordx4" 11 "s_load_b128" => load(16),
    3 3 3 "s_load_dwordx8" 11 "s_load_b256" => load(32),
    4 4 4 "s_load_dwordx16" 11 "s_load_b512" => load(64),
    _ _ 5 "s_load_b96" => load(12),
    8 8 16 "s_buffer_load_dword" 11 "s_buffer_load_b32" => load(4).through_descriptor(),
    _ _ 8 "s_load_i8" => load(1).signed(),
    9 9 17 "s_buffer_load_dwordx2" 11 "s_buffer_load_b64" => load(8).through_descriptor(),
    _ _ 9 "s_load_u8" => load(1),
    10 10 18 "s_buffer_load_dwordx4" 11 "s_buffer_load_b128" => load(16).through_descriptor(),
    _ _ 10 "s_load_i16" => load(2).signed(),
    11 11 19 "s_buffer_load_dwordx8" 11 "s_buffer_load_b256" => load(32).through_descriptor(),
    _ _ 11 "s_load_u16" => load(2),
    12 12 20 "s_buffer_load_dwordx16" 11 "s_buffer_load_b512" => load(64).through_descriptor(),
    _ _ 21 "s_buffer_load_b96" => load(12).through_descriptor(),
    _ _ 24 "s_buffer_load_i8" => load(1).signed().through_descriptor(),
    _ _ 25 "s_buffer_load_u8" => load(1).through_descriptor(),
    _ _ 26 "s_buffer_load_i16" => load(2).signed().through_descriptor(),
    _ _ 27 "s_buffer_load_u16" => load(2).through_descriptor(),
    31 32 _ "s_gl1_inv" => cache(Invalidate(Cache::Vector(Scope::Agent))),
    32 33 33 "s_dcache_inv" => cache(Invalidate(Cache::Scalar)),
    38 34 34 "s_atc_probe" => memory(Action::Hint, 0),
    39 35 35 "s_atc_probe_buffer" => memory(Action::Hint, 0).through_descriptor(),
    36 _ _ "s_memtime" => memory(Action::Clock(Clock::Cycles), 8),
    _ _ 36 "s_prefetch_inst" => memory(Action::Hint, 0),
    37 _ _ "s_memrealtime" => memory(Action::Clock(Clock::RealTime), 8),
    _ _ 37 "s_prefetch_inst_pc_rel" => memory(Action::Hint, 0),
    _ _ 38 "s_prefetch_data" => memory(Action::Hint, 0),
    _ _ 39 "s_buffer_prefetch_data" => memory(Action::Hint, 0).through_descriptor(),
    _ _ 40 "s_prefetch_data_pc_rel" => memory(Action::Hint, 0),
};

pub(super) const MTBUF: &[Row] = rows! {
    0 0 0 "tbuffer_load_format_x" => refused(OTHER_FORMATS, 4),
    1 1 1 "tbuffer_load_format_xy" => refused(OTHER_FORMATS, 8),
    2 2 2 "tbuffer_load_format_xyz" => refused(OTHER_FORMATS, 12),
    3 3 3 "tbuffer_load_format_xyzw" => refused(OTHER_FORMATS, 16),
    4 4 4 "tbuffer_store_format_x" => refused(OTHER_FORMATS, 4),
    5 5 5 "tbuffer_store_format_xy" => refused(OTHER_FORMATS, 8),
    6 6 6 "tbuffer_store_format_xyz" => refused(OTHER_FORMATS, 12),
    7 7 7 "tbuffer_store_format_xyzw" => refused(OTHER_FORMATS, 16),
    8 8 8 "tbuffer_load_format_d16_x" 11 "tbuffer_load_d16_format_x" => refused(OTHER_FORMATS, 2),
    9 9 9 "tbuffer_load_format_d16_xy" 11 "tbuffer_load_d16_format_xy" => refused(OTHER_FORMATS, 4),
    10 10 10 "tbuffer_load_format_d16_xyz" 11 "tbuffer_load_d16_format_xyz" => refused(OTHER_FORMATS, 6),
    11 11 11 "tbuffer_load_format_d16_xyzw" 11 "tbuffer_load_d16_format_xyzw" => refused(OTHER_FORMATS, 8),
    12 12 12 "tbuffer_store_format_d16_x" 11 "tbuffer_store_d16_format_x" => refused(OTHER_FORMATS, 2),
    13 13 13 "tbuffer_store_format_d16_xy" 11 "tbuffer_store_d16_format_xy" => refused(OTHER_FORMATS, 4),
    14 14 14 "tbuffer_store_format_d16_xyz" 11 "tbuffer_store_d16_format_xyz" => refused(OTHER_FORMATS, 6),
    15 15 15 "tbuffer_store_format_d16_xyzw" 11 "tbuffer_store_d16_format_xyzw" => refused(OTHER_FORMATS, 8),
};
