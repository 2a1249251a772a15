//! The traits and shared logic of the Ironwave GPU runtime.
//!
//! Applications use the `ironwave` crate, which re-exports this one and adds backends. They hold
//! the handles at this crate's root: cheap to clone, `Send` and `Sync`. Backends implement the
//! traits in [`backend`], and an API such as HIP is built with the help of [`surface`].
//!
//! ```
//! use ironwave_core::Runtime;
//!
//! let runtime = Runtime::new(ironwave::sim::Simulator::default())?;
//! let queue = runtime.queue()?;
//! let numbers = queue.upload(&[1u32, 2, 3])?;
//! assert_eq!(queue.download(&numbers)?.wait()?, [1, 2, 3]);
//! # Ok::<(), ironwave::Error>(())
//! ```

#![warn(clippy::missing_errors_doc)]

mod agent;
mod annotate;
pub mod backend;
pub mod command;
mod completion;
mod context;
mod details;
mod device_queue;
mod engine;
mod error;
mod event;
pub mod gl;
pub mod graph;
mod image;
mod info;
mod memory;
#[cfg(test)]
mod model;
mod packets;
mod program;
mod queue;
mod queue_options;
mod queue_set;
mod runtime;
mod status;
pub mod surface;
mod sync;
mod workers;

#[cfg(test)]
extern crate self as ironwave_core;

pub use bytemuck::{self, Pod};

pub use self::agent::{
    Agent, AgentId, ArgumentValue, CommandId, Endpoint, Interests, Notice, Stamp, Work,
};
pub use self::command::{
    Argument, Arguments, Command, Compare, Grid, Layout, Local, Null, ReadOnly,
};
pub use self::completion::{Completion, Failed};
pub use self::context::Context;
pub use self::details::{Arithmetic, Board, DeviceDetails, Dialect};
pub use self::device_queue::{DeviceQueue, DeviceQueueLimits};
pub use self::engine::Milestone;
pub use self::error::{Error, FaultKind, Result};
pub use self::event::{Event, UserEvent, Wait};
pub use self::graph::Graph;
pub use self::image::{
    Addressing, ChannelOrder, ChannelType, Filter, Image, ImageAccess, ImageDesc, ImageFormat,
    ImageKind, ImageLimits, Sampler, SamplerDesc,
};
pub use self::info::{DeviceInfo, DeviceKind, Features};
pub use self::memory::{
    Buffer, BusAddress, HostBuffer, Mapped, MemoryKind, Pool, PoolUsage, Pooled, Reuse,
};
pub use self::program::{
    Binary, Kernel, KernelInfo, Param, ParamKind, Program, Qualifiers, Source, Stage,
};
pub use self::queue::Queue;
pub use self::queue_options::QueueOptions;
pub use self::runtime::{Device, Runtime};
pub use self::status::{Status, Timestamps};
