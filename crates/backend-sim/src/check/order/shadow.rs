//! Who last used each byte: ranges of keys, each with the uses that a later command could race with.
//!
//! A use is dropped once a later one stands for it, or once all that can still run follows it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::actor::Use;
use super::bits::{Mask, Piece};

/// Of more unordered uses of the same bytes than this, the oldest is forgotten.
const MAX_MARKS: usize = 256;

#[derive(Clone)]
struct Mark {
    by: Arc<Use>,
    mask: Option<Arc<Mask>>,
}

#[derive(Clone)]
struct Segment {
    end: u64,
    marks: SmallVec<[Mark; 2]>,
}

impl Segment {
    fn is_like(&self, other: &Self) -> bool {
        let same = |(a, b): (&Mark, &Mark)| {
            Arc::ptr_eq(&a.by, &b.by) && a.mask.is_none() && b.mask.is_none()
        };
        self.marks.len() == other.marks.len() && self.marks.iter().zip(&other.marks).all(same)
    }
}

#[derive(Default)]
pub(super) struct Shadow {
    /// Disjoint, by their start.
    segments: BTreeMap<u64, Segment>,
    /// Roughly what has been added since the last pruning, in segments.
    growth: usize,
    /// How many segments that pruning left.
    kept: usize,
}

impl Shadow {
    /// Enters a use. `meet` hears of each earlier use that shares bytes with it, and of the first
    /// to the last of those, and says whether the new one stands for it there from now on.
    pub fn enter(
        &mut self,
        (range, mask): Piece,
        by: &Arc<Use>,
        mut meet: impl FnMut(&Arc<Use>, Range<u64>) -> bool,
    ) {
        self.split(range.start);
        self.split(range.end);
        let (by, mut gaps, mut next) = (by.clone(), SmallVec::<[_; 2]>::new(), range.start);
        let new = Mark { by, mask };
        for (&start, segment) in self.segments.range_mut(range.clone()) {
            gaps.extend((next < start).then_some(next..start));
            next = segment.end;
            let (part, mask) = (start..segment.end, new.mask.as_deref());
            segment.marks.retain(|old| {
                let shared = Mask::overlap(old.mask.as_deref(), mask, &part);
                if !shared.is_some_and(|shared| meet(&old.by, shared)) {
                    return true;
                }
                old.mask = mask.and_then(|it| it.remove_from(old.mask.as_deref(), &part));
                old.mask.is_some()
            });
            if segment.marks.len() == MAX_MARKS {
                segment.marks.remove(0);
            }
            if Mask::overlap(mask, None, &part).is_some() {
                segment.marks.push(new.clone());
            }
        }
        gaps.extend((next < range.end).then_some(next..range.end));
        for Range { start, end } in gaps {
            let marks = smallvec![new.clone()];
            self.segments.insert(start, Segment { end, marks });
        }
        self.growth += 1;
        self.merge(range);
    }

    /// Calls `visit` with each use of some of `range`, and the first to the last of those bytes.
    pub fn visit(&self, range: &Range<u64>, mut visit: impl FnMut(&Arc<Use>, Range<u64>)) {
        let below = self.segments.range(..range.end).rev();
        for (&start, segment) in below.take_while(|(_, it)| it.end > range.start) {
            let part = start.max(range.start)..segment.end.min(range.end);
            for mark in &segment.marks {
                if let Some(shared) = Mask::overlap(mark.mask.as_deref(), None, &part) {
                    visit(&mark.by, shared);
                }
            }
        }
    }

    pub fn forget(&mut self, range: Range<u64>) {
        self.split(range.start);
        self.split(range.end);
        while let Some((&start, _)) = self.segments.range(range.clone()).next() {
            self.segments.remove(&start);
        }
    }

    /// Drops the uses that are `spent`, if enough has been added to pay for looking at all.
    pub fn prune(&mut self, added: usize, is_spent: impl Fn(&Use) -> bool) {
        self.growth += added;
        if self.growth < 256 + self.kept / 2 {
            return;
        }
        self.growth = 0;
        self.segments.retain(|_, segment| {
            segment.marks.retain(|mark| !is_spent(&mark.by));
            !segment.marks.is_empty()
        });
        self.kept = self.segments.len();
    }

    fn split(&mut self, at: u64) {
        let below = self.segments.range_mut(..at).next_back();
        if let Some((_, segment)) = below.filter(|(_, segment)| segment.end > at) {
            let upper = segment.clone();
            segment.end = at;
            self.segments.insert(at, upper);
        }
    }

    /// Joins the neighbours in `range`, which has no gap, that have the same uses.
    fn merge(&mut self, range: Range<u64>) {
        let mut joined = Vec::new();
        let mut segments = self.segments.range_mut(range);
        let Some((_, mut kept)) = segments.next() else {
            return;
        };
        for (&start, segment) in segments {
            if kept.is_like(segment) {
                kept.end = segment.end;
                joined.push(start);
            } else {
                kept = segment;
            }
        }
        for start in joined {
            self.segments.remove(&start);
        }
    }
}
