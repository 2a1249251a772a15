//! The few vector operations that hot steps are made of, for AVX2 and for AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::super::context::Context;
use super::super::registers::Row;
use super::super::simd::Features;
use super::super::steps::Step;
use super::{Either, Usual};
use crate::Wave;

/// Proof that the processor has some vector instructions. A *part* of a row is one vector of it.
pub(super) trait Wide: Features + Send + Sync + 'static {
    const LANES: usize;
    type Vector: Copy;

    fn splat(self, value: u32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn left(self, a: Self::Vector, counts: Self::Vector) -> Self::Vector;
    fn right(self, a: Self::Vector, counts: Self::Vector) -> Self::Vector;
    fn is_zero(self, a: Self::Vector) -> bool;
    /// `a` in the lanes that have their bit, and else `b`.
    fn select(self, lanes: u64, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a` in the lanes where `test` is zero, and else `b`.
    fn unless(self, test: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The lanes of `table` that the low bits of `indices` name.
    fn permute(self, table: Self::Vector, indices: Self::Vector) -> Self::Vector;
    /// As many of `quads` as it holds.
    fn join(self, quads: [__m128i; 4]) -> Self::Vector;
    /// Transposes each square of four lanes of the four.
    fn transpose(self, rows: [Self::Vector; 4]) -> [Self::Vector; 4];
    /// # Safety
    /// The dword at each offset, which is signed, must be readable.
    unsafe fn gather(self, from: *const u8, offsets: Self::Vector) -> Self::Vector;
    /// # Safety
    /// The dwords of `lanes` must be writable.
    unsafe fn write_lanes(self, to: *mut u8, lanes: u64, a: Self::Vector);
    fn step<U: Usual<N>, const N: usize>(self, either: Either<U, N>) -> Step;

    #[inline(always)]
    fn get(self, row: &Row, part: usize) -> Self::Vector {
        // SAFETY: the slice has the size of a vector, and any bits are one.
        unsafe {
            row.0[part * Self::LANES..][..Self::LANES]
                .as_ptr()
                .cast::<Self::Vector>()
                .read_unaligned()
        }
    }

    #[inline(always)]
    fn set(self, row: &mut Row, part: usize, a: Self::Vector) {
        // SAFETY: as above.
        unsafe {
            row.0[part * Self::LANES..][..Self::LANES]
                .as_mut_ptr()
                .cast::<Self::Vector>()
                .write_unaligned(a)
        }
    }

    /// The same for the `lanes` of a wave of `N`.
    #[inline(always)]
    fn merge<const N: usize>(self, row: &mut Row, part: usize, lanes: u64, mut a: Self::Vector) {
        if lanes != super::all(N) {
            a = self.select(Self::bits(lanes, part), a, self.get(row, part));
        }
        self.set(row, part, a);
    }

    /// Asks for a line of the cache, which need not exist.
    #[inline(always)]
    fn prefetch(self, at: *const u8) {
        // SAFETY: every x86-64 processor has it, and it never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(at.cast()) }
    }

    /// A part's bits of a wave's mask.
    #[inline(always)]
    fn bits(lanes: u64, part: usize) -> u64 {
        lanes >> (part * Self::LANES) & super::all(Self::LANES)
    }

    /// Each lane's number in the wave, times four.
    #[inline(always)]
    fn dwords(self, part: usize) -> Self::Vector {
        const DWORDS: Row = {
            let (mut row, mut lane) = (Row::ZERO, 0);
            while lane < 64 {
                row.0[lane] = 4 * lane as u32;
                lane += 1;
            }
            row
        };
        self.get(&DWORDS, part)
    }
}

/// Implements [`Wide`] for a proof of these features. Each method is one expression of their intrinsics.
macro_rules! wide {
    ($name:ident: $lanes:literal of $vector:ty, with $features:literal if [$($feature:tt)+];
     $(fn $method:ident($($argument:ident: $ty:ty),*) -> $result:ty = $body:expr;)*
     gather($from:ident, $offsets:ident) = $gather:expr;
     write($to:ident, $bits:ident, $a:ident) = $write:expr;) => {
        #[derive(Clone, Copy)]
        pub(in crate::interpret) struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }

            #[target_feature(enable = $features)]
            #[inline(never)]
            fn apart<R>(body: impl FnOnce() -> R) -> R {
                body()
            }

            /// The closure inherits the target features.
            #[target_feature(enable = $features)]
            fn closure<U: Usual<N>, const N: usize>(self, either: Either<U, N>) -> Step {
                Box::new(move |wave: &mut Wave, context: &mut Context<'_>| either.run(self, wave, context))
            }
        }

        impl Features for $name {
            #[inline(always)]
            fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
                // SAFETY: `self` proves the features.
                unsafe { Self::apart(body) }
            }
        }

        impl Wide for $name {
            const LANES: usize = $lanes;
            type Vector = $vector;

            $(#[inline(always)]
            fn $method(self, $($argument: $ty),*) -> $result {
                // SAFETY: `self` proves the features.
                unsafe { $body }
            })*

            #[inline(always)]
            unsafe fn gather(self, $from: *const u8, $offsets: $vector) -> $vector {
                // SAFETY: `self` proves the features, and the caller the rest.
                unsafe { $gather }
            }

            #[inline(always)]
            unsafe fn write_lanes(self, $to: *mut u8, $bits: u64, $a: $vector) {
                // SAFETY: `self` proves the features, and the caller the rest.
                unsafe { $write }
            }

            fn step<U: Usual<N>, const N: usize>(self, either: Either<U, N>) -> Step {
                // SAFETY: `self` proves the features.
                unsafe { self.closure(either) }
            }
        }
    };
}

/// A transposition in terms of the four interleaving instructions.
macro_rules! transposed {
    ($rows:ident, $low:ident $high:ident $low_pairs:ident $high_pairs:ident) => {{
        let [a, b, c, d] = $rows;
        let (e, f, g, h) = ($low(a, b), $high(a, b), $low(c, d), $high(c, d));
        [
            $low_pairs(e, g),
            $high_pairs(e, g),
            $low_pairs(f, h),
            $high_pairs(f, h),
        ]
    }};
}

/// Each of eight lanes with its bit on top.
#[inline(always)]
unsafe fn top_bits(lanes: u64) -> __m256i {
    // SAFETY: the caller has AVX2.
    unsafe {
        _mm256_sllv_epi32(
            _mm256_set1_epi32(lanes as i32),
            _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24),
        )
    }
}

wide! {
    Avx2: 8 of __m256i, with "avx2,bmi1,bmi2,lzcnt,popcnt" if ["avx2" "bmi1" "bmi2" "lzcnt" "popcnt"];
    fn splat(value: u32) -> __m256i = _mm256_set1_epi32(value as i32);
    fn add(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(a, b);
    fn sub(a: __m256i, b: __m256i) -> __m256i = _mm256_sub_epi32(a, b);
    fn and(a: __m256i, b: __m256i) -> __m256i = _mm256_and_si256(a, b);
    fn or(a: __m256i, b: __m256i) -> __m256i = _mm256_or_si256(a, b);
    fn xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256(a, b);
    fn max(a: __m256i, b: __m256i) -> __m256i = _mm256_max_epu32(a, b);
    fn min(a: __m256i, b: __m256i) -> __m256i = _mm256_min_epu32(a, b);
    fn left(a: __m256i, counts: __m256i) -> __m256i = _mm256_sllv_epi32(a, counts);
    fn right(a: __m256i, counts: __m256i) -> __m256i = _mm256_srlv_epi32(a, counts);
    fn is_zero(a: __m256i) -> bool = _mm256_testz_si256(a, a) == 1;
    fn select(lanes: u64, a: __m256i, b: __m256i) -> __m256i = {
        let [a, b, top] = transmute::<[__m256i; 3], [__m256; 3]>([a, b, top_bits(lanes)]);
        _mm256_castps_si256(_mm256_blendv_ps(b, a, top))
    };
    fn unless(test: __m256i, a: __m256i, b: __m256i) -> __m256i =
        _mm256_blendv_epi8(b, a, _mm256_cmpeq_epi32(test, _mm256_setzero_si256()));
    fn permute(table: __m256i, indices: __m256i) -> __m256i = _mm256_permutevar8x32_epi32(table, indices);
    fn join(quads: [__m128i; 4]) -> __m256i = _mm256_set_m128i(quads[1], quads[0]);
    fn transpose(rows: [__m256i; 4]) -> [__m256i; 4] =
        transposed!(rows, _mm256_unpacklo_epi32 _mm256_unpackhi_epi32 _mm256_unpacklo_epi64 _mm256_unpackhi_epi64);
    gather(from, offsets) = _mm256_i32gather_epi32::<1>(from.cast(), offsets);
    // Its masked store is slow on AMD's processors.
    write(to, lanes, a) = for lane in crate::memory::active(lanes) {
        let dword = transmute::<__m256i, [u32; 8]>(a)[lane % 8];
        to.wrapping_add(4 * lane).cast::<u32>().write_unaligned(dword);
    };
}

wide! {
    Avx512: 16 of __m512i, with "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt"
        if ["avx512f" "avx512bw" "avx512dq" "avx512vl" "bmi1" "bmi2" "lzcnt" "popcnt"];
    fn splat(value: u32) -> __m512i = _mm512_set1_epi32(value as i32);
    fn add(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32(a, b);
    fn sub(a: __m512i, b: __m512i) -> __m512i = _mm512_sub_epi32(a, b);
    fn and(a: __m512i, b: __m512i) -> __m512i = _mm512_and_si512(a, b);
    fn or(a: __m512i, b: __m512i) -> __m512i = _mm512_or_si512(a, b);
    fn xor(a: __m512i, b: __m512i) -> __m512i = _mm512_xor_si512(a, b);
    fn max(a: __m512i, b: __m512i) -> __m512i = _mm512_max_epu32(a, b);
    fn min(a: __m512i, b: __m512i) -> __m512i = _mm512_min_epu32(a, b);
    fn left(a: __m512i, counts: __m512i) -> __m512i = _mm512_sllv_epi32(a, counts);
    fn right(a: __m512i, counts: __m512i) -> __m512i = _mm512_srlv_epi32(a, counts);
    fn is_zero(a: __m512i) -> bool = _mm512_test_epi32_mask(a, a) == 0;
    fn select(lanes: u64, a: __m512i, b: __m512i) -> __m512i = _mm512_mask_blend_epi32(lanes as u16, b, a);
    fn unless(test: __m512i, a: __m512i, b: __m512i) -> __m512i =
        _mm512_mask_blend_epi32(_mm512_test_epi32_mask(test, test), a, b);
    fn permute(table: __m512i, indices: __m512i) -> __m512i = _mm512_permutexvar_epi32(indices, table);
    fn join(quads: [__m128i; 4]) -> __m512i = {
        let two = _mm512_inserti32x4::<1>(_mm512_castsi128_si512(quads[0]), quads[1]);
        _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(two, quads[2]), quads[3])
    };
    fn transpose(rows: [__m512i; 4]) -> [__m512i; 4] =
        transposed!(rows, _mm512_unpacklo_epi32 _mm512_unpackhi_epi32 _mm512_unpacklo_epi64 _mm512_unpackhi_epi64);
    gather(from, offsets) = _mm512_i32gather_epi32::<1>(offsets, from.cast());
    write(to, lanes, a) = _mm512_mask_storeu_epi32(to.cast(), lanes as u16, a);
}
