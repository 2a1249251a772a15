//! Fills of a box with a pattern of any size.
//!
//! OpenCL fills only a line, with an aligned pattern whose size is a power of two up to 128.
//! Any other fill writes its first bytes, then doubles them by copies: along the row, down the
//! rows, and through the slices.

use ironwave_core::Result;
use opencl_sys as cl;

use super::copy::{Base, Extent, Side, copy, with_scratch};
use super::steps::{Steps, enqueue};
use crate::memory::buffer;

const LARGEST_NATIVE_PATTERN: usize = 128;
/// The most bytes that the host repeats by itself, to save the first doublings.
const SEED: usize = 64 << 10;

/// # Safety
/// The box must lie in memory that stays valid until the steps have finished.
pub(super) unsafe fn fill(
    steps: &mut Steps<'_>,
    dst: Side,
    extent: Extent,
    pattern: &[u8],
) -> Result<()> {
    let Base::Buffer(target) = dst.base else {
        // SAFETY: the caller's promise, and the scratch box has this extent.
        return with_scratch(steps, extent, |steps, scratch| unsafe {
            fill(steps, scratch, extent, pattern)?;
            copy(steps, scratch, dst, extent)
        });
    };
    let extent = if dst.is_contiguous(extent) {
        [extent.iter().product(), 1, 1]
    } else {
        extent
    };
    let width = extent[0];
    let mut done = [width, 1, 1];
    // SAFETY: every step stays inside the box, and the driver copies the pattern during the call.
    unsafe {
        if let Some(unit) = native_pattern(pattern, dst.offset) {
            let (bytes, size) = (unit.as_ptr().cast(), unit.len());
            enqueue!(
                steps,
                clEnqueueFillBuffer(target, bytes, size, dst.offset, width)
            )?;
        } else {
            let mut bytes = pattern.repeat((width.min(SEED) / pattern.len()).max(1));
            done[0] = bytes.len();
            let (flags, host) = (cl::CL_MEM_COPY_HOST_PTR, bytes.as_mut_ptr().cast());
            let seed = buffer(steps.context(), flags, done[0], host)?;
            let src = Side::packed(Base::Buffer(seed.raw()), done);
            copy(steps, src, dst, done)?;
        }
        for (axis, pitch) in [1, dst.row, dst.slice].into_iter().enumerate() {
            while done[axis] < extent[axis] {
                let mut part = done;
                part[axis] = done[axis].min(extent[axis] - done[axis]);
                copy(steps, dst, dst.advanced(done[axis] * pitch), part)?;
                done[axis] += part[axis];
            }
        }
    }
    Ok(())
}

/// The longest prefix that repeats to `pattern` and that the driver can fill with at `offset`.
fn native_pattern(pattern: &[u8], offset: usize) -> Option<&[u8]> {
    let sizes = (0..=LARGEST_NATIVE_PATTERN.ilog2()).rev().map(|n| 1 << n);
    sizes
        .filter(|&size| offset.is_multiple_of(size) && pattern.len().is_multiple_of(size))
        .map(|size| &pattern[..size])
        .find(|&unit| pattern.chunks(unit.len()).all(|chunk| chunk == unit))
}

#[cfg(test)]
mod tests {
    use super::native_pattern;

    #[test]
    fn a_native_pattern_is_aligned_and_repeats_to_the_whole() {
        assert_eq!(native_pattern(&[1, 2, 3, 4], 8), Some(&[1, 2, 3, 4][..]));
        assert_eq!(native_pattern(&[1, 2, 3, 4], 2), None);
        assert_eq!(native_pattern(&[1, 2, 1, 2], 2), Some(&[1, 2][..]));
        assert_eq!(native_pattern(&[1, 2, 3], 0), None);
        assert_eq!(native_pattern(&[0; 12], 0), Some(&[0; 4][..]));
        assert_eq!(native_pattern(&[0; 512], 0), Some(&[0; 128][..]));
    }
}
