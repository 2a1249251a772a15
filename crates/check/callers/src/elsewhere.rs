//! Systems whose loader is not asked: all code counts as the program's own.

use std::ffi::{CStr, c_void};
use std::ops::Range;

pub(crate) fn stack() -> Range<usize> {
    0..0
}

pub(crate) fn symbol(_: &CStr) -> *mut c_void {
    std::ptr::null_mut()
}

pub(crate) fn file_at(_: usize) -> Option<String> {
    Some(String::new())
}
