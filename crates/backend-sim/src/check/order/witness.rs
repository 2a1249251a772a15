//! The checkers' link to core, and the end of a checked run.

use ironwave_core::backend::witness::{Cause, CommandId, Fact, Verdict, Witness};
use ironwave_report::Finding;

use crate::Simulator;
use crate::check::Checker;
use crate::simulator::Shared;

impl Shared {
    /// Locks the machine and calls `visit`, if the checks are on.
    pub(crate) fn check<R>(&self, visit: impl FnOnce(&mut Checker) -> R) -> Option<R> {
        self.machine.lock().world.checker.as_deref_mut().map(visit)
    }
}

impl Witness for Shared {
    fn hear(&self, fact: Fact<'_>) {
        self.check(|checker| checker.hear(&fact));
    }

    fn is_known(&self, command: CommandId) -> bool {
        self.check(|checker| checker.order.history.is_known(command)) != Some(false)
    }

    fn judge(&self, _: &Cause) -> Option<Verdict> {
        None
    }
}

impl Simulator {
    /// Ends a checked run: runs the work that is still queued, reports the objects that are still
    /// alive as leaks, and returns all findings. It does nothing without
    /// [`Config::with_checks`](crate::Config::with_checks).
    pub fn finish(&self) -> Vec<Finding> {
        let drivers = self.0.check(|checker| checker.order.drivers.clone());
        drivers.iter().flatten().for_each(|driver| driver.run_out());
        self.0.check(|it| it.order.close(&mut it.findings));
        self.findings()
    }

    /// Calls `listener` with each new finding as it is made, so that a crash loses none. Its count
    /// may grow later. The simulator is locked meanwhile: the listener must not use it.
    pub fn on_finding(&self, listener: impl FnMut(&Finding) + Send + 'static) {
        self.0.check(|it| it.findings.listen(Box::new(listener)));
    }
}
