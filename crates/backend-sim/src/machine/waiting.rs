//! What the machine does while nothing can advance, or while a kernel takes very long.
//!
//! A Rust program has time limits. A C program has none, as on hardware: only a kernel that is
//! proved stuck fails. It is told once that it waits, and a check is told what for.

use std::time::{Duration, Instant};

use ironwave_core::Error;
use ironwave_core::backend::observer::{Cause, CommandId, Verdict};
use ironwave_report::Finding;
use ironwave_report::journal::Entry;
use rustc_hash::FxHashMap;

use super::{Command, Machine, Progress, Work};
use crate::Config;
use crate::output::WAITING;
use ironwave_amdgpu_memory::MemoryToken;
use ironwave_observe::waiting::{Patience, Ruling, spin_part};
use ironwave_process::{outside, threads};

/// How far apart the host's threads are looked at.
const SAMPLE: Duration = Duration::from_millis(25);
/// After this long with nothing to run, a check is told what is waited for.
const SUSPICIOUS: Duration = Duration::from_millis(200);
/// The same for the virtual nanoseconds in which no command ends.
const LONG_RUN: u64 = 20_000_000;
/// After this long, and this many looks by the host, the user is told.
const NOTICE: (Duration, u32) = (Duration::from_secs(5), 100);

#[derive(Default)]
pub(super) struct Waiting {
    idle: Option<Idle>,
    spinning_since: Option<Instant>,
    /// What a check would report if its time limit passed now.
    suspect: Option<Suspect>,
    /// The virtual time at which a command last ended.
    last_end: u64,
    /// The program has ended, so its threads may never act again.
    is_closing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Suspect {
    Stall,
    LongRun,
}

/// A time in which no command can advance, and no wait of the host's ends.
struct Idle {
    since: Instant,
    /// When the host first looked, and how often it has.
    looks: Option<(Instant, u32)>,
    /// How often each thread has found its blocking wait unfinished.
    blocked: FxHashMap<u32, u32>,
    sampled: Instant,
    /// The samples in which no thread could act.
    asleep: u32,
    /// When it was last asked whether memory can change from outside, and the answer.
    outside: Option<(Instant, bool)>,
}

impl Idle {
    fn new() -> Self {
        Self {
            since: Instant::now(),
            looks: None,
            blocked: FxHashMap::default(),
            sampled: Instant::now(),
            asleep: 0,
            outside: None,
        }
    }

    /// Notes that the calling thread is blocked, and looks at the others if it is time to.
    fn sample(&mut self) {
        thread_local!(static NUMBER: Option<u32> = threads::own());
        if let Some(thread) = NUMBER.with(|number| *number) {
            let looks = self.blocked.entry(thread).or_default();
            *looks = looks.saturating_add(1);
        }
        if self.sampled.elapsed() >= SAMPLE {
            // A thread's first look may have come before the last command ended.
            let stuck = self.blocked.iter().filter(|(_, looks)| **looks > 2);
            let stuck: Vec<u32> = stuck.map(|(thread, _)| *thread).collect();
            self.asleep += u32::from(threads::are_all_asleep(&stuck, &[]) == Some(true));
            self.sampled = Instant::now();
        }
    }
}

impl Machine {
    /// Notes that a command can advance.
    #[inline]
    pub(super) fn on_progress(&mut self) {
        self.waiting.spinning_since = None;
        self.on_host_progress();
    }

    /// Notes that a wait of the host's has ended, or that it has done something which may end one.
    #[inline]
    pub fn on_host_progress(&mut self) {
        if self.waiting.idle.take().is_some() && self.waiting.suspect == Some(Suspect::Stall) {
            self.suspect(None);
        }
    }

    #[inline]
    pub(super) fn on_command_end(&mut self) {
        self.waiting.last_end = self.world.now;
        if self.waiting.suspect.is_some() {
            self.suspect(None);
        }
    }

    /// While it is closing, a spinning kernel has a time limit.
    pub fn set_closing(&mut self, is_closing: bool) {
        self.waiting.is_closing = is_closing;
    }

    #[cold]
    fn suspect(&mut self, suspect: Option<(Suspect, Finding)>) {
        let (kind, finding) = suspect.unzip();
        self.waiting.suspect = kind;
        // Commands have reached a device, though none may ever end.
        if self.backlog > 0 {
            self.scheduler.recorder.on_work(&Ok(()));
        }
        (self.scheduler.recorder).record(Entry::Waiting(finding.map(Box::new)));
    }

    /// Whether it is time to tell a check what is waited for.
    fn is_suspicious(&self, config: &Config) -> bool {
        let is_long = |idle: &Idle| idle.since.elapsed() >= SUSPICIOUS;
        (config.is_driver && self.waiting.suspect != Some(Suspect::Stall))
            && self.waiting.idle.as_ref().is_some_and(is_long)
    }

    /// Tells a check of the kernel of queue `key`, if no command has ended for long.
    #[inline]
    pub(super) fn watch_long_run(&mut self, key: u64, config: &Config) {
        if self.world.now - self.waiting.last_end > LONG_RUN
            && (config.is_driver && self.waiting.suspect.is_none())
            && let Some((observer, id)) = self.world.observer.as_ref().zip(self.first_id(key))
            && let Some(finding) = observer.describe_overdue(id, None)
        {
            self.suspect(Some((Suspect::LongRun, finding)));
        }
    }

    fn first_id(&self, key: u64) -> Option<CommandId> {
        let (queue, sequence) = (self.queues.get(&key)?.id, self.front(key)?.sequence);
        Some(CommandId { queue, sequence })
    }

    /// The first commands that wait on memory are among these.
    fn fronts(&self) -> impl Iterator<Item = (u64, &Command)> {
        (self.busy.unparked()).filter_map(|key| Some((key, self.front(key)?)))
    }

    /// The queue of a kernel that has started. With nothing to run, it spins.
    fn spinning(&self) -> Option<u64> {
        let has_started = |(_, it): &(u64, &Command)| {
            matches!(it.work, Work::Launch(_) | Work::NestedLaunch(_)) && it.fence.has_started()
        };
        self.fronts().find(has_started).map(|(key, _)| key)
    }

    /// The error that the spinning kernel of queue `key` would fail with.
    fn spin_error(&self, key: u64, waited: Option<Duration>) -> Option<Error> {
        match &self.front(key)?.work {
            Work::Launch(launch) => Some(launch.spin_error(&self.world.space, waited)),
            Work::NestedLaunch(nested) => Some(nested.spin_error(&self.world.space, waited)),
            _ => None,
        }
    }

    /// Whether a signal handler or another process could end a wait on memory of a C program.
    fn may_be_released_from_outside(&mut self, config: &Config) -> bool {
        if !config.is_driver || !self.fronts().any(|(_, it)| it.work.watches_host()) {
            return false;
        }
        let Some(idle) = &mut self.waiting.idle else {
            return true;
        };
        idle.outside.take_if(|(asked, _)| asked.elapsed() >= SAMPLE);
        let ask = || {
            (
                Instant::now(),
                outside::can_write(|it| self.world.space.has_registration_in(it)),
            )
        };
        idle.outside.get_or_insert_with(ask).1
    }

    /// With nothing to run, waits for the host to release a spinning kernel, or else fails that.
    pub(super) fn await_host(&mut self, token: &mut MemoryToken, config: &Config) -> Progress {
        let asleep = self.waiting.idle.get_or_insert_with(Idle::new).asleep;
        let Some(key) = self.spinning() else {
            let observer = self.world.observer.as_deref_mut();
            return match observer.map(|it| it.on_idle(config.host_timeout)) {
                Some(true) => Progress::Made,
                _ => Progress::Idle,
            };
        };
        let observer = self.world.observer.as_deref_mut();
        let is_stuck = observer.and_then(|it| it.on_spin()).unwrap_or(asleep >= 2)
            && !self.may_be_released_from_outside(config);
        // Device memory can still be written by a command that the host is about to submit.
        let host_can_write = self.fronts().any(|(_, it)| it.work.watches_host());
        let patience = config.host_timeout / if host_can_write { 1 } else { 10 };
        let since = self.waiting.spinning_since.get_or_insert_with(Instant::now);
        let is_late = since.elapsed() >= patience && (!config.is_driver || self.waiting.is_closing);
        if !is_stuck && !is_late {
            if self.is_suspicious(config)
                && let Some((observer, id)) = self.world.observer.as_ref().zip(self.first_id(key))
                && let spin = self.spin_error(key, None)
                && let Some(finding) = observer.describe_overdue(id, spin.as_ref())
            {
                self.suspect(Some((Suspect::Stall, finding)));
            }
            return Progress::Spinning;
        }
        let error = self.spin_error(key, (!config.is_driver).then_some(patience));
        let command = (self.queues.get_mut(&key)).and_then(|it| it.commands.front_mut());
        match command.map(|command| &mut command.work) {
            Some(Work::Launch(launch)) => launch.end(token, &mut self.world),
            Some(Work::NestedLaunch(nested)) => nested.end(token, &mut self.world),
            _ => {}
        }
        if let Some(error) = error {
            self.finish(key, Err(error));
        }
        self.on_progress();
        Progress::Made
    }

    /// Has the checks look at the host's wait for `cause`.
    pub fn judge(&mut self, cause: &Cause, config: &Config) -> Option<Verdict> {
        let patience = Patience {
            timeout: config.host_timeout,
            gives_up: !config.is_driver,
            wants_suspect: self.is_suspicious(config),
            memory_may_change: self.waiting.idle.is_some()
                && self.may_be_released_from_outside(config),
        };
        match self
            .world
            .observer
            .as_deref_mut()?
            .on_wait(cause, patience)?
        {
            Ruling::ForCore(verdict) => return Some(verdict),
            Ruling::Fail(id, error) => self.fail_wait(id, error),
            Ruling::Suspect(finding) => self.suspect(Some((Suspect::Stall, *finding))),
        }
        None
    }

    /// Fails the command `id`, if it is a wait for a value and the first of its queue.
    fn fail_wait(&mut self, id: CommandId, error: Error) {
        let is_it = |(key, first): &(u64, &Command)| {
            self.queues[key].id == id.queue && matches!(first.work, Work::Wait(_))
        };
        let found = self.fronts().find(is_it).map(|(key, _)| key);
        if let Some(key) = found {
            self.finish(key, Err(error));
        }
    }

    /// Notes that a C program's thread has found its wait unfinished. If nothing can advance, this
    /// says whether the user has yet to be told so.
    pub fn on_unfinished_wait(&mut self, is_blocked: bool) -> Option<bool> {
        let may_prove = is_blocked && self.world.observer.is_none();
        let may_prove = may_prove && self.waiting.spinning_since.is_some();
        let idle = self.waiting.idle.as_mut()?;
        if may_prove {
            idle.sample();
        }
        let (since, looks) = idle.looks.get_or_insert_with(|| (Instant::now(), 0));
        *looks = looks.saturating_add(1);
        let is_due = since.elapsed() >= NOTICE.0 && *looks >= NOTICE.1;
        if is_due && !self.world.output.has_warned_about(WAITING) {
            let what = format!(
                "nothing has run for {:?}, and {}",
                NOTICE.0,
                self.obstacle_text()
            );
            self.world.output.warn_of_waiting(|| what);
        }
        Some(!self.world.output.has_warned_about(WAITING))
    }

    fn obstacle_text(&self) -> String {
        let waits_for_value = |(_, it): (u64, &Command)| matches!(it.work, Work::Wait(_));
        match self.spinning().and_then(|key| self.spin_error(key, None)) {
            Some(Error::Kernel { kernel, detail, .. }) => {
                let kernel = crate::program::demangle(&kernel).unwrap_or(kernel);
                format!("in kernel `{kernel}` {}", spin_part(&detail))
            }
            _ if self.fronts().any(waits_for_value) => "a command waits for a value".into(),
            _ => "no command can run until the host acts, as by setting a user event".into(),
        }
    }
}
