//! The native commands that make up one operation.

use std::any::Any;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ironwave_core::backend::{Fence, Submission};
use ironwave_core::{Error, Result};
use opencl_sys as cl;
use smallvec::SmallVec;

use super::ClQueue;
use super::fence::ClFence;
use crate::context::Shared;
use crate::device::ClDevice;
use crate::sys::{self, Call};

/// The first step waits for the operation's dependencies, and the last one is its fence.
pub(super) struct Steps<'a> {
    queue: &'a ClQueue,
    waits: SmallVec<[cl::cl_event; 8]>,
    fence: bool,
    /// The submission waits for the steps, so they need no event.
    pub blocks: bool,
    /// The call of the last step has returned only once that was done.
    pub has_ended: bool,
    started: bool,
    /// The first step's event, where it is not the last and its time is wanted.
    first: Option<sys::Event>,
    last: Option<sys::Event>,
}

/// Adds a step: a `clEnqueue*` call, less its queue, its wait list and its event.
macro_rules! enqueue {
    ($steps:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $steps.add(|queue, count, waits, event| {
            $crate::sys::call!($name(queue, $($arg,)* count, waits, event))
        })
    };
}

pub(super) use enqueue;

impl<'a> Steps<'a> {
    #[inline(always)]
    pub fn new(queue: &'a ClQueue, submission: &Submission<'a>) -> Result<Self> {
        let mut waits = SmallVec::new();
        for fence in submission.after {
            let fence = (&**fence as &dyn Any).downcast_ref::<ClFence>();
            let foreign = || Error::invalid("event", "it belongs to another backend");
            waits.extend(fence.ok_or_else(foreign)?.event());
        }
        let blocks = submission.may_block && queue.ends_sooner_in_call(submission.op);
        Ok(Self {
            queue,
            waits,
            fence: submission.fence && !blocks,
            blocks,
            has_ended: false,
            started: false,
            first: None,
            last: None,
        })
    }

    pub fn context(&self) -> &'a Shared {
        &self.queue.context
    }

    pub fn device(&self) -> &'a ClDevice {
        &self.queue.context.devices[self.queue.device]
    }

    pub fn spares(&self) -> &'a std::sync::Mutex<super::image::Spares> {
        &self.queue.spares
    }

    pub fn started(&self) -> bool {
        self.started
    }

    /// # Safety
    /// On success, `enqueue` must have stored a new event through its last argument, unless that
    /// is null.
    #[inline]
    pub unsafe fn add(
        &mut self,
        enqueue: impl FnOnce(cl::cl_command_queue, u32, *const cl::cl_event, *mut cl::cl_event) -> Call,
    ) -> Call {
        // An empty list must be a null pointer.
        let (count, waits) = match self.waits.len() {
            0 => (0, null()),
            count => (count as u32, self.waits.as_ptr()),
        };
        let mut event: cl::cl_event = null_mut();
        let out = if self.fence {
            &raw mut event
        } else {
            null_mut()
        };
        enqueue(self.queue.native.raw(), count, waits, out)?;
        (self.started, self.has_ended) = (true, false);
        self.waits.clear();
        if self.fence {
            // SAFETY: the caller's promise.
            let before = self.last.replace(unsafe { sys::Event::adopt(event) });
            if self.queue.profiling && self.first.is_none() {
                self.first = before;
            }
        }
        Ok(())
    }

    /// Adds a step that only orders, if anything depends on there being one.
    pub fn mark(&mut self) -> Result<()> {
        // SAFETY: these calls take no memory.
        unsafe {
            if !self.waits.is_empty() {
                // A marker would not have to wait for earlier commands once it has a wait list.
                enqueue!(self, clEnqueueBarrierWithWaitList())?;
            }
            if self.fence {
                enqueue!(self, clEnqueueMarkerWithWaitList())?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn into_fence(self) -> Option<Arc<dyn Fence>> {
        let (last, context) = (self.last?, self.queue.context.clone());
        Some(Arc::new(ClFence::new(context, self.first, last)))
    }
}
