//! Agents: observers of what a runtime does.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::context::ContextCore;
use crate::sync::lock;
use crate::workers::contain;
use crate::{MemoryKind, Result};

/// An observer, attached with [`Runtime::attach`](crate::Runtime::attach).
///
/// Notices arrive one at a time and in causal order, on whichever thread is in the runtime, with
/// no lock held: an agent may call back into the runtime. One that panics is detached and logged.
pub trait Agent: Send + Sync + 'static {
    /// What it wants to hear of. This is read once, when it is attached.
    fn interests(&self) -> Interests;

    /// Receives one notice.
    fn notify(&self, notice: &Notice);
}

bitflags::bitflags! {
    /// The classes of [`Notice`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Interests: u64 {
        /// Contexts, made and freed.
        const CONTEXTS = 1 << 0;
        /// Queues, made and freed.
        const QUEUES = 1 << 1;
        /// Commands, enqueued and finished.
        const COMMANDS = 1 << 2;
        /// Allocations, made and freed.
        const MEMORY = 1 << 3;
        /// Programs, built and freed.
        const PROGRAMS = 1 << 5;
        /// Kernels, made and freed.
        const KERNELS = 1 << 6;
    }
}

/// Something that happened. Objects are named by their numbers, which count from 1 for each kind.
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
    /// A queue was made on the device at position `device` of `context`.
    #[non_exhaustive]
    QueueCreated {
        queue: u64,
        context: u64,
        device: usize,
    },
    /// A queue was dropped and has no work left.
    #[non_exhaustive]
    QueueFreed { queue: u64 },
    /// A command became number `sequence` of `queue`. `description` is its operation as text.
    #[non_exhaustive]
    CommandEnqueued {
        queue: u64,
        sequence: u64,
        description: String,
    },
    /// A command ended with `result`.
    #[non_exhaustive]
    CommandFinished {
        queue: u64,
        sequence: u64,
        result: Result<()>,
    },
    /// `size` bytes were allocated.
    #[non_exhaustive]
    MemoryCreated {
        memory: u64,
        size: usize,
        kind: MemoryKind,
    },
    /// An allocation was given back to its backend.
    #[non_exhaustive]
    MemoryFreed { memory: u64 },
    /// A program was built or loaded.
    #[non_exhaustive]
    ProgramBuilt { program: u64 },
    /// A program was given back to its backend.
    #[non_exhaustive]
    ProgramFreed { program: u64 },
    /// The kernel `name` of `program` was looked up.
    #[non_exhaustive]
    KernelCreated {
        kernel: u64,
        program: u64,
        name: String,
    },
    /// A kernel was given back to its backend.
    #[non_exhaustive]
    KernelFreed { kernel: u64 },
}

/// Names an attached agent, for [`Runtime::detach`](crate::Runtime::detach).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentId(u64);

#[derive(Clone)]
struct Attached {
    id: AgentId,
    interests: Interests,
    agent: Arc<dyn Agent>,
}

/// A runtime's agents. Notices are posted where they happen, which fixes their order, and
/// delivered once the poster holds no lock.
#[derive(Default)]
pub(crate) struct Agents {
    /// The union of all interests.
    mask: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    attached: Arc<[Attached]>,
    next_id: u64,
    outbox: VecDeque<(Interests, Notice)>,
    is_delivering: bool,
}

impl Agents {
    pub(crate) fn attach(&self, agent: Arc<dyn Agent>) -> AgentId {
        let interests = agent.interests();
        let mut state = lock(&self.state);
        state.next_id += 1;
        let id = AgentId(state.next_id);
        let new = Attached {
            id,
            interests,
            agent,
        };
        state.attached = state.attached.iter().cloned().chain([new]).collect();
        self.mask.fetch_or(interests.bits(), Ordering::Relaxed);
        id
    }

    pub(crate) fn detach(&self, id: AgentId) {
        let mut state = lock(&self.state);
        let before = state.attached.clone();
        state.attached = before.iter().filter(|a| a.id != id).cloned().collect();
        let mask: Interests = state.attached.iter().map(|a| a.interests).collect();
        self.mask.store(mask.bits(), Ordering::Relaxed);
        let undeliverable = mask.is_empty().then(|| std::mem::take(&mut state.outbox));
        drop(state);
        drop((before, undeliverable));
    }

    /// Queues a notice if anyone wants it, and says whether anyone does.
    pub(crate) fn post(&self, class: Interests, notice: impl FnOnce() -> Notice) -> bool {
        let is_wanted = self.mask.load(Ordering::Relaxed) & class.bits() != 0;
        if is_wanted {
            let notice = notice();
            lock(&self.state).outbox.push_back((class, notice));
        }
        is_wanted
    }

    /// Posts and delivers. No lock may be held.
    pub(crate) fn notify(&self, class: Interests, notice: impl FnOnce() -> Notice) {
        if self.post(class, notice) {
            self.deliver();
        }
    }

    /// Delivers what is posted, unless another call is doing so. No lock may be held.
    pub(crate) fn deliver(&self) {
        if self.mask.load(Ordering::Relaxed) == 0 {
            return;
        }
        let mut state = lock(&self.state);
        if std::mem::replace(&mut state.is_delivering, true) {
            return;
        }
        while let Some((class, notice)) = state.outbox.pop_front() {
            let attached = state.attached.clone();
            drop(state);
            for listener in attached.iter().filter(|a| a.interests.contains(class)) {
                if let Err(error) = contain(|| listener.agent.notify(&notice)) {
                    tracing::error!(%error, "an agent panicked, and is detached");
                    self.detach(listener.id);
                }
            }
            drop(attached);
            state = lock(&self.state);
        }
        state.is_delivering = false;
    }
}

/// Announces that an object is freed, as its last field, and keeps its context alive until then.
pub(crate) struct Farewell {
    context: Arc<ContextCore>,
    class: Interests,
    notice: Notice,
}

impl Farewell {
    pub(crate) fn new(context: &Arc<ContextCore>, class: Interests, notice: Notice) -> Self {
        Self {
            context: context.clone(),
            class,
            notice,
        }
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        let agents = &self.context.engine.agents;
        agents.notify(self.class, || self.notice.clone());
    }
}
