//! The allocator of Ironwave's C libraries.

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator. When that fails in a checked process, the check is inconclusive, and so
/// does not blame the program for the abort that follows.
pub struct Allocator;

#[inline]
fn watched(pointer: *mut u8, size: usize) -> *mut u8 {
    if pointer.is_null() {
        report(size);
    }
    pointer
}

#[cold]
fn report(size: usize) {
    /// No machine has this much, so the program has asked for it, and gets an error.
    const ABSURD: u64 = 1 << 40;
    if let Some(log) = crate::ATTACHED.get().filter(|_| (size as u64) < ABSURD) {
        let cause = format_args!("Ironwave ran out of memory, and could not allocate {size} bytes");
        crate::record(log, cause);
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.realloc(pointer, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
