//! The host's own loads and stores in unmodified C and HIP programs, under `ironwave check`.

use std::fs;

use super::Scene;

/// Both ways to trap. The first is the second where the processor has no protection keys.
const TRAPS: [&str; 2] = ["", "pages"];

/// The standard output and the JSON report of one case.
fn check(scene: &Scene, traps: &str, program: &[&str]) -> (String, String) {
    let json = format!("{}.json", program.join("-"));
    let mut command = scene.ironwave();
    command.args(["check", "--schedules", "1", "--json", &json, "--"]);
    command.args(program).env("IRONWAVE_HOST_TRAPS", traps);
    let output = command.output().unwrap();
    let report = fs::read_to_string(scene.path(&json));
    let report = report.unwrap_or_else(|_| panic!("{program:?}: {output:?}"));
    (String::from_utf8(output.stdout).unwrap(), report)
}

#[track_caller]
fn assert_silent(scene: &Scene, traps: &str, program: &str, case: &str) {
    let (output, report) = check(scene, traps, &[program, case]);
    let is_silent = !report.contains("host-race") && output == "done\n";
    assert!(is_silent, "{case} with `{traps}`: {output}{report}");
}

/// Each case comes with words of its broken form's report.
#[track_caller]
fn assert_pairs(scene: &Scene, traps: &str, program: &str, cases: &[(&str, &str)]) {
    for (case, words) in cases {
        assert_silent(scene, traps, program, case);
        let (_, report) = check(scene, traps, &[program, case, "broken"]);
        let is_found = report.contains("host-race") && report.contains(words);
        assert!(is_found, "{case} with `{traps}`: {report}");
    }
}

pub fn opencl_hosts_are_checked(scene: &Scene) {
    let program = "./opencl-host";
    let options = ["-g", "-pthread", "-lOpenCL", "-o", program];
    scene.build("cc", "host_races.c", &options);
    let pairs = [
        ("stack_load", "reads in `stack_load`"),
        ("heap_store", "writes in `heap_store`"),
        ("static_load", "reads in `static_load`"),
        ("dead_frame", "writes in `use_the_stack`"),
        ("early_free", "in `early_free`"),
        ("long_copy", "reads in `long_copy`"),
        ("short_copy", "in `short_copy`"),
        ("written_to_a_file", "in `written_to_a_file`"),
        ("other_thread", "reads in `read_the_middle`"),
        ("failed_assertion", "reads in `failed_assertion`"),
        ("early_map", "clEnqueueMapBuffer may still be writing"),
        ("late_map", "after its unmap"),
        ("host_pointer", "writes in `host_pointer`"),
        ("system_calls", "reads in `system_calls`"),
        ("user_event", "writes in `user_event`"),
    ];
    let silent = [
        "second_map",
        "neighbours",
        "threads_and_children",
        "own_handlers",
        "busy_neighbour",
    ];
    for traps in TRAPS {
        assert_pairs(scene, traps, program, &pairs);
        for case in silent {
            assert_silent(scene, traps, program, case);
        }
        let (output, report) = check(scene, traps, &[program, "crash"]);
        assert!(output.is_empty() && report.contains("SIGSEGV"), "{report}");
        let (_, report) = check(scene, traps, &[program, "dead_frame_in_a_call", "broken"]);
        let blames_us = report.contains("in `ironwave_");
        assert!(report.contains("host-race") && !blames_us, "{report}");
    }
    assert_pairs(scene, "off", program, &[("heap_store", "not trapped")]);
    for (traps, case, gap) in [
        ("", "second_map", None),
        (" OFF", "second_map", Some("at all")),
        ("pages", "second_map", None),
        ("pages", "threads_and_children", Some("on small buffers")),
        ("", "busy_neighbour", Some("on some pages")),
    ] {
        let (_, report) = check(scene, traps, &[program, case]);
        let note = report.split_once("were not trapped ").map(|it| it.1);
        let is_noted = note
            .zip(gap)
            .is_some_and(|(note, gap)| note.starts_with(gap));
        assert!(is_noted || note == gap, "{case} with `{traps}`: {report}");
    }
}

pub fn hip_hosts_are_checked(scene: &Scene) {
    let program = "./hip-host";
    let options = ["--offload-arch=gfx90a", "-O1", "-g", "-w", "-o", program];
    scene.build("hipcc", "host_races.hip", &options);
    let pairs = [
        ("changed_source", "hipMemcpyAsync may still be reading"),
        ("early_result", "hipMemcpyAsync may still be writing"),
        ("early_event", "in `early_event"),
        ("hidden_pointer", "count_up"),
        ("registered", "in `registered"),
        ("two_halves", "in `two_halves"),
        ("reset_counter", "may still be updating"),
        ("late_input", "in `late_input"),
    ];
    for traps in TRAPS {
        assert_pairs(scene, traps, program, &pairs);
        for case in ["pageable", "mailbox", "callback"] {
            assert_silent(scene, traps, program, case);
        }
    }
}
