//! A second process that tidies up after a check which is killed.
//!
//! The check tells it of each running schedule through a pipe. The system closes that pipe however
//! the check ends, and the guard then ends the schedules that are left, and removes their files.

use std::collections::HashMap;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;

use anyhow::Context;
use rustix::process::Pid;

use super::tree::Tree;

/// Makes this program a guard. Its value is a directory to remove, or empty.
const VARIABLE: &str = "IRONWAVE_GUARD";

static PIPE: OnceLock<PipeWriter> = OnceLock::new();

/// Starts this process's guard.
pub(super) fn start(scratch: Option<&Path>) -> anyhow::Result<()> {
    let (reader, writer) = io::pipe().context("cannot make a pipe")?;
    // With a name and a group of its own, it outlives a kill of the check by either.
    Command::new("/proc/self/exe")
        .arg0("guard")
        .process_group(0)
        .env_clear()
        .env("TMPDIR", std::env::temp_dir())
        .env(VARIABLE, scratch.unwrap_or(Path::new("")))
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the process that tidies up after a killed check")?;
    PIPE.get_or_init(|| writer);
    Ok(())
}

pub(super) fn watch(tree: &Tree) {
    tell(format!("{} {}\n", tree.log, Pid::as_raw(tree.group)));
}

pub(super) fn forget(tree: &Tree) {
    tell(format!("{}\n", tree.log));
}

/// A check goes on without its guard.
fn tell(line: String) {
    let _ = PIPE.get().map(|mut pipe| pipe.write_all(line.as_bytes()));
}

pub(crate) fn is_this_process() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

/// The guard's whole life.
pub(crate) fn serve() -> ExitCode {
    let mut running = HashMap::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        match line.split_once(' ') {
            Some((log, group)) => running.insert(log.to_owned(), group.parse().unwrap_or(0)),
            None => running.remove(&line),
        };
    }
    std::thread::scope(|scope| {
        for (log, group) in running {
            let mut tree = Tree::new(log);
            tree.group = Pid::from_raw(group);
            scope.spawn(move || tree.end());
        }
    });
    if let Some(scratch) = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()) {
        let _ = std::fs::remove_dir_all(scratch);
    }
    ExitCode::SUCCESS
}
