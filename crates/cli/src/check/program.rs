//! A program as the explorer sees it: one process tree for each schedule.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use ironwave::Options;
use ironwave_explore::{Failure, Outcome, Request, Subject};
use ironwave_journal::Log;
use ironwave_report::{Schedule, journal};

use super::child::Supervisor;
use super::input::Input;
use super::progress::Progress;
use super::tail::Tail;
use super::{Args, Traces, journals};
use crate::launch::{self, Environment};

const FIRST_LIMIT: Duration = Duration::from_secs(600);

pub(super) struct Program<'a> {
    traces: Option<&'a Traces>,
    /// The flags that give a replay the same machine.
    size: String,
    environment: Environment,
    words: Vec<OsString>,
    timeout: Option<u64>,
    first_took: OnceLock<Duration>,
    supervisor: Supervisor,
    input: Input,
    progress: Progress,
}

impl<'a> Program<'a> {
    pub fn new(args: &Args, options: &Options, traces: Option<&'a Traces>) -> anyhow::Result<Self> {
        Ok(Self {
            traces,
            size: crate::size::flags(options)?,
            environment: Environment::new(options)?,
            words: args.command.clone(),
            timeout: args.timeout,
            first_took: OnceLock::new(),
            supervisor: Supervisor::new().context("cannot watch for signals")?,
            input: Input::new().context("cannot keep standard input for later schedules")?,
            progress: Progress::new(),
        })
    }

    fn limit(&self) -> Option<Duration> {
        match (self.timeout, self.first_took.get()) {
            (Some(0), _) => None,
            (Some(seconds), _) => Some(Duration::from_secs(seconds)),
            (None, None) => Some(FIRST_LIMIT),
            (None, Some(first)) => Some(Duration::from_secs(30 + (*first * 20).as_secs())),
        }
    }

    fn try_run(&self, schedule: &Schedule, request: Request) -> anyhow::Result<Outcome> {
        self.supervisor.ensure_uninterrupted()?;
        let log = Log::create().context("cannot make shared memory for the findings")?;
        let mut command = self.environment.command(&self.words, schedule)?;
        command.env(ironwave_journal::VARIABLE, log.name());
        command.envs(ironwave_trap::MPI_SETTINGS);
        // hiprtc is a library of its own, which knows nothing of the simulator.
        command.env("IRONWAVE_LINE_TABLES", "1");
        match request.is_detailed {
            true => command.env(journal::DETAILED, "1"),
            false => command.env_remove(journal::DETAILED),
        };
        match request.leaves_zeros {
            true => command.env(journal::ZEROS, "1"),
            false => command.env_remove(journal::ZEROS),
        };
        let output = (!request.is_first).then(|| Tail::capture(&mut command));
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
            if !request.is_first {
                self.progress.tick();
            }
        };
        let mut outcome = self.supervisor.wait(child, &log, self.limit(), tick)?;
        // Only the first schedule writes to our own output, whose reader may be `head`.
        let is_cut_off = |it: &Failure| request.is_first && it.what.ends_with("SIGPIPE");
        if outcome.failure.as_ref().is_some_and(is_cut_off) {
            let is_first = false;
            let mut outcome = self.try_run(
                schedule,
                Request {
                    is_first,
                    ..request
                },
            )?;
            let note = "the first schedule ran twice, because its output was closed";
            outcome.notes.push(note.into());
            return Ok(outcome);
        }
        self.first_took.get_or_init(|| start.elapsed());
        journals::read(&log, &mut outcome)?;
        outcome.inconclusive.extend(self.input.loss());
        outcome.output = output.map(Tail::finish).unwrap_or_default();
        if let (Some(traces), Some(trace)) = (self.traces, trace) {
            traces.keep(outcome.replay(schedule), trace);
        }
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
        let (size, words) = (&self.size, words.join(" "));
        format!("ironwave check{size} --replay {schedule} -- {words}")
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.progress.set(done, total);
    }
}
