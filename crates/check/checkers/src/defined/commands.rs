//! What copies, fills, value writes and closures do to the shadow.

use std::ops::Range;
use std::sync::Arc;

use super::contents::Contents;
use super::report::{self, Use};
use super::shadow::{Dwords, Extent, Level};
use super::{is_map, poison};
use crate::Checker;
use ironwave_amdgpu_memory::{MemoryToken, Pages, Site};

/// A position in pages that have a shadow of their own.
type Place = (Arc<Pages>, usize);

impl Checker {
    /// Notes that `len` bytes, from `offset` after `site`, now hold defined values.
    pub(crate) fn define(&mut self, site: &Site, offset: usize, len: usize) {
        let (pages, start) = self.place(site, offset);
        if pages.may_be_undefined() {
            self.with_shadow(&pages, |state| state.shadow.define(start..start + len));
        }
    }

    /// The host's side of a copy may lie in a pinned allocation.
    fn place(&self, site: &Site, offset: usize) -> Place {
        let start = site.offset() + offset;
        let address = site.pages.address() + start as u64;
        let pinned = site.pages.is_borrowed().then(|| {
            let (base, pages) = self.defined.host_visible.range(..=address).next_back()?;
            let pages = pages.upgrade()?;
            (address - base < pages.len() as u64).then(|| (pages, (address - base) as usize))
        });
        pinned
            .flatten()
            .unwrap_or_else(|| (site.pages.clone(), start))
    }

    /// Moves the shadow of a row before its bytes. Only a race could tell that from moving both at once.
    pub(crate) fn follow_copy(
        &mut self,
        from: (&Site, usize),
        to: (&Site, usize),
        len: usize,
        token: &mut MemoryToken,
    ) {
        self.define(to.0, to.1, len);
        let (source, start) = self.place(from.0, from.1);
        if !source.may_be_undefined() {
            return;
        }
        let (range, (target, at)) = (start..start + len, self.place(to.0, to.1));
        if target.is_borrowed() || self.with_shadow(&target, |state| state.is_host_visible) {
            return self.download(&source, range);
        }
        let mut runs = Vec::new();
        self.with_shadow(&source, |state| {
            if state.is_host_visible {
                let whole = Site::new(source.clone());
                let bytes = token.bytes(&whole, 0, source.len());
                poison::reconcile(&mut state.shadow, bytes, range.clone());
            }
            let mut keep =
                |bytes: Range<usize>, run| runs.push((bytes.start - start, bytes.len(), run));
            state.shadow.visit(range, 0, &mut keep);
        });
        target.with_state(|state| {
            for (offset, len, run) in runs {
                let at = at + offset;
                match run {
                    Extent::Unwritten(origin) => {
                        state
                            .shadow
                            .unwrite(at..at + len, origin.wrapping_sub(at as u64));
                    }
                    Extent::Stored(taint) => state.shadow.set(at, len, taint),
                }
            }
        });
    }

    fn download(&mut self, source: &Pages, range: Range<usize>) {
        let found = self.with_shadow(source, |state| report::computed(&state.shadow, range));
        let command = self.running;
        let (used, verb) = match is_map(command.call) {
            true => (Use::Map, "maps"),
            false => (Use::Download(command.call), "downloads"),
        };
        for computed in found {
            self.report_undefined(computed.origin, used, computed.count, || {
                let offset = computed.offset;
                vec![command.side(format!(
                    "{verb} the value, at offset {offset} of its source"
                ))]
            });
        }
    }
}
