//! Events of commands, and user events.

use std::sync::{Arc, Mutex, OnceLock};

use ironwave_core::backend::observer::Call;
use ironwave_core::{self as core, Milestone, Status, UserEvent};

use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::{lock, object};
use crate::{Context, Error, Header, Info, Queue, Result};

type Callback = Box<dyn FnOnce(&Arc<Event>, i32) + Send>;

/// An OpenCL event: the status of a command, or a user event that the host sets.
///
/// # Examples
/// ```
/// use ironwave::cl::consts::*;
/// use ironwave::cl::{Context, ContextOptions, Event, Platform, Queue};
///
/// let devices = Platform::new(ironwave::open()?).devices(CL_DEVICE_TYPE_DEFAULT)?;
/// let context = Context::new(&devices, ContextOptions::new())?;
/// let queue = Queue::new(&context, &devices[0], 0)?;
///
/// let gate = Event::user(&context);
/// let marker = queue.enqueue_marker(&[gate.clone()])?;
/// assert_eq!(marker.status(), CL_QUEUED);
/// gate.set_status(CL_COMPLETE)?;
/// marker.wait()?;
/// assert_eq!(marker.status(), CL_COMPLETE);
/// # Ok::<(), ironwave::cl::Error>(())
/// ```
pub struct Event {
    header: Header,
    context: Arc<Context>,
    queue: Option<Arc<Queue>>,
    command: u32,
    /// Unset only while the context's intercept callback looks at the command.
    core: OnceLock<core::Event>,
    /// The negative status that the host gave it.
    failure: OnceLock<i32>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unset: Option<UserEvent>,
    /// Callbacks that came before the command was enqueued.
    early: Vec<(i32, Callback)>,
}

object!(Event);

impl Event {
    /// `clCreateUserEvent`. Dropping it unset fails the commands that wait for it, but a
    /// callback keeps it alive.
    pub fn user(context: &Arc<Context>) -> Arc<Self> {
        let user = context.runtime().user_event();
        let event = Self::new(context, None, CL_COMMAND_USER, Some(user.event()));
        lock(&event.state).unset = Some(user);
        event
    }

    pub(crate) fn new(
        context: &Arc<Context>,
        queue: Option<&Arc<Queue>>,
        command: u32,
        core: Option<core::Event>,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            context: context.clone(),
            queue: queue.cloned(),
            command,
            core: core.map_or_else(OnceLock::new, OnceLock::from),
            failure: OnceLock::new(),
            state: Mutex::default(),
        })
    }

    /// Makes it the event of a command that has been enqueued.
    pub(crate) fn attach(self: &Arc<Self>, core: core::Event) {
        let core = self.core.get_or_init(|| core);
        let early = std::mem::take(&mut lock(&self.state).early);
        for (status, callback) in early {
            self.register(core, status, callback);
        }
    }

    /// Sets the status that it has once it fails.
    pub(crate) fn set_failure(&self, status: i32) {
        self.failure.get_or_init(|| status);
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The runtime's event, which can be awaited.
    ///
    /// # Errors
    /// `CL_INVALID_EVENT` inside an intercept callback, before its command is enqueued.
    pub fn core(&self) -> Result<&core::Event> {
        let early = || Error::new(CL_INVALID_EVENT, "its command has not been enqueued");
        self.core.get().ok_or_else(early)
    }

    /// `clSetUserEventStatus`: `CL_COMPLETE`, or a negative number.
    ///
    /// # Errors
    /// `CL_INVALID_EVENT` if it is no user event, `CL_INVALID_VALUE` for a positive status, and
    /// `CL_INVALID_OPERATION` if it is set already.
    pub fn set_status(&self, status: i32) -> Result<()> {
        ensure!(
            self.queue.is_none(),
            CL_INVALID_EVENT,
            "it is not a user event"
        );
        ensure!(
            status <= CL_COMPLETE,
            CL_INVALID_VALUE,
            "{status} is neither CL_COMPLETE nor negative"
        );
        let Some(user) = lock(&self.state).unset.take() else {
            bail!(CL_INVALID_OPERATION, "its status has been set already");
        };
        if status == CL_COMPLETE {
            user.complete();
        } else {
            self.set_failure(status);
            user.fail(format!("its status was set to {status}"));
        }
        Ok(())
    }

    /// Fails a user event that is not set, as dropping it would.
    #[doc(hidden)]
    pub fn abandon(&self) {
        let _unset = lock(&self.state).unset.take();
    }

    /// Its execution status: `CL_QUEUED` to `CL_COMPLETE`, or a negative error code.
    pub fn status(&self) -> i32 {
        let _call = Call::enter("clGetEventInfo");
        match self.core.get().map(core::Event::status) {
            Some(Status::Complete) => CL_COMPLETE,
            Some(Status::Failed(error)) => self.failed(error).code(),
            Some(Status::Running) => CL_RUNNING,
            Some(Status::Submitted) => CL_SUBMITTED,
            _ if self.queue.is_none() => CL_SUBMITTED,
            _ => CL_QUEUED,
        }
    }

    /// Blocks until it has finished.
    ///
    /// # Errors
    /// - Its negative status: `CL_OUT_OF_RESOURCES` after a kernel's fault, the status that the
    ///   host gave it, or `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST` behind a failed user
    ///   event.
    /// - `CL_INVALID_OPERATION` if the wait could never end, and the error of [`Event::core`].
    pub fn wait(&self) -> Result<()> {
        let _call = Call::enter("clWaitForEvents");
        self.core()?.wait().map_err(|error| self.failed(error))
    }

    /// Waits as the blocking form of an enqueue does.
    ///
    /// # Errors
    /// Those of [`Event::wait`], and the error of an earlier command of its queue that no call has
    /// returned.
    pub fn wait_as_blocking_call(&self) -> Result<()> {
        let own = self.core()?.wait();
        self.queue
            .iter()
            .try_for_each(|queue| queue.check_failures())?;
        own.map_err(|error| self.failed(error))
    }

    /// `clWaitForEvents`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for no event, `CL_INVALID_CONTEXT` for events of two contexts, and
    /// `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST` if any wait fails.
    pub fn wait_all(events: &[Arc<Self>]) -> Result<()> {
        ensure!(
            !events.is_empty(),
            CL_INVALID_VALUE,
            "the event list is empty"
        );
        for event in events {
            events[0].context.check_same(&event.context, "an event")?;
        }
        let results: Vec<Result<()>> = events.iter().map(|event| event.wait()).collect();
        let failed = |error: Error| {
            Error::new(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                error.to_string(),
            )
        };
        results.into_iter().collect::<Result<()>>().map_err(failed)
    }

    fn failed(&self, error: core::Error) -> Error {
        if let Some(queue) = &self.queue {
            // The caller learns of it from this event.
            let _ = queue.check_failures();
        }
        match self.failure.get() {
            Some(&status) => Error::new(status, error.to_string()),
            None => error.into(),
        }
    }

    /// The status that it has if its command ends with `error`. This reports nothing.
    #[doc(hidden)]
    pub fn status_for(&self, error: core::Error) -> i32 {
        (self.failure.get().copied()).unwrap_or_else(|| Error::from(error).code())
    }

    /// `clSetEventCallback`: calls `callback` on another thread once the event has reached or
    /// passed `status`, with that status or a negative one.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` unless `status` is `CL_SUBMITTED`, `CL_RUNNING` or `CL_COMPLETE`.
    pub fn on_status(
        self: &Arc<Self>,
        status: i32,
        callback: impl FnOnce(&Arc<Self>, i32) + Send + 'static,
    ) -> Result<()> {
        let is_valid = matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE);
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "no callback can wait for the status {status}"
        );
        let mut state = lock(&self.state);
        match self.core.get() {
            Some(core) => {
                drop(state);
                self.register(core, status, Box::new(callback));
            }
            None => state.early.push((status, Box::new(callback))),
        }
        Ok(())
    }

    fn register(self: &Arc<Self>, core: &core::Event, status: i32, callback: Callback) {
        let (event, watched) = (self.clone(), core.clone());
        let call = move || match watched.outcome() {
            Some(Err(error)) => callback(&event, event.failed(error).code()),
            _ => callback(&event, status),
        };
        match status {
            CL_SUBMITTED => core.on_progress(Milestone::Submitted, call),
            CL_RUNNING => core.on_progress(Milestone::Running, call),
            _ => core.on_finish(|_| call()),
        }
    }

    /// `clGetEventProfilingInfo`, in nanoseconds on the device's clock. A command counts as queued
    /// when the backend receives it.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for an unknown query, and `CL_PROFILING_INFO_NOT_AVAILABLE` unless the
    /// command is complete and its queue has profiling.
    pub fn profiling_info(&self, name: u32) -> Result<u64> {
        if !(CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).contains(&name) {
            return Err(Error::unknown_query(name));
        }
        // The device may have finished it without the runtime having looked.
        self.status();
        let absent =
            |error: core::Error| Error::new(CL_PROFILING_INFO_NOT_AVAILABLE, error.to_string());
        let times = self.core()?.timestamps().map_err(absent)?;
        Ok(match name {
            CL_PROFILING_COMMAND_QUEUED | CL_PROFILING_COMMAND_SUBMIT => times.submitted,
            CL_PROFILING_COMMAND_START => times.started,
            _ => times.ended,
        })
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_EVENT_COMMAND_QUEUE => self.queue.as_ref().map_or(Info::Object(None), Info::from),
            CL_EVENT_CONTEXT => self.context().into(),
            CL_EVENT_COMMAND_TYPE => self.command.into(),
            CL_EVENT_COMMAND_EXECUTION_STATUS => self.status().into(),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}
