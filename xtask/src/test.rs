//! Runs the workspace's tests.

use std::io::{self, Write};

use anyhow::{Result, bail};

use crate::features::{self, hip_root};
use crate::tally::Tally;

/// Runs the tests whose names contain `filter`, and gives whether the run counts as a success.
/// With `backend` they are that backend's alone, on this machine's device.
pub fn run(backend: Option<&str>, filter: Option<&str>, may_skip: bool) -> Result<bool> {
    let programs: &[&str] = match backend.map(str::to_lowercase).as_deref() {
        None => &[],
        Some("sim") => &["--test", "sim"],
        Some("hip") => &["--test", "hip", "--test", "runtime"],
        Some("opencl") => &["--test", "opencl", "--test", "driver"],
        Some(other) => bail!("`{other}` is not one of sim, hip and opencl"),
    };
    let features = format!("--features={}", features::unlinked()?.join(","));
    if backend.is_none() {
        // `cargo test` does not build C libraries. With `--tests` they share its dependencies' builds.
        let build = [
            "build",
            "--workspace",
            &features,
            "--lib",
            "--bins",
            "--tests",
        ];
        crate::run(&mut crate::cargo(&build))?;
    }
    let test = |features: &str, programs: &[&str]| {
        let mut command = crate::cargo(&["test", "--workspace", features, "--no-fail-fast"]);
        command.arg("--color=never").args(programs).args(filter);
        command.envs(backend.map(|_| ("IRONWAVE_TEST_GPU", "1")));
        command
    };
    let mut tally = Tally::default();
    let mut has_succeeded = tally.follow(test(&features, programs))?;
    if backend.is_none_or(|name| name.eq_ignore_ascii_case("hip")) {
        if let Some(root) = hip_root() {
            let mut linked = test("--all-features", &["--test", "linked"]);
            linked.env("HIP_PATH", root);
            has_succeeded &= tally.follow(linked)?;
        } else if filter.is_none() {
            tally.skip("linked (needs HIP's headers)");
        }
    }
    let (report, success) = tally.conclude(has_succeeded, may_skip);
    let _ = writeln!(io::stdout(), "\n{report}");
    Ok(success)
}
