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
pub(crate) mod pools;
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

use std::process::ExitCode;

use anyhow::ensure;
use ironwave::{BackendKind, Options};
use ironwave_explore::{Explored, Plan};

pub(crate) use self::args::Args;
use self::traces::Traces;
use crate::output::diagnostic;
use crate::reports;

pub(crate) fn run(args: Args, options: &Options, has_seed: bool) -> anyhow::Result<ExitCode> {
    args.reserve_outputs()?;
    let traces = args.html.as_ref().map(|_| Traces::new()).transpose()?;
    #[cfg(target_os = "linux")]
    guard::start(traces.as_ref().map(Traces::directory))?;
    let mut explored = check(&args, options, has_seed, traces.as_ref()).unwrap_or_else(|error| {
        let report = reports::failed(&error);
        let exhibit = None;
        Explored { report, exhibit }
    });
    explored.report.shards.extend(args.shard);
    show(&explored);
    let report = explored.report;
    args.files
        .write(&report, &args.command[0].to_string_lossy())?;
    if let (Some(path), Some(traces)) = (&args.html, traces) {
        traces.write_page(&args, &report, path)?;
    }
    Ok(reports::status(&report))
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
    reports::show(report);
}
