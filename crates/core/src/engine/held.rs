//! Commands that core holds back, and the rules for letting them go.
//!
//! A backend only receives work whose dependencies are submitted or complete. Host functions and
//! value waits happen here, once their queue has drained, so no native stream waits on the host.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::hazards::Points;
use super::sampling::Sampler;
use super::stream::{Retained, State};
use super::{Engine, HostCall, Pass, Point, Request, Stream};
use crate::backend::{Fence, Op};
use crate::sync::{lock, try_lock};
use crate::workers::contain;
use crate::{Error, Result, Status};

/// A command with more open dependencies looks at all of them only when one may have failed.
const FEW: usize = 16;

pub(super) struct Held {
    op: Op,
    sequence: u64,
    retained: Retained,
    /// Dependencies that are not yet complete or fenced.
    pending: Points,
    /// `Engine::failed_retirements` when all of them were last looked at.
    failures_seen: Option<u64>,
    /// Listed commands of its own queue. They come first anyway, but may fail while it is held.
    ahead: SmallVec<[u64; 2]>,
    /// Dependencies that the backend will wait for, and their fences.
    fenced: Points,
    fences: SmallVec<[Arc<dyn Fence>; 2]>,
    gate: Gate,
    /// Why the command will be skipped.
    error: Option<Error>,
}

/// The part of a command that core carries out.
enum Gate {
    Open,
    Call(HostCall),
    Calling(Arc<OnceLock<Result<()>>>),
    /// A value wait.
    Polling(Sampler),
    /// A transfer of pageable memory. One that core stages goes on to `Calling`.
    Transfer,
}

enum Dependency {
    Pending,
    Met,
    Fenced(Arc<dyn Fence>),
    Failed(Error),
}

impl Held {
    pub(super) fn new(
        request: Request,
        sequence: u64,
        pending: Points,
        ahead: SmallVec<[u64; 2]>,
        is_gated: bool,
        retained: Retained,
    ) -> Self {
        let gate = match request.call {
            Some(call) => Gate::Call(call),
            None if is_gated && matches!(request.op, Op::Copy(_)) => Gate::Transfer,
            None if is_gated => Gate::Polling(Sampler::default()),
            None => Gate::Open,
        };
        Self {
            op: request.op,
            sequence,
            retained,
            pending,
            failures_seen: None,
            ahead,
            fenced: Points::new(),
            fences: SmallVec::new(),
            gate,
            error: None,
        }
    }

    /// Whether what holds it can ring its queue's alarm: a dependency, or its own job.
    pub(super) fn has_alarm(&self) -> bool {
        self.error.is_none() && (!self.pending.is_empty() || matches!(self.gate, Gate::Calling(_)))
    }

    /// Its number and its open dependencies.
    pub(super) fn awaited(&self) -> (u64, &[Point]) {
        (self.sequence, &self.pending)
    }

    /// Whether something has ended that it must look at.
    pub(super) fn has_news(&self, engine: &Engine) -> bool {
        match &self.gate {
            Gate::Calling(result) => result.get().is_some(),
            _ if self.pending.len() <= FEW => self.pending.iter().any(Point::is_retired),
            _ => {
                self.pending.last().is_some_and(Point::is_retired)
                    || self.failures_seen != Some(engine.failed_retirements.load(SeqCst))
            }
        }
    }

    pub(super) fn is_running(&self, sequence: u64) -> bool {
        self.sequence == sequence && matches!(self.gate, Gate::Calling(_))
    }
}

impl Stream {
    /// Makes sure that the command `sequence` never runs, if it has not begun, and says whether so.
    pub(crate) fn withdraw(&self, sequence: u64, error: &Error) -> bool {
        let mut state = lock(&self.state);
        let held = state.held.iter_mut().find(|it| it.sequence == sequence);
        let held = held.filter(|it| !it.is_running(sequence));
        held.map(|it| it.error.get_or_insert_with(|| error.clone()))
            .is_some()
    }

    /// Submits or skips the first held command if it is ready, and says whether it was.
    pub(super) fn release_next(&self, state: &mut State, pass: &mut Pass) -> bool {
        let Some(mut held) = state.held.pop_front() else {
            return false;
        };
        if !self.prepare(state, &mut held, pass) {
            state.held.push_front(held);
            return false;
        }
        let Held {
            op,
            sequence,
            retained,
            fences,
            error,
            gate,
            ..
        } = &mut *held;
        let was_staged = matches!((&*op, gate), (Op::Copy(_), Gate::Calling(_)));
        if error.is_some() || was_staged {
            let result = error.take().map_or(Ok(()), Err);
            if let Err(error) = &result {
                self.fail(state, *sequence, error.clone());
            }
            self.release_retained(*sequence, std::mem::take(retained), result, pass);
            self.timeline.submitted.store(*sequence, SeqCst);
            self.timeline.retire(*sequence, pass);
        } else if let Err(error) = self.submit(state, op, *sequence, fences, retained) {
            // The caller has its event by now, so the refusal must reach it that way.
            held.error = Some(error);
            state.held.push_front(held);
            return true;
        } else {
            (held.fenced.drain(..)).for_each(|point| state.follow_if_few(point));
        }
        pass.garbage.push(held);
        true
    }

    /// Brings `held` as near to leaving as it can get, and says whether it may.
    fn prepare(&self, state: &mut State, held: &mut Held, pass: &mut Pass) -> bool {
        // An unmap always runs, or the memory would stay mapped for good.
        if held.error.is_none() && !matches!(held.op, Op::Unmap(_)) {
            let mut causes = std::iter::once(&held.sequence).chain(&held.ahead);
            held.error = causes.find_map(|&sequence| self.timeline.failure(sequence));
        }
        if held.error.is_none() {
            self.resolve_all(state, held, pass);
        }
        if held.error.is_none() {
            if !held.pending.is_empty() {
                return false;
            }
            if matches!(held.gate, Gate::Open) {
                return true;
            }
        }
        // Commands retire in order, so one that ends on the host waits for the queue to drain.
        let previous = held.sequence - 1;
        if self.timeline.retired() < previous {
            self.timeline.want(previous);
            return false;
        }
        if held.error.is_some() {
            return true;
        }
        let Some(result) = self.work_gate(state, held, pass) else {
            return false;
        };
        held.error = result.err();
        true
    }

    fn resolve_all(&self, state: &mut State, held: &mut Held, pass: &mut Pass) {
        if held.pending.len() > FEW {
            let failures = Some(self.engine().failed_retirements.load(SeqCst));
            if std::mem::replace(&mut held.failures_seen, failures) == failures {
                while let Some(point) = held.pending.pop()
                    && self.resolve_one(state, held, point, pass)
                {}
                if held.pending.len() > FEW {
                    return;
                }
            }
        }
        for point in std::mem::take(&mut held.pending) {
            self.resolve_one(state, held, point, pass);
        }
    }

    /// Enters a dependency where it now belongs, and says whether it has stopped being pending.
    fn resolve_one(
        &self,
        state: &mut State,
        held: &mut Held,
        point: Point,
        pass: &mut Pass,
    ) -> bool {
        match self.resolve(&point, matches!(held.gate, Gate::Open), pass) {
            Dependency::Pending => {
                held.pending.push(point);
                return false;
            }
            Dependency::Met => {}
            Dependency::Fenced(fence) => {
                held.fenced.push(point);
                held.fences.push(fence);
            }
            Dependency::Failed(error) => {
                held.error.get_or_insert(error);
                // A buffer passes a failure on to each queue once.
                state.follow(point);
            }
        }
        true
    }

    fn resolve(&self, point: &Point, on_device: bool, pass: &mut Pass) -> Dependency {
        if let Some(outcome) = point.outcome() {
            return outcome.map_or_else(Dependency::Failed, |()| Dependency::Met);
        }
        if point.is_on(&self.timeline) {
            let failure = self.timeline.failure(point.sequence);
            return failure.map_or(Dependency::Met, Dependency::Failed);
        }
        let Some(other) = point.timeline.stream.upgrade() else {
            return Dependency::Pending;
        };
        // A poisoned queue may have been told to recover, and then its fences prove nothing.
        let is_shared = on_device && Arc::ptr_eq(&other.context, &self.context);
        let mut dependency = Dependency::Pending;
        match try_lock(&other.state) {
            None => pass.turn.contended = true,
            Some(mut state) if is_shared && point.timeline.failure(point.sequence).is_none() => {
                if let Some(fence) = other.fence_after(&mut state, point.sequence)
                    && !matches!(fence.status(), Status::Failed(_))
                    && state.flush().is_ok()
                {
                    dependency = Dependency::Fenced(fence);
                }
            }
            Some(_) => {}
        }
        if matches!(dependency, Dependency::Pending) {
            pass.turn.changed |= point.timeline.want(point.sequence) || point.is_retired();
        }
        // This may be the last reference, and a queue is not dropped under another's lock.
        pass.garbage.push(Box::new(other));
        dependency
    }

    /// Starts or checks the host's part of a command, and returns its result once there is one.
    fn work_gate(&self, state: &mut State, held: &mut Held, pass: &mut Pass) -> Option<Result<()>> {
        if let Gate::Call(_) = held.gate {
            let result = Arc::new(OnceLock::new());
            let gate = std::mem::replace(&mut held.gate, Gate::Calling(result.clone()));
            if let Gate::Call(call) = gate {
                let origin = (self.timeline.id, held.sequence);
                if held.retained.is_announced() {
                    self.engine().agents.calling(origin.0, origin.1);
                }
                let span = tracing::debug_span!("host_fn", queue = origin.0, sequence = origin.1);
                let alarm = self.alarm(state);
                let job = move || {
                    drop(result.set(span.in_scope(|| contain(call))));
                    alarm.wake();
                };
                self.engine().queue_host_fn(origin, Box::new(job));
            }
        }
        if let (Gate::Transfer, Op::Copy(copy)) = (&held.gate, &held.op)
            && self.stages(&held.op)
            && let Some(stream) = self.timeline.stream.upgrade()
        {
            let (result, copy, sequence) = (Arc::new(OnceLock::new()), copy.clone(), held.sequence);
            held.gate = Gate::Calling(result.clone());
            let alarm = self.alarm(state);
            let job = move || {
                drop(result.set(stream.stage(copy, sequence)));
                alarm.wake();
            };
            (self.engine()).queue_host_fn((self.timeline.id, sequence), Box::new(job));
        }
        match (&mut held.gate, &held.op) {
            (Gate::Calling(result), _) => result.get().cloned(),
            (Gate::Polling(sampler), Op::WaitValue(wait)) => {
                sampler.sample(self, state, (wait, held.sequence), pass)
            }
            _ => Some(Ok(())),
        }
    }
}
