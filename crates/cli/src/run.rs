//! `ironwave run`: becomes another program, with Ironwave as its HIP runtime and OpenCL platform.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode};

use ironwave::{BackendKind, Options};

use crate::{launch, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    observe: crate::observe::Args,
    #[command(flatten)]
    libraries: crate::runtime::Args,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Returns only if the program could not be started, or has a page to be written.
pub(crate) fn run(args: Args, options: &Options) -> anyhow::Result<ExitCode> {
    let options = &crate::target::for_command(options, &args.command);
    let (backend, schedule) = (options.backend()?, options.schedule()?);
    let environment = launch::Environment::new(options, args.libraries.runtime)?;
    let mut command = environment.command(&args.command, &schedule)?;
    if !options.names_schedule() {
        // The libraries then order waves and streams as hardware would.
        command.env_remove("IRONWAVE_SEED");
    }
    if backend != BackendKind::Sim {
        // All that the program could say is that there is no device.
        options.open_blocking()?;
    }
    args.observe.apply(&mut command)?;
    let error = match &args.observe.html {
        Some(html) => match args.observe.supervise(&mut command, &args.command, html)? {
            Ok(status) => return Ok(status),
            Err(error) => error,
        },
        None => replace_process(&mut command),
    };
    let (status, reason) = launch::explain(command.get_program(), &error);
    output::diagnostic(&format!("error: {reason}\n"));
    Ok(ExitCode::from(status))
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
