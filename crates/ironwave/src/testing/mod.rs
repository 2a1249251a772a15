//! Runs a test under many schedules of the simulator, with all checks on.
//!
//! ```
//! ironwave::testing::check(|run| {
//!     let queue = run.runtime().queue()?;
//!     let ones = queue.upload(&[1u32; 4])?;
//!     assert_eq!(queue.download(&ones)?.wait()?, [1; 4]);
//!     Ok::<_, ironwave::Error>(())
//! });
//! ```
//!
//! The attribute [`test`](crate::test) does the same for a function. With `IRONWAVE_BACKEND` set to
//! a real backend, the same body runs once on that.
//!
//! ```test_harness
//! use ironwave::testing::Run;
//!
//! #[ironwave::test(schedules = 4)]
//! async fn a_fill_arrives(run: Run) -> ironwave::Result<()> {
//!     let queue = run.runtime().queue()?;
//!     let buffer = queue.buffer::<u32>(4)?;
//!     queue.fill(&buffer, 7)?;
//!     assert_eq!(queue.download(&buffer)?.await?, [7; 4]);
//!     Ok(())
//! }
//! ```

mod attempt;
#[cfg(feature = "proptest")]
mod command_graph;
pub(crate) mod other_threads;
mod run;
#[cfg(feature = "proptest")]
pub mod strategy;
mod tasks;

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use ironwave_core::{Error, Result};
use ironwave_explore::{Plan, Search, add_target, explore};
use ironwave_report::{Report, Suppressions};

use self::attempt::{Attempts, Body};
pub(crate) use self::run::current_runtime;
pub use self::run::{Run, Verdict};
pub use self::tasks::{Task, spawn, yield_now};
use crate::sim::{Config, Model};
use crate::{BackendKind, Options};

/// Runs `body` with the default settings. See [`Check::run`].
///
/// # Panics
/// With the report, if it has an error.
#[track_caller]
pub fn check<V: Verdict>(body: impl Fn(Run) -> V + Send + Sync + 'static) {
    Check::new().run(body);
}

/// The settings of a checked test: its schedules, its faults, its suppressions and its time limit.
///
/// # Examples
/// [`Check::run`] panics if the checks find an error. [`Check::report`] returns what they found:
///
/// ```
/// use ironwave::QueueOptions;
/// use ironwave::report::Kind;
/// use ironwave::testing::Check;
///
/// let report = Check::new().with_schedules(2).report(|run| {
///     let context = run.runtime().context()?;
///     let manual = QueueOptions::new().with_manual_order();
///     let (first, second) = (context.queue_with(manual)?, context.queue_with(manual)?);
///     let buffer = context.buffer::<u32>(4)?;
///     first.fill(&buffer, 1)?;
///     // The bug: nothing makes this fill wait for the first.
///     second.fill(&buffer, 2)?;
///     first.finish_blocking()?;
///     second.finish_blocking()
/// });
/// assert_eq!(report.findings[0].kind, Kind::StreamRace);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    config: Config,
    has_seed: bool,
    targets: Vec<String>,
    schedules: Option<u64>,
    search: Search,
    shrinks: bool,
    suppressions: Suppressions,
    time_limit: Duration,
    name: Option<String>,
}

impl Default for Check {
    fn default() -> Self {
        Self {
            config: Config::default(),
            has_seed: false,
            targets: Vec::new(),
            schedules: None,
            search: Search::Seeds,
            shrinks: true,
            suppressions: Suppressions::new(),
            time_limit: Duration::from_secs(120),
            name: None,
        }
    }
}

impl Check {
    /// The defaults: twelve seeds, from `IRONWAVE_SEED` or 0, on the default simulator.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many schedules run, at least 1. A search that ends by itself stops at 1,000 unless
    /// this says otherwise.
    pub fn with_schedules(mut self, schedules: u64) -> Self {
        self.schedules = Some(schedules);
        self
    }

    /// Sets the first seed, whatever `IRONWAVE_SEED` says.
    pub fn with_seed(mut self, seed: u64) -> Self {
        (self.config, self.has_seed) = (self.config.with_seed(seed), true);
        self
    }

    /// Sets the simulator's settings. Its schedule is the first, and its faults are in every run.
    /// A seed of 0 in it leaves the choice to [`Check::with_seed`] or `IRONWAVE_SEED`.
    pub fn with_config(mut self, config: Config) -> Self {
        self.has_seed |= config.seed() != 0;
        self.config = match config.seed() {
            0 => config.with_seed(self.config.seed()),
            _ => config,
        };
        self
    }

    /// Runs all schedules on each of these targets, such as `["gfx90a", "gfx1100"]`. `"all"` stands
    /// for one of each instruction set. The default is the target of the simulator's settings, or
    /// else those that `IRONWAVE_TARGET` lists.
    pub fn with_targets(mut self, targets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.targets = targets.into_iter().map(Into::into).collect();
        self
    }

    /// Tries every order of whole commands, in place of seeds.
    pub fn with_exhaustive(mut self) -> Self {
        self.search = Search::Exhaustive;
        self
    }

    /// Fails each allocation, build, launch and device in turn, in place of seeds. After a fault
    /// the body may return an error, but may not panic or hang.
    pub fn with_each_fault(mut self) -> Self {
        self.search = Search::EachFault;
        self
    }

    /// Sets whether an error's schedule is reduced to the fewest reorderings. The default is `true`.
    pub fn with_shrinking(mut self, shrinks: bool) -> Self {
        self.shrinks = shrinks;
        self
    }

    /// Sets the findings to leave out.
    pub fn with_suppressions(mut self, suppressions: Suppressions) -> Self {
        self.suppressions = suppressions;
        self
    }

    /// Sets how long one schedule may take before it counts as a hang. The default is two minutes.
    pub fn with_time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Sets the test's path, crate first, for the replay command.
    #[doc(hidden)]
    pub fn named(mut self, path: &str) -> Self {
        self.name = path.split_once("::").map(|(_, name)| name.into());
        self
    }

    /// Runs `body` once for each schedule, each time on a new thread and a new runtime.
    ///
    /// # Panics
    /// With the report, if it has an error or the check cannot run. A body that panics, returns an
    /// error or passes the time limit is an error.
    #[track_caller]
    pub fn run<V: Verdict>(&self, body: impl Fn(Run) -> V + Send + Sync + 'static) {
        self.require_clean(|check| check.report(body));
    }

    /// Like [`Check::run`], for an async body, which may [`spawn`] tasks and use tokio's.
    ///
    /// # Panics
    /// As for [`Check::run`].
    #[track_caller]
    pub fn run_async<V: Verdict>(&self, body: impl AsyncFn(Run) -> V + Send + Sync + 'static) {
        self.require_clean(|check| check.report_async(body));
    }

    #[track_caller]
    fn require_clean(&self, report: impl FnOnce(&Self) -> Report) {
        let thread = std::thread::current();
        let test = thread.name().filter(|name| *name != "main");
        let mut check = self.clone();
        check.name = check.name.or(test.map(String::from));
        let report = report(&check);
        let is_plain = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty());
        let text = report.render(std::io::stderr().is_terminal() && !is_plain);
        assert!(report.is_clean(), "{text}");
        if !report.findings.is_empty() || !report.notes.is_empty() {
            eprintln!("{text}");
        }
    }

    /// Runs `body` as [`Check::run`] does, and returns the report, whatever is in it. If the check
    /// itself cannot run, [`Report::error`] says why.
    pub fn report<V: Verdict>(&self, body: impl Fn(Run) -> V + Send + Sync + 'static) -> Report {
        self.report_on(Arc::new(move |run| tasks::call(|| body(run).into_result())))
    }

    /// Like [`Check::report`], for an async body.
    pub fn report_async<V: Verdict>(
        &self,
        body: impl AsyncFn(Run) -> V + Send + Sync + 'static,
    ) -> Report {
        self.report_on(Arc::new(move |run: Run| {
            let (seed, is_simulated) = (run.seed(), run.simulator().is_some());
            let result =
                tasks::block_on(seed, is_simulated, async { body(run).await.into_result() });
            result.map_err(|error| format!("cannot start tokio: {error}"))?
        }))
    }

    fn report_on(&self, body: Body) -> Report {
        self.explore(body).unwrap_or_else(|error| {
            let mut report = Report::default();
            report.error = Some(error.to_string());
            report
        })
    }

    fn explore(&self, body: Body) -> Result<Report> {
        let options = Options::new();
        let mut attempts = Attempts {
            check: self,
            target: None,
            body,
            is_replay: options.is_replaying(),
        };
        if options.backend()? != BackendKind::Sim {
            return attempts.on_hardware(options.open_blocking()?);
        }
        let mut plan = Plan::default();
        if attempts.is_replay {
            (plan.start, plan.limit) = (options.schedule()?, Some(1));
        } else {
            plan.start = self.config.schedule().clone();
            if !self.has_seed {
                plan.start.seed = options.seed()?;
            }
            (plan.search, plan.limit, plan.shrink) = (self.search, self.schedules, self.shrinks);
        }
        plan.suppressions = self.suppressions.clone();
        let targets = self.targets(&options)?;
        if targets.is_empty() {
            return Ok(explore(&attempts, &plan).report);
        }
        let mut all = Report::default();
        for target in targets {
            attempts.target = Some(target.clone());
            add_target(&mut all, &target, explore(&attempts, &plan).report);
        }
        Ok(all)
    }

    /// The targets to run on. A replay names the one of its schedule.
    fn targets(&self, options: &Options) -> Result<Vec<String>> {
        let is_set = !self.targets.is_empty() || self.config.has_target();
        let (what, list) = match options.target() {
            Some(list) if !is_set || options.is_replaying() => ("IRONWAVE_TARGET", list),
            _ => ("targets", self.targets.join(",")),
        };
        let devices = Model::devices(&list).map_err(|reason| Error::invalid(what, reason))?;
        Ok(devices.iter().map(ToString::to_string).collect())
    }
}
