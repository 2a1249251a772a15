//! Stream-ordered allocation: device memory that is reused without waiting for the device.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use bytemuck::Pod;

use super::{Buffer, MemoryKind};
use crate::backend::Op;
use crate::backend::observer::Call;
use crate::command::{Argument, Given};
use crate::sync::{Mutex, lock};
use crate::{Context, Error, Event, Queue, Result};

/// So a block is at most an eighth larger than its request, unless it is small.
const CLASSES_PER_DOUBLING: usize = 8;
const SMALLEST_STEP: usize = 256;

/// A cache of one device's memory, from [`Context::pool`].
///
/// Memory is freed at a point in a queue, and that queue can have it again at once. On hardware
/// sizes are rounded up to a class, by at most an eighth or 256 bytes. The simulator reuses only
/// blocks of the same size, so that bounds stay exact. When any allocation of the context does not
/// fit, the cached blocks are freed and it is tried again.
///
/// # Examples
/// ```
/// let queue = ironwave::open()?.queue()?;
/// let pool = queue.context().pool(0)?;
/// for round in 0..10 {
///     let scratch = pool.allocate::<u32>(&queue, 1024)?;
///     queue.fill(&scratch, round)?;
/// }
/// // Only the first round took memory from the device.
/// assert_eq!((pool.usage().misses, pool.usage().hits), (1, 9));
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    context: Context,
    kind: MemoryKind,
    device: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By size, oldest first.
    idle: BTreeMap<usize, VecDeque<Idle>>,
    usage: PoolUsage,
    limit: Option<usize>,
}

struct Idle {
    block: Buffer<u8>,
    freed: Event,
}

/// The statistics of a [`Pool`]: its sizes in bytes, and its hits and misses.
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
    /// The number of requests that a cached block served.
    pub hits: u64,
    /// The number that took a new block from the device.
    pub misses: u64,
}

/// The rule by which a [`Pool`] reuses a block that another queue freed.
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
    pub(crate) fn new(context: Context, kind: MemoryKind, device: usize) -> Self {
        let pool = Arc::new(Inner {
            context,
            kind,
            device,
            state: Mutex::default(),
        });
        let mut known = lock(&pool.context.core.pools.0);
        known.retain(|pool| pool.strong_count() > 0);
        known.push(Arc::downgrade(&pool));
        drop(known);
        Self(pool)
    }

    /// Memory for `len` elements, which `queue` may use from now on. Its contents are unspecified.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `queue` belongs to another context, [`Error::OutOfMemory`] if the
    /// block would exceed the pool's [limit](Pool::set_limit), and those of [`Context::buffer`].
    pub fn allocate<T: Pod>(&self, queue: &Queue, len: usize) -> Result<Pooled<T>> {
        self.allocate_with(queue, len, Reuse::default())
    }

    /// Like [`Pool::allocate`], with a rule for blocks that other queues freed.
    ///
    /// # Errors
    /// As for [`Pool::allocate`]. With [`Reuse::ByWaiting`], also those of [`Queue::wait_for`].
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
        let class = self.class_of(size);
        let idle = lock(&self.0.state).take(size, class, queue, reuse);
        let (block, freed) = match idle {
            Some(Idle { block, freed }) => (block, Some(freed)),
            None => (self.grow(size, class)?, None),
        };
        let mut buffer = Buffer::whole(block.region.allocation);
        buffer.region.len = size;
        let pooled = Pooled {
            buffer,
            pool: self.clone(),
            queue: queue.clone(),
        };
        pooled.behind(freed)
    }

    /// The size of the block that serves `size` bytes.
    fn class_of(&self, size: usize) -> usize {
        let context = &self.0.context.core;
        if context.engine.stepping.is_some() {
            return size;
        }
        let step = (size.next_power_of_two() / (2 * CLASSES_PER_DOUBLING)).max(SMALLEST_STEP);
        let largest = context.devices[self.0.device].info().max_allocation;
        let class = size.next_multiple_of(step) as u64;
        size.max(class.min(largest) as usize)
    }

    fn grow(&self, size: usize, class: usize) -> Result<Buffer<u8>> {
        let too_much = Error::OutOfMemory { requested: size };
        let mut state = lock(&self.0.state);
        let room = state.limit.unwrap_or(usize::MAX).checked_sub(class);
        let room = room.ok_or(too_much.clone())?;
        let released = state.release(|reserved, _| reserved > room);
        let fits = state.usage.reserved <= room;
        // Other threads must count this block from now on.
        state.usage.reserved += if fits { class } else { 0 };
        drop((state, released));
        if !fits {
            return Err(too_much);
        }
        let block = (self.0.context).buffer_in(self.0.kind, self.0.device, class);
        let usage = &mut lock(&self.0.state).usage;
        match block {
            Ok(_) => {
                usage.peak_reserved = usage.peak_reserved.max(usage.reserved);
                usage.misses += 1;
                usage.hand_out(size);
            }
            Err(_) => usage.reserved -= class,
        }
        block
    }

    /// Gives cached blocks back to the device, for as long as `keep` bytes stay reserved.
    pub fn trim(&self, keep: usize) {
        let released = lock(&self.0.state).release(|reserved, size| reserved - size >= keep);
        drop(released);
    }

    /// Limits the bytes that it reserves. Cached blocks are freed to make room, and a request that
    /// still does not fit gives [`Error::OutOfMemory`]. Buffers in use are not affected.
    pub fn set_limit(&self, limit: Option<usize>) {
        let mut state = lock(&self.0.state);
        state.limit = limit;
        let released = state.release(|reserved, _| limit.is_some_and(|limit| reserved > limit));
        drop((state, released));
    }

    /// Its statistics now.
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
    fn take(&mut self, size: usize, class: usize, queue: &Queue, reuse: Reuse) -> Option<Idle> {
        let blocks = self.idle.get_mut(&class)?;
        let is_ready = |idle: &Idle| {
            queue.owns(&idle.freed)
                || (reuse != Reuse::SameQueue && idle.freed.point().is_retired())
        };
        let oldest = (reuse == Reuse::ByWaiting).then_some(0);
        let idle = blocks.remove(blocks.iter().position(is_ready).or(oldest)?)?;
        self.usage.hits += 1;
        self.usage.hand_out(size);
        Some(idle)
    }

    /// Takes out cached blocks while `goes` holds of the reserved bytes and a block's size. The
    /// caller drops them with no lock held.
    fn release(&mut self, goes: impl Fn(usize, usize) -> bool) -> Vec<Idle> {
        let (mut released, usage) = (Vec::new(), &mut self.usage);
        self.idle.retain(|&size, blocks| {
            while !blocks.is_empty() && goes(usage.reserved, size) {
                released.extend(blocks.pop_front());
                usage.reserved -= size;
            }
            !blocks.is_empty()
        });
        released
    }
}

impl PoolUsage {
    fn hand_out(&mut self, size: usize) {
        self.used += size;
        self.peak_used = self.peak_used.max(self.used);
    }
}

/// A context's pools, which give way when any of its allocations does not fit.
#[derive(Default)]
pub(crate) struct Pools(Mutex<Vec<Weak<Inner>>>);

impl Pools {
    /// Empties every cache, and says whether any had a block.
    pub(crate) fn trim(&self) -> bool {
        let pools: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        let empty = |pool: &Arc<Inner>| lock(&pool.state).release(|_, _| true);
        pools.iter().flat_map(empty).count() > 0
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
        if self.queue.context().core.engine.observer.is_some() {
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
        state.usage.used -= self.buffer.region.len;
        let is_over = state.limit.is_some_and(|most| state.usage.reserved > most);
        if is_over || block.region.allocation.is_recorded() {
            state.usage.reserved -= size;
            return;
        }
        if self.queue.context().core.engine.observer.is_some() {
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
