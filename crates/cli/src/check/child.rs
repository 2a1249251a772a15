//! Running one process tree to its end, its time limit, or the user's interrupt.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ironwave_explore::{Ending, Failure, Outcome};
use ironwave_journal::Log;
use rustix::process::{self, Pid, WaitId, WaitIdOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTTIN, SIGTTOU};
use signal_hook::low_level::signal_name;

use super::guard;
use super::tree::{Tree, poll};

/// How long the children of a program may outlive it.
const STRAGGLERS: Duration = Duration::from_secs(5);
const KILLED: &str = "it was killed from outside, as happens when the system has no memory left";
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
    pub fn spawn(&self, mut command: Command, log: &Log) -> io::Result<Child> {
        let mut tree = Tree::new(log.name());
        guard::watch(&tree);
        let child = command.process_group(0).spawn()?;
        tree.group = Some(Pid::from_child(&child));
        guard::watch(&tree);
        Ok(child)
    }

    /// Waits for `child` and its descendants, and calls `tick` meanwhile.
    pub fn wait(
        &self,
        mut child: Child,
        log: &Log,
        limit: Option<Duration>,
        tick: impl Fn(),
    ) -> anyhow::Result<Outcome> {
        let (group, mut tree) = (Pid::from_child(&child), Tree::new(log.name()));
        tree.group = Some(group);
        let is_interrupted = || self.is_interrupted.load(Relaxed);
        let (mut status, mut wants_terminal) = (Ok(None), false);
        let mut is_gone = false;
        let start = Instant::now();
        poll(limit, || {
            tick();
            log.admit();
            status = child.try_wait();
            wants_terminal = is_stopped_by_terminal(group);
            !matches!(status, Ok(None)) || wants_terminal || is_interrupted()
        });
        let mut outcome = Outcome::default();
        let seconds = limit.unwrap_or_default().as_secs();
        if let Ok(Some(status)) = status {
            outcome.failure = failure(status);
            if status.signal() == Some(SIGKILL) {
                outcome.inconclusive.push(KILLED.into());
            }
            let ended = Instant::now();
            poll(None, || {
                log.admit();
                is_gone = tree.is_gone();
                // A child that has opened a device has the rest of the time limit.
                let may_work = log.has_writers() && limit.is_none_or(|it| start.elapsed() < it);
                let is_over = ended.elapsed() > STRAGGLERS && !may_work;
                is_gone || is_over || is_interrupted()
            });
            if !is_gone && log.has_writers() && !is_interrupted() {
                outcome.inconclusive.push(format!(
                    "a child that uses the GPU outlived it, and was ended after {seconds} s"
                ));
            } else if !is_gone {
                outcome.notes.push(format!(
                    "processes that outlived the program by {} s were ended",
                    STRAGGLERS.as_secs()
                ));
            }
        } else if !is_interrupted() {
            let mut hang = Failure::new(Ending::Hang, "does not end");
            hang.detail = Some(format!(
                "it was ended after {seconds} s; --timeout sets that"
            ));
            outcome.failure = Some(hang);
        }
        if !is_gone {
            tree.end();
        }
        guard::forget(&tree);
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

fn failure(status: ExitStatus) -> Option<Failure> {
    if let Some(signal) = status.signal() {
        let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), String::from);
        return Some(Failure::new(Ending::Crash, format!("dies of {name}")));
    }
    let code = status.code().filter(|code| *code != 0)?;
    let what = format!("exits with status {code}");
    Some(Failure::new(Ending::Error, what))
}
