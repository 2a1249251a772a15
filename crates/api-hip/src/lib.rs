//! HIP's model, names and error codes in Rust, over any Ironwave runtime.
//!
//! ```
//! use ironwave::Runtime;
//! use ironwave::hip::{Hip, Stream};
//! use ironwave::sim::Simulator;
//! use ironwave::sim::closure::{Closures, Item, Out};
//!
//! // A closure needs no GPU compiler. `Source::hip(text)` and code objects load the same way.
//! let source = Closures::new().with("square", |item: Item, x: Out<u32>| {
//!     let i = item.global_id(0);
//!     x.set(i, (i * i) as u32);
//! });
//! let hip = Hip::new(&Runtime::new(Simulator::default())?)?;
//! let module = hip.module_load_data(&source.into())?;
//! let square = hip.module_get_function(module, "square")?;
//!
//! let x = hip.malloc(4 * size_of::<u32>())?;
//! // SAFETY: one block of four threads writes four elements.
//! unsafe { hip.launch_kernel(square, 1, 4, &[&x], 0, Stream::NULL) }?;
//! let mut host = [0u32; 4];
//! hip.memcpy_dtoh(&mut host, x)?;
//! assert_eq!(host, [0, 1, 4, 9]);
//! hip.free(x)?;
//! # Ok::<(), ironwave::hip::Error>(())
//! ```
//!
//! Each method of [`Hip`] is the HIP call of the same name: `hipStreamWaitEvent` is
//! [`Hip::stream_wait_event`]. Results come back in a [`Result`], so there is no last error.
//! Handles are plain numbers, as in C. One that is stale or of another [`Hip`] gives HIP's error,
//! and whatever is not destroyed goes when the last clone of its [`Hip`] does. What this
//! documentation hides serves the C library, and may change in any release.

#![warn(clippy::missing_errors_doc)]

mod annotate;
mod attribute;
mod backlog;
mod context;
mod device;
mod error;
mod event;
mod execution_ctx;
mod graph;
mod handle;
mod launch;
mod launch_attribute;
mod memory;
mod module;
mod multi_device;
mod order;
mod recover;
mod state;
mod stream;
mod work;

pub use self::attribute::{DeviceAttribute, DeviceProp, uuid};
pub use self::context::{FuncCache, SharedMemConfig};
pub use self::device::{DeviceP2PAttr, Limit};
pub use self::error::{Error, ErrorCode, Result};
pub use self::event::EventFlags;
pub use self::graph::{
    CaptureInfo, ExecUpdateError, ExecUpdateResult, GraphMemAttribute, InstantiateFlags,
    StreamCaptureMode,
};
pub use self::handle::{
    AllocationHandle, Array, Ctx, DevicePtr, Event, ExecutionCtx, Function, Graph, GraphExec,
    GraphNode, MemPool, Module, Stream, UserObject,
};
pub use self::launch::{Dim3, KernelArg, KernelArgs, KernelNodeParams};
pub use self::launch_attribute::{AccessPolicyWindow, LaunchHints, SyncPolicy};
pub use self::memory::{
    ALLOCATION_GRANULARITY, AddressMode, AllocationProp, ArrayFlags, ArrayInfo, ChannelFormatDesc,
    ChannelFormatKind, Extent, FilterMode, HostMallocFlags, Location, MemAccess, MemPoolAttr,
    MemRange, Memcpy3DParms, MemcpyKind, MemoryAdvise, MemoryType, MemsetParams, PitchedPtr,
    PointerAttributes, PoolKind, Pos, ReadMode, ResourceDesc, SrcAccessOrder, TextureDesc,
};
pub use self::module::FuncAttributes;
pub use self::multi_device::MultiDeviceFlags;
pub use self::state::Hip;
pub use self::stream::{StreamFlags, WaitValue};
pub use self::work::{HostFn, NodeParams};
