//! The contract between core and a backend.
//!
//! Core validates every request, orders commands, and keeps alive whatever a command uses until
//! the command has finished. A backend only translates. Its objects may be used from any thread
//! and dropped in any order, so each holds on to what it needs. A backend reports failure as an
//! error, never a panic, and does not call back into core's handles.

mod display;
pub mod embed;
mod native;
#[doc(hidden)]
pub mod observer;
mod op;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

pub use async_trait::async_trait;

pub use self::native::{GraphNode, NativeOp};
pub use self::op::{
    Arg, BusOp, CopyOp, FillOp, HostPtr, LaunchOp, Op, Place, Region, Storage, WaitValueOp,
    WriteValueOp,
};
pub use crate::memory::Allocation;
pub use crate::program::Code;
pub use crate::workers::{Workers, panic_message};
use crate::{
    BusAddress, DeviceInfo, Error, KernelInfo, MemoryKind, Result, Source, Status, Timestamps,
};

/// A way to reach devices: a driver, or the simulator.
///
/// # Examples
/// A backend that wraps another, here to offer only the first of its devices:
///
/// ```
/// use std::sync::Arc;
///
/// use ironwave::backend::{Backend, Context, Device, Stepper, Workers, async_trait};
/// use ironwave::sim::Simulator;
/// use ironwave::{Result, Runtime};
///
/// struct FirstDevice(Simulator);
///
/// // SAFETY: every object comes from the simulator, which keeps the promises.
/// #[async_trait]
/// unsafe impl Backend for FirstDevice {
///     fn name(&self) -> &str {
///         "first-device"
///     }
///
///     async fn open(&self, workers: &Workers) -> Result<Vec<Arc<dyn Device>>> {
///         Ok(self.0.open(workers).await?.into_iter().take(1).collect())
///     }
///
///     fn create_context(&self, devices: &[Arc<dyn Device>]) -> Result<Box<dyn Context>> {
///         self.0.create_context(devices)
///     }
///
///     fn stepper(&self) -> Option<Arc<dyn Stepper>> {
///         self.0.stepper()
///     }
/// }
///
/// let runtime = Runtime::new(FirstDevice(Simulator::default()))?;
/// assert_eq!(runtime.devices().len(), 1);
/// let queue = runtime.queue()?;
/// assert_eq!(queue.download(&queue.zeros::<u8>(2)?)?.wait()?, [0, 0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
///
/// # Safety
/// Core makes slices of a [`Memory`]'s host address, and frees memory on the word of a [`Fence`].
/// The backend, and every object that it makes, must keep the promises of this module's traits.
#[async_trait]
pub unsafe trait Backend: Send + Sync + 'static {
    /// The backend's short name, such as `sim`.
    fn name(&self) -> &str;

    /// Finds the devices, the preferred one first. Slow work goes to `workers`.
    ///
    /// # Errors
    /// [`Error::Unavailable`] with no driver or no device. Its reason says what to install.
    async fn open(&self, workers: &Workers) -> Result<Vec<Arc<dyn Device>>>;

    /// Makes a context over `devices`: distinct ones of one platform, as `open` returned them.
    /// The context's methods name a device by its position in this list.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    fn create_context(&self, devices: &[Arc<dyn Device>]) -> Result<Box<dyn Context>>;

    /// Targets that are not present, and that [`Backend::translate`] compiles for.
    fn offline_devices(&self) -> Vec<Arc<dyn Device>> {
        Vec::new()
    }

    /// See [`Runtime::translate`](crate::Runtime::translate). Slow work goes to `workers`.
    ///
    /// # Errors
    /// As for [`Context::build`]. The default gives [`Error::Unsupported`].
    async fn translate(
        &self,
        device: &Arc<dyn Device>,
        source: &Source,
        stage: crate::Stage,
        workers: &Workers,
    ) -> Result<crate::Binary> {
        let _ = (device, source, stage, workers);
        let reason = "this backend does not compile or link without loading";
        Err(Error::Unsupported(reason.into()))
    }

    /// See [`Runtime::identify`](crate::Runtime::identify). A backend that makes no objects may
    /// leave the check to [`Context::build`].
    ///
    /// # Errors
    /// [`Error::WrongTarget`] for another device's binary, and [`Error::Binary`] for a corrupt one.
    fn identify(&self, _device: &Arc<dyn Device>, _bytes: &[u8]) -> Result<crate::Stage> {
        Ok(crate::Stage::Executable)
    }

    /// The clock of a backend whose devices advance only when told to. Hardware has none.
    fn stepper(&self) -> Option<Arc<dyn Stepper>> {
        None
    }

    /// The listener of a backend that checks programs. Hardware has none.
    #[doc(hidden)]
    fn observer(&self) -> Option<Arc<dyn observer::Observer>> {
        None
    }
}

/// Advances devices that have no thread of their own.
///
/// Core steps from whichever thread waits, with no lock held, so the order of steps depends only
/// on the order of the program's calls.
pub trait Stepper: Send + Sync {
    /// Runs until a command finishes, or for a short slice that is measured in work, not time.
    ///
    /// Returns `false`, having changed nothing, if no command can advance until the host acts.
    fn step(&self) -> bool;

    /// Tells the backend that the order of steps now depends on wall-clock time: the host stopped
    /// waiting through the runtime, or a host function blocked, and a watchdog took over.
    fn lose_determinism(&self);

    /// Called when the calling thread has stepped, its wait has not ended, and no host function or
    /// callback is due. If it `is_blocked`, it can do nothing else until then. Returns whether the
    /// thread should look again soon.
    fn on_unfinished_wait(&self, _is_blocked: bool) -> bool {
        false
    }

    /// Called when a blocking wait has ended.
    fn on_finished_wait(&self) {}

    /// Whether a query for a status answers as things stood before its step, so that the first
    /// one finds even a short command unfinished.
    fn answers_before_step(&self) -> bool {
        false
    }

    /// The virtual nanoseconds so far. It takes no lock, since core may hold any.
    fn now(&self) -> u64;

    /// Called before each enqueue, with no lock held. It may wait for other threads' turns.
    fn begin_call(&self) {}

    /// Called when that enqueue returns.
    fn end_call(&self) {}

    /// Whether a seed orders the host's tasks. Polling a future then takes one step at most, and
    /// waits for a running host function so that no other task can see how long that takes.
    fn orders_tasks(&self) -> bool {
        false
    }

    /// Called after each enqueue. The backend may run some of its backlog.
    fn apply_backpressure(&self) {}

    /// Whether the calling thread is inside a step, running the user's code as a kernel. It cannot
    /// wait there, and a step does nothing.
    fn is_inside_step(&self) -> bool {
        false
    }
}

/// A backend's device.
pub trait Device: Any + Send + Sync {
    /// The facts, read once at open.
    fn info(&self) -> &DeviceInfo;

    /// The bytes that can still be allocated, if the backend knows.
    fn free_memory(&self) -> Option<u64> {
        None
    }
}

/// An address space over one or more devices.
#[async_trait]
pub trait Context: Any + Send + Sync {
    /// Allocates memory that every device of the context can use. Its contents are unspecified.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] if the memory does not fit; core then waits for pending frees and
    /// tries again. [`Error::Unsupported`] if the backend has none of this kind.
    ///
    /// # Safety
    /// For [`MemoryKind::Registered`], `desc.host` must stay valid for reads and writes of
    /// `desc.size` bytes until the last command that uses them has finished. The returned object
    /// may be dropped later than that, and must not touch them then.
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn Memory>>;

    /// Reserves `len` device addresses at a multiple of `align`, at `hint` if that is free. The
    /// result has only an address. A backend with
    /// [`Features::VIRTUAL_MEMORY`](crate::Features::VIRTUAL_MEMORY) has this and the next.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] if no such range is free. The default gives [`Error::Unsupported`].
    fn reserve_addresses(&self, _len: usize, _align: u64, _hint: u64) -> Result<Box<dyn Memory>> {
        Err(no_virtual_memory())
    }

    /// Shows the bytes of `source` at a reserved `address` too, with no access yet.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `source` is not this backend's memory. The default gives
    /// [`Error::Unsupported`].
    fn map_memory(
        &self,
        _desc: &MemoryDesc,
        _address: u64,
        _source: &Region,
    ) -> Result<Box<dyn Memory>> {
        Err(no_virtual_memory())
    }

    /// See [`Context::image_formats`](crate::Context::image_formats). A backend with
    /// [`Features::IMAGES`](crate::Features::IMAGES) has some.
    fn image_formats(&self, _: crate::ImageKind, _: crate::ImageAccess) -> Vec<crate::ImageFormat> {
        Vec::new()
    }

    /// The words of a HIP texture object, for an image whose first pixel is at `address`.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the backend has no such objects, as by default.
    fn texture_object(
        &self,
        _address: u64,
        _image: &crate::ImageDesc,
        _sampler: crate::SamplerDesc,
    ) -> Result<Vec<u32>> {
        let reason = "this backend has no texture and surface objects";
        Err(Error::Unsupported(reason.into()))
    }

    /// Makes an in-order queue.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn Queue>>;

    /// Makes a device-side queue, within the limits in the device's details.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses. The default gives [`Error::Unsupported`].
    fn create_device_queue(&self, _desc: &DeviceQueueDesc) -> Result<Box<dyn DeviceQueue>> {
        let reason = "this backend has no device-side queues";
        Err(Error::Unsupported(reason.into()))
    }

    /// Builds or loads a program for every device of the context. Slow work goes to `workers`.
    ///
    /// # Errors
    /// [`Error::Unsupported`] for a kind of source that the backend cannot run, and the others that
    /// [`crate::Context::build`] lists.
    async fn build(&self, source: &Source, workers: &Workers) -> Result<Box<dyn Program>>;

    /// Turns valid operations into one object, which a queue of `device` then runs for each
    /// [`Op::Native`]. With `None` core enqueues them one by one.
    fn compile_graph(
        &self,
        _device: usize,
        _nodes: &[GraphNode<'_>],
    ) -> Option<Box<dyn Any + Send + Sync>> {
        None
    }
}

fn no_virtual_memory() -> Error {
    Error::Unsupported("this backend has no virtual memory management".into())
}

/// A request for memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MemoryDesc {
    /// The allocation's number in its runtime, for traces and messages.
    pub id: u64,
    /// The size in bytes. Never zero, and never above the device's largest allocation.
    pub size: usize,
    /// Where it lives.
    pub kind: MemoryKind,
    /// The position in the context of the device that it belongs to.
    pub device: usize,
    /// The host's memory, for [`MemoryKind::Registered`] alone.
    pub host: Option<HostPtr>,
    /// Where the other device's memory lies, for [`MemoryKind::External`] alone.
    pub external: Option<BusAddress>,
}

impl MemoryDesc {
    pub(crate) fn new(kind: MemoryKind, device: usize, size: usize) -> Self {
        Self {
            id: 0,
            size,
            kind,
            device,
            host: None,
            external: None,
        }
    }
}

/// A native allocation. Dropping it frees it, and may block: core drops it when no command uses
/// it, and off the caller's thread if the device is busy.
pub trait Memory: Any + Send + Sync {
    /// The address at which kernels see the first byte, if the backend has one that never moves.
    fn device_address(&self) -> Option<u64>;

    /// The host's address of the first byte. It never moves, and is `Some` for pinned, managed
    /// and registered memory.
    ///
    /// The host may use it between a finished [`Op::Map`] and the next [`Op::Unmap`]. Pinned
    /// memory that no command names as an allocation is usable at all times, also as the
    /// [`Storage::Host`] side of a copy.
    fn host_address(&self) -> Option<NonNull<u8>>;

    /// See [`Buffer::set_fine_grained`](crate::Buffer::set_fine_grained).
    fn set_fine_grained(&self) {}

    /// Says which bytes of fine-grained memory are coarse-grained all the same.
    fn set_coarse_grained(&self, _bytes: Vec<std::ops::Range<usize>>) {}

    /// Says what kernels may do to memory from [`Context::map_memory`].
    fn set_access(&self, _reads: bool, _writes: bool) {}

    /// Takes memory from [`Context::map_memory`] off its address, which may then be mapped again.
    fn unmap(&self) {}

    /// Where bus-addressable memory lies, at the latest once [`BusOp::MakeResident`] has finished.
    fn bus_address(&self) -> Option<BusAddress> {
        None
    }
}

/// A request for a queue.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct QueueDesc {
    /// The queue's number in its runtime, for traces and messages.
    pub id: u64,
    /// The position in the context of the device that runs it.
    pub device: usize,
    /// Whether its fences have [`Timestamps`].
    pub profiling: bool,
    /// A hint: the work of a queue with a higher one should run sooner. The usual one is 0.
    pub priority: i32,
}

/// A request for a device-side queue.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DeviceQueueDesc {
    /// Its number among the queues of its runtime.
    pub id: u64,
    /// The position in the context of its device.
    pub device: usize,
    /// Its size in bytes.
    pub size: usize,
    /// Whether it becomes the default queue of the device, which has none.
    pub is_default: bool,
}

/// A queue that kernels enqueue on. It may be dropped while launches that use it are running.
pub trait DeviceQueue: Any + Send + Sync {
    /// Makes it the default queue of its device, for later launches.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    fn make_default(&self) -> Result<()>;
}

/// One command on its way to a [`Queue`].
#[non_exhaustive]
pub struct Submission<'a> {
    /// What to do. The backend copies what it needs and keeps no handle that it finds in here.
    pub op: &'a Op,
    /// The command's number on its queue, from 1. Work that core adds for itself, such as a
    /// marker to wait on, repeats the number of the command before it.
    pub sequence: u64,
    /// Fences of other queues of this context that must finish first. Each has been flushed.
    /// If one of them fails, this command fails with the same error.
    pub after: &'a [Arc<dyn Fence>],
    /// Whether core needs a fence for this command.
    pub fence: bool,
    /// Whether the queue is idle and the caller is about to wait, so that the submission may do that.
    pub may_block: bool,
}

/// One in-order stream of commands. Core makes one call at a time, and drops it only when idle.
pub trait Queue: Any + Send + Sync {
    /// Starts a command after all earlier ones, without waiting for it unless
    /// [`Submission::may_block`].
    ///
    /// It returns a fence if one was asked for, and may return one at any time: that makes
    /// dependencies and errors exact, where core would otherwise wait for a later marker.
    ///
    /// Once a command fails, every later fence fails with the same error until [`Queue::recover`].
    ///
    /// # Errors
    /// [`Error::Unsupported`] for an operation that the backend lacks, [`Error::Launch`] for a
    /// launch that does not fit the device, and [`Error::Driver`] if the driver refuses. The
    /// command then has no effect, and the device holds no pointer from it.
    ///
    /// # Safety
    /// The operation must be valid for this context, as core's checks ensure. Every allocation,
    /// kernel and host pointer in it must stay valid until the command has finished.
    unsafe fn submit(&mut self, submission: &Submission<'_>) -> Result<Option<Arc<dyn Fence>>>;

    /// Makes sure that everything submitted will run with no further call.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    fn flush(&mut self) -> Result<()>;

    /// Tells the queue that core has seen its failure. Commands submitted before this call still
    /// fail; later ones run, if the device can.
    fn recover(&mut self) {}
}

/// The point at which a command, and all before it on its queue, have finished.
pub trait Fence: Any + Send + Sync {
    /// The command's state, without blocking or stepping. [`Status::Complete`] and
    /// [`Status::Failed`] are final, and promise that the device is done with the memory of this
    /// command and of the earlier ones.
    fn status(&self) -> Status;

    /// Blocks until the status is final. Never called on a backend that has a [`Stepper`].
    fn wait(&self) {}

    /// Has `waker` woken when the command starts and when it ends, and says whether it can. Only a
    /// backend that has a [`Stepper`] is asked, and always with the same waker for one fence. The
    /// waker may be woken with any lock held.
    fn wake_on_progress(&self, _waker: &std::task::Waker) -> bool {
        false
    }

    /// The times of a complete command on a profiling queue.
    fn timestamps(&self) -> Option<Timestamps>;
}

/// A built program. Core drops it once its kernels have finished.
pub trait Program: Any + Send + Sync {
    /// The names of its kernels.
    fn kernel_names(&self) -> Vec<String>;

    /// The names of its kernels as the linker knows them.
    fn kernel_symbols(&self) -> Vec<String> {
        self.kernel_names()
    }

    /// The symbols of its program-scope variables, where the backend can list them.
    fn variable_symbols(&self) -> Vec<String> {
        Vec::new()
    }

    /// The kernel of this name, or `None` if there is none.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the name fits several kernels, and [`Error::Driver`] if the driver
    /// refuses.
    fn kernel(&self, name: &str) -> Result<Option<Box<dyn Kernel>>>;

    /// The compiler's warnings.
    fn log(&self) -> String;

    /// Bytes that [`Source::binary`] loads on the same kind of device.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the program has none.
    fn binary(&self) -> Result<Vec<u8>>;

    /// The bytes of its writable program-scope variables, where the backend can tell.
    fn variable_bytes(&self) -> usize {
        0
    }

    /// A view of a program-scope variable on the context's `device`, and its size in bytes.
    /// `id` numbers the view as [`MemoryDesc::id`] does. Dropping the view frees nothing.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is no such variable. The default gives [`Error::Unsupported`].
    fn variable(&self, name: &str, device: usize, id: u64) -> Result<(Box<dyn Memory>, usize)> {
        let _ = (device, id);
        Err(Error::Unsupported(format!(
            "this backend gives the host no access to program variables such as `{name}`"
        )))
    }
}

/// One entry point of a program. Several queues may launch it at once.
pub trait Kernel: Any + Send + Sync {
    /// Its parameters and limits, valid for every device of the context.
    fn info(&self) -> &KernelInfo;
}
