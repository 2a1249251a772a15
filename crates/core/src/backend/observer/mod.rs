//! What core and the API surfaces tell a backend that checks programs.
//!
//! A backend's queues see only the waits that are still needed. An [`Observer`] is told of every
//! order that the API promises, and of none that merely happens.

mod call;

use std::ops::Range;
use std::sync::{Arc, Weak};

pub(crate) use self::call::Manner;
pub use self::call::{Call, GraphRole};
use super::Op;
pub use crate::CommandId;
use crate::Error;
use crate::engine::{Engine, Timeline};

/// The listener of one runtime. It is called with core's locks held, so it must not call back.
pub trait Observer: Send + Sync {
    /// Takes an event, on the thread that causes it.
    fn on_event(&self, event: RuntimeEvent<'_>);

    /// Whether the host has learnt that the command has finished, so that nothing need name it.
    fn is_known(&self, command: CommandId) -> bool;

    /// Says how to end a wait for `cause`, if it will never end by itself.
    fn judge(&self, cause: &Cause) -> Option<Verdict>;
}

/// Something that a command or the host waits for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The end of a command.
    Command(CommandId),
    /// The end of a command and of all before it on its queue. Number 0 stands for none.
    Through(CommandId),
    /// A user event that is not yet set.
    User(UserEventId),
}

/// A user event. It does not keep the event alive.
#[derive(Clone, Debug)]
pub struct UserEventId(pub(crate) Weak<Timeline>);

impl PartialEq for UserEventId {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for UserEventId {}

impl std::hash::Hash for UserEventId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// A command on its way into a queue.
#[derive(Debug)]
#[non_exhaustive]
pub struct Enqueued<'a> {
    /// Its place.
    pub id: CommandId,
    /// The index in the runtime of its device.
    pub device: usize,
    /// What it does.
    pub op: &'a Op,
    /// The API call that made it.
    pub call: &'static str,
    /// What it follows, finished or not, besides its queue and what the host knows.
    pub after: &'a [Cause],
    /// Whether it is promised to follow its queue's earlier commands. A command of an out-of-order
    /// queue or of a graph is not, though it does.
    pub is_in_order: bool,
    /// Whether its queue orders the uses of buffers by itself.
    pub is_automatic: bool,
    /// Whether the host's side of its copy is lent to it alone, or is the runtime's own. For an
    /// unmap, whether the host had the bytes to itself, to write them.
    pub owns_host_memory: bool,
    /// The queues that are flushed together, if it need not start before a flush.
    pub batch: Option<u64>,
}

/// What an [`Observer`] is told. Memory is named by its allocation's number.
#[derive(Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum RuntimeEvent<'a> {
    /// The runtime has opened.
    Opened(Driver),
    /// A command is about to reach its queue.
    Enqueued(Enqueued<'a>),
    /// The host has learnt that this has finished.
    Synchronized(&'a Cause),
    /// The host has finished or failed a user event.
    Set(&'a UserEventId),
    /// The host waits for this, which flushes its queue.
    Awaited(&'a Cause),
    /// The host has asked for the status of this, or for a callback. That flushes nothing.
    Watched(&'a Cause),
    /// This thread begins (`true`) or ends a call that returns only when a wait has ended.
    Blocked(bool),
    /// The queues of this batch are flushed.
    Flushed(u64),
    /// A thread is about to run a host function or callbacks.
    JobDue,
    /// This thread begins the host function of a command, or else callbacks.
    JobBegan(Option<CommandId>),
    /// This thread has done that.
    JobEnded(Option<CommandId>),
    /// The program was refused a wait that could never end, for this reason.
    RefusedWait(&'a str),
    /// The program was refused a launch of `kernel`, for `reason`.
    RefusedLaunch { kernel: &'a str, reason: &'a str },
    /// The program was refused a copy, a fill or a map that leaves its memory, for `reason`.
    /// `bytes` are the allocation and what was asked of it, unless that is no one range.
    RefusedTransfer {
        bytes: Option<(u64, Range<u64>)>,
        reason: &'a str,
    },
    /// It was refused one at this address, which is neither the host's nor in a live allocation.
    WildTransfer(u64),
    /// This queue was told to wait for an event that was never recorded.
    UnrecordedWait(u64),
    /// `memory` has a new owner, whose commands must follow `at`.
    Allocated { memory: u64, at: Option<CommandId> },
    /// `memory` is freed behind `at`, or else now. Its commands must come before that.
    Freed { memory: u64, at: Option<CommandId> },
    /// Kernels of other devices need peer access for `memory`, unless their bits are in `guests`.
    Confined { memory: u64, guests: u64 },
    /// Only the devices whose bits are in `readers` may read the mapping `memory`, and only
    /// `writers` may write it.
    Granted {
        memory: u64,
        readers: u64,
        writers: u64,
    },
    /// Whether the kernels of `device` may use the memory of `owner`.
    Peer {
        device: usize,
        owner: usize,
        is_enabled: bool,
    },
    /// A map that shows these addresses of the host's is about to be enqueued.
    Mapped(Range<u64>),
    /// Its unmap has been. If `is_gone`, the addresses mean nothing until the next map.
    Unmapped { bytes: Range<u64>, is_gone: bool },
    /// The memory at these addresses, which maps showed, is released.
    Unmappable(Range<u64>),
    /// A call was given this address, which is in no live allocation.
    UnknownPointer(u64),
    /// A call was given an object of this kind that the program has released.
    StaleObject(&'static str),
    /// A call was refused for this reason, whatever it was to do.
    Refused(&'a str),
    /// While this thread launched `kernel`, another set its arguments. With `is_overlap` the two
    /// calls ran at once; without, the other came between this thread's own setting and its launch.
    SharedKernel { kernel: &'a str, is_overlap: bool },
    /// The current call has made a node of a graph, in a capture or not. It keeps the addresses of
    /// the `pageable` memory that it copies.
    NodeMade {
        node: u64,
        capture: Option<u64>,
        pageable: [Option<u64>; 2],
    },
    /// No graph has the node any more, so its number may come again.
    NodeGone(u64),
    /// The program has given something a label.
    Labelled(Labelled, &'a str),
    /// The program's own allocator has handed out these bytes of `memory`. If there are none, it
    /// says no more about the block that starts there.
    BlockDeclared { memory: u64, bytes: Range<u64> },
    /// It has taken back the block at this offset.
    BlockFreed { memory: u64, offset: u64 },
    /// The program has made an object that it should release.
    Made(&'a Object),
    /// It has released that.
    Released(&'a Object),
}

/// What takes a label.
#[derive(Clone, Copy, Debug)]
pub enum Labelled {
    /// The allocation with this number, or the declared block at this offset in it.
    Memory(u64, u64),
    /// The queue with this number.
    Queue(u64),
    /// All queues of this batch.
    Batch(u64),
}

/// An object that the program should release. While it lives, its address tells it from others.
#[derive(Debug)]
#[non_exhaustive]
pub struct Object {
    /// What it is, such as `stream`.
    pub noun: &'static str,
    /// The call that made it.
    pub call: &'static str,
    /// Its size, if it is memory.
    pub bytes: usize,
}

/// How a wait that cannot end is ended.
#[derive(Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// This user event fails, and with it all that waits for it.
    Fail(UserEventId, Error),
    /// The wait alone fails.
    Refuse(Error),
}

/// Advances a runtime, without keeping it alive.
#[derive(Clone, Debug)]
pub struct Driver(pub(crate) Weak<Engine>);

impl Driver {
    /// Runs commands, host functions and callbacks until none can advance. The host learns nothing.
    pub fn run_out(&self) {
        if let Some(engine) = self.0.upgrade() {
            engine.run_out();
        }
    }
}

/// Stands for an object that the program should release, from
/// [`Runtime::track`](crate::Runtime::track). Dropping it is the release.
pub struct Tracked {
    observer: Arc<dyn Observer>,
    object: Box<Object>,
}

impl Tracked {
    pub(crate) fn new(
        engine: &Engine,
        noun: &'static str,
        call: &'static str,
        bytes: usize,
    ) -> Option<Self> {
        let observer = engine.observer.clone()?;
        let object = Box::new(Object { noun, call, bytes });
        observer.on_event(RuntimeEvent::Made(&object));
        Some(Self { observer, object })
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.observer.on_event(RuntimeEvent::Released(&self.object));
    }
}

impl std::fmt::Debug for Tracked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} from {}", self.object.noun, self.object.call)
    }
}
