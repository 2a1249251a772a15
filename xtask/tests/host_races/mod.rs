//! The host's own loads and stores in unmodified C and HIP programs, under `ironwave check`.

use std::fs;
use std::process::Output;

use super::{Fixture, assert_fails, text};

/// A variable to set, and its value.
type Setting<'a> = (&'a str, &'a str);

const PLAIN: Setting = ("IRONWAVE_HOST_TRAPS", "");
/// The programs have one thread, or an idle one too.
const SETTINGS: [Setting; 2] = [PLAIN, ("IDLE_THREAD", "1")];

/// The standard output and the JSON report of one case.
fn check(fixture: &Fixture, setting: Setting, program: &[&str]) -> (String, String) {
    let json = format!("{}.json", program.join("-"));
    let mut command = fixture.ironwave();
    command.args(["check", "--schedules", "1", "--json", &json, "--"]);
    command.args(program).env(setting.0, setting.1);
    let output = command.output().unwrap();
    let report = fs::read_to_string(fixture.path(&json));
    let report = report.unwrap_or_else(|_| panic!("{program:?}: {output:?}"));
    (String::from_utf8(output.stdout).unwrap(), report)
}

#[track_caller]
fn assert_silent(fixture: &Fixture, setting: Setting, program: &str, case: &str) {
    let (output, report) = check(fixture, setting, &[program, case]);
    let is_silent = !report.contains("host-race") && output == "done\n";
    assert!(is_silent, "{case} with {setting:?}: {output}{report}");
}

/// Each case comes with words of its broken form's report.
#[track_caller]
fn assert_pairs(fixture: &Fixture, setting: Setting, program: &str, cases: &[(&str, &str)]) {
    for (case, words) in cases {
        assert_silent(fixture, setting, program, case);
        let (_, report) = check(fixture, setting, &[program, case, "broken"]);
        let is_found = report.contains("host-race") && report.contains(words);
        assert!(is_found, "{case} with {setting:?}: {report}");
    }
}

pub fn opencl_hosts_are_checked(fixture: &Fixture) {
    let program = "./opencl-host";
    let options = ["-g", "-pthread", "-lOpenCL", "-o", program];
    fixture.build("cc", "host_races.c", &options);
    let pairs = [
        ("stack_load", "reads in `stack_load`"),
        ("heap_store", "writes in `heap_store`"),
        ("static_load", "reads in `static_load`"),
        ("dead_frame", "writes in `use_the_stack`"),
        ("early_free", "in `early_free`"),
        ("long_copy", "reads in `long_copy`"),
        ("short_copy", "in `short_copy`"),
        ("written_to_a_file", "in `written_to_a_file`"),
        ("sent_as_a_message", "in `sent_as_a_message`"),
        ("other_thread", "reads in `read_the_middle`"),
        ("failed_assertion", "reads in `failed_assertion`"),
        ("early_map", "clEnqueueMapBuffer may still be writing"),
        ("late_map", "after its unmap"),
        ("host_pointer", "writes in `host_pointer`"),
        ("system_calls", "reads in `system_calls`"),
        ("user_event", "writes in `user_event`"),
        ("other_user_event", "reads in `other_user_event`"),
    ];
    let silent = [
        "second_map",
        "neighbours",
        "threads_and_children",
        "own_handlers",
    ];
    for setting in SETTINGS {
        assert_pairs(fixture, setting, program, &pairs);
        for case in silent {
            assert_silent(fixture, setting, program, case);
        }
        let (output, report) = check(fixture, setting, &[program, "crash"]);
        assert!(output.is_empty() && report.contains("SIGSEGV"), "{report}");
        assert!(!report.contains("no command reached"), "{report}");
        let (_, report) = check(
            fixture,
            setting,
            &[program, "dead_frame_in_a_call", "broken"],
        );
        let blames_us = report.contains("in `ironwave_");
        assert!(report.contains("host-race") && !blames_us, "{report}");
    }
    assert_silent(fixture, PLAIN, program, "ignored_children");
    let blind = run_check(fixture, PLAIN, &[program, "no_descriptors"]);
    assert_fails(blind, 2, "no file descriptor left");
    let off = ("IRONWAVE_HOST_TRAPS", " OFF");
    assert_pairs(fixture, off, program, &[("heap_store", "not trapped")]);
    let rank = ("PMIX_RANK", "0");
    assert_pairs(fixture, rank, program, &[("stack_load", "in `stack_load`")]);
    // The C library has other string functions for older processors.
    for more in ["", ",-AVX2", ",-AVX2,-SSE4_2,-SSSE3,-Fast_Unaligned_Load"] {
        let features = format!("glibc.cpu.hwcaps=-AVX512F,-AVX512VL{more}");
        let older = ("GLIBC_TUNABLES", &*features);
        assert_silent(fixture, older, program, "neighbours");
        assert_pairs(
            fixture,
            older,
            program,
            &[("short_copy", "in `short_copy`")],
        );
    }
    for (setting, case, gap) in [
        (PLAIN, "second_map", None),
        (PLAIN, "threads_and_children", None),
        (off, "second_map", Some("at all")),
        (off, "sudden_end", Some("at all")),
        (rank, "second_map", None),
    ] {
        let (_, report) = check(fixture, setting, &[program, case]);
        let note = report.split_once("were not trapped ").map(|it| it.1);
        let is_noted = note
            .zip(gap)
            .is_some_and(|(note, gap)| note.starts_with(gap));
        assert!(is_noted || note == gap, "{case} with {setting:?}: {report}");
    }
}

pub fn hip_hosts_are_checked(fixture: &Fixture) {
    let program = "./hip-host";
    let options = [
        "--offload-arch=gfx90a",
        "-O1",
        "-g",
        "-w",
        "-pthread",
        "-o",
        program,
    ];
    fixture.build("hipcc", "host_races.hip", &options);
    let pairs = [
        ("changed_source", "hipMemcpyAsync may still be reading"),
        ("early_result", "hipMemcpyAsync may still be writing"),
        ("early_event", "in `early_event"),
        ("hidden_pointer", "count_up"),
        ("registered", "in `registered"),
        ("two_halves", "in `two_halves"),
        ("reset_counter", "may still be updating"),
        ("late_input", "in `late_input"),
        ("other_threads_wait", "in `other_threads_wait"),
    ];
    for setting in SETTINGS {
        assert_pairs(fixture, setting, program, &pairs);
        for case in [
            "pageable",
            "mailbox",
            "mailbox_thread",
            "mailbox_slow_thread",
            "mailbox_unattended",
            "callback",
        ] {
            assert_silent(fixture, setting, program, case);
        }
    }
}

pub fn threaded_hosts_are_checked(fixture: &Fixture) {
    let program = "./threaded-host";
    let options = [
        "-g",
        "-pthread",
        "-fexceptions",
        "-lOpenCL",
        "-ldl",
        "-o",
        program,
    ];
    fixture.build("cc", "host_threads.c", &options);
    let pairs = [
        ("new_thread", "reads in `read_result`"),
        ("old_thread", "reads in `read_result`"),
        ("loader", "in `load`"),
        ("long_fill", "writes in `long_fill`"),
        ("load_after_a_fill", "reads in `load_after_a_fill`"),
        ("many_buffers", "reads in `many_buffers`"),
        ("both_libraries", "hipMemsetAsync may still be writing"),
        ("both_libraries", "`copy` may still be writing"),
        ("signals", "reads in `signals`"),
        ("child", "reads in `child`"),
    ];
    assert_pairs(fixture, PLAIN, program, &pairs);
    for case in [
        "sleepers",
        "slow_poller",
        "system_calls",
        "cancellation",
        "busy_threads",
        "long_sum",
    ] {
        assert_silent(fixture, PLAIN, program, case);
    }
    let (_, report) = check(fixture, PLAIN, &[program, "long_fill"]);
    assert!(!report.contains("not trapped"), "{report}");
    // Among so many loads, the one that races is found by a schedule that runs the kernel early.
    let sum = run_check(fixture, PLAIN, &[program, "long_sum", "broken"]);
    assert_fails(sum, 1, "reads in `long_sum`");
    let (_, report) = check(fixture, PLAIN, &[program, "long_sum"]);
    assert!(!report.contains("not trapped"), "{report}");
}

pub fn long_loops_hide_no_race(fixture: &Fixture) {
    let cases = [
        "varied_code",
        "counter",
        "three_pages",
        "other_commands",
        "many_rounds",
        "strings",
        "changed_code",
        "own_faults",
        "printing",
        "other_faults",
        "sent_fault",
        "other_thread",
        "two_loops",
    ];
    for (level, cases) in [("-O0", &cases[..2]), ("-O3", &cases[..])] {
        let program = &format!("./looping-host{level}");
        let options = [
            "-g",
            level,
            "-march=native",
            "-pthread",
            "-lOpenCL",
            "-lm",
            "-o",
            program,
        ];
        fixture.build("cc", "host_loops.c", &options);
        for case in cases {
            let (output, report) = check(fixture, PLAIN, &[program, case]);
            let is_clean = !report.contains("host-race") && !report.contains("not trapped");
            assert!(is_clean && output == "done\n", "{case}: {output}{report}");
            let broken = run_check(fixture, PLAIN, &[program, case, "broken"]);
            let function = if *case == "strings" { "move" } else { case };
            assert_fails(broken, 1, &format!("in `{function}`"));
        }
    }
    let odd = run_check(fixture, PLAIN, &["./looping-host-O3", "odd_instruction"]);
    assert_fails(odd, 2, "cannot be translated");
}

pub fn gathers_are_checked_by_lane(fixture: &Fixture) {
    check_lanes(fixture, &["gathers", "load_by_signs", "store_by_signs"]);
}

pub fn avx512_is_checked_by_lane(fixture: &Fixture) {
    check_lanes(
        fixture,
        &[
            "load_bytes",
            "store_doubles",
            "narrow_shorts",
            "wide_gather",
            "scatter",
        ],
    );
}

fn check_lanes(fixture: &Fixture, cases: &[&str]) {
    let program = "./gathering-host";
    let options = ["-g", "-O2", "-pthread", "-lOpenCL", "-lm", "-o", program];
    fixture.build("cc", "host_loops.c", &options);
    for case in cases {
        let fixed = run_check(fixture, PLAIN, &[program, case]);
        assert!(
            fixed.status.success() && fixed.stdout == b"done\n",
            "{case}: {fixed:?}"
        );
        let broken = run_check(fixture, PLAIN, &[program, case, "broken"]);
        assert_fails(broken, 1, "error[host-race]");
    }
}

pub fn a_thrown_fault_is_caught(fixture: &Fixture) {
    let program = "./throwing-host";
    let options = ["-g", "-fnon-call-exceptions", "-lOpenCL", "-o", program];
    fixture.build("c++", "host_throw.cc", &options);
    assert_silent(fixture, PLAIN, program, "");
}

fn build_calls(fixture: &Fixture, program: &str) {
    let options = ["-g", "-pthread", "-fexceptions", "-lOpenCL", "-o", program];
    fixture.build("cc", "host_calls.c", &options);
}

pub fn sleeping_calls_hide_no_race(fixture: &Fixture) {
    let program = "./sleeping-host";
    build_calls(fixture, program);
    let cases = [
        "idle_read",
        "idle_long_read",
        "idle_long_write",
        "idle_readv",
        "idle_recvmsg",
        "idle_poll",
        "idle_select",
        "idle_epoll",
        "idle_sleep",
        "idle_semaphore",
        "idle_wait",
        "early_sleepers",
        "time_limits",
        "partial_buffers",
    ];
    let pairs = cases.map(|case| (case, "reads in `look`"));
    assert_pairs(fixture, PLAIN, program, &pairs);
    assert_silent(fixture, PLAIN, program, "early_writer");
    assert_silent(fixture, PLAIN, program, "stray_signals");
}

pub fn new_processes_hide_no_race(fixture: &Fixture) {
    let program = "./spawning-host";
    build_calls(fixture, program);
    let cases = ["spawner", "early_child", "grandchild", "inherited_mask"];
    let pairs = cases.map(|case| (case, "reads in `look`"));
    assert_pairs(fixture, PLAIN, program, &pairs);
    assert_silent(fixture, PLAIN, program, "untouched_memory");
}

fn run_check(fixture: &Fixture, setting: Setting, program: &[&str]) -> Output {
    let mut command = fixture.ironwave();
    command.args(["check", "--schedules", "1", "--"]);
    command.args(program).env(setting.0, setting.1);
    command.output().unwrap()
}

pub fn an_unexpected_gap_fails_the_check(fixture: &Fixture) {
    let program = "./hidden-host";
    build_calls(fixture, program);
    let single_copy = "OMPI_MCA_btl_vader_single_copy_mechanism=cma";
    for (words, cause) in [
        (&[program, "asynchronous_io"][..], "Linux AIO"),
        (&["env", "TRACED=1", program, "plain"], "a debugger"),
        (&["env", "PMI_RANK=0", single_copy, program, "plain"], "MPI"),
    ] {
        assert_fails(run_check(fixture, PLAIN, words), 2, cause);
        let off = run_check(fixture, ("IRONWAVE_HOST_TRAPS", "off"), words);
        assert_fails(off, 0, "IRONWAVE_HOST_TRAPS is off");
    }
}

pub fn valgrind_leaves_a_note(fixture: &Fixture) {
    let program = "./ground-host";
    build_calls(fixture, program);
    let words = ["valgrind", "--tool=none", "-q", program, "plain"];
    assert_fails(run_check(fixture, PLAIN, &words), 0, "valgrind runs");
}

pub fn sanitized_hosts_are_checked(fixture: &Fixture) {
    for sanitizer in ["address", "thread", "leak"] {
        let (program, option) = (
            format!("./{sanitizer}-host"),
            format!("-fsanitize={sanitizer}"),
        );
        let options = [
            "-g", "-pthread", &option, "-lOpenCL", "-ldl", "-o", &program,
        ];
        fixture.build("cc", "host_threads.c", &options);
        let pairs = [("new_thread", "read_result"), ("long_fill", "long_fill")];
        assert_pairs(fixture, PLAIN, &program, &pairs);
        let (_, report) = check(fixture, PLAIN, &[&program, "new_thread"]);
        assert!(!report.contains("not trapped"), "{report}");
    }
    // One of these threads frees what the loader has allocated for another.
    let words = ["setarch", "-R", "./thread-host", "busy_threads"];
    assert_eq!(text(fixture.run(&words)), "done\n");
    assert_eq!(text(run_check(fixture, PLAIN, &words)), "done\n");
}
