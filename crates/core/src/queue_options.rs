//! The settings of a queue.

use crate::backend::Op;
#[cfg(doc)]
use crate::{Context, Event, Queue};

/// The settings of a new [`Queue`], for [`Context::queue_with`].
///
/// # Examples
/// ```
/// use ironwave::QueueOptions;
///
/// let context = ironwave::open()?.context()?;
/// let queue = context.queue_with(QueueOptions::new().with_profiling())?;
/// let filled = queue.fill(&queue.buffer::<u8>(1 << 20)?, 0)?;
/// filled.wait()?;
/// assert!(!filled.timestamps()?.duration().is_zero());
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueOptions {
    pub(crate) device: usize,
    pub(crate) profiling: bool,
    timed_markers: bool,
    pub(crate) priority: i32,
    pub(crate) isolated_failures: bool,
    pub(crate) automatic_order: bool,
    /// The queues that are flushed together, if commands need a flush.
    pub(crate) batch: Option<u64>,
}

impl QueueOptions {
    /// The defaults: the first device, no profiling, and automatic order.
    pub fn new() -> Self {
        Self {
            device: 0,
            profiling: false,
            timed_markers: false,
            priority: 0,
            isolated_failures: false,
            automatic_order: true,
            batch: None,
        }
    }

    /// Runs on the device at this position of [`Context::devices`].
    #[must_use]
    pub fn with_device(self, device: usize) -> Self {
        Self { device, ..self }
    }

    /// Gives every command [`Event::timestamps`], at the cost of a native event each.
    #[must_use]
    pub fn with_profiling(self) -> Self {
        let profiling = true;
        Self { profiling, ..self }
    }

    /// Gives the events of [`Queue::record`] timestamps, and costs other commands nothing.
    #[must_use]
    pub fn with_timed_markers(mut self) -> Self {
        self.timed_markers = true;
        self
    }

    /// Lets the queue go on after a failure without a wait. The failure reaches only commands that
    /// list its event, and those that the device had already received behind it.
    #[must_use]
    pub fn with_isolated_failures(mut self) -> Self {
        self.isolated_failures = true;
        self
    }

    /// Waits for other queues only where events say so, as a HIP stream or an OpenCL queue does.
    /// Use this for kernels that talk to each other while they run. A missing wait then gives
    /// unspecified contents.
    #[must_use]
    pub fn with_manual_order(mut self) -> Self {
        self.automatic_order = false;
        self
    }

    /// For a [`QueueSet`](crate::surface::QueueSet): promises no progress before a flush or a wait, as
    /// OpenCL does. Only a backend that checks programs makes use of that.
    #[doc(hidden)]
    #[must_use]
    pub fn with_explicit_flush(mut self) -> Self {
        self.batch = Some(0);
        self
    }

    /// Hints that its work should run before that of queues with a lower priority. Only the
    /// simulator behind the C libraries takes the hint.
    #[doc(hidden)]
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Whether the command `op` gets timestamps.
    pub(crate) fn times(&self, op: &Op) -> bool {
        self.profiling || (self.timed_markers && matches!(op, Op::Marker))
    }
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self::new()
    }
}
