//! Runs the tests of core's unsafe code under Miri, or else under valgrind.

use std::process::Command;

use anyhow::{Result, ensure};

const PROGRAM: [&str; 4] = ["--package", "ironwave-core", "--test", "contract"];
const TESTS: &str = "pointers::";
/// A runtime's threads end by themselves, and nothing joins them. The tests count leaks instead.
const MIRI_FLAGS: &str = "-Zmiri-ignore-leaks -Zmiri-many-seeds=0..4";
const VALGRIND: &str =
    "target.'cfg(all())'.runner = 'valgrind --quiet --error-exitcode=1 --fair-sched=try'";

/// Runs them, and says if that was not under Miri.
pub fn run() -> Result<()> {
    let works = |mut command: Command| {
        let output = command.arg("--version").output();
        output.is_ok_and(|it| it.status.success())
    };
    if works(miri()) {
        let mut test = miri();
        test.env("MIRIFLAGS", MIRI_FLAGS).arg("test");
        return crate::run(test.args(PROGRAM).arg(TESTS));
    }
    println!("skipped: Miri (needs `rustup +nightly component add miri`)");
    let has_valgrind = works(Command::new("valgrind"));
    ensure!(has_valgrind, "valgrind is not installed either");
    let mut test = crate::cargo(&["test", "--config", VALGRIND]);
    crate::run(test.args(PROGRAM).arg(TESTS))
}

fn miri() -> Command {
    let mut command = Command::new("rustup");
    command.args(["run", "nightly", "cargo", "miri"]);
    command.current_dir(crate::root());
    command
}
