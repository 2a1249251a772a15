//! The order that atomics and polled stores give: who has acquired what from whom.
//!
//! Vector clocks would cost the number of waves at each atomic. So only the edges are kept, and a
//! path is sought when two accesses conflict. Edges lead back in time, so the search ends at the
//! time of the earlier access.

use std::collections::VecDeque;

use super::map::{self, Map};
use super::run::WAVES;
use super::shadow::{Point, Touch};

const NONE: u32 = u32::MAX;
/// With more entries than this, the launch's past is forgotten, which bounds the memory.
const MAX_ENTRIES: usize = 4 << 20;
/// The steps that searches may take: at first, and for each one.
const FUEL: (u64, u64) = (64 << 20, 64);
/// How many releases of a work-group are tried before a chain is walked.
const SHORTCUTS: usize = 8;

/// What a wave has acquired.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// All that came before one access.
    Point(Point),
    /// The same for a link, and for the earlier ones of its chain.
    Chain(u32),
}

/// One atomic update in the chain of a dword.
struct Link {
    point: Point,
    dword: u64,
    previous: u32,
    /// The last search that passed it.
    search: u32,
}

struct Acquire {
    time: u32,
    wave: u32,
    source: Source,
    search: u32,
}

/// What a work-group has done, each list in order of time.
#[derive(Default)]
struct History {
    barriers: Vec<u32>,
    acquires: Vec<Acquire>,
    releases: Vec<u32>,
}

impl History {
    fn barrier_before(&self, time: u32) -> u32 {
        let passed = self.barriers.partition_point(|barrier| *barrier <= time);
        self.barriers[..passed].last().copied().unwrap_or(0)
    }
}

#[derive(Default)]
pub(super) struct Edges {
    groups: Map<u32, History>,
    /// The newest link of each dword.
    chains: Map<u64, u32>,
    links: Vec<Link>,
    /// The acquires so far, so that a polling loop makes one.
    made: Map<(u32, u32, Source), ()>,
    entries: usize,
    search: u32,
    spent: u64,
    /// What `spent` may reach in this search.
    limit: u64,
    /// The ends of the last path that was found, the later first.
    found: Option<(Point, Point)>,
    queue: VecDeque<Source>,
}

impl Edges {
    pub fn clear(&mut self) {
        if self.entries != 0 {
            map::empty(&mut self.groups);
            map::empty(&mut self.chains);
            map::empty(&mut self.made);
            self.links.clear();
            (self.entries, self.search, self.spent, self.found) = (0, 0, 0, None);
        }
    }

    pub fn is_full(&self) -> bool {
        self.entries > MAX_ENTRIES || self.search > NONE / 2
    }

    /// Notes a barrier. The one before is needed only if others can acquire something since then.
    pub fn barrier(&mut self, group: u32, time: u32, keeps_last: bool) {
        let barriers = &mut self.groups.entry(group).or_default().barriers;
        if keeps_last || barriers.pop().is_none() {
            self.entries += 1;
        }
        barriers.push(time);
    }

    /// The updates of the dword at `address` so far, unless the newest is this instruction's.
    pub fn chain(&self, address: u64, now: Point) -> Option<Source> {
        let link = *self.chains.get(&(address / 4))?;
        (self.links[link as usize].point != now).then_some(Source::Chain(link))
    }

    /// Adds an update to the chain of the dword at `address`.
    pub fn release(&mut self, address: u64, point: Point) {
        let (dword, link) = (address / 4, self.links.len() as u32);
        let head = self.chains.entry(dword).or_insert(NONE);
        if self.links.get(*head as usize).map(|link| link.point) != Some(point) {
            self.links.push(Link {
                point,
                dword,
                previous: std::mem::replace(head, link),
                search: 0,
            });
            let history = self.groups.entry(point.group).or_default();
            history.releases.push(link);
            self.entries += 1;
        }
    }

    /// Puts `source` before all that the wave does from `touch` on. Returns whether that is news.
    pub fn acquire(&mut self, touch: &Touch, source: Source) -> bool {
        let Point { group, wave, time } = touch.point;
        if matches!(source, Source::Point(point) if touch.follows(point))
            || self.made.insert((group, wave, source), ()).is_some()
        {
            return false;
        }
        let acquires = &mut self.groups.entry(group).or_default().acquires;
        acquires.push(Acquire {
            time,
            wave,
            source,
            search: 0,
        });
        self.entries += 1;
        true
    }

    /// Whether the work-group of `point` has updated global memory atomically since then.
    pub fn has_updated(&self, point: Point) -> bool {
        let last = self
            .groups
            .get(&point.group)
            .and_then(|it| it.releases.last());
        last.is_some_and(|link| self.links[*link as usize].point.time > point.time)
    }

    /// Whether `later` comes after some atomic update of the work-group of `earlier`, by another wave.
    pub fn is_after_others(&mut self, earlier: Point, later: (Point, u32)) -> bool {
        let releases = self.groups.get(&earlier.group).map(|it| &it.releases[..]);
        let points = releases.unwrap_or_default().iter().rev();
        let points = points.map(|link| self.links[*link as usize].point);
        let others = points.filter(|it| it.wave != earlier.wave).take(WAVES);
        Vec::from_iter(others)
            .into_iter()
            .any(|it| self.orders(it, later))
    }

    /// Whether edges lead from `earlier` to `later`, whose work-group last passed a barrier at
    /// `barrier`. A search that takes too long says that they do.
    pub fn orders(&mut self, earlier: Point, (later, barrier): (Point, u32)) -> bool {
        if (self.found).is_some_and(|(from, to)| covers(later, 0, from) && covers(to, 0, earlier)) {
            return true;
        }
        self.search += 1;
        self.spent = self.spent.saturating_sub(FUEL.1);
        self.queue.clear();
        self.limit = FUEL.0.max(self.spent + FUEL.1);
        let mut found = self.expand(later, barrier, earlier);
        while !found && let Some(source) = self.queue.pop_front() {
            self.spent += 1;
            let point = match source {
                Source::Point(point) => point,
                Source::Chain(link) => {
                    let Some(link) = self.links.get_mut(link as usize) else {
                        continue;
                    };
                    let is_new = std::mem::replace(&mut link.search, self.search) != self.search;
                    if !is_new || link.point.time < earlier.time {
                        continue;
                    }
                    self.queue.push_back(Source::Chain(link.previous));
                    link.point
                }
            };
            let barrier = self.barrier_before(point);
            found = self.spent > self.limit
                || covers(point, barrier, earlier)
                || self.expand(point, barrier, earlier);
        }
        if found {
            self.found = Some((later, earlier));
        }
        found
    }

    fn barrier_before(&self, point: Point) -> u32 {
        let history = self.groups.get(&point.group);
        history.map_or(0, |history| history.barrier_before(point.time))
    }

    /// Queues what was acquired before `point` and after `goal`. Returns whether one step suffices.
    fn expand(&mut self, point: Point, barrier: u32, goal: Point) -> bool {
        let Some(history) = self.groups.get(&point.group) else {
            return false;
        };
        let end = history.acquires.partition_point(|a| a.time <= point.time);
        let is_known = |a: &Acquire| a.wave == point.wave || a.time < barrier;
        let mut start = end;
        for acquire in history.acquires[..end].iter().rev() {
            if acquire.time < goal.time {
                break;
            }
            let is_new = is_known(acquire) && acquire.search != self.search;
            if is_new && self.leads(acquire, goal) || self.spent + (end - start) as u64 > self.limit
            {
                self.spent += (end - start) as u64;
                return true;
            }
            start -= 1;
        }
        self.spent += (end - start) as u64;
        let history = self.groups.entry(point.group).or_default();
        for acquire in history.acquires[start..end].iter_mut().rev() {
            if is_known(acquire) && acquire.search != self.search {
                acquire.search = self.search;
                self.queue.push_back(acquire.source);
            }
        }
        false
    }

    /// Whether `acquire` is of something that the goal's own work-group released after the goal.
    fn leads(&self, acquire: &Acquire, goal: Point) -> bool {
        let reaches = |point: Point| covers(point, self.barrier_before(point), goal);
        let head = match acquire.source {
            Source::Point(point) => return point.group == goal.group && reaches(point),
            Source::Chain(link) => &self.links[link as usize],
        };
        let Some(History { releases, .. }) = self.groups.get(&goal.group) else {
            return false;
        };
        let link = |index: &u32| &self.links[*index as usize];
        let first = releases.partition_point(|index| link(index).point.time < goal.time);
        let mut later = releases[first..].iter().take(SHORTCUTS).map(link);
        later.any(|link| {
            link.dword == head.dword && link.point.time <= head.point.time && reaches(link.point)
        })
    }
}

/// Whether `goal` comes before `point`, whose work-group last passed a barrier at `barrier`.
fn covers(point: Point, barrier: u32, goal: Point) -> bool {
    goal.time <= point.time && point.follows(barrier, goal)
}
