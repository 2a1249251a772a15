//! A chunk run speculatively: it reads global memory as it was, and only lists its writes.

use std::ops::Range;
use std::sync::Arc;

use ironwave_amdgpu_isa::{
    Access, AccessKind, Budget, Clock, Direct, Fault, Grant, Memory, Pattern, Space, Stop, Turn,
    Windows, Writes,
};

use super::Chunk;
use super::ledger::Mixed;
use super::marks::Marks;
use crate::launch::Dispatch;
use crate::launch::access::{admit, copy_padded, lane_span, scratch_window};
use crate::launch::direct::{self, Reach};
use crate::launch::group::{Group, Pool, Slot};
use ironwave_amdgpu_memory::{AddressSpace, Mapping, Snapshot, is_host};
use ironwave_observe::launch::is_masked;

/// A chunk that touches more mappings, or whose lists take more bytes, runs alone.
const MAX_AREAS: usize = 32;
const MAX_LISTED: usize = 16 << 20;

/// What is the same for all speculative runs of a batch.
#[derive(Clone, Copy)]
pub(super) struct BatchContext<'a> {
    pub dispatch: &'a Dispatch,
    pub memory: Snapshot<'a>,
    pub space: &'a AddressSpace,
    pub mixed: &'a Mixed,
}

/// What a chunk did to one mapping.
pub(super) struct Area {
    pub mapping: Arc<Mapping>,
    pub is_read: bool,
    /// From its first written byte to its last.
    pub written: Option<Range<u64>>,
    pub lists: Lists,
    /// Whether the launch is known to both read and write it, so that `lists.marks` is kept.
    pub is_mixed: bool,
}

/// The room that an area takes, which is used again.
#[derive(Default)]
pub(super) struct Lists {
    pub writes: Writes,
    pub marks: Marks,
}

impl Lists {
    /// About the bytes that they take.
    pub fn size(&self) -> usize {
        self.writes.size() + self.marks.size()
    }
}

#[inline]
pub(super) fn size(areas: &[Area]) -> usize {
    areas.iter().map(|area| area.lists.size()).sum()
}

pub(super) struct Speculation {
    pub areas: Vec<Area>,
    /// `None` if it met something that only the machine can do.
    pub steps: Option<u64>,
}

/// What one thread keeps between speculative runs. It changes with each work-group, so no two may
/// share a line of the cache.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Worker {
    pool: Pool,
    pub spare: Vec<Lists>,
}

impl Worker {
    pub fn speculate(&mut self, chunk: &Chunk<'_>, cx: BatchContext<'_>) -> Speculation {
        let (mut areas, mut reach) = (Vec::new(), Reach::default());
        let run_wave = |group: &mut Group, index: usize, budget: Budget| {
            group.begin_turn(&mut reach.turn);
            let Slot { wave, scratch } = &mut group.slots[index];
            let mut view = View {
                cx,
                areas: &mut areas,
                spare: &mut self.spare,
                local: &mut group.local,
                scratch,
                turn: &mut reach.turn,
                windows: &mut reach.windows,
                has_read_clock: false,
            };
            let run = wave.run(&cx.dispatch.entry.code, &mut view, budget);
            group.steps += run.executed.max(1) + view.turn.steps;
            let has_read_clock = view.has_read_clock;
            match group.end_turn(index, &reach.turn, &run) {
                _ if has_read_clock || size(&areas) > MAX_LISTED => return Err(Fault),
                Stop::Budget => {}
                Stop::End => group.end_wave(index),
                Stop::Barrier { .. } => group.hold_wave(index),
                Stop::Signal { .. } => group.signal(index),
                _ => return Err(Fault),
            }
            Ok(())
        };
        let progress = chunk.run(&mut self.pool, cx.dispatch, run_wave).ok();
        let whole = progress.filter(|progress| progress.straggler.is_none());
        Speculation {
            areas,
            steps: whole.map(|progress| progress.steps),
        }
    }
}

/// Memory as a wave of a speculative run sees it. It grants only what the machine's view would
/// grant at the same cost in steps, and refuses the rest.
struct View<'a, 'b> {
    cx: BatchContext<'b>,
    areas: &'a mut Vec<Area>,
    spare: &'a mut Vec<Lists>,
    local: &'a mut [u8],
    scratch: &'a mut Vec<u8>,
    turn: &'a mut Turn,
    windows: &'a mut Windows,
    has_read_clock: bool,
}

impl Memory for View<'_, '_> {
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        admit(self.turn, access)?;
        self.turn.charge(access.kind, access.lanes);
        match access.space {
            Space::Global => self.global(access).ok_or(Fault),
            Space::Local if access.end > self.local.len() as u64 => Ok(Grant::PerLane),
            Space::Local => Ok(Grant::Window(&mut self.local[access.start as usize..])),
            Space::Private if access.end > self.cx.dispatch.private_size => Err(Fault),
            Space::Private => Ok(scratch_window(
                self.scratch,
                access,
                self.cx.dispatch.private_size,
            )),
        }
    }

    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        if (access.space, access.kind) != (Space::Local, AccessKind::Load) {
            return Err(Fault);
        }
        self.turn.steps += 1;
        let local = self.local.get(access.address(lane) as usize..);
        copy_padded(local.unwrap_or_default(), bytes);
        Ok(())
    }

    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault> {
        if (access.space, access.kind) != (Space::Local, AccessKind::Store) {
            return Err(Fault);
        }
        self.turn.steps += 1;
        let span = lane_span(access, lane, bytes.len());
        match self.local.get_mut(span.start as usize..span.end as usize) {
            Some(target) => target.copy_from_slice(bytes),
            None if self.cx.dispatch.is_lenient && is_masked(span.start) => {}
            None => return Err(Fault),
        }
        Ok(())
    }

    fn lend<'a>(&'a mut self, loan: &mut Option<Direct<'a>>) {
        *loan = Some(Direct {
            local: self.local,
            scratch: self.scratch,
            windows: self.windows,
            turn: self.turn,
        });
    }

    fn clock(&mut self, _: Clock) -> u64 {
        self.has_read_clock = true;
        0
    }
}

impl View<'_, '_> {
    #[inline]
    fn global(&mut self, access: &Access<'_>) -> Option<Grant<'_>> {
        let (span, writes) = (access.start..access.end, access.kind.writes());
        if !writes && let Some(bytes) = self.cx.dispatch.read(&span) {
            direct::open_segment(self.windows, self.cx.dispatch);
            return Some(Grant::ReadOnly(bytes));
        }
        // The host's threads could see writes to its memory come in another order.
        if (access.can_poll && access.kind != AccessKind::Store) || (writes && is_host(span.start))
        {
            return None;
        }
        let context = self.cx.dispatch.entry.context;
        let known = (self.areas.iter()).position(|it| it.mapping.covers(context, &span));
        let index = known.or_else(|| self.add_area(&span))?;
        let area = &mut self.areas[index];
        if area.is_mixed {
            mark(&mut area.lists.marks, access, writes)?;
        }
        if !writes {
            area.is_read = true;
            if !area.is_mixed {
                direct::open(self.windows, &area.mapping, false);
            }
            let (site, offset) = (&area.mapping.site, area.mapping.offset(span.start));
            let len = (span.end - span.start) as usize;
            return Some(Grant::ReadOnly(self.cx.memory.bytes(site, offset, len)));
        }
        if !area.mapping.writable {
            return None;
        }
        area.lists.writes.record(access)?;
        let written = area.written.get_or_insert(span.clone());
        *written = written.start.min(span.start)..written.end.max(span.end);
        Some(Grant::Deferred)
    }

    #[cold]
    fn add_area(&mut self, span: &Range<u64>) -> Option<usize> {
        let mapping = (self.cx.space).search(self.cx.dispatch.entry.context, span)?;
        let mut lists = self.spare.pop().unwrap_or_default();
        lists.writes.clear();
        lists.marks.clear();
        self.areas.push(Area {
            is_mixed: self.cx.mixed.contains(&mapping.range.start),
            mapping: mapping.clone(),
            is_read: false,
            written: None,
            lists,
        });
        Some(self.areas.len() - 1).filter(|index| *index < MAX_AREAS)
    }
}

/// Notes the dwords of an access. It fails for a read of any that the chunk has written.
fn mark(marks: &mut Marks, access: &Access<'_>, writes: bool) -> Option<()> {
    let mut mark = |span: Range<u64>| marks.mark(span, writes);
    if access.pattern != Pattern::Scattered {
        return mark(access.start..access.end);
    }
    let mut run = access.start..access.start + 1;
    for (lane, _) in access.addresses() {
        let span = lane_span(access, lane, access.width as usize);
        match (run.start..=run.end).contains(&span.start) {
            true => run.end = run.end.max(span.end),
            false => mark(std::mem::replace(&mut run, span))?,
        }
    }
    mark(run)
}
