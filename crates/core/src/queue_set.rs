//! Queues that act as one, in order or out of order.

use std::collections::VecDeque;
use std::fmt;

use smallvec::SmallVec;

use crate::backend::witness::{Fact, Manner};
use crate::backend::{BusOp, Op};
use crate::command::Marker;
use crate::sync::{Mutex, lock};
use crate::{Command, Context, Error, Event, Queue, QueueOptions, Result};

/// With this many queues, a command shares one with a command that it does not depend on.
const MAX_LANES: usize = 16;

/// A stream of commands that is one [`Queue`], or that runs out of order on several.
///
/// Out of order, a command follows only its events and the last barrier. It goes behind a command
/// that it follows anyway, or else on a queue of its own, so the device is free to reorder. It is
/// never put behind a command that waits for the host.
///
/// Its queues have manual order and isolated failures.
pub struct QueueSet {
    /// The only queue of a set that is in order.
    only: Option<Queue>,
    context: Context,
    options: QueueOptions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The least recently used first.
    lanes: VecDeque<Lane>,
    barrier: Option<Event>,
    /// Value waits, which a device can hold for as long as the host pleases.
    value_waits: Vec<Event>,
}

struct Lane {
    queue: Queue,
    /// A thread is enqueueing on it. That can run the user's code, so no lock is held meanwhile.
    is_taken: bool,
    /// The last command that all later commands of the set are bound to follow.
    passed: u64,
    failures_seen: usize,
}

impl Lane {
    fn new(queue: Queue) -> Self {
        Self {
            queue,
            is_taken: false,
            passed: 0,
            failures_seen: 0,
        }
    }
}

impl QueueSet {
    /// A set whose commands run in the order of their enqueueing.
    pub fn in_order(context: &Context, options: QueueOptions) -> Result<Self> {
        let mut set = Self::out_of_order(context, options)?;
        let first = lock(&set.state).lanes.front().map(|it| it.queue.clone());
        set.only = first;
        Ok(set)
    }

    /// A set whose commands run in any order that their events and its barriers allow.
    pub fn out_of_order(context: &Context, options: QueueOptions) -> Result<Self> {
        let mut options = options.with_manual_order().with_isolated_failures();
        options.batch = options.batch.map(|_| context.core.engine.ids.batch.next());
        let lanes = [Lane::new(context.queue_with(options)?)].into();
        Ok(Self {
            only: None,
            context: context.clone(),
            options,
            state: Mutex::new(State {
                lanes,
                ..State::default()
            }),
        })
    }

    /// Enqueues a command that waits for `events`, and gives up its value.
    pub fn enqueue_after<C: Command>(&self, events: &[Event], command: C) -> Result<Event> {
        self.submit(command.lower().into_parts().0?, events)
    }

    pub(crate) fn submit(
        &self,
        request: crate::engine::Request,
        events: &[Event],
    ) -> Result<Event> {
        if let Some(queue) = &self.only {
            return queue.submit(request, events);
        }
        let mut after: SmallVec<[Event; 4]> = events.iter().cloned().collect();
        let queue = self.take_lane(&mut after)?;
        let is_value_wait = matches!(
            request.op,
            Op::WaitValue(_) | Op::Bus(_, BusOp::WaitSignal { .. })
        );
        let event = Manner::out_of_order(|| queue.submit(request, &after));

        let mut state = lock(&self.state);
        let last = queue.last_event();
        let lanes = state.lanes.iter_mut();
        for lane in lanes.filter(|lane| lane.queue.owns(&last)) {
            lane.is_taken = false;
        }
        if is_value_wait {
            state.value_waits.extend(event.clone());
        }
        event
    }

    /// Enqueues a marker that waits for `events`, or with no event for all commands so far.
    pub fn marker(&self, events: &[Event]) -> Result<Event> {
        match events {
            [] => self.enqueue_after(&self.earlier(), Marker),
            _ => self.enqueue_after(events, Marker),
        }
    }

    /// The events that a command must wait for to follow all commands so far.
    pub fn earlier(&self) -> Vec<Event> {
        let mut tails = if self.only.is_some() {
            Vec::new()
        } else {
            self.tails()
        };
        tails.retain(|tail| !has_failed(tail));
        tails
    }

    /// Makes all later commands wait for `event`, which is of one of its own commands.
    pub fn hold_until(&self, event: &Event) -> Result<()> {
        match self.only {
            Some(_) => Ok(()),
            None => self.barrier(std::slice::from_ref(event)).map(drop),
        }
    }

    /// Like [`QueueSet::marker`], and all later commands wait for it.
    pub fn barrier(&self, events: &[Event]) -> Result<Event> {
        if self.only.is_some() {
            return self.marker(events);
        }
        let passed = events.is_empty().then(|| self.tails());
        let barrier = self.marker(events)?;
        lock(&self.state).barrier = Some(barrier.clone());
        self.pass(&passed.unwrap_or_default());
        Ok(barrier)
    }

    /// Makes sure that the commands so far will run with no further call.
    pub fn flush(&self) -> Result<()> {
        if let Some(batch) = self.options.batch {
            self.context.core.engine.tell(|| Fact::Flushed(batch));
            self.context.core.engine.offer_steps();
        }
        if self.tails().iter().any(|tail| !tail.point().is_retired()) {
            self.context.core.engine.expect_unprompted_progress();
        }
        self.queues().iter().try_for_each(Queue::flush)
    }

    /// Blocks until all commands so far have finished. An error means that the wait was refused;
    /// [`QueueSet::take_failures`] tells how the commands ended.
    pub fn finish_blocking(&self) -> Result<()> {
        let tails = self.tails();
        for tail in &tails {
            match tail.wait() {
                Err(error) if !tail.point().is_retired() => return Err(error),
                _ => {}
            }
        }
        self.pass(&tails);
        Ok(())
    }

    /// The errors of the commands that have been seen to fail since the last call.
    pub fn take_failures(&self) -> Vec<Error> {
        let mut errors = Vec::new();
        for lane in &mut lock(&self.state).lanes {
            let last = lane.queue.last_event();
            let new = last.point().timeline.failures_from(lane.failures_seen);
            lane.failures_seen += new.len();
            errors.extend(new);
        }
        errors
    }

    fn queues(&self) -> SmallVec<[Queue; 4]> {
        let state = lock(&self.state);
        state.lanes.iter().map(|lane| lane.queue.clone()).collect()
    }

    /// The last command of each queue.
    fn tails(&self) -> Vec<Event> {
        self.queues().iter().map(Queue::last_event).collect()
    }

    fn pass(&self, tails: &[Event]) {
        let mut state = lock(&self.state);
        for (lane, tail) in state.lanes.iter_mut().zip(tails) {
            // Another thread may have reordered the lanes, which only costs a chance of reuse.
            if lane.queue.owns(tail) {
                lane.passed = tail.point().sequence;
            }
        }
    }

    /// Chooses the queue for a command that follows `after`, and adds the barrier to that.
    fn take_lane(&self, after: &mut SmallVec<[Event; 4]>) -> Result<Queue> {
        let mut state = lock(&self.state);
        state.barrier.take_if(|barrier| has_failed(barrier));
        after.extend(state.barrier.clone());
        if let Some(lane) = state.choose(after).and_then(|at| state.lanes.remove(at)) {
            return Ok(state.take(lane));
        }
        drop(state);
        let lane = Lane::new(self.context.queue_with(self.options)?);
        Ok(lock(&self.state).take(lane))
    }
}

impl State {
    fn choose(&mut self, after: &[Event]) -> Option<usize> {
        self.value_waits.retain(|wait| !wait.point().is_retired());
        let find = |fits: &dyn Fn(&Lane, &Event) -> bool| {
            let mut lanes = self.lanes.iter();
            lanes.position(|lane| !lane.is_taken && fits(lane, &lane.queue.last_event()))
        };
        let is_followed = |lane: &Lane, tail: &Event| {
            let sequence = tail.point().sequence;
            let is_tail =
                |event: &Event| lane.queue.owns(event) && event.point().sequence == sequence;
            sequence == lane.passed || after.iter().any(is_tail)
        };
        let is_on_device = |_: &Lane, tail: &Event| {
            self.value_waits.is_empty()
                && tail.point().timeline.submitted() >= tail.point().sequence
        };
        find(&is_followed).or_else(|| match self.lanes.len() < MAX_LANES {
            true => None,
            false => find(&|_, tail| tail.point().is_retired()).or_else(|| find(&is_on_device)),
        })
    }

    fn take(&mut self, mut lane: Lane) -> Queue {
        let queue = lane.queue.clone();
        lane.is_taken = true;
        self.lanes.push_back(lane);
        queue
    }
}

fn has_failed(event: &Event) -> bool {
    matches!(event.point().outcome(), Some(Err(_)))
}

impl fmt::Debug for QueueSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.queues()).finish()
    }
}
