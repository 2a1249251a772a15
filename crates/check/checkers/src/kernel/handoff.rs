//! The accesses that hand over between waves: atomics, and loads that poll.

use ironwave_amdgpu_isa::{Access, Pattern, Space};
use ironwave_observe::WaveId;
use ironwave_observe::mask::bits;

use super::CheckContext;
use super::code::Update;
use super::edges::Source;
use super::pieces::Shape;
use super::regions::Watch;
use super::run::{LaunchChecks, Tables};
use super::shadow::{Point, Touch};

impl LaunchChecks {
    /// A load that bypasses the cache polls if its value decides something, and else reads data.
    #[inline(never)]
    pub(super) fn read_coherently(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        (access, shape): (&Access<'_>, Shape),
        watch: Watch,
    ) {
        if access.space == Space::Global && watch == Watch::All {
            match self.facts.role(access.pc).decides {
                true => self.check_polled_scope(cx, touch, (access, shape)),
                false => self.enter(cx, touch, access, shape),
            }
        }
        if self.acquires(cx, access) {
            self.poll(touch, access, shape);
        }
    }

    /// HIP reads `volatile` local memory with the flat instruction of an atomic load. It counts as
    /// a plain load, as in OpenCL C, where the source shows which it is.
    pub(super) fn is_volatile_local(&mut self, cx: &CheckContext<'_>, access: &Access<'_>) -> bool {
        access.space == Space::Local
            && self.facts.site(&cx.dispatch.entry, access.pc).is_atomic == Some(false)
    }

    /// Whether an access that returns others' values orders what follows it. A mere counter, whose
    /// result only picks a slot, does so only in a kernel with fences.
    fn acquires(&mut self, cx: &CheckContext<'_>, access: &Access<'_>) -> bool {
        self.facts.role(access.pc).decides
            || access.space == Space::Global && self.facts.survey(&cx.dispatch.entry).fences
    }

    #[inline(never)]
    pub(super) fn update(
        &mut self,
        cx: &mut CheckContext<'_>,
        (id, touch): (WaveId, &mut Touch),
        (access, shape): (&Access<'_>, Shape),
        watch: Watch,
    ) {
        if access.space == Space::Global && watch == Watch::All {
            self.check_atomic_scope(cx, touch, (access, shape));
        }
        let (mut changing, mut early, mut late, mut releasing) = (shape.lanes, 0, 0, shape.lanes);
        let mut locks = false;
        if access.can_poll {
            changing = changing_lanes(cx, access, shape.lanes);
            let update = self.facts.role(access.pc).update;
            if update == Some(Update::CompareSwap) {
                releasing = changing;
            }
            if self.acquires(cx, access) {
                // A count does not wait for the store before it, which could as well come after it.
                let waits = matches!(update, Some(Update::Flag | Update::CompareSwap));
                late = if waits { 0 } else { changing };
                early = shape.lanes & !late;
                locks = update == Some(Update::CompareSwap) && changing != 0;
            }
        }
        if early != 0 {
            self.poll(touch, access, shape.only(early));
        }
        if changing != 0 && watch == Watch::All {
            self.check_sum(cx, (id, touch), (access, changing));
            self.enter(cx, touch, access, shape.only(changing));
        }
        if late != 0 {
            self.poll(touch, access, shape.only(late));
        }
        let wave = &mut self.tables.groups[self.place].waves[id.index];
        wave.updated = touch.point.time;
        wave.holds_lock |= locks;
        if access.space == Space::Global && self.facts.survey(&cx.dispatch.entry).polls {
            for address in dwords(access, shape.only(releasing)) {
                self.tables.edges.release(address, touch.point);
            }
        }
    }

    /// Acquires the stores and updates whose values the lanes of `shape` read.
    #[inline(never)]
    pub(super) fn poll(&mut self, touch: &mut Touch, access: &Access<'_>, shape: Shape) {
        let Tables {
            global,
            groups,
            edges,
            ..
        } = &mut self.tables;
        let (group, mut acquired) = (&mut groups[self.place], false);
        let shadow = match access.space {
            Space::Local => &mut group.local.shadow,
            _ => global,
        };
        let mut acquire = |point| acquired |= edges.acquire(touch, Source::Point(point));
        let address = |lane| access.address(lane);
        shape.cut(address, |piece| shadow.poll(piece, &mut acquire));
        if access.space == Space::Global {
            for address in dwords(access, shape) {
                let chain = edges.chain(address, touch.point);
                acquired |= chain.is_some_and(|chain| edges.acquire(touch, chain));
            }
        }
        group.waves[touch.point.wave as usize].holds_lock = false;
        if acquired {
            group.acquire(touch);
        }
        if access.space == Space::Local {
            self.acquire_in_group(touch, None);
        }
    }

    /// Acquires `from`, and the last update of each wave of the group, whatever it updated.
    pub fn acquire_in_group(&mut self, touch: &mut Touch, from: Option<Point>) {
        let group = &mut self.tables.groups[self.place];
        let updates = group.waves.iter().map(|it| it.updated);
        let updates = (0..).zip(updates).filter(|(_, time)| *time != 0);
        let updates = updates.map(|(wave, time)| Point {
            wave,
            time,
            ..touch.point
        });
        let mut acquired = false;
        for point in updates.chain(from) {
            acquired |= self.tables.edges.acquire(touch, Source::Point(point));
        }
        if acquired {
            group.acquire(touch);
        }
    }
}

/// The address of each dword that the lanes of `shape` touch.
fn dwords<'a>(access: &'a Access<'_>, shape: Shape) -> impl Iterator<Item = u64> + 'a {
    let count = if shape.pattern == Pattern::Uniform {
        1
    } else {
        64
    };
    let addresses = bits(shape.lanes).take(count);
    let addresses = addresses.map(move |lane| access.address(lane).wrapping_add(shape.shift));
    addresses.flat_map(move |address| (address..address + u64::from(shape.width)).step_by(4))
}

/// Those of `lanes` whose atomic would change what memory now holds.
fn changing_lanes(cx: &mut CheckContext<'_>, access: &Access<'_>, lanes: u64) -> u64 {
    let changes = |lane: &u32| {
        let old = cx.peek(access.space, access.address(*lane), access.width);
        old.is_none_or(|old| access.written(*lane, old) != Some(old.into()))
    };
    (bits(lanes).filter(changes)).fold(0, |all, lane| all | 1 << lane)
}
