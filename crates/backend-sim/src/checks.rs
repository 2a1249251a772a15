//! Puts the checkers on a machine, and gives their findings. No other file knows them.

use std::any::Any;
use std::sync::Arc;

use ironwave_checkers::{Checker, Gap, HostMonitor};
use ironwave_observe::Observer;
use ironwave_report::Finding;
use ironwave_report::journal::Entry;

use crate::observers::Observers;
use crate::schedule::{Recorder, Scheduler};
use crate::simulator::Shared;
use crate::{Config, Simulator};

impl Simulator {
    /// Whether the calling thread may be doing a checked simulator's work. A signal handler may ask.
    #[doc(hidden)]
    pub fn is_at_work() -> bool {
        ironwave_checkers::is_paused().unwrap_or(true)
    }

    /// A machine with these settings.
    pub fn new(config: Config) -> Self {
        let is_eager = Scheduler::can_be_eager(&config.schedule);
        if !config.checks {
            return Self::with_observers(config, is_eager, Observers::default());
        }
        let (checker, monitor) = Checker::new(config.seed(), is_eager);
        let observers = Observers {
            machine: Some(Box::new(checker)),
            host: Some(Box::new(monitor)),
            refusal: ironwave_checkers::check_setting().err(),
        };
        let simulator = Self::with_observers(config, is_eager, observers);
        simulator.connect();
        simulator
    }

    /// Has the checkers tell the recorder what they find, and judge what is pending at an abort.
    fn connect(&self) {
        let recorder = self.0.recorder.clone();
        self.on_finding(move |found| {
            if recorder.is_watched() {
                recorder.record(Entry::Found(Box::new(found.clone())));
            }
        });
        let recorder = self.0.recorder.clone();
        (self.0).check(|checker| checker.on_entry(move |entry| recorder.record(entry)));
        let Some(monitor) = self.0.monitor() else {
            return;
        };
        let recorder = self.0.recorder.clone();
        monitor.on_poison(move || recorder.record(Entry::Poisoned));
        let recorder = self.0.recorder.clone();
        monitor
            .watcher()
            .on_gap(move |gap| record_gap(&recorder, gap));
        let shared = Arc::downgrade(&self.0);
        monitor.watcher().on_death(move || {
            let Some(shared) = shared.upgrade() else {
                return;
            };
            if shared.check(Checker::has_doubts) == Some(true) {
                shared.run_out();
            }
            shared.record_gaps();
        });
    }

    /// The bugs that it has met so far. This is empty without [`Config::with_checks`].
    pub fn findings(&self) -> Vec<Finding> {
        let findings = self.0.check(|checker| checker.findings().to_vec());
        findings.unwrap_or_default()
    }

    /// Ends a checked run: runs the work that is still queued, reports the objects that are still
    /// alive as leaks, and returns all findings. It does nothing without [`Config::with_checks`].
    pub fn finish(&self) -> Vec<Finding> {
        self.0.run_out();
        self.0.check(Checker::report_leaks);
        self.findings()
    }

    /// Calls `listener` with each new finding as it is made, so that a crash loses none. Its count
    /// may grow later. The simulator is locked meanwhile: the listener must not use it.
    pub fn on_finding(&self, listener: impl FnMut(&Finding) + Send + 'static) {
        self.0.check(|checker| checker.on_finding(listener));
    }

    /// Leaves new pinned and managed memory zero, to see whether a program depends on that.
    #[doc(hidden)]
    pub fn leave_zeros(&self) {
        self.0.monitor().inspect(|monitor| monitor.leave_zeros());
    }

    /// Ends one test of a longer run: runs the work that is still queued, and gives the watcher the
    /// test's findings with their counts.
    #[doc(hidden)]
    pub fn end_test(&self) {
        self.0.run_out();
        self.0.machine.lock().set_closing(false);
        let findings = self.0.check(Checker::take_findings).unwrap_or_default();
        self.0.recorder.end_test(findings);
    }

    /// Changes the addresses of the tensor views that launches must keep to.
    #[doc(hidden)]
    pub fn change_views(&self, change: impl FnOnce(&mut Vec<std::ops::Range<u64>>)) {
        self.0.check(|checker| change(checker.views()));
    }

    /// Ends the run, and gives the watcher the findings with their final counts.
    #[doc(hidden)]
    pub fn conclude(&self) {
        self.0.turns.close();
        let findings = self.finish();
        self.0.record_gaps();
        self.0.recorder.record(Entry::Ended(findings));
    }
}

impl Shared {
    /// Locks the machine and calls `visit`, if the checks are on.
    fn check<R>(&self, visit: impl FnOnce(&mut Checker) -> R) -> Option<R> {
        self.observe(|observer| (observer as &mut dyn Any).downcast_mut().map(visit))?
    }

    fn monitor(&self) -> Option<&HostMonitor> {
        (self.host_observer.as_deref()? as &dyn Any).downcast_ref()
    }

    fn record_gaps(&self) {
        for gap in self.monitor().iter().flat_map(|it| it.watcher().gaps()) {
            record_gap(&self.recorder, gap);
        }
    }

    /// Runs the work that is still queued, and judges what the host did meanwhile.
    fn run_out(&self) {
        let drivers = self.check(|checker| checker.drivers());
        self.check(Checker::on_flush_all);
        self.machine.lock().set_closing(true);
        drivers.iter().flatten().for_each(|driver| driver.run_out());
        self.check(Checker::judge_host);
    }
}

/// Says that host races may be missed. A gap that the user cannot foresee fails the check.
fn record_gap(recorder: &Recorder, gap: Gap) {
    // Whoever steps through a Rust test has attached the debugger.
    match gap.is_unexpected() && !(gap == Gap::Debugger && recorder.is_harness()) {
        true => recorder.inconclusive(gap.to_string()),
        false if gap == Gap::Budget => recorder.record(Entry::Lapsed(gap.to_string())),
        false => recorder.note(gap.to_string()),
    }
}
