//! The processes of one schedule: finding them, and ending them.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// How long a program has to tidy up once it is told to end.
const GRACE: Duration = Duration::from_secs(1);

/// A process group, and the processes that have left it. Those still have the name of the
/// schedule's log in the environment that they started with.
pub(super) struct Tree {
    pub log: String,
    pub group: Option<Pid>,
    /// The processes that were seen with that name, and have not been collected.
    seen: HashSet<Pid>,
}

impl Tree {
    pub fn new(log: String) -> Self {
        let (group, seen) = (None, HashSet::new());
        Self { log, group, seen }
    }

    fn marked(&self) -> Vec<Pid> {
        let mark = format!("{}={}", ironwave_journal::VARIABLE, self.log);
        let if_marked = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let variables = fs::read(entry.path().join("environ")).ok()?;
            let mut variables = variables.split(|byte| *byte == 0);
            variables.any(|it| it == mark.as_bytes()).then_some(pid)
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(if_marked).collect()
    }

    /// Collects those that have ended, and returns whether none is left.
    pub fn is_gone(&mut self) -> bool {
        if let Some(group) = self.group {
            while let Ok(Some(_)) = process::waitpgid(group, WaitOptions::NOHANG) {}
            // Its number may go to another group once it is empty.
            self.group = process::test_kill_process_group(group).ok().map(|()| group);
        }
        // A process shows no environment while it starts a program or ends.
        let is_running = |pid| matches!(process::waitpid(Some(pid), WaitOptions::NOHANG), Ok(None));
        self.seen.retain(|pid| is_running(*pid));
        self.seen.extend(self.marked());
        self.group.is_none() && self.seen.is_empty()
    }

    /// Asks them to end, and then kills them. One may have been compiling a kernel.
    pub fn end(&mut self) {
        self.signal(Signal::TERM);
        if !poll(Some(GRACE), || self.is_gone()) {
            poll(Some(GRACE), || {
                self.signal(Signal::KILL);
                self.is_gone()
            });
        }
        ironwave_amdgpu::Compiler::new().remove_abandoned_files();
    }

    fn signal(&mut self, signal: Signal) {
        let marked = self.marked();
        if let Some(group) = self.group {
            let _ = process::kill_process_group(group, signal);
        }
        for pid in marked {
            self.seen.insert(pid);
            if process::getpgid(Some(pid)).ok() != self.group {
                let _ = process::kill_process(pid, signal);
            }
        }
    }
}

/// Returns whether `is_done` came true within `limit`.
pub(super) fn poll(limit: Option<Duration>, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        let waited = start.elapsed();
        if limit.is_some_and(|limit| waited >= limit) {
            return false;
        }
        std::thread::sleep((waited / 16).clamp(Duration::from_micros(500), GRACE / 20));
    }
    true
}
