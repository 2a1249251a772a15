//! A vector that the signal handler can use: it lies outside the heap, and zeros are an empty one.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::sys;

/// The bytes that a list starts with, and keeps when it is cleared.
const LEAST: u64 = 256 << 10;

/// Zeros must be a valid `T`.
#[repr(C)]
pub(super) struct List<T> {
    start: u64,
    bytes: u64,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Copy> List<T> {
    /// Adds an item of any value, unless there is no memory.
    pub fn grow(&mut self) -> Option<&mut T> {
        if ((self.len + 1) * size_of::<T>()) as u64 > self.bytes {
            self.resize(LEAST.max(2 * self.bytes))?;
        }
        self.len += 1;
        self.last_mut()
    }

    /// Adds an item, and says whether there was memory.
    pub fn push(&mut self, item: T) -> bool {
        // SAFETY: it is a reference.
        let write = |room: &mut T| unsafe { sys::copy(&item, room) };
        self.grow().map(write).is_some()
    }

    pub fn swap_remove(&mut self, index: usize) {
        self[index] = self[self.len - 1];
        self.len -= 1;
    }

    pub fn clear(&mut self) {
        self.len = 0;
        if self.bytes > LEAST {
            self.resize(LEAST);
        }
    }

    fn resize(&mut self, bytes: u64) -> Option<()> {
        let args = [self.start, self.bytes, bytes, libc::MREMAP_MAYMOVE as u64];
        self.start = match self.start {
            0 => sys::map(bytes)?,
            // SAFETY: the mapping is this list's, and nothing borrows it.
            _ => u64::try_from(unsafe { sys::call(libc::SYS_mremap, args) }).ok()?,
        };
        self.bytes = bytes;
        // SAFETY: it is only advice, which spares a long list most of its page faults.
        unsafe {
            sys::call(
                libc::SYS_madvise,
                [self.start, bytes, libc::MADV_HUGEPAGE as u64],
            )
        };
        Some(())
    }

    fn first(&self) -> *mut T {
        match self.start {
            0 => std::ptr::dangling_mut(),
            start => start as *mut T,
        }
    }
}

impl<T: Copy> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are mapped, and are zeros or were written.
        unsafe { std::slice::from_raw_parts(self.first(), self.len) }
    }
}

impl<T: Copy> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.first(), self.len) }
    }
}
