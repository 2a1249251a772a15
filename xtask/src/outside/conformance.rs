//! Our conformance suite on the hardware backends, over ROCm's own libraries and our HSA runtime.

use std::fs;

use anyhow::{Context, Result};

use super::root::{HOME, Root};

/// Builds the test program of a backend and puts it in `root`. Gives the command lines that run it
/// with one device and with two.
pub(super) fn command_lines(root: &Root, hip: Option<u32>) -> Result<Vec<String>> {
    let test = if hip.is_some() { "hip" } else { "opencl" };
    let build = [
        "build",
        "--locked",
        "--package=ironwave-conformance",
        "--message-format=json",
    ];
    let messages = crate::output(crate::cargo(&build).args(["--test", test]))?;
    let executable = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(String::from)
    };
    let built = messages.lines().rev().find_map(executable);
    let program = format!("{HOME}/bin/conformance-{test}");
    fs::copy(
        built.context("cargo has built no test program")?,
        root.path(&program),
    )?;

    let mut settings = String::from("IRONWAVE_TEST_GPU=1");
    if let Some(major) = hip {
        // The backend takes the newest HIP in `ROCM_PATH`, so this tree has just one.
        let (tree, name) = (
            format!("{HOME}/rocm{major}"),
            format!("libamdhip64.so.{major}"),
        );
        let script =
            format!("mkdir -p {tree}/lib && ln -sf /usr/lib/x86_64-linux-gnu/{name} {tree}/lib");
        crate::run(&mut root.command(&["sh", "-c", &script]))?;
        settings += &format!(" ROCM_PATH={tree}");
    }
    if hip == Some(6) {
        // Its hiprtc gets ROCm 7's compiler here, which no longer defines this.
        let lanes = if root.target().starts_with("gfx1") {
            32
        } else {
            64
        };
        settings += &format!(" HIPRTC_COMPILE_OPTIONS_APPEND=-D__AMDGCN_WAVEFRONT_SIZE={lanes}");
    }
    let line = |devices| {
        format!(
            "{HOME}/bin/ironwave run --runtime=rocm --devices={devices} env {settings} {program} --test-threads=2"
        )
    };
    Ok([1, 2].map(line).into())
}
