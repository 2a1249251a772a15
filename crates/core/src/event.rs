//! Events: the handles by which the host and other queues wait for a command.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::agent::{CommandId, Record};
use crate::backend::observer::{Cause, RuntimeEvent};
use crate::engine::{Engine, Milestone, Point, Timeline, Waiter};
use crate::graph::Captured;
use crate::sync::{Instant, block_on, block_until, thread};
use crate::{Error, Result, Status, Timestamps};

/// A handle for waiting until one command has finished. Await it on any executor, or call
/// [`Event::wait`].
///
/// An event only observes: dropping or forgetting it, or a wait on it, changes nothing about the
/// command. On hardware it costs the driver nothing until it is used, and may then also wait for
/// commands that its queue has received since. [`Queue::record`](crate::Queue::record) never does.
///
/// # Examples
/// ```
/// use ironwave::Status;
///
/// let queue = ironwave::open()?.queue()?;
/// let filled = queue.fill(&queue.buffer::<u32>(4)?, 7)?;
/// filled.wait()?;
/// assert_eq!(filled.status(), Status::Complete);
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone)]
pub struct Event {
    point: Point,
    record: Option<Arc<Record>>,
    captured: Option<Arc<Captured>>,
    /// It stands for its queue's earlier commands too, whatever their order.
    is_tail: bool,
}

impl Event {
    pub(crate) fn new(point: Point, record: Option<Arc<Record>>) -> Self {
        Self {
            point,
            record,
            captured: None,
            is_tail: false,
        }
    }

    pub(crate) fn into_tail(mut self) -> Self {
        self.is_tail = true;
        self
    }

    pub(crate) fn cause(&self) -> Cause {
        self.point.cause(self.is_tail)
    }

    /// Lets the host learn how the command ended, if it has.
    fn report(&self) -> Option<Result<()>> {
        (self.point.report()).inspect(|_| self.emit(|it| RuntimeEvent::Synchronized(it)))
    }

    pub(crate) fn with_captured(mut self, captured: Captured) -> Self {
        self.captured = Some(Arc::new(captured));
        self
    }

    pub(crate) fn captured(&self) -> Option<&Captured> {
        self.captured.as_deref()
    }

    pub(crate) fn point(&self) -> &Point {
        &self.point
    }

    fn engine(&self) -> &Arc<Engine> {
        &self.point.timeline.engine
    }

    /// Whether the calling thread may wait for it. A host function may not wait for its own queue.
    #[doc(hidden)]
    pub fn may_wait(&self) -> bool {
        let (timeline, sequence) = (self.point.timeline.clone(), u64::MAX);
        self.outcome().is_some() || (self.engine().may_wait(&Point { timeline, sequence })).is_ok()
    }

    /// The id of its command in [notices](crate::Notice). A user event has none.
    pub fn command(&self) -> Option<CommandId> {
        self.point.command()
    }

    /// The command's state now. On the simulator each call advances the devices a little.
    pub fn status(&self) -> Status {
        let Point { timeline, sequence } = &self.point;
        let mut may_be_finished = true;
        if !self.point.is_retired() {
            timeline.want(*sequence);
            self.emit(|it| RuntimeEvent::Watched(it));
            match &self.engine().stepping {
                Some(stepping) => {
                    may_be_finished = !stepping.answers_before_step();
                    self.engine().step_once(stepping);
                    // A query has nothing to refuse, but one in a loop must not go on for ever.
                    let _ = self.check_stall(false);
                }
                None => self.engine().settle(),
            }
        }
        let is_running = || (timeline.stream.upgrade()).is_some_and(|s| s.is_running(*sequence));
        let outcome = self.point.outcome().filter(|_| may_be_finished);
        match outcome.inspect(|_| self.emit(|it| RuntimeEvent::Synchronized(it))) {
            Some(Ok(())) => Status::Complete,
            Some(Err(error)) => Status::Failed(error),
            None if is_running() => Status::Running,
            None if timeline.submitted() >= *sequence => Status::Submitted,
            None => Status::Queued,
        }
    }

    /// Blocks until the command has finished, and returns how it ended.
    ///
    /// # Errors
    /// The error of the command, or of a failed command that it depends on:
    /// - [`Error::Kernel`] if a kernel faults on the simulator, and [`Error::Unsupported`] if it
    ///   uses something that the simulator lacks.
    /// - [`Error::DeviceLost`] or [`Error::Driver`] if a real device or its driver fails.
    /// - [`Error::Panic`] if a host function panics, and [`Error::UserEvent`] if a user event
    ///   fails.
    /// - [`Error::BusFault`] if a write to an external buffer reaches no resident buffer.
    /// - The backend's refusal, if the command had to wait before it reached the backend.
    ///
    /// Or an error of the wait itself:
    /// - [`Error::Deadlock`] if a host function waits for its own queue, a closure kernel waits at
    ///   all, or the simulator's checks find that nothing can end the wait.
    /// - [`Error::Invalid`] if the command was captured into a graph.
    pub fn wait(&self) -> Result<()> {
        self.engine().agents.waiting(&self.point, || self.block())
    }

    fn block(&self) -> Result<()> {
        let Point { timeline, sequence } = &self.point;
        let _span = tracing::debug_span!("wait", queue = timeline.id, sequence).entered();
        if self.engine().stepping.is_none() {
            self.engine().block_in_driver(&self.point);
            if let Some(result) = self.report() {
                return result;
            }
        }
        self.engine().emit(|| RuntimeEvent::Blocked(true));
        let mut wait = self.into_future();
        wait.is_blocking = true;
        let result = block_on(wait);
        if let Some(stepping) = &self.engine().stepping {
            stepping.on_finished_wait();
        }
        self.engine().emit(|| RuntimeEvent::Blocked(false));
        result
    }

    /// Like [`Event::wait`], with a time limit. The command goes on after a time-out.
    ///
    /// # Errors
    /// [`Error::Timeout`] once `limit` has passed, and those of [`Event::wait`].
    pub fn wait_timeout(&self, limit: Duration) -> Result<()> {
        let deadline = Instant::now().checked_add(limit);
        let mut wait = self.into_future();
        wait.is_bounded = true;
        let wait = || block_until(wait, deadline).or_else(|| self.report());
        let result = self.engine().agents.waiting(&self.point, wait);
        result.unwrap_or(Err(Error::Timeout(limit)))
    }

    /// Calls `callback` with the command's result once it has finished.
    ///
    /// Callbacks run one at a time on a background thread, and may use the runtime. A slow one
    /// delays the others, but no command. A panic is logged.
    pub fn on_finish(&self, callback: impl FnOnce(Result<()>) + Send + 'static) {
        let event = self.clone();
        let job = Box::new(move || {
            event.emit(|it| RuntimeEvent::Synchronized(it));
            event.outcome().map_or((), callback)
        });
        self.emit(|it| RuntimeEvent::Watched(it));
        if let Err(Waiter::Callback(job)) = self.point.register(Waiter::Callback(job)) {
            self.engine().queue_callback(job);
        }
        self.engine().expect_unprompted_progress();
        self.engine().settle();
    }

    /// Like [`Event::on_finish`], once the command has reached or passed `milestone`. An unset
    /// user event counts as submitted.
    pub fn on_progress(&self, milestone: Milestone, callback: impl FnOnce() + Send + 'static) {
        let Point { timeline, sequence } = &self.point;
        self.emit(|it| RuntimeEvent::Watched(it));
        let due = match (timeline.stream.upgrade(), milestone) {
            (Some(stream), _) => stream.watch(*sequence, milestone, Box::new(callback)),
            (None, Milestone::Running) => return self.on_finish(|_| callback()),
            (None, Milestone::Submitted) => Err(Box::new(callback) as _),
        };
        if let Err(job) = due {
            self.engine().queue_callback(job);
        }
        self.engine().expect_unprompted_progress();
        self.engine().settle();
    }

    /// How the command ended, if the runtime has seen that. This advances nothing, and the checks
    /// do not count it as the host's knowledge.
    #[doc(hidden)]
    pub fn outcome(&self) -> Option<Result<()>> {
        self.point.outcome()
    }

    /// When the command ran. It must be complete, and its queue made with
    /// [`QueueOptions::with_profiling`](crate::QueueOptions::with_profiling).
    ///
    /// # Errors
    /// - [`Error::Invalid`] if the queue does not time this command, or no wait or query has seen
    ///   it finish.
    /// - The command's own error, if it failed.
    /// - [`Error::Unsupported`] if the driver gave no timestamps.
    pub fn timestamps(&self) -> Result<Timestamps> {
        let Some(times) = self.record.as_ref().and_then(|it| it.times.as_ref()) else {
            let reason = "only the commands of a queue with profiling have timestamps";
            return Err(Error::invalid("event", reason));
        };
        let unfinished = || Error::invalid("event", "its command has not finished: wait for it");
        self.point.outcome().ok_or_else(unfinished)??;
        let missing = || Error::Unsupported("the driver gave no timestamps".into());
        times.get().copied().ok_or_else(missing)
    }

    /// The time from the end of `earlier` to the end of this command, on one device.
    ///
    /// # Errors
    /// Those of [`Event::timestamps`] for either event, and [`Error::Invalid`] if `earlier` ended
    /// later.
    pub fn elapsed_since(&self, earlier: &Event) -> Result<Duration> {
        let nanos = (self.timestamps()?.ended).checked_sub(earlier.timestamps()?.ended);
        let reversed = || Error::invalid("event", "it ended before the earlier one");
        nanos.map(Duration::from_nanos).ok_or_else(reversed)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.point.timeline.id {
            0 => f.write_str("user event"),
            queue => write!(f, "command {} of queue {queue}", self.point.sequence),
        }
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Wait;

    fn into_future(self) -> Wait {
        Wait {
            event: self,
            ticket: None,
            is_bounded: false,
            is_blocking: false,
            since: None,
        }
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Wait;

    fn into_future(self) -> Wait {
        self.clone().into_future()
    }
}

/// The future of an [`Event`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Wait {
    pub(crate) event: Event,
    /// Names our waker on the timeline.
    ticket: Option<u64>,
    /// It has a time limit, so it is no deadlock.
    is_bounded: bool,
    /// Its thread does nothing else until it ends.
    is_blocking: bool,
    /// When a poll first found hardware at work.
    since: Option<Instant>,
}

impl Wait {
    fn withdraw(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.event.point.unregister(ticket);
        }
    }
}

impl Future for Wait {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.withdraw();
        let Self {
            event,
            ticket,
            is_bounded,
            is_blocking,
            since,
        } = &mut *self;
        let (point, engine) = (&event.point, event.engine());
        if !point.is_retired() {
            engine.check_wait(point)?;
            point.timeline.want(point.sequence);
        }
        event.emit(|it| RuntimeEvent::Awaited(it));
        if let Some(stepping) = &engine.stepping {
            let stepped = engine.poll_stepped(stepping, cx, || point.is_retired());
            if stepped.is_pending() && !*is_bounded {
                event.check_stall(*is_blocking)?;
            }
            ready!(stepped);
        } else if !point.is_retired() {
            *ticket = engine.attend(point, since, cx);
            // This thread may be the poller, which would otherwise be the one to wake it.
            if engine.agents.is_inside() {
                thread::yield_now();
                cx.waker().wake_by_ref();
            }
        }
        event.report().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// An event that the host finishes, from [`Runtime::user_event`](crate::Runtime::user_event).
///
/// Dropping it unset fails it, so nothing waits for it forever.
///
/// # Examples
/// ```
/// use ironwave::Status;
///
/// let runtime = ironwave::open()?;
/// let (queue, gate) = (runtime.queue()?, runtime.user_event());
/// queue.wait_for(&gate.event())?;
/// let filled = queue.fill(&queue.buffer::<u32>(4)?, 7)?;
/// assert_eq!(filled.status(), Status::Queued);
///
/// gate.complete();
/// filled.wait()?;
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Debug)]
pub struct UserEvent(Event);

impl UserEvent {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        let record = Record::of_user_event(&engine);
        engine.agents.deliver();
        let (timeline, sequence) = (Timeline::new(engine, 0, Weak::new()), 1);
        if let Some(record) = &record {
            timeline.user_record.get_or_init(|| Arc::downgrade(record));
        }
        Self(Event::new(Point { timeline, sequence }, record))
    }

    /// An event that has failed already.
    pub(crate) fn failed(engine: &Arc<Engine>, error: Error) -> Event {
        let user = Self::new(engine.clone());
        user.finish(Some(error));
        user.event()
    }

    /// The event, for commands and the host to wait on.
    pub fn event(&self) -> Event {
        self.0.clone()
    }

    /// Completes the event, so that the commands which wait for it can run.
    pub fn complete(self) {
        self.finish(None);
        self.0.engine().settle();
    }

    /// Fails the event and the commands that wait for it, with [`Error::UserEvent`].
    pub fn fail(self, reason: impl Into<String>) {
        self.fail_with(Error::UserEvent(reason.into()));
    }

    pub(crate) fn fail_with(self, error: Error) {
        self.finish(Some(error));
        self.0.engine().settle();
    }

    fn finish(&self, failure: Option<Error>) {
        let timeline = &self.0.point.timeline;
        timeline.engine.finish_user_event(timeline, failure);
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        if !self.0.point.is_retired() {
            let reason = "it was dropped before it was set";
            self.finish(Some(Error::UserEvent(reason.into())));
            self.0.engine().request_turn();
        }
    }
}
