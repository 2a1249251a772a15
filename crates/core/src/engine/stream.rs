//! One queue's commands, from enqueue to retirement.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::hazards::Points;
use super::held::Held;
use super::progress::Watcher;
use super::{Engine, Pass, Point, Request, Timeline};
use crate::agent::{Agents, Interests, Notice, Record};
use crate::backend::{self, Fence, LaunchOp, Op, Submission};
use crate::context::ContextCore;
use crate::sync::{Mutex, MutexGuard, lock, try_lock};
use crate::{Error, Event, QueueOptions, Result, Status, Timestamps};

/// How often an enqueue looks for finished commands, so that a queue nobody waits on stays small.
const REAP_INTERVAL: u64 = 64;
/// How many other queues a queue remembers that it follows.
const MAX_FOLLOWED: usize = 32;

/// The resources that a command keeps until it retires.
#[derive(Default)]
pub(super) struct Retained {
    may_block: bool,
    /// A caller has lent it memory. A later marker could be refused, and prove nothing.
    is_lent: bool,
    keep: Option<Arc<dyn Any + Send + Sync>>,
    record: Option<Arc<Record>>,
}

impl Retained {
    /// Whether agents were told of the command, and so are owed its end.
    pub(super) fn is_announced(&self) -> bool {
        self.record.as_ref().is_some_and(|it| it.is_announced())
    }
}

/// A submitted command that has a fence.
pub(super) struct Flight {
    pub(super) sequence: u64,
    pub(super) fence: Arc<dyn Fence>,
    retained: Retained,
}

pub(crate) struct Stream {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) context: Arc<ContextCore>,
    pub(crate) options: QueueOptions,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) native: Box<dyn backend::Queue>,
    /// Commands that the backend may not have yet, and all behind them.
    pub(super) held: VecDeque<Box<Held>>,
    pub(super) flights: VecDeque<Flight>,
    pub(super) watchers: Vec<Watcher>,
    /// For other queues, the latest command that this one is known to follow.
    pub(super) followed: Points,
    /// A failure may have skipped the waits that `followed` records.
    pub(super) doubts_followed: bool,
    pub(super) needs_flush: bool,
    is_active: bool,
    pub(super) parking: super::parking::Parking,
}

impl Stream {
    pub(crate) fn new(
        context: Arc<ContextCore>,
        id: u64,
        options: QueueOptions,
        native: Box<dyn backend::Queue>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            timeline: Timeline::new(context.engine.clone(), id, this.clone()),
            context,
            options,
            state: Mutex::new(State {
                native,
                held: VecDeque::new(),
                flights: VecDeque::new(),
                watchers: Vec::new(),
                followed: Points::new(),
                doubts_followed: false,
                needs_flush: false,
                is_active: false,
                parking: Default::default(),
            }),
        })
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.timeline.engine
    }

    /// Adds a command that follows `after`. On an error nothing of it reaches the device.
    /// A request is large, so it stays where it is unless the command is held.
    #[inline(always)]
    pub(crate) fn enqueue(
        self: &Arc<Self>,
        request: &mut Request,
        after: &[Event],
    ) -> Result<Event> {
        if let Op::Launch(launch) = &request.op
            && after.is_empty()
            && let Some(state) = self.claim_relaunch(launch)
        {
            return self.relaunch(state, &request.op);
        }
        self.admit(request, after)
    }

    /// Enters `launch` as the next command, if it uses its buffers as this queue last did and has
    /// nothing to wait for and nobody to tell. A loop of launches comes this way.
    #[inline(always)]
    fn claim_relaunch(&self, launch: &LaunchOp) -> Option<MutexGuard<'_, State>> {
        let engine = self.engine();
        // The arguments are of the kernel's context, and `renew` passes no use that is new.
        let is_ours = Arc::ptr_eq(launch.kernel.context(), &self.context);
        if !self.is_unwatched() || !is_ours {
            return None;
        }
        let state = lock(&self.state);
        let sequence = self.timeline.enqueued() + 1;
        let must_reap = sequence.is_multiple_of(REAP_INTERVAL) && !state.flights.is_empty();
        let is_clear = !must_reap && !self.has_failed(&state) && state.held.is_empty();
        (is_clear && lock(&engine.hazards).renew(launch, &self.timeline, sequence)).then_some(state)
    }

    #[inline(always)]
    fn relaunch(self: &Arc<Self>, mut state: MutexGuard<'_, State>, op: &Op) -> Result<Event> {
        let sequence = self.timeline.enqueued() + 1;
        self.number(&mut state, sequence, op);
        let submission = Submission {
            op,
            sequence,
            after: &[],
            fence: sequence <= self.timeline.wanted(),
            may_block: false,
        };
        // SAFETY: as in `submit`, and a launch has no host memory.
        let submitted = unsafe { state.native.submit(&submission) };
        // A refused command keeps its number, as a no-op.
        self.timeline.submitted.store(sequence, SeqCst);
        state.needs_flush = true;
        if let Some(fence) = submitted? {
            state.add_fence(sequence, fence);
        }
        drop(state);
        if self.engine().sleepers.need_turn() {
            self.engine().settle();
        }
        let timeline = self.timeline.clone();
        Ok(Event::new(Point { timeline, sequence }, None))
    }

    /// Counts `op` as the command `sequence`, which makes this a busy queue.
    #[inline(always)]
    fn number(self: &Arc<Self>, state: &mut State, sequence: u64, op: &Op) {
        self.timeline.enqueued.store(sequence, SeqCst);
        if !state.is_active
            || tracing::level_filters::LevelFilter::current() >= tracing::Level::TRACE
        {
            self.note_enqueue(state, sequence, op);
        }
    }

    #[inline(never)]
    fn note_enqueue(self: &Arc<Self>, state: &mut State, sequence: u64, op: &Op) {
        if !std::mem::replace(&mut state.is_active, true) {
            lock(&self.engine().active).insert(self.timeline.id, self.clone());
        }
        tracing::trace!(queue = self.timeline.id, sequence, %op, "enqueue");
    }

    #[inline(never)]
    fn admit(self: &Arc<Self>, request: &mut Request, after: &[Event]) -> Result<Event> {
        let engine = self.engine();
        self.check_context(&request.op)?;
        let _turn = engine.stepping.as_ref().map(|it| it.begin_call());
        let is_gated = self.is_gated(request);
        if request.call.is_some() {
            engine.expect_unprompted_progress();
        }

        let mut state = lock(&self.state);
        let sequence = self.timeline.enqueued() + 1;
        let timeline = self.timeline.clone();
        let point = Point { timeline, sequence };
        let mut deps = self.unmet(after)?;
        self.add_hazards(&mut state, request, &point, after, &mut deps)?;
        self.number(&mut state, sequence, &request.op);
        let is_observed = engine.agents.want(Agents::ENQUEUE);
        let mut retained = Retained {
            may_block: false,
            is_lent: request.may_block,
            keep: request.keep.take(),
            record: match is_observed {
                true => self.announce(&request.op, &point, after, &deps),
                false => self.options.times(&request.op).then(Record::timed),
            },
        };
        let event = Event::new(point, retained.record.clone());
        let should_reap = retained.keep.is_some() || sequence.is_multiple_of(REAP_INTERVAL);
        let mut needs_turn = false;

        let mut pass = Pass::default();
        let mut result = Ok(());
        if deps.is_empty() && state.held.is_empty() && !is_gated && !self.timeline.is_poisoned() {
            // Nobody could retire earlier commands while the submission keeps the queue's lock.
            retained.may_block = request.may_block && self.timeline.retired() + 1 == sequence;
            result = self.submit(&mut state, &request.op, sequence, &[], &mut retained);
            if result.is_err() {
                // Other queues may know this number by now, so it stays, as a no-op.
                lock(&engine.hazards).withdraw(&request.op);
                self.timeline.submitted.store(sequence, SeqCst);
                self.release_retained(sequence, retained, result.clone(), &mut pass);
            }
            if should_reap {
                self.reap(&mut state, &mut pass);
            }
        } else {
            if state.held.is_empty() {
                needs_turn = true;
                self.unpark(&mut state);
            }
            retained.may_block = request.may_block && is_gated;
            let listed = after.iter().map(Event::point);
            let ahead = listed.filter(|point| point.is_on(&self.timeline));
            let ahead = ahead.map(|point| point.sequence).collect();
            let request = std::mem::replace(request, Op::Marker.into());
            let held = Held::new(request, sequence, deps, ahead, is_gated, retained);
            state.held.push_back(Box::new(held));
        }
        drop(state);

        if pass.turn.changed || !pass.garbage.is_empty() {
            needs_turn |= engine.conclude(pass).changed;
        }
        if is_observed {
            self.attend_to_agents();
        }
        if engine.sleepers.need_turn() || needs_turn {
            self.settle();
        } else {
            engine.note_activity();
        }
        if let Some(stepping) = &engine.stepping {
            stepping.stepper.apply_backpressure();
        }
        result.map(|()| event)
    }

    #[cold]
    fn announce(&self, op: &Op, at: &Point, after: &[Event], deps: &Points) -> Option<Arc<Record>> {
        let device = self.context.devices[self.options.device].index();
        let after = &mut after.iter().map(Event::point).chain(deps);
        (self.engine().agents).enqueued(op, at, device, after, self.options.times(op))
    }

    /// Delivers what an enqueue posted, and has hardware watched until the command ends. The
    /// simulator gets no turn for this, which could change its schedule.
    #[cold]
    fn attend_to_agents(&self) {
        let engine = self.engine();
        engine.agents.deliver();
        if engine.stepping.is_none() && engine.agents.want(Interests::COMMANDS) {
            self.timeline.want(self.timeline.enqueued());
            engine.request_turn();
        }
    }

    /// Hands the next command, and what it retains, to the backend.
    pub(super) fn submit(
        &self,
        state: &mut State,
        op: &Op,
        sequence: u64,
        after: &[Arc<dyn Fence>],
        retained: &mut Retained,
    ) -> Result<()> {
        let retains = retained.keep.is_some() || retained.is_lent || retained.record.is_some();
        let fence = retains || sequence <= self.timeline.wanted() || matches!(op, Op::Marker);
        let submission = Submission {
            op,
            sequence,
            after,
            fence,
            may_block: retained.may_block,
        };
        // SAFETY: lowering and `check_context` validated the operation. Its allocations and its kernel
        // outlive the command through `Engine::dispose`, and its host memory through the flight's
        // resources or a caller that blocks until the command has retired.
        let fence = unsafe { state.native.submit(&submission) }?;
        self.timeline.submitted.store(sequence, SeqCst);
        state.needs_flush = true;
        let retained = std::mem::take(retained);
        if let Some(fence) = fence.as_ref().filter(|_| retained.is_announced()) {
            (self.engine().agents).submitted(self.timeline.id, sequence, fence);
        }
        match fence {
            Some(fence) => state.flights.push_back(Flight {
                sequence,
                fence,
                retained,
            }),
            // A backend that owes a fence and gives none leaves no moment at which to free.
            None => std::mem::forget(retained.keep),
        }
        Ok(())
    }

    /// Releases what a finished command retained.
    pub(super) fn release_retained(
        &self,
        sequence: u64,
        retained: Retained,
        result: Result<()>,
        pass: &mut Pass,
    ) {
        if retained.is_announced() {
            (self.engine().agents).finished(self.timeline.id, sequence, result);
        }
        if let Some(keep) = retained.keep {
            pass.garbage.push(Box::new(keep));
        }
    }

    /// Fails `sequence` and what is queued behind it.
    pub(super) fn fail(&self, state: &mut State, sequence: u64, error: Error) {
        let on_device = sequence.max(self.timeline.submitted());
        let last = self.options.isolated_failures.then_some(on_device);
        if self.timeline.fail(sequence, error.clone(), last) {
            tracing::debug!(queue = self.timeline.id, sequence, %error, "a command failed");
            state.doubts_followed = true;
            state.native.recover();
        }
    }

    /// Retires the commands whose fences have finished.
    fn reap(&self, state: &mut State, pass: &mut Pass) {
        while let Some(status) = state.flights.front().map(|flight| flight.fence.status())
            && status.is_finished()
            && let Some(flight) = state.flights.pop_front()
        {
            let sequence = flight.sequence;
            if let Status::Failed(error) = status {
                self.fail(state, sequence, error);
            } else if let Some(record) = &flight.retained.record
                && let Some(cell) = &record.times
                && let Some(times) = flight.fence.timestamps()
            {
                cell.get_or_init(|| times);
            }
            let result = self.timeline.failure(sequence).map_or(Ok(()), Err);
            self.release_retained(sequence, flight.retained, result, pass);
            self.timeline.retire(sequence, pass);
        }
    }

    /// Does all that can be done for this queue without waiting.
    pub(super) fn advance(&self, pass: &mut Pass) {
        let Some(mut state) = try_lock(&self.state) else {
            pass.turn.contended = true;
            return;
        };
        if self.is_parked(&mut state) {
            return;
        }
        self.report_progress(&mut state, pass);
        self.reap(&mut state, pass);
        if self.engine().agents.want(Interests::COMMANDS) {
            self.engine().agents.look_for_start(self.timeline.id);
        }
        while self.release_next(&mut state, pass) {
            pass.turn.changed = true;
        }
        self.report_progress(&mut state, pass);
        let goal = self.timeline.wanted().min(self.timeline.submitted());
        pass.turn.watching |= self.fence_after(&mut state, goal).is_some();
        if let Err(error) = state.flush() {
            tracing::warn!(queue = self.timeline.id, %error, "cannot flush");
        }
        self.park(&mut state, pass);
        if self.timeline.is_idle() && std::mem::take(&mut state.is_active) {
            // The caller holds another reference, so this drops nothing under the locks.
            lock(&self.engine().active).remove(&self.timeline.id);
        }
    }

    /// The earliest fence that covers `sequence`, if that is submitted and not retired.
    /// Where there is none yet, this adds a marker behind all that is submitted.
    pub(super) fn fence_after(&self, state: &mut State, sequence: u64) -> Option<Arc<dyn Fence>> {
        let submitted = self.timeline.submitted();
        if sequence <= self.timeline.retired() || sequence > submitted {
            return None;
        }
        let index = state.flights.partition_point(|f| f.sequence < sequence);
        if index == state.flights.len() {
            let fence = state.submit_own(&Op::Marker, submitted);
            state.add_fence(submitted, fence);
        }
        Some(state.flights[index].fence.clone())
    }

    /// A flushed fence to block on for `sequence`, if the device has that command.
    pub(crate) fn blocking_fence(&self, sequence: u64) -> Option<Arc<dyn Fence>> {
        self.flushed_fence(&mut lock(&self.state), sequence)
    }

    /// The same, unless another thread has the queue's lock.
    pub(super) fn ready_fence(&self, sequence: u64) -> Option<Arc<dyn Fence>> {
        self.flushed_fence(&mut *try_lock(&self.state)?, sequence)
    }

    fn flushed_fence(&self, state: &mut State, sequence: u64) -> Option<Arc<dyn Fence>> {
        let fence = self.fence_after(state, sequence)?;
        state.flush().ok().map(|()| fence)
    }

    pub(crate) fn with_native<R>(&self, look: impl FnOnce(&mut dyn backend::Queue) -> R) -> R {
        look(&mut *lock(&self.state).native)
    }

    pub(crate) fn flush(&self) -> Result<()> {
        lock(&self.state).flush()
    }
}

impl State {
    /// Keeps the fence of a command that retains nothing.
    #[inline(never)]
    fn add_fence(&mut self, sequence: u64, fence: Arc<dyn Fence>) {
        let retained = Retained::default();
        self.flights.push_back(Flight {
            sequence,
            fence,
            retained,
        });
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        match std::mem::take(&mut self.needs_flush) {
            true => self.native.flush(),
            false => Ok(()),
        }
    }

    /// Submits work of core's own behind the command `sequence`. A refusal is a failed fence.
    /// Any memory that `op` names must stay valid until the fence has finished.
    pub(super) fn submit_own(&mut self, op: &Op, sequence: u64) -> Arc<dyn Fence> {
        self.needs_flush = true;
        let submission = Submission {
            op,
            sequence,
            after: &[],
            fence: true,
            may_block: false,
        };
        // SAFETY: the operation is a marker, or a copy for a held value wait or a staged transfer,
        // which owns both sides of it until it has seen this fence finish.
        let submitted = unsafe { self.native.submit(&submission) };
        let fence = submitted.and_then(|fence| fence.ok_or_else(no_fence));
        fence.unwrap_or_else(|error| Arc::new(Refused(error)))
    }

    /// Notes that this queue's later commands come after `point`.
    pub(super) fn follow(&mut self, point: Point) {
        self.followed.retain(|known| !known.is_settled());
        match self.followed.iter_mut().find(|p| p.is_on(&point.timeline)) {
            Some(known) => known.sequence = known.sequence.max(point.sequence),
            None if point.timeline.id != 0 => self.followed.push(point),
            None => {}
        }
    }

    /// The same for a command that has not failed, unless many are noted. That only costs a wait.
    pub(super) fn follow_if_few(&mut self, point: Point) {
        if self.followed.len() < MAX_FOLLOWED || self.followed[0].is_settled() {
            self.follow(point);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let queue = self.timeline.id;
        let notice = || Notice::QueueFreed { queue };
        self.engine().agents.notify(Interests::QUEUES, notice);
    }
}

pub(super) fn no_fence() -> Error {
    Error::DeviceLost("the backend gave no fence".into())
}

/// Stands in for the fence of a command that the backend refused.
struct Refused(Error);

impl Fence for Refused {
    fn status(&self) -> Status {
        Status::Failed(self.0.clone())
    }

    fn timestamps(&self) -> Option<Timestamps> {
        None
    }
}
