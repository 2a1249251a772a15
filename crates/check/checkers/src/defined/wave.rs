//! The definedness of a wave's three memories, as shadow execution asks for it.

use std::ops::Range;

use ironwave_amdgpu_isa::{Access, AccessKind, Decision, Pattern, Space, Taint, abi};
use ironwave_amdgpu_memory::{LAUNCH_ZONE, Label, Mapping};
use ironwave_observe::{LaunchInfo, WaveView};

use super::contents::Contents;
use super::origin::{Instruction, Load, MemoryId, is_unread};
use super::padding::padding;
use super::report::Use;
use super::shadow::{Dwords, Level, Shadow};
use crate::Checker;
use crate::side::LaunchSide;

/// Up to this span, looking at all of it is quicker than looking at each lane.
const NARROW: u64 = 16 << 10;

/// The shadows of a work-group's local memory and of its waves' scratch, made on first use.
#[derive(Default)]
struct Shadows {
    local: Option<Shadow>,
    private: Vec<Option<Shadow>>,
}

/// The check at work on one wave.
pub(crate) struct WaveShadow<'a, 'b> {
    checker: &'a mut Checker,
    view: &'a mut WaveView<'b>,
}

/// Calls `visit` with ranges that cover the bytes of the active lanes and no others. Private
/// memory is laid out as a wave's scratch.
#[inline]
fn each_range(access: &Access<'_>, mut visit: impl FnMut(Range<u64>)) {
    let width = u64::from(access.width);
    let is_private = access.space == Space::Private;
    if !is_private && access.pattern != Pattern::Scattered {
        return visit(access.start..access.end);
    }
    if is_private && access.pattern == Pattern::Uniform && (access.start | width).is_multiple_of(4)
    {
        let mut lanes = access.lanes;
        while lanes != 0 {
            let first = lanes.trailing_zeros();
            let count = (lanes >> first).trailing_ones();
            for offset in (access.start..access.end).step_by(4) {
                let start = abi::scratch_index(access.wave_size, first, offset);
                visit(start..start + 4 * u64::from(count));
            }
            lanes &= u64::MAX.unbounded_shl(first + count);
        }
        return;
    }
    let mut run = 0..0;
    let mut add = |start: u64, len: u64| {
        let end = start.saturating_add(len);
        if run.start <= start && start <= run.end {
            run.end = run.end.max(end);
        } else if let done = std::mem::replace(&mut run, start..end)
            && !done.is_empty()
        {
            visit(done);
        }
    };
    if !is_private && access.is_in_eights() {
        access.each_run(|lane, count| add(access.address(lane), u64::from(count) * width));
        return visit(run);
    }
    for (lane, address) in access.addresses() {
        match is_private {
            true => in_scratch(access, lane, address, width).for_each(|(at, _, len)| add(at, len)),
            false => add(address, width),
        }
    }
    visit(run);
}

/// The pieces of a lane's private bytes: each one's place in scratch, its offset and its length.
fn in_scratch(
    access: &Access<'_>,
    lane: u32,
    address: u64,
    len: u64,
) -> impl Iterator<Item = (u64, u64, u64)> {
    let starts = (address & !3..address + len).step_by(4);
    starts.map(move |dword| {
        let (start, end) = (dword.max(address), (dword + 4).min(address + len));
        (
            abi::scratch_index(access.wave_size, lane, start),
            start - address,
            end - start,
        )
    })
}

fn offsets(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// The address and the length of one dword of a lane's bytes.
fn dword_of(access: &Access<'_>, lane: u32, dword: u32) -> (u64, u64) {
    let address = access.address(lane).wrapping_add(4 * u64::from(dword));
    (address, (access.width - 4 * dword).min(4).into())
}

/// The type of the parameter that points into `label`, or an empty one. Only OpenCL C names types.
fn declared_type(dispatch: &LaunchInfo, label: Label) -> Option<&str> {
    let args = &dispatch.entry.kernel().args;
    args.first()?.type_name.as_ref()?;
    let parameter = dispatch.buffer_in(label);
    let declared = parameter.and_then(|it| args.get(it.index)?.type_name.as_deref());
    Some(declared.unwrap_or_default())
}

impl<'a, 'b> WaveShadow<'a, 'b> {
    #[inline]
    pub fn new(checker: &'a mut Checker, view: &'a mut WaveView<'b>) -> Self {
        Self { checker, view }
    }

    /// The shadow of local or private memory, unless the access is to neither or will fault.
    #[inline]
    fn own_shadow(&mut self, access: &Access<'_>) -> Option<&mut Shadow> {
        if access.space == Space::Global {
            return None;
        }
        let state = self
            .view
            .group_state
            .get_or_insert_with(|| Box::<Shadows>::default());
        let shadows = state.downcast_mut::<Shadows>()?;
        let (slot, len, memory) = match access.space {
            Space::Local => (&mut shadows.local, self.view.local.len(), MemoryId::LOCAL),
            Space::Private if access.end <= self.view.launch.dispatch.private_size => {
                let (private, wave) = (&mut shadows.private, self.view.wave.index);
                if private.len() <= wave {
                    private.resize_with(wave + 1, || None);
                }
                let len =
                    abi::scratch_index(access.wave_size, 0, self.view.launch.dispatch.private_size);
                (&mut private[wave], len as usize, MemoryId::PRIVATE)
            }
            _ => return None,
        };
        Some(slot.get_or_insert_with(|| Shadow::new(len, Some(memory.origin()))))
    }

    /// Defines the bytes of a global access if it `writes`, and else says whether any is undefined.
    #[inline]
    fn scan_global(
        &mut self,
        access: &Access<'_>,
        mapping: Option<&Mapping>,
        writes: bool,
    ) -> bool {
        if LAUNCH_ZONE.contains(&access.start) && LAUNCH_ZONE.contains(&access.end) {
            return false;
        }
        let (context, span) = (
            self.view.launch.dispatch.entry.context,
            access.start..access.end,
        );
        let (checker, space) = (&*self.checker, self.view.launch.space);
        let mut found = false;
        let mut scan = |mapping: &Mapping, only: Option<Range<u64>>| {
            let pages = &mapping.site.pages;
            if !pages.may_be_undefined() {
                return;
            }
            let base = mapping
                .range
                .start
                .wrapping_sub(mapping.site.offset() as u64);
            let inside =
                |at: Range<u64>| offsets(at.start.wrapping_sub(base)..at.end.wrapping_sub(base));
            checker.with_shadow(pages, |state| {
                let is_skippable = access.pattern == Pattern::Scattered && only.is_none();
                if is_skippable
                    && span.end - span.start <= NARROW
                    && !state.shadow.any(inside(span.clone()))
                {
                    return;
                }
                let mut visit = |range: Range<u64>| match writes {
                    true => state.shadow.define(inside(range)),
                    false => {
                        found |= state.is_undefined(inside(range), pages, self.view.launch.token)
                    }
                };
                match only {
                    Some(range) => visit(range),
                    None => each_range(access, visit),
                }
            });
        };
        match mapping {
            Some(mapping) => scan(mapping, None),
            None => each_range(access, |mut range| {
                while !range.is_empty()
                    && let Some(mapping) = space.get(context, &(range.start..range.start + 1))
                {
                    let end = range.end.min(mapping.range.end);
                    scan(mapping, Some(range.start..end));
                    range.start = end;
                }
            }),
        }
        found
    }

    /// The taint of `len` global bytes, and what they lie in.
    fn load_global(&mut self, address: u64, len: u64) -> Option<(Taint, Label)> {
        let first = address..address.checked_add(1)?;
        let mapping = self.view.launch.mapping(&first)?;
        let (pages, offset) = (
            &mapping.site.pages,
            mapping.site.offset() + mapping.offset(address),
        );
        let checker = &*self.checker;
        let taint = checker.with_shadow(pages, |state| state.shadow.get(offset, len as usize));
        Some((taint, mapping.label))
    }

    fn store_global(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        dword: u32,
        mut taint: Taint,
    ) -> Option<()> {
        let (address, len) = dword_of(access, lane, dword);
        let span = address..address.checked_add(len)?;
        let mapping = self.view.launch.mapping(&span)?;
        // The runtime answers in its own buffers, and hostcall fills unused slots with anything.
        if mapping.label == Label::Runtime {
            return None;
        }
        let (pages, offset) = (
            &mapping.site.pages,
            mapping.site.offset() + mapping.offset(address),
        );
        let checker = &mut *self.checker;
        let declared = declared_type(self.view.launch.dispatch, mapping.label);
        let is_host_visible = checker.with_shadow(pages, |state| {
            if let Some(declared) = declared {
                taint.computed &= !padding(&state.shadow, offset, access.width, declared);
            }
            state.shadow.set(offset, len as usize, taint);
            state.is_host_visible
        });
        if is_host_visible && taint.undefined != 0 {
            let (command, range) = (checker.running, offset..offset + len as usize);
            let store = || {
                (
                    Instruction::new(
                        self.view.launch.dispatch,
                        command,
                        access.pc,
                        self.view.wave,
                    ),
                    lane,
                )
            };
            checker.expose((pages, mapping.label), range, taint.computed != 0, store);
        }
        Some(())
    }

    /// The origin of unwritten bytes, once `lane` has loaded them from `label`.
    fn first_read(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        unread: u64,
        label: Option<Label>,
    ) -> u64 {
        let checker = &mut *self.checker;
        let memory = MemoryId::of(unread);
        let index = unread - memory.origin();
        let (offset, size) = match memory {
            MemoryId::LOCAL => (index, Some(self.view.local.len() as u64)),
            MemoryId::PRIVATE => (
                index / abi::scratch_index(access.wave_size, 0, 4) * 4 + index % 4,
                None,
            ),
            _ => (index, checker.defined.size_of(memory)),
        };
        let command = checker.running;
        let describe = || Load {
            at: Instruction::new(
                self.view.launch.dispatch,
                command,
                access.pc,
                self.view.wave,
            ),
            width: access.width,
            memory,
            size,
            copy: label.filter(|label| {
                memory
                    .id()
                    .is_some_and(|id| *label != Label::Allocation(id))
            }),
        };
        let reader = (command, access.pc, self.view.wave, lane);
        checker
            .defined
            .loads
            .read(reader, (memory, offset), describe)
    }

    /// Defines the bytes of a store, or gives the lanes of another access that meet undefined bits.
    #[inline]
    pub fn announce(&mut self, access: &Access<'_>, mapping: Option<&Mapping>) -> u64 {
        let (mut found, writes) = (false, access.kind == AccessKind::Store);
        if access.space == Space::Global {
            found = self.scan_global(access, mapping, writes);
        } else if let Some(shadow) = self.own_shadow(access)
            && !shadow.is_defined()
            && shadow.any(offsets(access.span()))
        {
            match writes {
                true => each_range(access, |range| shadow.define(offsets(range))),
                false => each_range(access, |range| found |= shadow.any(offsets(range))),
            }
        }
        if found { access.lanes } else { 0 }
    }

    pub fn load(&mut self, access: &Access<'_>, lane: u32, dword: u32) -> Taint {
        let (address, len) = dword_of(access, lane, dword);
        let (mut taint, mut label) = (Taint::default(), None);
        match (access.space, self.own_shadow(access)) {
            (Space::Local, Some(shadow)) => taint = shadow.get(address as usize, len as usize),
            (_, Some(shadow)) => {
                for (at, skip, len) in in_scratch(access, lane, address, len) {
                    let piece = shadow.get(at as usize, len as usize);
                    if taint.undefined == 0 {
                        taint.origin = piece.origin;
                    }
                    taint.undefined |= piece.undefined << (8 * skip);
                    taint.computed |= piece.computed << (8 * skip);
                }
            }
            (_, None) => {
                let (loaded, from) = self.load_global(address, len).unzip();
                (taint, label) = (loaded.unwrap_or_default(), from);
            }
        }
        if taint.undefined != 0 && is_unread(taint.origin) {
            taint.origin = self.first_read(access, lane, taint.origin, label);
        }
        taint
    }

    /// The taint of what `lane` gets from an inactive one. Even a copy of it is a wrong result.
    pub fn inactive(&mut self, pc: u64, lane: u32) -> Taint {
        let (command, wave, memory) = (self.checker.running, self.view.wave, MemoryId::INACTIVE);
        let describe = || Load {
            at: Instruction::new(self.view.launch.dispatch, command, pc, wave),
            width: 4,
            memory,
            size: None,
            copy: None,
        };
        let loads = &mut self.checker.defined.loads;
        Taint {
            undefined: u32::MAX,
            computed: u32::MAX,
            origin: loads.read((command, pc, wave, lane), (memory, 0), describe),
        }
    }

    pub fn store(&mut self, access: &Access<'_>, lane: u32, dword: u32, taint: Taint) {
        let (address, len) = dword_of(access, lane, dword);
        match (access.space, self.own_shadow(access)) {
            (Space::Local, Some(shadow)) => shadow.set(address as usize, len as usize, taint),
            (_, Some(shadow)) => {
                for (at, skip, len) in in_scratch(access, lane, address, len) {
                    let piece = Taint {
                        undefined: taint.undefined >> (8 * skip),
                        computed: taint.computed >> (8 * skip),
                        ..taint
                    };
                    shadow.set(at as usize, len as usize, piece);
                }
            }
            (_, None) => _ = self.store_global(access, lane, dword, taint),
        }
    }

    pub fn decide(&mut self, decision: Decision, pc: u64, lanes: u64, origin: u64) {
        let checker = &mut *self.checker;
        let (dispatch, command) = (self.view.launch.dispatch, checker.running);
        let (used, action) = match decision {
            Decision::Address => (
                Use::Address(&dispatch.entry.name),
                "uses the value as an address",
            ),
            Decision::Branch => (Use::Branch(&dispatch.entry.name), "branches on the value"),
        };
        let item = (self.view.wave, lanes.trailing_zeros());
        let user = || vec![dispatch.side(&command, action, pc, item)];
        checker.report_undefined(origin, used, lanes.count_ones().into(), user);
    }
}
