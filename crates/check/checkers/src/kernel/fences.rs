//! Whether a hand-off has the fences that its accesses need.
//!
//! This is happens-before with scoped release and acquire fences, after Lidbury and Donaldson,
//! "Dynamic Race Detection for C++11" (POPL 2017), and Kamath, George and Basu, "ScoRD: A Scoped Race
//! Detector for GPUs" (ISCA 2020). An access comes before another if it comes before a release fence,
//! that before an acquire fence, and that before the other, each by [`Edges`](super::edges::Edges).
//! What counts as each fence on a target follows the memory model of LLVM's AMDGPU backend.

use ironwave_amdgpu_isa::{Access, Space, Target};
use ironwave_observe::{Entry, Mode};

use super::CheckContext;
use super::edges::Edges;
use super::map::{self, Map};
use super::run::LaunchChecks;
use super::shadow::{Conflict, Point, Touch};

/// Beyond this many, no more fences are kept, and none counts as missing.
const MAX_FENCES: usize = 2 << 20;
/// The same for those of one work-group that one question looks at.
const PATIENCE: usize = 512;

bitflags::bitflags! {
    /// What some instructions do as fences.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Fence: u8 {
        /// A wait has left none of the wave's writes to global memory in flight.
        const COMPLETE = 1;
        /// The cache has been written back for the whole device.
        const WRITE_BACK = 2;
        /// The cache that the wave does not share with its whole work-group has been invalidated.
        const ACQUIRE_GROUP = 4;
        /// So have those that it does not share with the whole device.
        const ACQUIRE_DEVICE = 8;
    }
}

/// Whether the waves of one work-group can have different caches, as in RDNA's usual mode.
pub(super) fn spans_caches(entry: &Entry) -> bool {
    entry.target.generation() > 9 && entry.kernel().descriptor.enable_wgp_mode
}

/// The fences that a hand-off lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Missing {
    Release,
    Acquire,
    Both,
}

/// What orders two accesses that no barrier does.
pub(super) enum Order {
    HandOff,
    /// A hand-off that lacks a fence.
    Unfenced(Missing),
    Nothing,
}

/// A moment in a wave's life, and when its work-group last passed a barrier.
type Moment = (Point, u32);

struct Passed {
    time: u32,
    barrier: u32,
    wave: u8,
    fence: Fence,
}

/// The fences of a launch that something may depend on.
#[derive(Default)]
pub(super) struct Fences {
    /// Each work-group's, in order of time.
    groups: Map<u32, Vec<Passed>>,
    count: usize,
}

impl Fences {
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.count) != 0 {
            map::empty(&mut self.groups);
        }
    }

    /// A work-group's fences of one kind, from the one nearest to `from` on towards the time `to`.
    fn near(&self, from: Point, to: u32, kind: Fence) -> impl Iterator<Item = Moment> {
        let all = self.groups.get(&from.group).map_or(&[][..], Vec::as_slice);
        let place = |time: u32| all.partition_point(|it| it.time < time);
        let mut between = all[place(from.time.min(to))..place(from.time.max(to))].iter();
        let next = move || {
            if from.time < to {
                between.next()
            } else {
                between.next_back()
            }
        };
        let fences = std::iter::from_fn(next).filter(move |it| it.fence.contains(kind));
        fences.map(move |it| {
            let (wave, time) = (it.wave.into(), it.time);
            (Point { wave, time, ..from }, it.barrier)
        })
    }

    /// Whether `test` holds for a fence of `kind` on the side of `access` that faces `other`. Of each
    /// wave only the nearest counts, since it gives all that the further ones do.
    fn any(
        &self,
        edges: &mut Edges,
        (access, other): (Moment, Point),
        (kind, searches): (Fence, bool),
        mut test: impl FnMut(&mut Edges, Moment) -> bool,
    ) -> bool {
        if kind.is_empty() {
            return test(edges, access);
        }
        let mut tried = 0u32;
        for (seen, fence) in self.near(access.0, other.time, kind).enumerate() {
            if seen == PATIENCE {
                return true;
            }
            let (first, second) = match access.0.time < other.time {
                true => (access.0, fence),
                false => (fence.0, access),
            };
            let wave = 1 << fence.0.wave;
            if tried & wave == 0
                && (second.0.follows(second.1, first) || searches && edges.orders(first, second))
            {
                tried |= wave;
                if test(edges, fence) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether `earlier` comes before `later` through a fence of each kind that is given.
    fn orders(&self, edges: &mut Edges, earlier: Point, later: Moment, kinds: [Fence; 2]) -> bool {
        // Most fences follow their accesses in the same wave or behind a barrier, which needs no search.
        [false, true].into_iter().any(|searches| {
            let span = ((earlier, 0), later.0);
            self.any(edges, span, (kinds[0], searches), |edges, (release, _)| {
                self.any(
                    edges,
                    (later, release),
                    (kinds[1], searches),
                    |edges, acquire| edges.orders(release, acquire),
                )
            })
        })
    }
}

impl LaunchChecks {
    /// Keeps what a wave's fences can add to its earlier ones.
    #[inline(never)]
    pub(super) fn pass_fence(&mut self, cx: &CheckContext<'_>, wave: usize, mut fence: Fence) {
        if !self.facts.survey(&cx.dispatch.entry).polls {
            return;
        }
        let time = self.tick();
        let (group, fences) = (&mut self.tables.groups[self.place], &mut self.tables.fences);
        let (published, acquired) = (group.published, group.acquired);
        let latest = [published, published, acquired, acquired];
        let kinds = Fence::all().iter().zip(latest);
        for ((kind, news), last) in kinds.zip(&mut group.waves[wave].fenced) {
            match fence.contains(kind) && news > *last {
                true => *last = time,
                false => fence -= kind,
            }
        }
        if !fence.is_empty() && fences.count < MAX_FENCES {
            fences.count += 1;
            fences.groups.entry(group.number).or_default().push(Passed {
                time,
                barrier: group.barrier,
                wave: wave as u8,
                fence,
            });
        }
    }

    /// What orders a conflict whose later side is `touch`.
    pub(super) fn order(
        &mut self,
        cx: &CheckContext<'_>,
        (touch, access): (&Touch, &Access<'_>),
        conflict: &Conflict,
    ) -> Order {
        if !touch.has_acquired {
            return Order::Nothing;
        }
        let [release, acquire] = self.needs(cx, (touch, access), conflict);
        let (tables, none) = (&mut self.tables, Fence::empty());
        let (earlier, later) = (conflict.earlier.point(), (touch.point, touch.barrier));
        let mut orders = |kinds| (tables.fences).orders(&mut tables.edges, earlier, later, kinds);
        if orders([release, acquire]) {
            Order::HandOff
        } else if (release | acquire).is_empty() || !orders([none; 2]) {
            Order::Nothing
        } else if orders([release, none]) {
            Order::Unfenced(Missing::Acquire)
        } else if orders([none, acquire]) {
            Order::Unfenced(Missing::Release)
        } else {
            Order::Unfenced(Missing::Both)
        }
    }

    /// The fence that must follow the earlier access, and the one that must precede the later.
    fn needs(
        &mut self,
        cx: &CheckContext<'_>,
        (touch, access): (&Touch, &Access<'_>),
        conflict: &Conflict,
    ) -> [Fence; 2] {
        let (entry, earlier) = (&cx.dispatch.entry, conflict.earlier);
        let in_group = earlier.point().group == touch.point.group;
        // Local memory has no cache, and the accesses to a flag are in order by themselves.
        if access.space == Space::Local
            || in_group && !spans_caches(entry)
            || !self.facts.survey(entry).polls
            || self.tables.fences.count == MAX_FENCES
            || self.tables.global.is_polled(conflict)
        {
            return [Fence::empty(); 2];
        }
        let site = self.facts.site(entry, entry.pc_of_site(earlier.site));
        // A volatile store passes the cache, but compilers keep it in order only with other volatile ones.
        let is_held_back = !in_group
            && matches!(entry.target, Target::Gfx942 | Target::Gfx950)
            && (site.is_narrow
                || site.is_volatile && self.tables.edges.has_updated(earlier.point()));
        let release = match earlier.mode {
            _ if site.is_scalar => Fence::empty(),
            Mode::Read => Fence::empty(),
            Mode::Write if is_held_back => Fence::WRITE_BACK,
            Mode::Write | Mode::Update => Fence::COMPLETE,
        };
        let wave = &self.tables.groups[self.place].waves[touch.point.wave as usize];
        let acquires = match touch.mode {
            Mode::Read => !access.can_poll,
            Mode::Write => wave.holds_lock,
            Mode::Update => false,
        };
        let acquire = match (acquires, in_group) {
            (false, _) => Fence::empty(),
            (true, true) => Fence::ACQUIRE_GROUP,
            (true, false) => Fence::ACQUIRE_DEVICE,
        };
        [release, acquire]
    }
}
