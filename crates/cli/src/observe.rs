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
    pub html: Option<PathBuf>,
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
        crate::output::reserve([&self.trace, &self.html].into_iter().flatten(), &[])?;
        let chosen = [(self.summary, "summary"), (self.leaks, "leaks")];
        let names: Vec<_> = chosen.iter().filter(|it| it.0).map(|it| it.1).collect();
        if !names.is_empty() {
            command.env("IRONWAVE_AGENTS", names.join(","));
        }
        (self.trace.iter()).try_for_each(|path| trace_to(command, path))
    }

    /// Runs `command` as a child, and then writes the page. The inner error says that it did not start.
    pub fn supervise(
        &self,
        command: &mut Command,
        words: &[OsString],
        html: &Path,
    ) -> anyhow::Result<io::Result<ExitCode>> {
        let scratch = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        let trace = self.trace.as_deref().unwrap_or(scratch.path());
        trace_to(command, trace)?;
        let (status, ending) = match crate::launch::wait(command) {
            Ok(ended) => ended,
            Err(error) => return Ok(Err(error)),
        };
        let mut page = Page::new(words);
        page.ending = Some(ending);
        page.timelines.push(Timeline::read(trace, String::new())?);
        page.write(html).map(|()| Ok(ExitCode::from(status)))
    }
}
