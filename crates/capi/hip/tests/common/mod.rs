//! Finding the libraries and the tools.

use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::{Failed, Trial};

/// Cargo builds the libraries beside the tests, because they are dev-dependencies.
pub fn library(version: u32) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.with_file_name(format!("libironwave_hip{version}.so"))
}

pub fn has_tool(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
}

/// Shows `trial` as skipped unless `what` is there.
pub fn needs(what: &str, is_there: bool, trial: Trial) -> Trial {
    match is_there {
        true => trial,
        false => trial
            .with_kind(format!("needs {what}"))
            .with_ignored_flag(true),
    }
}

/// Runs a command that must succeed, and gives its standard output and error.
pub fn run(command: &mut Command) -> Result<(String, String), Failed> {
    let output = command.output()?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match output.status.success() {
        true => Ok((stdout, stderr)),
        false => Err(format!("{command:?}: {}\n{stdout}{stderr}", output.status).into()),
    }
}
