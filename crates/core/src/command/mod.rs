//! Commands: typed requests with typed results, for [`Queue::enqueue`](crate::Queue::enqueue).
//!
//! [`Queue`](crate::Queue) has a method for each everyday form. Use these types for rectangles,
//! for masked value waits, and to give one command its own list of events.
//!
//! ```
//! use ironwave::Layout;
//! use ironwave::command::FillBuffer;
//!
//! let queue = ironwave::open()?.queue()?;
//! let matrix = queue.zeros::<u8>(9)?;
//! // Fill the 2 x 2 box at the bottom right of a 3 x 3 matrix.
//! queue.enqueue(FillBuffer::new(&matrix, 1).with_rect([2, 2], Layout::new([3, 3]).at([1, 1])))?;
//! assert_eq!(queue.download(&matrix)?.wait()?, [0, 0, 0, 0, 1, 1, 0, 1, 1]);
//! # Ok::<(), ironwave::Error>(())
//! ```

mod arguments;
mod element;
mod grid;
mod launch;
pub(crate) mod map;
mod objects;
mod rect;
mod signal;
mod transfer;

use std::sync::Arc;

pub use self::arguments::{Argument, Arguments, Given, Local, Null, Raw, ReadOnly};
pub(crate) use self::element::Element;
pub(crate) use self::grid::Limits;
pub use self::grid::{Dims, Grid, MultiGrid};
pub use self::launch::Launch;
pub(crate) use self::launch::lower as lower_launch;
pub use self::rect::Layout;
pub use self::signal::{Compare, WaitValue, Word, WriteValue};
pub use self::transfer::{CopyBuffer, FillBuffer, RawTransfer, ReadBuffer, WriteBuffer};
use crate::backend::Op;
use crate::completion::Output;
use crate::engine::Request;
pub use crate::image::{CopyImage, FillImage};
pub use crate::memory::{MakeResident, WaitSignal, WriteSignal};
use crate::sync::{Mutex, lock};
use crate::{Error, Result};

/// A request that a queue can carry out.
///
/// To make a command of your own, such as a safe wrapper of one kernel, lower it to a built-in one.
///
/// # Examples
/// ```
/// use ironwave::command::{FillBuffer, Lowered};
/// use ironwave::{Buffer, Command};
///
/// struct Clear<'a>(&'a Buffer<f32>);
///
/// impl Command for Clear<'_> {
///     type Output = ();
///
///     fn lower(self) -> Lowered<()> {
///         FillBuffer::new(self.0, 0.0).lower()
///     }
/// }
///
/// let queue = ironwave::open()?.queue()?;
/// let data = queue.upload(&[1.0f32, 2.0])?;
/// queue.enqueue(Clear(&data))?;
/// assert_eq!(queue.download(&data)?.wait()?, [0.0, 0.0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub trait Command {
    /// The value that its [`Completion`](crate::Completion) gives.
    type Output;

    /// Checks the request and turns it into an operation.
    fn lower(self) -> Lowered<Self::Output>;
}

/// A command after its checks, from [`Command::lower`]: its operation or its error, and the host
/// memory that it owns.
pub struct Lowered<T> {
    request: Result<Request>,
    output: Output<T>,
}

impl<T> Lowered<T> {
    /// The operation that a backend would receive.
    ///
    /// # Errors
    /// The error with which a queue would refuse the command, if it broke a rule of its type.
    pub fn op(&self) -> Result<&Op, &Error> {
        self.request.as_ref().map(|request| &request.op)
    }

    pub(crate) fn into_parts(self) -> (Result<Request>, Output<T>) {
        (self.request, self.output)
    }
}

impl Lowered<()> {
    pub(crate) fn unit(op: Result<Op>) -> Self {
        Self {
            request: op.map(Request::from),
            output: Output::OnSuccess(Some(())),
        }
    }
}

impl<T> Command for Lowered<T> {
    type Output = T;

    fn lower(self) -> Self {
        self
    }
}

/// Does nothing. Its event stands for everything before it.
#[derive(Clone, Copy, Debug)]
pub struct Marker;

impl Command for Marker {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        Lowered::unit(Ok(Op::Marker))
    }
}

/// Calls a function on the host, after the commands before it and before those behind it.
///
/// It runs on a background thread and may use the runtime, but must not wait for its own queue:
/// a direct attempt gives [`Error::Deadlock`]. A panic fails the command with [`Error::Panic`].
///
/// # Examples
/// ```
/// let queue = ironwave::open()?.queue()?;
/// let answer = queue.host_fn(|| 6 * 7)?;
/// assert_eq!(answer.wait()?, 42);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub struct HostFn<F>(F);

impl<F: FnOnce() -> R + Send + 'static, R: Send + 'static> HostFn<F> {
    /// A command that gives what `function` returns.
    pub fn new(function: F) -> Self {
        Self(function)
    }
}

impl<F: FnOnce() -> R + Send + 'static, R: Send + 'static> Command for HostFn<F> {
    type Output = R;

    fn lower(self) -> Lowered<R> {
        let cell = Arc::new(Mutex::new(None));
        let theirs = cell.clone();
        let call = move || {
            let value = (self.0)();
            *lock(&theirs) = Some(value);
        };
        let mut request = Request::from(Op::HostFn);
        request.call = Some(Box::new(call));
        Lowered {
            request: Ok(request),
            output: Output::Shared(cell),
        }
    }
}

pub(crate) type SharedCall = Arc<dyn Fn() + Send + Sync>;

/// Like [`HostFn`], for a function that can run many times, as it must in a graph.
#[derive(Clone)]
pub struct Callback(SharedCall);

impl Callback {
    /// A command that calls `function`.
    pub fn new(function: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }
}

impl Command for Callback {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        Lowered {
            request: Ok(Request::repeatable(self.0)),
            output: Output::OnSuccess(Some(())),
        }
    }
}
