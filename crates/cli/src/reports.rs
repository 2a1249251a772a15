//! Reports as `check` and `merge` read them, write them and end with them.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use ironwave_report::Report;

use crate::{junit, output};

const FINDINGS: u8 = 1;
pub(crate) const COULD_NOT_RUN: u8 = 2;
const MAX_MIB: u64 = 256;

/// The files that a report goes to.
#[derive(clap::Args)]
pub(crate) struct Files {
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Files {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.sarif, &self.junit].into_iter().flatten()
    }

    /// `subject` is the path of what was checked.
    pub fn write(&self, report: &Report, subject: &str) -> anyhow::Result<()> {
        if let Some(path) = &self.json {
            output::write(path, report.to_json())?;
        }
        if let Some(path) = &self.sarif {
            let root = std::env::current_dir().unwrap_or_default();
            output::write(path, report.to_sarif(&root, subject))?;
        }
        if let Some(path) = &self.junit {
            output::write(path, junit::write(report, subject)?)?;
        }
        Ok(())
    }
}

/// Reads a JSON report, in UTF-8 or UTF-16.
pub(crate) fn read(path: &Path) -> anyhow::Result<Report> {
    let read = || {
        let mut bytes = Vec::new();
        let len = File::open(path)?
            .take((MAX_MIB << 20) + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            len as u64 <= MAX_MIB << 20,
            "it has more than {MAX_MIB} MiB"
        );
        let report = Report::from_json(&ironwave_wording::decode(&bytes))?;
        ensure!(
            report.schedules > 0 || !report.is_clean(),
            "it tells of no check"
        );
        Ok(report)
    };
    read().with_context(|| format!("cannot read the report {}", path.display()))
}

/// The report of a check that `error` has stopped.
pub(crate) fn failed(error: &anyhow::Error) -> Report {
    let mut report = Report::default();
    report.error = Some(format!("{error:#}"));
    report
}

/// Prints it to standard error.
pub(crate) fn show(report: &Report) {
    let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty());
    output::diagnostic(&(report.render(has_terminal() && !is_unwanted) + "\n"));
}

/// Whether standard error understands colours and moves of the cursor.
pub(crate) fn has_terminal() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(crate) fn status(report: &Report) -> ExitCode {
    match (report.errors().next(), &report.error) {
        (Some(_), _) => ExitCode::from(FINDINGS),
        (None, Some(_)) => ExitCode::from(COULD_NOT_RUN),
        (None, None) => ExitCode::SUCCESS,
    }
}
