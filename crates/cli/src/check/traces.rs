//! The trace of each schedule, for the page of `--html`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use ironwave_report::{Report, Schedule};
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::Args;
use crate::page::{Page, Timeline};

/// A page has the timelines of this many schedules at most.
const MAX_TIMELINES: usize = 8;
/// The end of a longer schedule is left out of its timeline's label.
const MAX_LABEL: usize = 40;

/// The target and the schedule that repeat a run.
type Run = (Option<String>, Schedule);

/// In the order of the runs.
pub(super) struct Traces(Mutex<Vec<(Run, TempPath)>>, TempDir);

impl Traces {
    pub fn new() -> anyhow::Result<Self> {
        let directory = TempDir::with_prefix("ironwave-");
        let directory = directory.context("cannot make a temporary directory")?;
        Ok(Self(Mutex::default(), directory))
    }

    pub fn directory(&self) -> &Path {
        self.1.path()
    }

    /// Has `command` write a trace, for [`Traces::keep`].
    pub fn start(&self, command: &mut Command) -> anyhow::Result<TempPath> {
        let file = NamedTempFile::new_in(&self.1).context("cannot make a temporary file")?;
        crate::observe::trace_to(command, file.path())?;
        Ok(file.into_temp_path())
    }

    pub fn keep(&self, run: Run, trace: TempPath) {
        let mut traces = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        traces.push((run, trace));
    }

    /// Writes the page, with the schedules that met the findings, or else with the first.
    pub fn write_page(self, args: &Args, report: &Report, path: &Path) -> anyhow::Result<()> {
        let traces = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let read = |((target, schedule), trace): &(Run, TempPath)| {
            let mut label = format!("schedule {:.MAX_LABEL$}", schedule.to_string());
            label.extend(target.iter().map(|target| format!(" on {target}")));
            Timeline::read(trace, label)
        };
        let (mut page, mut shown) = (Page::new(&args.command), HashMap::new());
        page.report = Some(report);
        for finding in &report.findings {
            let is_its = |((target, schedule), _): &&(Run, _)| {
                let is_on_target = finding
                    .targets
                    .first()
                    .is_none_or(|it| Some(it) == target.as_ref());
                is_on_target && finding.schedule.as_ref() == Some(schedule)
            };
            let run = traces.iter().find(is_its);
            if let Some(run) = run.filter(|it| !shown.contains_key(&it.0))
                && shown.len() < MAX_TIMELINES
            {
                shown.insert(&run.0, page.timelines.len());
                page.timelines.push(read(run)?);
            }
            page.shown_in
                .push(run.and_then(|it| shown.get(&it.0).copied()));
        }
        if let Some(first) = traces.first().filter(|_| shown.is_empty()) {
            page.timelines.push(read(first)?);
        }
        page.write(path)
    }
}
