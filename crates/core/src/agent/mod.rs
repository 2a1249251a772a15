//! Agents: observers of what a runtime does.

mod commands;
mod delivery;
mod notice;
mod work;

use std::sync::Arc;

pub(crate) use self::commands::Record;
pub(crate) use self::delivery::{Agents, in_background};
pub use self::notice::{ArgumentValue, CommandId, Notice};
pub use self::work::{Endpoint, Work};
use crate::context::ContextCore;

/// An observer of a runtime, attached with [`Runtime::attach`](crate::Runtime::attach).
///
/// Notices arrive one at a time and in causal order, on whichever thread is in the runtime, with no
/// lock held: an agent may call back into the runtime. The agent that was attached last receives
/// each notice first. One that panics is detached and logged.
///
/// # Examples
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
///
/// use ironwave::{Agent, Interests, Notice, Stamp};
///
/// #[derive(Default)]
/// struct Allocated(AtomicUsize);
///
/// impl Agent for Allocated {
///     fn interests(&self) -> Interests {
///         Interests::MEMORY
///     }
///
///     fn notify(&self, notice: &Notice, _: Stamp) {
///         if let Notice::MemoryCreated { size, .. } = notice {
///             self.0.fetch_add(*size, Relaxed);
///         }
///     }
/// }
///
/// let (runtime, allocated) = (ironwave::open()?, Arc::new(Allocated::default()));
/// runtime.attach(allocated.clone());
/// runtime.context()?.buffer::<u32>(100)?;
/// assert_eq!(allocated.0.load(Relaxed), 400);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub trait Agent: Send + Sync + 'static {
    /// The classes of notices that it receives at first.
    /// [`Runtime::add_interests`](crate::Runtime::add_interests) and
    /// [`Runtime::remove_interests`](crate::Runtime::remove_interests) change them later.
    fn interests(&self) -> Interests;

    /// Receives one notice.
    fn notify(&self, notice: &Notice, stamp: Stamp);

    /// Called once, after its last notice, when it is detached or its runtime is gone. One that
    /// panicked is not called again.
    fn finish(&self) {}
}

bitflags::bitflags! {
    /// The classes of [`Notice`]. The first seven are the capabilities of AMD's agents.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Interests: u64 {
        /// Contexts, made and freed.
        const CONTEXTS = 1 << 0;
        /// Queues, made and freed.
        const QUEUES = 1 << 1;
        /// Commands and user events: made, changing state, and freed.
        const COMMANDS = 1 << 2;
        /// Allocations: made, acquired by a device, and freed.
        const MEMORY = 1 << 3;
        /// Samplers, made and freed.
        const SAMPLERS = 1 << 4;
        /// Programs: made, built and freed.
        const PROGRAMS = 1 << 5;
        /// Kernels: made, given arguments, and freed.
        const KERNELS = 1 << 6;
        /// The host's blocking waits.
        const WAITS = 1 << 32;
        /// No notice of its own: queues that are made from now on time their commands, for
        /// [`Notice::CommandFinished`].
        const TIMES = 1 << 33;
    }
}

/// The time, the thread and the API call of a [`Notice`]. Delivery may come later, and on another
/// thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// Nanoseconds since the runtime opened. The simulator's time is virtual.
    pub time: u64,
    /// The host's thread, numbered from 1 in the order of their first notices. It is 0 for what
    /// the runtime does by itself, such as ending a command, and for host functions and callbacks.
    pub thread: u64,
    /// The HIP or OpenCL call that caused it, such as `hipMemcpyAsync`.
    pub call: Option<&'static str>,
    /// The numbers by which a surface knows that call, or zeros.
    #[doc(hidden)]
    pub tag: [u64; 2],
}

/// Names an attached agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentId(u64);

/// Announces that an object is freed, as its last field, and keeps its context alive until then.
pub(crate) struct Farewell {
    context: Arc<ContextCore>,
    class: Interests,
    notice: Box<Notice>,
}

impl Farewell {
    pub(crate) fn new(context: &Arc<ContextCore>, class: Interests, notice: Notice) -> Self {
        Self {
            context: context.clone(),
            class,
            notice: Box::new(notice),
        }
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        let agents = &self.context.engine.agents;
        agents.notify(self.class, || Notice::clone(&self.notice));
    }
}
