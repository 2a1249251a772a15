//! The node of an application's graph: a command that can run many times.

use std::fmt;

use super::Node;
use crate::backend::Op;
use crate::command::SharedCall;
use crate::engine::{Request, allocations};
use crate::{Command, Error, Event, Queue, Result};

/// A command that can run many times. It keeps its buffers and its kernel alive.
#[derive(Clone)]
pub struct Step {
    op: Op,
    call: Option<SharedCall>,
}

impl Step {
    /// Checks `command` and keeps it.
    ///
    /// A command that gives a value runs once, and is refused. For a transfer, copy to or from a
    /// pinned [`Buffer`](crate::Buffer). For a host function, use
    /// [`Callback`](crate::command::Callback).
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the command can run only once, and [`Error::Invalid`] if it breaks
    /// a rule of its type. A launch has the errors of [`Queue::launch`] for its arguments and its
    /// grid.
    pub fn new(command: impl Command<Output = ()>) -> Result<Self> {
        Self::of(&command.lower().into_parts().0?)
    }

    pub(super) fn of(request: &Request) -> Result<Self> {
        let runs_once = match request.op {
            Op::HostFn => request.repeat.is_none(),
            Op::Map(_) | Op::Unmap(_) => true,
            _ => request.keep.is_some(),
        };
        if runs_once {
            return Err(Error::Unsupported(format!(
                "`{}` hands a value to the host, so it cannot be part of a graph: copy between \
                 buffers (one may be pinned), and call the host with `Callback`",
                request.op
            )));
        }
        allocations(&request.op, |allocation, _| allocation.note_recorded());
        let (op, call) = (request.op.clone(), request.repeat.clone());
        Ok(Self { op, call })
    }

    /// What it does.
    pub fn op(&self) -> &Op {
        &self.op
    }
}

impl Node for Step {
    fn enqueue(&self, queue: &Queue, after: &[Event]) -> Result<Event> {
        let request = match &self.call {
            Some(call) => Request::repeatable(call.clone()),
            None => self.op.clone().into(),
        };
        queue.submit(request, after)
    }

    fn as_step(&self) -> Option<&Step> {
        self.call.is_none().then_some(self)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.op, f)
    }
}
