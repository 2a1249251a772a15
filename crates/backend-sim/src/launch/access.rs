//! The one place that every memory access of a wave passes, unless nobody watches and its code is hot.

use std::ops::Range;

use ironwave_amdgpu_isa::{
    Access, AccessKind, Clock, Direct, Fault, Grant, Memory, Notice, ShadowMemory, Space, Target,
    Turn, Windows, abi,
};

use super::lenient::{local_part, needed};
use super::spin::Watch;
use super::{Dispatch, Written, direct};
use ironwave_amdgpu_memory::{
    AddressSpace, GARBAGE, LAUNCH_ZONE, Mapping, MemoryToken, Resolved, is_host,
};
use ironwave_observe::WaveId;
use ironwave_observe::{Detail, GroupState, Observer, Refusal};

/// The virtual nanoseconds that reading a clock takes. It is generous, so that a kernel which
/// waits a second by the clock is quick to simulate.
const CLOCK_READ: u64 = 1_000;
/// A work-group that reads the clock this often is waiting by it, and its readings take longer.
const WAITING_READS: u64 = 4096;
const WAITING_CLOCK_READ: u64 = 32_000;
/// The shader clock ticks once a nanosecond, and the constant one at 100 MHz.
const REAL_TIME_TICK: u64 = 10;

/// Memory as one wave sees it.
pub(super) struct View<'a> {
    pub token: &'a mut MemoryToken,
    pub space: &'a mut AddressSpace,
    pub now: &'a mut u64,
    /// How often the wave's work-group has read a clock.
    pub clock_reads: &'a mut u64,
    pub dispatch: &'a Dispatch,
    pub observer: Option<&'a mut dyn Observer>,
    pub wave: WaveId,
    pub local: &'a mut [u8],
    pub scratch: &'a mut Vec<u8>,
    pub group_state: &'a mut GroupState,
    /// While this is set, shared memory is reached lane by lane, and each access reported to it.
    pub watch: Option<&'a mut Watch>,
    pub turn: &'a mut Turn,
    pub written: &'a mut Written,
    pub windows: &'a mut Windows,
    /// Whether the wave has polled, and used what it read.
    pub waits: bool,
    pub mishaps: Option<Box<Mishaps>>,
    /// The mapping of the access that an observer has just been shown.
    pub resolved: Option<Resolved>,
    /// Whether the current access is known to stray and go on.
    pub has_passed: bool,
}

/// What has gone wrong in a turn.
#[derive(Default)]
pub(super) struct Mishaps {
    pub refusal: Option<Refusal>,
    /// The first instruction that strayed and went on.
    pub overrun: Option<(u64, Refusal)>,
    /// Whether an atomic did nothing, because its memory is fine-grained, and no observer was told.
    pub dropped_atomic: bool,
}

/// The mapping that holds `span` for a kernel's access.
#[inline]
pub(super) fn resolve<'a>(
    space: &'a mut AddressSpace,
    dispatch: &'a Dispatch,
    span: &Range<u64>,
) -> Option<&'a Mapping> {
    let context = dispatch.entry.context;
    let printf = dispatch
        .printf
        .as_deref()
        .filter(|m| m.covers(context, span));
    printf.or_else(|| space.find(context, span))
}

/// Whether floating-point atomics do nothing to memory that is coherent with the host.
fn ignores_fine_grained_floats(target: Target) -> bool {
    !matches!(target, Target::Gfx942 | Target::Gfx950 | Target::Gfx1201)
}

fn is_float_atomic(kind: AccessKind) -> bool {
    use ironwave_amdgpu_isa::AtomicOp::{
        FloatAdd, FloatMax, FloatMin, PackedBfloatAdd, PackedHalfAdd,
    };
    matches!(
        kind,
        AccessKind::Atomic(FloatAdd | FloatMin | FloatMax | PackedHalfAdd | PackedBfloatAdd)
    )
}

pub(super) fn lane_span(access: &Access<'_>, lane: u32, len: usize) -> Range<u64> {
    let start = access.address(lane);
    start..start.saturating_add(len as u64)
}

/// Lets the turn admit an access. What a launch owns concerns no other wave.
#[inline]
pub(super) fn admit(turn: &mut Turn, access: &Access<'_>) -> Result<(), Fault> {
    match LAUNCH_ZONE.contains(&access.start) {
        true => Ok(()),
        false => turn.admit(access),
    }
}

/// Grants a private access that lies within each lane's `size` bytes.
#[inline]
pub(super) fn scratch_window<'a>(
    scratch: &'a mut Vec<u8>,
    access: &Access<'_>,
    size: u64,
) -> Grant<'a> {
    let span = access.span();
    if span.end > scratch.len() as u64 {
        let len = abi::scratch_index(
            access.wave_size,
            0,
            (4 * access.end).next_multiple_of(256).min(size),
        );
        scratch.resize(len as usize, GARBAGE);
    }
    Grant::Window(&mut scratch[span.start as usize..])
}

impl Memory for View<'_> {
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        let detail = self.dispatch.subscription.detail;
        if detail != Detail::Definedness {
            admit(self.turn, access)?;
        }
        if detail == Detail::Accesses {
            self.show(access);
        }
        self.grant(access, self.resolved)
    }

    #[inline(never)]
    fn show(&mut self, access: &Access<'_>) -> u64 {
        let undefined;
        (undefined, self.resolved) = self.observe(access);
        undefined
    }

    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.turn.steps += 1;
        let span = lane_span(access, lane, bytes.len());
        if access.space == Space::Local {
            // The hardware reads zeros past the end, and correct programs discard them.
            copy_padded(
                self.local.get(span.start as usize..).unwrap_or_default(),
                bytes,
            );
            return Ok(());
        }
        if let Some(segment) = self.dispatch.read(&span) {
            copy_padded(segment, bytes);
            return Ok(());
        }
        let Some(mapping) = resolve(self.space, self.dispatch, &needed(access, lane)) else {
            return self.read_past_end(access, lane, bytes);
        };
        let len = (span.end.min(mapping.range.end) - span.start) as usize;
        let offset = mapping.offset(span.start);
        if len <= 8 {
            let value = self.token.update(&mapping.site, offset, len, |_| None);
            copy_padded(&value.to_le_bytes(), bytes);
        } else {
            copy_padded(self.token.bytes(&mapping.site, offset, len), bytes);
        }
        if len < bytes.len() && self.read_across(&span, true, bytes) {
            return Ok(());
        }
        if len < bytes.len() && self.dispatch.is_lenient {
            let end = span.start + len as u64;
            copy_padded(self.space.slack(end), &mut bytes[len..]);
        }
        if let Some(watch) = &mut self.watch {
            watch.read(span.start, &bytes[..len]);
        }
        Ok(())
    }

    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.turn.steps += 1;
        let span = lane_span(access, lane, bytes.len());
        let target = if access.space == Space::Local {
            if span.end > self.local.len() as u64 {
                self.pass_local(access, lane)?;
            }
            local_part(self.local, &span)
        } else {
            match resolve(self.space, self.dispatch, &span).filter(|mapping| mapping.writable) {
                Some(m) => self.token.bytes(&m.site, m.offset(span.start), bytes.len()),
                None => return self.write_past_end(access, lane, bytes),
            }
        };
        let bytes = &bytes[..target.len()];
        if let Some(watch) = &mut self.watch {
            watch.write(access.space, span.start, target, bytes);
            // A watched wave is stepped alone, so a change must wait for the others. Its earlier
            // lanes have changed nothing.
            if access.kind == AccessKind::Store && target != bytes {
                self.turn.end()?;
            }
        }
        target.copy_from_slice(bytes);
        Ok(())
    }

    fn update(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        let width = (access.width as usize).min(8);
        let span = lane_span(access, lane, width);
        let mapping = match access.space {
            Space::Local => None,
            _ => resolve(self.space, self.dispatch, &span).filter(|mapping| mapping.writable),
        };
        let Some(mapping) = mapping else {
            let mut bytes = [0; 8];
            self.read(access, lane, &mut bytes[..width])?;
            let old = u64::from_le_bytes(bytes);
            self.write(access, lane, &update(old).to_le_bytes()[..width])?;
            return Ok(old);
        };
        self.turn.steps += 1;
        if is_float_atomic(access.kind)
            && ignores_fine_grained_floats(self.dispatch.entry.target)
            && (mapping.site.pages.fine_grained)
                .has(mapping.site.offset() + mapping.offset(span.start))
        {
            let memory = mapping.label;
            match self.observed() {
                Some((observer, view)) => observer.on_ignored_atomic(view, access.pc, lane, memory),
                None => self.mishaps.get_or_insert_default().dropped_atomic = true,
            }
            return Ok(0);
        }
        let offset = mapping.offset(span.start);
        let old = self
            .token
            .update(&mapping.site, offset, width, |old| Some(update(old)));
        if let Some(watch) = &mut self.watch {
            let (old, new) = (old.to_le_bytes(), update(old).to_le_bytes());
            watch.write(Space::Global, span.start, &old[..width], &new[..width]);
        }
        Ok(old)
    }

    fn lend<'a>(&'a mut self, loan: &mut Option<Direct<'a>>) {
        let is_unseen =
            self.dispatch.subscription.detail == Detail::Outcome && self.watch.is_none();
        *loan = is_unseen.then_some(Direct {
            local: self.local,
            scratch: self.scratch,
            windows: self.windows,
            turn: self.turn,
        });
    }

    fn shadow(&mut self) -> Option<&mut dyn ShadowMemory> {
        (self.dispatch.subscription.detail == Detail::Definedness).then_some(self)
    }

    fn notice(&mut self, notice: Notice) {
        if let Some((observer, view)) = self.observed() {
            observer.on_notice(view, notice);
        }
    }

    fn clock(&mut self, clock: Clock) -> u64 {
        if let Some(watch) = &mut self.watch {
            watch.spoil();
        }
        *self.clock_reads += 1;
        let is_waiting = *self.clock_reads > WAITING_READS;
        self.turn.polls |= is_waiting;
        self.waits |= is_waiting;
        *self.now += match is_waiting {
            true => WAITING_CLOCK_READ,
            false => CLOCK_READ,
        };
        match clock {
            Clock::Cycles => *self.now,
            Clock::RealTime => *self.now / REAL_TIME_TICK,
        }
    }
}

impl View<'_> {
    /// Says how the bytes of an access are reached. `resolved` is its mapping, if that is known.
    #[inline(always)]
    fn grant(
        &mut self,
        access: &Access<'_>,
        resolved: Option<Resolved>,
    ) -> Result<Grant<'_>, Fault> {
        self.turn.charge(access.kind, access.lanes);
        self.has_passed = false;
        match access.space {
            Space::Global => Ok(self.global(access, resolved)),
            Space::Local if access.end > self.local.len() as u64 => Ok(Grant::PerLane),
            Space::Local if self.watch.is_some() && access.kind.writes() => Ok(Grant::PerLane),
            Space::Local => Ok(Grant::Window(&mut self.local[access.start as usize..])),
            Space::Private => self.private(access),
        }
    }

    /// Grants the whole span if it is one piece. Anything else, faults included, goes by lanes.
    #[inline(always)]
    fn global(&mut self, access: &Access<'_>, resolved: Option<Resolved>) -> Grant<'_> {
        let span = access.start..access.end;
        let writes = access.kind.writes();
        if !writes && let Some(bytes) = self.dispatch.read(&span) {
            direct::open_segment(self.windows, self.dispatch);
            return Grant::ReadOnly(bytes);
        }
        let polls = matches!(access.kind, AccessKind::Atomic(_)) || (access.can_poll && !writes);
        self.turn.polls |= polls;
        self.waits |= polls && access.can_poll;
        // The host's threads may take part in this, so it needs real atomics.
        if self.watch.is_some() || (polls && is_host(span.start)) {
            return Grant::PerLane;
        }
        let mapping = match resolved {
            Some(resolved) => Some(&self.space[resolved]),
            None => resolve(self.space, self.dispatch, &span),
        };
        match mapping {
            Some(mapping) if mapping.writable || !writes => {
                let (offset, len) = (mapping.offset(span.start), span.end - span.start);
                if writes {
                    let bytes = access.lanes.count_ones() * access.width;
                    self.written.note(mapping, &span, bytes.into());
                }
                if resolved.is_none() && !LAUNCH_ZONE.contains(&span.start) {
                    direct::open(self.windows, mapping, true);
                }
                Grant::Window(self.token.bytes(&mapping.site, offset, len as usize))
            }
            _ => Grant::PerLane,
        }
    }

    #[inline]
    fn private(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        let size = self.dispatch.private_size;
        if access.end > size {
            let is_past = |address: u64| address.saturating_add(access.width.into()) > size;
            let past = access.addresses().find(|(_, address)| is_past(*address));
            return Err(self.refuse(access, past.map_or(0, |(lane, _)| lane)));
        }
        Ok(scratch_window(self.scratch, access, size))
    }

    #[cold]
    pub(super) fn refuse(&mut self, access: &Access<'_>, lane: u32) -> Fault {
        self.mishaps.get_or_insert_default().refusal = Some(self.stray(access, lane));
        Fault
    }

    /// Describes an access whose first lane out of bounds is `lane`.
    pub(super) fn stray(&mut self, access: &Access<'_>, lane: u32) -> Refusal {
        let is_stray = |(lane, _): &(u32, u64)| {
            let span = lane_span(access, *lane, access.width as usize);
            match access.space {
                Space::Global => resolve(self.space, self.dispatch, &span)
                    .is_none_or(|mapping| access.kind.writes() && !mapping.writable),
                Space::Local => span.end > self.local.len() as u64,
                Space::Private => span.end > self.dispatch.private_size,
            }
        };
        Refusal {
            strays: access.addresses().filter(is_stray).count() as u32,
            lane,
            kind: access.kind,
            space: access.space,
            address: access.address(lane),
            width: access.width,
        }
    }
}

/// Fills `to` from the start of `from`, and with zeros where that ends.
pub(super) fn copy_padded(from: &[u8], to: &mut [u8]) {
    let (head, tail) = to.split_at_mut(from.len().min(to.len()));
    head.copy_from_slice(&from[..head.len()]);
    tail.fill(0);
}
