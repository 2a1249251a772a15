//! One run of a test's body, on a thread of its own so that a hang can be reported.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Mutex, Once, mpsc};

use ironwave_core::backend::panic_message;
use ironwave_core::surface::lock;
use ironwave_core::{Error, Runtime};
use ironwave_explore::{Ending, Failure, Journal, Outcome, Request, Subject};
use ironwave_report::{Finding, Kind, Report, Schedule, SourceLine};

use super::other_threads::OtherThreads;
use super::{Check, Run};
use crate::sim::{Config, Simulator, Watcher};

/// As much as a main thread has.
const STACK_SIZE: usize = 8 << 20;

pub(super) type Body = Arc<dyn Fn(Run) -> Result<(), String> + Send + Sync>;

pub(super) struct Attempts<'a> {
    pub check: &'a Check,
    pub target: Option<String>,
    pub body: Body,
    /// A replay prints its panic as usual, with a backtrace on request.
    pub is_replay: bool,
}

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    static PANICKED_AT: RefCell<Option<SourceLine>> = const { RefCell::new(None) };
}

impl Attempts<'_> {
    /// Runs the body once with no checker.
    pub fn on_hardware(&self, runtime: Runtime) -> Result<Report, Error> {
        let (backend, body) = (runtime.backend().to_owned(), self.body.clone());
        let failure = self.on_thread(move || Ok(attempt(&body, &Run::new(runtime, None), false)));
        let mut report = Report::default();
        if let Some(failure) = failure.map_err(Error::Unsupported)? {
            let message = format!("the program {} on the {backend} backend", failure.what);
            let mut finding = Finding::new(Kind::ProgramFailed, message);
            let detail = failure.detail.iter().flat_map(|text| text.lines());
            finding.notes.extend(detail.map(String::from));
            report.findings.push(finding);
        }
        let note = format!("it ran once on the {backend} backend, which has no checkers");
        report.notes.push(note);
        Ok(report)
    }

    /// A thread that passes the time limit is left behind: nothing can stop it.
    fn on_thread(
        &self,
        work: impl FnOnce() -> Result<Option<Failure>, String> + Send + 'static,
    ) -> Result<Option<Failure>, String> {
        let (sender, receiver) = mpsc::channel();
        // insta names a snapshot after the thread of its test.
        let name = std::thread::current().name().unwrap_or("test").to_owned();
        let thread = std::thread::Builder::new().name(name);
        let thread = thread.stack_size(STACK_SIZE);
        let started = thread.spawn(move || sender.send(work()));
        started.map_err(|error| format!("cannot start a thread: {error}"))?;
        match receiver.recv_timeout(self.check.time_limit) {
            Ok(result) => result,
            Err(mpsc::RecvTimeoutError::Disconnected) => Err("the simulator panicked".into()),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                let mut hang = Failure::new(Ending::Hang, "does not end");
                let limit = self.check.time_limit;
                hang.detail = Some(format!("it was left running after {limit:?}"));
                Ok(Some(hang))
            }
        }
    }
}

impl Subject for Attempts<'_> {
    fn run(&self, schedule: &Schedule, request: Request) -> Result<Outcome, String> {
        let config = self.check.config.clone().with_schedule(schedule.clone());
        let config = self.target.iter().fold(config, Config::with_target);
        let journal = Arc::new(Mutex::new(Journal::default()));
        let (body, is_quiet, theirs) = (self.body.clone(), !self.is_replay, journal.clone());
        let others = OtherThreads::new(config.clone(), request);
        let failure = self.on_thread(others.around(move || {
            let simulator = Simulator::new(config.with_checks(true));
            if request.leaves_zeros {
                simulator.leave_zeros();
            }
            let sink = move |entry| lock(&theirs).add(entry);
            simulator.watch(Watcher {
                sink: Box::new(sink),
                is_detailed: request.is_detailed,
                is_harness: true,
            });
            let runtime = Runtime::new(simulator.clone()).map_err(|error| error.to_string())?;
            let run = Run::new(runtime, Some(simulator.clone()));
            let failure = attempt(&body, &run, is_quiet);
            simulator.conclude();
            Ok(failure)
        }))?;
        let mut journal = lock(&journal);
        let mut journals = vec![std::mem::take(&mut *journal)];
        journals.extend(others.into_journals());
        Ok(Outcome {
            failure,
            journals,
            ..Outcome::default()
        })
    }

    fn replay_command(&self, schedule: &Schedule) -> String {
        let filter = self.check.name.iter().map(|it| format!(" -- --exact {it}"));
        let filter: String = filter.collect();
        let target = self
            .target
            .as_ref()
            .map(|it| format!("IRONWAVE_TARGET={it} "));
        let target = target.unwrap_or_default();
        format!("{target}IRONWAVE_REPLAY={schedule} cargo test{filter}")
    }
}

fn attempt(body: &Body, run: &Run, is_quiet: bool) -> Option<Failure> {
    hook_panics();
    IS_QUIET.set(is_quiet);
    let result = run.enter(|| panic::catch_unwind(AssertUnwindSafe(|| body(run.clone()))));
    IS_QUIET.set(false);
    let (mut failure, detail) = match result {
        Ok(Ok(())) => return None,
        Ok(Err(error)) => (Failure::new(Ending::Error, "returns an error"), error),
        Err(payload) => {
            let mut failure = Failure::new(Ending::Crash, "panics");
            failure.source = PANICKED_AT.take().map(with_text);
            (failure, panic_message(&*payload))
        }
    };
    failure.detail = Some(detail);
    Some(failure)
}

/// Cargo names a file from the workspace's root, and runs a test in its package's directory.
fn with_text(mut source: SourceLine) -> SourceLine {
    let here = std::env::current_dir().unwrap_or_default();
    let line = |directory: &Path| {
        let text = std::fs::read_to_string(directory.join(&source.file)).ok()?;
        let index = source.line.checked_sub(1)? as usize;
        text.lines().nth(index).map(String::from)
    };
    source.text = here.ancestors().find_map(line);
    source
}

/// Notes where a body panics, and keeps it from printing that once for every schedule. Other
/// threads' panics go to the earlier hook unchanged.
fn hook_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location();
            let place = place.map(|at| SourceLine::new(at.file(), at.line(), at.column()));
            let _ = PANICKED_AT.try_with(|slot| slot.replace(place));
            if !IS_QUIET.get() {
                earlier(info);
            }
        }));
    });
}
