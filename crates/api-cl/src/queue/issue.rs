//! The path that every command takes into its queue.

use std::sync::Arc;

use ironwave_core::backend::observer::Call;
use ironwave_core::command::Marker;
use ironwave_core::surface::QueueSet;
use ironwave_core::{self as core, Command};
use smallvec::SmallVec;

use super::{Queue, WaitList};
use crate::consts::*;
use crate::{Error, Event, Mem, Result};

/// A command in its queue. Most have no OpenCL event until their caller wants one.
pub(super) enum Placed {
    Bare(core::Event),
    /// An agent or the intercept callback has seen its event.
    Seen(Arc<Event>),
}

impl Placed {
    pub(super) fn into_event(self, queue: &Arc<Queue>, kind: u32) -> Arc<Event> {
        match self {
            Self::Bare(core) => Event::new(&queue.context, Some(queue), kind, Some(core)),
            Self::Seen(event) => event,
        }
    }
}

impl Queue {
    /// Enqueues one command of core's, which uses `mems`.
    pub(super) fn submit(
        self: &Arc<Self>,
        kind: u32,
        wait: WaitList<'_>,
        mems: &[&Mem],
        command: impl Command,
    ) -> Result<Arc<Event>> {
        self.issue(kind, wait, mems, |set, after| {
            set.enqueue_after(after, command)
        })
    }

    /// Checks what all commands have in common, and has `enqueue` add one behind its dependencies.
    pub(crate) fn issue(
        self: &Arc<Self>,
        kind: u32,
        wait: WaitList<'_>,
        mems: &[&Mem],
        enqueue: impl FnOnce(&QueueSet, &[core::Event]) -> core::Result<core::Event>,
    ) -> Result<Arc<Event>> {
        let _call = Call::enter(call_name(kind));
        Ok(self
            .place(kind, wait, mems, enqueue)?
            .into_event(self, kind))
    }

    pub(super) fn place(
        self: &Arc<Self>,
        kind: u32,
        wait: WaitList<'_>,
        mems: &[&Mem],
        enqueue: impl FnOnce(&QueueSet, &[core::Event]) -> core::Result<core::Event>,
    ) -> Result<Placed> {
        let mut after = SmallVec::<[core::Event; 4]>::new();
        for mem in mems {
            self.check_mem(mem)?;
            if let Some(ready) = mem.ready().filter(|it| !it.is_forgettable()) {
                after.push(ready.clone());
            }
        }
        for event in wait {
            self.context.check_same(event.context(), "an event")?;
            let early = |error: Error| Error::new(CL_INVALID_EVENT_WAIT_LIST, error.to_string());
            after.push(event.core().map_err(early)?.clone());
        }
        let observer = self.device.platform().observer.get();
        let is_watched = self.properties() & CL_QUEUE_COMMAND_INTERCEPT_ENABLE_AMD != 0;
        if observer.is_none() && !is_watched {
            return Ok(Placed::Bare(enqueue(self.set(), &after)?));
        }
        let event = Event::new(&self.context, Some(self), kind, None);
        let handled = is_watched.then(|| self.context.intercept(&event)).flatten();
        if let Some(status) = handled.filter(|status| *status < 0) {
            let failed = self.context.runtime().user_event();
            after.push(failed.event());
            failed.fail(format!("the intercept callback gave the status {status}"));
            event.set_failure(status);
        }
        event.attach(match handled {
            Some(_) => self.set().enqueue_after(&after, Marker)?,
            None => enqueue(self.set(), &after)?,
        });
        if let Some(observer) = observer {
            observer(&event, &self.device, mems);
        }
        Ok(Placed::Seen(event))
    }

    pub(super) fn check_mem(&self, mem: &Mem) -> Result<()> {
        self.context.check_same(mem.context(), "the memory object")
    }
}

/// The call that makes a command of this kind.
pub(super) fn call_name(kind: u32) -> &'static str {
    match kind {
        CL_COMMAND_NDRANGE_KERNEL => "clEnqueueNDRangeKernel",
        CL_COMMAND_TASK => "clEnqueueTask",
        CL_COMMAND_READ_BUFFER => "clEnqueueReadBuffer",
        CL_COMMAND_WRITE_BUFFER => "clEnqueueWriteBuffer",
        CL_COMMAND_COPY_BUFFER => "clEnqueueCopyBuffer",
        CL_COMMAND_READ_BUFFER_RECT => "clEnqueueReadBufferRect",
        CL_COMMAND_WRITE_BUFFER_RECT => "clEnqueueWriteBufferRect",
        CL_COMMAND_COPY_BUFFER_RECT => "clEnqueueCopyBufferRect",
        CL_COMMAND_FILL_BUFFER => "clEnqueueFillBuffer",
        CL_COMMAND_MAP_BUFFER => "clEnqueueMapBuffer",
        CL_COMMAND_READ_IMAGE => "clEnqueueReadImage",
        CL_COMMAND_WRITE_IMAGE => "clEnqueueWriteImage",
        CL_COMMAND_COPY_IMAGE => "clEnqueueCopyImage",
        CL_COMMAND_COPY_IMAGE_TO_BUFFER => "clEnqueueCopyImageToBuffer",
        CL_COMMAND_COPY_BUFFER_TO_IMAGE => "clEnqueueCopyBufferToImage",
        CL_COMMAND_FILL_IMAGE => "clEnqueueFillImage",
        CL_COMMAND_MAP_IMAGE => "clEnqueueMapImage",
        CL_COMMAND_UNMAP_MEM_OBJECT => "clEnqueueUnmapMemObject",
        CL_COMMAND_MARKER => "clEnqueueMarkerWithWaitList",
        CL_COMMAND_BARRIER => "clEnqueueBarrierWithWaitList",
        CL_COMMAND_SVM_FREE => "clEnqueueSVMFree",
        CL_COMMAND_SVM_MEMCPY => "clEnqueueSVMMemcpy",
        CL_COMMAND_SVM_MEMFILL => "clEnqueueSVMMemFill",
        CL_COMMAND_SVM_MAP => "clEnqueueSVMMap",
        CL_COMMAND_SVM_UNMAP => "clEnqueueSVMUnmap",
        CL_COMMAND_SVM_MIGRATE_MEM => "clEnqueueSVMMigrateMem",
        CL_COMMAND_MIGRATE_MEM_OBJECTS => "clEnqueueMigrateMemObjects",
        _ => "clEnqueue",
    }
}
