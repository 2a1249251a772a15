//! HIP's implicit order between streams, stated as dependencies, and the host's waits.

use ironwave_core::backend::witness::Fact;
use ironwave_core::command::Marker;
use ironwave_core::{self as core, Queue, Status};
use smallvec::SmallVec;

use crate::state::State;
use crate::work::Work;
use crate::{Error, ErrorCode, Hip, Result, Stream};

pub(crate) type Events = SmallVec<[core::Event; 4]>;

/// The last command of a stream that is gone.
pub(crate) struct Tail {
    pub event: core::Event,
    pub is_blocking: bool,
}

/// Where the next command of a stream goes, and what it follows on other streams.
pub(crate) struct Route {
    pub device: usize,
    pub queue: Queue,
    pub after: Events,
}

impl Route {
    pub fn mark(&self) -> Result<core::Event> {
        Ok(enqueue(&self.queue, &self.after, Marker)?)
    }

    /// All that a command enqueued now would follow.
    pub fn into_tails(mut self) -> Events {
        self.after.push(self.queue.last_event());
        self.after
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

impl State {
    /// The route of a stream that must not be capturing.
    pub fn route(&mut self, stream: Stream) -> Result<Route> {
        let handle = self.resolve(stream)?;
        let stream = self.streams.get(handle)?;
        let (device, queue) = (stream.device, stream.queue.clone());
        if let Some(graph) = stream.capture {
            let cause = "a call that cannot be captured was made on a capturing stream";
            return Err(self.spoil(graph, ErrorCode::StreamCaptureUnsupported, cause));
        }
        self.devices[device].check_fault()?;
        let null = self.devices[device].null_stream;
        let mut after = Events::new();
        if null == Some(handle) {
            self.refuse_implicit_capture(device)?;
            after = self.tails(device, true);
            after.retain(|event| !queue.owns(event));
        } else if let Some(null) = null.filter(|_| stream.is_blocking()) {
            after.push(self.streams.get(null)?.queue.last_event());
        }
        Ok(Route {
            device,
            queue,
            after,
        })
    }

    /// A stream's device, and what a wait for the stream covers: all that new work would follow.
    /// Programs rely on a blocking stream's covering the null stream, even when it has no work.
    pub fn awaited(&mut self, stream: Stream) -> Result<(usize, Events)> {
        let route = self.route(stream)?;
        Ok((route.device, route.into_tails()))
    }

    /// The last command of each stream of `device`, or of each blocking one.
    pub fn tails(&self, device: usize, blocking_only: bool) -> Events {
        let live = self.streams.0.values();
        let live = live.filter(|s| s.device == device && (s.is_blocking() || !blocking_only));
        let gone = self.devices[device].orphans.iter();
        let gone = gone.filter(|tail| tail.is_blocking || !blocking_only);
        let live = live.map(|stream| stream.queue.last_event());
        live.chain(gone.map(|tail| tail.event.clone())).collect()
    }

    /// Refuses a host function's wait if any of `events` is behind that function. The others may
    /// follow that one, so none can be waited for.
    pub fn check_wait(&self, events: &[core::Event]) -> Result {
        let queues = self.streams.0.values().map(|stream| &stream.queue);
        let is_stuck = !events.is_empty()
            && queues.filter(|queue| !queue.may_wait()).any(|held| {
                let is_behind = |event: &core::Event| held.owns(event) && event.outcome().is_none();
                events.iter().any(is_behind)
            });
        let cause = "a host function waits for work that is waiting for that function";
        self.refuse_wait_unless(!is_stuck, cause)
    }

    pub fn refuse_wait_unless(&self, can_end: bool, cause: &'static str) -> Result {
        let result = ErrorCode::IllegalState.unless(can_end, cause);
        result.inspect_err(|_| self.context.runtime().tell(|| Fact::RefusedWait(cause)))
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
        self.run(&work, &route.queue, &route.after).map(Some)
    }

    /// Blocks until all of `events`, which are of `device`, have finished.
    pub(crate) fn wait(&self, device: usize, events: &[core::Event]) -> Result {
        self.state().check_wait(events)?;
        let waited = events.iter().map(core::Event::wait);
        let result = waited.fold(Ok(()), core::Result::and);
        result.map_err(|error| self.note_failure(device, error))
    }

    pub(crate) fn wait_for_device(&self, device: usize) -> Result {
        let tails = self.state().tails(device, false);
        self.wait(device, &tails)?;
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
