//! The checkers' link to core, and the end of a checked run.

use std::sync::Arc;

use ironwave_core::backend::MemoryDesc;
use ironwave_core::backend::observer::{Cause, CommandId, Observer, RuntimeEvent, Verdict};
use ironwave_report::Finding;

use crate::Simulator;
use crate::check::Checker;
use crate::context::Memory;
use crate::simulator::Shared;

impl Shared {
    /// Locks the machine and calls `visit`, if the checks are on.
    pub(crate) fn check<R>(&self, visit: impl FnOnce(&mut Checker) -> R) -> Option<R> {
        ironwave_isolation::call(|| self.machine.lock().world.checker.as_deref_mut().map(visit))
    }

    /// Runs the work that is still queued, and judges what the host did meanwhile.
    pub(crate) fn run_out(&self) {
        let drivers = self.check(|checker| checker.order.drivers.clone());
        self.check(|checker| checker.order.flush_all());
        self.machine.lock().close();
        drivers.iter().flatten().for_each(|driver| driver.run_out());
        self.check(|checker| checker.host().close());
    }

    /// Tells the checks of a new allocation on `device`.
    pub(crate) fn record(
        self: &Arc<Self>,
        desc: &MemoryDesc,
        memory: &Memory,
        device: usize,
    ) -> Record {
        self.check(|checker| checker.order.memories.add(desc, memory, device));
        Record(self.clone(), desc.id)
    }
}

/// Tells the checks when an allocation is gone. Dropping it locks the machine.
pub(crate) struct Record(Arc<Shared>, u64);

impl Drop for Record {
    fn drop(&mut self) {
        self.0.check(|checker| checker.order.released(self.1));
    }
}

impl Observer for Shared {
    fn on_event(&self, event: RuntimeEvent<'_>) {
        let _paused = self.pause();
        self.check(|checker| checker.on_event(&event));
        if matches!(event, RuntimeEvent::Set(_) | RuntimeEvent::JobEnded(_)) {
            self.machine.lock().on_host_progress();
        }
    }

    fn is_known(&self, command: CommandId) -> bool {
        self.check(|checker| checker.order.history.is_known(command)) != Some(false)
    }

    fn judge(&self, cause: &Cause) -> Option<Verdict> {
        self.machine.lock().judge(cause, &self.config)
    }
}

impl Simulator {
    /// Ends a checked run: runs the work that is still queued, reports the objects that are still
    /// alive as leaks, and returns all findings. It does nothing without
    /// [`Config::with_checks`](crate::Config::with_checks).
    pub fn finish(&self) -> Vec<Finding> {
        self.0.run_out();
        self.0.check(|it| it.order.close(&mut it.findings));
        self.findings()
    }

    /// Calls `listener` with each new finding as it is made, so that a crash loses none. Its count
    /// may grow later. The simulator is locked meanwhile: the listener must not use it.
    pub fn on_finding(&self, listener: impl FnMut(&Finding) + Send + 'static) {
        self.0.check(|it| it.findings.listen(Box::new(listener)));
    }
}
