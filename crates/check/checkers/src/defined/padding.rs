//! The padding of OpenCL C's vectors of three elements.
//!
//! Compilers load, compute on and store the fourth element with the others, so a correct program
//! can leave a computed value there. Machine code has no types, and the shape must tell.

use super::shadow::{Level, Shadow};

/// The bits of the dword at `offset` that look like such padding: the last quarter of an aligned
/// vector that is stored whole and otherwise defined. `width` is the store's, and `declared` the
/// type of the kernel's parameter.
pub(crate) fn padding(shadow: &Shadow, offset: usize, width: u32, declared: &str) -> u32 {
    let element = declared.trim_end_matches('*');
    if element.ends_with(['2', '4', '8', '6']) {
        return 0;
    }
    let follows = |vector: usize, defined: usize| {
        let start = offset / vector * vector;
        offset >= start + defined && !shadow.any(start..start + defined)
    };
    match width {
        4 if element.ends_with('3') => 0xff00_0000,
        8 if follows(8, 4) => 0xffff_0000,
        16 if follows(16, 12) || follows(32, 24) => u32::MAX,
        _ => 0,
    }
}
