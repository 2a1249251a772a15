//! HIP's implicit order between streams, stated as dependencies, and the host's waits.

use std::sync::{Arc, Mutex};

use ironwave_core::backend::observer::{Call, GraphRole, RuntimeEvent};
use ironwave_core::command::Marker;
use ironwave_core::{self as core, Queue, Status};
use smallvec::SmallVec;

use crate::backlog::{Backlog, Waiter};
use crate::state::{State, lock};
use crate::work::Work;
use crate::{Error, ErrorCode, Hip, Result, Stream};

pub(crate) type Events = SmallVec<[core::Event; 4]>;

/// Where the next command of a stream goes, and what it follows on other streams.
pub(crate) struct Route {
    pub device: usize,
    pub queue: Queue,
    pub after: Events,
    backlog: Arc<Mutex<Backlog>>,
    stream: Stream,
    is_blocking: bool,
    /// For the null stream, the moment at which `after` was taken from the backlog.
    covers: Option<u64>,
    role: Option<GraphRole>,
}

impl Route {
    /// Has `enqueue` add a command to the queue behind `after`.
    pub fn follow<R>(
        &self,
        enqueue: impl FnOnce(&Queue, &[core::Event]) -> Result<R>,
    ) -> Result<R> {
        Call::in_role(self.role, || enqueue(&self.queue, &self.after)).inspect(|_| self.cover())
    }

    pub fn mark(&self) -> Result<core::Event> {
        self.follow(|queue, after| Ok(enqueue(queue, after, Marker)?))
    }

    /// Notes that the stream's later commands follow `after` without naming it.
    pub fn cover(&self) {
        if let Some(then) = self.covers {
            lock(&self.backlog).cover(Waiter::NullStream, then);
        }
    }

    /// All that a command enqueued now would follow. Programs rely on a wait for a blocking
    /// stream's covering the null stream, even when it has no work.
    pub fn tails(&self) -> Events {
        let earlier = self.after.iter().cloned();
        earlier.chain([self.queue.last_event()]).collect()
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        lock(&self.backlog).end(self.stream, self.is_blocking);
    }
}

pub(crate) fn enqueue<C: core::Command>(
    queue: &Queue,
    after: &[core::Event],
    command: C,
) -> core::Result<core::Event> {
    let enqueued = queue.enqueue_after(after, command);
    Ok(enqueued.map_err(|failed| failed.error)?.event())
}

/// Has `run` enqueue each of `parts` behind the one before, and gives the end of the last. If one is
/// refused, those before it have finished, so that none still uses the caller's memory.
pub(crate) fn in_turn<T>(
    parts: &[T],
    queue: &Queue,
    after: &[core::Event],
    mut run: impl FnMut(&T, &[core::Event]) -> Result<core::Event>,
) -> Result<core::Event> {
    let Some((first, others)) = parts.split_first() else {
        return Ok(enqueue(queue, after, Marker)?);
    };
    others.iter().try_fold(run(first, after)?, |last, part| {
        run(part, std::slice::from_ref(&last)).inspect_err(|_| _ = last.wait())
    })
}

impl State {
    /// The route of a stream that must not be capturing.
    pub fn route(&mut self, stream: Stream) -> Result<Route> {
        let handle = self.resolve(stream)?;
        let role = self.role_beside_capture(stream <= Stream::PER_THREAD);
        let stream = self.streams.get(handle)?;
        let (device, queue) = (stream.device, stream.queue.clone());
        if let Some(graph) = stream.capture {
            let cause = "a call that cannot be captured was made on a capturing stream";
            return Err(self.spoil(graph, ErrorCode::StreamCaptureUnsupported, cause));
        }
        self.devices[device].check_fault()?;
        let cause = "the stream's execution context is destroyed";
        ErrorCode::StreamDetached.unless(!stream.is_detached, cause)?;
        let (null, is_blocking) = (self.devices[device].null_stream, stream.is_blocking());
        let (mut after, mut covers) = (Events::new(), None);
        if null == Some(handle) {
            self.refuse_implicit_capture(device)?;
            let (tails, then) = self.tails(device, Waiter::NullStream);
            after.extend(tails.into_iter().filter(|event| !queue.owns(event)));
            covers = Some(then);
        } else if let Some(null) = null.filter(|_| is_blocking) {
            after.push(self.streams.get(null)?.queue.last_event());
        }
        let backlog = self.devices[device].backlog.clone();
        lock(&backlog).begin(handle, is_blocking);
        Ok(Route {
            device,
            queue,
            after,
            backlog,
            stream: handle,
            is_blocking,
            covers,
            role,
        })
    }

    /// The last command of each stream of `device` that `waiter` has yet to wait for, and the moment
    /// in the device's backlog.
    pub fn tails(&self, device: usize, waiter: Waiter) -> (Events, u64) {
        let backlog = lock(&self.devices[device].backlog);
        let last = |(stream, last): (Stream, Option<&core::Event>)| {
            let live = || Some(self.streams.0.get(&stream)?.queue.last_event());
            last.cloned().or_else(live)
        };
        (
            backlog.streams(waiter).filter_map(last).collect(),
            backlog.now(),
        )
    }

    /// Refuses a host function's wait if any of `events` is behind that function. The others may
    /// follow that one, so none can be waited for.
    pub fn check_wait(&self, events: &[core::Event]) -> Result {
        let cause = "a host function waits for work that is waiting for that function";
        self.refuse_wait_unless(events.iter().all(core::Event::may_wait), cause)
    }

    pub fn refuse_wait_unless(&self, can_end: bool, cause: &'static str) -> Result {
        let result = ErrorCode::IllegalState.unless(can_end, cause);
        result.inspect_err(|_| {
            self.context
                .runtime()
                .emit(|| RuntimeEvent::RefusedWait(cause))
        })
    }
}

impl Hip {
    /// Adds `work` to the capture that `stream` is in, or else runs it.
    pub(crate) fn submit(&self, stream: Stream, work: Work) -> Result<Option<core::Event>> {
        let mut state = self.state();
        if state.is_capturing(stream)? {
            return state.capture(stream, work).map(|()| None);
        }
        let route = state.route(stream)?;
        drop(state);
        route.follow(|queue, after| self.run(&work, queue, after).map(Some))
    }

    /// Blocks until all of `events`, which are of `device`, have finished.
    pub(crate) fn wait(&self, device: usize, events: &[core::Event]) -> Result {
        self.state().check_wait(events)?;
        let waited = events.iter().map(core::Event::wait);
        let result = waited.fold(Ok(()), core::Result::and);
        result.map_err(|error| self.note_failure(device, error))
    }

    /// Blocks until all that the next command of `route` would follow has finished.
    pub(crate) fn wait_for_route(&self, route: &Route) -> Result {
        self.wait(route.device, &route.tails())
            .inspect(|()| route.cover())
    }

    pub(crate) fn wait_for_device(&self, device: usize) -> Result {
        let (tails, then) = self.state().tails(device, Waiter::Host);
        self.wait(device, &tails)?;
        lock(&self.state().devices[device].backlog).cover(Waiter::Host, then);
        self.release_pools(device);
        self.state().devices[device].check_fault()
    }

    /// Whether all of `events` have finished.
    pub(crate) fn query(&self, device: usize, events: &[core::Event]) -> Result<bool> {
        for event in events {
            match event.status() {
                Status::Complete => {}
                Status::Failed(error) => return Err(self.note_failure(device, error)),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// A failed command leaves its device unusable. A refused wait does not.
    fn note_failure(&self, device: usize, error: core::Error) -> Error {
        match error {
            core::Error::Deadlock(_) => error.into(),
            _ => (self.state().devices[device]
                .fault
                .get_or_insert(error.into()))
            .clone(),
        }
    }
}
