//! An address space over one or more devices: the maker of memory, programs and queues.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::agent::{Interests, Notice};
use crate::backend::{self, Allocation, HostPtr, MemoryDesc};
use crate::engine::{Engine, Resource, Staging};
use crate::sync::{Mutex, block_on};
use crate::{
    Buffer, Device, Error, HostBuffer, MemoryKind, Pool, Program, Queue, QueueOptions, Result,
    Runtime, Source,
};

/// An address space over one or more devices. Its buffers and programs work on all its queues.
///
/// Methods name a device by its position in [`Context::devices`].
///
/// # Examples
/// One buffer, written on the first device and read on the second:
///
/// ```
/// use ironwave::sim::Simulator;
/// use ironwave::{QueueOptions, Runtime};
///
/// let context = Runtime::new(Simulator::default())?.context()?;
/// let first = context.queue()?;
/// let second = context.queue_with(QueueOptions::new().with_device(1))?;
///
/// let buffer = context.buffer::<u32>(3)?;
/// first.fill(&buffer, 7)?;
/// assert_eq!(second.download(&buffer)?.wait()?, [7, 7, 7]);
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone)]
pub struct Context {
    runtime: Runtime,
    pub(crate) core: Arc<ContextCore>,
}

/// The part of a context that its objects keep alive. It does not count as a runtime handle.
pub(crate) struct ContextCore {
    pub(crate) native: Box<dyn backend::Context>,
    pub(crate) engine: Arc<Engine>,
    pub(crate) id: u64,
    pub(crate) devices: Vec<Device>,
    pub(crate) device_queues: Mutex<crate::device_queue::DeviceQueues>,
    pub(crate) staging: Staging,
    pub(crate) pools: crate::memory::Pools,
}

impl ContextCore {
    pub(crate) fn new(engine: &Arc<Engine>, devices: Vec<Device>) -> Result<Arc<Self>> {
        let natives: Vec<_> = devices.iter().map(|d| d.native.clone()).collect();
        let native = engine.backend.create_context(&natives)?;
        let id = engine.ids.context.next();
        let notice = || Notice::ContextCreated { context: id };
        engine.agents.notify(Interests::CONTEXTS, notice);
        Ok(Arc::new(Self {
            native,
            engine: engine.clone(),
            id,
            devices,
            device_queues: Default::default(),
            staging: Staging::default(),
            pools: crate::memory::Pools::default(),
        }))
    }

    pub(crate) fn device(&self, position: usize) -> Result<&Device> {
        self.devices.get(position).ok_or_else(|| {
            let count = self.devices.len();
            let reason = format!("there is no device {position} in a context of {count}");
            Error::invalid("device", reason)
        })
    }
}

impl Drop for ContextCore {
    fn drop(&mut self) {
        let chunks = self.staging.take_spare();
        if !chunks.is_empty() {
            self.engine.dispose(Box::new(chunks), Vec::new());
        }
        let notice = || Notice::ContextFreed { context: self.id };
        self.engine.agents.notify(Interests::CONTEXTS, notice);
    }
}

impl Context {
    pub(crate) fn new(runtime: Runtime, core: Arc<ContextCore>) -> Self {
        Self { runtime, core }
    }

    /// The runtime that made it.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Its devices, in the order given.
    pub fn devices(&self) -> &[Device] {
        &self.core.devices
    }

    /// Whether `device` is one of its devices.
    pub fn contains(&self, device: &Device) -> bool {
        self.devices().contains(device)
    }

    /// A new queue on the first device.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver cannot make the queue.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(QueueOptions::new())
    }

    /// A new queue with these options.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the context has no device at the position that `options` name.
    pub fn queue_with(&self, options: QueueOptions) -> Result<Queue> {
        Queue::new(self.clone(), options)
    }

    /// Builds or loads a program, without blocking the executor.
    ///
    /// # Errors
    /// - [`Error::Build`] if the compiler or the linker rejects the source or an option. It holds
    ///   the log.
    /// - [`Error::NoCompiler`] if the source needs a compiler that is not installed.
    /// - [`Error::WrongTarget`] if a binary has no code for a device of the context, and
    ///   [`Error::Binary`] if it is corrupt or of an unknown kind.
    /// - [`Error::Unsupported`] if the backend cannot run this kind of source.
    /// - [`Error::OutOfMemory`] if the program's code and variables do not fit the device.
    /// - [`Error::Kernel`] if the constructor of a program-scope variable fails on the simulator.
    pub async fn build(&self, source: &Source) -> Result<Program> {
        Program::build(&self.core, source).await
    }

    /// Builds or loads a program, blocking until it is done.
    ///
    /// # Errors
    /// As for [`Context::build`].
    pub fn build_blocking(&self, source: &Source) -> Result<Program> {
        block_on(self.build(source))
    }

    /// Memory for `len` elements on the first device. Its contents are unspecified.
    ///
    /// # Errors
    /// - [`Error::OutOfMemory`] if the size exceeds the device's free memory or its largest
    ///   allocation.
    /// - [`Error::Invalid`] if `T` has no size, or the size in bytes exceeds `isize::MAX`.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer_in(MemoryKind::Device, 0, len)
    }

    /// Memory of `kind` for `len` elements, belonging to `device`. Its contents are unspecified.
    ///
    /// # Errors
    /// Those of [`Context::buffer`], and:
    /// - [`Error::Invalid`] if there is no such device, or `kind` is `Registered`, `BusAddressable`
    ///   or `External`, which have functions of their own.
    /// - [`Error::Unsupported`] if the backend has no memory of this kind.
    pub fn buffer_in<T: Pod>(
        &self,
        kind: MemoryKind,
        device: usize,
        len: usize,
    ) -> Result<Buffer<T>> {
        let maker = match kind {
            MemoryKind::Registered => Some("register"),
            MemoryKind::BusAddressable => Some("bus_buffer"),
            MemoryKind::External => Some("external_buffer"),
            _ => None,
        };
        if let Some(maker) = maker {
            let reason = format!("{kind:?} memory comes from `Context::{maker}`");
            return Err(Error::invalid("memory kind", reason));
        }
        let desc = MemoryDesc::new(kind, device, Buffer::<T>::size_for(len)?);
        // SAFETY: there is no host memory.
        unsafe { Allocation::new(&self.core, desc, None) }.map(Buffer::whole)
    }

    /// Makes the host's own memory a buffer that kernels use in place. The buffer owns it.
    ///
    /// # Errors
    /// As for [`Context::buffer`], or [`Error::Invalid`] if the driver refuses the range. The
    /// vector is then dropped.
    pub fn register<T: Pod + Send + Sync>(&self, mut host: Vec<T>) -> Result<Buffer<T>> {
        let start = NonNull::new(host.as_mut_ptr()).unwrap_or(NonNull::dangling());
        let len = host.len();
        // SAFETY: the allocation owns the vector and never touches it, so its heap block stays.
        unsafe { self.register_owned(start, len, Box::new(host)) }
    }

    /// Like [`Context::register`], for memory that the caller goes on owning.
    ///
    /// # Errors
    /// As for [`Context::buffer`], or [`Error::Invalid`] if the driver refuses the range, as some
    /// do when it is registered already.
    ///
    /// # Safety
    /// `start` must be valid for reads and writes of `len` elements until the buffer and its
    /// slices are dropped and every command that uses them has finished. Until then the host may
    /// touch the memory only as [`Buffer::host_ptr`] describes.
    pub unsafe fn register_raw<T: Pod>(&self, start: NonNull<T>, len: usize) -> Result<Buffer<T>> {
        self.core.engine.expect_unprompted_progress();
        // SAFETY: the caller's promise.
        unsafe { self.register_owned(start, len, Box::new(())) }
    }

    /// # Safety
    /// `start` must be valid for `len` elements for as long as `owner` lives.
    unsafe fn register_owned<T: Pod>(
        &self,
        start: NonNull<T>,
        len: usize,
        owner: Resource,
    ) -> Result<Buffer<T>> {
        let desc = MemoryDesc {
            host: Some(HostPtr::new(start.cast())),
            ..MemoryDesc::new(MemoryKind::Registered, 0, Buffer::<T>::size_for(len)?)
        };
        // SAFETY: the caller's promise.
        unsafe { Allocation::new(&self.core, desc, Some(owner)) }.map(Buffer::whole)
    }

    /// A new pool of the memory of `device`, for allocations that come and go with a queue's work.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the context has no such device.
    pub fn pool(&self, device: usize) -> Result<Pool> {
        self.pool_in(MemoryKind::Device, device)
    }

    /// The same for memory of any kind.
    #[doc(hidden)]
    pub fn pool_in(&self, kind: MemoryKind, device: usize) -> Result<Pool> {
        self.core.device(device)?;
        Ok(Pool::new(self.clone(), kind, device))
    }

    /// Zeroed pinned memory that the host owns, for the fastest transfers.
    ///
    /// # Errors
    /// As for [`Context::buffer_in`] with [`MemoryKind::Pinned`].
    pub fn host_buffer<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        HostBuffer::new(self.buffer_in(MemoryKind::Pinned, 0, len)?)
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.core, &other.core)
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "context {} of {:?}", self.core.id, self.devices())
    }
}
