//! Which pages to protect, and how, for a set of watches.

use std::ops::Range;

use super::sys::PAGE;
use crate::Watch;

/// Pages with one protection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub start: u64,
    pub end: u64,
    /// Whether loads fault too.
    pub loads: bool,
    /// Whether a correct program may fault here.
    pub shared: bool,
    pub private: bool,
    pub watcher: u64,
}

/// Joins watches that are alike and touch. They come in their own order.
pub(super) fn join(watches: impl Iterator<Item = Watch>) -> Vec<Watch> {
    let mut joined = Vec::<Watch>::new();
    let class = |it: &Watch| (it.loads, it.forbidden, it.private);
    for watch in watches {
        match joined.last_mut() {
            Some(last) if class(last) == class(&watch) && watch.start <= last.end => {
                last.end = last.end.max(watch.end);
            }
            _ => joined.push(watch),
        }
    }
    joined
}

/// The same addresses in as few ranges as possible.
pub(super) fn united(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

/// The spans for `watches`, in ascending order. `may_share` takes a page's watcher, and whether the
/// page is private.
pub(super) fn spans(watches: &[(u64, Watch)], may_share: impl Fn(u64, bool) -> bool) -> Vec<Span> {
    let ends = watches.iter().flat_map(|(_, it)| [it.start, it.end]);
    let edges = ends.flat_map(|at| [at / PAGE * PAGE, at.next_multiple_of(PAGE)]);
    let mut edges: Vec<u64> = edges.collect();
    edges.sort_unstable();
    edges.dedup();
    let mut spans = Vec::<Span>::new();
    for pair in edges.windows(2) {
        let (start, end) = (pair[0], pair[1]);
        let touches = |(_, it): &&(u64, Watch)| it.start < end && start < it.end;
        let here = watches.iter().filter(touches);
        let Some(&(watcher, _)) = here.clone().next() else {
            continue;
        };
        let here = here.map(|(_, watch)| watch);
        let private = here.clone().any(|it| it.private);
        let loads = here.clone().any(|it| it.loads);
        let fills = |it: &&Watch| it.forbidden && it.start <= start && end <= it.end;
        let (loads, shared) = match here.filter(fills).map(|it| it.loads).max() {
            Some(forbidden) if forbidden == loads => (loads, false),
            _ if may_share(watcher, private) => (loads, true),
            Some(forbidden) => (forbidden, false),
            None => continue,
        };
        let span = Span {
            start,
            end,
            loads,
            shared,
            private,
            watcher,
        };
        match spans.last_mut() {
            Some(last)
                if (Span {
                    start,
                    end,
                    ..*last
                }) == span
                    && last.end == start =>
            {
                last.end = end;
            }
            _ => spans.push(span),
        }
    }
    spans
}

impl Span {
    /// Its part inside `range`.
    pub fn within(&self, range: &Range<u64>) -> Option<Self> {
        let (start, end) = (self.start.max(range.start), self.end.min(range.end));
        (start < end).then_some(Self {
            start,
            end,
            ..*self
        })
    }

    /// Its parts before and after the pages of `range`.
    pub fn around(&self, range: &Range<u64>) -> [Option<Self>; 2] {
        let after = range.end.saturating_add(PAGE - 1) / PAGE * PAGE;
        [0..range.start / PAGE * PAGE, after..u64::MAX].map(|side| self.within(&side))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch(bytes: Range<u64>, loads: bool, forbidden: bool) -> (u64, Watch) {
        let (start, end, private) = (bytes.start, bytes.end, false);
        let watch = Watch {
            loads,
            forbidden,
            private,
            start,
            end,
        };
        (1, watch)
    }

    fn shape(watches: &[(u64, Watch)], may_share: bool) -> Vec<(Range<u64>, bool, bool)> {
        let shape = |it: Span| (it.start / PAGE..it.end / PAGE, it.loads, it.shared);
        let spans = spans(watches, |_, _| may_share);
        spans.into_iter().map(shape).collect()
    }

    #[test]
    fn only_pages_that_are_forbidden_whole_are_exclusive() {
        let download = [watch(PAGE + 8..4 * PAGE + 8, true, true)];
        let expected = [(1..2, true, true), (2..4, true, false), (4..5, true, true)];
        assert_eq!(shape(&download, true), expected);
        assert_eq!(shape(&download, false), [(2..4, true, false)]);
    }

    #[test]
    fn a_source_that_a_kernel_may_write_is_shared_or_traps_only_stores() {
        let both = [watch(0..PAGE, false, true), watch(0..PAGE, true, false)];
        assert_eq!(shape(&both, true), [(0..1, true, true)]);
        assert_eq!(shape(&both, false), [(0..1, false, false)]);
    }
}
