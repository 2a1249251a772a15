//! One queue's commands, from enqueue to retirement.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::hazards::{self, Points};
use super::held::Held;
use super::progress::Watcher;
use super::{Engine, Pass, Point, Timeline};
use crate::agent::{Agents, Interests, Notice, Record};
use crate::backend::{self, Fence, Op, Submission};
use crate::command::SharedCall;
use crate::context::ContextCore;
use crate::sync::{Mutex, lock, try_lock};
use crate::{Error, Event, Features, MemoryKind, QueueOptions, Result, Status, Timestamps};

/// How often an enqueue looks for finished commands, so that a queue nobody waits on stays small.
const REAP_INTERVAL: u64 = 64;

pub(crate) type HostCall = Box<dyn FnOnce() + Send>;

/// A validated command.
pub(crate) struct Request {
    pub(crate) op: Op,
    /// Owns the host memory that `op` points to.
    pub(crate) keep: Option<Arc<dyn Any + Send + Sync>>,
    /// The body of an [`Op::HostFn`].
    pub(crate) call: Option<HostCall>,
    /// The same body, if it can run again.
    pub(crate) repeat: Option<SharedCall>,
    /// It is a map that neither follows the memory's other uses nor refuses them.
    pub(crate) is_raw_map: bool,
    /// The caller is about to wait for it, so the driver may block in its submission.
    pub(crate) may_block: bool,
}

impl Request {
    pub(crate) fn repeatable(function: SharedCall) -> Self {
        Self {
            repeat: Some(function.clone()),
            call: Some(Box::new(move || function())),
            ..Op::HostFn.into()
        }
    }
}

impl From<Op> for Request {
    fn from(op: Op) -> Self {
        Self {
            op,
            keep: None,
            call: None,
            repeat: None,
            is_raw_map: false,
            may_block: false,
        }
    }
}

/// What a command carries until it retires.
#[derive(Default)]
pub(super) struct Cargo {
    may_block: bool,
    keep: Option<Arc<dyn Any + Send + Sync>>,
    record: Option<Arc<Record>>,
}

impl Cargo {
    /// Whether agents were told of the command, and so are owed its end.
    pub(super) fn is_announced(&self) -> bool {
        self.record.as_ref().is_some_and(|it| it.is_announced())
    }
}

/// A submitted command that has a fence.
pub(super) struct Flight {
    pub(super) sequence: u64,
    pub(super) fence: Arc<dyn Fence>,
    cargo: Cargo,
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
    followed: Points,
    /// A failure may have skipped the waits that `followed` records.
    doubts_followed: bool,
    pub(super) needs_flush: bool,
    is_active: bool,
    pub(super) nap: super::crowd::Nap,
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
                nap: Default::default(),
            }),
        })
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.timeline.engine
    }

    /// Adds a command that follows `after`. On an error nothing of it reaches the device.
    pub(crate) fn enqueue(
        self: &Arc<Self>,
        mut request: Request,
        after: &[Event],
    ) -> Result<Event> {
        let engine = self.engine();
        self.check_context(&request.op)?;
        let _turn = engine.stepping.as_ref().map(|it| it.begin_call());
        let is_gated = self.is_gated(&request);
        if request.call.is_some() {
            engine.expect_unprompted_progress();
        }

        let mut state = lock(&self.state);
        let sequence = self.timeline.enqueued() + 1;
        let timeline = self.timeline.clone();
        let point = Point { timeline, sequence };
        let mut deps = self.unmet(after)?;
        self.add_hazards(&mut state, &request, &point, after, &mut deps)?;
        self.timeline.enqueued.store(sequence, SeqCst);
        if !std::mem::replace(&mut state.is_active, true) {
            lock(&engine.active).insert(self.timeline.id, self.clone());
        }
        tracing::trace!(queue = self.timeline.id, sequence, op = %request.op, "enqueue");
        let is_observed = engine.agents.want(Agents::ENQUEUE);
        let mut cargo = Cargo {
            may_block: false,
            keep: request.keep.take(),
            record: match is_observed {
                true => self.announce(&request.op, &point, after, &deps),
                false => self.options.times(&request.op).then(Record::timed),
            },
        };
        let event = Event::new(point, cargo.record.clone());
        let should_reap = cargo.keep.is_some() || sequence.is_multiple_of(REAP_INTERVAL);
        let mut needs_turn = false;

        let mut pass = Pass::default();
        let mut result = Ok(());
        if deps.is_empty() && state.held.is_empty() && !is_gated && !self.timeline.is_poisoned() {
            cargo.may_block = request.may_block;
            result = self.submit(&mut state, &request.op, sequence, &[], &mut cargo);
            if result.is_err() {
                // Other queues may know this number by now, so it stays, as a no-op.
                lock(&engine.hazards).withdraw(&request.op);
                self.timeline.submitted.store(sequence, SeqCst);
                self.unload(sequence, cargo, result.clone(), &mut pass);
            }
            if should_reap {
                self.reap(&mut state, &mut pass);
            }
        } else {
            needs_turn |= state.held.is_empty();
            let listed = after.iter().map(Event::point);
            let ahead = listed.filter(|point| point.is_on(&self.timeline));
            let ahead = ahead.map(|point| point.sequence).collect();
            let held = Held::new(request, sequence, deps, ahead, is_gated, cargo);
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
            stepping.stepper.relieve();
        }
        result.map(|()| event)
    }

    /// Checks that everything in `op` belongs to this queue's context.
    pub(crate) fn check_context(&self, op: &Op) -> Result<()> {
        let foreign = |what| Error::invalid(what, "it belongs to another context than the queue");
        if let Op::Launch(launch) = op
            && !Arc::ptr_eq(launch.kernel.context(), &self.context)
        {
            return Err(foreign("kernel"));
        }
        let mut result = Ok(());
        hazards::allocations(op, |allocation, writes| {
            if !Arc::ptr_eq(allocation.context(), &self.context) {
                result = Err(foreign("buffer"));
            } else if !writes && allocation.kind() == MemoryKind::External {
                result = Err(Error::invalid("buffer", "external memory cannot be read"));
            }
        });
        result
    }

    /// Those of `after` that a new command has yet to wait for. The queue's lock must be held.
    fn unmet(&self, after: &[Event]) -> Result<Points> {
        let mut deps = Points::new();
        for point in after.iter().map(Event::point) {
            if !Arc::ptr_eq(&point.timeline.engine, self.engine()) {
                return Err(Error::invalid("event", "it belongs to another runtime"));
            }
            // What the device has of this queue comes first anyway, and fails what is behind it.
            let is_ahead =
                point.is_on(&self.timeline) && point.sequence <= self.timeline.submitted();
            let is_met = is_ahead || point.is_retired();
            if !is_met || point.timeline.failure(point.sequence).is_some() {
                deps.push(point.clone());
            }
        }
        Ok(deps)
    }

    /// Whether core, and not the device, carries out `request` or says when it starts.
    fn is_gated(&self, request: &Request) -> bool {
        let features = || self.context.devices[self.options.device].info().features;
        match &request.op {
            Op::HostFn => true,
            Op::Copy(copy) => self.holds_transfer(request, copy),
            Op::WaitValue(_) => !features().contains(Features::NATIVE_VALUE_WAIT),
            _ => false,
        }
    }

    fn add_hazards(
        &self,
        state: &mut State,
        request: &Request,
        at: &Point,
        after: &[Event],
        deps: &mut Points,
    ) -> Result<()> {
        if state.doubts_followed {
            state.doubts_followed = self.timeline.is_poisoned();
            state.followed.retain(|point| point.is_retired());
        }
        let automatic = self.options.automatic_order;
        let (witness, mut users) = (self.engine().witness.as_deref(), Points::new());
        lock(&self.engine().hazards).enter(request, at, automatic, witness, |point| {
            if witness.is_some() {
                users.push(point.clone());
                if point.is_settled() {
                    return;
                }
            }
            let covers = |p: &Point| p.is_on(&point.timeline) && p.sequence >= point.sequence;
            if !state.followed.iter().chain(deps.iter()).any(covers) {
                deps.push(point.clone());
            }
        })?;
        if let Some(witness) = witness {
            self.testify(witness, (request, at), after, &users);
        }
        Ok(())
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

    /// Hands the next command, and its cargo, to the backend.
    pub(super) fn submit(
        &self,
        state: &mut State,
        op: &Op,
        sequence: u64,
        after: &[Arc<dyn Fence>],
        cargo: &mut Cargo,
    ) -> Result<()> {
        let has_cargo = cargo.keep.is_some() || cargo.record.is_some();
        let fence = has_cargo || sequence <= self.timeline.wanted() || matches!(op, Op::Marker);
        let submission = Submission {
            op,
            sequence,
            after,
            fence,
            may_block: cargo.may_block,
        };
        // SAFETY: lowering and `check_context` validated the operation. Its allocations and its kernel
        // outlive the command through `Engine::dispose`, and its host memory through the flight's
        // cargo or a caller that blocks until the command has retired.
        let fence = unsafe { state.native.submit(&submission) }?;
        self.timeline.submitted.store(sequence, SeqCst);
        state.needs_flush = true;
        let cargo = std::mem::take(cargo);
        if let Some(fence) = fence.as_ref().filter(|_| cargo.is_announced()) {
            (self.engine().agents).submitted(self.timeline.id, sequence, fence);
        }
        match fence {
            Some(fence) => state.flights.push_back(Flight {
                sequence,
                fence,
                cargo,
            }),
            // A backend that owes a fence and gives none leaves no moment at which to free.
            None => std::mem::forget(cargo.keep),
        }
        Ok(())
    }

    /// Releases what a finished command carried.
    pub(super) fn unload(&self, sequence: u64, cargo: Cargo, result: Result<()>, pass: &mut Pass) {
        if cargo.is_announced() {
            (self.engine().agents).finished(self.timeline.id, sequence, result);
        }
        if let Some(keep) = cargo.keep {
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
            } else if let Some(record) = &flight.cargo.record
                && let Some(cell) = &record.times
                && let Some(times) = flight.fence.timestamps()
            {
                cell.get_or_init(|| times);
            }
            let result = self.timeline.failure(sequence).map_or(Ok(()), Err);
            self.unload(sequence, flight.cargo, result, pass);
            self.timeline.retire(sequence, pass);
        }
    }

    /// Does all that can be done for this queue without waiting.
    pub(super) fn advance(&self, pass: &mut Pass) {
        let Some(mut state) = try_lock(&self.state) else {
            pass.turn.contended = true;
            return;
        };
        if self.is_asleep(&mut state) {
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
        self.doze(&mut state, pass);
        let is_idle = self.timeline.retired() == self.timeline.enqueued();
        if is_idle && std::mem::take(&mut state.is_active) {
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
            state.flights.push_back(Flight {
                sequence: submitted,
                fence,
                cargo: Cargo::default(),
            });
        }
        Some(state.flights[index].fence.clone())
    }

    /// A flushed fence to block on for `sequence`, if the device has that command.
    pub(crate) fn blocking_fence(&self, sequence: u64) -> Option<Arc<dyn Fence>> {
        let mut state = lock(&self.state);
        let fence = self.fence_after(&mut state, sequence)?;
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
        let missing = || Error::DeviceLost("the backend gave no fence".into());
        let fence = submitted.and_then(|fence| fence.ok_or_else(missing));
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
}

impl Drop for Stream {
    fn drop(&mut self) {
        let queue = self.timeline.id;
        let notice = || Notice::QueueFreed { queue };
        self.engine().agents.notify(Interests::QUEUES, notice);
    }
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
