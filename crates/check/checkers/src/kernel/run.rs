//! The checker's state for one launch, and what each access does to it.

use ironwave_amdgpu_isa::{Access, AccessKind, Space, Wave};

use super::code::Facts;
use super::edges::Edges;
use super::fences::{Fence, Fences, Order};
use super::group::{Group, WaveState};
use super::map::{self, Map};
use super::pieces::Shape;
use super::regions::{Regions, Watch};
use super::shadow::{Conflict, Point, Shadow, Touch};
use super::spare::SpareWaves;
use super::sums::Sums;
use super::verdict::Verdicts;
use super::{CheckContext, barrier, bounds, lanes};
use ironwave_amdgpu_memory::LAUNCH_ZONE;
use ironwave_observe::LaunchInfo;
use ironwave_observe::Mode;
use ironwave_observe::WaveId;
use ironwave_observe::mask::bits;
use smallvec::SmallVec;

/// The most waves that a work-group can have.
pub(super) const WAVES: usize = 32;
const NO_GROUP: [usize; 3] = [usize::MAX; 3];

/// What one launch hands to the next, empty.
pub(super) struct Tables {
    pub global: Shadow,
    /// The atomics on global memory, from the first whose scope is a work-group.
    pub atomics: Shadow,
    pub edges: Edges,
    pub fences: Fences,
    pub sums: Sums,
    pub regions: Regions,
    pub groups: Vec<Group>,
    /// The places in `groups` of the resident ones, and those that are unused.
    resident: Map<u32, usize>,
    unused: Vec<usize>,
    pub conflicts: Vec<Conflict>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            global: Shadow::new(false),
            atomics: Shadow::new(false),
            edges: Edges::default(),
            fences: Fences::default(),
            sums: Sums::default(),
            regions: Regions::default(),
            groups: Vec::new(),
            resident: Map::default(),
            unused: Vec::new(),
            conflicts: Vec::new(),
        }
    }
}

pub(super) struct LaunchChecks {
    pub tables: Tables,
    pub facts: Box<Facts>,
    pub verdicts: Verdicts,
    /// Whether the last access was reported as an atomic that the compiler may have widened.
    pub is_widened: bool,
    /// Only a launch of Triton's has them.
    pub spare: Option<SpareWaves>,
    time: u32,
    /// The work-group that is running, and its place.
    running: [usize; 3],
    pub place: usize,
    /// Whether local memory, and global memory, is used by more than one wave.
    is_shared: [bool; 2],
}

impl LaunchChecks {
    pub fn new(dispatch: &LaunchInfo, facts: Box<Facts>, tables: Tables) -> Self {
        let has_waves = dispatch.waves() > 1;
        let is_tritons = has_waves && !tables.regions.views.is_empty();
        Self {
            is_widened: false,
            spare: is_tritons.then(|| SpareWaves::new(dispatch.waves())),
            tables,
            facts,
            verdicts: Verdicts::default(),
            time: 0,
            running: NO_GROUP,
            place: 0,
            is_shared: [has_waves, has_waves || dispatch.groups() > 1],
        }
    }

    pub fn end(mut self, cx: &mut CheckContext<'_>) -> (Box<Facts>, Tables) {
        for (site, race, hits) in self.spare.take().into_iter().flat_map(SpareWaves::races) {
            self.verdicts.add(cx, site, race, hits);
        }
        self.verdicts.flush(cx);
        self.forget_global();
        let tables = &mut self.tables;
        tables.regions.clear();
        // The next launch may be of another kernel, whose states have other numbers.
        (tables.resident.values()).for_each(|place| tables.groups[*place].waves.clear());
        tables.unused.extend(tables.resident.values());
        map::empty(&mut tables.resident);
        (self.facts, self.tables)
    }

    /// Makes all that has happened in global memory count as ordered before all that will.
    pub fn forget_global(&mut self) {
        self.tables.global.clear();
        self.tables.atomics.clear();
        self.tables.edges.clear();
        self.tables.fences.clear();
        self.tables.sums.clear();
    }

    /// Starts afresh when a table or the clock is about to overflow.
    #[cold]
    fn forget(&mut self) {
        self.forget_global();
        self.time = 0;
        for group in &mut self.tables.groups {
            group.local.clear();
            (group.barrier, group.unawaited) = (0, 0);
            (group.published, group.acquired) = (0, 0);
            (group.waves.iter_mut()).for_each(|it| (it.updated, it.fenced) = (0, [0; 4]));
        }
    }

    #[inline]
    pub fn tick(&mut self) -> u32 {
        if self.time == u32::MAX || self.tables.edges.is_full() || self.tables.global.is_full() {
            self.forget();
        }
        self.time += 1;
        self.time
    }

    #[inline]
    fn select(&mut self, dispatch: &LaunchInfo, id: [usize; 3]) -> &mut Group {
        if self.running != id {
            self.switch(dispatch, id);
        }
        &mut self.tables.groups[self.place]
    }

    #[inline(never)]
    fn switch(&mut self, dispatch: &LaunchInfo, id: [usize; 3]) {
        let number = dispatch.grid.flatten(id) as u32;
        let tables = &mut self.tables;
        self.running = id;
        self.place = *tables.resident.entry(number).or_insert_with(|| {
            let place = tables.unused.pop().unwrap_or_else(|| {
                tables.groups.push(Group::default());
                tables.groups.len() - 1
            });
            let group = &mut tables.groups[place];
            group.local.clear();
            group.late.clear();
            (group.number, group.barrier, group.signalled) = (number, 0, 0);
            (group.published, group.acquired, group.unawaited) = (0, 0, 0);
            group.departure = None;
            group.clashes.clear();
            group
                .waves
                .resize_with(dispatch.waves(), WaveState::default);
            place
        });
    }

    pub fn meet<'a>(
        &mut self,
        cx: &mut CheckContext<'_>,
        id: [usize; 3],
        waiting: impl Iterator<Item = (usize, &'a Wave)>,
    ) {
        let (time, waiting) = (self.tick(), SmallVec::<[_; WAVES]>::from_iter(waiting));
        let number = self.select(cx.dispatch, id).number;
        if waiting.is_empty() {
            self.check_departure(cx, id);
            self.drop_clashes(cx, |_| true);
            self.tables.groups[self.place].waves.clear();
            self.tables
                .unused
                .extend(self.tables.resident.remove(&number));
            self.running = NO_GROUP;
            return;
        }
        for &(index, wave) in &waiting {
            self.check_skips(cx, WaveId { group: id, index }, wave, time);
        }
        let group = &mut self.tables.groups[self.place];
        barrier::check(cx, &mut self.facts, (id, group), waiting.iter().copied());
        // A wave that has ended has nothing in flight.
        if waiting.len() != group.waves.len() {
            let has_ended = |index: &usize| waiting.iter().all(|it| it.0 != *index);
            for index in (0..group.waves.len()).filter(has_ended) {
                group.waves[index].flights.clear();
            }
        }
        group.local.clear();
        let last = std::mem::replace(&mut group.barrier, time);
        if self.facts.survey(&cx.dispatch.entry).polls {
            self.tables
                .edges
                .barrier(number, time, group.published > last);
        }
        for stamp in [&mut group.published, &mut group.acquired] {
            if *stamp > last {
                *stamp = time;
            }
        }
        group.signalled = 0;
        self.carry_flights();
        if !self.tables.groups[self.place].late.is_empty() {
            self.carry_over(0);
        }
    }

    /// A wave has run up to `end`, and jumps to `to` or stops there.
    #[inline]
    pub fn flow(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, end: u64, to: u64) {
        self.select(cx.dispatch, wave.group);
        self.advance(cx, wave, end, to);
    }

    pub fn signal(&mut self, dispatch: &LaunchInfo, wave: WaveId) {
        self.select(dispatch, wave.group).signalled |= 1 << (wave.index % WAVES);
    }

    /// Enters what a barrier does not order again, after it: the late accesses from `first` on. Their
    /// conflicts so far have been judged. Gives their new time.
    #[inline(never)]
    pub fn carry_over(&mut self, first: usize) -> u32 {
        let (time, tables) = (self.tick(), &mut self.tables);
        let group = &mut tables.groups[self.place];
        for (space, mut touch, piece) in group.late.drain(first..) {
            (touch.point.time, touch.barrier) = (time, group.barrier);
            match space {
                Space::Local => group.local.carry(&touch, piece, &mut tables.conflicts),
                _ => tables.global.enter(&touch, piece, &mut tables.conflicts),
            }
        }
        tables.conflicts.clear();
        time
    }

    /// Notes where a wave is.
    #[inline]
    pub fn pass(&mut self, dispatch: &LaunchInfo, wave: WaveId, pc: u64) {
        let is_own = self.facts.body.contains(&pc);
        let state = &mut self.select(dispatch, wave.group).waves[wave.index];
        if is_own {
            state.last_pc = pc;
        }
    }

    #[inline]
    pub fn access(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, access: &Access<'_>) {
        self.pass(cx.dispatch, wave, access.pc);
        self.is_widened = false;
        let skipped = self.tables.groups[self.place].waves[wave.index].skips.lanes;
        if skipped & access.lanes != 0 && access.space != Space::Private {
            self.check_after_skip(cx, wave, access);
        }
        match access.space {
            Space::Private => {}
            Space::Global if LAUNCH_ZONE.contains(&access.start) => {}
            Space::Global => self.global(cx, wave, access),
            Space::Local => self.local(cx, wave, access),
        }
    }

    fn local(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, access: &Access<'_>) {
        let mut lanes = access.lanes;
        if access.end > cx.local.len() as u64 {
            // It is about to be refused.
            if access.kind != AccessKind::Load && !cx.dispatch.is_lenient {
                return;
            }
            lanes &= !bounds::local(cx, &mut self.facts, wave, access);
        }
        let group = &mut self.tables.groups[self.place];
        if let Some(departure) = &mut group.departure {
            departure.is_followed |= access.kind == AccessKind::Load;
        }
        if !group.clashes.is_empty() {
            self.follow_clashes(cx, access);
        }
        if access.kind == AccessKind::Store {
            self.check_lanes(cx, wave, access, lanes);
        }
        let watch = if self.is_shared[0] {
            Watch::All
        } else {
            Watch::Nothing
        };
        if lanes != 0 {
            self.track(cx, wave, access, lanes, (watch, 0));
        }
    }

    fn global(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, access: &Access<'_>) {
        let writes = matches!(access.kind, AccessKind::Store | AccessKind::Atomic(_));
        let (mut left, mut checks_lanes) = (access.lanes, access.kind == AccessKind::Store);
        while left != 0 {
            let address = access.address(left.trailing_zeros());
            let Some(region) = self.tables.regions.find(cx, address) else {
                // The lane is out of bounds. Unless that ends the launch, the others still count.
                left &= if cx.dispatch.is_lenient { left - 1 } else { 0 };
                continue;
            };
            let is_whole = region.range.start <= access.start && access.end <= region.range.end;
            let mut lanes = left;
            if !is_whole {
                let inside = bits(left).filter(|l| region.range.contains(&access.address(*l)));
                lanes = inside.fold(0, |all, lane| all | 1 << lane);
            }
            left &= !lanes;
            if !is_whole || !region.slices.is_empty() {
                let facts = &mut self.facts;
                self.is_widened = bounds::global(cx, facts, wave, (access, lanes), region);
            }
            if writes && region.watch == Watch::Writes {
                region.watch = Watch::All;
            }
            if writes && region.is_constant {
                bounds::constant(cx, &mut self.facts, wave, (access, lanes), region);
            }
            let (watch, shift) = (region.watch, region.shift);
            if shift != 0 && !is_whole && std::mem::take(&mut checks_lanes) {
                self.check_mapped_lanes(cx, wave, access);
            }
            if watch == Watch::All && std::mem::take(&mut checks_lanes) {
                self.check_lanes(cx, wave, access, access.lanes);
            }
            if matches!(watch, Watch::All | Watch::Atomics) && self.is_shared[1] {
                self.track(cx, wave, access, lanes, (watch, shift));
            }
        }
    }

    #[inline]
    fn check_lanes(
        &mut self,
        cx: &mut CheckContext<'_>,
        wave: WaveId,
        access: &Access<'_>,
        lanes: u64,
    ) {
        if let Some(pair) = lanes::clash(access, lanes) {
            self.judge_clash(cx, wave, access, pair);
        }
    }

    /// The same for a store to several mappings, which may be of the same bytes.
    #[cold]
    fn check_mapped_lanes(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, access: &Access<'_>) {
        let mut shifted = [0; 64];
        for (lane, address) in access.addresses() {
            let region = self.tables.regions.find(cx, address);
            shifted[lane as usize] = address + region.map_or(0, |it| it.shift);
        }
        let address = |lane| shifted[lane as usize];
        if let Some(pair) = lanes::among_overlaps(access, access.lanes, address) {
            self.judge_clash(cx, wave, access, pair);
        }
    }

    #[inline]
    fn track(
        &mut self,
        cx: &mut CheckContext<'_>,
        wave: WaveId,
        access: &Access<'_>,
        lanes: u64,
        (watch, shift): (Watch, u64),
    ) {
        let is_new = self.advance(cx, wave, access.pc, access.pc);
        let (time, base) = (self.tick(), cx.dispatch.entry.base);
        let group = &mut self.tables.groups[self.place];
        let mode = Mode::of(access.kind);
        if mode != Mode::Read && access.space == Space::Global {
            group.published = time;
        }
        let mut touch = Touch {
            point: Point {
                group: group.number,
                wave: wave.index as u32,
                time,
            },
            barrier: group.barrier,
            site: access.pc.wrapping_sub(base) as u32,
            mode,
            has_acquired: group.acquired != 0,
        };
        if let Some(spare) = &mut self.spare {
            spare.note(&touch);
        }
        let shape = Shape {
            lanes: access.lanes,
            width: access.width,
            pattern: access.pattern,
            shift,
        };
        let shape = shape.only(lanes);
        let state = self.facts.pipeline.state(group.waves[wave.index].state);
        if state.may_be_overtaken || state.fills_local {
            self.follow_flight(cx, wave, &touch, (access, shape), is_new);
        }
        match mode {
            _ if watch == Watch::Nothing => {}
            Mode::Update => self.update(cx, (wave, &mut touch), (access, shape), watch),
            Mode::Read if access.can_poll && !self.is_volatile_local(cx, access) => {
                self.read_coherently(cx, &mut touch, (access, shape), watch);
            }
            _ if watch == Watch::All => self.enter(cx, &mut touch, access, shape),
            _ => {}
        }
        // Some device libraries fence a grid's barrier only before it, which is not the program's bug.
        if watch == Watch::Atomics && access.can_poll {
            self.pass_fence(cx, wave.index, Fence::ACQUIRE_GROUP | Fence::ACQUIRE_DEVICE);
        }
    }

    #[inline]
    pub fn enter(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        access: &Access<'_>,
        shape: Shape,
    ) {
        let Tables {
            global,
            groups,
            conflicts,
            ..
        } = &mut self.tables;
        let group = &mut groups[self.place];
        if group.signalled >> (touch.point.wave as usize % WAVES) & 1 == 1 {
            let keep = |piece| group.late.push((access.space, *touch, piece));
            shape.cut(|lane| access.address(lane), keep);
        }
        if access.space == Space::Local {
            let size = cx.local.len() as u64;
            group.local.enter(touch, (access, shape), size, conflicts);
        } else {
            shape.cut_access(access, |piece| global.enter(touch, piece, conflicts));
        }
        self.settle(cx, touch, (access, shape));
    }

    /// Judges the conflicts that no atomic orders either.
    #[inline]
    pub fn settle(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        (access, shape): (&Access<'_>, Shape),
    ) {
        if !self.tables.conflicts.is_empty() {
            self.judge_unordered(cx, touch, access, shape);
        }
    }

    #[inline(never)]
    fn judge_unordered(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        access: &Access<'_>,
        shape: Shape,
    ) {
        if touch.mode == Mode::Read
            && self
                .facts
                .site(&cx.dispatch.entry, access.pc)
                .polls_with_fence
        {
            self.tables.conflicts.clear();
            return self.poll(touch, access, shape);
        }
        let mut conflicts = std::mem::take(&mut self.tables.conflicts);
        // Writes come first: a store that echoes one is no news to the readers either.
        conflicts.sort_by_key(|conflict| conflict.earlier.mode != Mode::Write);
        for mut conflict in conflicts.drain(..) {
            conflict.shift = shape.shift;
            if (conflict.earlier.mode, touch.mode) == (Mode::Read, Mode::Write) {
                conflict.later.echoes = self.shadow(access.space).is_echo(&conflict);
            }
            match self.order(cx, (touch, access), &conflict) {
                Order::HandOff => {}
                Order::Unfenced(missing) => self.judge(cx, touch, access, conflict, Some(missing)),
                Order::Nothing => self.judge(cx, touch, access, conflict, None),
            }
        }
        self.tables.conflicts = conflicts;
    }

    pub fn shadow(&mut self, space: Space) -> &mut Shadow {
        match space {
            Space::Local => &mut self.tables.groups[self.place].local.shadow,
            _ => &mut self.tables.global,
        }
    }
}

impl CheckContext<'_> {
    /// The value of up to eight bytes.
    pub(super) fn peek(&mut self, space: Space, address: u64, width: u32) -> Option<u64> {
        let (width, mut bytes) = (width.min(8) as usize, [0; 8]);
        if space == Space::Local {
            bytes[..width].copy_from_slice(self.local.get(address as usize..)?.get(..width)?);
            return Some(u64::from_le_bytes(bytes));
        }
        let span = address..address.checked_add(width as u64)?;
        let mapping = self.mapping_of(&span)?;
        Some((self.token).update(&mapping.site, mapping.offset(address), width, |_| None))
    }
}
