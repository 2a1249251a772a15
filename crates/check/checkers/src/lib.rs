//! The checkers of the simulated machine. It is not a stable API.
//!
//! A [`Checker`] is an [`Observer`](ironwave_observe::Observer): it watches what commands and waves
//! do, and changes no result. `observer.rs` hands each call of the machine to the checks that want it.

#![deny(unsafe_code)]

mod closure;
mod context;
mod defined;
mod findings;
mod help;
mod host;
mod instrumented;
mod kernel;
mod observer;
mod order;
mod selection;
mod side;

use std::sync::Arc;

use ironwave_amdgpu_isa::{Access, AccessKind};
use ironwave_callers::CallSite;
use ironwave_core::backend::observer::{CommandId, Driver};
use ironwave_report::journal::Entry;
use ironwave_report::{Finding, Kind, Side};
pub use ironwave_trap::{Gap, check_setting, is_paused};

use self::findings::Findings;
pub use self::host::HostMonitor;
use self::order::{Order, UseKind};

/// All that the checkers know of one simulator.
pub struct Checker {
    findings: Findings,
    /// The command whose slice is running.
    running: Origin,
    order: Order,
    defined: defined::Defined,
    kernels: kernel::Kernels,
    failures: instrumented::Failures,
    host: host::Host,
}

impl Checker {
    /// The checkers of a run with this seed, and the part of them that sees the host. `is_eager`
    /// says whether commands can run before the host waits.
    pub fn new(seed: u64, is_eager: bool) -> (Self, HostMonitor) {
        ironwave_callers::prepare();
        let watcher = Arc::<ironwave_trap::Watcher>::default();
        let checker = Self {
            findings: Findings::new(seed),
            running: Origin::default(),
            order: Order::new(watcher.clone()),
            defined: defined::Defined::default(),
            kernels: kernel::Kernels::new(seed),
            failures: instrumented::Failures::default(),
            host: host::Host::new(watcher.clone(), is_eager),
        };
        (checker, HostMonitor::new(watcher))
    }

    /// The bugs that it has met so far.
    pub fn findings(&self) -> &[Finding] {
        self.findings.list()
    }

    /// Gives those and forgets them, so that the next test of a process has findings of its own.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.findings.take()
    }

    /// The addresses of the tensor views that launches get, until the caller clears them. A kernel
    /// must keep to those in an allocation that has any.
    pub fn views(&mut self) -> &mut Vec<std::ops::Range<u64>> {
        &mut self.kernels.views
    }

    /// Calls `listener` with each new finding as it is made.
    pub fn on_finding(&mut self, listener: impl FnMut(&Finding) + Send + 'static) {
        self.findings.listen(Box::new(listener));
    }

    /// Calls `listener` with what it learns that is no finding.
    pub fn on_entry(&mut self, listener: impl Fn(Entry) + Send + 'static) {
        self.findings.journal = Some(Box::new(listener));
    }

    /// The runtimes that have opened, whose queued work must run before [`Checker::judge_host`].
    pub fn drivers(&self) -> Vec<Driver> {
        self.order.drivers.clone()
    }

    /// Whether the host has made accesses that only queued work can clear or convict.
    pub fn has_doubts(&mut self) -> bool {
        self.host().has_doubts()
    }

    /// Judges the host's accesses against the commands that it never waited for.
    pub fn judge_host(&mut self) {
        self.host().close();
    }

    /// Reports the objects that are still alive, unless the program has deadlocked.
    pub fn report_leaks(&mut self) {
        // A free waits first, so after a deadlock it can fail through no further fault.
        let is_stuck = |it: &Finding| it.kind == Kind::Deadlock && it.is_error();
        if !self.findings().iter().any(is_stuck) {
            self.order.report_leaks(&mut self.findings);
        }
    }
}

/// Which command something belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub device: usize,
    /// The queue's number in its runtime.
    pub queue: u64,
    pub sequence: u64,
    /// The API call that made it.
    pub call: &'static str,
    /// Where the program made that call.
    pub site: CallSite,
}

impl Origin {
    pub fn id(&self) -> CommandId {
        let Self {
            queue, sequence, ..
        } = *self;
        CommandId { queue, sequence }
    }

    /// The command as a party to a finding.
    pub fn side(&self, action: impl Into<String>) -> Side {
        let mut side = Side::new(action);
        side.call = (!self.call.is_empty()).then(|| self.call.into());
        side.caller = side::line(self.site);
        side.device = Some(self.device);
        side.queue = Some(self.queue);
        side.sequence = Some(self.sequence);
        side
    }
}

/// The bytes of a lane that the source surely asks for. The compiler rounds a scalar load up to a
/// power of two of dwords.
#[inline]
fn meant_width(access: &Access<'_>) -> u32 {
    match access.kind {
        AccessKind::ScalarLoad => access.width.min((access.width / 8 + 1) * 4),
        _ => access.width,
    }
}
