//! Starting a program with Ironwave as its HIP runtime and OpenCL platform, for `run` and `check`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use ironwave::BackendKind;
use ironwave::report::Schedule;

use crate::libraries::Libraries;

/// A program and its arguments, in the environment that gives it Ironwave.
pub(crate) fn prepare(
    libraries: &Libraries,
    words: &[OsString],
    backend: BackendKind,
    schedule: &Schedule,
) -> anyhow::Result<Command> {
    let (program, rest) = words.split_first().context("name a program")?;
    let mut command = Command::new(program);
    command.args(rest);
    command.env("IRONWAVE_BACKEND", backend.name());
    command.env("IRONWAVE_SEED", schedule.seed.to_string());
    match *schedule == Schedule::new(schedule.seed) {
        true => command.env_remove("IRONWAVE_REPLAY"),
        false => command.env("IRONWAVE_REPLAY", schedule.to_string()),
    };
    command.env("LD_AUDIT", auditors(libraries.redirect())?);
    // ocl-icd reads the first and Khronos's loader the second. The OpenCL backend finds the real
    // driver by what they were.
    for name in ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"] {
        let saved = format!("IRONWAVE_{name}");
        let before = env::var_os(&saved).or_else(|| env::var_os(name));
        command.env(saved, before.unwrap_or_default());
        command.env(name, libraries.icd());
    }
    Ok(command)
}

/// `LD_AUDIT` with `redirect` first, and without that of an outer `ironwave run`.
fn auditors(redirect: PathBuf) -> anyhow::Result<OsString> {
    let before = env::var_os("LD_AUDIT").unwrap_or_default();
    let is_other =
        |path: &PathBuf| !path.as_os_str().is_empty() && path.file_name() != redirect.file_name();
    let others = env::split_paths(&before).filter(is_other);
    Ok(env::join_paths(
        [redirect.clone()].into_iter().chain(others),
    )?)
}

/// The status that a shell would give for a program that did not start, and the reason.
pub(crate) fn explain(program: &OsStr, error: &io::Error) -> (u8, String) {
    let path = Path::new(program);
    let is_bare = !program.as_encoded_bytes().contains(&b'/');
    let (status, reason) = match error.kind() {
        io::ErrorKind::NotFound if is_bare && path.is_file() => (
            127,
            format!("it is not in PATH; did you mean `./{}`?", path.display()),
        ),
        io::ErrorKind::NotFound if is_bare => (127, "it is not in PATH".into()),
        io::ErrorKind::NotFound if path.is_file() => (126, "its interpreter is missing".into()),
        io::ErrorKind::NotFound => (127, "there is no such file".into()),
        _ => (126, error.to_string()),
    };
    (status, format!("cannot run `{}`: {reason}", path.display()))
}
