//! A GPU compute runtime that runs real kernels with or without a GPU.
//!
//! One program runs on a deterministic simulated AMD GPU, or on real devices through HIP or
//! OpenCL.
//!
//! ```no_run
#![doc = include_str!("../examples/vector_add.rs")]
//! ```
//!
//! [`open`] gives a [`Runtime`]. Its [`Context`] makes [`Buffer`]s and [`Program`]s, and a
//! [`Queue`] runs commands on them. Building OpenCL C or HIP source needs a compiler. With none
//! installed, the simulator still runs compiled code objects, and Rust closures as kernels:
//!
//! ```
//! use ironwave::Runtime;
//! use ironwave::sim::Simulator;
//! use ironwave::sim::closure::{Closures, In, Item, Out};
//!
//! let source = Closures::new().with("add", |item: Item, a: In<f32>, sum: Out<f32>| {
//!     let i = item.global_id(0);
//!     sum.set(i, sum.get(i) + a.get(i));
//! });
//! let queue = Runtime::new(Simulator::default())?.queue()?;
//! let add = queue.context().build_blocking(&source.into())?.kernel("add")?;
//! let (a, sum) = (queue.upload(&[1.0f32, 2.0])?, queue.upload(&[10.0f32, 20.0])?);
//! // SAFETY: each of the two work-items uses one element of each buffer.
//! unsafe { queue.launch(&add, 2, (&a, &sum)) }?;
//! assert_eq!(queue.download(&sum)?.wait()?, [11.0, 22.0]);
//! # Ok::<(), ironwave::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | move data and launch kernels | [`Queue`], [`Buffer`], [`Source`], [`Grid`] |
//! | wait, and handle failure | [`Event`], [`Completion`], [`Error`] |
//! | record commands once and launch them often | [`graph`] |
//! | reuse short-lived memory | [`Pool`] |
//! | port code that is written for HIP or OpenCL | [`hip`], [`cl`] |
//! | trace or profile a run | [`agents`], [`Agent`] |
//! | read what the checks found | [`report`] |
//! | add a backend | [`backend`] |
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `sim` (default) | the simulator, in the module `sim` |
//! | `hip` | real GPUs through ROCm or NVIDIA's driver, in the module `hip_backend` |
//! | `hip-link` | `HipBackend::linked`, for a program that links ROCm |
//! | `opencl` | real devices through an OpenCL driver, in the module `opencl` |
//! | `rtc` (with `sim`) | hiprtc's name expressions and linking, in the module `rtc` |
//! | `testing` | the attribute `test` and the module `testing`, which run a test under many schedules |
//! | `proptest` (with `testing`) | strategies for seeds, devices, faults and command graphs |
//! | `json` | reports as JSON and SARIF |
//! | `tokio` | background work on the host's tokio runtime; `.await` works without it too |

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

#[cfg(feature = "sim")]
mod journal;
mod select;
#[cfg(feature = "sim")]
mod size;
#[cfg(feature = "testing")]
pub mod testing;

pub use ironwave_agents as agents;
#[cfg(feature = "rtc")]
pub use ironwave_amdgpu::rtc;
pub use ironwave_api_cl as cl;
pub use ironwave_api_hip as hip;
#[cfg(feature = "hip")]
pub use ironwave_backend_hip as hip_backend;
#[cfg(feature = "opencl")]
pub use ironwave_backend_opencl as opencl;
#[cfg(feature = "sim")]
pub use ironwave_backend_sim as sim;
#[cfg(feature = "testing")]
pub use ironwave_macros::test;
pub use ironwave_report as report;
// All of core but `surface`. The list is spelled out because each name on it is a promise.
pub use ironwave_core::{
    Addressing, Agent, AgentId, Argument, ArgumentValue, Arguments, Arithmetic, Binary, Board,
    Buffer, BusAddress, ChannelOrder, ChannelType, Command, CommandId, Compare, Completion,
    Context, Device, DeviceDetails, DeviceInfo, DeviceKind, DeviceQueue, DeviceQueueLimits,
    Dialect, Endpoint, Error, Event, Failed, FaultKind, Features, Filter, Graph, Grid, HostBuffer,
    Image, ImageAccess, ImageDesc, ImageFormat, ImageKind, ImageLimits, Interests, Kernel,
    KernelInfo, Layout, Local, Mapped, MemoryKind, Milestone, Notice, Null, Param, ParamKind, Pool,
    PoolUsage, Pooled, Program, Qualifiers, Queue, QueueOptions, ReadOnly, Result, Reuse, Runtime,
    Sampler, SamplerDesc, Source, Stage, Stamp, Status, Timestamps, UserEvent, Wait, Work, backend,
    bytemuck, command, gl, graph,
};
/// # Examples
/// ```
/// #[derive(Clone, Copy, ironwave::Pod)]
/// #[repr(C)]
/// struct Particle {
///     place: [f32; 3],
///     id: u32,
/// }
///
/// let queue = ironwave::open()?.queue()?;
/// let particles = queue.upload(&[Particle { place: [0.0; 3], id: 7 }])?;
/// assert_eq!(queue.download(&particles)?.wait()?[0].id, 7);
/// # Ok::<(), ironwave::Error>(())
/// ```
///
/// Padding is refused, and so is a field for which some bits are no value:
///
/// ```compile_fail,E0080
/// #[derive(Clone, Copy, ironwave::Pod)]
/// #[repr(C)]
/// struct Padded(u8, u32);
/// ```
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, ironwave::Pod)]
/// #[repr(C)]
/// struct Flag(bool);
/// ```
pub use ironwave_macros::Pod;

// The trait comes by a glob, so that the derive above takes the place of bytemuck's, if that is built.
pub use self::pod::*;
mod pod {
    pub use ironwave_core::Pod;
}

/// The names that most programs use. Unlike `use ironwave::*`, it leaves `#[test]` and `Result` alone.
///
/// ```
/// use ironwave::prelude::*;
///
/// let queue: Queue = ironwave::open()?.queue()?;
/// let data: Buffer<u32> = queue.upload(&[1, 2])?;
/// assert_eq!(queue.download(&data)?.wait()?, [1, 2]);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub mod prelude {
    pub use crate::{
        Buffer, Context, Device, Event, Graph, Grid, HostBuffer, Kernel, Local, MemoryKind, Pod,
        Program, Queue, QueueOptions, Runtime, Source,
    };
}

pub use self::select::{BackendKind, Options, open};
#[cfg(feature = "sim")]
#[doc(hidden)]
pub use self::size::Dimension;
