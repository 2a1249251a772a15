//! Each example prints what the CPU computes, whichever backend the environment names.

use std::process::{Command, Output};

use ironwave::{BackendKind, Error, Options, Source};
use libtest_mimic::Trial;

use crate::trial;

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("examples::frame_ring", None, frame_ring),
        trial("examples::bad_settings", None, bad_settings),
        trial("examples::the_readme_shows_one", None, the_readme_shows_one),
    ];
    for backend in [BackendKind::Sim, BackendKind::OpenCl] {
        for (name, expected) in [("vector_add", vector_add()), ("pipeline", pipeline())] {
            let test = move || assert_eq!(output(name, backend.name(), "5"), expected);
            let name = format!("examples::{name}_on_{backend}");
            trials.push(trial(&name, missing(backend), test));
        }
        let name = format!("examples::overlap_on_{backend}");
        trials.push(trial(&name, missing(backend), move || overlap(backend)));
    }
    trials
}

/// What `backend` lacks to build OpenCL C.
pub fn missing(backend: BackendKind) -> Option<&'static str> {
    let runtime = Options::new().with_backend(backend).open_blocking();
    let source = Source::opencl("kernel void k() {}");
    match runtime.and_then(|runtime| runtime.context()?.build_blocking(&source)) {
        Err(Error::NoCompiler(_)) => Some("clang"),
        Err(Error::Unavailable { .. }) => Some("an OpenCL driver"),
        _ => None,
    }
}

fn command(example: &str, backend: &str, seed: &str) -> Command {
    let this = std::env::current_exe().unwrap();
    let path = this.parent().unwrap().with_file_name("examples");
    let mut command = Command::new(path.join(example));
    command.envs([("IRONWAVE_BACKEND", backend), ("IRONWAVE_SEED", seed)]);
    command
}

fn run(example: &str, backend: &str, seed: &str) -> Output {
    let output = command(example, backend, seed).output();
    output.expect("`cargo test` builds the examples")
}

/// Whether a driver overlaps them is its own affair. The simulator interleaves queues.
fn overlap(backend: BackendKind) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = command("overlap", backend.name(), "1");
    let output = command.arg(trace.path()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        text.contains(" of 16 copies overlap one of 8 kernels"),
        "{output:?}"
    );
    assert!(
        backend != BackendKind::Sim || !text.contains("\n0 of 16"),
        "{text}"
    );
}

fn output(example: &str, backend: &str, seed: &str) -> String {
    let output = run(example, backend, seed);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn vector_add() -> String {
    "[11.0, 22.0, 33.0, 44.0]\n".into()
}

fn pipeline() -> String {
    let round = |x: u32, i| x.wrapping_mul(2_654_435_761).rotate_left(13) ^ i;
    let line = |chunk: u32| {
        let mixed = (chunk << 14..(chunk + 1) << 14).map(|x| (0..16).fold(x, round));
        format!("chunk {chunk}: {}\n", mixed.fold(0, u32::wrapping_add))
    };
    (0..4).map(line).collect()
}

fn frame_ring() {
    let line = |frame| format!("frame {frame}: [{}]\n", 100 + frame);
    let expected: String = (0..10).map(line).collect();
    for seed in 0..20 {
        assert_eq!(output("frame_ring", "SIM", &seed.to_string()), expected);
    }
}

fn bad_settings() {
    for (backend, seed, cause) in [("gpu", "", "IRONWAVE_BACKEND"), ("", "x", "IRONWAVE_SEED")] {
        let output = run("frame_ring", backend, seed);
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
}

fn the_readme_shows_one() {
    let readme = std::fs::read_to_string("../../README.md").unwrap();
    assert!(readme.contains(include_str!("../../examples/vector_add.rs")));
}
