//! Capture on a [`Queue`](crate::Queue): diverting its commands into a graph.

use std::sync::{Arc, Weak};

use super::capture::Capture;
use super::{Graph, NodeId, Step};
use crate::backend::Op;
use crate::engine::{Request, Stream};
use crate::sync::atomic::{AtomicBool, Ordering::SeqCst};
use crate::sync::{Mutex, lock};
use crate::{Error, Event, Result, UserEvent};

/// A capture that its queues share. `None` once it has ended.
type Shared = Arc<Mutex<Option<Capture<Step>>>>;

/// What the event of a captured command stands for.
pub(crate) struct Captured {
    capture: Weak<Mutex<Option<Capture<Step>>>>,
    frontier: Vec<NodeId>,
}

/// One queue's part in a capture.
#[derive(Default)]
pub(crate) struct Recorder {
    /// Spares the fast path the lock.
    may_be_recording: AtomicBool,
    current: Mutex<Option<Shared>>,
}

fn invalid(reason: &str) -> Error {
    Error::invalid("capture", reason)
}

impl Recorder {
    /// The capture that the queue is in, unless that has ended.
    fn capture(&self) -> Option<Shared> {
        if !self.may_be_recording.load(SeqCst) {
            return None;
        }
        let mut current = lock(&self.current);
        current.take_if(|shared| lock(shared).is_none());
        self.may_be_recording.store(current.is_some(), SeqCst);
        current.clone()
    }

    fn enter(&self, shared: Shared) {
        let mut current = lock(&self.current);
        *current = Some(shared);
        self.may_be_recording.store(true, SeqCst);
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.capture().is_some()
    }

    pub(crate) fn begin(&self, queue: u64) -> Result<()> {
        if self.is_recording() {
            return Err(invalid("the queue is being captured already"));
        }
        self.enter(Arc::new(Mutex::new(Some(Capture::new(queue)))));
        Ok(())
    }

    pub(crate) fn end(&self, queue: u64) -> Result<Graph> {
        let shared = self.capture();
        let shared = shared.ok_or_else(|| invalid("the queue is not being captured"))?;
        let capture = lock(&shared).take_if(|capture| capture.origin() == queue);
        let capture =
            capture.ok_or_else(|| invalid("it began on another queue, and ends there"))?;
        Ok(capture.finish()?)
    }

    /// Records a command, if the queue is in a capture or joins one by waiting for `after`.
    #[inline]
    pub(crate) fn divert(
        &self,
        stream: &Stream,
        request: &Request,
        after: &[Event],
    ) -> Option<Result<Event>> {
        let may_record = self.may_be_recording.load(SeqCst) || !after.is_empty();
        may_record.then(|| self.take(stream, request, after))?
    }

    fn take(&self, stream: &Stream, request: &Request, after: &[Event]) -> Option<Result<Event>> {
        let joined = || {
            let mut captures = after.iter().filter_map(|e| e.captured()?.capture.upgrade());
            let shared = captures.find(|shared| lock(shared).is_some())?;
            self.enter(shared.clone());
            Some(shared)
        };
        let shared = self.capture().or_else(joined)?;
        let frontier = {
            let mut guard = lock(&shared);
            let capture = guard.as_mut()?;
            // A graph with a command missing would do something else than the program says.
            record(capture, &shared, stream, request, after)
                .inspect_err(|error| capture.invalidate(format!("a command failed: {error}")))
        };
        Some(frontier.map(|frontier| {
            let capture = Arc::downgrade(&shared);
            let reason = "its command was captured: launch the graph, and wait for that";
            let never = UserEvent::failed(stream.engine(), Error::invalid("event", reason));
            never.with_captured(Captured { capture, frontier })
        }))
    }
}

/// Adds a command to a capture, and returns its queue's new frontier.
fn record(
    capture: &mut Capture<Step>,
    shared: &Shared,
    stream: &Stream,
    request: &Request,
    after: &[Event],
) -> Result<Vec<NodeId>> {
    let queue = stream.timeline.id;
    capture.validity()?;
    stream.check_context(&request.op)?;
    for event in after {
        let is_ours = |captured: &&Captured| captured.capture.as_ptr() == Arc::as_ptr(shared);
        let outside = || invalid("a graph cannot wait for an event from outside its capture");
        let captured = event.captured().filter(is_ours).ok_or_else(outside)?;
        capture.join(queue, &captured.frontier);
    }
    if !matches!(request.op, Op::Marker) {
        capture.add(queue, Step::of(request)?)?;
    }
    Ok(capture.frontier(queue).to_vec())
}
