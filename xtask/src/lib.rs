//! Developer chores, run as `cargo xtask`.

pub mod install;
pub mod kernels;
pub mod miri;
pub mod overhead;
pub mod piglit;
pub mod test;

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

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().context("cannot run cargo")?;
    ensure!(status.success(), "cargo failed ({status})");
    Ok(())
}

/// Runs the benchmark against the raw drivers.
pub fn bench_gpu(args: &[&str]) -> Result<()> {
    run(cargo(&["run", "--release", "--package", "ironwave-bench", "--"]).args(args))
}

/// Runs the benchmark of the demo's kernels.
pub fn bench_sim(args: &[&str]) -> Result<()> {
    run(cargo(&[
        "bench",
        "--package",
        "ironwave-cli",
        "--bench",
        "demo",
        "--",
    ])
    .args(args))
}
