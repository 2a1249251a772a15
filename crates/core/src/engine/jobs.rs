//! Running the user's host functions and callbacks, with no lock held and off the driver's threads.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Engine, Point};
use crate::agent::in_background;
use crate::backend::observer::{CommandId, RuntimeEvent};
use crate::sync::thread::{self, ThreadId};
use crate::sync::{Instant, lock};
use crate::workers::{Job, shield};
use crate::{Error, Result};

/// The queue and the command of a host function.
type Origin = (u64, u64);

#[derive(Default)]
pub(super) struct Jobs {
    ready: VecDeque<(Option<Origin>, Job)>,
    /// In the order of their start.
    running: Vec<Running>,
    next_ticket: u64,
    callbacks: Lane,
}

struct Running {
    ticket: u64,
    origin: Option<Origin>,
    /// Known once a thread has picked the job up.
    thread: Option<ThreadId>,
    since: Instant,
}

/// Jobs that run one at a time, in order, on one thread.
#[derive(Default)]
pub(super) struct Lane {
    jobs: VecDeque<Job>,
    is_served: bool,
}

impl Lane {
    /// Adds a job, and says whether the lane needs a thread to call [`Lane::next`].
    pub(super) fn push(&mut self, job: Job) -> bool {
        self.jobs.push_back(job);
        !std::mem::replace(&mut self.is_served, true)
    }

    pub(super) fn next(&mut self) -> Option<Job> {
        let job = self.jobs.pop_front();
        self.is_served = job.is_some();
        job
    }
}

impl Jobs {
    pub(super) fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.running.is_empty()
    }

    /// When the newest running job began, unless it is the caller's own.
    pub(super) fn foreign_job_start(&self) -> Option<Instant> {
        let newest = self.running.last()?;
        (newest.thread != Some(thread::current().id())).then_some(newest.since)
    }
}

impl Engine {
    pub(super) fn has_no_jobs(&self) -> bool {
        lock(&self.jobs).is_empty()
    }

    pub(super) fn queue_host_fn(&self, origin: Origin, job: Job) {
        lock(&self.jobs).ready.push_back((Some(origin), job));
    }

    pub(crate) fn queue_callback(self: &Arc<Self>, callback: Job) {
        let mut jobs = lock(&self.jobs);
        if jobs.callbacks.push(callback) {
            let engine = self.clone();
            let next = move || lock(&engine.jobs).callbacks.next();
            let serve = move || std::iter::from_fn(next).for_each(shield);
            jobs.ready.push_back((None, Box::new(serve)));
        }
    }

    /// Starts the next job on a worker, and says whether there was one.
    pub(super) fn start_job(self: &Arc<Self>) -> bool {
        let mut jobs = lock(&self.jobs);
        let Some((origin, job)) = jobs.ready.pop_front() else {
            return false;
        };
        jobs.next_ticket += 1;
        let ticket = jobs.next_ticket;
        jobs.running.push(Running {
            ticket,
            origin,
            thread: None,
            since: Instant::now(),
        });
        drop(jobs);
        self.emit(|| RuntimeEvent::JobDue);
        let engine = self.clone();
        self.workers
            .spawn(Box::new(move || engine.run_job(ticket, origin, job)));
        true
    }

    fn run_job(self: &Arc<Self>, ticket: u64, origin: Option<Origin>, job: Job) {
        for running in &mut lock(&self.jobs).running {
            if running.ticket == ticket {
                running.thread = Some(thread::current().id());
            }
        }
        let command = origin.map(|(queue, sequence)| CommandId { queue, sequence });
        self.emit(|| RuntimeEvent::JobBegan(command));
        in_background(|| shield(job));
        self.emit(|| RuntimeEvent::JobEnded(command));
        // Stepped devices stand still until the job is struck off, so this turn races with none.
        self.settle();
        lock(&self.jobs).running.retain(|job| job.ticket != ticket);
        self.note_activity();
    }

    /// Refuses a wait that a host function makes for its own queue, or a kernel for anything.
    pub(crate) fn check_wait(&self, point: &Point) -> Result<()> {
        self.may_wait(point).inspect_err(|error| {
            if let Error::Deadlock(reason) = error {
                self.emit(|| RuntimeEvent::RefusedWait(reason));
            }
        })
    }

    /// The same answer for one who only asks.
    pub(crate) fn may_wait(&self, point: &Point) -> Result<()> {
        if matches!(&self.stepping, Some(stepping) if stepping.stepper.is_inside_step()) {
            let reason = "a kernel waits for the device, which is waiting for that kernel";
            return Err(Error::Deadlock(reason.into()));
        }
        let is_own = |job: &Running| {
            let is_behind =
                |(queue, at): Origin| queue == point.timeline.id && at <= point.sequence;
            job.origin.is_some_and(is_behind) && job.thread == Some(thread::current().id())
        };
        if lock(&self.jobs).running.iter().any(is_own) {
            return Err(Error::Deadlock(format!(
                "a host function waits for queue {}, which is waiting for that function",
                point.timeline.id
            )));
        }
        Ok(())
    }
}
