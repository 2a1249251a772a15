//! One block of a backend's memory, and its lifetime.

use std::any::Any;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::agent::{Farewell, Interests, Notice};
use crate::backend::observer::{Call, Tracked};
use crate::backend::{self, MemoryDesc};
use crate::context::ContextCore;
use crate::engine::{Resource, Timeline};
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use crate::sync::lock;
use crate::{BusAddress, Error, Result};

/// The kind of an allocation, which decides where it lives and how the host reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On a device. The host reaches it by copies alone.
    Device,
    /// On the host, page-locked, and reachable by kernels.
    Pinned,
    /// At one address for the host and the devices; the driver moves it.
    Managed,
    /// The host's own memory, made reachable by kernels.
    Registered,
    /// On a device, where other devices can write it.
    BusAddressable,
    /// Another device's bus-addressable memory. It can only be written.
    External,
}

/// A block of memory, as a backend sees it in an operation. It prints as `mem<id>`.
#[derive(Clone)]
pub struct Allocation(Arc<Inner>);

struct Inner {
    /// Taken only on drop.
    block: Option<Block>,
    context: Arc<ContextCore>,
    id: u64,
    size: usize,
    kind: MemoryKind,
    slot: usize,
    /// Its address is known outside, so any command may use it without naming it.
    is_exposed: AtomicBool,
    /// A graph has named it, and may use it again at any time.
    is_recorded: AtomicBool,
    /// The device that agents last heard of as its user.
    holder: AtomicUsize,
    _tracked: Option<Tracked>,
}

/// What is freed, in this order, once the device is done.
struct Block {
    /// `None` if the allocation is empty.
    native: Option<Box<dyn backend::Memory>>,
    _owner: Option<Resource>,
    _farewell: Farewell,
}

impl Allocation {
    /// # Safety
    /// `desc.host` must be valid for `desc.size` bytes for as long as `owner` lives.
    pub(crate) unsafe fn new(
        context: &Arc<ContextCore>,
        mut desc: MemoryDesc,
        owner: Option<Resource>,
    ) -> Result<Self> {
        let (engine, size, kind) = (&context.engine, desc.size, desc.kind);
        if size as u64 > context.device(desc.device)?.info().max_allocation {
            return Err(Error::OutOfMemory { requested: size });
        }
        let id = engine.ids.memory.next();
        desc.id = id;
        let _span = tracing::debug_span!("allocate", id, size, ?kind).entered();
        let mut native = None;
        // Frees that other threads ask for from now on must not keep this waiting for ever.
        let (mut pending, mut may_trim) = (engine.frees_requested(), true);
        while size > 0 && native.is_none() {
            let frees = engine.frees_done();
            // SAFETY: the block drops the native memory before the owner.
            let ask = || unsafe { context.native.allocate(&desc) };
            match if may_trim {
                ask()
            } else {
                backend::observer::Call::retry(ask)
            } {
                Err(Error::OutOfMemory { .. }) if may_trim && context.pools.trim() => {
                    (pending, may_trim) = (engine.frees_requested(), false);
                }
                // A driver refuses to register memory that it has yet to be told to let go of.
                Err(Error::Invalid { .. })
                    if desc.host.is_some() && frees < pending && engine.reclaim(frees) => {}
                Err(Error::OutOfMemory { .. }) if frees < pending && engine.reclaim(frees) => {}
                result => native = Some(result?),
            }
        }
        Ok(Self::adopt(context, id, kind, size, native, owner))
    }

    /// Wraps native memory that stays valid for as long as `owner` lives.
    pub(crate) fn adopt(
        context: &Arc<ContextCore>,
        id: u64,
        kind: MemoryKind,
        size: usize,
        native: Option<Box<dyn backend::Memory>>,
        owner: Option<Resource>,
    ) -> Self {
        let notice = || Notice::MemoryCreated {
            memory: id,
            size,
            kind,
        };
        context.engine.agents.notify(Interests::MEMORY, notice);
        if let Some(start) = pinned_start(context, kind, native.as_deref()) {
            context.staging.note_pinned(start, size);
        }
        let slot = lock(&context.engine.hazards).add_slot();
        // A surface knows better which of its allocations are the program's.
        let is_ours = context.engine.observer.is_some() && Call::current().is_none();
        let track = || Tracked::new(&context.engine, "buffer", "Context::buffer", size);
        Self(Arc::new(Inner {
            _tracked: is_ours.then(track).flatten(),
            block: Some(Block {
                native,
                _owner: owner,
                _farewell: Farewell::new(
                    context,
                    Interests::MEMORY,
                    Notice::MemoryFreed { memory: id },
                ),
            }),
            context: context.clone(),
            id,
            size,
            kind,
            slot,
            is_exposed: AtomicBool::new(false),
            is_recorded: AtomicBool::new(false),
            holder: AtomicUsize::new(usize::MAX),
        }))
    }

    /// Its number in the runtime.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Where it lives.
    pub fn kind(&self) -> MemoryKind {
        self.0.kind
    }

    /// The backend's object, if it is a `T`.
    pub fn native<T: backend::Memory>(&self) -> Option<&T> {
        (self.memory()? as &dyn Any).downcast_ref()
    }

    /// See [`backend::Memory::device_address`].
    #[inline]
    pub fn device_address(&self) -> Option<u64> {
        self.memory()?.device_address()
    }

    pub(crate) fn host_address(&self) -> Option<NonNull<u8>> {
        self.memory()?.host_address()
    }

    pub(super) fn bus_address(&self) -> Option<BusAddress> {
        self.memory()?.bus_address()
    }

    #[inline]
    pub(super) fn memory(&self) -> Option<&dyn backend::Memory> {
        self.0.block.as_ref()?.native.as_deref()
    }

    pub(crate) fn context(&self) -> &Arc<ContextCore> {
        &self.0.context
    }

    pub(crate) fn slot(&self) -> usize {
        self.0.slot
    }

    /// Notes a use by the runtime's `device`, and says whether the last one was not by that device.
    pub(crate) fn acquire(&self, device: usize) -> bool {
        self.0.holder.swap(device, SeqCst) != device
    }

    pub(crate) fn expose(&self) {
        if !self.0.is_exposed.swap(true, SeqCst) {
            self.0.context.engine.rouse_sleepers();
        }
    }

    pub(crate) fn is_exposed(&self) -> bool {
        self.0.is_exposed.load(SeqCst)
    }

    pub(crate) fn note_recorded(&self) {
        self.0.is_recorded.store(true, SeqCst);
    }

    pub(super) fn is_recorded(&self) -> bool {
        self.0.is_recorded.load(SeqCst)
    }
}

/// Where memory that transfers need not stage begins.
fn pinned_start(
    context: &ContextCore,
    kind: MemoryKind,
    native: Option<&dyn backend::Memory>,
) -> Option<NonNull<u8>> {
    let is_pinned = kind == MemoryKind::Pinned && context.engine.stepping.is_none();
    native.filter(|_| is_pinned)?.host_address()
}

impl Drop for Inner {
    fn drop(&mut self) {
        let native = self.block.as_ref().and_then(|it| it.native.as_deref());
        if let Some(start) = pinned_start(&self.context, self.kind, native) {
            self.context.staging.forget_pinned(start);
        }
        let engine = &self.context.engine;
        let mut users = lock(&engine.hazards).remove_slot(self.slot);
        if *self.is_exposed.get_mut() {
            users = engine.tails(Timeline::enqueued);
        }
        engine.dispose(Box::new(self.block.take()), users);
    }
}

impl PartialEq for Allocation {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Allocation {}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mem{}", self.0.id)
    }
}
