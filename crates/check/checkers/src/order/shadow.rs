//! Who last used each byte: ranges of keys, each with the uses that a later command could race with.
//!
//! A use is dropped once a later one stands for it, or once all that can still run follows it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::actor::Use;
use super::bits::{Mask, Piece};
use super::footprint::UseKind;

/// With this many uses of the same bytes, those that are like a new one are set aside.
const MANY: usize = 64;

#[derive(Clone)]
struct Mark {
    by: Arc<Use>,
    mask: Option<Arc<Mask>>,
}

/// Uses of one kind that do not race with each other. Only a rival needs to look at them.
struct Pile {
    marks: Vec<Mark>,
    older: Option<Arc<Pile>>,
}

impl Drop for Pile {
    /// A long list would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut older) = self.older.take().and_then(Arc::into_inner) {
            self.older = older.older.take();
        }
    }
}

/// The marks of a pile and of the older ones, the newest first.
fn piled(pile: &Option<Arc<Pile>>) -> impl Iterator<Item = &Mark> {
    let piles = std::iter::successors(pile.as_deref(), |pile| pile.older.as_deref());
    piles.flat_map(|pile| pile.marks.iter().rev())
}

#[derive(Clone)]
struct Segment {
    end: u64,
    marks: SmallVec<[Mark; 2]>,
    /// For polls, reads and atomics.
    piles: [Option<Arc<Pile>>; 3],
}

impl Segment {
    /// Takes back the piles that a use of this kind could race with.
    fn unpile(&mut self, new: UseKind) {
        for (pile, old) in self.piles.iter_mut().zip(UseKind::ALL) {
            if pile.is_some()
                && (new == UseKind::Write || (old != new && old.min(new) != UseKind::Poll))
            {
                let mut marks: Vec<Mark> = piled(&pile.take()).cloned().collect();
                marks.reverse();
                self.marks.insert_many(0, marks);
            }
        }
    }

    /// Sets aside the uses of this kind, if there are many.
    fn pile(&mut self, kind: UseKind) {
        let is_alike = |mark: &Mark| mark.by.kind == kind;
        if self.marks.len() >= MANY
            && let Some(pile) = self.piles.get_mut(kind as usize)
            && self.marks.iter().filter(|mark| is_alike(mark)).count() >= MANY
        {
            let (marks, others): (_, Vec<Mark>) = self.marks.drain(..).partition(is_alike);
            let older = pile.take();
            (*pile, self.marks) = (Some(Arc::new(Pile { marks, older })), others.into());
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let same = |(a, b): (&Mark, &Mark)| {
            Arc::ptr_eq(&a.by, &b.by) && a.mask.is_none() && b.mask.is_none()
        };
        let piles = |it: &Self| (it.piles.each_ref()).map(|pile| pile.as_ref().map(Arc::as_ptr));
        (self.marks.len(), piles(self)) == (other.marks.len(), piles(other))
            && self.marks.iter().zip(&other.marks).all(same)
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
            segment.unpile(new.by.kind);
            segment.marks.retain(|old| {
                let shared = Mask::overlap(old.mask.as_deref(), mask, &part);
                if !shared.is_some_and(|shared| meet(&old.by, shared)) {
                    return true;
                }
                old.mask = mask.and_then(|it| it.remove_from(old.mask.as_deref(), &part));
                old.mask.is_some()
            });
            segment.pile(new.by.kind);
            if Mask::overlap(mask, None, &part).is_some() {
                segment.marks.push(new.clone());
            }
        }
        gaps.extend((next < range.end).then_some(next..range.end));
        for Range { start, end } in gaps {
            let (marks, piles) = (smallvec![new.clone()], Default::default());
            self.segments.insert(start, Segment { end, marks, piles });
        }
        self.growth += 1;
        self.merge(range);
    }

    /// Calls `visit` with each use of some of `range` that is `least` or more, and the first to the
    /// last of those bytes.
    pub fn visit(
        &self,
        range: &Range<u64>,
        least: UseKind,
        mut visit: impl FnMut(&Arc<Use>, Range<u64>),
    ) {
        let below = self.segments.range(..range.end).rev();
        for (&start, segment) in below.take_while(|(_, it)| it.end > range.start) {
            let part = start.max(range.start)..segment.end.min(range.end);
            let piled = segment.piles.iter().skip(least as usize).flat_map(piled);
            for mark in (segment.marks.iter().filter(|it| it.by.kind >= least)).chain(piled) {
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
            for pile in &mut segment.piles {
                if piled(pile).all(|mark| is_spent(&mark.by)) {
                    *pile = None;
                }
            }
            !segment.marks.is_empty() || segment.piles.iter().any(Option::is_some)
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
