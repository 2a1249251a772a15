//! The test suite that every Ironwave backend passes.
//!
//! It uses the safe API alone, and compares each result with one computed on the CPU. To run it on
//! a backend, add a test target with `harness = false`:
//!
//! ```no_run
//! # use ironwave_backend_sim::Simulator as MyBackend;
//! use ironwave_conformance::Suite;
//! use ironwave_core::Runtime;
//!
//! fn main() -> std::process::ExitCode {
//!     let suite = Suite::new("mine", || Runtime::new(MyBackend::default()));
//!     ironwave_conformance::run(suite.trials())
//! }
//! ```
//!
//! Where a device lacks an optional feature, the case checks that it is clearly refused. A case
//! that cannot run at all is shown as ignored, with the reason.

mod cases;
mod fixture;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use ironwave_core::{Error, Result, Runtime, Source};
pub use libtest_mimic::Trial;
use libtest_mimic::{Arguments, Failed};

use self::cases::{Case, GROUPS, Needs};
use self::fixture::Fixture;

/// A case that takes longer than this has hung.
const TIME_LIMIT: Duration = Duration::from_secs(120);

type Open = Arc<dyn Fn() -> Result<Runtime> + Send + Sync>;

/// The suite, for one backend in one configuration.
pub struct Suite {
    name: String,
    open: Open,
    driver: String,
    in_hip: bool,
    exclusions: Vec<(String, String)>,
}

impl Suite {
    /// The suite for the runtimes that `open` gives. Each case opens one of its own, and is named
    /// `<name>::<group>::<case>`.
    pub fn new(
        name: impl Into<String>,
        open: impl Fn() -> Result<Runtime> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            open: Arc::new(open),
            driver: "a driver".into(),
            in_hip: false,
            exclusions: Vec::new(),
        }
    }

    /// Names what is missing when `open` gives [`Error::Unavailable`], as in `an OpenCL driver`.
    #[must_use]
    pub fn with_driver(mut self, driver: impl Into<String>) -> Self {
        self.driver = driver.into();
        self
    }

    /// Builds the suite's kernels from HIP source, as is done anyway for a device that has no other
    /// language.
    #[must_use]
    pub fn in_hip(mut self) -> Self {
        self.in_hip = true;
        self
    }

    /// Shows the case `<group>::<case>` as ignored, for `reason`. An unknown name is a failure.
    #[must_use]
    pub fn excluding(mut self, case: impl Into<String>, reason: impl Into<String>) -> Self {
        self.exclusions.push((case.into(), reason.into()));
        self
    }

    /// One trial for each case. This opens a runtime, to see which of them can run.
    pub fn trials(mut self) -> Vec<Trial> {
        let lacks = self.survey();
        let mut trials = Vec::new();
        for (group, cases) in GROUPS {
            for case in *cases {
                let name = format!("{group}::{}", case.name);
                let excluded = self.exclusions.extract_if(.., |(it, _)| *it == name).last();
                let lacking = lacks.iter().find(|(need, _)| case.has(*need));
                let skip = excluded.map(|(_, why)| format!("excluded: {why}"));
                let skip = skip.or_else(|| lacking.map(|(_, what)| format!("needs {what}")));
                let (open, name) = (self.open.clone(), format!("{}::{name}", self.name));
                let in_hip = self.in_hip;
                let trial = Trial::test(name, move || execute(open, in_hip, case));
                trials.push(match skip {
                    Some(reason) => trial.with_kind(reason).with_ignored_flag(true),
                    None => trial,
                });
            }
        }
        let stale = self.exclusions.into_iter().map(|(case, _)| {
            let name = format!("{}::{case}", self.name);
            Trial::test(name, || Err("this exclusion names no case".into()))
        });
        trials.into_iter().chain(stale).collect()
    }

    /// What the backend lacks. Any other trouble is left for the cases to report.
    fn survey(&self) -> Vec<(Needs, String)> {
        let runtime = match (self.open)() {
            Ok(runtime) => runtime,
            Err(Error::Unavailable { .. }) => return vec![(Needs::Device, self.driver.clone())],
            Err(_) => return Vec::new(),
        };
        let mut lacks = Vec::new();
        if let Ok(context) = runtime.context() {
            if context.devices().len() < 2 {
                lacks.push((Needs::TwoDevices, "two devices".into()));
            }
            // The committed code objects serve one target.
            let is_prebuilt = fixture::runs_gfx90a(&context.devices()[0]);
            for (need, source, what) in [
                (Needs::Compiler, Source::opencl(""), "an OpenCL C compiler"),
                (Needs::HipCompiler, Source::hip(""), "a HIP compiler"),
            ] {
                match (need, context.build_blocking(&source)) {
                    (Needs::HipCompiler, Err(Error::NoCompiler(_))) if self.in_hip => {
                        lacks.push((Needs::Device, what.into()));
                    }
                    (Needs::Compiler, Err(Error::NoCompiler(_)))
                        if !is_prebuilt && !self.in_hip =>
                    {
                        lacks.push((Needs::Device, format!("{what} for the device")));
                    }
                    (_, Err(Error::NoCompiler(_))) => lacks.push((need, what.into())),
                    (Needs::Compiler, Err(Error::Unsupported(_))) => {
                        lacks.push((need, "a device that builds OpenCL C".into()));
                    }
                    _ => {}
                }
            }
        }
        lacks
    }
}

/// Runs `trials` as the test harness does, with the process's command line.
pub fn run(trials: Vec<Trial>) -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Runs a case on a thread of its own, so that a hang is a failure.
fn execute(open: Open, in_hip: bool, case: &'static Case) -> Result<(), Failed> {
    let (done, finished) = mpsc::channel::<()>();
    let thread = std::thread::Builder::new().name(case.name.into());
    let thread = thread.spawn(move || {
        let _done = done;
        (case.run)(&Fixture::new(open()?, in_hip)?)
    })?;
    if finished.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
        return Err(format!("it did not end within {TIME_LIMIT:?}").into());
    }
    match thread.join() {
        Ok(result) => Ok(result?),
        Err(panic) => Err(ironwave_core::backend::panic_message(&*panic).into()),
    }
}
