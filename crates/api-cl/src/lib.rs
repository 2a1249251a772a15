//! OpenCL 3.0 over any Ironwave [`Runtime`](ironwave_core::Runtime): its objects, its rules and its
//! error codes.
//!
//! ```
//! use ironwave::cl::consts::*;
//! use ironwave::cl::{Context, ContextOptions, Mem, Platform, Queue};
//!
//! let devices = Platform::new(ironwave::open()?).devices(CL_DEVICE_TYPE_DEFAULT)?;
//! let context = Context::new(&devices, ContextOptions::new())?;
//! let queue = Queue::new(&context, &devices[0], 0)?;
//!
//! let numbers = Mem::with_data(&context, CL_MEM_READ_WRITE, &[1i32, 2, 3])?;
//! queue.enqueue_write(&numbers, size_of::<i32>(), &[20i32], &[])?;
//! assert_eq!(queue.read::<i32>(&numbers, 0, 3, &[])?, [1, 20, 3]);
//! # Ok::<(), ironwave::cl::Error>(())
//! ```
//!
//! [`Kernel`] shows how to build a program and launch it.
//!
//! An object is an `Arc`, and holds on to what it was made from. Flags, query names and error codes
//! are the specification's, in [`consts`]. A call that takes a raw pointer or runs a kernel is
//! `unsafe`. What this documentation hides serves the C library, and may change in any release.

#![warn(clippy::missing_errors_doc)]

pub mod consts;
mod context;
mod device;
mod device_queue;
mod error;
mod event;
mod gl;
mod kernel;
mod mem;
mod object;
mod platform;
mod program;
mod properties;
mod queue;
mod sampler;

pub use ironwave_core::BusAddress;
pub use ironwave_core::surface::HostBlock;

pub use self::context::{Context, ContextOptions};
pub use self::device::Device;
pub use self::device_queue::DeviceQueue;
pub use self::error::{Error, Result};
pub use self::event::Event;
pub use self::kernel::{Kernel, KernelArg};
pub use self::mem::{ImageShape, Mem};
pub use self::object::{Info, Object};
pub use self::platform::Platform;
pub use self::program::{LinkError, Program};
pub use self::queue::{ImageAt, NdRange, Pixels, Queue, Rect, WaitList};
pub use self::sampler::Sampler;

use self::object::Header;

/// What only the C library needs.
#[doc(hidden)]
pub mod binding {
    pub use opencl_sys::cl_icd::cl_icd_dispatch;
    pub use opencl_sys::{cl_image_desc, cl_image_format};

    pub use crate::kernel::ArgKind;
    pub use crate::object::Header;
}
