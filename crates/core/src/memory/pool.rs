//! Stream-ordered allocation: device memory that is reused without waiting for the device.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use super::{Buffer, MemoryKind};
use crate::backend::Op;
use crate::backend::witness::Call;
use crate::command::{Argument, Given};
use crate::sync::lock;
use crate::{Context, Error, Event, Queue, Result};

/// A cache of one device's memory, from [`Context::pool`].
///
/// Memory is freed at a point in a queue, and that queue can have it again at once. A block is
/// reused only for a request of the same size, so its bounds stay exact.
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    context: Context,
    device: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By size, oldest first.
    idle: BTreeMap<usize, VecDeque<Idle>>,
    usage: PoolUsage,
}

struct Idle {
    block: Buffer<u8>,
    freed: Event,
}

/// How much a [`Pool`] holds, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// Handed out and not freed.
    pub used: usize,
    /// Taken from the device: what is used, and what is cached.
    pub reserved: usize,
    /// The most that was used at once.
    pub peak_used: usize,
    /// The most that was reserved at once.
    pub peak_reserved: usize,
}

/// When a [`Pool`] hands out a block that another queue freed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reuse {
    /// Never.
    SameQueue,
    /// Once that queue is known to have passed the free.
    #[default]
    WhenFinished,
    /// At once: the allocating queue waits for the free.
    ByWaiting,
}

impl Pool {
    pub(crate) fn new(context: Context, device: usize) -> Self {
        let state = Mutex::default();
        Self(Arc::new(Inner {
            context,
            device,
            state,
        }))
    }

    /// Memory for `len` elements, which `queue` may use from now on. Its contents are unspecified.
    pub fn allocate<T: Pod>(&self, queue: &Queue, len: usize) -> Result<Pooled<T>> {
        self.allocate_with(queue, len, Reuse::default())
    }

    /// Like [`Pool::allocate`], with a rule for blocks that other queues freed.
    pub fn allocate_with<T: Pod>(
        &self,
        queue: &Queue,
        len: usize,
        reuse: Reuse,
    ) -> Result<Pooled<T>> {
        if *queue.context() != self.0.context {
            let reason = "it belongs to another context than the pool";
            return Err(Error::invalid("queue", reason));
        }
        let _call = Call::enter("Pool::allocate");
        let size = Buffer::<T>::size_for(len)?;
        let idle = lock(&self.0.state).take(size, queue, reuse);
        let (block, freed) = match idle {
            Some(Idle { block, freed }) => (block, Some(freed)),
            None => (self.grow(size)?, None),
        };
        let mut state = lock(&self.0.state);
        state.usage.used += size;
        state.usage.peak_used = state.usage.peak_used.max(state.usage.used);
        drop(state);
        let pooled = Pooled {
            buffer: Buffer::whole(block.region.allocation),
            pool: self.clone(),
            queue: queue.clone(),
        };
        pooled.behind(freed)
    }

    fn grow(&self, size: usize) -> Result<Buffer<u8>> {
        let allocate = || (self.0.context).buffer_in(MemoryKind::Device, self.0.device, size);
        let block = match allocate() {
            Err(Error::OutOfMemory { .. }) => {
                self.trim(0);
                crate::backend::witness::Call::retry(allocate)?
            }
            other => other?,
        };
        let usage = &mut lock(&self.0.state).usage;
        usage.reserved += size;
        usage.peak_reserved = usage.peak_reserved.max(usage.reserved);
        Ok(block)
    }

    /// Gives cached blocks back to the device, for as long as `keep` bytes stay reserved.
    pub fn trim(&self, keep: usize) {
        let mut released = Vec::new();
        let mut state = lock(&self.0.state);
        let State { idle, usage } = &mut *state;
        idle.retain(|&size, blocks| {
            while !blocks.is_empty() && usage.reserved - size >= keep {
                released.extend(blocks.pop_front());
                usage.reserved -= size;
            }
            !blocks.is_empty()
        });
        drop(state);
    }

    /// How much it holds.
    pub fn usage(&self) -> PoolUsage {
        lock(&self.0.state).usage
    }

    /// Starts the peak of used memory again from what is used now.
    pub fn reset_peak_used(&self) {
        let usage = &mut lock(&self.0.state).usage;
        usage.peak_used = usage.used;
    }

    /// Starts the peak of reserved memory again from what is reserved now.
    pub fn reset_peak_reserved(&self) {
        let usage = &mut lock(&self.0.state).usage;
        usage.peak_reserved = usage.reserved;
    }
}

impl State {
    fn take(&mut self, size: usize, queue: &Queue, reuse: Reuse) -> Option<Idle> {
        let blocks = self.idle.get_mut(&size)?;
        let is_ready = |idle: &Idle| {
            queue.owns(&idle.freed)
                || (reuse != Reuse::SameQueue && idle.freed.point().is_retired())
        };
        let oldest = (reuse == Reuse::ByWaiting).then_some(0);
        blocks.remove(blocks.iter().position(is_ready).or(oldest)?)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.usage()).finish()
    }
}

/// A buffer from a [`Pool`]. Dropping it frees it behind the commands that its queue has so far.
///
/// A clone or a slice of the buffer that outlives this shares memory with the block's next owner.
/// A block that a graph has named leaves the pool instead, and lives as long as the graph.
#[derive(Debug)]
pub struct Pooled<T> {
    buffer: Buffer<T>,
    pool: Pool,
    queue: Queue,
}

impl<T> Pooled<T> {
    /// Frees it behind the commands that `queue` has so far, instead of its own queue's.
    pub fn free_on(mut self, queue: &Queue) {
        self.queue = queue.clone();
    }

    fn behind(self, freed: Option<Event>) -> Result<Self> {
        let is_pending = |freed: &Event| !self.queue.owns(freed) && !freed.point().is_retired();
        if let Some(freed) = freed.filter(is_pending) {
            self.queue.wait_for(&freed)?;
        }
        if self.queue.context().core.engine.witness.is_some() {
            // Other queues must follow the allocation even if this one has no command before it.
            let is_manual = !self.queue.options().automatic_order;
            let at = is_manual.then(|| self.queue.enqueue_op(Op::Marker));
            self.buffer.note_allocated(at.transpose()?.as_ref());
        }
        Ok(self)
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        let block = Buffer::whole(self.buffer.region.allocation.clone());
        let (size, freed) = (block.len(), self.queue.last_event());
        let mut state = lock(&self.pool.0.state);
        state.usage.used -= size;
        if block.region.allocation.is_recorded() {
            state.usage.reserved -= size;
            return;
        }
        if self.queue.context().core.engine.witness.is_some() {
            let _call = Call::enter("Pooled::drop");
            block.note_freed(Some(&freed));
        }
        let blocks = state.idle.entry(size).or_default();
        blocks.push_back(Idle { block, freed });
    }
}

impl<T> Deref for Pooled<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T: Pod> Argument for &Pooled<T> {
    fn given(&self) -> Given<'_> {
        self.buffer.given()
    }
}
