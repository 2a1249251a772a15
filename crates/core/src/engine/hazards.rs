//! Which unfinished commands use which bytes, so that queues order themselves.
//!
//! One table serves the whole runtime: a command is entered under one lock, so two threads can
//! never each come first on a different buffer and wait for each other.

use std::ops::Range;

use smallvec::SmallVec;

use super::accesses::{Access, accesses, arguments};
use super::{Point, Request, Timeline};
use crate::backend::observer::Observer;
use crate::backend::{LaunchOp, Op};
use crate::{Error, Result};

/// Above this many uses of one allocation, a queue's oldest two are merged into their hull.
const MAX_USES: usize = 64;

pub(super) type Points = SmallVec<[Point; 2]>;

struct Use {
    by: Point,
    range: Range<usize>,
    access: Access,
    is_automatic: bool,
}

#[derive(Default)]
struct Slot {
    uses: SmallVec<[Use; 2]>,
    mapped: bool,
    /// Below this many uses, a command that follows none is added without a look at the others.
    tidy_at: usize,
    /// Whether any of the uses may be a write.
    has_writer: bool,
}

/// The uses of every live allocation, by [`Allocation::slot`].
#[derive(Default)]
pub(crate) struct Hazards {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

impl Hazards {
    pub(crate) fn add_slot(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.slots.len() - 1
        })
    }

    /// Forgets an allocation, and returns the commands that may still use it.
    pub(crate) fn remove_slot(&mut self, slot: usize) -> Vec<Point> {
        self.free.push(slot);
        let uses = std::mem::take(&mut self.slots[slot]).uses;
        uses.into_iter().map(|used| used.by).collect()
    }

    /// The unfinished commands that use some of `range`.
    pub(crate) fn users(&self, slot: usize, range: &Range<usize>) -> Vec<Point> {
        let mut users = self.all_users(slot, range);
        users.retain(|user| !user.is_retired());
        users
    }

    /// The same with the finished ones that are still listed.
    pub(crate) fn all_users(&self, slot: usize, range: &Range<usize>) -> Vec<Point> {
        let uses = self.slots[slot].uses.iter();
        let inside = uses.filter(|it| it.range.start < range.end && range.start < it.range.end);
        inside.map(|used| used.by.clone()).collect()
    }

    /// Enters `request` as the command `at`, and reports each command of another queue that it must
    /// follow. With `automatic` off only a map follows anything: the host is about to look.
    /// With an `observer`, finished commands are reported too, until the host knows of them.
    pub(super) fn enter(
        &mut self,
        request: &Request,
        at: &Point,
        automatic: bool,
        observer: Option<&dyn Observer>,
        mut follow: impl FnMut(&Point),
    ) -> Result<()> {
        let op = &request.op;
        let map = matches!(op, Op::Map(_)) && !request.is_raw_map;
        let unmap = matches!(op, Op::Unmap(_));
        let mut mapped = false;
        accesses(op, |allocation, _, _| {
            mapped |= self.slots[allocation.slot()].mapped;
        });
        if mapped && !unmap {
            return Err(Error::Mapped);
        }
        accesses(op, |allocation, range, access| {
            let slot = &mut self.slots[allocation.slot()];
            slot.mapped = map;
            // A loop of commands comes this way.
            if let [only] = &mut slot.uses[..]
                && only.by.is_on(&at.timeline)
                && only.is(&range, access)
            {
                only.by.sequence = at.sequence;
                return;
            }
            let used = Use {
                by: at.clone(),
                range: range.clone(),
                access,
                is_automatic: automatic,
            };
            slot.has_writer |= access == Access::Write;
            if slot.uses.len() < slot.tidy_at && !map && !(automatic && slot.has_writer) {
                return slot.uses.push(used);
            }
            let is_full = slot.uses.len() > MAX_USES / 2;
            let is_spent = |used: &Use, observer: &dyn Observer| {
                is_full && (!used.is_automatic || observer.is_known(used.by.id()))
            };
            slot.uses.retain(|used| {
                if used.by.is_settled() && observer.is_none_or(|it| is_spent(used, it)) {
                    return false;
                }
                if used.by.is_on(&at.timeline) {
                    let covered = range.start <= used.range.start && used.range.end <= range.end;
                    return !(covered && used.access <= access);
                }
                if map || (automatic && !unmap && used.conflicts(&range, access)) {
                    follow(&used.by);
                }
                true
            });
            slot.uses.push(used);
            if slot.uses.len() > MAX_USES {
                slot.merge_oldest(at);
            }
            slot.has_writer = slot.uses.iter().any(|used| used.access == Access::Write);
            slot.tidy_at = match slot.uses.len() {
                ..=MAX_USES => 0,
                len => 2 * len,
            };
        });
        Ok(())
    }

    /// Enters `launch` as the command `sequence`, if no other queue is listed for its buffers and
    /// each has just such a use already. Otherwise this changes nothing.
    #[inline(always)]
    pub(super) fn renew(&mut self, launch: &LaunchOp, queue: &Timeline, sequence: u64) -> bool {
        for (region, access) in arguments(launch) {
            let Slot { uses, mapped, .. } = &self.slots[region.allocation.slot()];
            let mut is_known = false;
            for used in uses.iter() {
                if *mapped || !used.by.is_on(queue) {
                    return false;
                }
                is_known |= used.is(&region.range(), access);
            }
            if !is_known {
                return false;
            }
        }
        for (region, access) in arguments(launch) {
            for used in self.slots[region.allocation.slot()].uses.iter_mut() {
                if used.is(&region.range(), access) {
                    used.by.sequence = sequence;
                }
            }
        }
        true
    }

    /// Enters `request` as the command `at` if it has nothing to follow, and says whether it did.
    pub(super) fn enter_if_unused(
        &mut self,
        request: &Request,
        at: &Point,
        automatic: bool,
    ) -> bool {
        let mut is_unused = true;
        accesses(&request.op, |allocation, _, _| {
            let uses = &self.slots[allocation.slot()].uses;
            is_unused &= uses.iter().all(|used| used.by.is_settled());
        });
        is_unused && self.enter(request, at, automatic, None, |_| {}).is_ok()
    }

    /// Undoes what would outlast an `op` that the backend refused.
    pub(super) fn withdraw(&mut self, op: &Op) {
        if let Op::Map(region) = op {
            self.slots[region.allocation.slot()].mapped = false;
        }
    }
}

impl Use {
    #[inline]
    fn is(&self, range: &Range<usize>, access: Access) -> bool {
        self.range == *range && self.access == access
    }

    fn conflicts(&self, range: &Range<usize>, access: Access) -> bool {
        let overlaps = self.range.start < range.end && range.start < self.range.end;
        overlaps
            && match self.access {
                Access::Poll => false,
                Access::Read => access == Access::Write,
                Access::Write => true,
            }
    }
}

impl Slot {
    /// Merges the two oldest uses of one kind by the queue of `at`.
    fn merge_oldest(&mut self, at: &Point) {
        let Some(access) = self.uses.last().map(|newest| newest.access) else {
            return;
        };
        let is_alike = |used: &Use| used.by.is_on(&at.timeline) && used.access == access;
        let mut alike = (0..self.uses.len()).filter(|&index| is_alike(&self.uses[index]));
        if let (Some(older), Some(newer)) = (alike.next(), alike.next()) {
            let (gone, kept) = (self.uses.remove(older), &mut self.uses[newer - 1]);
            kept.range = kept.range.start.min(gone.range.start)..kept.range.end.max(gone.range.end);
            // The older one may have been renewed.
            kept.by.sequence = kept.by.sequence.max(gone.by.sequence);
        }
    }
}
