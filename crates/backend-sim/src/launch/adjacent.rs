//! Accesses that run from one mapping into the next. Only reserved addresses, and the host's own,
//! can have two mappings with no gap between them.

use std::ops::Range;

use smallvec::SmallVec;

use super::access::View;
use ironwave_amdgpu_memory::{AddressSpace, Site};

/// The part of some addresses that lies in one mapping, and where its first byte is stored.
type Part = (Range<u64>, Site);

/// The parts of `span` from its start up to the first address that may not be used so.
fn parts(
    space: &mut AddressSpace,
    context: u64,
    span: &Range<u64>,
    writes: bool,
) -> SmallVec<[Part; 2]> {
    let (mut parts, mut at) = (SmallVec::new(), span.start);
    while at < span.end
        && let Some(mapping) = space.find(context, &(at..at + 1))
        && (mapping.writable || !writes)
    {
        let end = span.end.min(mapping.range.end);
        parts.push((at..end, mapping.site.clone().advanced(mapping.offset(at))));
        at = end;
    }
    parts
}

impl View<'_> {
    /// Moves a lane's bytes part by part, if `span` crosses into another mapping and ends in one.
    /// With `may_end_early` it need only cross.
    fn cross(
        &mut self,
        span: &Range<u64>,
        (writes, may_end_early): (bool, bool),
        mut visit: impl FnMut(Range<usize>, &mut [u8], Option<&mut super::spin::Watch>),
    ) -> bool {
        let parts = parts(self.space, self.dispatch.entry.context, span, writes);
        let [_, .., (last, _)] = &parts[..] else {
            return false;
        };
        if last.end < span.end && !may_end_early {
            return false;
        }
        for (range, site) in &parts {
            let within = (range.start - span.start) as usize..(range.end - span.start) as usize;
            let stored = self.token.bytes(site, 0, within.len());
            visit(within, stored, self.watch.as_deref_mut());
        }
        true
    }

    /// Reads `span` if it lies in several mappings. The end of a scalar load may lie in none.
    #[cold]
    pub(super) fn read_across(
        &mut self,
        span: &Range<u64>,
        is_scalar: bool,
        bytes: &mut [u8],
    ) -> bool {
        self.cross(span, (false, is_scalar), |within, stored, watch| {
            if let Some(watch) = watch {
                watch.read(span.start + within.start as u64, stored);
            }
            bytes[within].copy_from_slice(stored);
        })
    }

    /// Writes `span` if it lies in several mappings.
    #[cold]
    pub(super) fn write_across(&mut self, span: &Range<u64>, bytes: &[u8]) -> bool {
        self.cross(span, (true, false), |within, stored, watch| {
            let (start, new) = (span.start + within.start as u64, &bytes[within]);
            if let Some(watch) = watch {
                watch.write(ironwave_amdgpu_isa::Space::Global, start, stored, new);
            }
            stored.copy_from_slice(new);
        })
    }
}
