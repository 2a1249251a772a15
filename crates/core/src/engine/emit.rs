//! Emitting what the program does to a backend's observer. With no observer each of these is one branch.

use std::sync::Arc;

use super::hazards::Points;
use super::poller::MAX_PAUSE;
use super::stepping::Drive;
use super::{Engine, Point, Request, Stream};
use crate::backend::observer::{
    Call, Cause, CommandId, Enqueued, Manner, Observer, RuntimeEvent, Tracked, UserEventId, Verdict,
};
use crate::backend::{Op, Storage};
use crate::sync::thread;
use crate::{Buffer, Event, Queue, Result, Runtime};

impl Point {
    pub(crate) fn id(&self) -> CommandId {
        CommandId {
            queue: self.timeline.id,
            sequence: self.sequence,
        }
    }

    /// It, or with `is_tail` all of its queue up to it.
    pub(crate) fn cause(&self, is_tail: bool) -> Cause {
        match (self.timeline.id, is_tail) {
            (0, _) => Cause::User(UserEventId(Arc::downgrade(&self.timeline))),
            (_, true) => Cause::Through(self.id()),
            (_, false) => Cause::Command(self.id()),
        }
    }
}

impl Engine {
    #[inline]
    pub(crate) fn emit<'a>(&self, event: impl FnOnce() -> RuntimeEvent<'a>) {
        if let Some(observer) = &self.observer {
            observer.on_event(event());
        }
    }

    pub(crate) fn run_out(self: &Arc<Self>) {
        let Some(stepping) = &self.stepping else {
            return;
        };
        let _attended = self.slow_call();
        loop {
            match self.drive(stepping, || false) {
                Drive::Done | Drive::Idle => return,
                Drive::Frozen => thread::sleep(MAX_PAUSE),
                Drive::Moved => {}
            }
        }
    }
}

impl Stream {
    /// Tells of the command `at`, which follows `after` and the `users` of its buffers.
    #[cold]
    pub(super) fn emit_enqueued(
        &self,
        observer: &dyn Observer,
        (request, at): (&Request, &Point),
        after: &[Event],
        users: &Points,
    ) {
        let is_set = |event: &&Event| event.point().timeline.id == 0 && event.point().is_retired();
        let listed = after.iter().filter(|event| !is_set(event));
        let users = users.iter().map(|user| user.cause(true));
        let after: Vec<Cause> = listed.map(Event::cause).chain(users).collect();
        let (manner, options) = (Manner::take(), &self.options);
        observer.on_event(RuntimeEvent::Enqueued(Enqueued {
            id: at.id(),
            device: self.context.devices[options.device].index(),
            op: &request.op,
            call: Call::current().unwrap_or_else(|| method(&request.op)),
            after: &after,
            is_in_order: manner.is_in_order || options.automatic_order,
            is_automatic: options.automatic_order,
            owns_host_memory: manner.owns_host_memory
                || request.keep.is_some()
                || request.may_block,
            batch: options.batch,
        }));
    }
}

/// The method of [`Queue`] that makes `op`.
fn method(op: &Op) -> &'static str {
    match op {
        Op::Copy(copy) if matches!(copy.src.storage, Storage::Host(_)) => "Queue::write",
        Op::Copy(copy) if matches!(copy.dst.storage, Storage::Host(_)) => "Queue::read",
        Op::Copy(_) => "Queue::copy",
        Op::Fill(_) => "Queue::fill",
        Op::Launch(_) => "Queue::launch",
        Op::WriteValue(_) => "Queue::write_value",
        Op::WaitValue(_) => "Queue::wait_value",
        Op::HostFn => "Queue::host_fn",
        Op::Map(_) | Op::Unmap(_) => "Queue::map",
        _ => "Queue::enqueue",
    }
}

impl Event {
    /// Emits a [`RuntimeEvent`] about this event.
    #[inline]
    pub(crate) fn emit(&self, event: for<'a> fn(&'a Cause) -> RuntimeEvent<'a>) {
        if let Some(observer) = &self.point().timeline.engine.observer {
            observer.on_event(event(&self.cause()));
        }
    }

    /// Has the backend look at a wait that is not over. An error ends the wait.
    pub(crate) fn check_stall(&self, is_blocked: bool) -> Result<()> {
        let engine = &self.point().timeline.engine;
        if let Some(stepping) = &engine.stepping
            && !self.point().is_retired()
            && engine.has_no_jobs()
            && (stepping.stepper.on_unfinished_wait(is_blocked) && is_blocked)
        {
            engine.rouse_poller();
        }
        let Some(observer) = engine
            .observer
            .as_ref()
            .filter(|_| !self.point().is_retired())
        else {
            return Ok(());
        };
        match observer.judge(&self.cause()) {
            Some(Verdict::Refuse(error)) => return Err(error),
            Some(Verdict::Fail(UserEventId(user), error)) => {
                if let Some(timeline) = user.upgrade() {
                    engine.finish_user_event(&timeline, Some(error));
                    engine.settle();
                }
            }
            None => {}
        }
        // The poller has stalled waiters ask again.
        engine.rouse_poller();
        Ok(())
    }

    /// Whether the command has succeeded, and a list of what later work must follow may drop it.
    #[doc(hidden)]
    pub fn is_forgettable(&self) -> bool {
        let observer = self.point().timeline.engine.observer.as_ref();
        self.outcome() == Some(Ok(())) && observer.is_none_or(|it| it.is_known(self.point().id()))
    }
}

/// Tells the observer, when it is dropped, that the host has learnt of the end of some commands.
pub(crate) struct SyncGuard(pub(crate) Vec<Point>);

impl Drop for SyncGuard {
    fn drop(&mut self) {
        for point in self.0.iter().filter(|point| point.is_retired()) {
            if let Some(observer) = &point.timeline.engine.observer {
                observer.on_event(RuntimeEvent::Synchronized(&point.cause(true)));
            }
        }
    }
}

#[doc(hidden)]
impl Runtime {
    /// Tells the backend's [`Observer`], if it has one, what only an API surface knows.
    pub fn emit<'a>(&self, event: impl FnOnce() -> RuntimeEvent<'a>) {
        self.engine().emit(event);
    }

    /// Whether the backend has an [`Observer`].
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.engine().observer.is_some()
    }

    /// Notes that the current [`Call`] has made an object that the program should release.
    pub fn track(&self, noun: &'static str, bytes: usize) -> Option<Tracked> {
        let call = Call::current().unwrap_or("the program");
        Tracked::new(self.engine(), noun, call, bytes)
    }
}

#[doc(hidden)]
impl Queue {
    /// Its number in the runtime.
    pub fn id(&self) -> u64 {
        self.last_event().point().timeline.id
    }
}

#[doc(hidden)]
impl<T> Buffer<T> {
    /// Tells the observer that the allocation has a new owner, whose commands must follow `at`.
    pub fn note_allocated(&self, at: Option<&Event>) {
        let at = at.map(|event| event.point().id());
        self.emit(|memory| RuntimeEvent::Allocated { memory, at });
    }

    /// Tells the observer that the program has freed the allocation behind `at`, or else now.
    pub fn note_freed(&self, at: Option<&Event>) {
        let at = at.map(|event| event.point().id());
        self.emit(|memory| RuntimeEvent::Freed { memory, at });
    }

    /// Tells the observer that other devices' kernels need peer access to use the allocation,
    /// but for the `guests`. Each bit is a [`Device::index`](crate::Device::index).
    pub fn note_confined(&self, guests: u64) {
        self.emit(|memory| RuntimeEvent::Confined { memory, guests });
    }

    /// Tells the observer that a transfer of `len` bytes at `offset` is refused for leaving it.
    pub fn note_overrun(&self, offset: usize, len: usize, reason: &str) {
        let start = self.region.offset.saturating_add(offset) as u64;
        self.emit(|memory| RuntimeEvent::RefusedTransfer {
            bytes: Some((memory, start..start.saturating_add(len as u64))),
            reason,
        });
    }

    pub(crate) fn emit<'a>(&self, event: impl FnOnce(u64) -> RuntimeEvent<'a>) {
        let allocation = &self.region.allocation;
        allocation.context().engine.emit(|| event(allocation.id()));
    }
}
