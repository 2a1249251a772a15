//! Gives back the pages of huge buffers that kernels have only cleared.
//!
//! A program that sizes its buffers by the device may clear gigabytes with a kernel of its own, and
//! then use few of them.

use std::ops::Range;

use ironwave_amdgpu_memory::{Mapping, MemoryToken, Site};

/// Smaller buffers keep their pages, because using one again costs a page fault.
const HUGE: u64 = 1 << 30;

/// Whether writes to a mapping must be noted.
#[inline]
pub(super) fn follows(mapping: &Mapping) -> bool {
    mapping.range.end - mapping.range.start >= HUGE
}

/// What kernels have written to huge buffers since the last [`Written::release_zeros`].
#[derive(Default)]
pub(crate) struct Written(Vec<Stores>);

struct Stores {
    /// The address and the bytes of a mapping.
    base: u64,
    site: Site,
    /// From the first written byte to the last, and about how many were written.
    span: Range<u64>,
    bytes: u64,
}

impl Written {
    /// Notes that about `bytes` bytes within `span` were written.
    #[inline]
    pub(super) fn note(&mut self, mapping: &Mapping, span: &Range<u64>, bytes: u64) {
        if follows(mapping) {
            self.add(mapping, span, bytes);
        }
    }

    fn add(&mut self, mapping: &Mapping, span: &Range<u64>, bytes: u64) {
        let base = mapping.range.start;
        match self.0.iter_mut().find(|it| it.base == base) {
            Some(it) => {
                it.span = it.span.start.min(span.start)..it.span.end.max(span.end);
                it.bytes += bytes;
            }
            None => self.0.push(Stores {
                base,
                site: mapping.site.clone(),
                span: span.clone(),
                bytes,
            }),
        }
    }

    /// Looks for zeros only where the stores were dense, so that it takes less time than they did.
    #[inline]
    pub(super) fn release_zeros(&mut self, token: &mut MemoryToken) {
        while let Some(it) = self.0.pop() {
            let len = it.span.end - it.span.start;
            if it.bytes >= (len / 8).max(32 << 10) {
                token.release_zeros(&it.site, (it.span.start - it.base) as usize, len as usize);
            }
        }
    }
}
