//! Gives a test a process of its own.

use std::process::Command;

/// Runs the test `name` in a new process, on its only thread. In that process this gives `false`.
pub fn has_passed_alone(name: &str) -> bool {
    if std::env::var_os("IS_ALONE").is_some() {
        return false;
    }
    let mut alone = Command::new(std::env::current_exe().unwrap());
    alone.args(["--exact", name, "--test-threads=1"]);
    let output = String::from_utf8(alone.env("IS_ALONE", "1").output().unwrap().stdout).unwrap();
    assert!(output.contains(" 1 passed"), "{output}");
    true
}
