//! C strings with no heap, and the one setting that both hooks read.

use core::ffi::c_char;

/// Bytes and a terminating NUL, in `N` bytes at most.
#[derive(Clone, Copy)]
pub(crate) struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Text<N> {
    pub const EMPTY: Self = Self {
        bytes: [0; N],
        length: 0,
    };

    /// Makes it `parts`, one after another, unless those do not fit.
    pub fn set(&mut self, parts: &[&[u8]]) -> Option<&Self> {
        let length = parts.iter().map(|part| part.len()).sum();
        let bytes = parts.iter().copied().flatten().chain(&[0]);
        let room = self.bytes.get_mut(..=length)?;
        room.iter_mut()
            .zip(bytes)
            .for_each(|(to, from)| *to = *from);
        self.length = length;
        Some(self)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.bytes.as_ptr().cast()
    }
}

/// Whether this value of `IRONWAVE_BACKEND` means the simulator.
pub(crate) fn is_simulator(backend: &[u8]) -> bool {
    backend.trim_ascii().is_empty() || backend.trim_ascii().eq_ignore_ascii_case(b"sim")
}

/// The bytes of a C string, of which null has none.
///
/// # Safety
/// It must be null or a C string that stays as it is while the result is used.
pub(crate) unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    match text.is_null() {
        true => &[],
        // SAFETY: the caller's promise.
        false => unsafe { core::ffi::CStr::from_ptr(text) }.to_bytes(),
    }
}
