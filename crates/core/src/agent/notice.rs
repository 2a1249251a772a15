//! What agents are told.

use std::fmt;

use super::Work;
use crate::{MemoryKind, Result, Timestamps};

/// Something that happened in a runtime, as an [`Agent`](super::Agent) receives it. Objects are
/// named by their numbers, which count from 1 for each kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a variant's sentence covers its fields")]
pub enum Notice {
    /// A context was made.
    #[non_exhaustive]
    ContextCreated { context: u64 },
    /// A context, and everything made from it, is gone.
    #[non_exhaustive]
    ContextFreed { context: u64 },
    /// A queue of `context` was made on the runtime's device of the index `device`.
    #[non_exhaustive]
    QueueCreated {
        queue: u64,
        context: u64,
        device: usize,
    },
    /// A queue was dropped and has no work left.
    #[non_exhaustive]
    QueueFreed { queue: u64 },
    /// A command was enqueued for the device of the index `device`. `description` is its operation
    /// as text, and `after` are the commands of other queues that it was told to wait for, or must
    /// wait for because of its buffers.
    #[non_exhaustive]
    CommandEnqueued {
        command: CommandId,
        device: usize,
        work: Work,
        description: String,
        after: Vec<CommandId>,
    },
    /// A command was handed to its device. One that is skipped after a failure never is.
    #[non_exhaustive]
    CommandSubmitted { command: CommandId },
    /// A command has begun. Where the runtime did not see it run, this comes just before its end.
    #[non_exhaustive]
    CommandStarted { command: CommandId },
    /// A command ended. `times` are on the clock of [`Stamp::time`](super::Stamp::time), and are
    /// there if it succeeded on a queue that times its commands.
    #[non_exhaustive]
    CommandFinished {
        command: CommandId,
        result: Result<()>,
        times: Option<Timestamps>,
    },
    /// A command has ended, and the last copy of its event is gone.
    #[non_exhaustive]
    CommandFreed { command: CommandId },
    /// A user event was made.
    #[non_exhaustive]
    UserEventCreated { event: u64 },
    /// A user event was completed or failed.
    #[non_exhaustive]
    UserEventSet { event: u64, result: Result<()> },
    /// The last copy of a user event is gone.
    #[non_exhaustive]
    UserEventFreed { event: u64 },
    /// `size` bytes were allocated.
    #[non_exhaustive]
    MemoryCreated {
        memory: u64,
        size: usize,
        kind: MemoryKind,
    },
    /// A command names an allocation for the first time on the device of the index `device`, or for
    /// the first time since another device's command did.
    #[non_exhaustive]
    MemoryAcquired { memory: u64, device: usize },
    /// An allocation was given back to its backend.
    #[non_exhaustive]
    MemoryFreed { memory: u64 },
    /// A sampler was made.
    #[non_exhaustive]
    SamplerCreated { sampler: u64 },
    /// A sampler is gone.
    #[non_exhaustive]
    SamplerFreed { sampler: u64 },
    /// A program is about to be built or loaded.
    #[non_exhaustive]
    ProgramCreated { program: u64 },
    /// A build or a load ended with `result`.
    #[non_exhaustive]
    ProgramBuilt { program: u64, result: Result<()> },
    /// A program was given back to its backend, or its build came to nothing.
    #[non_exhaustive]
    ProgramFreed { program: u64 },
    /// The kernel `name` of `program` was looked up.
    #[non_exhaustive]
    KernelCreated {
        kernel: u64,
        program: u64,
        name: String,
    },
    /// A launch that is about to be announced gives `value` to the parameter at `index`.
    #[non_exhaustive]
    KernelArgumentSet {
        kernel: u64,
        index: usize,
        value: ArgumentValue,
    },
    /// A kernel was given back to its backend.
    #[non_exhaustive]
    KernelFreed { kernel: u64 },
    /// A host thread began to block for `command`, or for a user event if there is none.
    #[non_exhaustive]
    WaitBegan { command: Option<CommandId> },
    /// That thread goes on, having blocked since the time `since`.
    #[non_exhaustive]
    WaitEnded {
        command: Option<CommandId>,
        since: u64,
    },
}

impl Notice {
    /// Whether it follows from a call of one thread, and not from whichever thread came by.
    pub(super) fn has_caller(&self) -> bool {
        !matches!(
            self,
            Self::ContextFreed { .. }
                | Self::QueueFreed { .. }
                | Self::CommandSubmitted { .. }
                | Self::CommandStarted { .. }
                | Self::CommandFinished { .. }
                | Self::CommandFreed { .. }
                | Self::UserEventFreed { .. }
                | Self::MemoryFreed { .. }
                | Self::SamplerFreed { .. }
                | Self::ProgramFreed { .. }
                | Self::KernelFreed { .. }
        )
    }
}

/// Names a command. It prints as `q2#5`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId {
    /// The number of its queue.
    pub queue: u64,
    /// Its number on that queue, from 1.
    pub sequence: u64,
}

impl fmt::Display for CommandId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "q{}#{}", self.queue, self.sequence)
    }
}

impl fmt::Debug for CommandId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One argument of a launch, as agents see it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a variant's sentence covers its fields")]
pub enum ArgumentValue {
    /// A pointer to the byte at `offset` of an allocation.
    #[non_exhaustive]
    Memory { memory: u64, offset: usize },
    /// A pointer into no known allocation, or a null pointer.
    Address(u64),
    /// This many bytes of local memory.
    Local(usize),
    /// The bytes of a value.
    Bytes(Vec<u8>),
    /// A sampler, or a device-side queue.
    Object,
}
