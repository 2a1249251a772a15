//! How long the machine has had nothing to do, and whether the host can still change that.

use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use ironwave_core::backend::observer::{Cause, CommandId, RuntimeEvent};
use rustc_hash::FxHashMap;

use super::history::{History, Stage};
use ironwave_process::threads;

/// How far apart the threads are looked at. They must be asleep twice, with nothing done between.
const SAMPLE: Duration = Duration::from_millis(25);
/// Patience ends only for one who keeps asking, not for one who asks again after other work.
const MIN_LOOKS: u32 = 100;

/// A time in which no command can advance, and the host does nothing that could help.
struct Lull {
    since: Instant,
    sampled: Instant,
    asleep: u32,
    looks: u32,
    last_look: Option<Instant>,
}

/// A thread in a blocking call, and what it waits for.
struct Waiter {
    number: Option<u32>,
    cause: Option<Cause>,
}

/// A thread that runs a host function, or callbacks.
struct Job {
    thread: ThreadId,
    number: Option<u32>,
    command: Option<CommandId>,
}

#[derive(Default)]
pub(super) struct Stall {
    lull: Option<Lull>,
    waiters: FxHashMap<ThreadId, Waiter>,
    jobs: Vec<Job>,
    /// Jobs that no thread has picked up yet.
    due: usize,
}

thread_local! {
    static NUMBER: Option<u32> = threads::own();
}

impl Stall {
    pub fn on_event(&mut self, event: &RuntimeEvent<'_>) {
        let who = || (thread::current().id(), NUMBER.with(|number| *number));
        match *event {
            RuntimeEvent::Awaited(cause) => {
                let thread = thread::current().id();
                if let Some(waiter) = self.waiters.get_mut(&thread) {
                    waiter.cause = Some(cause.clone());
                }
                return;
            }
            RuntimeEvent::Blocked(true) => {
                let ((thread, number), cause) = (who(), None);
                self.waiters.insert(thread, Waiter { number, cause });
            }
            RuntimeEvent::Blocked(false) => _ = self.waiters.remove(&thread::current().id()),
            RuntimeEvent::Set(user) => {
                for waiter in self.waiters.values_mut() {
                    waiter
                        .cause
                        .take_if(|it| matches!(it, Cause::User(it) if it == user));
                }
            }
            RuntimeEvent::JobDue => self.due += 1,
            RuntimeEvent::JobBegan(command) => {
                let (thread, number) = who();
                self.due = self.due.saturating_sub(1);
                self.jobs.push(Job {
                    thread,
                    number,
                    command,
                });
            }
            RuntimeEvent::JobEnded(_) => self.jobs.retain(|it| it.thread != thread::current().id()),
            RuntimeEvent::Enqueued(_) => {}
            _ => return,
        }
        self.lull = None;
    }

    /// Notes that something has moved.
    pub fn end(&mut self) {
        self.lull = None;
    }

    /// Notes that no command can advance, and says for how long that has been so.
    pub fn idle(&mut self) -> Duration {
        let lull = self.lull.get_or_insert_with(|| Lull {
            since: Instant::now(),
            sampled: Instant::now(),
            asleep: 0,
            looks: 0,
            last_look: None,
        });
        lull.since.elapsed()
    }

    /// Notes that somebody asks after a command, and says whether the machine is idle.
    pub fn look(&mut self) -> bool {
        let lull = self.lull.as_mut();
        lull.map(|it| (it.looks, it.last_look) = (it.looks.saturating_add(1), Some(Instant::now())))
            .is_some()
    }

    /// Whether a thread is blocked in a wait, or has asked after a command within `span`.
    pub fn is_attended(&self, span: Duration) -> bool {
        let last = self.lull.as_ref().and_then(|it| it.last_look);
        !self.waiters.is_empty() || last.is_some_and(|last| last.elapsed() < span)
    }

    /// Whether the lull has outlasted `patience`. A job that is at work may take any time.
    pub fn has_lasted(&self, patience: Duration, history: &History) -> bool {
        let is_stuck =
            |job: &Job| (self.waiters.get(&job.thread)).is_some_and(|it| it.is_stuck(history));
        let is_long = |it: &Lull| it.looks >= MIN_LOOKS && it.since.elapsed() >= patience;
        self.lull.as_ref().is_some_and(is_long) && self.due == 0 && self.jobs.iter().all(is_stuck)
    }

    /// Whether every thread of the process waits for another.
    pub fn is_hopeless(&mut self, history: &History) -> bool {
        if self.due == 0
            && self
                .lull
                .as_ref()
                .is_some_and(|it| it.sampled.elapsed() >= SAMPLE)
        {
            let stuck = self.waiters.values().filter(|it| it.is_stuck(history));
            let stuck: Vec<u32> = stuck.filter_map(|it| it.number).collect();
            let busy: Vec<u32> = self.jobs.iter().filter_map(|it| it.number).collect();
            let is_asleep = threads::are_all_asleep(&stuck, &busy) == Some(true);
            if let Some(lull) = &mut self.lull {
                lull.asleep += u32::from(is_asleep);
                lull.sampled = Instant::now();
            }
        }
        self.lull.as_ref().is_some_and(|it| it.asleep >= 2)
    }

    /// Whether another thread runs the host function of `command`, and is blocked in a wait.
    pub fn is_waiting_elsewhere(&self, command: CommandId) -> bool {
        let job = self.jobs.iter().find(|it| it.command == Some(command));
        let job = job.filter(|job| job.thread != thread::current().id());
        job.is_some_and(|job| self.waiters.contains_key(&job.thread))
    }
}

impl Waiter {
    /// Whether its wait is not about to end.
    fn is_stuck(&self, history: &History) -> bool {
        match self.cause {
            Some(Cause::Command(id) | Cause::Through(id)) => history
                .node(id)
                .is_some_and(|node| node.stage < Stage::Ended),
            Some(_) => true,
            None => false,
        }
    }
}
