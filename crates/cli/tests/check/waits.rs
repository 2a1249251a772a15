//! Long waits of C programs: only what is proved stuck is stopped, until `--timeout` passes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::OnceLock;

use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::fixture::{Fixture, HIPCC, is_met, trial};
use crate::kinds::build;

type Test = fn(&Fixture);

pub fn trials() -> Vec<Trial> {
    let hipcc = [(HIPCC, is_met(HIPCC))];
    let tests: [(&str, Test); 6] = [
        ("a_slow_thread_is_waited_for", a_slow_thread_is_waited_for),
        (
            "a_deadlock_is_not_blamed_for_leaks",
            a_deadlock_is_not_blamed_for_leaks,
        ),
        ("a_long_kernel_ends", a_long_kernel_ends),
        ("outside_writers_count", outside_writers_count),
        ("what_is_stuck_is_stopped", what_is_stuck_is_stopped),
        (
            "the_time_limit_names_the_wait",
            the_time_limit_names_the_wait,
        ),
    ];
    Vec::from_iter(tests.map(|(name, test)| trial(format!("waits::{name}"), &hipcc, test)))
}

fn program() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    let options = ["--offload-arch=gfx90a", "-O2", "-pthread"];
    BUILT.get_or_init(|| build("waits", "hipcc", "waits.hip", &options))
}

/// The commands that run each wait under `run` and under `check`.
fn commands(cases: &[&str]) -> impl Iterator<Item = String> {
    let tools = ["run", "check --schedules 1"];
    cases.iter().flat_map(move |case| {
        tools.map(|tool| format!("ironwave {tool} -- {} {case} 2>&1; echo $?", program()))
    })
}

/// Runs those side by side, and gives what each printed.
fn side_by_side(fixture: &Fixture, cases: &[&str]) -> Vec<String> {
    let start = |command: String| {
        let mut shell = fixture.shell(&command);
        std::thread::spawn(move || String::from_utf8(shell.output().unwrap().stdout).unwrap())
    };
    let started = Vec::from_iter(commands(cases).map(start));
    started.into_iter().map(|it| it.join().unwrap()).collect()
}

#[track_caller]
fn assert_passes(printed: &str) {
    assert!(printed.contains("hipSuccess\n"), "{printed}");
    assert!(printed.ends_with("\n0\n"), "{printed}");
}

fn a_slow_thread_is_waited_for(fixture: &Fixture) {
    let start = |command: String| {
        let mut shell = fixture.shell(&command);
        let piped = shell.stdin(Stdio::piped()).stdout(Stdio::piped());
        piped.spawn().unwrap()
    };
    let started = Vec::from_iter(commands(&["spin thread", "value thread"]).map(start));
    for mut child in started {
        let mut printed = String::new();
        for line in BufReader::new(child.stdout.take().unwrap()).lines() {
            printed += &(line.unwrap() + "\n");
            child.stdin.take_if(|_| printed.contains("still waiting"));
        }
        child.wait().unwrap();
        assert_passes(&printed);
        assert_eq!(printed.matches("still waiting").count(), 1, "{printed}");
        assert!(printed.contains("--timeout") && !printed.contains("Config"));
    }
}

fn a_deadlock_is_not_blamed_for_leaks(fixture: &Fixture) {
    let check = |what| {
        let options = "--allow-idle --schedules 1";
        fixture.run(&format!("CHECK {options} {} {what} careless", program()))
    };
    assert!(check("nothing").ends(0, &[]).kinds().contains(&Kind::Leak));
    assert_eq!(check("value").ends(1, &[]).kinds(), [Kind::Deadlock]);
}

fn a_long_kernel_ends(fixture: &Fixture) {
    let ran = fixture.run(&format!("ironwave run -- {} long nobody", program()));
    let ran = ran.ends(0, &["kernel `churn` has run more than a billion steps"]);
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
}

fn outside_writers_count(fixture: &Fixture) {
    let cases = [
        "spin signal",
        "spin termination",
        "spin process",
        "spin semaphore",
        "spin alarm",
        "spin offspring",
        "spin callback",
        "value process",
    ];
    for printed in side_by_side(fixture, &cases) {
        assert_passes(&printed);
    }
}

fn what_is_stuck_is_stopped(fixture: &Fixture) {
    for printed in side_by_side(fixture, &["spin nobody"]) {
        assert!(printed.contains("hipErrorLaunchTimeOut"), "{printed}");
        assert!(printed.contains("no thread of the host is left to act"));
        assert!(printed.ends_with("\n1\n") && !printed.contains("Config"));
    }
}

fn the_time_limit_names_the_wait(fixture: &Fixture) {
    let cases = [
        (
            "value",
            "hipStreamWaitValue32 on stream 1 is held up by a value",
        ),
        ("spin", "kernel `watch` on stream 1 is still waiting"),
        ("count", "kernel `count_tries` on stream 1 is still waiting"),
        ("busy", "kernel `churn` on stream 1 was still running"),
    ];
    for (what, part) in cases {
        let check = |limit| {
            fixture.run(&format!(
                "CHECK --timeout {limit} {} {what} sleeper",
                program()
            ))
        };
        // On a busy machine a short limit can pass before the program has begun to wait.
        let early = [3, 15]
            .into_iter()
            .map(check)
            .find(|it| it.stderr.contains(part));
        let checked = early.unwrap_or_else(|| check(90));
        let checked = checked.ends(1, &[part, "--timeout"]);
        assert!(
            !checked.stderr.contains("no GPU work"),
            "{}",
            checked.stderr
        );
        assert_eq!(checked.kinds().contains(&Kind::Deadlock), what != "busy");
    }
}
