//! How a thread or a task that waits for hardware finds out soonest.
//!
//! Waking another thread takes longer than a small kernel. So whoever waits asks the driver itself,
//! and leaves only long waits to the poller.

use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use super::{Engine, Point, Waiter};
use crate::sync::Instant;

/// How long a task goes on asking, between the executor's other tasks, before it sleeps.
const EAGER: Duration = Duration::from_micros(60);

impl Engine {
    /// Blocks in the driver, for as long as it has commands that `point` is or follows.
    pub(crate) fn block_in_driver(self: &Arc<Self>, point: &Point) {
        while !point.is_retired() {
            // The command may be waiting on memory that another queue's unflushed work writes.
            self.settle();
            let reached = point.sequence.min(point.timeline.submitted());
            let stream = point.timeline.stream.upgrade();
            match stream.and_then(|stream| stream.blocking_fence(reached)) {
                Some(fence) => fence.wait(),
                None => return,
            }
            if reached == point.sequence {
                return;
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
