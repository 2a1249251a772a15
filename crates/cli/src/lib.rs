//! The inside of the `ironwave` program, shared with its tests. It is not a stable API.

mod check;
mod compile;
mod completions;
mod demo;
mod info;
mod junit;
mod launch;
#[cfg(target_os = "linux")]
mod libraries;
#[cfg(target_os = "linux")]
mod machine;
mod merge;
mod observe;
mod output;
#[doc(hidden)]
pub mod page;
mod reports;
mod run;
mod runtime;
mod size;
#[cfg(target_os = "linux")]
mod store;
mod target;
mod watch;

use std::process::ExitCode;

use anyhow::Context;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use ironwave::{BackendKind, Options};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use output::Output;

/// Runs real GPU kernels, with or without a GPU.
#[derive(Parser)]
#[command(
    name = "ironwave",
    version,
    after_help = "Set IRONWAVE_LOG=debug to see what it does."
)]
struct Cli {
    /// The backend: sim, hip or opencl [env: IRONWAVE_BACKEND] [default: sim]
    #[arg(long, global = true, value_name = "B")]
    backend: Option<BackendKind>,
    /// The seed of the simulator's schedule [env: IRONWAVE_SEED] [default: 0]
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,
    /// The GPU to simulate, such as gfx942 or gfx1100; for check also T,T or all
    /// [env: IRONWAVE_TARGET] [default: gfx90a, or one that the program has code for]
    #[arg(long, global = true, value_name = "T", value_parser = target::parse)]
    target: Option<String>,
    #[command(flatten)]
    size: size::Args,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the backends and their devices, and say why one is missing
    Info,
    /// Run real kernels and check their results against the CPU
    Demo,
    /// Run a program with Ironwave as its HIP runtime and its OpenCL platform
    Run(run::Args),
    /// Run a program under many schedules of the simulator, and report its GPU bugs
    Check(Box<check::Args>),
    /// Join the JSON reports of several checks, such as the shards of one
    Merge(merge::Args),
    /// Compile OpenCL C or HIP source to an AMD code object
    Compile(Box<compile::Args>),
    /// Print the compiler flags that let check find more in your own HIP build
    Flags,
    /// Print the completion script of a shell
    Completions(completions::Args),
    /// Serve the pytest plug-in
    #[command(hide = true)]
    Watch(watch::Args),
}

/// Runs the program with this process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if check::guard::is_this_process() {
        return check::guard::serve();
    }
    let matches = Cli::command().get_matches_from(compile::spell_out(std::env::args_os()));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let failure = match cli.command {
        Command::Check(_) | Command::Merge(_) => ExitCode::from(reports::COULD_NOT_RUN),
        _ => ExitCode::FAILURE,
    };
    match run(cli, matches.subcommand().map_or(&matches, |(_, own)| own)) {
        Ok(status) => status,
        Err(error) => {
            output::diagnostic(&format!("error: {error:#}\n"));
            failure
        }
    }
}

fn run(cli: Cli, matches: &ArgMatches) -> anyhow::Result<ExitCode> {
    start_logging()?;
    let mut options = Options::new();
    if let Some(backend) = cli.backend {
        options = options.with_backend(backend);
    }
    if let Some(seed) = cli.seed {
        options = options.with_seed(seed);
    }
    if !matches!(cli.command, Command::Compile(_)) {
        options = target::apply(options, cli.target)?;
    }
    if matches!(cli.command, Command::Info | Command::Demo | Command::Run(_)) {
        target::ensure_one(&options)?;
    }
    let options = cli.size.apply(options)?;
    let mut out = Output::new(std::io::stdout());
    match cli.command {
        Command::Info => info::run(&options, cli.backend, &mut out),
        Command::Demo => demo::run(&options, &mut out),
        Command::Run(args) => return run::run(args, &options),
        Command::Check(args) => return check::run(*args, &options, cli.seed.is_some()),
        Command::Merge(args) => return merge::run(&args),
        Command::Watch(args) => watch::run(&args, &options, &mut out),
        Command::Compile(args) => compile::run(*args, matches),
        Command::Flags => out.line(ironwave_amdgpu::Compiler::CHECKED_FLAGS),
        Command::Completions(args) => completions::run(&args, Cli::command(), &mut out),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn parse_filter(text: &str) -> anyhow::Result<Targets> {
    let mut parts: Vec<&str> = text.split(',').map(str::trim).collect();
    parts.retain(|part| !part.is_empty());
    // Any other word would be taken for a module, and silence the rest.
    for word in parts
        .iter()
        .filter(|it| !it.contains('=') && !it.starts_with("ironwave"))
    {
        word.parse::<LevelFilter>()?;
    }
    Ok(match parts.is_empty() {
        true => Targets::new().with_default(LevelFilter::WARN),
        false => parts.join(",").parse()?,
    })
}

fn start_logging() -> anyhow::Result<()> {
    let setting = std::env::var_os("IRONWAVE_LOG").unwrap_or_default();
    let text = setting.to_string_lossy();
    let filter = parse_filter(&text).with_context(|| format!("invalid IRONWAVE_LOG `{text}`"))?;
    // Reporting a failure to write to a closed stderr would panic.
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(layer)
        .with(filter)
        .init();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(command: &clap::Command, path: &str, lines: &mut Vec<String>) {
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
            let longs = arg.get_long_and_visible_aliases().unwrap_or_default();
            let mut words = vec![path.to_owned()];
            words.extend(arg.get_short().map(|short| format!("-{short}")));
            words.extend(longs.iter().map(|long| format!("--{long}")));
            if arg.get_action().takes_values() {
                let (name, values) = (
                    &arg.get_value_names().unwrap()[0],
                    arg.get_possible_values(),
                );
                let values = Vec::from_iter(values.iter().map(|value| value.get_name()));
                words.push(match values.is_empty() {
                    true => name.to_string(),
                    false => values.join("|"),
                });
            }
            words.extend(arg.is_required_set().then(|| "(required)".into()));
            lines.push(words.join(" "));
        }
        for inner in command.get_subcommands().filter(|it| !it.is_hide_set()) {
            let path = format!("{path} {}", inner.get_name());
            lines.push(path.clone());
            describe(inner, &path, lines);
        }
    }

    /// Scripts depend on every line: the snapshot may gain lines, and never lose one.
    #[test]
    fn the_flags_are_those_promised() {
        Cli::command().debug_assert();
        let mut lines = Vec::new();
        describe(&Cli::command(), "ironwave", &mut lines);
        insta::assert_snapshot!("flags", lines.join("\n"));
    }
}
