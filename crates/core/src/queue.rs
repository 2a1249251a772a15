//! The queue handle, and a method for each everyday command.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::agent::{Interests, Notice};
use crate::backend::{Op, QueueDesc};
use crate::command::{
    Argument, Arguments, Command, CopyBuffer, FillBuffer, HostFn, Marker, RawTransfer, ReadBuffer,
    WaitValue, Word, WriteBuffer, WriteValue,
};
use crate::engine::{Point, Request, Stream};
use crate::graph::Recorder;
use crate::{
    Buffer, Compare, Completion, Context, Device, Error, Event, Failed, Graph, Grid, Kernel,
    Mapped, MemoryKind, QueueOptions, Result,
};

/// An in-order stream of commands on one device.
///
/// Every method enqueues and returns at once, except those whose names end in `_blocking`.
/// An error from the method means that the command was refused; an error from waiting means that
/// it ran and failed, or was skipped.
///
/// **Order.** A command that uses a buffer follows the commands enqueued earlier on other queues
/// that write the same bytes, or read bytes that it writes. A kernel counts as writing each buffer
/// unless the parameter is `const` or the argument is [`ReadOnly`](crate::ReadOnly).
///
/// **Failure.** A failed command fails all that depends on it, including all that is enqueued
/// behind it until a wait on this queue has returned the error. After that the queue works again,
/// if its device does.
///
/// # Examples
/// ```
/// let runtime = ironwave::open()?;
/// let (producer, consumer) = (runtime.queue()?, runtime.queue()?);
/// let (a, b) = (producer.buffer::<u32>(4)?, producer.buffer::<u32>(4)?);
///
/// producer.fill(&a, 7)?;
/// // The copy reads `a`, so it waits for the fill on the other queue.
/// consumer.copy(&a, &b)?;
/// assert_eq!(consumer.download(&b)?.wait()?, [7; 4]);
/// # Ok::<(), ironwave::Error>(())
/// ```
///
/// # Errors
/// Every method that enqueues can refuse its command with one of these. A refused command does not
/// run, and the queue goes on.
/// - [`Error::Invalid`] if a buffer or a kernel belongs to another context, an event belongs to
///   another runtime, or the command would read an [external buffer](Context::external_buffer).
/// - [`Error::Mapped`] if the command uses an allocation that the host has [mapped](Queue::map).
/// - [`Error::Unsupported`] if the backend cannot do the command.
/// - During a [capture](Queue::begin_capture), [`Error::Unsupported`] if the command owns host
///   memory or gives a value, and [`Error::Invalid`] if it waits for an event from outside the
///   capture, or the capture is already spoilt.
///
/// [`Event::wait`] lists the errors of a command that was accepted and then failed.
#[derive(Clone)]
pub struct Queue(Arc<Inner>);

struct Inner {
    stream: Arc<Stream>,
    context: Context,
    recorder: Recorder,
}

impl Queue {
    pub(crate) fn new(context: Context, options: QueueOptions) -> Result<Self> {
        let core = context.core.clone();
        Self::over(context, options, |desc| core.native.create_queue(desc))
    }

    pub(crate) fn stream(&self) -> &Arc<Stream> {
        &self.0.stream
    }

    /// A queue over the native one that `make` gives.
    pub(crate) fn over(
        context: Context,
        options: QueueOptions,
        make: impl FnOnce(&QueueDesc) -> Result<Box<dyn crate::backend::Queue>>,
    ) -> Result<Self> {
        let (core, device) = (&context.core, options.device);
        let index = core.device(device)?.index();
        let id = core.engine.ids.queue.next();
        let native = make(&QueueDesc {
            id,
            device,
            priority: options.priority,
            profiling: options.times(&Op::Marker) || core.engine.agents.want(Interests::TIMES),
        })?;
        let notice = || Notice::QueueCreated {
            queue: id,
            context: core.id,
            device: index,
        };
        core.engine.agents.notify(Interests::QUEUES, notice);
        let stream = Stream::new(core.clone(), id, options, native);
        Ok(Self(Arc::new(Inner {
            stream,
            context,
            recorder: Recorder::default(),
        })))
    }

    /// Its context.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.context().devices()[self.0.stream.options.device]
    }

    /// The settings that it was made with.
    pub fn options(&self) -> QueueOptions {
        self.0.stream.options
    }

    /// Enqueues any [`Command`].
    ///
    /// # Errors
    /// [`Error::Invalid`] if the command breaks a rule of its type, such as a box that leaves its
    /// buffer, and [those of every enqueue](Queue#errors). A [`Launch`](crate::command::Launch) has
    /// those of [`Queue::launch`]. The [`Failed`] hands back the host memory that the command was
    /// given.
    pub fn enqueue<C: Command>(&self, command: C) -> Enqueued<C::Output> {
        self.enqueue_after(&[], command)
    }

    /// Enqueues a command that also waits for `events`, which may be of any queue of the runtime.
    ///
    /// # Errors
    /// As for [`Queue::enqueue`]. An event that has failed is no error here: it fails the command.
    pub fn enqueue_after<C: Command>(&self, events: &[Event], command: C) -> Enqueued<C::Output> {
        let (request, output) = command.lower().into_parts();
        match request.and_then(|request| self.submit(request, events)) {
            Ok(event) => Ok(Completion::new(event, output)),
            Err(error) => Err(output.refuse(error)),
        }
    }

    pub(crate) fn submit(&self, mut request: Request, after: &[Event]) -> Result<Event> {
        self.submit_in_place(&mut request, after)
    }

    #[inline(always)]
    fn submit_in_place(&self, request: &mut Request, after: &[Event]) -> Result<Event> {
        let Inner {
            stream, recorder, ..
        } = &*self.0;
        match recorder.divert(stream, request, after) {
            Some(captured) => captured,
            None => stream.enqueue(request, after),
        }
    }

    /// Enqueues for real, even during a capture.
    pub(crate) fn enqueue_op(&self, op: Op) -> Result<Event> {
        self.0.stream.enqueue(&mut op.into(), &[])
    }

    fn enqueue_for_event(&self, command: impl Command<Output = ()>) -> Result<Event> {
        self.submit(command.lower().into_parts().0?, &[])
    }

    /// Runs `kernel` over `grid`. `args` is a tuple with one [`Argument`](crate::Argument) for
    /// each parameter, and is checked against the kernel's metadata.
    ///
    /// # Examples
    /// The kernel here is a Rust closure, which the simulator runs with no GPU compiler.
    ///
    /// ```
    /// use ironwave::Runtime;
    /// use ironwave::sim::Simulator;
    /// use ironwave::sim::closure::{Closures, Item, Out};
    ///
    /// let source = Closures::new().with("scale", |item: Item, data: Out<f32>, factor: f32| {
    ///     let i = item.global_id(0);
    ///     data.set(i, data.get(i) * factor);
    /// });
    /// let queue = Runtime::new(Simulator::default())?.queue()?;
    /// let scale = queue.context().build_blocking(&source.into())?.kernel("scale")?;
    ///
    /// let data = queue.upload(&[1.0f32, 2.0, 3.0])?;
    /// // SAFETY: each of the three work-items uses one element.
    /// unsafe { queue.launch(&scale, 3, (&data, 10.0f32)) }?;
    /// assert_eq!(queue.download(&data)?.wait()?, [10.0, 20.0, 30.0]);
    /// # Ok::<(), ironwave::Error>(())
    /// ```
    ///
    /// # Errors
    /// - [`Error::ArgumentCount`] if there are too few or too many arguments.
    /// - [`Error::Argument`] if one does not match its parameter, or belongs to another context.
    /// - [`Error::Launch`] if the grid, the work-group or the local memory breaks a limit of the
    ///   kernel or of a device of the context.
    /// - [Those of every enqueue](Queue#errors). A fault while the kernel runs comes from the wait.
    ///
    /// # Safety
    /// As for [`Launch::new`](crate::command::Launch::new): the kernel must keep to the memory that it is given.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: impl Into<Grid>,
        args: impl Arguments,
    ) -> Result<Event> {
        args.with(|args| self.launch_with(kernel, &grid.into(), args))
    }

    fn launch_with(&self, kernel: &Kernel, grid: &Grid, args: &[&dyn Argument]) -> Result<Event> {
        // An operation is large, and a `Launch` would move it several times.
        let mut request = Request::from(Op::Marker);
        crate::command::lower_launch(&mut request.op, kernel, grid, args)?;
        self.submit_in_place(&mut request, &[])
    }

    /// A new buffer on this queue's device. Its contents are unspecified.
    ///
    /// # Errors
    /// As for [`Context::buffer`].
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let device = self.0.stream.options.device;
        self.context().buffer_in(MemoryKind::Device, device, len)
    }

    /// A new buffer of zeros on this queue's device.
    ///
    /// # Errors
    /// Those of [`Context::buffer`], and [those of every enqueue](Queue#errors).
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.buffer(len)?;
        self.fill(&buffer.cast::<u8>()?, 0)?;
        Ok(buffer)
    }

    /// A new buffer on this queue's device, with a copy of `data`.
    /// [`Queue::write`] saves the copy on the host.
    ///
    /// # Errors
    /// Those of [`Context::buffer`], [`Error::OutOfMemory`] if the host has no room for the copy,
    /// and [those of every enqueue](Queue#errors).
    pub fn upload<T: Pod + Send>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.buffer(data.len())?;
        let mut host = zeroed_vec(data.len())?;
        host.copy_from_slice(data);
        self.write(&buffer, host)?;
        Ok(buffer)
    }

    /// Reads all of `src` into a new vector.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] if the host has no room for the vector, and
    /// [those of every enqueue](Queue#errors).
    pub fn download<T: Pod + Send>(&self, src: &Buffer<T>) -> Result<Completion<Vec<T>>> {
        Ok(self.read(src, zeroed_vec(src.len())?)?)
    }

    /// Copies `host` to `dst`, which has the same length, and hands `host` back afterwards.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lengths differ, and [those of every enqueue](Queue#errors). The
    /// [`Failed`] hands `host` back.
    pub fn write<T: Pod, H>(&self, dst: &Buffer<T>, host: H) -> Enqueued<H>
    where
        H: AsRef<[T]> + Send + 'static,
    {
        self.enqueue(WriteBuffer::new(dst, host))
    }

    /// Copies `src` to `host`, which has the same length, and hands `host` back afterwards.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lengths differ, and [those of every enqueue](Queue#errors). The
    /// [`Failed`] hands `host` back.
    pub fn read<T: Pod, H>(&self, src: &Buffer<T>, host: H) -> Enqueued<H>
    where
        H: AsMut<[T]> + Send + 'static,
    {
        self.enqueue(ReadBuffer::new(src, host))
    }

    /// Copies `host` to `dst`, which has the same length, and waits for that.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lengths differ or the queue is capturing,
    /// [those of every enqueue](Queue#errors), and those of [`Event::wait`].
    pub fn write_blocking<T: Pod>(&self, dst: &Buffer<T>, host: &[T]) -> Result<()> {
        // SAFETY: the borrow lasts until the command has finished.
        self.run_borrowing(unsafe { RawTransfer::write(dst, host.into()) })
    }

    /// Copies `src` to `host`, which has the same length, and waits for that.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lengths differ or the queue is capturing,
    /// [those of every enqueue](Queue#errors), and those of [`Event::wait`].
    pub fn read_blocking<T: Pod>(&self, src: &Buffer<T>, host: &mut [T]) -> Result<()> {
        let host = NonNull::from(host);
        // SAFETY: the borrow lasts until the command has finished, and so does that of a stand-in.
        let read = |host| self.run_borrowing(unsafe { RawTransfer::read(src, host) });
        // SAFETY: the slice is borrowed for this call.
        unsafe { self.0.stream.read_through_chunk(host, read) }
    }

    /// Runs a transfer once, and returns only when the device is done with it.
    fn run_borrowing<T: Pod>(&self, transfer: RawTransfer<'_, T>) -> Result<()> {
        /// Stops a panic, in a tracing subscriber say, from ending the borrow early.
        struct Borrow {
            is_over: bool,
        }
        impl Drop for Borrow {
            fn drop(&mut self) {
                if !self.is_over {
                    std::process::abort();
                }
            }
        }

        self.refuse_capture()?;
        let (stream, mut request) = (&self.0.stream, Request::from(transfer.op()?));
        request.may_block = true;
        let mut borrow = Borrow { is_over: false };
        if let Some(result) = stream.transfer_now(&request) {
            borrow.is_over = true;
            return result;
        }
        // A wait that would be refused must be refused while the memory is not yet lent.
        let (timeline, sequence) = (stream.timeline.clone(), u64::MAX);
        let may_wait = stream.engine().check_wait(&Point { timeline, sequence });
        let enqueued = may_wait.and_then(|()| stream.enqueue(&mut request, &[]));
        let result = enqueued.and_then(|event| {
            loop {
                // The checks end a wait that seems endless, though its command has not finished.
                match (event.wait(), event.point()) {
                    (Err(error), at)
                        if !at.is_retired() && !stream.withdraw(at.sequence, &error) => {}
                    (result, _) => break result,
                }
            }
        });
        borrow.is_over = true;
        result
    }

    /// Copies `src` to `dst`, which has the same length and does not overlap it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lengths differ or the two overlap, and
    /// [those of every enqueue](Queue#errors).
    pub fn copy<T: Pod>(&self, src: &Buffer<T>, dst: &Buffer<T>) -> Result<Event> {
        self.enqueue_for_event(CopyBuffer::new(src, dst))
    }

    /// Sets every element of `dst` to `value`.
    ///
    /// # Errors
    /// Only [those of every enqueue](Queue#errors).
    pub fn fill<T: Pod>(&self, dst: &Buffer<T>, value: T) -> Result<Event> {
        self.enqueue_for_event(FillBuffer::new(dst, value))
    }

    /// Gives the host a pinned, managed or registered buffer as a slice, once every command
    /// enqueued so far that uses its allocation has finished.
    ///
    /// # Examples
    /// ```
    /// use ironwave::{Error, MemoryKind};
    ///
    /// let queue = ironwave::open()?.queue()?;
    /// let buffer = queue.context().buffer_in::<u32>(MemoryKind::Pinned, 0, 3)?;
    ///
    /// let mut mapped = queue.map(&buffer)?.wait()?;
    /// mapped.copy_from_slice(&[1, 2, 3]);
    /// assert_eq!(queue.fill(&buffer, 0).unwrap_err(), Error::Mapped);
    /// drop(mapped);
    /// assert_eq!(queue.download(&buffer)?.wait()?, [1, 2, 3]);
    /// # Ok::<(), ironwave::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if the buffer is of another kind or the queue is capturing,
    /// [`Error::Mapped`] if the allocation is mapped already, and
    /// [those of every enqueue](Queue#errors).
    pub fn map<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Completion<Mapped<T>>> {
        self.refuse_capture()?;
        Mapped::enqueue(self, buffer)
    }

    /// Calls `function` on the host when the queue reaches it. See [`HostFn`].
    ///
    /// # Errors
    /// Only [those of every enqueue](Queue#errors).
    pub fn host_fn<R: Send + 'static>(
        &self,
        function: impl FnOnce() -> R + Send + 'static,
    ) -> Result<Completion<R>> {
        Ok(self.enqueue(HostFn::new(function))?)
    }

    /// Stores `value` in element `index` of `dst`, after this queue's earlier writes are visible.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `index` is past the buffer's end, and
    /// [those of every enqueue](Queue#errors).
    pub fn write_value<T: Word>(&self, dst: &Buffer<T>, index: usize, value: T) -> Result<Event> {
        self.enqueue_for_event(WriteValue::new(dst, index, value))
    }

    /// Holds this queue until element `index` of `src` passes a test. See [`WaitValue`].
    ///
    /// # Errors
    /// [`Error::Invalid`] if `index` is past the buffer's end, and
    /// [those of every enqueue](Queue#errors).
    pub fn wait_value<T: Word>(
        &self,
        src: &Buffer<T>,
        index: usize,
        compare: Compare,
        value: T,
    ) -> Result<Event> {
        self.enqueue_for_event(WaitValue::new(src, index, compare, value))
    }

    /// Holds this queue until `event` has finished. The host does not wait.
    ///
    /// # Errors
    /// Only [those of every enqueue](Queue#errors).
    pub fn wait_for(&self, event: &Event) -> Result<Event> {
        let events = std::slice::from_ref(event);
        self.submit(Op::Marker.into(), events)
    }

    /// An event for everything enqueued so far, and for nothing later.
    ///
    /// # Errors
    /// Only [those of every enqueue](Queue#errors).
    pub fn record(&self) -> Result<Event> {
        self.enqueue_for_event(Marker)
    }

    /// The event of the last command so far. This enqueues nothing, and has no timestamps.
    pub fn last_event(&self) -> Event {
        let timeline = self.0.stream.timeline.clone();
        let sequence = timeline.enqueued();
        Event::new(Point { timeline, sequence }, None).into_tail()
    }

    /// Whether the calling thread may wait for this queue. Its own host functions may not.
    #[doc(hidden)]
    pub fn may_wait(&self) -> bool {
        let (timeline, sequence) = (self.0.stream.timeline.clone(), u64::MAX);
        let engine = self.0.stream.engine();
        engine.may_wait(&Point { timeline, sequence }).is_ok()
    }

    /// Whether `event` is of one of this queue's commands.
    #[doc(hidden)]
    pub fn owns(&self, event: &Event) -> bool {
        event.point().is_on(&self.0.stream.timeline)
    }

    /// Records commands into a graph from now on, instead of running them.
    ///
    /// Another queue joins by waiting for an event of a captured command, and this queue must wait
    /// for that queue's last command before [`Queue::end_capture`]. The host cannot wait for such
    /// events. A command that [`Step`](crate::graph::Step) refuses spoils the capture.
    /// Dropping this queue ends it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the queue is capturing already.
    pub fn begin_capture(&self) -> Result<()> {
        self.0.recorder.begin(self.0.stream.timeline.id)
    }

    /// Ends the capture that began on this queue. All its queues run commands again.
    ///
    /// # Errors
    /// [`Error::Invalid`] if no capture began on this queue. The same if the capture is spoilt, or
    /// a queue joined it and this one never waited for that queue's work; the capture has then
    /// ended.
    pub fn end_capture(&self) -> Result<Graph> {
        self.0.recorder.end(self.0.stream.timeline.id)
    }

    /// Whether its commands are going into a graph.
    pub fn is_capturing(&self) -> bool {
        self.0.recorder.is_recording()
    }

    /// Refuses a call that lends the host's memory for one run of a command.
    pub(crate) fn refuse_capture(&self) -> Result<()> {
        let reason = "maps and blocking transfers cannot be part of a graph";
        match self.is_capturing() {
            true => Err(Error::invalid("capture", reason)),
            false => Ok(()),
        }
    }

    /// Waits for everything enqueued so far.
    ///
    /// # Errors
    /// As for [`Event::wait`]: the error of the first command that failed since a wait last
    /// returned one. [`Error::Invalid`] if the queue is capturing.
    pub async fn finish(&self) -> Result<()> {
        self.record()?.await
    }

    /// Blocks until everything enqueued so far has finished.
    ///
    /// # Errors
    /// As for [`Queue::finish`].
    pub fn finish_blocking(&self) -> Result<()> {
        self.record()?.wait()
    }

    /// Makes a driver that batches commands start on them. Every wait does this too.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses the flush.
    pub fn flush(&self) -> Result<()> {
        self.0.stream.flush()
    }
}

/// What enqueueing a command with a result gives.
type Enqueued<T> = Result<Completion<T>, Failed<T>>;

pub(crate) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    let requested = Buffer::<T>::size_for(len)?;
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { requested })
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Only this queue can end a capture that began here, and others may have joined it.
        if self.recorder.is_recording() {
            drop(self.recorder.end(self.stream.timeline.id));
        }
        // Nobody else may ever ask, and the stream lives until it is seen to be idle.
        let timeline = self.stream.timeline.clone();
        let sequence = timeline.enqueued();
        timeline.want(sequence);
        if !(Point { timeline, sequence }).is_retired() {
            self.stream.engine().request_turn();
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "queue {} on {:?}",
            self.0.stream.timeline.id,
            self.device()
        )
    }
}
