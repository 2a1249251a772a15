//! Developer chores, run as `cargo xtask`.

pub mod dist;
pub mod features;
pub mod install;
pub mod kernels;
pub mod miri;
pub mod outside;
pub mod overhead;
pub mod piglit;
mod tally;
pub mod test;
pub mod trials;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The workspace's directory.
pub fn root() -> PathBuf {
    // The value at run time is right even if the checkout has moved since this was built.
    let xtask = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&xtask).parent().unwrap_or(Path::new(".")).into()
}

/// The cargo that started this program, with these arguments, in the workspace's directory.
fn cargo(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(args).current_dir(root());
    command
}

/// Cargo's target directory, in which this program is.
fn target_dir() -> Result<PathBuf> {
    let xtask = std::env::current_exe()?;
    let target = xtask.ancestors().nth(2).map(PathBuf::from);
    target.context("cannot find cargo's target directory")
}

/// What `cargo metadata` says of each member of the workspace.
fn packages() -> Result<Vec<serde_json::Value>> {
    let text = output(&mut cargo(&["metadata", "--no-deps", "--format-version=1"]))?;
    let mut metadata: serde_json::Value = serde_json::from_str(&text)?;
    Ok(serde_json::from_value(metadata["packages"].take())?)
}

fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(std::process::Stdio::inherit())).map(drop)
}

/// The standard output of a command that must succeed. Its standard error is ours.
fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stderr(std::process::Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs the benchmark against the raw drivers.
pub fn bench_gpu(args: &[&str]) -> Result<()> {
    run(cargo(&[
        "run",
        "--release",
        "--package",
        "ironwave-bench",
        "--",
        "gpu",
    ])
    .args(args))
}

/// Runs the benchmark of the simulator, which starts the `ironwave` program beside itself.
pub fn bench_sim(args: &[&str]) -> Result<()> {
    let packages = ["--package=ironwave-bench", "--package=ironwave-cli"];
    run(cargo(&["build", "--release"]).args(packages))?;
    run(Command::new(target_dir()?.join("release/ironwave-bench"))
        .arg("sim")
        .args(args))
}
