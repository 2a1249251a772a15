//! The typed result of a command, on its way.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::sync::{Mutex, lock};
use crate::{Error, Event, Result, Wait};

/// Where a command's result comes from.
pub(crate) enum Output<T> {
    /// It exists already, and is given out only if the command succeeds.
    OnSuccess(Option<T>),
    /// The queue shares it until the command ends. It is given out however that ends.
    Shared(Arc<Mutex<Option<T>>>),
}

impl<T> Output<T> {
    fn take(&mut self, has_succeeded: bool) -> Option<T> {
        match self {
            Self::OnSuccess(value) => value.take().filter(|_| has_succeeded),
            Self::Shared(cell) => lock(cell).take(),
        }
    }

    /// The result of a command that never reached a queue.
    pub(crate) fn refuse(mut self, error: Error) -> Failed<T> {
        let value = self.take(false);
        Failed { error, value }
    }

    /// The result of a command that the device is done with.
    fn resolve(&mut self, result: Result<()>) -> Result<T, Failed<T>> {
        let value = self.take(result.is_ok());
        let taken = || Error::invalid("future", "it was polled after it gave its result");
        match (result, value) {
            (Ok(()), Some(value)) => Ok(value),
            (Ok(()), None) => Err(taken().into()),
            (Err(error), value) => Err(Failed { error, value }),
        }
    }
}

/// A command that is enqueued, and the value that it will give. Await it on any executor, or call
/// [`Completion::wait`].
///
/// The queue owns whatever the command uses. Dropping or forgetting this, as a time-out or an
/// aborted task does, gives up the value and nothing else: the command still runs.
///
/// # Examples
/// A transfer takes the host's vector, and its completion hands the vector back for the next one:
///
/// ```
/// let queue = ironwave::open()?.queue()?;
/// let buffer = queue.buffer::<u32>(3)?;
/// let mut host = queue.write(&buffer, vec![1, 2, 3])?.wait()?;
///
/// queue.fill(&buffer.slice(1..)?, 0)?;
/// host = queue.read(&buffer, host)?.wait()?;
/// assert_eq!(host, [1, 0, 0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub struct Completion<T> {
    wait: Wait,
    output: Output<T>,
}

impl<T> Completion<T> {
    pub(crate) fn new(event: Event, output: Output<T>) -> Self {
        let wait = event.into_future();
        Self { wait, output }
    }

    pub(crate) fn on_success(event: Event, value: T) -> Self {
        Self::new(event, Output::OnSuccess(Some(value)))
    }

    /// The command's event, for its status, a wait with a time limit, or other queues.
    pub fn event(&self) -> Event {
        self.wait.event.clone()
    }

    /// Blocks until the command has finished, and returns its value.
    ///
    /// # Errors
    /// As for [`Event::wait`]. The [`Failed`] hands back the host memory of a transfer, unless the
    /// wait itself was refused and the device may still use that memory.
    pub fn wait(mut self) -> Result<T, Failed<T>> {
        let result = self.wait.event.wait();
        self.resolve(result)
    }

    fn resolve(&mut self, result: Result<()>) -> Result<T, Failed<T>> {
        match result {
            // The wait itself was refused, and the device may still use the value.
            Err(error) if !self.wait.event.point().is_retired() => Err(error.into()),
            result => self.output.resolve(result),
        }
    }
}

impl<T> Unpin for Completion<T> {}

impl<T> Future for Completion<T> {
    type Output = Result<T, Failed<T>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let result = ready!(Pin::new(&mut self.wait).poll(cx));
        Poll::Ready(self.resolve(result))
    }
}

impl<T> fmt::Debug for Completion<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "completion of {:?}", self.wait.event)
    }
}

/// The error of a command, with the host buffer that the command was given, if any.
/// `?` turns it into an [`Error`].
///
/// # Examples
/// ```
/// let queue = ironwave::open()?.queue()?;
/// let too_short = queue.buffer::<u32>(2)?;
/// let failed = queue.write(&too_short, vec![1, 2, 3]).unwrap_err();
/// assert!(matches!(failed.error, ironwave::Error::Invalid { .. }));
/// assert_eq!(failed.value, Some(vec![1, 2, 3]));
/// # Ok::<(), ironwave::Error>(())
/// ```
#[non_exhaustive]
pub struct Failed<T> {
    /// What went wrong.
    pub error: Error,
    /// The buffer of a transfer. After a failed read its contents are unspecified.
    pub value: Option<T>,
}

impl<T> From<Error> for Failed<T> {
    fn from(error: Error) -> Self {
        Self { error, value: None }
    }
}

impl<T> From<Failed<T>> for Error {
    fn from(failed: Failed<T>) -> Self {
        failed.error
    }
}

impl<T> fmt::Display for Failed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> fmt::Debug for Failed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for Failed<T> {}
