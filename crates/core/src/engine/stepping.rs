//! Driving a backend whose devices advance only when stepped.
//!
//! Whoever waits, steps, and the devices stand still while a host function or a callback runs. So
//! a program with one host thread always takes the same steps. Wall-clock time enters only where
//! the program would otherwise hang, and the backend is then told.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Engine;
use super::poller::MAX_PAUSE;
use crate::backend::Stepper;
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use crate::sync::{Instant, Mutex, lock, thread};
use crate::workers::shield;

/// How long the host may leave work unattended, or a host function may block, before the devices
/// go on regardless. Going on ends exact replay, so this is far longer than the usual gap between
/// two calls.
const PATIENCE: Duration = Duration::from_millis(500);
/// Steps in one poll, after which a future lets other tasks and timers run.
const STEPS_PER_POLL: usize = 4;
/// Steps that dropping a runtime's last handle takes before it leaves the rest to the watchdog.
const STEPS_ON_DROP: usize = 32;

pub(crate) struct Stepping {
    pub(super) stepper: Arc<dyn Stepper>,
    stalled: Mutex<Stalled>,
    /// Counts the host's calls, so that the watchdog can tell a host that has gone quiet.
    activity: AtomicU64,
    /// Calls in progress that are slow but will return, such as builds.
    slow_calls: AtomicUsize,
    /// The host can see progress without waiting through the runtime.
    needs_watchdog: AtomicBool,
    /// There is no determinism left to protect.
    is_impatient: AtomicBool,
    owes_turn: AtomicBool,
}

/// Waiters that found nothing to step.
#[derive(Default)]
struct Stalled {
    /// In order of arrival, which a replay repeats.
    wakers: Vec<Waker>,
    /// The addresses of their data and their tables, so that a task is listed once.
    known: BTreeSet<(usize, usize)>,
    /// Counts the times that something changed.
    epoch: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Drive {
    /// The goal is reached, and no job is due.
    Done,
    Moved,
    /// A job is running, and the devices stand still for it.
    Frozen,
    /// Nothing can happen until the host acts.
    Idle,
}

impl Stepping {
    pub(super) fn new(stepper: Arc<dyn Stepper>) -> Self {
        Self {
            stepper,
            stalled: Mutex::default(),
            activity: AtomicU64::new(0),
            slow_calls: AtomicUsize::new(0),
            needs_watchdog: AtomicBool::new(false),
            is_impatient: AtomicBool::new(false),
            owes_turn: AtomicBool::new(false),
        }
    }

    pub(super) fn begin_call(&self) -> CallTurn<'_> {
        self.stepper.begin_call();
        CallTurn(&*self.stepper)
    }

    pub(crate) fn answers_before_step(&self) -> bool {
        self.stepper.answers_before_step()
    }

    pub(crate) fn on_finished_wait(&self) {
        self.stepper.on_finished_wait();
    }

    pub(super) fn request_turn(&self) {
        self.owes_turn.store(true, SeqCst);
    }

    pub(super) fn wake_stalled(&self) {
        let mut stalled = lock(&self.stalled);
        stalled.epoch += 1;
        let wakers = std::mem::take(&mut stalled.wakers);
        stalled.known.clear();
        drop(stalled);
        for waker in wakers {
            shield(|| waker.wake());
        }
    }

    /// Parks a waiter, unless something has changed since `epoch`.
    fn stall(&self, waker: &Waker, epoch: u64) -> bool {
        let waker = waker.clone();
        let table = std::ptr::from_ref(waker.vtable());
        let identity = (waker.data().addr(), table.addr());
        let mut stalled = lock(&self.stalled);
        let is_current = stalled.epoch == epoch;
        if is_current && stalled.known.insert(identity) {
            stalled.wakers.push(waker);
        }
        is_current
    }

    fn lose_determinism(&self) {
        if !self.is_impatient.swap(true, SeqCst) {
            tracing::debug!("the device advances by wall-clock time: this run may not replay");
            self.stepper.lose_determinism();
        }
    }

    fn patience(&self) -> Duration {
        match self.is_impatient.load(SeqCst) {
            true => MAX_PAUSE,
            false => PATIENCE,
        }
    }
}

/// A host thread's turn to enqueue.
pub(super) struct CallTurn<'a>(&'a dyn Stepper);

impl Drop for CallTurn<'_> {
    fn drop(&mut self) {
        self.0.end_call();
    }
}

/// Keeps the watchdog off while the host is in a slow call.
pub(crate) struct SlowCall<'a>(Option<&'a Stepping>);

impl Drop for SlowCall<'_> {
    fn drop(&mut self) {
        if let Some(stepping) = self.0 {
            stepping.activity.fetch_add(1, SeqCst);
            stepping.slow_calls.fetch_sub(1, SeqCst);
        }
    }
}

impl Engine {
    pub(crate) fn slow_call(&self) -> SlowCall<'_> {
        if let Some(stepping) = &self.stepping {
            stepping.slow_calls.fetch_add(1, SeqCst);
        }
        SlowCall(self.stepping.as_ref())
    }

    /// Lets stepped devices run what a flush has released, if they would not wait to be asked.
    pub(crate) fn offer_steps(&self) {
        if let Some(stepping) = &self.stepping {
            let _turn = stepping.begin_call();
            stepping.stepper.apply_backpressure();
        }
    }

    /// Notes that the host may wait for work by its own means: a channel, or a flag in memory.
    pub(crate) fn expect_unprompted_progress(self: &Arc<Self>) {
        if let Some(stepping) = &self.stepping
            && !stepping.needs_watchdog.swap(true, SeqCst)
        {
            self.note_activity();
        }
    }

    /// Notes that the host has done something that may let stepped devices advance.
    pub(super) fn note_activity(self: &Arc<Self>) {
        if let Some(stepping) = &self.stepping {
            stepping.activity.fetch_add(1, SeqCst);
            stepping.wake_stalled();
            if stepping.needs_watchdog.load(SeqCst) && self.has_work(stepping) {
                self.rouse_poller();
            }
        }
    }

    fn has_work(&self, stepping: &Stepping) -> bool {
        stepping.owes_turn.load(SeqCst) || self.is_device_busy() || !lock(&self.jobs).is_empty()
    }

    /// Does the next thing: a job if one is due, and otherwise a step unless `is_done`.
    pub(super) fn drive(
        self: &Arc<Self>,
        stepping: &Stepping,
        is_done: impl Fn() -> bool,
    ) -> Drive {
        let job_start = lock(&self.jobs).foreign_job_start();
        match job_start {
            Some(since) if since.elapsed() < stepping.patience() => return Drive::Frozen,
            Some(_) => stepping.lose_determinism(),
            None => {}
        }
        stepping.owes_turn.store(false, SeqCst);
        let turn = self.turn();
        if turn.contended {
            stepping.request_turn();
            thread::yield_now();
        }
        if self.start_job() {
            Drive::Frozen
        } else if is_done() {
            Drive::Done
        } else if self.take_steps(&*stepping.stepper) || turn.changed || turn.contended {
            Drive::Moved
        } else {
            Drive::Idle
        }
    }

    /// Steps until `is_done`, as a future's `poll` does.
    pub(crate) fn poll_stepped(
        self: &Arc<Self>,
        stepping: &Stepping,
        cx: &mut Context<'_>,
        is_done: impl Fn() -> bool,
    ) -> Poll<()> {
        let _attended = self.slow_call();
        let is_seeded = stepping.stepper.orders_tasks();
        for _ in 0..if is_seeded { 1 } else { STEPS_PER_POLL } {
            let epoch = lock(&stepping.stalled).epoch;
            let mut drive = self.drive(stepping, &is_done);
            while drive == Drive::Frozen && is_seeded {
                thread::sleep(MAX_PAUSE / 10);
                drive = self.drive(stepping, &is_done);
            }
            match drive {
                Drive::Done => return Poll::Ready(()),
                Drive::Frozen | Drive::Idle if stepping.stall(cx.waker(), epoch) => {
                    // Memory that the host writes, and a job that overstays, announce nothing.
                    if self.has_work(stepping) {
                        self.rouse_poller();
                    }
                    return Poll::Pending;
                }
                _ => {}
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Takes one step for a host that asks for a status, so that asking in a loop gets somewhere.
    pub(crate) fn step_once(self: &Arc<Self>, stepping: &Stepping) {
        let has_stepped = std::cell::Cell::new(false);
        let is_done = || has_stepped.replace(true);
        let _attended = self.slow_call();
        loop {
            match self.drive(stepping, is_done) {
                Drive::Done | Drive::Idle => return,
                Drive::Frozen => thread::sleep(MAX_PAUSE / 10),
                Drive::Moved => {}
            }
        }
    }

    /// Takes one step and retires what it ends. Says whether there was one to take.
    pub(crate) fn step_unseen(self: &Arc<Self>, is_prompted: bool) -> bool {
        let Some(stepping) = &self.stepping else {
            return false;
        };
        if !is_prompted {
            stepping.stepper.lose_determinism();
        }
        let _attended = self.slow_call();
        let has_moved = self.drive(stepping, || false) == Drive::Moved;
        self.drive(stepping, || true);
        has_moved
    }

    /// Sees to the work that is left when the runtime's last handle is dropped.
    pub(crate) fn abandon(self: &Arc<Self>) {
        let Some(stepping) = &self.stepping else {
            return;
        };
        let can_step = |_| lock(&self.jobs).is_empty() && !std::thread::panicking();
        let _ = (0..STEPS_ON_DROP)
            .take_while(|&step| self.has_work(stepping) && can_step(step))
            .find(|_| self.drive(stepping, || false) != Drive::Moved);
        if self.has_work(stepping) {
            stepping.lose_determinism();
        }
        stepping.needs_watchdog.store(true, SeqCst);
        self.note_activity();
    }

    /// The poller's loop: has stalled waiters look again, and steps for a host that has gone quiet.
    pub(super) fn watch_stepped(self: &Arc<Self>, stepping: &Stepping) {
        let (mut seen, mut quiet_since) = (stepping.activity.load(SeqCst), Instant::now());
        let mut last = Drive::Idle;
        let is_needed = || stepping.needs_watchdog.load(SeqCst) && self.has_work(stepping);
        while self.poller.carry_on(is_needed()).is_some() {
            if last != Drive::Moved {
                thread::sleep(MAX_PAUSE);
            }
            last = Drive::Idle;
            stepping.wake_stalled();
            let activity = stepping.activity.load(SeqCst);
            let is_attended = activity != seen || stepping.slow_calls.load(SeqCst) > 0;
            if is_attended && !stepping.is_impatient.load(SeqCst) {
                (seen, quiet_since) = (activity, Instant::now());
            } else if quiet_since.elapsed() >= stepping.patience() && is_needed() {
                stepping.lose_determinism();
                last = self.drive(stepping, || false);
            }
        }
    }
}
