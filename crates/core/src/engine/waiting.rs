//! How a thread or a task that waits for hardware finds out soonest.
//!
//! Waking another thread takes longer than a small kernel. So whoever waits asks the driver itself,
//! and leaves only long waits to the poller.

use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use super::{Engine, Point, Waiter};
use crate::backend::Fence;
use crate::sync::{Instant, lock};
use crate::{Result, Status};

/// How long a task's first poll may keep its thread.
const LINGER: Duration = Duration::from_micros(20);
/// How long a task goes on asking, between the executor's other tasks, before it sleeps.
const EAGER: Duration = Duration::from_micros(60);

impl Engine {
    /// Blocks in the driver, for as long as it has commands that `point` is or follows.
    pub(crate) fn block_in_driver(self: &Arc<Self>, point: &Point) {
        // The command may be waiting on memory that another queue's unflushed work writes.
        let mut needs_turn = !self.is_alone(point);
        while !point.is_retired() {
            if std::mem::replace(&mut needs_turn, true) {
                self.settle();
            }
            let reached = point.sequence.min(point.timeline.submitted());
            let stream = point.timeline.stream.upgrade();
            match stream.and_then(|stream| stream.blocking_fence(reached)) {
                Some(fence) => fence.wait(),
                None => return,
            }
            if reached == point.sequence {
                return self.settle();
            }
        }
    }

    /// Whether `point` is on a device, and the runtime has no other unfinished command.
    fn is_alone(&self, point: &Point) -> bool {
        let Point { timeline, sequence } = point;
        let is_only = timeline.retired() + 1 == *sequence && timeline.enqueued() == *sequence;
        is_only && point.is_submitted() && lock(&self.active).len() == 1
    }

    /// Gives a command that is alone a moment to end. A task that yields may come back on another
    /// thread, and moving it there takes longer.
    fn linger(&self, point: &Point) {
        let stream = point
            .timeline
            .stream
            .upgrade()
            .filter(|_| self.is_alone(point));
        if let Some(fence) = stream.and_then(|stream| stream.ready_fence(point.sequence)) {
            let start = Instant::now();
            while !fence.status().is_finished() && start.elapsed() < LINGER {
                std::hint::spin_loop();
            }
        }
    }

    /// One poll of a wait for `point`, which began at `since`. If the task is to sleep, this gives
    /// the ticket of its waker.
    pub(crate) fn attend(
        self: &Arc<Self>,
        point: &Point,
        since: &mut Option<Instant>,
        cx: &Context<'_>,
    ) -> Option<u64> {
        if since.is_none() {
            self.linger(point);
        }
        let turn = self.turn();
        // What this turn has set going must not depend on the task being polled again.
        if turn.contended || (turn.changed && turn.watching) {
            self.request_turn();
        }
        if point.is_retired() {
            return None;
        }
        if turn.watching && since.get_or_insert_with(Instant::now).elapsed() < EAGER {
            cx.waker().wake_by_ref();
            return None;
        }
        if turn.watching {
            self.request_turn();
        }
        point.register(Waiter::Task(cx.waker().clone())).ok()
    }
}

/// Blocks until `fence` is final.
pub(super) fn finish(fence: &dyn Fence) -> Result<()> {
    loop {
        fence.wait();
        match fence.status() {
            Status::Complete => return Ok(()),
            Status::Failed(error) => return Err(error),
            _ => std::thread::yield_now(),
        }
    }
}
