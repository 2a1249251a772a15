//! Compiles this crate twice more, as the two hooks.
//!
//! They have no `std`, which needs `panic=abort`, and cargo cannot set that for one crate.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(audit, preload)");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let target = ["ARCH", "OS", "ENV"].map(|part| variable(&format!("CARGO_CFG_TARGET_{part}")));
    let is_supported = ["x86_64 linux gnu", "aarch64 linux gnu"].contains(&&*target.join(" "));
    for (hook, links) in [
        ("audit", &["-Clink-arg=-nostdlib"][..]),
        ("preload", &["-ldl", "-lc"]),
    ] {
        let output = Path::new(&variable("OUT_DIR")).join(format!("{hook}.so"));
        if !is_supported {
            std::fs::write(output, [])?;
            continue;
        }
        let status = Command::new(variable("RUSTC"))
            .args(["src/lib.rs", "--edition=2024", "--crate-type=cdylib"])
            .args(["--cfg", hook, "--target", &variable("TARGET")])
            .args([
                "-Cpanic=abort",
                "-Copt-level=s",
                "-Clto",
                "-Cstrip=debuginfo",
            ])
            // A thread can be cancelled inside `open`.
            .args(["-Cforce-unwind-tables", "-Clink-arg=-Wl,--no-undefined"])
            .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
            .args(links)
            .arg("-o")
            .arg(output)
            .status()?;
        assert!(status.success(), "the {hook} hook did not compile");
    }
    Ok(())
}
