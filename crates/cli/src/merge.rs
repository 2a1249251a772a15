//! `ironwave merge`: joins the JSON reports of several checks.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::{output, reports};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 clean, 1 errors were found, 2 a report is missing or incomplete."
)]
pub(crate) struct Args {
    #[command(flatten)]
    files: reports::Files,
    /// The JSON reports
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    output::reserve(args.files.paths(), &args.reports)?;
    // The findings of the others are worth having.
    let read = |path: &PathBuf| reports::read(path).unwrap_or_else(|error| reports::failed(&error));
    let report = ironwave_explore::join(args.reports.iter().map(read));
    reports::show(&report);
    args.files
        .write(&report, &args.reports[0].to_string_lossy())?;
    Ok(reports::status(&report))
}
