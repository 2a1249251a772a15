//! Stray accesses that the hardware lets pass: past an allocation but within its last page, and
//! beyond local memory.

use std::ops::Range;

use ironwave_amdgpu_isa::{Access, AccessKind, Fault};

use super::access::{View, copy_padded, lane_span, resolve};
use ironwave_observe::launch::is_masked;

/// The part of a lane's bytes that lies within local memory.
pub(super) fn local_part<'a>(local: &'a mut [u8], span: &Range<u64>) -> &'a mut [u8] {
    let clamp = |address: u64| address.min(local.len() as u64) as usize;
    let inside = clamp(span.start)..clamp(span.end);
    &mut local[inside]
}

/// The bytes of a lane that must be memory. The compiler widens scalar loads, so for those it is
/// only the first.
pub(super) fn needed(access: &Access<'_>, lane: u32) -> Range<u64> {
    match access.kind {
        AccessKind::ScalarLoad => lane_span(access, lane, 1),
        _ => lane_span(access, lane, access.width as usize),
    }
}

impl View<'_> {
    /// Lets a store or an atomic leave local memory, if the launch is lenient.
    #[cold]
    pub(super) fn pass_local(&mut self, access: &Access<'_>, lane: u32) -> Result<(), Fault> {
        if !self.dispatch.is_lenient {
            return Err(self.refuse(access, lane));
        }
        let is_first = self.mishaps.as_ref().is_none_or(|it| it.overrun.is_none());
        if is_first && !is_masked(access.address(lane)) {
            self.mishaps.get_or_insert_default().overrun =
                Some((access.pc, self.stray(access, lane)));
        }
        Ok(())
    }

    /// Visits the bytes of a lane that no mapping holds all of: those before the end of the mapping
    /// that it runs past, and those after. It is refused unless the hardware would go on.
    #[cold]
    fn past_end(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        visit: impl FnOnce(&mut [u8], &mut [u8]),
    ) -> Result<(), Fault> {
        let context = self.dispatch.entry.context;
        let mapping = self.space.overrun(context, &needed(access, lane)).cloned();
        let Some(mapping) = mapping.filter(|_| self.has_passed || self.pass(access, lane)) else {
            return Err(self.refuse(access, lane));
        };
        let (span, end) = (
            lane_span(access, lane, access.width as usize),
            mapping.range.end,
        );
        let start = span.start.min(end);
        let head = (self.token).bytes(&mapping.site, mapping.offset(start), (end - start) as usize);
        let skipped = span.start.saturating_sub(end) as usize;
        visit(head, &mut self.space.slack(end)[skipped..]);
        if let Some(watch) = &mut self.watch {
            watch.spoil();
        }
        Ok(())
    }

    /// Notes an instruction whose first stray lane is `lane`, if none of its lanes would fault.
    fn pass(&mut self, access: &Access<'_>, lane: u32) -> bool {
        let (space, dispatch) = (&mut *self.space, self.dispatch);
        let is_reachable = |(lane, _): (u32, u64)| {
            let span = needed(access, lane);
            let is_writable = resolve(space, dispatch, &span).map(|it| it.writable);
            let is_writable = is_writable
                .or_else(|| Some(space.overrun(dispatch.entry.context, &span)?.writable));
            is_writable.is_some_and(|is_writable| is_writable || !access.kind.writes())
        };
        self.has_passed = dispatch.is_lenient && access.addresses().all(is_reachable);
        if self.has_passed {
            let stray = self.stray(access, lane);
            self.mishaps
                .get_or_insert_default()
                .overrun
                .get_or_insert((access.pc, stray));
            self.observe_overrun(access.pc, stray);
        }
        self.has_passed
    }

    pub(super) fn read_past_end(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        bytes: &mut [u8],
    ) -> Result<(), Fault> {
        if self.read_across(&lane_span(access, lane, bytes.len()), false, bytes) {
            return Ok(());
        }
        self.past_end(access, lane, |head, slack| {
            let (first, rest) = bytes.split_at_mut(head.len());
            first.copy_from_slice(head);
            copy_padded(slack, rest);
        })
    }

    pub(super) fn write_past_end(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        if self.write_across(&lane_span(access, lane, bytes.len()), bytes) {
            return Ok(());
        }
        self.past_end(access, lane, |head, slack| {
            let (first, rest) = bytes.split_at(head.len());
            head.copy_from_slice(first);
            slack[..rest.len()].copy_from_slice(rest);
        })
    }
}
