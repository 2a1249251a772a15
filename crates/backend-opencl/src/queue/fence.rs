//! A fence over a native event.

use std::sync::{Arc, OnceLock};

use ironwave_core::backend::Fence;
use ironwave_core::{Result, Status, Timestamps};
use opencl_sys as cl;

use crate::context::Shared;
use crate::sys::{self, Call, call, check, query};

pub(super) struct ClFence {
    first: Option<sys::Event>,
    /// `None` if the command had ended by the time of its fence.
    last: Option<sys::Event>,
    outcome: OnceLock<Result<()>>,
    context: Arc<Shared>,
}

impl ClFence {
    /// The fence of an operation whose native commands run from `first` to `last`.
    pub fn new(context: Arc<Shared>, first: Option<sys::Event>, last: sys::Event) -> Self {
        Self {
            first,
            last: Some(last),
            outcome: OnceLock::new(),
            context,
        }
    }

    /// The fence of a queue that has been waited for.
    pub fn ended(context: Arc<Shared>, outcome: Result<()>) -> Self {
        Self {
            first: None,
            last: None,
            outcome: outcome.and_then(|()| context.usable()).into(),
            context,
        }
    }

    pub fn event(&self) -> Option<cl::cl_event> {
        self.last.as_ref().map(sys::Event::raw)
    }

    /// The event's execution status. A negative one is the command's error.
    fn poll(&self) -> Call<i32> {
        let Some(event) = self.event() else {
            return Ok(cl::CL_COMPLETE);
        };
        let what = cl::CL_EVENT_COMMAND_EXECUTION_STATUS;
        // SAFETY: the event is alive.
        let status: i32 = unsafe { query!(clGetEventInfo(event, what)) }.value()?;
        check("clGetEventInfo", status.min(0)).map(|()| status)
    }

    fn settle(&self, ended: Call) -> &Result<()> {
        self.outcome.get_or_init(|| match ended {
            // A driver may complete the commands that follow a failed one.
            Ok(()) => self.context.usable(),
            Err(refusal) => Err(self.context.lose(refusal)),
        })
    }
}

impl Fence for ClFence {
    fn status(&self) -> Status {
        let outcome = match self.outcome.get() {
            Some(outcome) => outcome,
            None => match self.poll() {
                Ok(cl::CL_COMPLETE) => self.settle(Ok(())),
                Ok(cl::CL_RUNNING) => return Status::Running,
                Ok(_) => return Status::Submitted,
                Err(refusal) => self.settle(Err(refusal)),
            },
        };
        match outcome {
            Ok(()) => Status::Complete,
            Err(error) => Status::Failed(error.clone()),
        }
    }

    fn wait(&self) {
        if let (None, Some(event)) = (self.outcome.get(), self.event()) {
            // SAFETY: the list is one event, which is alive.
            let waited = unsafe { call!(clWaitForEvents(1, &raw const event)) };
            // The event's own status says more than the wait's.
            let _ = self.settle(self.poll().and(waited));
        }
    }

    fn timestamps(&self) -> Option<Timestamps> {
        let time = |event: &sys::Event, what: u32| -> Option<u64> {
            let event = event.raw();
            // SAFETY: the event is alive.
            let time = unsafe { query!(clGetEventProfilingInfo(event, what)) };
            time.value().ok()
        };
        let last = self.last.as_ref()?;
        let first = self.first.as_ref().unwrap_or(last);
        Some(Timestamps::new(
            time(first, cl::CL_PROFILING_COMMAND_QUEUED)?,
            time(first, cl::CL_PROFILING_COMMAND_START)?,
            time(last, cl::CL_PROFILING_COMMAND_END)?,
        ))
    }
}
