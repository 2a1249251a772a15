//! What a backend needs in order to share its native objects with other libraries.

use std::any::Any;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::Duration;

use bytemuck::Pod;

use super::{Allocation, NativeOp, Op, QueueDesc};
use crate::{
    Arguments, Buffer, Context, Error, Event, MemoryKind, Milestone, Queue, QueueOptions, Result,
    backend,
};

/// The backend's object behind `context`, if it is a `T`.
pub fn context<T: backend::Context>(context: &Context) -> Option<&T> {
    (&*context.core.native as &dyn Any).downcast_ref()
}

/// Calls `look` with the backend's object behind `queue`, if it is a `T`. The queue is locked
/// meanwhile, so `look` must not call core.
pub fn with_queue<T: backend::Queue, R>(
    queue: &Queue,
    look: impl FnOnce(&mut T) -> R,
) -> Option<R> {
    let stream = queue.stream();
    stream.with_native(|native| (native as &mut dyn Any).downcast_mut().map(look))
}

/// A queue whose native object `make` gives, in place of [`backend::Context::create_queue`].
///
/// # Errors
/// [`Error::Invalid`] if the context has no device at the position that `options` name, and the
/// error of `make`.
///
/// # Safety
/// The object must keep the promises of [`backend::Queue`] for this context.
pub unsafe fn adopt_queue(
    context: &Context,
    options: QueueOptions,
    make: impl FnOnce(&QueueDesc) -> Result<Box<dyn backend::Queue>>,
) -> Result<Queue> {
    Queue::over(context.clone(), options, make)
}

/// A buffer of `len` elements, whose native object `make` gives once `len` has been checked.
///
/// # Errors
/// [`Error::Invalid`] if the size in bytes is 0 or exceeds `isize::MAX`, and the error of `make`.
///
/// # Safety
/// The object must keep the promises of [`backend::Memory`] for this context, as memory of `kind`
/// that holds that many elements.
pub unsafe fn adopt_memory<T: Pod>(
    context: &Context,
    kind: MemoryKind,
    len: usize,
    make: impl FnOnce() -> Result<Box<dyn backend::Memory>>,
) -> Result<Buffer<T>> {
    let (core, size) = (&context.core, Buffer::<T>::size_for(len)?);
    if size == 0 {
        return Err(Error::invalid("length", "foreign memory cannot be empty"));
    }
    let (native, id) = (make()?, core.engine.ids.memory.next());
    let allocation = Allocation::adopt(core, id, kind, size, Some(native), None);
    allocation.expose();
    Ok(Buffer::whole(allocation))
}

const GLANCE: Duration = Duration::from_millis(1);

/// Enqueues an [`Op::Native`] that uses the buffers among `uses`, and blocks until the backend has
/// received it. What is then put on the native queue follows all that this command follows.
///
/// That takes no time unless core holds the command back, behind a user event for example.
///
/// # Errors
/// - [`Error::Invalid`] if the queue is capturing, and [`Error::Deadlock`] if the caller is one of
///   its host functions.
/// - [Those of every enqueue](Queue#errors), and the error of a failed command that this one
///   follows.
pub fn claim(queue: &Queue, uses: &impl Arguments) -> Result<Event> {
    if queue.is_capturing() {
        let reason = "another library's work cannot be part of a graph";
        return Err(Error::invalid("capture", reason));
    }
    if !queue.may_wait() {
        let reason = "a host function shares its own queue, which is waiting for that function";
        return Err(Error::Deadlock(reason.into()));
    }
    let regions = uses.with(|all| all.iter().filter_map(|it| it.given().region()).collect());
    let op = NativeOp::new(&queue.context().core, regions, None);
    let event = queue.enqueue_op(Op::Native(op))?;
    if !event.point().is_submitted() {
        let (sender, receiver) = mpsc::channel::<()>();
        event.on_progress(Milestone::Submitted, move || drop(sender));
        // That callback comes after others, and the caller may be one of them.
        while receiver.recv_timeout(GLANCE) == Err(Timeout) && !event.point().is_submitted() {}
    }
    if event.point().is_doomed() {
        event.wait()?;
    }
    Ok(event)
}
