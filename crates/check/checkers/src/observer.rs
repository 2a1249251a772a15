//! Hands each call of the machine to the checks that want it. A new check is added here.

use std::any::Any;
use std::time::Duration;

use ironwave_amdgpu_isa::{Access, AccessKind, Decision, Notice, Taint, Wave};
use ironwave_amdgpu_memory::{Key, LAUNCH_ZONE, Label, Mapping, MemoryToken, is_host};
use ironwave_core::backend::observer::{Cause, CommandId, RuntimeEvent};
use ironwave_core::backend::{LaunchOp, MemoryDesc};
use ironwave_core::{Error, FaultKind, Result};
use ironwave_observe::waiting::{Patience, Ruling};
use ironwave_observe::{
    Allocated, ClosureObserver, Detail, LaunchInfo, LaunchView, Observer, Position, Stray,
    Subscription, WaveId, WaveView,
};
use ironwave_report::Finding;

use crate::Checker;
use crate::closure::ClosureChecks;
use crate::defined::{WaveShadow, allocate_heap};
use crate::kernel::{self, CheckContext, Kernels};
use crate::order::Step;
use crate::side::LaunchSide;

impl Checker {
    /// The checks inside kernels, and what they see.
    #[inline]
    fn in_kernel<'a>(
        &'a mut self,
        launch: LaunchView<'a>,
        local: &'a [u8],
    ) -> (&'a mut Kernels, CheckContext<'a>) {
        let cx = CheckContext {
            dispatch: launch.dispatch,
            origin: &self.running,
            findings: &mut self.findings,
            token: launch.token,
            space: launch.space,
            local,
            mapping: None,
        };
        (&mut self.kernels, cx)
    }
}

impl Observer for Checker {
    fn on_event(&mut self, event: &RuntimeEvent<'_>) {
        self.host().catch_up();
        // The others read the history, so it comes first.
        self.order.on_event(event, &mut self.findings);
        self.follow_event(event);
        self.host().on_event(event);
    }

    fn is_known(&self, command: CommandId) -> bool {
        self.order.history.is_known(command)
    }

    fn on_map(&mut self, key: Key, mapping: &Mapping, desc: &MemoryDesc) {
        self.defined.allocate(&mapping.site, desc);
        if is_host(mapping.range.start) {
            let is_private = !mapping.site.pages.is_borrowed();
            (self.host).add_memory(key, mapping.range.clone(), desc.id, is_private);
        }
    }

    fn on_unmap(&mut self, key: Key) {
        self.host().remove_memory(key);
    }

    fn on_allocate(&mut self, allocated: &Allocated<'_>) {
        let site = crate::side::here();
        self.findings.context.allocated(allocated.desc.id, site);
        self.order.memories.add(allocated, site);
    }

    fn on_release(&mut self, allocation: u64) {
        self.findings.context.released(allocation);
        self.order.released(allocation);
    }

    fn on_malloc(&mut self, block: &Mapping) {
        allocate_heap(&block.site.pages);
    }

    fn on_write(&mut self, (site, offset): Position<'_>, len: usize) {
        self.define(site, offset, len);
    }

    fn on_copy(
        &mut self,
        from: Position<'_>,
        to: Position<'_>,
        len: usize,
        token: &mut MemoryToken,
    ) {
        self.follow_copy(from, to, len, token);
    }

    fn on_slice_begin(&mut self, command: CommandId) {
        self.running = self.order.begin_slice(command).unwrap_or_default();
        self.host().begin(command);
    }

    fn on_slice_end(&mut self, token: &mut MemoryToken) {
        self.order.end_slice(token, &mut self.findings);
    }

    fn on_command_end(&mut self, command: CommandId, result: &Result<()>) {
        self.order.end(command, result, &mut self.findings);
        self.host().end(command);
    }

    fn on_launch_begin(&mut self, launch: &LaunchInfo) -> Subscription {
        Subscription {
            detail: Detail::Definedness,
            // Other kernels are followed only for what they mean to the selected ones.
            tag: match self.findings.selects(&launch.entry.name) {
                true => self.kernels.begin(launch),
                false => usize::MAX,
            },
        }
    }

    fn on_launch_end(&mut self, mut launch: LaunchView<'_>) {
        self.order.end_launch(&mut launch, &self.findings);
        let (kernels, mut cx) = self.in_kernel(launch, &[]);
        kernels.end(&mut cx);
        self.report_failures();
    }

    fn on_access(
        &mut self,
        mut view: WaveView<'_>,
        access: &Access<'_>,
        mapping: Option<&Mapping>,
    ) -> u64 {
        if access.kind == AccessKind::ScalarLoad
            && LAUNCH_ZONE.contains(&access.start)
            && LAUNCH_ZONE.contains(&access.end)
        {
            self.kernels
                .pass(view.launch.dispatch, view.wave, access.pc);
            return 0;
        }
        if self.takes_marker(&mut view, access, mapping) {
            return 0;
        }
        let undefined = WaveShadow::new(self, &mut view).announce(access, mapping);
        // It wraps around the last address, so it is about to be refused, and is reported then.
        if access.end == u64::MAX {
            return undefined;
        }
        let (running, wave) = (self.running.id(), view.wave);
        self.host().wave_access(running, access);
        self.follow(Step {
            access,
            mapping,
            dispatch: view.launch.dispatch,
            wave,
            space: view.launch.space,
            token: view.launch.token,
        });
        let LaunchView {
            dispatch,
            space,
            token,
        } = view.launch;
        let (kernels, mut cx) = self.in_kernel(
            LaunchView {
                dispatch,
                space,
                token,
            },
            view.local,
        );
        cx.mapping = mapping;
        kernels.access(&mut cx, wave, access);
        undefined
    }

    fn load_taint(
        &mut self,
        mut view: WaveView<'_>,
        access: &Access<'_>,
        lane: u32,
        dword: u32,
    ) -> Taint {
        WaveShadow::new(self, &mut view).load(access, lane, dword)
    }

    fn store_taint(
        &mut self,
        mut view: WaveView<'_>,
        access: &Access<'_>,
        lane: u32,
        dword: u32,
        taint: Taint,
    ) {
        WaveShadow::new(self, &mut view).store(access, lane, dword, taint);
    }

    fn inactive_taint(&mut self, mut view: WaveView<'_>, pc: u64, lane: u32) -> Taint {
        WaveShadow::new(self, &mut view).inactive(pc, lane)
    }

    fn on_notice(&mut self, view: WaveView<'_>, notice: Notice) {
        let (kernels, mut cx) = self.in_kernel(view.launch, view.local);
        kernels.notice(&mut cx, view.wave, notice);
    }

    fn on_undefined_use(
        &mut self,
        mut view: WaveView<'_>,
        decision: Decision,
        pc: u64,
        lanes: u64,
        origin: u64,
    ) {
        WaveShadow::new(self, &mut view).decide(decision, pc, lanes, origin);
    }

    fn on_barrier(
        &mut self,
        launch: LaunchView<'_>,
        group: [usize; 3],
        waiting: &mut dyn Iterator<Item = (usize, &Wave)>,
    ) {
        let (kernels, mut cx) = self.in_kernel(launch, &[]);
        kernels.meet(&mut cx, group, waiting);
    }

    fn on_signal(&mut self, launch: &LaunchInfo, wave: WaveId) {
        self.kernels.signal(launch, wave);
    }

    fn on_grid_barrier(&mut self, launch: &LaunchInfo) {
        self.kernels.meet_grid(launch);
    }

    fn on_stray(&mut self, launch: LaunchView<'_>, stray: Stray<'_>) {
        if !stray.is_fatal && self.kernels.is_widened(launch.dispatch) {
            return;
        }
        // The checks between commands have reported a freed buffer already, with the call that freed it.
        if !(stray.is_fatal && self.order.is_stale(stray.refusal.address)) {
            kernel::refused(&mut self.in_kernel(launch, &[]).1, &stray);
        }
    }

    fn on_ignored_atomic(&mut self, view: WaveView<'_>, pc: u64, lane: u32, memory: Label) {
        let (_, mut cx) = self.in_kernel(view.launch, &[]);
        kernel::ignored_atomic(&mut cx, (view.wave, lane), pc, memory);
    }

    fn on_abort(&mut self, launch: &LaunchInfo, lane: (WaveId, u32), pc: u64, error: &Error) {
        let side = |action: &str| launch.side(&self.running, action, pc, lane);
        let site = pc.wrapping_sub(launch.entry.base);
        kernel::failed(&mut self.findings, error, site, side);
    }

    fn on_step_limit(&mut self) {
        self.order.at_step_limit = Some(self.running.id());
    }

    fn on_closure(&mut self, op: &LaunchOp) -> Option<Box<dyn ClosureObserver>> {
        self.findings.selects(op.kernel.name());
        Some(Box::new(ClosureChecks::new(op, &self.order.memories)))
    }

    fn on_closure_slice_end(&mut self, closure: &mut dyn ClosureObserver, error: Option<&Error>) {
        if let Some(checks) = (closure as &mut dyn Any).downcast_mut::<ClosureChecks>() {
            checks.report(self);
        }
        if let Some(
            error @ Error::Kernel {
                kind: FaultKind::Panic,
                ..
            },
        ) = error
        {
            kernel::failed(&mut self.findings, error, 0, |it| self.running.side(it));
        }
    }

    fn is_unflushed(&self, command: CommandId) -> bool {
        self.order.flushes.holds(command)
    }

    fn take_flushed(&mut self, flushed: &mut dyn FnMut(u64)) {
        self.order.flushes.flushed.drain(..).for_each(flushed);
    }

    fn on_flush_all(&mut self) {
        self.order.flushes.flush_all();
    }

    fn on_idle(&mut self, patience: Duration) -> bool {
        self.order.rest(patience, &mut self.findings)
    }

    fn on_spin(&mut self) -> Option<bool> {
        Some(self.order.is_abandoned())
    }

    fn on_wait(&mut self, cause: &Cause, patience: Patience) -> Option<Ruling> {
        self.order.judge(cause, patience, &mut self.findings)
    }

    fn describe_overdue(&self, kernel: CommandId, spin: Option<&Error>) -> Option<Finding> {
        self.order.overdue_kernel(kernel, spin)
    }
}
