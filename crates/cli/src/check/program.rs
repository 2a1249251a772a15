//! A program as the explorer sees it: one process tree for each schedule.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use ironwave::Options;
use ironwave_explore::{Failure, Outcome, Request, Results, Subject};
use ironwave_journal::Log;
use ironwave_report::{Schedule, Selection, journal};

use super::child::Supervisor;
use super::input::Input;
use super::pools::Pools;
use super::progress::Progress;
use super::tail::Tail;
use super::{Args, Traces, journals};
use crate::launch::{self, Environment};

const FIRST_LIMIT: Duration = Duration::from_secs(600);

pub(super) struct Program<'a> {
    traces: Option<&'a Traces>,
    words: Vec<OsString>,
    timeout: Option<u64>,
    selection: Selection,
    /// Its patterns that no kernel has fitted yet.
    unfitted: Mutex<Vec<String>>,
    pools: Option<Pools>,
    /// Whether the kernels' results are kept, to compare them between targets.
    pub compares: bool,
    runtime: crate::runtime::Runtime,
    supervisor: Supervisor,
    input: Input,
    progress: Progress,
    /// Whether any run has written to our own output.
    has_printed: AtomicBool,
    machine: Machine,
}

/// What differs from one target to the next.
#[derive(Default)]
struct Machine {
    target: Option<String>,
    /// The flags that give a replay the same machine.
    flags: String,
    environment: Environment,
    /// Whether the runs end once the program proves to have no code for it.
    is_tentative: bool,
    first_took: OnceLock<Duration>,
    runs: Mutex<Runs>,
}

/// What the runs on one target have shown, beside their report.
#[derive(Default)]
pub(super) struct Runs {
    /// The targets that the program's binaries have code for.
    pub targets: BTreeSet<String>,
    /// Whether they ended because it has none for this one.
    pub has_wrong_target: bool,
    /// What the first printed, unless that was passed through.
    pub output: Vec<u8>,
    pub results: Results,
}

impl<'a> Program<'a> {
    pub fn new(args: &Args, traces: Option<&'a Traces>) -> anyhow::Result<Self> {
        Ok(Self {
            traces,
            words: args.command.clone(),
            timeout: args.timeout,
            selection: args.selection(),
            unfitted: Mutex::new(args.selection().patterns().into()),
            pools: (!args.keep_pools).then(Pools::new).transpose()?,
            compares: false,
            runtime: args.libraries.runtime,
            supervisor: Supervisor::new().context("cannot watch for signals")?,
            input: Input::new().context("cannot keep standard input for later schedules")?,
            progress: Progress::new(),
            has_printed: AtomicBool::new(false),
            machine: Machine::default(),
        })
    }

    /// Has the next runs use the machine of `options`.
    pub fn start(&mut self, options: &Options, is_tentative: bool) -> anyhow::Result<()> {
        self.machine = Machine {
            target: options.target(),
            flags: crate::size::flags(options)? + self.runtime.flag(),
            environment: Environment::new(options, self.runtime)?,
            is_tentative,
            ..Machine::default()
        };
        Ok(())
    }

    pub fn finish(&mut self) -> Runs {
        let runs = std::mem::take(&mut self.machine.runs).into_inner();
        runs.unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the check says nothing, if a kernel that it was to check has never run.
    pub fn unchecked(&self) -> Option<String> {
        let unfitted = self.unfitted.lock().unwrap_or_else(PoisonError::into_inner);
        let pattern = unfitted.first()?;
        Some(format!(
            "no kernel that ran has the name `{pattern}`; `*` stands for any text"
        ))
    }

    fn runs(&self) -> MutexGuard<'_, Runs> {
        (self.machine.runs.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_interrupted(&self) -> bool {
        self.supervisor.ensure_uninterrupted().is_err()
    }

    /// Keeps what a run says of targets. It fails if that ends a tentative check.
    fn learn(&self, outcome: &Outcome, is_first: bool) -> anyhow::Result<()> {
        let (mut runs, journals) = (self.runs(), || outcome.journals.iter());
        runs.results.add(outcome);
        (self.unfitted.lock().unwrap_or_else(PoisonError::into_inner))
            .retain(|pattern| !journals().any(|it| it.selected.contains(pattern)));
        runs.targets
            .extend(journals().flat_map(|it| it.targets.clone()));
        if is_first {
            runs.output.clone_from(&outcome.output);
            // A program that goes on to other code has some for this target.
            let is_stopped = outcome.failure.is_some() || !journals().any(|it| it.has_loaded);
            runs.has_wrong_target = is_stopped && journals().any(|it| it.has_wrong_target);
        }
        ensure!(
            !(self.machine.is_tentative && runs.has_wrong_target),
            "the program has no code for the target"
        );
        Ok(())
    }

    fn limit(&self) -> Option<Duration> {
        match (self.timeout, self.machine.first_took.get()) {
            (Some(0), _) => None,
            (Some(seconds), _) => Some(Duration::from_secs(seconds)),
            (None, None) => Some(FIRST_LIMIT),
            (None, Some(first)) => Some(Duration::from_secs(30 + (*first * 20).as_secs())),
        }
    }

    fn try_run(&self, schedule: &Schedule, request: Request) -> anyhow::Result<Outcome> {
        self.supervisor.ensure_uninterrupted()?;
        let log = Log::create().context("cannot make shared memory for the findings")?;
        let mut command = self.machine.environment.command(&self.words, schedule)?;
        command.env(ironwave_journal::VARIABLE, log.name());
        command.envs(ironwave_trap::MPI_SETTINGS);
        // hiprtc is a library of its own, which knows nothing of the simulator.
        command.env("IRONWAVE_LINE_TABLES", "1");
        let instrument = std::env::var_os("IRONWAVE_INSTRUMENT").filter(|it| !it.is_empty());
        command.env("IRONWAVE_INSTRUMENT", instrument.unwrap_or("on".into()));
        command.env(Selection::VARIABLE, self.selection.patterns().join("\n"));
        if let Some(pools) = &self.pools {
            pools.open_up(&mut command, schedule.seed)?;
        }
        match self.compares && self.runs().results.wants_more() {
            true => command.env(journal::RESULTS, "1"),
            false => command.env_remove(journal::RESULTS),
        };
        match request.is_detailed {
            true => command.env(journal::DETAILED, "1"),
            false => command.env_remove(journal::DETAILED),
        };
        match request.leaves_zeros {
            true => command.env(journal::ZEROS, "1"),
            false => command.env_remove(journal::ZEROS),
        };
        let prints = request.is_first && !self.has_printed.swap(true, Relaxed);
        let output = (!prints).then(|| Tail::capture(&mut command));
        let output = output
            .transpose()
            .context("cannot take the program's output")?;
        let (stdin, _feeder) = self.input.open().context("cannot pass on standard input")?;
        command.stdin(stdin);
        let trace = self.traces.filter(|_| !request.leaves_zeros);
        let trace = trace.map(|it| it.start(&mut command)).transpose()?;

        let start = Instant::now();
        let child = self.supervisor.spawn(command, &log);
        let child = child.map_err(|error| anyhow!(launch::explain(&self.words[0], &error).1))?;
        let tick = || {
            if !prints {
                self.progress.tick();
            }
        };
        let mut outcome = self.supervisor.wait(child, &log, self.limit(), tick)?;
        // Only the first schedule writes to our own output, whose reader may be `head`.
        let is_cut_off = |it: &Failure| prints && it.what.ends_with("SIGPIPE");
        if outcome.failure.as_ref().is_some_and(is_cut_off) {
            let mut outcome = self.try_run(schedule, request)?;
            let note = "the first schedule ran twice, because its output was closed";
            outcome.notes.push(note.into());
            return Ok(outcome);
        }
        self.machine.first_took.get_or_init(|| start.elapsed());
        journals::read(&log, &mut outcome)?;
        outcome.inconclusive.extend(self.input.loss());
        outcome.output = output.map(Tail::finish).unwrap_or_default();
        if let (Some(traces), Some(trace)) = (self.traces, trace) {
            traces.keep(
                (self.machine.target.clone(), outcome.replay(schedule)),
                trace,
            );
        }
        self.learn(&outcome, request.is_first)?;
        Ok(outcome)
    }
}

impl Subject for Program<'_> {
    fn run(&self, schedule: &Schedule, request: Request) -> Result<Outcome, String> {
        let outcome = self.try_run(schedule, request);
        outcome.map_err(|error| format!("{error:#}"))
    }

    fn replay_command(&self, schedule: &Schedule) -> String {
        let quote = |word: &OsString| {
            let word = word.to_string_lossy();
            shlex::try_quote(&word).map_or_else(|_| word.to_string(), String::from)
        };
        let words: Vec<_> = self.words.iter().map(quote).collect();
        let (mut flags, words) = (self.machine.flags.clone(), words.join(" "));
        let patterns = self.selection.patterns().iter();
        flags.extend(patterns.map(|it| format!(" --kernel {}", quote(&it.into()))));
        flags.extend(self.pools.is_none().then_some(" --keep-pools"));
        format!("ironwave check{flags} --replay {schedule} -- {words}")
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.progress.set(done, total);
    }
}
