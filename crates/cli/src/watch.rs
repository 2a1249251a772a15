//! `ironwave watch`: reads the findings of a pytest process for its plug-in. It is no stable API.
//!
//! It prints a [`Greeting`], and then answers each empty line with the [`News`] since the last.
//! Any other line ends it. If its input just ends, pytest has died, and it shows what was left.

use std::io;
use std::path::PathBuf;

use anyhow::Context;
use ironwave::Options;
use ironwave_amdgpu::Model;
use ironwave_journal::Log;
use ironwave_report::journal::Entry;
use ironwave_report::{Finding, Kind, Report, Suppressions};
use serde::Serialize;

use crate::output::{Output, diagnostic};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Greeting {
    /// The variables that have a process checked.
    environment: Vec<(&'static str, String)>,
    /// Those that Python needs before it starts.
    startup: Vec<(String, String)>,
    /// The targets that `--target` lists.
    targets: Vec<String>,
    kinds: Vec<&'static str>,
}

#[derive(Default, Serialize)]
struct News {
    has_opened: bool,
    has_worked: bool,
    findings: Vec<Shown>,
    /// Why the test cannot be judged.
    causes: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    finding: Finding,
    text: String,
}

pub(crate) fn run(args: &Args, options: &Options, out: &mut Output) -> anyhow::Result<()> {
    ironwave_trap::check_setting().map_err(anyhow::Error::msg)?;
    let mut suppressions = Suppressions::new();
    for path in &args.suppressions {
        suppressions = suppressions.and(Suppressions::read(path)?);
    }
    let log = Log::create().context("cannot make shared memory for the findings")?;
    out.line(serde_json::to_string(&greeting(&log, options)?)?)?;
    let mut position = 0;
    for line in io::stdin().lines() {
        if !line?.is_empty() {
            return Ok(());
        }
        let news = read(&log, &mut position, &suppressions);
        out.line(serde_json::to_string(&news)?)?;
    }
    for Shown { text, .. } in read(&log, &mut position, &suppressions).findings {
        diagnostic(&format!("\n{text}\n"));
    }
    Ok(())
}

fn greeting(log: &Log, options: &Options) -> anyhow::Result<Greeting> {
    let mut environment = vec![
        (ironwave_journal::VARIABLE, log.name()),
        ("IRONWAVE_LINE_TABLES", "1".into()),
    ];
    environment.extend(ironwave_trap::MPI_SETTINGS.map(|(name, value)| (name, value.into())));
    let mut python = std::process::Command::new("python");
    if std::env::var_os("IRONWAVE_INSTRUMENT").is_none_or(|it| it.is_empty()) {
        python.env("IRONWAVE_INSTRUMENT", "on");
    }
    #[cfg(target_os = "linux")]
    crate::check::pools::Pools::new()?.open_up(&mut python, options.seed()?)?;
    let text = |it: &std::ffi::OsStr| it.to_string_lossy().into_owned();
    let startup = python.get_envs();
    let startup = startup.filter_map(|(name, value)| Some((text(name), text(value?))));
    let list = options.target();
    let list = list.as_deref().unwrap_or(Model::DEFAULT.processor);
    let targets = Model::devices(list).map_err(anyhow::Error::msg)?;
    Ok(Greeting {
        environment,
        startup: startup.collect(),
        targets: targets.iter().map(ToString::to_string).collect(),
        kinds: Kind::ALL.iter().map(|kind| kind.name()).collect(),
    })
}

fn read(log: &Log, position: &mut usize, suppressions: &Suppressions) -> News {
    let contents = log.read_from(position);
    let mut news = News {
        causes: contents.causes,
        ..News::default()
    };
    for lines in contents.journals {
        let mut findings: Vec<Finding> = Vec::new();
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            match Entry::from_line(line) {
                Ok(Entry::Opened(..)) => news.has_opened = true,
                Ok(Entry::Worked) => news.has_worked = true,
                Ok(Entry::Found(finding)) => findings.push(*finding),
                // These have their final counts. The first of them may be in an earlier answer.
                Ok(Entry::Ended(all)) => (findings.iter_mut().rev())
                    .zip(all.into_iter().rev())
                    .for_each(|(old, new)| *old = new),
                Ok(Entry::Inconclusive(cause)) => news.causes.push(cause),
                Ok(Entry::Noted(note) | Entry::Lapsed(note)) => news.notes.push(note),
                Ok(_) => {}
                Err(error) => news.causes.push(error.to_string()),
            }
        }
        // Python frees objects late, so a leak is no fault of one test.
        findings.retain(|it| it.kind != Kind::Leak && !suppressions.hides(it));
        news.findings.extend(findings.into_iter().map(show));
    }
    news
}

fn show(finding: Finding) -> Shown {
    let mut report = Report::default();
    report.findings.push(finding.clone());
    let text = report.render(false).trim_end().into();
    Shown { finding, text }
}
