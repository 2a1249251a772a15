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

/// Runs `command` to its end, and returns its status as a shell gives it and in words.
#[cfg(target_os = "linux")]
pub(crate) fn wait(command: &mut Command) -> io::Result<(u8, String)> {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    // An interrupted program gets its page too. A terminal sends its own signals to both of us.
    let mut signals =
        signal_hook::iterator::Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let passed_on = signals.wait().filter(|it| [SIGHUP, SIGTERM].contains(it));
        for signal in passed_on.filter_map(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    };
    Ok(match (status.signal(), status.code().unwrap_or_default()) {
        (Some(signal), _) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            (128 + signal as u8, format!("Died of {name}"))
        }
        (None, code) => (code as u8, format!("Exit status {code}")),
    })
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn wait(_: &mut Command) -> io::Result<(u8, String)> {
    Err(io::Error::other("`ironwave run` needs Linux with glibc"))
}
