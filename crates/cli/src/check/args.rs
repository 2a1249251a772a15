//! The command line of `ironwave check`, and the plan that it asks for.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::value_parser;
use ironwave::Options;
use ironwave_explore::{Baseline, Plan, Search};
use ironwave_report::{Fault, Schedule, Selection, Shard, Suppressions};

use crate::reports;

/// One in this many calls fails under `--faults seeded`.
const ODDS: u32 = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 clean, 1 errors were found, 2 the program could not be checked."
)]
pub(crate) struct Args {
    /// How many schedules to run [default: 12, or at most 1000 for --exhaustive and --faults each]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    schedules: Option<u64>,
    #[command(flatten)]
    pub(super) files: reports::Files,
    #[command(flatten)]
    pub(super) libraries: crate::runtime::Args,
    /// Write the report as one HTML page, with each finding on a timeline
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
    /// Leave out the findings that this file lists; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    /// Check only the kernels with this name, in which * stands for any text; may be repeated
    #[arg(long = "kernel", value_name = "NAME")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    kernels: Vec<String>,
    /// Leave the memory pools of PyTorch, CuPy, XLA and tinygrad as they are
    #[arg(long)]
    pub(super) keep_pools: bool,
    /// Leave out the findings that this earlier JSON report has
    #[arg(long, value_name = "REPORT")]
    baseline: Option<PathBuf>,
    /// Run only part I of N equal parts of the schedules and targets
    #[arg(long, value_name = "I/N", conflicts_with_all = ["replay", "exhaustive"])]
    pub(super) shard: Option<Shard>,
    /// Run only the schedule that a report printed [env: IRONWAVE_REPLAY]
    #[arg(long, value_name = "SCHEDULE")]
    #[arg(conflicts_with_all = ["schedules", "exhaustive", "faults"])]
    replay: Option<Schedule>,
    /// Try every order of whole commands, not seeds
    #[arg(long, conflicts_with = "faults")]
    exhaustive: bool,
    /// Reduce each error's schedule to the fewest reorderings that still fail
    #[arg(long)]
    shrink: bool,
    /// Make calls fail, to test the program's error paths
    #[arg(long, value_name = "MODE", ignore_case = true)]
    faults: Option<Faults>,
    /// Fail the Nth allocation, build or launch, or lose the device at the Nth command
    #[arg(long, value_name = "WHAT:N", value_parser = parse_fault)]
    fail: Vec<(Fault, u64)>,
    /// How many schedules run at once; more than 1 only if runs write to no common file
    #[arg(long, short, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// The time limit of each schedule, or 0 for none
    /// [default: 600 for the first, then 30 plus 20 times what the first took]
    #[arg(long, value_name = "SECONDS")]
    pub(super) timeout: Option<u64>,
    /// Pass a program that gives no device a command, as a wrapper of all tests needs
    #[arg(long)]
    allow_idle: bool,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Faults {
    /// Each allocation, build, launch and command in turn
    Each,
    /// About one call in ten, as each schedule's seed chooses
    Seeded,
}

impl Args {
    /// Checks that the report can go to its files.
    pub(super) fn reserve_outputs(&self) -> anyhow::Result<()> {
        let inputs = [&self.suppressions, self.baseline.as_slice()].concat();
        crate::output::reserve(self.files.paths().chain(&self.html), &inputs)
    }

    /// The kernels to check.
    pub(super) fn selection(&self) -> Selection {
        match self.kernels.is_empty() {
            true => Selection::from_env(),
            false => Selection::new(self.kernels.iter().map(String::as_str)),
        }
    }

    pub(super) fn plan(&self, options: &Options, has_seed: bool) -> anyhow::Result<Plan> {
        ensure!(
            !(has_seed && self.replay.is_some()),
            "--replay has a seed of its own; leave out --seed"
        );
        let mut start = self.replay.clone().map_or_else(|| options.schedule(), Ok)?;
        let is_replay = self.replay.is_some() || options.is_replaying();
        for (fault, nth) in &self.fail {
            start = start.with_fault(*fault, *nth);
        }
        if self.faults == Some(Faults::Seeded) && !is_replay {
            start = start.with_seeded_faults(ODDS);
        }
        ensure!(
            self.shard.is_none() || !(is_replay || self.faults == Some(Faults::Each)),
            "--shard divides seeds, so it cannot go with a replay or with `--faults each`"
        );
        let baseline = |path: &PathBuf| {
            let (name, findings) = (path.display().to_string(), reports::read(path)?.findings);
            anyhow::Ok(Baseline { name, findings })
        };
        let mut suppressions = Suppressions::new();
        for path in &self.suppressions {
            suppressions = suppressions.and(Suppressions::read(path)?);
        }
        Ok(Plan {
            start,
            search: match (self.exhaustive, self.faults) {
                _ if is_replay => Search::Seeds,
                (true, _) => Search::Exhaustive,
                (_, Some(Faults::Each)) => Search::EachFault,
                _ => Search::Seeds,
            },
            limit: if is_replay { Some(1) } else { self.schedules },
            jobs: self.jobs.into(),
            shrink: self.shrink,
            suppressions,
            needs_work: !self.allow_idle,
            baseline: self.baseline.as_ref().map(baseline).transpose()?,
        })
    }
}

fn parse_fault(text: &str) -> anyhow::Result<(Fault, u64)> {
    let (fault, nth) = text.split_once(':').context("write it as `allocation:3`")?;
    let nth = nth.trim().parse().ok().filter(|nth| *nth > 0);
    let fault = fault.trim().to_lowercase().parse()?;
    Ok((
        fault,
        nth.context("N is a whole number, and calls count from 1")?,
    ))
}
