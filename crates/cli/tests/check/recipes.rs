//! Follows the recipes of docs/ci.md: each passes a correct program, and fails one with a race.

use std::fs;

use libtest_mimic::Trial;

use crate::fixture::{Fixture, Need, OPENCL, is_met, trial};
use crate::kinds::{self, PROGRAMS, PYOPENCL};

const PAGE: &str = include_str!("../../../../docs/ci.md");
const CMAKE: Need = ("cmake and make", "command -v ctest && command -v make");
const PYTEST: Need = ("pytest", "/usr/bin/python3 -c 'import pytest'");

pub fn trials() -> Vec<Trial> {
    let [opencl, cmake, pyopencl, python] =
        [OPENCL, CMAKE, PYOPENCL, PYTEST].map(|need| (need, is_met(need)));
    vec![
        trial("recipes::ctest", &[opencl, cmake], ctest),
        trial("recipes::pytest", &[pyopencl, python], pytest),
        trial("recipes::cargo", &[opencl], cargo),
    ]
}

/// The first block in `language` under `heading`.
fn block(heading: &str, language: &str) -> &'static str {
    let (_, section) = PAGE.split_once(&format!("\n## {heading}\n")).unwrap();
    let (_, rest) = section.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

/// Runs the commands under `heading`. The test program takes its form from `FORM`.
fn follow(fixture: &Fixture, heading: &str, setup: &str) {
    let commands = block(heading, "sh");
    for (form, passes) in [("fixed", true), ("broken", false)] {
        let ran = fixture.run(&format!("set -e; export FORM={form}; {setup}\n{commands}"));
        let output = ran.stdout + &ran.stderr;
        assert_eq!(ran.status == Some(0), passes, "{output}");
        assert_eq!(output.contains("[stream-race]"), !passes, "{output}");
        assert!(!output.contains("never opened"), "{output}");
    }
}

fn ctest(fixture: &Fixture) {
    let main = format!(
        "#define main bugs\n#include \"{PROGRAMS}/bugs.c\"\n#undef main\n\
        int main(void) {{ race(!strcmp(getenv(\"FORM\"), \"fixed\")); }}"
    );
    fixture.write("app.c", &main);
    let project = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\n\
        add_executable(app app.c)\ntarget_link_libraries(app OpenCL)\n";
    fixture.write(
        "CMakeLists.txt",
        &(project.to_owned() + block("ctest", "cmake")),
    );
    follow(fixture, "ctest", "");
    assert!(fixture.read("build/app.json").contains("stream-race"));
}

fn pytest(fixture: &Fixture) {
    let test = format!(
        "import os, runpy, sys\ndef test_fill():\n    sys.argv = ['', os.environ['FORM']]\n    \
        runpy.run_path('{PROGRAMS}/race.py')\n"
    );
    fixture.write("test_fill.py", &test);
    // Debian's Python is the one with pyopencl.
    follow(fixture, "pytest", "PATH=${PATH%%:*}:/usr/bin:$PATH");
}

fn cargo(fixture: &Fixture) {
    for folder in [".cargo", "tests"] {
        fs::create_dir(fixture.path().join(folder)).unwrap();
    }
    fixture.write(".cargo/config.toml", block("cargo", "toml"));
    fixture.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'");
    let test = format!(
        r#"#[test] fn fills() {{
            let mut program = std::process::Command::new({:?});
            program.args(["stream-race", &std::env::var("FORM").unwrap()]);
            assert!(program.status().unwrap().success());
        }}"#,
        kinds::c()
    );
    fixture.write("tests/fills.rs", &test);
    follow(fixture, "cargo", "export CARGO_TARGET_DIR=target");
}
