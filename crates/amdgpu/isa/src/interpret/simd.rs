//! Chooses the host's vector instructions at run time.
//!
//! Lane code is written once, generic over [`Simd`], and compiled twice: for AVX2 and portably.

use super::context::Context;
use super::registers::{Half, Row};
use super::steps::{Step, VectorStep};
use crate::{Vectors, Wave};

/// Some vector instructions that code can be compiled for.
pub(super) trait Features: Copy {
    /// Runs `body` in a function of its own, so that its callers share one copy of it.
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R;
}

/// The few whole-wave operations that a compiler does not vectorise well by itself.
pub(super) trait Simd: Features {
    /// 32 lanes in a form that the compiler keeps in the host's registers.
    type Packed: bytemuck::Pod;
    fn pack(self, half: Half) -> Self::Packed;
    /// A dword for each lane, whose top bit is the lane's bit of `mask`.
    fn expand(self, mask: u32) -> Half;
    /// The top bit of each lane.
    fn compress(self, half: &Half) -> u32;
    /// Copies the lanes of `mask` to one half of a row.
    fn blend_half(self, to: &mut Row, half: usize, from: Self::Packed, mask: u64);
    /// Copies the lanes of `mask`.
    #[inline(always)]
    fn blend_packed(self, to: &mut Row, from: [Self::Packed; 2], mask: u64) {
        self.blend_half(to, 0, from[0], mask);
        self.blend_half(to, 1, from[1], mask);
    }
    #[inline(always)]
    fn blend(self, to: &mut Row, from: &Row, mask: u64) {
        match mask {
            u64::MAX => to.0 = from.0,
            _ => self.blend_packed(to, bytemuck::cast(from.0), mask),
        }
    }
    /// Whether any lane is a NaN as a single.
    fn has_nan(self, row: [u32; 64]) -> bool;
    /// Whether the lanes of `mask` equal the first of their aligned group of eight, and whether
    /// they rise from it by `step`. The mask must have whole groups.
    fn groups(self, row: &Row, mask: u64, step: u32) -> (bool, bool);
    /// Whether each of the first 32 or 64 `lanes` is the one before plus `step`.
    fn rises(self, row: &Row, step: u32, lanes: usize) -> bool;
    /// Asks for the `len` bytes that a later wave of a streaming kernel is likely to want.
    fn prefetch(self, _window: &[u8], _len: usize) {}
    /// The lanes that hold `value`.
    fn equal(self, row: &Row, value: u32) -> u64;
    /// The least and the greatest of the lanes of `mask`.
    fn range(self, row: &Row, mask: u64) -> (u32, u32);
    /// Joins the low and high dwords of eight lanes, in an order that only `unzip` knows.
    fn zip(self, low: [u32; 8], high: [u32; 8]) -> [u64; 8];
    fn unzip(self, values: [u64; 8]) -> ([u32; 8], [u32; 8]);
}

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    type Packed = Half;

    #[inline(always)]
    fn pack(self, half: Half) -> Half {
        half
    }

    fn expand(self, mask: u32) -> Half {
        std::array::from_fn(|lane| mask >> lane << 31)
    }

    fn compress(self, half: &Half) -> u32 {
        (half.iter().rev()).fold(0, |mask, &lane| mask << 1 | lane >> 31)
    }

    fn blend_half(self, to: &mut Row, half: usize, from: Half, mask: u64) {
        let lanes = crate::memory::active(mask).filter(|lane| lane / 32 == half);
        lanes.for_each(|lane| to.0[lane] = from[lane % 32]);
    }

    fn has_nan(self, row: [u32; 64]) -> bool {
        row.iter()
            .fold(false, |any, &lane| any | f32::from_bits(lane).is_nan())
    }

    fn groups(self, row: &Row, mask: u64, step: u32) -> (bool, bool) {
        let rises = |by: u32| {
            crate::memory::active(mask)
                .all(|i| row.0[i].wrapping_sub(row.0[i & !7]) == (i as u32 & 7) * by)
        };
        (rises(0), rises(step))
    }

    fn rises(self, row: &Row, step: u32, lanes: usize) -> bool {
        (row.0[..lanes].array_windows()).all(|[before, lane]| before.wrapping_add(step) == *lane)
    }

    fn equal(self, row: &Row, value: u32) -> u64 {
        row.0
            .iter()
            .rev()
            .fold(0, |mask, &lane| mask << 1 | u64::from(lane == value))
    }

    fn range(self, row: &Row, mask: u64) -> (u32, u32) {
        let values = crate::memory::active(mask).map(|lane| row.0[lane]);
        values.fold((u32::MAX, 0), |(least, most), value| {
            (least.min(value), most.max(value))
        })
    }

    #[inline(always)]
    fn zip(self, low: [u32; 8], high: [u32; 8]) -> [u64; 8] {
        std::array::from_fn(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    #[inline(always)]
    fn unzip(self, values: [u64; 8]) -> ([u32; 8], [u32; 8]) {
        (
            values.map(|value| value as u32),
            values.map(|value| (value >> 32) as u32),
        )
    }
}

impl Features for Portable {
    #[inline(never)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

/// The vector instructions in use.
#[derive(Clone, Copy)]
pub(super) struct Host(Option<Native>);

/// The best vector instructions that this build has. Only for these is each function compiled
/// into a loop of its own, since there are hundreds.
#[derive(Clone, Copy)]
pub(super) struct Native(#[cfg(target_arch = "x86_64")] avx2::Avx2);

impl Native {
    fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        return avx2::Avx2::detect().map(Self);
        #[cfg(not(target_arch = "x86_64"))]
        Some(Self())
    }

    pub fn step(self, step: impl VectorStep) -> Step {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: an `Avx2` proves that the features were detected.
        return unsafe { avx2::step(self.0, step) };
        #[cfg(not(target_arch = "x86_64"))]
        portable(step)
    }
}

impl Host {
    pub fn new(vectors: Vectors) -> Self {
        Self(Native::detect().filter(|_| vectors != Vectors::Portable))
    }

    pub fn native(self) -> Option<Native> {
        self.0
    }

    pub fn step(self, step: impl VectorStep) -> Step {
        match self.0 {
            Some(native) => native.step(step),
            None => portable(step),
        }
    }
}

/// Rows as plain arrays.
#[inline(always)]
pub(super) fn lanes_of(rows: &mut [Row]) -> &mut [[u32; 64]] {
    // SAFETY: a row is its array, more strictly aligned and with no padding.
    unsafe { std::slice::from_raw_parts_mut(rows.as_mut_ptr().cast(), rows.len()) }
}

fn portable(step: impl VectorStep) -> Step {
    Box::new(move |wave: &mut Wave, context: &mut Context<'_>| step.run(Portable, wave, context))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::*;

    /// Proof that the processor has AVX2, FMA and the bit instructions that come with them.
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Avx2(());

    impl Avx2 {
        pub fn detect() -> Option<Self> {
            let present = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("fma")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt")
                && is_x86_feature_detected!("popcnt");
            present.then_some(Self(()))
        }
    }

    /// The closure inherits the target features.
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    pub(super) fn step(simd: Avx2, step: impl VectorStep) -> Step {
        Box::new(move |wave: &mut Wave, context: &mut Context<'_>| step.run(simd, wave, context))
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    fn outlined<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn vectors(row: &Row) -> &[__m256i; 8] {
        // SAFETY: a row has the size and at least the alignment of eight vectors; any bits are valid.
        unsafe { &*std::ptr::from_ref(row).cast() }
    }

    #[inline(always)]
    fn vectors_mut(row: &mut Row) -> &mut [__m256i; 8] {
        // SAFETY: as in `vectors`.
        unsafe { &mut *std::ptr::from_mut(row).cast() }
    }

    impl Avx2 {
        /// Lanes `8 * group` onward, with their bit of `mask` on top.
        #[inline(always)]
        fn top_bits(self, mask: u64, group: usize) -> __m256i {
            let top = 31 - (group as i32 % 4) * 8;
            // SAFETY: `self` proves the features.
            unsafe {
                let word = _mm256_set1_epi32((mask >> (group / 4 * 32)) as i32);
                let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                _mm256_sllv_epi32(word, _mm256_sub_epi32(_mm256_set1_epi32(top), lanes))
            }
        }
    }

    impl Features for Avx2 {
        #[inline(always)]
        fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
            // SAFETY: `self` proves the features.
            unsafe { outlined(body) }
        }
    }

    impl Simd for Avx2 {
        type Packed = [__m256i; 4];

        #[inline(always)]
        fn pack(self, half: Half) -> Self::Packed {
            let groups = half.as_chunks::<8>().0;
            [
                cast(groups[0]),
                cast(groups[1]),
                cast(groups[2]),
                cast(groups[3]),
            ]
        }

        #[inline(always)]
        fn expand(self, mask: u32) -> Half {
            let mask = u64::from(mask);
            cast([
                self.top_bits(mask, 0),
                self.top_bits(mask, 1),
                self.top_bits(mask, 2),
                self.top_bits(mask, 3),
            ])
        }

        #[inline(always)]
        fn compress(self, half: &Half) -> u32 {
            let v: [__m256i; 4] = cast(*half);
            // SAFETY: `self` proves the features.
            unsafe {
                let bytes = _mm256_packs_epi16(
                    _mm256_packs_epi32(v[0], v[1]),
                    _mm256_packs_epi32(v[2], v[3]),
                );
                let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
                _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order)) as u32
            }
        }

        #[inline(always)]
        fn blend_half(self, to: &mut Row, half: usize, from: Self::Packed, mask: u64) {
            let from: [__m256; 4] = cast(from);
            for (group, to) in vectors_mut(to).as_chunks_mut::<4>().0[half]
                .iter_mut()
                .enumerate()
            {
                // SAFETY: `self` proves the features, and `to` is a reference. Reading it as
                // volatile keeps this from becoming a masked store, which is slow on AMD processors.
                *to = unsafe {
                    _mm256_castps_si256(_mm256_blendv_ps(
                        _mm256_castsi256_ps(std::ptr::read_volatile(to)),
                        from[group],
                        _mm256_castsi256_ps(self.top_bits(mask, 4 * half + group)),
                    ))
                };
            }
        }

        #[inline(always)]
        fn has_nan(self, row: [u32; 64]) -> bool {
            let v: [__m256; 8] = cast(row);
            // SAFETY: `self` proves the features.
            unsafe {
                let mut any = _mm256_setzero_ps();
                for &[a, b] in v.as_chunks().0 {
                    any = _mm256_or_ps(any, _mm256_cmp_ps::<_CMP_UNORD_Q>(a, b));
                }
                _mm256_movemask_ps(any) != 0
            }
        }

        #[inline(always)]
        fn groups(self, row: &Row, mask: u64, step: u32) -> (bool, bool) {
            // SAFETY: `self` proves the features.
            unsafe {
                let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                let ramp = _mm256_mullo_epi32(lanes, _mm256_set1_epi32(step as i32));
                let (mut varies, mut strays) = (_mm256_setzero_si256(), _mm256_setzero_si256());
                for (group, &values) in vectors(row).iter().enumerate() {
                    if mask != u64::MAX && mask >> (8 * group) & 1 == 0 {
                        continue;
                    }
                    let rise = _mm256_sub_epi32(
                        values,
                        _mm256_broadcastd_epi32(_mm256_castsi256_si128(values)),
                    );
                    varies = _mm256_or_si256(varies, rise);
                    strays = _mm256_or_si256(strays, _mm256_xor_si256(rise, ramp));
                }
                (
                    _mm256_testz_si256(varies, varies) == 1,
                    _mm256_testz_si256(strays, strays) == 1,
                )
            }
        }

        #[inline(always)]
        fn rises(self, row: &Row, step: u32, lanes: usize) -> bool {
            // SAFETY: `self` proves the features.
            unsafe {
                let numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                let ramp = _mm256_mullo_epi32(numbers, _mm256_set1_epi32(step as i32));
                let mut expected = _mm256_add_epi32(ramp, _mm256_set1_epi32(row.0[0] as i32));
                let mut strays = _mm256_setzero_si256();
                for (group, &values) in vectors(row).iter().enumerate() {
                    if group == 4 && lanes == 32 {
                        break;
                    }
                    strays = _mm256_or_si256(strays, _mm256_xor_si256(values, expected));
                    expected = _mm256_add_epi32(expected, _mm256_set1_epi32(8 * step as i32));
                }
                _mm256_testz_si256(strays, strays) == 1
            }
        }

        #[inline(always)]
        fn prefetch(self, window: &[u8], len: usize) {
            const WAVES_AHEAD: usize = 8;
            for line in (0..len).step_by(64) {
                let ahead = window.as_ptr().wrapping_add(WAVES_AHEAD * len + line);
                // SAFETY: `self` proves the features, and a prefetch of any address is harmless.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(ahead.cast()) };
            }
        }

        #[inline(always)]
        fn equal(self, row: &Row, value: u32) -> u64 {
            let mut same = Row::ZERO;
            for (same, &values) in vectors_mut(&mut same).iter_mut().zip(vectors(row)) {
                // SAFETY: `self` proves the features.
                *same = unsafe { _mm256_cmpeq_epi32(values, _mm256_set1_epi32(value as i32)) };
            }
            u64::from(self.compress(same.half(1))) << 32 | u64::from(self.compress(same.half(0)))
        }

        #[inline(always)]
        fn range(self, row: &Row, mask: u64) -> (u32, u32) {
            // SAFETY: `self` proves the features.
            unsafe {
                let ones = _mm256_set1_epi32(-1);
                let (mut least, mut most) = (ones, _mm256_setzero_si256());
                if mask == u64::MAX {
                    for &values in vectors(row) {
                        least = _mm256_min_epu32(least, values);
                        most = _mm256_max_epu32(most, values);
                    }
                } else {
                    for (group, &values) in vectors(row).iter().enumerate() {
                        let idle = _mm256_srai_epi32::<31>(self.top_bits(!mask, group));
                        least = _mm256_min_epu32(least, _mm256_or_si256(idle, values));
                        most = _mm256_max_epu32(most, _mm256_andnot_si256(idle, values));
                    }
                }
                // One reduction finds both: the greatest is the complement of the least complement.
                let most = _mm256_xor_si256(most, ones);
                let both = _mm256_min_epu32(
                    _mm256_unpacklo_epi32(least, most),
                    _mm256_unpackhi_epi32(least, most),
                );
                let both = _mm_min_epu32(
                    _mm256_castsi256_si128(both),
                    _mm256_extracti128_si256::<1>(both),
                );
                let both = _mm_cvtsi128_si64(_mm_min_epu32(both, _mm_unpackhi_epi64(both, both)));
                (both as u32, !(both >> 32) as u32)
            }
        }

        #[inline(always)]
        fn zip(self, low: [u32; 8], high: [u32; 8]) -> [u64; 8] {
            let (low, high) = (cast(low), cast(high));
            // SAFETY: `self` proves the features.
            cast(unsafe {
                [
                    _mm256_unpacklo_epi32(low, high),
                    _mm256_unpackhi_epi32(low, high),
                ]
            })
        }

        #[inline(always)]
        fn unzip(self, values: [u64; 8]) -> ([u32; 8], [u32; 8]) {
            let [a, b]: [__m256; 2] = cast(values);
            // SAFETY: `self` proves the features.
            unsafe {
                (
                    cast(_mm256_shuffle_ps::<0x88>(a, b)),
                    cast(_mm256_shuffle_ps::<0xdd>(a, b)),
                )
            }
        }
    }
}
