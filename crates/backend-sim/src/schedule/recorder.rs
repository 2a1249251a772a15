//! Telling whoever checks a run what happens in it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ironwave_core::{Error, FaultKind, Result};
use ironwave_report::journal::Entry;
use ironwave_report::{Determinism, Finding};
use parking_lot::Mutex;

use crate::Simulator;

/// The listener of `ironwave check` or of the test harness.
#[doc(hidden)]
pub struct Watcher {
    /// Gets each entry. The simulator may be locked meanwhile.
    pub sink: Box<dyn Fn(Entry) + Send + Sync>,
    /// Whether it gets every decision and every call that could fail.
    pub is_detailed: bool,
    /// Whether the calling thread is the program's main one, and runs its tasks by the seed.
    pub is_harness: bool,
}

#[derive(Default)]
pub(crate) struct Recorder {
    watcher: OnceLock<Watcher>,
    tier: Mutex<Determinism>,
    has_worked: AtomicBool,
    causes: Mutex<Vec<String>>,
    notes: Mutex<Vec<String>>,
    loads: Mutex<Vec<Vec<String>>>,
}

impl Recorder {
    pub fn is_watched(&self) -> bool {
        self.watcher.get().is_some()
    }

    pub fn is_detailed(&self) -> bool {
        self.watcher.get().is_some_and(|it| it.is_detailed)
    }

    pub fn is_harness(&self) -> bool {
        self.watcher.get().is_some_and(|it| it.is_harness)
    }

    pub fn record(&self, entry: Entry) {
        if let Some(watcher) = self.watcher.get() {
            (watcher.sink)(entry);
        }
    }

    /// Notes that a command other than a marker has ended.
    #[inline]
    pub fn on_work(&self, result: &Result<()>) {
        if !self.has_worked.load(Relaxed) {
            self.has_worked.store(true, Relaxed);
            self.record(Entry::Worked);
        }
        if let Err(error) = result {
            self.on_error(error);
        }
    }

    /// Makes the run inconclusive if `error` comes from something that the simulator lacks.
    #[cold]
    pub fn on_error(&self, error: &Error) {
        let kind = match error {
            Error::Kernel { kind, .. } => Some(*kind),
            _ => None,
        };
        if matches!(error, Error::Unsupported(_)) || kind == Some(FaultKind::Instruction) {
            self.inconclusive(error.to_string());
        }
    }

    /// Says that the run cannot be judged, and names what the simulator lacks.
    pub fn inconclusive(&self, cause: String) {
        const MOST: usize = 16;
        let mut causes = self.causes.lock();
        if causes.len() < MOST && !causes.contains(&cause) {
            causes.push(cause.clone());
            self.record(Entry::Inconclusive(cause));
        }
    }

    /// Gives a test's findings. What the next test lacks, and its first work, are told anew.
    pub fn end_test(&self, findings: Vec<Finding>) {
        if !findings.is_empty() {
            self.record(Entry::Ended(findings));
        }
        self.causes.lock().clear();
        self.has_worked.store(false, Relaxed);
    }

    /// Adds a note to the report, once.
    pub fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        if !notes.contains(&note) {
            notes.push(note.clone());
            self.record(Entry::Noted(note));
        }
    }

    /// Notes that a program was loaded, once for each list of targets.
    pub fn note_load(&self, targets: Vec<String>) {
        let mut loads = self.loads.lock();
        if self.is_watched() && !loads.contains(&targets) {
            loads.push(targets.clone());
            self.record(Entry::Loaded(targets));
        }
    }

    pub fn fall_to(&self, tier: Determinism) {
        let mut current = self.tier.lock();
        if *current < tier {
            *current = tier;
            self.record(Entry::Tier(tier));
        }
    }
}

impl Simulator {
    /// What it takes to repeat the run so far.
    pub fn determinism(&self) -> Determinism {
        *self.0.recorder.tier.lock()
    }

    /// Starts telling `watcher` what happens. A simulator takes one, before its runtime opens.
    #[doc(hidden)]
    pub fn watch(&self, watcher: Watcher) {
        if watcher.is_harness {
            self.0.turns.lead();
        }
        self.0.recorder.watcher.get_or_init(|| watcher);
    }
}
