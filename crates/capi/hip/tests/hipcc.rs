//! HIP programs, built by hipcc and run on libamdhip64.so.5 with no seed and with another.
//!
//! Each `CASE` in `programs/` is a test. A comment above it can say what it prints: `stdout:` gives
//! all lines, and `stderr:` a text that appears exactly once. Otherwise both must be empty.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::{has_tool, library, needs, run};
use libtest_mimic::{Arguments, Failed, Trial};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

static BUILT: LazyLock<Result<PathBuf, Failed>> = LazyLock::new(build);

fn build() -> Result<PathBuf, Failed> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-programs");
    fs::create_dir_all(&folder)?;
    fs::copy(library(5), folder.join("libamdhip64.so.5"))?;
    let modified = |path: PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
    let edited = fs::read_dir(SOURCES)?
        .filter_map(|file| modified(file.ok()?.path()))
        .max();
    for (output, source, target, flags) in [
        (
            "main",
            "main.hip",
            "gfx90a",
            "-pthread -ldl -Xarch_host -O0",
        ),
        ("plugin.so", "plugin.hip", "gfx90a", "-shared -fPIC"),
        ("plugin.co", "plugin.hip", "gfx90a", "--genco"),
        (
            "plugin.bc",
            "plugin.hip",
            "gfx90a",
            "--cuda-device-only -fgpu-rdc -emit-llvm -c",
        ),
        ("other-target.so", "plugin.hip", "gfx1030", "-shared -fPIC"),
    ] {
        if modified(folder.join(output)) <= edited {
            run(Command::new("hipcc")
                .args([
                    &format!("--offload-arch={target}"),
                    "-std=c++17",
                    "-O2",
                    "-w",
                ])
                .args(flags.split(' '))
                .args([&format!("{SOURCES}/{source}"), "-o", output])
                .current_dir(&folder))?;
        }
    }
    Ok(folder)
}

fn case(name: &str, comment: &str) -> Result<(), Failed> {
    let folder = BUILT.clone()?;
    for seed in ["", "1"] {
        let mut command = Command::new("timeout");
        command.args(["120", "./main", name]).current_dir(&folder);
        command
            .env("LD_LIBRARY_PATH", &folder)
            .env_remove("IRONWAVE_HIP_TRACE");
        command
            .env("IRONWAVE_BACKEND", "sim")
            .env("IRONWAVE_SEED", seed);
        command.envs(name.starts_with("static").then_some(("USE_STATIC", "1")));
        let (stdout, stderr) = run(&mut command)?;
        let lines = stdout.lines().collect::<Vec<_>>().join(", ");
        assert_eq!(lines, comment.strip_prefix("// stdout: ").unwrap_or(""));
        match comment.strip_prefix("// stderr: ") {
            Some(text) => assert_eq!(stderr.matches(text).count(), 1, "{stderr}"),
            None => assert_eq!(stderr, ""),
        }
    }
    Ok(())
}

fn main() {
    let mut trials = Vec::new();
    for topic in [
        "devices",
        "streams",
        "memory",
        "kernels",
        "graphs",
        "textures",
        "abuse",
        "mappings",
        "libraries",
        "batches",
        "graph_resources",
        "profiles",
    ] {
        let text = fs::read_to_string(format!("{SOURCES}/{topic}.h")).unwrap();
        for (comment, line) in text.lines().zip(text.lines().skip(1)) {
            if let Some((name, _)) = line
                .strip_prefix("CASE(")
                .and_then(|rest| rest.split_once(')'))
            {
                let (name, comment) = (name.to_owned(), comment.to_owned());
                let trial = Trial::test(format!("{topic}::{name}"), move || case(&name, &comment));
                trials.push(needs("hipcc", has_tool("hipcc"), trial));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
