//! Copies and fills of boxes, made of linear and two-dimensional calls.

use std::ffi::c_void;

use ironwave_core::Result;
use ironwave_core::backend::{CopyOp, FillOp, Place, Storage, WriteValueOp};

use super::Lane;
use crate::memory::HipMemory;
use crate::sys::table::{hipErrorInvalidValue, hipMemcpyDefault};
use crate::sys::{Call, call};

/// Rows of bytes, `pitch` apart.
#[derive(Clone, Copy)]
struct Rows {
    start: *mut c_void,
    pitch: usize,
}

impl Rows {
    fn skip(self, bytes: usize) -> Self {
        let start = self.start.wrapping_byte_add(bytes);
        Self { start, ..self }
    }
}

/// The first slice of a box. A runtime knows host memory by the host's address in a copy, and by
/// the device's in a fill.
fn rows(place: &Place, as_host: bool) -> Result<Rows> {
    let start = match &place.storage {
        Storage::Host(host) => host.get().as_ptr().cast(),
        Storage::Allocation(allocation) => {
            let memory = HipMemory::of(allocation)?;
            memory.host.filter(|_| as_host).unwrap_or(memory.address).0
        }
    };
    let pitch = place.row_pitch;
    Ok(Rows { start, pitch }.skip(place.offset))
}

/// `extent` with its slices joined into one where no place has a gap between them.
fn flattened(places: &[&Place], [width, height, depth]: [usize; 3]) -> [usize; 3] {
    match (places.iter()).all(|it| it.slice_pitch == it.row_pitch * height) {
        true => [width, height * depth, 1],
        false => [width, height, depth],
    }
}

/// The shortest pattern that gives the same bytes.
fn period(pattern: &[u8]) -> &[u8] {
    let repeats = |len: &usize| {
        pattern.len().is_multiple_of(*len) && pattern[*len..] == pattern[..pattern.len() - len]
    };
    &pattern[..(1..pattern.len()).find(repeats).unwrap_or(pattern.len())]
}

impl Lane {
    /// # Safety
    /// As for [`Lane::run`], here and below.
    pub(super) unsafe fn copy(&self, op: &CopyOp) -> Result<()> {
        let (src, dst) = (rows(&op.src, true)?, rows(&op.dst, true)?);
        let [width, height, depth] = flattened(&[&op.src, &op.dst], op.extent);
        for z in 0..depth {
            let src = src.skip(z * op.src.slice_pitch);
            // SAFETY: the caller's promise.
            unsafe { self.copy_rows(src, dst.skip(z * op.dst.slice_pitch), width, height) }?;
        }
        Ok(())
    }

    unsafe fn copy_rows(&self, src: Rows, dst: Rows, width: usize, height: usize) -> Call {
        let (gpu, stream) = (&self.stream.gpu, self.stream.raw());
        // SAFETY: the caller's promise.
        let linear = |src: Rows, dst: Rows, len: usize| unsafe {
            call!(
                gpu.api,
                hipMemcpyAsync(dst.start, src.start, len, hipMemcpyDefault, stream)
            )
        };
        if height == 1 || (src.pitch, dst.pitch) == (width, width) {
            return linear(src, dst, width * height);
        }
        if src.pitch.max(dst.pitch) <= gpu.max_pitch {
            let (to, from, kind) = (dst.start, src.start, hipMemcpyDefault);
            // SAFETY: the caller's promise.
            let copied = unsafe {
                call!(
                    gpu.api,
                    hipMemcpy2DAsync(to, dst.pitch, from, src.pitch, width, height, kind, stream)
                )
            };
            // A runtime may refuse odd pitches, or a last row whose gap lies outside the memory.
            if !copied.is_err_and(|refusal| refusal.code == hipErrorInvalidValue) {
                return copied;
            }
        }
        (0..height)
            .try_for_each(|y| linear(src.skip(y * src.pitch), dst.skip(y * dst.pitch), width))
    }

    /// Fills the first row, and copies what is filled so far until that is everything. No host
    /// memory is involved, so it never blocks, and a graph can hold it.
    pub(super) unsafe fn fill(&self, op: &FillOp) -> Result<()> {
        let (first, home) = (rows(&op.dst, false)?, rows(&op.dst, true)?);
        let [mut width, mut height, depth] = flattened(&[&op.dst], op.extent);
        if op.dst.row_pitch == width {
            (width, height) = (width * height, 1);
        }
        // SAFETY: the caller's promise; every call stays within the box.
        unsafe {
            let mut done = self.seed(first.start, width, period(op.pattern()))?;
            while done < width {
                let len = done.min(width - done);
                self.copy_rows(home, home.skip(done), len, 1)?;
                done += len;
            }
            let mut done = 1;
            while done < height {
                let count = done.min(height - done);
                self.copy_rows(home, home.skip(done * home.pitch), width, count)?;
                done += count;
            }
            for z in 1..depth {
                self.copy_rows(home, home.skip(z * op.dst.slice_pitch), width, height)?;
            }
        }
        Ok(())
    }

    /// Fills `len` bytes if the runtime has a call for that, and otherwise writes `pattern` once.
    /// Gives the number of bytes that are then right.
    unsafe fn seed(&self, start: *mut c_void, len: usize, pattern: &[u8]) -> Call<usize> {
        let fits = |at: usize, size: usize| (start.addr() + at).is_multiple_of(size);
        // SAFETY: the caller's promise.
        unsafe {
            if [1, 2, 4].contains(&pattern.len()) && fits(0, pattern.len()) {
                return self.set(start, pattern, len / pattern.len()).and(Ok(len));
            }
            let mut at = 0;
            while at < pattern.len() {
                let sizes = [4, 2].into_iter();
                let mut sizes = sizes.filter(|&size| fits(at, size) && at + size <= pattern.len());
                let size = sizes.next().unwrap_or(1);
                self.set(start.byte_add(at), &pattern[at..at + size], 1)?;
                at += size;
            }
        }
        Ok(pattern.len())
    }

    /// Stores `count` aligned words of one, two or four bytes.
    unsafe fn set(&self, start: *mut c_void, word: &[u8], count: usize) -> Call {
        let (api, stream) = (&self.stream.gpu.api, self.stream.raw());
        let mut bytes = [0; 4];
        bytes[..word.len()].copy_from_slice(word);
        let value = u32::from_le_bytes(bytes);
        // SAFETY: the caller's promise.
        unsafe {
            match word.len() {
                1 => call!(api, hipMemsetD8Async(start, value as u8, count, stream)),
                2 => call!(api, hipMemsetD16Async(start, value as u16, count, stream)),
                _ => call!(api, hipMemsetD32Async(start, value as i32, count, stream)),
            }
        }
    }

    pub(super) unsafe fn write_value(&self, op: &WriteValueOp) -> Result<()> {
        let (api, stream) = (&self.stream.gpu.api, self.stream.raw());
        let (memory, bytes) = (HipMemory::of(&op.dst.allocation)?, op.value.to_le_bytes());
        let at = memory.address.0.wrapping_byte_add(op.dst.offset);
        // SAFETY: the caller's promise. A runtime is done with a pageable source when it returns.
        let written = unsafe {
            match op.dst.len {
                4 => self.set(at, &bytes[..4], 1),
                // Two fills would show a reader half of the value.
                _ => call!(api, hipStreamWriteValue64?(stream, at, op.value, 0)).or_else(|_| {
                    let home = memory.host.unwrap_or(memory.address).0;
                    let (to, from) = (home.byte_add(op.dst.offset), bytes.as_ptr().cast());
                    call!(api, hipMemcpyAsync(to, from, 8, hipMemcpyDefault, stream))
                }),
            }
        };
        Ok(written?)
    }
}

#[cfg(test)]
mod tests {
    use super::period;

    #[test]
    fn a_pattern_shrinks_to_its_period() {
        assert_eq!(period(&[0; 20]), [0]);
        assert_eq!(period(&[1, 2, 1, 2, 1, 2]), [1, 2]);
        assert_eq!(period(&[1, 2, 1]), [1, 2, 1]);
        assert_eq!(period(&[7]), [7]);
    }
}
