//! The allocator of Ironwave's C libraries.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

/// The system's allocator. When that fails, the process ends with a message, and a check is
/// inconclusive. Outside a check, zeroed memory may still be refused: that is how the libraries ask
/// for as much as the program wants.
pub struct Allocator;

#[inline]
fn watched(pointer: *mut u8, size: usize, may_fail: bool) -> *mut u8 {
    if pointer.is_null() {
        report(size, may_fail);
    }
    pointer
}

#[cold]
fn report(size: usize, may_fail: bool) {
    /// No machine has this much, so the program has asked for it, and gets an error.
    const ABSURD: u64 = 1 << 40;
    let cause = format_args!("Ironwave ran out of memory, and could not allocate {size} bytes");
    match crate::ATTACHED.get() {
        _ if size as u64 >= ABSURD => return,
        Some(log) => crate::record(log, cause),
        None if may_fail => return,
        None => _ = writeln!(io::stderr(), "error: {cause}"),
    }
    std::process::abort();
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.alloc(layout) }, layout.size(), false)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.alloc_zeroed(layout) }, layout.size(), true)
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(
            unsafe { System.realloc(pointer, layout, size) },
            size,
            false,
        )
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
