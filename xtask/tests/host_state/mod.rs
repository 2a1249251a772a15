//! The state of the program's threads and memory: what kernels must not see, and must not change.

use std::process::Output;

use crate::{Fixture, text};

const CHECK: [&str; 3] = ["check", "--schedules", "1"];

fn start(fixture: &Fixture, task: &[&str], program: &[&str]) -> Output {
    let mut command = fixture.ironwave();
    command.args(task).arg("--").args(program).output().unwrap()
}

fn build(fixture: &Fixture, program: &str) {
    let options = ["-pthread", "-lOpenCL", "-lm", "-o", program];
    fixture.build("cc", "host_state.c", &options);
}

pub fn host_state_and_kernels_stay_apart(fixture: &Fixture) {
    build(fixture, "./state");
    for task in [&["run"][..], &CHECK] {
        let output = text(start(fixture, task, &["./state", "modes"]));
        assert_eq!(output, "0.1 0.3\n".repeat(5) + "done\n");
        for case in ["small_stack", "awaited_signal"] {
            let output = text(start(fixture, task, &["./state", case]));
            assert_eq!(output, "0.1 0.3\ndone\n");
        }
    }
}

pub fn host_stack_may_be_small_for_hip(fixture: &Fixture) {
    let options = ["--offload-arch=gfx90a", "-w", "-pthread", "-o", "small"];
    fixture.build("hipcc", "small_stack.hip", &options);
    for task in [&["run"][..], &CHECK] {
        assert_eq!(text(start(fixture, task, &["./small"])), "42 42\n");
    }
}

pub fn host_memory_that_must_be_zero_is_named(fixture: &Fixture) {
    build(fixture, "./zeros");
    for (case, is_named) in [("needs_zeros", true), ("fails_anyway", false)] {
        let output = start(fixture, &CHECK, &["./zeros", case]);
        let report = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{report}");
        assert_eq!(report.contains("holds zeros"), is_named, "{report}");
    }
}
