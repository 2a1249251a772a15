//! `ironwave run`: becomes another program, with Ironwave as its HIP runtime and OpenCL platform.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use ironwave::report::Schedule;
use ironwave::{BackendKind, Options};

use crate::output;

/// The loader's hook that swaps the HIP libraries. It finds them beside itself.
const REDIRECT: &str = "libironwave_redirect.so";
const ICD: &str = "libironwave_cl.so";
/// glibc skips a longer entry of `LD_AUDIT` without a word.
const MAX_AUDIT_PATH: usize = 254;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    observe: crate::observe::Args,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Returns only if the program could not be started, or has a page to be written.
pub(crate) fn run(args: Args, options: &Options) -> anyhow::Result<ExitCode> {
    let (backend, schedule) = (options.backend()?, options.schedule()?);
    let mut command = prepare(&args.command, backend, &schedule)?;
    if backend != BackendKind::Sim {
        // All that the program could say is that there is no device.
        options.open_blocking()?;
    }
    args.observe.apply(&mut command)?;
    let error = match args.observe.needs_parent() {
        true => match args.observe.supervise(&mut command, &args.command)? {
            Ok(status) => return Ok(status),
            Err(error) => error,
        },
        false => replace_process(&mut command),
    };
    let (status, reason) = explain(command.get_program(), &error);
    output::diagnostic(&format!("error: {reason}\n"));
    Ok(ExitCode::from(status))
}

/// A program and its arguments, in the environment that gives it Ironwave.
pub(crate) fn prepare(
    words: &[OsString],
    backend: BackendKind,
    schedule: &Schedule,
) -> anyhow::Result<Command> {
    let libraries = libraries()?;
    let (program, rest) = words.split_first().context("name a program")?;
    let mut command = Command::new(program);
    command.args(rest);
    command.env("IRONWAVE_BACKEND", backend.name());
    command.env("IRONWAVE_SEED", schedule.seed.to_string());
    match *schedule == Schedule::new(schedule.seed) {
        true => command.env_remove("IRONWAVE_REPLAY"),
        false => command.env("IRONWAVE_REPLAY", schedule.to_string()),
    };
    command.env("LD_AUDIT", auditors(&libraries.join(REDIRECT))?);
    // ocl-icd reads the first and Khronos's loader the second. The OpenCL backend finds the real
    // driver by what they were.
    for name in ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"] {
        let saved = format!("IRONWAVE_{name}");
        let before = env::var_os(&saved).or_else(|| env::var_os(name));
        command.env(saved, before.unwrap_or_default());
        command.env(name, libraries.join(ICD));
    }
    Ok(command)
}

/// The directory of the C libraries: where they are installed, or beside the program in cargo's.
fn libraries() -> anyhow::Result<PathBuf> {
    let program = env::current_exe().context("cannot find the ironwave program's own file")?;
    let beside = program.parent().unwrap_or(&program);
    let (directory, remedy) = match beside.join(".cargo-lock").exists() {
        true if beside.ends_with("release") => {
            (beside.into(), "build it with `cargo build --release`")
        }
        true => (beside.into(), "build it with `cargo build`"),
        false => (
            beside.with_file_name("lib/ironwave"),
            "install Ironwave with `cargo xtask install --prefix DIR`, and keep DIR's parts together",
        ),
    };
    for library in [REDIRECT, ICD].map(|name| directory.join(name)) {
        ensure!(
            library.is_file(),
            "{} is missing; {remedy}",
            library.display()
        );
    }
    Ok(directory)
}

/// `LD_AUDIT` with `redirect` first, and without that of an outer `ironwave run`.
fn auditors(redirect: &Path) -> anyhow::Result<OsString> {
    let unusable = |why: &str| {
        format!(
            "the dynamic loader cannot take the path {}, which {why}; move Ironwave",
            redirect.display()
        )
    };
    ensure!(
        redirect.as_os_str().len() <= MAX_AUDIT_PATH,
        unusable("is too long")
    );
    let before = env::var_os("LD_AUDIT").unwrap_or_default();
    let is_other = |path: &PathBuf| !path.as_os_str().is_empty() && !path.ends_with(REDIRECT);
    let others = env::split_paths(&before).filter(is_other);
    let all = std::iter::once(redirect.into()).chain(others);
    env::join_paths(all)
        .ok()
        .with_context(|| unusable("has a colon"))
}

/// With no process in between, the exit status, the signals and the terminal are the program's.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn replace_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn replace_process(_: &mut Command) -> io::Error {
    io::Error::other("`ironwave run` needs Linux with glibc")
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
