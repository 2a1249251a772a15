//! `ironwave check`: runs a program under many schedules, and reports what the checkers find.

mod args;
#[cfg(target_os = "linux")]
mod child;
#[cfg(target_os = "linux")]
pub(crate) mod guard;
#[cfg(target_os = "linux")]
mod input;
#[cfg(target_os = "linux")]
mod journals;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod progress;
#[cfg(target_os = "linux")]
mod tail;
#[cfg(target_os = "linux")]
mod targets;
mod traces;
#[cfg(target_os = "linux")]
mod tree;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::ensure;
use ironwave::{BackendKind, Options};
use ironwave_explore::{Explored, Plan};
use ironwave_report::Report;

pub(crate) use self::args::Args;
use self::traces::Traces;
use crate::output::{self, diagnostic};

const FINDINGS: u8 = 1;
pub(crate) const COULD_NOT_RUN: u8 = 2;

pub(crate) fn run(args: Args, options: &Options, has_seed: bool) -> anyhow::Result<ExitCode> {
    args.reserve_outputs()?;
    let traces = args.html.as_ref().map(|_| Traces::new()).transpose()?;
    #[cfg(target_os = "linux")]
    guard::start(traces.as_ref().map(Traces::directory))?;
    let explored = check(&args, options, has_seed, traces.as_ref()).unwrap_or_else(|error| {
        let mut report = Report::default();
        report.error = Some(format!("{error:#}"));
        let exhibit = None;
        Explored { report, exhibit }
    });
    show(&explored);
    let report = explored.report;
    if let Some(path) = &args.json {
        output::write(path, report.to_json())?;
    }
    if let Some(path) = &args.sarif {
        let root = std::env::current_dir().unwrap_or_default();
        let sarif = report.to_sarif(&root, &args.command[0].to_string_lossy());
        output::write(path, &sarif)?;
    }
    if let (Some(path), Some(traces)) = (&args.html, traces) {
        traces.write_page(&args, &report, path)?;
    }
    Ok(match (report.errors().next(), &report.error) {
        (Some(_), _) => ExitCode::from(FINDINGS),
        (None, Some(_)) => ExitCode::from(COULD_NOT_RUN),
        (None, None) => ExitCode::SUCCESS,
    })
}

fn check(
    args: &Args,
    options: &Options,
    has_seed: bool,
    traces: Option<&Traces>,
) -> anyhow::Result<Explored> {
    let backend = options.backend()?;
    ensure!(
        backend == BackendKind::Sim,
        "only the simulator has checkers, and the backend is `{backend}`; pass `--backend sim`"
    );
    ironwave_trap::check_setting().map_err(anyhow::Error::msg)?;
    explore(args, options, &args.plan(options, has_seed)?, traces)
}

#[cfg(target_os = "linux")]
fn explore(
    args: &Args,
    options: &Options,
    plan: &Plan,
    traces: Option<&Traces>,
) -> anyhow::Result<Explored> {
    targets::check(args, options, plan, traces)
}

#[cfg(not(target_os = "linux"))]
fn explore(_: &Args, _: &Options, _: &Plan, _: Option<&Traces>) -> anyhow::Result<Explored> {
    anyhow::bail!("`ironwave check` needs Linux with glibc")
}

fn show(Explored { report, exhibit }: &Explored) {
    if let Some((schedule, output)) = exhibit.as_ref().filter(|it| !it.1.is_empty()) {
        let output = String::from_utf8_lossy(output);
        let output = output.trim_end_matches('\n');
        diagnostic(&format!("--- output under {schedule}\n{output}\n---\n\n"));
    }
    let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty());
    diagnostic(&(report.render(has_terminal() && !is_unwanted) + "\n"));
}

/// Whether standard error understands colours and moves of the cursor.
fn has_terminal() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
