//! A program as the explorer sees it: one process tree for each schedule.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use ironwave::BackendKind;
use ironwave_explore::{Failure, Outcome, Request, Subject};
use ironwave_report::{Schedule, journal};

use super::child::Supervisor;
use super::input::Input;
use super::progress::Progress;
use super::{Args, Traces, journals};
use crate::launch;
use crate::libraries::Libraries;

const FIRST_LIMIT: Duration = Duration::from_secs(600);
/// The end of a schedule's output that is kept.
const MAX_OUTPUT: u64 = 64 << 10;

pub(super) struct Program<'a> {
    traces: Option<&'a Traces>,
    libraries: Libraries,
    words: Vec<OsString>,
    timeout: Option<u64>,
    first_took: OnceLock<Duration>,
    supervisor: Supervisor,
    input: Input,
    progress: Progress,
}

impl<'a> Program<'a> {
    pub fn new(args: &Args, traces: Option<&'a Traces>) -> anyhow::Result<Self> {
        Ok(Self {
            traces,
            libraries: Libraries::find()?,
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
        let directory = tempfile::Builder::new().prefix("ironwave-").tempdir();
        let directory = directory.context("cannot make a temporary directory")?;
        let mut command =
            launch::prepare(&self.libraries, &self.words, BackendKind::Sim, schedule)?;
        command.env(journal::DIRECTORY, std::path::absolute(&directory)?);
        // hiprtc is a library of its own, which knows nothing of the simulator.
        command.env("IRONWAVE_LINE_TABLES", "1");
        match request.is_detailed {
            true => command.env(journal::DETAILED, "1"),
            false => command.env_remove(journal::DETAILED),
        };
        let output = (!request.is_first).then(tempfile::tempfile).transpose()?;
        if let Some(output) = &output {
            command.stdout(output.try_clone()?);
            command.stderr(output.try_clone()?);
        }
        let (stdin, _feeder) = self.input.open().context("cannot pass on standard input")?;
        command.stdin(stdin);
        let trace = self.traces.map(|it| it.start(&mut command)).transpose()?;

        let start = Instant::now();
        let child = self.supervisor.spawn(command);
        let child = child.map_err(|error| anyhow!(launch::explain(&self.words[0], &error).1))?;
        let tick = || {
            if !request.is_first {
                self.progress.tick();
            }
        };
        let mut outcome = self.supervisor.wait(child, self.limit(), tick)?;
        // Only the first schedule writes to our own output, whose reader may be `head`.
        let is_cut_off = |it: &mut Failure| request.is_first && it.what.ends_with("SIGPIPE");
        if outcome.failure.take_if(is_cut_off).is_some() {
            let note = "the first schedule ended early, because its output was closed";
            outcome.notes.push(note.into());
        }
        self.first_took.get_or_init(|| start.elapsed());
        outcome.journals = journals::read(directory.path())?;
        outcome.output = output.as_ref().map(tail).transpose()?.unwrap_or_default();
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
        format!("ironwave check --replay {schedule} -- {}", words.join(" "))
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.progress.set(done, total);
    }
}

fn tail(file: &File) -> std::io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    let skipped = size.saturating_sub(MAX_OUTPUT);
    let mut bytes = vec![0; (size - skipped) as usize];
    file.read_exact_at(&mut bytes, skipped)?;
    if skipped > 0 {
        bytes.splice(..0, format!("[{skipped} bytes left out]\n").into_bytes());
    }
    Ok(bytes)
}
