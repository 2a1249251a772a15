//! Running one process tree to its end, its time limit, or the user's interrupt.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ironwave_explore::{Ending, Failure, Outcome};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTTIN, SIGTTOU};
use signal_hook::low_level::signal_name;

/// How long the children of a program may outlive it.
const STRAGGLERS: Duration = Duration::from_secs(5);
/// How long a program has to tidy up once it is told to end.
const GRACE: Duration = Duration::from_secs(1);
const INTERRUPTED: &str = "the check was interrupted";

pub(super) struct Supervisor {
    is_interrupted: Arc<AtomicBool>,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        // Orphans become our children, so that we can wait for them. Failing that, they are killed.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Ok(Self { is_interrupted })
    }

    pub fn ensure_uninterrupted(&self) -> anyhow::Result<()> {
        ensure!(!self.is_interrupted.load(Relaxed), INTERRUPTED);
        Ok(())
    }

    /// Starts a program in a process group of its own, by which its children can be ended too.
    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        command.process_group(0).spawn()
    }

    /// Waits for `child` and its descendants, and calls `tick` meanwhile.
    pub fn wait(
        &self,
        mut child: Child,
        limit: Option<Duration>,
        tick: impl Fn(),
    ) -> anyhow::Result<Outcome> {
        let group = Pid::from_child(&child);
        let is_interrupted = || self.is_interrupted.load(Relaxed);
        let (mut status, mut wants_terminal) = (Ok(None), false);
        poll(limit, || {
            tick();
            status = child.try_wait();
            wants_terminal = is_stopped_by_terminal(group);
            !matches!(status, Ok(None)) || wants_terminal || is_interrupted()
        });
        let mut outcome = Outcome::default();
        if let Ok(Some(status)) = status {
            outcome.failure = failure(status);
            if !poll(Some(STRAGGLERS), || reap(group) || is_interrupted()) {
                outcome.notes.push(format!(
                    "processes that outlived the program by {} s were ended",
                    STRAGGLERS.as_secs()
                ));
            }
        } else if !is_interrupted() {
            let mut hang = Failure::new(Ending::Hang, "does not end");
            let seconds = limit.unwrap_or_default().as_secs();
            hang.detail = Some(format!(
                "it was ended after {seconds} s; --timeout sets that"
            ));
            outcome.failure = Some(hang);
        }
        for signal in [Signal::TERM, Signal::KILL] {
            if process::kill_process_group(group, signal).is_ok() {
                poll(Some(GRACE), || reap(group));
            }
        }
        outcome.interruption = is_interrupted().then(|| INTERRUPTED.into());
        status.context("cannot wait for the program")?;
        ensure!(
            !wants_terminal,
            "the program asked for the terminal, which a check cannot give it; `ironwave run` can"
        );
        Ok(outcome)
    }
}

/// The system stops a whole group that uses the terminal from the background.
fn is_stopped_by_terminal(leader: Pid) -> bool {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
    let status = process::waitid(WaitId::Pid(leader), options).ok().flatten();
    matches!(
        status.and_then(|it| it.stopping_signal()),
        Some(SIGTTIN | SIGTTOU)
    )
}

/// Returns whether `is_done` came true within `limit`.
fn poll(limit: Option<Duration>, mut is_done: impl FnMut() -> bool) -> bool {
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

/// Collects the processes of `group` that have ended, and returns whether none is left.
fn reap(group: Pid) -> bool {
    loop {
        match process::waitpgid(group, WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return false,
            Err(_) => return true,
        }
    }
}

fn failure(status: ExitStatus) -> Option<Failure> {
    if let Some(signal) = status.signal() {
        let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), String::from);
        return Some(Failure::new(Ending::Crash, format!("dies of {name}")));
    }
    let code = status.code().filter(|code| *code != 0)?;
    let what = format!("exits with status {code}");
    Some(Failure::new(Ending::Error, what))
}
