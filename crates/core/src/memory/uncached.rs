//! A copy for bytes that this thread will not read again.

/// Copies past the cache, which saves reading the destination first.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(crate) unsafe fn stream_copy(src: *const u8, dst: *mut u8, len: usize) {
    let done = dst.align_offset(64).min(len);
    // SAFETY: the caller's promise. The stores are aligned, and fenced before anyone can look.
    unsafe {
        std::ptr::copy_nonoverlapping(src, dst, done);
        #[cfg(target_arch = "x86_64")]
        let done = {
            use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
            let words = (len - done) / 16;
            let (src, dst) = (
                src.add(done).cast::<__m128i>(),
                dst.add(done).cast::<__m128i>(),
            );
            for at in 0..words {
                _mm_stream_si128(dst.add(at), src.add(at).read_unaligned());
            }
            _mm_sfence();
            done + 16 * words
        };
        std::ptr::copy_nonoverlapping(src.add(done), dst.add(done), len - done);
    }
}
