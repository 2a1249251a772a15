//! Reads and writes through a C caller's pointers. Null is an invalid input.

use std::ffi::{CStr, OsStr, c_char};
use std::ptr::NonNull;

use crate::status::{Error, Result};

/// No real input comes near this. A size that is negative as an `int` lies above it.
pub(crate) const MAX_BYTES: usize = 1 << 30;

/// Where a result goes.
pub(crate) struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// `pointer` is null, or stays writable for what is then written.
    pub unsafe fn new(pointer: *mut T) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or(Error::InvalidInput)
    }

    pub fn set(self, value: T) {
        // SAFETY: promised to `new`.
        unsafe { self.0.write(value) }
    }
}

impl Out<c_char> {
    pub fn fill(self, bytes: &[u8]) {
        let (from, to) = (bytes.as_ptr(), self.0.as_ptr().cast());
        // SAFETY: promised to `new`.
        unsafe { from.copy_to_nonoverlapping(to, bytes.len()) }
    }
}

/// `pointer` is null or a C string.
pub(crate) unsafe fn bytes<'a>(pointer: *const c_char) -> Result<&'a [u8]> {
    if pointer.is_null() {
        return Err(Error::InvalidInput);
    }
    // SAFETY: the caller's contract.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// `pointer` is null or holds `count` elements.
pub(crate) unsafe fn array<'a, T>(
    pointer: *const T,
    count: impl TryInto<usize>,
) -> Result<&'a [T]> {
    let count = count.try_into().or(Err(Error::InvalidInput))?;
    if count == 0 {
        return Ok(&[]);
    }
    if pointer.is_null() || count > MAX_BYTES / size_of::<T>() {
        return Err(Error::InvalidInput);
    }
    // SAFETY: the caller's contract.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// `pointer` is null or holds `count` pointers, each null or a C string.
pub(crate) unsafe fn strings<'a>(
    pointer: *const *const c_char,
    count: impl TryInto<usize>,
) -> Result<Vec<&'a [u8]>> {
    // SAFETY: the caller's contract.
    unsafe {
        array(pointer, count)?
            .iter()
            .map(|text| bytes(*text))
            .collect()
    }
}

/// An option or a path.
#[cfg(unix)]
pub(crate) fn os_string(bytes: &[u8]) -> std::ffi::OsString {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

/// An option or a path.
#[cfg(not(unix))]
pub(crate) fn os_string(bytes: &[u8]) -> std::ffi::OsString {
    OsStr::new(&*String::from_utf8_lossy(bytes)).into()
}
