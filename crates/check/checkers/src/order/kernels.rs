//! Following the global accesses of running kernels.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ironwave_amdgpu_isa::{Access, AccessKind, AtomicOp, Pattern, Space};
use ironwave_core::backend::observer::CommandId;

use super::Order;
use super::actor::Habits;
use super::footprint::{Accessor, Footprint, Launched, Trail, UseKind};
use super::handoff::Sources;
use super::memories::Name;
use crate::side::LaunchSide;
use crate::{Checker, Findings, meant_width};
use ironwave_amdgpu_memory::{AddressSpace, LAUNCH_ZONE, Mapping, MemoryToken, Site};
use ironwave_observe::LaunchInfo;
use ironwave_observe::Mode;
use ironwave_observe::WaveId;

/// Up to this many areas are searched one by one.
const FEW: usize = 8;

/// A kernel that has begun and not ended.
pub(super) struct Running {
    pub id: CommandId,
    /// What it has done in its current epoch.
    pub footprint: Footprint,
    pub habits: Arc<Habits>,
    /// The position of each trail, by its address.
    positions: BTreeMap<u64, usize>,
    launch: usize,
    /// Lanes of the last read-modify-write. Whether each changed memory is seen afterwards.
    updates: Vec<Update>,
}

struct Update {
    trail: usize,
    keys: Range<u64>,
    site: Site,
    old: u64,
    is_exchange: bool,
    accessor: Accessor,
    item: usize,
}

/// One instruction of one wave.
pub(crate) struct Step<'a> {
    pub access: &'a Access<'a>,
    pub dispatch: &'a LaunchInfo,
    pub wave: WaveId,
    /// The mapping that holds all of the access, if one does.
    pub mapping: Option<&'a Mapping>,
    pub space: &'a AddressSpace,
    pub token: &'a mut MemoryToken,
}

impl<'a> Step<'a> {
    /// The mapping that holds `span`, which is a part of the access.
    #[inline]
    fn mapping_of(&self, span: &Range<u64>) -> Option<&'a Mapping> {
        (self.mapping).or_else(|| self.space.get(self.dispatch.entry.context, span))
    }
}

impl Running {
    pub fn new(id: CommandId) -> Self {
        Self {
            id,
            footprint: Footprint::default(),
            habits: Arc::default(),
            positions: BTreeMap::new(),
            launch: 0,
            updates: Vec::new(),
        }
    }

    #[inline]
    fn trail(&self, address: u64) -> Option<usize> {
        let trails = &self.footprint.trails;
        if trails.len() <= FEW {
            return trails.iter().position(|trail| trail.area.holds(address));
        }
        let (_, &position) = self.positions.range(..=address).next_back()?;
        trails[position].area.holds(address).then_some(position)
    }

    #[inline]
    fn accessor(&mut self, step: &Step<'_>) -> Accessor {
        let (LaunchInfo { entry, grid, .. }, launches) =
            (step.dispatch, &mut self.footprint.launches);
        let is_it = |it: &Launched| {
            it.entry.as_ref().is_some_and(|it| Arc::ptr_eq(it, entry)) && it.grid == *grid
        };
        if !launches.get(self.launch).is_some_and(is_it) {
            let recent = launches.iter().rev().take(FEW).position(is_it);
            launches.extend(recent.is_none().then(|| Launched {
                name: entry.name.as_str().into(),
                entry: Some(entry.clone()),
                grid: grid.clone(),
            }));
            self.launch = launches.len() - 1 - recent.unwrap_or(0);
        }
        Accessor {
            launch: self.launch as u32,
            pc: step.access.pc,
            group: grid.flatten(step.wave.group),
        }
    }
}

impl Checker {
    /// Shows an access to the checks between commands, before any byte moves.
    #[inline]
    pub(crate) fn follow(&mut self, mut step: Step<'_>) {
        if step.access.space != Space::Global || LAUNCH_ZONE.contains(&step.access.start) {
            return;
        }
        // A program's constructors run outside every command.
        if let Some(mut running) = self.order.current.take() {
            self.order
                .settle(&mut running, step.token, &mut self.findings);
            self.order
                .follow(&mut running, &mut step, &mut self.findings);
            self.order.current = Some(running);
        }
    }
}

impl Order {
    fn follow(&mut self, running: &mut Running, step: &mut Step<'_>, findings: &mut Findings) {
        let access = step.access;
        let kind = match Mode::of(access.kind) {
            Mode::Read if access.can_poll => UseKind::Poll,
            mode => mode.into(),
        };
        let (accessor, width) = (running.accessor(step), u64::from(meant_width(access)));
        if kind < UseKind::Atomic {
            running
                .habits
                .is_polling
                .store(kind == UseKind::Poll, Relaxed);
        }
        let first = step.dispatch.entry.item_index(step.wave.index, 0);
        if let AccessKind::Atomic(op) = access.kind {
            running.habits.has_atomics.store(true, Relaxed);
            let swaps = matches!(op, AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap);
            running.habits.swaps.fetch_or(swaps, Relaxed);
            if access.can_poll {
                running.habits.has_returning_atomics.store(true, Relaxed);
                let is_exchange = swaps || op == AtomicOp::Swap;
                return self.begin_updates(running, step, (accessor, first, is_exchange), findings);
            }
        }
        let (lowest, lanes) = (access.lanes.trailing_zeros(), access.lanes.count_ones());
        let at = self.trail(running, step, (lowest, access.address(lowest)), findings);
        if at.is_none() && self.is_stale(access.address(lowest)) {
            return;
        }
        if let Some(Trail { area, layers }) = at.map(|at| &mut running.footprint.trails[at])
            && (area.holds(access.start) && area.holds(access.end - 1))
            && matches!(area.name, Name::Allocation(_) | Name::Variables)
            && kind != UseKind::Poll
        {
            let (layer, item) = (&mut layers[kind as usize], first + lowest as usize);
            let is_dense = (access.lanes >> lowest).trailing_ones() == lanes;
            match access.pattern {
                Pattern::Uniform => layer.add(area.keys(access.start, width), accessor, item),
                Pattern::Contiguous if is_dense && lanes > 1 => {
                    let keys = area.keys(access.start, access.end - access.start);
                    layer.add_block(keys, accessor, item, lanes);
                }
                _ if access.is_in_eights() => {
                    access.each_run(|lane, count| {
                        let keys = area.keys(access.address(lane), u64::from(count) * width);
                        layer.add_block(keys, accessor, first + lane as usize, count);
                    });
                }
                _ => {
                    let (shift, mut last) = (area.key.wrapping_sub(area.address), u64::MAX);
                    for (lane, address) in access.addresses() {
                        let key = address.wrapping_add(shift);
                        if std::mem::replace(&mut last, key) != key {
                            layer.add(key..key + width, accessor, first + lane as usize);
                        }
                    }
                }
            }
            return;
        }
        let (mut sources, mut last) = (Sources::default(), u64::MAX);
        for (lane, address) in access.addresses() {
            if std::mem::replace(&mut last, address) == address {
                continue;
            }
            let Some(at) = self.trail(running, step, (lane, address), findings) else {
                continue;
            };
            let Trail { area, layers } = &mut running.footprint.trails[at];
            // The heap's flags are polled and updated, or stored and then polled.
            if area.name == Name::Exempt || (area.name, kind) == (Name::Heap, UseKind::Read) {
                continue;
            }
            let keys = area.keys(address, width);
            layers[kind as usize].add(keys.clone(), accessor, first + lane as usize);
            if kind == UseKind::Poll {
                self.find_sources(running.id, &keys, true, &mut sources, findings);
            }
        }
        self.acquire_in_kernel(running, sources, findings);
    }

    /// The position of the trail for a lane's address, unless that is out of bounds.
    #[inline]
    fn trail(
        &self,
        running: &mut Running,
        step: &mut Step<'_>,
        (lane, address): (u32, u64),
        findings: &mut Findings,
    ) -> Option<usize> {
        (running.trail(address))
            .or_else(|| self.add_trail(running, step, (lane, address), findings))
    }

    #[cold]
    fn add_trail(
        &self,
        running: &mut Running,
        step: &mut Step<'_>,
        (lane, address): (u32, u64),
        findings: &mut Findings,
    ) -> Option<usize> {
        let (access, dispatch, wave) = (step.access, step.dispatch, step.wave);
        let span = address..address.saturating_add(1);
        let Some(mapping) = step.mapping_of(&span) else {
            let origin = &self.history.node(running.id)?.origin;
            let verb = Mode::of(access.kind).verb();
            let side = || dispatch.side(origin, verb, access.pc, (wave, lane));
            let user = (Some(origin), Some(&*dispatch.entry.name));
            self.check_stale((address, access.width.into()), user, side, findings);
            return None;
        };
        let (area, trails) = (self.memories.area(mapping), &mut running.footprint.trails);
        running.positions.insert(area.address, trails.len());
        trails.push(Trail::new(area));
        Some(trails.len() - 1)
    }

    fn begin_updates(
        &self,
        running: &mut Running,
        step: &mut Step<'_>,
        (accessor, first, is_exchange): (Accessor, usize, bool),
        findings: &mut Findings,
    ) {
        let (access, mut last) = (step.access, u64::MAX);
        let width = u64::from(access.width.min(8));
        for (lane, address) in access.addresses() {
            if std::mem::replace(&mut last, address) != address
                && let Some(trail) = self.trail(running, step, (lane, address), findings)
                && let area = running.footprint.trails[trail].area
                && area.name != Name::Exempt
                && let Some(mapping) = step.mapping_of(&(address..address + width))
            {
                let site = mapping.site.clone().advanced(mapping.offset(address));
                running.updates.push(Update {
                    trail,
                    keys: area.keys(address, width),
                    old: step.token.update(&site, 0, width as usize, |_| None),
                    site,
                    is_exchange,
                    accessor,
                    item: first + lane as usize,
                });
            }
        }
    }

    /// Judges the last read-modify-write, now that it is done.
    #[inline]
    pub(super) fn settle(
        &mut self,
        running: &mut Running,
        token: &mut MemoryToken,
        findings: &mut Findings,
    ) {
        if !running.updates.is_empty() {
            self.end_updates(running, token, findings);
        }
    }

    fn end_updates(
        &mut self,
        running: &mut Running,
        token: &mut MemoryToken,
        findings: &mut Findings,
    ) {
        let (mut updates, mut sources) = (std::mem::take(&mut running.updates), Sources::default());
        updates.retain(|it| {
            let width = (it.keys.end - it.keys.start) as usize;
            let has_changed = token.update(&it.site, 0, width, |_| None) != it.old;
            // Taking a token is a poll too. Counting from a plain store's value is not.
            let is_poll = !has_changed || (it.is_exchange && it.old != 0);
            self.find_sources(running.id, &it.keys, is_poll, &mut sources, findings);
            running.habits.is_polling.store(!has_changed, Relaxed);
            if !has_changed {
                let layer = &mut running.footprint.trails[it.trail].layers[UseKind::Poll as usize];
                layer.add(it.keys.clone(), it.accessor, it.item);
            }
            has_changed
        });
        // A counter that a bulk transfer sets is a race with it, so the update comes first there.
        let is_first = sources.has_bulk();
        let mut enter = |running: &mut Running| {
            for it in updates.drain(..) {
                let layer =
                    &mut running.footprint.trails[it.trail].layers[UseKind::Atomic as usize];
                layer.add(it.keys, it.accessor, it.item);
            }
        };
        if is_first {
            enter(running);
        }
        self.acquire_in_kernel(running, sources, findings);
        enter(running);
        running.updates = updates;
    }
}
