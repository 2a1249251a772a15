//! The HIP runtime's handle, and all that it keeps.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::{self, ThreadId};

use ironwave_core::backend::observer::Tracked;
use ironwave_core::surface::AddressMap;
pub(crate) use ironwave_core::surface::lock;
use ironwave_core::{self as core, DeviceInfo, Runtime};

use crate::context::CtxState;
use crate::device::DeviceState;
use crate::event::EventState;
use crate::execution_ctx::ExecutionCtxState;
use crate::graph::{ExecState, GraphState, NodePlace, UserObjects};
use crate::handle::{Mint, Table};
use crate::memory::{ArrayState, Block, PoolState, TextureState, VirtualMemory};
use crate::module::{FunctionState, ModuleState};
use crate::stream::StreamState;
use crate::{
    Ctx, ErrorCode, Event, Function, Graph, GraphExec, GraphNode, MemPool, Module, Result, Stream,
    StreamCaptureMode,
};

/// A HIP runtime. Clones share it, and any number of threads may call it.
///
/// As in HIP, the current device and the context stack belong to the calling thread.
///
/// # Examples
/// Two streams, with an event between them:
///
/// ```
/// use ironwave::hip::Hip;
///
/// let hip = Hip::new(&ironwave::open()?)?;
/// let (producer, consumer) = (hip.stream_create()?, hip.stream_create()?);
/// let (bytes, filled) = (hip.malloc(4)?, hip.event_create()?);
///
/// hip.memset_async(bytes, 7, 4, producer)?;
/// hip.event_record(filled, producer)?;
/// hip.stream_wait_event(consumer, filled)?;
/// let mut host = [0u8; 4];
/// hip.memcpy_dtoh_async(&mut host, bytes, consumer)?;
/// assert_eq!(host, [7; 4]);
/// # Ok::<(), ironwave::hip::Error>(())
/// ```
///
/// # Errors
/// Each method names its own [`ErrorCode`](crate::ErrorCode)s. Those that many share stand here.
/// Any call that reaches a real driver can also give `Unknown`, with the driver's error as its
/// reason.
///
/// ## Stale handles
/// A handle is stale if it is destroyed, of another `Hip`, or null where that has no meaning.
///
/// | Stale handle | Code |
/// |---|---|
/// | stream, array | `ContextIsDestroyed` |
/// | event, module, function | `InvalidHandle` |
/// | context | `InvalidContext` |
/// | any other | `InvalidValue` |
///
/// ## Faults
/// Once a wait or a query has seen a command fail, its device gives that error to later work,
/// allocations and device-wide waits, until [`Hip::device_reset`]. It is `IllegalAddress`,
/// `Assert`, `LaunchTimeOut` or `LaunchFailure` for a kernel that went wrong, and `NotSupported`
/// for one that uses something which the simulator lacks.
///
/// ## Work errors
/// A call that gives a stream work, waits for it or queries it can give:
/// - the device's [fault](#faults).
/// - `StreamCaptureUnsupported` if the stream is capturing and the call cannot be captured, and
///   `StreamCaptureImplicit` if it is the null stream and a blocking stream is capturing. Either
///   spoils the capture, which then gives `StreamCaptureInvalidated`.
/// - `StreamDetached` if the stream's execution context is destroyed.
///
/// ## Wait errors
/// A call that waits can give the [fault](#faults) of the work that it waits for. It gives
/// `IllegalState` if the wait could never end, as when a host function waits for its own stream.
///
/// ## Allocation errors
/// A call that allocates at once can give `OutOfMemory`, the device's [fault](#faults),
/// `StreamCaptureUnsupported` if the [mode](crate::StreamCaptureMode) of a capture forbids it, and
/// `NotSupported` on an OpenCL driver with no shared virtual memory.
#[derive(Clone)]
pub struct Hip(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub context: core::Context,
    /// Never held while waiting, enqueueing, allocating or running the user's code.
    state: Mutex<State>,
}

pub(crate) struct State {
    pub context: core::Context,
    pub mint: Mint,
    pub threads: HashMap<ThreadId, Thread>,
    pub devices: Vec<DeviceState>,
    pub contexts: Table<Ctx, CtxState>,
    pub execution_ctxs: Table<crate::ExecutionCtx, ExecutionCtxState>,
    pub streams: Table<Stream, StreamState>,
    pub events: Table<Event, EventState>,
    pub memory: AddressMap<Arc<Block>>,
    pub virtual_memory: VirtualMemory,
    /// How many blocks of memory there have been.
    pub blocks: u64,
    pub arrays: Table<crate::Array, ArrayState>,
    /// Texture and surface objects.
    pub textures: BTreeMap<crate::DevicePtr, TextureState>,
    pub pools: Table<MemPool, PoolState>,
    pub modules: Table<Module, ModuleState>,
    pub functions: Table<Function, FunctionState>,
    pub graphs: Table<Graph, GraphState>,
    /// The graphs that streams are being captured into.
    pub captures: Vec<Graph>,
    /// How many captures there have been.
    pub capture_count: u64,
    pub nodes: Table<GraphNode, NodePlace>,
    pub execs: Table<GraphExec, ExecState>,
    /// The graphs that allocate or free, and have an executable.
    pub instantiated: BTreeSet<Graph>,
    pub user_objects: UserObjects,
    /// The objects that the program should release, by handle or address, while checks are on.
    tracked: BTreeMap<(&'static str, usize), Tracked>,
    /// What holds the user's closures, whose `Drop` may call HIP.
    pub discarded: Vec<Box<dyn Send>>,
}

/// The state, locked. What is discarded meanwhile is dropped once the lock is released.
pub(crate) struct Locked<'a> {
    // Fields are dropped in this order.
    guard: MutexGuard<'a, State>,
    late: Vec<Box<dyn Send>>,
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.guard
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.guard
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        std::mem::swap(&mut self.late, &mut self.guard.discarded);
    }
}

/// What belongs to one host thread.
pub(crate) struct Thread {
    alive: Weak<()>,
    /// The current device while the stack is empty.
    pub device: usize,
    /// Whether `hipSetDevice` chose that.
    pub has_chosen: bool,
    pub stack: Vec<Ctx>,
    /// Its per-thread stream on each device that it has used one on.
    pub streams: BTreeMap<usize, Stream>,
    pub capture_mode: StreamCaptureMode,
}

thread_local! {
    /// Tells a runtime that a thread has ended. It holds no state.
    static ALIVE: Arc<()> = Arc::new(());
}

impl Hip {
    /// `hipInit`: HIP over the devices of `runtime`'s default context.
    ///
    /// # Errors
    /// `Unknown` if the driver cannot make the context.
    pub fn new(runtime: &Runtime) -> Result<Self> {
        Self::with_context(runtime.context()?)
    }

    /// HIP over the devices of `context`, numbered in its order.
    ///
    /// # Errors
    /// None: a context always has the devices that it needs.
    pub fn with_context(context: core::Context) -> Result<Self> {
        let state = State {
            context: context.clone(),
            mint: Mint::new(0),
            threads: HashMap::new(),
            devices: Vec::new(),
            contexts: Table::default(),
            streams: Table::default(),
            events: Table::default(),
            memory: AddressMap::new(),
            virtual_memory: VirtualMemory::default(),
            execution_ctxs: Table::default(),
            user_objects: UserObjects::default(),
            blocks: 0,
            arrays: Table::default(),
            textures: BTreeMap::new(),
            pools: Table::default(),
            modules: Table::default(),
            functions: Table::default(),
            graphs: Table::default(),
            captures: Vec::new(),
            capture_count: 0,
            nodes: Table::default(),
            execs: Table::default(),
            instantiated: BTreeSet::new(),
            tracked: BTreeMap::new(),
            discarded: Vec::new(),
        };
        let state = Mutex::new(state);
        let hip = Self(Arc::new(Shared { context, state }));
        let mut state = hip.state();
        state.mint = Mint::new(Arc::as_ptr(&hip.0).addr() >> 4);
        for device in 0..hip.get_device_count() {
            let opened = DeviceState::new(&mut state, device)?;
            state.devices.push(opened);
        }
        drop(state);
        Ok(hip)
    }

    /// The context that spans all devices, in which all memory and all streams are made.
    pub fn context(&self) -> &core::Context {
        &self.0.context
    }

    pub(crate) fn state(&self) -> Locked<'_> {
        let (guard, late) = (lock(&self.0.state), Vec::new());
        Locked { guard, late }
    }

    pub(crate) fn info(&self, device: usize) -> Result<&DeviceInfo> {
        let devices = self.context().devices();
        devices.get(device).map(core::Device::info).ok_or_else(|| {
            let count = devices.len();
            ErrorCode::InvalidDevice.because(format!("the ordinal is not below {count}"))
        })
    }
}

impl State {
    /// Notes that the current call has given the program an object to release.
    pub fn track(&mut self, noun: &'static str, handle: usize, bytes: usize) {
        if let Some(tracked) = self.context.runtime().track(noun, bytes) {
            self.tracked.insert((noun, handle), tracked);
        }
    }

    pub fn untrack(&mut self, noun: &'static str, handle: usize) {
        self.tracked.remove(&(noun, handle));
    }

    /// Forgets every object. A program that resets a device leaves the releasing to that.
    pub fn untrack_all(&mut self) {
        self.tracked.clear();
    }

    /// The calling thread's state.
    pub fn thread(&mut self) -> &mut Thread {
        let id = thread::current().id();
        if !self.threads.contains_key(&id) {
            self.forget_ended_threads();
        }
        self.threads.entry(id).or_insert_with(|| Thread {
            alive: ALIVE.try_with(Arc::downgrade).unwrap_or_default(),
            device: 0,
            has_chosen: false,
            stack: Vec::new(),
            streams: BTreeMap::new(),
            capture_mode: StreamCaptureMode::Global,
        })
    }

    fn forget_ended_threads(&mut self) {
        let ended = self.threads.extract_if(|_, t| t.alive.strong_count() == 0);
        let mut streams: Vec<Stream> = ended.flat_map(|(_, t)| t.streams.into_values()).collect();
        streams.sort_unstable();
        for stream in streams {
            self.retire_stream(stream);
        }
    }

    /// The calling thread's current device.
    pub fn current(&mut self) -> usize {
        let thread = self.thread();
        let (top, device) = (thread.stack.last().copied(), thread.device);
        let context = top.and_then(|top| self.contexts.0.get(&top));
        context.map_or(device, |context| context.device)
    }
}

impl fmt::Debug for Hip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hip").field(self.context()).finish()
    }
}
