//! Queues that act as one, in order or out of order.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use smallvec::SmallVec;

use crate::backend::observer::{Manner, RuntimeEvent};
use crate::backend::{BusOp, Op};
use crate::command::Marker;
use crate::engine::Point;
use crate::sync::{Mutex, lock};
use crate::{Command, Context, Error, Event, Queue, QueueOptions, Result};

/// With this many queues, a command shares one with a command that it does not depend on. Each is
/// a queue of the backend's, so their number must not grow with the commands.
const MAX_LANES: usize = 16;
/// The most events that two commands are compared by, to see that they wait for the same.
const MAX_GATES: usize = 8;

/// A stream of commands that is one [`Queue`], or that runs out of order on several.
///
/// Out of order, a command follows only its events and the last barrier. It goes behind a command
/// that it follows anyway, or else on a queue of its own, so the device is free to reorder. It is
/// never put behind a command that waits for the host, unless it waits for just the same.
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
    /// By the time of their last use.
    lanes: BTreeMap<u64, Lane>,
    /// That time, by the queue's id.
    used_at: HashMap<u64, u64>,
    time: u64,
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
    /// What its last command waits for, if the device needs nothing else to run it.
    gates: SmallVec<[Point; 2]>,
}

impl Lane {
    fn new(queue: Queue) -> Self {
        Self {
            queue,
            is_taken: false,
            passed: 0,
            failures_seen: 0,
            gates: SmallVec::new(),
        }
    }
}

impl QueueSet {
    /// A set whose commands run in the order of their enqueueing.
    ///
    /// # Errors
    /// As for [`Context::queue_with`].
    pub fn in_order(context: &Context, options: QueueOptions) -> Result<Self> {
        let mut set = Self::out_of_order(context, options)?;
        let first = set.queues().pop();
        set.only = first;
        Ok(set)
    }

    /// A set whose commands run in any order that their events and its barriers allow.
    ///
    /// # Errors
    /// As for [`Context::queue_with`].
    pub fn out_of_order(context: &Context, options: QueueOptions) -> Result<Self> {
        let mut options = options.with_manual_order().with_isolated_failures();
        options.batch = options.batch.map(|_| context.core.engine.ids.batch.next());
        let mut state = State::default();
        state.insert(Lane::new(context.queue_with(options)?));
        Ok(Self {
            only: None,
            context: context.clone(),
            options,
            state: Mutex::new(state),
        })
    }

    /// Has findings call all its queues `label`, if they are flushed explicitly.
    #[doc(hidden)]
    pub fn set_label(&self, label: &str) {
        use crate::backend::observer::{Labelled, RuntimeEvent};
        if let Some(batch) = self.options.batch {
            (self.context.runtime()).emit(|| RuntimeEvent::Labelled(Labelled::Batch(batch), label));
        }
    }

    /// Enqueues a command that waits for `events`, and gives up its value.
    ///
    /// # Errors
    /// As for [`Queue::enqueue_after`]. Out of order, also [`Error::Driver`] if it needs another
    /// queue and the driver makes none.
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
        let is_plain = !is_value_wait && request.call.is_none() && after.len() <= MAX_GATES;
        let event = Manner::out_of_order(|| queue.submit(request, &after));

        let mut state = lock(&self.state);
        if let Some(lane) = state.lane_of(&queue.last_event()) {
            lane.is_taken = false;
            lane.gates.clear();
            if is_plain && event.is_ok() {
                lane.gates.extend(after.iter().map(|it| it.point().clone()));
            }
        }
        if is_value_wait {
            state.value_waits.extend(event.clone());
        }
        event
    }

    /// Enqueues a marker that waits for `events`, or with no event for all commands so far.
    ///
    /// # Errors
    /// As for [`QueueSet::enqueue_after`].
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
    ///
    /// # Errors
    /// As for [`QueueSet::enqueue_after`].
    pub fn hold_until(&self, event: &Event) -> Result<()> {
        match self.only {
            Some(_) => Ok(()),
            None => self.barrier(std::slice::from_ref(event)).map(drop),
        }
    }

    /// Like [`QueueSet::marker`], and all later commands wait for it.
    ///
    /// # Errors
    /// As for [`QueueSet::enqueue_after`].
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
    ///
    /// # Errors
    /// As for [`Queue::flush`].
    pub fn flush(&self) -> Result<()> {
        if let Some(batch) = self.options.batch {
            self.context
                .core
                .engine
                .emit(|| RuntimeEvent::Flushed(batch));
            self.context.core.engine.offer_steps();
        }
        if self.tails().iter().any(|tail| !tail.point().is_retired()) {
            self.context.core.engine.expect_unprompted_progress();
        }
        self.queues().iter().try_for_each(Queue::flush)
    }

    /// Blocks until all commands so far have finished. [`QueueSet::take_failures`] tells how they
    /// ended.
    ///
    /// # Errors
    /// [`Error::Deadlock`] if the wait could never end.
    pub fn finish_blocking(&self) -> Result<()> {
        let tails = self.tails();
        for tail in &tails {
            match tail.wait() {
                Err(error) if !tail.point().is_retired() => return Err(error),
                _ => {}
            }
        }
        self.pass(&tails);
        let spare = lock(&self.state).take_spare();
        drop(spare);
        Ok(())
    }

    /// The errors of the commands that have been seen to fail since the last call.
    pub fn take_failures(&self) -> Vec<Error> {
        let mut errors = Vec::new();
        for lane in lock(&self.state).lanes.values_mut() {
            let last = lane.queue.last_event();
            let new = last.point().timeline.failures_from(lane.failures_seen);
            lane.failures_seen += new.len();
            errors.extend(new);
        }
        errors
    }

    fn queues(&self) -> SmallVec<[Queue; 4]> {
        let state = lock(&self.state);
        state.lanes.values().map(|it| it.queue.clone()).collect()
    }

    /// The last command of each queue.
    fn tails(&self) -> Vec<Event> {
        self.queues().iter().map(Queue::last_event).collect()
    }

    fn pass(&self, tails: &[Event]) {
        let mut state = lock(&self.state);
        for tail in tails {
            if let Some(lane) = state.lane_of(tail) {
                lane.passed = lane.passed.max(tail.point().sequence);
            }
        }
    }

    /// Chooses the queue for a command that follows `after`, and adds the barrier to that.
    fn take_lane(&self, after: &mut SmallVec<[Event; 4]>) -> Result<Queue> {
        let mut state = lock(&self.state);
        state.barrier.take_if(|barrier| has_failed(barrier));
        after.extend(state.barrier.clone());
        if let Some(lane) = state.choose(after).and_then(|at| state.lanes.remove(&at)) {
            return Ok(state.take(lane));
        }
        drop(state);
        let lane = Lane::new(self.context.queue_with(self.options)?);
        Ok(lock(&self.state).take(lane))
    }
}

impl State {
    fn lane_of(&mut self, event: &Event) -> Option<&mut Lane> {
        (self.lanes).get_mut(self.used_at.get(&event.point().timeline.id)?)
    }

    /// The key in `lanes` of a queue for a command that follows `after`.
    fn choose(&mut self, after: &[Event]) -> Option<u64> {
        while (self.value_waits.pop_if(|wait| wait.point().is_retired())).is_some() {}
        // Of very many queues, only the oldest, the newest and those that it waits for are tried.
        let oldest = self.lanes.iter().take(MAX_LANES);
        let mut tried: SmallVec<[(&u64, &Lane); 2 * MAX_LANES]> = oldest.collect();
        if tried.len() < self.lanes.len() {
            let lane_of = |event: &Event| {
                (self.lanes).get_key_value(self.used_at.get(&event.point().timeline.id)?)
            };
            tried.extend(after.iter().filter_map(lane_of).take(MAX_GATES));
            tried.extend(self.lanes.iter().rev().take(MAX_LANES / 2));
        }
        let find = |fits: &dyn Fn(&Lane, &Event) -> bool| {
            let fits = |lane: &Lane| !lane.is_taken && fits(lane, &lane.queue.last_event());
            tried.iter().find(|it| fits(it.1)).map(|it| *it.0)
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
        let has_same_gates = |lane: &Lane, _: &Event| {
            let ours = || after.iter().map(Event::point);
            let is = |a: &Point, b: &Point| a.is_on(&b.timeline) && a.sequence == b.sequence;
            (self.value_waits.is_empty() && !lane.gates.is_empty() && after.len() <= MAX_GATES)
                && (lane.gates.iter()).all(|it| it.is_retired() || ours().any(|own| is(own, it)))
                && ours().all(|it| it.is_retired() || lane.gates.iter().any(|gate| is(gate, it)))
        };
        find(&is_followed).or_else(|| match self.lanes.len() < MAX_LANES {
            true => None,
            false => find(&|_, tail| tail.point().is_retired())
                .or_else(|| find(&is_on_device))
                .or_else(|| find(&has_same_gates)),
        })
    }

    fn take(&mut self, mut lane: Lane) -> Queue {
        let queue = lane.queue.clone();
        lane.is_taken = true;
        self.insert(lane);
        queue
    }

    fn insert(&mut self, lane: Lane) {
        self.time += 1;
        self.used_at.insert(lane.queue.id(), self.time);
        self.lanes.insert(self.time, lane);
    }

    /// Takes out the queues beyond the usual number that have nothing left to run or to report.
    fn take_spare(&mut self) -> Vec<Lane> {
        let is_spare = |_: &u64, lane: &mut Lane| {
            let last = lane.queue.last_event();
            let Point { timeline, sequence } = last.point();
            let has_failures = !timeline.failures_from(lane.failures_seen).is_empty();
            !lane.is_taken && lane.passed == *sequence && last.point().is_retired() && !has_failures
        };
        let excess = self.lanes.len().saturating_sub(MAX_LANES);
        let spare = self.lanes.extract_if(.., is_spare).take(excess);
        let spare: Vec<Lane> = spare.map(|(_, lane)| lane).collect();
        for lane in &spare {
            self.used_at.remove(&lane.queue.id());
        }
        spare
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
