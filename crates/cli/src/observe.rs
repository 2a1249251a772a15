//! The options of `ironwave run` that attach agents to the program.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Context;
use ironwave::agents::Trace;

use crate::page::{Page, Timeline};

#[derive(clap::Args)]
#[group(id = "observe")]
pub(crate) struct Args {
    /// Write a timeline as Chrome trace JSON, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write a timeline as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// At exit, print time by kernel, copies, peak memory and the host's waits
    #[arg(long)]
    summary: bool,
    /// At exit, print the objects that the program did not release
    #[arg(long)]
    leaks: bool,
}

/// Has `command` and its children write a trace to `path`, which starts empty.
pub(crate) fn trace_to(command: &mut Command, path: &Path) -> anyhow::Result<()> {
    let cannot = || format!("cannot write the trace to {}", path.display());
    Trace::clear(path).with_context(cannot)?;
    command.env(
        "IRONWAVE_TRACE",
        std::path::absolute(path).with_context(cannot)?,
    );
    Ok(())
}

impl Args {
    /// Gives `command` its agents.
    pub fn apply(&self, command: &mut Command) -> anyhow::Result<()> {
        let chosen = [(self.summary, "summary"), (self.leaks, "leaks")];
        let names: Vec<_> = chosen.iter().filter(|it| it.0).map(|it| it.1).collect();
        if !names.is_empty() {
            command.env("IRONWAVE_AGENTS", names.join(","));
        }
        (self.trace.iter()).try_for_each(|path| trace_to(command, path))
    }

    /// Whether something is left to do once the program has ended.
    pub fn needs_parent(&self) -> bool {
        self.html.is_some()
    }

    /// Runs `command` as a child, and then writes the page. The inner error says that it did not start.
    pub fn supervise(
        &self,
        command: &mut Command,
        words: &[OsString],
    ) -> anyhow::Result<io::Result<ExitCode>> {
        let html = self.html.as_deref().context("name the page's file")?;
        crate::output::reserve(html)?;
        let scratch = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        let trace = self.trace.as_deref().unwrap_or(scratch.path());
        trace_to(command, trace)?;
        let (status, ending) = match wait(command) {
            Ok(ended) => ended,
            Err(error) => return Ok(Err(error)),
        };
        let mut page = Page::new(words);
        page.ending = Some(ending);
        page.timelines.push(Timeline::read(trace, String::new())?);
        page.write(html).map(|()| Ok(ExitCode::from(status)))
    }
}

/// Runs `command` to its end, and returns its status as a shell gives it and in words.
#[cfg(target_os = "linux")]
fn wait(command: &mut Command) -> io::Result<(u8, String)> {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    // An interrupted program gets its page too. A terminal sends its own signals to both of us.
    let mut signals =
        signal_hook::iterator::Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let passed_on = signals.wait().filter(|it| [SIGHUP, SIGTERM].contains(it));
        for signal in passed_on.filter_map(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    };
    Ok(match (status.signal(), status.code().unwrap_or_default()) {
        (Some(signal), _) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            (128 + signal as u8, format!("Died of {name}"))
        }
        (None, code) => (code as u8, format!("Exit status {code}")),
    })
}

#[cfg(not(target_os = "linux"))]
fn wait(_: &mut Command) -> io::Result<(u8, String)> {
    Err(io::Error::other("`ironwave run` needs Linux with glibc"))
}
